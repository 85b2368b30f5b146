//! Runs septum's work without the GIL, and so that Ctrl-C interrupts it.
//!
//! Python handles signals on its main thread, and only when that asks. So the main thread hands its
//! work to a helper, and asks while it waits. Any other thread does its work itself.

use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::sync::{Once, OnceLock};
use std::time::{Duration, Instant};
use std::{process, thread};

use parking_lot::Mutex;
use pyo3::prelude::*;
use septum::lang::abi::STACK_BYTES;
use septum::{Error, ErrorKind};

use crate::devices::SharedDevice;
use crate::error::{CallError, Result};

const SIGNAL_INTERVAL: Duration = Duration::from_millis(20);
/// Waking a thread can take as long as a small run, so both sides poll for a while first. The helper
/// does so for as long as Python takes between two calls in a loop.
const HELPER_POLL_TIME: Duration = Duration::from_micros(200);
/// The main thread soon leaves its core to a CPU device. A GPU does not need it.
const CPU_POLL_TIME: Duration = Duration::from_micros(30);
const GPU_POLL_TIME: Duration = Duration::from_millis(2);

type Job = Box<dyn FnOnce() + Send>;

/// The helper, while it has no job. One whose job was interrupted is not used again.
static IDLE_HELPER: Mutex<Option<Sender<Job>>> = Mutex::new(None);
/// The process that first used septum.
static PROCESS_ID: OnceLock<u32> = OnceLock::new();

/// A forked child has none of the threads, and may have locks that they held.
pub fn check_not_forked() -> Result<(), CallError> {
    let own = process::id();
    if *PROCESS_ID.get_or_init(|| own) != own {
        return Err(CallError::Forked);
    }
    Ok(())
}

/// Does `work`, which uses `device` if there is one. After Ctrl-C it goes on in the background until
/// it notices, and so it owns all that it needs.
pub fn interruptible<T: Send + 'static>(
    py: Python<'_>,
    device: Option<&SharedDevice>,
    work: impl FnOnce() -> septum::Result<T> + Send + 'static,
) -> Result<T> {
    let call = device.map(SharedDevice::begin_call);
    let work = || {
        septum_core::catch_panic(work).unwrap_or_else(|panic| {
            let message = format!("septum has a bug: {}", panic.message);
            Err(Error::new(ErrorKind::Backend, message))
        })
    };
    if !is_main_thread() {
        return Ok(py.detach(work)?);
    }

    let idle = IDLE_HELPER.lock().take();
    let helper = idle.map_or_else(spawn_helper, Ok)?;
    let (sender, mut reply) = mpsc::sync_channel(1);
    // If the helper has ended, the job is dropped, and the reply tells.
    let _ = helper.send(Box::new(move || drop(sender.send(work()))));

    let is_on_gpu = device.is_some_and(|shared| shared.device.info().is_accelerator);
    let mut poll_time = if is_on_gpu {
        GPU_POLL_TIME
    } else {
        CPU_POLL_TIME
    };
    loop {
        let reply = &mut reply;
        let wait =
            move || poll(reply, poll_time).map_or_else(|| reply.recv_timeout(SIGNAL_INTERVAL), Ok);
        match py.detach(wait) {
            Ok(outcome) => {
                *IDLE_HELPER.lock() = Some(helper);
                return Ok(outcome?);
            }
            Err(RecvTimeoutError::Timeout) => poll_time = Duration::ZERO,
            Err(RecvTimeoutError::Disconnected) => {
                return Err(Error::new(ErrorKind::Backend, "septum's thread has ended").into());
            }
        }

        if let Err(interrupt) = py.check_signals() {
            if let Some(call) = call {
                call.abandon();
            }
            stop_compilers_at_exit(py);
            return Err(interrupt.into());
        }
    }
}

fn is_main_thread() -> bool {
    // SAFETY: this only asks for the thread's number.
    let thread_id = unsafe { libc::syscall(libc::SYS_gettid) };
    u32::try_from(thread_id) == Ok(process::id())
}

fn spawn_helper() -> septum::Result<Sender<Job>> {
    let (sender, jobs) = mpsc::channel::<Job>();
    let work = move || {
        while let Some(job) = poll(&jobs, HELPER_POLL_TIME).or_else(|| jobs.recv().ok()) {
            job();
        }
    };
    thread::Builder::new()
        .name("septum python".to_owned())
        .stack_size(STACK_BYTES)
        .spawn(work)
        .map_err(|cause| {
            let message = format!("cannot start a thread: {cause}");
            Error::new(ErrorKind::Unavailable, message)
        })?;
    Ok(sender)
}

fn poll<T>(receiver: &Receiver<T>, limit: Duration) -> Option<T> {
    let start = Instant::now();
    loop {
        let message = receiver.try_recv().ok();
        if message.is_some() || start.elapsed() >= limit {
            return message;
        }
        thread::yield_now();
    }
}

/// Ctrl-C does not reach a compiler, which would outlive the process and leave its files.
fn stop_compilers_at_exit(py: Python<'_>) {
    #[pyfunction]
    fn stop_compilers() {
        if check_not_forked().is_ok() {
            septum_cpu::stop_compilers();
        }
    }

    static REGISTER: Once = Once::new();
    REGISTER.call_once(|| {
        // The interrupt matters more than a failure here.
        let _ = wrap_pyfunction!(stop_compilers, py)
            .and_then(|stop| py.import("atexit")?.call_method1("register", (stop,)));
    });
}
