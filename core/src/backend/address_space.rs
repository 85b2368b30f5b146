//! Keeps some addresses free under `ulimit -v` and `ulimit -d`, which batch systems set.
//!
//! A large allocation that fails can be reported. One that only just succeeds leaves nothing for
//! the next small one, on any thread, and that ends the process.

use std::fs;

use parking_lot::Mutex;
use rustix::process::{Resource, getrlimit};

/// What is kept for the small allocations that nobody checks.
const RESERVE_BYTES: u64 = 16 << 20;
/// The addresses that glibc sets aside for each of its heaps, however little is in it.
const MALLOC_HEAP_BYTES: u64 = 64 << 20;
/// Those heaps may take this fraction of the limit.
const MALLOC_SHARE_DIVISOR: u64 = 8;

/// A limit of the process, and where `/proc/self/statm` counts the pages that it applies to.
struct Limit {
    resource: Resource,
    statm_field: usize,
}

const LIMITS: [Limit; 2] = [
    Limit {
        resource: Resource::As,
        statm_field: 0,
    },
    Limit {
        resource: Resource::Data,
        statm_field: 5,
    },
];

impl Limit {
    fn is_set(&self) -> bool {
        getrlimit(self.resource).current.is_some()
    }

    /// What is left under the limit, or `None` if there is no limit or no way to tell.
    fn free_bytes(&self) -> Option<u64> {
        let limit_bytes = getrlimit(self.resource).current?;
        let statm = fs::read_to_string("/proc/self/statm").ok()?;
        let pages: u64 = statm.split(' ').nth(self.statm_field)?.parse().ok()?;
        let used_bytes = pages * rustix::param::page_size() as u64;
        Some(limit_bytes.saturating_sub(used_bytes))
    }
}

/// Calls `allocate`, which takes up to `size_bytes` from the system, unless that would bring the
/// process too near a limit.
pub fn allocate_within_limits<T>(size_bytes: u64, allocate: impl FnOnce() -> T) -> Option<T> {
    /// Two threads must not both count on the same free addresses.
    static ALLOCATING: Mutex<()> = Mutex::new(());

    if !LIMITS.iter().any(Limit::is_set) {
        return Some(allocate());
    }
    let _allocating = ALLOCATING.lock();
    let needed_bytes = size_bytes.saturating_add(RESERVE_BYTES);
    let fits = LIMITS
        .iter()
        .filter_map(Limit::free_bytes)
        .all(|free_bytes| needed_bytes <= free_bytes);
    fits.then(allocate)
}

/// Keeps glibc from spending a limited address space on a heap for each thread.
///
/// This is a setting of the whole process, so it is for a program to call, before it starts threads.
pub fn fit_malloc_to_limits() {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    if let Some(limit_bytes) = getrlimit(Resource::As).current {
        let heaps = limit_bytes / MALLOC_SHARE_DIVISOR / MALLOC_HEAP_BYTES;
        let heaps = libc::c_int::try_from(heaps.max(1)).unwrap_or(libc::c_int::MAX);
        // SAFETY: this only sets a parameter of the allocator, under the allocator's lock.
        unsafe { libc::mallopt(libc::M_ARENA_MAX, heaps) };
    }
}
