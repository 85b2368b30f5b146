//! Confidence intervals, and when a difference counts as real.
//!
//! Times have outliers and no known distribution. So an interval is that of a median, between two of
//! the sorted values. Two trials are compared by the ratios of their costs in the same rounds.

use serde::{Deserialize, Serialize};

/// The chance that an interval misses the true median on one given side.
const TAIL_PROBABILITY: f64 = 0.005;
/// With fewer values, not even the least and the greatest make an interval.
pub(in crate::cli) const MIN_ROUNDS: usize = 8;
/// Equal configurations differ by about this much for good, as by where their memory happens to lie.
/// So a real difference is more than this.
const RESOLUTION: f64 = 0.03;
/// More rounds are run as long as a difference of this size may be hidden.
const WORTH_KNOWING: f64 = 0.07;

/// A median, and where the true one lies with 99% confidence.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub(in crate::cli) struct Interval {
    pub low: f64,
    pub median: f64,
    pub high: f64,
}

impl Interval {
    /// `None` for fewer than [`MIN_ROUNDS`] values.
    pub fn of(values: &[f64]) -> Option<Self> {
        let mut sorted = values.to_vec();
        sorted.sort_by(f64::total_cmp);
        let outside = values_outside(sorted.len())?;
        Some(Self {
            low: sorted[outside],
            median: quantile(&sorted, 0.5),
            high: sorted[sorted.len() - 1 - outside],
        })
    }

    /// That of `costs` over `reference`, in the rounds that both have.
    pub fn of_ratio(costs: &[f64], reference: &[f64]) -> Option<Self> {
        let pairs = costs.iter().zip(reference);
        Self::of(&pairs.map(|(cost, other)| cost / other).collect::<Vec<_>>())
    }

    /// Whether a ratio is above 1 by more than chance and the resolution.
    pub fn is_really_above_one(self) -> bool {
        self.low > 1.0 + RESOLUTION
    }

    /// Whether more rounds might show that it is.
    pub fn is_undecided(self) -> bool {
        !self.is_really_above_one() && self.high > 1.0 + WORTH_KNOWING
    }
}

pub(in crate::cli) fn is_really_slower(costs: &[f64], reference: &[f64]) -> bool {
    Interval::of_ratio(costs, reference).is_some_and(Interval::is_really_above_one)
}

/// How many of `count` sorted values lie beyond each end of the interval. Each is below the true
/// median with a chance of one half, so this follows from the binomial distribution.
fn values_outside(count: usize) -> Option<usize> {
    // The terms are kept as logarithms, since the first ones underflow.
    let mut log_term = count as f64 * 0.5_f64.ln();
    let mut probability = 0.0;
    for below in 0..count {
        probability += log_term.exp();
        if probability > TAIL_PROBABILITY {
            return below.checked_sub(1);
        }
        log_term += ((count - below) as f64 / (below + 1) as f64).ln();
    }
    None
}

/// The quantile by the nearest-rank method.
pub(in crate::cli) fn quantile(sorted: &[f64], fraction: f64) -> f64 {
    let rank = (fraction * sorted.len() as f64).ceil() as usize;
    sorted[rank.max(1) - 1]
}

/// The median of at least one value.
pub(in crate::cli) fn median(values: &[f64]) -> f64 {
    let mut sorted = values.to_vec();
    sorted.sort_by(f64::total_cmp);
    quantile(&sorted, 0.5)
}

#[cfg(test)]
mod tests {
    use rand::{Rng, SeedableRng};
    use rand_pcg::Pcg64;

    use super::*;

    #[test]
    fn intervals_have_the_ranks_of_the_sign_test() {
        // The critical values of its tables, for 1% on both sides together.
        let expected = [
            (7, None),
            (8, Some(0)),
            (12, Some(1)),
            (21, Some(4)),
            (100, Some(36)),
        ];
        for (count, outside) in expected {
            assert_eq!(values_outside(count), outside, "{count} values");
        }
        assert_eq!(values_outside(10_000), Some(4870));
    }

    /// The machine's speed drifts by a factor of two, and each run has noise and outliers of its own.
    fn simulate(factor: f64, rounds: usize, random: &mut Pcg64) -> [Vec<f64>; 2] {
        let mut costs = [Vec::new(), Vec::new()];
        for _ in 0..rounds {
            let machine = random.random_range(1.0..2.0);
            for (series, own) in costs.iter_mut().zip([factor, 1.0]) {
                let outlier = if random.random_bool(0.05) { 5.0 } else { 1.0 };
                series.push(own * machine * outlier * random.random_range(1.0..1.3));
            }
        }
        costs
    }

    #[test]
    fn noise_is_no_difference_and_a_fifth_is_one() {
        let mut random = Pcg64::seed_from_u64(1);
        let mut count_slower = |factor| {
            let is_slower = |_: &usize| {
                let [costs, reference] = simulate(factor, 105, &mut random);
                is_really_slower(&costs, &reference)
            };
            (0..200).filter(is_slower).count()
        };
        assert_eq!(count_slower(1.0), 0);
        assert_eq!(count_slower(1.2), 200);
    }
}
