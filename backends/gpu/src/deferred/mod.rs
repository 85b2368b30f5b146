//! Streams that wait for the host without the driver's help.
//!
//! HIP can hold a stream only with a host function that blocks. That also blocks the other host
//! functions, and the streams that share its hardware queue, so two holds can wait for each other.
//! Here what comes behind a hold stays in a *backlog* on the host, and goes to the driver when the
//! hold is released. The driver then has only work that can finish.
//!
//! An event that is recorded behind a hold is in the backlog too. A stream that waits for it gets a
//! hold of its own, whose release is a *listener* of the event: it is called when the event has gone
//! to the driver.

mod backlog;
mod event;

use std::sync::Arc;

use septum_core::Result;
use septum_core::backend::{
    Command, Event, HostCall, Node, Replayable, Stream, Timing, call_aside,
};

use self::backlog::{Backlog, Entry};
use self::event::DeferredEvent;

/// A stream that never asks the one inside it to wait for the host.
pub struct DeferredStream {
    backlog: Arc<Backlog>,
    /// Whether another library queues work on the stream too, which would pass a backlog.
    is_adopted: bool,
}

impl DeferredStream {
    /// Wraps a stream that only septum queues work on.
    pub fn new(inner: Arc<dyn Stream>) -> Self {
        Self {
            backlog: Arc::new(Backlog::new(inner)),
            is_adopted: false,
        }
    }

    /// Wraps another library's stream. Its holds are the driver's after all, and a wait for an event
    /// that is still in a backlog blocks the caller.
    pub fn adopted(inner: Arc<dyn Stream>) -> Self {
        Self {
            is_adopted: true,
            ..Self::new(inner)
        }
    }

    fn record_deferred(&self, timing: Timing) -> Result<Arc<DeferredEvent>> {
        let event = Arc::new(DeferredEvent::default());
        self.backlog.push(Entry::Record {
            event: event.clone(),
            timing,
        })?;
        Ok(event)
    }
}

impl Stream for DeferredStream {
    unsafe fn submit(&self, command: &Command) -> Result<()> {
        self.backlog.run_or_defer(
            // SAFETY: the caller's duties are the same.
            |inner| unsafe { inner.submit(command) },
            || vec![Entry::Submit(Box::new(command.clone()))],
        )
    }

    unsafe fn replay(&self, nodes: &[Node], native: Option<&dyn Replayable>) -> Result<()> {
        let entry_of = |node: &Node| Entry::Submit(Box::new(node.command.clone()));
        self.backlog.run_or_defer(
            // SAFETY: the caller's duties are the same.
            |inner| unsafe { inner.replay(nodes, native) },
            || nodes.iter().map(entry_of).collect(),
        )
    }

    fn call(&self, call: HostCall) -> Result<()> {
        if self.is_adopted {
            return self.backlog.inner.call(call);
        }
        let reached = self.record_deferred(Timing::Off)?;
        let release = self.backlog.hold();
        let awaited = reached.clone();
        let call_when_reached = Box::new(move || {
            // A device that is lost skips the call, as a driver does.
            if awaited.synchronize().is_ok() {
                call();
            }
        });
        // No thread is started for a call that is still behind a hold.
        reached.when_recorded(Box::new(move || call_aside(call_when_reached, release)));
        Ok(())
    }

    fn hold(&self) -> Result<HostCall> {
        if self.is_adopted {
            return self.backlog.inner.hold();
        }
        Ok(self.backlog.hold())
    }

    fn record(&self, timing: Timing) -> Result<Arc<dyn Event>> {
        Ok(self.record_deferred(timing)?)
    }

    fn wait(&self, event: &Arc<dyn Event>) -> Result<()> {
        let deferred = event.downcast::<DeferredEvent>()?;
        if self.is_adopted {
            return self.backlog.inner.wait(deferred.wait_until_recorded()?);
        }
        if !deferred.is_recorded() {
            deferred.when_recorded(self.backlog.hold());
        }
        self.backlog.push(Entry::Wait(event.clone()))
    }

    fn native(&self) -> Option<u64> {
        self.backlog.inner.native()
    }

    fn lend(&self, queue: &mut dyn FnMut()) -> Result<()> {
        self.backlog.wait_until_empty()?;
        self.backlog.inner.lend(queue)
    }
}
