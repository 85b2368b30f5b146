//! The message that a program prints when a stage or an unchecked kernel crashes it.
//!
//! The handler and all that it calls must be safe in a signal handler: no lock, and no allocation.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use septum_core::{Activity, current_input};

/// The signals by which a kernel's bug ends a process.
pub(crate) const CRASH_SIGNALS: [libc::c_int; 6] = [
    libc::SIGSEGV,
    libc::SIGBUS,
    libc::SIGFPE,
    libc::SIGILL,
    libc::SIGTRAP,
    libc::SIGABRT,
];

/// What a program knows about its own crash.
#[derive(Debug, Clone, Copy)]
pub struct CrashContext {
    /// The stage that this thread is in. It is called in a signal handler.
    pub running_stage: fn() -> Option<&'static str>,
    /// Whether the program is `septum check`, which must not recommend itself.
    pub is_checking: bool,
}

static CONTEXT: OnceLock<CrashContext> = OnceLock::new();

/// Like [`explain_crashes`], and it names a stage that crashes too.
pub fn explain_crashes_with(context: CrashContext) {
    CONTEXT.get_or_init(|| context);
    explain_crashes();
}

/// Makes a crash of this process print which kernel was running, and on which input.
///
/// It replaces the process's handlers of `SIGSEGV`, `SIGBUS`, `SIGFPE`, `SIGILL`, `SIGTRAP` and
/// `SIGABRT`, so it is for a program's `main` and not for a library. The message goes to standard
/// error, and the signal then ends the process as it would have. It works with any backend.
pub fn explain_crashes() {
    for signal in CRASH_SIGNALS {
        // SAFETY: zeros are a valid `sigaction`, and the handler is safe at any moment.
        unsafe {
            let mut action: libc::sigaction = std::mem::zeroed();
            action.sa_sigaction = on_crash as extern "C" fn(libc::c_int) as usize;
            // The thread's own stack may be what has run out.
            action.sa_flags = libc::SA_ONSTACK;
            libc::sigfillset(&mut action.sa_mask);
            libc::sigaction(signal, &action, std::ptr::null_mut());
        }
    }
}

extern "C" fn on_crash(signal: libc::c_int) {
    static IS_ENDING: AtomicBool = AtomicBool::new(false);

    // A kernel tends to crash on all its threads at once. The others wait for the first to finish
    // its message and end the process.
    if IS_ENDING.swap(true, Relaxed) {
        loop {
            // SAFETY: it is safe in a signal handler.
            unsafe { libc::pause() };
        }
    }

    let stage = CONTEXT.get().and_then(|context| (context.running_stage)());
    // A stage that waits may run a kernel on its own thread, so the kernel comes first.
    match (Activity::on_this_thread(), stage) {
        (Some(activity), _) => explain_kernel_crash(activity, signal),
        (None, Some(stage)) => explain_stage_crash(stage),
        // Any other abort has printed its own reason.
        (None, None) if signal == libc::SIGABRT => {}
        (None, None) => explain_other_crash(),
    }

    // SAFETY: both are safe in a signal handler. The signal ends the process when this returns.
    unsafe {
        libc::signal(signal, libc::SIG_DFL);
        libc::raise(signal);
    }
}

fn explain_kernel_crash(activity: Activity, signal: libc::c_int) {
    let cause = match signal {
        libc::SIGSEGV | libc::SIGBUS => {
            "it is `UNCHECKED` or native and left its spans, or it needs more stack than a kernel \
             has"
        }
        libc::SIGFPE => {
            "it is `UNCHECKED` or native and divided an integer by zero, or the lowest one by -1"
        }
        libc::SIGABRT => "it aborted",
        _ => "it reached a trap or an illegal instruction",
    };
    print(&["error: kernel `", activity.kernel(), "` crashed"]);
    print_input(activity.input());
    print(&[": ", cause]);
    end_with_advice("says more");
}

fn explain_stage_crash(stage: &str) {
    print(&["error: stage `", stage, "` crashed"]);
    print_input(current_input());
    print(&[
        ", in its host code; to find the line, build its library with `-g` and put ",
        "`gdb -ex run --args` before this command\n",
    ]);
}

/// No kernel ran on this thread, but a driver may have been running one on a thread of its own.
fn explain_other_crash() {
    print(&["error: septum crashed"]);
    print_input(current_input());

    let mut separator = "; a driver had not finished ";
    Activity::visit_unfinished(|activity| {
        print(&[separator, "kernel `", activity.kernel(), "`"]);
        print_input(activity.input());
        separator = ", ";
    });
    end_with_advice("looks for the cause");
}

fn end_with_advice(what_check_does: &str) {
    if !CONTEXT.get().is_some_and(|context| context.is_checking) {
        print(&[
            "; `septum check` with the same workflow and input ",
            what_check_does,
        ]);
    }
    print(&["\n"]);
}

fn print_input(input: Option<&str>) {
    if let Some(input) = input {
        print(&[" on input `", input, "`"]);
    }
}

/// Writes to standard error, without std's lock.
fn print(parts: &[&str]) {
    for part in parts {
        // SAFETY: the bytes are readable, and `write` is safe in a signal handler.
        unsafe { libc::write(libc::STDERR_FILENO, part.as_ptr().cast(), part.len()) };
    }
}
