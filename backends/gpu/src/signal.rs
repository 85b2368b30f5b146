//! Words of pinned memory, through which the host and a stream signal to each other.

use std::sync::atomic::AtomicU32;

use septum_core::Result;

use crate::driver::{Driver, HOST_MEMORY_MAPPED};
use crate::error::Check;

const PAGE_BYTES: usize = 4096;
const WORD_BYTES: usize = size_of::<u32>();

/// A 32-bit word that both the host and the device can read and write. It starts as zero.
pub(crate) struct Signal {
    address: u64,
}

impl Signal {
    /// The word for the device, on which pinned memory has the same address as on the host.
    pub fn device_ptr(&self) -> u64 {
        self.address
    }

    /// The word for the host.
    ///
    /// # Safety
    ///
    /// The context whose pool it came from outlives the result.
    pub unsafe fn as_atomic(&self) -> &AtomicU32 {
        // SAFETY: the word is aligned, and its page is freed only with the context.
        unsafe { AtomicU32::from_ptr(self.address as *mut u32) }
    }
}

/// The signals of a context's streams.
///
/// Freeing pinned memory waits for the whole device, so they are freed only with the context.
#[derive(Default)]
pub(crate) struct SignalPool {
    /// The address of each page. All but the last are full.
    pages: Vec<u64>,
    allocated_words: usize,
}

impl SignalPool {
    /// A new signal. The context must be bound.
    pub fn allocate(&mut self, driver: &'static Driver) -> Result<Signal> {
        let offset_bytes = self.allocated_words * WORD_BYTES % PAGE_BYTES;
        if offset_bytes == 0 {
            self.add_page(driver)?;
        }
        self.allocated_words += 1;

        let last_page = self.pages[self.pages.len() - 1];
        Ok(Signal {
            address: last_page + offset_bytes as u64,
        })
    }

    fn add_page(&mut self, driver: &'static Driver) -> Result<()> {
        let mut page = 0;
        // SAFETY: the context is bound.
        unsafe { driver.allocate_host(&mut page, PAGE_BYTES, HOST_MEMORY_MAPPED) }
            .check("pin host memory")?;
        // SAFETY: the page is new and has this size.
        unsafe { (page as *mut u8).write_bytes(0, PAGE_BYTES) };
        self.pages.push(page);
        Ok(())
    }

    /// # Safety
    ///
    /// The context is bound, and neither the pool nor its signals are used again.
    pub unsafe fn free_all(&mut self, driver: &'static Driver) {
        for page in self.pages.drain(..) {
            // SAFETY: the page is ours, and the caller guarantees that it is unused.
            let _ = unsafe { driver.free_host(page) };
        }
    }
}
