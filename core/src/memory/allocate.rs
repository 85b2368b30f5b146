//! The calls that allocate buffers.

use std::sync::Arc;

use super::arena::ArenaKind;
use super::buffer::{Buffer, HostBuffer, Place, Uniform};
use super::error::AllocError;
use super::report::MemoryReport;
use super::request::{MAX_CONSTANT_BYTES, Request, free_idle_slabs};
use super::view::{BlockHandle, BufferView};
use crate::backend::{ALIGN_BYTES, Allocation, Command, Region, Space};
use crate::device::{DeviceShared, SERVICE_STREAM, Submitter};
use crate::order::SyncPoints;
use crate::{Device, Element, Error, Result, Stream};

/// Buffers are smaller than this, so that sums of their sizes and offsets cannot overflow.
const BUFFER_LIMIT_BYTES: usize = isize::MAX as usize / 2;

impl Device {
    /// A long-lived buffer of `len` elements, whose contents are unspecified. Reports and errors
    /// call it `name`.
    ///
    /// For a buffer that lasts one batch, use [`Stream::alloc`].
    pub fn alloc<T: Element>(&self, name: &str, len: usize) -> Result<Buffer<T>> {
        self.allocate(name, len, ArenaKind::LongLived, None)
    }

    /// A block of constant memory of at most 64 KiB, for a kernel's `UNIFORM`. [`Stream::write`]
    /// fills it.
    pub fn uniform<T: Element>(&self, name: &str, len: usize) -> Result<Uniform<T>> {
        self.allocate(name, len, ArenaKind::Constant, None)
    }

    /// A buffer in the host arena, which is pinned on a GPU. Its contents are unspecified.
    pub fn host_buffer<T: Element>(&self, name: &str, len: usize) -> Result<HostBuffer<T>> {
        self.allocate(name, len, ArenaKind::Host, None)
    }

    /// A buffer in the host arena with a copy of `values`.
    ///
    /// ```
    /// # use septum_cpu as _;
    /// # let device = septum_core::Device::open(&Default::default())?;
    /// let stream = device.stream("main")?;
    /// let host = device.host_buffer_from("x", &[1.0_f32, 2.0])?;
    /// let x = device.alloc("x", host.len())?;
    /// stream.copy(&host, &x)?;
    /// // This waits for the copy, which reads the same bytes.
    /// host.write()?[0] = 5.0;
    /// assert_eq!(stream.read(&x)?, [1.0, 2.0]);
    /// # Ok::<(), septum_core::Error>(())
    /// ```
    pub fn host_buffer_from<T: Element>(&self, name: &str, values: &[T]) -> Result<HostBuffer<T>> {
        let buffer = self.host_buffer(name, values.len())?;
        buffer.write()?.copy_from_slice(values);
        Ok(buffer)
    }

    /// The current and the peak use of memory, by arena and by buffer name.
    pub fn memory_report(&self) -> Result<MemoryReport> {
        Ok(self.shared.lock()?.allocator.report())
    }

    /// Gives back the memory that the arenas keep for later buffers. On a GPU this waits for the
    /// whole device, so no gate may be closed.
    pub fn free_idle_memory(&self) -> Result<()> {
        self.shared.poll()?;
        let _growing = self.shared.slabs.lock_growth();
        free_idle_slabs(&self.shared, &ArenaKind::ALL)
    }

    /// `stream` is the index of the stream that allocates, if one does.
    fn allocate<T: Element, P: Place>(
        &self,
        name: &str,
        len: usize,
        arena: ArenaKind,
        stream: Option<usize>,
    ) -> Result<Buffer<T, P>> {
        let size_bytes = Self::buffer_bytes::<T>(name, len)?;
        let view = self
            .allocate_bytes(name, size_bytes, arena, stream)
            .map_err(|error| self.shared.handle_backend_error(error))?;
        Ok(Buffer::new(view))
    }

    /// The size of a buffer of `len` elements, if there can be one.
    pub(super) fn buffer_bytes<T: Element>(name: &str, len: usize) -> Result<usize> {
        const { assert!(size_of::<T>() > 0 && align_of::<T>() <= ALIGN_BYTES) };

        let size_bytes = len.saturating_mul(size_of::<T>());
        if size_bytes >= BUFFER_LIMIT_BYTES {
            return Err(Error::from(AllocError::SizeOverflow {
                buffer: name.to_owned(),
                len,
                element_bytes: size_of::<T>(),
            }));
        }
        Ok(size_bytes)
    }

    fn allocate_bytes(
        &self,
        name: &str,
        size_bytes: usize,
        arena: ArenaKind,
        stream: Option<usize>,
    ) -> Result<BufferView> {
        if size_bytes == 0 {
            return self.empty_view(name, arena.space());
        }
        if arena == ArenaKind::Constant && size_bytes > MAX_CONSTANT_BYTES {
            return Err(Error::from(AllocError::UniformTooLarge {
                buffer: name.to_owned(),
                size_bytes,
                limit_bytes: MAX_CONSTANT_BYTES,
            }));
        }

        let shared = &*self.shared;
        let mut request = Request::new(shared, arena, stream, size_bytes);
        let mut is_last_try = false;
        let (piece, mut state) = loop {
            if let Some(found) = request.try_allocate()? {
                break found;
            }

            // Wait for the commands that still use freed memory, and try again. Those may have
            // finished since the try, so one more follows when there is nothing to wait for.
            let state = shared.lock()?;
            let awaited = request.points_to_await(&state);
            if awaited.is_empty() && is_last_try {
                return Err(request.out_of_memory(name, &state.allocator).into());
            }
            drop(state);
            is_last_try = awaited.is_empty();
            shared.wait_for_points(&awaited)?;
        };

        let region = piece.region;
        let block = state.allocator.insert(name, arena, piece);
        let handle = BlockHandle {
            block: Some(block),
            name: state.allocator.block(block).name.clone(),
            region,
            owner: None,
            device: self.clone(),
        };
        drop(state);
        let view = BufferView::whole(handle, size_bytes);

        let debug = &shared.options.debug;
        if debug.poison {
            poison(shared, block, &view, stream, debug.poison_byte)?;
        }
        Ok(view)
    }

    /// The view of an empty buffer, which has no block and a null allocation.
    fn empty_view(&self, name: &str, space: Space) -> Result<BufferView> {
        self.shared.check_usable()?;
        let handle = BlockHandle {
            block: None,
            name: Arc::from(name),
            region: Region::start_of(Allocation::new(space, 0)),
            owner: None,
            device: self.clone(),
        };
        Ok(BufferView::whole(handle, 0))
    }
}

impl Stream {
    /// A buffer for one batch of work, whose contents are unspecified.
    ///
    /// It may take the memory of buffers that were dropped while this stream's earlier commands
    /// still use them, so a pipeline needs no more memory for running ahead of the device. Any
    /// stream may use it.
    pub fn alloc<T: Element>(&self, name: &str, len: usize) -> Result<Buffer<T>> {
        let stream = Some(self.index());
        self.device()
            .allocate(name, len, ArenaKind::PerBatch, stream)
    }

    /// A block of constant memory, with a copy of `values` queued into it.
    pub fn uniform<T: Element>(&self, name: &str, values: &[T]) -> Result<Uniform<T>> {
        let device = self.device();
        let uniform =
            device.allocate(name, values.len(), ArenaKind::Constant, Some(self.index()))?;
        self.write(&uniform, values)?;
        Ok(uniform)
    }
}

/// Fills a new block with `byte`.
///
/// The fill is recorded as an earlier use of the memory, and not as a write to the buffer. Later
/// commands then wait for it, and strict ordering does not report it as a conflict.
fn poison(
    shared: &DeviceShared,
    block: usize,
    view: &BufferView,
    stream: Option<usize>,
    byte: u8,
) -> Result<()> {
    if view.is_on_host() {
        let start = view.region().address() as *mut u8;
        // SAFETY: the block is new and has this size, and host memory is reused only after its last
        // command.
        unsafe { std::ptr::write_bytes(start, byte, view.size_bytes()) };
        return Ok(());
    }

    let fill = Command::Fill {
        to: view.region(),
        size_bytes: view.size_bytes(),
        bits: byte.into(),
        width_bytes: 1,
    };
    let stream = stream.unwrap_or(SERVICE_STREAM);
    let raw = shared.lock()?.timelines[stream].raw.clone();
    let submitter = Submitter::lock(shared, stream, &raw)?;
    // SAFETY: the block is new and has this size. Earlier uses of its memory have finished, or this
    // stream is ordered after them.
    unsafe { submitter.guard.stream.submit(&fill) }?;

    let mut state = shared.lock()?;
    let timeline = &mut state.timelines[stream];
    timeline.tail.sequence += 1;
    let mut earlier_uses = SyncPoints::default();
    earlier_uses.insert(&timeline.tail);
    state.allocator.block_mut(block).earlier_uses = earlier_uses;
    Ok(())
}
