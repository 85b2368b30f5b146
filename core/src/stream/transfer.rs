//! Copies and fills.
//!
//! A backend is never given one that touches only host memory. Those run as host callbacks.

use super::Stream;
use super::work::Work;
use crate::backend::{self, Command};
use crate::memory::BufferView;
use crate::order::AccessMode;
use crate::{Buffer, Element, HostBuffer, Number, Place, RangeError, Result, Scalar};

impl Stream {
    /// Queues a copy between buffers of the same length, in any direction. They must not overlap.
    pub fn copy<T: Element>(
        &self,
        from: &Buffer<T, impl Place>,
        to: &Buffer<T, impl Place>,
    ) -> Result<()> {
        if from.len() != to.len() {
            let error = RangeError::CopyLength {
                from: from.name().to_owned(),
                from_len: from.len(),
                to: to.name().to_owned(),
                to_len: to.len(),
            };
            return Err(error.into());
        }
        self.copy_bytes(&from.view, &to.view)
    }

    fn copy_bytes(&self, from: &BufferView, to: &BufferView) -> Result<()> {
        let label = match (from.is_on_host(), to.is_on_host()) {
            (true, false) => "copy to device",
            (false, true) => "copy to host",
            (false, false) => "copy on device",
            (true, true) => "copy on host",
        };
        from.check_device(self, label)?;
        to.check_device(self, label)?;
        if from.overlaps(to) {
            let buffer = from.name().to_owned();
            return Err(RangeError::CopyOverlap { buffer }.into());
        }

        let accesses = match (from.access(AccessMode::Read), to.access(AccessMode::Write)) {
            (Some(read), Some(write)) => [read, write],
            // The buffers are empty.
            _ => return Ok(()),
        };
        let size_bytes = from.size_bytes();

        if from.is_on_host() && to.is_on_host() {
            let source = from.region().address();
            let target = to.region().address();
            let copy = move || {
                let source = source as *const u8;
                let target = target as *mut u8;
                // SAFETY: the callback is a command with these two accesses, which do not overlap.
                unsafe { std::ptr::copy_nonoverlapping(source, target, size_bytes) };
                Ok(())
            };
            return self.enqueue(label, &accesses, Work::callback(copy));
        }

        let mut command = Command::Copy {
            from: from.region(),
            to: to.region(),
            size_bytes,
        };
        self.enqueue(label, &accesses, Work::transfer(&mut command))
    }

    /// Queues a copy of `values` into a buffer of the same length. They are taken at once, and may
    /// change afterwards.
    pub fn write<T: Element>(&self, to: &Buffer<T, impl Place>, values: &[T]) -> Result<()> {
        if values.len() != to.len() {
            let error = RangeError::WriteLength {
                values: values.len(),
                buffer: to.name().to_owned(),
                len: to.len(),
            };
            return Err(error.into());
        }
        self.write_with(to, |start, chunk| {
            chunk.copy_from_slice(&values[start..][..chunk.len()]);
            Ok(())
        })
    }

    /// Queues a write of a whole buffer, whose elements `make` gives chunk by chunk. It gets the
    /// index at which a chunk starts, and must set all its elements.
    ///
    /// Several threads make the chunks of a large buffer, while earlier chunks are on their way to
    /// the device. After an error, some may have been written.
    pub fn write_with<T: Element>(
        &self,
        to: &Buffer<T, impl Place>,
        make: impl Fn(usize, &mut [T]) -> Result<()> + Sync,
    ) -> Result<()> {
        let staging = self.device().host_buffer::<T>("staging", to.len())?;
        let threads = &self.shared().copy_threads;
        let round_len = threads.round_len::<T>();
        for round_start in (0..to.len()).step_by(round_len) {
            let range = round_start..to.len().min(round_start + round_len);
            let round = staging.slice(range.clone())?;
            threads.for_each_chunk(&mut round.write()?, |start, chunk| {
                make(round_start + start, chunk)
            })?;
            self.copy(&round, &to.slice(range)?)?;
        }
        Ok(())
    }

    /// A per-batch buffer, with a copy of `values` queued into it.
    pub fn upload<T: Element>(&self, name: &str, values: &[T]) -> Result<Buffer<T>> {
        let buffer = self.alloc(name, values.len())?;
        self.write(&buffer, values)?;
        Ok(buffer)
    }

    /// A new host buffer, with a copy of `from` queued into it.
    pub fn download<T: Element>(&self, from: &Buffer<T, impl Place>) -> Result<HostBuffer<T>> {
        let host = self.device().host_buffer(from.name(), from.len())?;
        self.copy(from, &host)?;
        Ok(host)
    }

    /// Copies a buffer to the host, and waits for that.
    pub fn read<T: Element>(&self, from: &Buffer<T, impl Place>) -> Result<Vec<T>> {
        let host = self.download(from)?;
        self.synchronize()?;
        host.to_vec()
    }

    /// Queues a fill that sets every element to `value`.
    pub fn fill<T: Number>(&self, to: &Buffer<T, impl Place>, value: T) -> Result<()> {
        self.fill_bytes(&to.view, value.into())
    }

    /// Queues a fill that sets every byte to zero.
    pub fn zero<T: Element>(&self, to: &Buffer<T, impl Place>) -> Result<()> {
        self.fill_bytes(&to.view, 0_u8.into())
    }

    /// Like [`Stream::fill`], for bytes that are whole numbers of the type of `value`.
    pub fn fill_untyped(&self, to: &Buffer<u8, impl Place>, value: Scalar) -> Result<()> {
        let width_bytes = value.ty().size_bytes();
        let is_aligned = to.view.region().offset_bytes.is_multiple_of(width_bytes);
        if !is_aligned || !to.len().is_multiple_of(width_bytes) {
            let error = RangeError::MisalignedFill {
                buffer: to.name().to_owned(),
                element: value.ty(),
            };
            return Err(error.into());
        }
        self.fill_bytes(&to.view, value)
    }

    fn fill_bytes(&self, view: &BufferView, value: Scalar) -> Result<()> {
        const LABEL: &str = "fill";

        view.check_device(self, LABEL)?;
        let Some(write) = view.access(AccessMode::Write) else {
            return Ok(());
        };
        let size_bytes = view.size_bytes();
        let bits = value.bits();
        let width_bytes = value.ty().size_bytes();

        if view.is_on_host() {
            let address = view.region().address();
            let fill = move || {
                let start = address as *mut u8;
                // SAFETY: the callback is a command that writes these bytes.
                let bytes = unsafe { std::slice::from_raw_parts_mut(start, size_bytes) };
                backend::fill(bytes, bits, width_bytes);
                Ok(())
            };
            return self.enqueue(LABEL, &[write], Work::callback(fill));
        }

        let mut command = Command::Fill {
            to: view.region(),
            size_bytes,
            bits,
            width_bytes,
        };
        self.enqueue(LABEL, &[write], Work::transfer(&mut command))
    }
}
