//! An open device of a library's, and the objects that keep it open.

use std::sync::Arc;

use septum_core::backend::{
    Allocation, DeviceBackend, DeviceInfo, KernelRegistry, Node, Region, Replayable, Space, Stream,
};
use septum_core::{Options, Result};
use septum_rtc::Registry;

use super::kernels::{LibraryLinker, LibraryToolchain};
use super::stream::{LibraryGraph, LibraryStream};
use super::{Backend, call};
use crate::abi::{Handle, RawCommand, RawNode, RawRegion, space_code};

pub(super) struct OpenDevice {
    pub backend: &'static Backend,
    pub handle: Handle,
}

impl Drop for OpenDevice {
    fn drop(&mut self) {
        if let Some(close) = self.backend.entry.close {
            // SAFETY: each of its objects holds it, so none is left.
            unsafe { close(self.handle) };
        }
    }
}

/// A stream, an event or a graph, which is freed before its device.
pub(super) struct Object {
    pub device: Arc<OpenDevice>,
    pub handle: Handle,
    free: Option<unsafe extern "C" fn(Handle)>,
}

impl Object {
    /// Takes over a handle that the backend has just given, with the function that frees its kind.
    pub fn new(
        device: &Arc<OpenDevice>,
        handle: Handle,
        free: Option<unsafe extern "C" fn(Handle)>,
    ) -> Self {
        let device = device.clone();
        Self {
            device,
            handle,
            free,
        }
    }

    pub fn backend(&self) -> &'static Backend {
        self.device.backend
    }

    /// Asks `native_stream` or `native_event`, whichever is for its kind.
    pub fn native(
        &self,
        ask: Option<unsafe extern "C" fn(Handle, &mut u64) -> u32>,
    ) -> Option<u64> {
        let mut native = 0;
        // SAFETY: the handle is alive.
        let is_there = unsafe { ask?(self.handle, &mut native) } != 0;
        is_there.then_some(native)
    }
}

impl Drop for Object {
    fn drop(&mut self) {
        if let Some(free) = self.free {
            // SAFETY: the handle is ours, and is not used again.
            unsafe { free(self.handle) };
        }
    }
}

pub(super) struct LibraryDevice {
    info: DeviceInfo,
    kernels: Registry,
    device: Arc<OpenDevice>,
}

impl LibraryDevice {
    pub fn new(device: Arc<OpenDevice>, info: DeviceInfo, options: &Options) -> Result<Self> {
        let toolchain = LibraryToolchain::new(device.clone())?;
        let kernels = Registry::new(toolchain, LibraryLinker(device.clone()), options)?;
        Ok(Self {
            info,
            kernels,
            device,
        })
    }
}

// SAFETY: the header asks the same promises of the library.
unsafe impl DeviceBackend for LibraryDevice {
    fn info(&self) -> &DeviceInfo {
        &self.info
    }

    fn allocate(&self, space: Space, size_bytes: usize) -> Result<Allocation> {
        let device = &self.device;
        let mut handle = 0;
        call!(
            device.backend,
            allocate(device.handle, space_code(space), size_bytes, &mut handle)
        )?;
        Ok(Allocation::new(space, handle))
    }

    unsafe fn free(&self, allocation: Allocation, size_bytes: usize) {
        if let Some(free) = self.device.backend.entry.free {
            let space = space_code(allocation.space);
            // SAFETY: the caller's duties are the same.
            unsafe { free(self.device.handle, space, allocation.handle, size_bytes) };
        }
    }

    fn locate(&self, handle: u64, offset_bytes: usize) -> Result<Region> {
        let device = &self.device;
        let mut region = RawRegion::default();
        call!(
            device.backend,
            locate(device.handle, handle, offset_bytes, &mut region)
        )?;
        region.read()
    }

    fn create_stream(&self) -> Result<Arc<dyn Stream>> {
        let device = &self.device;
        let mut stream = Handle::default();
        call!(device.backend, create_stream(device.handle, &mut stream))?;
        Ok(Arc::new(LibraryStream::new(device, stream)))
    }

    unsafe fn adopt_stream(&self, native: u64) -> Result<Arc<dyn Stream>> {
        let device = &self.device;
        let mut stream = Handle::default();
        call!(
            device.backend,
            adopt_stream(device.handle, native, &mut stream)
        )?;
        Ok(Arc::new(LibraryStream::new(device, stream)))
    }

    unsafe fn instantiate(&self, nodes: &[Node]) -> Result<Option<Box<dyn Replayable>>> {
        let device = &self.device;
        if device.backend.entry.create_graph.is_none() {
            return Ok(None);
        }
        let commands = nodes.iter().map(|node| RawCommand::of(&node.command));
        let commands: Vec<RawCommand> = commands.collect::<Result<_>>()?;
        let pairs = nodes.iter().zip(&commands);
        let nodes = Vec::from_iter(pairs.map(|(node, command)| RawNode::of(node, command)));

        let mut graph = Handle::default();
        call!(
            device.backend,
            create_graph(device.handle, nodes.as_ptr(), nodes.len(), &mut graph)
        )?;
        if graph.0.is_null() {
            return Ok(None);
        }
        let graph = Object::new(device, graph, device.backend.entry.free_graph);
        Ok(Some(Box::new(LibraryGraph(graph))))
    }

    fn kernels(&self) -> &dyn KernelRegistry {
        &self.kernels
    }
}
