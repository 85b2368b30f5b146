//! Host code in stream order, and other libraries' work on the native stream.

use super::Stream;
use super::error::StreamError;
use super::work::Work;
use crate::order::{Access, AccessMode};
use crate::{Arg, Element, HostBuffer, Result};

impl Stream {
    /// Queues host code. It runs on another thread, after the commands before it and before those
    /// behind it.
    ///
    /// An error or a panic fails the stream, as a kernel's error would. The callback must not wait
    /// for the device or queue work on it.
    pub fn call(
        &self,
        name: &'static str,
        callback: impl FnOnce() -> Result<()> + Send + 'static,
    ) -> Result<()> {
        self.enqueue(name, &[], Work::callback(callback))
    }

    /// Like [`Stream::call`], for a callback that reads or changes a host buffer.
    pub fn call_with<T: Element>(
        &self,
        name: &'static str,
        buffer: &HostBuffer<T>,
        callback: impl FnOnce(&mut [T]) -> Result<()> + Send + 'static,
    ) -> Result<()> {
        buffer.view.check_device(self, name)?;

        let address = buffer.host_address();
        let len = buffer.len();
        let call_with_elements = move || {
            // SAFETY: the callback is a command that writes these bytes, so they stay allocated and
            // nothing else touches them while it runs. Any bits are a `T`.
            let elements = unsafe { std::slice::from_raw_parts_mut(address as *mut T, len) };
            callback(elements)
        };

        let access = buffer.view.access(AccessMode::ReadWrite);
        let work = Work::callback(call_with_elements);
        self.enqueue(name, access.as_slice(), work)
    }

    /// Lets another library, such as Thrust or ONNX Runtime, queue work on the native stream as one
    /// command.
    ///
    /// `queue` gets [`Stream::native`]. septum orders the work by what it `reads` and `writes`, and
    /// keeps those buffers until it has finished. If an earlier command is known to have failed,
    /// `queue` is not called.
    ///
    /// # Safety
    ///
    /// `queue` puts its work on that stream alone, touches no other buffers of septum's, and calls
    /// nothing of septum's but the `native` methods.
    pub unsafe fn external(
        &self,
        name: &'static str,
        reads: &[Arg<'_>],
        writes: &[Arg<'_>],
        queue: impl FnOnce(u64),
    ) -> Result<()> {
        let Some(handle) = self.inner.raw.unlocked().native() else {
            let backend = self.device().info().backend.clone();
            return Err(StreamError::NoNativeStream { backend }.into());
        };

        let mut accesses: Vec<Access> = Vec::new();
        for (arguments, mode) in [(reads, AccessMode::Read), (writes, AccessMode::ReadWrite)] {
            for view in arguments.iter().filter_map(Arg::view) {
                view.check_device(self, name)?;
                accesses.extend(view.access(mode));
            }
        }

        // An `FnOnce` cannot be called through a reference, so it is moved out of an `Option`.
        let mut queue = Some(queue);
        let mut queue_once = || {
            if let Some(queue) = queue.take() {
                queue(handle);
            }
        };
        self.enqueue(name, &accesses, Work::External(&mut queue_once))
    }
}
