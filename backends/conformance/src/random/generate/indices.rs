//! Indices that are only just in range, and their twins that are only just not.
//!
//! A range analysis that is off by one drops the check of a twin, whose launch then succeeds.

use super::Generator;
use super::expressions::{Expr, Precedence};
use super::scope::{Array, Bounds};

/// An index from `$x`, which is any `u32`, for an array of 1 to 255 elements.
#[derive(Clone, Copy)]
struct Formula {
    safe: &'static str,
    risky: &'static str,
}

const FORMULAS: &[Formula] = &[
    Formula {
        safe: "$x % $len",
        risky: "$x % ($len + 1u)",
    },
    Formula {
        safe: "$x & ($len - 1u)",
        risky: "$x & $len",
    },
    Formula {
        safe: "MIN($x, $len - 1u)",
        risky: "MIN($x, $len)",
    },
    Formula {
        safe: "MAX(0, MIN((i32)$x, (i32)$len - 1))",
        risky: "MIN((i32)$x - 2, (i32)$len - 1)",
    },
    Formula {
        safe: "MIN(MAX((i8)$x, 0), (i64)$len - 1)",
        risky: "MIN(MAX((i8)$x, -1), (i64)$len - 1)",
    },
    Formula {
        safe: "(i32)($x >> 1) % (i32)$len",
        risky: "(i8)$x % (i32)$len",
    },
    Formula {
        safe: "(i8)$x % (i32)(($len + 1u) / 2u) + (i32)(($len - 1u) / 2u)",
        risky: "(i8)$x % (i32)(($len + 1u) / 2u) + (i32)(($len - 1u) / 2u) - 1",
    },
    Formula {
        safe: "$len - 1u - $x % $len",
        risky: "$len - $x % $len",
    },
    Formula {
        safe: "$x % $len + 0xffffffffu + 1u",
        risky: "$x % $len + 0xffffffffu",
    },
    Formula {
        safe: "(u8)($x % $len + 256u)",
        risky: "(u8)($x % $len + 255u)",
    },
    Formula {
        safe: "-(i32)($x % $len) + (i32)$len - 1",
        risky: "~(i32)($x % $len) + (i32)$len - 1",
    },
    Formula {
        safe: "(u8)$x / (255u / $len + 1u)",
        risky: "(u8)$x / (255u / $len)",
    },
    Formula {
        safe: "(u64)(u8)$x * $len >> 8",
        risky: "(u64)(u8)$x * ($len + 1u) >> 8",
    },
    Formula {
        safe: "($x & 1u) * ($len - 1u)",
        risky: "($x & 1u) * $len",
    },
    Formula {
        safe: "$x & 4u ? $len - 1u : 0u",
        risky: "$x & 4u ? $len : 0u",
    },
    Formula {
        safe: "$x % $len & ~1u",
        risky: "$x % $len ^ $len",
    },
    Formula {
        safe: "($x % $len | 1u) - 1u",
        risky: "$x % ($len + 1u) | 1u",
    },
    Formula {
        safe: "(i32)MIN((f32)$x, (f32)$len - 0.5f)",
        risky: "(i32)MIN((f32)$x, (f32)$len)",
    },
];

/// These count on a shift's count being taken modulo the width.
const WIDE_SHIFT_FORMULAS: &[Formula] = &[
    Formula {
        safe: "$x % $len << 32",
        risky: "$x % ($len + 1u) >> 32",
    },
    Formula {
        safe: "($len - 1u) >> $x",
        risky: "$len >> ($x | 32u)",
    },
];

impl Generator {
    pub(super) fn index(&mut self, bounds: &Bounds, depth: u32) -> String {
        if (depth == 0 || self.one_in(3))
            && let Some(index) = self.counter_index(bounds)
        {
            return index;
        }
        if depth == 0 || self.one_in(8) {
            return self.below(bounds.len).to_string();
        }

        let formula = if !self.is_plain_c() && self.one_in(10) {
            self.pick(WIDE_SHIFT_FORMULAS)
        } else {
            self.pick(FORMULAS)
        };
        let is_risky = bounds.may_overrun && self.take_risk();
        let x = if is_risky || self.one_in(2) {
            self.varying(depth - 1)
        } else {
            format!("(u32){}", self.integer(depth - 1).at(Precedence::Prefix))
        };
        let template = if is_risky {
            formula.risky
        } else {
            formula.safe
        };
        template.replace("$len", &bounds.text).replace("$x", &x)
    }

    /// A loop's counter, moved so that its range touches an end of the array.
    fn counter_index(&mut self, bounds: &Bounds) -> Option<String> {
        let fits = |limit| limit <= bounds.len;
        let counter = self.variable_where(|variable| variable.limit.is_some_and(fits))?;
        let room = bounds.len - counter.limit?;
        let last = bounds.len - 1;
        let name = counter.text;

        let is_risky = bounds.may_overrun && self.take_risk();
        Some(match (is_risky, self.below(3)) {
            (true, 0) => format!("{name} - 1"),
            (true, 1) => format!("{} - {name}", last + 1),
            (true, _) => format!("{name} + {}", room + 1),
            (false, 0) => format!("{last} - {name}"),
            (false, 1) if room > 0 => format!("{name} + {room}"),
            (false, _) => name,
        })
    }

    /// The array with a row picked, if it has rows.
    pub(super) fn row(&mut self, array: &Array, depth: u32) -> String {
        match &array.rows {
            Some(rows) => {
                let index = self.index(&Bounds::new(rows.count), depth);
                format!("{}[{index}]{}", array.text, rows.suffix)
            }
            None => array.text.clone(),
        }
    }

    pub(super) fn element(&mut self, array: &Array, depth: u32) -> Expr {
        let row = self.row(array, depth);
        let index = self.index(&array.bounds, depth);
        if self.one_in(8) {
            Expr::new(
                format!("*({row} + ({index}))"),
                array.ty,
                Precedence::Prefix,
            )
        } else {
            Expr::primary(format!("{row}[{index}]"), array.ty)
        }
    }
}
