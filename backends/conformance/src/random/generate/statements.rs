//! Statements and control flow. Every loop ends after a few rounds, whatever the data.

use super::Generator;
use super::expressions::Precedence;
use super::numbers::Number;
use super::scope::{Variable, fold};

/// How many scopes deep a branch or a loop may start.
const MAX_NESTING: u32 = 4;
/// The greatest `$n` of a [`Loop`].
const MAX_ROUNDS: u32 = 4;

/// A loop with a counter `$k`, and about `$n` rounds. `continue` must not skip the counting.
#[derive(Clone, Copy)]
struct Loop {
    open: &'static str,
    close: &'static str,
    ty: Number,
    values: CounterValues,
}

/// What a counter is in the loop's body.
#[derive(Clone, Copy)]
enum CounterValues {
    BelowBound,
    UpToBound,
    Any,
}

impl Loop {
    const fn new(open: &'static str, ty: Number, values: CounterValues) -> Self {
        Self {
            open,
            close: "}",
            ty,
            values,
        }
    }
}

const LOOPS: &[Loop] = {
    use CounterValues::{Any, BelowBound, UpToBound};
    use Number::{I16, I32, I64, U8, U32, U64};
    &[
        Loop::new("for (u32 $k = 0; $k < $n; $k++) {", U32, BelowBound),
        Loop::new("for (int $k = 0; $k <= $n; $k += 2) {", I32, UpToBound),
        Loop::new("for (u64 $k = 0; $k != $n; ++$k) {", U64, BelowBound),
        Loop::new("for (i32 $k = $n - 1; $k >= 0; $k--) {", I32, BelowBound),
        Loop::new("for (u32 $k = $n; $k-- > 0;) {", U32, BelowBound),
        Loop::new("for (u32 $k = $n; $k > 0; $k >>= 1) {", U32, UpToBound),
        Loop::new("for (i64 $k = $n; $k > -4; $k -= 3) {", I64, Any),
        Loop::new("for (i16 $k = 1; $k < $n * 3; $k *= 2) {", I16, Any),
        Loop::new("for (u8 $k = 254; $k != $n; $k++) {", U8, Any),
        Loop::new("for (i32 $k = 2147483646; $k > $n; $k++) {", I32, Any),
        Loop::new("i32 $k = 0;\nwhile ($k++ < $n) {", I32, UpToBound),
        Loop::new(
            "u32 $k = 0;\nfor (;;) {\nif (++$k > $n) break;",
            U32,
            UpToBound,
        ),
        Loop {
            close: "} while (--$k > 0);",
            ..Loop::new("i32 $k = $n;\ndo {", I32, UpToBound)
        },
    ]
};

impl Generator {
    /// Writes `count` statements, those inside others included.
    pub(super) fn statements(&mut self, count: u32) {
        self.statements_left = count;
        while self.statements_left > 0 {
            self.statement();
        }
    }

    fn statement(&mut self) {
        self.statements_left = self.statements_left.saturating_sub(1);
        let can_nest = self.scope.nesting < MAX_NESTING && self.statements_left > 0;
        match self.below(32) {
            0..=3 => self.declare_number(),
            4 | 5 => self.declare_array(),
            6 => self.declare_record(),
            7 => self.use_union(),
            8..=10 => self.use_pointer(),
            11..=14 => self.guarded_access(),
            15 => self.guarded_division(),
            16 | 17 if can_nest => self.branch(),
            18..=20 if can_nest => self.counted_loop(),
            21 if can_nest => self.switch(),
            22 => self.call_statement(),
            23 if self.scope.returns.is_none() => self.atomic(),
            24 => {
                let value = self.expression(3);
                self.write(fold(&value.argument(), value.ty));
            }
            _ => self.assignment(),
        }
    }

    pub(super) fn assignment(&mut self) {
        let effect = self.side_effect(2).argument();
        self.write(format!("{effect};"));
    }

    /// The statements of a branch, a loop or a case. They may have a jump among them.
    fn body(&mut self) {
        self.in_scope(|generator| {
            generator.statement();
            if generator.one_in(2) {
                generator.conditional_jump();
            }
            if generator.statements_left > 0 && generator.one_in(2) {
                generator.statement();
            }
        });
    }

    /// Writes nothing if there is nowhere to jump to.
    pub(super) fn conditional_jump(&mut self) {
        let jump = match self.below(3) {
            0 if self.scope.can_break => "break;".to_owned(),
            0 | 1 if self.scope.can_continue => "continue;".to_owned(),
            _ if self.scope.returns.is_some() => self.return_statement(),
            _ => return,
        };
        let condition = self.condition(1).argument();
        self.write(format!("if ({condition}) {jump}"));
    }

    fn branch(&mut self) {
        let condition = if self.one_in(6) {
            self.sequence(1)
        } else {
            self.condition(1)
        };
        self.write(format!("if ({}) {{", condition.at(Precedence::Comma)));
        self.body();
        if self.one_in(5) {
            let condition = self.condition(1).argument();
            self.write(format!("}} else if ({condition}) {{"));
            self.body();
        }
        if self.one_in(2) {
            self.write("} else {");
            self.body();
        }
        self.write("}");
    }

    fn counted_loop(&mut self) {
        let greatest_bound = 1 + self.below(MAX_ROUNDS);
        let bound = if self.one_in(2) {
            greatest_bound.to_string()
        } else {
            let name = self.local_name("n");
            let x = self.varying(1);
            self.write(format!("const i32 {name} = {x} % {};", greatest_bound + 1));
            name
        };

        let form = self.pick(LOOPS);
        let name = self.local_name("k");
        let fill = |template: &str| template.replace("$k", &name).replace("$n", &bound);
        let counter = match form.values {
            CounterValues::BelowBound => Variable::counter(&name, form.ty, greatest_bound),
            CounterValues::UpToBound => Variable::counter(&name, form.ty, greatest_bound + 1),
            CounterValues::Any => Variable::read_only(&name, form.ty),
        };

        self.write(fill(form.open));
        let outer = self.scope.clone();
        self.scope.variables.push(counter);
        self.scope.can_break = true;
        self.scope.can_continue = true;
        self.body();
        self.scope = outer;
        self.write(fill(form.close));
    }

    fn switch(&mut self) {
        let x = self.varying(1);
        let ty = self.pick(&["i8", "i32", "i64"]);
        self.write(format!("switch (({ty})({x} % 7u) - 2) {{"));

        let mut labels = vec![
            "case MINUS_TWO:",
            "case -1:",
            "case 0: case FOUR:",
            "case 1 + 1:",
            "case THREE:",
            "default:",
        ];
        let could_break = std::mem::replace(&mut self.scope.can_break, true);
        for _ in 0..2 + self.below(2) {
            let position = self.below(labels.len() as u32);
            self.write(format!("{} {{", labels.remove(position as usize)));
            self.body();
            let close = self.pick(&["}", "} break;"]);
            self.write(close);
        }
        self.scope.can_break = could_break;
        self.write("}");
    }

    /// Each element of `totals` has one operation, so the order of the items does not matter.
    fn atomic(&mut self) {
        let call = self.pick(&[
            "ATOMIC_ADD(&totals[i % 4u]",
            "ATOMIC_ADD(totals",
            "ATOMIC_MIN(&totals[4]",
            "ATOMIC_MAX(totals + 5",
            "ATOMIC_OR(&totals[6]",
            "ATOMIC_AND(&totals[7]",
        ]);
        let value = self.varying(2);
        self.write(format!("{call}, {value});"));
    }
}
