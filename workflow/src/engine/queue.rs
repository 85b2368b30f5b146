//! Runs as futures. The engine's own threads do the work, so polling does none, and they end when none is left.

use std::collections::VecDeque;
use std::pin::Pin;
use std::sync::Mutex;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::task::{Context, Poll};

use futures::channel::oneshot;
use septum_core::{Error, ErrorKind, Result};
use septum_sdk::{Parameters, Table};

use super::{Engine, Outputs, lock};
use crate::catching;

pub(super) struct Queue {
    most_workers: usize,
    state: Mutex<State>,
    streams_made: AtomicUsize,
}

#[derive(Default)]
struct State {
    jobs: VecDeque<Job>,
    /// Not zero while there is a job.
    workers: usize,
}

struct Job {
    input: Table,
    parameters: Parameters,
    reply: oneshot::Sender<Result<Outputs>>,
}

/// The outputs of a run that was submitted. If it is dropped before the run starts, the run is skipped.
#[derive(Debug)]
#[must_use = "a run that nobody waits for may be skipped"]
pub struct Submitted(oneshot::Receiver<Result<Outputs>>);

impl Future for Submitted {
    type Output = Result<Outputs>;

    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Self::Output> {
        let lost = |_| {
            Err(Error::new(
                ErrorKind::Backend,
                "the engine's thread ended before the run did",
            ))
        };
        Pin::new(&mut self.0)
            .poll(cx)
            .map(|reply| reply.unwrap_or_else(lost))
    }
}

impl Queue {
    pub fn new(most_workers: usize) -> Self {
        Self {
            most_workers,
            state: Mutex::default(),
            streams_made: AtomicUsize::new(0),
        }
    }

    /// A name that no other stream of the engine has, so that each gets its own lane in a trace.
    pub fn stream_name(&self) -> String {
        format!("workflow {}", self.streams_made.fetch_add(1, Relaxed))
    }

    fn next_job(&self) -> Option<Job> {
        let mut state = lock(&self.state);
        let job = state.jobs.pop_front();
        state.workers -= usize::from(job.is_none());
        job
    }
}

impl Engine {
    /// Queues a run, and returns at once. Runs start in order, as [`in_flight`](super::EngineBuilder::in_flight) allows.
    pub fn submit(&self, input: Table, parameters: Parameters) -> Submitted {
        let (reply, receiver) = oneshot::channel();
        let mut state = lock(&self.0.queue.state);
        if state.workers < self.0.queue.most_workers {
            let engine = self.clone();
            match std::thread::Builder::new()
                .name("septum engine".to_owned())
                .stack_size(septum_core::lang::abi::STACK_BYTES)
                .spawn(move || engine.work())
            {
                Ok(_) => state.workers += 1,
                Err(_) if state.workers > 0 => {}
                Err(cause) => {
                    let _ = reply.send(Err(Error::new(
                        ErrorKind::Unavailable,
                        format!("cannot start a thread: {cause}"),
                    )));
                    return Submitted(receiver);
                }
            }
        }
        state.jobs.push_back(Job {
            input,
            parameters,
            reply,
        });
        Submitted(receiver)
    }

    fn work(&self) {
        while let Some(Job {
            input,
            parameters,
            reply,
        }) = self.0.queue.next_job()
        {
            if !reply.is_canceled() {
                // The future may have been dropped meanwhile, and then nobody wants the outputs.
                let _ = reply.send(catching(ErrorKind::Backend, "the run panicked", || {
                    self.run(&input, &parameters)
                }));
            }
        }
    }
}
