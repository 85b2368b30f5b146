//! Conversions, written and implied.

use super::Checker;
use crate::FaultKind;
use crate::diagnostic::{Result, Span, error};
use crate::ir::{BinaryOp, Expr, ExprKind, Number, Statement, Type};
use crate::parse::ast;

/// C's integer promotion.
pub(super) fn promote(value: Expr) -> Expr {
    let number = value.number().max(Number::I32);
    value.convert(number)
}

/// The type that C's usual arithmetic conversions give two numbers, in lanes if either is.
pub(super) fn common_type(left: &Type, right: &Type) -> Option<Type> {
    // The number types are listed in the order of their ranks.
    let number = left.number()?.max(right.number()?).max(Number::I32);
    let shaped = if left.is_lanes() { left } else { right };
    Some(shaped.with_number(number))
}

pub(super) fn is_null(value: &Expr) -> bool {
    let may_be_null = value.ty.pointee().is_some() || value.ty.is_integer();
    may_be_null && !value.ty.is_lanes() && value.as_constant() == Some(0)
}

pub(super) fn same_array(left: Expr, right: Expr) -> Expr {
    Expr::new(ExprKind::SameArray([left, right].into()), Type::BOOL)
}

impl Checker<'_> {
    pub(super) fn value_as(&mut self, expr: &ast::Expr, ty: &Type) -> Result<Expr> {
        let value = self.value(expr)?;
        self.convert(value, ty, expr.span)
    }

    /// The `bool` that decides an `if` or a loop.
    pub(super) fn condition(&mut self, expr: &ast::Expr) -> Result<Expr> {
        let value = self.value(expr)?;
        self.truth(value, expr.span)
    }

    pub(super) fn truth(&mut self, value: Expr, span: Span) -> Result<Expr> {
        if value.ty.is_lanes() {
            let help = "use `SELECT(mask, yes, no)`, `ANY(mask)` or `ALL(mask)`, and join masks \
                        with `&` and `|`";
            return Err(
                error(span, "lanes cannot be a condition, since they may differ").help(help),
            );
        }
        self.convert(value, &Type::BOOL, span)
    }

    /// Converts as an assignment does.
    pub(super) fn convert(&mut self, value: Expr, to: &Type, span: Span) -> Result<Expr> {
        let from = &value.ty;
        match (from, to) {
            _ if from == to && *to != Type::Void => Ok(value),
            (Type::Number(_), Type::Number(number)) | (Type::Lanes(_), Type::Lanes(number)) => {
                Ok(self.convert_number(value, *number, span))
            }
            (Type::Number(_), Type::Lanes(number)) => {
                Ok(self.convert_number(value, *number, span).splat())
            }
            (Type::Lanes(_), Type::Number(_)) => {
                let message = format!("`{from}` has a value in each lane, and `{to}` has one");
                Err(error(span, message).help("keep it in lanes, or take `LANE(lanes, lane)`"))
            }
            (_, Type::Pointer { .. }) if is_null(&value) => Ok(Expr::constant(to.clone(), 0)),
            (Type::Pointer { .. }, Type::Number(Number::Bool)) => {
                let null = Expr::constant(from.clone(), 0);
                Ok(same_array(value, null).not())
            }
            (
                Type::Pointer { pointee: own, .. },
                Type::Pointer {
                    pointee: wanted, ..
                },
            ) => {
                if own == wanted || **own == Type::Void || **wanted == Type::Void {
                    return Ok(self.cast_pointer(value, to, span));
                }
                let help = "with a cast, the same bytes are read as the other type";
                Err(error(span, format!("expected `{to}`, found `{from}`")).help(help))
            }
            (Type::Pointer { .. }, Type::Number(_)) | (Type::Number(_), Type::Pointer { .. }) => {
                let message = "a pointer cannot be converted to or from a number";
                Err(error(span, message)
                    .help("keep an index, or subtract two pointers")
                    .or_native())
            }
            _ => Err(error(span, format!("expected `{to}`, found `{from}`"))),
        }
    }

    /// Converts an argument of a built-in function, whose types the author does not see.
    pub(super) fn convert_argument(&mut self, value: Expr, to: &Type, span: Span) -> Result<Expr> {
        if let (Some(from), Some(number)) = (value.ty.number(), to.number())
            && from.is_float()
            && !number.is_float()
            && number != Number::Bool
            // Only a constant that is a whole number comes back the same.
            && value.clone().convert(number).convert(from) != value
        {
            let message = format!("the function takes `{to}`, so this float loses its fraction");
            let help = format!("use a function for floats, or cast with `({to})` if that is meant");
            self.warn(*error(span, message).help(help));
        }
        self.convert(value, to, span)
    }

    fn convert_number(&mut self, value: Expr, to: Number, span: Span) -> Expr {
        let is_difference = matches!(
            value.kind,
            ExprKind::Binary {
                op: BinaryOp::Subtract,
                ..
            }
        );
        if is_difference && to.is_float() && matches!(value.number(), Number::U32 | Number::U64) {
            let message = "this difference is unsigned, so a negative one becomes a huge float";
            let help = "convert the operands to a signed type or to a float first";
            self.warn(*error(span, message).help(help));
        }
        value.convert(to)
    }

    pub(super) fn cast(&mut self, value: Expr, to: &Type, span: Span) -> Result<Expr> {
        match (&value.ty, to) {
            (_, Type::Void) => Ok(Expr::constant(Type::Void, 0)),
            (Type::Pointer { .. }, Type::Pointer { .. }) => Ok(self.cast_pointer(value, to, span)),
            _ => self.convert(value, to, span),
        }
    }

    /// An offset counts elements, so it changes with their size.
    pub(super) fn cast_pointer(&mut self, pointer: Expr, to: &Type, span: Span) -> Expr {
        let size_of = |ty: &Type| {
            ty.pointee()
                .map_or(1, |pointee| pointee.size_bytes(self.lanes))
        };
        let from_bytes = size_of(&pointer.ty);
        let to_bytes = size_of(to);
        let number = |value: u64| Expr::constant(Type::I64, value);

        let mut offset = pointer.offset();
        if !from_bytes.is_multiple_of(to_bytes) {
            let bytes = offset.binary(BinaryOp::Multiply, number(from_bytes));
            let rest = bytes.clone().binary(BinaryOp::Remainder, number(to_bytes));
            let fault = Statement::fault(FaultKind::Misaligned, span);
            self.push_if(rest.convert(Number::Bool), vec![fault], Vec::new(), span);
            offset = bytes.binary(BinaryOp::Divide, number(to_bytes));
        } else if from_bytes != to_bytes {
            offset = offset.binary(BinaryOp::Multiply, number(from_bytes / to_bytes));
        }
        Expr {
            ty: to.clone(),
            ..pointer.with_offset(offset)
        }
    }
}
