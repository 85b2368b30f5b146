//! Brings the columns that a run reads to their device, with as few copies as their memory allows.

use septum_core::{Buffer, Error, ErrorDetail, ErrorKind, Result, Stream};
use septum_sdk::{Column, Need, Storage, are_finite};

use super::error::EngineError;
use super::executor::{DeviceColumn, Executor};
use super::schedule::StreamId;
use crate::plan::{Plan, Slot, SlotId, SlotSource};
use crate::wanted::convert_column;

impl<'a> Executor<'a> {
    pub fn upload(&mut self, slot: SlotId, stream: StreamId) -> Result<()> {
        let buffer = match self.device_input(slot, stream)? {
            Some(buffer) => buffer,
            None => self.with_source(slot, |executor, source| {
                executor.bring_to_device(source, &executor.plan.slots[slot], stream)
            })?,
        };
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
        taken.map_err(|error| self.attribute(error, self.first_reader(slot)))
    }

    fn source(&mut self, slot: SlotId) -> Result<Column> {
        let planned = &self.plan.slots[slot];
        if let SlotSource::Converted(original) = planned.source {
            return self.downloaded_column(original);
        }
        self.input_column(slot).cloned().ok_or_else(|| {
            let column = planned.name.clone();
            EngineError::NotMade { column }.into()
        })
    }

    /// The column of the input that a slot comes from, if it does.
    pub fn input_column(&self, slot: SlotId) -> Option<&'a Column> {
        let planned = &self.plan.slots[slot];
        let position = planned.position_in(Plan::INPUT)?;
        let mut columns = self.attempt.loaded.wanted.iter().zip(self.attempt.input);
        columns
            .find(|(wanted, _)| wanted.position == position && wanted.need == Some(planned.need))
            .map(|(_, column)| column)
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
}

pub(super) fn must_check(column: &Column, slot: &Slot) -> bool {
    matches!(slot.need, Need::Finite(_)) && slot.ty.is_float() && !column.is_known_finite()
}

pub(super) fn check_on_host(column: &Column, slot: &Slot) -> Result<()> {
    if must_check(column, slot) {
        column.check_finite()?;
    }
    Ok(())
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
