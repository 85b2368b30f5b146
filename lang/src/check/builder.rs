//! Appending statements, and keeping values that later statements could change.
//!
//! An expression reads its variables where it is used, and not where it was made. So if the right
//! operand has an effect, the left one is kept in a temporary before that.

use super::Checker;
use crate::diagnostic::{Result, Span};
use crate::ir::{
    Block, Expr, ExprKind, Initial, Label, Part, Place, Statement, StatementKind, Type, VariableId,
    any_statement,
};

/// A larger expression is kept in a temporary. This bounds the recursion of all later stages.
const MAX_EXPR_NODES: usize = 48;

/// A position in the current block.
#[derive(Clone, Copy)]
pub(super) struct Mark(usize);

/// A value, and where it was made.
pub(super) struct Pending {
    pub value: Expr,
    pub mark: Mark,
    pub span: Span,
}

impl Checker<'_> {
    pub(super) fn push(&mut self, kind: StatementKind, span: Span) {
        self.body.block.push(Statement::new(kind, span));
    }

    pub(super) fn push_assign(&mut self, target: Place, value: Expr, span: Span) {
        self.push(StatementKind::Assign { target, value }, span);
    }

    pub(super) fn push_if(&mut self, condition: Expr, yes: Block, no: Block, span: Span) {
        self.body
            .block
            .extend(Statement::branch(condition, yes, no, span));
    }

    /// Pushes `body` so that a break to `label` leaves it.
    pub(super) fn push_labelled(&mut self, label: Label, mut body: Block, span: Span) {
        let is_break = |s: &Statement| matches!(s.kind, StatementKind::Break(to) if to == label);
        body.pop_if(|last| is_break(last));
        if any_statement(&body, &is_break) {
            self.push(StatementKind::Labelled { label, body }, span);
        } else {
            self.body.block.append(&mut body);
        }
    }

    /// Gives the statements that `build` pushes, in place of appending them.
    pub(super) fn capture<T>(
        &mut self,
        build: impl FnOnce(&mut Self) -> Result<T>,
    ) -> Result<(Block, T)> {
        let outer = std::mem::take(&mut self.body.block);
        let result = build(self);
        let inner = std::mem::replace(&mut self.body.block, outer);
        Ok((inner, result?))
    }

    pub(super) fn block_of(
        &mut self,
        build: impl FnOnce(&mut Self) -> Result<()>,
    ) -> Result<Block> {
        Ok(self.capture(build)?.0)
    }

    pub(super) fn temporary(&mut self, ty: Type, initial: Initial, span: Span) -> VariableId {
        let variable = self.module.add_temporary(ty);
        self.push(StatementKind::Declare { variable, initial }, span);
        variable
    }

    /// A new variable that has `value` now.
    pub(super) fn copy(&mut self, value: Expr, span: Span) -> VariableId {
        self.temporary(value.ty.clone(), Initial::Value(value), span)
    }

    /// Whether no statement can change `value`.
    fn is_settled(&self, value: &Expr) -> bool {
        let mut is_settled = true;
        value.walk(&mut |part| {
            if let ExprKind::Load(place) = &part.kind {
                is_settled &= place.root().is_some_and(|id| self.is_temporary(id));
            }
        });
        is_settled
    }

    /// A temporary is written only while its own expression is worked out.
    fn is_temporary(&self, id: VariableId) -> bool {
        self.module.variable(id).name.is_none()
    }

    /// The present value, in a form that stays so and is cheap to repeat.
    pub(super) fn settle(&mut self, value: Expr, span: Span) -> Expr {
        let is_short = matches!(value.kind, ExprKind::Constant(_) | ExprKind::Length(_));
        if is_short || value.as_variable().is_some_and(|id| self.is_temporary(id)) {
            return value;
        }
        let copy = self.copy(value, span);
        self.module.load(copy)
    }

    /// The value in a form that is cheap to repeat, as long as no variable is written.
    pub(super) fn share(&mut self, value: Expr, span: Span) -> Expr {
        match value.as_variable() {
            Some(_) => value,
            None => self.settle(value, span),
        }
    }

    pub(super) fn bound_size(&mut self, value: Expr, span: Span) -> Expr {
        let mut nodes = 0;
        value.walk(&mut |_| nodes += 1);
        if nodes > MAX_EXPR_NODES {
            self.settle(value, span)
        } else {
            value
        }
    }

    pub(super) fn mark(&self) -> Mark {
        Mark(self.body.block.len())
    }

    /// Whether `block` may write anything but temporaries.
    pub(super) fn has_effects(&self, block: &[Statement]) -> bool {
        any_statement(block, &|statement| {
            let mut has_effect = match &statement.kind {
                StatementKind::Call { arguments, .. } => {
                    arguments.iter().any(|argument| argument.ty.has_pointers())
                }
                _ => false,
            };
            statement.parts(|part| {
                if let Part::Target(place) = part {
                    has_effect |= !place.root().is_some_and(|id| self.is_temporary(id));
                }
            });
            has_effect
        })
    }

    /// Makes `value` keep what it was at `mark`. This moves later marks, so take those first.
    pub(super) fn keep(&mut self, value: &mut Expr, mark: Mark, span: Span) {
        if self.is_settled(value) || !self.has_effects(&self.body.block[mark.0..]) {
            return;
        }
        let variable = self.module.add_temporary(value.ty.clone());
        let initial = Initial::Value(std::mem::replace(value, self.module.load(variable)));
        let declare = Statement::new(StatementKind::Declare { variable, initial }, span);
        self.body.block.insert(mark.0, declare);
    }

    /// Makes `place` stay the one that it was at `mark`.
    pub(super) fn keep_place(&mut self, place: &mut Place, mark: Mark, span: Span) {
        place.operands_mut(&mut |operand| self.keep(operand, mark, span));
    }

    /// Makes each value keep what it was when it was made.
    pub(super) fn keep_all(&mut self, pending: Vec<Pending>) -> Vec<Expr> {
        let mut values = Vec::with_capacity(pending.len());
        for Pending {
            mut value,
            mark,
            span,
        } in pending.into_iter().rev()
        {
            self.keep(&mut value, mark, span);
            values.push(value);
        }
        values.reverse();
        values
    }

    pub(super) fn pending(&self, value: Expr, span: Span) -> Pending {
        let mark = self.mark();
        Pending { value, mark, span }
    }
}
