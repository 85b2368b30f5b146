//! Captured commands in the form in which a stream takes them, as one command.
//!
//! A part has a status table of its own, as `status/mod.rs` explains. Its first record shows the
//! failure of work before the replay. Each launch that can fail has one of the others, and guards
//! the launches behind it.

use std::sync::Arc;

use parking_lot::Mutex;
use septum_lang::abi::{self, STATUS_WORD, ticket_of};

use super::capture::CapturedCommand;
use super::error::GraphError;
use super::graph_accesses::outer_accesses;
use crate::backend::{Command, Launch, Node, Replayable};
use crate::device::Action;
use crate::order::{Access, AccessMode};
use crate::status::{FallibleKernel, RECORD_BYTES, Record};
use crate::{Buffer, Device, Result};

/// The index of the record that shows the failure of work before the replay.
const GUARD_RECORD: usize = 0;

/// Which commands of a graph keep their order.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Shape {
    /// Those that must.
    Branching,
    /// All.
    Chain,
}

/// What the last replay has left in the guard record.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum GuardState {
    Uninitialised,
    Clear,
    MayShowFailure,
}

pub(crate) struct GraphPart {
    pub nodes: Vec<Node>,
    /// One for each node.
    pub labels: Vec<&'static str>,
    /// The backend's own form, if it has one.
    pub native: Option<Box<dyn Replayable>>,
    /// What the part reads from outside, and all that it writes.
    pub accesses: Vec<Access>,
    pub fallible_kernels: Arc<[FallibleKernel]>,
    status_table: Buffer<u8>,
    /// It changes under the device's lock, and so in the order of the replays.
    guard_state: Mutex<GuardState>,
}

impl GraphPart {
    /// # Safety
    ///
    /// `commands` were queued on `device`, and outlive the result.
    pub(super) unsafe fn new(
        device: &Device,
        commands: &[CapturedCommand],
        shape: Shape,
    ) -> Result<Self> {
        let fallible_kernel = |captured: &CapturedCommand| {
            Some(FallibleKernel {
                label: captured.label,
                failures: captured.fallible_kernel.clone()?,
            })
        };
        let fallible_kernels: Arc<[_]> = commands.iter().filter_map(fallible_kernel).collect();
        let table_bytes = (1 + fallible_kernels.len()) * RECORD_BYTES;

        let mut part = Self {
            nodes: Vec::new(),
            labels: Vec::new(),
            native: None,
            accesses: outer_accesses(commands),
            fallible_kernels,
            status_table: device.alloc("graph status", table_bytes)?,
            guard_state: Mutex::new(GuardState::Uninitialised),
        };
        let table_access = part.status_table.view.access(AccessMode::Write);
        part.accesses.extend(table_access);
        part.add_nodes(commands, shape)?;
        // SAFETY: the commands were checked when they were queued, and keep their memory.
        part.native = unsafe { device.shared.backend.instantiate(&part.nodes) }?;
        Ok(part)
    }

    fn record(&self, index: usize) -> Record {
        let table = self.status_table.view.region();
        Record { table, index }
    }

    fn add_nodes(&mut self, commands: &[CapturedCommand], shape: Shape) -> Result<()> {
        let mut edges = Edges::default();
        // The node that has set the record which the next launch tests.
        let mut guard_node = None;
        let mut guard_record = GUARD_RECORD;

        if !self.fallible_kernels.is_empty() {
            let clear = self.record(1).clear(self.fallible_kernels.len());
            self.push_node("fill", clear, edges.add(|_| false));
            guard_node = Some(0);
        }
        let first_node = self.nodes.len();

        for captured in commands {
            let Some(mut command) = captured.command.clone() else {
                let command = captured.label;
                return Err(GraphError::NotRecordable { command }.into());
            };

            let node = self.nodes.len();
            let mut guarded_by = None;
            if let Command::Launch(launch) = &mut command {
                guarded_by = guard_node;
                let own_record = captured.fallible_kernel.as_ref().map(|_| guard_record + 1);
                self.set_tickets(launch, own_record, guard_record);
                if let Some(own_record) = own_record {
                    guard_node = Some(node);
                    guard_record = own_record;
                }
            }

            let after = match shape {
                Shape::Chain => node.checked_sub(1).into_iter().collect(),
                Shape::Branching => edges.add(|earlier| {
                    let conflicts = earlier >= first_node
                        && captured.conflicts_with(&commands[earlier - first_node]);
                    conflicts || guarded_by == Some(earlier)
                }),
            };
            self.push_node(captured.label, command, after);
        }
        Ok(())
    }

    fn push_node(&mut self, label: &'static str, command: Command, after: Vec<usize>) {
        self.nodes.push(Node { command, after });
        self.labels.push(label);
    }

    /// Points a launch at the part's own table.
    fn set_tickets(&self, launch: &mut Launch, own_record: Option<usize>, guard_record: usize) {
        launch.rebind(STATUS_WORD, self.status_table.view.region());
        let tickets = [own_record.map_or(0, ticket_of), ticket_of(guard_record)];
        abi::set_tickets(&mut launch.words, tickets.into_iter());
    }

    /// Makes the next replay do nothing if `earlier`, a record of the main table, shows a failure.
    pub(super) fn set_guard(&self, earlier: Option<Record>, actions: &mut Vec<Action>) {
        let own = self.record(GUARD_RECORD);
        let mut state = self.guard_state.lock();
        let needs_reset = match *state {
            GuardState::Uninitialised => true,
            GuardState::Clear => false,
            GuardState::MayShowFailure => earlier.is_none(),
        };
        if needs_reset {
            actions.push(Action::Submit(own.reset_first_word()));
            *state = GuardState::Clear;
        }
        if let Some(earlier) = earlier {
            actions.push(Action::Submit(earlier.pass_failure_to(own)));
            *state = GuardState::MayShowFailure;
        }
    }

    /// The copies that bring a replay's records to the host, and its result to the main table.
    pub(super) fn report_to(&self, on_host: Record, on_device: Record) -> [Command; 2] {
        let count = self.fallible_kernels.len();
        // A launch that is skipped fails in turn, so the last one speaks for them all.
        [
            self.record(1).copy_to(on_host, count),
            self.record(count).pass_failure_to(on_device),
        ]
    }
}

/// The edges of a graph, without those that others imply.
#[derive(Default)]
struct Edges {
    /// `ancestors[i][j]` says whether node `i` comes after node `j`, directly or not.
    ancestors: Vec<Vec<bool>>,
}

impl Edges {
    /// Adds a node, and returns the earlier ones that it needs an edge to.
    fn add(&mut self, must_follow: impl Fn(usize) -> bool) -> Vec<usize> {
        let mut after = Vec::new();
        let mut is_ancestor = vec![false; self.ancestors.len()];
        for earlier in (0..self.ancestors.len()).rev() {
            if is_ancestor[earlier] || !must_follow(earlier) {
                continue;
            }
            after.push(earlier);
            is_ancestor[earlier] = true;
            for (own, inherited) in is_ancestor.iter_mut().zip(&self.ancestors[earlier]) {
                *own |= inherited;
            }
        }
        self.ancestors.push(is_ancestor);
        after
    }
}
