//! A workflow's parameters: checks that its steps use them all, and completes those of a run.

use std::collections::BTreeSet;

use septum_core::lang::did_you_mean;
use septum_core::{Error, Result};
use septum_sdk::Parameters;

use super::action::{Action, implicit_parameter};
use super::document::Document;
use super::error::{ArgumentError, DefinitionError};
use crate::Registry;
use crate::definition::{Located, Step, Value};
use crate::kernel_step::kernel_keys;

/// A parameter that a workflow declares.
#[derive(Debug, Clone, serde::Serialize)]
pub struct Parameter {
    /// Its name.
    pub name: String,
    /// Its value when a run sets none.
    pub default: Option<String>,
    /// Whether a run must set it.
    pub required: bool,
    /// What it does.
    pub help: String,
}

/// The parameters that `document` declares, in its order.
pub(super) fn declared(document: &Document) -> Vec<Parameter> {
    let mut parameters = Vec::new();
    for (name, parameter) in &document.definition.parameters {
        let details = &parameter.details;
        parameters.push(Parameter {
            name: name.clone(),
            default: details.default.as_ref().map(Value::literal),
            required: details.required,
            help: details.help.clone(),
        });
    }
    parameters
}

/// `given` and the defaults. `hint` ends the error about required parameters that are missing.
pub(super) fn complete(
    document: &Document,
    given: &Parameters,
    hint: &'static str,
) -> Result<Parameters> {
    let known = &document.definition.parameters;
    for (name, _) in given.iter() {
        if !known.contains_key(name) {
            return Err(Error::from(ArgumentError::UnknownParameter {
                workflow: document.name().to_owned(),
                is_builtin: document.is_builtin(),
                name: name.to_owned(),
                suggestion: did_you_mean(name, known.keys()),
            }));
        }
    }

    let mut completed = given.clone();
    let mut missing = Vec::new();
    for parameter in declared(document) {
        if given.text(&parameter.name).is_some() {
            continue;
        }
        if let Some(default) = &parameter.default {
            completed.set(&parameter.name, default);
        } else if parameter.required {
            missing.push(parameter.name);
        }
    }

    if !missing.is_empty() {
        return Err(Error::from(ArgumentError::MissingParameters {
            workflow: document.name().to_owned(),
            names: missing,
            hint,
        }));
    }
    Ok(completed)
}

/// Rejects a `"$NAME"` that is not declared, and a parameter that has no effect. There is one
/// action for each step.
pub(super) fn validate(document: &Document, actions: &[Action], registry: &Registry) -> Result<()> {
    let definition = &document.definition;
    let mut uses = ParameterUses::default();
    for (step, action) in definition.steps.iter().zip(actions) {
        uses.add_step(document, step, action, registry);
    }
    for output in definition.outputs.values() {
        uses.add_optional(output.when.as_ref());
    }
    for table in definition.tables.values() {
        uses.references
            .extend(table.rows.iter().map(|name| Reference {
                name: name.clone(),
                offset: table.offset(),
            }));
    }

    let mut used = uses.implicit;
    for Reference { name, offset } in uses.references {
        if !definition.parameters.contains_key(&name) {
            let suggestion = did_you_mean(&name, definition.parameters.keys());
            let error = DefinitionError::UndeclaredParameter { name, suggestion };
            return Err(document.invalid_at(offset, error));
        }
        used.insert(name);
    }

    for (name, parameter) in &definition.parameters {
        if !used.contains(name) {
            let error = DefinitionError::UnusedParameter {
                name: name.clone(),
                suggestion: did_you_mean(name, &used),
            };
            return Err(document.invalid_at(parameter.offset(), error));
        }
    }
    Ok(())
}

/// The ways in which steps and outputs read the workflow's parameters.
#[derive(Default)]
struct ParameterUses {
    /// The names that keys take because `with` leaves them out. They need not be declared.
    implicit: BTreeSet<String>,
    references: Vec<Reference>,
}

/// A `"$NAME"` in the file.
struct Reference {
    name: String,
    offset: usize,
}

impl ParameterUses {
    fn add_step(
        &mut self,
        document: &Document,
        step: &Located<Step>,
        action: &Action,
        registry: &Registry,
    ) {
        let mut omitted_keys = action.keys();
        let mut expression_keys = Vec::new();
        match action {
            Action::Stage(stage) => expression_keys.extend(stage.expressions()),
            Action::Chosen(parameter) => {
                self.references.push(Reference {
                    name: parameter.clone(),
                    offset: step.offset(),
                });
                omitted_keys = keys_of_any(step, registry);
                let stages = registry.stages();
                expression_keys.extend(stages.flat_map(|stage| stage.item.expressions()));
            }
            Action::Kernel(_) | Action::Workflow(_) => {}
        }

        for (entry_key, entry) in &step.with {
            for (key, value) in entry.flattened(entry_key) {
                omitted_keys.retain(|omitted| *omitted != key);
                self.add_value(&value, entry.offset());
            }
        }
        for key in &omitted_keys {
            self.implicit.insert(implicit_parameter(key).to_owned());
        }
        for &key in expression_keys {
            self.add_expression(document, step, key);
        }
        self.add_optional(step.when.as_ref());
        self.add_optional(step.rows.as_ref());
    }

    /// Adds the names in the expression that `key` has with the default parameters.
    fn add_expression(&mut self, document: &Document, step: &Step, key: &str) {
        let mut defaults = Parameters::new();
        for parameter in declared(document) {
            defaults.set(&parameter.name, parameter.default.unwrap_or_default());
        }
        let text = match step.with.get(key) {
            Some(value) => value.resolve(&defaults),
            None => defaults.text(key).map(str::to_owned),
        };

        // The stage says what is wrong with an expression, so this only looks for words.
        let text = text.unwrap_or_default();
        let words = text.split(|c: char| !c.is_alphanumeric() && c != '_');
        self.implicit.extend(words.map(str::to_owned));
    }

    fn add_optional(&mut self, value: Option<&Located<Value>>) {
        if let Some(value) = value {
            self.add_value(value, value.offset());
        }
    }

    fn add_value(&mut self, value: &Value, offset: usize) {
        for name in value.references() {
            self.references.push(Reference { name, offset });
        }
    }
}

/// The keys of all that a parameter could choose for `step`.
fn keys_of_any(step: &Step, registry: &Registry) -> Vec<String> {
    if step.stage.is_some() {
        let keys = registry.stages().flat_map(|stage| stage.item.parameters());
        return keys.map(|&key| key.to_owned()).collect();
    }
    let kernels = registry.kernels().iter();
    kernels
        .flat_map(|(_, module, index)| kernel_keys(&module.kernels()[index]))
        .collect()
}
