//! Finds the spans, such as histograms, whose atomics each CPU thread may gather in a copy of its own.
//!
//! Nothing in the launch can tell, if the kernel never reads the span or a result, and all its
//! atomics on it are one operation on integers of one type.

use indexmap::IndexMap;

use super::read_in;
use crate::abi::PRIVATE_COPIES_BYTES;
use crate::ir::{
    AtomicOp, Module, Number, Statement, StatementKind, Storage, VariableId, for_each_statement,
};

pub(crate) struct PrivateCopy {
    pub span: VariableId,
    pub op: AtomicOp,
    pub number: Number,
    /// The most elements that it holds. A longer span gets real atomics.
    pub capacity: u64,
}

#[derive(Clone, Copy, PartialEq)]
enum Use {
    Gathering(AtomicOp, Number),
    Other,
}

pub(super) fn find(module: &Module, body: &[Statement]) -> Vec<PrivateCopy> {
    let read = read_in(body);
    let mut uses: IndexMap<VariableId, Use> = IndexMap::new();
    for_each_statement(body, &mut |statement| {
        let this_use = match &statement.kind {
            StatementKind::Atomic {
                op:
                    op @ (AtomicOp::Add | AtomicOp::Min | AtomicOp::Max | AtomicOp::And | AtomicOp::Or),
                target,
                result,
                ..
            } if target.ty.is_integer() && !read.contains(result) => {
                Use::Gathering(*op, target.ty.number().expect("it is an integer"))
            }
            _ => Use::Other,
        };
        statement.written_variables(&mut |id| {
            let known = uses.entry(id).or_insert(this_use);
            if *known != this_use {
                *known = Use::Other;
            }
        });
    });
    uses.retain(|id, own_use| {
        let is_span = matches!(module.variable(*id).storage, Storage::Span { .. });
        is_span && *own_use != Use::Other && !read.contains(id)
    });

    let share_bytes = PRIVATE_COPIES_BYTES as u64 / uses.len().max(1) as u64;
    let copy = |(span, own_use): (VariableId, Use)| {
        let Use::Gathering(op, number) = own_use else {
            return None;
        };
        let element_bytes = module.variable(span).ty.element()?.size_bytes(1);
        // A view may see the elements as larger numbers.
        let is_whole = element_bytes.is_multiple_of(number.size_bytes());
        let capacity = share_bytes / element_bytes;
        (is_whole && capacity > 0).then_some(PrivateCopy {
            span,
            op,
            number,
            capacity,
        })
    };
    uses.into_iter().filter_map(copy).collect()
}
