//! The emitter: lowered IR in, C for gcc, clang, NVRTC, hiprtc or OpenCL out.
//!
//! It is the same for every target. Where they differ it writes a macro of the prelude.

mod entry;
mod expression;
mod fault;
mod forms;
mod function;
mod lines;
mod memory;
mod names;
mod parallel;
mod place;
mod statement;
mod target;
mod types;
mod variables;
mod workarounds;

use std::collections::BTreeSet;
use std::fmt::Write;

use indexmap::IndexSet;
use rustc_hash::{FxHashMap, FxHashSet};

pub use entry::entry_symbol;
pub(crate) use entry::{Entry, Spelling};
pub(crate) use names::escape;
pub use target::Target;
pub(crate) use target::{Dialect, NATIVE_PRELUDE};

use self::fault::{Faults, Item};
use self::forms::Part;
use self::names::Namer;
use self::types::viewed_records;
use crate::PrintFormat;
use crate::diagnostic::{LineMark, Location, Span};
use crate::files::Files;
use crate::ir::{FunctionId, Label, Number, Type, VariableId};
use crate::passes::{Frame, LoweredKernel, Passes, PrivateCopy};

/// Pointers, for code that has `SEPTUM_POINTER_INDICES` defined.
const POINTER_PRELUDE: &str = include_str!("../../prelude/pointers.h");

pub(crate) struct Emitter<'a> {
    passes: &'a Passes,
    files: &'a Files<'a>,
    line_marks: &'a [LineMark],
    dialect: Dialect,

    /// Types and tables, each after those that it uses.
    declarations: String,
    /// Helpers and kernels, each after those that it calls.
    definitions: String,
    records: FxHashMap<usize, String>,
    /// The records as which memory of another type is seen.
    viewed_records: FxHashSet<usize>,
    aliases: Vec<(Type, String)>,
    tables: FxHashMap<VariableId, String>,
    functions: FxHashMap<FunctionId, EmittedFunction>,
    uses_vectors: bool,
    /// The parts of the prelude that only some kernels need, in the order of first use.
    extra_preludes: IndexSet<&'static str>,
    /// The types that are loaded or stored in lanes.
    lane_accesses: BTreeSet<Number>,
    /// How many indices a pointer has room for, if there are pointers.
    pointer_indices: Option<usize>,

    function: FunctionState<'a>,
    /// That of the current statement.
    span: Span,
}

struct EmittedFunction {
    name: String,
    /// With those of its callees.
    statement_count: usize,
}

/// The helper or kernel that is being written.
#[derive(Default)]
struct FunctionState<'a> {
    frame: Option<&'a Frame>,
    text: String,
    depth: usize,
    /// What the vendor's compiler will take the next line for.
    next_location: Option<Location<'a>>,
    namer: Namer,
    names: FxHashMap<VariableId, String>,
    used_labels: FxHashSet<Label>,
    item: Item,
    can_fault: bool,
    faults: Faults,
    /// Set inside a widened loop.
    part: Option<Part>,
    /// The number of the next timed loop.
    next_trial: usize,
    copies: &'a [PrivateCopy],
    /// The span from which the kernel takes rows.
    counter: Option<VariableId>,
    prints: Vec<PrintFormat>,
}

impl<'a> Emitter<'a> {
    /// `kernels` are all that will be written.
    pub fn new(
        passes: &'a Passes,
        kernels: &[LoweredKernel],
        files: &'a Files<'a>,
        line_marks: &'a [LineMark],
        dialect: Dialect,
    ) -> Self {
        let kernels = kernels.iter().map(|kernel| &kernel.code);
        Self {
            passes,
            files,
            line_marks,
            dialect,
            declarations: String::new(),
            definitions: String::new(),
            records: FxHashMap::default(),
            viewed_records: viewed_records(kernels.chain(passes.functions.values())),
            aliases: Vec::new(),
            tables: FxHashMap::default(),
            functions: FxHashMap::default(),
            uses_vectors: false,
            extra_preludes: IndexSet::new(),
            lane_accesses: BTreeSet::new(),
            pointer_indices: None,
            function: FunctionState::default(),
            span: Span::NONE,
        }
    }

    /// The whole text, with the prelude.
    pub fn finish(self) -> String {
        let mut text = self.dialect.prelude();
        if self.uses_vectors {
            text += target::LANES_PRELUDE;
        }
        text.extend(self.extra_preludes);
        for number in self.lane_accesses {
            let _ = writeln!(text, "SEPTUM_LANE_MEMORY({})", number.name());
        }
        if let Some(count) = self.pointer_indices {
            let _ = write!(
                text,
                "#define SEPTUM_POINTER_INDICES {count}\n{POINTER_PRELUDE}"
            );
        }
        text + "\n" + &self.declarations + &self.definitions
    }
}
