//! A workflow file, validated as far as that is possible without an input.

mod action;
mod document;
mod error;
mod load;
mod nesting;
mod parameters;
mod parse;

use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use indexmap::IndexMap;
use septum_config::TextFile;
use septum_core::lang::did_you_mean;
use septum_core::{Error, Result};
use septum_sdk::{Generator, Parameters};

pub(crate) use self::action::{Action, ChosenAction, implicit_parameter};
use self::document::DocumentOrigin;
pub(crate) use self::document::{Document, check_table_name};
pub(crate) use self::error::ArgumentError;
use self::error::DefinitionError;
use self::load::Loader;
pub(crate) use self::nesting::{inner_parameters, qualified_name, table_of_output};
pub use self::parameters::Parameter;
use crate::Registry;
use crate::definition::{Definition, Output, OutputOrigin, Value};
use crate::side_tables::TablePath;

/// A validated workflow file, with the plugins that it names. Clones share it.
///
/// A workflow is trusted code, like the plugins that it names: it must give each kernel that is
/// `UNCHECKED` or native, built-in ones too, columns that keep it inside its spans.
#[derive(Clone)]
pub struct Workflow {
    inner: Arc<WorkflowInner>,
}

struct WorkflowInner {
    document: Document,
    registry: Registry,
    /// One for each step.
    actions: Vec<Action>,
    /// Its own, and then those of the workflows in it that it does not bind.
    side_tables: Vec<DeclaredTable>,
}

/// A side table that a run of a workflow takes.
#[derive(Clone)]
pub(crate) struct DeclaredTable {
    pub name: String,
    /// Where it is, unless a run says otherwise.
    pub path: Option<TablePath>,
    pub help: String,
    pub is_optional: bool,
    pub required_columns: Vec<String>,
    pub optional_columns: Vec<String>,
    /// Whether a parameter takes its number of rows, so that a plan depends on that.
    pub is_counted: bool,
}

/// What a workflow runs on when it has no input.
pub enum Sample {
    /// A generator, and the parameters for it.
    Generated(Generator, Parameters),
    /// A file.
    File(PathBuf),
}

impl Workflow {
    /// The built-in workflow of this name, or else the file.
    pub fn find(name: impl AsRef<Path>, registry: &Registry) -> Result<Self> {
        let path = name.as_ref();
        Loader::default().find(&path.to_string_lossy(), path, registry)
    }

    /// Reads a file. The paths in it start at its folder.
    pub fn from_file(path: impl AsRef<Path>, registry: &Registry) -> Result<Self> {
        Loader::default().read(path.as_ref(), registry)
    }

    /// Reads a string, which messages call `name`.
    pub fn from_text(name: &str, text: &str, registry: &Registry) -> Result<Self> {
        Loader::default().load(TextFile::new(name, text), DocumentOrigin::Memory, registry)
    }

    /// The JSON Schema of workflow files.
    pub fn json_schema() -> String {
        format!("{:#}", schemars::schema_for!(Definition).as_value())
    }

    /// The built-in name, or the file's path.
    pub fn name(&self) -> &str {
        self.document().name()
    }

    /// The file's one-line description.
    pub fn description(&self) -> &str {
        &self.definition().description
    }

    /// The file's text.
    pub fn text(&self) -> &str {
        self.document().file.text()
    }

    /// What the workflow was loaded with, and the plugins that it names.
    pub fn registry(&self) -> &Registry {
        &self.inner.registry
    }

    /// The parameters that it declares.
    pub fn parameters(&self) -> Vec<Parameter> {
        parameters::declared(self.document())
    }

    /// `given` and the defaults. An unknown parameter, or a required one that is missing, is an
    /// error.
    pub fn complete(&self, given: &Parameters) -> Result<Parameters> {
        self.complete_with_hint(given, "")
    }

    /// Like [`Workflow::complete`]. `hint` follows the names of parameters that are missing.
    pub(crate) fn complete_with_hint(
        &self,
        given: &Parameters,
        hint: &'static str,
    ) -> Result<Parameters> {
        parameters::complete(self.document(), given, hint)
    }

    /// The names of the tables that a run with these parameters gives.
    pub fn output_names(&self, parameters: &Parameters) -> Result<Vec<String>> {
        let document = self.document();
        let parameters = self.complete(parameters)?;

        let mut names = Vec::new();
        for (name, output) in &document.definition.outputs {
            check_table_name(name).map_err(|error| document.at_line(output.offset(), error))?;
            if self.has_output(output, &parameters)? {
                names.push(name.clone());
            }
        }
        Ok(names)
    }

    /// Whether a run with these `parameters`, which are complete, gives one of its outputs.
    pub(crate) fn has_output(&self, output: &Output, parameters: &Parameters) -> Result<bool> {
        let document = self.document();
        let last = document
            .definition
            .steps
            .last()
            .zip(self.inner.actions.last());
        let (OutputOrigin::LastWorkflow(name), Some((step, Action::Workflow(inner)))) =
            (&output.origin, last)
        else {
            return document.is_enabled(output.when.as_ref(), parameters);
        };

        if !document.is_enabled(step.when.as_ref(), parameters)? {
            return Ok(false);
        }
        let parameters = inner_parameters(step, inner, parameters)
            .map_err(|error| document.at_line(step.offset(), error))?;
        inner.has_output(&inner.definition().outputs[name], &parameters)
    }

    /// The side tables that a run takes, each with its default path.
    pub fn side_tables(&self) -> Vec<(String, Option<PathBuf>)> {
        let with_path = |table: &DeclaredTable| {
            (
                table.name.clone(),
                table.path.as_ref().map(TablePath::as_written),
            )
        };
        self.declared_tables().iter().map(with_path).collect()
    }

    /// The files that those paths may stand for, but for any that start at an input's folder.
    pub fn side_table_files(&self) -> Vec<PathBuf> {
        let tables = self.declared_tables().iter();
        tables
            .filter_map(|table| table.path.as_ref())
            .filter(|path| !path.is_beside_input())
            .flat_map(|path| path.pattern(None).files())
            .collect()
    }

    pub(crate) fn declared_tables(&self) -> &[DeclaredTable] {
        &self.inner.side_tables
    }

    /// The position of a side table among [`Workflow::declared_tables`].
    pub(crate) fn side_table_index(&self, name: &str) -> Result<usize> {
        let names = || self.declared_tables().iter().map(|table| &table.name);
        names().position(|own| own == name).ok_or_else(|| {
            Error::from(ArgumentError::UnknownSideTable {
                workflow: self.name().to_owned(),
                name: name.to_owned(),
                suggestion: did_you_mean(name, names()),
            })
        })
    }

    /// The files that it was loaded from: kernel sources with their includes, libraries, its own,
    /// and those of the workflows in it.
    pub fn files(&self) -> Vec<PathBuf> {
        let registry = self.registry();
        let mut files = Vec::new();
        for (_, module, _) in registry.kernels().iter() {
            files.extend_from_slice(module.files());
        }
        files.extend(registry.libraries().map(Path::to_owned));
        for workflow in self.with_nested() {
            if let DocumentOrigin::File(path) = &workflow.document().origin {
                files.push(path.clone());
            }
        }

        // A module's files come once for each of its kernels.
        files.dedup();
        files
    }

    /// Its sample, and the parameters that suit it.
    pub fn sample(&self) -> Result<Option<(Sample, Parameters)>> {
        let document = self.document();
        let Some(section) = &document.definition.sample else {
            return Ok(None);
        };

        let sample = match (&section.generator, &section.file) {
            (Some(name), None) => {
                let generator = self
                    .registry()
                    .generator(name)
                    .map_err(|error| document.at_line(section.offset(), error))?;
                Sample::Generated(generator, literal_parameters(&section.with))
            }
            (None, Some(path)) => Sample::File(document.file.resolve(path)),
            _ => return Err(document.at_line(section.offset(), DefinitionError::GeneratorOrFile)),
        };
        Ok(Some((sample, literal_parameters(&section.parameters))))
    }

    pub(crate) fn document(&self) -> &Document {
        &self.inner.document
    }

    pub(crate) fn definition(&self) -> &Definition {
        &self.document().definition
    }

    /// What the step at `index` in the file runs.
    pub(crate) fn action(&self, index: usize) -> &Action {
        &self.inner.actions[index]
    }
}

impl fmt::Debug for Workflow {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Workflow").field(&self.name()).finish()
    }
}

fn literal_parameters(values: &IndexMap<String, Value>) -> Parameters {
    let mut parameters = Parameters::new();
    for (name, value) in values {
        parameters.set(name, value.literal());
    }
    parameters
}
