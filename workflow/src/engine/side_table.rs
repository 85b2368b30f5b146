//! A side table with what has been made of it. Each column is read and uploaded once, when a plan
//! first wants it.

use std::collections::{HashMap, VecDeque};
use std::fmt;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU64, AtomicUsize};
use std::sync::{Arc, Weak};

use parking_lot::Mutex;
use septum_core::{Buffer, Device, Result, ScalarType};
use septum_sdk::{Column, Need};

use super::devices::Devices;
use crate::files::Source;
use crate::host::DerivedCell;
use crate::plan::{Plan, Slot, TableId};
use crate::{Schema, Wanted};

/// A recording has the addresses of its side tables. One that has served fewer runs than this may be a
/// part of a single event, for which recording would be a waste.
const MIN_RUNS_TO_RECORD: usize = 4;
/// The most derived arrays that a table keeps. Each set of parameters has its own.
const MAX_DERIVED_ARRAYS: usize = 256;

/// Conditions, or a further table of an event. Clones share it.
///
/// Its columns are uploaded once, and what stages derive from them is kept with it. All that is freed
/// when it has been dropped and the runs that use it have ended.
#[derive(Clone)]
pub struct SideTable(Arc<Shared>);

/// Tells whether a side table is still there, without keeping it.
pub(super) struct WeakTable(Weak<Shared>);

struct Shared {
    /// A later table has a higher one.
    id: u64,
    source: Source,
    /// Whether it serves all runs of an engine.
    is_lasting: bool,
    runs: AtomicUsize,
    uploaded_bytes: AtomicUsize,
    cache: Mutex<ColumnCache>,
    /// The latest first.
    derived: Mutex<VecDeque<(DerivedKey, DerivedCell)>>,
}

/// All that a derived array depends on.
#[derive(PartialEq)]
pub(super) struct DerivedKey {
    pub identity: Arc<str>,
    pub device: Device,
    pub columns: Vec<ColumnKey>,
}

#[derive(PartialEq)]
pub(super) struct ColumnKey {
    pub table_id: u64,
    pub position: usize,
    pub ty: ScalarType,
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
    buffer: Buffer<u8>,
}

/// A column that was read for a step, and is yet to be uploaded.
struct HostColumn {
    position: usize,
    need: Need,
    values: Column,
}

/// What a plan wants of a side table.
pub(super) struct TableRequest<'a> {
    pub devices: &'a Devices,
    pub plan: &'a Plan,
    /// Which of the plan's it is.
    pub table: TableId,
    pub wanted: &'a [Wanted],
}

pub(super) enum LoadOutcome {
    Loaded {
        rows: usize,
    },
    /// A key has turned out to be unsigned, so the plan must be made again.
    SchemaChanged,
}

impl SideTable {
    /// A side table of a [`Table`](septum_sdk::Table), or of a file's [`Source`]. Its values must not
    /// change afterwards.
    pub fn new(table: impl Into<Source>) -> Self {
        Self::with_lifetime(table.into(), false)
    }

    /// One that serves all runs of an engine.
    pub(crate) fn lasting(source: Source) -> Self {
        Self::with_lifetime(source, true)
    }

    fn with_lifetime(source: Source, is_lasting: bool) -> Self {
        static NEXT_ID: AtomicU64 = AtomicU64::new(0);

        let cache = ColumnCache {
            schema: source.schema().clone(),
            rows: None,
            carried: HashMap::new(),
            uploads: Vec::new(),
        };
        Self(Arc::new(Shared {
            id: NEXT_ID.fetch_add(1, Relaxed),
            source,
            is_lasting,
            runs: AtomicUsize::new(0),
            uploaded_bytes: AtomicUsize::new(0),
            cache: Mutex::new(cache),
            derived: Mutex::default(),
        }))
    }

    pub(crate) fn source(&self) -> &Source {
        &self.0.source
    }

    pub(crate) fn is_lasting(&self) -> bool {
        self.0.is_lasting
    }

    pub(crate) fn schema(&self) -> Schema {
        self.0.cache.lock().schema.clone()
    }

    /// Puts its number of rows into its schema.
    pub(crate) fn count_rows(&self) -> Result<()> {
        let mut cache = self.0.cache.lock();
        if cache.schema.rows().is_none() && cache.schema.len() != 0 {
            let rows = self.source().stored_column(0)?.len();
            cache.schema = cache.schema.with_rows(rows);
        }
        Ok(())
    }

    /// What it holds on devices.
    pub(crate) fn size_bytes(&self) -> usize {
        let derived = self.0.derived.lock();
        let arrays = derived.iter().filter_map(|(_, cell)| cell.get());
        let derived_bytes: usize = arrays.map(|array| array.buffer.len()).sum();
        self.0.uploaded_bytes.load(Relaxed) + derived_bytes
    }

    pub(super) fn id(&self) -> u64 {
        self.0.id
    }

    pub(super) fn downgrade(&self) -> WeakTable {
        WeakTable(Arc::downgrade(&self.0))
    }

    pub(super) fn is_unused(&self) -> bool {
        self.0.runs.load(Relaxed) == 0
    }

    /// Counts a run, and returns whether the table is likely to serve many more.
    pub(super) fn note_run(&self) -> bool {
        self.0.runs.fetch_add(1, Relaxed) >= MIN_RUNS_TO_RECORD || self.0.is_lasting
    }

    /// The column at `position` as it is stored, if a plan has wanted it for an output.
    pub(super) fn carried_column(&self, position: usize) -> Option<Column> {
        self.0.cache.lock().carried.get(&position).cloned()
    }

    /// Where the array with this key is kept, or will be.
    pub(super) fn derived_cell(&self, key: DerivedKey) -> DerivedCell {
        let mut derived = self.0.derived.lock();
        if let Some((_, cell)) = derived.iter().find(|(own, _)| *own == key) {
            return cell.clone();
        }
        let cell = DerivedCell::default();
        derived.push_front((key, cell.clone()));
        derived.truncate(MAX_DERIVED_ARRAYS);
        cell
    }

    /// Reads and uploads what a plan wants. The buffers go to `slot_buffers`, which has an entry for
    /// each slot of the plan.
    pub(super) fn load(
        &self,
        request: &TableRequest<'_>,
        slot_buffers: &mut [Option<Buffer<u8>>],
    ) -> Result<LoadOutcome> {
        let TableRequest {
            devices,
            plan,
            table,
            wanted,
        } = *request;
        let name = &plan.tables[table].name;
        let mut cache = self.0.cache.lock();

        let unread = wanted
            .iter()
            .filter(|wanted| !cache.covers(wanted, request));
        let unread: Vec<Wanted> = unread.cloned().collect();
        let columns = self.read(&mut cache, name, &unread, &devices.main)?;
        if cache.schema != plan.tables[table].schema {
            return Ok(LoadOutcome::SchemaChanged);
        }

        for (slot, slot_buffer) in plan.slots.iter().zip(slot_buffers) {
            let Some(position) = slot.position_in(table) else {
                continue;
            };
            let device = devices.get(slot.placement);
            let column = columns
                .iter()
                .find(|column| column.position == position && column.need == slot.need);
            if let Some(column) = column
                && cache.buffer(position, slot.need, device).is_none()
            {
                let buffer = upload(name, &column.values, slot, device)?;
                self.0.uploaded_bytes.fetch_add(buffer.len(), Relaxed);
                cache.uploads.push(Upload {
                    position,
                    need: slot.need,
                    buffer,
                });
            }
            *slot_buffer = cache.buffer(position, slot.need, device).cloned();
        }
        let rows = cache.rows.unwrap_or(0);
        Ok(LoadOutcome::Loaded { rows })
    }

    /// Reads `wanted`, and returns the columns that steps need. The others go to `cache`.
    fn read(
        &self,
        cache: &mut ColumnCache,
        name: &str,
        wanted: &[Wanted],
        device: &Device,
    ) -> Result<Vec<HostColumn>> {
        // With no columns to read, the source is still asked once for its number of rows.
        if wanted.is_empty() && cache.rows.is_some() {
            return Ok(Vec::new());
        }

        let source = self.source();
        let table = source.read(wanted, device).map_err(|error| {
            // An error about a file names the file already.
            match source.name() {
                Some(_) => error,
                None => error.context(format_args!("table `{name}`")),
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
}

impl fmt::Debug for SideTable {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("SideTable").field(&self.id()).finish()
    }
}

impl WeakTable {
    pub fn is_dropped(&self) -> bool {
        self.0.strong_count() == 0
    }
}

/// Copies a column to `device` and waits, so that any stream may read the buffer.
fn upload(table: &str, column: &Column, slot: &Slot, device: &Device) -> Result<Buffer<u8>> {
    let host = column.to_host(device, &slot.name, slot.ty)?;
    let buffer = device.alloc(&format!("{table}.{}", slot.name), host.len())?;

    let stream = device.stream("side tables")?;
    stream.copy(&host, &buffer)?;
    stream.synchronize()?;
    Ok(buffer)
}

impl ColumnCache {
    /// Whether `wanted` is here already, and on each device where the plan needs it.
    fn covers(&self, wanted: &Wanted, request: &TableRequest<'_>) -> bool {
        let Some(need) = wanted.need else {
            return self.carried.contains_key(&wanted.position);
        };
        let is_of_it = |slot: &&Slot| {
            slot.position_in(request.table) == Some(wanted.position) && slot.need == need
        };
        request.plan.slots.iter().filter(is_of_it).all(|slot| {
            let device = request.devices.get(slot.placement);
            self.buffer(wanted.position, need, device).is_some()
        })
    }

    /// The column at `position`, in the form that `need` gives it, on `device`.
    fn buffer(&self, position: usize, need: Need, device: &Device) -> Option<&Buffer<u8>> {
        let upload = self.uploads.iter().find(|upload| {
            upload.position == position && upload.need == need && upload.buffer.device() == device
        })?;
        Some(&upload.buffer)
    }
}
