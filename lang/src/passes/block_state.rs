//! Makes `SHARED` and `PER_THREAD` start as zeros in each block, whichever block ran there before.
//!
//! The exception is a variable that the kernel plainly means to keep: one that it also uses outside
//! its loops over blocks, or writes depending on an earlier round, as when it loads a table once.

use rustc_hash::FxHashSet;

use super::earlier_rounds::written_depending_on;
use super::{mentions, written_from_outside};
use crate::ir::{
    Block, Module, Statement, StatementKind, Storage, VariableId, for_each_statement,
    for_each_statement_mut,
};

/// Moves each such declaration into the loops over blocks that use it.
pub(super) fn sink_declarations(module: &Module, body: &mut Block) {
    let is_of_block = |id: VariableId| module.variable(id).storage != Storage::Private;

    let mut used_outside = FxHashSet::default();
    add_uses_outside_block_loops(body, &mut used_outside);

    let mut kept = used_outside.clone();
    for_each_statement(body, &mut |statement| {
        if statement.is_block_loop() {
            let round = statement.blocks().next().expect("a loop has a body");
            let mut lasting = written_from_outside(round);
            lasting.retain(|&id| !is_of_block(id) || used_outside.contains(&id));
            kept.extend(written_depending_on(lasting, round));
        }
    });

    sink(body, &|id| is_of_block(id) && !kept.contains(&id));
}

/// A variable's declaration is no use of it.
fn add_uses_outside_block_loops(block: &[Statement], used: &mut FxHashSet<VariableId>) {
    for statement in block {
        statement.variables(&mut |id| {
            if !statement.declared_variables().contains(&id) {
                used.insert(id);
            }
        });
        if !statement.is_block_loop() {
            for inner in statement.blocks() {
                add_uses_outside_block_loops(inner, used);
            }
        }
    }
}

fn sink(block: &mut Block, starts_as_zeros: &impl Fn(VariableId) -> bool) {
    for position in (0..block.len()).rev() {
        if block[position].is_block_loop() {
            continue;
        }
        for inner in block[position].blocks_mut() {
            sink(inner, starts_as_zeros);
        }
        let StatementKind::Declare { variable, .. } = block[position].kind else {
            continue;
        };
        if !starts_as_zeros(variable) {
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
