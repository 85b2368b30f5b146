//! Which library's stage a thread is in, for the report of a crash.

use std::cell::Cell;

thread_local! {
    // It needs no set-up and no destructor, so a signal handler may read it.
    static RUNNING: Cell<Option<&'static str>> = const { Cell::new(None) };
}

/// Notes meanwhile that this thread is in `stage`. `call` must not unwind.
pub(super) fn in_stage<T>(stage: &'static str, call: impl FnOnce() -> T) -> T {
    let outer = RUNNING.replace(Some(stage));
    let result = call();
    RUNNING.set(outer);
    result
}

pub(in crate::host) fn running_stage() -> Option<&'static str> {
    RUNNING.get()
}
