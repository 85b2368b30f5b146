//! The report of a wait that took too long: which kernels hold the device up, and what each busy
//! stream waits for.

use std::fmt;
use std::sync::Arc;

use super::state::State;
use super::unfinished::Suspects;
use crate::Activity;
use crate::order::{Timeline, WaitTarget};

#[derive(Debug)]
pub(crate) struct StallReport {
    /// The kernels that run on the host's threads.
    pub running: Vec<Activity>,
    pub streams: BusyStreams,
    pub suspects: Suspects,
}

impl StallReport {
    /// A report that names no kernels.
    pub fn new(streams: BusyStreams) -> Self {
        Self {
            running: Vec::new(),
            streams,
            suspects: Suspects::default(),
        }
    }
}

impl fmt::Display for StallReport {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if !self.running.is_empty() {
            let kernels: Vec<String> = self.running.iter().map(Activity::to_string).collect();
            write!(f, "still running: {}; ", kernels.join(", "))?;
        }
        write!(f, "{}{}", self.streams, self.suspects)
    }
}

/// The streams that have unfinished commands.
#[derive(Debug)]
pub(crate) struct BusyStreams(Vec<BusyStream>);

#[derive(Debug)]
struct BusyStream {
    name: Arc<str>,
    reason: BusyReason,
}

#[derive(Debug)]
enum BusyReason {
    Gate {
        name: String,
    },
    OtherStream {
        name: Arc<str>,
        command: &'static str,
    },
    OwnCommand {
        command: &'static str,
    },
}

impl BusyStreams {
    pub fn of(state: &State) -> Self {
        let mut streams = Vec::new();
        for timeline in &state.timelines {
            if !state.finished.covers(&timeline.tail) {
                streams.push(BusyStream {
                    name: timeline.name.clone(),
                    reason: busy_reason(state, timeline),
                });
            }
        }
        Self(streams)
    }
}

fn busy_reason(state: &State, timeline: &Timeline) -> BusyReason {
    match blocking_wait(state, timeline) {
        Some(WaitTarget::Gate { name, .. }) => BusyReason::Gate { name: name.clone() },
        Some(WaitTarget::Stream { point, label }) => BusyReason::OtherStream {
            name: state.timelines[point.stream].name.clone(),
            command: label,
        },
        None => {
            let next_checkpoint = timeline.checkpoints.front();
            BusyReason::OwnCommand {
                command: next_checkpoint.map_or(timeline.label, |checkpoint| checkpoint.label),
            }
        }
    }
}

/// What a stream is blocked on, unless it still has work of its own before that wait.
fn blocking_wait<'a>(state: &State, timeline: &'a Timeline) -> Option<&'a WaitTarget> {
    let wait = timeline.waits.iter().find(|wait| match &wait.target {
        WaitTarget::Stream { point, .. } => !state.finished.covers(point),
        WaitTarget::Gate { .. } => wait.is_closed_gate(),
    })?;

    let first_unfinished = state.finished.get(timeline.tail.stream) + 1;
    let is_wait = |sequence| timeline.waits.iter().any(|wait| wait.sequence == sequence);
    let is_reached = (first_unfinished..wait.sequence).all(is_wait);
    is_reached.then_some(&wait.target)
}

impl fmt::Display for BusyStreams {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.0.is_empty() {
            return f.write_str("every stream has finished since");
        }
        let streams: Vec<String> = self.0.iter().map(BusyStream::to_string).collect();
        f.write_str(&streams.join("; "))
    }
}

impl fmt::Display for BusyStream {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "stream `{}` ", self.name)?;
        match &self.reason {
            BusyReason::Gate { name } => write!(f, "waits for gate `{name}`"),
            BusyReason::OtherStream { name, command } => {
                write!(f, "waits for stream `{name}` to get past `{command}`")
            }
            BusyReason::OwnCommand { command } => write!(f, "has not finished `{command}`"),
        }
    }
}
