//! Where a step of a plan is written, which may be in a workflow inside others.

use std::iter;
use std::sync::Arc;

use septum_core::Error;

use crate::Workflow;
use crate::definition::{Step, StepBackend};

pub(crate) struct StepOrigin {
    pub workflow: Workflow,
    /// Among the steps of that workflow's file.
    pub index: usize,
    /// What that file calls it.
    pub own_name: String,
    /// What timers and the report call it. It starts with the names of the steps around it.
    pub name: String,
    /// The step that runs `workflow`.
    pub enclosing: Option<Arc<StepOrigin>>,
}

impl StepOrigin {
    pub fn step(&self) -> &Step {
        &self.workflow.definition().steps[self.index]
    }

    /// Itself, and then the steps around it.
    pub fn outwards(&self) -> impl Iterator<Item = &Self> {
        iter::successors(Some(self), |origin| origin.enclosing.as_deref())
    }

    /// The backend that its file, or one around it, asks for.
    pub fn requested_backend(&self) -> StepBackend {
        let mut requests = self.outwards().map(|origin| origin.step().backend);
        requests
            .find(|&backend| backend != StepBackend::Default)
            .unwrap_or_default()
    }

    /// Puts its own file, line and name before an error.
    pub fn in_own_file(&self, error: Error) -> Error {
        self.workflow
            .document()
            .in_step(self.index, &self.own_name, error)
    }

    /// Puts those of the steps around it there too.
    pub fn in_all_files(&self, error: Error) -> Error {
        self.outwards()
            .fold(error, |error, origin| origin.in_own_file(error))
    }
}
