//! Expressions, as C that leaves a compiler no choice.

use super::Emitter;
use crate::Target;
use crate::ir::{self, BinaryOp, Expr, ExprKind, Number, PointerPart, Reduction, Type, UnaryOp};

/// The signed integer that is as wide as `number`. For a mask it is `i32`.
fn same_width(number: Number) -> Number {
    match number.size_bytes() {
        _ if number == Number::Bool => Number::I32,
        1 => Number::I8,
        2 => Number::I16,
        4 => Number::I32,
        _ => Number::I64,
    }
}

pub(super) fn literal(number: Number, bits: u64) -> String {
    let value = || ir::to_integer(number, bits);
    let text = match number {
        Number::Bool => (bits != 0).to_string(),
        Number::F32 => match f32::from_bits(bits as u32) {
            value if value.is_finite() => format!("{value:?}f"),
            _ => format!("septum_u32_as_f32({bits:#x}u)"),
        },
        Number::F64 => match f64::from_bits(bits) {
            value if value.is_finite() => format!("{value:?}"),
            _ => format!("septum_u64_as_f64({bits:#x}ul)"),
        },
        Number::U32 => format!("{bits}u"),
        Number::U64 => format!("(u64){bits}ul"),
        // The least value has no literal, since the minus is an operator.
        Number::I32 if value() == number.least() => format!("{} - 1", value() + 1),
        Number::I64 if value() == number.least() => format!("(i64)({}l - 1)", value() + 1),
        Number::I32 => value().to_string(),
        Number::I64 => format!("(i64){}l", value()),
        _ => format!("({}){}", number.name(), value()),
    };
    if text.starts_with('-') {
        format!("({text})")
    } else {
        text
    }
}

impl Emitter<'_> {
    /// An expression where it needs no parentheses of its own.
    pub(super) fn bare(&mut self, expr: &Expr) -> String {
        let text = self.expr(expr);
        let mut depth = 0;
        let first_close = text.bytes().position(|byte| {
            depth += i32::from(byte == b'(') - i32::from(byte == b')');
            depth == 0
        });
        match text.strip_prefix('(') {
            Some(inner) if first_close == Some(inner.len()) => inner[..inner.len() - 1].to_owned(),
            _ => text,
        }
    }

    /// An expression that binds at least as tightly as a cast.
    pub(super) fn expr(&mut self, expr: &Expr) -> String {
        let ty = &expr.ty;
        match &expr.kind {
            ExprKind::Constant(bits) => match ty.number() {
                Some(number) => self.splat(ty, literal(number, *bits)),
                None => self.region_address(ty, 0, &[]),
            },
            ExprKind::Load(place) => self.load(place),
            ExprKind::Unary {
                op,
                value,
                is_proven,
            } => self.unary(*op, value, *is_proven),
            ExprKind::Binary {
                op,
                left,
                right,
                is_proven,
            } => self.binary(*op, left, right, *is_proven),
            ExprKind::Fma(operands) => self.call(&format!("septum_fma_{ty}"), operands.iter()),
            ExprKind::Select { condition, yes, no } => self.select(condition, yes, no),
            ExprKind::Convert { value, is_proven } => self.convert(value, ty, *is_proven),
            ExprKind::Bitcast(value) if self.is_vector(ty) => self.cast(ty, value),
            ExprKind::Bitcast(value) => {
                let name = format!(
                    "septum_{}_as_{}",
                    value.number().name(),
                    expr.number().name()
                );
                self.call(&name, [&**value])
            }
            ExprKind::Splat(value) => {
                let value = self.expr(value);
                self.splat(ty, value)
            }
            ExprKind::LaneIndex => {
                self.uses_vectors = true;
                "SEPTUM_LANE_INDEX".to_owned()
            }
            ExprKind::FromLanes(value) => {
                let sign = if self.is_bool(&value.ty) {
                    "-(i32)"
                } else {
                    ""
                };
                let value = self.expr(value);
                format!("SEPTUM_FROM_LANES({}, {sign}{value})", self.type_name(ty))
            }
            ExprKind::OwnLane => "(u32)septum_lane".to_owned(),
            ExprKind::FailedLane => format!("(septum_fault.item - ({}))", self.function.item.text),
            ExprKind::Reduce(reduction, mask) => match (reduction, self.is_vector(&mask.ty)) {
                (Reduction::Any, true) => format!("(septum_mask_bits({}) != 0u)", self.bare(mask)),
                (Reduction::Any, false) => self.expr(mask),
                (Reduction::Count, true) => self.call("SEPTUM_COUNT", [&**mask]),
                (Reduction::Count, false) => self.cast(ty, mask),
            },
            ExprKind::Length(span) => format!("septum_len_{}", self.name(*span)),
            ExprKind::BlockSize => "septum_block_size".to_owned(),
            ExprKind::Thread => "septum_thread".to_owned(),
            ExprKind::HasFailed => "SEPTUM_HAS_FAILED".to_owned(),
            ExprKind::RegionAddress { region, indices } => {
                self.region_address(ty, *region, indices)
            }
            ExprKind::WithOffset { pointer, offset } => {
                self.call("septum_with_offset", [&**pointer, offset])
            }
            ExprKind::PointerPart(part, pointer) => {
                let pointer = self.expr(pointer);
                match part {
                    PointerPart::Offset => format!("{pointer}.offset"),
                    PointerPart::Region => format!("{pointer}.region"),
                    PointerPart::Index(position) => {
                        self.pointer_indices = self.pointer_indices.max(Some(position + 1));
                        format!("{pointer}.indices[{position}]")
                    }
                }
            }
            ExprKind::Address(_) | ExprKind::ArrayAddress(_) | ExprKind::SameArray(_) => {
                unreachable!("pointers have been resolved")
            }
        }
    }

    pub(super) fn call<'e>(
        &mut self,
        name: &str,
        arguments: impl IntoIterator<Item = &'e Expr>,
    ) -> String {
        let arguments: Vec<String> = arguments.into_iter().map(|a| self.bare(a)).collect();
        format!("{name}({})", arguments.join(", "))
    }

    /// C's cast, which for vectors keeps the bits.
    fn cast(&mut self, ty: &Type, value: &Expr) -> String {
        format!("({}){}", self.type_name(ty), self.expr(value))
    }

    fn splat(&mut self, ty: &Type, value: String) -> String {
        match ty {
            _ if !self.is_vector(ty) => value,
            Type::Lanes(Number::Bool) => {
                format!("SEPTUM_SPLAT({}, -(i32){value})", self.type_name(ty))
            }
            _ => format!("SEPTUM_SPLAT({}, {value})", self.type_name(ty)),
        }
    }

    fn region_address(&mut self, ty: &Type, region: u32, indices: &[Expr]) -> String {
        self.type_name(ty);
        self.pointer_indices = self.pointer_indices.max(Some(indices.len()));
        let mut pointer = format!("septum_point({region}u)");
        for (position, index) in indices.iter().enumerate() {
            pointer = format!(
                "septum_with_index({pointer}, {position}, {})",
                self.bare(index)
            );
        }
        pointer
    }

    /// A function of the prelude. For vectors it is applied to each lane, unless they have their own.
    fn by_lane(&mut self, operation: &str, operands: &[&Expr]) -> String {
        let ty = &operands[0].ty;
        let scalar = format!("septum_{operation}_{}", operands[0].number().name());
        let operands = operands.iter().copied();
        match (ty, operation) {
            _ if !self.is_vector(ty) => self.call(&scalar, operands),
            (Type::Lanes(Number::F32 | Number::F64), "abs" | "min" | "max" | "sqrt")
            | (Type::Lanes(Number::I32 | Number::U32), "divide" | "remainder" | "multiply_high") => {
                let name = format!("septum_{operation}_{}", self.type_name(ty));
                self.call(&name, operands)
            }
            _ => self.each_lane_of(ty, &scalar, operands.collect()),
        }
    }

    fn each_lane_of(&mut self, result: &Type, function: &str, operands: Vec<&Expr>) -> String {
        let form = if operands.len() == 1 {
            "SEPTUM_MAP"
        } else {
            "SEPTUM_ZIP"
        };
        let operands: Vec<String> = operands.into_iter().map(|a| self.bare(a)).collect();
        format!(
            "{form}({}, {function}, {})",
            self.type_name(result),
            operands.join(", ")
        )
    }

    fn unary(&mut self, op: UnaryOp, value: &Expr, is_proven: bool) -> String {
        let ty = &value.ty;
        match op {
            UnaryOp::Negate if value.number().is_signed() && !is_proven => {
                let unsigned = self.cast(&ty.with_number(value.number().unsigned()), value);
                format!("({})(-{unsigned})", self.type_name(ty))
            }
            UnaryOp::Negate => format!("(-{})", self.expr(value)),
            UnaryOp::Not if self.is_bool(ty) => format!("(!{})", self.expr(value)),
            UnaryOp::Not => format!("(~{})", self.expr(value)),
            UnaryOp::Abs => self.by_lane("abs", &[value]),
            UnaryOp::Sqrt => self.by_lane("sqrt", &[value]),
            UnaryOp::CountOnes => self.by_lane("count_ones", &[value]),
        }
    }

    fn binary(&mut self, op: BinaryOp, left: &Expr, right: &Expr, is_proven: bool) -> String {
        let ty = &left.ty;
        let number = left.number();
        let is_open = !is_proven && !number.is_float();
        // The prelude's division has a guard against gcc, which a variable divisor needs too.
        let is_by_variable = self.dialect.target == Target::Cpu && right.as_constant().is_none();
        let is_open_division = is_open || (is_by_variable && !number.is_float());
        if let Some(guarded) = self.guarded_comparison(op, left, right) {
            return guarded;
        }
        match op {
            BinaryOp::Min => return self.by_lane("min", &[left, right]),
            BinaryOp::Max => return self.by_lane("max", &[left, right]),
            BinaryOp::MultiplyHigh => return self.by_lane("multiply_high", &[left, right]),
            BinaryOp::Add if self.may_lose_sign_of_zero(left, right) => {
                return self.by_lane("add", &[left, right]);
            }
            BinaryOp::Subtract if self.may_lose_sign_of_zero(left, right) => {
                return self.by_lane("subtract", &[left, right]);
            }
            BinaryOp::Divide if number == Number::F32 && self.dialect.divides_in_f64 => {
                return self.call("septum_divide_f32", [left, right]);
            }
            BinaryOp::Divide if is_open_division => return self.by_lane("divide", &[left, right]),
            BinaryOp::Remainder if is_open_division => {
                return self.by_lane("remainder", &[left, right]);
            }
            _ => {}
        }

        // Unsigned arithmetic wraps. So a signed operation that may overflow is done in that.
        let may_overflow =
            is_open && matches!(op, BinaryOp::Add | BinaryOp::Subtract | BinaryOp::Multiply);
        let is_as_unsigned = number.is_signed() && (may_overflow || op == BinaryOp::ShiftLeft);
        let unsigned = ty.with_number(number.unsigned());
        let [left, mut right] = [left, right].map(|operand| match is_as_unsigned {
            true => self.cast(&unsigned, operand),
            false => self.expr(operand),
        });
        if op.is_shift() && is_open {
            right = format!("({right} & {})", number.bits() - 1);
        }
        let symbol = match op {
            BinaryOp::And if self.is_bool(ty) => "&&",
            BinaryOp::Or if self.is_bool(ty) => "||",
            BinaryOp::Xor if self.is_bool(ty) => "!=",
            _ => op.symbol(),
        };

        if op.is_comparison() && self.is_vector(ty) && number.bits() == 64 {
            return format!(
                "SEPTUM_COMPARE_HALVES({number}, {left}, {symbol}, {right})",
                number = number.name()
            );
        }
        let text = format!("({left} {symbol} {right})");
        if is_as_unsigned {
            format!("({}){text}", self.type_name(ty))
        } else if op.is_comparison() {
            self.comparison_mask(ty, text)
        } else {
            text
        }
    }

    /// A comparison of vectors is as wide as its operands, which are of type `ty`.
    fn comparison_mask(&mut self, ty: &Type, comparison: String) -> String {
        match ty.number().map(same_width) {
            Some(width) if self.is_vector(ty) && width != Number::I32 => {
                format!(
                    "SEPTUM_CONVERT({}, {comparison})",
                    self.type_name(&Type::MASK)
                )
            }
            _ => comparison,
        }
    }

    fn select(&mut self, condition: &Expr, yes: &Expr, no: &Expr) -> String {
        let ty = &yes.ty;
        let is_by_lane = self.is_vector(&condition.ty);
        let [condition, yes, no] = [condition, yes, no].map(|operand| self.expr(operand));
        match ty.number() {
            Some(number) if is_by_lane => {
                let bits = same_width(number).lanes_name();
                format!(
                    "SEPTUM_SELECT({}, {bits}, {condition}, {yes}, {no})",
                    self.type_name(ty)
                )
            }
            _ => format!("({condition} ? {yes} : {no})"),
        }
    }

    fn convert(&mut self, value: &Expr, ty: &Type, is_proven: bool) -> String {
        let from = value.number();
        let to = ty.number().expect("it is a number");
        let saturates = from.is_float() && !to.is_float() && !is_proven;
        let saturating = format!("septum_{}_to_{}", from.name(), to.name());
        let is_narrow = |number: Number| number != Number::Bool && number.bits() < 32;
        match (from, to) {
            (_, Number::I32) if self.is_vector(ty) && is_narrow(from) => {
                self.call(&format!("septum_promote_{}", from.lanes_name()), [value])
            }
            _ if self.is_vector(ty) && is_narrow(from) && !is_narrow(to) => {
                self.convert(&value.clone().convert(Number::I32), ty, is_proven)
            }
            (Number::I32 | Number::U32, Number::I8 | Number::U8) if self.is_vector(ty) => {
                self.convert(&value.clone().convert(Number::U16), ty, is_proven)
            }
            (_, Number::Bool) => {
                let zero = Expr::constant(value.ty.clone(), 0);
                self.binary(BinaryOp::NotEqual, value, &zero, true)
            }
            _ if !self.is_vector(ty) && saturates => self.call(&saturating, [value]),
            (_, Number::I16) if self.dialect.target != Target::Cpu && !from.is_float() => {
                self.call("SEPTUM_TO_I16", [value])
            }
            _ if !self.is_vector(ty) => self.cast(ty, value),
            (Number::F32, Number::I32 | Number::U32 | Number::I64) | (Number::F64, Number::I32)
                if saturates =>
            {
                let name = format!("septum_{}_to_{}", from.lanes_name(), to.lanes_name());
                self.call(&name, [value])
            }
            _ if saturates => self.each_lane_of(ty, &saturating, vec![value]),
            (Number::Bool, _) => format!(
                "SEPTUM_CONVERT({}, -{})",
                self.type_name(ty),
                self.expr(value)
            ),
            _ => format!(
                "SEPTUM_CONVERT({}, {})",
                self.type_name(ty),
                self.bare(value)
            ),
        }
    }
}
