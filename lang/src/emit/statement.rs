//! Statements.

use super::Emitter;
use crate::PrintFormat;
use crate::ir::{
    Block, Expr, FunctionId, Initial, Label, Number, Place, PlaceKind, Statement, StatementKind,
    Type, Unroll, VariableId, WarpOp,
};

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

    pub(super) fn braces(&mut self, head: &str, body: &[Statement]) {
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
