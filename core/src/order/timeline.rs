//! What `core` remembers of one stream.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Acquire};

use super::{Clock, Outlet, Point};
use crate::Result;
use crate::backend::{self, Timing};
use crate::status::Taint;

/// A point that has a device event, and so can be waited for.
#[derive(Clone)]
pub(crate) struct Checkpoint {
    pub point: Point,
    pub event: Arc<dyn backend::Event>,
    /// The last command before it that was no wait.
    pub label: &'static str,
}

/// A command that makes its stream wait.
pub(crate) struct Hold {
    pub sequence: u64,
    pub by: Holder,
}

pub(crate) enum Holder {
    Stream(Checkpoint),
    Gate {
        name: String,
        is_open: Arc<AtomicBool>,
    },
}

impl Hold {
    pub fn is_closed_gate(&self) -> bool {
        matches!(&self.by, Holder::Gate { is_open, .. } if !is_open.load(Acquire))
    }
}

pub(crate) struct Timeline {
    pub name: Arc<str>,
    pub outlet: Arc<Outlet>,
    pub owner: Owner,
    /// The end of the latest command.
    pub tail: Point,
    pub label: &'static str,
    /// The failures that the next command would depend on.
    pub taint: Taint,
    /// Those not known to have finished, in order. One stands before each hold and each host callback, so that
    /// waiting for earlier work never means waiting for what the stream itself waits for.
    pub checkpoints: VecDeque<Checkpoint>,
    /// Those not known to have finished, in order.
    pub holds: VecDeque<Hold>,
}

/// Who has the handle of a stream.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Owner {
    User,
    /// The user, and another library owns the native stream.
    Foreign,
    /// The handle was dropped. Once its work has finished, the timeline can serve a new stream.
    Nobody,
    /// Its native stream is no longer ours to touch.
    Gone,
}

impl Timeline {
    pub fn new(index: usize, name: &str, outlet: Arc<Outlet>, owner: Owner) -> Self {
        Self {
            name: name.into(),
            outlet,
            owner,
            tail: Point {
                stream: index,
                sequence: 0,
                upstream: None,
            },
            label: "its start",
            taint: Taint::default(),
            checkpoints: VecDeque::new(),
            holds: VecDeque::new(),
        }
    }

    /// Records a new event at the tail.
    pub fn record(&mut self, timing: Timing) -> Result<Checkpoint> {
        let checkpoint = Checkpoint {
            point: self.tail.clone(),
            event: self.outlet.get().record(timing)?,
            label: self.label,
        };
        if self
            .checkpoints
            .back()
            .is_none_or(|last| last.point.sequence < self.tail.sequence)
        {
            self.checkpoints.push_back(checkpoint.clone());
        }
        Ok(checkpoint)
    }

    /// The earliest checkpoint that covers command `sequence`, recorded now if there is none.
    pub fn checkpoint(&mut self, sequence: u64) -> Result<Checkpoint> {
        let index = self
            .checkpoints
            .partition_point(|checkpoint| checkpoint.point.sequence < sequence);
        self.checkpoints
            .get(index)
            .cloned()
            .map_or_else(|| self.record(Timing::Off), Ok)
    }

    /// Notes that later commands come after `point`.
    pub fn follow(&mut self, point: &Point) {
        Arc::make_mut(self.tail.upstream.get_or_insert_default()).join(point);
    }

    /// Forgets what has finished.
    #[inline]
    pub fn prune(&mut self, finished: &Clock) {
        while self
            .checkpoints
            .front()
            .is_some_and(|checkpoint| finished.covers(&checkpoint.point))
        {
            self.checkpoints.pop_front();
        }
        while self
            .holds
            .front()
            .is_some_and(|hold| hold.sequence <= finished.get(self.tail.stream))
        {
            self.holds.pop_front();
        }
    }
}
