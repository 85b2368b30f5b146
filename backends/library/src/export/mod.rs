//! A Rust backend behind `SeptumBackend`. No panic gets out of it.
//!
//! The host keeps to the header: each handle is one that these functions gave and that is not yet
//! freed, and each pointer is valid. The `unsafe` blocks in this folder rest on that.

mod device;
mod event;
mod kernels;
mod stream;

use std::cell::RefCell;
use std::ffi::{CString, c_void};

use septum_core::backend::Factory;
use septum_core::{Error, ErrorKind, Module, Result, catch_panic};
use septum_sdk::abi::{OK, Status, c_string, leak, leak_str};

use crate::abi::{self, BackendEntry, Handle, Str};

/// The `SeptumBackend` of a factory.
pub fn export(factory: Box<dyn Factory>) -> *const c_void {
    let entry = leak(BackendEntry {
        size: size_of::<BackendEntry>(),
        name: leak_str(factory.name()),
        runs_cpp: runs_cpp(&*factory).into(),
        is_automatic: factory.is_automatic().into(),
        data: leak(factory).cast(),
        error: Some(error),

        devices: Some(device::devices),
        open: Some(device::open),
        close: Some(free::<device::Device>),
        allocate: Some(device::allocate),
        free: Some(device::free),
        locate: Some(device::locate),

        describe_compiler: Some(kernels::describe_compiler),
        arch: Some(kernels::arch),
        flags: Some(kernels::flags),
        identity: Some(kernels::identity),
        compile: Some(kernels::compile),
        link: Some(kernels::link),

        create_stream: Some(stream::create),
        adopt_stream: Some(stream::adopt),
        free_stream: Some(free::<stream::OwnedStream>),
        submit: Some(stream::submit),
        submit_timed: Some(stream::submit_timed),
        call: Some(stream::call),
        hold: Some(stream::hold),
        record: Some(stream::record),
        wait: Some(stream::wait),
        synchronize_stream: Some(stream::synchronize),
        native_stream: Some(stream::native),
        lend: Some(stream::lend),

        free_event: Some(free::<event::OwnedEvent>),
        is_complete: Some(event::is_complete),
        synchronize_event: Some(event::synchronize),
        when_complete: Some(event::when_complete),
        elapsed: Some(event::elapsed),
        native_event: Some(event::native),

        create_graph: Some(stream::create_graph),
        launch_graph: Some(stream::launch_graph),
        free_graph: Some(free::<stream::Graph>),
    });
    entry.cast()
}

fn runs_cpp(factory: &dyn Factory) -> bool {
    let sample = || {
        let source = septum_core::lang::Source::from_text("sample.cpp", "")?;
        Module::new("sample", septum_core::Origin::Text, source)
    };
    sample().is_ok_and(|module| factory.runs(&module))
}

thread_local! {
    static LAST_MESSAGE: RefCell<CString> = RefCell::default();
}

extern "C" fn error() -> Str {
    LAST_MESSAGE.with_borrow(|message| message.as_ptr())
}

/// Runs the backend's code, and keeps the message of its error or its panic.
fn status_of(call: impl FnOnce() -> Result<()>) -> Status {
    let error = match catch_panic(call) {
        Ok(Ok(())) => return OK,
        Ok(Err(error)) => error,
        Err(panic) => Error::new(ErrorKind::Backend, format!("the backend panicked: {panic}")),
    };
    LAST_MESSAGE.set(c_string(&error.to_string()));
    abi::status_of(error.kind())
}

/// A handle that owns `object`.
fn handle_of<T>(object: T) -> Handle {
    Handle(Box::into_raw(Box::new(object)).cast())
}

/// # Safety
///
/// `handle` owns a `T`, and is not freed while the result is in use.
unsafe fn object_of<'a, T>(handle: Handle) -> &'a T {
    // SAFETY: the caller's duty.
    unsafe { &*handle.0.cast() }
}

unsafe extern "C" fn free<T>(handle: Handle) {
    // SAFETY: the handle owns a `T`, and the host does not use it again.
    let object = unsafe { Box::from_raw(handle.0.cast::<T>()) };
    // There is nobody to report a panic to.
    let _ = catch_panic(|| drop(object));
}

/// Answers `native_stream` or `native_event`.
fn store_native(ask: impl FnOnce() -> Option<u64>, native: &mut u64) -> u32 {
    let answer = catch_panic(ask).ok().flatten();
    *native = answer.unwrap_or_default();
    answer.is_some().into()
}
