//! Holding a stream for the host: it waits until a word of pinned memory has counted up to the hold's number.

use std::collections::BTreeSet;
use std::sync::atomic::{AtomicU32, Ordering::Release};
use std::sync::{Arc, Mutex};

use cudarc::driver::sys;
use septum_core::Result;
use septum_core::backend::HostCall;

use crate::context::{Check, Context};
use crate::lock;

#[derive(Default)]
struct Counts {
    holds: u64,
    /// Holds up to this number are released. The word shows its low half.
    passed: u64,
    /// Holds that were released before an earlier one.
    early: BTreeSet<u64>,
}

/// The holds of one stream.
pub(crate) struct Gates {
    context: Arc<Context>,
    word: usize,
    counts: Mutex<Counts>,
}

impl Gates {
    /// The context is bound.
    pub fn new(context: &Arc<Context>) -> Result<Arc<Self>> {
        Ok(Arc::new(Self {
            context: context.clone(),
            word: lock(&context.flags).take()?,
            counts: Mutex::default(),
        }))
    }

    /// The number of the next hold, and what releases it.
    pub fn next(self: &Arc<Self>) -> (u64, HostCall) {
        let mut counts = lock(&self.counts);
        counts.holds += 1;
        let (gates, number) = (self.clone(), counts.holds);
        (number, Box::new(move || gates.release(number)))
    }

    pub fn queue(&self, stream: sys::CUstream, number: u64) -> Result<()> {
        let at_least = sys::CUstreamWaitValue_flags::CU_STREAM_WAIT_VALUE_GEQ as u32;
        let queued = self.context.bind().and_then(|()| {
            // SAFETY: pinned memory has the same address on the device, and the word lasts as long as the context.
            // The comparison is cyclic, so the count may wrap.
            unsafe {
                sys::cuStreamWaitValue32_v2(stream, self.word as u64, number as u32, at_least)
            }
            .check("hold a stream")
        });
        queued.inspect_err(|_| self.release(number))
    }

    pub fn release(&self, number: u64) {
        let counts = &mut *lock(&self.counts);
        counts.early.insert(number);
        while counts.early.remove(&(counts.passed + 1)) {
            counts.passed += 1;
        }
        // SAFETY: the word is aligned, and lasts as long as the context that `self` holds.
        unsafe { AtomicU32::from_ptr(self.word as *mut u32) }.store(counts.passed as u32, Release);
    }
}
