//! Pointers: into any address space, chosen at run time, moved, compared, stored and cast.
//!
//! A pointer is declared after all that it may point to, so it never outlives that.

use super::Generator;
use super::numbers::Number;
use super::scope::{Array, Bounds, Variable, fold};

/// What a pointer must be able to do.
#[derive(Clone, Copy)]
pub(super) struct PointerType {
    pub pointee: Number,
    /// How many elements it must reach.
    pub len: u32,
    pub is_writable: bool,
}

impl PointerType {
    /// The declaration of a pointer called `name`.
    pub fn declare(self, name: &str) -> String {
        let qualifier = if self.is_writable { "" } else { "const " };
        format!("{qualifier}{} *{name}", self.pointee.name())
    }

    /// What such a pointer gives access to.
    pub fn array(self, text: &str, may_overrun: bool) -> Array {
        let bounds = Bounds {
            may_overrun,
            ..Bounds::new(self.len)
        };
        Array {
            is_writable: self.is_writable,
            ..Array::read_only(text, self.pointee, bounds)
        }
    }
}

pub(super) struct Pointer {
    /// It can be an operand of `?:`.
    pub text: String,
    may_overrun: bool,
}

impl Generator {
    /// A pointer to something in scope, if anything fits.
    pub(super) fn pointer(&mut self, ty: PointerType) -> Option<Pointer> {
        let first = self.address(ty)?;
        if self.one_in(3) {
            return Some(first);
        }
        let second = self.address(ty)?;
        let condition = format!("{} & 2u", self.varying(0));
        Some(Pointer {
            text: format!("({condition} ? {} : {})", first.text, second.text),
            may_overrun: first.may_overrun && second.may_overrun,
        })
    }

    fn address(&mut self, ty: PointerType) -> Option<Pointer> {
        let variable = self.variable_where(|it| it.is_addressable && it.ty == ty.pointee);
        let array = self.array_where(|array| {
            let can_write = array.is_writable || !ty.is_writable;
            array.ty == ty.pointee && array.bounds.len >= ty.len && can_write
        });
        if let Some(variable) = variable
            && ty.len == 1
            && (array.is_none() || self.one_in(2))
        {
            return Some(Pointer {
                text: format!("&{}", variable.text),
                may_overrun: true,
            });
        }

        let array = array?;
        let row = self.row(&array, 1);
        let may_overrun = array.bounds.may_overrun;
        let room = array.bounds.len - ty.len;
        let starts = Bounds {
            may_overrun,
            ..Bounds::new(room + 1)
        };
        let text = match self.below(5) {
            0 => row,
            1 => format!("{row} + {} - {}", array.bounds.text, ty.len),
            // C lets no pointer leave its array, even for a moment.
            2 if !self.is_plain_c() => format!("{row} - 300 + {}", 300 + room),
            3 => format!("{row} + ({})", self.index(&starts, 1)),
            _ => format!("&{row}[{}]", self.index(&starts, 1)),
        };
        Some(Pointer { text, may_overrun })
    }

    /// A type for which [`Generator::pointer`] finds something.
    fn pointer_type(&mut self) -> PointerType {
        if self.one_in(4)
            && let Some(variable) = self.variable_where(|variable| variable.is_addressable)
        {
            return PointerType {
                pointee: variable.ty,
                len: 1,
                is_writable: true,
            };
        }
        let array = self.any_array();
        PointerType {
            pointee: array.ty,
            len: 1 + self.below(array.bounds.len.min(4)),
            is_writable: array.is_writable && !self.one_in(3),
        }
    }

    pub(super) fn use_pointer(&mut self) {
        if !self.is_plain_c() && self.one_in(5) {
            return self.cast_pointer();
        }
        let ty = self.pointer_type();
        let name = self.local_name("p");
        let first = self.pointer(ty).expect("the type was picked to fit");
        let array = match self.below(6) {
            0 => return self.walk(ty, &name, &first),
            1 => self.pointer_in_struct(ty, &name, &first),
            2 | 3 => self.reassigned_pointer(ty, &name, &first),
            _ => {
                self.write(format!("{} = {};", ty.declare(&name), first.text));
                ty.array(&name, first.may_overrun)
            }
        };

        let element = self.element(&array, 1).argument();
        if ty.is_writable {
            let value = self.convertible_to(ty.pointee, 1).argument();
            self.write(format!("{element} = {value};"));
        } else {
            self.write(fold(&element, ty.pointee));
        }
        self.scope.arrays.push(array);
    }

    fn pointer_in_struct(&mut self, ty: PointerType, name: &str, pointer: &Pointer) -> Array {
        let field = ty.declare("at");
        let values = format!("{{{}, {}}}", ty.len, pointer.text);
        self.write(format!(
            "struct {name}_view {{ u32 len; {field}; }} {name}_first = {values};
             struct {name}_view {name} = {name}_first;"
        ));
        let mut array = ty.array(&format!("{name}.at"), pointer.may_overrun);
        array.bounds.text = format!("{name}.len");
        array
    }

    fn reassigned_pointer(&mut self, ty: PointerType, name: &str, first: &Pointer) -> Array {
        let declaration = ty.declare(name);
        let condition = self.condition(1).argument();
        if self.one_in(3) {
            let fallback = self.address(ty).expect("the first one fitted");
            self.write(format!(
                "{declaration} = 0;
                 if ({condition}) {name} = {};
                 if (!{name}) {name} = {};",
                first.text, fallback.text
            ));
            return ty.array(name, first.may_overrun && fallback.may_overrun);
        }
        let second = self.pointer(ty).expect("the first one fitted");
        self.write(format!(
            "{declaration} = {};
             if ({condition}) {name} = {};",
            first.text, second.text
        ));
        ty.array(name, first.may_overrun && second.may_overrun)
    }

    /// A loop whose counter is a pointer.
    fn walk(&mut self, ty: PointerType, name: &str, start: &Pointer) {
        let first = format!("{name}_first");
        self.write(format!("{} = {};", ty.declare(&first), start.text));

        let len = ty.len + u32::from(start.may_overrun && self.take_risk());
        let cursor = ty.declare(name);
        let header = match self.below(3) {
            0 => format!("for ({cursor} = {first}; {name} < {first} + {len}; {name}++) {{"),
            1 => format!("for ({cursor} = {first}; {name} - {first} != {len}; {name} += 1) {{"),
            _ => format!("for ({cursor} = &{first}[{len}]; {name} != {first};) {{\n--{name};"),
        };
        self.write(header);
        self.write(fold(&format!("{name} - {first}"), Number::I64));
        self.write(fold(&format!("*{name}"), ty.pointee));
        if ty.is_writable {
            let value = self.convertible_to(ty.pointee, 1).argument();
            self.write(format!("*{name} = {value};"));
        }
        self.write("}");
    }

    /// Sees `u32` as `f32`, or the reverse. No float that may be a computed NaN is seen as bits.
    fn cast_pointer(&mut self) {
        let name = self.local_name("p");
        if self.one_in(3) {
            let value = self.expression(2).argument();
            self.write(format!("const f32 {name} = stable_f32({value});"));
            let bits = format!("(*(const u32 *)&{name})");
            return self.add_variable(Variable::read_only(bits, Number::U32));
        }

        let is_writable = self.one_in(2);
        let words = PointerType {
            pointee: Number::U32,
            len: 1 + self.below(2),
            is_writable,
        };
        let Some(pointer) = self.pointer(words) else {
            return self.assignment();
        };
        let floats = PointerType {
            pointee: Number::F32,
            ..words
        };
        let cast = floats.declare("");
        let declaration = floats.declare(&name);
        self.write(format!("{declaration} = ({cast})({});", pointer.text));

        let array = floats.array(&name, pointer.may_overrun);
        if is_writable {
            let element = self.element(&array, 1).argument();
            let value = self.expression(1).argument();
            self.write(format!("{element} = stable_f32({value});"));
        }
        self.add_array(Array {
            is_writable: false,
            ..array
        });
    }
}
