//! Parallel loops, and the threads of a block.
//!
//! Each thread has its own private variables, and runs the code between phases itself. The threads
//! go through a statement in lockstep if it has a phase, a vote or a parallel loop in it. Any other
//! statement is run whole by one thread after another.

use super::execute::{Flow, Interrupt};
use super::{Fault, Machine, Stop};
use crate::ir::{
    Expr, Module, Range, Statement, StatementKind, Storage, VariableId, any_statement,
};

/// For each function, whether the threads of a block must enter it together.
pub(super) fn find_lockstep_functions(module: &Module) -> Vec<bool> {
    let mut is_lockstep_function = Vec::new();
    for function in &module.functions {
        is_lockstep_function.push(any_statement(&function.body, &|statement| {
            is_lockstep(statement, &is_lockstep_function)
        }));
    }
    is_lockstep_function
}

/// Whether the threads must run it together, whatever the blocks inside it have.
fn is_lockstep(statement: &Statement, is_lockstep_function: &[bool]) -> bool {
    match statement.kind {
        StatementKind::Parallel { .. } => true,
        StatementKind::Call { function, .. } => is_lockstep_function[function.0],
        _ => statement.is_collective(),
    }
}

/// Whether a kernel can tell that a block has more than one thread.
pub(super) fn uses_blocks(body: &[Statement], is_lockstep_function: &[bool]) -> bool {
    any_statement(body, &|statement| match &statement.kind {
        StatementKind::Parallel { range, .. } => matches!(range, Range::Blocks { .. }),
        _ => is_lockstep(statement, is_lockstep_function) || statement.reads_thread(),
    })
}

impl Machine<'_> {
    pub(super) fn needs_lockstep(&self, statement: &Statement) -> bool {
        any_statement(std::slice::from_ref(statement), &|inner| {
            is_lockstep(inner, &self.is_lockstep_function)
        })
    }

    /// Runs `action` in each of the current threads alone, in order.
    pub(super) fn for_each_thread<E>(
        &mut self,
        mut action: impl FnMut(&mut Self) -> Result<(), E>,
    ) -> Result<(), E> {
        let threads = self.threads.clone();
        for thread in threads.clone() {
            self.threads = thread..thread + 1;
            action(self)?;
        }
        self.threads = threads;
        Ok(())
    }

    /// Runs a statement that is between phases.
    ///
    /// A plain store that all threads make must happen as if once. So each thread finds memory as it
    /// was before the statement, and the stores are made when all have run it.
    pub(super) fn run_in_each_thread(&mut self, statement: &Statement) -> Result<Flow, Stop> {
        let first_item = self.item;
        let mut stores = Vec::new();
        self.for_each_thread(|machine| {
            let thread = machine.thread();
            if machine.has_left[thread as usize].is_none() {
                machine.item = first_item.wrapping_add(thread);
                machine.memory.record_stores();
                if let Flow::Break(label) = machine.run_statement(statement)? {
                    machine.has_left[thread as usize] = Some(label);
                }
                stores.append(&mut machine.memory.undo_stores());
            }
            Ok(())
        })?;
        self.item = first_item;
        self.memory.redo_stores(stores);

        match self.has_left[0] {
            Some(label) if self.has_left.iter().all(|left| *left == Some(label)) => {
                self.has_left.fill(None);
                Ok(Flow::Break(label))
            }
            _ => Ok(Flow::Next),
        }
    }

    pub(super) fn run_parallel(
        &mut self,
        range: &Range,
        body: &[Statement],
    ) -> Result<(), Interrupt> {
        let mut counts = Vec::new();
        for count in range.counts() {
            counts.push(self.evaluate(count)?);
        }
        match range {
            Range::Blocks { index, .. } => self.run_blocks(*index, counts[0], body)?,
            _ => self.run_items(range.indices(), &counts, body)?,
        }
        self.item = 0;
        Ok(())
    }

    /// Any thread may run an item, so the first runs them all.
    fn run_items(
        &mut self,
        indices: &[VariableId],
        counts: &[u64],
        body: &[Statement],
    ) -> Result<(), Stop> {
        let threads = std::mem::replace(&mut self.threads, 0..1);
        let item_count = counts.iter().copied().fold(1, u64::saturating_mul);
        for item in 0..item_count {
            self.item = item as u32;
            let mut rest = item;
            for (&index, &count) in indices.iter().zip(counts) {
                self.set(index, rest % count);
                rest /= count;
            }
            self.run_block(body)?;
        }
        self.threads = threads;
        Ok(())
    }

    fn run_blocks(
        &mut self,
        index: VariableId,
        count: u64,
        body: &[Statement],
    ) -> Result<(), Stop> {
        let block_state: Vec<VariableId> = (0..self.module.variables.len())
            .map(VariableId)
            .filter(|&variable| {
                let storage = &self.module.variable(variable).storage;
                matches!(storage, Storage::Shared | Storage::PerThread)
            })
            .collect();

        for block in 0..count {
            for thread in self.threads.clone() {
                for &variable in &block_state {
                    self.memory.zero(thread, variable);
                }
            }
            self.item = (block as u32).wrapping_mul(self.block_size);
            self.set(index, block);
            self.run_block(body)?;
        }
        Ok(())
    }

    pub(super) fn run_phase(&mut self, body: &[Statement]) -> Result<(), Stop> {
        let first_item = self.item;
        self.for_each_thread(|machine| {
            machine.item = first_item.wrapping_add(machine.thread());
            machine.run_block(body).map(drop)
        })?;
        self.item = first_item;
        Ok(())
    }

    /// Sets `result` in every thread to whether `value` holds in any.
    pub(super) fn vote(&mut self, result: VariableId, value: &Expr) -> Result<(), Fault> {
        let mut any = false;
        self.for_each_thread(|machine| {
            any |= machine.holds(value)?;
            Ok(())
        })?;
        self.set(result, any.into());
        Ok(())
    }
}
