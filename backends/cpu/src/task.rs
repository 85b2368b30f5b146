//! Commands as the scheduler runs them.
//!
//! A task has parts, which may run in parallel: the blocks of a launch, or pieces of a copy or a
//! fill.

use std::ops::Range;
use std::sync::Arc;

use parking_lot::Mutex;
use septum_core::backend::{Command, HostCall, Launch, StandardMode, Words, fill, thread_cpu_time};
use septum_core::lang::abi::CpuEntry;
use septum_core::{Activity, Result};

use crate::link::entry_point;
use crate::scheduler::Task;
use crate::stack::with_kernel_stack;
use crate::timestamp::Timestamp;

/// The size of one part of a copy or a fill.
const PART_BYTES: usize = 64 << 10;
/// From this many parts on, a copy or a fill is worth waking a thread for.
const LARGE_TRANSFER_PARTS: u32 = 4;
/// From this many items on, a launch is worth waking a thread for, however little each item does.
const LARGE_LAUNCH_ITEMS: u64 = 8192;

/// What a task does. `from` and `to` are addresses.
enum Operation {
    Launch {
        entry: CpuEntry,
        words: Words,
        activity: Activity,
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
    /// The mutex lets the one thread that runs the call take it through a shared reference.
    Call(Mutex<Option<HostCall>>),
}

/// Over how many threads a task's parts may be spread.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Spread {
    AllThreads,
    /// The scheduler then sees a small task of one part, which the waiting thread runs in a batch.
    OneThread,
}

pub(crate) struct CpuTask {
    operation: Operation,
    spread: Spread,
    parts: u32,
    is_large: bool,
    /// Recorded when the first part starts, if the task is timed.
    start: Option<Arc<Timestamp>>,
}

impl CpuTask {
    #[inline]
    pub fn check_supported(command: &Command) -> Result<()> {
        match command {
            Command::Launch(_) | Command::Copy { .. } | Command::Fill { .. } => Ok(()),
            _ => Err(command.unsupported()),
        }
    }

    /// The task for a command that has passed [`CpuTask::check_supported`].
    ///
    /// # Safety
    ///
    /// The duties of [`Stream::submit`](septum_core::backend::Stream::submit) hold whenever the
    /// task runs.
    pub unsafe fn from_command(
        command: &Command,
        spread: Spread,
        start: Option<Arc<Timestamp>>,
    ) -> Self {
        // SAFETY: the caller's duties are the same, and the words follow.
        let mut task = unsafe { Self::without_words(command, spread, start) };
        task.set_words(command);
        task
    }

    /// Gives the task of a launch its words.
    #[inline(always)]
    pub fn set_words(&mut self, command: &Command) {
        if let (Operation::Launch { words, .. }, Command::Launch(launch)) =
            (&mut self.operation, command)
        {
            words.set_addressed(launch);
        }
    }

    /// # Safety
    ///
    /// As for [`CpuTask::from_command`], and [`CpuTask::set_words`] is called before it runs.
    #[inline(always)]
    pub unsafe fn without_words(
        command: &Command,
        spread: Spread,
        start: Option<Arc<Timestamp>>,
    ) -> Self {
        match *command {
            Command::Launch(ref launch) => Self {
                operation: Operation::Launch {
                    // SAFETY: the caller guarantees that this device loaded the kernel.
                    entry: unsafe { entry_point(launch.kernel) },
                    words: Words::default(),
                    activity: launch.activity(),
                },
                spread,
                parts: launch.blocks,
                is_large: is_large_launch(launch),
                start,
            },
            Command::Copy {
                from,
                to,
                size_bytes,
                ..
            } => {
                let copy = Operation::Copy {
                    from: from.address() as usize,
                    to: to.address() as usize,
                    size_bytes,
                };
                Self::transfer(copy, size_bytes, spread, start)
            }
            Command::Fill {
                to,
                size_bytes,
                bits,
                width_bytes,
                ..
            } => {
                let fill = Operation::Fill {
                    to: to.address() as usize,
                    size_bytes,
                    bits,
                    width_bytes,
                };
                Self::transfer(fill, size_bytes, spread, start)
            }
            _ => unreachable!("`check_supported` refuses other commands"),
        }
    }

    /// A callback may take any time, so it counts as large.
    pub fn from_call(call: HostCall) -> Self {
        Self {
            operation: Operation::Call(Mutex::new(Some(call))),
            spread: Spread::AllThreads,
            parts: 1,
            is_large: true,
            start: None,
        }
    }

    /// The task for a copy or a fill.
    #[inline(always)]
    fn transfer(
        operation: Operation,
        size_bytes: usize,
        spread: Spread,
        start: Option<Arc<Timestamp>>,
    ) -> Self {
        let parts = size_bytes.div_ceil(PART_BYTES) as u32;
        Self {
            operation,
            spread,
            parts,
            is_large: parts >= LARGE_TRANSFER_PARTS,
            start,
        }
    }

    #[inline]
    fn run_untimed(&self, parts: Range<u32>) {
        match self.operation {
            Operation::Launch {
                entry,
                ref words,
                activity,
            } => {
                let _mode = StandardMode::enter();
                // SAFETY: the caller of `from_command` guarantees that the launch is valid, and no
                // other thread runs these blocks.
                let kernel = || unsafe { entry(words.as_ptr(), parts.start, parts.end) };
                activity.run(|| with_kernel_stack(kernel));
            }
            Operation::Copy {
                from,
                to,
                size_bytes,
            } => {
                let bytes = byte_range(parts, size_bytes);
                let source = (from + bytes.start) as *const u8;
                let destination = (to + bytes.start) as *mut u8;
                // SAFETY: the caller of `from_command` guarantees that both regions are valid, and
                // no other thread runs these parts.
                unsafe { std::ptr::copy_nonoverlapping(source, destination, bytes.len()) };
            }
            Operation::Fill {
                to,
                size_bytes,
                bits,
                width_bytes,
            } => {
                let bytes = byte_range(parts, size_bytes);
                let first = (to + bytes.start) as *mut u8;
                // SAFETY: as for a copy.
                let destination = unsafe { std::slice::from_raw_parts_mut(first, bytes.len()) };
                fill(destination, bits, width_bytes);
            }
            Operation::Call(ref call) => {
                let call = call.lock().take();
                if let Some(call) = call {
                    call();
                }
            }
        }
    }
}

impl Task for CpuTask {
    /// An event that is not timed has none.
    type Timestamp = Option<Arc<Timestamp>>;

    #[inline]
    fn parts(&self) -> u32 {
        match self.spread {
            Spread::AllThreads => self.parts,
            Spread::OneThread => 1,
        }
    }

    #[inline]
    fn is_large(&self) -> bool {
        self.is_large && self.spread == Spread::AllThreads
    }

    #[inline]
    fn run(&self, parts: Range<u32>) {
        let parts = match self.spread {
            Spread::AllThreads => parts,
            Spread::OneThread => 0..self.parts,
        };
        let Some(start) = &self.start else {
            return self.run_untimed(parts);
        };
        start.record();
        let cpu_time_before = thread_cpu_time();
        self.run_untimed(parts);
        let cpu_time = thread_cpu_time().saturating_sub(cpu_time_before);
        start.cpu_clock.add(cpu_time);
    }

    /// A callback may hold the device's last handle, and knows how to drop that.
    fn is_skippable(&self) -> bool {
        !matches!(self.operation, Operation::Call(_))
    }

    fn record(timestamp: &Self::Timestamp) {
        if let Some(timestamp) = timestamp {
            timestamp.record();
        }
    }
}

#[inline]
fn is_large_launch(launch: &Launch) -> bool {
    let items = u64::from(launch.blocks) * u64::from(launch.block_size);
    items >= LARGE_LAUNCH_ITEMS || (launch.is_coarse && launch.blocks > 1)
}

/// The bytes that some parts of a copy or a fill cover. The last part may be short.
#[inline]
fn byte_range(parts: Range<u32>, size_bytes: usize) -> Range<usize> {
    let start = parts.start as usize * PART_BYTES;
    let end = parts.end as usize * PART_BYTES;
    start..end.min(size_bytes)
}
