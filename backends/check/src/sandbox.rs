//! Copies of a launch's arguments, in memory that is shared with a child process.
//!
//! Each copy lies in a slot of its own, between two inaccessible margins. So an access out of
//! bounds cannot reach another copy, and its address shows which copy it was meant for.

use std::io;
use std::ops::Range;
use std::ptr::null_mut;

/// With a margin this wide, no 32-bit index leads from one copy to another.
const MAX_MARGIN_BYTES: usize = 1 << 35;
/// A multiple of every page size.
const MIN_MARGIN_BYTES: usize = 64 << 10;
/// Under `ulimit -v`, the margins of one sandbox take at most one part in this many of the limit.
const ADDRESS_LIMIT_DIVISOR: usize = 16;

pub(crate) struct Sandbox {
    /// All the slots, one after another.
    reservation: Range<usize>,
    slots: Vec<Slot>,
    margin_bytes: usize,
}

struct Slot {
    /// The addresses of the copy and both its margins.
    addresses: Range<usize>,
    /// The size of the copy.
    size_bytes: usize,
}

impl Sandbox {
    /// Copies each of `contents` into a slot, with margins as wide as the process can afford.
    pub fn new(contents: &[&[u8]]) -> io::Result<Self> {
        let mut margin_bytes = affordable_margin_bytes(contents.len());
        let sandbox = loop {
            match Self::reserve(contents, margin_bytes) {
                Ok(sandbox) => break sandbox,
                // Some systems have a small address space, and no limit that says so.
                Err(_) if margin_bytes > MIN_MARGIN_BYTES => margin_bytes /= 2,
                Err(error) => return Err(error),
            }
        };

        for (slot, bytes) in contents.iter().enumerate() {
            let address = sandbox.address(slot) as *mut libc::c_void;
            let length = bytes.len().max(1);
            let protection = libc::PROT_READ | libc::PROT_WRITE;
            let flags = libc::MAP_SHARED | libc::MAP_ANONYMOUS | libc::MAP_FIXED;
            // SAFETY: the slot was reserved with room for these bytes, and nothing uses it yet.
            if unsafe { libc::mmap(address, length, protection, flags, -1, 0) } == libc::MAP_FAILED
            {
                return Err(io::Error::last_os_error());
            }
            // SAFETY: that many bytes have just been mapped there.
            unsafe { std::ptr::copy_nonoverlapping(bytes.as_ptr(), address.cast(), bytes.len()) };
        }
        Ok(sandbox)
    }

    /// Takes address space only, and no memory.
    fn reserve(contents: &[&[u8]], margin_bytes: usize) -> io::Result<Self> {
        let slot_bytes =
            |bytes: &[u8]| bytes.len().next_multiple_of(MIN_MARGIN_BYTES) + 2 * margin_bytes;
        let total_bytes = contents.iter().copied().map(slot_bytes).sum();
        let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_NORESERVE;
        // SAFETY: the system picks addresses that nothing uses.
        let base = unsafe { libc::mmap(null_mut(), total_bytes, libc::PROT_NONE, flags, -1, 0) };
        if base == libc::MAP_FAILED {
            return Err(io::Error::last_os_error());
        }

        let mut slots = Vec::new();
        let mut end = base as usize;
        for bytes in contents {
            let start = end;
            end += slot_bytes(bytes);
            slots.push(Slot {
                addresses: start..end,
                size_bytes: bytes.len(),
            });
        }
        Ok(Self {
            reservation: base as usize..end,
            slots,
            margin_bytes,
        })
    }

    /// Where a slot's copy starts.
    pub fn address(&self, slot: usize) -> usize {
        self.slots[slot].addresses.start + self.margin_bytes
    }

    /// The addresses of a slot's copy and its margins.
    pub fn with_margins(&self, slot: usize) -> Range<usize> {
        self.slots[slot].addresses.clone()
    }

    /// What a slot's copy holds now.
    ///
    /// # Safety
    ///
    /// No child writes to the sandbox while the result is in use.
    pub unsafe fn contents(&self, slot: usize) -> &[u8] {
        let start = self.address(slot) as *const u8;
        // SAFETY: `new` mapped and filled these bytes, and the caller rules out writes.
        unsafe { std::slice::from_raw_parts(start, self.slots[slot].size_bytes) }
    }
}

impl Drop for Sandbox {
    fn drop(&mut self) {
        // SAFETY: nothing borrows the addresses any more.
        unsafe { libc::munmap(self.reservation.start as _, self.reservation.len()) };
    }
}

/// The widest margin, a power of two, that the process's limit allows for this many slots.
fn affordable_margin_bytes(slots: usize) -> usize {
    let margins = 2 * slots.max(1);
    let share_bytes = address_limit_bytes() / ADDRESS_LIMIT_DIVISOR / margins;
    1 << share_bytes
        .clamp(MIN_MARGIN_BYTES, MAX_MARGIN_BYTES)
        .ilog2()
}

/// How much address space this process may have.
fn address_limit_bytes() -> usize {
    let mut limit = libc::rlimit {
        rlim_cur: libc::RLIM_INFINITY,
        rlim_max: libc::RLIM_INFINITY,
    };
    // SAFETY: `limit` is writable.
    unsafe { libc::getrlimit(libc::RLIMIT_AS, &mut limit) };
    usize::try_from(limit.rlim_cur).unwrap_or(usize::MAX)
}
