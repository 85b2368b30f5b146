//! What a stage is given for one run, and what comes of it.

use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, OnceLock};

use septum_core::{Buffer, ElementInfo, Event, Kernel, ScalarType, Stream};

use super::capacities::Sizes;

/// A kernel that a stage asked for, loaded on the stage's device.
#[derive(Debug, Clone)]
pub(crate) struct NumberedKernel {
    /// From [`new_kernel_number`].
    pub number: u32,
    pub kernel: Kernel,
}

/// A number that no other kernel of this process has, so that one from another stage is an error
/// and not another kernel.
pub(crate) fn new_kernel_number() -> u32 {
    static NEXT: AtomicU32 = AtomicU32::new(0);
    NEXT.fetch_add(1, Relaxed)
}

/// The length of a table or of a column.
#[derive(Debug, Clone, Default)]
pub(crate) struct TableLength {
    pub capacity: usize,
    /// One `u32` on the device, which is at most the capacity. Without it, the length is just that.
    pub count: Option<Buffer<u8>>,
}

impl TableLength {
    pub fn known(rows: usize) -> Self {
        Self {
            capacity: rows,
            count: None,
        }
    }

    /// Whether the two are sure to be equal, whatever their counts hold.
    pub fn is_same(&self, other: &Self) -> bool {
        self.capacity == other.capacity && self.has_count(other.count.as_ref())
    }

    pub fn has_count(&self, count: Option<&Buffer<u8>>) -> bool {
        match (&self.count, count) {
            (Some(own), Some(other)) => own.is_same(other),
            (None, None) => true,
            _ => false,
        }
    }
}

/// A column that a stage reads.
#[derive(Debug)]
pub(crate) struct InputColumn {
    pub ty: ScalarType,
    /// As long as the capacity.
    pub buffer: Buffer<u8>,
    pub length: TableLength,
    /// The end of its copy, if it is on its way on another stream.
    pub arrival: Option<Event>,
}

/// A column that a stage has made.
#[derive(Debug, Clone)]
pub(crate) struct OutputColumn {
    pub buffer: Buffer<u8>,
    pub count: Option<Buffer<u8>>,
    /// Whether it is the stage's own memory, and not one of its inputs passed on.
    pub is_scratch: bool,
}

/// An array that a stage has derived from side tables. All commands that write it have finished.
#[derive(Debug)]
pub(crate) struct DerivedArray {
    pub buffer: Buffer<u8>,
    pub element: ElementInfo,
}

/// Where a derived array is kept, once a run has made it.
pub(crate) type DerivedCell = Arc<OnceLock<DerivedArray>>;

/// How a stage learns the numbers that its kernels count.
#[derive(Debug, Clone, Copy, Default)]
pub(crate) enum Counting<'a> {
    /// The host waits for them.
    #[default]
    OnHost,
    /// They stay on the device, which checks what the host assumes of them.
    OnDevice {
        /// The number of [`septum_primitives::COUNT_KERNEL`], if the stage may need it.
        kernel: Option<u32>,
        /// Only while the commands are recorded: a stream for those that must not be in the
        /// recording. The host cannot wait then.
        unrecorded: Option<&'a Stream>,
    },
}

/// What a stage asked for and what it promised, in the order of its [`Setup`](septum_sdk::Setup).
#[derive(Debug, Default)]
pub(crate) struct Ports<'a> {
    /// That of the step's table.
    pub rows: TableLength,
    pub kernels: &'a [NumberedKernel],
    pub inputs: &'a [InputColumn],
    /// The types of the columns that it adds.
    pub outputs: &'a [ScalarType],
    /// For each array that it derives, where that is kept, if it can be.
    pub derived: &'a [Option<DerivedCell>],
    /// The capacities that earlier runs have found it to need.
    pub learned: Option<&'a Sizes>,
    pub counting: Counting<'a>,
}

/// What one run of a stage has shown, whether or not it failed.
#[derive(Debug, Default)]
pub(crate) struct Findings {
    /// What was needed of each capacity that was too small.
    pub shortfalls: Sizes,
    /// Whether it went on without a number that the host would otherwise have waited for.
    pub has_assumed: bool,
    /// Whether the host has waited for the device.
    pub has_waited: bool,
    /// The sum of all its allocations.
    pub scratch_bytes: usize,
}
