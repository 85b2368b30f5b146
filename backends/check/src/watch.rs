//! The hook behind `septum/check.h`. It runs in the child, sees every access, and knows which GPU thread would make it.

use std::cell::RefCell;
use std::ffi::{CStr, c_char};
use std::io::{PipeWriter, Write};

use rand::Rng;
use rand_pcg::Pcg64;

use crate::sandbox::SLOT_BITS;
use crate::{Finding, FindingKind};

/// Who is at work. A barrier orders the threads of one block, and nothing orders blocks.
#[derive(Clone, Copy, PartialEq, Eq)]
struct Thread {
    /// A block, or [`Thread::ITEMS`] plus the number of an item.
    group: u64,
    number: u16,
    /// How many barriers lie before, so that this only ever grows.
    phase: u32,
}

impl Thread {
    const ITEMS: u64 = 1 << 62;
    /// The number of code that every thread of the group runs: between phases, or before any loop.
    const EVERY: u16 = u16::MAX;
    const START: Self = Self {
        group: Self::ITEMS - 1,
        number: Self::EVERY,
        phase: 0,
    };

    fn can_overlap(self, other: Self) -> bool {
        self.group != other.group || (self.phase == other.phase && self.number != other.number)
    }

    fn name(self) -> String {
        match (self.group.checked_sub(Self::ITEMS), self.number) {
            (Some(item), _) => format!("item {item}"),
            _ if self.group == Self::START.group => "every thread".to_owned(),
            (_, Self::EVERY) => format!("every thread of block {}", self.group),
            (_, number) => format!("thread {number} of block {}", self.group),
        }
    }
}

/// The earlier accesses to an element that a new one could race with, by the hook's number for their kind.
/// Two of each are enough: a new access is by another thread than at least one of them.
type History = [[Option<Thread>; 2]; 4];
const VERBS: [&str; 4] = [
    "reads it",
    "writes it",
    "reads it atomically",
    "changes it atomically",
];

pub(crate) struct Region {
    pub name: String,
    pub start: usize,
    pub len: usize,
    pub element_bytes: usize,
    pub is_writable: bool,
    /// Threads may each have a field of a struct, so those are tracked by the byte.
    pub is_struct: bool,
}

struct Tracked {
    region: Region,
    is_shared: bool,
    /// Pages of 64, made when first touched.
    histories: Vec<Option<Box<[History; 64]>>>,
}

struct Watch {
    kernel: String,
    /// The spans by slot, and then the shared arrays.
    regions: Vec<Tracked>,
    spans: usize,
    base: usize,
    poison: Option<u8>,
    thread: Thread,
    random: Pcg64,
    /// The threads of a block take their turns from this one on, in this direction.
    order: (u64, bool),
    report: PipeWriter,
}

thread_local! {
    static WATCH: RefCell<Option<Watch>> = const { RefCell::new(None) };
}

pub(crate) fn start(
    kernel: &str,
    spans: Vec<Region>,
    base: usize,
    poison: Option<u8>,
    random: Pcg64,
    report: PipeWriter,
) {
    let regions: Vec<Tracked> = spans
        .into_iter()
        .map(|region| Tracked {
            region,
            is_shared: false,
            histories: Vec::new(),
        })
        .collect();
    WATCH.set(Some(Watch {
        kernel: kernel.to_owned(),
        spans: regions.len(),
        regions,
        base,
        poison,
        thread: Thread::START,
        random,
        order: (0, false),
        report,
    }));
}

/// Says that another block of the grid starts.
pub(crate) fn next_block() {
    WATCH.with_borrow_mut(|watch| {
        if let Some(watch) = watch {
            watch.regions.truncate(watch.spans);
            watch.thread = Thread {
                phase: watch.thread.phase,
                ..Thread::START
            };
        }
    });
}

/// # Safety
///
/// The arguments are as `septum/check.h` gives them.
pub(crate) unsafe extern "C" fn hook(
    event: u32,
    a: u64,
    b: u64,
    c: u64,
    name: *const c_char,
) -> u64 {
    WATCH.with_borrow_mut(|watch| {
        let Some(watch) = watch else { return 0 };
        match event {
            0..4 => watch.access(event as usize, a as usize, b as usize),
            4 => {
                let item = a + watch.turn(b, c);
                watch.thread = Thread {
                    group: Thread::ITEMS + item,
                    number: 0,
                    ..watch.thread
                };
                return item;
            }
            5 => {
                watch.thread = Thread {
                    group: a,
                    number: Thread::EVERY,
                    phase: watch.thread.phase + 1,
                };
                watch.regions[watch.spans..]
                    .iter_mut()
                    .for_each(|shared| shared.histories.clear());
            }
            6 => {
                let number = if a < b {
                    watch.turn(a, b) as u16
                } else {
                    Thread::EVERY
                };
                watch.thread = Thread {
                    number,
                    phase: watch.thread.phase + u32::from(a == 0 || a == b),
                    ..watch.thread
                };
                return number.into();
            }
            _ => {
                // SAFETY: the name is a literal in the kernel's code.
                let name = unsafe { CStr::from_ptr(name) }
                    .to_string_lossy()
                    .into_owned();
                let region = Region {
                    name,
                    start: a as usize,
                    len: b as usize,
                    element_bytes: c as usize,
                    is_writable: true,
                    is_struct: c > 8,
                };
                watch.regions.push(Tracked {
                    region,
                    is_shared: true,
                    histories: Vec::new(),
                });
            }
        }
        a
    })
}

impl Watch {
    /// The thread whose turn is the `at`th of `count`.
    fn turn(&mut self, at: u64, count: u64) -> u64 {
        if at == 0 {
            self.order = (self.random.random_range(0..count), self.random.random());
        }
        (self.order.0 + if self.order.1 { count - at } else { at }) % count
    }

    fn access(&mut self, kind: usize, address: usize, size_bytes: usize) {
        let slot = address.wrapping_sub(self.base) >> SLOT_BITS;
        let is_around = |&at: &usize| {
            let Region {
                start,
                len,
                element_bytes,
                ..
            } = self.regions[at].region;
            (start - len * element_bytes..start + 2 * len * element_bytes).contains(&address)
        };
        let Some(at) = (slot < self.spans)
            .then_some(slot)
            .or_else(|| (self.spans..self.regions.len()).find(is_around))
        else {
            return;
        };
        let tracked = &mut self.regions[at];
        if let Err((kind, index, message)) =
            tracked.note(kind, address, size_bytes, self.thread, self.poison)
        {
            let finding = Finding::new(kind, &self.kernel, message).at(&tracked.region.name, index);
            let _ = self
                .report
                .write_all(&serde_json::to_vec(&finding).unwrap_or_default());
            // SAFETY: this is the child, whose work is done.
            unsafe { libc::_exit(0) }
        }
    }
}

impl Tracked {
    fn note(
        &mut self,
        kind: usize,
        address: usize,
        size_bytes: usize,
        thread: Thread,
        poison: Option<u8>,
    ) -> Result<(), (FindingKind, i64, String)> {
        let Region {
            start,
            len,
            element_bytes,
            is_writable,
            is_struct,
            ..
        } = self.region;
        let (offset, is_write) = (address as i64 - start as i64, kind % 2 == 1);
        let found = |what, rest: &str| {
            Err((
                what,
                offset.div_euclid(element_bytes as i64),
                format!("{} {}{rest}", thread.name(), VERBS[kind]),
            ))
        };
        if offset < 0 || offset as usize + size_bytes > len * element_bytes {
            return found(
                FindingKind::OutOfBounds,
                &format!(", but there are {len} elements"),
            );
        }
        if is_write && !is_writable {
            return found(FindingKind::ReadOnly, ", but it is declared read-only");
        }
        if kind == 1 && thread.number == Thread::EVERY {
            return found(FindingKind::Race, ", outside any loop or phase");
        }
        // SAFETY: the bytes are inside the region.
        let bytes = unsafe { std::slice::from_raw_parts(address as *const u8, size_bytes) };
        let is_poison = |byte| bytes.iter().all(|&own| own == byte);
        let mut is_new = true;
        let unit = if is_struct { 1 } else { element_bytes };
        for at in (offset as usize / unit..(offset as usize + size_bytes).div_ceil(unit))
            .filter(|_| is_writable)
        {
            self.histories
                .resize_with(self.histories.len().max(at / 64 + 1), || None);
            let history = &mut self.histories[at / 64]
                .get_or_insert_with(|| Box::new([History::default(); 64]))[at % 64];
            for earlier in (0..4)
                .filter(|earlier| (is_write || earlier % 2 == 1) && (kind < 2 || *earlier < 2))
            {
                if let Some(other) = history[earlier]
                    .iter()
                    .flatten()
                    .find(|other| other.can_overlap(thread))
                {
                    return found(
                        FindingKind::Race,
                        &format!(
                            " and {} {}, with no barrier or atomic between them",
                            other.name(),
                            VERBS[earlier]
                        ),
                    );
                }
            }
            is_new &= history[1][0].is_none() && history[3][0].is_none();
            match &mut history[kind] {
                [Some(first), second] if first.can_overlap(thread) => *second = Some(thread),
                [first, _] => *first = Some(thread),
            }
        }
        // A single byte is the poison too often by chance.
        if kind != 1
            && is_new
            && ((self.is_shared && kind != 3) || (size_bytes > 1 && poison.is_some_and(is_poison)))
        {
            return found(FindingKind::Uninitialised, ", but nothing has written it");
        }
        Ok(())
    }
}
