//! The operations on floats that a vendor's compiler is known to get wrong when they are written
//! plainly. They go through the prelude, which describes each fault.

use super::Emitter;
use crate::Target;
use crate::ir::{BinaryOp, Expr, ExprKind, Number, Storage};

impl Emitter<'_> {
    /// Whether gcc may get a sum or a difference of these wrong. `prelude/cpu.h` says how.
    pub(super) fn may_lose_sign_of_zero(&self, left: &Expr, right: &Expr) -> bool {
        let is_scalar_float = left.number().is_float() && !self.is_vector(&left.ty);
        self.dialect.target == Target::Cpu
            && is_scalar_float
            && !self.is_unknown_to_parser(left)
            && !self.is_unknown_to_parser(right)
    }

    /// Whether a float is computed from a float variable, so that a parser can tell nothing of it.
    fn is_unknown_to_parser(&self, value: &Expr) -> bool {
        use BinaryOp::{Add, Divide, Multiply, Subtract};

        let is_table = |id| {
            matches!(
                self.passes.module.variable(id).storage,
                Storage::Constant(_)
            )
        };
        match &value.kind {
            ExprKind::Load(place) => !place.root().is_some_and(is_table),
            ExprKind::Binary {
                op: Add | Subtract | Multiply | Divide,
                left,
                right,
                ..
            } => self.is_unknown_to_parser(left) || self.is_unknown_to_parser(right),
            _ => false,
        }
    }

    /// On a GPU, an ordering of `f32` that may have a zero on either side. `prelude/gpu.h` says why.
    pub(super) fn guarded_comparison(
        &mut self,
        op: BinaryOp,
        left: &Expr,
        right: &Expr,
    ) -> Option<String> {
        let may_be_zero = |side: &Expr| {
            let bits = side.as_constant();
            bits.is_none_or(|bits| f32::from_bits(bits as u32) == 0.0)
        };
        let is_at_risk = left.number() == Number::F32 && may_be_zero(left) && may_be_zero(right);
        if self.dialect.target == Target::Cpu || !is_at_risk {
            return None;
        }
        match op {
            BinaryOp::Min => Some(self.call("septum_guarded_min_f32", [left, right])),
            BinaryOp::Max => Some(self.call("septum_guarded_max_f32", [left, right])),
            BinaryOp::Less
            | BinaryOp::LessOrEqual
            | BinaryOp::Greater
            | BinaryOp::GreaterOrEqual => {
                let right = self.call("SEPTUM_COMPARED", [right]);
                Some(format!("({} {} {right})", self.expr(left), op.symbol()))
            }
            _ => None,
        }
    }
}
