//! The block size of a kernel, and what else the configuration promises a GPU's compiler.

use septum_lang::abi::MAX_BLOCK_SIZE;
use septum_lang::{Descriptor, LaunchBounds};

use super::module::Module;
use super::variant::setting_of;
use crate::options::Rtc;

impl Rtc {
    /// The threads in a block, unless the signature or `rtc.launch` says otherwise.
    pub const DEFAULT_BLOCK_SIZE: u32 = 256;

    /// What is in effect for the kernel with the qualified name `kernel`.
    pub fn launch_bounds(&self, kernel: &str, descriptor: &Descriptor) -> LaunchBounds {
        let configured = setting_of(&self.launch, kernel).copied();
        let min_blocks = setting_of(&self.min_blocks, kernel).copied();
        LaunchBounds {
            block_size: (descriptor.block_size.or(configured)).unwrap_or(Self::DEFAULT_BLOCK_SIZE),
            min_blocks: min_blocks.filter(|&count| count > 0),
        }
    }

    /// The bounds to compile into some of a module's kernels, by their short names: those that the
    /// configuration sets.
    pub fn configured_bounds(
        &self,
        module: &Module,
        kernels: &[usize],
    ) -> Vec<(String, LaunchBounds)> {
        let mut configured = Vec::new();
        for &index in kernels {
            let name = module.kernel_name(index);
            let descriptor = &module.kernels()[index];
            let bounds = self.launch_bounds(&name, descriptor);
            let is_set = setting_of(&self.launch, &name).is_some() || bounds.min_blocks.is_some();
            // An impossible size is an error of its own kernel, and must not fail the others.
            if is_set && (1..=MAX_BLOCK_SIZE).contains(&bounds.block_size) {
                configured.push((descriptor.name.clone(), bounds));
            }
        }
        configured
    }
}
