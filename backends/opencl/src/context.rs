//! An OpenCL context.

use std::ptr::null_mut;

use cl3::command_queue::{CL_QUEUE_PROFILING_ENABLE, create_command_queue, release_command_queue};
use cl3::context::{CL_CONTEXT_PLATFORM, create_context, release_context};
use parking_lot::Mutex;
use septum_core::Result;

use crate::driver::{DeviceId, Owned};
use crate::error::Check;

/// A context with one device, so that a program has one binary.
#[derive(Debug)]
pub(crate) struct Context {
    holds: Mutex<Holds>,
    pub handle: Owned,
    pub device: DeviceId,
}

/// OpenCL leaves it undefined to release an object while a command waits for a user event.
#[derive(Debug, Default)]
struct Holds {
    /// How many user events are not set yet.
    unset: usize,
    /// What is released once they all are.
    deferred: Vec<Owned>,
}

impl Context {
    pub fn new(device: DeviceId) -> Result<Self> {
        // Pairs of a key and a value, and a zero at the end.
        let properties = [CL_CONTEXT_PLATFORM, device.platform as isize, 0];
        let raw = create_context(&[device.raw], properties.as_ptr(), None, null_mut())
            .check("create a context")?;
        // SAFETY: the context is new.
        let handle = unsafe { Owned::new(raw, release_context) };
        Ok(Self {
            holds: Mutex::default(),
            handle,
            device,
        })
    }

    /// Whether a command may be waiting for a user event.
    pub fn has_holds(&self) -> bool {
        self.holds.lock().unset > 0
    }

    /// Comes before a command is made to wait for a user event.
    pub fn begin_hold(&self) {
        self.holds.lock().unset += 1;
    }

    /// Comes after that event is set.
    pub fn end_hold(&self) {
        let mut holds = self.holds.lock();
        holds.unset -= 1;
        if holds.unset == 0 {
            holds.deferred.clear();
        }
    }

    /// Releases an object, as soon as no stream is held.
    pub fn release(&self, object: Owned) {
        let mut holds = self.holds.lock();
        if holds.unset == 0 {
            drop(object);
        } else {
            holds.deferred.push(object);
        }
    }

    /// An in-order queue that keeps timestamps.
    pub fn create_queue(&self) -> Result<Owned> {
        let properties = CL_QUEUE_PROFILING_ENABLE;
        // SAFETY: the device is the context's.
        let raw = unsafe { create_command_queue(self.handle.raw, self.device.raw, properties) }
            .check("create a queue")?;
        // SAFETY: the queue is new.
        Ok(unsafe { Owned::new(raw, release_command_queue) })
    }
}
