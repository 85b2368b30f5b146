//! Statements: blocks, branches and jumps.

use rustc_hash::FxHashSet;

use super::Checker;
use super::convert::promote;
use crate::diagnostic::{Result, Span, error};
use crate::ir::{BinaryOp, Block, Expr, Initial, Label, Statement, StatementKind, Type};
use crate::parse::ast::{self, Arm, Each};

/// A longer chain of `else if` is laid out flat, since compilers limit the depth of blocks.
const MAX_NESTED_ARMS: usize = 8;

/// A loop or a switch that the current statement is inside.
pub(super) struct Jump {
    /// What `break` leaves. A parallel loop has none.
    pub exit: Option<Label>,
    /// What `continue` leaves. A switch has none.
    pub next: Option<Label>,
    /// Which loop it is, if it is one whose items are shared out.
    pub parallel: Option<Each>,
}

/// The statements of a switch that one or more `case`s lead to.
struct Section<'s> {
    /// `None` stands for `default`.
    values: Vec<Option<Expr>>,
    statements: &'s [ast::Statement],
}

impl Checker<'_> {
    pub(super) fn statements(&mut self, statements: &[ast::Statement]) -> Result<()> {
        statements
            .iter()
            .try_for_each(|statement| self.statement(statement))
    }

    pub(super) fn scoped_block(&mut self, statement: &ast::Statement) -> Result<Block> {
        self.block_of(|checker| checker.in_scope(|checker| checker.statement(statement)))
    }

    pub(super) fn statement(&mut self, statement: &ast::Statement) -> Result<()> {
        use ast::StatementKind as Kind;

        let span = statement.span;
        self.nested(span, |checker| match &statement.kind {
            Kind::Declaration(declaration) => checker.declaration(declaration),
            Kind::BlockVariable { ty, name, len } => {
                checker.block_variable(ty, name, len.as_ref(), span)
            }
            Kind::Expr(expr) => checker.effect(expr),
            Kind::Block(statements) => checker.in_scope(|checker| checker.statements(statements)),
            Kind::If { arms, otherwise } if arms.len() <= MAX_NESTED_ARMS => {
                checker.nested_arms(arms, otherwise.as_deref())
            }
            Kind::If { arms, otherwise } => checker.flat_arms(arms, otherwise.as_deref(), span),
            Kind::Switch { value, body } => checker.in_scope(|c| c.switch(value, body, span)),
            Kind::Case(_) => Err(error(
                span,
                "a `case` can stand only directly in a `switch`",
            )),
            Kind::Loop { head, body, unroll } => {
                checker.in_scope(|checker| checker.any_loop(head, body, *unroll, span))
            }
            Kind::Break => checker.break_out(span),
            Kind::Continue => {
                let next = checker.body.jumps.iter().rev().find_map(|jump| jump.next);
                let next = next.ok_or_else(|| error(span, "this `continue` is in no loop"))?;
                checker.push(StatementKind::Break(next), span);
                Ok(())
            }
            Kind::Return(value) => checker.return_value(value.as_ref(), span),
        })
    }

    fn nested_arms(&mut self, arms: &[Arm], otherwise: Option<&ast::Statement>) -> Result<()> {
        let Some((arm, later)) = arms.split_first() else {
            return otherwise.map_or(Ok(()), |last| self.in_scope(|c| c.statement(last)));
        };
        let condition = self.condition(&arm.condition)?;
        let yes = self.scoped_block(&arm.body)?;
        let no = self.block_of(|checker| checker.nested_arms(later, otherwise))?;
        self.push_if(condition, yes, no, arm.condition.span);
        Ok(())
    }

    fn flat_arms(
        &mut self,
        arms: &[Arm],
        otherwise: Option<&ast::Statement>,
        span: Span,
    ) -> Result<()> {
        let end = self.module.add_label();
        let body = self.block_of(|checker| {
            for arm in arms {
                let condition = checker.condition(&arm.condition)?;
                let mut yes = checker.scoped_block(&arm.body)?;
                yes.push(Statement::new(StatementKind::Break(end), arm.body.span));
                checker.push_if(condition, yes, Block::new(), arm.condition.span);
            }
            checker.nested_arms(&[], otherwise)
        })?;
        self.push_labelled(end, body, span);
        Ok(())
    }

    /// Works out the number of the first section to run. Each runs if its number is no less.
    fn switch(&mut self, value: &ast::Expr, body: &[ast::Statement], span: Span) -> Result<()> {
        let chooser = self.value(value)?;
        if !chooser.ty.is_integer() || chooser.ty.is_lanes() {
            let message = format!("a `switch` takes an integer, but this is `{}`", chooser.ty);
            return Err(error(value.span, message));
        }
        let chooser = self.settle(promote(chooser), span);
        let sections = self.sections(body, &chooser.ty)?;

        let number = |position: usize| Expr::u32(position as u32);
        let default = sections
            .iter()
            .position(|section| section.values.contains(&None));
        let first = self.copy(number(default.unwrap_or(sections.len())), span);
        for (position, section) in sections.iter().enumerate() {
            for case in section.values.iter().flatten() {
                let matches = chooser.clone().binary(BinaryOp::Equal, case.clone());
                let assign = self.assignment(first, number(position), span);
                self.push_if(matches, vec![assign], Block::new(), span);
            }
        }

        let exit = self.module.add_label();
        self.body.jumps.push(Jump {
            exit: Some(exit),
            next: None,
            parallel: None,
        });
        let mut all = Block::new();
        for (position, section) in sections.iter().enumerate() {
            let block = self.block_of(|checker| checker.statements(section.statements))?;
            let mut block = self.declare_before_switch(block);
            if default.is_none() || position + 1 < sections.len() {
                let runs = self
                    .module
                    .load(first)
                    .binary(BinaryOp::LessOrEqual, number(position));
                block = Statement::branch(runs, block, Block::new(), span);
            }
            all.append(&mut block);
        }
        self.body.jumps.pop();
        self.push_labelled(exit, all, span);
        Ok(())
    }

    /// A later section can use a variable of `section` without having run its declaration. So
    /// this moves those declarations before the switch, and gives the rest.
    fn declare_before_switch(&mut self, section: Block) -> Block {
        let mut rest = Block::new();
        for statement in section {
            let span = statement.span;
            match statement.kind {
                StatementKind::Declare { variable, initial }
                    if self.is_in_innermost_scope(variable) =>
                {
                    if let Initial::Value(value) = initial {
                        rest.push(self.assignment(variable, value, span));
                    }
                    let initial = Initial::Zero;
                    self.push(StatementKind::Declare { variable, initial }, span);
                }
                _ => rest.push(statement),
            }
        }
        rest
    }

    fn sections<'s>(&mut self, body: &'s [ast::Statement], ty: &Type) -> Result<Vec<Section<'s>>> {
        let is_case = |s: &ast::Statement| matches!(s.kind, ast::StatementKind::Case(_));
        let mut seen = FxHashSet::default();
        let mut sections = Vec::new();
        let mut rest = body;
        while !rest.is_empty() {
            let mut values = Vec::new();
            while let [
                ast::Statement {
                    kind: ast::StatementKind::Case(case),
                    span,
                },
                after @ ..,
            ] = rest
            {
                let value = case
                    .as_ref()
                    .map(|case| self.constant_integer(case))
                    .transpose()?;
                let value = value.map(|value| Expr::integer(ty.clone(), value));
                if !seen.insert(value.as_ref().and_then(Expr::as_constant)) {
                    return Err(error(*span, "the `switch` already has this case"));
                }
                values.push(value);
                rest = after;
            }
            let (statements, after) =
                rest.split_at(rest.iter().position(is_case).unwrap_or(rest.len()));
            sections.push(Section { values, statements });
            rest = after;
        }
        Ok(sections)
    }

    fn break_out(&mut self, span: Span) -> Result<()> {
        match self.body.jumps.last() {
            Some(&Jump {
                exit: Some(exit), ..
            }) => self.push(StatementKind::Break(exit), span),
            Some(&Jump {
                parallel: Some(each),
                ..
            }) => return Err(leaves_items("break", each, span)),
            _ => return Err(error(span, "this `break` is in no loop or `switch`")),
        }
        Ok(())
    }

    fn return_value(&mut self, value: Option<&ast::Expr>, span: Span) -> Result<()> {
        if let Some(each) = self.body.jumps.iter().rev().find_map(|jump| jump.parallel) {
            return Err(leaves_items("return", each, span));
        }
        match (self.body.result, value) {
            (Some(result), Some(value)) => {
                let target = self.module.place(result);
                let value = self.value_as(value, &target.ty)?;
                self.push_assign(target, value, span);
            }
            (Some(_), None) => return Err(error(span, "this `return` needs a value")),
            (None, Some(value)) if self.value(value)?.ty != Type::Void => {
                return Err(error(value.span, "this function returns no value"));
            }
            (None, _) => {}
        }
        let exit = self.body.exit.expect("statements are in a function");
        self.push(StatementKind::Break(exit), span);
        Ok(())
    }
}

fn leaves_items(keyword: &str, each: Each, span: Span) -> Box<crate::diagnostic::Diagnostic> {
    let name = each.keyword();
    let message =
        format!("`{keyword}` would leave `{name}` with other items undone, on some devices");
    error(span, message).help("`continue` ends one item")
}
