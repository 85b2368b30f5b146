//! Vector clocks over the streams of a device.

use std::sync::Arc;

use smallvec::SmallVec;

/// For each stream, how many of its commands come before something.
#[derive(Debug, Clone, Default)]
pub(crate) struct Clock(SmallVec<[u64; 8]>);

impl Clock {
    #[inline]
    pub fn get(&self, stream: usize) -> u64 {
        self.0.get(stream).copied().unwrap_or(0)
    }

    #[inline]
    pub fn covers(&self, point: &Point) -> bool {
        self.get(point.stream) >= point.sequence
    }

    #[inline]
    pub fn raise(&mut self, stream: usize, sequence: u64) {
        if self.0.len() <= stream {
            self.0.resize(stream + 1, 0);
        }
        self.0[stream] = self.0[stream].max(sequence);
    }

    /// Takes in a point, and everything that comes before it.
    #[inline]
    pub fn join(&mut self, point: &Point) {
        if let Some(upstream) = &point.upstream {
            for (stream, &sequence) in upstream.0.iter().enumerate() {
                self.raise(stream, sequence);
            }
        }
        self.raise(point.stream, point.sequence);
    }
}

/// At most one point of each stream. There is seldom more than one.
pub(crate) type Points = SmallVec<[Point; 1]>;

/// The end of one command.
#[derive(Debug, Clone)]
pub(crate) struct Point {
    pub stream: usize,
    /// The command's number in its stream, from 1.
    pub sequence: u64,
    /// What the stream had waited for by then. It changes at waits only, so points share it.
    pub upstream: Option<Arc<Clock>>,
}

impl Point {
    /// Whether command `sequence` of `stream` is this one or comes before it.
    #[inline]
    pub fn follows(&self, stream: usize, sequence: u64) -> bool {
        if stream == self.stream {
            self.sequence >= sequence
        } else {
            self.upstream
                .as_ref()
                .is_some_and(|upstream| upstream.get(stream) >= sequence)
        }
    }

    /// Adds `point` to a list that keeps the latest point of each stream.
    pub fn keep_latest(points: &mut Points, point: &Self) {
        match points.iter_mut().find(|other| other.stream == point.stream) {
            Some(other) if other.sequence < point.sequence => *other = point.clone(),
            Some(_) => {}
            None => points.push(point.clone()),
        }
    }
}
