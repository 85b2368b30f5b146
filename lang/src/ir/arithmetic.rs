//! What each operation gives, on the bits of numbers.

use super::{BinaryOp, Number, UnaryOp};

/// The value of an integer.
pub(crate) fn to_integer(number: Number, bits: u64) -> i128 {
    if number.is_signed() {
        let unused = 64 - number.bits();
        ((bits << unused).cast_signed() >> unused).into()
    } else {
        bits.into()
    }
}

/// The value of a float. Widening an `f32` is exact.
fn to_float(number: Number, bits: u64) -> f64 {
    match number {
        Number::F32 => f32::from_bits(bits as u32).into(),
        _ => f64::from_bits(bits),
    }
}

/// An `f64` has over twice the digits of an `f32`. So for `+ - * /` and roots, rounding to the one
/// and then to the other is the same as rounding once.
fn from_float(number: Number, value: f64) -> u64 {
    match number {
        Number::F32 => (value as f32).to_bits().into(),
        _ => value.to_bits(),
    }
}

pub(crate) fn unary(op: UnaryOp, number: Number, bits: u64) -> u64 {
    let sign_bit = 1 << (number.bits() - 1);
    match op {
        UnaryOp::Negate if number.is_float() => bits ^ sign_bit,
        UnaryOp::Negate => number.wrap(-i128::from(bits)),
        UnaryOp::Not if number == Number::Bool => bits ^ 1,
        UnaryOp::Not => number.wrap((!bits).into()),
        UnaryOp::Abs => bits & !sign_bit,
        UnaryOp::Sqrt => from_float(number, to_float(number, bits).sqrt()),
        UnaryOp::CountOnes => bits.count_ones().into(),
    }
}

pub(crate) fn binary(op: BinaryOp, number: Number, left: u64, right: u64) -> u64 {
    let order = if number.is_float() {
        to_float(number, left).partial_cmp(&to_float(number, right))
    } else {
        to_integer(number, left).partial_cmp(&to_integer(number, right))
    };
    let is = |test: fn(std::cmp::Ordering) -> bool| order.is_some_and(test);

    match op {
        BinaryOp::Equal => is(|order| order.is_eq()).into(),
        BinaryOp::NotEqual => (!is(|order| order.is_eq())).into(),
        BinaryOp::Less => is(|order| order.is_lt()).into(),
        BinaryOp::LessOrEqual => is(|order| order.is_le()).into(),
        BinaryOp::Greater => is(|order| order.is_gt()).into(),
        BinaryOp::GreaterOrEqual => is(|order| order.is_ge()).into(),
        BinaryOp::Min if is(|order| order.is_gt()) => right,
        BinaryOp::Max if is(|order| order.is_lt()) => right,
        BinaryOp::Min | BinaryOp::Max => left,
        _ if number.is_float() => float_arithmetic(op, number, left, right),
        _ => integer_arithmetic(op, number, left, right),
    }
}

fn float_arithmetic(op: BinaryOp, number: Number, left: u64, right: u64) -> u64 {
    let left = to_float(number, left);
    let right = to_float(number, right);
    let value = match op {
        BinaryOp::Add => left + right,
        BinaryOp::Subtract => left - right,
        BinaryOp::Multiply => left * right,
        BinaryOp::Divide => left / right,
        _ => unreachable!("floats have no {op:?}"),
    };
    from_float(number, value)
}

fn integer_arithmetic(op: BinaryOp, number: Number, left: u64, right: u64) -> u64 {
    let count = right as u32 % number.bits();
    let left = to_integer(number, left);
    let right = to_integer(number, right);
    number.wrap(match op {
        BinaryOp::Add => left + right,
        BinaryOp::Subtract => left - right,
        BinaryOp::Multiply => left.wrapping_mul(right),
        BinaryOp::MultiplyHigh => (left * right) >> number.bits(),
        BinaryOp::Divide => left.checked_div(right).unwrap_or(0),
        BinaryOp::Remainder => left.checked_rem(right).unwrap_or(0),
        BinaryOp::And => left & right,
        BinaryOp::Or => left | right,
        BinaryOp::Xor => left ^ right,
        BinaryOp::ShiftLeft => left << count,
        BinaryOp::ShiftRight => left >> count,
        _ => unreachable!("{op:?} is no arithmetic"),
    })
}

pub(crate) fn fma(number: Number, operands: [u64; 3]) -> u64 {
    if number == Number::F32 {
        let [a, b, c] = operands.map(|bits| f32::from_bits(bits as u32));
        a.mul_add(b, c).to_bits().into()
    } else {
        let [a, b, c] = operands.map(f64::from_bits);
        a.mul_add(b, c).to_bits()
    }
}

pub(crate) fn convert(from: Number, to: Number, bits: u64) -> u64 {
    if from.is_float() {
        let value = to_float(from, bits);
        return match to {
            Number::Bool => (value != 0.0).into(),
            Number::F32 | Number::F64 => from_float(to, value),
            _ => to.wrap((value as i128).clamp(to.least(), to.greatest())),
        };
    }
    let value = to_integer(from, bits);
    match to {
        Number::Bool => (value != 0).into(),
        Number::F32 => (value as f32).to_bits().into(),
        Number::F64 => (value as f64).to_bits(),
        _ => to.wrap(value),
    }
}
