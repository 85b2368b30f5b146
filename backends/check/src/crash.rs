//! What a command says when a kernel that is not being checked crashes it.

const MESSAGE: &str = "error: septum crashed, most likely in a kernel that left its spans or divided by zero; \
                       `septum check` with the same workflow and input names the kernel\n";

extern "C" fn explain(signal: libc::c_int) {
    // SAFETY: both calls are safe in a signal handler. The usual action is back by now, so the signal ends the process.
    unsafe {
        libc::write(libc::STDERR_FILENO, MESSAGE.as_ptr().cast(), MESSAGE.len());
        libc::raise(signal);
    }
}

/// The signals by which a kernel's bug ends a process.
pub(crate) const SIGNALS: [libc::c_int; 3] = [libc::SIGSEGV, libc::SIGBUS, libc::SIGFPE];

/// From now on a crash of this process says where to look. It is for a command's `main`.
pub fn explain_crashes() {
    for signal in SIGNALS {
        // SAFETY: zeros are a valid `sigaction`, and the handler is safe at any moment.
        unsafe {
            let mut action: libc::sigaction = std::mem::zeroed();
            action.sa_sigaction = explain as extern "C" fn(libc::c_int) as usize;
            action.sa_flags = libc::SA_ONSTACK | libc::SA_RESETHAND;
            libc::sigaction(signal, &action, std::ptr::null_mut());
        }
    }
}
