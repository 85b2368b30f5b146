//! Events, and the thread that wakes their futures.
//!
//! A host function cannot do the waking, since the driver skips it after a fault. So a stream that has waiting futures
//! has a thread, which blocks on that stream's events from the oldest on.

use std::collections::VecDeque;
use std::sync::{Arc, Condvar, Mutex, PoisonError, Weak};
use std::time::{Duration, Instant};

use cudarc::driver::result;
use cudarc::driver::sys::{self, CUevent_flags, CUresult};
use futures::channel::oneshot;
use septum_core::backend::{Event, Timing, async_trait};
use septum_core::{Error, ErrorKind, Result};

use crate::context::{Check, Context, Handle};
use crate::lock;

/// How long a wait asks the driver over and over before it sleeps. Waking from sleep takes tens of microseconds.
pub(crate) const SPIN: Duration = Duration::from_millis(2);
/// How long the thread stays for the next future.
const LINGER: Duration = Duration::from_millis(200);

/// Events that nobody holds, untimed and timed. Creating or destroying one holds up the calls of every other thread.
#[derive(Default)]
pub(crate) struct Spares([Vec<Handle<sys::CUevent_st>>; 2]);

impl Spares {
    /// The context is bound.
    pub fn destroy(&mut self) {
        for handle in self.0.iter_mut().flat_map(|spares| spares.drain(..)) {
            // SAFETY: the event is ours. If it is pending, the driver releases it on completion.
            let _ = unsafe { result::event::destroy(handle.0) };
        }
    }
}

struct Raw {
    handle: Handle<sys::CUevent_st>,
    is_timed: bool,
    context: Arc<Context>,
}

impl Raw {
    /// The context is bound. A wait that was queued for a spare keeps to the record that it had then.
    fn new(context: &Arc<Context>, timing: Timing) -> Result<Self> {
        let is_timed = timing == Timing::On;
        let spare = lock(&context.events).0[usize::from(is_timed)].pop();
        let mut handle = spare.unwrap_or(Handle(std::ptr::null_mut()));
        if handle.0.is_null() {
            let untimed = if is_timed {
                0
            } else {
                CUevent_flags::CU_EVENT_DISABLE_TIMING as u32
            };
            // SAFETY: the context is bound, and `handle` is there to be written.
            unsafe {
                sys::cuEventCreate(
                    &mut handle.0,
                    CUevent_flags::CU_EVENT_BLOCKING_SYNC as u32 | untimed,
                )
            }
            .check("create an event")?;
        }
        Ok(Self {
            handle,
            is_timed,
            context: context.clone(),
        })
    }

    fn is_complete(&self) -> Result<bool> {
        self.context.bind()?;
        // SAFETY: the event lives as long as `self`.
        match unsafe { sys::cuEventQuery(self.handle.0) } {
            CUresult::CUDA_ERROR_NOT_READY => Ok(false),
            status => status.check("query an event").map(|()| true),
        }
    }

    fn sleep_until_complete(&self) -> Result<()> {
        self.context.bind()?;
        // SAFETY: the event lives as long as `self`.
        unsafe { result::event::synchronize(self.handle.0) }.check("wait for an event")
    }
}

impl Drop for Raw {
    fn drop(&mut self) {
        lock(&self.context.events).0[usize::from(self.is_timed)].push(Handle(self.handle.0));
    }
}

#[derive(Default)]
struct Watched {
    recorded: u64,
    /// The events that someone may yet wait for, oldest first, with their numbers.
    events: VecDeque<(u64, Weak<Raw>)>,
    futures: Vec<(u64, oneshot::Sender<Result<()>>)>,
    has_thread: bool,
}

/// The events of one stream.
#[derive(Default)]
pub(crate) struct Watcher {
    watched: Mutex<Watched>,
    more: Condvar,
}

impl Watcher {
    /// Records an event on `stream`, which is this watcher's.
    pub fn record(
        self: &Arc<Self>,
        context: &Arc<Context>,
        stream: sys::CUstream,
        timing: Timing,
    ) -> Result<CudaEvent> {
        context.bind()?;
        let raw = Arc::new(Raw::new(context, timing)?);
        // SAFETY: both are alive and of this context.
        unsafe { result::event::record(raw.handle.0, stream) }.check("record an event")?;

        let mut watched = lock(&self.watched);
        if watched.events.len() == watched.events.capacity() {
            watched.events.retain(|(_, event)| event.strong_count() > 0);
        }
        watched.recorded += 1;
        let number = watched.recorded;
        watched.events.push_back((number, Arc::downgrade(&raw)));
        Ok(CudaEvent {
            raw,
            number,
            watcher: self.clone(),
        })
    }

    fn notify(self: &Arc<Self>, number: u64, sender: oneshot::Sender<Result<()>>) -> Result<()> {
        let mut watched = lock(&self.watched);
        if !watched.has_thread {
            let watcher = self.clone();
            let thread = std::thread::Builder::new()
                .name("septum-cuda".into())
                .spawn(move || watcher.run());
            thread.map_err(|cause| {
                Error::new(
                    ErrorKind::Unavailable,
                    format!("cannot start a thread to wait for the GPU: {cause}"),
                )
            })?;
            watched.has_thread = true;
        }
        watched.futures.push((number, sender));
        self.more.notify_one();
        Ok(())
    }

    fn run(&self) {
        let mut outcome = Ok(());
        loop {
            let waiting = self
                .more
                .wait_timeout_while(lock(&self.watched), LINGER, |watched| {
                    watched.futures.is_empty()
                });
            let mut watched = waiting.unwrap_or_else(PoisonError::into_inner).0;
            if watched.futures.is_empty() {
                watched.has_thread = false;
                return;
            }
            // An event that has left the list has completed, or its futures are gone.
            let oldest = watched.events.front().cloned().filter(|_| outcome.is_ok());
            let pending_from = oldest.as_ref().map_or(u64::MAX, |(number, _)| *number);
            let over: Vec<_> = watched
                .futures
                .extract_if(.., |(number, sender)| {
                    *number < pending_from || sender.is_canceled()
                })
                .collect();
            let is_wanted = !watched.futures.is_empty();
            drop(watched);
            over.into_iter()
                .for_each(|(_, sender)| drop(sender.send(outcome.clone())));
            if let Some((number, event)) = oldest.filter(|_| is_wanted) {
                outcome = event
                    .upgrade()
                    .map_or(Ok(()), |event| event.sleep_until_complete());
                let events = &mut lock(&self.watched).events;
                if outcome.is_ok() && events.front().is_some_and(|(first, _)| *first == number) {
                    events.pop_front();
                }
            }
        }
    }
}

pub(crate) struct CudaEvent {
    raw: Arc<Raw>,
    number: u64,
    watcher: Arc<Watcher>,
}

impl CudaEvent {
    pub fn handle(&self) -> sys::CUevent {
        self.raw.handle.0
    }
}

#[async_trait]
impl Event for CudaEvent {
    fn is_complete(&self) -> Result<bool> {
        self.raw.is_complete()
    }

    fn synchronize(&self) -> Result<()> {
        let start = Instant::now();
        while !self.raw.is_complete()? {
            if start.elapsed() > SPIN {
                return self.raw.sleep_until_complete();
            }
        }
        Ok(())
    }

    async fn completed(&self) -> Result<()> {
        if self.raw.is_complete()? {
            return Ok(());
        }
        let (sender, receiver) = oneshot::channel();
        self.watcher.notify(self.number, sender)?;
        receiver.await.unwrap_or_else(|_| {
            Err(Error::new(
                ErrorKind::Backend,
                "the thread that waits for the GPU has ended",
            ))
        })
    }

    fn elapsed_since(&self, earlier: &dyn Event) -> Result<Duration> {
        let mut millis = 0.0;
        self.raw.context.bind()?;
        // SAFETY: both events are alive, and `millis` is there to be written.
        unsafe {
            sys::cuEventElapsedTime(
                &mut millis,
                earlier.downcast::<Self>()?.handle(),
                self.handle(),
            )
        }
        .check("time two events")?;
        Ok(Duration::try_from_secs_f64(f64::from(millis) / 1e3).unwrap_or_default())
    }

    fn native(&self) -> Option<u64> {
        Some(self.handle() as u64)
    }
}
