//! The built-in functions that follow the type of their argument.

use super::Checker;
use super::convert::promote;
use super::scope::Symbol;
use crate::Accumulator;
use crate::abi::MAX_BLOCK_SIZE;
use crate::diagnostic::{Result, Span, error};
use crate::ir::{BinaryOp, Expr, Number, Storage, Type, UnaryOp, Variable};
use crate::parse::ast::{self, Name};

const WARP_SIZE: u32 = 32;

/// The shared arrays of all collectives, with room for a number of any type for each thread, and for
/// each warp. Only those that a kernel uses take memory.
const SCRATCH_LENGTHS: [(&str, u32); 2] = [
    ("septum_scratch", MAX_BLOCK_SIZE),
    ("septum_warp_scratch", MAX_BLOCK_SIZE / WARP_SIZE),
];

impl Checker<'_> {
    /// Declares what the library's collectives and exact sums use, and cannot declare themselves.
    pub(super) fn declare_library_support(&mut self) -> Result<()> {
        for (name, len) in SCRATCH_LENGTHS {
            let id = self.module.add_variable(Variable {
                name: Some("collectives".into()),
                ty: Type::array(Type::Number(Number::U64), len),
                storage: Storage::Shared,
            });
            let scratch = Symbol::Variable {
                id,
                is_const: false,
                known: None,
            };
            self.library_scope.insert(name, scratch);
        }

        for accumulator in Accumulator::ALL {
            self.declare_struct(&accumulator.struct_type(), Span::NONE)?;
        }
        Ok(())
    }

    /// An unsigned integer counts as signed, as in C, so that `abs(a - b)` is a distance.
    pub(super) fn abs(&mut self, argument: &ast::Expr) -> Result<Expr> {
        let value = self.value(argument)?;
        let signed = match value.ty.number() {
            Some(Number::F32 | Number::F64) => return Ok(value.unary(UnaryOp::Abs)),
            Some(Number::I64 | Number::U64) => Number::I64,
            _ => Number::I32,
        };
        let ty = value.ty.with_number(signed);
        let value = self.convert(value, &ty, argument.span)?;
        let value = self.share(value, argument.span);
        let negated = value.clone().unary(UnaryOp::Negate);
        Ok(value.binary(BinaryOp::Max, negated))
    }

    /// `isnan` and its kin. Any other number counts as an `f64`.
    pub(super) fn classify(&mut self, name: &Name, argument: &ast::Expr) -> Result<Expr> {
        let value = self.value(argument)?;
        let number = match value.ty.number() {
            Some(Number::F32) => Number::F32,
            _ => Number::F64,
        };
        let typed_name = format!("{}_{}", name.text, number.name());
        self.call_library(
            &typed_name,
            vec![value],
            std::slice::from_ref(argument),
            name.span,
        )
    }

    /// `BLOCK_SUM` and its kin, in the promoted type of the first argument.
    pub(super) fn collective(&mut self, name: &Name, arguments: &[ast::Expr]) -> Result<Expr> {
        self.refuse_inside_threads_loop(&name.text, name.span)?;
        let values = self.values(arguments)?;
        if !matches!(values[0].ty, Type::Number(_)) {
            let message = format!(
                "`{}` takes a number, but this is `{}`",
                name.text, values[0].ty
            );
            return Err(error(arguments[0].span, message));
        }
        let typed_name = format!("septum_{}_{}", name.text, promote(values[0].clone()).ty);
        self.call_library(&typed_name, values, arguments, name.span)
    }

    /// `EXACT_ADD`, `EXACT_F32` and `EXACT_F64`, for the accumulator that the first argument points to.
    pub(super) fn exact_sum(&mut self, name: &Name, arguments: &[ast::Expr]) -> Result<Expr> {
        let values = self.values(arguments)?;
        let is_pointed_to = |accumulator: &Accumulator| {
            matches!(self.library_scope.get(accumulator.name()),
                Some(Symbol::Type(own)) if values[0].ty.pointee() == Some(&own.ty))
        };
        let Some(accumulator) = Accumulator::ALL.into_iter().find(is_pointed_to) else {
            let message = format!(
                "`{}` takes the address of an `ExactSum` or an `ExactSum64`, but this is `{}`",
                name.text, values[0].ty
            );
            let help = "declare the span as `INOUT(ExactSum, name)`; a workflow's step makes a column of `f64` from that";
            return Err(error(arguments[0].span, message).help(help));
        };

        if let Some(term) = values.get(1) {
            if term.ty.pointee() == values[0].ty.pointee() {
                let typed_name = format!("septum_merge_{}", accumulator.name());
                return self.call_library(&typed_name, values, arguments, name.span);
            }
            let is_exact = match term.ty {
                Type::Number(Number::F32) => true,
                Type::Number(Number::F64) => accumulator == Accumulator::OfF64,
                _ => false,
            };
            if !is_exact {
                let message = format!("an `{}` cannot take `{}`", accumulator.name(), term.ty);
                let help = "add `f32` to an `ExactSum`, `f64` to an `ExactSum64`, or the address of another sum of the same kind";
                return Err(error(arguments[1].span, message).help(help));
            }
        }
        let typed_name = format!("septum_{}_{}", name.text, accumulator.name());
        self.call_library(&typed_name, values, arguments, name.span)
    }

    fn call_library(
        &mut self,
        name: &str,
        values: Vec<Expr>,
        arguments: &[ast::Expr],
        span: Span,
    ) -> Result<Expr> {
        let Some(&Symbol::Helper(index)) = self.library_scope.get(name) else {
            unreachable!("the library has `{name}`");
        };
        let spans: Vec<Span> = arguments.iter().map(|argument| argument.span).collect();
        self.call_helper(index, values, &spans, span)
    }
}
