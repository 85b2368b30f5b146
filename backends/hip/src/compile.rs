//! The toolchain: hiprtc, for one architecture.

use septum_core::backend::KernelLimits;
use septum_core::lang::Target;
use septum_core::{Options, Result};
use septum_gpu::TargetSpec;
use septum_rtc::{Job, Maths, Toolchain};

use crate::BACKEND_NAME;
use crate::error::HipError;
use crate::hiprtc::Hiprtc;
use crate::runtime::Runtime;

const TARGET: TargetSpec = TargetSpec {
    common_flags: &["-std=c++17", "-O3", "-w"],
    // hiprtc fuses products unless it is told not to.
    exact_flags: &[
        "-ffp-contract=off",
        "-fhip-fp32-correctly-rounded-divide-sqrt",
        "-fno-gpu-flush-denormals-to-zero",
    ],
    // `-ffast-math` would also assume that there are no infinities, which kernels test for.
    fast_flags: &[
        "-ffp-contract=fast",
        "-fno-hip-fp32-correctly-rounded-divide-sqrt",
        "-fgpu-flush-denormals-to-zero",
        "-DSEPTUM_FAST_MATH",
    ],
    max_shared_bytes: 64 << 10,
    // 13 bits count the KiB of a wavefront of 64.
    max_private_bytes: 127 << 10,
};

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
        TARGET.limits()
    }

    fn arch(&self) -> String {
        self.arch.clone()
    }

    fn flags(&self, maths: Maths) -> Result<Vec<String>> {
        Ok(TARGET.flags(maths, &self.user_flags))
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
