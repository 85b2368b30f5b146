//! The table of memory use.

use std::fmt;

use serde::Serialize;

use crate::options::ByteSize;

/// How much memory a device's buffers take, from
/// [`Device::memory_report`](crate::Device::memory_report).
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct MemoryReport {
    /// The most that was in use at one time, over all arenas.
    pub peak_bytes: usize,
    /// What the arenas hold now, in use or not.
    pub reserved_bytes: usize,
    /// How often an arena asked the system or the driver for more.
    pub system_allocations: u64,
    /// Each arena.
    pub arenas: Vec<ArenaUse>,
    /// Each buffer name, the largest peak first.
    pub buffers: Vec<BufferUse>,
}

/// The use of one arena.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct ArenaUse {
    /// `long-lived`, `per-batch`, `constant` or `host`.
    pub name: &'static str,
    /// What is in use now.
    pub used_bytes: usize,
    /// The most that was in use.
    pub peak_bytes: usize,
    /// What it holds, in use or not.
    pub reserved_bytes: usize,
    /// Its limit, which the device's three arenas share.
    pub limit_bytes: usize,
}

/// The use of the buffers of one name in one arena.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct BufferUse {
    /// Their name.
    pub name: String,
    /// Their arena's name.
    pub arena: &'static str,
    /// What they take now.
    pub used_bytes: usize,
    /// The most that they took.
    pub peak_bytes: usize,
    /// How many there have been.
    pub allocations: u64,
}

impl fmt::Display for MemoryReport {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let size = |bytes: usize| ByteSize(bytes as u64).to_string();
        let names = self
            .buffers
            .iter()
            .map(|buffer| buffer.name.chars().count());
        let name_width = names.fold("buffer".len(), usize::max);

        let mut write_row = |[name, arena, peak, now, count]: [&str; 5]| {
            writeln!(
                f,
                "{name:name_width$}  {arena:10}  {peak:>10}  {now:>10}  {count:>7}"
            )
        };
        write_row(["buffer", "arena", "peak", "now", "count"])?;
        for buffer in &self.buffers {
            write_row([
                &buffer.name,
                buffer.arena,
                &size(buffer.peak_bytes),
                &size(buffer.used_bytes),
                &buffer.allocations.to_string(),
            ])?;
        }

        write!(
            f,
            "peak {}, reserved {}",
            size(self.peak_bytes),
            size(self.reserved_bytes)
        )
    }
}
