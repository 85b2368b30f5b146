//! Initializers, with designators and with inner braces left out.

use super::Checker;
use super::bit_fields::with_bits;
use super::builder::Pending;
use super::place::part_at;
use super::types::field_path;
use crate::diagnostic::{Result, Span, error};
use crate::ir::{Expr, Initial, StatementKind, Type, VariableId};
use crate::parse::ast::{Designated, Designator, Initializer};

/// The elements and fields that lead to a part of an object.
type Path = Vec<usize>;

/// What an object starts with: zeros, and then each of `values` at its path.
pub(super) struct Contents {
    pub ty: Type,
    paths: Vec<Path>,
    values: Vec<Expr>,
}

#[derive(Default)]
struct Parts {
    paths: Vec<Path>,
    values: Vec<Pending>,
    /// The greatest path so far.
    furthest: Path,
}

impl Parts {
    /// Forgets the values inside the part at `prefix`, since braces give all of a part anew.
    fn clear_below(&mut self, prefix: &[usize]) {
        // Nearly all initializers go forwards, and a long one must not be searched for each item.
        if self.furthest.as_slice() < prefix {
            return;
        }
        let mut is_kept = self.paths.iter().map(|path| !path.starts_with(prefix));
        self.values.retain(|_| is_kept.next() == Some(true));
        self.paths.retain(|path| !path.starts_with(prefix));
    }

    fn push(&mut self, path: Path, value: Pending) {
        if path > self.furthest {
            self.furthest.clone_from(&path);
        }
        self.paths.push(path);
        self.values.push(value);
    }
}

impl Contents {
    pub fn zero(ty: Type) -> Self {
        Self {
            ty,
            paths: Vec::new(),
            values: Vec::new(),
        }
    }

    pub fn is_constant(&self) -> bool {
        let is_plain = !self.ty.has_pointers() && !self.ty.has_lanes();
        is_plain
            && self
                .values
                .iter()
                .all(|value| value.as_constant().is_some())
    }

    /// The value, if the object is one number.
    pub fn as_number(&self) -> Option<Expr> {
        self.ty.number()?;
        let zero = || Expr::constant(self.ty.clone(), 0);
        Some(self.values.last().cloned().unwrap_or_else(zero))
    }

    /// The bytes of constant contents.
    pub fn bytes(&self) -> Vec<u8> {
        let mut bytes = vec![0; self.ty.size_bytes(1) as usize];
        for (path, value) in self.paths.iter().zip(&self.values) {
            let mut ty = &self.ty;
            let mut offset = 0;
            let mut value = value.clone();
            for &position in path {
                if let Some(bit_fields) = ty.bit_fields() {
                    let size = ty.size_bytes(1) as usize;
                    let mut word = [0; size_of::<u64>()];
                    word[..size].copy_from_slice(&bytes[offset..offset + size]);
                    let word = Expr::constant(ty.fields()[0].ty.clone(), u64::from_le_bytes(word));
                    value = with_bits(word, &bit_fields[position], value);
                    break;
                }
                let part = part_type(ty, position).expect("the path is inside the type");
                offset += match ty {
                    Type::Record(record) => record.fields()[position].offset_bytes as usize,
                    _ => position * part.size_bytes(1) as usize,
                };
                ty = part;
            }
            let size = ty.size_bytes(1) as usize;
            let bits = value.as_constant().unwrap_or_default();
            bytes[offset..offset + size].copy_from_slice(&bits.to_le_bytes()[..size]);
        }
        bytes
    }

    /// Whether the object has pointers, and each is given a value.
    fn sets_all_pointers(&self) -> bool {
        let is_in_order = self.paths.is_sorted_by(|a, b| a < b && !b.starts_with(a));
        let given: u64 = self
            .values
            .iter()
            .map(|value| count_pointers(&value.ty))
            .sum();
        is_in_order && given > 0 && given == count_pointers(&self.ty)
    }
}

fn count_pointers(ty: &Type) -> u64 {
    match ty {
        _ if !ty.has_pointers() => 0,
        Type::Array { element, len } => u64::from(*len) * count_pointers(element),
        Type::Record(record) => record.fields().iter().map(|f| count_pointers(&f.ty)).sum(),
        _ => 1,
    }
}

/// The type of the element or field at `position`. A slice has any number of elements.
fn part_type(ty: &Type, position: usize) -> Option<&Type> {
    match ty {
        Type::Array { element, len } if position < *len as usize => Some(element),
        Type::Slice(element) => Some(element),
        Type::Record(record) => match ty.bit_fields() {
            Some(bit_fields) => bit_fields.get(position).map(|field| &field.ty),
            None => record.fields().get(position).map(|field| &field.ty),
        },
        _ => None,
    }
}

fn type_at<'t>(ty: &'t Type, path: &[usize]) -> Option<&'t Type> {
    path.iter()
        .try_fold(ty, |ty, &position| part_type(ty, position))
}

fn is_aggregate(ty: &Type) -> bool {
    part_type(ty, 0).is_some()
}

/// Moves `path` to the part of `ty` that comes after it. After the last, it leads to no part.
fn advance(ty: &Type, path: &mut Path) {
    while let Some(position) = path.pop() {
        let parent = type_at(ty, path).expect("the path is inside the type");
        let is_union = matches!(parent, Type::Record(record) if record.is_union);
        let next = if is_union { usize::MAX } else { position + 1 };
        if path.is_empty() || part_type(parent, next).is_some() {
            path.push(next);
            return;
        }
    }
}

impl Checker<'_> {
    /// With `is_open_array`, the object is as many of `ty` as the initializer has.
    pub(super) fn contents(
        &mut self,
        ty: Type,
        is_open_array: bool,
        initializer: &Initializer,
    ) -> Result<Contents> {
        let mut ty = if is_open_array {
            Type::Slice(ty.into())
        } else {
            ty
        };
        let mut parts = Parts::default();
        let span = match initializer {
            Initializer::List { items, span } => {
                self.list(&ty, &[], items, *span, &mut parts)?;
                *span
            }
            Initializer::Expr(expr) => {
                self.check_quotient(expr, &ty, false);
                let value = self.value_as(expr, &ty)?;
                parts.push(Path::new(), self.pending(value, expr.span));
                expr.span
            }
        };

        if let Type::Slice(element) = &ty {
            let len = parts.furthest.first().map(|&last| last as i128 + 1);
            ty = self.array((**element).clone(), len.unwrap_or(0), span)?;
        }
        Ok(Contents {
            ty,
            paths: parts.paths,
            values: self.keep_all(parts.values),
        })
    }

    /// The items in one pair of braces, for the object of type `ty` that is at `prefix`.
    fn list(
        &mut self,
        ty: &Type,
        prefix: &[usize],
        items: &[Designated],
        span: Span,
        parts: &mut Parts,
    ) -> Result<()> {
        let mut path = if is_aggregate(ty) {
            vec![0]
        } else {
            Path::new()
        };
        for (number, item) in items.iter().enumerate() {
            if !item.designators.is_empty() {
                path = self.designated_path(ty, &item.designators)?;
            }
            let part = type_at(ty, &path).filter(|_| number == 0 || !path.is_empty());
            let Some(mut part) = part else {
                return Err(error(span, format!("these are too many values for `{ty}`")));
            };

            match &item.initializer {
                Initializer::List { items, span } => {
                    let inner_prefix = [prefix, &path].concat();
                    parts.clear_below(&inner_prefix);
                    self.list(part, &inner_prefix, items, *span, parts)?;
                }
                Initializer::Expr(expr) => {
                    let value = self.value(expr)?;
                    // With no braces of its own, an inner object takes as many values as it needs.
                    while value.ty != *part
                        && let Some(first) = part_type(part, 0)
                    {
                        path.push(0);
                        part = first;
                    }
                    let value = self.convert(value, part, expr.span)?;
                    parts.push([prefix, &path].concat(), self.pending(value, expr.span));
                }
            }
            advance(ty, &mut path);
        }
        Ok(())
    }

    fn designated_path(&mut self, ty: &Type, designators: &[Designator]) -> Result<Path> {
        let mut path = Path::new();
        for designator in designators {
            let current = type_at(ty, &path).expect("each step has been checked");
            match designator {
                Designator::Field(name) => path.extend(field_path(current, name)?),
                Designator::Index(index) => {
                    let position = u32::try_from(self.constant_integer(index)?).ok();
                    let position = position.map(|position| position as usize);
                    let is_inside = |position: &usize| {
                        current.element().is_some() && part_type(current, *position).is_some()
                    };
                    let outside = || error(index.span, format!("`{current}` has no such element"));
                    path.push(position.filter(is_inside).ok_or_else(outside)?);
                }
            }
        }
        Ok(path)
    }

    /// Declares `variable`, with `contents`.
    pub(super) fn initialize(&mut self, variable: VariableId, mut contents: Contents, span: Span) {
        let initial = match contents.paths.as_slice() {
            [path] if path.is_empty() => Initial::Value(contents.values.remove(0)),
            _ if contents.sets_all_pointers() => Initial::Assigned,
            _ => Initial::Zero,
        };
        self.push(StatementKind::Declare { variable, initial }, span);

        for (path, value) in contents.paths.iter().zip(contents.values) {
            self.push_store(part_at(self.module.place(variable), path), value, span);
        }
    }
}
