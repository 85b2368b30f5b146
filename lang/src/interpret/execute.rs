//! Statements and control flow, for one thread alone or for a block in lockstep.

use super::memory::{Address, size_bytes};
use super::{Fault, Machine, Raised, Stop};
use crate::ir::{
    self, AtomicOp, BinaryOp, Expr, Function, Initial, Label, Place, Statement, StatementKind,
    Type, VariableId,
};

/// Where control goes after a statement.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Flow {
    Next,
    Break(Label),
}

/// What ends a statement early.
pub(super) enum Interrupt {
    /// A fault of this very statement.
    Fault(Fault),
    /// One of a statement inside it.
    Stop(Stop),
}

impl From<Fault> for Interrupt {
    fn from(fault: Fault) -> Self {
        Self::Fault(fault)
    }
}

impl From<Stop> for Interrupt {
    fn from(stop: Stop) -> Self {
        Self::Stop(stop)
    }
}

impl Machine<'_> {
    pub(super) fn run_block(&mut self, block: &[Statement]) -> Result<Flow, Stop> {
        for statement in block {
            let flow = if self.threads.len() > 1 && !self.needs_lockstep(statement) {
                self.run_in_each_thread(statement)?
            } else {
                self.run_statement(statement)?
            };
            if flow != Flow::Next {
                return Ok(flow);
            }
        }
        Ok(Flow::Next)
    }

    pub(super) fn run_statement(&mut self, statement: &Statement) -> Result<Flow, Stop> {
        let result = self.execute(&statement.kind);
        result.map_err(|interrupt| match interrupt {
            Interrupt::Stop(stop) => stop,
            Interrupt::Fault(fault) => Stop::Fault {
                kind: fault.kind,
                span: statement.span,
                item: self.item,
                index: fault.index,
                length: fault.length,
            },
        })
    }

    fn execute(&mut self, kind: &StatementKind) -> Result<Flow, Interrupt> {
        match kind {
            StatementKind::Return(_) | StatementKind::Widened { .. } => {
                unreachable!("only a pass makes it")
            }
            StatementKind::Declare { variable, initial } => match initial {
                Initial::Zero | Initial::Assigned => self.memory.zero(self.thread(), *variable),
                Initial::Value(value) => self.store(Address::of(*variable), value)?,
            },
            StatementKind::Assign { target, value } => {
                let address = self.target(target)?;
                self.store(address, value)?;
            }
            StatementKind::If { condition, yes, no } => {
                let branch = if self.holds(condition)? { yes } else { no };
                return Ok(self.run_block(branch)?);
            }
            StatementKind::Labelled { label, body } => {
                let flow = self.run_block(body)?;
                for thread in self.threads.clone() {
                    self.has_left[thread as usize].take_if(|left| left == label);
                }
                if flow != Flow::Break(*label) {
                    return Ok(flow);
                }
            }
            StatementKind::Break(label) => return Ok(Flow::Break(*label)),
            StatementKind::Loop {
                condition, body, ..
            } => {
                while self.holds(condition)? {
                    let flow = self.run_block(body)?;
                    if flow != Flow::Next {
                        return Ok(flow);
                    }
                }
            }
            StatementKind::ForEachLane { lane, mask, body } => {
                if self.holds(mask)? {
                    self.set(*lane, 0);
                    return Ok(self.run_block(body)?);
                }
            }
            StatementKind::Parallel { range, body } => self.run_parallel(range, body)?,
            StatementKind::Phase { body, .. } => self.run_phase(body)?,
            StatementKind::BlockAny { result, value } => self.vote(*result, value)?,
            StatementKind::Warp { .. } => unreachable!("the interpreter's target has no warps"),
            StatementKind::Call {
                function,
                arguments,
                result,
            } => self.call(&self.module.functions[function.0], arguments, *result)?,
            StatementKind::Atomic {
                op,
                target,
                operands,
                result,
            } => {
                let before = self.atomic(*op, target, operands)?;
                self.set(*result, before);
            }
            StatementKind::Lanes(access) => return Ok(self.run_block(&access.by_lane)?),
            StatementKind::Prefetch { .. } | StatementKind::Print { .. } => {}
            StatementKind::Fail { error, index } => {
                let raised = Raised {
                    index: self.integer(index)? as u32,
                    error: *error,
                };
                let lowest = self.lowest_raised.get_or_insert(raised);
                *lowest = raised.min(*lowest);
            }
            StatementKind::Fault {
                kind,
                index,
                length,
            } => {
                return Err(Interrupt::Fault(Fault {
                    kind: kind.clone(),
                    index: self.integer(index)?,
                    length: self.evaluate(length)? as u32,
                }));
            }
        }
        Ok(Flow::Next)
    }

    /// Stores a value of any type.
    fn store(&mut self, address: Address, value: &Expr) -> Result<(), Fault> {
        let len = size_bytes(&value.ty);
        if matches!(value.ty, Type::Array { .. } | Type::Record(_)) {
            let place = value.as_place().expect("only a load gives an aggregate");
            let source = self.source(place)?;
            self.copy(source, address, len);
        } else {
            let bytes = self.evaluate(value)?.to_le_bytes();
            self.memory.write(self.thread(), address, &bytes[..len]);
        }
        Ok(())
    }

    fn copy(&mut self, from: Address, to: Address, len: usize) {
        let bytes = self.memory.read(self.thread(), from, len).to_vec();
        self.memory.write(self.thread(), to, &bytes);
    }

    /// Gives a variable of a number type these bits, in each of the current threads.
    pub(super) fn set(&mut self, variable: VariableId, bits: u64) {
        let bytes = &bits.to_le_bytes()[..self.memory.variable_bytes(variable)];
        for thread in self.threads.clone() {
            self.memory.write(thread, Address::of(variable), bytes);
        }
    }

    fn call(
        &mut self,
        function: &Function,
        arguments: &[Expr],
        result: Option<VariableId>,
    ) -> Result<(), Interrupt> {
        self.for_each_thread(|machine| {
            let mut bindings = function.params.iter().zip(arguments);
            bindings.try_for_each(|(&param, value)| machine.store(Address::of(param), value))
        })?;

        self.run_block(&function.body)?;

        let Some((from, to)) = function.result.zip(result) else {
            return Ok(());
        };
        let len = self.memory.variable_bytes(from);
        self.for_each_thread(|machine| {
            machine.copy(Address::of(from), Address::of(to), len);
            Ok(())
        })
    }

    /// Gives the bits of the statement's result.
    fn atomic(&mut self, op: AtomicOp, target: &Place, operands: &[Expr]) -> Result<u64, Fault> {
        let address = match op {
            AtomicOp::Load => self.source(target)?,
            _ => self.target(target)?,
        };
        let before = self.memory.read_bits(self.thread(), address, &target.ty);
        let Some(last_operand) = operands.last() else {
            return Ok(before);
        };

        let value = self.evaluate(last_operand)?;
        let combine = |op| ir::binary(op, last_operand.number(), before, value);
        let after = match op {
            AtomicOp::Add => combine(BinaryOp::Add),
            AtomicOp::Min => combine(BinaryOp::Min),
            AtomicOp::Max => combine(BinaryOp::Max),
            AtomicOp::And => combine(BinaryOp::And),
            AtomicOp::Or => combine(BinaryOp::Or),
            AtomicOp::Exchange | AtomicOp::Store => value,
            AtomicOp::CompareExchange if self.evaluate(&operands[0])? == before => value,
            AtomicOp::CompareExchange | AtomicOp::Load => before,
        };
        let bytes = &after.to_le_bytes()[..size_bytes(&target.ty)];
        self.memory.write_for_good(self.thread(), address, bytes);
        Ok(if op == AtomicOp::Store { 0 } else { before })
    }
}
