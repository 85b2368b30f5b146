//! What the host has: its memory, a thread's processor time, and threads for callbacks.

use std::path::Path;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use super::HostCall;

/// The memory that this process may use: the machine's, or less if a cgroup says so.
pub fn host_memory_bytes() -> u64 {
    // SAFETY: `sysconf` only reads settings.
    let (pages, page_bytes) = unsafe {
        (
            libc::sysconf(libc::_SC_PHYS_PAGES),
            libc::sysconf(libc::_SC_PAGESIZE),
        )
    };
    let machine = u64::try_from(pages).map_or(u64::MAX, |pages| {
        pages.saturating_mul(page_bytes.max(1) as u64)
    });
    let groups = std::fs::read_to_string("/proc/self/cgroup").unwrap_or_default();
    let limits = groups.lines().filter_map(|line| {
        let (controllers, group) = line.split_once(':')?.1.split_once(":/")?;
        let (root, file) = match controllers {
            "" => ("/sys/fs/cgroup", "memory.max"),
            "memory" => ("/sys/fs/cgroup/memory", "memory.limit_in_bytes"),
            _ => return None,
        };
        let limit = |group: &Path| {
            std::fs::read_to_string(Path::new(root).join(group).join(file))
                .ok()?
                .trim()
                .parse()
                .ok()
        };
        Path::new(group).ancestors().filter_map(limit).min()
    });
    limits.fold(machine, u64::min)
}

/// The processor time that the calling thread has used.
pub fn thread_cpu_time() -> Duration {
    let mut time = libc::timespec {
        tv_sec: 0,
        tv_nsec: 0,
    };
    // SAFETY: `time` is there to be written.
    unsafe { libc::clock_gettime(libc::CLOCK_THREAD_CPUTIME_ID, &mut time) };
    Duration::new(time.tv_sec as u64, time.tv_nsec as u32)
}

/// Runs `call` and then `release` on a thread of their own.
///
/// A driver's callback must not block or call the driver, and user code may do both. So a GPU backend's
/// [`Stream::call`](super::Stream::call) is a driver's callback that does only this, and a hold behind it.
pub fn call_aside(call: HostCall, release: HostCall) {
    let work = Arc::new(Mutex::new(Some((call, release))));
    let run = move || {
        let taken = crate::lock(&work).take();
        if let Some((call, release)) = taken {
            call();
            release();
        }
    };
    if std::thread::Builder::new()
        .name("septum-callback".into())
        .spawn(run.clone())
        .is_err()
    {
        run();
    }
}
