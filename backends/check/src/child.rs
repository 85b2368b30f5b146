//! Runs code in a forked child, so that a crash or an endless loop does the parent no harm.

use std::io::{self, PipeReader, PipeWriter, Read};
use std::os::fd::AsRawFd;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::time::Duration;

use crate::crash::CRASH_SIGNALS;

/// How a child ended.
pub(crate) enum ChildExit {
    /// It exited by itself, after writing `message`, which may be empty.
    Exited {
        message: Vec<u8>,
    },
    Killed {
        signal: libc::c_int,
    },
    TimedOut,
}

/// Runs `work` in a child, and waits for it. The child may write one short message and exit early.
///
/// # Safety
///
/// `work` takes no lock that another thread could hold, apart from the allocator's. That rules out
/// parking_lot's too, which share a global table.
pub(crate) unsafe fn run_in_child(
    timeout: Option<Duration>,
    work: impl FnOnce(PipeWriter),
) -> io::Result<ChildExit> {
    let (reader, writer) = io::pipe()?;

    // SAFETY: the child runs only `work`, for which the caller vouches, and never returns.
    let child = unsafe { libc::fork() };
    if child < 0 {
        return Err(io::Error::last_os_error());
    }
    if child == 0 {
        child_main(timeout, || work(writer));
    }

    let status = wait_for(child)?;
    if !libc::WIFSIGNALED(status) {
        return Ok(ChildExit::Exited {
            message: read_available(reader),
        });
    }
    Ok(match libc::WTERMSIG(status) {
        libc::SIGALRM => ChildExit::TimedOut,
        signal => ChildExit::Killed { signal },
    })
}

/// The whole life of the child. It must not unwind into the frames that it has from the parent.
fn child_main(timeout: Option<Duration>, work: impl FnOnce()) -> ! {
    let no_core_dump = libc::rlimit {
        rlim_cur: 0,
        rlim_max: 0,
    };
    // SAFETY: these calls change only the child's own settings.
    unsafe {
        // End with the parent.
        libc::prctl(libc::PR_SET_PDEATHSIG, libc::SIGKILL);
        libc::setrlimit(libc::RLIMIT_CORE, &no_core_dump);
        // The parent reports a crash, so the handlers inherited from it must not run.
        for signal in CRASH_SIGNALS {
            libc::signal(signal, libc::SIG_DFL);
        }
        libc::signal(libc::SIGALRM, libc::SIG_DFL);
        if let Some(timeout) = timeout {
            libc::alarm(timeout.as_secs_f64().ceil() as u32);
        }
    }

    if catch_unwind(AssertUnwindSafe(work)).is_err() {
        std::process::abort();
    }
    exit_child()
}

/// Ends a child at once, without the parent's exit handlers and buffered output.
pub(crate) fn exit_child() -> ! {
    // SAFETY: `_exit` may be called at any time.
    unsafe { libc::_exit(0) }
}

/// Waits for a child to end, and returns its wait status.
fn wait_for(child: libc::pid_t) -> io::Result<libc::c_int> {
    let mut status = 0;
    // SAFETY: `status` is writable.
    while unsafe { libc::waitpid(child, &mut status, 0) } < 0 {
        let error = io::Error::last_os_error();
        if error.kind() != io::ErrorKind::Interrupted {
            return Err(error);
        }
    }
    Ok(status)
}

/// Reads what is in the pipe now. Other streams' children may hold it open, so its end may be far.
fn read_available(mut reader: PipeReader) -> Vec<u8> {
    // SAFETY: the descriptor is open, and `reader` owns it.
    unsafe { libc::fcntl(reader.as_raw_fd(), libc::F_SETFL, libc::O_NONBLOCK) };
    let mut message = Vec::new();
    let _would_block = reader.read_to_end(&mut message);
    message
}
