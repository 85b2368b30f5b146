//! From the spelling of a type to the type.

use std::rc::Rc;

use rustc_hash::FxHashSet;

use super::bit_fields::OpenUnit;
use super::scope::Symbol;
use super::{Checker, Qualified};
use crate::diagnostic::{Result, Span, error};
use crate::ir::{Expr, Field, Number, Record, Type};
use crate::parse::ast::{
    self, BaseType, Derived, Enumerator, Member, Members, Name, Operand, Specifiers, TypeName,
};
use crate::{StructType, limits};

impl Checker<'_> {
    pub(super) fn type_name(&mut self, name: &TypeName) -> Result<Qualified> {
        let base = self.base_type(&name.specifiers)?;
        self.derive(base, &name.declarator.steps, name.specifiers.span)
    }

    pub(super) fn base_type(&mut self, specifiers: &Specifiers) -> Result<Qualified> {
        let mut base = match &specifiers.base {
            BaseType::Void => Type::Void.into(),
            BaseType::Number(number) => Type::Number(*number).into(),
            BaseType::Named(name) => match self.lookup(&name.text) {
                Some(Symbol::Type(ty)) => ty.clone(),
                _ => return Err(error(name.span, format!("`{}` is no type", name.text))),
            },
            BaseType::Record {
                is_union,
                tag,
                members,
            } => {
                let record = self.record(*is_union, tag.as_ref(), members.is_some());
                if let Some(members) = members {
                    self.define_record(&record, members, specifiers.span)?;
                    self.check_size(&Type::Record(record.clone()), specifiers.span)?;
                }
                Type::Record(record).into()
            }
            BaseType::Enum { tag, enumerators } => {
                Type::Number(self.enumeration(tag.as_ref(), enumerators)?).into()
            }
            BaseType::TypeOf(operand) => self.operand_type(operand)?.into(),
        };
        base.is_const |= specifiers.is_const;
        Ok(base)
    }

    /// The type that `sizeof` sees. An expression is not evaluated.
    pub(super) fn operand_type(&mut self, operand: &Operand) -> Result<Type> {
        match operand {
            Operand::Type(name) => Ok(self.type_name(name)?.ty),
            Operand::Expr(expr) => {
                let (_, operand) = self.capture(|checker| checker.operand(expr))?;
                Ok(match operand.ty() {
                    Type::Slice(element) => Type::pointer((**element).clone(), false),
                    ty => ty.clone(),
                })
            }
        }
    }

    pub(super) fn derive(
        &mut self,
        mut derived: Qualified,
        steps: &[Derived],
        span: Span,
    ) -> Result<Qualified> {
        for step in steps {
            match step {
                Derived::Pointer { is_const } => {
                    derived.ty = Type::pointer(derived.ty, derived.is_const);
                    derived.is_const = *is_const;
                }
                Derived::Array(Some(len)) => derived.ty = self.array_of(derived.ty, len)?,
                Derived::Array(None) => return Err(error(span, "this array needs a length")),
                Derived::Function(_) => {
                    let help = "pick the helper with an `if` or a `switch`";
                    let error = error(span, "a kernel has no pointers to functions");
                    return Err(error.help(help).or_native());
                }
            }
        }
        self.check_size(&derived.ty, span)?;
        Ok(derived)
    }

    pub(super) fn array_of(&mut self, element: Type, len: &ast::Expr) -> Result<Type> {
        let span = len.span;
        let len = self.constant_integer(len)?;
        self.array(element, len, span)
    }

    pub(super) fn array(&self, element: Type, len: i128, span: Span) -> Result<Type> {
        require_complete(&element, span)?;
        if len < 1 {
            return Err(error(span, format!("an array cannot have {len} elements")));
        }
        let ty = Type::array(element, len.min(u32::MAX.into()) as u32);
        self.check_size(&ty, span)?;
        Ok(ty)
    }

    fn check_size(&self, ty: &Type, span: Span) -> Result<()> {
        if ty.depth() > limits::NESTING {
            let message = format!("this type is nested over {} deep", limits::NESTING);
            return Err(error(span, message));
        }
        if ty.size_bytes(self.lanes) > limits::OBJECT_BYTES {
            let message = format!(
                "an array or struct has at most {} MiB",
                limits::OBJECT_BYTES >> 20
            );
            return Err(error(span, message).help("keep large data in a span"));
        }
        Ok(())
    }

    pub(super) fn new_record(&mut self, is_union: bool) -> Rc<Record> {
        self.record_count += 1;
        Rc::new(Record::new(self.record_count, is_union))
    }

    /// The record that `struct tag` means. A definition declares it anew in an inner scope.
    fn record(&mut self, is_union: bool, tag: Option<&Name>, is_definition: bool) -> Rc<Record> {
        let Some(tag) = tag else {
            return self.new_record(is_union);
        };
        let scope_count = if is_definition { 1 } else { usize::MAX };
        let scopes = self.visible_scopes().take(scope_count);
        if let Some(record) = { scopes }.find_map(|scope| scope.tags.get(&tag.text)) {
            return record.clone();
        }
        let record = self.new_record(is_union);
        record.name.get_or_init(|| tag.text.clone());
        self.innermost_scope()
            .tags
            .insert(tag.text.clone(), record.clone());
        record
    }

    fn define_record(&mut self, record: &Record, members: &[Members], span: Span) -> Result<()> {
        let mut fields: Vec<Field> = Vec::new();
        let mut unit = OpenUnit::default();
        let mut names = FxHashSet::default();
        for Members {
            specifiers,
            declarators,
        } in members
        {
            let base = self.base_type(specifiers)?;
            if declarators.is_empty()
                && matches!(specifiers.base, BaseType::Record { tag: None, .. })
            {
                self.close_unit(&mut unit, &mut fields);
                fields.push(Field::new(None, base.ty.clone()));
            }
            for Member { declarator, width } in declarators {
                let name = declarator.name.as_ref();
                if let Some(name) = name.filter(|name| !names.insert(&name.text)) {
                    return Err(error(
                        name.span,
                        format!("there is already a field `{}`", name.text),
                    ));
                }
                let span = name.map_or(specifiers.span, |name| name.span);
                let ty = self.derive(base.clone(), &declarator.steps, span)?.ty;
                require_complete(&ty, span)?;

                if width.is_none() || record.is_union {
                    self.close_unit(&mut unit, &mut fields);
                }
                match (name, width) {
                    (_, Some(width)) => {
                        self.add_bit_field(name, ty, width, &mut unit, &mut fields)?
                    }
                    (Some(name), None) => fields.push(Field::new(Some(&name.text), ty)),
                    (None, None) => return Err(error(span, "this field needs a name")),
                }
            }
        }
        self.close_unit(&mut unit, &mut fields);

        let is_opaque = |field: &Field| field.ty.has_pointers() || field.ty.has_lanes();
        if record.is_defined() {
            return Err(error(span, format!("`{record:?}` is already defined")));
        } else if fields.is_empty() {
            return Err(error(span, "a struct needs a field"));
        } else if record.is_union && fields.iter().any(is_opaque) {
            return Err(error(
                span,
                "a union holds only numbers, and no pointers or lanes",
            ));
        }
        if !record.is_union {
            self.check_units(&fields, span);
        }
        record.define(fields, self.lanes);
        Ok(())
    }

    /// `STRUCT(…)`. The parser has seen to it that a second one of the same name is equal.
    pub(super) fn declare_struct(&mut self, ty: &StructType, span: Span) -> Result<()> {
        // A header that is included twice declares its structs twice. One of the library is hidden.
        let is_in_scope = self.innermost_scope().get(&ty.name).is_some();
        if is_in_scope && self.host_structs.contains_key(ty.name.as_str()) {
            return Ok(());
        }
        let name = Name {
            text: ty.name.as_str().into(),
            span,
        };
        let mut fields = Vec::new();
        for own in &ty.fields {
            let number = Type::Number(own.ty.into());
            let ty = match own.len {
                Some(len) => Type::array(number, len as u32),
                None => number,
            };
            fields.push(Field::new(Some(&own.name), ty));
        }

        let record = self.new_record(false);
        record.name.get_or_init(|| name.text.clone());
        record.define(fields, self.lanes);
        let ty = Type::Record(record);
        self.host_structs.insert(name.text.clone(), ty.clone());
        self.declare(&name, Symbol::Type(ty.into()))
    }

    /// As under gcc and clang, the type is unsigned unless an enumerator is negative.
    fn enumeration(&mut self, tag: Option<&Name>, enumerators: &[Enumerator]) -> Result<Number> {
        if let (Some(tag), []) = (tag, enumerators) {
            let known = self
                .visible_scopes()
                .find_map(|scope| scope.enums.get(&tag.text));
            return known
                .copied()
                .ok_or_else(|| error(tag.span, format!("there is no `enum {}`", tag.text)));
        }

        let mut own_type = Number::U32;
        let mut next = 0;
        for Enumerator { name, value } in enumerators {
            if let Some(value) = value {
                next = self.constant_integer(value)?;
            }
            let fits = |number: &Number| (number.least()..=number.greatest()).contains(&next);
            let Some(number) = [Number::I32, Number::U32].into_iter().find(fits) else {
                return Err(error(name.span, "an enumerator has at most 32 bits"));
            };
            let value = Expr::integer(Type::Number(number), next);
            self.declare(name, Symbol::Enumerator(value))?;
            if next < 0 {
                own_type = Number::I32;
            }
            next += 1;
        }
        self.innermost_scope()
            .enums
            .extend(tag.map(|tag| (tag.text.clone(), own_type)));
        Ok(own_type)
    }
}

pub(super) fn require_complete(ty: &Type, span: Span) -> Result<()> {
    if ty.is_complete() {
        return Ok(());
    }
    Err(error(span, format!("the size of `{ty}` is not known here")))
}

/// The positions that lead to the field `name`, through any anonymous records. In a unit of
/// bit-fields, a position is among those.
pub(super) fn field_path(ty: &Type, name: &Name) -> Result<Vec<usize>> {
    fn find(record: &Record, name: &str) -> Option<Vec<usize>> {
        if let Some(bit_fields) = record.bit_fields.get() {
            return Some(vec![
                bit_fields.iter().position(|field| field.name == name)?,
            ]);
        }
        let mut fields = record.fields().iter().enumerate();
        fields.find_map(|(position, field)| match (&field.name, &field.ty) {
            (Some(own), _) => (own == name).then(|| vec![position]),
            (None, Type::Record(inner)) => Some([vec![position], find(inner, name)?].concat()),
            (None, _) => None,
        })
    }

    let Type::Record(record) = ty else {
        let error = error(name.span, format!("`{ty}` has no fields"));
        return Err(match ty {
            Type::Pointer { .. } | Type::Slice(_) => error.help("use `->`, or an index"),
            _ => error,
        });
    };
    find(record, &name.text).ok_or_else(|| {
        let names = record
            .fields()
            .iter()
            .filter_map(|field| field.name.as_ref());
        let suggestion = crate::did_you_mean(&name.text, names);
        error(
            name.span,
            format!("`{ty}` has no field `{}`{suggestion}", name.text),
        )
    })
}
