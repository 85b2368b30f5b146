//! Buffers on memory that septum did not allocate, and on memory that the host and the device share.

use std::any::Any;
use std::sync::Arc;

use super::arena::Piece;
use super::block::Source;
use super::buffer::{Buffer, HostBuffer, Place};
use super::view::{BlockHandle, BufferView};
use crate::backend::{Region, Space};
use crate::order::SyncPoints;
use crate::{Device, Element, Result, Stream};

/// What keeps imported memory alive. It is dropped outside every lock.
pub(crate) type Owner = Arc<dyn Any + Send + Sync>;

impl Device {
    /// A buffer of `len` elements on device memory that another library has allocated. Nothing is
    /// copied.
    ///
    /// `handle` is a `CUdeviceptr`, a `cl_mem`, or an address on the CPU device. `owner` is dropped
    /// once the buffer has no handles left and a wait has seen its last command finish.
    ///
    /// # Safety
    ///
    /// 1. The elements from `offset_bytes` on are this device's memory, as long as `owner` lives.
    /// 2. Other work on them, and commands on other buffers that share them, are ordered with the
    ///    commands on this buffer: by a wait, or by [`Stream::external`].
    pub unsafe fn import<T: Element>(
        &self,
        name: &str,
        handle: u64,
        offset_bytes: usize,
        len: usize,
        owner: impl Any + Send + Sync,
    ) -> Result<Buffer<T>> {
        let region = self.shared.backend.locate(handle, offset_bytes)?;
        let size_bytes = Self::buffer_bytes::<T>(name, len)?;
        self.import_bytes(name, region, size_bytes, Source::Imported, Arc::new(owner))?
            .cast()
    }

    fn import_bytes(
        &self,
        name: &str,
        region: Region,
        size_bytes: usize,
        source: Source,
        owner: Owner,
    ) -> Result<Buffer<u8>> {
        if size_bytes == 0 {
            return self.alloc(name, 0);
        }
        let name: Arc<str> = name.into();
        let piece = Piece {
            region,
            size_bytes,
            pending: SyncPoints::default(),
        };
        let mut state = self.shared.lock()?;
        let block = state.allocator.insert_block(name.clone(), source, piece);
        drop(state);

        let handle = BlockHandle {
            block: Some(block),
            name,
            region,
            owner: Some(owner),
            device: self.clone(),
        };
        Ok(Buffer::new(BufferView::whole(handle, size_bytes)))
    }
}

impl Stream {
    /// A buffer with the elements of `values`, for commands to read.
    ///
    /// The CPU device reads them where they are, keeps `values` as long as it needs them, and
    /// refuses a command that would write them. For any other device this is [`Stream::upload`].
    ///
    /// ```
    /// # use septum_cpu as _;
    /// # let device = septum_core::Device::open(&Default::default())?;
    /// let stream = device.stream("main")?;
    /// let x = stream.import_host("x", vec![1.0_f32, 2.0])?;
    /// assert_eq!(stream.read(&x)?, [1.0, 2.0]);
    /// # Ok::<(), septum_core::Error>(())
    /// ```
    pub fn import_host<T: Element>(
        &self,
        name: &str,
        values: impl AsRef<[T]> + Send + Sync + 'static,
    ) -> Result<Buffer<T>> {
        let device = self.device();
        if !device.info().shares_host_memory {
            return self.upload(name, values.as_ref());
        }

        // The owner never moves and is never used again, so the borrow of its elements can last.
        let owner = Arc::new(values);
        let elements: &[T] = (*owner).as_ref();
        let region = Region::from_address(elements.as_ptr() as u64);
        let size_bytes = size_of_val(elements);
        device
            .import_bytes(name, region, size_bytes, Source::ImportedReadOnly, owner)?
            .cast()
    }
}

impl<T: Element, P: Place> Buffer<T, P> {
    fn in_shared_space<Q: Place>(&self, space: Space) -> Option<Buffer<T, Q>> {
        let mut view = self.view.clone();
        view.space = space;
        let is_shared = self.device().info().shares_host_memory;
        is_shared.then(|| Buffer::new(view))
    }
}

impl<T: Element> Buffer<T> {
    /// The same memory as a host buffer, on a device whose memory is the host's.
    pub fn on_host(&self) -> Option<HostBuffer<T>> {
        self.in_shared_space(Space::Host)
    }
}

impl<T: Element> HostBuffer<T> {
    /// The same memory as a buffer that kernels take, on a device whose memory is the host's.
    pub fn on_device(&self) -> Option<Buffer<T>> {
        self.in_shared_space(Space::Device)
    }
}
