//! Finds the stage, the kernel or the workflow that a step names.

use std::path::Path;
use std::sync::Arc;

use septum_core::lang::did_you_mean;
use septum_core::{Error, ErrorKind, Result};
use septum_sdk::{Parameters, StageInfo};

use super::document::Document;
use super::error::{ArgumentError, DefinitionError};
use super::load::Loader;
use crate::definition::{Located, Step};
use crate::kernel_step::BareKernel;
use crate::{Registry, Workflow};

/// Stages that files of version 1 may name, with their names today.
const RENAMED_STAGES: [(&str, &str); 1] = [("primitives.lookup", "tables.lookup")];

/// What a step runs.
#[derive(Clone)]
pub(crate) enum Action {
    Stage(StageInfo),
    Kernel(Arc<BareKernel>),
    Workflow(Workflow),
    /// The stage or the kernel that this parameter names.
    Chosen(String),
}

/// A step's action for one set of parameters. It is never [`Action::Chosen`].
pub(crate) struct ChosenAction {
    pub action: Action,
    /// What messages and timers call the step.
    pub step_name: String,
}

impl Action {
    pub(super) fn resolve(
        step: &Located<Step>,
        document: &Document,
        registry: &Registry,
        loader: &mut Loader,
    ) -> Result<Self> {
        let action = match (&step.stage, &step.kernel, &step.workflow) {
            (Some(name), None, None) | (None, Some(name), None) => match name.strip_prefix('$') {
                Some(parameter) => return Ok(Self::Chosen(parameter.to_owned())),
                None => resolve_by_name(name, step, document, registry)?,
            },
            (None, None, Some(name)) => resolve_workflow(name, step, document, registry, loader)?,
            _ => return Err(document.invalid_at(step.offset(), DefinitionError::StageOrKernel)),
        };
        action.check_keys(step, document)?;
        Ok(action)
    }

    /// The action of `step` in `workflow` under these parameters.
    pub fn choose(
        &self,
        step: &Located<Step>,
        workflow: &Workflow,
        parameters: &Parameters,
    ) -> Result<ChosenAction> {
        let Self::Chosen(parameter) = self else {
            return Ok(ChosenAction {
                action: self.clone(),
                step_name: step_name(step).to_owned(),
            });
        };

        let document = workflow.document();
        let Some(name) = parameters.text(parameter) else {
            let error = ArgumentError::NothingChosen {
                name: parameter.clone(),
                what: if step.stage.is_some() {
                    "stage"
                } else {
                    "kernel"
                },
            };
            return Err(document.at_line(step.offset(), error));
        };
        let name = step.locate(name.trim().to_owned());
        let action = resolve_by_name(&name, step, document, workflow.registry())?;
        action.check_keys(step, document)?;
        Ok(ChosenAction {
            action,
            step_name: step.name.as_ref().unwrap_or(&name).clone(),
        })
    }

    /// The qualified name of the stage or the kernel, or the name of the workflow.
    pub fn name(&self) -> &str {
        match self {
            Self::Stage(stage) => stage.name(),
            Self::Kernel(kernel) => kernel.name(),
            Self::Workflow(workflow) => workflow.name(),
            Self::Chosen(parameter) => parameter,
        }
    }

    /// The keys that the step's `with` may have.
    pub fn keys(&self) -> Vec<String> {
        match self {
            Self::Stage(stage) => stage.parameters().iter().map(|&key| key.into()).collect(),
            Self::Kernel(kernel) => kernel.keys(),
            Self::Workflow(workflow) => {
                let parameters = workflow.definition().parameters.keys();
                let tables = workflow.declared_tables().iter().map(|table| &table.name);
                parameters.chain(tables).cloned().collect()
            }
            Self::Chosen(_) => Vec::new(),
        }
    }

    /// Rejects a key of `with` that the action does not take.
    fn check_keys(&self, step: &Step, document: &Document) -> Result<()> {
        let known_keys = self.keys();
        for (entry_key, entry) in &step.with {
            for (key, _) in entry.flattened(entry_key) {
                if !known_keys.contains(&key) {
                    let error = DefinitionError::UnknownKey {
                        action: self.name().to_owned(),
                        suggestion: did_you_mean(&key, &known_keys),
                        key,
                    };
                    return Err(document.invalid_at(entry.offset(), error));
                }
            }
        }
        Ok(())
    }
}

/// What the file calls a step. That of a workflow's file is the file's name without its extension.
pub(crate) fn step_name(step: &Step) -> &str {
    let named = step.name.as_ref();
    if let Some(name) = named.or(step.stage.as_deref()).or(step.kernel.as_deref()) {
        return name;
    }
    let stem = step
        .workflow
        .as_deref()
        .and_then(|name| Path::new(name).file_stem());
    stem.and_then(|stem| stem.to_str()).unwrap_or_default()
}

/// The workflow's parameter that a key takes if `with` leaves it out. The field of a struct,
/// `KEY.FIELD`, takes the parameter `FIELD`.
pub(crate) fn implicit_parameter(key: &str) -> &str {
    key.rsplit('.').next().unwrap_or(key)
}

fn resolve_by_name(
    name: &Located<String>,
    step: &Step,
    document: &Document,
    registry: &Registry,
) -> Result<Action> {
    Ok(if step.stage.is_some() {
        Action::Stage(resolve_stage(name, step, document, registry)?)
    } else {
        Action::Kernel(resolve_kernel(name, step, document, registry)?.into())
    })
}

fn resolve_workflow(
    name: &Located<String>,
    step: &Step,
    document: &Document,
    registry: &Registry,
    loader: &mut Loader,
) -> Result<Action> {
    if name.starts_with('$') {
        return Err(document.invalid_at(name.offset(), DefinitionError::ChosenWorkflow));
    }
    if step.rows.is_some() || step.count.is_some() {
        let error = DefinitionError::KernelKeyInWorkflowStep;
        return Err(document.invalid_at(name.offset(), error));
    }
    let path = document.file.resolve(name.as_str());
    let workflow = loader.find(name, &path, registry);
    workflow
        .map(Action::Workflow)
        .map_err(|error| document.at_line(name.offset(), error))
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

    let renamed = RENAMED_STAGES.iter().find(|(old, _)| old == &name.as_str());
    registry
        .stage(renamed.map_or(name.as_str(), |(_, new)| new))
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
