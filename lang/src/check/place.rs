//! Places: naming them, reading them, and pointing at them.

use super::scope::Symbol;
use super::types::{field_path, require_complete};
use super::{Checker, builtins};
use crate::diagnostic::{Result, Span, error};
use crate::ir::{BitField, Expr, ExprKind, Initial, Number, Place, PlaceKind, Type};
use crate::parse::ast::{self, Name};

/// What an expression is, before it is read.
pub(super) enum Operand {
    Place {
        place: Place,
        is_const: bool,
        /// Its value, if that is a constant.
        known: Option<Expr>,
    },
    BitField {
        unit: Place,
        field: BitField,
        is_const: bool,
    },
    Value(Expr),
}

/// What an assignment writes.
pub(super) struct Target {
    pub place: Place,
    /// The part of that, if it is a unit of bit-fields.
    pub bit_field: Option<BitField>,
}

/// The part of `place` at `path`, which may end in a bit-field.
pub(super) fn part_at(mut place: Place, path: &[usize]) -> Target {
    for &position in path {
        if let Some(bit_fields) = place.ty.bit_fields() {
            let bit_field = Some(bit_fields[position].clone());
            return Target { place, bit_field };
        }
        place = match place.ty {
            Type::Record(_) => place.field(position),
            _ => place.index(Expr::u32(position as u32)),
        };
    }
    Target {
        place,
        bit_field: None,
    }
}

impl Target {
    pub fn ty(&self) -> &Type {
        self.bit_field
            .as_ref()
            .map_or(&self.place.ty, |field| &field.ty)
    }
}

impl Operand {
    pub fn place(place: Place, is_const: bool) -> Self {
        Self::Place {
            place,
            is_const,
            known: None,
        }
    }

    pub fn ty(&self) -> &Type {
        match self {
            Self::Place { place, .. } => &place.ty,
            Self::BitField { field, .. } => &field.ty,
            Self::Value(value) => &value.ty,
        }
    }

    /// A struct that is a value lives in a temporary, whose parts can be read.
    pub fn into_place_if_loaded(self) -> Self {
        match self {
            Self::Value(Expr {
                kind: ExprKind::Load(place),
                ty,
            }) if place.ty == ty => Self::place(*place, true),
            other => other,
        }
    }
}

/// What can be indexed.
#[derive(Clone)]
pub(super) enum Indexable {
    Array { array: Place, is_const: bool },
    Pointer(Expr),
}

impl Indexable {
    pub fn at(self, index: Expr) -> Place {
        match self {
            Self::Array { array, .. } => array.index(index),
            Self::Pointer(pointer) => Place::deref(pointer, index),
        }
    }

    pub fn is_const(&self) -> bool {
        match self {
            Self::Array { is_const, .. } => *is_const,
            Self::Pointer(pointer) => matches!(pointer.ty, Type::Pointer { is_const: true, .. }),
        }
    }
}

impl Checker<'_> {
    pub(super) fn name(&mut self, name: &str, span: Span) -> Result<Operand> {
        match self.lookup(name) {
            Some(Symbol::Variable {
                id,
                is_const,
                known,
            }) => Ok(Operand::Place {
                place: self.module.place(*id),
                is_const: *is_const,
                known: known.clone(),
            }),
            Some(Symbol::Enumerator(value)) => Ok(Operand::Value(value.clone())),
            Some(Symbol::Type(_)) => Err(error(span, format!("`{name}` is a type, and no value"))),
            Some(Symbol::Helper(_)) => {
                let message = format!("`{name}` is a function, which can only be called");
                Err(error(span, message))
            }
            None => match builtins::value(self, name) {
                Some(value) => Ok(Operand::Value(value)),
                None => Err(self.unknown_name(name, span)),
            },
        }
    }

    /// The value of an operand. That of an array is a pointer to its first element.
    pub(super) fn read(&mut self, operand: Operand, span: Span) -> Expr {
        match operand {
            Operand::BitField { unit, field, .. } => self.load_bits(unit, &field, span),
            Operand::Value(value)
            | Operand::Place {
                known: Some(value), ..
            } => value,
            Operand::Place {
                place, is_const, ..
            } => match place.ty.element() {
                Some(_) => array_address(place, is_const),
                None => self.load(place, span),
            },
        }
    }

    /// Reads in a statement of its own, unless the place is private and certainly in bounds.
    pub(super) fn load(&mut self, place: Place, span: Span) -> Expr {
        if self.is_certain(&place) {
            return Expr::load(place);
        }
        let result = self.temporary(place.ty.clone(), Initial::Zero, span);
        self.push_assign(self.module.place(result), Expr::load(place), span);
        self.module.load(result)
    }

    pub(super) fn is_certain(&self, place: &Place) -> bool {
        place.ancestors().all(|part| match &part.kind {
            PlaceKind::Variable(id) => self.module.variable(*id).storage.is_private(),
            PlaceKind::Index { array, index } => match (&array.ty, index.as_integer()) {
                (Type::Array { len, .. }, Some(index)) => (0..i128::from(*len)).contains(&index),
                _ => false,
            },
            PlaceKind::Field(..) | PlaceKind::Lane { .. } => true,
            PlaceKind::Deref { .. } | PlaceKind::View(_) | PlaceKind::Neighbour { .. } => false,
        })
    }

    pub(super) fn indexable(&mut self, expr: &ast::Expr) -> Result<Indexable> {
        let operand = self.operand(expr)?;
        self.indexable_operand(operand, expr)
    }

    fn indexable_operand(&mut self, operand: Operand, expr: &ast::Expr) -> Result<Indexable> {
        let pointer = match operand {
            Operand::Place {
                place, is_const, ..
            } if place.ty.element().is_some() => {
                return Ok(Indexable::Array {
                    array: place,
                    is_const,
                });
            }
            operand => self.read(operand, expr.span),
        };
        let Some(pointee) = pointer.ty.pointee() else {
            let error = error(
                expr.span,
                format!("`{}` is no array, span or pointer", pointer.ty),
            );
            return Err(match pointer.ty {
                Type::Lanes(_) => error.help("one lane is `LANE(lanes, lane)`"),
                _ => error,
            });
        };
        require_complete(pointee, expr.span)?;
        Ok(Indexable::Pointer(pointer))
    }

    /// Makes `base` stay what it is now, whatever `then` does.
    pub(super) fn keeping_base<T>(
        &mut self,
        base: &mut Indexable,
        span: Span,
        then: impl FnOnce(&mut Self) -> Result<T>,
    ) -> Result<T> {
        let mark = self.mark();
        let result = then(self)?;
        match base {
            Indexable::Array { array, .. } => self.keep_place(array, mark, span),
            Indexable::Pointer(pointer) => self.keep(pointer, mark, span),
        }
        Ok(result)
    }

    pub(super) fn element(&mut self, array: &ast::Expr, index: &ast::Expr) -> Result<Operand> {
        let mut base = self.indexable(array)?;
        let value = self.keeping_base(&mut base, array.span, |checker| checker.value(index))?;
        let index = as_index(value, index.span)?;
        let is_const = base.is_const();
        Ok(Operand::place(base.at(index), is_const))
    }

    pub(super) fn dereference(&mut self, pointer: &ast::Expr) -> Result<Operand> {
        let operand = self.operand(pointer)?;
        if let ty @ Type::Number(_) = operand.ty() {
            let message = format!("`{ty}` is no array, span or pointer");
            let help = "if a power is meant: C has no `**`, so write `x * x` or `pow(x, y)`";
            return Err(error(pointer.span, message).help(help));
        }
        let base = self.indexable_operand(operand, pointer)?;
        let is_const = base.is_const();
        Ok(Operand::place(base.at(Expr::u32(0)), is_const))
    }

    pub(super) fn field(&mut self, record: &ast::Expr, name: &Name) -> Result<Operand> {
        let operand = self.operand(record)?.into_place_if_loaded();
        let path = field_path(operand.ty(), name)?;
        let Operand::Place {
            place, is_const, ..
        } = operand
        else {
            unreachable!("a struct is always in a place");
        };
        let Target { place, bit_field } = part_at(place, &path);
        Ok(match bit_field {
            Some(field) => Operand::BitField {
                unit: place,
                field,
                is_const,
            },
            None => Operand::place(place, is_const),
        })
    }

    pub(super) fn address(&mut self, expr: &ast::Expr) -> Result<Expr> {
        match self.operand(expr)? {
            Operand::Place {
                place, is_const, ..
            } if !matches!(place.kind, PlaceKind::Lane { .. })
                && !matches!(place.ty, Type::Slice(_)) =>
            {
                Ok(self.address_of(place, is_const, expr.span))
            }
            _ => Err(error(expr.span, "this has no address").help("put it in a variable first")),
        }
    }

    fn address_of(&mut self, place: Place, is_const: bool, span: Span) -> Expr {
        let ty = Type::pointer(place.ty.clone(), is_const);
        match place.kind {
            PlaceKind::Deref { pointer, index } => Expr {
                ty,
                ..pointer.advance(index)
            },
            PlaceKind::Index { array, index } => {
                // `&matrix[0][0]` reaches all the rows, as C programmers expect.
                let is_row = matches!(
                    array.kind,
                    PlaceKind::Index { .. } | PlaceKind::Deref { .. }
                );
                let first = if is_row {
                    let row = self.address_of(*array, is_const, span);
                    self.cast_pointer(row, &ty, span)
                } else {
                    array_address(*array, is_const)
                };
                first.advance(index)
            }
            _ => Expr::new(ExprKind::Address(place.into()), ty),
        }
    }

    pub(super) fn load_target(&mut self, target: &Target, span: Span) -> Expr {
        match &target.bit_field {
            Some(field) => self.load_bits(target.place.clone(), field, span),
            None => self.load(target.place.clone(), span),
        }
    }

    pub(super) fn push_store(&mut self, target: Target, value: Expr, span: Span) {
        match &target.bit_field {
            Some(field) => self.push_bit_store(target.place, field, value, span),
            None => self.push_assign(target.place, value, span),
        }
    }

    /// What may be written.
    pub(super) fn target(&mut self, expr: &ast::Expr) -> Result<Target> {
        let (place, bit_field, is_const) = match self.operand(expr)? {
            Operand::Place {
                place, is_const, ..
            } => (place, None, is_const),
            Operand::BitField {
                unit,
                field,
                is_const,
            } => (unit, Some(field), is_const),
            Operand::Value(_) => {
                return Err(error(
                    expr.span,
                    "this is a value, which cannot be assigned to",
                ));
            }
        };
        if is_const {
            return Err(self.read_only(&place, expr.span));
        }
        if place.ty.element().is_some() {
            let help = "assign to its elements";
            return Err(error(expr.span, "an array or a span cannot be assigned to").help(help));
        }
        Ok(Target { place, bit_field })
    }

    pub(super) fn read_only(
        &self,
        place: &Place,
        span: Span,
    ) -> Box<crate::diagnostic::Diagnostic> {
        use crate::ir::Storage;

        let variable = place.root().map(|id| self.module.variable(id));
        let Some((name, storage)) = variable.and_then(|v| Some((v.name.as_ref()?, &v.storage)))
        else {
            return error(span, "this is read-only");
        };
        error(span, format!("`{name}` is read-only")).help(match storage {
            Storage::Span { .. } => "declare it `INOUT` or `OUT` to write to it",
            Storage::Constant(_) => "what outlives a launch is constant; keep state in a span",
            _ => "it is `const`, a parameter or a loop's index; change a copy of it",
        })
    }
}

fn array_address(array: Place, is_const: bool) -> Expr {
    let element = array.ty.element().expect("it is an array").clone();
    Expr::new(
        ExprKind::ArrayAddress(array.into()),
        Type::pointer(element, is_const),
    )
}

pub(super) fn as_index(value: Expr, span: Span) -> Result<Expr> {
    match value.ty {
        Type::Number(number) if !number.is_float() => Ok(value.convert(number.max(Number::I32))),
        Type::Lanes(_) => Err(error(span, "an index cannot be lanes")
            .help("use `GATHER(array, indices, mask)`, or `FOR_EACH_LANE`")),
        _ => Err(error(
            span,
            format!("an index is an integer, but this is `{}`", value.ty),
        )),
    }
}
