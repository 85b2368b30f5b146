//! Finding room for a buffer: in a hole, in a new slab, or in a hole that is about to be free.

use std::sync::Arc;

use super::blocks::Pool;
use super::buffer::{Handle, View};
use crate::backend::{Allocation, Command, DeviceBackend, Region, Space};
use crate::device::SERVICE_STREAM;
use crate::options::ByteSize;
use crate::order::{Point, Points};
use crate::state::State;
use crate::wait::Patience;
use crate::{
    Buffer, Device, Element, Error, ErrorKind, HostBuffer, MemoryReport, Place, Result, Stream,
    Uniform, bail,
};

const ALIGN_BYTES: usize = 256;
/// What OpenCL promises for constant memory.
const CONSTANT_BYTES: usize = 64 << 10;
const SMALLEST_SLAB_BYTES: usize = 1 << 20;
const LARGEST_SPARE_BYTES: usize = 64 << 20;

impl Device {
    /// A long-lived buffer of `len` elements, whose contents are unspecified. Reports and errors call it `name`.
    ///
    /// For a buffer that lasts one batch, use [`Stream::alloc`].
    pub fn alloc<T: Element>(&self, name: &str, len: usize) -> Result<Buffer<T>> {
        self.allocate(name, len, Pool::Lasting, None)
    }

    /// A block of constant memory of at most 64 KiB, for a kernel's `UNIFORM`. [`Stream::write`] fills it.
    pub fn uniform<T: Element>(&self, name: &str, len: usize) -> Result<Uniform<T>> {
        self.allocate(name, len, Pool::Constant, None)
    }

    /// A buffer in the host arena, which is pinned on a GPU. Its contents are unspecified.
    pub fn host_buffer<T: Element>(&self, name: &str, len: usize) -> Result<HostBuffer<T>> {
        self.allocate(name, len, Pool::Host, None)
    }

    /// A buffer in the host arena with a copy of `values`.
    ///
    /// ```
    /// # use septum_cpu as _;
    /// # let device = septum_core::Device::open(&Default::default())?;
    /// let (stream, host) = (device.stream("main")?, device.host_buffer_from("x", &[1.0_f32, 2.0])?);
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

    /// How much memory is in use and was at the most, by arena and by buffer name.
    pub fn memory_report(&self) -> Result<MemoryReport> {
        Ok(self.0.lock()?.memory.report())
    }

    fn allocate<T: Element, P: Place>(
        &self,
        name: &str,
        len: usize,
        pool: Pool,
        stream: Option<usize>,
    ) -> Result<Buffer<T, P>> {
        const { assert!(size_of::<T>() > 0 && align_of::<T>() <= ALIGN_BYTES) };
        let size_bytes = len
            .checked_mul(size_of::<T>())
            .filter(|&size_bytes| size_bytes < isize::MAX as usize / 2);
        let Some(size_bytes) = size_bytes else {
            bail!(
                OutOfMemory,
                "buffer `{name}` would have {len} elements of {} bytes, more than any memory",
                size_of::<T>()
            );
        };
        let view = self
            .allocate_bytes(name, size_bytes, pool, stream)
            .map_err(|error| self.0.note_fault(error))?;
        Ok(Buffer::new(view))
    }

    fn allocate_bytes(
        &self,
        name: &str,
        size_bytes: usize,
        pool: Pool,
        stream: Option<usize>,
    ) -> Result<View> {
        let shared = &*self.0;
        let view = |block, name, region| {
            View::whole(
                Handle {
                    block,
                    name,
                    region,
                    device: self.clone(),
                },
                size_bytes,
            )
        };
        if size_bytes == 0 {
            shared.check_usable()?;
            let region = Region {
                allocation: Allocation {
                    space: pool.space(),
                    handle: 0,
                },
                offset_bytes: 0,
            };
            return Ok(view(None, Arc::from(name), region));
        }
        if pool == Pool::Constant && size_bytes > CONSTANT_BYTES {
            bail!(
                InvalidArgument,
                "uniform `{name}` has {size_bytes} bytes, and the limit is {CONSTANT_BYTES}; use a buffer"
            );
        }
        let mut request = Request {
            backend: &*shared.backend,
            pool,
            stream,
            size_bytes: size_bytes.next_multiple_of(ALIGN_BYTES),
            refusal: None,
        };
        let mut state = shared.lock()?;
        let (region, inherited) = loop {
            if let Some(found) = request.find(&mut state)? {
                break found;
            }
            let mut awaited = Points::new();
            let pending = pool
                .family()
                .iter()
                .flat_map(|&pool| state.memory.arenas[pool as usize].pending());
            for point in
                pending.filter(|point| !state.finished.covers(point) && !state.is_gated(point))
            {
                Point::keep_latest(&mut awaited, point);
            }
            if awaited.is_empty() {
                return Err(request.out_of_memory(name, &state));
            }
            drop(state);
            shared.wait_for_points(&awaited, Patience::Unlimited)?;
            state = shared.lock()?;
        };
        let (block, name) = state
            .memory
            .insert(name, pool, region, request.size_bytes, inherited);
        let view = view(Some(block), name, region);
        if shared.options.debug.poison {
            poison(
                &mut state,
                block,
                region,
                size_bytes,
                stream,
                shared.options.debug.poison_byte,
            )?;
        }
        Ok(view)
    }
}

impl Stream {
    /// A buffer for one batch of work, whose contents are unspecified.
    ///
    /// It may take the memory of buffers that were dropped while this stream's earlier commands still use them, so a
    /// pipeline needs no more memory for running ahead of the device. Any stream may use it.
    pub fn alloc<T: Element>(&self, name: &str, len: usize) -> Result<Buffer<T>> {
        self.device()
            .allocate(name, len, Pool::Batch, Some(self.0.index))
    }

    /// A block of constant memory, with a copy of `values` queued into it.
    pub fn uniform<T: Element>(&self, name: &str, values: &[T]) -> Result<Uniform<T>> {
        let uniform =
            self.device()
                .allocate(name, values.len(), Pool::Constant, Some(self.0.index))?;
        self.write(&uniform, values)?;
        Ok(uniform)
    }
}

/// Fills a new block. The fill stands in for the memory's earlier tenants, so it orders nothing that strict would judge.
fn poison(
    state: &mut State,
    block: usize,
    to: Region,
    size_bytes: usize,
    stream: Option<usize>,
    byte: u8,
) -> Result<()> {
    if to.allocation.space == Space::Host {
        // SAFETY: the block is new, has this size, and host memory is reused only after its last command.
        unsafe { std::ptr::write_bytes(to.address() as *mut u8, byte, size_bytes) };
        return Ok(());
    }
    let timeline = &mut state.timelines[stream.unwrap_or(SERVICE_STREAM)];
    // SAFETY: the block is new and has this size. Earlier uses of its memory have finished or are behind this stream.
    unsafe {
        timeline.outlet.get().submit(&Command::Fill {
            to,
            size_bytes,
            bits: byte.into(),
            width_bytes: 1,
        })
    }?;
    timeline.tail.sequence += 1;
    state.memory.block_mut(block).inherited = Points::from([timeline.tail.clone()]);
    Ok(())
}

struct Request<'a> {
    backend: &'a dyn DeviceBackend,
    pool: Pool,
    stream: Option<usize>,
    size_bytes: usize,
    /// Why the backend gave no more.
    refusal: Option<Error>,
}

impl Request<'_> {
    /// Everything that can be tried without waiting, cheapest first.
    fn find(&mut self, state: &mut State) -> Result<Option<(Region, Points)>> {
        if let Some(found) = self.take(state) {
            return Ok(Some(found));
        }
        state.poll()?;
        if let Some(found) = self.take(state) {
            return Ok(Some(found));
        }
        // As batches grow, the slabs of the smaller ones pile up.
        let arena = &state.memory.arenas[self.pool as usize];
        if arena.reserved_bytes > 2 * arena.peak_bytes + SMALLEST_SLAB_BYTES
            && state.tails().iter().all(|tail| state.finished.covers(tail))
        {
            self.free_idle_slabs(state, &[self.pool]);
        }
        if !self.grow(state)? {
            // Freeing waits for the whole device on a GPU, which a closed gate would never let end.
            if !(self.backend.info().is_accelerator
                && state.tails().iter().any(|tail| state.is_gated(tail)))
            {
                self.free_idle_slabs(state, self.pool.family());
            }
            self.grow(state)?;
        }
        Ok(self.take(state))
    }

    fn take(&self, state: &mut State) -> Option<(Region, Points)> {
        let tail = self.stream.map(|stream| &state.timelines[stream].tail);
        let is_behind =
            |point: &Point| tail.is_some_and(|tail| tail.follows(point.stream, point.sequence));
        state.memory.arenas[self.pool as usize].take(self.size_bytes, &state.finished, is_behind)
    }

    fn grow(&mut self, state: &mut State) -> Result<bool> {
        let memory = &mut state.memory;
        let limit_bytes = memory.limit_bytes(self.pool);
        let room_bytes =
            limit_bytes.saturating_sub(memory.sum(self.pool, |arena| arena.reserved_bytes));
        if self.size_bytes > room_bytes {
            return Ok(false);
        }
        let usual_bytes = match self.pool {
            Pool::Constant => CONSTANT_BYTES,
            pool => (memory.arenas[pool as usize].reserved_bytes / 8)
                .clamp(SMALLEST_SLAB_BYTES, LARGEST_SPARE_BYTES),
        };
        // Room to spare in one arena must not be what another lacks.
        let roomy_bytes = self
            .size_bytes
            .max(usual_bytes.min(room_bytes / 16) / ALIGN_BYTES * ALIGN_BYTES);
        for slab_bytes in [roomy_bytes, self.size_bytes] {
            match self.backend.allocate(self.pool.space(), slab_bytes) {
                Ok(allocation) => {
                    tracing::debug!(
                        "the {} arena grows by {}",
                        self.pool.name(),
                        ByteSize(slab_bytes as u64)
                    );
                    memory.system_allocations += 1;
                    memory.arenas[self.pool as usize].add_slab(allocation, slab_bytes);
                    return Ok(true);
                }
                Err(error) if error.kind() == ErrorKind::OutOfMemory => self.refusal = Some(error),
                Err(error) => return Err(error),
            }
        }
        Ok(false)
    }

    fn free_idle_slabs(&self, state: &mut State, pools: &[Pool]) {
        for &pool in pools {
            for (allocation, size_bytes) in
                state.memory.arenas[pool as usize].remove_idle_slabs(&state.finished)
            {
                // SAFETY: the slab came from this backend with this size, holds no buffer, and its uses have finished.
                unsafe { self.backend.free(allocation, size_bytes) };
            }
        }
    }

    fn out_of_memory(&self, name: &str, state: &State) -> Error {
        let size = |bytes: usize| ByteSize(bytes as u64);
        let (memory, pool) = (&state.memory, self.pool);
        let place = if pool == Pool::Host { "host" } else { "device" };
        let mut holders = memory.report().buffers;
        holders.retain(|holder| {
            holder.used_bytes > 0 && (holder.arena == Pool::Host.name()) == (pool == Pool::Host)
        });
        holders.sort_by_key(|holder| std::cmp::Reverse(holder.used_bytes));
        let mut message = format!(
            "out of {place} memory: buffer `{name}` needs {}, with {} in use and {} reserved of the {} that `memory.{place}` allows",
            size(self.size_bytes),
            size(memory.sum(pool, |arena| arena.used_bytes)),
            size(memory.sum(pool, |arena| arena.reserved_bytes)),
            size(memory.limit_bytes(pool)),
        );
        if let Some(refusal) = &self.refusal {
            message += &format!(" ({refusal})");
        }
        for (at, holder) in holders.iter().take(5).enumerate() {
            message += if at == 0 {
                "; the largest holders: "
            } else {
                ", "
            };
            message += &format!("`{}` {}", holder.name, size(holder.used_bytes));
        }
        Error::new(ErrorKind::OutOfMemory, message)
    }
}
