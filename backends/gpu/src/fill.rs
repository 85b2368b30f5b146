//! Filling memory with a number. The drivers do so for up to 32 bits.

use crate::driver::Driver;
use crate::error::Failure;
use crate::handle::StreamHandle;

const WORD_BYTES: usize = size_of::<u32>();
const PAIR_BYTES: usize = size_of::<u64>();

/// The fields of a [`Command::Fill`](septum_core::backend::Command::Fill).
pub(crate) struct Fill {
    pub address: u64,
    pub size_bytes: usize,
    pub bits: u64,
    pub width_bytes: usize,
}

impl Fill {
    /// # Safety
    ///
    /// The stream's context is bound, and the memory may be written in the stream's order.
    pub unsafe fn queue(
        &self,
        driver: &'static Driver,
        stream: StreamHandle,
    ) -> Result<(), Failure> {
        let count = self.size_bytes / self.width_bytes;
        let low = self.bits as u32;
        let high = (self.bits >> 32) as u32;
        // SAFETY: each call stays inside the memory.
        unsafe {
            match self.width_bytes {
                1 => driver.fill_8(self.address, low as u8, count, stream),
                2 => driver.fill_16(self.address, low as u16, count, stream),
                PAIR_BYTES if low != high => self.queue_pairs(driver, stream, [low, high]),
                // A 32-bit value, or a 64-bit one whose halves are equal.
                _ => driver.fill_32(self.address, low, self.size_bytes / WORD_BYTES, stream),
            }
        }
    }

    /// # Safety
    ///
    /// As for [`Self::queue`].
    unsafe fn queue_pairs(
        &self,
        driver: &'static Driver,
        stream: StreamHandle,
        words: [u32; 2],
    ) -> Result<(), Failure> {
        let columns = [self.address, self.address + WORD_BYTES as u64];

        // CUDA sees the memory as rows of two words, and fills each column.
        if let Some(cuda) = &driver.cuda_only {
            let rows = self.size_bytes / PAIR_BYTES;
            for (column, word) in columns.into_iter().zip(words) {
                // SAFETY: each row is inside the memory.
                driver.outcome(unsafe {
                    (cuda.fill_rows)(column, PAIR_BYTES, word, 1, rows, stream)
                })?;
            }
            return Ok(());
        }

        // HIP fills the first pair, and then doubles what is filled. A kernel would need a compiler.
        for (column, word) in columns.into_iter().zip(words) {
            // SAFETY: no fill is empty, so the memory has a pair.
            unsafe { driver.fill_32(column, word, 1, stream) }?;
        }
        let mut filled_bytes = PAIR_BYTES;
        while filled_bytes < self.size_bytes {
            let size_bytes = filled_bytes.min(self.size_bytes - filled_bytes);
            let rest = self.address + filled_bytes as u64;
            // SAFETY: both parts are inside the memory, and the first ends before the second.
            unsafe { driver.copy(rest, self.address, size_bytes, stream) }?;
            filled_bytes += size_bytes;
        }
        Ok(())
    }
}
