//! What a translation may fix that the source leaves open: the values of constants and of uniforms,
//! and the bounds of a launch.

use crate::{Descriptor, ElementType, Param, ParamKind, Scalar, ScalarType, Target, Translation};

/// The threads of a wavefront, times the vector units of a compute unit, on AMD's GPUs for data centres.
const AMD_THREADS_PER_WAVE_SLOT: u32 = 64 * 4;

/// What a GPU's compiler is promised about a kernel's launches, and so may spend on registers.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct LaunchBounds {
    /// The threads in a block.
    pub block_size: u32,
    /// How many blocks must fit on one multiprocessor at once.
    pub min_blocks: Option<u32>,
}

impl LaunchBounds {
    /// The attribute of an entry point, with a space after it.
    pub(crate) fn attribute(self, target: Target) -> String {
        let size = self.block_size;
        match self.min_blocks {
            None => format!("__launch_bounds__({size}) "),
            // HIP counts the wavefronts of one vector unit.
            Some(blocks) if target == Target::Hip => {
                let waves = blocks
                    .saturating_mul(size)
                    .div_ceil(AMD_THREADS_PER_WAVE_SLOT);
                format!("__launch_bounds__({size}, {waves}) ")
            }
            Some(blocks) => format!("__launch_bounds__({size}, {blocks}) "),
        }
    }
}

/// Those that the translation gives a kernel, or else those of its signature.
pub(crate) fn launch_bounds(
    kernel: &Descriptor,
    translation: &Translation<'_>,
) -> Option<LaunchBounds> {
    let mut given = translation.launch_bounds.iter();
    let found = given.find(|(name, _)| *name == kernel.name);
    found.map(|&(_, bounds)| bounds).or_else(|| {
        Some(LaunchBounds {
            block_size: kernel.block_size?,
            min_blocks: None,
        })
    })
}

/// The constants that stand for a `UNIFORM` struct: its bytes, as words that are called `name[0]`,
/// `name[1]` and so on.
pub fn uniform_constants(name: &str, bytes: &[u8]) -> Vec<(String, Scalar)> {
    let mut constants = Vec::new();
    for (index, chunk) in bytes.chunks(size_of::<u64>()).enumerate() {
        let mut word = [0; size_of::<u64>()];
        word[..chunk.len()].copy_from_slice(chunk);
        let value = Scalar::from_bits(ScalarType::U64, u64::from_ne_bytes(word));
        constants.push((word_name(name, index), value));
    }
    constants
}

fn word_name(uniform: &str, index: usize) -> String {
    format!("{uniform}[{index}]")
}

impl Param {
    /// Whether the constant called `name` is its value, or a word of that.
    pub fn takes_constant(&self, name: &str) -> bool {
        match (self.kind, &self.element) {
            (ParamKind::Constant, _) => self.name == name,
            (ParamKind::Uniform, ElementType::Struct(_)) => name
                .strip_prefix(&self.name)
                .is_some_and(|rest| rest.starts_with('[')),
            _ => false,
        }
    }
}

fn constant(name: &str, translation: &Translation<'_>) -> Option<Scalar> {
    let found = translation.constants.iter().find(|(own, _)| own == name);
    found.map(|&(_, value)| value)
}

/// The value that a parameter has in the code, and not in the launch.
pub(crate) fn folded_constant(
    kernel: &Descriptor,
    param: &Param,
    translation: &Translation<'_>,
) -> Option<Scalar> {
    let value = constant(&param.name, translation)?;
    let is_folded = param.kind == ParamKind::Constant && !kernel.declines_rtc;
    (is_folded && param.element.scalar() == Some(value.ty())).then_some(value)
}

/// The words of the one struct that the parameter at `index` has in the code, and not in the launch.
pub(crate) fn folded_uniform(
    kernel: &Descriptor,
    index: usize,
    translation: &Translation<'_>,
) -> Option<Vec<u64>> {
    let param = &kernel.params[index];
    // Checks may have been dropped for a length that the launch promises, and the struct lacks.
    let has_promised_length = param.same_len_as.is_some()
        || (kernel.params.iter()).any(|other| other.same_len_as == Some(index));
    // OpenCL's uniforms have an address space of their own, and the checker follows their addresses.
    let needs_memory = translation.target == Target::OpenCl || translation.is_instrumented();
    let is_uniform = param.takes_constant(&word_name(&param.name, 0));
    if !is_uniform || kernel.declines_rtc || has_promised_length || needs_memory {
        return None;
    }

    let word_count = param.element.size_bytes().div_ceil(size_of::<u64>());
    let word = |at| constant(&word_name(&param.name, at), translation).map(Scalar::bits);
    (0..word_count).map(word).collect()
}
