//! Runs as futures.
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
use septum_core::{Device, ErrorKind, Result};
use septum_sdk::{Parameters, Table};

use super::error::EngineError;
use super::inner::EngineInner;
use super::outputs::Outputs;
use super::prepared::Prepared;
use crate::{Schema, catching};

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
    shared: Arc<Shared>,
}

struct Shared {
    engine: Arc<EngineInner>,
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
    input: Table,
    parameters: Parameters,
    reply: oneshot::Sender<Result<Outputs>>,
}

impl RunQueue {
    pub fn new(engine: Arc<EngineInner>, max_workers: usize) -> Self {
        let shared = Arc::new(Shared {
            engine,
            max_workers,
            state: Mutex::default(),
            changed: Condvar::new(),
        });
        Self { shared }
    }

    pub fn submit(&self, input: Table, parameters: Parameters) -> Submitted {
        let shared = &self.shared;
        let (sender, receiver) = oneshot::channel();
        let submitted = Submitted {
            reply: receiver,
            device: shared.engine.devices.main.clone(),
        };

        // The lock is held until the run is queued, so that a new worker finds it.
        let mut state = shared.state.lock();
        let has_idle_worker = state.idle_workers > state.runs.len();
        if !has_idle_worker && state.workers < shared.max_workers {
            match shared.spawn_worker() {
                Ok(()) => state.workers += 1,
                // A worker that is there already will get to this run.
                Err(_) if state.workers > 0 => {}
                Err(source) => {
                    let _ = sender.send(Err(EngineError::SpawnWorker { source }.into()));
                    return submitted;
                }
            }
        }
        state.runs.push_back(QueuedRun {
            input,
            parameters,
            reply: sender,
        });
        drop(state);
        shared.changed.notify_one();
        submitted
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
            if run.reply.is_canceled() {
                continue;
            }
            let outputs = catching(ErrorKind::Backend, "the run panicked", || {
                let schema = Schema::of(&run.input);
                Prepared::new(&self.engine, &schema, &run.parameters)?.run(&run.input)
            });
            // The future may have been dropped meanwhile, and then nobody wants the outputs.
            let _ = run.reply.send(outputs);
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
