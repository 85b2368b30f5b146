//! The flags and limits of a vendor's GPUs, which are known without its compiler.

use septum_core::backend::KernelLimits;
use septum_rtc::Maths;

/// What holds for every GPU of one vendor.
pub struct TargetSpec {
    /// The flags of every compilation.
    pub common_flags: &'static [&'static str],
    /// Those that give the same bits as the CPU.
    pub exact_flags: &'static [&'static str],
    /// Those of `rtc.fast_math`.
    pub fast_flags: &'static [&'static str],
    /// What a block may have in shared arrays of fixed sizes.
    pub max_shared_bytes: usize,
    /// What a thread may have in variables.
    pub max_private_bytes: usize,
}

impl TargetSpec {
    /// The flags for a unit. The user's come last, so that they override ours.
    pub fn flags(&self, maths: Maths, user_flags: &[String]) -> Vec<String> {
        let math_flags = match maths {
            Maths::Fast => self.fast_flags,
            Maths::Exact | Maths::Inexact => self.exact_flags,
        };
        let built_in = self.common_flags.iter().chain(math_flags);
        let mut flags: Vec<String> = built_in.map(|&flag| flag.to_owned()).collect();
        flags.extend_from_slice(user_flags);
        flags
    }

    /// What a kernel may use.
    pub fn limits(&self) -> KernelLimits {
        let mut limits = KernelLimits::default();
        limits.shared_bytes = self.max_shared_bytes;
        limits.private_bytes = self.max_private_bytes;
        limits
    }
}
