//! Lets trials take turns, for as many rounds as it takes to tell the leaders apart.

use std::time::Instant;

use septum_core::Result;

use super::reference::Reference;
use super::statistics::{Interval, median};
use super::trial::{Rank, Trial};

/// After the least number of rounds, the leaders are compared again each time this many have passed.
const ROUNDS_PER_LOOK: usize = 7;

#[derive(Clone, Copy)]
pub(in crate::cli) struct RoundPlan {
    pub rank: Rank,
    /// How many rounds come before the timed ones.
    pub warmup: usize,
    /// How many timed rounds every trial has.
    pub min_rounds: usize,
    /// How many the leaders may have, while they are close.
    pub max_rounds: usize,
    /// No round begins after this.
    pub deadline: Option<Instant>,
}

impl RoundPlan {
    fn has_time(&self) -> bool {
        self.deadline
            .is_none_or(|deadline| Instant::now() < deadline)
    }
}

/// Adds turns to `trials`. One that is out of the race has fewer, which are those of the first rounds.
pub(in crate::cli) fn run_rounds(
    trials: &mut [Trial],
    plan: &RoundPlan,
    reference: &mut Reference,
) -> Result<()> {
    let mut racing: Vec<usize> = (0..trials.len()).collect();
    for round in 0..plan.warmup + plan.max_rounds {
        let timed_rounds = round.checked_sub(plan.warmup);
        let extra_rounds = timed_rounds.and_then(|timed| timed.checked_sub(plan.min_rounds));
        let is_time_to_look = extra_rounds.is_some_and(|extra| extra % ROUNDS_PER_LOOK == 0);
        if !plan.has_time() || (is_time_to_look && !narrow(&mut racing, trials, plan.rank)) {
            break;
        }

        for position in in_turn_order(racing.len(), round) {
            let trial = &mut trials[racing[position]];
            let turn = trial.take_turn(reference)?;
            if timed_rounds.is_some() {
                trial.turns.push(turn);
            }
        }
    }
    Ok(())
}

/// The positions from 0 to `count` in the order of a round. Each comes first in turn, and has either
/// neighbour before it.
pub(in crate::cli) fn in_turn_order(count: usize, round: usize) -> impl Iterator<Item = usize> {
    (0..count).map(move |step| {
        let offset = if round.is_multiple_of(2) {
            step
        } else {
            count - 1 - step
        };
        (round / 2 + offset) % count
    })
}

/// Takes those out of the race that are wrong, or really slower than the leader. Returns whether any
/// of the others is undecided.
fn narrow(racing: &mut Vec<usize>, trials: &[Trial], rank: Rank) -> bool {
    racing.retain(|&index| trials[index].difference.is_none());
    let costs: Vec<Vec<f64>> = racing
        .iter()
        .map(|&index| trials[index].costs(rank))
        .collect();
    let Some(leader) = costs.iter().min_by(|a, b| median(a).total_cmp(&median(b))) else {
        return false;
    };

    let mut is_undecided = false;
    let mut ratios = costs.iter().map(|own| Interval::of_ratio(own, leader));
    racing.retain(|_| {
        let ratio = ratios.next().flatten();
        is_undecided |= ratio.is_none_or(Interval::is_undecided);
        !ratio.is_some_and(Interval::is_really_above_one)
    });
    is_undecided
}
