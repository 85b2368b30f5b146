//! A stream of the CPU device, on which each launch becomes a host call that checks it.

use std::sync::Arc;
use std::time::Duration;

use rand::Rng;
use septum_core::Result;
use septum_core::backend::{Command, Event, HostCall, Stream, Timing};

use crate::checker::Checker;
use crate::event::CheckEvent;

/// Each launch is delayed by a random time below this, so that streams overtake each other.
const MAX_DELAY_MICROS: u64 = 300;

pub(crate) struct CheckStream {
    inner: Arc<dyn Stream>,
    checker: Arc<Checker>,
}

impl CheckStream {
    pub fn new(checker: &Arc<Checker>) -> Result<Self> {
        Ok(Self {
            inner: checker.cpu.create_stream()?,
            checker: checker.clone(),
        })
    }
}

impl Stream for CheckStream {
    unsafe fn submit(&self, command: &Command) -> Result<()> {
        self.checker.error.check()?;
        let Command::Launch(launch) = command else {
            // SAFETY: the caller's duties are the same.
            return unsafe { self.inner.submit(command) };
        };

        let mut launch = self.checker.prepare(launch);
        let delay = Duration::from_micros(launch.random.random_range(0..MAX_DELAY_MICROS));
        let device_error = self.checker.error.clone();
        self.inner.call(Box::new(move || {
            std::thread::sleep(delay);
            // A lost device runs no more launches.
            if device_error.check().is_err() {
                return;
            }
            // SAFETY: this runs where the launch would have, so the caller's duties hold now.
            if let Err(error) = unsafe { launch.run() } {
                device_error.set(error);
            }
        }))
    }

    fn call(&self, call: HostCall) -> Result<()> {
        self.inner.call(call)
    }

    fn hold(&self) -> Result<HostCall> {
        self.inner.hold()
    }

    fn record(&self, timing: Timing) -> Result<Arc<dyn Event>> {
        Ok(Arc::new(CheckEvent {
            inner: self.inner.record(timing)?,
            device_error: self.checker.error.clone(),
        }))
    }

    fn wait(&self, event: &Arc<dyn Event>) -> Result<()> {
        self.inner.wait(&event.downcast::<CheckEvent>()?.inner)
    }
}
