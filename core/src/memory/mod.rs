//! Buffers, and the arenas that they come from.
//!
//! An *arena* takes large *slabs* from the backend, and hands them out as *blocks*. A block is the
//! memory of one buffer, which its clones and slices share.

mod allocate;
mod allocator;
mod arena;
mod block;
mod buffer;
mod copy_threads;
mod error;
mod frame;
mod host;
mod import;
mod report;
mod request;
mod reservation;
mod slabs;
mod view;

pub(crate) use allocator::Allocator;
pub use buffer::{Buffer, HostBuffer, InConstant, OnDevice, OnHost, Place, Uniform};
pub(crate) use copy_threads::CopyThreads;
pub use error::{AllocError, MemoryLimit, OutOfMemory, RangeError};
pub use frame::Frame;
pub use host::{HostRead, HostWrite};
pub(crate) use import::Owner;
pub use report::{ArenaUse, BufferUse, MemoryReport};
pub use reservation::Reservation;
pub use slabs::ExternalAllocator;
pub(crate) use slabs::SlabSource;
pub(crate) use view::BufferView;
