//! Makes a failed thread leave its loops. It reads zeros from then on, on which one might never end.
//!
//! Between phases all threads of a block agree on whether they have failed, so they leave together.

use super::scalar_blocks;
use crate::ir::{Block, Expr, ExprKind, Module, Statement, StatementKind, Type, any_statement};

pub(super) fn leave_loops(module: &mut Module, body: &mut Block) {
    guard_block(module, body, &mut false);
}

fn has_failed() -> Expr {
    Expr::new(ExprKind::HasFailed, Type::BOOL)
}

/// `may_have_failed` tells whether a fault comes before this point.
fn guard_block(module: &mut Module, block: &mut Block, may_have_failed: &mut bool) {
    for mut statement in std::mem::take(block) {
        let span = statement.span;
        let may_fail_before = *may_have_failed;
        let has = |test: &dyn Fn(&Statement) -> bool| {
            any_statement(std::slice::from_ref(&statement), &test)
        };
        let (may_fail_inside, has_barriers) = match statement.kind {
            StatementKind::Loop { .. }
            | StatementKind::ForEachLane { .. }
            | StatementKind::Parallel { .. } => {
                (has(&Statement::is_fault), has(&Statement::is_collective))
            }
            _ => (statement.is_fault(), false),
        };
        // In a loop, a fault comes before the next round.
        *may_have_failed |= may_fail_inside;
        for inner in scalar_blocks(&mut statement) {
            guard_block(module, inner, may_have_failed);
        }

        match &mut statement.kind {
            StatementKind::Loop {
                condition,
                is_bounded: false,
                ..
            } if *may_have_failed => {
                if may_fail_inside || has_barriers {
                    *condition = condition.take().and(has_failed().not());
                    block.push(statement);
                } else {
                    // A loop with one way out can still be vectorised.
                    block.extend(Statement::branch(
                        has_failed().not(),
                        vec![statement],
                        Block::new(),
                        span,
                    ));
                }
            }
            StatementKind::Parallel { body, .. }
                if may_fail_inside || (may_fail_before && has_barriers) =>
            {
                let label = module.add_label();
                let leave = vec![Statement::new(StatementKind::Break(label), span)];
                body.splice(
                    0..0,
                    Statement::branch(has_failed(), leave, Block::new(), span),
                );
                let body = vec![statement];
                block.push(Statement::new(
                    StatementKind::Labelled { label, body },
                    span,
                ));
            }
            _ => block.push(statement),
        }
    }
}
