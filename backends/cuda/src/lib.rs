//! The CUDA backend. The driver and NVRTC are loaded at run time, so a program with it builds and runs without them.
//!
//! Linking this crate registers the backend `cuda`.

mod compile;
mod context;
mod device;
mod event;
mod fence;
mod flags;
mod gate;
mod graph;
mod link;
mod memory;
mod nvrtc;
mod stream;

pub use device::CudaFactory;

fn lock<T>(mutex: &std::sync::Mutex<T>) -> std::sync::MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(std::sync::PoisonError::into_inner)
}
