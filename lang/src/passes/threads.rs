//! Prepares code with `THREAD` and `BARRIER()`, as a CUDA programmer writes it, for being cut into phases.

use crate::diagnostic::{Result, error};
use crate::ir::{
    Block, Label, Module, Statement, StatementKind, Storage, any_statement, for_each_statement_mut,
};

/// Refuses what belongs to a whole block in a loop whose rounds single threads run. The checker
/// sees most of that, but not what helpers bring.
pub(super) fn check_nesting(module: &Module, block: &[Statement]) -> Result<()> {
    for statement in block {
        let is_phase = matches!(statement.kind, StatementKind::Phase { .. });
        let is_item_loop =
            matches!(statement.kind, StatementKind::Parallel { .. }) && !statement.is_block_loop();
        for body in statement.blocks() {
            if !is_phase && !is_item_loop {
                check_nesting(module, body)?;
            } else if any_statement(body, &|inner| needs_whole_block(module, inner)) {
                let message =
                    "single threads run this, but it calls a helper that is for a whole block";
                let help = "call the helper directly in `FOR_EACH_BLOCK`";
                return Err(error(statement.span, message).help(help));
            } else if is_item_loop && any_statement(body, &Statement::reads_thread) {
                let message = "this uses `THREAD`, but any thread may take an item of this loop";
                let help = "use the loop's index, or `FOR_EACH_BLOCK`";
                return Err(error(statement.span, message).help(help));
            }
        }
    }
    Ok(())
}

/// Declaring a shared array clears it, which the threads do together.
pub(super) fn needs_whole_block(module: &Module, statement: &Statement) -> bool {
    let mut declared = statement.declared_variables().iter();
    statement.is_collective() || declared.any(|&id| module.variable(id).storage == Storage::Shared)
}

/// Lets some threads `return` or `continue` early where they miss no barrier by that.
pub(super) fn split_tails(module: &mut Module, body: &mut Block) {
    if !reads_thread_between_phases(body) {
        return;
    }
    for_each_statement_mut(body, &mut |statement| {
        if let StatementKind::Labelled { label, body } = &mut statement.kind
            && has_barrier(module, body)
        {
            split_tail(module, body, *label);
            split_before_exits(module, body, *label);
        }
    });
}

/// The end of `block` is that of the block `label`. What follows its last barrier becomes a block of
/// its own, and is what threads leave.
fn split_tail(module: &mut Module, block: &mut Block, label: Label) {
    let tail_start = (0..block.len())
        .rfind(|&at| has_barrier(module, &block[at..=at]))
        .map_or(0, |last_barrier| last_barrier + 1);
    if tail_start == block.len() {
        let last = block.last_mut();
        let is_branch = |last: &&mut Statement| {
            matches!(
                last.kind,
                StatementKind::If { .. } | StatementKind::Labelled { .. }
            )
        };
        for inner in last
            .filter(is_branch)
            .into_iter()
            .flat_map(Statement::blocks_mut)
        {
            split_tail(module, inner, label);
        }
        return;
    }

    let leaves = |inner: &Statement| matches!(inner.kind, StatementKind::Break(to) if to == label);
    let Some(first_exit) =
        (tail_start..block.len()).find(|&at| any_statement(&block[at..=at], &leaves))
    else {
        return;
    };
    let span = block[first_exit].span;
    let mut tail = block.split_off(first_exit);
    let tail_label = module.add_label();
    for_each_statement_mut(&mut tail, &mut |inner| {
        if leaves(inner) {
            inner.kind = StatementKind::Break(tail_label);
        }
    });
    let tail = StatementKind::Labelled {
        label: tail_label,
        body: tail,
    };
    block.push(Statement::new(tail, span));
}

/// A branch that ends by leaving `label` has a tail too.
fn split_before_exits(module: &mut Module, block: &mut Block, label: Label) {
    let leaves =
        |last: &mut Statement| matches!(last.kind, StatementKind::Break(to) if to == label);
    for_each_statement_mut(block, &mut |statement| {
        for branch in statement.blocks_mut() {
            if let Some(exit) = branch.pop_if(leaves) {
                split_tail(module, branch, label);
                branch.push(exit);
            }
        }
    });
}

fn has_barrier(module: &Module, block: &[Statement]) -> bool {
    any_statement(block, &|statement| {
        needs_whole_block(module, statement)
            || matches!(statement.kind, StatementKind::Parallel { .. })
    })
}

fn reads_thread_between_phases(block: &[Statement]) -> bool {
    block.iter().any(|statement| {
        let is_phase = matches!(statement.kind, StatementKind::Phase { .. });
        let mut inner_blocks = statement.blocks();
        !is_phase
            && (statement.reads_thread()
                || inner_blocks.any(|inner| reads_thread_between_phases(inner)))
    })
}
