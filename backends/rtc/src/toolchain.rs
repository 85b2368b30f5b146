//! What a backend tells the shared code about its compiler.

use std::path::Path;
use std::sync::mpsc;
use std::time::Duration;

use septum_core::Result;
use septum_core::backend::KernelLimits;
use septum_core::lang::{Isa, Target};

use crate::error::BuildError;

/// Compilers recurse deeply.
const COMPILER_STACK_BYTES: usize = 16 << 20;

/// The floating-point arithmetic that a unit is compiled with.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Maths {
    /// The same bits as on every other device. A device that cannot give them is an error.
    Exact,
    /// Exact if the device can be, and otherwise the device's own.
    Inexact,
    /// Whatever is fastest.
    Fast,
}

/// One run of a compiler.
#[derive(Debug, Clone, Copy)]
#[non_exhaustive]
pub struct Job<'a> {
    /// The name of the author's source file.
    pub name: &'a str,
    /// The whole translated source.
    pub text: &'a str,
    /// Whether it is C++.
    pub is_cpp: bool,
    /// From [`Toolchain::flags`], without each `-D` and `-U`: septum's preprocessor took those.
    pub flags: &'a [String],
    /// How long the compiler may take.
    pub timeout: Option<Duration>,
    /// A private folder for intermediate files, if `rtc.keep_temp` asks to keep them.
    pub keep_in: Option<&'a Path>,
}

impl<'a> Job<'a> {
    /// A job in C, with no time limit, whose files are not kept.
    pub fn new(name: &'a str, text: &'a str, flags: &'a [String]) -> Self {
        Self {
            name,
            text,
            is_cpp: false,
            flags,
            timeout: None,
            keep_in: None,
        }
    }
}

/// A backend's compiler, for one architecture.
pub trait Toolchain: Send + Sync {
    /// The dialect that sources are translated to for it.
    fn target(&self) -> Target;

    /// The instruction set, if the target is the CPU. It decides the number of lanes, and must be
    /// fixed by [`Toolchain::arch`].
    fn isa(&self) -> Isa {
        Isa::Baseline
    }

    /// What a kernel may use on the device. This needs no compiler.
    fn limits(&self) -> KernelLimits {
        KernelLimits::default()
    }

    /// The architecture that it compiles for, with `native` resolved. This needs no compiler.
    fn arch(&self) -> String;

    /// How well code for `arch` suits the device, or `None` if it does not run there. Of several
    /// stored entries, the one with the highest value is loaded.
    fn suitability(&self, arch: &str) -> Option<u32> {
        (arch == self.arch()).then_some(0)
    }

    /// The flags for a unit, without those of the architecture. This needs no compiler.
    fn flags(&self, maths: Maths) -> Result<Vec<String>>;

    /// Everything else that the code depends on: the compiler's version, the features that its
    /// flags enable, the driver.
    ///
    /// The error is [`Unavailable`](septum_core::ErrorKind::Unavailable) if there is no compiler.
    fn identity(&self) -> Result<String>;

    /// Compiles a source to the bytes that the backend's [`Linker`](crate::Linker) takes.
    fn compile(&self, job: &Job<'_>) -> Result<Vec<u8>>;
}

/// Runs `compile` under the job's time limit, for a compiler that runs in this process.
///
/// Such a compiler cannot be stopped, so after a timeout its thread is left to end by itself.
pub fn with_timeout<T: Send + 'static>(
    job: &Job<'_>,
    compile: impl FnOnce() -> Result<T> + Send + 'static,
) -> Result<T> {
    let Some(timeout) = job.timeout else {
        return compile();
    };

    let (sender, receiver) = mpsc::channel();
    std::thread::Builder::new()
        .name("septum-compile".into())
        .stack_size(COMPILER_STACK_BYTES)
        .spawn(move || {
            // The receiver is gone after a timeout.
            let _ = sender.send(compile());
        })
        .map_err(|source| BuildError::SpawnThread {
            name: job.name.to_owned(),
            source,
        })?;

    receiver
        .recv_timeout(timeout)
        .map_err(|_| BuildError::Timeout {
            name: job.name.to_owned(),
            timeout,
        })?
}
