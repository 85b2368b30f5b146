//! Vector clocks over the streams of a device.

use std::ops::Deref;
use std::sync::Arc;

use smallvec::SmallVec;

/// For each stream, how many of its commands come before something.
#[derive(Debug, Clone, Default)]
pub(crate) struct VectorClock {
    sequences: SmallVec<[u64; 8]>,
}

impl VectorClock {
    #[inline]
    pub fn get(&self, stream: usize) -> u64 {
        self.sequences.get(stream).copied().unwrap_or(0)
    }

    /// Whether the clock has reached `point`.
    #[inline]
    pub fn covers(&self, point: &SyncPoint) -> bool {
        self.get(point.stream) >= point.sequence
    }

    /// Advances the clock to a point, and to everything that comes before it.
    #[inline]
    pub fn join(&mut self, point: &SyncPoint) {
        if let Some(upstream) = &point.upstream {
            for (stream, &sequence) in upstream.sequences.iter().enumerate() {
                self.advance(stream, sequence);
            }
        }
        self.advance(point.stream, point.sequence);
    }

    #[inline]
    fn advance(&mut self, stream: usize, sequence: u64) {
        if self.sequences.len() <= stream {
            self.sequences.resize(stream + 1, 0);
        }
        self.sequences[stream] = self.sequences[stream].max(sequence);
    }
}

/// The end of one command.
#[derive(Debug, Clone)]
pub(crate) struct SyncPoint {
    pub stream: usize,
    /// The command's number in its stream, from 1.
    pub sequence: u64,
    /// What the stream had waited for by then. It changes at waits only, so points share it.
    pub upstream: Option<Arc<VectorClock>>,
}

impl SyncPoint {
    /// Whether command `sequence` of `stream` is this one or comes before it.
    #[inline]
    pub fn follows(&self, stream: usize, sequence: u64) -> bool {
        if stream == self.stream {
            return self.sequence >= sequence;
        }
        match &self.upstream {
            Some(upstream) => upstream.get(stream) >= sequence,
            None => false,
        }
    }

    /// Whether `other` is this point or comes before it.
    #[inline]
    pub fn covers(&self, other: &Self) -> bool {
        self.follows(other.stream, other.sequence)
    }
}

/// A set that keeps the latest point of each stream. It seldom has more than one.
#[derive(Debug, Clone, Default)]
pub(crate) struct SyncPoints {
    points: SmallVec<[SyncPoint; 1]>,
}

impl SyncPoints {
    pub fn insert(&mut self, point: &SyncPoint) {
        match self
            .points
            .iter_mut()
            .find(|own| own.stream == point.stream)
        {
            Some(own) if own.sequence < point.sequence => *own = point.clone(),
            Some(_) => {}
            None => self.points.push(point.clone()),
        }
    }

    #[inline]
    pub fn insert_all(&mut self, points: &[SyncPoint]) {
        for point in points {
            self.insert(point);
        }
    }

    pub fn retain(&mut self, keep: impl Fn(&SyncPoint) -> bool) {
        self.points.retain(|point| keep(point));
    }
}

impl Deref for SyncPoints {
    type Target = [SyncPoint];

    #[inline]
    fn deref(&self) -> &[SyncPoint] {
        &self.points
    }
}
