//! Accesses that control flow keeps in range, and their twins in which it only just fails to.

use super::Generator;
use super::expressions::Precedence;
use super::scope::{Array, fold};

/// Some lines that access an array of 3 to 255 elements.
///
/// `$k` is a new name, and `$x` any `u32`. A line `@index` accesses that element. `$edge` is where
/// the twins differ.
#[derive(Clone, Copy)]
struct Guard {
    lines: &'static str,
    safe: &'static str,
    risky: &'static str,
}

const TESTS: &[Guard] = &[
    Guard {
        lines: "u32 $k = $x % ($len + 2u);
                if ($k + 1u $edge $len) {
                    @$k + 1u
                }",
        safe: "<",
        risky: "<=",
    },
    // The sum wraps, so the test says nothing of `$k` itself.
    Guard {
        lines: "u32 $k = $x % ($len + 2u) - 1u;
                if ($k + 1u < $len) {
                    @$edge
                }",
        safe: "$k + 1u",
        risky: "$k",
    },
    Guard {
        lines: "i32 $k = (i32)($x % ($len + 4u)) - 2;
                if ($k >= 0 $edge $k < (i32)$len) {
                    @$k
                }",
        safe: "&&",
        risky: "||",
    },
    Guard {
        lines: "i32 $k = (i32)($x % ($len + 4u)) - 2;
                if ($k < $edge$len) {
                    @$k
                }",
        safe: "",
        risky: "(i32)",
    },
    Guard {
        lines: "i64 $k = (i64)($x % ($len + 4u)) - 2;
                if ($k < $edge || !($len > $k)) {
                    hash++;
                } else {
                    @$k
                }",
        safe: "0",
        risky: "-1",
    },
    Guard {
        lines: "u32 $k = $x % ($len + 1u);
                if ($k != $edge) {
                    @$k
                }",
        safe: "$len",
        risky: "$len - 1u",
    },
    Guard {
        lines: "u32 $k = $x % ($len + 1u);
                if ($k $edge 0u) {
                    @$k - 1u
                }",
        safe: ">",
        risky: ">=",
    },
    Guard {
        lines: "u32 $k = $x * 5u & 511u;
                if ((u8)$k < $len) {
                    @$edge$k
                }",
        safe: "(u8)",
        risky: "",
    },
    Guard {
        lines: "u32 $k = $x % ($len + 3u);
                if ($k $edge $len) $k = $len - 1u;
                @$k",
        safe: ">=",
        risky: ">",
    },
    Guard {
        lines: "u32 $k = $x % ($len + 2u);
                do {
                    if ($k $edge $len) break;
                    @$k
                } while (0);",
        safe: ">=",
        risky: ">",
    },
    Guard {
        lines: "u32 $k = $x % ($len + 2u);
                bool $k_fits = $k < $len;
                $k $edge 1u;
                if ($k_fits) {
                    @$k
                }",
        safe: ">>=",
        risky: "+=",
    },
];

/// The index changes between its test and its use.
const CHANGES: &[Guard] = &[
    Guard {
        lines: "u32 $k = $x % ($len + 2u);
                if ($k++ < $edge) {
                    @$k
                }",
        safe: "$len - 1u",
        risky: "$len",
    },
    Guard {
        lines: "u32 $k = $x % ($len + 2u);
                u32 *$k_alias = &$k;
                if ($k < $edge) {
                    *$k_alias += 1u;
                    @$k
                }",
        safe: "$len - 1u",
        risky: "$len",
    },
    Guard {
        lines: "u32 $k = $x % ($len + 2u);
                if ($k < $edge) {
                    bump(&$k, 2u);
                    @$k
                }",
        safe: "$len - 2u",
        risky: "$len",
    },
    Guard {
        lines: "u32 $k = $x % $len, $k_other = 0u;
                *(i & 1u ? &$k : &$k_other) = $edge;
                @$k",
        safe: "$len - 1u",
        risky: "$len",
    },
    Guard {
        lines: "u32 $k = $len - 3u;
                switch ($x % 3u) {
                    case 0: $k++;
                    case 1: $k++; $edge
                    default: $k += i & 1u;
                }
                @$k",
        safe: "break;",
        risky: "",
    },
];

const LOOPS: &[Guard] = &[
    Guard {
        lines: "for (u32 $k = $len - $x % 4u; $k $edge $len; $k++) {
                    @$k
                }",
        safe: "<",
        risky: "<=",
    },
    Guard {
        lines: "for (u32 $k = $len - $x % 4u; $k$edge < $len; $k += 2u) {
                    @$k + 1u
                }",
        safe: " + 1u",
        risky: "",
    },
    Guard {
        lines: "for (i32 $k = $x % 3u; $k >= $edge; $k--) {
                    @$k
                }",
        safe: "0",
        risky: "-1",
    },
    Guard {
        lines: "for (u32 $k = $x % 4u; $k-- > 0u;) {
                    @$k$edge
                }",
        safe: "",
        risky: " - 1u",
    },
    // The counter wraps below zero, which ends the loop.
    Guard {
        lines: "for (u32 $k = $x % 3u; $k$edge < 3u; $k--) {
                    @$k
                }",
        safe: "",
        risky: " + 1u",
    },
    // The loop's test does not name the index.
    Guard {
        lines: "u32 $k = $len - $edge;
                for (u32 $k_round = $x % 4u; $k_round != 0u; $k_round--) {
                    @$k
                    $k++;
                }",
        safe: "3u",
        risky: "2u",
    },
    Guard {
        lines: "u32 $k = $len - 3u, $k_stop = $len - $x % 3u;
                while ($k < $edge && $k != $k_stop) $k++;
                @$k",
        safe: "$len - 1u",
        risky: "$len",
    },
    Guard {
        lines: "for (u32 $k = $len - 3u; $k < $edge; $k++) {
                    if ($x & 1u) $k++;
                    @$k
                }",
        safe: "$len - 1u",
        risky: "$len",
    },
    // The first round is not tested.
    Guard {
        lines: "u32 $k = $edge - $x % 3u;
                do {
                    @$k
                } while (++$k < $len);",
        safe: "$len - 1u",
        risky: "$len",
    },
    // The test is outside the loop that changes the index.
    Guard {
        lines: "u32 $k = $x % $len;
                if ($k < $edge) {
                    for (u32 $k_round = 0u; $k_round < 2u; $k_round++) {
                        @$k
                        $k += 2u;
                    }
                }",
        safe: "$len - 2u",
        risky: "$len",
    },
];

impl Generator {
    pub(super) fn guarded_access(&mut self) {
        let must_be_writable = self.one_in(2);
        let array = self
            .array_where(|array| array.bounds.len >= 3 && (array.is_writable || !must_be_writable));
        let Some(array) = array else {
            return self.guarded_division();
        };

        let guard = self.pick(&[TESTS, CHANGES, LOOPS].concat());
        let is_risky = array.bounds.may_overrun && self.take_risk();
        let lines = guard
            .lines
            .replace("$edge", if is_risky { guard.risky } else { guard.safe })
            .replace("$len", &array.bounds.text)
            .replace("$k", &self.local_name("k"))
            .replace("$x", &self.varying(1));
        for line in lines.lines() {
            match line.trim().strip_prefix('@') {
                Some(index) => self.access(&array, index),
                None => self.write(line),
            }
        }
    }

    fn access(&mut self, array: &Array, index: &str) {
        let element = format!("{}[{index}]", self.row(array, 1));
        if array.is_writable && self.one_in(2) {
            let value = self.convertible_to(array.ty, 1).argument();
            self.write(format!("{element} = {value};"));
        } else {
            self.write(fold(&element, array.ty));
        }
    }

    pub(super) fn guarded_division(&mut self) {
        let divisor = self.local_name("d");
        let x = self.varying(1);
        let test = if self.take_risk() {
            self.pick(&[">= 0", "!= 1", "< 1"])
        } else if self.is_plain_c() {
            // C does not define the least integer over -1.
            self.pick(&["> 0", "< -1"])
        } else {
            self.pick(&["!= 0", "> 0", "<= -1"])
        };
        let dividend = self.integer(1).at(Precedence::Product);
        let op = self.pick(&["/", "%"]);
        self.write(format!(
            "i32 {divisor} = (i32)({x} % 7u) - 3;
             if ({divisor} {test}) hash = mix(hash, {dividend} {op} {divisor});"
        ));
    }
}
