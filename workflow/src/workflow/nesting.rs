//! What a workflow and one that it runs as a step take from each other: parameters, side tables,
//! outputs and names.

use septum_core::Result;
use septum_sdk::Parameters;

use super::action::{Action, step_name};
use super::document::Document;
use super::error::DefinitionError;
use super::{DeclaredTable, Workflow};
use crate::definition::{DEFAULT_OUTPUT, Definition, INPUT_TABLE, Output, OutputOrigin, Step};
use crate::side_tables::TablePath;

impl Workflow {
    /// Itself, and then each workflow in it, at any depth.
    pub(crate) fn with_nested(&self) -> Vec<&Self> {
        let mut workflows = vec![self];
        for action in &self.inner.actions {
            if let Action::Workflow(inner) = action {
                workflows.extend(inner.with_nested());
            }
        }
        workflows
    }

    /// The name of each step at any depth, whatever its `when` says.
    pub(crate) fn step_names(&self) -> Vec<String> {
        self.step_names_in(None)
    }

    fn step_names_in(&self, enclosing: Option<&str>) -> Vec<String> {
        let mut names = Vec::new();
        for (step, action) in self.definition().steps.iter().zip(&self.inner.actions) {
            let name = qualified_name(enclosing, step_name(step));
            if let Action::Workflow(inner) = action {
                names.extend(inner.step_names_in(Some(&name)));
            }
            names.push(name);
        }
        names
    }

    /// Whether its outputs have names of their own, and are not just the table of its last step.
    pub(crate) fn has_named_outputs(&self) -> bool {
        let mut outputs = self.definition().outputs.values();
        outputs.all(|output| output.origin != OutputOrigin::LastStep)
    }
}

/// The name of a step inside the step `enclosing`. The tracker's own are not `tracker.tracker.…`.
pub(crate) fn qualified_name(enclosing: Option<&str>, own: &str) -> String {
    match enclosing {
        Some(outer) if !own.starts_with(&format!("{outer}.")) => format!("{outer}.{own}"),
        _ => own.to_owned(),
    }
}

/// The complete parameters with which `step` runs `inner`. One that its `with` leaves out is taken
/// from `outer`, if that has it.
pub(crate) fn inner_parameters(
    step: &Step,
    inner: &Workflow,
    outer: &Parameters,
) -> Result<Parameters> {
    let mut given = Parameters::new();
    for name in inner.definition().parameters.keys() {
        let value = match step.with.get(name) {
            Some(value) => value.resolve(outer),
            None => outer.text(name).map(str::to_owned),
        };
        if let Some(value) = value {
            given.set(name, value);
        }
    }
    inner.complete_with_hint(&given, "; give it in the step's `with`")
}

/// The table that an output of `inner` becomes for the steps after `step`.
pub(crate) fn table_of_output(step: &Step, inner: &Workflow, output: &str) -> String {
    match step.into.as_deref() {
        None => output.to_owned(),
        Some(into) if inner.definition().outputs.len() == 1 => into.clone(),
        Some(into) => format!("{into}_{output}"),
    }
}

/// Gives a workflow that declares no output those of its last step, which runs `last_action`.
pub(super) fn add_default_outputs(definition: &mut Definition, last_action: &Action) {
    let Some(step) = definition
        .steps
        .last()
        .filter(|_| definition.outputs.is_empty())
    else {
        return;
    };

    if let Action::Workflow(inner) = last_action
        && inner.has_named_outputs()
    {
        for name in inner.definition().outputs.keys() {
            let output = Output {
                origin: OutputOrigin::LastWorkflow(name.clone()),
                ..Output::default()
            };
            let table = table_of_output(step, inner, name);
            definition.outputs.insert(table, step.locate(output));
        }
        return;
    }

    let named_table = step.into.as_deref().or(step.table.as_deref());
    let output = Output {
        table: Some(named_table.map_or(INPUT_TABLE, String::as_str).to_owned()),
        origin: OutputOrigin::LastStep,
        ..Output::default()
    };
    definition
        .outputs
        .insert(DEFAULT_OUTPUT.to_owned(), step.locate(output));
}

/// The side tables of `document`, and then those that the workflows in it need and are not given.
pub(super) fn side_tables(document: &Document, actions: &[Action]) -> Result<Vec<DeclaredTable>> {
    let definition = &document.definition;
    let folder = document.file.resolve("");
    let mut tables = Vec::new();
    for (name, table) in &definition.tables {
        let path = table.path.as_ref();
        tables.push(DeclaredTable {
            name: name.clone(),
            path: path.map(|path| TablePath::new(&folder, path.as_ref())),
            help: table.help.clone(),
            is_optional: table.optional,
            required_columns: table.columns.clone(),
            optional_columns: table.optional_columns.clone(),
            is_counted: table.rows.is_some(),
        });
    }

    for (step, action) in definition.steps.iter().zip(actions) {
        let Action::Workflow(inner) = action else {
            continue;
        };
        for needed in inner.declared_tables() {
            let given = step.with.get(&needed.name).map(|value| value.literal());
            let name = given.as_ref().unwrap_or(&needed.name);
            let Some(known) = tables.iter_mut().find(|known| known.name == *name) else {
                // A table that `with` names may be one that an earlier step makes.
                if given.is_none() {
                    tables.push(needed.clone());
                }
                continue;
            };

            let is_chosen = given.is_some() || definition.tables.contains_key(name);
            if !is_chosen && known.path != needed.path {
                let error = DefinitionError::SideTableClash { name: name.clone() };
                return Err(document.invalid_at(step.offset(), error));
            }
            known.is_optional &= needed.is_optional;
            known.is_counted |= needed.is_counted;
            known
                .required_columns
                .extend(needed.required_columns.clone());
            known
                .optional_columns
                .extend(needed.optional_columns.clone());
        }
    }
    Ok(tables)
}
