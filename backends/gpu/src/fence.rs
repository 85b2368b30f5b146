//! How the host waits for a CUDA stream: the stream writes a number to a signal, which the host polls.
//!
//! That takes fewer driver calls than an event, and none of the driver's locks while it waits.
//! Unlike `cuStreamSynchronize`, it never waits for what other threads queue meanwhile.

use std::sync::atomic::Ordering::Acquire;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use septum_core::Result;

use crate::context::Context;
use crate::driver::{CudaFunctions, Driver};
use crate::error::Check;
use crate::event::SPIN_TIME;
use crate::handle::StreamHandle;
use crate::signal::Signal;

/// How often the driver is asked for a fault, after which the signal would never change.
const FAULT_CHECK_INTERVAL: Duration = Duration::from_micros(200);
/// A long wait sleeps for its time so far divided by this, and so ends at most that much late.
const SLEEP_DIVISOR: u32 = 64;
const MAX_SLEEP: Duration = Duration::from_millis(5);

/// The counter of one stream.
pub(crate) struct Fence {
    driver: &'static Driver,
    cuda: &'static CudaFunctions,
    signal: Signal,
    /// The last value that the stream was told to write. It wraps around.
    last_queued: Mutex<u32>,
}

impl Fence {
    /// The context must be bound.
    pub fn new(context: &Context, cuda: &'static CudaFunctions) -> Result<Self> {
        Ok(Self {
            driver: context.driver,
            cuda,
            signal: context.signals.lock().allocate(context.driver)?,
            last_queued: Mutex::new(0),
        })
    }

    /// Blocks until everything that is queued on `stream` so far has finished.
    ///
    /// # Safety
    ///
    /// 1. The fence's context is alive and bound.
    /// 2. `stream` is alive, and is the only stream that the fence is used with.
    pub unsafe fn wait(&self, stream: StreamHandle) -> Result<()> {
        // SAFETY: the caller's duties are the same.
        let target = unsafe { self.queue_next_value(stream) }?;
        // SAFETY: the caller keeps the context alive.
        let written = unsafe { self.signal.as_atomic() };

        let start = Instant::now();
        let mut next_fault_check = FAULT_CHECK_INTERVAL;
        while is_before(written.load(Acquire), target) {
            let waited = start.elapsed();
            if waited < next_fault_check {
                continue;
            }

            // SAFETY: the caller keeps the stream alive.
            match unsafe { self.driver.query_stream(stream) } {
                Err(failure) if failure.is_not_ready() => {
                    next_fault_check = waited + FAULT_CHECK_INTERVAL;
                }
                // The stream has finished all its work, or has faulted.
                outcome => return outcome.check("wait for a stream"),
            }

            if waited > SPIN_TIME {
                std::thread::sleep((waited / SLEEP_DIVISOR).min(MAX_SLEEP));
                // Do not spin between two sleeps.
                next_fault_check = waited;
            }
        }
        Ok(())
    }

    /// Tells the stream to write the next value to the signal, and gives that value.
    ///
    /// # Safety
    ///
    /// As for [`Self::wait`].
    unsafe fn queue_next_value(&self, stream: StreamHandle) -> Result<u32> {
        // The lock is held across the call, so that the stream writes the values in order.
        let mut last_queued = self.last_queued.lock();
        *last_queued = last_queued.wrapping_add(1);
        let value = *last_queued;

        // With no flags, the stream's earlier writes become visible before this one.
        // SAFETY: the caller keeps the stream alive, and the context, which owns the signal.
        let code = unsafe { (self.cuda.write_value)(stream, self.signal.device_ptr(), value, 0) };
        self.driver.outcome(code).check("mark a stream")?;
        Ok(value)
    }
}

/// Whether a counter that wraps around has yet to reach `target`.
fn is_before(value: u32, target: u32) -> bool {
    value.wrapping_sub(target).cast_signed() < 0
}
