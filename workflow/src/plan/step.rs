//! Goes through a workflow's steps, and prepares the stage of each.

use std::sync::Arc;

use septum_core::{Constants, ErrorKind, Result};
use septum_primitives::COUNT_KERNEL;
use septum_sdk::host::SetupHost;
use septum_sdk::{Setup, Stage};

use super::continuation::{EarlierStage, continued_stages};
use super::error::Phase;
use super::origin::StepOrigin;
use super::planner::Planner;
use super::setup::StepSetup;
use super::view::ViewId;
use super::{finite, nested};
use crate::catching;
use crate::placement::Placement;
use crate::workflow::{Action, ChosenAction, qualified_name};

/// Adds the steps of the current scope that `when` does not leave out.
pub(super) fn add_steps(planner: &mut Planner<'_>) -> Result<()> {
    let workflow = planner.scope.workflow.clone();
    let document = workflow.document();
    for (index, step) in document.definition.steps.iter().enumerate() {
        planner.enter(Phase::Step(planner.steps_reached));
        planner.steps_reached += 1;
        planner.scope.last_result = None;

        let scope = &planner.scope;
        if !document.is_enabled(step.when.as_ref(), &scope.parameters)? {
            continue;
        }
        let ChosenAction { action, step_name } =
            workflow
                .action(index)
                .choose(step, &workflow, &scope.parameters)?;
        let enclosing_name = scope.enclosing.as_ref().map(|outer| outer.name.as_str());
        let origin = Arc::new(StepOrigin {
            workflow: workflow.clone(),
            index,
            name: qualified_name(enclosing_name, &step_name),
            own_name: step_name,
            enclosing: scope.enclosing.clone(),
        });
        let first_new_view = scope.views.len();
        add_step(planner, &origin, &action).map_err(|error| origin.in_own_file(error))?;
        planner.note_named_table(&origin, first_new_view);
    }
    Ok(())
}

fn add_step(planner: &mut Planner<'_>, origin: &Arc<StepOrigin>, action: &Action) -> Result<()> {
    let view = planner.table_or_input(origin.step().table.as_deref())?;
    let unwritten = planner.settings.unwritten;
    match action {
        Action::Workflow(inner) => nested::add_workflow(planner, origin, inner, view),
        Action::Kernel(kernel) => {
            let host = start(planner, origin, action, view)?;
            // Of bare kernels, only one that counts its rows has a number to check.
            prepare(host, kernel.has_counter(), |setup| {
                kernel.prepare(setup, unwritten)
            })
        }
        Action::Stage(stage) => {
            let continued = continued_stages(&planner.scope.stages, stage, view);
            let mut host = start(planner, origin, action, view)?;
            host.continued = continued;
            prepare(host, true, |setup| stage.prepare(setup))?;

            planner.scope.stages.push(EarlierStage {
                step: planner.plan.steps.len() - 1,
                stage: *stage,
                view,
            });
            Ok(())
        }
        Action::Chosen(_) => unreachable!("the parameters have chosen"),
    }
}

fn start<'p, 'a>(
    planner: &'p mut Planner<'a>,
    origin: &Arc<StepOrigin>,
    action: &Action,
    view: ViewId,
) -> Result<StepSetup<'p, 'a>> {
    let placement = place(planner, origin, action)?;
    let rows = planner.view(view).rows;
    let mut host = StepSetup::new(planner, origin.clone(), rows, placement);
    host.view = view;
    host.action_name = action.name().to_owned();
    Ok(host)
}

/// A step goes by its own name, that of its stage or kernel, and those of the steps around it.
fn place(planner: &Planner<'_>, origin: &StepOrigin, action: &Action) -> Result<Placement> {
    let mut names = vec![action.name()];
    names.extend(origin.outwards().map(|step| step.name.as_str()));
    planner
        .settings
        .placements
        .of_step(&names, origin.requested_backend())
}

fn prepare(
    mut host: StepSetup<'_, '_>,
    may_count: bool,
    make_stage: impl FnOnce(&mut Setup<'_>) -> Result<Box<dyn Stage>>,
) -> Result<()> {
    let stage = catching(ErrorKind::Plugin, "the stage panicked", || {
        make_stage(&mut Setup::new(&mut host))
    })?;
    host.check_guesses()?;

    let unchecked = std::mem::take(&mut host.unchecked);
    let stage = finite::with_check(stage, unchecked, &mut Setup::new(&mut host))?;
    if host.is_replayable && may_count {
        host.count_kernel = Some(host.kernel(COUNT_KERNEL, &Constants::new())?);
    }
    host.publish_outputs();
    host.finish(stage);
    Ok(())
}
