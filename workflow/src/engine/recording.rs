//! Recorded segments, and the pool in which they wait for the next input of their size.

use std::collections::VecDeque;
use std::ops::Range;

use parking_lot::Mutex;
use septum_core::{Buffer, Device, Graph, HostBuffer, Result};

use super::side_table::WeakTable;
use crate::host::TableLength;
use crate::plan::StepId;

/// The idle recordings of an engine hold at most this share of the device's memory limit.
const MEMORY_LIMIT_DIVISOR: usize = 8;
const MAX_IDLE_BYTES: usize = 4 << 30;
const MAX_IDLE_RECORDINGS: usize = 1024;

/// All that a segment's commands depend on.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(super) struct RecordingKey {
    pub plan_id: u64,
    pub first_step: StepId,
    pub side_table_ids: Vec<u64>,
    /// The class of the input's size, and how often its capacities have changed.
    pub input_class: usize,
    pub generation: u64,
    /// For each table that the segment takes.
    pub tables: Vec<TableShape>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) struct TableShape {
    pub capacity: usize,
    /// Which count it has. Tables of equal length share one, since a kernel may need them equal.
    pub count_index: usize,
}

/// A recording's own memory for the counts and the columns that it takes. They lie in one buffer, so
/// that one copy uploads them all.
pub(super) struct Inbox {
    pub on_device: Buffer<u8>,
    /// Where the host writes them. On the CPU device it is the same memory.
    pub on_host: HostBuffer<u8>,
    /// The bytes of each incoming column. The counts come before the first.
    pub columns: Vec<Range<usize>>,
}

/// A segment's commands, with all the memory that they use. One run at a time has it.
pub(super) struct Recording {
    pub key: RecordingKey,
    pub graph: Graph,
    pub inbox: Inbox,
    /// One for each outgoing column of the segment.
    pub outgoing: Vec<Buffer<u8>>,
    /// One for each table that it makes.
    pub new_tables: Vec<TableLength>,
    pub size_bytes: usize,
    /// Those that its key names.
    pub side_tables: Vec<WeakTable>,
}

pub(super) struct RecordingPool {
    max_bytes: usize,
    idle: Mutex<IdleRecordings>,
}

#[derive(Default)]
struct IdleRecordings {
    /// The most recently used last.
    recordings: VecDeque<Recording>,
    size_bytes: usize,
}

impl RecordingPool {
    pub fn new(device: &Device) -> Result<Self> {
        let arenas = device.memory_report()?.arenas;
        let limit_bytes = arenas.iter().map(|arena| arena.limit_bytes).min();
        Ok(Self {
            max_bytes: (limit_bytes.unwrap_or(0) / MEMORY_LIMIT_DIVISOR).min(MAX_IDLE_BYTES),
            idle: Mutex::default(),
        })
    }

    /// The recording with this key that was used last, whose memory is the likeliest to be cached.
    pub fn take(&self, key: &RecordingKey) -> Option<Recording> {
        let mut idle = self.idle.lock();
        let position = idle.recordings.iter().rposition(|own| own.key == *key)?;
        let recording = idle.recordings.remove(position)?;
        idle.size_bytes -= recording.size_bytes;
        Some(recording)
    }

    /// Takes back the recordings of a run that has finished. The oldest go if there are too many.
    pub fn put_back(&self, recordings: Vec<Recording>) {
        // They are dropped after the lock is released, since that calls the backend.
        let mut evicted = Vec::new();
        let mut idle = self.idle.lock();
        for recording in recordings {
            idle.size_bytes += recording.size_bytes;
            idle.recordings.push_back(recording);
        }
        while idle.size_bytes > self.max_bytes || idle.recordings.len() > MAX_IDLE_RECORDINGS {
            let Some(oldest) = idle.recordings.pop_front() else {
                break;
            };
            idle.size_bytes -= oldest.size_bytes;
            evicted.push(oldest);
        }
    }

    /// Frees the idle recordings whose side tables have been dropped.
    pub fn drop_orphans(&self) {
        let is_orphan = |own: &Recording| own.side_tables.iter().any(WeakTable::is_dropped);
        let mut idle = self.idle.lock();
        if !idle.recordings.iter().any(is_orphan) {
            return;
        }
        let (orphans, others): (VecDeque<_>, _) = idle.recordings.drain(..).partition(is_orphan);
        idle.recordings = others;
        idle.size_bytes -= orphans
            .iter()
            .map(|orphan| orphan.size_bytes)
            .sum::<usize>();

        // Dropping them calls the backend.
        drop(idle);
        drop(orphans);
    }

    /// Frees all idle recordings, and returns whether there were any.
    pub fn clear(&self) -> bool {
        let idle = std::mem::take(&mut *self.idle.lock());
        !idle.recordings.is_empty()
    }
}
