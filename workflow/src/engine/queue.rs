//! Runs as futures, or with a callback.
//!
//! The engine's own worker threads do the runs, so polling a future does no work. Workers start
//! when runs are submitted, and end when none has come for a while, or the engine is gone.

use std::collections::VecDeque;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::Duration;
use std::{io, thread};

use futures::channel::oneshot;
use parking_lot::{Condvar, Mutex};
use septum_core::lang::abi::STACK_BYTES;
use septum_core::{Device, ErrorKind, Result, catch_panic};

use super::call::Call;
use super::error::EngineError;
use super::inner::EngineInner;
use super::outputs::Outputs;
use crate::catching;

/// How long a worker waits for another run before it ends.
const IDLE_TIMEOUT: Duration = Duration::from_millis(200);

/// The outputs of a run that was submitted. If it is dropped before the run starts, the run is
/// skipped.
#[derive(Debug)]
#[must_use = "a run that nobody waits for may be skipped"]
pub struct Submitted {
    reply: oneshot::Receiver<Result<Outputs>>,
    device: Device,
}

impl Future for Submitted {
    type Output = Result<Outputs>;

    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Self::Output> {
        match Pin::new(&mut self.reply).poll(cx) {
            Poll::Ready(Ok(outputs)) => Poll::Ready(outputs),
            Poll::Ready(Err(oneshot::Canceled)) => {
                Poll::Ready(Err(EngineError::WorkerEnded.into()))
            }
            Poll::Pending => {
                // The executor may block this thread next, and the run may need it.
                self.device.release_loop_thread();
                Poll::Pending
            }
        }
    }
}

/// The engine's end of the queue. Once it is dropped, the workers end when they are done.
pub(super) struct RunQueue {
    engine: Arc<EngineInner>,
    shared: Arc<Shared>,
}

struct Shared {
    max_workers: usize,
    state: Mutex<QueueState>,
    /// Wakes a worker: a run is queued, or the queue is closed.
    changed: Condvar,
}

#[derive(Default)]
struct QueueState {
    runs: VecDeque<QueuedRun>,
    /// Not zero while a run is queued.
    workers: usize,
    /// Those of them that wait for a run.
    idle_workers: usize,
    is_closed: bool,
}

struct QueuedRun {
    /// An idle worker does not keep the engine. It would close the device while the program exits.
    engine: Arc<EngineInner>,
    call: Call,
    reply: Reply,
}

/// Who gets the outputs of a run.
pub(super) enum Reply {
    Future(oneshot::Sender<Result<Outputs>>),
    Callback(Box<dyn FnOnce(Result<Outputs>) + Send>),
}

impl Reply {
    fn send(self, outputs: Result<Outputs>) {
        match self {
            // The future may have been dropped meanwhile, and then nobody wants the outputs.
            Self::Future(sender) => drop(sender.send(outputs)),
            // The worker has other runs to do, whatever a callback does.
            Self::Callback(callback) => drop(catch_panic(|| callback(outputs))),
        }
    }
}

impl RunQueue {
    pub fn new(engine: Arc<EngineInner>, max_workers: usize) -> Self {
        let shared = Arc::new(Shared {
            max_workers,
            state: Mutex::default(),
            changed: Condvar::new(),
        });
        Self { engine, shared }
    }

    pub fn submit(&self, call: Call) -> Submitted {
        let (sender, receiver) = oneshot::channel();
        self.push(call, Reply::Future(sender));
        Submitted {
            reply: receiver,
            device: self.engine.devices.main.clone(),
        }
    }

    pub fn push(&self, call: Call, reply: Reply) {
        let shared = &self.shared;
        // The lock is held until the run is queued, so that a new worker finds it.
        let mut state = shared.state.lock();
        let has_idle_worker = state.idle_workers > state.runs.len();
        if !has_idle_worker && state.workers < shared.max_workers {
            match shared.spawn_worker() {
                Ok(()) => state.workers += 1,
                // A worker that is there already will get to this run.
                Err(_) if state.workers > 0 => {}
                Err(source) => {
                    drop(state);
                    return reply.send(Err(EngineError::SpawnWorker { source }.into()));
                }
            }
        }
        state.runs.push_back(QueuedRun {
            engine: self.engine.clone(),
            call,
            reply,
        });
        drop(state);
        shared.changed.notify_one();
    }
}

impl Drop for RunQueue {
    fn drop(&mut self) {
        self.shared.state.lock().is_closed = true;
        self.shared.changed.notify_all();
    }
}

impl Shared {
    fn spawn_worker(self: &Arc<Self>) -> io::Result<()> {
        let queue = self.clone();
        thread::Builder::new()
            .name("septum engine".to_owned())
            .stack_size(STACK_BYTES)
            .spawn(move || queue.work())?;
        Ok(())
    }

    fn work(&self) {
        while let Some(run) = self.pop_or_retire() {
            let QueuedRun {
                engine,
                call,
                reply,
            } = run;
            if matches!(&reply, Reply::Future(sender) if sender.is_canceled()) {
                continue;
            }
            let outputs = catching(ErrorKind::Backend, "the run panicked", || call.run(&engine));
            // Whoever gets the reply may count on the input and its side tables being released.
            drop(call);
            drop(engine);
            reply.send(outputs);
        }
    }

    /// The next run. If there is none, the calling worker no longer counts, and must end.
    fn pop_or_retire(&self) -> Option<QueuedRun> {
        let mut state = self.state.lock();
        while state.runs.is_empty() && !state.is_closed {
            state.idle_workers += 1;
            let waited = self.changed.wait_for(&mut state, IDLE_TIMEOUT);
            state.idle_workers -= 1;
            if waited.timed_out() {
                break;
            }
        }

        let run = state.runs.pop_front();
        if run.is_none() {
            state.workers -= 1;
        }
        run
    }
}
