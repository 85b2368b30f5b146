//! Threads for the host callbacks of a GPU's streams.

use std::sync::Arc;

use parking_lot::Mutex;

use super::HostCall;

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
