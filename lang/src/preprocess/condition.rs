//! The integer expressions of `#if`, in which every number has 64 bits and a name is 0.

use super::lexer::{Token, TokenKind};
use crate::diagnostic::{Result, Span, error};
use crate::ir::{self, Number, UnaryOp};
use crate::parse::ast::{self, ExprKind, Logic, Prefix};
use crate::parse::parse_expression;

#[derive(Clone, Copy)]
struct Value {
    bits: u64,
    is_unsigned: bool,
}

impl Value {
    fn truth(holds: bool) -> Self {
        Self {
            bits: holds.into(),
            is_unsigned: false,
        }
    }
}

/// The bits of the value of `tokens`, whose macros have been expanded.
pub(crate) fn evaluate(tokens: &[Token], span: Span) -> Result<u64> {
    let without_name = |token: &Token| match token.kind {
        TokenKind::Name => Token::new(TokenKind::Number, "0", token.span),
        _ => token.clone(),
    };
    let tokens = tokens.iter().map(without_name).collect();
    Ok(value(&parse_expression(tokens, span)?)?.bits)
}

/// The type of `expr`, which counts even in a branch that is not evaluated.
fn is_unsigned(expr: &ast::Expr) -> bool {
    match &expr.kind {
        ExprKind::Number(literal) => literal.number == Number::U64 || literal.has_unsigned_suffix,
        ExprKind::Prefix(Prefix::Not, _) => false,
        ExprKind::Prefix(_, operand) => is_unsigned(operand),
        ExprKind::Conditional { yes, no, .. } => is_unsigned(yes) || is_unsigned(no),
        ExprKind::Binary(op, left, right) if !op.is_comparison() => {
            is_unsigned(left) || (!op.is_shift() && is_unsigned(right))
        }
        _ => false,
    }
}

fn value(expr: &ast::Expr) -> Result<Value> {
    Ok(match &expr.kind {
        ExprKind::Number(literal) if !literal.number.is_float() => Value {
            bits: ir::convert(literal.number, Number::I64, literal.bits),
            is_unsigned: is_unsigned(expr),
        },
        ExprKind::Prefix(Prefix::Plus, operand) => value(operand)?,
        ExprKind::Prefix(Prefix::Not, operand) => Value::truth(value(operand)?.bits == 0),
        ExprKind::Prefix(prefix @ (Prefix::Minus | Prefix::Complement), operand) => {
            let op = match prefix {
                Prefix::Minus => UnaryOp::Negate,
                _ => UnaryOp::Not,
            };
            let operand = value(operand)?;
            Value {
                bits: ir::unary(op, Number::U64, operand.bits),
                ..operand
            }
        }
        ExprKind::Logic(logic, left, right) => {
            let left = value(left)?.bits != 0;
            Value::truth(match logic {
                Logic::And => left && value(right)?.bits != 0,
                Logic::Or => left || value(right)?.bits != 0,
            })
        }
        ExprKind::Conditional { condition, yes, no } => {
            let taken = if value(condition)?.bits != 0 { yes } else { no };
            Value {
                bits: value(taken)?.bits,
                is_unsigned: is_unsigned(expr),
            }
        }
        ExprKind::Binary(op, left, right) => {
            let left = value(left)?;
            let right = value(right)?;
            if op.is_division() && right.bits == 0 {
                return Err(error(expr.span, "this divides by zero"));
            }
            let is_unsigned = left.is_unsigned || (right.is_unsigned && !op.is_shift());
            let number = if is_unsigned {
                Number::U64
            } else {
                Number::I64
            };
            Value {
                bits: ir::binary(*op, number, left.bits, right.bits),
                is_unsigned: is_unsigned && !op.is_comparison(),
            }
        }
        _ => {
            return Err(error(
                expr.span,
                "only arithmetic on integers can stand here",
            ));
        }
    })
}
