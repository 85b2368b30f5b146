//! Why a kernel's code could not be had.

use std::time::Duration;
use std::{fmt, io};

use septum_core::{Error, ErrorDetail, ErrorKind, Origin};

/// A message shows this much of a compiler's log.
const MAX_SHOWN_LOG_CHARS: usize = 6000;

/// A source that the compiler rejected.
#[derive(Debug, thiserror::Error)]
pub struct CompileError {
    /// The name of the source file.
    pub name: String,
    /// All that the compiler printed. The message shows only the start of a long log.
    pub log: String,
}

/// A [`CompileError`] for the source `name`, on which the compiler printed `output`.
pub fn compile_error(name: &str, output: &str) -> Error {
    // A driver's log may include the NUL that ends it.
    let log = output.trim_matches(|c: char| c.is_whitespace() || c == '\0');
    Error::from(CompileError {
        name: name.to_owned(),
        log: log.to_owned(),
    })
}

impl fmt::Display for CompileError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "`{}` does not compile:", self.name)?;
        match self.log.char_indices().nth(MAX_SHOWN_LOG_CHARS) {
            Some((end, _)) => write!(f, "{}\n… (the rest is left out)", &self.log[..end]),
            None => f.write_str(&self.log),
        }
    }
}

impl ErrorDetail for CompileError {
    fn kind(&self) -> ErrorKind {
        ErrorKind::Compile
    }
}

/// A kernel that has no code for a device, for another reason than a [`CompileError`].
#[derive(Debug, thiserror::Error)]
pub(crate) enum BuildError {
    #[error("{origin} has no kernel number {index}")]
    NoSuchKernel { origin: Origin, index: usize },
    #[error(
        "kernel `{kernel}` is Rust, which runs on the CPU device only; \
         give its step `backend = \"cpu\"`"
    )]
    RustKernel { kernel: String },
    #[error("`{unit}` is C++, which runs on the CPU device and CUDA only")]
    CppOnOpenCl { unit: String },
    #[error("`rtc.mode` is `never`; `septum compile` makes code ahead of time")]
    CompilerDisabled,
    #[error("there is no stored code of `{unit}` for {arch}, and {source}")]
    NoStoredCode {
        unit: String,
        arch: String,
        /// Why it cannot be compiled either.
        source: Error,
    },
    #[error("cannot start a thread to compile `{name}`: {source}")]
    SpawnThread { name: String, source: io::Error },
    #[error("compiling `{name}` took longer than `rtc.timeout` ({timeout:?})")]
    Timeout { name: String, timeout: Duration },
}

impl ErrorDetail for BuildError {
    fn kind(&self) -> ErrorKind {
        match self {
            Self::NoSuchKernel { .. } => ErrorKind::NotFound,
            Self::RustKernel { .. } | Self::CppOnOpenCl { .. } => ErrorKind::Unsupported,
            Self::CompilerDisabled | Self::NoStoredCode { .. } | Self::SpawnThread { .. } => {
                ErrorKind::Unavailable
            }
            Self::Timeout { .. } => ErrorKind::Timeout,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_log_is_cut_in_the_message_and_whole_in_the_field() {
        let shown = "é".repeat(MAX_SHOWN_LOG_CHARS);
        let error = compile_error("k.c", &format!("\n{shown}\n\0"));
        assert_eq!(
            error.to_string(),
            format!("`k.c` does not compile:\n{shown}")
        );

        let log = format!("{shown}x");
        let error = compile_error("k.c", &log);
        assert_eq!(
            error.to_string(),
            format!("`k.c` does not compile:\n{shown}\n… (the rest is left out)")
        );
        assert_eq!(error.downcast_ref::<CompileError>().unwrap().log, log);
    }
}
