//! Loads a workflow, with its plugins and the workflows that its steps run.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use septum_config::TextFile;
use septum_core::Result;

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
            Ok(builtin) => {
                let file = TextFile::new(name, builtin.text());
                return self.load(file, DocumentOrigin::Builtin, registry);
            }
            Err(error) => error,
        };

        if path.is_dir() {
            self.read(&path.join(FILE_IN_FOLDER), registry)
        } else if path.exists() || name.contains(['.', '/']) {
            self.read(path, registry)
        } else {
            Err(unknown_name)
        }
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
            actions.push(Action::resolve(step, &document, &registry, self)?);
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

fn load_plugins(document: &Document, registry: &mut Registry) -> Result<()> {
    let file = &document.file;
    for plugin in &document.definition.plugins {
        registry
            .load(file.resolve_plugin(plugin.as_str()))
            .map_err(|error| error.context(file.place(plugin.offset())))?;
    }
    Ok(())
}
