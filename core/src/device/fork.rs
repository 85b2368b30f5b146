//! Detects a `fork`. The child has none of the parent's threads and no usable driver, so it must
//! not wait for them.

use std::sync::Once;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

/// How many forks lie between the first process that opened a device and this one.
static FORK_DEPTH: AtomicU32 = AtomicU32::new(0);

extern "C" fn after_fork_in_child() {
    FORK_DEPTH.fetch_add(1, Relaxed);
}

/// Identifies the process in which a device was opened, without a system call.
#[derive(Debug, Clone, Copy)]
pub(super) struct Process {
    fork_depth: u32,
}

impl Process {
    pub fn current() -> Self {
        static INSTALL_HANDLER: Once = Once::new();

        INSTALL_HANDLER.call_once(|| {
            // SAFETY: the handler only changes an atomic, which is allowed in a forked child.
            unsafe { libc::pthread_atfork(None, None, Some(after_fork_in_child)) };
        });
        Self {
            fork_depth: FORK_DEPTH.load(Relaxed),
        }
    }

    #[inline]
    pub fn is_current(self) -> bool {
        self.fork_depth == FORK_DEPTH.load(Relaxed)
    }
}
