//! What the checks find.

use std::fmt;
use std::sync::Mutex;

use serde::{Deserialize, Serialize};

/// A kind of bug.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum FindingKind {
    /// Two commands on different streams conflict, and nothing orders them.
    MissingOrder,
    /// An access outside a span or a shared array.
    OutOfBounds,
    /// A write to a span that is declared `IN` or `UNIFORM`.
    ReadOnly,
    /// The kernel ended its process.
    Crash,
    /// The kernel ran past the time limit.
    Endless,
    /// A value that nothing wrote was used.
    Uninitialised,
    /// Two threads touch one element, at least one writes, and no barrier or atomic orders them.
    Race,
    /// A result changes with the order of threads, the block size or the number of lanes.
    OrderDependence,
    /// Another device gives another result.
    Divergence,
    /// A result changes when an output of unknown size has to grow.
    Overflow,
}

/// A bug, and where it is.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Finding {
    /// Its kind.
    pub kind: FindingKind,
    /// The kernel's qualified name, or else the step's.
    pub kernel: String,
    /// The argument, shared array or column. It may be empty.
    pub argument: String,
    /// The element there.
    pub index: Option<i64>,
    /// What happened.
    pub message: String,
}

impl Finding {
    /// A finding about a whole kernel.
    pub fn new(kind: FindingKind, kernel: &str, message: impl Into<String>) -> Self {
        Self {
            kind,
            kernel: kernel.to_owned(),
            argument: String::new(),
            index: None,
            message: message.into(),
        }
    }

    /// The same, at an element of an argument.
    #[must_use]
    pub fn at(self, argument: &str, index: i64) -> Self {
        Self {
            argument: argument.to_owned(),
            index: Some(index),
            ..self
        }
    }
}

impl fmt::Display for Finding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let kind = serde_json::to_value(self.kind).unwrap_or_default();
        write!(
            f,
            "{} in `{}`",
            kind.as_str().unwrap_or_default().replace('_', " "),
            self.kernel
        )?;
        self.index.map_or(Ok(()), |index| {
            write!(f, ", at `{}[{index}]`", self.argument)
        })?;
        write!(f, ": {}", self.message)
    }
}

pub(crate) static FINDINGS: Mutex<Vec<Finding>> = Mutex::new(Vec::new());

/// Takes the findings of all checking devices in this process. Each device has at most one.
pub fn take_findings() -> Vec<Finding> {
    std::mem::take(&mut crate::lock(&FINDINGS))
}
