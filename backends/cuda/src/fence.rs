//! Waiting for a stream: it counts up a word of pinned memory, which the host watches.
//!
//! That takes fewer calls than an event, and none of the driver's locks while it waits. Unlike asking the stream itself,
//! it never waits for what other threads queue meanwhile.

use std::sync::Mutex;
use std::sync::atomic::{AtomicU32, Ordering::Acquire};
use std::time::{Duration, Instant};

use cudarc::driver::sys::{self, CUresult};
use septum_core::Result;

use crate::context::{Check, Context};
use crate::event::SPIN;
use crate::lock;

/// How often the driver is asked for a fault, after which the word would never change.
const FAULT_PERIOD: Duration = Duration::from_micros(200);
/// A long wait sleeps for this share of its time so far, up to the limit, and so ends at most that much late.
const NAPS_PER_WAIT: u32 = 64;
const LONGEST_NAP: Duration = Duration::from_millis(5);

pub(crate) struct Fence {
    word: usize,
    /// The last number that the stream was told to write.
    queued: Mutex<u32>,
}

impl Fence {
    /// The context is bound.
    pub fn new(context: &Context) -> Result<Self> {
        Ok(Self {
            word: lock(&context.flags).take()?,
            queued: Mutex::new(0),
        })
    }

    /// # Safety
    ///
    /// The fence's context is bound and alive, and `stream` is the live stream that it is always used with.
    pub unsafe fn wait(&self, stream: sys::CUstream) -> Result<()> {
        let mut queued = lock(&self.queued);
        *queued = queued.wrapping_add(1);
        let number = *queued;
        // SAFETY: pinned memory has the same address on the device. With no flags, earlier writes are seen first.
        unsafe { sys::cuStreamWriteValue32_v2(stream, self.word as u64, number, 0) }
            .check("mark a stream")?;
        drop(queued);
        // SAFETY: the word is aligned, and lasts as long as the context.
        let word = unsafe { AtomicU32::from_ptr(self.word as *mut u32) };
        let (start, mut next_look) = (Instant::now(), FAULT_PERIOD);
        while word.load(Acquire).wrapping_sub(number).cast_signed() < 0 {
            let waited = start.elapsed();
            if waited < next_look {
                continue;
            }
            // SAFETY: the caller vouches for the stream.
            match unsafe { sys::cuStreamQuery(stream) } {
                CUresult::CUDA_ERROR_NOT_READY => next_look = waited + FAULT_PERIOD,
                status => return status.check("wait for a stream"),
            }
            if waited > SPIN {
                std::thread::sleep((waited / NAPS_PER_WAIT).min(LONGEST_NAP));
                next_look = waited;
            }
        }
        Ok(())
    }
}
