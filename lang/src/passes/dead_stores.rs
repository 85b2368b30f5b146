//! Removes the variables that nothing reads, such as the pointers whose targets are known.
//!
//! Any compiler would. This is for those who read the generated code, and for the limits on memory.

use rustc_hash::FxHashMap;

use crate::ir::{Block, Module, Statement, StatementKind, Storage, VariableId, for_each_statement};

pub(super) fn remove(module: &Module, body: &mut Block) {
    remove_of(module, body, &|_| true);
}

/// For a part of a function. Only it uses the variables that `is_own`.
pub(super) fn remove_of(module: &Module, body: &mut Block, is_own: &impl Fn(VariableId) -> bool) {
    let is_removable =
        |id| is_own(id) && !matches!(module.variable(id).storage, Storage::Span { .. });
    let mut uses = FxHashMap::default();
    for_each_statement(body, &mut |statement| {
        used_variables(statement, &mut |id| *uses.entry(id).or_insert(0_usize) += 1);
    });
    // One sweep can leave a store whose variable only then loses its last use.
    while sweep(body, &is_removable, &mut uses) {}
}

/// Goes backwards, so that a chain of copies falls at once. It tells whether it removed anything.
fn sweep(
    block: &mut Block,
    is_removable: &impl Fn(VariableId) -> bool,
    uses: &mut FxHashMap<VariableId, usize>,
) -> bool {
    let mut has_removed = false;
    let mut kept = Block::with_capacity(block.len());
    while let Some(mut statement) = block.pop() {
        for inner in statement.blocks_mut() {
            has_removed |= sweep(inner, is_removable, uses);
        }
        let is_unused = |id| is_removable(id) && uses.get(&id).is_none_or(|&count| count == 0);
        let is_dead = match &statement.kind {
            StatementKind::If { yes, no, .. } => yes.is_empty() && no.is_empty(),
            StatementKind::Labelled { body, .. } => body.is_empty(),
            _ => stored_variable(&statement).is_some_and(is_unused),
        };
        if is_dead {
            used_variables(&statement, &mut |id| *uses.entry(id).or_default() -= 1);
            has_removed = true;
        } else {
            kept.push(statement);
        }
    }
    kept.reverse();
    *block = kept;
    has_removed
}

/// The variable that `statement` stores to, if it does nothing else.
fn stored_variable(statement: &Statement) -> Option<VariableId> {
    match &statement.kind {
        StatementKind::Declare { variable, .. } => Some(*variable),
        StatementKind::Assign { target, .. } => target.root(),
        _ => None,
    }
}

/// Visits each mention of a variable that needs it to exist.
fn used_variables(statement: &Statement, visit: &mut impl FnMut(VariableId)) {
    if stored_variable(statement).is_none() {
        return statement.variables(visit);
    }
    statement.walk_exprs(&mut |expr| {
        expr.place()
            .and_then(|place| place.root())
            .into_iter()
            .for_each(&mut *visit);
    });
}
