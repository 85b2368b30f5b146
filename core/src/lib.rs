//! The traits that a septum backend implements, and the checked API above them.
//!
//! Everything that can be checked is checked here, once for all backends: arguments, ranges, devices and the
//! ordering between streams. Arenas, error propagation and timers live here too.

pub mod backend;
mod device;
mod element;
mod error;
mod event;
mod fork;
mod kernel;
mod locks;
mod memory;
pub mod options;
mod order;
mod outer_loop;
mod state;
mod status;
mod stream;
#[doc(hidden)]
pub mod text;
pub mod timers;
mod wait;

pub use device::Device;
pub use element::{Element, ElementInfo, Number};
pub use error::{Cause, Error, ErrorKind, Result};
pub use event::{Completion, Event, Marker};
pub use kernel::{Arg, Catalog, Constants, Counted, Grid, Kernel, Module};
#[doc(hidden)]
pub use locks::lock;
pub use memory::{
    ArenaUse, Buffer, BufferUse, Frame, HostBuffer, HostRead, HostWrite, InConstant, MemoryReport,
    OnDevice, OnHost, Place, Uniform,
};
pub use options::Options;
pub use septum_lang as lang;
pub use septum_lang::{Scalar, ScalarType};
pub use stream::{Gate, Graph, Stream};

/// What the macros of this crate expand to. It is not part of the API.
#[doc(hidden)]
pub mod __private {
    pub use crate::element::{Declared, FieldType};
    pub use crate::error::panic_message;
    pub use crate::kernel::{LinkedModule, is_built_in};
    pub use {bytemuck, inventory};
}
