//! What can be wrong with a workflow file, or with what a caller gives it.
//!
//! A `suggestion` is what [`did_you_mean`](septum_core::lang::did_you_mean) adds to a message.

use std::path::PathBuf;

use septum_core::{Error, ErrorDetail, ErrorKind};

use crate::definition::VERSION;

/// A file that is no valid workflow.
#[derive(Debug, thiserror::Error)]
pub(crate) enum DefinitionError {
    #[error(
        "`{path}` is a plugin; to run it, write a workflow file with the lines \
         `plugins = [\"{path}\"]` and `steps = [{{ kernel = \"NAME\" }}]`",
        path = path.display()
    )]
    IsPlugin { path: PathBuf },
    #[error("{file}: this septum reads workflows of version {VERSION}, not {version}")]
    UnsupportedVersion { file: String, version: i64 },
    #[error("{}", source.message())]
    Toml { source: toml::de::Error },
    #[error("{}; the configuration picks the backend, as with `-c cuda`, or for one step with `[placement]`", source.message())]
    PicksBackend { source: toml::de::Error },
    #[error("a workflow needs at least one step")]
    NoSteps,
    #[error("a step has either a `stage`, a `kernel` or a `workflow`")]
    StageOrKernel,
    #[error("a parameter can choose a `stage` or a `kernel`; choose among workflows with `when`")]
    ChosenWorkflow,
    #[error("the workflows run each other in a cycle: `{}`", names.join("` runs `"))]
    Cycle { names: Vec<String> },
    #[error("workflows are nested over {limit} deep")]
    TooDeep { limit: usize },
    #[error("over {limit} steps run other workflows")]
    TooManyWorkflows { limit: usize },
    #[error(
        "two workflows have a side table `{name}`, with different paths; declare `[tables.{name}]` \
         for both, or give one another table with `with = {{ {name} = \"TABLE\" }}`"
    )]
    SideTableClash { name: String },
    #[error("`into`, `rows` and `count` are for a `kernel` step; a stage's own are in its `with`")]
    KernelKeyInStageStep,
    #[error("`rows` and `count` are for a `kernel` step")]
    KernelKeyInWorkflowStep,
    #[error("`{name}` is a stage; write `stage = \"{name}\"`")]
    StageAsKernel { name: String },
    #[error("{source} (the file has no `plugins = [\"FILE.c\"]`)")]
    KernelWithoutPlugins { source: Error },
    #[error("`{action}` has no parameter `{key}`{suggestion}")]
    UnknownKey {
        /// The name of the stage or the kernel.
        action: String,
        key: String,
        suggestion: String,
    },
    #[error("`[parameters]` has no `{name}`{suggestion}")]
    UndeclaredParameter { name: String, suggestion: String },
    #[error("no step uses the parameter `{name}` (in `with` it is \"${name}\"){suggestion}")]
    UnusedParameter { name: String, suggestion: String },
    #[error("a sample has either a `generator` or a `file`")]
    GeneratorOrFile,
    #[error("`{name}` cannot be a table's name; use letters, digits, `_` and `-`")]
    InvalidTableName { name: String },
}

impl ErrorDetail for DefinitionError {
    fn kind(&self) -> ErrorKind {
        match self {
            Self::IsPlugin { .. } => ErrorKind::InvalidArgument,
            Self::UnsupportedVersion { .. } => ErrorKind::Unsupported,
            Self::KernelWithoutPlugins { .. } => ErrorKind::NotFound,
            _ => ErrorKind::InvalidInput,
        }
    }
}

/// Parameters or side tables that do not match what a workflow declares.
#[derive(Debug, thiserror::Error)]
pub(crate) enum ArgumentError {
    #[error(
        "workflow `{workflow}` has no parameter `{name}`{}{suggestion}",
        if *is_builtin { "" } else { " in its `[parameters]`" }
    )]
    UnknownParameter {
        workflow: String,
        is_builtin: bool,
        name: String,
        suggestion: String,
    },
    #[error(
        "workflow `{workflow}` needs the parameter{} `{}`{hint}",
        if names.len() > 1 { "s" } else { "" },
        names.join("` and `")
    )]
    MissingParameters {
        workflow: String,
        names: Vec<String>,
        /// How the caller's user sets a parameter.
        hint: &'static str,
    },
    #[error("the parameter `{name}` has no value; it must name a {what}")]
    NothingChosen { name: String, what: &'static str },
    #[error("`{name}` must be `true` or `false`, but is `{value}`")]
    NotBoolean { name: String, value: String },
    #[error("workflow `{workflow}` has no side table `{name}`{suggestion}")]
    UnknownSideTable {
        workflow: String,
        name: String,
        suggestion: String,
    },
    #[error(
        "workflow `{workflow}` needs the side table `{name}`{}",
        in_parentheses(help)
    )]
    MissingSideTable {
        workflow: String,
        name: String,
        help: String,
    },
}

impl ErrorDetail for ArgumentError {
    fn kind(&self) -> ErrorKind {
        ErrorKind::InvalidArgument
    }
}

fn in_parentheses(remark: &str) -> String {
    if remark.is_empty() {
        String::new()
    } else {
        format!(" ({remark})")
    }
}
