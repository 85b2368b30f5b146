//! What the system tells of the running program: its file, and a thread's processor time.

use std::ffi::{CStr, OsStr, c_void};
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::time::Duration;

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
