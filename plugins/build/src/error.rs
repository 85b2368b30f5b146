//! What ends a build script.

use std::io;
use std::path::PathBuf;

#[derive(Debug, thiserror::Error)]
pub(crate) enum BuildError {
    #[error("this is for build scripts, and `{variable}` is not set")]
    NotInBuildScript { variable: &'static str },
    #[error(transparent)]
    Source(#[from] septum_lang::Error),
    #[error("cannot {operation} `{}`: {source}", path.display())]
    Io {
        operation: &'static str,
        path: PathBuf,
        source: io::Error,
    },
    #[error("template `{}` has no types; list one or more, such as \"f32\"", path.display())]
    NoTypes { path: PathBuf },
    #[error(
        "kernel `{kernel}` is in template `{}`, so its name must end in `_TYPE`",
        path.display()
    )]
    NameWithoutType { kernel: String, path: PathBuf },
    #[error(
        "`{}` keeps inexact arithmetic on whatever its flags ({definition}), so kernels would not \
         give the same bits; set `CC` to another compiler",
        compiler.display()
    )]
    InexactCompiler {
        compiler: PathBuf,
        definition: String,
    },
    #[error("`{name}` does not compile")]
    DoesNotCompile { name: String },
    #[error(transparent)]
    Cc(#[from] cc::Error),
}
