//! Follows a schedule for one input. It is the one way in which a workflow's commands are queued:
//! directly, into a recording, or as the replay of one (`segment.rs`).

use std::ops::Range;

use septum_core::{Buffer, Error, ErrorKind, Event, Reservation, Result, ScalarType, Stream};
use septum_sdk::{Column, Context};

use super::bindings::Bindings;
use super::download::Downloaded;
use super::error::EngineError;
use super::history::{Learned, Mode};
use super::inner::{EngineInner, LoadedPlan};
use super::outputs::Outputs;
use super::recording::Recording;
use super::schedule::{Layout, Operation, Schedule, StepRun, StreamId};
use super::streams::StreamSet;
use super::tables::TableLengths;
use crate::catching;
use crate::host::{Counting, Findings, InputColumn, OutputColumn, Ports, Session, TableLength};
use crate::plan::{Plan, SlotId, StepId, TableId};

/// From this many rows on, copies overlap the kernels. That costs an event and a wait for each.
const MIN_OVERLAPPED_ROWS: usize = 1 << 18;

/// One try of a plan on an input.
pub(super) struct Attempt<'a> {
    pub engine: &'a EngineInner,
    pub loaded: &'a LoadedPlan,
    pub bindings: &'a Bindings,
    pub rows: usize,
    /// One column for each that the plan wants.
    pub input: &'a [Column],
    pub mode: Mode,
    pub learned: &'a Learned,
    pub is_on_one_thread: bool,
    pub is_exempt_from_timers: bool,
    pub outputs_on_device: bool,
}

pub(super) struct Outcome {
    pub outputs: Result<Outputs>,
    /// By step. Those of a step that was replayed are empty.
    pub findings: Vec<Findings>,
    /// Whether a failure may only mean that an assumption was wrong.
    pub has_assumed: bool,
}

/// A slot's values on its device.
#[derive(Clone)]
pub(super) struct DeviceColumn {
    /// At least as long as its table.
    pub buffer: Buffer<u8>,
    /// Whether the memory is this run's alone, so that an output can keep it.
    pub is_own: bool,
}

/// The commands that one step has queued.
struct QueuedStep {
    step: StepId,
    stream: StreamId,
    /// The stream's positions before and after them.
    positions: Range<u64>,
}

pub(super) struct Executor<'a> {
    pub attempt: &'a Attempt<'a>,
    pub plan: &'a Plan,
    pub streams: StreamSet<'a>,
    pub tables: TableLengths,
    /// By slot.
    pub on_device: Vec<Option<DeviceColumn>>,
    /// By slot. A download may still be on its way.
    pub downloaded: Vec<Option<Downloaded>>,
    /// The recordings that this run has to itself.
    pub recordings: Vec<Recording>,
    /// Those of the program's buffers that kernels read in place.
    pub reservations: Vec<Reservation>,
    pub findings: Vec<Findings>,
    /// Whether it has gone on without knowing that an input's values are fine.
    pub has_assumed: bool,
    events: Vec<Option<Event>>,
    queued_steps: Vec<QueuedStep>,
}

pub(super) fn execute(attempt: &Attempt<'_>) -> Outcome {
    let shares_host_memory = attempt.engine.devices.main.info().shares_host_memory;
    let layout = match attempt.mode {
        Mode::Recorded | Mode::Padded => Layout::Recorded,
        _ if attempt.rows >= MIN_OVERLAPPED_ROWS && !shares_host_memory => Layout::Overlapped,
        _ => Layout::Plain,
    };
    let schedule = attempt.loaded.schedules.get(layout);

    match Executor::new(attempt, schedule) {
        Ok(executor) => executor.run(schedule),
        Err(error) => Outcome {
            outputs: Err(error),
            findings: Vec::new(),
            has_assumed: false,
        },
    }
}

impl<'a> Executor<'a> {
    fn new(attempt: &'a Attempt<'a>, schedule: &Schedule) -> Result<Self> {
        let Attempt { engine, loaded, .. } = *attempt;
        let plan = &loaded.plan;

        let streams = engine.streams.acquire(&engine.devices, &schedule.streams)?;
        for stream in streams.iter() {
            stream.prefer_one_thread(attempt.is_on_one_thread);
            stream.exempt_from_timers(attempt.is_exempt_from_timers);
        }

        let mut tables = TableLengths::new(plan.tables.len());
        tables.set_known(Plan::INPUT, attempt.rows);
        for (table, &rows) in (Plan::FIRST_SIDE_TABLE..).zip(&attempt.bindings.rows) {
            tables.set_known(table, rows);
        }

        let of_side_table = |buffer: &Option<Buffer<u8>>| {
            Some(DeviceColumn {
                buffer: buffer.clone()?,
                is_own: false,
            })
        };
        Ok(Self {
            attempt,
            plan,
            streams,
            tables,
            on_device: attempt.bindings.buffers.iter().map(of_side_table).collect(),
            downloaded: vec![None; plan.slots.len()],
            recordings: Vec::new(),
            reservations: Vec::new(),
            findings: plan.steps.iter().map(|_| Findings::default()).collect(),
            has_assumed: false,
            events: vec![None; schedule.event_count],
            queued_steps: Vec::new(),
        })
    }

    fn run(mut self, schedule: &Schedule) -> Outcome {
        let queued = self.queue(schedule);

        // The streams are waited for even after an error, since the next run must find them idle.
        let finished = self.streams.synchronize();
        let finished = finished.map_err(|error| self.attribute(error, None));
        let outputs = queued.and(finished).and_then(|()| self.collect_outputs());

        // After a failure, a recording's memory may hold anything.
        if outputs.is_ok() {
            self.attempt.engine.recordings.put_back(self.recordings);
        }
        self.streams.release();
        Outcome {
            outputs,
            has_assumed: self.has_assumed || self.findings.iter().any(|step| step.has_assumed),
            findings: self.findings,
        }
    }

    fn queue(&mut self, schedule: &Schedule) -> Result<()> {
        // The streams of all runs go by their place in the schedule, so that they share rows.
        let mut timers = Vec::new();
        for (index, stream) in self.streams.iter().enumerate() {
            if stream.is_timed() {
                timers.push(stream.time(&format!("stream {index}"))?);
            }
        }
        for operation in &schedule.operations {
            if !timers.is_empty() {
                self.count_towards_its_step(operation);
            }
            self.perform(operation)?;
        }
        Ok(())
    }

    /// An upload counts towards the first step that reads it, and a download towards its maker.
    fn count_towards_its_step(&self, operation: &Operation) {
        let plan = self.plan;
        let (step, stream) = match *operation {
            Operation::Upload { slot, stream } => (self.first_reader(slot), stream),
            Operation::Step(ref run) => (Some(run.step), run.stream),
            Operation::Download { ref slots, stream } => {
                (slots.iter().find_map(|&slot| plan.producer(slot)), stream)
            }
            _ => return,
        };
        if let Some(step) = step {
            self.streams[stream].count_towards(&plan.steps[step].origin.name);
        }
    }

    pub fn first_reader(&self, slot: SlotId) -> Option<StepId> {
        let mut steps = self.plan.steps.iter();
        steps.position(|step| step.inputs.contains(&slot))
    }

    fn perform(&mut self, operation: &Operation) -> Result<()> {
        match *operation {
            Operation::Upload { slot, stream } => self.upload(slot, stream),
            Operation::Record { event, stream } => {
                self.events[event] = Some(self.streams[stream].record()?);
                Ok(())
            }
            Operation::Wait { event, stream } => self.streams[stream].wait_all(&self.events[event]),
            Operation::Step(ref run) => self.run_step(run, None),
            Operation::Download { ref slots, stream } => self
                .download(slots, stream)
                .map_err(|error| self.attribute(error, None)),
            Operation::Release(slot) => {
                self.on_device[slot] = None;
                Ok(())
            }
            Operation::Segment(ref segment) => self.run_segment(segment),
        }
    }

    pub fn table_of(&self, slot: SlotId) -> TableId {
        self.attempt.loaded.schedules.slots[slot].table
    }

    /// The first `rows` values of a slot that is on its device.
    pub fn column(&self, slot: SlotId, rows: usize) -> Result<DeviceColumn> {
        let planned = &self.plan.slots[slot];
        let Some(column) = &self.on_device[slot] else {
            let column = planned.name.clone();
            return Err(EngineError::NotMade { column }.into());
        };
        Ok(DeviceColumn {
            buffer: column.buffer.slice(..rows * planned.ty.size_bytes())?,
            is_own: column.is_own,
        })
    }

    /// Lets a step's stage queue its work. While that is recorded, `unrecorded` is a stream for
    /// commands that must not be.
    pub fn run_step(&mut self, run: &StepRun, unrecorded: Option<&Stream>) -> Result<()> {
        let start = self.streams[run.stream].position()?;
        let outcome = self
            .run_stage(run, unrecorded)
            .and_then(|columns| self.store_outputs(run, columns));
        self.queued_steps.push(QueuedStep {
            step: run.step,
            stream: run.stream,
            positions: start..self.streams[run.stream].position().unwrap_or(u64::MAX),
        });
        outcome.map_err(|error| self.attribute(error, Some(run.step)))
    }

    fn run_stage(
        &mut self,
        run: &StepRun,
        unrecorded: Option<&Stream>,
    ) -> Result<Vec<Option<OutputColumn>>> {
        let Attempt {
            loaded, bindings, ..
        } = *self.attempt;
        let plan = self.plan;
        let planned = &plan.steps[run.step];

        let counts_on_device = planned.is_replayable && self.attempt.mode != Mode::Waiting;
        let mut inputs = Vec::with_capacity(planned.inputs.len());
        for (&slot, arrival) in planned.inputs.iter().zip(&run.arrivals) {
            let length = self.length_for(self.table_of(slot), run.stream, counts_on_device)?;
            inputs.push(InputColumn {
                ty: plan.slots[slot].ty,
                buffer: self.column(slot, length.capacity)?.buffer,
                length,
                arrival: arrival.and_then(|event| self.events[event].clone()),
            });
        }
        let output_types: Vec<ScalarType> = planned
            .outputs
            .iter()
            .map(|output| plan.slots[output.slot].ty)
            .collect();

        let mut counting = Counting::OnHost;
        if counts_on_device {
            let kernel = planned.count_kernel;
            counting = Counting::OnDevice { kernel, unrecorded };
        }
        let ports = Ports {
            rows: self.length_for(planned.table, run.stream, counts_on_device)?,
            kernels: &loaded.kernels[run.step],
            inputs: &inputs,
            outputs: &output_types,
            derived: &bindings.derived[run.step],
            learned: self.attempt.learned.by_step.get(run.step),
            counting,
        };

        let stream = &self.streams[run.stream];
        let _timer = stream
            .device()
            .time_stage(&planned.origin.name, &[stream])?;
        let session = Session::new(stream, ports);
        let columns = catching(ErrorKind::Plugin, "the stage panicked", || {
            session.run(|host| planned.stage.run(Context::new(host)))
        });

        let mut findings = session.into_findings();
        // A stage that is never recorded may wait and allocate as it likes.
        if !planned.is_replayable {
            findings.has_waited = false;
            findings.scratch_bytes = 0;
        }
        self.findings[run.step] = findings;
        columns
    }

    /// A table's length as a stage on `stream` takes it.
    fn length_for(
        &mut self,
        table: TableId,
        stream: StreamId,
        takes_counts: bool,
    ) -> Result<TableLength> {
        if takes_counts {
            self.tables.on_stream(table, &self.streams, stream)
        } else {
            Ok(TableLength::known(self.tables.rows(table, &self.streams)?))
        }
    }

    /// Checks the lengths of the columns that a step has made, and puts them in their slots.
    fn store_outputs(&mut self, run: &StepRun, columns: Vec<Option<OutputColumn>>) -> Result<()> {
        let plan = self.plan;
        for (output, column) in plan.steps[run.step].outputs.iter().zip(columns) {
            let slot = &plan.slots[output.slot];
            let Some(column) = column else {
                let column = slot.name.clone();
                return Err(EngineError::OutputNotMade { column }.into());
            };

            let length = TableLength {
                capacity: column.buffer.len() / slot.ty.size_bytes(),
                count: column.count,
            };
            match self.tables.get(output.table) {
                // The first column of a new table sets its length.
                None => self.tables.set(output.table, length, run.stream),
                Some(rows) if rows.is_same(&length) => {}
                Some(rows) => {
                    return Err(Error::from(EngineError::OutputLength {
                        column: slot.name.clone(),
                        len: length.capacity,
                        table: plan.tables[output.table].name.clone(),
                        rows: rows.capacity,
                    }));
                }
            }

            self.on_device[output.slot] = Some(DeviceColumn {
                buffer: column.buffer,
                is_own: column.is_scratch,
            });
        }
        Ok(())
    }

    /// Puts the step that caused an error before it.
    ///
    /// A kernel's failure surfaces at some later wait. So it belongs to the step that queued the
    /// kernel, and not to the `current` one.
    pub fn attribute(&self, error: Error, current: Option<StepId>) -> Error {
        let culprit = error.cause().and_then(|cause| {
            self.queued_steps.iter().find(|queued| {
                self.streams[queued.stream].name() == cause.stream
                    && queued.positions.start < cause.position
                    && cause.position <= queued.positions.end
            })
        });
        match culprit.map(|queued| queued.step).or(current) {
            Some(step) => self.plan.steps[step].origin.in_all_files(error),
            None => error,
        }
    }
}
