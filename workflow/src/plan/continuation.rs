//! Finds the earlier steps whose work a stage continues.
//!
//! A plugin may split one computation into several stages. The later ones say that they
//! [continue](septum_sdk::StageInfo::continues) it. They then inherit the `with` of the earlier
//! steps, and trust their columns.

use septum_sdk::StageInfo;

use super::graph::StepId;
use super::view::ViewId;

/// A step with a stage, earlier in the same workflow.
pub(super) struct EarlierStage {
    pub step: StepId,
    pub stage: StageInfo,
    pub view: ViewId,
}

/// The steps of `earlier` that `stage` continues, the latest first.
///
/// Those are the other stages of its plugin, back to one that continues no other. If any of them
/// work on the table `view`, only those count.
pub(super) fn continued_stages(
    earlier: &[EarlierStage],
    stage: &StageInfo,
    view: ViewId,
) -> Vec<StepId> {
    if !stage.continues() || plugin_name(stage).is_none() {
        return Vec::new();
    }

    let is_sibling = |other: &&EarlierStage| {
        plugin_name(&other.stage) == plugin_name(stage) && other.stage.name() != stage.name()
    };
    let mut candidates: Vec<&EarlierStage> = earlier.iter().rev().filter(is_sibling).collect();
    if candidates.iter().any(|other| other.view == view) {
        candidates.retain(|other| other.view == view);
    }

    let mut continued = Vec::new();
    for other in candidates {
        continued.push(other.step);
        if !other.stage.continues() {
            break;
        }
    }
    continued
}

/// The `PLUGIN` of a stage called `PLUGIN.NAME`.
fn plugin_name(stage: &StageInfo) -> Option<&str> {
    let (plugin, _) = stage.name().rsplit_once('.')?;
    Some(plugin)
}
