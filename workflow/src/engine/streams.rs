//! The streams of a run.
//!
//! Each run has a set of streams to itself, so that runs neither wait for each other nor see each
//! other's errors. Finished runs return their sets to a pool.

use std::ops::Index;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use parking_lot::Mutex;
use septum_core::{Result, Stream};

use super::devices::Devices;
use super::schedule::{StreamId, StreamKey};

#[derive(Default)]
pub(super) struct StreamPool {
    /// The sets that no run is using.
    idle: Mutex<Vec<Vec<KeyedStream>>>,
    streams_created: AtomicUsize,
}

struct KeyedStream {
    key: StreamKey,
    stream: Stream,
}

/// The streams of one run.
pub(super) struct StreamSet<'a> {
    pool: &'a StreamPool,
    /// Those of the run's schedule, in its order, and then any that other schedules have needed.
    streams: Vec<KeyedStream>,
    used_count: usize,
}

impl StreamPool {
    /// A set with a stream for each of `keys`.
    pub fn acquire(&self, devices: &Devices, keys: &[StreamKey]) -> Result<StreamSet<'_>> {
        let mut streams = self.idle.lock().pop().unwrap_or_default();
        for (id, &key) in keys.iter().enumerate() {
            let position = match streams.iter().position(|stream| stream.key == key) {
                Some(position) => position,
                None => {
                    let stream = devices.get(key.placement).stream(&self.next_name())?;
                    streams.push(KeyedStream { key, stream });
                    streams.len() - 1
                }
            };
            streams.swap(id, position);
        }
        Ok(StreamSet {
            pool: self,
            streams,
            used_count: keys.len(),
        })
    }

    /// A name that no other stream of the engine has, so that each gets its own track in a trace.
    fn next_name(&self) -> String {
        format!("workflow {}", self.streams_created.fetch_add(1, Relaxed))
    }
}

impl StreamSet<'_> {
    pub fn iter(&self) -> impl Iterator<Item = &Stream> {
        let used = &self.streams[..self.used_count];
        used.iter().map(|keyed| &keyed.stream)
    }

    /// Waits for all streams, and returns the first error.
    ///
    /// Every stream's error is taken, so that a later run with this set never meets one.
    pub fn synchronize(&self) -> Result<()> {
        let mut first_error = None;
        for stream in self.iter() {
            if let Ok(Some(error)) | Err(error) = stream.take_error() {
                first_error.get_or_insert(error);
            }
        }
        match first_error {
            Some(error) => Err(error),
            None => Ok(()),
        }
    }

    /// Returns the streams to the pool, after [`StreamSet::synchronize`]. Those of a run that
    /// panics are dropped instead, since they may hold errors.
    pub fn release(self) {
        self.pool.idle.lock().push(self.streams);
    }
}

impl Index<StreamId> for StreamSet<'_> {
    type Output = Stream;

    fn index(&self, stream: StreamId) -> &Stream {
        &self.streams[stream].stream
    }
}
