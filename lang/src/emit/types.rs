//! Types and constant tables, which are declared when they are first used.

use std::fmt::Write;

use rustc_hash::FxHashSet;

use super::Emitter;
use crate::ir::{Number, PlaceKind, Record, Storage, Type, VariableId, for_each_statement};
use crate::passes::Lowered;

impl Emitter<'_> {
    /// Whether values of `ty` are vectors. With one lane they are plain numbers.
    pub(super) fn is_vector(&self, ty: &Type) -> bool {
        ty.is_lanes() && self.dialect.lanes > 1
    }

    /// The name of its lanes' type, if a variable keeps `ty` as two halves. `prelude/lanes.h` says why.
    pub(super) fn halved(&self, ty: &Type) -> Option<&'static str> {
        let number = ty.number().filter(|number| number.bits() == 64);
        number.filter(|_| self.is_vector(ty)).map(Number::name)
    }

    /// A value of type `ty`, as a variable keeps it.
    pub(super) fn kept(&self, ty: &Type, value: String) -> String {
        match self.halved(ty) {
            Some(number) => format!("septum_split_{number}({value})"),
            None => value,
        }
    }

    /// Whether `ty` is C's `bool`, where it is a whole variable.
    pub(super) fn is_bool(&self, ty: &Type) -> bool {
        ty.number() == Some(Number::Bool) && !self.is_vector(ty)
    }

    /// The name of a type that is no array.
    pub(super) fn type_name(&mut self, ty: &Type) -> String {
        match ty {
            Type::Void => "void".to_owned(),
            Type::Lanes(number) if self.is_vector(ty) => {
                self.uses_vectors = true;
                number.lanes_name()
            }
            Type::Number(number) | Type::Lanes(number) => number.name().to_owned(),
            Type::Record(record) => self.record_name(record),
            Type::Pointer { .. } => {
                self.pointer_indices.get_or_insert(1);
                "SeptumPointer".to_owned()
            }
            Type::Array { .. } | Type::Slice(_) => unreachable!("an array is no value"),
        }
    }

    /// Declares `name` as a variable.
    pub(super) fn declarator(&mut self, ty: &Type, name: &str) -> String {
        match ty {
            Type::Array { .. } => self.part_declarator(ty, name),
            _ => {
                let type_name = self.type_name(ty);
                match self.halved(ty) {
                    Some(number) => format!("septum_kept_{number} {name}"),
                    None => format!("{type_name} {name}"),
                }
            }
        }
    }

    /// Declares `name` as a field or an element. There a `bool` is a byte, as any byte may get into it.
    fn part_declarator(&mut self, ty: &Type, name: &str) -> String {
        match ty {
            Type::Array { element, len } => {
                self.part_declarator(element, &format!("{name}[{len}]"))
            }
            _ if self.is_bool(ty) => format!("u8 {name}"),
            _ => self.declarator(ty, name),
        }
    }

    /// A name for the type of an element, through which memory of any type may be accessed.
    pub(super) fn alias_name(&mut self, element: &Type) -> String {
        if let Some((_, name)) = self.aliases.iter().find(|(ty, _)| ty == element) {
            return name.clone();
        }
        let name = match element {
            Type::Array { element, len } => {
                let inner = self.alias_name(element);
                let name = format!("SeptumView{}", self.aliases.len());
                let _ = writeln!(self.declarations, "typedef {inner} {name}[{len}];");
                name
            }
            _ => {
                let name = format!("SeptumView{}", self.aliases.len());
                let declarator = self.part_declarator(element, &name);
                // A struct has the attribute in its own definition.
                let attribute =
                    if matches!(element, Type::Record(_)) || self.halved(element).is_some() {
                        ""
                    } else {
                        " __attribute__((may_alias))"
                    };
                let _ = writeln!(self.declarations, "typedef {declarator}{attribute};");
                name
            }
        };
        self.aliases.push((element.clone(), name.clone()));
        name
    }

    /// A name for the type of an array's elements, which may be arrays themselves.
    pub(super) fn element_name(&mut self, element: &Type) -> String {
        match element {
            Type::Array { .. } => self.alias_name(element),
            _ => self.part_declarator(element, "").trim_end().to_owned(),
        }
    }

    fn record_name(&mut self, record: &Record) -> String {
        if let Some(name) = self.records.get(&record.id) {
            return name.clone();
        }
        let mut members = String::new();
        if record.is_union {
            // `{0}` clears only the first member, so that one has all the bytes.
            let fields = record.fields().iter();
            let size_bytes = fields
                .map(|field| field.ty.size_bytes(1))
                .max()
                .unwrap_or(1);
            let _ = writeln!(members, "    u8 bytes[{size_bytes}];");
        }
        for (position, field) in record.fields().iter().enumerate() {
            let declarator =
                self.part_declarator(&field.ty, &field_name(record.fields(), position));
            let _ = writeln!(members, "    {declarator};");
        }

        let name = format!(
            "Septum{}{}",
            self.records.len(),
            name_suffix(record.name.get().map(|n| &**n))
        );
        let keyword = if record.is_union { "union" } else { "struct" };
        let is_viewed = self.viewed_records.contains(&record.id);
        let attribute = if is_viewed {
            " __attribute__((may_alias))"
        } else {
            ""
        };
        let _ = writeln!(
            self.declarations,
            "typedef {keyword}{attribute} {{\n{members}}} {name};"
        );
        self.records.insert(record.id, name.clone());
        name
    }

    /// A table is given by its bits, since C has no literal for a NaN.
    pub(super) fn table(&mut self, id: VariableId) -> String {
        if let Some(name) = self.tables.get(&id) {
            return name.clone();
        }
        let variable = self.passes.module.variable(id);
        let Storage::Constant(bytes) = &variable.storage else {
            unreachable!("the caller has looked");
        };
        let word = |chunk: &[u8]| {
            let bits = chunk
                .iter()
                .rev()
                .fold(0, |bits, &byte| bits << 8 | u64::from(byte));
            format!("{bits:#x}ul")
        };
        let words: Vec<String> = bytes.chunks(size_of::<u64>()).map(word).collect();
        let lines: Vec<String> = words.chunks(4).map(|line| line.join(", ")).collect();

        let name = format!(
            "septum_table{}{}",
            self.tables.len(),
            name_suffix(variable.name.as_deref())
        );
        let value = self.declarator(&variable.ty, "value");
        let _ = writeln!(
            self.declarations,
            "SEPTUM_TABLE union {{ u64 bits[{}]; {value}; }} {name} = {{{{\n    {}\n}}}};",
            words.len(),
            lines.join(",\n    ")
        );
        self.tables.insert(id, format!("{name}.value"));
        self.tables[&id].clone()
    }
}

/// `_name`, in ASCII, or nothing.
pub(super) fn name_suffix(name: Option<&str>) -> String {
    let ascii = |name: &str| name.replace(|c: char| !c.is_ascii_alphanumeric(), "_");
    name.map(|name| format!("_{}", ascii(name)))
        .unwrap_or_default()
}

pub(super) fn field_name(fields: &[crate::ir::Field], position: usize) -> String {
    format!(
        "f{position}{}",
        name_suffix(fields[position].name.as_deref())
    )
}

/// The records as which these bodies see memory of another type, with those inside them.
pub(super) fn viewed_records<'l>(bodies: impl Iterator<Item = &'l Lowered>) -> FxHashSet<usize> {
    fn add(ty: &Type, records: &mut FxHashSet<usize>) {
        if let Type::Record(record) = ty.innermost()
            && records.insert(record.id)
        {
            record
                .fields()
                .iter()
                .for_each(|field| add(&field.ty, records));
        }
    }

    let mut records = FxHashSet::default();
    for lowered in bodies {
        for_each_statement(&lowered.body, &mut |statement| {
            statement.walk_places(&mut |place| {
                for view in place
                    .ancestors()
                    .filter(|part| matches!(part.kind, PlaceKind::View(_)))
                {
                    add(&view.ty, &mut records);
                }
            });
        });
    }
    records
}
