//! The traits that a septum backend implements, and the checked API above them.
//!
//! Everything that can be checked is checked here, once for all backends: arguments, ranges,
//! devices and the ordering between streams. Arenas, error propagation and timers live here too.

mod activity;
pub mod backend;
mod device;
mod element;
mod error;
mod event;
mod kernel;
mod marker;
mod memory;
mod names;
pub mod options;
mod order;
mod status;
mod stream;
pub mod timers;

pub use activity::{Activity, InputScope, current_input, working_on};
pub use device::Device;
pub use element::{Element, ElementInfo, Number};
pub use error::{Cause, Error, ErrorDetail, ErrorKind, IoError, Panic, Result, catch_panic};
pub use event::{Completion, Event};
pub use kernel::{
    Arg, ArgumentError, ArgumentType, Catalog, Constants, Counted, ForeignArg, Grid, Kernel,
    LaunchError, LimitError, LoadError, Module, Origin, Prebuilt, Resource,
};
pub use marker::Marker;
pub use memory::{
    AllocError, ArenaUse, Buffer, BufferUse, ExternalAllocator, Frame, HostBuffer, HostRead,
    HostWrite, InConstant, MemoryLimit, MemoryReport, OnDevice, OnHost, OutOfMemory, Place,
    RangeError, Reservation, Uniform,
};
pub use options::Options;
pub use septum_lang as lang;
pub use septum_lang::{Scalar, ScalarType};
pub use stream::{ConflictingAccess, Gate, Graph, MissingOrder, Stream};

/// What the macros of this crate expand to. It is not part of the API.
#[doc(hidden)]
pub mod __private {
    pub use crate::element::{Declared, FieldType};
    pub use crate::kernel::LinkedModule;
    pub use {bytemuck, inventory};
}
