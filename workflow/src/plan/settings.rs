//! What an engine asks of each of its plans.

use indexmap::IndexMap;

use crate::definition::Placement;
use crate::{Schema, Unwritten};

/// Which columns of the input are copied to the outputs that have its rows.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub enum Keep {
    /// None.
    #[default]
    Nothing,
    /// Each one that has a name.
    All,
    /// These.
    Columns(Vec<String>),
}

#[derive(Debug, Clone, Default)]
pub(crate) struct PlanSettings {
    /// The schema of each side table, by its name.
    pub side_tables: IndexMap<String, Schema>,
    pub keep: Keep,
    pub has_panels: bool,
    pub unwritten: Unwritten,
    /// Whether the engine's device is itself the CPU device.
    pub is_on_cpu: bool,
}

impl PlanSettings {
    /// Where a step runs that asks for `requested`. On the CPU device there is nowhere else to go.
    pub fn placement(&self, requested: Placement) -> Placement {
        if self.is_on_cpu {
            Placement::Default
        } else {
            requested
        }
    }
}
