//! The lengths of a plan's tables during one run. A length may be a count on the device, which the
//! host reads as late as it can.

use septum_core::{HostBuffer, Result};

use super::schedule::StreamId;
use super::streams::StreamSet;
use crate::host::TableLength;
use crate::plan::TableId;

pub(super) struct TableLengths {
    /// By table. That of a new one is known once a step has made a column of it.
    tables: Vec<Option<Entry>>,
}

struct Entry {
    length: TableLength,
    /// A stream on which the count has been written.
    stream: StreamId,
    /// The count's download, once that is queued.
    on_host: Option<HostBuffer<u8>>,
}

impl TableLengths {
    pub fn new(table_count: usize) -> Self {
        Self {
            tables: (0..table_count).map(|_| None).collect(),
        }
    }

    pub fn set_known(&mut self, table: TableId, rows: usize) {
        self.set(table, TableLength::known(rows), 0);
    }

    /// Sets a length whose count, if it has one, is written on `stream`.
    pub fn set(&mut self, table: TableId, length: TableLength, stream: StreamId) {
        self.tables[table] = Some(Entry {
            length,
            stream,
            on_host: None,
        });
    }

    pub fn get(&self, table: TableId) -> Option<&TableLength> {
        self.tables[table].as_ref().map(|entry| &entry.length)
    }

    /// The length for a kernel on `stream`, which is made to wait for the count.
    pub fn on_stream(
        &self,
        table: TableId,
        streams: &StreamSet<'_>,
        stream: StreamId,
    ) -> Result<TableLength> {
        let Some(entry) = &self.tables[table] else {
            return Ok(TableLength::default());
        };
        if entry.length.count.is_some() && entry.stream != stream {
            streams[stream].wait(&streams[entry.stream].record()?)?;
        }
        Ok(entry.length.clone())
    }

    /// Queues the download of a table's count, if it has one.
    pub fn request(&mut self, table: TableId, streams: &StreamSet<'_>) -> Result<()> {
        if let Some(entry) = &mut self.tables[table]
            && let Some(count) = &entry.length.count
            && entry.on_host.is_none()
        {
            entry.on_host = Some(streams[entry.stream].download(count)?);
        }
        Ok(())
    }

    /// The number of rows. If that is a count, this waits for it.
    pub fn rows(&mut self, table: TableId, streams: &StreamSet<'_>) -> Result<usize> {
        self.request(table, streams)?;
        let Some(entry) = &self.tables[table] else {
            return Ok(0);
        };
        let Some(on_host) = &entry.on_host else {
            return Ok(entry.length.capacity);
        };

        let count = on_host.cast::<u32>()?.read()?[0] as usize;
        let counted = entry.length.clone();
        let rows = count.min(counted.capacity);
        // Tables that share a count must go on having equal lengths.
        for other in 0..self.tables.len() {
            if self.get(other).is_some_and(|own| own.is_same(&counted)) {
                self.set_known(other, rows);
            }
        }
        Ok(rows)
    }
}
