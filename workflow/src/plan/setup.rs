//! Prepares one step, and enters what it asks for into the plan.

use septum_core::{Constants, ErrorKind, Result, ScalarType, bail};
use septum_sdk::host::{SetupHost, new_kernel_number};
use septum_sdk::{Parameters, Setup};

use super::{Origin, Place, Plan, PlannedStep, Slot};
use crate::definition::{Placement, Step};
use crate::kernel_step::ROWS_KEY;
use crate::schema::same_name;
use crate::workflow::{Action, Loaded, unbound_name};
use crate::{Schema, catching};

struct StepSetup<'a> {
    plan: &'a mut Plan,
    workflow: &'a Loaded,
    step: &'a Step,
    /// The steps whose work it goes on with, the latest first.
    continued: Vec<&'a Step>,
    parameters: &'a Parameters,
    table: usize,
    placement: Placement,
    /// Tables from this one on are the step's own making.
    first_new_table: usize,
    kernels: Vec<(u32, String, Constants)>,
    inputs: Vec<usize>,
    outputs: Vec<(usize, usize)>,
}

impl Plan {
    pub(super) fn add_step(
        &mut self,
        workflow: &Loaded,
        index: usize,
        placement: Placement,
        parameters: &Parameters,
    ) -> Result<()> {
        let step = &*workflow.definition.steps[index];
        let table = step.table.as_ref().map_or(Ok(0), |name| self.table(name))?;
        let (first_new_table, kernels, inputs, outputs) =
            (self.tables.len(), Vec::new(), Vec::new(), Vec::new());
        let mut host = StepSetup {
            continued: self.continued(workflow, index, table),
            plan: self,
            workflow,
            step,
            parameters,
            table,
            placement,
            first_new_table,
            kernels,
            inputs,
            outputs,
        };
        let stage = catching(
            ErrorKind::Plugin,
            "the stage panicked",
            || match &workflow.actions[index] {
                Action::Stage(stage) => stage.prepare(&mut Setup::new(&mut host)),
                Action::Kernel(kernel) => kernel.prepare(&mut Setup::new(&mut host)),
            },
        )?;
        let StepSetup {
            kernels,
            inputs,
            outputs,
            ..
        } = host;
        // Only now do the new columns appear, so that a step may read the column that it replaces.
        for &(slot, table) in &outputs {
            self.tables[table]
                .added
                .push((self.slots[slot].name.clone(), slot));
        }
        let mut after: Vec<usize> = inputs.iter().filter_map(|&slot| self.maker(slot)).collect();
        after.sort_unstable();
        after.dedup();
        self.steps.push(PlannedStep {
            index,
            stage,
            table,
            placement,
            kernels,
            inputs,
            outputs,
            after,
        });
        Ok(())
    }

    /// The earlier stages of a step's plugin, on its table if any are, back to one that continues no other.
    fn continued<'a>(&self, workflow: &'a Loaded, index: usize, table: usize) -> Vec<&'a Step> {
        let stage = |index: usize| match &workflow.actions[index] {
            Action::Stage(stage) => Some((
                stage.name().rsplit_once('.')?.0,
                stage.name(),
                stage.continues(),
            )),
            Action::Kernel(_) => None,
        };
        let Some((plugin, name, true)) = stage(index) else {
            return Vec::new();
        };
        let is_kin = |step: &&PlannedStep| {
            stage(step.index).is_some_and(|other| other.0 == plugin && other.1 != name)
        };
        let mut earlier: Vec<&PlannedStep> = self.steps.iter().rev().filter(is_kin).collect();
        if earlier.iter().any(|step| step.table == table) {
            earlier.retain(|step| step.table == table);
        }
        let first = earlier
            .iter()
            .position(|step| matches!(stage(step.index), Some((.., false))));
        earlier.truncate(first.map_or(usize::MAX, |first| first + 1));
        earlier
            .iter()
            .map(|step| &*workflow.definition.steps[step.index])
            .collect()
    }

    /// The step that a slot's values come from.
    pub fn maker(&self, slot: usize) -> Option<usize> {
        match self.slots[slot].origin {
            Origin::Step(step) => Some(step),
            Origin::Converted(from) => self.maker(from),
            Origin::Host { .. } => None,
        }
    }
}

#[expect(unsafe_code)]
// SAFETY: each kernel gets a new number.
unsafe impl SetupHost for StepSetup<'_> {
    fn parameter(&self, name: &str) -> Option<String> {
        let mut parameter = |name: &str| self.parameters.text(name).map(str::to_owned);
        if name == ROWS_KEY {
            return self.step.rows.as_ref()?.text(&mut parameter);
        }
        let given = [self.step]
            .into_iter()
            .chain(self.continued.iter().copied())
            .flat_map(|step| &step.with);
        match given
            .flat_map(|(key, value)| value.flattened(key))
            .find(|(key, _)| key == name)
        {
            Some((_, value)) => value.text(&mut parameter),
            None => parameter(unbound_name(name)),
        }
    }

    fn column(&self, name: &str) -> Option<Option<ScalarType>> {
        match self.plan.column(self.table, name) {
            Ok((table, place)) => Some(self.plan.describe(table, place).1),
            // Two columns of this name: asking for it will say so.
            Err(error) => (error.kind() != ErrorKind::NotFound).then_some(None),
        }
    }

    fn input(&mut self, name: &str, ty: ScalarType) -> Result<u32> {
        let (table, place) = self.plan.column(self.table, name)?;
        let origin = match place {
            Place::Host(column) => Origin::Host { table, column },
            Place::Slot(slot) => Origin::Converted(slot),
        };
        let name = self.plan.describe(table, place).0.to_owned();
        let (wanted, slots) = (
            Slot {
                name,
                ty,
                placement: self.placement,
                origin,
            },
            &mut self.plan.slots,
        );
        self.inputs.push(match place {
            Place::Slot(slot)
                if (slots[slot].ty, slots[slot].placement) == (ty, self.placement) =>
            {
                slot
            }
            _ => slots
                .iter()
                .position(|slot| *slot == wanted)
                .unwrap_or_else(|| {
                    slots.push(wanted);
                    slots.len() - 1
                }),
        });
        Ok(self.inputs.len() as u32 - 1)
    }

    fn output(&mut self, table: &str, name: &str, ty: ScalarType) -> Result<u32> {
        let table = match self.plan.table(table) {
            _ if table.is_empty() => self.table,
            Ok(new) if new >= self.first_new_table => new,
            _ => self.plan.add_table(table, Schema::default())?,
        };
        let slots = &mut self.plan.slots;
        if self
            .outputs
            .iter()
            .any(|&(slot, other)| other == table && same_name(&slots[slot].name, name))
        {
            bail!(InvalidInput, "two of its outputs are called `{name}`");
        }
        slots.push(Slot {
            name: name.to_owned(),
            ty,
            placement: self.placement,
            origin: Origin::Step(self.plan.steps.len()),
        });
        self.outputs.push((slots.len() - 1, table));
        Ok(self.outputs.len() as u32 - 1)
    }

    fn kernel(&mut self, name: &str, constants: &Constants) -> Result<u32> {
        let (module, index) = self.workflow.registry.kernels().find(name)?;
        let number = new_kernel_number();
        self.kernels
            .push((number, module.kernel_name(index), constants.clone()));
        Ok(number)
    }

    fn note(&mut self, text: &str) {
        self.plan.notes.push(text.to_owned());
    }
}
