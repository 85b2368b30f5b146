//! What a stream has been given, and the driver has not yet.

use std::cell::RefCell;
use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use parking_lot::{Condvar, Mutex};
use septum_core::backend::{Command, Event, HostCall, Stream, Timing};
use septum_core::{Error, ErrorKind, Result};

use super::event::DeferredEvent;
use crate::error::DeviceError;

pub(super) enum Entry {
    /// Whoever pushed it has met the duties of [`Stream::submit`].
    Submit(Box<Command>),
    Record {
        event: Arc<DeferredEvent>,
        timing: Timing,
    },
    /// For a [`DeferredEvent`] that is recorded by the time that this entry is first.
    Wait(Arc<dyn Event>),
    Hold {
        is_released: Arc<AtomicBool>,
    },
}

pub(super) struct Backlog {
    pub inner: Arc<dyn Stream>,
    state: Mutex<State>,
    emptied: Condvar,
}

#[derive(Default)]
struct State {
    /// Empty while nothing holds the stream. Otherwise the first is the hold, but for the moment
    /// between a push or a release and the `advance` that follows it.
    entries: VecDeque<Entry>,
    /// The first refusal of an entry by the driver. Its caller has long gone on, so the stream
    /// counts as lost, and each later call and event gives this error.
    failure: Option<Error>,
}

impl Backlog {
    pub fn new(inner: Arc<dyn Stream>) -> Self {
        Self {
            inner,
            state: Mutex::default(),
            emptied: Condvar::new(),
        }
    }

    /// Calls `run` if nothing holds the stream, and otherwise keeps the `entries` that do the same.
    pub fn run_or_defer(
        &self,
        run: impl FnOnce(&dyn Stream) -> Result<()>,
        entries: impl FnOnce() -> Vec<Entry>,
    ) -> Result<()> {
        let mut state = self.state.lock();
        state.check()?;
        if state.entries.is_empty() {
            return run(&*self.inner);
        }
        state.entries.extend(entries());
        Ok(())
    }

    pub fn push(&self, entry: Entry) -> Result<()> {
        self.state.lock().entries.push_back(entry);
        self.advance()
    }

    /// Keeps all later entries back, until the result is called.
    pub fn hold(self: &Arc<Self>) -> HostCall {
        let is_released = Arc::new(AtomicBool::new(false));
        self.state.lock().entries.push_back(Entry::Hold {
            is_released: is_released.clone(),
        });

        let backlog = self.clone();
        Box::new(move || {
            is_released.store(true, Relaxed);
            // A failure is kept for the stream's later calls and events.
            let _ = backlog.advance();
        })
    }

    pub fn wait_until_empty(&self) -> Result<()> {
        let mut state = self.state.lock();
        self.emptied
            .wait_while(&mut state, |state| !state.entries.is_empty());
        state.check()
    }

    /// Hands the driver the entries before the first hold that is not released.
    fn advance(&self) -> Result<()> {
        let mut listeners = Vec::new();
        let mut state = self.state.lock();
        while !state.is_held()
            && let Some(entry) = state.entries.pop_front()
        {
            if let Err(source) = self.perform(entry, state.check(), &mut listeners) {
                state.failure.get_or_insert_with(|| lost_device(source));
            }
        }
        let outcome = state.check();
        drop(state);

        self.emptied.notify_all();
        call_in_turn(listeners);
        outcome
    }

    /// `so_far` tells whether the earlier entries went well. `listeners` gains those of an event.
    fn perform(
        &self,
        entry: Entry,
        so_far: Result<()>,
        listeners: &mut Vec<HostCall>,
    ) -> Result<()> {
        match entry {
            // SAFETY: whoever pushed the entry has met the duties.
            Entry::Submit(command) => so_far.and_then(|()| unsafe { self.inner.submit(&command) }),
            Entry::Record { event, timing } => {
                let recorded = so_far.and_then(|()| self.inner.record(timing).map_err(lost_device));
                listeners.extend(event.set_recorded(recorded.clone()));
                recorded.map(drop)
            }
            Entry::Wait(event) => so_far.and_then(|()| {
                let deferred = event.downcast::<DeferredEvent>()?;
                self.inner.wait(deferred.wait_until_recorded()?)
            }),
            Entry::Hold { .. } => so_far,
        }
    }
}

fn lost_device(source: Error) -> Error {
    match source.kind() {
        ErrorKind::DeviceLost => source,
        _ => DeviceError::BacklogRefused { source }.into(),
    }
}

/// Listeners advance other streams, which have listeners too. Two streams that wait for each other
/// in turns would nest as deep as their backlogs are long, so only the outermost call calls any.
fn call_in_turn(listeners: Vec<HostCall>) {
    thread_local! {
        static WAITING: RefCell<Option<Vec<HostCall>>> = const { RefCell::new(None) };
    }

    // A host may close the device at its exit, when this thread's storage is gone.
    if WAITING.try_with(|_| ()).is_err() {
        return listeners.into_iter().for_each(|listener| listener());
    }

    let is_outermost = WAITING.with_borrow(Option::is_none);
    WAITING.with_borrow_mut(|waiting| waiting.get_or_insert_default().extend(listeners));
    if is_outermost {
        while let Some(listener) = WAITING.with_borrow_mut(|waiting| waiting.as_mut()?.pop()) {
            listener();
        }
        WAITING.set(None);
    }
}

impl State {
    fn check(&self) -> Result<()> {
        self.failure.clone().map_or(Ok(()), Err)
    }

    fn is_held(&self) -> bool {
        matches!(self.entries.front(), Some(Entry::Hold { is_released }) if !is_released.load(Relaxed))
    }
}
