//! Statements.

use super::Emitter;
use super::fault::Item;
use super::forms::Part;
use super::target::ROWS_PRELUDE;
use super::types::field_name;
use crate::ir::{
    AtomicOp, Block, Expr, FunctionId, Initial, Label, LaneAccess, LaneOp, Number, Place,
    PlaceKind, Range, Statement, StatementKind, Storage, Type, Unroll, VariableId, WarpOp,
    any_statement,
};
use crate::{PrintFormat, Target};

impl Emitter<'_> {
    pub(super) fn block(&mut self, block: &[Statement]) {
        let mut statements = block.iter().peekable();
        while let Some(statement) = statements.next() {
            self.span = statement.span;
            let StatementKind::Declare { variable, initial } = &statement.kind else {
                self.statement(statement);
                continue;
            };

            if self.is_shared(*variable) {
                self.clear_shared(*variable);
                let next = statements
                    .peek()
                    .map_or(&[][..], |next| next.declared_variables());
                if !next.iter().any(|id| self.is_shared(*id)) {
                    self.line("SEPTUM_BARRIER();");
                }
                continue;
            }
            // `T t = 0; t = value;` reads better as one statement.
            let merged = statements.next_if(|next| self.only_assigns(next, *variable, initial));
            let value = match (merged.map(|next| &next.kind), initial) {
                (Some(StatementKind::Assign { value, .. }), _) | (None, Initial::Value(value)) => {
                    Some(self.bare(value))
                }
                (
                    Some(StatementKind::Call {
                        function,
                        arguments,
                        ..
                    }),
                    _,
                ) => Some(self.helper_call(*function, arguments)),
                _ => None,
            };
            self.declare(*variable, value);
        }
    }

    fn is_shared(&self, id: VariableId) -> bool {
        self.passes.module.variable(id).storage == Storage::Shared
    }

    /// Whether `statement` gives a temporary that has just been declared its whole value.
    fn only_assigns(&self, statement: &Statement, id: VariableId, initial: &Initial) -> bool {
        let mut is_read = false;
        statement.walk_exprs(&mut |expr| is_read |= expr.place().and_then(Place::root) == Some(id));
        let assigned = match &statement.kind {
            StatementKind::Assign { target, .. } => target.as_variable(),
            StatementKind::Call { result, .. } => *result,
            _ => None,
        };
        assigned == Some(id) && !is_read && !matches!(initial, Initial::Value(_))
    }

    fn braces(&mut self, head: &str, body: &[Statement]) {
        self.open(head);
        self.block(body);
        self.close("");
    }

    fn statement(&mut self, statement: &Statement) {
        match &statement.kind {
            StatementKind::Declare { .. } => unreachable!("the block handles declarations"),
            StatementKind::Assign { target, value } => self.assign(target, value),
            StatementKind::If { condition, yes, no } => self.branch(condition, yes, no),
            StatementKind::Labelled { label, body } => {
                self.braces("", body);
                if self.function.used_labels.remove(label) {
                    self.line(&format!("{}:;", label_name(*label)));
                }
            }
            StatementKind::Break(label) => {
                self.function.used_labels.insert(*label);
                self.line(&format!("goto {};", label_name(*label)));
            }
            StatementKind::Loop {
                condition,
                body,
                unroll,
                ..
            } => {
                let hint = match unroll {
                    _ if condition.as_constant().is_some() => String::new(),
                    Unroll::Default => String::new(),
                    Unroll::Whole => "SEPTUM_UNROLL ".to_owned(),
                    Unroll::By(count) => format!("SEPTUM_UNROLL_BY({count}) "),
                };
                let head = format!("{hint}while ({})", self.bare(condition));
                self.braces(&head, body);
            }
            StatementKind::ForEachLane { lane, mask, body } => {
                self.for_each_lane(*lane, mask, body)
            }
            StatementKind::Parallel { range, body } => self.parallel(range, body),
            StatementKind::Phase { body, has_barrier } => self.phase(body, *has_barrier),
            StatementKind::Widened {
                groups,
                singles,
                is_timed,
            } => self.widened(groups, singles, *is_timed),
            StatementKind::BlockAny { result, value } => {
                let vote = self.call("SEPTUM_BLOCK_ANY", [value]);
                self.set(*result, &vote);
            }
            StatementKind::Warp {
                op,
                operands,
                result,
            } => {
                let name = match op {
                    WarpOp::Shuffle => "SEPTUM_SHUFFLE",
                    WarpOp::Ballot => "SEPTUM_BALLOT",
                };
                let call = self.call(name, operands);
                self.set(*result, &call);
            }
            StatementKind::Call {
                function,
                arguments,
                result,
            } => {
                let call = self.helper_call(*function, arguments);
                match result {
                    Some(result) => self.set(*result, &call),
                    None => self.line(&format!("{call};")),
                }
            }
            StatementKind::Return(value) => {
                let line = format!("return {};", self.bare(value));
                self.line(&line);
            }
            StatementKind::Atomic {
                op,
                target,
                operands,
                result,
            } => {
                self.atomic(*op, target, operands, *result);
            }
            StatementKind::Lanes(access) => self.lane_access(access),
            StatementKind::Prefetch { setup, element } => self.prefetch(setup, element),
            StatementKind::Fail { error, index } => {
                let index = self.bare(index);
                self.line(&format!(
                    "septum_fail(septum_status, septum_ticket, {error}u, {index});"
                ));
            }
            StatementKind::Fault {
                kind,
                index,
                length,
            } => self.fault(kind, index, length),
            StatementKind::Print { format, arguments } => self.print(format, arguments),
        }
    }

    fn helper_call(&mut self, function: FunctionId, arguments: &[Expr]) -> String {
        let name = self.function(function);
        let as_parameter = |argument: &Expr| {
            let value = self.bare(argument);
            self.kept(&argument.ty, value)
        };
        let arguments: Vec<String> = arguments.iter().map(as_parameter).collect();
        format!("{name}({})", arguments.join(", "))
    }

    fn set(&mut self, variable: VariableId, value: &str) {
        let name = self.variable(variable);
        let value = self.kept(&self.passes.module.variable(variable).ty, value.to_owned());
        self.line(&format!("{name} = {value};"));
    }

    /// Starts the life of a variable, with `value` or else with zeros.
    fn declare(&mut self, id: VariableId, value: Option<String>) {
        let ty = &self.passes.module.variable(id).ty;
        if self
            .function
            .frame
            .is_some_and(|frame| frame.hoisted.contains(&id))
        {
            let name = self.variable(id);
            return match value {
                Some(value) => self.set(id, &value),
                None => self.clear(&name, ty),
            };
        }
        let declaration = self.declaration(id, "");
        if value.is_none() && self.is_record_of_vectors(ty) {
            self.line(&format!("{declaration};"));
            let name = self.variable(id);
            return self.clear(&name, ty);
        }
        let value = value.map_or(self.zero(ty).to_owned(), |value| self.kept(ty, value));
        self.line(&format!("{declaration} = {value};"));
    }

    /// `dimension` is one more, which goes before those of the variable's type.
    pub(super) fn declaration(&mut self, id: VariableId, dimension: &str) -> String {
        let ty = &self.passes.module.variable(id).ty;
        let name = self.name(id) + dimension;
        let is_over_aligned = self
            .function
            .frame
            .is_some_and(|frame| frame.over_aligned.contains(&id));
        let alignment = if is_over_aligned {
            " __attribute__((aligned(8)))"
        } else {
            ""
        };
        self.declarator(ty, &name) + alignment
    }

    pub(super) fn zero(&self, ty: &Type) -> &'static str {
        if ty.number().is_some() && !self.is_vector(ty) {
            "0"
        } else {
            "{0}"
        }
    }

    /// gcc would clear such a struct as memory, and then not keep it in registers.
    fn is_record_of_vectors(&self, ty: &Type) -> bool {
        const MAX_VECTORS: u64 = 32;
        let lanes = self.dialect.lanes;
        let is_small = ty.size_bytes(lanes) <= MAX_VECTORS * Type::MASK.size_bytes(lanes);
        matches!(ty, Type::Record(_)) && ty.has_lanes() && lanes > 1 && is_small
    }

    fn clear(&mut self, place: &str, ty: &Type) {
        if self.is_record_of_vectors(ty) {
            for (position, field) in ty.fields().iter().enumerate() {
                self.clear(
                    &format!("{place}.{}", field_name(ty.fields(), position)),
                    &field.ty,
                );
            }
            return;
        }
        if let Type::Array { element, len } = ty {
            let index = self.function.namer.fresh(None);
            self.open(&format!(
                "for (u32 {index} = 0u; {index} < {len}u; {index}++)"
            ));
            self.clear(&format!("{place}[{index}]"), element);
            return self.close("");
        }
        let zero = self.declarator(ty, "zero");
        self.line(&format!(
            "{{ {zero} = {}; {place} = zero; }}",
            self.zero(ty)
        ));
    }

    fn clear_shared(&mut self, id: VariableId) {
        let size_bytes = self
            .passes
            .module
            .variable(id)
            .ty
            .size_bytes(self.dialect.lanes);
        let name = self.name(id);
        self.line(&format!("SEPTUM_CLEAR_SHARED({name}, {size_bytes}u);"));
    }

    fn assign(&mut self, target: &Place, value: &Expr) {
        let value = match &target.kind {
            PlaceKind::Lane { lanes, .. }
                if lanes.ty == Type::MASK && self.is_vector(&lanes.ty) =>
            {
                format!("-(i32){}", self.expr(value))
            }
            _ => self.bare(value),
        };
        let value = self.kept(&target.ty, value);
        let target = self.place(target);
        self.line(&format!("{target} = {value};"));
    }

    fn branch(&mut self, condition: &Expr, yes: &Block, no: &Block) {
        // Only a fault, or the slow way to access lanes, is known to be rare.
        let is_lanes = |block: &Block| {
            matches!(
                block[..],
                [Statement {
                    kind: StatementKind::Lanes(_),
                    ..
                }]
            )
        };
        let is_fault = |block: &Block| block.first().is_some_and(Statement::is_fault);
        let head = if is_fault(no) || is_lanes(yes) {
            format!("if (SEPTUM_LIKELY({}))", self.bare(condition))
        } else if is_fault(yes) {
            format!("if (!SEPTUM_LIKELY(!{}))", self.expr(condition))
        } else {
            format!("if ({})", self.bare(condition))
        };

        self.open(&head);
        self.block(yes);
        if !no.is_empty() {
            self.close(" else {");
            self.function.depth += 1;
            self.block(no);
        }
        self.close("");
    }

    fn for_each_lane(&mut self, lane: VariableId, mask: &Expr, body: &Block) {
        let lane = self.name(lane);
        let head = match mask.as_constant() {
            Some(1) if self.is_vector(&mask.ty) => format!("SEPTUM_ALL_LANES({lane})"),
            _ => format!("SEPTUM_EACH_LANE({lane}, {})", self.bare(mask)),
        };
        let outer = self.function.item.clone();
        if outer.is_first_of_lanes {
            self.function.item = Item {
                text: format!("{} + {lane}", outer.text),
                is_first_of_lanes: false,
                ..outer.clone()
            };
        }
        self.braces(&head, body);
        self.function.item = outer;
    }

    fn parallel(&mut self, range: &Range, body: &Block) {
        let indices: Vec<String> = range.indices().iter().map(|&id| self.name(id)).collect();
        let counts: Vec<String> = range
            .counts()
            .iter()
            .map(|count| self.expr(count))
            .collect();
        let index = &indices[0];
        let count = &counts[0];
        let (head, text) = match range {
            Range::Items { .. } => (
                format!("SEPTUM_LOOP(u32, {index}, {count}, 1u)"),
                index.clone(),
            ),
            Range::Lanes { .. } => (
                format!("SEPTUM_LOOP(u32, {index}, {count}, SEPTUM_LANES)"),
                index.clone(),
            ),
            Range::Blocks { .. } => (
                format!("SEPTUM_BLOCK_LOOP({index}, {count})"),
                format!("{index} * septum_block_size"),
            ),
            Range::Grid { .. } => (
                format!(
                    "SEPTUM_GRID_LOOP({}, {})",
                    indices.join(", "),
                    counts.join(", ")
                ),
                format!(
                    "{index} + {count} * ({} + {} * {})",
                    indices[1], counts[1], indices[2]
                ),
            ),
        };

        if let Some(part) = self.function.part {
            let item = Item::new(text, part == Part::Groups);
            return self.items(&self.stretch_loop(part, index), item, body);
        }

        let has_lanes = matches!(range, Range::Lanes { .. }) && self.dialect.lanes > 1;
        let item = Item::new(text, has_lanes);
        self.function.faults.loop_number += 1;
        self.items(&head, item, body);
        self.function.faults.loop_number += 1;

        let is_of_threads = !matches!(range, Range::Blocks { .. });
        self.function.faults.is_unshared |=
            is_of_threads && any_statement(body, &Statement::is_fault);
    }

    fn phase(&mut self, body: &Block, has_barrier: bool) {
        let text = format!("{} + septum_thread", self.function.item.text);
        if let Some(part) = self.function.part {
            let item = Item::new(text, part == Part::Groups);
            return self.items(&self.stretch_loop(part, "septum_thread"), item, body);
        }

        if !body.is_empty() {
            self.items("SEPTUM_THREADS", Item::new(text, false), body);
        }
        let is_unshared = std::mem::take(&mut self.function.faults.is_unshared);
        if is_unshared || any_statement(body, &Statement::is_fault) {
            self.line("SEPTUM_BARRIER_WITH_FAULTS();");
        } else if has_barrier {
            self.line("SEPTUM_BARRIER();");
        }
    }

    fn atomic(&mut self, op: AtomicOp, target: &Place, operands: &[Expr], result: VariableId) {
        let is_shared = target.root().is_some_and(|id| self.is_shared(id));
        let name = match op {
            _ if target.ty.is_integer() => op.name(),
            _ if is_shared => "add_shared_f32",
            _ => "add_f32",
        };
        let mut arguments = vec![format!("&{}", self.place(target))];
        // OpenCL picks the function by the exact type of each argument.
        arguments.extend(
            operands
                .iter()
                .map(|operand| format!("({}){}", operand.ty, self.expr(operand))),
        );
        let arguments = arguments.join(", ");
        if let Some(span) = self.copied_span(target) {
            return self.line(&format!("SEPTUM_GATHER({span}, {name}, {arguments});"));
        }

        if let Some(counter) = self
            .function
            .counter
            .filter(|&id| target.root() == Some(id))
        {
            self.extra_preludes.insert(ROWS_PRELUDE);
            let call = format!(
                "SEPTUM_TAKE_ROWS({}, {}u, {}, {arguments})",
                self.name(counter),
                self.function.faults.loop_key(),
                self.function.item.text
            );
            return self.set(result, &call);
        }

        // One thread of the machine runs a whole block. The checking backend must see each atomic.
        let is_plain = is_shared && self.dialect.lanes > 1;
        let kind = if is_plain { "plain" } else { "atomic" };
        let call = format!("septum_{kind}_{name}({arguments})");
        match op {
            AtomicOp::Store => self.line(&format!("{call};")),
            _ => self.set(result, &call),
        }
    }

    fn lane_access(&mut self, access: &LaneAccess) {
        let number = access.first.ty.number().expect("lanes hold numbers");
        self.lane_accesses.insert(number);
        let first = self.place(&access.first);
        let mask = self.bare(&access.mask);
        let call = |name: &str, operand: Option<String>| {
            let operand = operand.map(|operand| operand + ", ").unwrap_or_default();
            format!("septum_{name}_{}(&{first}, {operand}{mask})", number.name())
        };
        match &access.op {
            LaneOp::Load { result } if access.mask.as_constant() == Some(1) => {
                self.set(
                    *result,
                    &format!("SEPTUM_LOAD_ALL({}, &{first})", number.name()),
                );
            }
            LaneOp::Load { result } => self.set(*result, &call("load", None)),
            LaneOp::Gather { indices, result } => {
                let call = call("gather", Some(self.bare(indices)));
                self.set(*result, &call);
            }
            LaneOp::Store { value } | LaneOp::Compress { value } => {
                let name = if matches!(access.op, LaneOp::Store { .. }) {
                    "store"
                } else {
                    "compress"
                };
                let call = call(name, Some(self.bare(value)));
                self.line(&format!("{call};"));
            }
        }
    }

    fn prefetch(&mut self, setup: &Block, element: &Place) {
        let is_of_span = |id| {
            matches!(
                self.passes.module.variable(id).storage,
                Storage::Span { .. }
            )
        };
        if let PlaceKind::Index { array, index } = &element.kind
            && element.root().is_some_and(is_of_span)
            && self.dialect.target == Target::Cpu
            && !self.dialect.is_instrumented
        {
            self.open("");
            self.block(setup);
            let line = format!(
                "SEPTUM_PREFETCH({}, {});",
                self.place(array),
                self.bare(index)
            );
            self.line(&line);
            self.close("");
        }
    }

    fn print(&mut self, format: &PrintFormat, arguments: &[Expr]) {
        let number = self.function.prints.len();
        self.function.prints.push(format.clone());
        let item = self.function.item.text.clone();

        // The first of two launches has printed already.
        self.open(match self.function.counter {
            Some(_) => "if (septum_row_pass != SEPTUM_PLACE_ROWS)",
            None => "",
        });
        self.line(&format!(
            "u32 septum_line = septum_print(septum_log, {item}, {number}u);"
        ));
        for (position, argument) in arguments.iter().enumerate() {
            let bits = match argument.number() {
                Number::I64 => argument.clone().convert(Number::U64),
                _ => argument.clone().convert(Number::F64).bitcast(Number::U64),
            };
            let bits = self.bare(&bits);
            self.line(&format!(
                "if (septum_line) septum_log[septum_line + {position}u] = {bits};"
            ));
        }
        self.close("");
    }
}

fn label_name(label: Label) -> String {
    format!("end{}", label.0)
}
