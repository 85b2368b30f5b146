//! Prepares each step's stage, and enters what the stage asks for into the plan.

use septum_core::{Constants, Error, ErrorKind, Result, ScalarType};
use septum_primitives::COUNT_KERNEL;
use septum_sdk::host::SetupHost;
use septum_sdk::{Need, Setup, Stage};

use super::continuation::continued_steps;
use super::error::{Phase, PlanError};
use super::finite::{self, UncheckedColumn};
use super::graph::{
    AddedColumn, ColumnLocation, ColumnRef, Guess, PlannedKernel, PlannedStep, Slot, SlotId,
    SlotSource, StepId, StepOutput, TableId,
};
use super::planner::{LookupError, Planner};
use crate::definition::{Placement, Step};
use crate::host::new_kernel_number;
use crate::kernel_step::ROWS_KEY;
use crate::workflow::{Action, implicit_parameter};
use crate::{Schema, catching};

/// Adds the steps that `when` does not leave out.
pub(super) fn add_steps(planner: &mut Planner<'_>) -> Result<()> {
    let document = planner.workflow.document();
    for (file_index, step) in document.definition.steps.iter().enumerate() {
        planner.enter(Phase::Step(file_index));
        if document.is_enabled(step.when.as_ref(), planner.parameters)? {
            add_step(planner, file_index).map_err(|error| document.in_step(file_index, error))?;
        }
    }
    Ok(())
}

fn add_step(planner: &mut Planner<'_>, file_index: usize) -> Result<()> {
    let action = planner.workflow.action(file_index);
    let unwritten = planner.settings.unwritten;
    let mut host = StepSetup::new(planner, file_index)?;

    let stage = catching(ErrorKind::Plugin, "the stage panicked", || {
        let mut setup = Setup::new(&mut host);
        match action {
            Action::Stage(stage) => stage.prepare(&mut setup),
            Action::Kernel(kernel) => kernel.prepare(&mut setup, unwritten),
        }
    })?;
    host.check_guesses()?;

    let unchecked = std::mem::take(&mut host.unchecked);
    let stage = finite::with_check(stage, unchecked, &mut Setup::new(&mut host))?;
    // Of bare kernels, only one that counts its rows has a number to check.
    let may_count = match action {
        Action::Stage(_) => true,
        Action::Kernel(kernel) => kernel.has_counter(),
    };
    if host.is_replayable && may_count {
        host.count_kernel = Some(host.kernel(COUNT_KERNEL, &Constants::new())?);
    }
    host.finish(stage);
    Ok(())
}

/// Answers a stage while it is prepared, and collects what it asks for.
struct StepSetup<'p, 'a> {
    planner: &'p mut Planner<'a>,
    /// The step's index in the workflow file.
    file_index: usize,
    step: &'a Step,
    table: TableId,
    placement: Placement,
    /// The steps whose work it continues, the latest first.
    continued: Vec<StepId>,
    /// The tables from this one on are those that the step makes.
    first_new_table: TableId,

    is_replayable: bool,
    count_kernel: Option<u32>,
    kernels: Vec<PlannedKernel>,
    inputs: Vec<StepInput>,
    outputs: Vec<StepOutput>,
    /// Columns that must be finite, and that reach the stage without passing through the host.
    unchecked: Vec<UncheckedColumn>,
    lookalikes: Vec<Lookalike>,
}

/// A column that the stage has asked for.
struct StepInput {
    /// As the stage spelt it.
    name: String,
    column: ColumnRef,
    /// It has the column in the type and on the device that the stage needs.
    slot: SlotId,
}

/// A column whose name suggests `parameter`, for which the stage has guessed at others.
struct Lookalike {
    column: String,
    parameter: String,
    chosen: Vec<String>,
}

impl<'p, 'a> StepSetup<'p, 'a> {
    fn new(planner: &'p mut Planner<'a>, file_index: usize) -> Result<Self> {
        let workflow = planner.workflow;
        let step = &workflow.definition().steps[file_index];
        let table = planner.table_or_input(step.table.as_deref())?;
        Ok(Self {
            file_index,
            step,
            table,
            placement: planner.settings.placement(step.backend),
            continued: continued_steps(workflow, &planner.plan, file_index, table),
            first_new_table: planner.plan.tables.len(),
            planner,
            is_replayable: false,
            count_kernel: None,
            kernels: Vec::new(),
            inputs: Vec::new(),
            outputs: Vec::new(),
            unchecked: Vec::new(),
            lookalikes: Vec::new(),
        })
    }

    /// Rejects a column that resembles what the stage guessed at, unless the step reads it anyway.
    fn check_guesses(&self) -> Result<()> {
        for lookalike in &self.lookalikes {
            let is_read = self
                .planner
                .find_column(self.table, &lookalike.column)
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

    /// Appends the step to the plan.
    fn finish(self, stage: Box<dyn Stage>) {
        let plan = &mut self.planner.plan;

        // Only now do the new columns appear, so that a step may read the column that it replaces.
        for output in &self.outputs {
            let name = plan.slots[output.slot].name.clone();
            let updates = self
                .inputs
                .iter()
                .find(|input| input.column.table == output.table && input.name == name)
                .map(|input| plan.column_name(input.column).to_owned());
            plan.tables[output.table].added.push(AddedColumn {
                name,
                slot: output.slot,
                updates,
            });
        }

        let inputs: Vec<SlotId> = self.inputs.iter().map(|input| input.slot).collect();
        let mut dependencies: Vec<StepId> = inputs
            .iter()
            .filter_map(|&slot| plan.producer(slot))
            .collect();
        dependencies.sort_unstable();
        dependencies.dedup();

        plan.steps.push(PlannedStep {
            file_index: self.file_index,
            stage,
            table: self.table,
            placement: self.placement,
            is_replayable: self.is_replayable,
            count_kernel: self.count_kernel,
            kernels: self.kernels,
            inputs,
            outputs: self.outputs,
            dependencies,
        });
    }

    /// The slot from which the stage reads `column`, which it calls `name`.
    fn input_slot(&mut self, name: &str, column: ColumnRef, need: Need) -> SlotId {
        let plan = &self.planner.plan;
        let ty = need.type_for(plan.column_type(column));

        let source = match column.location {
            ColumnLocation::Host(position) => SlotSource::Host {
                table: column.table,
                position,
            },
            ColumnLocation::Slot(slot) => {
                // The usual case: the values stay on the device, where an earlier step left them.
                if plan.slots[slot].ty == ty && plan.slots[slot].placement == self.placement {
                    if need == Need::Finite(ty) && ty.is_float() {
                        self.require_finite(name, slot);
                    }
                    return slot;
                }
                SlotSource::Converted(slot)
            }
        };
        self.share_slot(Slot {
            name: plan.column_name(column).to_owned(),
            ty,
            need,
            placement: self.placement,
            source,
        })
    }

    /// Has `slot` checked on the device before the stage runs.
    fn require_finite(&mut self, name: &str, slot: SlotId) {
        let plan = &self.planner.plan;
        let Some(producer) = plan.producer(slot) else {
            return;
        };
        // A stage trusts the steps that it continues, which saves a check.
        if self.continued.contains(&producer) {
            return;
        }

        let document = self.planner.workflow.document();
        self.unchecked.push(UncheckedColumn {
            name: name.to_owned(),
            ty: plan.slots[slot].ty,
            producer: document.step_name(plan.steps[producer].file_index).into(),
        });
    }

    /// Adds `wanted`, unless the plan has a slot that differs at most in whether it must be finite.
    fn share_slot(&mut self, wanted: Slot) -> SlotId {
        let slots = &mut self.planner.plan.slots;
        let existing = slots.iter().position(|slot| {
            slot.source == wanted.source
                && slot.ty == wanted.ty
                && slot.placement == wanted.placement
                && (slot.need == Need::Key) == (wanted.need == Need::Key)
        });

        let Some(slot) = existing else {
            slots.push(wanted);
            return slots.len() - 1;
        };
        // The stricter need counts for all who share the slot.
        if matches!(wanted.need, Need::Finite(_)) {
            slots[slot].need = wanted.need;
        }
        slot
    }

    /// The table that an output goes to: the step's own if `name` is empty, and otherwise one that
    /// the step makes.
    fn output_table(&mut self, name: &str) -> Result<TableId> {
        if name.is_empty() {
            return Ok(self.table);
        }
        match self.planner.find_table(name) {
            Some(table) if table >= self.first_new_table => Ok(table),
            _ => self.planner.add_table(name, Schema::default()),
        }
    }
}

#[expect(unsafe_code)]
// SAFETY: each kernel gets a new number.
unsafe impl SetupHost for StepSetup<'_, '_> {
    fn parameter(&self, name: &str) -> Option<String> {
        let parameters = self.planner.parameters;
        if name == ROWS_KEY {
            return self.step.rows.as_ref()?.resolve(parameters);
        }

        // The step's own `with` comes first, and then those of the steps that it continues.
        let file_steps = &self.planner.workflow.definition().steps;
        let continued = self.continued.iter().map(|&step| {
            let file_index = self.planner.plan.steps[step].file_index;
            &*file_steps[file_index]
        });
        let entry = std::iter::once(self.step)
            .chain(continued)
            .flat_map(|step| &step.with)
            .flat_map(|(key, value)| value.flattened(key))
            .find(|(key, _)| key == name);

        match entry {
            Some((_, value)) => value.resolve(parameters),
            None => parameters.text(implicit_parameter(name)).map(str::to_owned),
        }
    }

    fn column(&self, name: &str) -> Option<Option<ScalarType>> {
        match self.planner.find_column(self.table, name) {
            Ok(column) => Some(self.planner.plan.column_type(column)),
            Err(LookupError::Missing { .. }) => None,
            // It counts as there, so that the stage asks for it and gets the error.
            Err(LookupError::Ambiguous { .. }) => Some(None),
        }
    }

    fn column_names(&self) -> Vec<String> {
        self.planner
            .list_columns(self.table)
            .map(str::to_owned)
            .collect()
    }

    fn input(&mut self, name: &str, need: Need) -> Result<u32> {
        let column = self.planner.column(self.table, name)?;
        let slot = self.input_slot(name, column, need);

        let number = self.inputs.len() as u32;
        self.inputs.push(StepInput {
            name: name.to_owned(),
            column,
            slot,
        });
        Ok(number)
    }

    fn guess(&mut self, parameter: &str, chosen: &[String], lookalikes: &[String]) -> Result<()> {
        self.planner.plan.guesses.push(Guess {
            step: self.file_index,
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
        let table = self.output_table(table)?;
        let name = name.to_owned();
        let plan = &mut self.planner.plan;

        let is_duplicate = self
            .outputs
            .iter()
            .any(|output| output.table == table && plan.slots[output.slot].name == name);
        if is_duplicate {
            return Err(PlanError::DuplicateOutput { name }.into());
        }

        // The step will be the next in the plan.
        let this_step = plan.steps.len();
        let slot = plan.slots.len();
        plan.slots.push(Slot {
            name,
            ty,
            need: Need::Numbers(ty),
            placement: self.placement,
            source: SlotSource::Step(this_step),
        });

        let number = self.outputs.len() as u32;
        self.outputs.push(StepOutput { slot, table });
        Ok(number)
    }

    fn kernel(&mut self, name: &str, constants: &Constants) -> Result<u32> {
        self.planner.begin_lookup();
        let (module, index) = self.planner.workflow.registry().kernels().find(name)?;

        let number = new_kernel_number();
        self.kernels.push(PlannedKernel {
            number,
            name: module.kernel_name(index),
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
