//! Operations on lanes.
//!
//! A lane is *active* if it has an item, and each `SELECT` around has chosen the current operand
//! for it. Other lanes do not exist on a GPU. So they touch no memory, never fail, and count in no
//! `ANY`, `ALL`, `COUNT` or `FOR_EACH_LANE`.

use super::Checker;
use super::convert::promote;
use super::place::{Indexable, Operand, as_index};
use super::scope::LaneGroup;
use crate::diagnostic::{Result, Span, error};
use crate::ir::{
    BinaryOp, Block, Expr, ExprKind, Initial, LaneAccess, LaneOp, Number, Place, Reduction,
    Statement, StatementKind, Type, VariableId,
};
use crate::parse::ast;

/// The lanes that are in all of `masks`. The default has every lane.
#[derive(Clone, Default)]
pub(super) struct ActiveLanes {
    /// Whether they are among those of the helper's caller, too.
    is_within_callers: bool,
    masks: Vec<Expr>,
}

impl ActiveLanes {
    pub fn callers() -> Self {
        Self {
            is_within_callers: true,
            masks: Vec::new(),
        }
    }

    pub fn only(mask: Expr) -> Self {
        Self {
            is_within_callers: false,
            masks: vec![mask],
        }
    }
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum LaneMemory {
    Load,
    Gather,
    Store,
    Compress,
}

/// The operands of a [`LaneMemory`] operation, in forms that can be repeated.
struct AccessOperands {
    base: Indexable,
    /// The first index, or for a gather the lanes of indices.
    index: Expr,
    /// What is read into, or written from.
    data: VariableId,
    mask: Expr,
}

impl Checker<'_> {
    pub(super) fn active_lanes(&mut self) -> Expr {
        let mut active = Expr::constant(Type::MASK, 1);
        // What the library does in other lanes can be seen nowhere.
        if self.body.is_library {
            return active;
        }
        if self.body.active_lanes.is_within_callers {
            let add = || self.module.add_temporary(Type::MASK);
            let callers = *self.body.callers_lanes.get_or_insert_with(add);
            active = self.module.load(callers);
        }
        self.body
            .active_lanes
            .masks
            .iter()
            .cloned()
            .fold(active, Expr::and)
    }

    pub(super) fn with_active_lanes<T>(
        &mut self,
        active: ActiveLanes,
        check: impl FnOnce(&mut Self) -> Result<T>,
    ) -> Result<T> {
        let outer = std::mem::replace(&mut self.body.active_lanes, active);
        let result = check(self);
        self.body.active_lanes = outer;
        result
    }

    /// A number or lanes, as a `bool` or a mask.
    pub(super) fn mask(&mut self, expr: &ast::Expr) -> Result<Expr> {
        let value = self.value(expr)?;
        let ty = value.ty.with_number(Number::Bool);
        self.convert(value, &ty, expr.span)
    }

    pub(super) fn active_part_of(&mut self, mask: &ast::Expr) -> Result<Expr> {
        let mask = self.mask(mask)?;
        Ok(self.among_active(mask))
    }

    pub(super) fn among_active(&mut self, mask: Expr) -> Expr {
        if mask.ty.is_lanes() {
            mask.and(self.active_lanes())
        } else {
            mask
        }
    }

    pub(super) fn count_lanes(&self, mask: Expr) -> Expr {
        if mask.ty.is_lanes() {
            Expr::new(ExprKind::Reduce(Reduction::Count, mask.into()), Type::U32)
        } else {
            mask.convert(Number::U32)
        }
    }

    pub(super) fn lane_group(&self, index: &ast::Expr) -> Result<LaneGroup> {
        let group = match &index.kind {
            ast::ExprKind::Name(name) => {
                self.visible_scopes().find_map(|s| s.lane_groups.get(name))
            }
            _ => None,
        };
        let message = "this is not the index of a `FOR_EACH_LANES` or a `FOR_EACH_LANES_IN`";
        group.cloned().ok_or_else(|| error(index.span, message))
    }

    pub(super) fn live_lanes(&self, group: &LaneGroup) -> Expr {
        match self.lanes {
            1 => Expr::constant(Type::MASK, 1),
            _ => Expr::live_lanes(self.module.load(group.index), group.end.clone()),
        }
    }

    pub(super) fn live_count(&self, group: LaneGroup) -> Expr {
        if self.lanes == 1 {
            return Expr::u32(1);
        }
        let left = group
            .end
            .binary(BinaryOp::Subtract, self.module.load(group.index));
        left.binary(BinaryOp::Min, Expr::u32(self.lanes))
    }

    pub(super) fn push_for_each_lane(
        &mut self,
        lane: VariableId,
        mask: Expr,
        mut body: Block,
        span: Span,
    ) {
        if mask.ty.is_lanes() && self.lanes > 1 {
            return self.push(StatementKind::ForEachLane { lane, mask, body }, span);
        }
        let declare = StatementKind::Declare {
            variable: lane,
            initial: Initial::Value(Expr::u32(0)),
        };
        body.insert(0, Statement::new(declare, span));
        self.push_if(mask.any(), body, Block::new(), span);
    }

    pub(super) fn select(&mut self, [mask, yes, no]: [&ast::Expr; 3], span: Span) -> Result<Expr> {
        let mask = self.mask(mask)?;
        if !mask.ty.is_lanes() {
            return self.choose(mask, yes, no, span);
        }
        let mask = self.settle(mask, span);

        let mut pending = Vec::new();
        for (operand, chosen) in [(yes, mask.clone()), (no, mask.clone().not())] {
            let mut active = self.body.active_lanes.clone();
            active.masks.push(chosen);
            let value = self.with_active_lanes(active, |checker| checker.value(operand))?;
            pending.push(self.pending(value, operand.span));
        }
        let [yes, no] = self.keep_all(pending).try_into().expect("there are two");

        let Some(number) = self.choice_type(&yes, &no, span)?.number() else {
            return Err(error(
                span,
                format!("`SELECT` takes numbers, but these are `{}`", yes.ty),
            ));
        };
        let yes = self.convert(yes, &Type::Lanes(number), span)?;
        let no = self.convert(no, &Type::Lanes(number), span)?;
        Ok(mask.select(yes, no))
    }

    /// `LANE(lanes, lane)`. A number counts as the same in every lane.
    pub(super) fn lane(&mut self, [lanes, lane]: [&ast::Expr; 2], span: Span) -> Result<Operand> {
        let mut operand = self.operand(lanes)?;
        if !matches!(operand, Operand::Place { .. }) {
            let value = self.read(operand, span);
            let copy = self.copy(value, span);
            operand = Operand::place(self.module.place(copy), true);
        }
        let Operand::Place {
            mut place,
            is_const,
            ..
        } = operand
        else {
            unreachable!("a value has been given a place");
        };

        let mark = self.mark();
        let index = as_index(self.value(lane)?, lane.span)?.convert(Number::U32);
        self.keep_place(&mut place, mark, span);
        match place.ty {
            Type::Number(_) => Ok(Operand::place(place, is_const)),
            Type::Lanes(_) => {
                let index = index.and(Expr::u32(self.lanes - 1));
                Ok(Operand::place(place.lane(index), is_const))
            }
            _ => Err(error(lanes.span, format!("`{}` has no lanes", place.ty))),
        }
    }

    /// `LOAD`, `GATHER`, `STORE` or `COMPRESS_STORE`.
    pub(super) fn lane_memory(
        &mut self,
        op: LaneMemory,
        arguments: &[ast::Expr],
        span: Span,
    ) -> Result<Expr> {
        let operands = self.access_operands(op, arguments, span)?;
        let by_lane = self.block_of(|checker| checker.access_by_lane(op, &operands, span))?;
        let AccessOperands {
            base,
            index,
            data,
            mask,
        } = operands;

        let value = self.module.load(data);
        let result = match op {
            LaneMemory::Load | LaneMemory::Gather => value.clone(),
            LaneMemory::Store => Expr::constant(Type::Void, 0),
            LaneMemory::Compress => self.count_lanes(mask.clone()),
        };
        let is_wide_gather = op == LaneMemory::Gather && index.number().bits() > 32;
        if self.lanes == 1 || is_wide_gather {
            self.body.block.extend(by_lane);
            return Ok(result);
        }

        let (first, op) = match op {
            LaneMemory::Load => (index, LaneOp::Load { result: data }),
            LaneMemory::Store => (index, LaneOp::Store { value }),
            LaneMemory::Compress => (index, LaneOp::Compress { value }),
            LaneMemory::Gather => {
                let indices = index.convert(Number::U32);
                (
                    Expr::u32(0),
                    LaneOp::Gather {
                        indices,
                        result: data,
                    },
                )
            }
        };
        let first = base.at(first);
        let access = LaneAccess {
            op,
            first,
            mask,
            by_lane,
        };
        self.push(StatementKind::Lanes(access.into()), span);
        Ok(result)
    }

    fn access_operands(
        &mut self,
        op: LaneMemory,
        arguments: &[ast::Expr],
        span: Span,
    ) -> Result<AccessOperands> {
        let mut base = self.indexable(&arguments[0])?;
        let mut values = self.keeping_base(&mut base, span, |c| c.values(&arguments[1..]))?;
        let element = base.clone().at(Expr::u32(0));
        let ty = match element.ty {
            Type::Number(number) if number != Number::Bool => Type::Lanes(number),
            ref other => {
                let message = format!("lanes hold numbers, but these elements are `{other}`");
                return Err(error(arguments[0].span, message));
            }
        };

        let mask = values.pop().expect("the arguments have been counted");
        let mask = self.convert(mask, &Type::MASK, arguments[arguments.len() - 1].span)?;
        let mask = self.share(mask, span);
        let mask = self.among_active(mask);

        let data = if matches!(op, LaneMemory::Load | LaneMemory::Gather) {
            self.temporary(ty, Initial::Zero, span)
        } else if base.is_const() {
            return Err(self.read_only(&element, arguments[0].span));
        } else {
            let value = values.pop().expect("the arguments have been counted");
            let value = self.convert(value, &ty, arguments[2].span)?;
            self.copy(value, span)
        };

        let index = values.remove(0);
        let index = match op {
            LaneMemory::Gather if index.ty.is_integer() => promote(index).splat(),
            LaneMemory::Gather => return Err(error(arguments[1].span, "indices are integers")),
            _ => as_index(index, arguments[1].span)?,
        };
        let index = self.share(index, span);
        Ok(AccessOperands {
            base,
            index,
            data,
            mask,
        })
    }

    fn access_by_lane(
        &mut self,
        op: LaneMemory,
        operands: &AccessOperands,
        span: Span,
    ) -> Result<()> {
        let AccessOperands {
            base,
            index,
            data,
            mask,
        } = operands;
        let lane = self.module.add_temporary(Type::U32);
        let lane_number = self.module.load(lane);

        // A vector that is indexed must be in memory, so these lines get copies of their own.
        let own_data = self.copy(self.module.load(*data), span);
        let own_index = self.copy(index.clone(), span);
        let own_lane = self.module.place(own_data).lane(lane_number.clone());
        let position = match op {
            LaneMemory::Gather => Expr::load(self.module.place(own_index).lane(lane_number)),
            LaneMemory::Compress => self.module.load(own_index),
            LaneMemory::Load | LaneMemory::Store => {
                let first = self.module.load(own_index);
                first.binary(BinaryOp::Add, lane_number.convert(index.number()))
            }
        };
        let element: Place = base.clone().at(position);

        let is_read = matches!(op, LaneMemory::Load | LaneMemory::Gather);
        let body = self.block_of(|checker| {
            if is_read {
                let value = checker.load(element, span);
                checker.push_assign(own_lane, value, span);
            } else {
                checker.push_assign(element, Expr::load(own_lane), span);
            }
            if op == LaneMemory::Compress {
                let one = Expr::constant(index.ty.clone(), 1);
                let next = checker.module.load(own_index).binary(BinaryOp::Add, one);
                checker.push_assign(checker.module.place(own_index), next, span);
            }
            Ok(())
        })?;
        self.push_for_each_lane(lane, mask.clone(), body, span);
        if is_read {
            self.push_assign(self.module.place(*data), self.module.load(own_data), span);
        }
        Ok(())
    }
}
