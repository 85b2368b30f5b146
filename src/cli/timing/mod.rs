//! Times one job under several configurations, and tells which differences are real. `septum bench`
//! and `septum tune` share it.
//!
//! A [`Trial`] is one configuration with its inputs loaded. Trials take turns in *rounds*, so that a
//! change in the machine's speed affects all alike, and each round gives each trial one cost.

mod reference;
mod rounds;
mod setting;
mod statistics;
mod trial;

pub(super) use self::reference::Reference;
pub(super) use self::rounds::{RoundPlan, in_turn_order, run_rounds};
pub(super) use self::setting::Setting;
pub(super) use self::statistics::{Interval, MIN_ROUNDS, is_really_slower, median, quantile};
pub(super) use self::trial::{MS_PER_SECOND, Rank, Trial};
