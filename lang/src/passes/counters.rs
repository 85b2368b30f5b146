//! Finds the spans that count a kernel's rows, so that a launch can hand those out in a fixed order.
//!
//! That takes two launches, as [`RowPass`](crate::abi::RowPass) describes. So each item must ask
//! for the same rows in both.

use indexmap::IndexSet;

use super::{names, read_in};
use crate::ParamKind;
use crate::ir::{
    AtomicOp, Module, PlaceKind, Statement, StatementKind, Storage, Type, VariableId,
    any_statement, for_each_statement,
};

/// The arrays with atomics whose results are used, and so show the order of threads.
pub(super) fn contended(body: &[Statement]) -> Vec<VariableId> {
    let read = read_in(body);
    let mut arrays = IndexSet::new();
    for_each_statement(body, &mut |statement| {
        if let StatementKind::Atomic { target, result, .. } = &statement.kind
            && read.contains(result)
        {
            arrays.extend(target.root());
        }
    });
    Vec::from_iter(arrays)
}

/// The only contended array, if it is a span on which the kernel does `ATOMIC_ADD(&span[0], count)`
/// and nothing else.
pub(super) fn find(
    module: &Module,
    body: &[Statement],
    contended: &[VariableId],
) -> Option<VariableId> {
    let &[counter] = contended else {
        return None;
    };
    let variable = module.variable(counter);
    let is_span = matches!(
        variable.storage,
        Storage::Span {
            kind: ParamKind::InOut,
            ..
        }
    );
    let is_of_u32 = variable.ty.element() == Some(&Type::U32);
    (is_span && is_of_u32 && only_items_take_rows(body, counter)).then_some(counter)
}

fn only_items_take_rows(block: &[Statement], counter: VariableId) -> bool {
    let names_counter = |statement: &Statement| names(statement, &|id| id == counter);
    let misuses_counter =
        |statement: &Statement| names_counter(statement) && !takes_rows(statement);

    block.iter().all(|statement| match &statement.kind {
        StatementKind::Parallel { body, .. } => !any_statement(body, &misuses_counter),
        // An item would have the same number in each round.
        StatementKind::Loop { body, .. } => !any_statement(body, &names_counter),
        _ => {
            !names_counter(statement)
                && statement
                    .blocks()
                    .all(|inner| only_items_take_rows(inner, counter))
        }
    })
}

fn takes_rows(statement: &Statement) -> bool {
    let StatementKind::Atomic {
        op: AtomicOp::Add,
        target,
        ..
    } = &statement.kind
    else {
        return false;
    };
    matches!(&target.kind, PlaceKind::Index { array, index }
        if array.as_variable().is_some() && index.as_constant() == Some(0))
}
