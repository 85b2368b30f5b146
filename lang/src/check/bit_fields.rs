//! Bit-fields. Those in a row share a *unit*: an anonymous struct with one unsigned integer, which
//! they fill from its lowest bit. So the IR has only shifts and masks.

use super::Checker;
use crate::diagnostic::{Result, Span, error};
use crate::ir::{BinaryOp, BitField, Expr, Field, Number, Place, Type};
use crate::parse::ast::{self, Name};

/// The bit-fields of a unit that is not yet full.
#[derive(Default)]
pub(super) struct OpenUnit {
    fields: Vec<BitField>,
    /// The type of its integer, once it has one.
    word: Option<Number>,
    used_bits: u32,
}

impl Checker<'_> {
    /// Adds `ty name : width` to `unit`. If it does not fit, the unit joins `fields` first.
    pub(super) fn add_bit_field(
        &mut self,
        name: Option<&Name>,
        ty: Type,
        width: &ast::Expr,
        unit: &mut OpenUnit,
        fields: &mut Vec<Field>,
    ) -> Result<()> {
        let span = width.span;
        let number = match ty {
            Type::Number(number) if !number.is_float() => number,
            _ => {
                return Err(error(
                    span,
                    format!("a bit-field is an integer, but this is `{ty}`"),
                ));
            }
        };
        let least_width = i128::from(name.is_some());
        let width = match self.constant_integer(width)? {
            width if (least_width..=number.bits().into()).contains(&width) => width as u32,
            _ => {
                return Err(error(
                    span,
                    format!("`{ty}` has from 1 to {} bits", number.bits()),
                ));
            }
        };

        let word = number.unsigned();
        if width == 0 || unit.word != Some(word) || unit.used_bits + width > word.bits() {
            self.close_unit(unit, fields);
        }
        unit.word = (width != 0).then_some(word);
        unit.fields.extend(name.map(|name| BitField {
            name: name.text.clone(),
            ty,
            shift: unit.used_bits,
            width,
        }));
        unit.used_bits += width;
        Ok(())
    }

    pub(super) fn close_unit(&mut self, unit: &mut OpenUnit, fields: &mut Vec<Field>) {
        let OpenUnit {
            fields: bit_fields,
            word: Some(word),
            ..
        } = std::mem::take(unit)
        else {
            return;
        };
        let record = self.new_record(false);
        record.define(vec![Field::new(None, Type::Number(word))], self.lanes);
        record.bit_fields.get_or_init(|| bit_fields);
        fields.push(Field::new(None, Type::Record(record)));
    }

    /// gcc lets a unit share its bytes with a narrower neighbour. Code that decodes raw data may rest
    /// on that.
    pub(super) fn check_units(&mut self, fields: &[Field], span: Span) {
        let align_bytes = |field: &Field| field.ty.align_bytes(self.lanes);
        let may_share = |unit: &Field, other: &Field| {
            unit.ty.bit_fields().is_some() && align_bytes(other) < align_bytes(unit)
        };
        if fields
            .windows(2)
            .any(|pair| may_share(&pair[0], &pair[1]) || may_share(&pair[1], &pair[0]))
        {
            let message =
                "bit-fields here are next to a narrower field, so gcc may lay them out otherwise";
            self.warn(*error(span, message).help("give the neighbouring fields one type"));
        }
    }

    /// Writes `value`, which has the field's type, to a bit-field of `unit`.
    pub(super) fn push_bit_store(
        &mut self,
        unit: Place,
        field: &BitField,
        value: Expr,
        span: Span,
    ) {
        let word = unit.field(0);
        let old = self.load(word.clone(), span);
        self.push_assign(word, with_bits(old, field, value), span);
    }

    pub(super) fn load_bits(&mut self, unit: Place, field: &BitField, span: Span) -> Expr {
        let word = self.load(unit.field(0), span).convert(Number::U64);
        low_bits(
            word.binary(BinaryOp::ShiftRight, wide(field.shift.into())),
            field,
        )
    }
}

fn wide(value: u64) -> Expr {
    Expr::constant(Type::Number(Number::U64), value)
}

/// What the field reads as after `value` has been written to it. As in C, a narrow one is an `int`.
pub(super) fn low_bits(value: Expr, field: &BitField) -> Expr {
    let own = field.ty.number().expect("a bit-field is an integer");
    let extended = if own.is_signed() {
        Number::I64
    } else {
        Number::U64
    };
    let unused = Expr::integer(Type::Number(extended), (64 - field.width).into());
    let at_top = value
        .convert(extended)
        .binary(BinaryOp::ShiftLeft, unused.clone());
    let bits = at_top.binary(BinaryOp::ShiftRight, unused);
    bits.convert(if field.width < 32 { Number::I32 } else { own })
}

/// `word` with `value` in the place of the field.
pub(super) fn with_bits(word: Expr, field: &BitField, value: Expr) -> Expr {
    let number = word.number();
    let mask = (u64::MAX >> (64 - field.width)) << field.shift;
    let others = word.convert(Number::U64).and(wide(!mask));
    let own = value
        .convert(Number::U64)
        .binary(BinaryOp::ShiftLeft, wide(field.shift.into()));
    others
        .binary(BinaryOp::Or, own.and(wide(mask)))
        .convert(number)
}
