//! Handing work to a backend's stream, under that stream's own lock.
//!
//! What a command needs around it is decided under the device's lock, as a list of [`Action`]s. The
//! backend is called only after that lock is released, so streams submit side by side.

use std::sync::Arc;
use std::time::Duration;

use super::error::DeviceError;
use super::shared::DeviceShared;
use crate::backend::{Command, HostCall, Timing};
use crate::order::{Checkpoint, RawStream, SubmitGuard, SyncPoint};
use crate::{Error, ErrorKind, Result};

/// How long a thread tries for a stream's lock before it looks for a checkpoint again.
const CHECKPOINT_RETRY: Duration = Duration::from_micros(100);

/// Something of `core`'s own that a stream must do.
#[expect(
    clippy::large_enum_variant,
    reason = "most are commands, and a list of them is short"
)]
pub(crate) enum Action {
    /// A copy or a fill of status records, or of the log of a launch.
    Submit(Command),
    /// Record an event, and keep it as the checkpoint of `point`.
    Checkpoint {
        point: SyncPoint,
        label: &'static str,
    },
    /// Wait for a point of another stream.
    Wait(SyncPoint),
    Call(HostCall),
}

/// A stream whose lock this thread holds.
pub(crate) struct Submitter<'a> {
    pub shared: &'a DeviceShared,
    /// The index of its timeline.
    pub index: usize,
    pub guard: SubmitGuard<'a>,
}

impl<'a> Submitter<'a> {
    #[inline]
    pub fn lock(shared: &'a DeviceShared, index: usize, raw: &'a RawStream) -> Result<Self> {
        // In a forked child, the lock may be held by a thread that is gone.
        shared.check_usable()?;
        Ok(Self {
            shared,
            index,
            guard: raw.lock(),
        })
    }

    /// The device's state counts on these actions, so if one fails the device is lost.
    #[inline]
    pub fn perform(&self, actions: Vec<Action>) -> Result<()> {
        for action in actions {
            self.perform_one(action)
                .map_err(|error| self.lose_device(error))?;
        }
        Ok(())
    }

    fn perform_one(&self, action: Action) -> Result<()> {
        let stream = self.guard.stream;
        match action {
            // SAFETY: the main status table outlives all commands, and a record is reused only
            // after its last reader. A graph's table and a log are among the accesses of their
            // commands.
            Action::Submit(command) => unsafe { stream.submit(&command) },
            Action::Checkpoint { point, label } => {
                self.record_at(point, label, Timing::Off)?;
                Ok(())
            }
            Action::Wait(point) => match self.shared.checkpoint(&point)? {
                Some(checkpoint) => stream.wait(&checkpoint.event),
                None => Ok(()),
            },
            Action::Call(call) => stream.call(call),
        }
    }

    #[cold]
    pub fn lose_device(&self, source: Error) -> Error {
        let error = match source.kind() {
            ErrorKind::DeviceLost | ErrorKind::Forked => source,
            _ => DeviceError::OrderBroken { source }.into(),
        };
        self.shared.handle_backend_error(error)
    }

    /// Records an event at the end of the stream.
    pub fn record(&self, timing: Timing) -> Result<Checkpoint> {
        let mut actions = Vec::new();
        let mut state = self.shared.lock()?;
        state.fetch_records(self.index, &mut actions);
        let timeline = &state.timelines[self.index];
        let point = timeline.tail.clone();
        let label = timeline.label;
        drop(state);

        self.perform(actions)?;
        self.record_at(point, label, timing)
            .map_err(|error| self.shared.handle_backend_error(error))
    }

    fn record_at(
        &self,
        point: SyncPoint,
        label: &'static str,
        timing: Timing,
    ) -> Result<Checkpoint> {
        let event = self.guard.stream.record(timing)?;
        let checkpoint = Checkpoint {
            point,
            event,
            label,
        };

        let mut state = self.shared.lock()?;
        let state = &mut *state;
        let timeline = &mut state.timelines[self.index];
        timeline.prune(&state.finished);
        timeline.add_checkpoint(checkpoint.clone());
        Ok(checkpoint)
    }
}

/// What [`DeviceShared::try_checkpoint`] finds.
enum Lookup {
    Finished,
    Found(Checkpoint),
    /// There is none, and another thread is submitting to the stream.
    Busy,
}

impl DeviceShared {
    /// An event to wait for `point` with, unless it is known to have finished.
    ///
    /// The caller may hold the lock of another stream. Two such callers can need each other's
    /// streams, but each has put a checkpoint on its own before it began to wait. That is why this
    /// keeps looking for one, and does not just block on the lock.
    pub fn checkpoint(&self, point: &SyncPoint) -> Result<Option<Checkpoint>> {
        loop {
            match self.try_checkpoint(point, CHECKPOINT_RETRY)? {
                Lookup::Finished => return Ok(None),
                Lookup::Found(checkpoint) => return Ok(Some(checkpoint)),
                Lookup::Busy => {}
            }
        }
    }

    fn try_checkpoint(&self, point: &SyncPoint, timeout: Duration) -> Result<Lookup> {
        let raw = match self.existing_checkpoint(point)? {
            Ok(lookup) => return Ok(lookup),
            Err(raw) => raw,
        };
        let Some(guard) = raw.try_lock_for(timeout) else {
            return Ok(Lookup::Busy);
        };
        // The last holder of the lock may have queued a wait behind `point`.
        if let Ok(lookup) = self.existing_checkpoint(point)? {
            return Ok(lookup);
        }

        let submitter = Submitter {
            shared: self,
            index: point.stream,
            guard,
        };
        Ok(Lookup::Found(submitter.record(Timing::Off)?))
    }

    /// The answer for `point` if it needs no new event, and else the stream to record one on.
    fn existing_checkpoint(&self, point: &SyncPoint) -> Result<Result<Lookup, Arc<RawStream>>> {
        let state = self.lock()?;
        if state.finished.covers(point) {
            return Ok(Ok(Lookup::Finished));
        }
        let timeline = &state.timelines[point.stream];
        Ok(match timeline.checkpoint(point.sequence) {
            Some(checkpoint) => Ok(Lookup::Found(checkpoint.clone())),
            None => Err(timeline.raw.clone()),
        })
    }

    /// Asks the device how far each stream has come, without waiting.
    pub fn poll(&self) -> Result<()> {
        let busy: Vec<usize> = {
            let state = self.lock()?;
            let tails = state.timelines.iter().map(|timeline| &timeline.tail);
            let unfinished = tails.filter(|tail| !state.finished.covers(tail));
            unfinished.map(|tail| tail.stream).collect()
        };
        for stream in busy {
            self.poll_stream(stream)?;
        }
        Ok(())
    }

    /// Asks the device how far a stream has come. It stops short of what another thread is
    /// submitting just now.
    pub fn poll_stream(&self, stream: usize) -> Result<()> {
        let end = self.lock()?.timelines[stream].tail.sequence;
        loop {
            let first_unfinished = SyncPoint {
                stream,
                sequence: self.lock()?.finished.get(stream) + 1,
                upstream: None,
            };
            if first_unfinished.sequence > end {
                return Ok(());
            }

            let checkpoint = match self.try_checkpoint(&first_unfinished, Duration::ZERO)? {
                Lookup::Finished => continue,
                Lookup::Found(checkpoint) => checkpoint,
                Lookup::Busy => return Ok(()),
            };
            let is_complete = checkpoint.event.is_complete();
            if !is_complete.map_err(|error| self.handle_backend_error(error))? {
                return Ok(());
            }
            self.lock()?.mark_finished(&checkpoint.point);
        }
    }

    /// Polls a stream if it has gathered many events. The caller holds no stream's lock.
    pub fn trim(&self, stream: usize) -> Result<()> {
        if self.lock()?.timelines[stream].take_poll_request() {
            self.poll_stream(stream)?;
        }
        Ok(())
    }
}
