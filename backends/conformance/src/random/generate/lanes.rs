//! Kernels of `FOR_EACH_LANES`, whose results do not depend on the number of lanes.
//!
//! A group of lanes reaches a place together, so its first fault need not be its lowest item's. So
//! only one place can fault, and it is outside any loop or branch.

use super::expressions::COMPARISONS;
use super::items::{ITEM_COUNTS, input_spans};
use super::numbers::Number::{self, Bool, F32, I32, I64, U8, U32, U64};
use super::scope::{Array, Variable};
use super::{Generator, Shape};
use crate::random::inputs::{ITEMS, ROW_LEN};

/// The types that a lane may have, but for that of a mask.
const NUMBERS: &[Number] = &[F32, F32, I32, U32, I64, U64, U8];
const INTEGERS: &[Number] = &[I32, U32, I64, U64, U8];

fn lanes_name(ty: Number) -> String {
    match ty {
        Bool => "vmask".to_owned(),
        _ => format!("v{}", ty.name()),
    }
}

/// The statement that mixes lanes into `hash`.
fn fold_lanes(name: &str, ty: Number) -> String {
    let bits = match ty {
        F32 => format!("vf32_to_bits(SELECT({name} != {name}, 1.5f, {name}))"),
        _ => name.to_owned(),
    };
    format!("hash = (hash ^ (hash >> 29) ^ CONVERT(vu64, {bits})) * 0x9e3779b97f4a7c15u;")
}

impl Generator {
    pub(super) fn lanes_kernel(&mut self) -> Shape {
        self.open_kernel("");
        let count = self.pick(ITEM_COUNTS);
        self.write(format!(
            "FOR_EACH_LANES(i, {count}) {{
                 vmask live = LIVE(i);
                 vu32 item = i + LANE_INDEX;
                 vu64 hash = LOAD(out, i, live);"
        ));
        self.scope.lanes.push(Variable::read_only("item", U32));

        let is_risky = self.risks_left > 0;
        self.in_scope(|generator| {
            for _ in 0..3 {
                generator.declare_lanes();
            }
            for _ in 0..4 + generator.below(6) {
                generator.lanes_statement();
            }
            if !is_risky && generator.one_in(2) {
                generator.division_under_select();
            }
        });
        self.write("STORE(out, i, hash, live);\n}\n}");
        Shape::Items
    }

    fn lanes_statement(&mut self) {
        match self.below(12) {
            0..=3 => self.declare_lanes(),
            4 => self.without_risks(Self::lanes_branch),
            5 => self.without_risks(Self::lanes_loop),
            6 => self.store_by_lane(),
            7 => {
                let mask = self.mask(1);
                self.write(format!("ATOMIC_ADD(&totals[0], COUNT({mask} & live));"));
            }
            8 => {
                let mask = self.mask(1);
                let value = self.lanes(U32, 2);
                // `store_by_lane` has the elements from `count` on.
                self.write(format!("STORE(rows, i, {value}, {mask} & live);"));
            }
            _ => self.assign_lanes(),
        }
    }

    fn declare_lanes(&mut self) {
        let is_first = self.scope.lanes.len() == 1;
        let ty = if !is_first && self.one_in(5) {
            Bool
        } else {
            self.pick(NUMBERS)
        };
        let name = self.local_name("v");
        let initialiser = if self.one_in(10) {
            String::new()
        } else {
            format!(" = {}", self.lanes(ty, 2))
        };
        self.add_lanes(name, ty, &initialiser);
    }

    fn add_lanes(&mut self, name: String, ty: Number, initialiser: &str) {
        self.write(format!("{} {name}{initialiser};", lanes_name(ty)));
        self.scope.folds.push(fold_lanes(&name, ty));
        self.scope.lanes.push(Variable::writable(name, ty));
    }

    fn lanes_target(&mut self) -> Variable {
        let is_target = |variable: &Variable| variable.is_writable && variable.ty != Bool;
        let target = self.pick_where(&self.scope.lanes.clone(), is_target);
        target.expect("the first variable is no mask")
    }

    fn assign_lanes(&mut self) {
        let target = self.lanes_target();
        let op = match target.ty {
            F32 => self.pick(&["", "+", "-", "*", "/"]),
            _ => self.pick(&["", "+", "-", "*", "^", "|", "<<", ">>"]),
        };
        let value = self.lanes(target.ty, 2);
        self.write(format!("{} {op}= {value};", target.text));
    }

    /// Changes a variable only in the lanes of `mask`, so it does not matter what other lanes do.
    fn assign_under(&mut self, mask: &str) {
        let Variable { text, ty, .. } = self.lanes_target();
        let value = self.lanes(ty, 2);
        let lanes = lanes_name(ty);
        self.write(format!(
            "{text} = ({lanes})SELECT({mask}, {value}, {text});"
        ));
    }

    fn lanes_branch(&mut self) {
        let name = self.local_name("m");
        let mask = self.mask(1);
        let test = self.pick(&["ANY($m)", "COUNT($m) != 0u", "!ALL(NOT($m))"]);
        let test = test.replace("$m", &name);
        self.write(format!("vmask {name} = {mask};\nif ({test}) {{"));
        self.assign_under(&name);
        self.write("}");
    }

    /// Each lane has its own number of rounds.
    fn lanes_loop(&mut self) {
        let left = self.local_name("n");
        let rounds = self.lanes(U32, 1);
        self.write(format!(
            "vu32 {left} = ({rounds} + item) & 3u;
             while (ANY({left} > 0u)) {{"
        ));
        self.assign_under(&format!("{left} > 0u"));
        self.write(format!("{left} -= CONVERT(vu32, {left} > 0u);\n}}"));
    }

    fn store_by_lane(&mut self) {
        let name = self.local_name("v");
        let initialiser = format!(" = {}", self.lanes(U32, 1));
        self.add_lanes(name.clone(), U32, &initialiser);
        let mask = self.mask(1);
        let part = 1 + self.below(ROW_LEN - 1);
        self.write(format!(
            "FOR_EACH_LANE(l, {mask} & live) rows[count * {part}u + i + l] += LANE({name}, l);"
        ));
    }

    /// The divisor is zero in lanes that the `SELECT` leaves out.
    fn division_under_select(&mut self) {
        let ty = self.pick(&[I32, U32, I64]);
        let divisor = self.local_name("d");
        let initialiser = format!(" = {} % 5", self.lanes(ty, 1));
        self.add_lanes(divisor.clone(), ty, &initialiser);

        let name = self.local_name("v");
        let quotient = format!("{} {} {divisor}", self.lanes(ty, 1), self.pick(&["/", "%"]));
        let initialiser = format!(" = SELECT({divisor} != 0, {quotient}, {divisor})");
        self.add_lanes(name, ty, &initialiser);
    }

    /// Lanes of exactly this type, with the precedence of a cast.
    fn lanes(&mut self, ty: Number, depth: u32) -> String {
        if ty == Bool {
            return self.mask(depth);
        }
        let Some(inner) = depth.checked_sub(1) else {
            return self.lanes_leaf(ty);
        };
        let text = match self.below(14) {
            0..=2 => {
                let from = if self.one_in(5) {
                    Bool
                } else {
                    self.pick(NUMBERS)
                };
                let value = self.lanes(from, inner);
                return self.convert_lanes(ty, &value);
            }
            3 | 4 => return self.gather(ty, inner),
            5 | 6 => {
                let mask = self.mask(inner);
                let yes = self.lanes(ty, inner);
                format!("SELECT({mask}, {yes}, {})", self.operand(ty, inner))
            }
            7 if ty == F32 => {
                let name = self.pick(&["sqrt_vf32", "abs_vf32", "floor_vf32", "-"]);
                format!("({name}({}))", self.lanes(ty, inner))
            }
            7 => format!("({}{})", self.pick(&["-", "~"]), self.lanes(ty, inner)),
            8 => {
                let name = self.pick(&["MIN", "MAX"]);
                let left = self.lanes(ty, inner);
                format!("{name}({left}, {})", self.lanes(ty, inner))
            }
            9 => {
                // Masks count as 0 or 1, and bytes promote.
                let [left, right] = [self.pick(&[Bool, U8]), self.pick(NUMBERS)];
                let left = self.lanes(left, inner);
                let op = self.pick(&["+", "-", "*"]);
                let mixed = format!("({left} {op} {})", self.lanes(right, inner));
                return self.convert_lanes(ty, &mixed);
            }
            _ => self.lanes_arithmetic(ty, inner),
        };
        match ty {
            U8 => self.convert_lanes(ty, &text),
            _ => text,
        }
    }

    fn convert_lanes(&mut self, ty: Number, value: &str) -> String {
        let ty = lanes_name(ty);
        if self.one_in(2) {
            format!("({ty}){value}")
        } else {
            format!("CONVERT({ty}, {value})")
        }
    }

    /// Lanes, or a number that stands for itself in each.
    fn operand(&mut self, ty: Number, depth: u32) -> String {
        match self.below(8) {
            0 | 1 => self.literal(ty).argument(),
            2 if ty == F32 => "scale".to_owned(),
            2 => "offset".to_owned(),
            _ => self.lanes(ty, depth),
        }
    }

    fn lanes_arithmetic(&mut self, ty: Number, depth: u32) -> String {
        let left = self.lanes(ty, depth);
        let op = match ty {
            F32 => self.pick(&["+", "-", "*", "/"]),
            _ => self.pick(&["+", "-", "*", "/", "%", "&", "|", "^", "<<", ">>"]),
        };
        let right = match op {
            "/" | "%" if ty != F32 => self.lanes_divisor(ty, depth),
            _ => self.operand(ty, depth),
        };
        format!("({left} {op} {right})")
    }

    fn lanes_divisor(&mut self, ty: Number, depth: u32) -> String {
        let lanes = lanes_name(ty);
        if self.take_risk() {
            return format!("(({lanes})(item + {}) % 23)", self.below(23));
        }
        let odd = format!("({} | 1)", self.lanes(ty, depth));
        if self.one_in(2) {
            return odd;
        }
        // It is zero in the lanes that are past the end of the loop, which must not fail.
        format!("SELECT(live, {odd}, 0)")
    }

    fn mask(&mut self, depth: u32) -> String {
        let variable = self.pick_where(&self.scope.lanes.clone(), |it| it.ty == Bool);
        match (self.below(8), variable) {
            (0 | 1, Some(variable)) => variable.text,
            (2, _) if depth > 0 => format!("NOT({})", self.mask(depth - 1)),
            (3, _) if depth > 0 => {
                let left = self.mask(depth - 1);
                let op = self.pick(&["&", "|"]);
                format!("({left} {op} {})", self.mask(depth - 1))
            }
            (4, _) => {
                let ty = self.pick(INTEGERS);
                format!("((({} + item) & 2u) == 0u)", self.lanes(ty, 0))
            }
            _ => {
                let ty = self.pick(NUMBERS);
                let inner = depth.saturating_sub(1);
                let left = self.lanes(ty, inner);
                let op = self.pick(COMPARISONS);
                format!("({left} {op} {})", self.operand(ty, inner))
            }
        }
    }

    fn lanes_leaf(&mut self, ty: Number) -> String {
        let variable = self.pick_where(&self.scope.lanes.clone(), |it| it.ty == ty);
        match (self.below(8), variable) {
            (0, _) => {
                let value = self.literal(ty).argument();
                format!("SPLAT({}, {value})", lanes_name(ty))
            }
            (1..=5, Some(variable)) => variable.text,
            _ => self.load(ty),
        }
    }

    /// A span that lanes can be loaded from: of type `ty`, if there is one.
    fn lanes_span(&mut self, ty: Number, least_len: u32) -> Array {
        let spans = input_spans();
        let fits = |span: &Array| NUMBERS.contains(&span.ty) && span.bounds.len >= least_len;
        self.pick_where(&spans, |span| fits(span) && span.ty == ty)
            .or_else(|| self.pick_where(&spans, fits))
            .expect("some spans have an element for each item")
    }

    fn load(&mut self, ty: Number) -> String {
        let Array { text, bounds, .. } = self.lanes_span(ty, ITEMS);
        let room = bounds.len - ITEMS;
        let shift = 1 + self.below(3);
        let arguments = match self.below(4) {
            0 if self.take_risk() => format!("i + {}u, live", room + shift),
            // The mask keeps the last lanes inside the span.
            1 => format!(
                "i + {0}u, live & (item + {0}u < {1})",
                room + shift,
                bounds.text
            ),
            2 => format!("i + {room}u, live"),
            _ => "i, live".to_owned(),
        };
        self.convert_lanes(ty, &format!("LOAD({text}, {arguments})"))
    }

    fn gather(&mut self, ty: Number, depth: u32) -> String {
        let Array { text, bounds, .. } = self.lanes_span(ty, 1);
        let len = bounds.text;
        let arguments = if self.take_risk() {
            format!("(item + {}u) % ({len} + 1u), live", 1 + self.below(9))
        } else if self.one_in(3) {
            // The lanes that the mask leaves out are far outside the span.
            format!("item * item, item * item < {len}")
        } else {
            let indices = self.lanes(U32, depth);
            format!("{indices} % {len}, {}", self.mask(0))
        };
        self.convert_lanes(ty, &format!("GATHER({text}, {arguments})"))
    }
}
