//! Memory straight from the system, in huge pages where it offers them.

use std::io;
use std::ptr::null_mut;

use septum_core::Result;
use septum_core::backend::allocate_within_limits;
use septum_core::options::ByteSize;

use crate::error::DeviceError;

const HUGE_PAGE_BYTES: usize = 2 << 20;

/// Large mappings are whole huge pages, which makes the system align them too.
fn mapping_bytes(size_bytes: usize) -> usize {
    if size_bytes >= HUGE_PAGE_BYTES {
        size_bytes.next_multiple_of(HUGE_PAGE_BYTES)
    } else {
        size_bytes
    }
}

/// Maps new memory, and returns its address.
pub(crate) fn allocate(size_bytes: usize) -> Result<u64> {
    let length = mapping_bytes(size_bytes);
    let protection = libc::PROT_READ | libc::PROT_WRITE;
    let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS;
    let map = || {
        // SAFETY: a new anonymous mapping touches nothing that exists.
        let address = unsafe { libc::mmap(null_mut(), length, protection, flags, -1, 0) };
        if address == libc::MAP_FAILED {
            return Err(io::Error::last_os_error());
        }
        Ok(address)
    };
    let address = allocate_within_limits(length as u64, map)
        .unwrap_or_else(|| Err(io::ErrorKind::OutOfMemory.into()))
        .map_err(|source| DeviceError::OutOfMemory {
            size: ByteSize(size_bytes as u64),
            source,
        })?;

    #[cfg(target_os = "linux")]
    // SAFETY: this is advice about our own mapping.
    unsafe {
        libc::madvise(address, length, libc::MADV_HUGEPAGE);
    }
    Ok(address as u64)
}

/// # Safety
///
/// The memory came from [`allocate`] with this size, and is not used again.
pub(crate) unsafe fn free(address: u64, size_bytes: usize) {
    // SAFETY: the caller guarantees that this is a whole mapping of ours, and unused.
    unsafe { libc::munmap(address as *mut _, mapping_bytes(size_bytes)) };
}
