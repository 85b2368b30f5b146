//! Arithmetic, comparisons and the other operators that take values.

use super::Checker;
use super::convert::{common_type, is_null, promote, same_array};
use super::place::as_index;
use super::types::require_complete;
use crate::FaultKind;
use crate::diagnostic::{Result, Span, error};
use crate::ir::{BinaryOp, Expr, Number, Statement, Type, UnaryOp};
use crate::parse::ast::{self, Prefix};

impl Checker<'_> {
    /// `+`, `-`, `~` or `!`.
    pub(super) fn prefix(&mut self, prefix: Prefix, operand: &ast::Expr) -> Result<Expr> {
        let value = self.value(operand)?;
        let is_number = value.ty.number().is_some();
        match prefix {
            Prefix::Plus if is_number => Ok(promote(value)),
            Prefix::Minus if is_number => Ok(promote(value).unary(UnaryOp::Negate)),
            Prefix::Complement if value.ty.is_integer() => Ok(promote(value).not()),
            Prefix::Not => {
                let ty = value.ty.with_number(Number::Bool);
                Ok(self.convert(value, &ty, operand.span)?.not())
            }
            _ => Err(error(
                operand.span,
                format!("this operator cannot take `{}`", value.ty),
            )),
        }
    }

    /// Warns of `0 < x < 5`.
    pub(super) fn check_chain(&mut self, op: BinaryOp, left: &ast::Expr, span: Span) {
        let is_ordering = |op: BinaryOp| {
            op.is_comparison() && !matches!(op, BinaryOp::Equal | BinaryOp::NotEqual)
        };
        if let ast::ExprKind::Binary(first, ..) = left.kind
            && is_ordering(first)
            && is_ordering(op)
            && !left.has_parentheses
        {
            let message = "this compares the result of a comparison, which is 0 or 1";
            let help = "join comparisons with `&&`, as in `0 < x && x < 5`";
            self.warn(*error(span, message).help(help));
        }
    }

    /// Warns of `1 / 2` where it is used as a float of type `ty`, and of `3 / 2` if it `is_factor`.
    /// Elsewhere, as in `x - WIDTH / 2`, the rounding is often meant.
    pub(super) fn check_quotient(&mut self, expr: &ast::Expr, ty: &Type, is_factor: bool) {
        if let ast::ExprKind::Binary(BinaryOp::Divide, left, right) = &expr.kind
            && let Some(dividend) = integer_magnitude(left)
            && let Some(divisor) = integer_magnitude(right)
            && !dividend.is_multiple_of(divisor)
            && (dividend < divisor || (is_factor && !expr.has_parentheses))
            && ty.number().is_some_and(Number::is_float)
        {
            let message = "this divides integers, so the fraction is lost";
            let help = format!("make one of them a float, as in `{dividend}.0f / {divisor}`");
            self.warn(*error(expr.span, message).help(help));
        }
    }

    /// Warns of `x * 0.5` where `x` is an `f32`, and of `1 / 2 * x`.
    pub(super) fn check_literal(&mut self, op: BinaryOp, operand: &ast::Expr, other: &Expr) {
        self.check_quotient(operand, &other.ty, op == BinaryOp::Multiply);
        let literal = match &operand.kind {
            ast::ExprKind::Prefix(Prefix::Minus, negated) => &negated.kind,
            kind => kind,
        };
        let is_double = matches!(literal, ast::ExprKind::Number(own) if own.number == Number::F64);
        let is_single = other.ty.number() == Some(Number::F32) && other.as_constant().is_none();
        if is_double && is_single && !op.is_comparison() {
            let message = "this number is a `double`, so the arithmetic is in `f64`, which is slow \
                           on most GPUs";
            self.warn(
                *error(operand.span, message).help("end it with `f`, or cast the other to `f64`"),
            );
        }
    }

    pub(super) fn binary(
        &mut self,
        op: BinaryOp,
        left: Expr,
        right: Expr,
        span: Span,
    ) -> Result<Expr> {
        if left.ty.pointee().is_some() || right.ty.pointee().is_some() {
            return self.pointer_binary(op, left, right, span);
        }
        let needs_integers = op.is_bitwise() || op.is_shift() || op == BinaryOp::Remainder;
        let common = common_type(&left.ty, &right.ty);
        let Some(mut ty) = common.filter(|ty| ty.is_integer() || !needs_integers) else {
            let error = no_such_operands(op, &left, &right, span);
            return Err(match op {
                BinaryOp::Remainder => error.help("for floats there is `fmodf`"),
                _ => error,
            });
        };

        if op.is_shift() {
            ty = ty.with_number(left.number().max(Number::I32));
        } else if op.is_bitwise() && left.number().max(right.number()) == Number::Bool {
            // The result is 0 or 1 again, and so masks stay masks.
            ty = ty.with_number(Number::Bool);
        }
        let left = self.convert(left, &ty, span)?;
        let mut right = self.convert(right, &ty, span)?;
        if op.is_division() && ty.is_integer() {
            right = self.checked_divisor(right, span)?;
        }
        Ok(left.binary(op, right))
    }

    fn checked_divisor(&mut self, divisor: Expr, span: Span) -> Result<Expr> {
        let divisor = self.share(divisor, span);
        let zero = Expr::constant(divisor.ty.clone(), 0);
        let is_zero = divisor.clone().binary(BinaryOp::Equal, zero);
        let fault = vec![Statement::fault(FaultKind::DivisionByZero, span)];
        if !is_zero.ty.is_lanes() {
            self.push_if(is_zero, fault, Vec::new(), span);
        } else if is_zero.as_constant() != Some(0) {
            let lane = self.module.add_temporary(Type::U32);
            let failing = is_zero.and(self.active_lanes());
            self.push_for_each_lane(lane, failing, fault, span);
        }
        Ok(divisor)
    }

    fn pointer_binary(
        &mut self,
        op: BinaryOp,
        left: Expr,
        right: Expr,
        span: Span,
    ) -> Result<Expr> {
        let are_alike = left.ty.pointee() == right.ty.pointee();
        match op {
            BinaryOp::Equal | BinaryOp::NotEqual => {
                let is_left_typed = left.ty.pointee().is_some() && !is_null(&left);
                let ty = if is_left_typed { &left.ty } else { &right.ty }.clone();
                let left = self.convert(left, &ty, span)?;
                let right = self.convert(right, &ty, span)?;
                let same_offset = left.offset().binary(BinaryOp::Equal, right.offset());
                let is_equal = same_array(left, right).and(same_offset);
                Ok(if op == BinaryOp::Equal {
                    is_equal
                } else {
                    is_equal.not()
                })
            }
            _ if are_alike && (op.is_comparison() || op == BinaryOp::Subtract) => {
                Ok(left.offset().binary(op, right.offset()))
            }
            BinaryOp::Add if left.ty.pointee().is_none() => {
                self.pointer_binary(op, right, left, span)
            }
            BinaryOp::Add | BinaryOp::Subtract if right.ty.pointee().is_none() => {
                require_complete(left.ty.pointee().expect("one operand is a pointer"), span)?;
                let count = as_index(right, span)?.convert(Number::I64);
                Ok(match op {
                    BinaryOp::Add => left.advance(count),
                    _ => left.advance(count.unary(UnaryOp::Negate)),
                })
            }
            _ => Err(no_such_operands(op, &left, &right, span)),
        }
    }

    /// The type of `?:` and of `SELECT`.
    pub(super) fn choice_type(&self, yes: &Expr, no: &Expr, span: Span) -> Result<Type> {
        match (&yes.ty, &no.ty) {
            (yes, no) if yes == no => Ok(yes.clone()),
            (Type::Void, _) | (_, Type::Void) => Ok(Type::Void),
            (_, Type::Pointer { .. }) if is_null(yes) => Ok(no.ty.clone()),
            (Type::Pointer { .. }, _) => Ok(yes.ty.clone()),
            (yes, no) => common_type(yes, no).ok_or_else(|| {
                error(
                    span,
                    format!("one choice is `{yes}`, and the other is `{no}`"),
                )
            }),
        }
    }
}

/// The magnitude of an integer literal, which may have a sign.
fn integer_magnitude(expr: &ast::Expr) -> Option<u64> {
    match &expr.kind {
        ast::ExprKind::Number(literal) if !literal.number.is_float() => Some(literal.bits),
        ast::ExprKind::Prefix(Prefix::Minus, negated) => integer_magnitude(negated),
        _ => None,
    }
}

fn no_such_operands(
    op: BinaryOp,
    left: &Expr,
    right: &Expr,
    span: Span,
) -> Box<crate::diagnostic::Diagnostic> {
    let symbol = op.symbol();
    error(
        span,
        format!("`{symbol}` cannot take `{}` and `{}`", left.ty, right.ty),
    )
}
