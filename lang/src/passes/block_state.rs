//! Makes `SHARED` and `PER_THREAD` start as zeros in each block, whichever block ran there before.
//!
//! The exception is state that the kernel plainly means to keep: that which it also uses outside its
//! loops over blocks, or loads once under a flag.

use rustc_hash::FxHashSet;

use super::{mentions, names, reads_any, written_from_outside};
use crate::ir::{
    Block, Module, Statement, StatementKind, Storage, VariableId, any_statement,
    for_each_statement_mut,
};

/// Moves each such declaration into the loops over blocks that use it.
pub(super) fn sink_declarations(module: &Module, block: &mut Block) {
    for position in (0..block.len()).rev() {
        if block[position].is_block_loop() {
            continue;
        }
        for inner in block[position].blocks_mut() {
            sink_declarations(module, inner);
        }
        let StatementKind::Declare { variable, .. } = block[position].kind else {
            continue;
        };
        let is_of_block = module.variable(variable).storage != Storage::Private;
        if !is_of_block || !is_used_only_by_blocks(&block[position + 1..], variable) {
            continue;
        }

        let declaration = block.remove(position);
        for_each_statement_mut(&mut block[position..], &mut |statement| {
            if statement.is_block_loop() {
                let body = statement.blocks_mut().next().expect("a loop has a body");
                if mentions(body, &|id| id == variable) {
                    body.insert(0, declaration.clone());
                }
            }
        });
    }
}

fn is_used_only_by_blocks(block: &[Statement], variable: VariableId) -> bool {
    block.iter().all(|statement| {
        let is_named = names(statement, &|id| id == variable);
        let is_fresh_in = |inner: &Block| {
            if statement.is_block_loop() {
                !mentions(inner, &|id| id == variable) || !remembers_earlier_blocks(inner)
            } else {
                is_used_only_by_blocks(inner, variable)
            }
        };
        !is_named && statement.blocks().all(is_fresh_in)
    })
}

/// Whether a phase depends on a flag that an earlier block has set, as in "load this table once".
fn remembers_earlier_blocks(body: &[Statement]) -> bool {
    let mut carried = written_from_outside(body);
    carried.retain(|&id| !is_set_first(body, id));
    has_barrier_under(body, &carried)
}

fn has_barrier_under(body: &[Statement], flags: &FxHashSet<VariableId>) -> bool {
    any_statement(body, &|statement| match &statement.kind {
        StatementKind::If { condition, .. } => {
            reads_any(condition, flags)
                && any_statement(std::slice::from_ref(statement), &Statement::is_collective)
        }
        _ => false,
    })
}

/// Whether the first thing that `block` does with a variable is to give it a new value.
fn is_set_first(block: &[Statement], variable: VariableId) -> bool {
    let names_it =
        |statement: &&Statement| mentions(std::slice::from_ref(statement), &|id| id == variable);
    match block.iter().find(names_it).map(|first| &first.kind) {
        Some(StatementKind::Assign { target, value }) => {
            target.as_variable() == Some(variable)
                && !reads_any(value, &FxHashSet::from_iter([variable]))
        }
        Some(StatementKind::Labelled { body, .. }) => is_set_first(body, variable),
        _ => false,
    }
}
