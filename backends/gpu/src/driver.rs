//! The table of driver functions. CUDA's and HIP's take the same arguments, under other names.

use std::ffi::{c_char, c_int, c_uint, c_void};

use crate::error::Failure;
use crate::handle::{
    EventHandle, ExecutableHandle, FunctionHandle, GraphHandle, ModuleHandle, NodeHandle,
    StreamHandle,
};
use crate::library::{LibraryError, VendorLibrary};

/// What a driver's function returns: a `CUresult` or a `hipError_t`.
pub type Code = c_uint;

// Both vendors have these values.
pub(crate) const OUT_OF_MEMORY: Code = 2;
pub(crate) const NO_DEVICE: Code = 100;
pub(crate) const NOT_READY: Code = 600;
pub(crate) const HOST_MEMORY_MAPPED: c_uint = 2;
pub(crate) const STREAM_NON_BLOCKING: c_uint = 1;
pub(crate) const EVENT_BLOCKING_SYNC: c_uint = 1;
pub(crate) const EVENT_DISABLE_TIMING: c_uint = 2;
pub(crate) const FUNCTION_MAX_THREADS_PER_BLOCK: c_int = 0;

/// Whose interface a driver has.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Vendor {
    /// NVIDIA's driver API.
    Cuda,
    /// AMD's HIP runtime.
    Hip,
}

impl Vendor {
    /// What messages call it.
    pub fn name(self) -> &'static str {
        match self {
            Self::Cuda => "CUDA",
            Self::Hip => "HIP",
        }
    }
}

pub(crate) type HostFunction = unsafe extern "C" fn(data: *mut c_void);

/// A loaded driver.
pub struct Driver {
    pub(crate) vendor: Vendor,
    common: CommonFunctions,
    pub(crate) cuda_only: Option<CudaFunctions>,
}

/// What HIP lacks, marks as beta, or does in a way that cannot be used here.
pub(crate) struct CudaFunctions {
    pub write_value: unsafe extern "C" fn(StreamHandle, at: u64, value: u32, flags: c_uint) -> Code,
    pub wait_value: unsafe extern "C" fn(StreamHandle, at: u64, value: u32, flags: c_uint) -> Code,
    pub fill_rows: unsafe extern "C" fn(
        to: u64,
        pitch_bytes: usize,
        word: u32,
        width: usize,
        height: usize,
        StreamHandle,
    ) -> Code,

    pub begin_capture: unsafe extern "C" fn(StreamHandle, mode: c_int) -> Code,
    pub end_capture: unsafe extern "C" fn(StreamHandle, &mut GraphHandle) -> Code,
    pub update_dependencies:
        unsafe extern "C" fn(StreamHandle, *mut NodeHandle, count: usize, flags: c_uint) -> Code,
    pub capture_info: unsafe extern "C" fn(
        StreamHandle,
        status: &mut c_int,
        id: &mut u64,
        graph: &mut GraphHandle,
        dependencies: &mut *const NodeHandle,
        count: &mut usize,
    ) -> Code,
    pub instantiate: unsafe extern "C" fn(&mut ExecutableHandle, GraphHandle, flags: u64) -> Code,
    pub destroy_graph: unsafe extern "C" fn(GraphHandle) -> Code,
    pub launch_graph: unsafe extern "C" fn(ExecutableHandle, StreamHandle) -> Code,
    pub destroy_executable: unsafe extern "C" fn(ExecutableHandle) -> Code,
}

impl Driver {
    /// Looks up the functions. The driver is not started yet.
    ///
    /// # Safety
    ///
    /// `library` has this vendor's interface.
    pub unsafe fn load(vendor: Vendor, library: &VendorLibrary) -> Result<Self, LibraryError> {
        // SAFETY: each function has the type that the vendor's header gives it.
        unsafe {
            let cuda_only = match vendor {
                Vendor::Cuda => Some(CudaFunctions {
                    write_value: library.function("cuStreamWriteValue32_v2")?,
                    wait_value: library.function("cuStreamWaitValue32_v2")?,
                    fill_rows: library.function("cuMemsetD2D32Async")?,
                    begin_capture: library.function("cuStreamBeginCapture_v2")?,
                    end_capture: library.function("cuStreamEndCapture")?,
                    update_dependencies: library.function("cuStreamUpdateCaptureDependencies")?,
                    capture_info: library.function("cuStreamGetCaptureInfo_v2")?,
                    instantiate: library.function("cuGraphInstantiateWithFlags")?,
                    destroy_graph: library.function("cuGraphDestroy")?,
                    launch_graph: library.function("cuGraphLaunch")?,
                    destroy_executable: library.function("cuGraphExecDestroy")?,
                }),
                Vendor::Hip => None,
            };
            Ok(Self {
                vendor,
                common: CommonFunctions::load(vendor, library)?,
                cuda_only,
            })
        }
    }

    /// The outcome of a call that returned `code`.
    #[inline]
    pub fn outcome(&'static self, code: Code) -> Result<(), Failure> {
        match code {
            0 => Ok(()),
            _ => Err(Failure { driver: self, code }),
        }
    }
}

/// Declares the table, and for each function a method of [`Driver`] that gives its outcome.
macro_rules! common_functions {
    ($($cuda:ident | $hip:ident => fn $name:ident($($argument:ident: $ty:ty),* $(,)?);)*) => {
        struct CommonFunctions {
            $($name: unsafe extern "C" fn($($ty),*) -> Code,)*
        }

        impl CommonFunctions {
            unsafe fn load(vendor: Vendor, library: &VendorLibrary) -> Result<Self, LibraryError> {
                let pick = |cuda, hip| if vendor == Vendor::Cuda { cuda } else { hip };
                // SAFETY: each function has the type that both vendors' headers give it.
                unsafe {
                    Ok(Self {
                        $($name: library.function(pick(stringify!($cuda), stringify!($hip)))?,)*
                    })
                }
            }
        }

        #[allow(clippy::too_many_arguments, reason = "they are the driver's")]
        impl Driver {$(
            #[inline]
            pub(crate) unsafe fn $name(&'static self, $($argument: $ty),*) -> Result<(), Failure> {
                // SAFETY: the caller keeps to the vendor's manual.
                self.outcome(unsafe { (self.common.$name)($($argument),*) })
            }
        )*}
    };
}

common_functions! {
    cuGetErrorString | hipDrvGetErrorString => fn describe_error(code: Code, text: &mut *const c_char);

    cuDeviceGetCount | hipGetDeviceCount => fn count_devices(count: &mut c_int);
    cuDeviceGet | hipDeviceGet => fn get_device(device: &mut c_int, index: c_int);
    cuDeviceGetName | hipDeviceGetName => fn device_name(name: *mut c_char, room: c_int, device: c_int);
    cuDeviceTotalMem_v2 | hipDeviceTotalMem => fn device_memory(size_bytes: &mut usize, device: c_int);
    cuCtxSynchronize | hipDeviceSynchronize => fn synchronize_context();

    cuMemAlloc_v2 | hipMalloc => fn allocate(address: &mut u64, size_bytes: usize);
    cuMemFree_v2 | hipFree => fn free(address: u64);
    cuMemHostAlloc | hipHostMalloc => fn allocate_host(address: &mut u64, size_bytes: usize, flags: c_uint);
    cuMemFreeHost | hipHostFree => fn free_host(address: u64);

    cuMemcpyHtoDAsync_v2 | hipMemcpyHtoDAsync =>
        fn upload(to: u64, from: u64, size_bytes: usize, stream: StreamHandle);
    cuMemcpyDtoHAsync_v2 | hipMemcpyDtoHAsync =>
        fn download(to: u64, from: u64, size_bytes: usize, stream: StreamHandle);
    cuMemcpyDtoDAsync_v2 | hipMemcpyDtoDAsync =>
        fn copy(to: u64, from: u64, size_bytes: usize, stream: StreamHandle);
    cuMemsetD8Async | hipMemsetD8Async => fn fill_8(to: u64, value: u8, count: usize, stream: StreamHandle);
    cuMemsetD16Async | hipMemsetD16Async => fn fill_16(to: u64, value: u16, count: usize, stream: StreamHandle);
    cuMemsetD32Async | hipMemsetD32Async => fn fill_32(to: u64, value: u32, count: usize, stream: StreamHandle);

    cuStreamCreate | hipStreamCreateWithFlags => fn create_stream(stream: &mut StreamHandle, flags: c_uint);
    cuStreamDestroy_v2 | hipStreamDestroy => fn destroy_stream(stream: StreamHandle);
    cuStreamQuery | hipStreamQuery => fn query_stream(stream: StreamHandle);
    cuStreamWaitEvent | hipStreamWaitEvent =>
        fn wait_for_event(stream: StreamHandle, event: EventHandle, flags: c_uint);
    cuLaunchHostFunc | hipLaunchHostFunc =>
        fn launch_host_function(stream: StreamHandle, function: HostFunction, data: *mut c_void);

    cuEventCreate | hipEventCreateWithFlags => fn create_event(event: &mut EventHandle, flags: c_uint);
    cuEventDestroy_v2 | hipEventDestroy => fn destroy_event(event: EventHandle);
    cuEventRecord | hipEventRecord => fn record_event(event: EventHandle, stream: StreamHandle);
    cuEventQuery | hipEventQuery => fn query_event(event: EventHandle);
    cuEventSynchronize | hipEventSynchronize => fn synchronize_event(event: EventHandle);
    cuEventElapsedTime | hipEventElapsedTime =>
        fn elapsed_time(millis: &mut f32, start: EventHandle, end: EventHandle);

    cuModuleLoadData | hipModuleLoadData => fn load_module(module: &mut ModuleHandle, code: *const u8);
    cuModuleUnload | hipModuleUnload => fn unload_module(module: ModuleHandle);
    cuModuleGetFunction | hipModuleGetFunction =>
        fn find_function(function: &mut FunctionHandle, module: ModuleHandle, name: *const c_char);
    cuFuncGetAttribute | hipFuncGetAttribute =>
        fn function_attribute(value: &mut c_int, attribute: c_int, function: FunctionHandle);
    cuLaunchKernel | hipModuleLaunchKernel => fn launch(
        function: FunctionHandle,
        blocks_x: c_uint,
        blocks_y: c_uint,
        blocks_z: c_uint,
        threads_x: c_uint,
        threads_y: c_uint,
        threads_z: c_uint,
        dynamic_shared_bytes: c_uint,
        stream: StreamHandle,
        parameters: *mut *mut c_void,
        extra: *mut *mut c_void,
    );
}
