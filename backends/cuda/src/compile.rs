//! The toolchain: which architecture to ask NVRTC for, and with which flags.

use std::path::PathBuf;
use std::sync::{Arc, OnceLock};

use septum_core::lang::Target;
use septum_core::{Options, Result, bail};
use septum_rtc::{Job, Maths, Toolchain, within};

use crate::context::{driver_version, version_text};
use crate::nvrtc::Nvrtc;

/// `[backends.cuda]`.
#[derive(Default, serde::Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Settings {
    /// The path of `libnvrtc.so`.
    nvrtc: Option<PathBuf>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Arch {
    /// Machine code, which runs on later minor versions too.
    Real(u32),
    /// PTX, which the driver compiles for any later GPU.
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

    fn name(self) -> String {
        match self {
            Self::Real(number) => format!("sm_{number}"),
            Self::Virtual(number) => format!("compute_{number}"),
        }
    }
}

#[derive(Clone)]
pub(crate) struct Compiler {
    arch: Arch,
    /// The compute capability of the device, if there is one.
    capability: Option<u32>,
    flags: Vec<String>,
    path: Option<PathBuf>,
    nvrtc: Arc<OnceLock<Result<Nvrtc>>>,
}

impl Compiler {
    pub fn new(options: &Options, capability: Option<u32>) -> Result<Self> {
        let Settings { nvrtc: path } = options.backend_table(crate::device::NAME)?;
        let name = &options.rtc.arch;
        let Some(arch) = (if name == "native" {
            capability.map(Arch::Real)
        } else {
            Arch::parse(name)
        }) else {
            bail!(
                Config,
                "`rtc.arch`: CUDA has no architecture `{name}`; use `native`, or a name such as `sm_90` or `compute_80`"
            );
        };
        Ok(Self {
            arch,
            capability,
            flags: options.rtc.flags.clone(),
            path,
            nvrtc: Arc::default(),
        })
    }

    fn nvrtc(&self) -> Result<&Nvrtc> {
        let (Arch::Real(wanted) | Arch::Virtual(wanted)) = self.arch;
        self.nvrtc
            .get_or_init(|| Nvrtc::load(self.path.as_deref(), driver_version().ok(), wanted))
            .as_ref()
            .map_err(Clone::clone)
    }

    /// The versions that have to fit each other, for a message.
    pub fn versions(&self) -> String {
        let driver = driver_version().map_or("none".to_owned(), version_text);
        let nvrtc = self.nvrtc.get().and_then(|nvrtc| nvrtc.as_ref().ok());
        let nvrtc = nvrtc.map_or(String::new(), |nvrtc| {
            format!(", NVRTC is {}", version_text(nvrtc.version))
        });
        format!(
            "the code is for {}, the driver's CUDA is {driver}{nvrtc}",
            self.arch.name()
        )
    }

    /// What NVRTC is asked for: a CUBIN if it knows the GPU, else PTX for the latest one before it.
    fn possible_arch(&self, nvrtc: &Nvrtc) -> Result<Arch> {
        let (Arch::Real(wanted) | Arch::Virtual(wanted)) = self.arch;
        match nvrtc
            .capabilities
            .iter()
            .map(|&known| known as u32)
            .rfind(|&known| known <= wanted)
        {
            Some(known) if known == wanted => Ok(self.arch),
            Some(known) => Ok(Arch::Virtual(known)),
            None => bail!(
                Unsupported,
                "this NVRTC no longer compiles for so old a GPU: {}; set `backends.cuda.nvrtc` to an older one",
                self.versions()
            ),
        }
    }
}

impl Toolchain for Compiler {
    fn target(&self) -> Target {
        Target::Cuda
    }

    fn arch(&self) -> String {
        self.arch.name()
    }

    fn suitability(&self, arch: &str) -> Option<u32> {
        match (Arch::parse(arch)?, self.capability) {
            (arch, _) if arch == self.arch => Some(u32::MAX),
            (Arch::Real(built), Some(device)) if built / 10 == device / 10 && built <= device => {
                Some(10_000 + built)
            }
            (Arch::Virtual(built), Some(device)) if built <= device => Some(built),
            _ => None,
        }
    }

    fn flags(&self, maths: Maths) -> Result<Vec<String>> {
        let arithmetic: &[&str] = match maths {
            Maths::Fast => &["--use_fast_math", "-DSEPTUM_FAST_MATH"],
            _ => &[
                "--fmad=false",
                "--ftz=false",
                "--prec-div=true",
                "--prec-sqrt=true",
            ],
        };
        let fixed = [
            "--std=c++17",
            "--device-as-default-execution-space",
            "--disable-warnings",
        ];
        Ok(fixed
            .iter()
            .chain(arithmetic)
            .map(|&flag| flag.to_owned())
            .chain(self.flags.iter().cloned())
            .collect())
    }

    fn identity(&self) -> Result<String> {
        Ok(format!("NVRTC {}", version_text(self.nvrtc()?.version)))
    }

    fn compile(&self, job: &Job<'_>) -> Result<Vec<u8>> {
        let nvrtc = self.nvrtc()?.clone();
        let flags = [
            job.flags,
            &[format!(
                "--gpu-architecture={}",
                self.possible_arch(&nvrtc)?.name()
            )],
        ]
        .concat();
        let (name, text) = (job.name.to_owned(), job.text.to_owned());
        within(job, move || nvrtc.compile(&name, &text, &flags))
    }
}
