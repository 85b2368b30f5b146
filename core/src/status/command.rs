//! The status of one command that can fail, and sets of such commands.

use std::ops::Range;
use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;
use septum_lang::abi::{MAX_GUARDS, ticket_of};

use super::failure::KernelFailures;
use crate::order::SyncPoint;
use crate::{Cause, Error, Result};

/// The tickets that a launch tests before it does anything. Unused ones are 0.
pub(crate) type Guards = [u32; MAX_GUARDS];

/// A command that can fail.
#[derive(Debug)]
pub(crate) struct FallibleCommand {
    pub end: SyncPoint,
    pub label: &'static str,
    pub stream: Arc<str>,
    pub work: FallibleWork,
}

#[derive(Debug)]
pub(crate) enum FallibleWork {
    /// A callback, or a command that the backend refused. The host sets the result.
    Host,
    /// A launch of a kernel that can fail.
    Kernel(Arc<KernelFailures>),
    /// A graph with such launches. Each has a record in the mirror.
    Graph(Arc<[FallibleKernel]>),
}

#[derive(Debug)]
pub(crate) struct FallibleKernel {
    pub label: &'static str,
    pub failures: Arc<KernelFailures>,
}

/// The result of a [`FallibleCommand`], once it is known.
#[derive(Debug)]
pub(crate) struct CommandStatus {
    /// Its records. Only a graph has several.
    pub records: Range<usize>,
    pub(super) command: FallibleCommand,
    /// If any of these fails, so does the command. It is emptied once the result is known.
    pub(super) parents: Mutex<ErrorDeps>,
    pub(super) result: OnceLock<Result<()>>,
}

impl CommandStatus {
    pub(super) fn new(records: Range<usize>, command: FallibleCommand, parents: ErrorDeps) -> Self {
        Self {
            records,
            command,
            parents: Mutex::new(parents),
            result: OnceLock::new(),
        }
    }

    /// The status of a command that the backend has refused with `error`. It needs no record, since
    /// the host skips whatever depends on it.
    pub fn refused(command: FallibleCommand, error: &Error) -> Self {
        let status = Self::new(0..0, command, ErrorDeps::default());
        let _ = status.result.set(Err(status.failure_from(error).into()));
        status
    }

    /// The record that later commands test.
    pub fn guard_record(&self) -> usize {
        self.records.end - 1
    }

    pub fn ticket(&self) -> u32 {
        ticket_of(self.guard_record())
    }

    pub(super) fn failure(&self, message: String) -> Cause {
        Cause {
            command: self.command.label.to_owned(),
            stream: self.command.stream.to_string(),
            position: self.command.end.sequence,
            message,
            index: None,
            fault: None,
            source: None,
        }
    }

    pub(super) fn failure_from(&self, error: &Error) -> Cause {
        Cause {
            source: Some(error.clone()),
            ..self.failure(error.to_string())
        }
    }

    pub(super) fn is_resolved(&self) -> bool {
        self.result.get().is_some()
    }

    /// The error, if the command is known to have failed.
    pub(super) fn error(&self) -> Option<&Error> {
        self.result.get()?.as_ref().err()
    }

    fn has_failed(&self) -> bool {
        self.error().is_some()
    }

    fn has_succeeded(&self) -> bool {
        matches!(self.result.get(), Some(Ok(())))
    }

    /// Whether this status takes the place of `other`, of the same stream, in an [`ErrorDeps`].
    ///
    /// The later one wins, unless one is known to have failed: after `take_error`, a failure is not
    /// among the parents of its stream's later commands.
    fn supersedes(&self, other: &Self) -> bool {
        let is_later = self.command.end.sequence > other.command.end.sequence;
        !other.has_failed() && (self.has_failed() || is_later)
    }
}

/// The commands whose failure would also be the failure of a stream, an event or a buffer's bytes.
///
/// It has at most one command of each stream, since a status includes those before it. An empty
/// set allocates nothing.
#[derive(Debug, Clone, Default)]
pub(crate) struct ErrorDeps(Option<Arc<[Arc<CommandStatus>]>>);

impl ErrorDeps {
    pub fn single(status: Arc<CommandStatus>) -> Self {
        Self(Some(Arc::new([status])))
    }

    #[inline]
    pub fn statuses(&self) -> &[Arc<CommandStatus>] {
        self.0.as_deref().unwrap_or_default()
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.0.is_none()
    }

    /// Whether one of the commands is known to have failed.
    #[inline]
    pub fn has_failed(&self) -> bool {
        self.statuses().iter().any(|status| status.has_failed())
    }

    /// The tickets for a launch to test. There must be at most [`MAX_GUARDS`].
    #[inline]
    pub fn guards(&self) -> Guards {
        let mut guards = Guards::default();
        for (index, status) in self.statuses().iter().enumerate() {
            guards[index] = status.ticket();
        }
        guards
    }

    /// Adds the commands of `other`, and removes those that are known to have succeeded.
    #[inline]
    pub fn merge(&mut self, other: &Self) {
        if !(self.is_empty() && other.is_empty()) {
            self.merge_statuses(other);
        }
    }

    fn merge_statuses(&mut self, other: &Self) {
        let own = self.statuses();

        // Most launches take their stream's set as it is, and their buffers add nothing to it.
        // Those two cases allocate nothing.
        let is_open = |status: &Arc<CommandStatus>| !status.has_succeeded();
        if own.is_empty() && other.statuses().iter().all(is_open) {
            return self.clone_from(other);
        }
        let is_covered = |status: &CommandStatus| {
            let stream = status.command.end.stream;
            own.iter()
                .any(|own| own.command.end.stream == stream && !status.supersedes(own))
        };
        let adds_none = other
            .statuses()
            .iter()
            .all(|status| status.has_succeeded() || is_covered(status));
        if adds_none && own.iter().all(is_open) {
            return;
        }

        let mut merged: Vec<Arc<CommandStatus>> = Vec::new();
        for status in own.iter().chain(other.statuses()) {
            if status.has_succeeded() {
                continue;
            }
            let stream = status.command.end.stream;
            match merged
                .iter_mut()
                .find(|kept| kept.command.end.stream == stream)
            {
                Some(kept) if status.supersedes(kept) => *kept = status.clone(),
                Some(_) => {}
                None => merged.push(status.clone()),
            }
        }
        self.0 = if merged.is_empty() {
            None
        } else {
            Some(merged.into())
        };
    }
}
