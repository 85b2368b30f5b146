//! Warns of code outside `FOR_EACH` that is written as if one thread ran it.
//!
//! Such a kernel is right while a launch has one block on the CPU, so a small test hides the mistake.
//! The search ends wherever threads may take different ways, since that is how a right kernel picks
//! one of them.

use std::ops::ControlFlow::{self, Break, Continue};

use rustc_hash::{FxHashMap, FxHashSet};

use super::{names, read_in, reads_any, uses_block, written_from_outside};
use crate::diagnostic::{Diagnostic, error};
use crate::ir::{
    AtomicOp, BinaryOp, Expr, ExprKind, Module, Place, Statement, StatementKind, VariableId,
    any_statement,
};

/// The first such mistake in a kernel's body, which has no pointers left and no checks yet.
pub(super) fn find(module: &Module, body: &[Statement]) -> Option<Diagnostic> {
    if any_statement(body, &|s| uses_block(module, s) || s.is_block_loop()) {
        return None;
    }
    let mut search = Search {
        module,
        read: read_in(body),
        partial: FxHashSet::default(),
        copies: FxHashMap::default(),
    };
    search.block(body, false).break_value().flatten()
}

struct Search<'a> {
    module: &'a Module,
    /// The variables that the kernel reads anywhere.
    read: FxHashSet<VariableId>,
    /// The private variables whose values depend on which items the thread took.
    partial: FxHashSet<VariableId>,
    /// The element of a span that each variable was loaded from.
    copies: FxHashMap<VariableId, &'a Place>,
}

/// A search ends with a warning, or with none where it cannot tell.
type Outcome = ControlFlow<Option<Diagnostic>>;

impl<'a> Search<'a> {
    fn block(&mut self, block: &'a [Statement], is_in_loop: bool) -> Outcome {
        block.iter().try_for_each(|s| self.statement(s, is_in_loop))
    }

    fn statement(&mut self, statement: &'a Statement, is_in_loop: bool) -> Outcome {
        let alone = std::slice::from_ref(statement);
        let is_parallel = |s: &Statement| matches!(s.kind, StatementKind::Parallel { .. });
        let mut reads_partial = false;
        statement.walk_exprs(&mut |expr| {
            let root = expr.place().and_then(Place::root);
            reads_partial |= root.is_some_and(|id| self.partial.contains(&id));
        });

        match &statement.kind {
            StatementKind::Parallel { .. } => self.mark_partial(alone),
            StatementKind::Loop { .. } if any_statement(alone, &is_parallel) => return Break(None),
            StatementKind::Assign { target, value } if self.is_in_span(target) => {
                let mut has_own_index = false;
                target.operands(&mut |index| has_own_index |= reads_any(index, &self.partial));
                if reads_partial && !has_own_index {
                    return Break(Some(partial_result(statement)));
                }
                if !reads_partial && is_in_loop && self.adds_to(target, value) {
                    return Break(Some(repeated_sum(statement)));
                }
            }
            // Its result differs between threads, which may share out work by that.
            StatementKind::Atomic { result, .. } if self.read.contains(result) => {
                return Break(None);
            }
            StatementKind::Atomic { op, .. } if *op == AtomicOp::Add && !reads_partial => {
                return Break(Some(repeated_sum(statement)));
            }
            _ if statement.blocks().next().is_some() => {
                if reads_partial {
                    return Break(None);
                }
                let is_loop = matches!(statement.kind, StatementKind::Loop { .. });
                for inner in statement.blocks() {
                    self.block(inner, is_in_loop || is_loop)?;
                }
            }
            _ if reads_partial => self.mark_partial(alone),
            // The variable is given another use.
            _ if names(statement, &|id| self.partial.contains(&id)) => return Break(None),
            StatementKind::Assign { target, value } => {
                if let (Some(copy), ExprKind::Load(source)) = (target.as_variable(), &value.kind) {
                    self.copies.insert(copy, source);
                }
            }
            _ => {}
        }
        Continue(())
    }

    fn mark_partial(&mut self, alone: &[Statement]) {
        let mut written = written_from_outside(alone);
        if let [only] = alone {
            written.extend(only.declared_variables());
        }
        written.retain(|id| self.module.variable(*id).storage.is_private());
        self.partial.extend(written);
    }

    fn is_in_span(&self, place: &Place) -> bool {
        let root = place.root();
        root.is_some_and(|id| !self.module.variable(id).storage.is_private())
    }

    /// Whether `value` is a sum with what `target` held.
    fn adds_to(&self, target: &Place, value: &Expr) -> bool {
        let is_old_value = |expr: &Expr| {
            let variable = expr.place().and_then(Place::as_variable);
            variable.and_then(|id| self.copies.get(&id)) == Some(&target)
        };
        match &value.kind {
            ExprKind::Convert { value, .. } => self.adds_to(target, value),
            ExprKind::Binary { op, left, .. } if *op == BinaryOp::Add => {
                let mut found = false;
                left.walk(&mut |part| found |= is_old_value(part));
                found
            }
            _ => false,
        }
    }
}

fn repeated_sum(statement: &Statement) -> Diagnostic {
    let message = "every thread runs the code outside `FOR_EACH`, so this is added many times";
    let help = "share the items out with `FOR_EACH(i, n)` in place of a plain `for`, and add with \
                `ATOMIC_ADD` or `EXACT_ADD`; for work that is done once, use `FOR_EACH(once, 1)`";
    *error(statement.span, message).help(help)
}

fn partial_result(statement: &Statement) -> Diagnostic {
    let message = "each thread takes only some items of `FOR_EACH`, so this stores the result of \
                   one thread and loses the others";
    let help = "combine them in the span: with `ATOMIC_ADD`, `ATOMIC_MIN` or `ATOMIC_MAX` for \
                integers, and with `EXACT_ADD` on an `INOUT(ExactSum, name)` for a sum of floats";
    *error(statement.span, message).help(help)
}
