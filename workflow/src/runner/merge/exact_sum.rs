//! Adds doubles on the host without rounding, by Shewchuk's method.

use smallvec::SmallVec;

/// A sum as a few doubles whose bits do not overlap. The default is zero.
#[derive(Default)]
pub(super) struct ExactSum {
    /// The smallest first.
    parts: SmallVec<[f64; 3]>,
    /// The sum of the terms that are not finite, and of any overflow.
    not_finite: f64,
}

/// The rounded sum of `large` and `small`, and what the rounding has lost.
fn two_sum(large: f64, small: f64) -> (f64, f64) {
    let sum = large + small;
    (sum, small - (sum - large))
}

impl ExactSum {
    pub fn add(&mut self, term: f64) {
        let mut carried = term;
        let mut kept = SmallVec::new();
        for &part in &self.parts {
            let (sum, lost) = if part.abs() > carried.abs() {
                two_sum(part, carried)
            } else {
                two_sum(carried, part)
            };
            carried = sum;
            if lost != 0.0 {
                kept.push(lost);
            }
        }

        if carried.is_finite() {
            kept.push(carried);
            self.parts = kept;
        } else {
            self.not_finite += carried;
        }
    }

    /// The nearest double, with ties to even. A sum of zero is +0.
    pub fn rounded(&self) -> f64 {
        if self.not_finite != 0.0 {
            return self.not_finite;
        }
        let mut total = 0.0;
        let mut parts = self.parts.iter().rev().peekable();
        while let Some(&part) = parts.next() {
            let (sum, lost) = two_sum(total, part);
            if total == 0.0 || lost == 0.0 {
                total = sum;
                continue;
            }

            // What looks like a tie is none if the smaller parts push the same way.
            let is_pushed = parts
                .peek()
                .is_some_and(|next| next.signum() == lost.signum());
            let next_double = sum + 2.0 * lost;
            let is_tie = next_double - sum == 2.0 * lost;
            return if is_pushed && is_tie {
                next_double
            } else {
                sum
            };
        }
        total
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn sum(terms: &[f64]) -> f64 {
        let mut sum = ExactSum::default();
        terms.iter().for_each(|&term| sum.add(term));
        sum.rounded()
    }

    #[test]
    fn a_sum_is_that_of_wide_integers_rounded_once() {
        let mut state = 1_u64;
        let mut next_term = || {
            state = state
                .wrapping_mul(6_364_136_223_846_793_005)
                .wrapping_add(1);
            // Few digits make ties common.
            i128::from(state.cast_signed() >> 60) << ((state >> 20) % 110)
        };
        for count in (0..40).cycle().take(20_000) {
            let terms: Vec<i128> = (0..count).map(|_| next_term()).collect();
            let doubles: Vec<f64> = terms.iter().map(|&term| term as f64).collect();
            let expected = terms.iter().sum::<i128>() as f64;
            assert_eq!(sum(&doubles).to_bits(), expected.to_bits(), "{terms:?}");
        }
    }

    #[test]
    fn infinities_count_as_in_any_sum() {
        assert_eq!(sum(&[1.0, f64::INFINITY, 2.0]), f64::INFINITY);
        assert!(sum(&[f64::INFINITY, 1.0, f64::NEG_INFINITY]).is_nan());
    }
}
