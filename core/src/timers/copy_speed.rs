//! How fast a device copies its own memory, which is the limit for a kernel that computes little.

use std::time::Duration;

use super::report::BYTES_PER_GB;
use crate::{Device, Result};

/// Source and destination together are larger than the caches of most processors and GPUs.
const CPU_COPY_BYTES: usize = 32 << 20;
const GPU_COPY_BYTES: usize = 128 << 20;
/// The first has to map the memory.
const TRIES: usize = 3;

impl Device {
    /// Times a large copy, and gives 10⁹ bytes a second. Like a kernel's rate, that counts both the
    /// bytes that are read and those that are written.
    pub fn measure_copy_speed(&self) -> Result<f64> {
        let size_bytes = if self.info().is_accelerator {
            GPU_COPY_BYTES
        } else {
            CPU_COPY_BYTES
        };
        let stream = self.stream("copy speed")?;
        stream.exempt_from_timers(true);
        let from = stream.alloc::<u8>("copy speed", size_bytes)?;
        let to = stream.alloc::<u8>("copy speed", size_bytes)?;
        stream.fill(&from, 1)?;

        let mut shortest = Duration::MAX;
        for _ in 0..TRIES {
            let start = stream.record()?;
            stream.copy(&from, &to)?;
            let end = stream.record()?;
            end.synchronize()?;
            shortest = shortest.min(end.elapsed_since(&start)?);
        }
        Ok((2 * size_bytes) as f64 / shortest.as_secs_f64() / BYTES_PER_GB)
    }
}
