//! A hint to the processor.

const CACHE_LINE_BYTES: usize = 64;

/// Starts to fetch the memory of a `T` into this core's cache, for writing. The address need not be
/// valid.
#[inline]
pub(super) fn prefetch_for_write<T>(value: *const T) {
    for offset in (0..size_of::<T>()).step_by(CACHE_LINE_BYTES) {
        prefetch_line(value.cast::<u8>().wrapping_add(offset));
    }
}

#[cfg(target_arch = "x86_64")]
#[inline]
fn prefetch_line(address: *const u8) {
    // SAFETY: the instruction never faults, and has no effect that a program can see.
    unsafe {
        std::arch::asm!("prefetchw [{}]", in(reg) address, options(nostack, readonly, preserves_flags));
    }
}

#[cfg(not(target_arch = "x86_64"))]
fn prefetch_line(_address: *const u8) {}
