//! One run of a plan. Columns stay on the device between steps, and every wait between streams is placed here.

use septum_core::{Buffer, Device, ErrorKind, Event, HostBuffer, Result, ScalarType, Stream, bail};
use septum_sdk::host::{Ports, Session};
use septum_sdk::{Column, Context, Table, with_type};

use super::{Lane, Outputs, Ready, Shared, lock};
use crate::catching;
use crate::definition::Placement;
use crate::plan::{Origin, Place, Plan, PlannedOutput};

/// From this size on, a column is copied beside the kernels, on another stream. That costs an event and a wait.
const LARGE_COLUMN_BYTES: usize = 1 << 20;

/// A slot's values on its device.
#[derive(Clone)]
struct Values {
    buffer: Buffer<u8>,
    /// The stream that made them, as an index into the lane, and the event after which they are there.
    /// It is left out where no other stream needs it.
    made: Option<(usize, Event)>,
}

struct Run<'a> {
    engine: &'a Shared,
    ready: &'a Ready,
    plan: &'a Plan,
    input: &'a Table,
    lane: Lane,
    /// By slot. Each is dropped after the last step that reads it.
    values: Vec<Option<Values>>,
    /// By slot: copies for the host, which may still be on their way.
    downloads: Vec<Option<Column>>,
    /// By table.
    rows: Vec<Option<usize>>,
    /// For each step, its stream in the lane.
    step_streams: Vec<usize>,
}

pub(super) fn run(engine: &Shared, ready: &Ready, input: &Table) -> Result<Outputs> {
    let plan = &ready.plan;
    let mut rows: Vec<_> = [input]
        .into_iter()
        .chain(&engine.side_tables)
        .map(|table| Some(table.rows()))
        .collect();
    rows.resize(plan.tables.len(), None);
    let mut run = Run {
        engine,
        ready,
        plan,
        input,
        lane: lock(&engine.lanes).pop().unwrap_or_default(),
        values: ready
            .uploads
            .iter()
            .map(|upload| upload.clone().map(|buffer| Values { buffer, made: None }))
            .collect(),
        downloads: vec![None; plan.slots.len()],
        rows,
        step_streams: Vec::new(),
    };
    let mut steps = plan.steps.iter().enumerate();
    let queued = (0..plan.steps.len())
        .try_for_each(|at| {
            run.pick_stream(at)
                .map(|index| run.step_streams.push(index))
        })
        .and_then(|()| {
            steps.try_for_each(|(at, step)| {
                run.step(at).map_err(|error| run.blame(error, step.index))
            })
        });
    // Every stream's error is taken, so that a later run on this lane never meets one.
    let ends: Vec<Result<()>> = run
        .lane
        .iter()
        .map(|(_, stream)| stream.take_error()?.map_or(Ok(()), Err))
        .collect();
    let ended = ends
        .into_iter()
        .collect::<Result<()>>()
        .map_err(|error| run.blame(error, usize::MAX));
    let outputs = queued
        .and(ended)
        .and_then(|()| Outputs::new(plan, |output| run.table(output)));
    lock(&engine.lanes).push(run.lane);
    outputs
}

impl Run<'_> {
    /// A kernel's failure surfaces at some later wait, so it belongs to the step that has the kernel.
    fn blame(&self, error: septum_core::Error, current: usize) -> septum_core::Error {
        let kernel = error.cause().map(|cause| &*cause.command);
        let mut steps = self.plan.steps.iter().filter(|step| {
            step.kernels
                .iter()
                .any(|(_, name, _)| Some(&**name) == kernel)
        });
        match (steps.next(), steps.next()) {
            (Some(step), None) => self.engine.workflow.0.in_step(step.index, &error),
            (None, _) if current != usize::MAX => self.engine.workflow.0.in_step(current, &error),
            _ => error,
        }
    }

    /// A step goes on with the stream of one that it follows, unless another has already. Otherwise it takes the next.
    fn pick_stream(&mut self, at: usize) -> Result<usize> {
        let (steps, taken) = (&self.plan.steps, &self.step_streams);
        let placement = steps[at].placement;
        let is_free = |before: usize| {
            steps[before].placement == placement && !taken[before + 1..].contains(&taken[before])
        };
        if let Some(&before) = steps[at].after.iter().rfind(|&&before| is_free(before)) {
            return Ok(taken[before]);
        }
        let device = self.engine.device(placement);
        let uses = |number: usize| {
            taken
                .iter()
                .filter(|&&index| self.lane[index].0 == (placement, number))
                .count()
        };
        self.stream(
            placement,
            (0..device.options().streams)
                .min_by_key(|&number| uses(number))
                .unwrap_or(0),
        )
    }

    /// The index in the lane of a device's stream of this number.
    fn stream(&mut self, placement: Placement, number: usize) -> Result<usize> {
        if let Some(index) = self
            .lane
            .iter()
            .position(|(other, _)| *other == (placement, number))
        {
            return Ok(index);
        }
        let name = self.engine.queue.stream_name();
        self.lane.push((
            (placement, number),
            self.engine.device(placement).stream(&name)?,
        ));
        Ok(self.lane.len() - 1)
    }

    /// The last stream takes the copies that can run beside a step's kernels.
    fn copy_stream(&mut self, placement: Placement) -> Result<usize> {
        self.stream(
            placement,
            self.engine.device(placement).options().streams - 1,
        )
    }

    /// Starts the uploads of the input's columns, in the order in which the steps ask for them.
    fn prefetch(&mut self) -> Result<()> {
        let (plan, first) = (self.plan, &self.plan.steps[0]);
        let is_input = |slot: &usize| {
            matches!(plan.slots[*slot].origin, Origin::Host { table: 0, .. })
                && plan.slots[*slot].placement == first.placement
        };
        let mut index = self.step_streams[0];
        for slot in plan
            .steps
            .iter()
            .flat_map(|step| step.inputs.iter().copied())
            .filter(is_input)
        {
            if self.values[slot].is_some() {
                continue;
            }
            if self.input.rows() * plan.slots[slot].ty.size_bytes() >= LARGE_COLUMN_BYTES {
                let (before, copies) = (index, self.copy_stream(first.placement)?);
                if before != copies && self.values.iter().any(Option::is_some) {
                    self.lane[copies].1.wait(&self.lane[before].1.record()?)?;
                }
                index = copies;
            }
            self.fetch(slot, index)?;
        }
        Ok(())
    }

    /// Whether a step reads the slot on another stream than `index`.
    fn is_read_elsewhere(&self, slot: usize, index: usize) -> bool {
        self.plan
            .steps
            .iter()
            .zip(&self.step_streams)
            .any(|(step, &own)| own != index && step.inputs.contains(&slot))
    }

    fn step(&mut self, at: usize) -> Result<()> {
        let (plan, step, index) = (self.plan, &self.plan.steps[at], self.step_streams[at]);
        let stream = self.lane[index].1.clone();
        if at == 0 {
            self.prefetch()?;
        }
        let inputs = step.inputs.iter().map(|&slot| {
            let Values { buffer, made } = self.fetch(slot, index)?;
            Ok((
                plan.slots[slot].ty,
                buffer,
                made.filter(|made| made.0 != index).map(|made| made.1),
            ))
        });
        let inputs = inputs.collect::<Result<Vec<_>>>()?;
        let types: Vec<ScalarType> = step
            .outputs
            .iter()
            .map(|&(slot, _)| plan.slots[slot].ty)
            .collect();
        let rows = self.rows[step.table].unwrap_or(0);
        let session = Session::new(
            &stream,
            Ports {
                rows,
                kernels: &self.ready.kernels[at],
                inputs: &inputs,
                outputs: &types,
            },
        );
        let timer = stream
            .device()
            .time_stage(self.engine.workflow.0.step_name(step.index), &[&stream])?;
        let made = catching(ErrorKind::Plugin, "the stage panicked", || {
            session.run(|host| step.stage.run(Context::new(host)))
        })?;
        drop(timer);

        let is_awaited = |(&(slot, _), buffer): (&(usize, usize), &Option<Buffer<u8>>)| {
            let is_large = buffer
                .as_ref()
                .is_some_and(|buffer| buffer.len() >= LARGE_COLUMN_BYTES);
            (is_large && self.leaves(slot))
                || self.is_converted(slot)
                || self.is_read_elsewhere(slot, index)
        };
        let event = (at + 1 < plan.steps.len() && step.outputs.iter().zip(&made).any(is_awaited))
            .then(|| stream.record())
            .transpose()?;
        for (&(slot, table), buffer) in step.outputs.iter().zip(made) {
            let (name, ty) = (&plan.slots[slot].name, plan.slots[slot].ty);
            let Some(buffer) = buffer else {
                bail!(
                    Plugin,
                    "the stage promised the column `{name}`, and did not make it"
                )
            };
            let len = buffer.len() / ty.size_bytes();
            let rows = *self.rows[table].get_or_insert(len);
            if len != rows {
                bail!(
                    Plugin,
                    "the stage made {len} values of `{name}` for the {rows} rows of `{}`",
                    plan.tables[table].name
                );
            }
            self.values[slot] = Some(Values {
                buffer,
                made: event.clone().map(|event| (index, event)),
            });
        }
        let leaving: Vec<usize> = step
            .outputs
            .iter()
            .map(|output| output.0)
            .filter(|&slot| self.leaves(slot))
            .collect();
        if !leaving.is_empty() {
            let on = if event.is_some() {
                self.copy_stream(step.placement)?
            } else {
                index
            };
            self.lane[on].1.wait_all(&event)?;
            self.download(&leaving, on)?;
        }
        for (slot, values) in self.values.iter_mut().enumerate() {
            values.take_if(|_| {
                !plan.steps[at + 1..]
                    .iter()
                    .any(|later| later.inputs.contains(&slot))
            });
        }
        Ok(())
    }

    /// Starts the copies of slots to the host. Those of one type that lie end to end share a copy.
    fn download(&mut self, slots: &[usize], index: usize) -> Result<()> {
        let mut groups: Vec<(ScalarType, Buffer<u8>, Vec<usize>)> = Vec::new();
        for &slot in slots {
            let (ty, buffer) = (self.plan.slots[slot].ty, self.fetch(slot, index)?.buffer);
            let mut alike = groups
                .iter_mut()
                .filter(|group| group.0 == ty && group.1.len() == group.2.len() * buffer.len());
            match alike.find_map(|group| Some((group.1.joined(&buffer)?, group))) {
                Some((joined, group)) => {
                    group.1 = joined;
                    group.2.push(slot);
                }
                None => groups.push((ty, buffer, vec![slot])),
            }
        }
        for (ty, buffer, members) in groups {
            let (host, size_bytes) = (
                self.lane[index].1.download(&buffer)?,
                buffer.len() / members.len(),
            );
            for (at, slot) in members.into_iter().enumerate() {
                self.downloads[slot] = Some(as_column(
                    &host.slice(at * size_bytes..(at + 1) * size_bytes)?,
                    ty,
                )?);
            }
        }
        Ok(())
    }

    /// Whether the host needs the slot: for an output, the picture or a conversion.
    fn leaves(&self, slot: usize) -> bool {
        let mut outputs = self
            .plan
            .outputs
            .iter()
            .chain(self.plan.panels.iter().map(|panel| &panel.rows));
        outputs.any(|output| {
            output
                .columns
                .iter()
                .any(|column| column.1 == Place::Slot(slot))
        }) || self.is_converted(slot)
    }

    fn is_converted(&self, slot: usize) -> bool {
        self.plan
            .slots
            .iter()
            .any(|other| other.origin == Origin::Converted(slot))
    }

    /// A slot's values. If they are not on their device yet, the lane's stream `index` uploads them.
    fn fetch(&mut self, slot: usize, index: usize) -> Result<Values> {
        if let Some(values) = &self.values[slot] {
            return Ok(values.clone());
        }
        let stream = &self.lane[index].1.clone();
        let wanted = &self.plan.slots[slot];
        let column = match wanted.origin {
            Origin::Host { table, column } => self.host_column(table, column, Some(wanted.ty))?,
            Origin::Converted(from) => {
                let copies = self.copy_stream(self.plan.slots[from].placement)?;
                self.lane[copies].1.synchronize()?;
                self.downloaded(from)?
            }
            Origin::Step(_) => self.downloaded(slot)?,
        };
        let host = to_host(
            &column,
            self.engine.device(wanted.placement),
            &wanted.name,
            wanted.ty,
            wanted.origin,
        );
        let buffer = upload(
            stream,
            &wanted.name,
            &host.map_err(|error| error.context(format_args!("column `{}`", wanted.name)))?,
        )?;
        let made = self
            .is_read_elsewhere(slot, index)
            .then(|| stream.record())
            .transpose()?;
        Ok(self.values[slot]
            .insert(Values {
                buffer,
                made: made.map(|event| (index, event)),
            })
            .clone())
    }

    fn downloaded(&self, slot: usize) -> Result<Column> {
        match &self.downloads[slot] {
            Some(column) => Ok(column.clone()),
            None => bail!(
                Plugin,
                "no step made the column `{}`",
                self.plan.slots[slot].name
            ),
        }
    }

    /// A column of the input or of a side table. A reader gives a column once for each type that it is wanted in.
    fn host_column(&self, table: usize, position: usize, ty: Option<ScalarType>) -> Result<Column> {
        let name = self.plan.describe(table, Place::Host(position)).0;
        let from = table
            .checked_sub(1)
            .map_or(self.input, |side| &self.engine.side_tables[side]);
        let wanted = self.ready.wanted.iter();
        let is_as_read = table == 0
            && from
                .columns()
                .map(|column| column.0)
                .eq(wanted.clone().map(|wanted| &wanted.1.name));
        let at = if is_as_read {
            wanted
                .into_iter()
                .position(|wanted| (wanted.0, wanted.1.ty) == (position, ty))
        } else {
            Some(position)
        };
        match at
            .and_then(|at| from.columns().nth(at))
            .filter(|column| column.0 == name)
        {
            Some((_, column)) => Ok(column.clone()),
            None => from.column(name).cloned(),
        }
    }

    fn table(&self, output: &PlannedOutput) -> Result<Table> {
        let empty = Table::with_rows(self.rows[output.table].unwrap_or(0));
        output
            .columns
            .iter()
            .try_fold(empty, |all, &(table, place)| {
                let column = match place {
                    Place::Host(position) => self.host_column(table, position, None)?,
                    Place::Slot(slot) => self.downloaded(slot)?,
                };
                all.with(self.plan.describe(table, place).0, column)
            })
    }
}

/// Readers refuse NaN as they fill the host arena. A column from elsewhere is checked here, where it is copied anyway.
fn to_host(
    column: &Column,
    device: &Device,
    name: &str,
    ty: ScalarType,
    origin: Origin,
) -> Result<HostBuffer<u8>> {
    if matches!(origin, Origin::Host { .. }) && !column.is_in_arena() {
        column.check_finite()?;
    }
    column.to_host(device, name, ty)
}

fn upload(stream: &Stream, name: &str, host: &HostBuffer<u8>) -> Result<Buffer<u8>> {
    let buffer = stream.alloc(name, host.len())?;
    stream.copy(host, &buffer).map(|()| buffer)
}

pub(crate) fn as_column(bytes: &HostBuffer<u8>, ty: ScalarType) -> Result<Column> {
    with_type!(ty, T => Column::from_host(&bytes.cast::<T>()?))
}
