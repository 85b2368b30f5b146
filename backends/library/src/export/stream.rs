//! Streams and graphs.

use std::mem::MaybeUninit;
use std::sync::Arc;

use septum_core::Result;
use septum_core::backend::{Node, Replayable, Stream, Timing};
use septum_sdk::abi::{Status, read_slice};

use super::device::Device;
use super::event::OwnedEvent;
use super::{handle_of, object_of, status_of, store_native};
use crate::abi::{Call, Handle, RawCommand, RawNode};

pub(super) type OwnedStream = Arc<dyn Stream>;

pub(super) struct Graph {
    native: Box<dyn Replayable>,
    nodes: Vec<Node>,
}

pub(super) unsafe extern "C" fn create(device: Handle, stream: &mut Handle) -> Status {
    // SAFETY: the host keeps to the header.
    let device = unsafe { object_of::<Device>(device) };
    status_of(|| {
        *stream = handle_of::<OwnedStream>(device.create_stream()?);
        Ok(())
    })
}

pub(super) unsafe extern "C" fn adopt(device: Handle, native: u64, stream: &mut Handle) -> Status {
    // SAFETY: the host keeps to the header.
    status_of(|| unsafe {
        *stream = handle_of::<OwnedStream>(object_of::<Device>(device).adopt_stream(native)?);
        Ok(())
    })
}

pub(super) unsafe extern "C" fn submit(stream: Handle, command: &RawCommand) -> Status {
    // SAFETY: the host keeps to the header, and has checked the command.
    status_of(|| unsafe { object_of::<OwnedStream>(stream).submit(&command.read()?) })
}

pub(super) unsafe extern "C" fn submit_timed(
    stream: Handle,
    command: &RawCommand,
    start: &mut Handle,
    end: &mut Handle,
) -> Status {
    // SAFETY: the host keeps to the header, and has checked the command.
    status_of(|| unsafe {
        let events = object_of::<OwnedStream>(stream).submit_timed(&command.read()?)?;
        [*start, *end] = events.map(handle_of::<OwnedEvent>);
        Ok(())
    })
}

pub(super) unsafe extern "C" fn call(stream: Handle, call: Call) -> Status {
    // SAFETY: the host keeps to the header.
    let stream = unsafe { object_of::<OwnedStream>(stream) };
    status_of(|| stream.call(Box::new(|| call.run())))
}

pub(super) unsafe extern "C" fn hold(stream: Handle, release: &mut MaybeUninit<Call>) -> Status {
    // SAFETY: the host keeps to the header.
    let stream = unsafe { object_of::<OwnedStream>(stream) };
    status_of(|| {
        release.write(Call::new(stream.hold()?));
        Ok(())
    })
}

pub(super) unsafe extern "C" fn record(
    stream: Handle,
    is_timed: u32,
    event: &mut Handle,
) -> Status {
    // SAFETY: the host keeps to the header.
    let stream = unsafe { object_of::<OwnedStream>(stream) };
    let timing = if is_timed == 0 {
        Timing::Off
    } else {
        Timing::On
    };
    status_of(|| {
        *event = handle_of::<OwnedEvent>(stream.record(timing)?);
        Ok(())
    })
}

pub(super) unsafe extern "C" fn wait(stream: Handle, event: Handle) -> Status {
    // SAFETY: the host keeps to the header.
    status_of(|| unsafe { object_of::<OwnedStream>(stream).wait(object_of::<OwnedEvent>(event)) })
}

pub(super) unsafe extern "C" fn synchronize(stream: Handle) -> Status {
    // SAFETY: the host keeps to the header.
    let stream = unsafe { object_of::<OwnedStream>(stream) };
    status_of(|| stream.synchronize())
}

pub(super) unsafe extern "C" fn native(stream: Handle, native: &mut u64) -> u32 {
    // SAFETY: the host keeps to the header.
    let stream = unsafe { object_of::<OwnedStream>(stream) };
    store_native(|| stream.native(), native)
}

pub(super) unsafe extern "C" fn lend(stream: Handle, queue: Call) -> Status {
    // SAFETY: the host keeps to the header.
    let stream = unsafe { object_of::<OwnedStream>(stream) };
    let mut queue = Some(queue);
    status_of(|| stream.lend(&mut || queue.take().into_iter().for_each(Call::run)))
}

pub(super) unsafe extern "C" fn create_graph(
    device: Handle,
    nodes: *const RawNode,
    count: usize,
    graph: &mut Handle,
) -> Status {
    // SAFETY: the host keeps to the header, and has checked the commands.
    status_of(|| unsafe {
        let nodes = read_slice(nodes, count)?.iter().map(|node| node.read());
        let nodes: Vec<Node> = nodes.collect::<Result<_>>()?;
        *graph = match object_of::<Device>(device).instantiate(&nodes)? {
            Some(native) => handle_of(Graph { native, nodes }),
            None => Handle::default(),
        };
        Ok(())
    })
}

pub(super) unsafe extern "C" fn launch_graph(stream: Handle, graph: Handle) -> Status {
    // SAFETY: the host keeps to the header, and has checked the commands.
    status_of(|| unsafe {
        let Graph { native, nodes } = object_of(graph);
        object_of::<OwnedStream>(stream).replay(nodes, Some(&**native))
    })
}
