//! C's loops, and septum's own.

use super::lanes::ActiveLanes;
use super::place::part_at;
use super::scope::{LaneGroup, Symbol};
use super::statement::Jump;
use super::{Checker, Qualified};
use crate::FaultKind;
use crate::abi::MAX_ITEMS;
use crate::diagnostic::{Result, Span, error};
use crate::ir::{
    BinaryOp, Block, Expr, ExprKind, Initial, Label, Number, Range, Statement, StatementKind,
    Storage, Type, Unroll, VariableId,
};
use crate::parse::ast::{self, Each, LoopHead, Name};

/// The part of a loop that is the same for all kinds.
#[derive(Clone, Copy)]
struct LoopBody<'s> {
    statement: &'s ast::Statement,
    unroll: Unroll,
    /// That of the loop's keyword.
    span: Span,
}

impl Checker<'_> {
    pub(super) fn any_loop(
        &mut self,
        head: &LoopHead,
        statement: &ast::Statement,
        unroll: Unroll,
        span: Span,
    ) -> Result<()> {
        let body = LoopBody {
            statement,
            unroll,
            span,
        };
        match head {
            LoopHead::For {
                start,
                condition,
                step,
            } => {
                if let Some(start) = start {
                    self.statement(start)?;
                }
                self.for_loop(condition.as_ref(), step.as_ref(), body)
            }
            LoopHead::DoWhile(condition) => {
                let exit = self.module.add_label();
                let mut round = self.round(body, Some(exit), None)?;
                let (statements, condition) = self.capture(|c| c.condition(condition))?;
                round.extend(statements);
                round.extend(leave_unless(condition, exit, span));
                self.push_loop(exit, Expr::bool(true), round, body);
                Ok(())
            }
            LoopHead::Each {
                kind,
                names,
                operands,
            } => match kind {
                Each::Lane => self.each_lane(&names[0], &operands[0], body),
                Each::InView | Each::LanesInView => {
                    self.each_in(*kind, &names[0], &operands[0], body)
                }
                Each::Thread => self.phase(&names[0], body),
                _ => self.parallel(*kind, names, operands, body),
            },
        }
    }

    /// One round of a loop, which `continue` leaves.
    fn round(
        &mut self,
        body: LoopBody<'_>,
        exit: Option<Label>,
        parallel: Option<Each>,
    ) -> Result<Block> {
        let next = self.module.add_label();
        self.body.jumps.push(Jump {
            exit,
            next: Some(next),
            parallel,
        });
        let statements = self.scoped_block(body.statement)?;
        self.body.jumps.pop();
        self.block_of(|checker| {
            checker.push_labelled(next, statements, body.span);
            Ok(())
        })
    }

    fn push_loop(&mut self, exit: Label, condition: Expr, round: Block, body: LoopBody<'_>) {
        let kind = StatementKind::Loop {
            condition,
            body: round,
            unroll: body.unroll,
            is_bounded: false,
        };
        self.push_labelled(exit, vec![Statement::new(kind, body.span)], body.span);
    }

    fn for_loop(
        &mut self,
        condition: Option<&ast::Expr>,
        step: Option<&ast::Expr>,
        body: LoopBody<'_>,
    ) -> Result<()> {
        let exit = self.module.add_label();
        let (mut round, mut condition) = match condition {
            Some(condition) => self.capture(|checker| checker.condition(condition))?,
            None => (Block::new(), Expr::bool(true)),
        };
        if !round.is_empty() {
            let condition = std::mem::replace(&mut condition, Expr::bool(true));
            round.extend(leave_unless(condition, exit, body.span));
        }
        round.extend(self.round(body, Some(exit), None)?);
        if let Some(step) = step {
            round.extend(self.block_of(|checker| checker.effect(step))?);
        }
        self.push_loop(exit, condition, round, body);
        Ok(())
    }

    fn index_variable(&mut self, name: &Name) -> Result<VariableId> {
        let ty = Qualified {
            ty: Type::U32,
            is_const: true,
        };
        self.bind(name, ty, Storage::Private)
    }

    /// Refuses `what` inside a loop whose rounds single threads run.
    pub(super) fn refuse_inside_threads_loop(&self, what: &str, span: Span) -> Result<()> {
        let mut loops = self.body.jumps.iter().filter_map(|jump| jump.parallel);
        match loops.find(|each| *each != Each::Block) {
            Some(outer) => {
                let message = format!(
                    "`{what}` is for a whole block, so it cannot stand in `{}`",
                    outer.keyword()
                );
                Err(error(span, message))
            }
            None => Ok(()),
        }
    }

    fn parallel(
        &mut self,
        kind: Each,
        names: &[Name],
        operands: &[ast::Expr],
        body: LoopBody<'_>,
    ) -> Result<()> {
        let span = body.span;
        self.require_kernel(kind.keyword(), span)?;
        if let Some(outer) = self.body.jumps.iter().find_map(|jump| jump.parallel) {
            let message = format!(
                "`{}` is inside `{}`, and only one loop can share its items out",
                kind.keyword(),
                outer.keyword()
            );
            return Err(error(span, message).help("make the inner one a plain `for`"));
        }

        let mut counts = Vec::new();
        for (value, operand) in self.values(operands)?.into_iter().zip(operands) {
            counts.push(self.count(value, operand.span)?);
        }
        let mut indices = Vec::new();
        for name in names {
            indices.push(self.index_variable(name)?);
        }
        if kind == Each::Point2D {
            counts.push(Expr::u32(1));
            indices.push(self.module.add_temporary(Type::U32));
        }

        let index = indices[0];
        let count = counts[0].clone();
        let mut active = ActiveLanes::default();
        let range = match kind {
            Each::Item => Range::Items { index, count },
            Each::Block => Range::Blocks { index, count },
            Each::Lanes => {
                active = self.enter_lane_group(&names[0], index, count.clone());
                Range::Lanes { index, count }
            }
            _ => Range::Grid {
                indices: indices.try_into().expect("a grid has three indices"),
                counts: counts.try_into().expect("a grid has three counts"),
            },
        };
        let body = self.with_active_lanes(active, |c| c.round(body, None, Some(kind)))?;
        self.push(StatementKind::Parallel { range, body }, span);
        Ok(())
    }

    /// The count of a parallel loop, from 0 to [`MAX_ITEMS`]. Its last index plus a whole grid then
    /// fits a `u32`.
    fn count(&mut self, value: Expr, span: Span) -> Result<Expr> {
        if matches!(value.kind, ExprKind::Length(_)) {
            return Ok(value);
        }
        let mut count = match value.ty {
            Type::Number(number) if number.is_float() => value.convert(Number::I32),
            Type::Number(number) => value.convert(number.max(Number::I32)),
            _ => {
                return Err(error(
                    span,
                    format!("a count is an integer, but this is `{}`", value.ty),
                ));
            }
        };
        if count.number().is_signed() {
            let zero = Expr::constant(count.ty.clone(), 0);
            count = count.binary(BinaryOp::Max, zero);
        }
        if count.number() != Number::I32 {
            count = self.share(count, span);
            let most = Expr::integer(count.ty.clone(), MAX_ITEMS as i128);
            let fits = count.clone().binary(BinaryOp::LessOrEqual, most.clone());
            let fault = StatementKind::Fault {
                kind: FaultKind::TooManyItems,
                index: count.clone(),
                length: Expr::u32(0),
            };
            self.push_if(
                fits.clone(),
                Block::new(),
                vec![Statement::new(fault, span)],
                span,
            );
            let zero = Expr::constant(count.ty.clone(), 0);
            count = fits.select(count.binary(BinaryOp::Min, most), zero);
        }
        Ok(self.settle(count.convert(Number::U32), span))
    }

    /// Lets `LIVE(name)` be used, and gives the lanes that it has.
    fn enter_lane_group(&mut self, name: &Name, index: VariableId, end: Expr) -> ActiveLanes {
        let group = LaneGroup { index, end };
        let live = self.live_lanes(&group);
        self.innermost_scope()
            .lane_groups
            .insert(name.text.clone(), group);
        ActiveLanes::only(live)
    }

    fn phase(&mut self, name: &Name, body: LoopBody<'_>) -> Result<()> {
        let span = body.span;
        self.refuse_inside_threads_loop("PHASE", span)?;

        let declare = StatementKind::Declare {
            variable: self.index_variable(name)?,
            initial: Initial::Value(Expr::new(ExprKind::Thread, Type::U32)),
        };
        let mut statements = vec![Statement::new(declare, span)];
        statements.extend(self.round(body, None, Some(Each::Thread))?);
        let phase = StatementKind::Phase {
            body: statements,
            has_barrier: true,
        };
        self.push(phase, span);
        Ok(())
    }

    fn each_lane(&mut self, name: &Name, mask: &ast::Expr, body: LoopBody<'_>) -> Result<()> {
        let mask = self.active_part_of(mask)?;
        let lane = self.index_variable(name)?;
        let exit = self.module.add_label();
        let all = ActiveLanes::default();
        let round = self.with_active_lanes(all, |c| c.round(body, Some(exit), None))?;
        let statements = self.block_of(|checker| {
            checker.push_for_each_lane(lane, mask, round, body.span);
            Ok(())
        })?;
        self.push_labelled(exit, statements, body.span);
        Ok(())
    }

    /// `FOR_EACH_IN` and `FOR_EACH_LANES_IN`, which are plain loops.
    fn each_in(
        &mut self,
        kind: Each,
        name: &Name,
        view: &ast::Expr,
        body: LoopBody<'_>,
    ) -> Result<()> {
        let span = body.span;
        let value = self.value(view)?;
        let mut bound = |field: &str| {
            let field = Name {
                text: field.into(),
                span: view.span,
            };
            let path = super::types::field_path(&value.ty, &field)?;
            let view = value
                .as_place()
                .expect("a struct is always in a place")
                .clone();
            let bound = self.load_target(&part_at(view, &path), span);
            self.convert(bound, &Type::U32, span)
        };
        let first = bound("first")?;
        let end = bound("end")?;
        let end = self.settle(end, span);

        let index = self.named_variable(name, Type::U32, Storage::Private);
        let symbol = Symbol::Variable {
            id: index,
            is_const: kind == Each::LanesInView,
            known: None,
        };
        self.declare(name, symbol)?;
        let declare = StatementKind::Declare {
            variable: index,
            initial: Initial::Value(first),
        };
        self.push(declare, span);

        let exit = self.module.add_label();
        let (mut round, stride) = if kind == Each::LanesInView {
            let active = self.enter_lane_group(name, index, end.clone());
            let round = self.with_active_lanes(active, |c| c.round(body, Some(exit), None))?;
            (round, self.lanes)
        } else {
            (self.round(body, Some(exit), None)?, 1)
        };
        let next = self
            .module
            .load(index)
            .binary(BinaryOp::Add, Expr::u32(stride));
        round.push(self.assignment(index, next, span));

        let condition = self.module.load(index).binary(BinaryOp::Less, end);
        self.push_loop(exit, condition, round, body);
        Ok(())
    }
}

fn leave_unless(condition: Expr, exit: Label, span: Span) -> Block {
    let leave = Statement::new(StatementKind::Break(exit), span);
    Statement::branch(condition.not(), vec![leave], Block::new(), span)
}
