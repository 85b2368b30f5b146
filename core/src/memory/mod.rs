//! Buffers, and the arenas that they come from.

mod allocate;
mod arena;
mod blocks;
mod buffer;
mod frame;
mod host;
mod report;

pub(crate) use blocks::Memory;
pub(crate) use buffer::View;
pub use buffer::{Buffer, HostBuffer, InConstant, OnDevice, OnHost, Place, Uniform};
pub use frame::Frame;
pub use host::{HostRead, HostWrite};
pub use report::{ArenaUse, BufferUse, MemoryReport};
