//! The settings of an engine.

use std::path::Path;
use std::sync::Arc;

use septum_core::{Device, Result};
use septum_sdk::Parameters;

use super::Engine;
use super::devices::Devices;
use super::inner::{EngineInner, schemas};
use super::queue::RunQueue;
use super::side_table::SideTable;
use crate::files::{ReadOptions, Source};
use crate::placement::Placements;
use crate::plan::{Plan, PlanSettings, PlannedKernel};
use crate::side_tables::{InputFacts, SideTables, TableOrigin, TablePath};
use crate::{Keep, Unwritten, Workflow};

/// Sets up an [`Engine`].
#[must_use]
pub struct EngineBuilder {
    workflow: Workflow,
    side_tables: Vec<(String, TableOrigin)>,
    read_options: ReadOptions,
    settings: PlanSettings,
    in_flight: Option<usize>,
    outputs_on_device: bool,
}

impl EngineBuilder {
    pub(super) fn new(workflow: &Workflow) -> Self {
        Self {
            workflow: workflow.clone(),
            side_tables: Vec::new(),
            read_options: ReadOptions::default(),
            settings: PlanSettings::default(),
            in_flight: None,
            outputs_on_device: false,
        }
    }

    /// Binds a side table that the workflow declares: a [`Table`](septum_sdk::Table), or a file's
    /// [`Source`]. The columns that steps read are uploaded once.
    pub fn table(mut self, name: &str, table: impl Into<Source>) -> Self {
        let origin = TableOrigin::Bound(SideTable::lasting(table.into()));
        self.side_tables.push((name.to_owned(), origin));
        self
    }

    /// Gives a side table another path than the workflow does, which may have placeholders.
    pub fn table_file(self, name: &str, path: impl AsRef<Path>) -> Self {
        self.table_path(name, TablePath::new(Path::new(""), path.as_ref()))
    }

    pub(crate) fn table_path(mut self, name: &str, path: TablePath) -> Self {
        self.side_tables
            .push((name.to_owned(), TableOrigin::Files(path)));
        self
    }

    /// How the files of side tables are read.
    pub(crate) fn read_options(mut self, options: ReadOptions) -> Self {
        self.read_options = options;
        self
    }

    /// Makes each run give what is needed to merge its outputs with those of others.
    pub(crate) fn merged(mut self) -> Self {
        self.settings.is_merged = true;
        self
    }

    /// What the rows of an `OUT` hold if a bare kernel does not write them.
    pub fn unwritten(mut self, unwritten: Unwritten) -> Self {
        self.settings.unwritten = unwritten;
        self
    }

    /// Copies columns of the input to the outputs.
    pub fn keep(mut self, keep: Keep) -> Self {
        self.settings.keep = keep;
        self
    }

    /// Makes each run give the [`Panel`](crate::Panel)s of a plot too.
    pub fn with_panels(mut self) -> Self {
        self.settings.has_panels = true;
        self
    }

    /// How many of the runs from [`Engine::submit`] may be at work at once. The default is the
    /// device's [`in_flight`](Device::in_flight).
    pub fn in_flight(mut self, max_runs: usize) -> Self {
        self.in_flight = Some(max_runs.max(1));
        self
    }

    /// Leaves the columns that steps make on their device, where
    /// [`Column::device_buffer`](septum_sdk::Column::device_buffer) gives them.
    pub fn outputs_on_device(mut self) -> Self {
        self.outputs_on_device = true;
        self
    }

    /// The kernels that a run on an input would launch. No device is needed to find them.
    pub(crate) fn kernels(
        &self,
        input: InputFacts<'_>,
        parameters: &Parameters,
    ) -> Result<Vec<PlannedKernel>> {
        let side_tables = self.side_tables()?.for_input(&[], input)?;
        let items = input.source.with_item_rows();
        let schema = items.as_ref().unwrap_or(input.source).schema();
        let plan = Plan::new(
            &self.workflow,
            &self.settings,
            &schemas(schema, &side_tables),
            parameters,
        )?;
        Ok(plan
            .steps
            .into_iter()
            .flat_map(|step| step.kernels)
            .collect())
    }

    /// The engine, on this device.
    pub fn build(self, device: &Device) -> Result<Engine> {
        let side_tables = self.side_tables()?;
        let mut settings = self.settings;
        settings.placements = Placements::new(device, &self.workflow)?;

        let devices = Devices::new(device, &settings.placements);
        let inner = EngineInner::new(
            self.workflow,
            devices,
            settings,
            side_tables,
            self.outputs_on_device,
        )?;
        let inner = Arc::new(inner);
        let in_flight = self.in_flight.unwrap_or_else(|| device.in_flight());
        let queue = Arc::new(RunQueue::new(inner.clone(), in_flight));
        Ok(Engine { inner, queue })
    }

    fn side_tables(&self) -> Result<SideTables> {
        SideTables::new(&self.workflow, &self.side_tables, self.read_options.clone())
    }
}
