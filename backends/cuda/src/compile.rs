//! The toolchain: which architecture to ask NVRTC for, and with which flags.

use std::fmt;
use std::path::PathBuf;
use std::sync::OnceLock;

use septum_core::backend::KernelLimits;
use septum_core::lang::Target;
use septum_core::{ErrorDetail, ErrorKind, Options, Result};
use septum_gpu::TargetSpec;
use septum_rtc::{Job, Maths, Toolchain};

use crate::BACKEND_NAME;
use crate::arch::{Arch, CodeForm};
use crate::driver::{Cuda, Version};
use crate::nvrtc::Nvrtc;

const TARGET: TargetSpec = TargetSpec {
    common_flags: &[
        "--std=c++17",
        "--device-as-default-execution-space",
        "--disable-warnings",
    ],
    exact_flags: &[
        "--fmad=false",
        "--ftz=false",
        "--prec-div=true",
        "--prec-sqrt=true",
    ],
    fast_flags: &["--use_fast_math", "-DSEPTUM_FAST_MATH"],
    max_shared_bytes: 48 << 10,
    max_private_bytes: 512 << 10,
};

/// A compute capability that is further than this past NVRTC's latest is taken for a typing error.
const MAX_CAPABILITIES_AHEAD: u32 = 40;

/// `[backends.cuda]`.
#[derive(Default, serde::Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Settings {
    /// The path of `libnvrtc.so`.
    nvrtc: Option<PathBuf>,
}

/// NVRTC, for one architecture.
pub(crate) struct CudaToolchain {
    arch: Arch,
    /// The compute capability of the device, if there is one.
    device_capability: Option<u32>,
    /// `rtc.flags`.
    user_flags: Vec<String>,
    /// `backends.cuda.nvrtc`.
    nvrtc_path: Option<PathBuf>,
    /// It is loaded on first use.
    nvrtc: OnceLock<Result<Nvrtc>>,
}

impl CudaToolchain {
    pub fn new(options: &Options, device_capability: Option<u32>) -> Result<Self> {
        let settings: Settings = options.backend_table(BACKEND_NAME)?;
        let arch = match options.rtc.arch.as_str() {
            "native" => device_capability.map(|own| Arch::new(CodeForm::Cubin, own)),
            name => Arch::parse(name),
        };
        let arch = arch.ok_or_else(|| ArchError::Unknown {
            name: options.rtc.arch.clone(),
        })?;

        Ok(Self {
            arch,
            device_capability,
            user_flags: options.rtc.flags.clone(),
            nvrtc_path: settings.nvrtc,
            nvrtc: OnceLock::new(),
        })
    }

    fn nvrtc(&self) -> Result<&Nvrtc> {
        let loaded = self.nvrtc.get_or_init(|| match &self.nvrtc_path {
            Some(path) => Nvrtc::load(path),
            None => Nvrtc::find(driver_version(), self.arch.capability),
        });
        loaded.as_ref().map_err(Clone::clone)
    }

    /// What NVRTC is asked for: the wanted architecture if it knows that, and otherwise PTX for the
    /// latest earlier one.
    fn supported_arch(&self, nvrtc: &Nvrtc) -> Result<Arch> {
        let wanted = self.arch.capability;
        let versions = Versions {
            arch: self.arch,
            driver: driver_version(),
            nvrtc: nvrtc.version,
        };
        let is_of_device = self.device_capability == Some(wanted);
        match nvrtc.latest_capability_up_to(wanted) {
            Some(supported) if supported == wanted => Ok(self.arch),
            Some(earlier) if is_of_device || wanted - earlier <= MAX_CAPABILITIES_AHEAD => {
                Ok(Arch::new(CodeForm::Ptx, earlier))
            }
            Some(latest) => Err(ArchError::TooNew { versions, latest }.into()),
            None => Err(ArchError::TooOld { versions }.into()),
        }
    }
}

fn driver_version() -> Option<Version> {
    Cuda::get().ok().map(|cuda| cuda.version)
}

impl Toolchain for CudaToolchain {
    fn target(&self) -> Target {
        Target::Cuda
    }

    fn limits(&self) -> KernelLimits {
        TARGET.limits()
    }

    fn arch(&self) -> String {
        self.arch.to_string()
    }

    fn suitability(&self, arch: &str) -> Option<u32> {
        let arch = Arch::parse(arch)?;
        if arch == self.arch {
            return Some(u32::MAX);
        }
        arch.suitability(self.device_capability?)
    }

    fn flags(&self, maths: Maths) -> Result<Vec<String>> {
        Ok(TARGET.flags(maths, &self.user_flags))
    }

    fn identity(&self) -> Result<String> {
        Ok(format!("NVRTC {}", self.nvrtc()?.version))
    }

    fn compile(&self, job: &Job<'_>) -> Result<Vec<u8>> {
        let nvrtc = self.nvrtc()?;
        let arch = self.supported_arch(nvrtc)?;
        nvrtc
            .compiler
            .compile(job, format!("--gpu-architecture={arch}"))
    }
}

/// What a message names when code, driver and compiler do not fit each other.
#[derive(Debug)]
struct Versions {
    arch: Arch,
    driver: Option<Version>,
    nvrtc: Version,
}

impl fmt::Display for Versions {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "the code is for {}, the driver's CUDA is ", self.arch)?;
        match self.driver {
            Some(version) => write!(f, "{version}")?,
            None => f.write_str("none")?,
        }
        write!(f, ", NVRTC is {}", self.nvrtc)
    }
}

/// An architecture that cannot be compiled for.
#[derive(Debug, thiserror::Error)]
enum ArchError {
    #[error(
        "`rtc.arch`: CUDA has no architecture `{name}`; \
         use `native`, or a name such as `sm_90` or `compute_80`"
    )]
    Unknown { name: String },
    #[error(
        "this NVRTC no longer compiles for so old a GPU: {versions}; \
         set `backends.cuda.nvrtc` to an older one"
    )]
    TooOld { versions: Versions },
    #[error("`rtc.arch`: the latest GPU that this NVRTC knows is `sm_{latest}`: {versions}")]
    TooNew { versions: Versions, latest: u32 },
}

impl ErrorDetail for ArchError {
    fn kind(&self) -> ErrorKind {
        match self {
            Self::Unknown { .. } | Self::TooNew { .. } => ErrorKind::Config,
            Self::TooOld { .. } => ErrorKind::Unsupported,
        }
    }
}
