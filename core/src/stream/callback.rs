//! Host code in stream order, and other libraries' work on the native stream.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use super::{Access, Stream, Work};
use crate::backend::HostCall;
use crate::device::Shared;
use crate::order::Mode;
use crate::status::Verdict;
use crate::wait::IN_CALLBACK;
use crate::{Arg, Element, HostBuffer, Result};

pub(crate) type Callback = Box<dyn FnOnce() -> Result<()> + Send>;

/// Wraps a callback so that it is skipped after a failure, and so that its own error or panic becomes one.
pub(super) fn host_call(
    shared: &Shared,
    label: &'static str,
    stream: &Arc<str>,
    verdict: Arc<Verdict>,
    callback: Callback,
) -> HostCall {
    let status = shared.status.clone();
    let timer = shared.timers.host_step(label, Some(stream.clone()));
    Box::new(move || {
        // It covers the drop of a skipped callback too, which may hold the device's last handle.
        let outer = IN_CALLBACK.replace(true);
        status.run_callback(&verdict, || {
            let _running = timer.start();
            match catch_unwind(AssertUnwindSafe(callback)) {
                Ok(result) => result.map_err(|error| error.to_string()),
                Err(panic) => Err(format!(
                    "it panicked: {}",
                    crate::error::panic_message(&*panic)
                )),
            }
        });
        IN_CALLBACK.set(outer);
    })
}

impl Stream {
    /// Queues host code. It runs on another thread, after the commands before it and before those behind it.
    ///
    /// An error or a panic fails the stream, as a kernel's error would. The callback must not wait for the device or
    /// queue work on it.
    pub fn call(
        &self,
        name: &'static str,
        callback: impl FnOnce() -> Result<()> + Send + 'static,
    ) -> Result<()> {
        self.enqueue(name, &[], Work::Callback(Box::new(callback)))
    }

    /// Like [`Stream::call`], for a callback that reads or changes a host buffer.
    pub fn call_with<T: Element>(
        &self,
        name: &'static str,
        buffer: &HostBuffer<T>,
        callback: impl FnOnce(&mut [T]) -> Result<()> + Send + 'static,
    ) -> Result<()> {
        buffer.view.check_device(self, name)?;
        let (address, len) = (buffer.host_address(), buffer.len());
        // SAFETY: the callback is a command that writes these bytes, so they stay allocated and nothing else touches
        // them while it runs. Any bits are a `T`.
        let callback =
            move || callback(unsafe { std::slice::from_raw_parts_mut(address as *mut T, len) });
        self.enqueue(
            name,
            buffer.view.access(Mode::ReadWrite).as_slice(),
            Work::Callback(Box::new(callback)),
        )
    }

    /// Lets another library, such as Thrust or ONNX Runtime, queue work on the native stream as one command.
    ///
    /// `queue` gets [`Stream::native`]. septum orders the work by what it `reads` and `writes`, and keeps those buffers
    /// until it has finished. If an earlier command is known to have failed, `queue` is not called.
    ///
    /// # Safety
    ///
    /// `queue` puts its work on that stream alone, touches no other buffers of septum's, and calls nothing of septum's
    /// but the `native` methods.
    pub unsafe fn external(
        &self,
        name: &'static str,
        reads: &[Arg<'_>],
        writes: &[Arg<'_>],
        queue: impl FnOnce(u64),
    ) -> Result<()> {
        let Some(handle) = self.0.outlet.get().native() else {
            crate::bail!(
                Unsupported,
                "backend `{}` has no native streams",
                self.device().info().backend
            );
        };
        let mut accesses: Vec<Access> = Vec::new();
        for (arguments, mode) in [(reads, Mode::Read), (writes, Mode::ReadWrite)] {
            for view in arguments.iter().filter_map(Arg::view) {
                view.check_device(self, name)?;
                accesses.extend(view.access(mode));
            }
        }
        let mut queue = Some(queue);
        self.enqueue(
            name,
            &accesses,
            Work::External(&mut || queue.take().into_iter().for_each(|queue| queue(handle))),
        )
    }
}
