//! Ends the process when a test hangs, since nothing can stop a thread that is stuck in a backend.

use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

/// Watches a test until it is dropped.
pub(crate) struct Watchdog {
    _running: mpsc::Sender<()>,
}

impl Watchdog {
    pub fn start(test: &str, timeout: Duration) -> Self {
        let test = test.to_owned();
        let (running, ended) = mpsc::channel();
        std::thread::spawn(move || {
            if ended.recv_timeout(timeout) == Err(RecvTimeoutError::Timeout) {
                eprintln!("\nerror: the test `{test}` has not ended after {timeout:?}");
                std::process::exit(1);
            }
        });
        Self { _running: running }
    }
}
