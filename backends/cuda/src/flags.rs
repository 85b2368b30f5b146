//! Words of pinned memory, through which the host and a stream signal to each other.

use cudarc::driver::{result, sys};
use septum_core::Result;

use crate::context::Check;

const PAGE_BYTES: usize = 4096;
const WORD_BYTES: usize = size_of::<u32>();

/// The words of a context's streams. They are freed with the context only, since freeing waits for the whole device.
#[derive(Default)]
pub(crate) struct Flags {
    pages: Vec<usize>,
    taken: usize,
}

impl Flags {
    /// The address of a new word, which is zero. The context is bound.
    pub fn take(&mut self) -> Result<usize> {
        let offset_bytes = self.taken * WORD_BYTES % PAGE_BYTES;
        if offset_bytes == 0 {
            // SAFETY: the context is bound.
            let page = unsafe { result::malloc_host(PAGE_BYTES, sys::CU_MEMHOSTALLOC_DEVICEMAP) }
                .check("pin host memory")?;
            // SAFETY: the page is new and has this size.
            unsafe { page.cast::<u8>().write_bytes(0, PAGE_BYTES) };
            self.pages.push(page as usize);
        }
        self.taken += 1;
        Ok(self.pages[self.pages.len() - 1] + offset_bytes)
    }

    /// # Safety
    ///
    /// The context is bound, and the words are not used again.
    pub unsafe fn free(&mut self) {
        for page in self.pages.drain(..) {
            // SAFETY: the caller vouches for it.
            let _ = unsafe { result::free_host(page as *mut _) };
        }
    }
}
