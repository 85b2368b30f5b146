//! A plan as a list of operations: which stream does what, which events order them, when columns
//! are copied, and when they are freed. It is worked out once, and `executor.rs` follows it.

use std::ops::Range;

use super::devices::Devices;
use crate::placement::Placement;
use crate::plan::{Plan, SlotId, SlotSource, StepId, TableId};

/// An index into [`Schedule::streams`].
pub(super) type StreamId = usize;
/// An index among the events of one run.
pub(super) type EventId = usize;

/// The kinds of run that a plan has a schedule for.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Layout {
    /// Independent steps get streams of their own, and a copy is on the stream of its step.
    Plain,
    /// For a large input: copies have a stream of their own, where they overlap the kernels.
    Overlapped,
    /// For a small input: one stream for each device, on which replayable steps form segments.
    Recorded,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) struct StreamKey {
    pub placement: Placement,
    /// Which of a run's streams on that device it is.
    pub number: usize,
}

#[derive(Debug)]
pub(super) enum Operation {
    /// Copies a column from the host, or passes it from another type or device through the host.
    Upload {
        slot: SlotId,
        stream: StreamId,
    },
    Record {
        event: EventId,
        stream: StreamId,
    },
    Wait {
        event: EventId,
        stream: StreamId,
    },
    Step(StepRun),
    /// Takes columns out of the run, for an output or for a conversion.
    Download {
        slots: Vec<SlotId>,
        stream: StreamId,
    },
    /// Frees a column that nothing reads any more.
    Release(SlotId),
    Segment(Segment),
}

#[derive(Debug)]
pub(super) struct StepRun {
    pub step: StepId,
    pub stream: StreamId,
    /// For each input, the event to wait for when the stage first asks for it.
    pub arrivals: Vec<Option<EventId>>,
}

/// Replayable steps in a row, which are recorded as one graph.
#[derive(Debug)]
pub(super) struct Segment {
    pub stream: StreamId,
    pub steps: Vec<StepRun>,
    /// The columns that it reads and does not make, except those of side tables.
    pub incoming: Vec<SlotId>,
    /// The tables that it uses and does not make, except side tables.
    pub tables: Vec<TableId>,
    /// The columns that it makes for later steps or for outputs.
    pub outgoing: Vec<SlotId>,
    /// The tables that it makes.
    pub new_tables: Vec<TableId>,
}

#[derive(Debug, Default)]
pub(super) struct Schedule {
    pub streams: Vec<StreamKey>,
    pub event_count: usize,
    pub operations: Vec<Operation>,
}

/// A plan's schedules, and what they all look up.
pub(super) struct Schedules {
    plain: Schedule,
    overlapped: Schedule,
    recorded: Schedule,
    /// By slot.
    pub slots: Vec<SlotUse>,
}

pub(super) struct SlotUse {
    pub table: TableId,
    /// Whether a step reads it in another type or on another device.
    pub is_converted: bool,
}

impl Schedules {
    pub fn new(plan: &Plan, devices: &Devices) -> Self {
        let slot_use = |slot| SlotUse {
            table: plan.table_of(slot),
            is_converted: plan.is_converted(slot),
        };
        let build = |layout| Builder::new(plan, devices, layout).build();
        Self {
            plain: build(Layout::Plain),
            overlapped: build(Layout::Overlapped),
            recorded: build(Layout::Recorded),
            slots: (0..plan.slots.len()).map(slot_use).collect(),
        }
    }

    pub fn get(&self, layout: Layout) -> &Schedule {
        match layout {
            Layout::Plain => &self.plain,
            Layout::Overlapped => &self.overlapped,
            Layout::Recorded => &self.recorded,
        }
    }
}

/// Where a slot's values come to be on their device.
#[derive(Clone, Copy)]
struct Written {
    stream: StreamId,
    /// There is one only if another stream reads them.
    event: Option<EventId>,
}

struct Builder<'a> {
    plan: &'a Plan,
    devices: &'a Devices,
    layout: Layout,
    schedule: Schedule,
    step_streams: Vec<StreamId>,
    /// By slot.
    written: Vec<Option<Written>>,
}

impl<'a> Builder<'a> {
    fn new(plan: &'a Plan, devices: &'a Devices, layout: Layout) -> Self {
        Self {
            plan,
            devices,
            layout,
            schedule: Schedule::default(),
            step_streams: Vec::new(),
            written: vec![None; plan.slots.len()],
        }
    }

    fn build(mut self) -> Schedule {
        for step in 0..self.plan.steps.len() {
            let stream = self.pick_stream(step);
            self.step_streams.push(stream);
        }
        if self.layout != Layout::Recorded {
            self.upload_input();
        }

        let mut first = 0;
        while first < self.plan.steps.len() {
            let segment_end = self.segment_end(first);
            let steps = first..segment_end.max(first + 1);
            if segment_end > first {
                self.add_segment(steps.clone());
            } else {
                self.add_step(first);
            }
            self.download_outputs(steps.clone());
            self.release_after(steps.clone());
            first = steps.end;
        }
        self.schedule
    }

    fn stream(&mut self, placement: Placement, number: usize) -> StreamId {
        let key = StreamKey { placement, number };
        let streams = &mut self.schedule.streams;
        let existing = streams.iter().position(|stream| *stream == key);
        existing.unwrap_or_else(|| {
            streams.push(key);
            streams.len() - 1
        })
    }

    fn streams_per_device(&self, placement: Placement) -> usize {
        match self.layout {
            Layout::Recorded => 1,
            _ => self.devices.get(placement).options().streams,
        }
    }

    /// The stream of the latest dependency that is still the last step on its stream, since
    /// following it there needs no event. Otherwise the stream that has the fewest steps so far.
    fn pick_stream(&mut self, step: StepId) -> StreamId {
        let planned = &self.plan.steps[step];
        let placement = planned.placement;
        for &dependency in planned.dependencies.iter().rev() {
            let stream = self.step_streams[dependency];
            let is_last_on_stream = !self.step_streams[dependency + 1..].contains(&stream);
            if is_last_on_stream && self.plan.steps[dependency].placement == placement {
                return stream;
            }
        }

        let steps_on = |number: usize| {
            let key = StreamKey { placement, number };
            let streams = self.step_streams.iter();
            streams
                .filter(|&&stream| self.schedule.streams[stream] == key)
                .count()
        };
        let numbers = 0..self.streams_per_device(placement);
        let number = numbers.min_by_key(|&number| steps_on(number)).unwrap_or(0);
        self.stream(placement, number)
    }

    /// The stream for the copies of a step. If they overlap kernels, it is the device's last, which
    /// steps are least likely to use.
    fn copy_stream(&mut self, step: StepId) -> StreamId {
        let placement = self.plan.steps[step].placement;
        match self.layout {
            Layout::Overlapped => self.stream(placement, self.streams_per_device(placement) - 1),
            _ => self.step_streams[step],
        }
    }

    fn record(&mut self, stream: StreamId) -> EventId {
        let event = self.schedule.event_count;
        self.schedule.event_count += 1;
        let operations = &mut self.schedule.operations;
        operations.push(Operation::Record { event, stream });
        event
    }

    fn is_read_on_other_stream(&self, slot: SlotId, stream: StreamId) -> bool {
        let mut steps = self.plan.steps.iter().zip(&self.step_streams);
        steps.any(|(planned, &own)| own != stream && planned.inputs.contains(&slot))
    }

    fn is_of_side_table(&self, slot: SlotId) -> bool {
        matches!(self.plan.slots[slot].source, SlotSource::Host { table, .. } if table != Plan::INPUT)
    }

    /// Starts the uploads of the input's columns to the first step's device, in the order in which
    /// the steps ask for them.
    fn upload_input(&mut self) {
        let plan = self.plan;
        for &slot in plan.steps.iter().flat_map(|step| &step.inputs) {
            let planned = &plan.slots[slot];
            let is_input = planned.position_in(Plan::INPUT).is_some();
            if is_input && planned.placement == plan.steps[0].placement {
                let stream = self.copy_stream(0);
                self.upload(slot, stream);
            }
        }
    }

    /// Uploads a slot, unless it is on its device already.
    fn upload(&mut self, slot: SlotId, stream: StreamId) {
        if self.written[slot].is_some() || self.is_of_side_table(slot) {
            return;
        }
        let operations = &mut self.schedule.operations;
        operations.push(Operation::Upload { slot, stream });

        let needs_event = self.is_read_on_other_stream(slot, stream);
        let event = needs_event.then(|| self.record(stream));
        self.written[slot] = Some(Written { stream, event });
    }

    fn step_run(&self, step: StepId) -> StepRun {
        let stream = self.step_streams[step];
        let arrival = |&slot: &SlotId| {
            let written: Written = self.written[slot]?;
            written.event.filter(|_| written.stream != stream)
        };
        let arrivals = self.plan.steps[step].inputs.iter().map(arrival).collect();
        StepRun {
            step,
            stream,
            arrivals,
        }
    }

    fn add_step(&mut self, step: StepId) {
        let planned = &self.plan.steps[step];
        let stream = self.step_streams[step];
        for &slot in &planned.inputs {
            self.upload(slot, stream);
        }
        let run = self.step_run(step);
        self.schedule.operations.push(Operation::Step(run));

        let mut outputs = planned.outputs.iter();
        let needs_event = outputs.any(|output| self.is_read_on_other_stream(output.slot, stream));
        let event = needs_event.then(|| self.record(stream));
        for output in &planned.outputs {
            self.written[output.slot] = Some(Written { stream, event });
        }
    }

    /// The end of the segment that starts at `first`. It is `first` if there is none.
    fn segment_end(&self, first: StepId) -> StepId {
        if self.layout != Layout::Recorded {
            return first;
        }
        let plan = self.plan;
        // A conversion of what the segment makes would pass through the host in the middle of it.
        let is_converted_inside = |&slot: &SlotId| {
            matches!(plan.slots[slot].source, SlotSource::Converted(_))
                && plan.producer(slot) >= Some(first)
        };
        let joins = |step: &StepId| {
            let planned = &plan.steps[*step];
            planned.is_replayable
                && planned.placement == plan.steps[first].placement
                && !planned.inputs.iter().any(is_converted_inside)
        };
        first + (first..plan.steps.len()).take_while(joins).count()
    }

    fn add_segment(&mut self, steps: Range<StepId>) {
        let plan = self.plan;
        let stream = self.step_streams[steps.start];
        let mut segment = Segment {
            stream,
            steps: steps.clone().map(|step| self.step_run(step)).collect(),
            incoming: Vec::new(),
            tables: Vec::new(),
            outgoing: Vec::new(),
            new_tables: Vec::new(),
        };

        let mut tables = Vec::new();
        for planned in &plan.steps[steps.clone()] {
            tables.push(planned.table);
            for &slot in &planned.inputs {
                tables.push(plan.table_of(slot));
                let is_made_inside = matches!(plan.slots[slot].source, SlotSource::Step(step) if steps.contains(&step));
                if !is_made_inside && !self.is_of_side_table(slot) {
                    segment.incoming.push(slot);
                }
            }
            for output in &planned.outputs {
                if output.table != planned.table {
                    segment.new_tables.push(output.table);
                }
                if self.needs_download(output.slot) || self.is_read_from(steps.end, output.slot) {
                    segment.outgoing.push(output.slot);
                }
            }
        }
        tables.retain(|&table| !plan.is_side_table(table) && !segment.new_tables.contains(&table));
        segment.tables = tables;

        for list in [
            &mut segment.incoming,
            &mut segment.tables,
            &mut segment.new_tables,
        ] {
            list.sort_unstable();
            list.dedup();
        }
        for &slot in segment.incoming.iter().chain(&segment.outgoing) {
            let event = None;
            self.written[slot] = Some(Written { stream, event });
        }
        self.schedule.operations.push(Operation::Segment(segment));
    }

    fn needs_download(&self, slot: SlotId) -> bool {
        self.plan.is_result(slot) || self.plan.is_converted(slot)
    }

    /// Whether the step `first` or a later one reads the slot.
    fn is_read_from(&self, first: StepId, slot: SlotId) -> bool {
        let mut steps = self.plan.steps[first..].iter();
        steps.any(|planned| planned.inputs.contains(&slot))
    }

    fn download_outputs(&mut self, steps: Range<StepId>) {
        let outputs = self.plan.steps[steps.clone()].iter();
        let slots: Vec<SlotId> = outputs
            .flat_map(|planned| &planned.outputs)
            .map(|output| output.slot)
            .filter(|&slot| self.needs_download(slot))
            .collect();
        if slots.is_empty() {
            return;
        }

        // After the last step there are no kernels that a download could overlap.
        let own_stream = self.step_streams[steps.start];
        let stream = if steps.end == self.plan.steps.len() {
            own_stream
        } else {
            self.copy_stream(steps.start)
        };
        if stream != own_stream {
            let event = self.record(own_stream);
            let operations = &mut self.schedule.operations;
            operations.push(Operation::Wait { event, stream });
        }
        let operations = &mut self.schedule.operations;
        operations.push(Operation::Download { slots, stream });
    }

    /// Frees the columns of `steps` that no later step reads, so that their memory is reused.
    fn release_after(&mut self, steps: Range<StepId>) {
        let mut slots = Vec::new();
        for planned in &self.plan.steps[steps.clone()] {
            slots.extend(&planned.inputs);
            slots.extend(planned.outputs.iter().map(|output| output.slot));
        }
        slots.sort_unstable();
        slots.dedup();
        slots.retain(|&slot| !self.is_read_from(steps.end, slot));

        let releases = slots.into_iter().map(Operation::Release);
        self.schedule.operations.extend(releases);
    }
}
