//! Warns where the items of a parallel loop update one element of a span without an atomic.
//!
//! Such a kernel is right while one thread takes all items, so a small test hides the mistake. An
//! index that differs between items gets no warning, even one from memory: `age[alive[i]]++` is
//! right, and looks just like a histogram.

use std::ops::ControlFlow::{self, Break, Continue};

use rustc_hash::{FxHashMap, FxHashSet};

use super::{count_writes, declared_in, mentions, reads_any, uses_block, written_in};
use crate::diagnostic::{Diagnostic, error};
use crate::ir::{
    BinaryOp, ExprKind, Initial, Module, Place, Range, Statement, StatementKind, VariableId,
    any_statement, for_each_statement,
};

/// The first such mistake in a kernel's body, which has no pointers left and no checks yet.
pub(super) fn find(module: &Module, body: &[Statement]) -> Option<Diagnostic> {
    if any_statement(body, &|s| uses_block(module, s) || s.is_block_loop()) {
        return None;
    }
    let mut search = Search {
        module,
        varying: varying_variables(body),
        selective: FxHashSet::default(),
        origins: FxHashMap::default(),
    };
    search.block(body, false).break_value().flatten()
}

/// All variables but those that are set once, from constants and parameters.
fn varying_variables(body: &[Statement]) -> FxHashSet<VariableId> {
    let writes = count_writes(body);
    let mut varying = &written_in(body) | &declared_in(body);
    for_each_statement(body, &mut |statement| {
        if let StatementKind::Declare { variable, initial } = &statement.kind
            && matches!(initial, Initial::Value(value) if !reads_any(value, &varying))
            && writes.get(variable) == Some(&1)
        {
            varying.remove(variable);
        }
    });
    varying
}

struct Search<'a> {
    module: &'a Module,
    varying: FxHashSet<VariableId>,
    /// The variables by which a test may pick one item, such as the loop's index.
    selective: FxHashSet<VariableId>,
    /// The element, the same for all items, that each variable was computed from.
    origins: FxHashMap<VariableId, &'a Place>,
}

/// A search ends with a warning, or with none where it cannot tell.
type Outcome = ControlFlow<Option<Diagnostic>>;

impl<'a> Search<'a> {
    fn block(&mut self, block: &'a [Statement], is_parallel: bool) -> Outcome {
        block
            .iter()
            .try_for_each(|s| self.statement(s, is_parallel))
    }

    fn statement(&mut self, statement: &'a Statement, is_parallel: bool) -> Outcome {
        let alone = std::slice::from_ref(statement);
        if let StatementKind::Parallel { range, body } = &statement.kind {
            self.selective.extend(range.indices());
            return self.block(body, has_several_items(range, body));
        }

        if self.is_selective(statement) {
            self.selective.extend(written_in(alone));
            // After `if (i > 0) continue;` one item is left.
            if any_statement(alone, &|s| matches!(s.kind, StatementKind::Break(_))) {
                return Break(None);
            }
        } else {
            for inner in statement.blocks() {
                self.block(inner, is_parallel)?;
            }
        }

        let mut origins = Vec::new();
        statement.walk_exprs(&mut |expr| {
            let variable = expr.place().and_then(Place::root);
            origins.extend(variable.and_then(|id| self.origins.get(&id)));
            origins.extend(expr.place().filter(|place| self.is_common(place)));
        });
        if let StatementKind::Assign { target, .. } = &statement.kind
            && is_parallel
            && origins.contains(&target)
        {
            return Break(Some(lost_updates(statement)));
        }
        statement.written_variables(&mut |id| match origins.first() {
            Some(origin) if self.module.variable(id).storage.is_private() => {
                self.origins.insert(id, origin);
            }
            _ => drop(self.origins.remove(&id)),
        });
        Continue(())
    }

    /// Whether what it computes or tests may hold for one item alone. Data that it loads does not.
    fn is_selective(&self, statement: &Statement) -> bool {
        if let StatementKind::Assign { value, .. } = &statement.kind
            && let Some(source) = value.place().and_then(Place::root)
            && !self.module.variable(source).storage.is_private()
        {
            return false;
        }
        let mut found = matches!(statement.kind, StatementKind::Atomic { .. });
        statement.walk_exprs(&mut |expr| {
            let variable = expr.place().and_then(Place::root);
            found |= variable.is_some_and(|id| self.selective.contains(&id));
            if let ExprKind::Binary { op, .. } = expr.kind {
                found |= matches!(op, BinaryOp::Equal | BinaryOp::NotEqual);
            }
        });
        found
    }

    /// Whether it is in a span that can be written, and is the same element for all items.
    fn is_common(&self, place: &Place) -> bool {
        let storage = place.root().map(|id| &self.module.variable(id).storage);
        let mut is_common = storage.is_some_and(|own| own.is_writable() && !own.is_private());
        place.operands(&mut |index| is_common &= !reads_any(index, &self.varying));
        is_common
    }
}

/// A loop that ignores its index, and has a computed count, is taken to run at most once.
fn has_several_items(range: &Range, body: &[Statement]) -> bool {
    let uses_index = mentions(body, &|id| range.indices().contains(&id));
    let is_several = range.counts().iter().any(|count| match count.kind {
        ExprKind::Constant(count) => count > 1,
        ExprKind::Length(_) => true,
        _ => uses_index,
    });
    is_several && !matches!(range, Range::Lanes { .. })
}

fn lost_updates(statement: &Statement) -> Diagnostic {
    let message = "the items of this loop run at the same time and update the same element, so \
                   updates are lost";
    let help = "use `ATOMIC_ADD`, `ATOMIC_MIN` or `ATOMIC_MAX` for integers, and `EXACT_ADD` on an \
                `INOUT(ExactSum, name)` for a sum of floats";
    *error(statement.span, message).help(help)
}
