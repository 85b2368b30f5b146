//! Commands, as plain values. Memory is named by allocation and offset, since OpenCL has no
//! pointers.

use std::sync::LazyLock;

use smallvec::SmallVec;

use crate::Activity;
use crate::names::Name;

/// The alignment of every allocation.
pub(crate) const ALIGN_BYTES: usize = 256;

/// How many words and bindings a launch holds without allocating.
const INLINE_WORDS: usize = 24;
const INLINE_BINDINGS: usize = 8;

/// Where memory is.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Space {
    /// The device's own memory.
    Device,
    /// Device memory that kernels take as `UNIFORM`. An allocation has at most 64 KiB.
    Constant,
    /// Host memory that the device can copy to and from by itself: pinned, on a GPU.
    Host,
}

/// A piece of memory from [`DeviceBackend::allocate`](super::DeviceBackend::allocate).
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub struct Allocation {
    /// Where it is.
    pub space: Space,
    /// The backend's own identifier of it. For host memory, its address.
    pub handle: u64,
}

impl Allocation {
    /// An allocation with these fields.
    pub fn new(space: Space, handle: u64) -> Self {
        Self { space, handle }
    }
}

/// A position in an allocation.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Region {
    /// The allocation.
    pub allocation: Allocation,
    /// The distance from its start.
    pub offset_bytes: usize,
}

impl Region {
    pub(crate) fn start_of(allocation: Allocation) -> Self {
        Self {
            allocation,
            offset_bytes: 0,
        }
    }

    /// The position of an address in device memory, where handles are addresses.
    pub fn from_address(address: u64) -> Self {
        // Alignment is checked on offsets, so the handle must have that of an allocation.
        let offset_bytes = address % ALIGN_BYTES as u64;
        Self {
            allocation: Allocation::new(Space::Device, address - offset_bytes),
            offset_bytes: offset_bytes as usize,
        }
    }

    /// The address, where handles are addresses.
    pub fn address(self) -> u64 {
        self.allocation.handle + self.offset_bytes as u64
    }

    /// The position that is `size_bytes` further on.
    pub(crate) fn skip(self, size_bytes: usize) -> Self {
        Self {
            offset_bytes: self.offset_bytes + size_bytes,
            ..self
        }
    }
}

/// A backend's own identifier of a loaded kernel.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct KernelId(pub u64);

/// Says that a word of a launch is an offset into an allocation.
#[repr(C)]
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Binding {
    /// The word's index.
    pub word: usize,
    /// The allocation's handle.
    pub handle: u64,
}

/// One run of a kernel.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Launch {
    /// The kernel.
    pub kernel: KernelId,
    /// The number of blocks.
    pub blocks: u32,
    /// The number of threads in each.
    pub block_size: u32,
    /// Whether the launch was sized in blocks, which hints that each block has much to do.
    pub is_coarse: bool,
    pub(crate) name: Name,
    /// The size of its spans, twice for one that is both read and written.
    pub(crate) span_bytes: usize,
    pub(crate) words: SmallVec<[u64; INLINE_WORDS]>,
    pub(crate) bindings: SmallVec<[Binding; INLINE_BINDINGS]>,
}

impl Launch {
    /// A launch with these fields, for a backend that gets its launches through a C interface.
    pub fn new(
        kernel: KernelId,
        blocks: u32,
        block_size: u32,
        words: &[u64],
        bindings: &[Binding],
    ) -> Self {
        static NAME: LazyLock<Name> = LazyLock::new(|| Name::new("a kernel of the host"));
        Self {
            kernel,
            blocks,
            block_size,
            is_coarse: false,
            name: *NAME,
            span_bytes: 0,
            words: SmallVec::from_slice(words),
            bindings: SmallVec::from_slice(bindings),
        }
    }

    /// The kernel's name, with the input that this thread works on. Ask on the submitting thread.
    #[inline]
    pub fn activity(&self) -> Activity {
        Activity::launched(self.name)
    }

    /// The words that the kernel's entry point takes, with offsets in place of addresses.
    pub fn words(&self) -> &[u64] {
        &self.words
    }

    /// The words that are offsets. Those of counts that are not in use are left out.
    pub fn bindings(&self) -> &[Binding] {
        &self.bindings
    }

    /// Makes a word that is an offset point to `region`.
    pub(crate) fn rebind(&mut self, word: usize, region: Region) {
        self.words[word] = region.offset_bytes as u64;
        for binding in &mut self.bindings {
            if binding.word == word {
                binding.handle = region.allocation.handle;
            }
        }
    }

    /// The words for a device whose handles are addresses.
    #[inline(always)]
    pub fn addressed_words(&self) -> Words {
        let mut words = Words::default();
        words.set_addressed(self);
        words
    }
}

/// A copy of a launch's words.
#[derive(Debug, Clone, Default)]
pub struct Words(SmallVec<[u64; INLINE_WORDS]>);

impl Words {
    /// Makes these the [`Launch::addressed_words`], where they are.
    #[inline(always)]
    pub fn set_addressed(&mut self, launch: &Launch) {
        self.0.clear();
        self.0.insert_from_slice(0, &launch.words);
        let words = self.0.as_mut_slice();
        for binding in &launch.bindings {
            words[binding.word] += binding.handle;
        }
    }
}

impl std::ops::Deref for Words {
    type Target = [u64];

    #[inline]
    fn deref(&self) -> &[u64] {
        &self.0
    }
}

/// Something for a stream to do. A backend answers a kind that it does not know with
/// [`Command::unsupported`].
#[derive(Debug, Clone)]
#[expect(
    clippy::large_enum_variant,
    reason = "boxing a launch would cost an allocation each time"
)]
#[non_exhaustive]
pub enum Command {
    /// Runs a kernel.
    Launch(Launch),
    /// Copies between regions that do not overlap. At most one of them is in host memory.
    #[non_exhaustive]
    Copy {
        /// The source.
        from: Region,
        /// The destination.
        to: Region,
        /// How much to copy.
        size_bytes: usize,
    },
    /// Repeats a number through device or constant memory.
    #[non_exhaustive]
    Fill {
        /// The destination, aligned to the number's width.
        to: Region,
        /// How much to fill: a multiple of the number's width.
        size_bytes: usize,
        /// The number's bits.
        bits: u64,
        /// The number's width: 1, 2, 4 or 8.
        width_bytes: usize,
    },
}

impl Command {
    /// A [`Command::Copy`] with these fields.
    pub fn copy(from: Region, to: Region, size_bytes: usize) -> Self {
        Self::Copy {
            from,
            to,
            size_bytes,
        }
    }

    /// A [`Command::Fill`] with these fields.
    pub fn fill(to: Region, size_bytes: usize, bits: u64, width_bytes: usize) -> Self {
        Self::Fill {
            to,
            size_bytes,
            bits,
            width_bytes,
        }
    }
}

/// Does a [`Command::Fill`] in memory that the host can reach.
pub fn fill(bytes: &mut [u8], bits: u64, width_bytes: usize) {
    match width_bytes {
        2 => bytemuck::cast_slice_mut(bytes).fill(bits as u16),
        4 => bytemuck::cast_slice_mut(bytes).fill(bits as u32),
        8 => bytemuck::cast_slice_mut(bytes).fill(bits),
        _ => bytes.fill(bits as u8),
    }
}
