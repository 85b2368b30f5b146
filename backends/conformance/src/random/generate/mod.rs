//! Writes random kernels as C text. A kernel depends only on its seed and its dialect.
//!
//! Every kernel has one result, whatever the order of its items and the number of lanes:
//!
//! - An item writes only its own element of `out` and its own row of `rows`. Atomics commute, and
//!   their results are not used.
//! - A float reaches an integer's bits only through `stable_f32` or `stable_f64`, which hide NaNs.
//! - Indices are in range and divisors are not zero, by construction. The exception is a *risk*: a
//!   place that is slightly wrong on purpose, so that it faults for some values.
//!
//! Each variable is mixed into the item's `hash` where its scope ends, so little code is dead.

mod blocks;
mod declarations;
mod expressions;
mod guards;
mod helpers;
mod indices;
mod items;
mod lanes;
mod numbers;
mod pointers;
mod scope;
mod statements;

use rand::{Rng, SeedableRng};
use rand_pcg::Pcg64;

use self::declarations::Record;
use self::helpers::Helper;
use self::scope::Scope;
use super::inputs::SIGNATURE;

/// The share of kernels that may take a risk. Not every risk leads to a fault.
const RISKY_KERNELS: f64 = 0.18;
/// The chance that a place is made wrong, while its kernel has a risk left.
const RISKY_PLACES: f64 = 0.25;

/// How much of the language a kernel may use.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Dialect {
    /// All of it, with what C leaves open and septum defines.
    Septum,
    /// Only what C defines, given that signed numbers wrap. It has no faults, lanes or blocks.
    PlainC,
}

/// The kind of a kernel's parallel loop, which decides how it is launched.
#[derive(Debug, Clone, Copy)]
pub(super) enum Shape {
    Items,
    Plane,
    Blocks {
        block_size: u32,
        /// The launch may have fewer blocks than the loop, so that one block follows another.
        launched: usize,
    },
}

#[derive(Debug, Clone)]
pub(super) struct RandomKernel {
    pub seed: u64,
    pub name: String,
    pub shape: Shape,
    /// The kernel with its own types, tables and helpers. It has one statement to a line.
    pub text: String,
}

impl RandomKernel {
    pub fn new(seed: u64, dialect: Dialect) -> Self {
        let mut generator = Generator::new(seed, dialect);
        let shape = match (dialect, generator.below(10)) {
            (Dialect::Septum, 0 | 1) => generator.lanes_kernel(),
            (Dialect::Septum, 2 | 3) => generator.block_kernel(),
            _ => generator.item_kernel(),
        };
        Self {
            seed,
            name: generator.kernel_name,
            shape,
            text: generator.text,
        }
    }
}

/// What every source starts with.
const PRELUDE: &str = "\
#include <septum.h>
enum { MINUS_TWO = -2, MINUS_ONE, THREE = 3, FOUR, SIXTEEN = 1 << FOUR };
typedef union { u32 word; f32 real; u8 bytes[4]; i16 halves[2]; } Bits;
static u64 mix(u64 hash, u64 value) {
    hash = (hash ^ value) * 0x9e3779b97f4a7c15u;
    return hash ^ hash >> 29;
}
static void bump(u32 *counter, u32 step) { *counter += step; }
";

const SEPTUM_PRELUDE: &str = "\
static f32 stable_f32(f32 x) { return x != x ? 1.5f : x; }
static f64 stable_f64(f64 x) { return x != x ? 1.5 : x; }
";

/// gcc loses the sign of some zeros, so these hide that too. `tame` fits any integer type.
const PLAIN_C_PRELUDE: &str = "\
static f32 stable_f32(f32 x) { return x != x ? 1.5f : x == 0 ? 2.5f : x; }
static f64 stable_f64(f64 x) { return x != x ? 1.5 : x == 0 ? 2.5 : x; }
static f64 tame(f64 x) { return x > 0 && x < 127 ? x : 3.5; }
";

/// A source with these kernels, which are all in `dialect`.
pub(super) fn source_text(kernels: &[RandomKernel], dialect: Dialect) -> String {
    let mut text = PRELUDE.to_owned();
    text += match dialect {
        Dialect::Septum => SEPTUM_PRELUDE,
        Dialect::PlainC => PLAIN_C_PRELUDE,
    };
    text.extend(kernels.iter().map(|kernel| kernel.text.as_str()));
    text
}

/// The state of writing one kernel. Each file beside this one adds the methods for its topic.
struct Generator {
    random: Pcg64,
    dialect: Dialect,
    kernel_name: String,
    text: String,
    indent: usize,
    name_count: u32,
    scope: Scope,
    /// The kernel's own struct type.
    record: Record,
    helpers: Vec<Helper>,
    risks_left: u32,
    statements_left: u32,
    /// Each call may be inlined, so their number bounds the time to compile.
    calls_left: u32,
}

impl Generator {
    fn new(seed: u64, dialect: Dialect) -> Self {
        let mut random = Pcg64::seed_from_u64(seed);
        let is_risky = dialect == Dialect::Septum && random.random_bool(RISKY_KERNELS);
        Self {
            random,
            dialect,
            kernel_name: format!("k{seed}"),
            text: String::new(),
            indent: 0,
            name_count: 0,
            scope: Scope::default(),
            record: Record::default(),
            helpers: Vec::new(),
            risks_left: is_risky.into(),
            statements_left: 0,
            calls_left: 3,
        }
    }

    fn is_plain_c(&self) -> bool {
        self.dialect == Dialect::PlainC
    }

    fn below(&mut self, limit: u32) -> u32 {
        self.random.random_range(0..limit)
    }

    fn one_in(&mut self, count: u32) -> bool {
        self.below(count) == 0
    }

    fn pick<T: Clone>(&mut self, choices: &[T]) -> T {
        choices[self.below(choices.len() as u32) as usize].clone()
    }

    /// One of the `choices` that pass `test`, if any does.
    fn pick_where<T: Clone>(&mut self, choices: &[T], test: impl Fn(&T) -> bool) -> Option<T> {
        let passing: Vec<&T> = choices.iter().filter(|choice| test(choice)).collect();
        (!passing.is_empty()).then(|| self.pick(&passing).clone())
    }

    /// Whether the place that is being written is to be wrong.
    fn take_risk(&mut self) -> bool {
        let is_taken = self.risks_left > 0 && self.random.random_bool(RISKY_PLACES);
        self.risks_left -= u32::from(is_taken);
        is_taken
    }

    /// Writes code that cannot fault.
    fn without_risks(&mut self, write: impl FnOnce(&mut Self)) {
        let risks_left = std::mem::take(&mut self.risks_left);
        write(self);
        self.risks_left = risks_left;
    }

    fn local_name(&mut self, stem: &str) -> String {
        self.name_count += 1;
        format!("{stem}{}", self.name_count)
    }

    /// A name for file scope, which no other kernel of the source has.
    fn global_name(&mut self, stem: &str) -> String {
        let name = self.local_name(stem);
        format!("{}_{name}", self.kernel_name)
    }

    /// Adds one or more lines, and indents them by their braces.
    fn write(&mut self, lines: impl AsRef<str>) {
        for line in lines.as_ref().lines().map(str::trim) {
            self.indent -= usize::from(line.starts_with('}'));
            self.text += &"    ".repeat(self.indent);
            self.text += line;
            self.text.push('\n');
            self.indent += usize::from(line.ends_with('{'));
        }
    }

    /// Opens the kernel's body. `first_items` go before the parameters that all kernels have.
    fn open_kernel(&mut self, first_items: &str) {
        let name = &self.kernel_name;
        self.write(format!("KERNEL({name}, {first_items}{SIGNATURE}) {{"));
    }
}
