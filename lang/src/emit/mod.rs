//! The emitter: lowered IR in, C for gcc, clang, NVRTC, hiprtc or OpenCL out.
//!
//! It is the same for every target. Where they differ it writes a macro of the prelude.

mod entry;
mod expression;
mod fault;
mod forms;
mod names;
mod statement;
mod target;
mod types;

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
use crate::diagnostic::{LineMark, Location, Result, Span, error, locate};
use crate::files::Files;
use crate::ir::{
    FunctionId, Kernel, Label, Number, PlaceKind, Statement, StatementKind, Type, VariableId,
    any_statement, for_each_statement,
};
use crate::passes::{Decision, Frame, Lowered, LoweredKernel, Passes, PrivateCopy};
use crate::{CodeInfo, LoopForm, LoopInfo, ParamKind, PrintFormat, Translation, abi, limits};

/// A helper that has more statements than this, with those that it calls, may stay a call.
const MAX_INLINED_STATEMENTS: usize = 400;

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

    pub fn kernel(
        &mut self,
        kernel: &Kernel,
        lowered: &'a LoweredKernel,
        translation: &Translation<'_>,
    ) -> Result<CodeInfo> {
        let Lowered { body, frame } = &lowered.code;
        let descriptor = &kernel.descriptor;
        let can_fault = any_statement(body, &Statement::is_fault);
        let forms = || lowered.decisions.iter().map(|decision| decision.form);
        let has_forms = forms().any(|form| form != LoopForm::Scalar);
        let timed_loops = forms().filter(|form| *form == LoopForm::Timed).count();
        self.start_function(frame, kernel.span);
        self.function.can_fault = can_fault;
        self.function.copies = &lowered.copies;
        self.function.counter = lowered.counter;

        let mut written = FxHashSet::default();
        for_each_statement(body, &mut |statement| {
            statement.written_variables(&mut |id| {
                written.insert(id);
            })
        });
        let spelling = |id: &VariableId| Spelling {
            name: self.name(*id),
            ty: self.type_name(self.passes.module.variable(*id).ty.innermost()),
            is_written: written.contains(id),
        };
        let entry = Entry {
            kernel: descriptor,
            translation,
            spellings: kernel.params.iter().map(spelling).collect(),
            has_log: any_statement(body, &|s| matches!(s.kind, StatementKind::Print { .. })),
            has_forms,
            has_counter: lowered.counter.is_some(),
        };
        let _ = writeln!(
            self.function.text,
            "\n#line 1 \"septum/entry\"\n{}",
            entry.open()
        );
        self.function.depth = 1;

        if can_fault {
            self.line("SeptumFault septum_fault = {0};");
        }
        self.top_variables(frame, descriptor.block_size.unwrap_or(abi::MAX_BLOCK_SIZE));
        self.load_trials(timed_loops);
        lowered.copies.iter().for_each(|copy| self.start_copy(copy));
        self.block(body);
        self.span = kernel.span;
        lowered
            .copies
            .iter()
            .for_each(|copy| self.finish_copy(copy));
        self.store_trials(timed_loops);
        if can_fault {
            self.report_fault();
        }
        self.close("");

        let FunctionState {
            text,
            faults,
            prints,
            ..
        } = std::mem::take(&mut self.function);
        self.definitions += &text;
        if faults.checks.len() > limits::SITES {
            let message = format!(
                "a kernel has at most {} places that may fail",
                limits::SITES
            );
            return Err(error(kernel.span, message));
        }
        let uniforms = descriptor
            .params
            .iter()
            .filter(|param| param.kind == ParamKind::Uniform);
        let authors_name = |id: &VariableId| {
            let name = self.passes.module.variable(*id).name.as_deref();
            name.unwrap_or_default().to_owned()
        };
        Ok(CodeInfo {
            is_checked: !descriptor.is_unchecked,
            is_native: false,
            sites: faults.checks.into_iter().map(|check| check.site).collect(),
            prints,
            shared_bytes: frame.shared_bytes as usize,
            private_bytes: frame.private_bytes as usize,
            per_thread_bytes: frame.per_thread_bytes as usize,
            constant_args: uniforms.count() + usize::from(frame.has_tables),
            loops: Vec::from_iter(lowered.decisions.iter().map(|d| self.loop_info(d))),
            counter: lowered.counter.as_ref().map(authors_name),
            contended_spans: lowered.contended.iter().map(authors_name).collect(),
        })
    }

    fn loop_info(&self, decision: &Decision) -> LoopInfo {
        let Location { file, line } = self.locate(decision.span);
        LoopInfo {
            file: file.to_owned(),
            line,
            form: decision.form,
            reason: decision.reason.to_owned(),
        }
    }

    /// What is in no file counts as line 0 of the main one.
    fn locate(&self, span: Span) -> Location<'a> {
        locate(self.files, self.line_marks, span).unwrap_or(Location {
            file: self.files.main().name,
            line: 0,
        })
    }

    /// The name of a helper that stays a function. It is written when it is first needed.
    pub fn function(&mut self, id: FunctionId) -> String {
        if let Some(emitted) = self.functions.get(&id) {
            return emitted.name.clone();
        }
        let module = &self.passes.module;
        let function = &module.functions[id.0];
        let Lowered { body, frame } = &self.passes.functions[&id];

        let mut statement_count: usize = 0;
        for_each_statement(body, &mut |statement| {
            if let StatementKind::Call {
                function: callee, ..
            } = statement.kind
            {
                self.function(callee);
                statement_count =
                    statement_count.saturating_add(self.functions[&callee].statement_count);
            }
            statement_count = statement_count.saturating_add(1);
        });

        let caller = std::mem::take(&mut self.function);
        let callers_span = self.span;
        self.start_function(frame, function.span);
        let name = format!(
            "septum_f{}{}",
            id.0,
            types::name_suffix(Some(&function.name))
        );
        let result = function
            .result
            .map_or(Type::Void, |result| module.variable(result).ty.clone());
        let params: Vec<String> = function
            .params
            .iter()
            .map(|&param| self.declaration(param, ""))
            .collect();
        let params = if params.is_empty() {
            "void".to_owned()
        } else {
            params.join(", ")
        };
        let linkage = if statement_count <= MAX_INLINED_STATEMENTS {
            "SEPTUM_INLINE"
        } else {
            "SEPTUM_FUNCTION"
        };

        self.function.text += "\n#line 1 \"septum/library\"\n";
        let head = format!("{linkage} {} {name}({params})", self.type_name(&result));
        self.open(&head);
        self.top_variables(frame, 1);
        self.block(body);
        self.close("");

        self.definitions += &std::mem::replace(&mut self.function, caller).text;
        self.span = callers_span;
        self.functions.insert(
            id,
            EmittedFunction {
                name: name.clone(),
                statement_count,
            },
        );
        name
    }

    fn start_function(&mut self, frame: &'a Frame, span: Span) {
        self.function = FunctionState {
            frame: Some(frame),
            ..FunctionState::default()
        };
        self.span = span;
    }

    /// Declares the shared arrays, and the variables that outlive their blocks.
    fn top_variables(&mut self, frame: &Frame, most_threads: u32) {
        for &id in &frame.shared {
            let variable = self.passes.module.variable(id);
            let Type::Array { element, len } = &variable.ty else {
                unreachable!("`SHARED` declares an array");
            };
            let label = escape(variable.name.as_deref().unwrap_or_default());
            let line = format!(
                "SEPTUM_SHARED({}, {}, {len}u, \"{label}\");",
                self.element_name(element),
                self.name(id)
            );
            self.line(&line);
        }
        if !frame.per_thread.is_empty() && self.dialect.target.loops_over_threads() {
            // Outside phases, it is the first thread that takes the items of a loop.
            self.unmarked_line("const u32 septum_thread __attribute__((unused)) = 0u;");
        }
        for &id in &frame.hoisted {
            let line = if self.is_array_of_threads(id) {
                format!("{};", self.declaration(id, &format!("[{most_threads}]")))
            } else {
                format!(
                    "{} = {};",
                    self.declaration(id, ""),
                    self.zero(&self.passes.module.variable(id).ty)
                )
            };
            self.line(&line);
        }
    }

    fn is_array_of_threads(&self, id: VariableId) -> bool {
        let is_per_thread = self
            .function
            .frame
            .is_some_and(|frame| frame.per_thread.contains(&id));
        is_per_thread && self.dialect.target.loops_over_threads()
    }

    fn name(&mut self, id: VariableId) -> String {
        let FunctionState { names, namer, .. } = &mut self.function;
        let fresh = || namer.fresh(self.passes.module.variable(id).name.as_deref());
        names.entry(id).or_insert_with(fresh).clone()
    }

    /// Writes a line of the current statement, so that a debugger shows the author's line for it.
    fn line(&mut self, line: &str) {
        let location = locate(self.files, self.line_marks, self.span);
        let function = &mut self.function;
        if let Some(Location { file, line }) =
            location.filter(|_| location != function.next_location)
        {
            let _ = match function.next_location {
                Some(next) if next.file == file => {
                    writeln!(function.text, "#line {}", line.clamp(1, i32::MAX as u32))
                }
                _ => writeln!(
                    function.text,
                    "#line {} \"{}\"",
                    line.clamp(1, i32::MAX as u32),
                    escape(file)
                ),
            };
            function.next_location = location;
        }
        self.unmarked_line(line);
    }

    fn unmarked_line(&mut self, line: &str) {
        let function = &mut self.function;
        function
            .text
            .extend(std::iter::repeat_n("    ", function.depth));
        function.text.extend([line, "\n"]);
        if let Some(next) = &mut function.next_location {
            next.line = next.line.saturating_add(1);
        }
    }

    fn open(&mut self, head: &str) {
        match head {
            "" => self.unmarked_line("{"),
            _ => self.line(&format!("{head} {{")),
        }
        self.function.depth += 1;
    }

    fn close(&mut self, tail: &str) {
        self.function.depth -= 1;
        self.unmarked_line(&format!("}}{tail}"));
    }
}

fn viewed_records<'l>(bodies: impl Iterator<Item = &'l Lowered>) -> FxHashSet<usize> {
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
