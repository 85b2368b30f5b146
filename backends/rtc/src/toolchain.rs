//! What a backend tells the shared code about its compiler.

use std::path::Path;
use std::sync::mpsc;
use std::time::Duration;

use septum_core::lang::Target;
use septum_core::{Error, ErrorKind, Result, bail};

/// The arithmetic that a unit is compiled with.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Maths {
    /// The same bits as everywhere else, or a refusal.
    Exact,
    /// Exact where the device can be.
    Inexact,
    /// Whatever is fastest.
    Fast,
}

/// One run of a compiler.
#[derive(Debug, Clone, Copy)]
#[non_exhaustive]
pub struct Job<'a> {
    /// The name of the author's file.
    pub name: &'a str,
    /// The whole text to compile.
    pub text: &'a str,
    /// Whether it is C++.
    pub is_cpp: bool,
    /// From [`Toolchain::flags`].
    pub flags: &'a [String],
    /// How long the compiler may take.
    pub timeout: Option<Duration>,
    /// A private folder that is kept, if `rtc.keep_temp` asks for one.
    pub keep_in: Option<&'a Path>,
}

/// A backend's compiler, for one architecture.
pub trait Toolchain: Send + Sync {
    /// The kind of text that it takes.
    fn target(&self) -> Target;

    /// The architecture that it compiles for, with `native` resolved. No compiler is asked.
    fn arch(&self) -> String;

    /// How well code for `arch` suits the device, if it runs there at all. The highest is taken.
    fn suitability(&self, arch: &str) -> Option<u32> {
        (arch == self.arch()).then_some(0)
    }

    /// The flags for a unit, without those of the architecture. No compiler is asked.
    fn flags(&self, maths: Maths) -> Result<Vec<String>>;

    /// Everything else that the code depends on: the compiler's version, the features that its flags come to, the
    /// driver. It is [`ErrorKind::Unavailable`] if there is no compiler.
    fn identity(&self) -> Result<String>;

    /// Compiles a text to the bytes that the backend's [`Linker`](crate::Linker) takes.
    fn compile(&self, job: &Job<'_>) -> Result<Vec<u8>>;
}

/// The error for a failed compilation, with as much of the compiler's output as anyone would read.
pub fn compile_error(name: &str, output: &str) -> Error {
    const MOST_CHARS: usize = 6000;
    let output = output.trim_matches(|c: char| c.is_whitespace() || c == '\0');
    let shown = output
        .char_indices()
        .nth(MOST_CHARS)
        .map_or(output, |(end, _)| &output[..end]);
    let rest = if shown.len() < output.len() {
        "\n… (the rest is left out)"
    } else {
        ""
    };
    Error::new(
        ErrorKind::Compile,
        format!("`{name}` does not compile:\n{shown}{rest}"),
    )
}

/// Runs `compile` under the job's time limit. Past it, the thread is left to end by itself.
pub fn within<T: Send + 'static>(
    job: &Job<'_>,
    compile: impl FnOnce() -> Result<T> + Send + 'static,
) -> Result<T> {
    /// Compilers recurse deeply.
    const STACK_BYTES: usize = 16 << 20;
    let Some(timeout) = job.timeout else {
        return compile();
    };
    let (sender, receiver) = mpsc::channel();
    let thread = std::thread::Builder::new()
        .name("septum-compile".into())
        .stack_size(STACK_BYTES);
    if let Err(cause) = thread.spawn(move || sender.send(compile()).is_ok()) {
        bail!(
            Unavailable,
            "cannot start a thread to compile `{}`: {cause}",
            job.name
        );
    }
    match receiver.recv_timeout(timeout) {
        Ok(result) => result,
        Err(_) => bail!(
            Timeout,
            "compiling `{}` took longer than `rtc.timeout` ({timeout:?})",
            job.name
        ),
    }
}
