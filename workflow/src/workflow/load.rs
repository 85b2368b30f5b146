//! Loads a workflow, with its plugins and the workflows that its steps run.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use septum_config::TextFile;
use septum_core::options::is_bare_plugin_name;
use septum_core::{Error, ErrorKind, Result};
use septum_sdk::BuiltinWorkflow;

use super::action::Action;
use super::document::{Document, DocumentOrigin};
use super::error::DefinitionError;
use super::{Workflow, WorkflowInner, nesting, parameters, parse};
use crate::Registry;

/// The file that a folder stands for.
const FILE_IN_FOLDER: &str = "workflow.toml";
/// The extensions of plugins, which users mistake for workflows.
const PLUGIN_EXTENSIONS: [&str; 5] = ["c", "cpp", "cc", "cxx", "so"];
const MAX_DEPTH: usize = 16;
/// The most steps, at any depth, that run a workflow.
const MAX_NESTED_WORKFLOWS: usize = 1000;

#[derive(Default)]
pub(super) struct Loader {
    /// The workflows that are being loaded, the outermost first.
    open: Vec<OpenWorkflow>,
    nested_count: usize,
}

struct OpenWorkflow {
    name: String,
    /// A built-in one's name, or a file's canonical path.
    identity: PathBuf,
}

impl Loader {
    /// The built-in workflow called `name`, or else the file or folder at `path`.
    pub fn find(&mut self, name: &str, path: &Path, registry: &Registry) -> Result<Workflow> {
        let unknown_name = match registry.workflow(name) {
            Ok(builtin) => return self.load_builtin(name, &builtin, registry),
            Err(error) => error,
        };

        let suggest_plugins = |error| registry.suggest_plugins(name, error);
        if path.is_dir() {
            let file = path.join(FILE_IN_FOLDER);
            match self.read(&file, registry) {
                // A folder of outputs often has the name of the workflow that made them.
                Err(error) if !file.exists() => Err(suggest_plugins(error)),
                outcome => outcome,
            }
        } else if path.exists() || name.contains(['.', '/']) {
            self.read(path, registry)
        } else {
            Err(suggest_plugins(unknown_name))
        }
    }

    /// The paths in a workflow that a library carries start at the library's folder.
    fn load_builtin(
        &mut self,
        name: &str,
        builtin: &BuiltinWorkflow,
        registry: &Registry,
    ) -> Result<Workflow> {
        let file = TextFile::new(name, builtin.text());
        let Some(library) = registry.library_of(builtin) else {
            return self.load(file, DocumentOrigin::Builtin, registry);
        };

        // A site may link to one version of a library, whose data lie beside the link's target.
        let target = library
            .canonicalize()
            .map_err(|source| Error::io("find the plugin", library, source))?;
        let file = file.in_folder(target.parent().unwrap_or(&target));
        self.load(file, DocumentOrigin::Builtin, registry)
            .map_err(|error| {
                error.context(format_args!("workflow `{name}` of {}", library.display()))
            })
    }

    pub fn read(&mut self, path: &Path, registry: &Registry) -> Result<Workflow> {
        let path = path.to_owned();
        let extension = path.extension().and_then(OsStr::to_str);
        if extension.is_some_and(|extension| PLUGIN_EXTENSIONS.contains(&extension)) {
            return Err(DefinitionError::IsPlugin { path }.into());
        }
        self.load(TextFile::read(&path)?, DocumentOrigin::File(path), registry)
    }

    pub fn load(
        &mut self,
        file: TextFile,
        origin: DocumentOrigin,
        registry: &Registry,
    ) -> Result<Workflow> {
        self.enter(&file, &origin)?;
        let document = Document {
            definition: parse::parse(&file)?,
            file,
            origin,
        };
        let workflow = self.resolve(document, registry.clone())?;
        self.open.pop();

        // An error in the sample is reported now, and not only when a run has no input.
        workflow.sample()?;
        Ok(workflow)
    }

    /// Notes that `file` is being loaded, unless that would never end.
    fn enter(&mut self, file: &TextFile, origin: &DocumentOrigin) -> Result<(), DefinitionError> {
        let name = file.name().to_owned();
        let identity = match origin {
            DocumentOrigin::File(path) => path.canonicalize().unwrap_or_else(|_| path.clone()),
            DocumentOrigin::Builtin => name.clone().into(),
            // No step can name it.
            DocumentOrigin::Memory => PathBuf::new(),
        };

        if let Some(first) = self.open.iter().position(|open| open.identity == identity) {
            let cycle = self.open[first..].iter().chain([&self.open[first]]);
            let names = cycle.map(|open| open.name.clone()).collect();
            return Err(DefinitionError::Cycle { names });
        }
        if self.open.len() == MAX_DEPTH {
            return Err(DefinitionError::TooDeep { limit: MAX_DEPTH });
        }
        self.nested_count += usize::from(!self.open.is_empty());
        if self.nested_count > MAX_NESTED_WORKFLOWS {
            let limit = MAX_NESTED_WORKFLOWS;
            return Err(DefinitionError::TooManyWorkflows { limit });
        }
        self.open.push(OpenWorkflow { name, identity });
        Ok(())
    }

    fn resolve(&mut self, mut document: Document, mut registry: Registry) -> Result<Workflow> {
        load_plugins(&document, &mut registry)?;
        let mut actions = Vec::new();
        for step in &document.definition.steps {
            let action = Action::resolve(step, &document, &registry, self);
            actions.push(action.map_err(|error| match &step.kernel {
                Some(name) if error.kind() == ErrorKind::NotFound => {
                    registry.suggest_plugins(name, error)
                }
                _ => error,
            })?);
        }
        parameters::validate(&document, &actions, &registry)?;
        let Some(last_action) = actions.last() else {
            return Err(document.invalid_at(0, DefinitionError::NoSteps));
        };
        nesting::add_default_outputs(&mut document.definition, last_action);

        // Listings and fingerprints find all that a run uses in one registry.
        for action in &actions {
            if let Action::Workflow(inner) = action {
                for workflow in inner.with_nested() {
                    load_plugins(workflow.document(), &mut registry)?;
                }
            }
        }
        let inner = WorkflowInner {
            side_tables: nesting::side_tables(&document, &actions)?,
            document,
            registry,
            actions,
        };
        Ok(Workflow {
            inner: Arc::new(inner),
        })
    }
}

impl Workflow {
    /// Checks a file that a library is to carry, as far as that is possible without the library.
    pub fn check_for_library(file: &TextFile) -> Result<()> {
        let definition = parse::parse(file)?;
        if definition.steps.is_empty() {
            return Err(file.error(ErrorKind::InvalidInput, None, DefinitionError::NoSteps));
        }
        for plugin in &definition.plugins {
            if !is_bare_plugin_name(Path::new(plugin.as_str())) {
                let message = format!(
                    "a library's workflow cannot rely on the file `{}`; leave the library's own \
                     plugin out of `plugins`, and give any other by its bare name",
                    plugin.as_str()
                );
                return Err(file.error(ErrorKind::InvalidInput, Some(plugin.offset()), message));
            }
        }
        Ok(())
    }
}

fn load_plugins(document: &Document, registry: &mut Registry) -> Result<()> {
    let file = &document.file;
    for plugin in &document.definition.plugins {
        registry
            .load(file.resolve_plugin(plugin.as_str()))
            .map_err(|error| error.context(file.place(plugin.offset())))?;
    }
    Ok(())
}
