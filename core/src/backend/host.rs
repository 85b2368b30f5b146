//! What the host has: its memory, the program's file, a thread's processor time, and threads for
//! callbacks.

use std::ffi::{CStr, OsStr, c_void};
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;

use super::HostCall;

/// The memory that this process may use: the machine's, or less if a cgroup says so.
pub fn host_memory_bytes() -> u64 {
    let machine_bytes = physical_memory_bytes().unwrap_or(u64::MAX);
    let groups = fs::read_to_string("/proc/self/cgroup").unwrap_or_default();
    match cgroup_limit_bytes(&groups, Path::new("/sys/fs/cgroup")) {
        Some(limit_bytes) => limit_bytes.min(machine_bytes),
        None => machine_bytes,
    }
}

fn physical_memory_bytes() -> Option<u64> {
    // SAFETY: `sysconf` only reads settings.
    let sysconf = |name| unsafe { libc::sysconf(name) };
    let pages = u64::try_from(sysconf(libc::_SC_PHYS_PAGES)).ok()?;
    let page_bytes = sysconf(libc::_SC_PAGESIZE).max(1) as u64;
    Some(pages.saturating_mul(page_bytes))
}

/// The lowest memory limit of the `groups` in `/proc/self/cgroup`, and of the groups above them.
fn cgroup_limit_bytes(groups: &str, mount: &Path) -> Option<u64> {
    let mut limits = Vec::new();
    for line in groups.lines() {
        let fields: Vec<&str> = line.splitn(3, ':').collect();
        let [_hierarchy, controllers, group] = fields[..] else {
            continue;
        };
        for group in Path::new(group.trim_start_matches('/')).ancestors() {
            let folder = mount.join(controllers).join(group);
            for name in limit_files(controllers) {
                limits.extend(read_limit_bytes(&folder.join(name)));
            }
        }
    }
    limits.into_iter().min()
}

/// The files that hold the memory limits of a group with these controllers.
fn limit_files(controllers: &str) -> &'static [&'static str] {
    if controllers.is_empty() {
        // This is cgroup v2. Past `memory.high`, which Slurm sets, a job is not killed but is
        // throttled almost to a halt.
        &["memory.max", "memory.high"]
    } else if controllers.split(',').any(|name| name == "memory") {
        &["memory.limit_in_bytes"]
    } else {
        &[]
    }
}

/// A group with no limit says `max`, or lacks the file.
fn read_limit_bytes(file: &Path) -> Option<u64> {
    fs::read_to_string(file).ok()?.trim().parse().ok()
}

/// The file that holds septum's code: the executable, or a shared library such as Python's module.
pub fn program_path() -> PathBuf {
    let object_at = |address: *const c_void| {
        // SAFETY: zeros are a valid `Dl_info`, and `dladdr` takes any address.
        unsafe {
            let mut object: libc::Dl_info = std::mem::zeroed();
            (libc::dladdr(address, &mut object) != 0).then_some(object)
        }
    };
    // SAFETY: this only reads what the system has told the process.
    let program_headers = unsafe { libc::getauxval(libc::AT_PHDR) };
    let executable = object_at(program_headers as *const c_void);
    let own = object_at(program_path as *const c_void);

    match (own, executable) {
        (Some(own), Some(executable)) if own.dli_fbase != executable.dli_fbase => {
            // SAFETY: the loader keeps the name as long as this code is loaded.
            let name = unsafe { CStr::from_ptr(own.dli_fname) };
            OsStr::from_bytes(name.to_bytes()).into()
        }
        // This one leads to the running program even after its file has been replaced.
        _ => "/proc/self/exe".into(),
    }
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
/// A driver's callback must not block or call the driver, and user code may do both. So a GPU
/// backend's [`Stream::call`](super::Stream::call) is a driver's callback that does only this, and
/// a hold behind it.
pub fn call_aside(call: HostCall, release: HostCall) {
    // A `spawn` that fails drops its closure. Sharing the work lets this thread run it then.
    let work = Arc::new(Mutex::new(Some(move || {
        call();
        release();
    })));
    let run = move || {
        let work = work.lock().take();
        if let Some(work) = work {
            work();
        }
    };

    let thread = std::thread::Builder::new().name("septum-callback".into());
    if thread.spawn(run.clone()).is_err() {
        run();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_lowest_limit_of_a_cgroup_and_those_above_it_counts() {
        let mount = tempfile::tempdir().unwrap();
        let write = |name: &str, value: &str| {
            let path = mount.path().join(name);
            std::fs::create_dir_all(path.parent().unwrap()).unwrap();
            std::fs::write(path, value).unwrap();
        };
        let limit = |groups| cgroup_limit_bytes(groups, mount.path());
        write("job/step/memory.max", "max\n");
        assert_eq!(limit("0::/job/step\n"), None);
        write("job/memory.max", "900\n");
        assert_eq!(limit("0::/job/step\n"), Some(900));
        write("job/step/memory.high", "700\n");
        assert_eq!(limit("0::/job/step\n"), Some(700));
        write("memory/job/memory.limit_in_bytes", "500\n");
        assert_eq!(limit("5:cpu:/job\n4:memory:/job\n0::/\n"), Some(500));
    }
}
