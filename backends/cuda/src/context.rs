//! A GPU's primary context, which libraries that use CUDA's runtime share with us.

use std::ffi::c_int;

use septum_core::Result;
use septum_gpu::{Binding, Check};

use crate::driver::Cuda;

pub(crate) struct PrimaryContext {
    cuda: &'static Cuda,
    device: c_int,
    handle: u64,
}

impl PrimaryContext {
    pub fn new(cuda: &'static Cuda, device: c_int) -> Result<Self> {
        let mut handle = 0;
        // SAFETY: the driver checks the device's number.
        let code = unsafe { (cuda.retain_context)(&mut handle, device) };
        cuda.driver.outcome(code).check("create a context")?;
        Ok(Self {
            cuda,
            device,
            handle,
        })
    }
}

impl Binding for PrimaryContext {
    /// A thread that had no context keeps ours.
    fn bind(&self) -> Result<Option<u64>> {
        const OPERATION: &str = "bind the context";

        let mut current = 0;
        // SAFETY: this only writes the handle.
        let code = unsafe { (self.cuda.current_context)(&mut current) };
        self.cuda.driver.outcome(code).check(OPERATION)?;
        if current == self.handle {
            return Ok(None);
        }

        // SAFETY: the context lives as long as `self`.
        let code = unsafe { (self.cuda.set_context)(self.handle) };
        self.cuda.driver.outcome(code).check(OPERATION)?;
        Ok((current != 0).then_some(current))
    }

    fn restore(&self, previous: u64) {
        // SAFETY: the caller had this context current, and so keeps it alive.
        unsafe { (self.cuda.set_context)(previous) };
    }
}

impl Drop for PrimaryContext {
    fn drop(&mut self) {
        // SAFETY: this is the reference that `new` took.
        unsafe { (self.cuda.release_context)(self.device) };
    }
}
