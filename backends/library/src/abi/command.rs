//! Commands, and the memory that they name.

use std::ptr::null;

use septum_core::Result;
use septum_core::backend::{Allocation, Binding, Command, KernelId, Launch, Node, Region, Space};
use septum_sdk::abi::read_slice;

use super::UnknownValue;

/// In the order of their numbers.
const SPACES: [Space; 3] = [Space::Device, Space::Constant, Space::Host];

const LAUNCH: u32 = 0;
const COPY: u32 = 1;
const FILL: u32 = 2;

pub(crate) fn space_code(space: Space) -> u32 {
    SPACES.iter().take_while(|&&own| own != space).count() as u32
}

pub(crate) fn space_of(code: u32) -> Result<Space> {
    let space = SPACES.get(code as usize).copied();
    Ok(space.ok_or_else(|| UnknownValue::new("kind of memory", code))?)
}

/// `SeptumRegion`
#[repr(C)]
#[derive(Clone, Copy, Default)]
pub(crate) struct RawRegion {
    space: u32,
    handle: u64,
    offset_bytes: usize,
}

impl From<Region> for RawRegion {
    fn from(region: Region) -> Self {
        Self {
            space: space_code(region.allocation.space),
            handle: region.allocation.handle,
            offset_bytes: region.offset_bytes,
        }
    }
}

impl RawRegion {
    pub fn read(self) -> Result<Region> {
        Ok(Region {
            allocation: Allocation::new(space_of(self.space)?, self.handle),
            offset_bytes: self.offset_bytes,
        })
    }
}

/// `SeptumCommand`
#[repr(C)]
pub(crate) struct RawCommand {
    size: usize,
    kind: u32,
    is_coarse: u32,
    kernel: u64,
    blocks: u32,
    block_size: u32,
    words: *const u64,
    word_count: usize,
    bindings: *const Binding,
    binding_count: usize,
    from: RawRegion,
    to: RawRegion,
    size_bytes: usize,
    bits: u64,
    width_bytes: usize,
}

impl RawCommand {
    /// It points into `command`.
    pub fn of(command: &Command) -> Result<Self> {
        Ok(match *command {
            Command::Launch(ref launch) => Self {
                is_coarse: launch.is_coarse.into(),
                kernel: launch.kernel.0,
                blocks: launch.blocks,
                block_size: launch.block_size,
                words: launch.words().as_ptr(),
                word_count: launch.words().len(),
                bindings: launch.bindings().as_ptr(),
                binding_count: launch.bindings().len(),
                ..Self::empty(LAUNCH)
            },
            Command::Copy {
                from,
                to,
                size_bytes,
                ..
            } => Self {
                from: from.into(),
                to: to.into(),
                size_bytes,
                ..Self::empty(COPY)
            },
            Command::Fill {
                to,
                size_bytes,
                bits,
                width_bytes,
                ..
            } => Self {
                to: to.into(),
                size_bytes,
                bits,
                width_bytes,
                ..Self::empty(FILL)
            },
            _ => return Err(command.unsupported()),
        })
    }

    fn empty(kind: u32) -> Self {
        Self {
            size: size_of::<Self>(),
            kind,
            is_coarse: 0,
            kernel: 0,
            blocks: 0,
            block_size: 0,
            words: null(),
            word_count: 0,
            bindings: null(),
            binding_count: 0,
            from: RawRegion::default(),
            to: RawRegion::default(),
            size_bytes: 0,
            bits: 0,
            width_bytes: 0,
        }
    }

    /// # Safety
    ///
    /// Its pointers are valid.
    pub unsafe fn read(&self) -> Result<Command> {
        Ok(match self.kind {
            LAUNCH => {
                // SAFETY: the caller's duty.
                let words = unsafe { read_slice(self.words, self.word_count) }?;
                // SAFETY: the caller's duty.
                let bindings = unsafe { read_slice(self.bindings, self.binding_count) }?;
                let kernel = KernelId(self.kernel);
                let mut launch = Launch::new(kernel, self.blocks, self.block_size, words, bindings);
                launch.is_coarse = self.is_coarse != 0;
                Command::Launch(launch)
            }
            COPY => Command::copy(self.from.read()?, self.to.read()?, self.size_bytes),
            FILL => Command::fill(
                self.to.read()?,
                self.size_bytes,
                self.bits,
                self.width_bytes,
            ),
            kind => return Err(UnknownValue::new("kind of command", kind).into()),
        })
    }
}

/// `SeptumNode`
#[repr(C)]
pub(crate) struct RawNode {
    command: *const RawCommand,
    after: *const usize,
    after_count: usize,
}

impl RawNode {
    /// It points into `node` and to `command`, which is that of the node.
    pub fn of(node: &Node, command: &RawCommand) -> Self {
        Self {
            command,
            after: node.after.as_ptr(),
            after_count: node.after.len(),
        }
    }

    /// # Safety
    ///
    /// Its pointers are valid, and so are its command's.
    pub unsafe fn read(&self) -> Result<Node> {
        // SAFETY: the caller's duty.
        unsafe {
            Ok(Node {
                command: (*self.command).read()?,
                after: read_slice(self.after, self.after_count)?.to_vec(),
            })
        }
    }
}
