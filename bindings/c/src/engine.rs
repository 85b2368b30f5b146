//! Opens an engine, and runs events on it.

use std::cell::Cell;
use std::ffi::{CString, OsStr, c_char, c_void};
use std::os::unix::ffi::OsStrExt;
use std::ptr;
use std::sync::Arc;

use parking_lot::{Condvar, Mutex};
use septum::config::Layers;
use septum::workflow::{Engine, Outputs, Registry, Workflow};
use septum::{Device, Result, Stream};

use crate::arguments::{c_string, free, hand_over, required, text};
use crate::error::CallError;
use crate::event::{Loans, SeptumEvent};
use crate::result::SeptumResult;
use crate::status::{SeptumStatus, status_of, to_c_string};

/// A workflow on a device. Any number of threads may use it at once.
pub struct SeptumEngine {
    engine: Engine,
    backend: CString,
    /// For the caller's own work, once it has asked for one.
    stream: Mutex<Option<Stream>>,
    pending: Arc<PendingCallbacks>,
}

/// Is told how a submitted run has ended. With the status 0 it owns `result`. Otherwise `result` is
/// NULL, and `septum_last_error` has the message.
///
/// It is called on one of septum's threads, which starts no other run meanwhile. It may call septum,
/// and must not throw.
pub type SeptumCallback = Option<
    unsafe extern "C" fn(user: *mut c_void, status: SeptumStatus, result: *mut SeptumResult),
>;

/// Counts the submitted runs whose callbacks have not returned.
#[derive(Default)]
struct PendingCallbacks {
    count: Mutex<usize>,
    none_left: Condvar,
}

thread_local! {
    static IS_IN_CALLBACK: Cell<bool> = const { Cell::new(false) };
}

/// All that the end of a submitted run needs.
struct Completion {
    callback: unsafe extern "C" fn(*mut c_void, SeptumStatus, *mut SeptumResult),
    user: *mut c_void,
    device: Device,
    loans: Loans,
    pending: Arc<PendingCallbacks>,
}

// SAFETY: `user` is only handed back to the callback, which expects any thread.
unsafe impl Send for Completion {}

impl Completion {
    fn report(self, outputs: Result<Outputs>) {
        let mut result = ptr::null_mut();
        let make_result = || SeptumResult::new(&outputs?, self.device, self.loans);
        let status = status_of(|| hand_over(Some(&mut result), "result", make_result));

        let was_in_callback = IS_IN_CALLBACK.replace(true);
        // SAFETY: the caller of `septum_submit` gave this function for this pointer.
        unsafe { (self.callback)(self.user, status, result) };
        IS_IN_CALLBACK.set(was_in_callback);

        let mut count = self.pending.count.lock();
        *count -= 1;
        if *count == 0 {
            self.pending.none_left.notify_all();
        }
    }
}

impl Drop for SeptumEngine {
    fn drop(&mut self) {
        // A callback would wait for itself.
        if !IS_IN_CALLBACK.get() {
            let mut count = self.pending.count.lock();
            self.pending
                .none_left
                .wait_while(&mut count, |count| *count > 0);
        }
    }
}

/// Opens a device, and makes an engine on it.
///
/// `workflow` is a built-in workflow's name, or a file's path. `config` is a configuration as TOML, or
/// NULL. It goes on top of `SEPTUM_CONFIG` and the other `SEPTUM_*` variables.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn septum_engine_open(
    workflow: *const c_char,
    config: *const c_char,
    engine: Option<&mut *mut SeptumEngine>,
) -> SeptumStatus {
    let open = || {
        // SAFETY: the caller passes a string or null.
        let name = OsStr::from_bytes(unsafe { c_string(workflow, "workflow") }?.to_bytes());
        let mut layers = Layers::usual::<&str>(&[])?;
        if !config.is_null() {
            // SAFETY: the caller passes a string.
            layers = layers.text("config", unsafe { text(config, "config") }?)?;
        }
        let config = layers.build()?;

        let workflow = Workflow::find(name, &Registry::configured(config.options())?)?;
        let device = Device::open(config.options())?;
        Ok(SeptumEngine {
            engine: Engine::new(&workflow, &device)?,
            backend: to_c_string(&device.info().backend),
            stream: Mutex::default(),
            pending: Arc::default(),
        })
    };
    status_of(|| hand_over(engine, "engine", open))
}

/// The name of the backend that the engine has opened, such as "cuda". It lives as long as the engine.
#[unsafe(no_mangle)]
pub extern "C" fn septum_engine_backend(engine: Option<&SeptumEngine>) -> *const c_char {
    engine.map_or(ptr::null(), |engine| engine.backend.as_ptr())
}

/// Gives a `cudaStream_t` or a `cl_command_queue` of the engine's device for the caller's own work. It
/// lives as long as the engine. On OpenCL, its context is the one in which to make buffers and queues.
#[unsafe(no_mangle)]
pub extern "C" fn septum_engine_stream(
    engine: Option<&SeptumEngine>,
    stream: Option<&mut u64>,
) -> SeptumStatus {
    status_of(|| {
        let engine = required(engine, "engine")?;
        let device = engine.engine.device();
        let mut own = engine.stream.lock();
        if own.is_none() {
            *own = Some(device.stream("caller")?);
        }
        // SAFETY: the engine keeps the stream, and no command of septum's is ever on it.
        let native = own.as_ref().and_then(|own| unsafe { own.native() });
        *required(stream, "stream")? = native.ok_or_else(|| CallError::NoNativeStream {
            backend: device.info().backend.clone(),
        })?;
        Ok(())
    })
}

/// Runs an event, and waits for its result.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn septum_run(
    engine: Option<&SeptumEngine>,
    event: Option<&SeptumEvent>,
    result: Option<&mut *mut SeptumResult>,
) -> SeptumStatus {
    let run = || {
        let engine = &required(engine, "engine")?.engine;
        let device = engine.device();
        // SAFETY: the caller keeps what it has lent to the event until this returns.
        let (call, loans) = unsafe { required(event, "event")?.to_call(device) }?;
        SeptumResult::new(&engine.call(&call)?, device.clone(), loans)
    };
    status_of(|| hand_over(result, "result", run))
}

/// Queues a run of the event as it is now, and returns at once. Runs start in order, and the
/// configuration's `in_flight` are at work at once. If this gives 0, `callback` is called exactly once.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn septum_submit(
    engine: Option<&SeptumEngine>,
    event: Option<&SeptumEvent>,
    callback: SeptumCallback,
    user: *mut c_void,
) -> SeptumStatus {
    status_of(|| {
        let handle = required(engine, "engine")?;
        let callback = required(callback, "callback")?;
        // The callback may free the handle before this call has returned.
        let engine = handle.engine.clone();
        // SAFETY: the caller keeps what it has lent to the event until the callback is called.
        let (call, loans) = unsafe { required(event, "event")?.to_call(engine.device()) }?;

        *handle.pending.count.lock() += 1;
        let completion = Completion {
            callback,
            user,
            device: engine.device().clone(),
            loans,
            pending: handle.pending.clone(),
        };
        engine.submit_with(call, |outputs| completion.report(outputs));
        Ok(())
    })
}

/// Waits for the callbacks of the runs that were submitted, unless it is called from a callback, and
/// frees the engine. Its results stay valid.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn septum_engine_free(engine: *mut SeptumEngine) {
    // SAFETY: the caller passes a live handle or null.
    unsafe { free(engine) }
}
