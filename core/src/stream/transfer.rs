//! Copies and fills.

use super::{Stream, Work};
use crate::backend::{Command, Space};
use crate::memory::View;
use crate::order::Mode;
use crate::{Buffer, Element, HostBuffer, Number, Place, Result, Scalar, bail};

impl Stream {
    /// Queues a copy between buffers of the same length, in any direction. They must not overlap.
    pub fn copy<T: Element>(
        &self,
        from: &Buffer<T, impl Place>,
        to: &Buffer<T, impl Place>,
    ) -> Result<()> {
        if from.len() != to.len() {
            let (source, target) = (from.name(), to.name());
            bail!(
                InvalidArgument,
                "cannot copy the {} elements of `{source}` to the {} of `{target}`",
                from.len(),
                to.len()
            );
        }
        self.copy_bytes(&from.view, &to.view)
    }

    fn copy_bytes(&self, from: &View, to: &View) -> Result<()> {
        let label = match (from.space() == Space::Host, to.space() == Space::Host) {
            (true, false) => "copy to device",
            (false, true) => "copy to host",
            (false, false) => "copy on device",
            (true, true) => "copy on host",
        };
        from.check_device(self, label)?;
        to.check_device(self, label)?;
        let (Some(read), Some(write)) = (from.access(Mode::Read), to.access(Mode::Write)) else {
            return Ok(());
        };
        if from.overlaps(to) {
            bail!(
                InvalidArgument,
                "the two sides of a copy overlap in buffer `{}`",
                from.name()
            );
        }
        let (source, target, size_bytes) = (from.region(), to.region(), from.size_bytes());
        if from.space() == Space::Host && to.space() == Space::Host {
            let copy = move || {
                // SAFETY: the callback is a command with these two accesses, which do not overlap.
                unsafe {
                    std::ptr::copy_nonoverlapping(
                        source.address() as *const u8,
                        target.address() as *mut u8,
                        size_bytes,
                    )
                };
                Ok(())
            };
            return self.enqueue(label, &[read, write], Work::Callback(Box::new(copy)));
        }
        self.enqueue(
            label,
            &[read, write],
            Work::Device(
                &mut Command::Copy {
                    from: source,
                    to: target,
                    size_bytes,
                },
                None,
            ),
        )
    }

    /// Queues a copy of `values` into a buffer of the same length. They are taken at once, and may change afterwards.
    pub fn write<T: Element>(&self, to: &Buffer<T, impl Place>, values: &[T]) -> Result<()> {
        if values.len() != to.len() {
            bail!(
                InvalidArgument,
                "cannot write {} values to the {} elements of `{}`",
                values.len(),
                to.len(),
                to.name()
            );
        }
        self.copy(&self.device().host_buffer_from("staging", values)?, to)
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

    /// Queues the setting of every element to `value`.
    pub fn fill<T: Number>(&self, to: &Buffer<T, impl Place>, value: T) -> Result<()> {
        self.fill_bytes(&to.view, value.into())
    }

    /// Queues the setting of every byte to zero.
    pub fn zero<T: Element>(&self, to: &Buffer<T, impl Place>) -> Result<()> {
        self.fill_bytes(&to.view, 0_u8.into())
    }

    /// Like [`Stream::fill`], for bytes that are whole numbers of the type of `value`.
    pub fn fill_untyped(&self, to: &Buffer<u8, impl Place>, value: Scalar) -> Result<()> {
        let width_bytes = value.ty().size_bytes();
        if !(to.len() | to.view.region().offset_bytes).is_multiple_of(width_bytes) {
            bail!(
                InvalidArgument,
                "these bytes of buffer `{}` are not whole elements of `{}`",
                to.name(),
                value.ty()
            );
        }
        self.fill_bytes(&to.view, value)
    }

    fn fill_bytes(&self, view: &View, value: Scalar) -> Result<()> {
        const LABEL: &str = "fill";
        view.check_device(self, LABEL)?;
        let Some(write) = view.access(Mode::Write) else {
            return Ok(());
        };
        let (to, size_bytes, bits, width_bytes) = (
            view.region(),
            view.size_bytes(),
            value.bits(),
            value.ty().size_bytes(),
        );
        if view.space() == Space::Host {
            let fill = move || {
                // SAFETY: the callback is a command that writes these bytes.
                let bytes =
                    unsafe { std::slice::from_raw_parts_mut(to.address() as *mut u8, size_bytes) };
                crate::backend::fill(bytes, bits, width_bytes);
                Ok(())
            };
            return self.enqueue(LABEL, &[write], Work::Callback(Box::new(fill)));
        }
        self.enqueue(
            LABEL,
            &[write],
            Work::Device(
                &mut Command::Fill {
                    to,
                    size_bytes,
                    bits,
                    width_bytes,
                },
                None,
            ),
        )
    }
}
