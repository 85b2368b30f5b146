//! What an engine asks of each of its plans.

use crate::Unwritten;
use crate::placement::Placements;

/// Which columns of the input are copied to the outputs that have its rows.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub enum Keep {
    /// None.
    #[default]
    Nothing,
    /// Each one that has a name.
    All,
    /// These. One that has one value in the input goes to all other outputs too.
    Columns(Vec<String>),
}

#[derive(Debug, Clone, Default)]
pub(crate) struct PlanSettings {
    pub keep: Keep,
    pub has_panels: bool,
    /// Whether the outputs of several inputs will be merged.
    pub is_merged: bool,
    pub unwritten: Unwritten,
    pub placements: Placements,
}
