//! Memory straight from the system, in huge pages where it gives them.

use std::ptr::null_mut;

use septum_core::options::ByteSize;
use septum_core::{Result, bail};

const HUGE_PAGE_BYTES: usize = 2 << 20;

/// Large mappings are whole huge pages, which makes the system align them too.
fn mapped_bytes(size_bytes: usize) -> usize {
    if size_bytes >= HUGE_PAGE_BYTES {
        size_bytes.next_multiple_of(HUGE_PAGE_BYTES)
    } else {
        size_bytes
    }
}

pub(crate) fn allocate(size_bytes: usize) -> Result<u64> {
    let (access, kind) = (
        libc::PROT_READ | libc::PROT_WRITE,
        libc::MAP_PRIVATE | libc::MAP_ANONYMOUS,
    );
    // SAFETY: a new anonymous mapping touches nothing that exists.
    let address = unsafe { libc::mmap(null_mut(), mapped_bytes(size_bytes), access, kind, -1, 0) };
    if address == libc::MAP_FAILED {
        bail!(
            OutOfMemory,
            "the system refused {}: {}",
            ByteSize(size_bytes as u64),
            std::io::Error::last_os_error()
        );
    }
    #[cfg(target_os = "linux")]
    // SAFETY: this is advice about our own mapping.
    unsafe {
        libc::madvise(address, mapped_bytes(size_bytes), libc::MADV_HUGEPAGE);
    }
    Ok(address as u64)
}

/// # Safety
///
/// The memory came from [`allocate`] with this size, and is not used again.
pub(crate) unsafe fn free(address: u64, size_bytes: usize) {
    // SAFETY: the caller vouches for it.
    unsafe { libc::munmap(address as *mut _, mapped_bytes(size_bytes)) };
}
