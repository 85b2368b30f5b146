//! Takes columns out of a run.

use septum_core::{Buffer, HostBuffer, Result, ScalarType, Stream};
use septum_sdk::{Column, with_type};

use super::error::EngineError;
use super::executor::Executor;
use super::schedule::StreamId;
use crate::plan::SlotId;
use crate::wanted::column_from_bytes;

/// A column with a count is downloaded whole if it has at most this size. For a larger one, the wait
/// for the count costs less than the spare capacity.
const MAX_PADDED_BYTES: usize = 256 << 10;

/// A column that has left the run. It is at least as long as its table.
#[derive(Clone)]
pub(super) enum Downloaded {
    OnHost(HostBuffer<u8>),
    /// An output that stays on the device.
    OnDevice(Buffer<u8>),
}

/// Columns that lie end to end on the device, and so share one copy.
struct Group {
    /// It covers all of them.
    buffer: Buffer<u8>,
    members: Vec<Member>,
    /// The size of its widest number, of which its start in a copy must be a multiple.
    align_bytes: usize,
}

impl Group {
    /// Appends `next`, if that follows it in memory. Otherwise it is given back.
    fn append(&mut self, next: Self) -> Option<Self> {
        let is_aligned = self.buffer.len().is_multiple_of(next.align_bytes);
        let Some(joined) = self.buffer.joined(&next.buffer).filter(|_| is_aligned) else {
            return Some(next);
        };
        self.buffer = joined;
        self.members.extend(next.members);
        self.align_bytes = self.align_bytes.max(next.align_bytes);
        None
    }
}

struct Member {
    slot: SlotId,
    size_bytes: usize,
}

impl Executor<'_> {
    /// Starts the copies of `slots` to the host on `stream`, as far as they need any.
    pub fn download(&mut self, slots: &[SlotId], stream: StreamId) -> Result<()> {
        let mut groups = Vec::new();
        for &slot in slots {
            let rows = self.rows_to_download(slot)?;
            let column = self.column(slot, rows)?;

            let is_converted = self.attempt.loaded.schedules.slots[slot].is_converted;
            if self.attempt.outputs_on_device && !is_converted {
                let mut buffer = column.buffer;
                if !column.is_own {
                    buffer = copy_on_device(&buffer, &self.streams[stream])?;
                }
                self.downloaded[slot] = Some(Downloaded::OnDevice(buffer));
            } else if column.is_own
                && let Some(in_place) = column.buffer.on_host()
            {
                self.downloaded[slot] = Some(Downloaded::OnHost(in_place));
            } else {
                add_to_group(&mut groups, slot, self.plan.slots[slot].ty, column.buffer);
            }
        }

        for group in groups {
            let host_buffer = self.streams[stream].download(&group.buffer)?;
            let mut start = 0;
            for Member { slot, size_bytes } in group.members {
                let bytes = host_buffer.slice(start..start + size_bytes)?;
                self.downloaded[slot] = Some(Downloaded::OnHost(bytes));
                start += size_bytes;
            }
        }
        Ok(())
    }

    /// The rows of a slot's table or, if their count can follow later, its capacity.
    fn rows_to_download(&mut self, slot: SlotId) -> Result<usize> {
        let table = self.table_of(slot);
        let capacity = self.tables.get(table).map_or(0, |length| length.capacity);
        if capacity * self.plan.slots[slot].ty.size_bytes() > MAX_PADDED_BYTES {
            return self.tables.rows(table, &self.streams);
        }
        self.tables.request(table, &self.streams)?;
        Ok(capacity)
    }

    /// A slot whose download has been started. Reading its values waits for them.
    pub fn downloaded_column(&mut self, slot: SlotId) -> Result<Column> {
        let planned = &self.plan.slots[slot];
        let rows = self.tables.rows(self.table_of(slot), &self.streams)?;
        let used = ..rows * planned.ty.size_bytes();
        match &self.downloaded[slot] {
            Some(Downloaded::OnHost(bytes)) => column_from_bytes(&bytes.slice(used)?, planned.ty),
            Some(Downloaded::OnDevice(bytes)) => {
                let bytes = bytes.slice(used)?;
                with_type!(planned.ty, T => Column::from_device(&bytes.cast::<T>()?))
            }
            None => {
                let column = planned.name.clone();
                Err(EngineError::NotMade { column }.into())
            }
        }
    }
}

fn copy_on_device(buffer: &Buffer<u8>, stream: &Stream) -> Result<Buffer<u8>> {
    let copy = stream.alloc(buffer.name(), buffer.len())?;
    stream.copy(buffer, &copy)?;
    Ok(copy)
}

/// Adds a column as a group, and joins that with those before and after it in memory.
fn add_to_group(groups: &mut Vec<Group>, slot: SlotId, ty: ScalarType, buffer: Buffer<u8>) {
    let member = Member {
        slot,
        size_bytes: buffer.len(),
    };
    let mut own = Group {
        buffer,
        members: vec![member],
        align_bytes: ty.size_bytes(),
    };
    for mut other in std::mem::take(groups) {
        match other.append(own) {
            None => own = other,
            Some(unjoined) => {
                own = unjoined;
                groups.extend(own.append(other));
            }
        }
    }
    groups.push(own);
}
