//! Kernels of `FOR_EACH` and `FOR_EACH_2D`, and what any item can name.

use super::numbers::Number;
use super::scope::{Array, Bounds, Variable};
use super::{Generator, Shape};
use crate::random::inputs::{
    BYTES_LEN, DOUBLES_LEN, INTS_LEN, ITEMS, LONGS_LEN, LOOKUP_LEN, PLANE_WIDTH, ROW_LEN,
};

/// Ways to say [`ITEMS`]. Each tells the compiler something else about the spans.
pub(super) const ITEM_COUNTS: &[&str] = &["LEN(out)", "LEN(floats)", "LEN(words)", "count"];

/// The spans of the signature that are only read.
pub(super) fn input_spans() -> [Array; 7] {
    let span = |name: &str, ty, len| {
        let bounds = Bounds {
            text: format!("LEN({name})"),
            ..Bounds::new(len)
        };
        Array::read_only(name, ty, bounds)
    };
    [
        span("floats", Number::F32, ITEMS),
        span("doubles", Number::F64, DOUBLES_LEN),
        span("ints", Number::I32, INTS_LEN),
        span("words", Number::U32, ITEMS),
        span("bytes", Number::U8, BYTES_LEN),
        span("longs", Number::I64, LONGS_LEN),
        span("lookup", Number::U32, LOOKUP_LEN),
    ]
}

impl Generator {
    pub(super) fn item_kernel(&mut self) -> Shape {
        // With two risks, a launch must pick the lowest item, and that item's first fault.
        self.risks_left *= 1 + self.below(2);
        self.file_scope();
        self.define_helpers();
        self.open_kernel("");

        let count = self.pick(ITEM_COUNTS);
        let shape = if self.one_in(6) {
            self.write(format!(
                "FOR_EACH_2D(x, y, {PLANE_WIDTH}u, {count} / {PLANE_WIDTH}u) {{
                     const u32 i = y * {PLANE_WIDTH}u + x;"
            ));
            self.scope.variables.extend([
                Variable::counter("x", Number::U32, PLANE_WIDTH),
                Variable::counter("y", Number::U32, ITEMS / PLANE_WIDTH),
            ]);
            Shape::Plane
        } else {
            self.write(format!("FOR_EACH(i, {count}) {{"));
            Shape::Items
        };

        self.write("u64 hash = out[i];");
        self.in_scope(Self::item_body);
        self.write("out[i] = hash;\n}\n}");
        shape
    }

    fn item_body(&mut self) {
        self.add_item_names();
        self.declare_from_span();
        self.declare_from_span();
        self.statements(4);
        if self.has_helpers() {
            self.call_statement();
        }
        if self.one_in(6) {
            let x = self.varying(1);
            self.write(format!("if ({x} % 8u == 3u) continue;"));
        }
        let count = 2 + self.below(5);
        self.statements(count);
    }

    /// Brings the parameters into scope, with the item `i` and its row of `rows`.
    pub(super) fn add_item_names(&mut self) {
        self.scope.variables.extend([
            Variable::counter("i", Number::U32, ITEMS),
            Variable::read_only("offset", Number::I32),
            Variable::read_only("scale", Number::F32),
        ]);
        self.scope.arrays.extend(input_spans());

        self.write(format!("u32 *row = rows + i * {ROW_LEN}u;"));
        let row = Array::writable("row", Number::U32, Bounds::never_overrun(ROW_LEN));
        self.scope.arrays.push(row);
    }
}
