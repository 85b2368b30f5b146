//! Why a runner rejects a job, and why an input fails.

use std::path::PathBuf;

use septum_core::{Error, ErrorDetail, ErrorKind};

/// Inputs, side tables or options that do not fit together.
#[derive(Debug, thiserror::Error)]
pub(super) enum JobError {
    #[error("workflow `{workflow}` has no `[sample]`, so it needs an input file")]
    NoInput { workflow: String },
    #[error("workflow `{workflow}` needs a side table; bind it with `--table {table}=PATH`")]
    UnboundSideTable { workflow: String, table: String },
    #[error("no input was named, and `--resume` and `--shard` are not for the sample")]
    ResumeOrShardWithoutInput,
    #[error(
        "`--merge` adds the sums of all inputs before it rounds them, so it cannot go with `--resume` or `--shard`"
    )]
    MergeInParts,
    #[error("the folder `{}` has no file with the extension of a table", folder.display())]
    NoTableInFolder { folder: PathBuf },
    #[error("the list `{}` names no input", list.display())]
    EmptyList { list: PathBuf },
    #[error("the input `{input}` is named twice")]
    DuplicateInput { input: String },
    #[error(
        "`{{{name}}}` in `{}` stands for nothing; choose from {}",
        path.display(),
        known.join(", ")
    )]
    UnknownPlaceholder {
        name: String,
        path: PathBuf,
        known: &'static [&'static str],
    },
    #[error("`--plot` writes SVG, so `{}` must end in `.svg`", path.display())]
    PlotNotSvg { path: PathBuf },
    #[error("`--format` and the extension of `{}` disagree", path.display())]
    FormatMismatch { path: PathBuf },
    #[error("{first} and {second} would both be written to `{}`; {remedy}", path.display())]
    NameClash {
        /// What a message calls each of the two files.
        first: String,
        second: String,
        path: PathBuf,
        remedy: &'static str,
    },
    #[error(
        "the lists of inputs differ between shards, so some inputs would be left out: \
         shard {other_shard} had {other_inputs} inputs, and this one has {own_inputs}; \
         give all the same list, or remove `{}` and run all again",
        folder.display()
    )]
    ShardListsDiffer {
        other_shard: usize,
        other_inputs: usize,
        own_inputs: usize,
        /// Where the shards keep their lists.
        folder: PathBuf,
    },
    #[error("cannot start a thread to publish the outputs: {source}")]
    SpawnPublisher { source: std::io::Error },
}

impl ErrorDetail for JobError {
    fn kind(&self) -> ErrorKind {
        match self {
            Self::SpawnPublisher { .. } => ErrorKind::Unavailable,
            _ => ErrorKind::InvalidArgument,
        }
    }
}

/// Why an input was not done.
pub(super) struct InputFailure {
    pub error: Error,
    /// Whether all other inputs would fail too, so that there is no use in going on.
    pub is_fatal: bool,
}

impl InputFailure {
    pub fn fatal(error: Error) -> Self {
        Self {
            error,
            is_fatal: true,
        }
    }
}

impl From<Error> for InputFailure {
    fn from(error: Error) -> Self {
        use ErrorKind::{Compile, Config, DeviceLost, Unavailable};
        let is_fatal = matches!(error.kind(), Compile | Config | DeviceLost | Unavailable);
        Self { error, is_fatal }
    }
}
