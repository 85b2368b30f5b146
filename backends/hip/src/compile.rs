//! The toolchain: hiprtc, for one architecture.

use septum_core::backend::KernelLimits;
use septum_core::lang::Target;
use septum_core::{Options, Result};
use septum_rtc::{Job, Maths, Toolchain};

use crate::BACKEND_NAME;
use crate::error::HipError;
use crate::hiprtc::Hiprtc;
use crate::runtime::Runtime;

const COMMON_FLAGS: &[&str] = &["-std=c++17", "-O3", "-w"];
/// These give the same bits as the CPU. hiprtc fuses products unless it is told not to.
const EXACT_MATH_FLAGS: &[&str] = &[
    "-ffp-contract=off",
    "-fhip-fp32-correctly-rounded-divide-sqrt",
    "-fno-gpu-flush-denormals-to-zero",
];
/// `-ffast-math` would also assume that there are no infinities, which kernels test for.
const FAST_MATH_FLAGS: &[&str] = &[
    "-ffp-contract=fast",
    "-fno-hip-fp32-correctly-rounded-divide-sqrt",
    "-fgpu-flush-denormals-to-zero",
    "-DSEPTUM_FAST_MATH",
];

/// What every GPU allows a block.
const MAX_SHARED_BYTES: usize = 64 << 10;
/// What every GPU allows a thread: 13 bits count the KiB of a wavefront of 64.
const MAX_PRIVATE_BYTES: usize = 127 << 10;

/// `[backends.hip]` has no keys.
#[derive(serde::Deserialize)]
#[serde(deny_unknown_fields)]
struct Settings {}

pub(crate) struct HipToolchain {
    /// Such as `gfx90a`. Code runs on that architecture alone.
    arch: String,
    /// Whether `rtc.arch` has named it, and not the GPU.
    is_named: bool,
    /// `rtc.flags`.
    user_flags: Vec<String>,
}

impl HipToolchain {
    /// `native_arch` is asked only if `rtc.arch` names none.
    pub fn new(options: &Options, native_arch: impl FnOnce() -> Result<String>) -> Result<Self> {
        // This rejects any key in the table.
        let Settings {} = options.backend_table(BACKEND_NAME)?;
        let is_named = options.rtc.arch != "native";
        Ok(Self {
            arch: if is_named {
                options.rtc.arch.clone()
            } else {
                native_arch()?
            },
            is_named,
            user_flags: options.rtc.flags.clone(),
        })
    }

    /// hiprtc, if it knows the architecture.
    fn hiprtc(&self) -> Result<&'static Hiprtc> {
        let hiprtc = Hiprtc::get()?;
        if hiprtc.archs.contains(&self.arch) {
            return Ok(hiprtc);
        }
        let name = self.arch.clone();
        let error = if self.is_named {
            let known = hiprtc.archs.clone();
            HipError::UnknownArch { name, known }
        } else {
            HipError::UnknownGpu { name }
        };
        Err(error.into())
    }
}

impl Toolchain for HipToolchain {
    fn target(&self) -> Target {
        Target::Hip
    }

    fn limits(&self) -> KernelLimits {
        let mut limits = KernelLimits::default();
        limits.shared_bytes = MAX_SHARED_BYTES;
        limits.private_bytes = MAX_PRIVATE_BYTES;
        limits
    }

    fn arch(&self) -> String {
        self.arch.clone()
    }

    fn flags(&self, maths: Maths) -> Result<Vec<String>> {
        let math_flags = match maths {
            Maths::Fast => FAST_MATH_FLAGS,
            _ => EXACT_MATH_FLAGS,
        };
        let built_in = COMMON_FLAGS.iter().chain(math_flags);
        let mut flags: Vec<String> = built_in.map(|&flag| flag.to_owned()).collect();
        flags.extend_from_slice(&self.user_flags);
        Ok(flags)
    }

    /// hiprtc's own version is the same in every release.
    fn identity(&self) -> Result<String> {
        self.hiprtc()?;
        Ok(format!("hiprtc of HIP {}", Runtime::get()?.version()))
    }

    fn compile(&self, job: &Job<'_>) -> Result<Vec<u8>> {
        let arch_flag = format!("--offload-arch={}", self.arch);
        self.hiprtc()?.compiler.compile(job, arch_flag)
    }
}
