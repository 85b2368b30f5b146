//! The part of queueing a command that happens under the device's lock: order it after what it
//! conflicts with, guard it against earlier failures, and record what it touches.

use std::ops::Range;
use std::sync::Arc;

use septum_lang::abi;

use super::error::{ConflictingAccess, MissingOrder};
use super::graph_part::GraphPart;
use super::work::{Callback, Work};
use crate::backend::{Command, HostCall};
use crate::device::{Action, DeviceShared, IN_CALLBACK, State};
use crate::options::Ordering;
use crate::order::{Access, CommandRef, Conflict, SyncPoint, SyncPoints, Timeline};
use crate::status::{
    CommandStatus, ErrorDeps, FallibleCommand, FallibleWork, Guards, KernelFailures,
};
use crate::timers::HostStep;
use crate::{Error, Result};

/// What a launch that cannot fail has in place of a ticket.
const NO_TICKET: u32 = 0;

/// What is left to do for a command that the device's state counts as queued.
#[derive(Default)]
pub(super) struct Committed {
    pub before: Vec<Action>,
    /// Whether work that it depends on is known to have failed.
    pub is_skipped: bool,
    pub after: Vec<Action>,
    /// Its number in its stream.
    pub sequence: u64,
}

pub(super) struct Commit<'a> {
    shared: &'a DeviceShared,
    state: &'a mut State,
    stream: usize,
    label: &'static str,
    /// At first the commands whose failure must make this one do nothing, and in the end those that
    /// later commands depend on.
    error_deps: ErrorDeps,
    result: Committed,
}

impl<'a> Commit<'a> {
    #[inline]
    pub fn new(
        shared: &'a DeviceShared,
        state: &'a mut State,
        stream: usize,
        label: &'static str,
    ) -> Self {
        Self {
            shared,
            state,
            stream,
            label,
            error_deps: ErrorDeps::default(),
            result: Committed::default(),
        }
    }

    /// After an error nothing has changed.
    #[inline]
    pub fn run(mut self, accesses: &[Access], work: &mut Work<'_>) -> Result<Committed> {
        let unordered = self.find_conflicts(accesses)?;

        // The copy is taken before the command gets its tickets.
        if let Some(capture) = self.state.capture_of(self.stream) {
            let captured = work.capture(self.label, accesses);
            self.state.captures[capture].commands.push(captured);
        }
        for point in unordered.iter() {
            self.wait_for(point);
        }

        // The buffers of a skipped command are recorded all the same, as invalid.
        self.result.is_skipped = self.error_deps.has_failed();
        if !self.result.is_skipped {
            self.guard(work);
        }
        self.record_accesses(accesses);
        Ok(self.result)
    }

    #[inline]
    fn timeline(&self) -> &Timeline {
        &self.state.timelines[self.stream]
    }

    #[inline]
    fn is_strict(&self) -> bool {
        self.shared.options.ordering == Ordering::Strict
    }

    /// The commands on other streams that this one must wait for. Under strict ordering, a conflict
    /// with one of them is an error.
    #[inline]
    fn find_conflicts(&mut self, accesses: &[Access]) -> Result<SyncPoints> {
        let is_strict = self.is_strict();
        let state = &*self.state;
        let timeline = &state.timelines[self.stream];
        let done = if is_strict {
            &state.synchronized
        } else {
            &state.finished
        };
        let is_unordered = |point: &SyncPoint| !timeline.tail.covers(point) && !done.covers(point);

        self.error_deps.merge(&timeline.error_deps);
        let mut unordered = SyncPoints::default();
        for access in accesses {
            let block = state.allocator.block(access.block);
            block.check_access(access, self.label)?;

            // Which memory a buffer got is a matter of timing, so the waits for its earlier users
            // are added under strict ordering too.
            for point in block.earlier_uses.iter() {
                if is_unordered(point) {
                    unordered.insert(point);
                }
            }

            for segment in block.history.overlapping(&access.range) {
                for conflict in segment.conflicts(access.mode) {
                    if !is_unordered(&conflict.command.point) {
                        continue;
                    }
                    if is_strict {
                        return Err(self.missing_order(access, &segment.range, &conflict));
                    }
                    unordered.insert(&conflict.command.point);
                }
                if access.mode.reads() {
                    self.error_deps.merge(&segment.error_deps);
                }
            }
        }
        Ok(unordered)
    }

    #[cold]
    fn missing_order(
        &self,
        access: &Access,
        segment: &Range<usize>,
        conflict: &Conflict<'_>,
    ) -> Error {
        let earlier_timeline = &self.state.timelines[conflict.command.point.stream];
        Error::from(MissingOrder {
            buffer: self.state.allocator.block(access.block).name.to_string(),
            bytes: access.range.start.max(segment.start)..access.range.end.min(segment.end),
            earlier: ConflictingAccess {
                command: conflict.command.label,
                stream: earlier_timeline.name.to_string(),
                writes: conflict.wrote,
            },
            later: ConflictingAccess {
                command: self.label,
                stream: self.timeline().name.to_string(),
                writes: access.mode.writes(),
            },
        })
    }

    fn wait_for(&mut self, point: &SyncPoint) {
        if self.state.finished.covers(point) {
            return;
        }
        let before = &mut self.result.before;
        self.state.add_wait(self.stream, point, before);
        before.push(Action::Wait(point.clone()));

        // Under strict ordering, a wait that the program did not ask for must not hide a missing
        // one.
        if !self.is_strict() {
            self.state.timelines[self.stream].order_after(point);
        }
    }

    /// Makes the work do nothing after a failure that it depends on, and gives it a status if it
    /// can fail itself.
    #[inline]
    fn guard(&mut self, work: &mut Work<'_>) {
        if !self.error_deps.is_empty()
            && let Some(max_guards) = work.max_guards()
        {
            self.reserve_guards(max_guards);
        }

        match work {
            Work::Device {
                command,
                fallible_kernel,
                print_log,
            } => {
                self.guard_launch(command, *fallible_kernel);
                // As actions these are not guarded, so a launch that fails still prints.
                if let Some(log) = print_log {
                    self.result.before.push(log.clear());
                    self.result.after.extend(log.print());
                }
            }
            Work::Callback(callback) => {
                if let Some(callback) = callback.take() {
                    self.add_callback(callback);
                }
            }
            Work::Graph(graph) => self.guard_graph(graph),
            Work::External(_) => {}
        }
    }

    /// Leaves at most `max_guards` commands to test, and keeps their records for this one.
    fn reserve_guards(&mut self, max_guards: usize) {
        if self.error_deps.statuses().len() > max_guards {
            // An empty callback can check any number of commands, and then stands for them all.
            self.add_callback(Box::new(|| Ok(())));
            self.state.timelines[self.stream].tail.sequence += 1;
        }
        let reader = self.own_end();
        self.state.tickets.add_reader(&self.error_deps, &reader);
    }

    #[inline]
    fn guard_launch(
        &mut self,
        command: &mut Command,
        fallible_kernel: Option<&Arc<KernelFailures>>,
    ) {
        let Command::Launch(launch) = command else {
            return;
        };
        if fallible_kernel.is_none() && self.error_deps.is_empty() {
            return;
        }

        let guards: Guards = self.error_deps.guards();
        let mut own_ticket = NO_TICKET;
        if let Some(kernel) = fallible_kernel {
            let status = self.add_status(FallibleWork::Kernel(kernel.clone()));
            own_ticket = status.ticket();
            self.fetch_later(status.guard_record());
        }
        abi::set_tickets(&mut launch.words, [own_ticket].into_iter().chain(guards));
    }

    /// Adds a record to those that the stream copies to the host before its next event.
    fn fetch_later(&mut self, record: usize) {
        if self.timeline().unfetched_records.end != record {
            self.state
                .fetch_records(self.stream, &mut self.result.before);
            self.state.timelines[self.stream].unfetched_records.start = record;
        }
        self.state.timelines[self.stream].unfetched_records.end = record + 1;
    }

    /// Passes an earlier failure into the graph's own status table, and the graph's result out.
    fn guard_graph(&mut self, graph: &GraphPart) {
        let table = &self.shared.status_table;
        let guard = self.error_deps.statuses().first();
        let guard = guard.map(|status| table.on_device(status.guard_record()));
        graph.set_guard(guard, &mut self.result.before);

        if graph.fallible_kernels.is_empty() {
            return;
        }
        let status = self.add_status(FallibleWork::Graph(graph.fallible_kernels.clone()));
        let copies = graph.report_to(
            table.on_host(status.records.start),
            table.on_device(status.guard_record()),
        );
        self.result.after.extend(copies.map(Action::Submit));
    }

    /// Queues host code, which is skipped after a failure that it depends on.
    fn add_callback(&mut self, callback: Callback) {
        self.state
            .checkpoint_before_wait(self.stream, &mut self.result.before);
        let status = self.add_status(FallibleWork::Host);

        let upload = self.shared.status_table.upload(status.guard_record());
        let call = self.host_call(status, callback);
        self.result.before.push(Action::Call(call));
        self.result.before.push(Action::Submit(upload));
    }

    /// Wraps a callback so that it is timed, and so that its result goes to `status`.
    fn host_call(&self, status: Arc<CommandStatus>, callback: Callback) -> HostCall {
        let status_table = self.shared.status_table.clone();
        let stream = self.timeline().name.clone();
        let step = HostStep::new(&self.shared.timers, self.label, Some(stream));
        Box::new(move || {
            // The flag also covers the drop of a skipped callback, which may hold the device's
            // last handle.
            let was_in_callback = IN_CALLBACK.replace(true);
            status_table.run_callback(&status, || {
                let _timer = step.start();
                callback()
            });
            IN_CALLBACK.set(was_in_callback);
        })
    }

    /// Where the command will end.
    fn own_end(&self) -> SyncPoint {
        let mut end = self.timeline().tail.clone();
        end.sequence += 1;
        end
    }

    /// Gives the command a status, which includes those that it depends on and so replaces them.
    fn add_status(&mut self, work: FallibleWork) -> Arc<CommandStatus> {
        let timeline = self.timeline();
        let unfetched = &timeline.unfetched_records;
        let next_record = (!unfetched.is_empty()).then_some(unfetched.end);
        let command = FallibleCommand {
            end: self.own_end(),
            label: self.label,
            stream: timeline.name.clone(),
            work,
        };

        let parents = std::mem::take(&mut self.error_deps);
        let issued = self.state.tickets.issue(command, parents, next_record);
        if issued.needs_clear {
            let table = &self.shared.status_table;
            let record = table.on_device(issued.status.guard_record());
            let commands = [record.clear(1), record.reset_first_word()];
            self.result.before.extend(commands.map(Action::Submit));
        }
        self.error_deps = ErrorDeps::single(issued.status.clone());
        issued.status
    }

    /// Appends the command to its timeline, and to the history of each buffer that it touches.
    #[inline]
    fn record_accesses(&mut self, accesses: &[Access]) {
        let timeline = &mut self.state.timelines[self.stream];
        timeline.tail.sequence += 1;
        timeline.label = self.label;
        self.result.sequence = timeline.tail.sequence;

        let command = CommandRef {
            point: timeline.tail.clone(),
            label: self.label,
        };
        for access in accesses {
            let history = &mut self.state.allocator.block_mut(access.block).history;
            if access.mode.writes() {
                history.record_write(&access.range, Some(&command), &self.error_deps);
            } else {
                history.record_read(&access.range, &command);
            }
        }
        timeline.error_deps = std::mem::take(&mut self.error_deps);
    }
}
