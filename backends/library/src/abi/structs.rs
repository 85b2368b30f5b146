//! The header's other structs, field for field.

use std::ffi::{c_char, c_void};
use std::mem::{MaybeUninit, offset_of};

use septum_sdk::abi::{Entry, Status};

use super::{Call, Output, RawCommand, RawNode, RawRegion};

pub(crate) type Str = *const c_char;

/// A pointer to a device, a stream, an event or a graph.
#[repr(transparent)]
#[derive(Clone, Copy, Default)]
pub(crate) struct Handle(pub *mut c_void);

// SAFETY: the header lets any thread use any of these.
unsafe impl Send for Handle {}
// SAFETY: as above, and several at once.
unsafe impl Sync for Handle {}

/// `SeptumDeviceInfo`
#[repr(C)]
pub(crate) struct RawDeviceInfo {
    pub size: usize,
    pub name: Str,
    pub details: Str,
    pub memory_bytes: u64,
    pub largest_allocation_bytes: u64,
    pub is_accelerator: u32,
    pub shares_host_memory: u32,
}

// SAFETY: it has only numbers and pointers.
unsafe impl Entry for RawDeviceInfo {
    const NAME: &str = "SeptumDeviceInfo";
    const MIN_SIZE_BYTES: usize = offset_of!(Self, shares_host_memory) + size_of::<u32>();
}

/// `SeptumDeviceList`
#[repr(C)]
pub(crate) struct DeviceList {
    pub host: *mut c_void,
    pub add: unsafe extern "C" fn(host: *mut c_void, device: *const RawDeviceInfo),
}

/// `SeptumCompilerInfo`
#[repr(C)]
pub(crate) struct CompilerInfo {
    pub size: usize,
    pub target: Str,
    pub shared_bytes: usize,
    pub private_bytes: usize,
    pub constant_args: usize,
    pub stack_bytes: usize,
}

/// `SeptumCompileJob`
#[repr(C)]
pub(crate) struct CompileJob {
    pub size: usize,
    pub name: Str,
    pub text: Str,
    pub flags: *const Str,
    pub is_cpp: u32,
}

/// `SeptumLoadedKernel`
#[repr(C)]
#[derive(Clone, Copy, Default)]
pub(crate) struct RawKernel {
    pub kernel: u64,
    pub max_block_size: u32,
}

/// Declares `SeptumBackend`, with its functions in the header's order.
macro_rules! backend_entry {
    (@is_required required) => { true };
    (@is_required optional) => { false };
    ($($need:ident fn $name:ident($($argument:ident: $ty:ty),*) $(-> $result:ty)?;)*) => {
        /// `SeptumBackend`
        #[repr(C)]
        pub(crate) struct BackendEntry {
            pub size: usize,
            pub name: Str,
            pub data: *const c_void,
            pub runs_cpp: u32,
            pub is_automatic: u32,
            $(pub $name: Option<unsafe extern "C" fn($($argument: $ty),*) $(-> $result)?>,)*
        }

        impl BackendEntry {
            /// The first function that it must have, and lacks.
            pub fn missing_function(&self) -> Option<&'static str> {
                $(
                    if backend_entry!(@is_required $need) && self.$name.is_none() {
                        return Some(stringify!($name));
                    }
                )*
                None
            }
        }
    };
}

backend_entry! {
    required fn error() -> Str;
    required fn devices(data: *const c_void, settings: Str, list: &DeviceList) -> Status;
    required fn open(data: *const c_void, index: usize, settings: Str, device: &mut Handle) -> Status;
    required fn close(device: Handle);

    required fn allocate(device: Handle, space: u32, size_bytes: usize, handle: &mut u64) -> Status;
    required fn free(device: Handle, space: u32, handle: u64, size_bytes: usize);
    optional fn locate(device: Handle, handle: u64, offset_bytes: usize, region: &mut RawRegion) -> Status;

    required fn describe_compiler(device: Handle, info: &mut CompilerInfo) -> Status;
    required fn arch(device: Handle, name: &Output) -> Status;
    required fn flags(device: Handle, maths: u32, flags: &Output) -> Status;
    required fn identity(device: Handle, identity: &Output) -> Status;
    required fn compile(device: Handle, job: &CompileJob, code: &Output) -> Status;
    required fn link(
        device: Handle,
        code: *const u8,
        size_bytes: usize,
        flags: *const Str,
        symbols: *const Str,
        kernels: *mut RawKernel
    ) -> Status;

    required fn create_stream(device: Handle, stream: &mut Handle) -> Status;
    optional fn adopt_stream(device: Handle, native: u64, stream: &mut Handle) -> Status;
    required fn free_stream(stream: Handle);
    required fn submit(stream: Handle, command: &RawCommand) -> Status;
    optional fn submit_timed(stream: Handle, command: &RawCommand, start: &mut Handle, end: &mut Handle) -> Status;
    required fn call(stream: Handle, call: Call) -> Status;
    required fn hold(stream: Handle, release: &mut MaybeUninit<Call>) -> Status;
    required fn record(stream: Handle, is_timed: u32, event: &mut Handle) -> Status;
    required fn wait(stream: Handle, event: Handle) -> Status;
    optional fn synchronize_stream(stream: Handle) -> Status;
    optional fn native_stream(stream: Handle, native: &mut u64) -> u32;
    optional fn lend(stream: Handle, queue: Call) -> Status;

    required fn free_event(event: Handle);
    required fn is_complete(event: Handle, is_complete: &mut u32) -> Status;
    required fn synchronize_event(event: Handle) -> Status;
    required fn when_complete(event: Handle, wake: Call) -> Status;
    required fn elapsed(start: Handle, end: Handle, nanoseconds: &mut u64) -> Status;
    optional fn native_event(event: Handle, native: &mut u64) -> u32;

    optional fn create_graph(device: Handle, nodes: *const RawNode, count: usize, graph: &mut Handle) -> Status;
    optional fn launch_graph(stream: Handle, graph: Handle) -> Status;
    optional fn free_graph(graph: Handle);
}

// SAFETY: it has only numbers, pointers and optional functions.
unsafe impl Entry for BackendEntry {
    const NAME: &str = "SeptumBackend";
    const MIN_SIZE_BYTES: usize = offset_of!(Self, free_graph) + size_of::<usize>();
}

// SAFETY: the header has all that it leads to stay as it is, and lets any thread call its functions.
unsafe impl Sync for BackendEntry {}
