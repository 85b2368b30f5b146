//! How a CUDA stream waits for the host: it is held until a signal has counted up to the hold's number.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::sync::atomic::Ordering::Release;

use parking_lot::Mutex;
use septum_core::Result;
use septum_core::backend::HostCall;

use crate::context::Context;
use crate::driver::CudaFunctions;
use crate::error::Check;
use crate::handle::StreamHandle;
use crate::signal::Signal;

/// `CU_STREAM_WAIT_VALUE_GEQ`. The comparison is cyclic, so the low 32 bits may wrap around.
const WAIT_UNTIL_AT_LEAST: u32 = 0;

/// The holds of one stream. They are numbered from 1, and may be released in any order.
pub(crate) struct Gate {
    context: Arc<Context>,
    cuda: &'static CudaFunctions,
    /// The low 32 bits of [`State::released_up_to`].
    signal: Signal,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// The number of the latest hold.
    last_hold: u64,
    /// All holds up to and including this one are released.
    released_up_to: u64,
    /// Holds that are released while an earlier one is not.
    released_early: BTreeSet<u64>,
}

/// A hold that has a number, but is not queued yet.
///
/// It must be released even if it is never queued, or the later holds would never end.
pub(crate) struct Hold {
    pub number: u64,
    pub release: HostCall,
}

impl Gate {
    /// The context must be bound.
    pub fn new(context: &Arc<Context>, cuda: &'static CudaFunctions) -> Result<Self> {
        Ok(Self {
            context: context.clone(),
            cuda,
            signal: context.signals.lock().allocate(context.driver)?,
            state: Mutex::default(),
        })
    }

    pub fn next_hold(self: &Arc<Self>) -> Hold {
        let mut state = self.state.lock();
        state.last_hold += 1;

        let number = state.last_hold;
        let gate = self.clone();
        Hold {
            number,
            release: Box::new(move || gate.release(number)),
        }
    }

    /// Makes `stream` wait until hold `number` is released. An error releases it.
    pub fn queue(&self, stream: StreamHandle, number: u64) -> Result<()> {
        self.queue_wait(stream, number)
            .inspect_err(|_| self.release(number))
    }

    fn queue_wait(&self, stream: StreamHandle, number: u64) -> Result<()> {
        let _bound = self.context.bind()?;
        let signal = self.signal.device_ptr();
        // SAFETY: the signal lasts as long as the context.
        let code =
            unsafe { (self.cuda.wait_value)(stream, signal, number as u32, WAIT_UNTIL_AT_LEAST) };
        self.context.driver.outcome(code).check("hold a stream")
    }

    /// Lets the stream pass hold `number`, as soon as all earlier holds are released too.
    pub fn release(&self, number: u64) {
        let state = &mut *self.state.lock();
        state.released_early.insert(number);
        while state.released_early.remove(&(state.released_up_to + 1)) {
            state.released_up_to += 1;
        }

        // SAFETY: `self` holds the context.
        let signal = unsafe { self.signal.as_atomic() };
        // The store is under the lock, so that the signal never goes backwards.
        signal.store(state.released_up_to as u32, Release);
    }
}
