//! Events, and the thread that awaits them for the host.

use std::sync::{Arc, LazyLock};

use futures::StreamExt;
use futures::channel::mpsc::{self, UnboundedSender};
use futures::executor::block_on;
use septum_core::backend::Event;
use septum_core::{Error, ErrorKind};
use septum_sdk::abi::Status;

use super::{object_of, status_of, store_native};
use crate::abi::{Call, Handle};

pub(super) type OwnedEvent = Arc<dyn Event>;

/// An event that the host wants to hear of.
struct Watch {
    event: OwnedEvent,
    wake: Call,
}

/// It is closed if its thread could not be started, or has panicked.
static WATCHES: LazyLock<UnboundedSender<Watch>> = LazyLock::new(|| {
    let (sender, receiver) = mpsc::unbounded();
    let await_each = receiver.for_each_concurrent(None, async |Watch { event, wake }| {
        // The host asks the event for its error.
        let _ = event.completed().await;
        drop(event);
        wake.run();
    });
    let thread = std::thread::Builder::new().name("septum-events".into());
    let _ = thread.spawn(|| block_on(await_each));
    sender
});

pub(super) unsafe extern "C" fn is_complete(event: Handle, is_complete: &mut u32) -> Status {
    // SAFETY: the host keeps to the header.
    let event = unsafe { object_of::<OwnedEvent>(event) };
    status_of(|| {
        *is_complete = event.is_complete()?.into();
        Ok(())
    })
}

pub(super) unsafe extern "C" fn synchronize(event: Handle) -> Status {
    // SAFETY: the host keeps to the header.
    let event = unsafe { object_of::<OwnedEvent>(event) };
    status_of(|| event.synchronize())
}

pub(super) unsafe extern "C" fn when_complete(event: Handle, wake: Call) -> Status {
    // SAFETY: the host keeps to the header.
    let event = unsafe { object_of::<OwnedEvent>(event) }.clone();
    status_of(|| {
        let sent = WATCHES.unbounded_send(Watch { event, wake });
        sent.map_err(|_| Error::new(ErrorKind::Backend, "no thread is there to wait for events"))
    })
}

pub(super) unsafe extern "C" fn elapsed(
    start: Handle,
    end: Handle,
    nanoseconds: &mut u64,
) -> Status {
    // SAFETY: the host keeps to the header.
    let [start, end] = [start, end].map(|event| unsafe { object_of::<OwnedEvent>(event) });
    status_of(|| {
        *nanoseconds = end.elapsed_since(&**start)?.as_nanos() as u64;
        Ok(())
    })
}

pub(super) unsafe extern "C" fn native(event: Handle, native: &mut u64) -> u32 {
    // SAFETY: the host keeps to the header.
    let event = unsafe { object_of::<OwnedEvent>(event) };
    store_native(|| event.native(), native)
}
