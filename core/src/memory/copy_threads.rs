//! The threads that copy between a program's own memory and the host arena. One thread cannot keep
//! up with a GPU's bus.

use std::cell::Cell;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use rayon::{ThreadPool, ThreadPoolBuilder, Yield};

use crate::backend::DeviceInfo;
use crate::{Error, Result};

/// Small enough that the first chunks leave early, and large enough to be worth waking a thread.
const CHUNK_BYTES: usize = 512 << 10;
/// More threads than this gain nothing, since memory is the limit.
const MAX_THREADS: usize = 8;
/// Waking a thread takes as long as copying a chunk, so after a copy they spin for the next column.
const LINGER_TIME: Duration = Duration::from_millis(1);

#[derive(Default)]
pub(crate) struct CopyThreads {
    /// How many help the calling thread.
    helpers: usize,
    /// Whether they spin after a copy. They do not if kernels need the same cores.
    lingers: bool,
    /// It starts with the first large copy, and is `None` if it cannot.
    pool: OnceLock<Option<ThreadPool>>,
}

struct FailedChunk {
    start: usize,
    error: Error,
}

impl CopyThreads {
    /// `threads` is the device's budget.
    pub fn new(threads: usize, device: &DeviceInfo) -> Self {
        let lingers = device.is_accelerator;
        Self {
            helpers: threads.min(MAX_THREADS) - 1,
            lingers,
            pool: OnceLock::new(),
        }
    }

    fn pool(&self) -> Option<&ThreadPool> {
        let start = || {
            let builder = ThreadPoolBuilder::new().num_threads(self.helpers);
            builder.thread_name(|_| "septum-copy".into()).build().ok()
        };
        self.pool.get_or_init(start).as_ref()
    }

    /// How many elements of `T` give each thread one chunk.
    pub fn round_len<T>(&self) -> usize {
        chunk_len::<T>() * (self.helpers + 1)
    }

    /// Calls `work` with each chunk of `values` and the index at which it starts. Returns the error
    /// of the first chunk that has one.
    pub fn for_each_chunk<T: Send>(
        &self,
        values: &mut [T],
        work: impl Fn(usize, &mut [T]) -> Result<()> + Sync,
    ) -> Result<()> {
        let starts = (0..values.len()).step_by(chunk_len::<T>());
        let chunks = starts.zip(values.chunks_mut(chunk_len::<T>()));
        let helpers = self.helpers.min(chunks.len().saturating_sub(1));
        let chunks = Mutex::new(chunks);
        let next_chunk = || chunks.lock().next();
        let failures = Mutex::new(Vec::new());
        let work_through = || {
            while let Some((start, chunk)) = next_chunk() {
                if let Err(error) = work(start, chunk) {
                    failures.lock().push(FailedChunk { start, error });
                    return;
                }
            }
        };

        if helpers > 0
            && let Some(pool) = self.pool()
        {
            let at_work = AtomicUsize::new(helpers);
            let help = || {
                work_through();
                if self.lingers {
                    pool.spawn(linger);
                }
                at_work.fetch_sub(1, Relaxed);
            };
            pool.in_place_scope(|scope| {
                for _ in 0..helpers {
                    scope.spawn(|_| help());
                }
                work_through();

                // At the scope's end this thread would sleep, and wake later than they finish.
                let start = Instant::now();
                while self.lingers && at_work.load(Relaxed) > 0 && start.elapsed() < LINGER_TIME {
                    std::hint::spin_loop();
                }
            });
        } else {
            work_through();
        }

        let failures = failures.into_inner().into_iter();
        match failures.min_by_key(|failure| failure.start) {
            Some(first) => Err(first.error),
            None => Ok(()),
        }
    }
}

fn chunk_len<T>() -> usize {
    (CHUNK_BYTES / size_of::<T>()).max(1)
}

/// Keeps one of the pool's threads awake and at the pool's work, until none has come for a while.
fn linger() {
    thread_local! {
        static IS_LINGERING: Cell<bool> = const { Cell::new(false) };
    }
    if IS_LINGERING.replace(true) {
        return;
    }
    let mut last_work = Instant::now();
    while last_work.elapsed() < LINGER_TIME {
        if rayon::yield_now() == Some(Yield::Executed) {
            last_work = Instant::now();
        }
        std::hint::spin_loop();
    }
    IS_LINGERING.set(false);
}
