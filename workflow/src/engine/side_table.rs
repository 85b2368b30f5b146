//! A side table in an engine. Each column is read and uploaded once, when a plan first wants it.

use std::collections::HashMap;

use parking_lot::Mutex;
use septum_core::{Buffer, Device, Result, ScalarType};
use septum_sdk::{Column, Need};

use super::devices::Devices;
use crate::definition::Placement;
use crate::files::Source;
use crate::plan::{Plan, Slot, TableId};
use crate::{Schema, Wanted};

/// A side table of the workflow, bound to its data.
pub(super) struct BoundTable {
    name: String,
    source: Source,
    cache: Mutex<ColumnCache>,
}

/// What has been read of the source so far.
struct ColumnCache {
    /// The source's, with what reading has shown about the types.
    schema: Schema,
    /// Known once anything has been read.
    rows: Option<usize>,
    /// The columns that go to outputs as they are, by position.
    carried: HashMap<usize, Column>,
    uploads: Vec<Upload>,
}

/// A column in device memory.
struct Upload {
    position: usize,
    need: Need,
    placement: Placement,
    buffer: Buffer<u8>,
}

/// A column that was read for a step, and is yet to be uploaded.
struct HostColumn {
    position: usize,
    need: Need,
    values: Column,
}

#[derive(PartialEq, Eq)]
pub(super) enum LoadOutcome {
    Loaded,
    /// A key has turned out to be unsigned, so the plan must be made again.
    SchemaChanged,
}

impl BoundTable {
    pub fn new(name: String, source: Source) -> Self {
        let cache = ColumnCache {
            schema: source.schema().clone(),
            rows: None,
            carried: HashMap::new(),
            uploads: Vec::new(),
        };
        Self {
            name,
            source,
            cache: Mutex::new(cache),
        }
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    pub fn schema(&self) -> Schema {
        self.cache.lock().schema.clone()
    }

    pub fn rows(&self) -> Option<usize> {
        self.cache.lock().rows
    }

    /// The column at `position` as it is stored, if a plan has wanted it for an output.
    pub fn carried_column(&self, position: usize) -> Option<Column> {
        self.cache.lock().carried.get(&position).cloned()
    }

    /// Reads and uploads what `plan` wants of this table, which is its `table`. The buffers go to
    /// `slot_buffers`, which has an entry for each slot of the plan.
    pub fn load(
        &self,
        devices: &Devices,
        plan: &Plan,
        table: TableId,
        slot_buffers: &mut [Option<Buffer<u8>>],
    ) -> Result<LoadOutcome> {
        let mut cache = self.cache.lock();

        let mut unread = plan.wanted(table);
        unread.retain(|wanted| !cache.covers(wanted, plan, table));
        let columns = self.read(&mut cache, &unread, &devices.main)?;
        if cache.schema != plan.tables[table].schema {
            return Ok(LoadOutcome::SchemaChanged);
        }

        for (slot, slot_buffer) in plan.slots.iter().zip(slot_buffers) {
            let Some(position) = slot.position_in(table) else {
                continue;
            };
            let column = columns
                .iter()
                .find(|column| column.position == position && column.need == slot.need);
            if let Some(column) = column
                && cache.buffer(position, slot).is_none()
            {
                cache.uploads.push(Upload {
                    position,
                    need: slot.need,
                    placement: slot.placement,
                    buffer: self.upload(&column.values, slot, devices.get(slot.placement))?,
                });
            }
            *slot_buffer = cache.buffer(position, slot).cloned();
        }
        Ok(LoadOutcome::Loaded)
    }

    /// Reads `wanted`, and returns the columns that steps need. The others go to `cache`.
    fn read(
        &self,
        cache: &mut ColumnCache,
        wanted: &[Wanted],
        device: &Device,
    ) -> Result<Vec<HostColumn>> {
        // With no columns to read, the source is still asked once for its number of rows.
        if wanted.is_empty() && cache.rows.is_some() {
            return Ok(Vec::new());
        }

        let table = self.source.read(wanted, device).map_err(|error| {
            // An error about a file names the file already.
            match self.source.name() {
                Some(_) => error,
                None => error.context(format_args!("table `{}`", self.name)),
            }
        })?;
        cache.rows = Some(table.rows());

        let mut for_steps = Vec::new();
        for (wanted, (_, column)) in wanted.iter().zip(table.columns()) {
            if wanted.reveals_unsigned(column, &cache.schema) {
                cache.schema = cache.schema.with_type(wanted.position, ScalarType::U64);
            }
            if let Some(need) = wanted.need {
                for_steps.push(HostColumn {
                    position: wanted.position,
                    need,
                    values: column.clone(),
                });
            } else {
                cache.carried.insert(wanted.position, column.clone());
            }
        }
        Ok(for_steps)
    }

    /// Copies a column to `device` and waits, so that any stream may read the buffer.
    fn upload(&self, column: &Column, slot: &Slot, device: &Device) -> Result<Buffer<u8>> {
        let host = column.to_host(device, &slot.name, slot.ty)?;
        let buffer = device.alloc(&format!("{}.{}", self.name, slot.name), host.len())?;

        let stream = device.stream("side tables")?;
        stream.copy(&host, &buffer)?;
        stream.synchronize()?;
        Ok(buffer)
    }
}

impl ColumnCache {
    /// Whether `wanted` is here already, and on each device where `plan` needs it.
    fn covers(&self, wanted: &Wanted, plan: &Plan, table: TableId) -> bool {
        let Some(need) = wanted.need else {
            return self.carried.contains_key(&wanted.position);
        };
        plan.slots
            .iter()
            .filter(|slot| slot.position_in(table) == Some(wanted.position) && slot.need == need)
            .all(|slot| self.buffer(wanted.position, slot).is_some())
    }

    /// The column at `position`, in the form and on the device that `slot` has it.
    fn buffer(&self, position: usize, slot: &Slot) -> Option<&Buffer<u8>> {
        let upload = self.uploads.iter().find(|upload| {
            upload.position == position
                && upload.need == slot.need
                && upload.placement == slot.placement
        })?;
        Some(&upload.buffer)
    }
}
