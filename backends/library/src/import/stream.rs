//! A library's streams and graphs.

use std::any::Any;
use std::mem::MaybeUninit;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::Arc;

use septum_core::Result;
use septum_core::backend::{Command, Event, HostCall, Node, Replayable, Stream, Timing};

use super::call;
use super::device::{Object, OpenDevice};
use super::event::LibraryEvent;
use crate::abi::{Call, Handle, RawCommand};

pub(super) struct LibraryGraph(pub Object);

impl Replayable for LibraryGraph {}

pub(super) struct LibraryStream(Object);

impl LibraryStream {
    pub fn new(device: &Arc<OpenDevice>, handle: Handle) -> Self {
        Self(Object::new(
            device,
            handle,
            device.backend.entry.free_stream,
        ))
    }

    fn event(&self, handle: Handle) -> Arc<dyn Event> {
        Arc::new(LibraryEvent::new(&self.0.device, handle))
    }
}

impl Stream for LibraryStream {
    unsafe fn submit(&self, command: &Command) -> Result<()> {
        let command = RawCommand::of(command)?;
        call!(self.0.backend(), submit(self.0.handle, &command))
    }

    unsafe fn submit_timed(&self, command: &Command) -> Result<[Arc<dyn Event>; 2]> {
        if self.0.backend().entry.submit_timed.is_none() {
            let start = self.record(Timing::On)?;
            // SAFETY: the caller's duties are the same.
            unsafe { self.submit(command) }?;
            return Ok([start, self.record(Timing::On)?]);
        }

        let command = RawCommand::of(command)?;
        let mut start = Handle::default();
        let mut end = Handle::default();
        call!(
            self.0.backend(),
            submit_timed(self.0.handle, &command, &mut start, &mut end)
        )?;
        Ok([self.event(start), self.event(end)])
    }

    unsafe fn replay(&self, nodes: &[Node], native: Option<&dyn Replayable>) -> Result<()> {
        if let Some(LibraryGraph(graph)) = native.and_then(|own| (own as &dyn Any).downcast_ref()) {
            return call!(self.0.backend(), launch_graph(self.0.handle, graph.handle));
        }
        // SAFETY: the caller's duties are the same.
        nodes
            .iter()
            .try_for_each(|node| unsafe { self.submit(&node.command) })
    }

    fn call(&self, call: HostCall) -> Result<()> {
        call!(self.0.backend(), call(self.0.handle, Call::new(call)))
    }

    fn hold(&self) -> Result<HostCall> {
        let mut release = MaybeUninit::uninit();
        call!(self.0.backend(), hold(self.0.handle, &mut release))?;
        // SAFETY: a backend that succeeds has written it.
        let release = unsafe { release.assume_init() };
        let device = self.0.device.clone();
        Ok(Box::new(move || {
            release.run();
            drop(device);
        }))
    }

    fn record(&self, timing: Timing) -> Result<Arc<dyn Event>> {
        let is_timed = (timing == Timing::On).into();
        let mut event = Handle::default();
        call!(
            self.0.backend(),
            record(self.0.handle, is_timed, &mut event)
        )?;
        Ok(self.event(event))
    }

    fn wait(&self, event: &Arc<dyn Event>) -> Result<()> {
        let event = event.downcast::<LibraryEvent>()?.handle();
        call!(self.0.backend(), wait(self.0.handle, event))
    }

    fn synchronize(&self) -> Result<()> {
        if self.0.backend().entry.synchronize_stream.is_none() {
            return self.record(Timing::Off)?.synchronize();
        }
        call!(self.0.backend(), synchronize_stream(self.0.handle))
    }

    fn native(&self) -> Option<u64> {
        self.0.native(self.0.backend().entry.native_stream)
    }

    fn lend(&self, queue: &mut dyn FnMut()) -> Result<()> {
        if self.0.backend().entry.lend.is_none() {
            queue();
            return Ok(());
        }

        // The caller's panic goes around the library.
        let mut panic = None;
        // SAFETY: the header has the backend run it before `lend` returns.
        let call =
            unsafe { Call::borrowing(|| panic = catch_unwind(AssertUnwindSafe(queue)).err()) };
        let outcome = call!(self.0.backend(), lend(self.0.handle, call));
        panic.map_or(outcome, |panic| resume_unwind(panic))
    }
}
