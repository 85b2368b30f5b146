//! Finds the stage or the kernel that a step names.

use septum_core::{Error, ErrorKind, Result};
use septum_sdk::StageInfo;

use super::document::Document;
use super::error::DefinitionError;
use crate::Registry;
use crate::definition::{Located, Step};
use crate::kernel_step::BareKernel;

/// What a step runs.
pub(crate) enum Action {
    Stage(StageInfo),
    Kernel(BareKernel),
}

impl Action {
    pub(super) fn resolve(
        step: &Located<Step>,
        document: &Document,
        registry: &Registry,
    ) -> Result<Self> {
        match (&step.stage, &step.kernel) {
            (Some(name), None) => resolve_stage(name, step, document, registry).map(Self::Stage),
            (None, Some(name)) => resolve_kernel(name, step, document, registry).map(Self::Kernel),
            _ => Err(document.invalid_at(step.offset(), DefinitionError::StageOrKernel)),
        }
    }

    /// The qualified name of the stage or the kernel.
    pub fn name(&self) -> &str {
        match self {
            Self::Stage(stage) => stage.name(),
            Self::Kernel(kernel) => kernel.name(),
        }
    }

    /// The keys that the step's `with` may have.
    pub fn keys(&self) -> Vec<String> {
        match self {
            Self::Stage(stage) => stage.parameters().iter().map(|&key| key.into()).collect(),
            Self::Kernel(kernel) => kernel.keys(),
        }
    }
}

/// The workflow's parameter that a key takes if `with` leaves it out. The field of a struct,
/// `KEY.FIELD`, takes the parameter `FIELD`.
pub(crate) fn implicit_parameter(key: &str) -> &str {
    key.rsplit('.').next().unwrap_or(key)
}

fn resolve_stage(
    name: &Located<String>,
    step: &Step,
    document: &Document,
    registry: &Registry,
) -> Result<StageInfo> {
    let kernel_key_offset = (step.into.as_ref().map(Located::offset))
        .or(step.rows.as_ref().map(Located::offset))
        .or(step.count.as_ref().map(Located::offset));
    if let Some(offset) = kernel_key_offset {
        return Err(document.invalid_at(offset, DefinitionError::KernelKeyInStageStep));
    }

    registry
        .stage(name)
        .map_err(|error| document.at_line(name.offset(), error))
}

fn resolve_kernel(
    name: &Located<String>,
    step: &Step,
    document: &Document,
    registry: &Registry,
) -> Result<BareKernel> {
    let (module, index) = match registry.kernels().find(name) {
        Ok(found) => found,
        Err(error) if error.kind() == ErrorKind::NotFound => {
            return Err(explain_unknown_kernel(name, error, document, registry));
        }
        Err(error) => return Err(document.at_line(name.offset(), error)),
    };

    let descriptor = module.kernels()[index].clone();
    BareKernel::new(module.kernel_name(index), descriptor, step)
        .map_err(|error| document.at_line(name.offset(), error))
}

/// Adds the likely reason why no kernel has this name.
fn explain_unknown_kernel(
    name: &Located<String>,
    source: Error,
    document: &Document,
    registry: &Registry,
) -> Error {
    let offset = name.offset();
    if registry.stage(name).is_ok() {
        let name = name.to_string();
        document.invalid_at(offset, DefinitionError::StageAsKernel { name })
    } else if document.definition.plugins.is_empty() {
        document.at_line(offset, DefinitionError::KernelWithoutPlugins { source })
    } else {
        document.at_line(offset, source)
    }
}
