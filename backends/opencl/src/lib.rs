//! The OpenCL backend, for OpenCL 1.2 and later. The library is loaded at run time.
//!
//! Linking this crate registers the backend `opencl`.

mod compile;
mod context;
mod device;
mod event;
mod link;
mod memory;
mod stream;

use septum_core::lock;
