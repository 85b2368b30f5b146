//! What a device has room for, and the check of a kernel's code against that.

use septum_lang::abi::MAX_BLOCK_SIZE;
use septum_lang::{CodeInfo, Descriptor};

use crate::{Error, ErrorDetail, ErrorKind, Result};

/// The most that a kernel may use on a device. The default has no limits.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub struct KernelLimits {
    /// Whose limits they are, as a message says it.
    pub owner: &'static str,
    /// The shared memory of one block.
    pub shared_bytes: usize,
    /// The private memory of one thread.
    pub private_bytes: usize,
    /// The `UNIFORM` parameters. A kernel's constant tables count as one more.
    pub constant_args: usize,
    /// The stack, if a block runs on one thread of the host.
    pub stack: Option<BlockStack>,
}

/// The stack that a block runs on, and what lies there.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum BlockStack {
    /// The shared memory, one thread's private memory, and of the other threads what lives across
    /// phases. Code that does not fix its block size has room for the largest.
    Phases {
        /// How much of it a kernel may use.
        size_bytes: usize,
    },
    /// All the private memory of every thread, so a smaller block needs less.
    Threads {
        /// How much of it a kernel may use.
        size_bytes: usize,
    },
}

impl Default for KernelLimits {
    fn default() -> Self {
        Self {
            owner: "this device",
            shared_bytes: usize::MAX,
            private_bytes: usize::MAX,
            constant_args: usize::MAX,
            stack: None,
        }
    }
}

impl KernelLimits {
    /// Refuses code that fits with no block size, as a [`LimitError`].
    ///
    /// Loading does this for each kernel. A backend calls it before it compiles, so that its
    /// compiler's own message does not come first.
    pub fn check(&self, kernel: &str, info: &CodeInfo) -> Result<()> {
        let uses = [
            (Resource::SharedMemory, info.shared_bytes, self.shared_bytes),
            (
                Resource::PrivateMemory,
                info.private_bytes,
                self.private_bytes,
            ),
            (
                Resource::ConstantArguments,
                info.constant_args,
                self.constant_args,
            ),
        ];
        for (resource, needed, limit) in uses {
            self.check_use(kernel, resource, needed, limit)?;
        }
        Ok(())
    }

    /// The largest block that fits the stack. It is an error if the `requested` one does not.
    pub(super) fn max_block_size(
        &self,
        kernel: &str,
        descriptor: &Descriptor,
        info: &CodeInfo,
        requested: Option<u32>,
    ) -> Result<u32> {
        match self.stack {
            None => Ok(MAX_BLOCK_SIZE),
            Some(BlockStack::Phases { size_bytes }) => {
                let block_size = descriptor.block_size.unwrap_or(MAX_BLOCK_SIZE);
                let needed = info
                    .per_thread_bytes
                    .saturating_mul(block_size as usize)
                    .saturating_add(info.private_bytes)
                    .saturating_add(info.shared_bytes);
                self.check_use(kernel, Resource::Stack { block_size }, needed, size_bytes)?;
                Ok(MAX_BLOCK_SIZE)
            }
            Some(BlockStack::Threads { size_bytes }) => {
                let block_size = requested.unwrap_or(1);
                let needed = info.private_bytes.saturating_mul(block_size as usize);
                self.check_use(kernel, Resource::Stack { block_size }, needed, size_bytes)?;

                let fitting = size_bytes / info.private_bytes.max(1);
                let fitting = fitting.clamp(1, MAX_BLOCK_SIZE as usize) as u32;
                // Where the size is ours to choose, a power of two suits the driver's vectors.
                Ok(block_size.max(1 << fitting.ilog2()))
            }
        }
    }

    fn check_use(
        &self,
        kernel: &str,
        resource: Resource,
        needed: usize,
        limit: usize,
    ) -> Result<()> {
        if needed <= limit {
            return Ok(());
        }
        Err(Error::from(LimitError {
            kernel: kernel.to_owned(),
            resource,
            needed,
            limit,
            owner: self.owner,
        }))
    }
}

/// A kernel that needs more of something than the device has.
#[derive(Debug, thiserror::Error)]
#[error(
    "kernel `{kernel}` needs {needed} {}, but {owner} has {limit}; {}",
    resource.unit(),
    resource.way_out()
)]
pub struct LimitError {
    /// The kernel's qualified name.
    pub kernel: String,
    /// What there is too little of.
    pub resource: Resource,
    /// How much the kernel needs.
    pub needed: usize,
    /// How much it may have.
    pub limit: usize,
    owner: &'static str,
}

impl ErrorDetail for LimitError {
    fn kind(&self) -> ErrorKind {
        ErrorKind::Unsupported
    }
}

/// What a [`LimitError`] is about.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Resource {
    /// The bytes of a block's `SHARED` arrays.
    SharedMemory,
    /// The bytes of a thread's variables.
    PrivateMemory,
    /// `UNIFORM` parameters, and one for all constant tables.
    ConstantArguments,
    /// The bytes that a block takes on a thread of the host.
    Stack {
        /// The threads in that block.
        block_size: u32,
    },
}

impl Resource {
    fn unit(self) -> String {
        match self {
            Self::SharedMemory => "bytes of shared memory".to_owned(),
            Self::PrivateMemory => "bytes of private memory for each thread".to_owned(),
            Self::ConstantArguments => "arguments in constant memory".to_owned(),
            Self::Stack { block_size } => format!("bytes of stack for a block of {block_size}"),
        }
    }

    fn way_out(self) -> &'static str {
        match self {
            Self::SharedMemory => "use smaller `SHARED` arrays",
            Self::PrivateMemory => "move its large arrays into a span",
            Self::ConstantArguments => {
                "turn some `UNIFORM`s into `IN`s (its constant tables count as one)"
            }
            Self::Stack { .. } => "move its large arrays into a span, or give it a smaller `BLOCK`",
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Module;

    fn max_block_size(stack: BlockStack, signature: &str, private_bytes: usize) -> Result<u32> {
        let module = Module::from_text("p", &format!("KERNEL({signature}) {{}}"))?;
        let kernel = &module.kernels()[0];
        let info = CodeInfo {
            private_bytes,
            per_thread_bytes: private_bytes,
            ..CodeInfo::default()
        };
        let limits = KernelLimits {
            stack: Some(stack),
            ..KernelLimits::default()
        };
        limits.max_block_size("p.k", kernel, &info, kernel.block_size)
    }

    #[test]
    fn a_block_shrinks_to_fit_the_stack_unless_its_size_is_fixed() {
        let stack = BlockStack::Threads {
            size_bytes: 100_000,
        };
        assert_eq!(max_block_size(stack, "k", 1000).unwrap(), 64);
        assert_eq!(max_block_size(stack, "k, BLOCK(100)", 1000).unwrap(), 100);
        assert_eq!(
            max_block_size(stack, "k, BLOCK(101)", 1000)
                .unwrap_err()
                .to_string(),
            "kernel `p.k` needs 101000 bytes of stack for a block of 101, but this device has \
             100000; move its large arrays into a span, or give it a smaller `BLOCK`"
        );
        assert!(max_block_size(stack, "k", 100_001).is_err());
    }

    #[test]
    fn what_lives_across_phases_counts_for_the_largest_block() {
        let stack = BlockStack::Phases {
            size_bytes: 100_000,
        };
        assert!(max_block_size(stack, "k", 1000).is_err());
        assert!(max_block_size(stack, "k, BLOCK(64)", 1000).is_ok());
    }
}
