//! Finds the earlier steps whose work a stage continues.
//!
//! A plugin may split one computation into several stages. The later ones say that they
//! [continue](septum_sdk::StageInfo::continues) it. They then inherit the `with` of the earlier
//! steps, and trust their columns.

use septum_sdk::StageInfo;

use super::graph::{Plan, StepId, TableId};
use crate::Workflow;
use crate::workflow::Action;

/// The steps that the one at `file_index` continues, the latest first.
///
/// Those are the other stages of its plugin, back to one that continues no other. If any of them
/// work on `table`, only those count.
pub(super) fn continued_steps(
    workflow: &Workflow,
    plan: &Plan,
    file_index: usize,
    table: TableId,
) -> Vec<StepId> {
    let Action::Stage(stage) = workflow.action(file_index) else {
        return Vec::new();
    };
    if !stage.continues() || plugin_name(stage).is_none() {
        return Vec::new();
    }

    let mut candidates = Vec::new();
    for (step, planned) in plan.steps.iter().enumerate().rev() {
        if let Action::Stage(earlier) = workflow.action(planned.file_index)
            && plugin_name(earlier) == plugin_name(stage)
            && earlier.name() != stage.name()
        {
            candidates.push(Candidate {
                step,
                is_on_same_table: planned.table == table,
                continues: earlier.continues(),
            });
        }
    }
    if candidates.iter().any(|earlier| earlier.is_on_same_table) {
        candidates.retain(|earlier| earlier.is_on_same_table);
    }

    let mut continued = Vec::new();
    for earlier in candidates {
        continued.push(earlier.step);
        if !earlier.continues {
            break;
        }
    }
    continued
}

/// An earlier step with another stage of the same plugin.
struct Candidate {
    step: StepId,
    is_on_same_table: bool,
    continues: bool,
}

/// The `PLUGIN` of a stage called `PLUGIN.NAME`.
fn plugin_name(stage: &StageInfo) -> Option<&str> {
    let (plugin, _) = stage.name().rsplit_once('.')?;
    Some(plugin)
}
