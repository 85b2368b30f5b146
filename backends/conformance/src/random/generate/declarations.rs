//! Variables, arrays, structs, unions and tables, with their initialisers.

use super::Generator;
use super::numbers::Number;
use super::scope::{Array, Bounds, Rows, Variable};

/// A struct of some numbers, `f0`, `f1`, …, with an array `parts` among them.
#[derive(Clone, Default)]
pub(super) struct Record {
    pub name: String,
    fields: Vec<Field>,
}

#[derive(Clone)]
struct Field {
    name: String,
    ty: Number,
    /// The length, if it is an array.
    len: Option<u32>,
}

impl Generator {
    /// Defines the kernel's struct type and its tables.
    pub(super) fn file_scope(&mut self) {
        self.define_record();
        self.define_table(Number::U32);
        if self.one_in(2) {
            let ty = self.number_type();
            self.define_table(ty);
        }
    }

    fn define_record(&mut self) {
        let count = 2 + self.below(2);
        let array_position = self.below(count);
        self.write("typedef struct {");
        for position in 0..count {
            let ty = self.element_type();
            let len = (position == array_position).then(|| 1 + self.below(3));
            let (name, dimension) = match len {
                Some(len) => ("parts".to_owned(), format!("[{len}]")),
                None => (format!("f{position}"), String::new()),
            };
            self.write(format!("{} {name}{dimension};", ty.name()));
            self.record.fields.push(Field { name, ty, len });
        }
        self.record.name = self.global_name("Record");
        self.write(format!("}} {};", self.record.name));
    }

    fn define_table(&mut self, ty: Number) {
        let name = self.global_name("table");
        let len = 3 + self.below(6);
        let values: Vec<String> = (0..len).map(|_| self.literal(ty).argument()).collect();
        let values = values.join(", ");
        self.write(format!(
            "static const {} {name}[] = {{{values}}};",
            ty.name()
        ));
        let table = Array::read_only(name, ty, Bounds::new(len));
        self.scope.arrays.push(table);
    }

    /// Whether to leave a variable to start as zero, which C does not promise.
    fn omits_initialiser(&mut self) -> bool {
        !self.is_plain_c() && self.one_in(6)
    }

    pub(super) fn declare_number(&mut self) {
        let ty = self.number_type();
        let name = self.local_name("v");
        let spelling = self.spelling(ty);
        if self.omits_initialiser() {
            self.write(format!("{spelling} {name};"));
        } else {
            let value = if self.one_in(8) {
                self.sequence_for(ty, 1)
            } else {
                self.convertible_to(ty, 3)
            };
            self.write(format!("{spelling} {name} = {};", value.argument()));
        }
        self.add_variable(Variable {
            // To C, `long` and `long long` are two types.
            is_addressable: spelling == ty.name() || !self.is_plain_c(),
            ..Variable::writable(name, ty)
        });
    }

    /// Declares a variable without needing any that is writable. Each kernel starts with these.
    pub(super) fn declare_from_span(&mut self) {
        let span = self.array_where(|array| array.bounds.text.starts_with("LEN"));
        let span = span.expect("the spans are in scope");
        let ty = if self.one_in(2) || (self.is_plain_c() && span.ty.is_float()) {
            span.ty
        } else {
            self.number_type()
        };
        let name = self.local_name("v");
        let value = format!("{}[i % {}]", span.text, span.bounds.text);
        self.write(format!("{} {name} = {value};", ty.name()));
        self.add_variable(Variable::writable(name, ty));
    }

    pub(super) fn declare_array(&mut self) {
        let ty = self.element_type();
        let name = self.local_name("a");
        let row_count = self.one_in(3).then(|| 2 + self.below(2));
        let len = 1 + self.below(if row_count.is_some() { 3 } else { 6 });

        let declarator = match row_count {
            Some(count) => format!("{} {name}[{count}][{len}]", ty.name()),
            None => format!("{} {name}[{len}]", ty.name()),
        };
        if self.omits_initialiser() {
            self.write(format!("{declarator};"));
        } else {
            let values = match row_count {
                Some(count) => self.list(count, |generator| generator.number_list(ty, len)),
                None => self.number_list(ty, len),
            };
            self.write(format!("{declarator} = {values};"));
        }

        self.add_array(Array {
            rows: row_count.map(|count| Rows {
                count,
                suffix: String::new(),
            }),
            ..Array::writable(name, ty, Bounds::new(len))
        });
    }

    /// An initialiser for some of the `len` elements of an array.
    fn list(&mut self, len: u32, mut element: impl FnMut(&mut Self) -> String) -> String {
        let first = if self.one_in(3) { self.below(len) } else { 0 };
        let count = 1 + self.below((len - first).min(3));
        let values: Vec<String> = (0..count).map(|_| element(self)).collect();
        match first {
            0 => format!("{{{}}}", values.join(", ")),
            _ => format!("{{[{first}] = {}}}", values.join(", ")),
        }
    }

    fn number_list(&mut self, ty: Number, len: u32) -> String {
        self.list(len, |generator| generator.convertible_to(ty, 1).argument())
    }

    fn record_initialiser(&mut self) -> String {
        let mut fields = self.record.fields.clone();
        let has_designators = self.one_in(2);
        if has_designators {
            fields.reverse();
        }
        fields.truncate(1 + self.below(fields.len() as u32 + 1) as usize);

        let mut values = Vec::new();
        for field in fields {
            let value = match field.len {
                Some(len) => self.number_list(field.ty, len),
                None => self.convertible_to(field.ty, 1).argument(),
            };
            values.push(if has_designators {
                format!(".{} = {value}", field.name)
            } else {
                value
            });
        }
        format!("{{{}}}", values.join(", "))
    }

    pub(super) fn declare_record(&mut self) {
        let ty = self.record.name.clone();
        let name = self.local_name("r");
        let earlier = self.pick_where(&self.scope.records.clone(), |_| true);
        match (self.below(4), earlier) {
            (0, _) => return self.declare_records(&name),
            (1, Some(earlier)) => self.write(format!("{ty} {name} = {earlier};")),
            (2, Some(earlier)) => {
                let values = self.record_initialiser();
                self.write(format!("{ty} {name} = {values};"));
                let x = self.varying(0);
                self.write(format!("{earlier} = {x} & 1u ? {name} : {earlier};"));
            }
            _ if self.omits_initialiser() => self.write(format!("{ty} {name};")),
            _ => {
                let values = self.record_initialiser();
                self.write(format!("{ty} {name} = {values};"));
            }
        }
        self.add_record(&name);
    }

    /// An array of structs, and a pointer to one of them.
    fn declare_records(&mut self, name: &str) {
        let ty = self.record.name.clone();
        let count = 2 + self.below(2);
        let values = self.list(count, Self::record_initialiser);
        self.write(format!("{ty} {name}[{count}] = {values};"));

        let pointer = self.local_name("p");
        let index = self.index(&Bounds::new(count), 1);
        self.write(format!("{ty} *{pointer} = &{name}[{index}];"));
        self.add_fields(&format!("{pointer}->"));
        self.scope.records.push(format!("*{pointer}"));

        for field in self.record.fields.clone() {
            if let Some(len) = field.len {
                let suffix = format!(".{}", field.name);
                self.add_array(Array {
                    rows: Some(Rows { count, suffix }),
                    ..Array::writable(name, field.ty, Bounds::new(len))
                });
            }
        }
    }

    /// Brings a variable of the kernel's struct type into scope.
    pub(super) fn add_record(&mut self, name: &str) {
        self.add_fields(&format!("{name}."));
        self.scope.records.push(name.to_owned());
    }

    fn add_fields(&mut self, prefix: &str) {
        for field in self.record.fields.clone() {
            let text = format!("{prefix}{}", field.name);
            match field.len {
                Some(len) => self.add_array(Array::writable(text, field.ty, Bounds::new(len))),
                None => self.add_variable(Variable::writable(text, field.ty)),
            }
        }
    }

    pub(super) fn use_union(&mut self) {
        let name = self.local_name("bits");
        let initialiser = if self.one_in(2) {
            self.varying(1)
        } else {
            format!(".real = stable_f32({})", self.expression(2).argument())
        };
        self.write(format!("Bits {name} = {{{initialiser}}};"));

        // C lets only the union itself, or a pointer to bytes, see one member as another.
        self.add_variable(Variable {
            is_addressable: !self.is_plain_c(),
            ..Variable::writable(format!("{name}.word"), Number::U32)
        });
        let view = if self.is_plain_c() || self.one_in(2) {
            Array::writable(format!("{name}.bytes"), Number::U8, Bounds::new(4))
        } else {
            Array::writable(format!("{name}.halves"), Number::I16, Bounds::new(2))
        };
        self.scope.arrays.push(view);
        // Writing it could show the bits of a NaN.
        let real = Variable::read_only(format!("{name}.real"), Number::F32);
        self.scope.variables.push(real);
    }
}
