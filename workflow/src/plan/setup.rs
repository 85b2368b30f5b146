//! Answers a stage while it is prepared, and enters what it asks for into the plan.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::sync::Arc;

use septum_core::{Catalog, Constants, Error, Module, Result, ScalarType};
use septum_sdk::host::SetupHost;
use septum_sdk::{Need, Stage, TextKind};

use super::error::PlanError;
use super::finite::UncheckedColumn;
use super::graph::{
    Aggregate, ColumnLocation, ColumnRef, Guess, PlannedDerived, PlannedKernel, PlannedStep,
    Selection, Slot, SlotId, SlotSource, StepId, StepOutput, SumTerms, TableId,
};
use super::origin::StepOrigin;
use super::planner::{LookupError, Planner, Scope};
use super::view::{AddedColumn, Listed, View, ViewColumn, ViewId};
use crate::Schema;
use crate::host::{generated_module, new_kernel_number};
use crate::kernel_step::ROWS_KEY;
use crate::placement::Placement;
use crate::workflow::implicit_parameter;

pub(super) struct StepSetup<'p, 'a> {
    planner: &'p mut Planner<'a>,
    origin: Arc<StepOrigin>,
    /// The table that gives the step its number of rows.
    table: TableId,
    placement: Placement,
    /// The qualified name of its stage or kernel.
    pub action_name: String,
    /// In which it finds columns by name.
    pub view: ViewId,
    /// For a step that the planner adds itself, the columns that its names stand for.
    pub bound_columns: Vec<(&'static str, ColumnRef)>,
    /// The steps whose work it continues, the latest first.
    pub continued: Vec<StepId>,
    /// The views from this one on are those that the step makes.
    first_new_view: ViewId,

    pub is_replayable: bool,
    pub count_kernel: Option<u32>,
    /// Columns that must be finite, and that reach the stage without passing through the host.
    pub unchecked: Vec<UncheckedColumn>,
    /// The kernels of the sources that the stage has written.
    own_kernels: Catalog,
    kernels: Vec<PlannedKernel>,
    inputs: Vec<StepInput>,
    outputs: Vec<PromisedOutput>,
    derived: Vec<PlannedDerived>,
    /// With their values. What the stage derives may depend on them.
    parameters_read: RefCell<BTreeMap<String, Option<String>>>,
    lookalikes: Vec<Lookalike>,
}

/// A column that the stage has asked for.
struct StepInput {
    /// As the stage spelt it.
    name: String,
    column: ViewColumn,
    /// It has the column in the type and on the device that the stage needs.
    slot: SlotId,
}

struct PromisedOutput {
    output: StepOutput,
    role: OutputRole,
}

#[derive(Clone, Copy)]
enum OutputRole {
    ColumnOf(ViewId),
    /// The rows of the step's table that this view will have.
    RowsOf(ViewId),
    /// No step sees it.
    SumTerms,
}

/// A column whose name suggests `parameter`, for which the stage has guessed at others.
struct Lookalike {
    column: String,
    parameter: String,
    chosen: Vec<String>,
}

impl<'p, 'a> StepSetup<'p, 'a> {
    pub fn new(
        planner: &'p mut Planner<'a>,
        origin: Arc<StepOrigin>,
        table: TableId,
        placement: Placement,
    ) -> Self {
        Self {
            first_new_view: planner.scope.views.len(),
            planner,
            origin,
            table,
            placement,
            action_name: String::new(),
            view: Scope::INPUT,
            bound_columns: Vec::new(),
            continued: Vec::new(),
            is_replayable: false,
            count_kernel: None,
            unchecked: Vec::new(),
            own_kernels: Catalog::default(),
            kernels: Vec::new(),
            inputs: Vec::new(),
            outputs: Vec::new(),
            derived: Vec::new(),
            parameters_read: RefCell::default(),
            lookalikes: Vec::new(),
        }
    }

    /// Rejects a column that resembles what the stage guessed at, unless the step reads it anyway.
    pub fn check_guesses(&self) -> Result<()> {
        for lookalike in &self.lookalikes {
            let is_read = self
                .find_column(&lookalike.column)
                .is_ok_and(|column| self.inputs.iter().any(|input| input.column == column));
            if !is_read {
                return Err(Error::from(PlanError::OverlookedColumn {
                    column: lookalike.column.clone(),
                    parameter: lookalike.parameter.clone(),
                    chosen: lookalike.chosen.clone(),
                }));
            }
        }
        Ok(())
    }

    /// Lets later steps see the new columns and rows. That comes last, so that a step may read the
    /// column that it replaces.
    pub fn publish_outputs(&mut self) {
        let Planner { plan, scope, .. } = &mut *self.planner;
        for &PromisedOutput { output, role } in &self.outputs {
            let OutputRole::ColumnOf(view) = role else {
                continue;
            };
            let name = plan.slots[output.slot].name.clone();
            let updates = self
                .inputs
                .iter()
                .find(|input| input.column.rows == output.table && input.name == name)
                .map(|input| plan.column_name(input.column.column).to_owned());
            scope.views[view].added.push(AddedColumn {
                name,
                column: ColumnRef::slot(output.table, output.slot),
                aligned_with: output.table,
                updates,
            });
        }

        let before = scope.views[self.view].clone();
        for promised in &self.outputs {
            if let OutputRole::RowsOf(view) = promised.role {
                scope.views[view] = View {
                    name: scope.views[view].name.clone(),
                    rows: promised.output.table,
                    listed: Listed::All,
                    ..before.clone()
                };
                scope.last_result = Some(view);
            }
        }
    }

    /// Appends the step to the plan, and gives the slots of its outputs.
    pub fn finish(mut self, stage: Box<dyn Stage>) -> Vec<SlotId> {
        let plan = &mut self.planner.plan;

        // Steps that gather its inputs have come before it meanwhile.
        let this_step = plan.steps.len();
        let outputs: Vec<StepOutput> = self.outputs.iter().map(|own| own.output).collect();
        let output_slots: Vec<SlotId> = outputs.iter().map(|output| output.slot).collect();
        for &slot in &output_slots {
            plan.slots[slot].source = SlotSource::Step(this_step);
        }

        let inputs: Vec<SlotId> = self.inputs.iter().map(|input| input.slot).collect();
        let producers = inputs.iter().filter_map(|&slot| plan.producer(slot));
        let mut dependencies: Vec<StepId> = producers.collect();
        dependencies.sort_unstable();
        dependencies.dedup();

        let parameters = self.parameters_read.into_inner();
        for derived in &mut self.derived {
            let identity = (&self.action_name, &derived.identity, &parameters);
            derived.identity = format!("{identity:?}").into();
        }

        plan.steps.push(PlannedStep {
            origin: self.origin,
            stage,
            table: self.table,
            placement: self.placement,
            is_replayable: self.is_replayable,
            count_kernel: self.count_kernel,
            kernels: self.kernels,
            inputs,
            outputs,
            derived: self.derived,
            dependencies,
        });
        output_slots
    }

    fn find_column<'n>(&self, name: &'n str) -> Result<ViewColumn, LookupError<'n>> {
        match self.bound_columns.iter().find(|(own, _)| *own == name) {
            Some(&(_, column)) => Ok(ViewColumn::whole(column)),
            None => self.planner.find_column(self.view, name),
        }
    }

    /// Has `slot` checked on the device before the stage runs, if no copy has it checked on the host.
    fn require_finite(&mut self, name: &str, slot: SlotId) {
        let plan = &self.planner.plan;
        let SlotSource::Step(producer) = plan.slots[slot].source else {
            return;
        };
        // A stage trusts the steps that it continues, which saves a check.
        if self.continued.contains(&producer) {
            return;
        }
        self.unchecked.push(UncheckedColumn {
            name: name.to_owned(),
            ty: plan.slots[slot].ty,
            producer: plan.steps[producer].origin.name.clone(),
        });
    }

    /// The view that the step has made under this name.
    fn new_view(&self, name: &str) -> Option<ViewId> {
        let view = self.planner.scope.find_view(name);
        view.filter(|&view| view >= self.first_new_view)
    }

    fn promise(&mut self, name: &str, ty: ScalarType, table: TableId, role: OutputRole) -> u32 {
        let plan = &mut self.planner.plan;
        let slot = plan.slots.len();
        plan.slots.push(Slot {
            name: name.to_owned(),
            ty,
            need: Need::Numbers(ty),
            placement: self.placement,
            // `finish` knows which it is.
            source: SlotSource::Step(plan.steps.len()),
        });
        self.outputs.push(PromisedOutput {
            output: StepOutput { slot, table },
            role,
        });
        self.outputs.len() as u32 - 1
    }

    fn look_up_parameter(&self, name: &str) -> Option<String> {
        let Planner { plan, scope, .. } = &*self.planner;
        let step = self.origin.step();
        if name == ROWS_KEY {
            return step.rows.as_ref()?.resolve(&scope.parameters);
        }
        // An expression spells a parameter of the workflow so, whatever keys its step has.
        if let Some(own_name) = name.strip_prefix('$') {
            return scope.parameters.text(own_name).map(str::to_owned);
        }

        // The step's own `with` comes first, and then those of the steps that it continues.
        let continued = self
            .continued
            .iter()
            .map(|&step| plan.steps[step].origin.step());
        let entry = std::iter::once(step)
            .chain(continued)
            .flat_map(|step| &step.with)
            .flat_map(|(key, value)| value.flattened(key))
            .find(|(key, _)| key == name);
        match entry {
            Some((_, value)) => value.resolve(&scope.parameters),
            None => scope
                .parameters
                .text(implicit_parameter(name))
                .map(str::to_owned),
        }
    }
}

#[expect(unsafe_code)]
// SAFETY: each kernel gets a new number.
unsafe impl SetupHost for StepSetup<'_, '_> {
    fn parameter(&self, name: &str) -> Option<String> {
        let value = self.look_up_parameter(name);
        self.parameters_read
            .borrow_mut()
            .insert(name.to_owned(), value.clone());
        value
    }

    fn column(&self, name: &str) -> Option<Option<ScalarType>> {
        match self.find_column(name) {
            Ok(found) => Some(self.planner.plan.column_type(found.column)),
            Err(LookupError::Missing { .. }) => None,
            // It counts as there, so that the stage asks for it and gets the error.
            Err(LookupError::Ambiguous { .. }) => Some(None),
        }
    }

    fn text_kind(&self, name: &str) -> Option<TextKind> {
        let found = self.find_column(name).ok()?;
        self.planner.plan.text_kind(found.column)
    }

    fn is_in_side_table(&self, name: &str) -> bool {
        self.find_column(name).is_ok_and(|found| {
            let is_stored = matches!(found.column.location, ColumnLocation::Host(_));
            is_stored && self.planner.plan.is_side_table(found.column.table)
        })
    }

    fn column_names(&self) -> Vec<String> {
        self.planner
            .list_columns(self.view)
            .map(str::to_owned)
            .collect()
    }

    fn input(&mut self, name: &str, need: Need) -> Result<u32> {
        self.planner.begin_lookup();
        let column = match self.find_column(name) {
            Ok(column) => column,
            Err(_) => self.planner.column(self.view, name)?,
        };
        if name.contains('.') {
            self.planner
                .warn_of_moved_rows(&self.origin, self.table, name, column.rows);
        }
        let gathered = self.planner.gather(column, need, self.placement)?;
        let slot = self.planner.plan.slot_for(gathered, need, self.placement);
        if matches!(need, Need::Finite(ty) if ty.is_float()) {
            self.require_finite(name, slot);
        }

        self.inputs.push(StepInput {
            name: name.to_owned(),
            column,
            slot,
        });
        Ok(self.inputs.len() as u32 - 1)
    }

    fn guess(&mut self, parameter: &str, chosen: &[String], lookalikes: &[String]) -> Result<()> {
        self.planner.plan.guesses.push(Guess {
            step: self.planner.steps_reached - 1,
            parameter: parameter.to_owned(),
            columns: chosen.iter().map(|name| name.to_lowercase()).collect(),
        });
        for column in lookalikes {
            self.lookalikes.push(Lookalike {
                column: column.clone(),
                parameter: parameter.to_owned(),
                chosen: chosen.to_vec(),
            });
        }
        Ok(())
    }

    fn output(&mut self, table: &str, name: &str, ty: ScalarType) -> Result<u32> {
        let (view, rows) = if table.is_empty() {
            (self.view, self.table)
        } else {
            let view = match self.new_view(table) {
                Some(view) => view,
                None => self.planner.add_table(table, Schema::default())?,
            };
            (view, self.planner.view(view).rows)
        };

        let slots = &self.planner.plan.slots;
        let is_same =
            |own: &PromisedOutput| own.output.table == rows && slots[own.output.slot].name == name;
        if self.outputs.iter().any(is_same) {
            let name = name.to_owned();
            return Err(PlanError::DuplicateOutput { name }.into());
        }
        Ok(self.promise(name, ty, rows, OutputRole::ColumnOf(view)))
    }

    fn select_rows(&mut self, into: &str) -> Result<u32> {
        let mut view = self.view;
        if !into.is_empty() && self.planner.scope.find_view(into) != Some(view) {
            let copy = self.planner.view(view).alias(into);
            view = self.planner.scope.add_view(copy)?;
        }

        let name = self.planner.view(view).name.clone();
        let rows = self.planner.add_rows(&name, Schema::default());
        self.planner.plan.tables[rows].selection = Some(Selection {
            parent: self.table,
            rows: self.planner.plan.slots.len(),
        });
        Ok(self.promise(
            "selected rows",
            ScalarType::U32,
            rows,
            OutputRole::RowsOf(view),
        ))
    }

    fn aggregate(&mut self, table: &str, keys: &[String]) -> Result<()> {
        let view = self.new_view(table).ok_or_else(|| PlanError::NotPromised {
            table: table.to_owned(),
        })?;
        let rows = self.planner.view(view).rows;
        self.planner.plan.tables[rows].aggregate = Some(Aggregate {
            keys: keys.to_vec(),
            terms: Vec::new(),
        });
        self.planner.scope.last_result = Some(view);
        Ok(())
    }

    fn sum_terms(&mut self, table: &str, column: &str) -> Result<Option<u32>> {
        if !self.planner.settings.is_merged {
            return Ok(None);
        }
        let rows = self
            .new_view(table)
            .map(|view| self.planner.view(view).rows);
        let plan = &mut self.planner.plan;
        let Some(aggregate) = rows.and_then(|rows| plan.tables[rows].aggregate.as_mut()) else {
            let table = table.to_owned();
            return Err(PlanError::NotPromised { table }.into());
        };
        aggregate.terms.push(SumTerms {
            column: column.to_owned(),
            slot: plan.slots.len(),
        });

        let terms = self.planner.add_rows(column, Schema::default());
        Ok(Some(self.promise(
            column,
            ScalarType::F64,
            terms,
            OutputRole::SumTerms,
        )))
    }

    fn derived(&mut self, name: &str, inputs: &[u32]) -> Result<u32> {
        let mut slots = Vec::new();
        for &number in inputs {
            let input = self.inputs.get(number as usize);
            slots.push(input.ok_or(PlanError::UnknownInput { number })?.slot);
        }
        let number = self.derived.len() as u32;
        self.derived.push(PlannedDerived {
            identity: format!("{number} {name}").into(),
            slots,
        });
        Ok(number)
    }

    fn add_source(&mut self, text: &str) -> Result<String> {
        let module = generated_module(text)?;
        self.own_kernels.add(module.clone())?;
        Ok(module.plugin().to_owned())
    }

    fn add_module(&mut self, module: Arc<Module>) -> Result<()> {
        self.own_kernels.add(module)
    }

    fn kernel(&mut self, name: &str, constants: &Constants) -> Result<u32> {
        self.planner.begin_lookup();
        let registry = self.planner.scope.workflow.registry();
        let own = self.own_kernels.find(name);
        let (module, index) = own.or_else(|_| registry.kernels().find(name))?;

        let number = new_kernel_number();
        self.kernels.push(PlannedKernel {
            number,
            name: module.kernel_name(index),
            module,
            constants: constants.clone(),
        });
        Ok(number)
    }

    fn note(&mut self, text: &str) {
        self.planner.plan.notes.push(text.to_owned());
    }

    fn replayable(&mut self) {
        self.is_replayable = true;
    }
}
