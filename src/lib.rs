//! Write a kernel once, and run it with the same bits on the CPU device, CUDA, HIP or OpenCL.
//!
//! ```
//! use septum::{Device, Grid, Module, Options, args};
//!
//! let device = Device::open(&Options::default())?;
//! device.register(Module::from_text("demo", "
//!     #include <septum.h>
//!     KERNEL(scale, IN(f32, x), OUT(f32, y, LEN(x)), VALUE(f32, factor)) {
//!         FOR_EACH(i, LEN(x)) y[i] = factor * x[i];
//!     }")?)?;
//!
//! let stream = device.stream("main")?;
//! let x = stream.upload("x", &[1.0_f32, 2.0, 3.0])?;
//! let y = stream.alloc::<f32>("y", x.len())?;
//! let scale = device.kernel("demo.scale")?;
//! stream.launch_safe(&scale, Grid::items(x.len()), args![&x, &y, 2.0_f32])?;
//! assert_eq!(stream.read(&y)?, [2.0, 4.0, 6.0]);
//! # Ok::<(), septum::Error>(())
//! ```
//!
//! - [`Device`], [`Stream`], [`Event`] and [`Buffer`] are the runtime. [`config`] fills [`Options`]
//!   from files.
//! - [`workflow`] runs chains of steps over tables, in memory or from files to files. [`formats`]
//!   reads and writes the files.
//! - [`sdk`] and [`primitives`] are for the authors of plugins, and [`backend`] and [`lang`] for
//!   those of backends.

#![forbid(unsafe_code)]

#[cfg(feature = "cli")]
pub mod cli;

#[cfg(feature = "check")]
pub use septum_check as check;
// Naming a crate links it, and linking it registers what it has.
#[cfg(feature = "clue")]
use septum_clue as _;
pub use septum_core::{
    Activity, ArenaUse, Arg, Buffer, BufferUse, Catalog, Cause, Completion, Constants, Counted,
    Device, Element, ElementInfo, Error, ErrorDetail, ErrorKind, Event, ExternalAllocator,
    ForeignArg, Frame, Gate, Graph, Grid, HostBuffer, HostRead, HostWrite, InConstant, InputScope,
    IoError, Kernel, Marker, MemoryReport, Module, Number, OnDevice, OnHost, Options, Origin,
    Place, Reservation, Result, Scalar, ScalarType, Stream, Uniform, args, backend, current_input,
    device_struct, lang, options, register_backend, timers, working_on,
};
#[cfg(feature = "cpu")]
use septum_cpu as _;
#[cfg(feature = "cuda")]
use septum_cuda as _;
#[cfg(feature = "hip")]
use septum_hip as _;
pub use septum_library_backend::export_backend;
#[cfg(feature = "opencl")]
use septum_opencl as _;
#[cfg(feature = "pixels")]
use septum_pixels as _;
use septum_tables as _;
#[cfg(feature = "tracker")]
use septum_tracker as _;
pub use {septum_config as config, septum_primitives as primitives, septum_workflow as workflow};

pub use septum_formats as formats;

/// What plugins are written against, and what a program finds and runs them with.
pub mod sdk {
    pub use septum_sdk::*;
    pub use septum_workflow::{Registry, Session, Toolkit};
}

/// Opens the device that `SEPTUM_CONFIG` and the other `SEPTUM_*` variables name, or else the CPU
/// device. It may be that of a library in `plugins`.
pub fn open_from_env() -> Result<Device> {
    let config = config::Layers::usual::<&str>(&[])?.build()?;
    sdk::Registry::configured(config.options())?;
    Device::open(config.options())
}

/// The manual's programs are tests too.
#[cfg(doctest)]
#[doc = include_str!("../docs/workflows.md")]
#[doc = include_str!("../docs/conditions.md")]
#[doc = include_str!("../docs/running.md")]
#[doc = include_str!("../docs/stages.md")]
#[doc = include_str!("../docs/file-formats.md")]
#[doc = include_str!("../docs/streams-and-memory.md")]
struct Manual;
