//! Refuses float atomics in exact kernels, and makes atomics on private memory plain.

use super::rewrite_block;
use crate::Exactness;
use crate::diagnostic::{Result, error};
use crate::ir::{AtomicOp, BinaryOp, Block, Expr, Module, Statement, StatementKind};

pub(super) fn lower(module: &Module, body: Block, exactness: Exactness) -> Result<Block> {
    rewrite_block(body, &mut |statement, block| {
        let span = statement.span;
        let StatementKind::Atomic {
            op,
            target,
            operands,
            result,
        } = &statement.kind
        else {
            block.push(statement);
            return Ok(());
        };

        // No other thread sees private memory, and a GPU has no atomics for it.
        if target
            .root()
            .is_some_and(|id| module.variable(id).storage.is_private())
        {
            let mut assign = |target, value| {
                block.push(Statement::new(
                    StatementKind::Assign { target, value },
                    span,
                ));
            };
            assign(module.place(*result), Expr::load(target.clone()));
            assign(target.clone(), changed(*op, module.load(*result), operands));
            return Ok(());
        }

        if !target.ty.is_integer() && exactness != Exactness::Inexact {
            let message = "a sum of floats by atomics depends on the order in which threads arrive";
            let help = "use `EXACT_ADD` on an `ExactSum`, or give up the same bits with `INEXACT` in \
                        the signature";
            return Err(error(span, message).help(help));
        }
        block.push(statement);
        Ok(())
    })
}

/// What the atomic leaves in its target.
fn changed(op: AtomicOp, old: Expr, operands: &[Expr]) -> Expr {
    let operand = |position: usize| operands[position].clone();
    match op {
        AtomicOp::Add => old.binary(BinaryOp::Add, operand(0)),
        AtomicOp::Min => old.binary(BinaryOp::Min, operand(0)),
        AtomicOp::Max => old.binary(BinaryOp::Max, operand(0)),
        AtomicOp::And => old.binary(BinaryOp::And, operand(0)),
        AtomicOp::Or => old.binary(BinaryOp::Or, operand(0)),
        AtomicOp::Exchange | AtomicOp::Store => operand(0),
        AtomicOp::CompareExchange => {
            let is_expected = old.clone().binary(BinaryOp::Equal, operand(0));
            is_expected.select(operand(1), old)
        }
        AtomicOp::Load => old,
    }
}
