//! A workflow file, validated as far as that is possible without an input.

mod action;
mod document;
mod error;
mod parameters;
mod parse;

use std::ffi::OsStr;
use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use indexmap::IndexMap;
use septum_config::TextFile;
use septum_core::Result;
use septum_sdk::{Generator, Parameters};

pub(crate) use self::action::{Action, implicit_parameter};
use self::document::DocumentOrigin;
pub(crate) use self::document::{Document, check_table_name};
pub(crate) use self::error::ArgumentError;
use self::error::DefinitionError;
pub use self::parameters::Parameter;
use crate::Registry;
use crate::definition::{Definition, Value};

/// The file that a folder stands for.
const FILE_IN_FOLDER: &str = "workflow.toml";
/// The extensions of plugins, which users mistake for workflows.
const PLUGIN_EXTENSIONS: [&str; 5] = ["c", "cpp", "cc", "cxx", "so"];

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
        let name = path.to_string_lossy();
        let unknown_name = match registry.workflow(&name) {
            Ok(builtin) => {
                let file = TextFile::new(&name, builtin.text());
                return Self::load(file, DocumentOrigin::Builtin, registry);
            }
            Err(error) => error,
        };

        if path.is_dir() {
            Self::from_file(path.join(FILE_IN_FOLDER), registry)
        } else if path.exists() || name.contains(['.', '/']) {
            Self::from_file(path, registry)
        } else {
            Err(unknown_name)
        }
    }

    /// Reads a file. The paths in it start at its folder.
    pub fn from_file(path: impl AsRef<Path>, registry: &Registry) -> Result<Self> {
        let path = path.as_ref().to_owned();
        let extension = path.extension().and_then(OsStr::to_str);
        if extension.is_some_and(|extension| PLUGIN_EXTENSIONS.contains(&extension)) {
            return Err(DefinitionError::IsPlugin { path }.into());
        }

        let file = TextFile::read(&path)?;
        Self::load(file, DocumentOrigin::File(path), registry)
    }

    /// Reads a string, which messages call `name`.
    pub fn from_text(name: &str, text: &str, registry: &Registry) -> Result<Self> {
        Self::load(TextFile::new(name, text), DocumentOrigin::Memory, registry)
    }

    fn load(file: TextFile, origin: DocumentOrigin, registry: &Registry) -> Result<Self> {
        let definition = parse::parse(&file)?;

        let mut registry = registry.clone();
        for plugin in &definition.plugins {
            registry
                .load(file.resolve(plugin.as_str()))
                .map_err(|error| error.context(file.place(plugin.offset())))?;
        }

        let document = Document {
            file,
            definition,
            origin,
        };
        let mut actions = Vec::new();
        for step in &document.definition.steps {
            actions.push(Action::resolve(step, &document, &registry)?);
        }
        parameters::validate(&document, &actions)?;
        if actions.is_empty() {
            return Err(document.invalid_at(0, DefinitionError::NoSteps));
        }

        let workflow = Self {
            inner: Arc::new(WorkflowInner {
                document,
                registry,
                actions,
            }),
        };
        // An error in the sample is reported now, and not only when a run has no input.
        workflow.sample()?;
        Ok(workflow)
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
            if document.is_enabled(output.when.as_ref(), &parameters)? {
                names.push(name.clone());
            }
        }
        Ok(names)
    }

    /// The side tables that it declares, each with its default file.
    pub fn side_tables(&self) -> Vec<(String, Option<PathBuf>)> {
        let file = &self.document().file;
        let mut tables = Vec::new();
        for (name, table) in &self.definition().tables {
            let default_path = table.path.as_ref().map(|path| file.resolve(path));
            tables.push((name.clone(), default_path));
        }
        tables
    }

    /// The files that it was loaded from: kernel sources with their includes, libraries, and its
    /// own.
    pub fn files(&self) -> Vec<PathBuf> {
        let registry = self.registry();
        let mut files = Vec::new();
        for (_, module, _) in registry.kernels().iter() {
            files.extend_from_slice(module.files());
        }
        files.extend(registry.libraries().map(Path::to_owned));
        if let DocumentOrigin::File(path) = &self.document().origin {
            files.push(path.clone());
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
