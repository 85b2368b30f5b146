//! What the checks find.

use std::fmt;

use parking_lot::Mutex;
use septum_core::lang::{Fault, FaultKind};
use serde::{Deserialize, Serialize};

/// A kind of bug.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum FindingKind {
    /// Two commands on different streams conflict, and nothing orders them.
    MissingOrder,
    /// An access outside a span or an array.
    OutOfBounds,
    /// A write to a span that is declared `IN` or `UNIFORM`.
    ReadOnly,
    /// The kernel divided by zero, used a bad pointer, failed an `assert` or ended its process.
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
    /// A result changes when a stage that says it is replayable is run as for a replay.
    Replay,
}

impl FindingKind {
    fn description(self) -> &'static str {
        match self {
            Self::MissingOrder => "missing order",
            Self::OutOfBounds => "out of bounds",
            Self::ReadOnly => "read only",
            Self::Crash => "crash",
            Self::Endless => "endless",
            Self::Uninitialised => "uninitialised",
            Self::Race => "race",
            Self::OrderDependence => "order dependence",
            Self::Divergence => "divergence",
            Self::Overflow => "overflow",
            Self::Replay => "replay",
        }
    }
}

/// A bug, and where it is.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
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

    /// The finding for a check in the kernel's own code that has failed.
    pub(crate) fn of_fault(kernel: &str, fault: &Fault) -> Self {
        let finding = |kind| Self::new(kind, kernel, format!("{fault}, in item {}", fault.item));
        match &fault.site.kind {
            FaultKind::Index { array } => finding(FindingKind::OutOfBounds).at(array, fault.index),
            FaultKind::ReadOnly { array } => finding(FindingKind::ReadOnly).at(array, fault.index),
            FaultKind::NullPointer
            | FaultKind::Misaligned
            | FaultKind::DivisionByZero
            | FaultKind::TooManyItems
            | FaultKind::Assertion { .. } => finding(FindingKind::Crash),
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
        write!(f, "{} in `{}`", self.kind.description(), self.kernel)?;
        if let Some(index) = self.index {
            write!(f, ", at `{}[{index}]`", self.argument)?;
        }
        write!(f, ": {}", self.message)
    }
}

/// The findings that have not been taken. No child process locks it.
static FINDINGS: Mutex<Vec<Finding>> = Mutex::new(Vec::new());

pub(crate) fn publish(finding: Finding) {
    FINDINGS.lock().push(finding);
}

/// Takes the findings of all checking devices in this process. Each device has at most one.
pub fn take_findings() -> Vec<Finding> {
    std::mem::take(&mut FINDINGS.lock())
}
