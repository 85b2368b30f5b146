//! The toolchain: which architecture to ask NVRTC for, and with which flags.

use std::fmt;
use std::path::PathBuf;
use std::sync::{Arc, OnceLock};

use septum_core::backend::KernelLimits;
use septum_core::lang::Target;
use septum_core::{ErrorDetail, ErrorKind, Options, Result};
use septum_rtc::{Job, Maths, Toolchain, with_timeout};

use crate::BACKEND_NAME;
use crate::driver::{self, Version};
use crate::nvrtc::Nvrtc;

const COMMON_FLAGS: &[&str] = &[
    "--std=c++17",
    "--device-as-default-execution-space",
    "--disable-warnings",
];
/// These give the same bits as the CPU.
const EXACT_MATH_FLAGS: &[&str] = &[
    "--fmad=false",
    "--ftz=false",
    "--prec-div=true",
    "--prec-sqrt=true",
];
const FAST_MATH_FLAGS: &[&str] = &["--use_fast_math", "-DSEPTUM_FAST_MATH"];

/// What every GPU allows a block whose shared arrays have fixed sizes.
const MAX_SHARED_BYTES: usize = 48 << 10;
/// What every GPU allows a thread.
const MAX_PRIVATE_BYTES: usize = 512 << 10;

/// Added to the suitability of a CUBIN, so that any CUBIN ranks above any PTX.
const CUBIN_BONUS: u32 = 10_000;

/// `[backends.cuda]`.
#[derive(Default, serde::Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Settings {
    /// The path of `libnvrtc.so`.
    nvrtc: Option<PathBuf>,
}

/// What code is compiled for. The number is a compute capability, as 10 × major + minor.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Arch {
    /// `sm_90`: a CUBIN of machine code, which runs on later minor versions too.
    Real(u32),
    /// `compute_90`: PTX, which the driver compiles for any later GPU.
    Virtual(u32),
}

impl Arch {
    fn parse(name: &str) -> Option<Self> {
        match name.split_once('_')? {
            ("sm", number) => number.parse().ok().map(Self::Real),
            ("compute", number) => number.parse().ok().map(Self::Virtual),
            _ => None,
        }
    }

    fn capability(self) -> u32 {
        match self {
            Self::Real(capability) | Self::Virtual(capability) => capability,
        }
    }
}

impl fmt::Display for Arch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Real(capability) => write!(f, "sm_{capability}"),
            Self::Virtual(capability) => write!(f, "compute_{capability}"),
        }
    }
}

/// NVRTC, for one architecture.
#[derive(Clone)]
pub(crate) struct CudaToolchain {
    arch: Arch,
    /// The compute capability of the device, if there is one.
    device_capability: Option<u32>,
    /// `rtc.flags`.
    user_flags: Vec<String>,
    /// `backends.cuda.nvrtc`.
    nvrtc_path: Option<PathBuf>,
    /// It is loaded on first use, and shared between clones.
    nvrtc: Arc<OnceLock<Result<Nvrtc>>>,
}

impl CudaToolchain {
    pub fn new(options: &Options, device_capability: Option<u32>) -> Result<Self> {
        let settings: Settings = options.backend_table(BACKEND_NAME)?;
        let arch = match options.rtc.arch.as_str() {
            "native" => device_capability.map(Arch::Real),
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
            nvrtc: Arc::default(),
        })
    }

    fn nvrtc(&self) -> Result<&Nvrtc> {
        let loaded = self.nvrtc.get_or_init(|| {
            let driver_version = driver::init().ok();
            match &self.nvrtc_path {
                Some(path) => Nvrtc::load(path),
                None => Nvrtc::find(driver_version, self.arch.capability()),
            }
        });
        loaded.as_ref().map_err(Clone::clone)
    }

    /// The versions that have to fit each other. This does not load NVRTC.
    pub fn versions(&self) -> Versions {
        Versions {
            arch: self.arch,
            driver: driver::init().ok(),
            nvrtc: match self.nvrtc.get() {
                Some(Ok(nvrtc)) => Some(nvrtc.version),
                Some(Err(_)) | None => None,
            },
        }
    }

    /// What NVRTC is asked for: the wanted architecture if it knows that, and otherwise PTX for the
    /// latest earlier one.
    fn supported_arch(&self, nvrtc: &Nvrtc) -> Result<Arch> {
        let wanted = self.arch.capability();
        match nvrtc.latest_capability_up_to(wanted) {
            Some(supported) if supported == wanted => Ok(self.arch),
            Some(earlier) => Ok(Arch::Virtual(earlier)),
            None => {
                let versions = self.versions();
                Err(ArchError::TooOld { versions }.into())
            }
        }
    }
}

impl Toolchain for CudaToolchain {
    fn target(&self) -> Target {
        Target::Cuda
    }

    fn limits(&self) -> KernelLimits {
        let mut limits = KernelLimits::default();
        limits.shared_bytes = MAX_SHARED_BYTES;
        limits.private_bytes = MAX_PRIVATE_BYTES;
        limits
    }

    fn arch(&self) -> String {
        self.arch.to_string()
    }

    /// The wanted architecture is best, then the latest CUBIN that runs, then the latest PTX.
    fn suitability(&self, arch: &str) -> Option<u32> {
        let arch = Arch::parse(arch)?;
        if arch == self.arch {
            return Some(u32::MAX);
        }

        let device = self.device_capability?;
        let built = arch.capability();
        if built > device {
            return None;
        }
        let is_same_major = built / 10 == device / 10;
        match arch {
            Arch::Real(_) if is_same_major => Some(CUBIN_BONUS + built),
            Arch::Real(_) => None,
            Arch::Virtual(_) => Some(built),
        }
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

    fn identity(&self) -> Result<String> {
        Ok(format!("NVRTC {}", self.nvrtc()?.version))
    }

    fn compile(&self, job: &Job<'_>) -> Result<Vec<u8>> {
        let nvrtc = self.nvrtc()?.clone();
        let arch = self.supported_arch(&nvrtc)?;
        let mut flags = job.flags.to_vec();
        flags.push(format!("--gpu-architecture={arch}"));

        let name = job.name.to_owned();
        let text = job.text.to_owned();
        with_timeout(job, move || nvrtc.compile(&name, &text, &flags))
    }
}

/// What a message names when code, driver and compiler do not fit each other.
#[derive(Debug)]
pub(crate) struct Versions {
    arch: Arch,
    driver: Option<Version>,
    nvrtc: Option<Version>,
}

impl fmt::Display for Versions {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "the code is for {}, the driver's CUDA is ", self.arch)?;
        match self.driver {
            Some(version) => write!(f, "{version}")?,
            None => f.write_str("none")?,
        }
        if let Some(version) = self.nvrtc {
            write!(f, ", NVRTC is {version}")?;
        }
        Ok(())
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
}

impl ErrorDetail for ArchError {
    fn kind(&self) -> ErrorKind {
        match self {
            Self::Unknown { .. } => ErrorKind::Config,
            Self::TooOld { .. } => ErrorKind::Unsupported,
        }
    }
}
