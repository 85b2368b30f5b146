//! The hook that instrumented kernels call through `lang/prelude/instrumented.h`.
//!
//! It runs in the child process, so it takes no lock. It chooses the order of the GPU threads, and
//! therefore knows which of them makes each access to memory.

use std::cell::RefCell;
use std::ffi::{CStr, c_char};
use std::io::{PipeWriter, Write};
use std::ops::Range;

use rand::Rng;
use rand_pcg::Pcg64;

use crate::child::exit_child;
use crate::finding::Finding;
use crate::shadow::{Access, AccessKind, GpuThread, Group, Region, RegionKind, ShadowRegion};

// The events, as `instrumented.h` numbers them.
const SEPTUM_READ: u32 = 0;
const SEPTUM_WRITE: u32 = 1;
const SEPTUM_ATOMIC_READ: u32 = 2;
const SEPTUM_ATOMIC_WRITE: u32 = 3;
const SEPTUM_ITEM: u32 = 4;
const SEPTUM_NEW_BLOCK: u32 = 5;
const SEPTUM_PHASE: u32 = 6;
const SEPTUM_SHARED: u32 = 7;

/// An index that no thread of a block has. It ends the loop of a `PHASE`.
const NO_MORE_THREADS: u16 = u16::MAX;

thread_local! {
    static SANITIZER: RefCell<Option<Sanitizer>> = const { RefCell::new(None) };
}

/// Makes [`hook`] report to `sanitizer` on this thread.
pub(crate) fn install(sanitizer: Sanitizer) {
    SANITIZER.set(Some(sanitizer));
}

/// Says that the kernel's entry point is about to be called for another block of the grid.
pub(crate) fn enter_kernel() {
    SANITIZER.with_borrow_mut(|sanitizer| {
        if let Some(sanitizer) = sanitizer {
            sanitizer.enter_kernel();
        }
    });
}

/// | event | `a` | `b` | `c` | returns |
/// |---|---|---|---|---|
/// | an access | address | size in bytes | | |
/// | `SEPTUM_ITEM` | the block's first item | turn | block size | the item to run |
/// | `SEPTUM_NEW_BLOCK` | block | | | |
/// | `SEPTUM_PHASE` | turn | block size | | the thread to run |
/// | `SEPTUM_SHARED` | address | length | element size | the address |
///
/// A turn counts the threads of a block that have run, from 0.
///
/// # Safety
///
/// The arguments are as `instrumented.h` passes them.
pub(crate) unsafe extern "C" fn hook(
    event: u32,
    a: u64,
    b: u64,
    c: u64,
    name: *const c_char,
) -> u64 {
    SANITIZER.with_borrow_mut(|sanitizer| {
        let Some(sanitizer) = sanitizer else { return 0 };
        let addresses = || a as usize..(a as usize).saturating_add(b as usize);
        match event {
            SEPTUM_READ => sanitizer.check_access(AccessKind::Read, addresses()),
            SEPTUM_WRITE => sanitizer.check_access(AccessKind::Write, addresses()),
            SEPTUM_ATOMIC_READ => sanitizer.check_access(AccessKind::AtomicRead, addresses()),
            SEPTUM_ATOMIC_WRITE => sanitizer.check_access(AccessKind::AtomicWrite, addresses()),
            SEPTUM_ITEM => return sanitizer.next_item(a, b, c),
            SEPTUM_NEW_BLOCK => sanitizer.start_block(a),
            SEPTUM_PHASE => {
                return sanitizer
                    .next_thread(a, b)
                    .unwrap_or(NO_MORE_THREADS)
                    .into();
            }
            SEPTUM_SHARED => {
                // SAFETY: the name is a string literal in the kernel's code.
                let name = unsafe { CStr::from_ptr(name) };
                sanitizer.add_shared_array(name, a as usize, b as usize, c as usize);
            }
            _ => unreachable!("`instrumented.h` has no event {event}"),
        }
        a
    })
}

/// The order in which the threads of a block run: from `first` on, wrapping around.
#[derive(Default)]
struct ThreadOrder {
    first: u64,
    is_descending: bool,
}

/// The state of one instrumented run.
pub(crate) struct Sanitizer {
    kernel_name: String,
    arguments: Vec<ShadowRegion>,
    shared_arrays: Vec<ShadowRegion>,
    poison_byte: Option<u8>,
    /// The GPU thread whose code is running.
    thread: GpuThread,
    order: ThreadOrder,
    random: Pcg64,
    /// Takes the first finding to the parent, as JSON.
    report: PipeWriter,
}

impl Sanitizer {
    pub fn new(
        kernel_name: &str,
        arguments: Vec<Region>,
        poison_byte: Option<u8>,
        random: Pcg64,
        report: PipeWriter,
    ) -> Self {
        Self {
            kernel_name: kernel_name.to_owned(),
            arguments: arguments.into_iter().map(ShadowRegion::new).collect(),
            shared_arrays: Vec::new(),
            poison_byte,
            thread: GpuThread {
                group: Group::Grid,
                index: None,
                phase: 0,
            },
            order: ThreadOrder::default(),
            random,
            report,
        }
    }

    fn enter_kernel(&mut self) {
        // They were on the stack of the previous call.
        self.shared_arrays.clear();
        self.thread.group = Group::Grid;
        self.thread.index = None;
    }

    /// Chooses the next item of a `FOR_EACH`.
    fn next_item(&mut self, first_item: u64, turn: u64, block_size: u64) -> u64 {
        let item = first_item + self.thread_for_turn(turn, block_size);
        self.thread.group = Group::Item(item);
        self.thread.index = Some(0);
        item
    }

    /// Starts an iteration of `FOR_EACH_BLOCK`.
    fn start_block(&mut self, block: u64) {
        self.thread = GpuThread {
            group: Group::Block(block),
            index: None,
            phase: self.thread.phase + 1,
        };
        for array in &mut self.shared_arrays {
            array.forget_accesses();
        }
    }

    /// Chooses the next thread of a `PHASE`, unless all have run.
    fn next_thread(&mut self, turn: u64, block_size: u64) -> Option<u16> {
        // A phase has a barrier at each end.
        if turn == 0 || turn == block_size {
            self.thread.phase += 1;
        }
        if matches!(self.thread.group, Group::Item(_)) {
            self.thread.group = Group::Grid;
        }
        self.thread.index = if turn < block_size {
            Some(self.thread_for_turn(turn, block_size) as u16)
        } else {
            None
        };
        self.thread.index
    }

    /// The index of the thread that has this turn. Each round of turns gets a new order.
    fn thread_for_turn(&mut self, turn: u64, block_size: u64) -> u64 {
        if turn == 0 {
            self.order = ThreadOrder {
                first: self.random.random_range(0..block_size),
                is_descending: self.random.random(),
            };
        }
        let distance = if self.order.is_descending {
            block_size - turn
        } else {
            turn
        };
        (self.order.first + distance) % block_size
    }

    fn add_shared_array(&mut self, name: &CStr, start: usize, len: usize, element_bytes: usize) {
        let size_bytes = len * element_bytes;
        self.shared_arrays.push(ShadowRegion::new(Region {
            name: name.to_string_lossy().into_owned(),
            kind: RegionKind::SharedArray,
            start,
            // `SHARED` leaves a margin of the array's own size on both sides.
            with_margins: start - size_bytes..start + 2 * size_bytes,
            len,
            element_bytes,
            is_tracked_by_byte: true,
        }));
    }

    /// Checks an access. If it is a bug, this reports it and ends the child.
    fn check_access(&mut self, kind: AccessKind, addresses: Range<usize>) {
        let address = addresses.start;
        let mut regions = self.arguments.iter_mut().chain(&mut self.shared_arrays);
        let Some(shadow) = regions.find(|shadow| shadow.region.with_margins.contains(&address))
        else {
            // Such as a local variable, or the status table.
            return;
        };

        let access = Access {
            thread: self.thread,
            kind,
        };
        let Err(violation) = shadow.check(access, addresses, self.poison_byte) else {
            return;
        };

        let message = violation.message(access);
        let finding = Finding::new(violation.finding_kind(), &self.kernel_name, message)
            .at(&shadow.region.name, shadow.element_index(address));
        let json = serde_json::to_vec(&finding).unwrap_or_default();
        let _ = self.report.write_all(&json);
        exit_child();
    }
}
