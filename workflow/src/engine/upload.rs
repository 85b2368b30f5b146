//! Brings the columns that a run reads to their device, with as few copies as their memory allows.

use septum_core::{Buffer, Error, ErrorDetail, ErrorKind, Result, ScalarType, Stream};
use septum_primitives::Finite;
use septum_sdk::{Column, Need, Storage, are_finite};

use super::error::EngineError;
use super::executor::{DeviceColumn, Executor};
use super::schedule::StreamId;
use crate::Toolkit;
use crate::plan::{Plan, Slot, SlotId, SlotSource};
use crate::wanted::convert_column;

impl Executor<'_> {
    pub fn upload(&mut self, slot: SlotId, stream: StreamId) -> Result<()> {
        let buffer = self.with_source(slot, |executor, source| {
            executor.bring_to_device(source, &executor.plan.slots[slot], stream)
        })?;
        self.on_device[slot] = Some(DeviceColumn {
            buffer,
            is_own: false,
        });
        Ok(())
    }

    /// Calls `take` with the column that a slot comes from, as numbers of the slot's type. An error
    /// names the column, and the first step that reads it.
    pub fn with_source<T>(
        &mut self,
        slot: SlotId,
        take: impl FnOnce(&mut Self, &Column) -> Result<T>,
    ) -> Result<T> {
        let plan = self.plan;
        let planned = &plan.slots[slot];
        let device = self.attempt.engine.devices.get(planned.placement);

        let taken = self.source(slot).and_then(|source| {
            let converted = if source.ty() == Some(planned.ty) {
                Ok(source)
            } else {
                convert_column(&source, planned.need, &planned.name, device)
            };
            converted
                .and_then(|column| take(self, &column))
                .map_err(|error| match error.cause() {
                    Some(_) => error,
                    None => error.context(self.describe(slot)),
                })
        });
        taken.map_err(|error| {
            let mut steps = plan.steps.iter();
            let reader = steps.position(|step| step.inputs.contains(&slot));
            self.attribute(error, reader)
        })
    }

    fn source(&mut self, slot: SlotId) -> Result<Column> {
        let planned = &self.plan.slots[slot];
        let position = match planned.source {
            SlotSource::Converted(original) => return self.downloaded_column(original),
            SlotSource::Step(_) => None,
            SlotSource::Host { .. } => planned.position_in(Plan::INPUT),
        };

        let mut columns = self.attempt.loaded.wanted.iter().zip(self.attempt.input);
        let found = columns.find(|(wanted, _)| {
            Some(wanted.position) == position && wanted.need == Some(planned.need)
        });
        match found {
            Some((_, column)) => Ok(column.clone()),
            None => {
                let column = planned.name.clone();
                Err(EngineError::NotMade { column }.into())
            }
        }
    }

    /// What a message calls a slot.
    fn describe(&self, slot: SlotId) -> String {
        let name = &self.plan.slots[slot].name;
        let Some(producer) = self.plan.producer(slot) else {
            return format!("column `{name}`");
        };
        let step = &self.plan.steps[producer].origin.name;
        format!("column `{name}` from step `{step}`")
    }

    /// The values of `column`, which has the slot's type, on the device of `stream`.
    fn bring_to_device(
        &mut self,
        column: &Column,
        slot: &Slot,
        stream: StreamId,
    ) -> Result<Buffer<u8>> {
        if let Some(buffer) = self.device_input(column, slot, stream)? {
            return Ok(buffer);
        }

        let stream = &self.streams[stream];
        let device = stream.device();
        match column.storage() {
            Some(Storage::Arena(bytes)) if bytes.device() == device => {
                check_on_host(column, slot)?;
                if let Some(buffer) = bytes.on_device() {
                    self.reservations.push(buffer.reserve()?);
                    return Ok(buffer);
                }
                let buffer = stream.alloc(&slot.name, bytes.len())?;
                stream.copy(bytes, &buffer)?;
                Ok(buffer)
            }
            Some(Storage::Heap(bytes)) if device.info().shares_host_memory => {
                check_on_host(column, slot)?;
                stream.import_host(&slot.name, bytes.clone())
            }
            _ => stage(column, slot, stream),
        }
    }

    /// The buffer of a column that is on the device of `stream` already, checked there.
    pub fn device_input(
        &mut self,
        column: &Column,
        slot: &Slot,
        stream: StreamId,
    ) -> Result<Option<Buffer<u8>>> {
        let stream = &self.streams[stream];
        let Some(Storage::Device(buffer)) = column.storage() else {
            return Ok(None);
        };
        if buffer.device() != stream.device() {
            return Ok(None);
        }

        self.reservations.push(buffer.reserve()?);
        if must_check(column, slot) && !is_finite_on_device(buffer, slot.ty, stream)? {
            column.check_finite()?;
        }
        Ok(Some(buffer.clone()))
    }
}

fn must_check(column: &Column, slot: &Slot) -> bool {
    matches!(slot.need, Need::Finite(_)) && slot.ty.is_float() && !column.is_known_finite()
}

pub(super) fn check_on_host(column: &Column, slot: &Slot) -> Result<()> {
    if must_check(column, slot) {
        column.check_finite()?;
    }
    Ok(())
}

fn is_finite_on_device(buffer: &Buffer<u8>, ty: ScalarType, stream: &Stream) -> Result<bool> {
    Toolkit::new(stream.device(), Finite::new)?.run(stream, |finite, session| {
        let cx = session.context();
        let first = match ty {
            ScalarType::F64 => finite.first_other(cx, &session.span(&buffer.cast::<f64>()?)?),
            _ => finite.first_other(cx, &session.span(&buffer.cast::<f32>()?)?),
        };
        Ok(first?.is_none())
    })
}

/// Uploads a column through pinned memory, and checks each chunk while it is in the cache.
fn stage(column: &Column, slot: &Slot, stream: &Stream) -> Result<Buffer<u8>> {
    let must_check = must_check(column, slot);
    let staged = column.with_bytes(|bytes| {
        let buffer = stream.alloc(&slot.name, bytes.len())?;
        stream.write_with(&buffer, |start, chunk| {
            chunk.copy_from_slice(&bytes[start..][..chunk.len()]);
            if must_check && !are_finite(chunk, slot.ty) {
                return Err(Error::from(NotFinite));
            }
            Ok(())
        })?;
        Ok(buffer)
    })?;

    // The column's own check names the row.
    staged.or_else(|error: Error| {
        check_on_host(column, slot)?;
        Err(error)
    })
}

#[derive(Debug, thiserror::Error)]
#[error("a value is not a finite number")]
struct NotFinite;

impl ErrorDetail for NotFinite {
    fn kind(&self) -> ErrorKind {
        ErrorKind::InvalidInput
    }
}
