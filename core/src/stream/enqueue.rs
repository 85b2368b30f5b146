//! The one way onto a stream.
//!
//! Under the stream's lock, a command is first *committed*, which orders it and records what it
//! touches (`commit.rs`). Only that takes the device's lock. Then it is handed to the backend.

use std::sync::Arc;

use super::Stream;
use super::commit::{Commit, Committed};
use super::work::Work;
use crate::backend::Command;
use crate::device::{StateGuard, Submitter};
use crate::order::{Access, CommandRef};
use crate::status::{CommandStatus, ErrorDeps, FallibleCommand, FallibleWork};
use crate::{Activity, Error, Result};

impl Stream {
    /// Queues one command. Messages and timers call it `label`.
    #[inline]
    pub(crate) fn enqueue(
        &self,
        label: &'static str,
        accesses: &[Access],
        mut work: Work<'_>,
    ) -> Result<()> {
        let shared = self.shared();
        let (submitter, mut state) = self.lock_with_records(work.max_records())?;
        let commit = Commit::new(shared, &mut state, self.index(), label);
        let Committed {
            before,
            is_skipped,
            after,
            sequence,
        } = commit.run(accesses, &mut work)?;
        // Behind a closed gate, the wait of `debug.serialize` would never end.
        let must_wait =
            shared.options.debug.serialize && !state.is_gated(&state.timelines[self.index()].tail);
        drop(state);

        let may_have_gathered_events = !before.is_empty();
        submitter.perform(before)?;
        if !is_skipped && let Err(error) = self.submit(&submitter, label, sequence, &mut work) {
            return Err(self.refuse(label, accesses, error));
        }
        submitter.perform(after)?;
        drop(submitter);

        tracing::trace!(stream = self.name(), "queued `{label}`");
        if may_have_gathered_events {
            shared.trim(self.index())?;
        }
        if must_wait {
            self.synchronize()?;
        }
        Ok(())
    }

    /// Takes the stream's lock and the device's, once the status table has room for a command.
    #[inline]
    fn lock_with_records(&self, count: usize) -> Result<(Submitter<'_>, StateGuard<'_>)> {
        loop {
            let submitter = self.lock()?;
            let state = self.shared().lock()?;
            if state.tickets.has_room(count) {
                return Ok((submitter, state));
            }
            drop(state);
            drop(submitter);
            self.shared().wait_for_records(count)?;
        }
    }

    /// Hands committed work to the backend.
    #[inline]
    fn submit(
        &self,
        submitter: &Submitter<'_>,
        label: &'static str,
        sequence: u64,
        work: &mut Work<'_>,
    ) -> Result<()> {
        match work {
            Work::Device { command, .. } => {
                self.note_launches(sequence, [&**command]);
                self.submit_command(submitter, label, command)
            }
            Work::Graph(graph) => {
                self.note_launches(sequence, graph.nodes.iter().map(|node| &node.command));
                if !self.is_timed() {
                    let native = graph.native.as_deref();
                    // SAFETY: as in `submit_command`, for the accesses of all its commands.
                    return unsafe { submitter.guard.stream.replay(&graph.nodes, native) };
                }
                for (node, label) in graph.nodes.iter().zip(&graph.labels) {
                    self.submit_command(submitter, label, &node.command)?;
                }
                Ok(())
            }
            Work::External(queue_external) => submitter.guard.stream.lend(queue_external),
            // Its commit has made it an action.
            Work::Callback(_) => Ok(()),
        }
    }

    /// This comes first, since a driver's thread may crash in a kernel as soon as it has it.
    #[inline]
    fn note_launches<'c>(&self, sequence: u64, commands: impl IntoIterator<Item = &'c Command>) {
        let Some(unfinished) = &self.shared().unfinished else {
            return;
        };
        let activity = |command: &Command| -> Option<Activity> {
            match command {
                Command::Launch(launch) => Some(launch.activity()),
                _ => None,
            }
        };
        let mut activities = commands.into_iter().filter_map(activity).peekable();
        if activities.peek().is_some() {
            unfinished.add(self.index(), sequence, activities);
        }
    }

    #[inline]
    fn submit_command(
        &self,
        submitter: &Submitter<'_>,
        label: &'static str,
        command: &Command,
    ) -> Result<()> {
        let stream = submitter.guard.stream;
        if !self.is_timed() {
            // SAFETY:
            // 1. A block's memory is reused or freed only after the uses that the commit has
            //    recorded, and the status table outlives all commands.
            // 2. The commit has put the command after each one that it conflicts with, and refused
            //    it if the host has the bytes borrowed.
            // 3. `Stream::launch` checked the arguments, and its caller vouches for the kernel.
            return unsafe { stream.submit(command) };
        }

        // SAFETY: as above.
        let events = unsafe { stream.submit_timed(command) }?;
        let timers = &self.shared().timers;
        let step = self.inner.timed_step.lock().clone();
        timers.add_command(label, &self.inner.name, step, command, events);
        Ok(())
    }

    /// Makes the stream's last command, which the backend has refused, count as failed. So nothing
    /// takes what it was to write for a result. Returns the error for the caller.
    #[cold]
    fn refuse(&self, label: &'static str, accesses: &[Access], error: Error) -> Error {
        let error = self.shared().handle_backend_error(error);
        let Ok(mut state) = self.shared().lock() else {
            return error;
        };

        let timeline = &mut state.timelines[self.index()];
        let point = timeline.tail.clone();
        let command = FallibleCommand {
            end: point.clone(),
            label,
            stream: timeline.name.clone(),
            work: FallibleWork::Host,
        };
        let failure = ErrorDeps::single(Arc::new(CommandStatus::refused(command, &error)));
        timeline.error_deps = failure.clone();

        let writer = CommandRef { point, label };
        for access in accesses.iter().filter(|access| access.mode.writes()) {
            let history = &mut state.allocator.block_mut(access.block).history;
            history.invalidate(&access.range, &writer, &failure);
        }
        error
    }
}
