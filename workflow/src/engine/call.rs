//! One run as a program asks for it: an input, with parameters and side tables of its own.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use septum_core::{Error, Event, Result};
use septum_sdk::Parameters;

use super::inner::EngineInner;
use super::outputs::Outputs;
use super::prepared::Prepared;
use super::run::RunHints;
use super::side_table::SideTable;
use crate::files::{ReadOptions, Source};
use crate::side_tables::{InputFacts, InputPlace};

/// What [`Engine::call`](super::Engine::call) runs a workflow on.
#[derive(Clone)]
#[must_use]
pub struct Call {
    input: Source,
    /// The input's file, if the call has opened it.
    path: Option<PathBuf>,
    parameters: Parameters,
    side_tables: Vec<(String, SideTable)>,
    outputs_on_device: bool,
    after: Option<Event>,
}

impl Call {
    /// A call on a [`Table`](septum_sdk::Table), or on a file's [`Source`].
    pub fn new(input: impl Into<Source>) -> Self {
        Self {
            input: input.into(),
            path: None,
            parameters: Parameters::new(),
            side_tables: Vec::new(),
            outputs_on_device: false,
            after: None,
        }
    }

    /// A call on a file, whose folder and name are `{dir}` and `{stem}` in the paths of side tables.
    pub fn open(path: impl AsRef<Path>, options: &ReadOptions) -> Result<Self> {
        let path = path.as_ref();
        Ok(Self {
            path: Some(path.to_owned()),
            ..Self::new(Source::open(path, options)?)
        })
    }

    /// Sets the workflow's parameters.
    pub fn parameters(mut self, parameters: Parameters) -> Self {
        self.parameters = parameters;
        self
    }

    /// Binds a side table for this call, in place of the engine's or of the workflow's file.
    pub fn table(mut self, name: &str, table: &SideTable) -> Self {
        self.side_tables.push((name.to_owned(), table.clone()));
        self
    }

    /// Does for this call what [`EngineBuilder::outputs_on_device`](super::EngineBuilder::outputs_on_device) does for all.
    pub fn outputs_on_device(mut self) -> Self {
        self.outputs_on_device = true;
        self
    }

    /// Reads no column until `event` has completed, since the work before that writes them.
    pub fn after(mut self, event: Event) -> Self {
        self.after = Some(event);
        self
    }

    pub(super) fn run(&self, engine: &Arc<EngineInner>) -> Result<Outputs> {
        if let Some(event) = &self.after {
            event.synchronize()?;
        }
        let place = self.path.as_deref().map(InputPlace::of_file);
        let facts = InputFacts {
            place: place.as_ref(),
            source: &self.input,
        };
        let side_tables = engine.side_tables.for_input(&self.side_tables, facts);
        let side_tables = side_tables.map_err(|error| self.about_input(error))?;
        let (prepared, source) =
            Prepared::for_source(engine, &self.input, &self.parameters, &side_tables)
                .map_err(|error| self.about_input(error.into()))?;

        let hints = RunHints {
            outputs_on_device: self.outputs_on_device,
            ..RunHints::default()
        };
        let outputs = match source.table() {
            Some(table) => prepared.run_with(table, hints),
            None => {
                let (prepared, table) = prepared.read(&source)?;
                prepared.run_with(&table, hints)
            }
        };
        outputs.map_err(|error| self.about_input(error))
    }

    /// Names the input's file, as errors of reading do by themselves.
    fn about_input(&self, error: Error) -> Error {
        match &self.path {
            Some(path) => error.context(path.display()),
            None => error,
        }
    }
}
