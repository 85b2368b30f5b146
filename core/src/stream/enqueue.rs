//! The one way onto a stream: order a command after what it conflicts with, guard it against failures, submit it,
//! and note what it touched.

use std::ops::Range;
use std::sync::Arc;

use septum_lang::Descriptor;
use septum_lang::abi::{self, RECORDS};

use super::Stream;
use super::callback::{Callback, host_call};
use super::graph::{Graph, Taped};
use crate::backend::Command;
use crate::device::{Shared, StateGuard};
use crate::options::Ordering;
use crate::order::{Mode, Point, Points, Use};
use crate::state::State;
use crate::status::{Taint, Verdict};
use crate::wait::Patience;
use crate::{Result, bail};

/// Some bytes of a block that a command touches. The range is never empty.
#[derive(Debug, Clone)]
pub(crate) struct Access {
    pub block: usize,
    pub range: Range<usize>,
    pub mode: Mode,
    /// The address of the buffer's handle in its `Arc`, which whoever makes or keeps the access holds.
    pub owner: usize,
}

/// What a command does.
pub(crate) enum Work<'a> {
    /// A launch, a copy or a fill. A launch comes with its descriptor if it can fail.
    Device(&'a mut Command, Option<&'a Arc<Descriptor>>),
    Callback(Callback),
    /// Another library queues its own work on the native stream.
    External(&'a mut dyn FnMut()),
    /// Commands of which none can fail.
    Graph(&'a Graph),
}

impl Stream {
    #[inline]
    pub(crate) fn enqueue(
        &self,
        label: &'static str,
        accesses: &[Access],
        work: Work<'_>,
    ) -> Result<()> {
        let shared = &*self.device().0;
        let mut state = shared.lock()?;
        if !state.tickets.has_room() {
            drop(state);
            state = shared.lock_with_tickets()?;
        }
        let tape = state
            .tapes
            .iter()
            .position(|(streams, _)| streams.contains(&self.0.index));
        let taped = tape.map(|tape| (tape, Taped::new(label, accesses, &work)));
        let mut queue = Queue {
            shared,
            state: &mut state,
            stream: self.0.index,
            label,
        };
        let left = queue
            .push(accesses, work)
            .map_err(|error| shared.note_fault(error))?;
        if let Some((tape, taped)) = taped {
            state.tapes[tape].1.push(*taped);
        }
        // Behind a closed gate the wait would never end.
        let waits =
            shared.options.debug.serialize && !state.is_gated(&state.timelines[self.0.index].tail);
        let turn = left.as_ref().and_then(|_| self.0.outlet.take_turn());
        drop(state);
        if let (Some((command, verdict)), Some((native, _turn))) = (left, turn) {
            // SAFETY: as in `submit_own`. Nothing else reaches the stream until the turn ends.
            let submit = |command: &Command| unsafe { native.submit(command) };
            let fetch = || verdict.map_or(Ok(()), |verdict| submit(&shared.status.fetch(&verdict)));
            submit(command)
                .and_then(|()| fetch())
                .map_err(|error| shared.note_fault(error))?;
        }
        tracing::trace!(stream = self.name(), "queued `{label}`");
        if waits { self.synchronize() } else { Ok(()) }
    }
}

impl Taped {
    #[cold]
    fn new(label: &'static str, accesses: &[Access], work: &Work<'_>) -> Box<Self> {
        let (command, fallible) = match work {
            Work::Device(command, fallible) => (Some((**command).clone()), fallible.cloned()),
            _ => (None, None),
        };
        // SAFETY: the caller of `enqueue` holds each of these buffers.
        let buffers = accesses
            .iter()
            .map(|access| unsafe { crate::memory::View::share(access.owner) })
            .collect();
        Box::new(Self {
            label,
            command,
            fallible,
            accesses: accesses.to_vec(),
            _buffers: buffers,
        })
    }
}

/// Gives a launch its own ticket, and those of the commands whose failure makes it do nothing.
fn stamp(command: &mut Command, tickets: impl Iterator<Item = u32>) {
    if let Command::Launch(launch) = command {
        abi::set_tickets(&mut launch.words, tickets);
    }
}

impl Shared {
    /// Waits until the status table has room.
    #[cold]
    fn lock_with_tickets(&self) -> Result<StateGuard<'_>> {
        loop {
            let mut state = self.lock()?;
            state.poll()?;
            state.collect_tickets();
            if state.tickets.has_room() {
                return Ok(state);
            }
            let mut awaited = state.tickets.awaited();
            awaited.retain(|point| !state.is_gated(point) && !state.finished.covers(point));
            if awaited.is_empty() {
                let streams = state.describe_streams();
                bail!(
                    Stalled,
                    "at most {RECORDS} callbacks and kernels that can fail may be held up by a gate: {streams}"
                );
            }
            drop(state);
            self.wait_for_points(&awaited, Patience::Unlimited)?;
        }
    }
}

struct Queue<'a> {
    shared: &'a Shared,
    state: &'a mut State,
    stream: usize,
    label: &'static str,
}

/// A command that has been ordered and noted, and is yet to be submitted, with its verdict if it can fail.
type Left<'a> = (&'a Command, Option<Arc<Verdict>>);

impl Queue<'_> {
    #[inline]
    fn push<'w>(&mut self, accesses: &[Access], work: Work<'w>) -> Result<Option<Left<'w>>> {
        let mut taint = self.order(accesses)?;
        let left = self.queue(work, &mut taint);
        // Also after an error, since a part of the work may have been queued, and needs its memory.
        self.note(accesses, taint);
        left
    }

    /// `taint` comes in as what the work depends on, and goes out as what depends on the work.
    #[inline]
    fn queue<'w>(&mut self, work: Work<'w>, taint: &mut Taint) -> Result<Option<Left<'w>>> {
        let mut left = None;
        let (has_failed, mut guards) = if taint.is_clean() {
            (false, Some(Default::default()))
        } else {
            taint.guards()
        };
        if !has_failed
            && guards.is_none()
            && matches!(work, Work::Device(Command::Launch(_), _) | Work::Graph(_))
        {
            // A callback checks any number of failures, and then stands for them all.
            *taint = self.call(taint.clone(), Box::new(|| Ok(())))?;
            self.state.timelines[self.stream].tail.sequence += 1;
            guards = taint.guards().1;
        }
        match work {
            // The command's buffers are noted all the same, as invalid.
            _ if has_failed => {}
            Work::Device(command, fallible) => {
                let verdict = fallible
                    .map(|kernel| self.issue(Some(kernel.clone()), taint.clone()))
                    .transpose()?;
                if verdict.is_some() || !taint.is_clean() {
                    let own = verdict.as_ref().map_or(0, |verdict| verdict.ticket());
                    stamp(command, [own].into_iter().chain(guards.unwrap_or_default()));
                }
                if self.state.timelines[self.stream].outlet.has_turns()
                    && !self.shared.timers.is_on()
                {
                    left = Some((&*command, verdict.clone()));
                } else {
                    self.submit(command)?;
                    if let Some(verdict) = &verdict {
                        self.submit_own(&self.shared.status.fetch(verdict))?;
                    }
                }
                if let Some(verdict) = verdict {
                    *taint = Taint::of(verdict);
                }
            }
            Work::Callback(callback) => *taint = self.call(taint.clone(), callback)?,
            Work::External(queue) => {
                self.state.timelines[self.stream].outlet.get();
                queue();
            }
            Work::Graph(graph)
                if guards.is_some_and(|guards| guards.iter().all(|&ticket| ticket == 0)) =>
            {
                // SAFETY: the graph's accesses are ordered now, and it keeps their memory.
                unsafe {
                    self.state.timelines[self.stream]
                        .outlet
                        .get()
                        .replay(&graph.nodes, graph.native.as_deref())
                }?;
            }
            Work::Graph(graph) => {
                for mut command in graph.nodes.iter().map(|node| node.command.clone()) {
                    stamp(
                        &mut command,
                        [0].into_iter().chain(guards.unwrap_or_default()),
                    );
                    self.submit_own(&command)?;
                }
            }
        }
        Ok(left)
    }

    /// Makes the stream wait for the commands that conflict with this one, and gives the failures that it depends on.
    #[inline]
    fn order(&mut self, accesses: &[Access]) -> Result<Taint> {
        let State {
            timelines,
            memory,
            synchronized,
            finished,
            ..
        } = &mut *self.state;
        let timeline = &timelines[self.stream];
        let is_strict = self.shared.options.ordering == Ordering::Strict;
        let known = if is_strict {
            &*synchronized
        } else {
            &*finished
        };
        let is_missing = |point: &Point| {
            !timeline.tail.follows(point.stream, point.sequence) && !known.covers(point)
        };
        let mut taint = Taint::default();
        taint.merge(&timeline.taint);
        let mut missing = Points::new();
        for access in accesses {
            let block = memory.block(access.block);
            block.check_access(access, self.label)?;
            // Which memory a buffer got is a matter of timing, so these waits are added under strict ordering too.
            block
                .inherited
                .iter()
                .filter(|point| is_missing(point))
                .for_each(|point| Point::keep_latest(&mut missing, point));
            for segment in block.history.overlapping(&access.range) {
                for (earlier, wrote) in segment
                    .conflicts(access.mode)
                    .filter(|(earlier, _)| is_missing(&earlier.point))
                {
                    if is_strict {
                        let verb = |writes| if writes { "writes" } else { "reads" };
                        let (this, other) = (&timeline.name, &timelines[earlier.point.stream].name);
                        bail!(
                            MissingOrder,
                            "`{}` on stream `{this}` {} bytes {:?} of buffer `{}`, which `{}` on stream `{other}` {}, and \
                             nothing orders the two; record an event on `{other}` and make `{this}` wait for it",
                            self.label,
                            verb(access.mode.writes()),
                            access.range.start.max(segment.range.start)
                                ..access.range.end.min(segment.range.end),
                            block.name,
                            earlier.label,
                            verb(wrote),
                        );
                    }
                    Point::keep_latest(&mut missing, &earlier.point);
                }
                if access.mode.reads() {
                    taint.merge(&segment.taint);
                }
            }
        }
        for point in &missing {
            let Some(checkpoint) = self.state.checkpoint(point)? else {
                continue;
            };
            self.state.queue_wait(self.stream, &checkpoint)?;
            if !is_strict {
                self.state.timelines[self.stream].follow(&checkpoint.point);
            }
        }
        Ok(taint)
    }

    #[inline]
    fn submit(&mut self, command: &Command) -> Result<()> {
        if !self.shared.timers.is_on() {
            return self.submit_own(command);
        }
        let timeline = &self.state.timelines[self.stream];
        // SAFETY: as in `submit_own`.
        let events = unsafe { timeline.outlet.get().submit_timed(command) }?;
        self.shared
            .timers
            .note_command(self.label, &timeline.name, command, events);
        Ok(())
    }

    #[inline]
    fn submit_own(&self, command: &Command) -> Result<()> {
        // SAFETY: 1. a block's memory is reused or freed only after the uses that `note` records, and the status table
        // outlives all commands; 2. `order` has put the command after each one that it conflicts with, and refused it
        // if the host has the bytes borrowed; 3. `Stream::launch` checked the arguments, and its caller vouches for
        // the kernel.
        unsafe {
            self.state.timelines[self.stream]
                .outlet
                .get()
                .submit(command)
        }
    }

    fn issue(&mut self, kernel: Option<Arc<Descriptor>>, parents: Taint) -> Result<Arc<Verdict>> {
        let timeline = &self.state.timelines[self.stream];
        let end = Point {
            sequence: timeline.tail.sequence + 1,
            ..timeline.tail.clone()
        };
        let Some((verdict, is_dirty)) =
            self.state
                .tickets
                .issue(end, self.label, timeline.name.clone(), kernel, parents)
        else {
            bail!(Backend, "the status table is full");
        };
        if is_dirty {
            self.submit_own(&self.shared.status.clear(&verdict))?;
        }
        Ok(verdict)
    }

    fn call(&mut self, parents: Taint, callback: Callback) -> Result<Taint> {
        self.state.seal(self.stream)?;
        let verdict = self.issue(None, parents)?;
        let timeline = &self.state.timelines[self.stream];
        timeline.outlet.get().call(host_call(
            self.shared,
            self.label,
            &timeline.name,
            verdict.clone(),
            callback,
        ))?;
        self.submit_own(&self.shared.status.publish(&verdict))?;
        Ok(Taint::of(verdict))
    }

    #[inline]
    fn note(&mut self, accesses: &[Access], taint: Taint) {
        let timeline = &mut self.state.timelines[self.stream];
        timeline.tail.sequence += 1;
        timeline.label = self.label;
        let used = Use {
            point: timeline.tail.clone(),
            label: self.label,
        };
        for access in accesses {
            let history = &mut self.state.memory.block_mut(access.block).history;
            if access.mode.writes() {
                history.write(&access.range, Some(&used), &taint);
            } else {
                history.read(&access.range, &used);
            }
        }
        timeline.taint = taint;
    }
}
