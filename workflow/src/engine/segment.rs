//! Records a segment once for each class of sizes, and replays it.
//!
//! A recording has fixed addresses and capacities. So the columns that it takes are copied into its
//! inbox, beside the counts that tell its kernels how long they really are.

use septum_core::{Buffer, Result};
use septum_sdk::Column;

use super::executor::{DeviceColumn, Executor};
use super::history::{MAX_RECORDED_ROWS, Mode, size_class};
use super::recording::{Inbox, Recording, RecordingKey, TableShape};
use super::schedule::Segment;
use super::side_table::SideTable;
use super::upload::check_on_host;
use crate::host::TableLength;
use crate::plan::{SlotId, TableId};

/// Each column of an inbox starts at a multiple of this, as a buffer of its own would.
const COLUMN_ALIGN_BYTES: usize = 256;
const COUNT_BYTES: usize = size_of::<u32>();

/// Where the values of an incoming column are now.
enum Incoming {
    OnHost(Column),
    OnDevice(Buffer<u8>),
}

impl Executor<'_> {
    pub fn run_segment(&mut self, segment: &Segment) -> Result<()> {
        let mut table_rows = Vec::with_capacity(segment.tables.len());
        for &table in &segment.tables {
            table_rows.push(self.tables.rows(table, &self.streams)?);
        }
        // An earlier step may have made a large table of a small input.
        if table_rows.iter().any(|&rows| rows > MAX_RECORDED_ROWS) {
            return self.run_unrecorded(segment);
        }

        let key = self.recording_key(segment, &table_rows);
        if self.attempt.mode == Mode::Padded {
            return self.run_padded(segment, &key, &table_rows);
        }
        let recording = match self.attempt.engine.recordings.take(&key) {
            Some(recording) => {
                self.fill_inbox(segment, &recording.inbox, &table_rows)?;
                self.replay(segment, &recording)?;
                recording
            }
            None => {
                let inbox = self.allocate_inbox(segment, &key)?;
                self.fill_inbox(segment, &inbox, &table_rows)?;
                self.record(segment, key, inbox)?
            }
        };

        self.restore_lengths(segment, &table_rows);
        for (&table, length) in segment.new_tables.iter().zip(&recording.new_tables) {
            self.tables.set(table, length.clone(), segment.stream);
        }
        for (&slot, buffer) in segment.outgoing.iter().zip(&recording.outgoing) {
            self.borrow_column(slot, buffer.clone());
        }
        self.recordings.push(recording);
        Ok(())
    }

    fn run_unrecorded(&mut self, segment: &Segment) -> Result<()> {
        for &slot in &segment.incoming {
            if self.on_device[slot].is_none() {
                self.upload(slot, segment.stream)?;
            }
        }
        let mut steps = segment.steps.iter();
        steps.try_for_each(|run| self.run_step(run, None))
    }

    /// Runs the steps on an inbox as [`Self::record`] does, but keeps no commands.
    fn run_padded(
        &mut self,
        segment: &Segment,
        key: &RecordingKey,
        table_rows: &[usize],
    ) -> Result<()> {
        let inbox = self.allocate_inbox(segment, key)?;
        self.fill_inbox(segment, &inbox, table_rows)?;
        self.use_counts(segment, key, &inbox)?;
        for run in &segment.steps {
            self.run_step(run, None)?;
        }
        self.restore_lengths(segment, table_rows);
        Ok(())
    }

    /// Gives the tables that a segment takes the key's capacities, and the counts in the inbox.
    fn use_counts(&mut self, segment: &Segment, key: &RecordingKey, inbox: &Inbox) -> Result<()> {
        for (&table, shape) in segment.tables.iter().zip(&key.tables) {
            let start = shape.count_index * COUNT_BYTES;
            let count = inbox.on_device.slice(start..start + COUNT_BYTES)?;
            let length = TableLength {
                capacity: shape.capacity,
                count: (shape.capacity > 0).then_some(count),
            };
            self.tables.set(table, length, segment.stream);
        }
        Ok(())
    }

    /// Gives them their true lengths again, for the steps after the segment.
    fn restore_lengths(&mut self, segment: &Segment, table_rows: &[usize]) {
        for (&table, &rows) in segment.tables.iter().zip(table_rows) {
            self.tables.set_known(table, rows);
        }
    }

    /// Gives a slot memory of a recording's, which the next run will overwrite.
    fn borrow_column(&mut self, slot: SlotId, buffer: Buffer<u8>) {
        self.on_device[slot] = Some(DeviceColumn {
            buffer,
            is_own: false,
        });
    }

    fn recording_key(&self, segment: &Segment, table_rows: &[usize]) -> RecordingKey {
        // A check needs spare capacity even if a table happens to fill its class.
        let is_padded = self.attempt.mode == Mode::Padded;
        let shape = |&rows: &usize| TableShape {
            capacity: size_class(rows + usize::from(is_padded && rows > 0)),
            count_index: table_rows
                .iter()
                .take_while(|&&other| other != rows)
                .count(),
        };
        RecordingKey {
            plan_id: self.attempt.loaded.id,
            first_step: segment.steps[0].step,
            side_table_ids: self
                .attempt
                .bindings
                .tables
                .iter()
                .map(SideTable::id)
                .collect(),
            input_class: size_class(self.attempt.rows),
            generation: self.attempt.learned.generation,
            tables: table_rows.iter().map(shape).collect(),
        }
    }

    /// The capacity of a table that the segment takes. A side table needs none to spare.
    fn capacity_of(&self, table: TableId, segment: &Segment, key: &RecordingKey) -> usize {
        match segment.tables.iter().position(|&own| own == table) {
            Some(index) => key.tables[index].capacity,
            None => self.tables.get(table).map_or(0, |length| length.capacity),
        }
    }

    fn allocate_inbox(&self, segment: &Segment, key: &RecordingKey) -> Result<Inbox> {
        let mut end = segment.tables.len() * COUNT_BYTES;
        let mut columns = Vec::new();
        for &slot in &segment.incoming {
            let capacity = self.capacity_of(self.table_of(slot), segment, key);
            let start = end.next_multiple_of(COLUMN_ALIGN_BYTES);
            end = start + capacity * self.plan.slots[slot].ty.size_bytes();
            columns.push(start..end);
        }

        let stream = &self.streams[segment.stream];
        let on_device = stream.alloc("recorded inputs", end)?;
        let on_host = match on_device.on_host() {
            Some(same) => same,
            None => stream.device().host_buffer("recorded inputs", end)?,
        };
        Ok(Inbox {
            on_device,
            on_host,
            columns,
        })
    }

    fn incoming(&mut self, slot: SlotId, segment: &Segment) -> Result<Incoming> {
        if self.on_device[slot].is_some() {
            let rows = self.tables.rows(self.table_of(slot), &self.streams)?;
            return Ok(Incoming::OnDevice(self.column(slot, rows)?.buffer));
        }
        if let Some(buffer) = self.device_input(slot, segment.stream)? {
            return Ok(Incoming::OnDevice(buffer));
        }
        let planned = &self.plan.slots[slot];
        self.with_source(slot, |_, column| {
            check_on_host(column, planned)?;
            Ok(Incoming::OnHost(column.clone()))
        })
    }

    /// Copies the counts and the incoming columns into the inbox, where later steps find them too.
    fn fill_inbox(&mut self, segment: &Segment, inbox: &Inbox, table_rows: &[usize]) -> Result<()> {
        let mut sources = Vec::with_capacity(segment.incoming.len());
        for &slot in &segment.incoming {
            sources.push(self.incoming(slot, segment)?);
        }

        let mut bytes = inbox.on_host.write()?;
        let (counts, _) = bytes.as_chunks_mut::<COUNT_BYTES>();
        for (count, &rows) in counts.iter_mut().zip(table_rows) {
            *count = (rows as u32).to_ne_bytes();
        }
        let mut written_end = table_rows.len() * COUNT_BYTES;
        for (source, range) in sources.iter().zip(&inbox.columns) {
            if let Incoming::OnHost(column) = source {
                written_end = column.with_bytes(|values| {
                    bytes[range.clone()][..values.len()].copy_from_slice(values);
                    range.start + values.len()
                })?;
            }
        }
        drop(bytes);

        let stream = &self.streams[segment.stream];
        if !stream.device().info().shares_host_memory {
            let written = ..written_end;
            stream.copy(
                &inbox.on_host.slice(written)?,
                &inbox.on_device.slice(written)?,
            )?;
        }
        for (source, range) in sources.iter().zip(&inbox.columns) {
            if let Incoming::OnDevice(buffer) = source {
                let destination = range.start..range.start + buffer.len();
                stream.copy(buffer, &inbox.on_device.slice(destination)?)?;
            }
        }

        for (&slot, range) in segment.incoming.iter().zip(&inbox.columns) {
            self.borrow_column(slot, inbox.on_device.slice(range.clone())?);
        }
        Ok(())
    }

    #[expect(unsafe_code, reason = "a graph is replayed")]
    fn replay(&self, segment: &Segment, recording: &Recording) -> Result<()> {
        // SAFETY: each stage has declared that it would queue these very commands for any data of
        // these capacities, and it vouches for its launches.
        unsafe { self.streams[segment.stream].replay(&recording.graph) }
    }

    /// Runs the segment's steps with the counts in the inbox, and keeps their commands.
    fn record(&mut self, segment: &Segment, key: RecordingKey, inbox: Inbox) -> Result<Recording> {
        self.use_counts(segment, &key, &inbox)?;

        let stream = self.streams[segment.stream].clone();
        let unrecorded = stream.device().stream("uniforms")?;
        unrecorded.exempt_from_timers(true);
        let graph = stream.device().record_chain(&stream, || {
            let mut steps = segment.steps.iter();
            steps.try_for_each(|run| self.run_step(run, Some(&unrecorded)))
        })?;

        let mut outgoing = Vec::new();
        for &slot in &segment.outgoing {
            let length = self.tables.get(self.table_of(slot));
            let capacity = length.map_or(0, |length| length.capacity);
            outgoing.push(self.column(slot, capacity)?.buffer);
        }
        let length_of = |&table: &TableId| self.tables.get(table).cloned().unwrap_or_default();
        let findings = segment.steps.iter().map(|run| &self.findings[run.step]);
        let scratch_bytes: usize = findings.map(|step| step.scratch_bytes).sum();
        Ok(Recording {
            key,
            graph,
            outgoing,
            new_tables: segment.new_tables.iter().map(length_of).collect(),
            size_bytes: inbox.on_device.len() + scratch_bytes,
            inbox,
            side_tables: self
                .attempt
                .bindings
                .tables
                .iter()
                .map(SideTable::downgrade)
                .collect(),
        })
    }
}
