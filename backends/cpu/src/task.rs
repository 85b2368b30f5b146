//! Commands as the scheduler runs them: in parts.

use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex, OnceLock};
use std::time::{Duration, Instant};

use septum_core::backend::{Command, HostCall, StandardMode, Words, fill, thread_cpu_time};
use septum_core::lang::abi::CpuEntry;

use crate::scheduler;

/// The bytes in one part of a copy or a fill.
const PART_BYTES: usize = 64 << 10;
/// From this many items on, a launch is worth waking a thread for, however little each item does.
const LARGE_ITEMS: u64 = 8192;
const LARGE_COPY_PARTS: u32 = 4;

/// A moment in a stream.
#[derive(Debug)]
pub(crate) struct Stamp {
    /// The processor time of the stream's timed commands so far, in nanoseconds.
    pub busy_ns: Arc<AtomicU64>,
    /// The time, and what `busy_ns` was then.
    pub taken: OnceLock<(Instant, Duration)>,
}

impl Stamp {
    fn take(&self) {
        self.taken.get_or_init(|| {
            (
                Instant::now(),
                Duration::from_nanos(self.busy_ns.load(Relaxed)),
            )
        });
    }
}

enum Kind {
    Launch {
        entry: CpuEntry,
        words: Words,
    },
    Copy {
        from: usize,
        to: usize,
        size_bytes: usize,
    },
    Fill {
        to: usize,
        size_bytes: usize,
        bits: u64,
        width_bytes: usize,
    },
    Call(Mutex<Option<HostCall>>),
}

pub(crate) struct Task {
    kind: Kind,
    parts: u32,
    is_large: bool,
    /// Taken when the first part starts, if the task is timed.
    start: Option<Arc<Stamp>>,
}

impl Task {
    #[inline]
    pub fn check(command: &Command) -> septum_core::Result<()> {
        match command {
            Command::Launch(_) | Command::Copy { .. } | Command::Fill { .. } => Ok(()),
            _ => Err(command.unsupported()),
        }
    }

    /// # Safety
    ///
    /// The duties of [`Stream::submit`](septum_core::backend::Stream::submit) hold whenever the task runs.
    #[inline(always)]
    pub unsafe fn of(command: &Command, start: Option<Arc<Stamp>>) -> Self {
        let in_parts = |kind, size_bytes: usize, start| {
            let parts = size_bytes.div_ceil(PART_BYTES) as u32;
            Self {
                kind,
                parts,
                is_large: parts >= LARGE_COPY_PARTS,
                start,
            }
        };
        match *command {
            Command::Launch(ref launch) => {
                let items = u64::from(launch.blocks) * u64::from(launch.block_size);
                let is_large = items >= LARGE_ITEMS || (launch.is_coarse && launch.blocks > 1);
                // SAFETY: the launch is of this device.
                let entry = unsafe { crate::entry_point(launch.kernel) };
                let kind = Kind::Launch {
                    entry,
                    words: launch.addressed_words(),
                };
                Self {
                    kind,
                    parts: launch.blocks,
                    is_large,
                    start,
                }
            }
            Command::Copy {
                from,
                to,
                size_bytes,
                ..
            } => {
                let kind = Kind::Copy {
                    from: from.address() as usize,
                    to: to.address() as usize,
                    size_bytes,
                };
                in_parts(kind, size_bytes, start)
            }
            Command::Fill {
                to,
                size_bytes,
                bits,
                width_bytes,
                ..
            } => in_parts(
                Kind::Fill {
                    to: to.address() as usize,
                    size_bytes,
                    bits,
                    width_bytes,
                },
                size_bytes,
                start,
            ),
            _ => unreachable!("`check` refuses other commands"),
        }
    }

    /// A callback may take any time, so it counts as large.
    pub fn call(call: HostCall) -> Self {
        Self {
            kind: Kind::Call(Mutex::new(Some(call))),
            parts: 1,
            is_large: true,
            start: None,
        }
    }

    #[inline]
    fn compute(&self, parts: Range<u32>) {
        let bytes = |size_bytes: usize| {
            let first = parts.start as usize * PART_BYTES;
            (
                first,
                (parts.end as usize * PART_BYTES).min(size_bytes) - first,
            )
        };
        match self.kind {
            Kind::Launch { entry, ref words } => {
                let _mode = StandardMode::enter();
                // SAFETY: whoever made the task vouched for the launch, and these blocks are ours alone.
                unsafe { entry(words.as_ptr(), parts.start, parts.end) };
            }
            Kind::Copy {
                from,
                to,
                size_bytes,
            } => {
                let (first, len) = bytes(size_bytes);
                // SAFETY: whoever made the task vouched for both regions, and this part is ours alone.
                unsafe {
                    std::ptr::copy_nonoverlapping(
                        (from + first) as *const u8,
                        (to + first) as *mut u8,
                        len,
                    )
                };
            }
            Kind::Fill {
                to,
                size_bytes,
                bits,
                width_bytes,
            } => {
                let (first, len) = bytes(size_bytes);
                // SAFETY: as for a copy.
                fill(
                    unsafe { std::slice::from_raw_parts_mut((to + first) as *mut u8, len) },
                    bits,
                    width_bytes,
                );
            }
            Kind::Call(ref call) => call
                .lock()
                .ok()
                .and_then(|mut call| call.take())
                .into_iter()
                .for_each(|call| call()),
        }
    }
}

impl scheduler::Task for Task {
    type Mark = Option<Arc<Stamp>>;

    #[inline]
    fn parts(&self) -> u32 {
        self.parts
    }

    #[inline]
    fn is_large(&self) -> bool {
        self.is_large
    }

    #[inline]
    fn run(&self, parts: Range<u32>) {
        let Some(start) = &self.start else {
            return self.compute(parts);
        };
        start.take();
        let before = thread_cpu_time();
        self.compute(parts);
        start.busy_ns.fetch_add(
            thread_cpu_time().saturating_sub(before).as_nanos() as u64,
            Relaxed,
        );
    }

    fn reach(mark: &Self::Mark) {
        mark.iter().for_each(|stamp| stamp.take());
    }
}
