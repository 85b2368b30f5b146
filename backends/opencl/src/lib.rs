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

pub use device::OpenClFactory;

fn lock<T>(mutex: &std::sync::Mutex<T>) -> std::sync::MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(std::sync::PoisonError::into_inner)
}
