//! Whole kernels and helpers, and what the host is told of a kernel's code.

use std::fmt::Write;

use rustc_hash::FxHashSet;

use super::entry::{Entry, Spelling};
use super::types::name_suffix;
use super::{EmittedFunction, Emitter, FunctionState};
use crate::diagnostic::{Location, Result, Span, error};
use crate::ir::{
    FunctionId, Kernel, Statement, StatementKind, Type, VariableId, any_statement,
    for_each_statement,
};
use crate::passes::{Decision, Frame, Lowered, LoweredKernel};
use crate::{CodeInfo, LoopForm, LoopInfo, ParamKind, Translation, abi, limits};

/// A helper that has more statements than this, with those that it calls, may stay a call.
const MAX_INLINED_STATEMENTS: usize = 400;

impl<'a> Emitter<'a> {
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
        let name = format!("septum_f{}{}", id.0, name_suffix(Some(&function.name)));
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
}
