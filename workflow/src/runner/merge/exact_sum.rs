//! Adds doubles on the host without rounding, by Shewchuk's method.

use smallvec::SmallVec;

/// 2 to the power of 960. Fewer than 2⁶³ smaller terms cannot overflow a double.
const LARGE_UNIT: f64 = f64::from_bits((1023 + 960) << 52);

/// Doubles whose bits do not overlap, the smallest first.
type Parts = SmallVec<[f64; 3]>;

/// A sum that does not depend on the order of its terms. The default is zero.
#[derive(Default)]
pub(super) struct ExactSum {
    /// The whole multiples of [`LARGE_UNIT`] in the terms. As doubles they could overflow before
    /// the terms that cancel them have come.
    large_units: i128,
    /// The rest of each finite term.
    parts: Parts,
    /// The sum of the terms that are not finite.
    not_finite: f64,
}

impl ExactSum {
    pub fn add(&mut self, term: f64) {
        if !term.is_finite() {
            self.not_finite += term;
            return;
        }
        let units = (term / LARGE_UNIT).trunc();
        self.large_units += units as i128;
        self.parts = with_term(&self.parts, term - units * LARGE_UNIT);
    }

    /// The nearest double, with ties to even. A sum of zero is +0.
    pub fn rounded(&self) -> f64 {
        // A kernel's sum has this NaN. The one that the processor makes may have the other sign.
        if self.not_finite.is_nan() {
            return f64::NAN;
        }
        if self.not_finite != 0.0 {
            return self.not_finite;
        }

        // A double holds each of the two exactly, unless the sum overflows anyway.
        let low_units = self.large_units % (1 << 32);
        let high_units = self.large_units - low_units;
        let parts = with_term(&self.parts, low_units as f64 * LARGE_UNIT);
        round(&with_term(&parts, high_units as f64 * LARGE_UNIT))
    }
}

/// The rounded sum of `large` and `small`, and what the rounding has lost.
fn two_sum(large: f64, small: f64) -> (f64, f64) {
    let sum = large + small;
    (sum, small - (sum - large))
}

/// The parts of the sum of `parts` and `term`. After an overflow, the last one is infinite.
fn with_term(parts: &[f64], term: f64) -> Parts {
    let mut carried = term;
    let mut kept = Parts::new();
    for &part in parts {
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
    kept.push(carried);
    kept
}

/// The double that is nearest to the sum of `parts`.
fn round(parts: &[f64]) -> f64 {
    if let Some(&largest) = parts.last()
        && largest.is_infinite()
    {
        return largest;
    }

    let mut total = 0.0;
    let mut parts = parts.iter().rev().peekable();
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
        let undefined = sum(&[f64::INFINITY, 1.0, f64::NEG_INFINITY]);
        assert_eq!(undefined.to_bits(), 0x7ff8_0000_0000_0000);
    }

    #[test]
    fn only_the_total_can_overflow_in_any_order() {
        const MAX: f64 = f64::MAX;
        let mut terms = [MAX, MAX, 0.5, -MAX, -MAX];
        for _ in 0..terms.len() {
            terms.rotate_left(1);
            assert_eq!(sum(&terms), 0.5, "{terms:?}");
        }
        assert_eq!(sum(&[MAX, MAX, -MAX]), MAX);
        assert_eq!(sum(&[-MAX, 1.0, -MAX]), f64::NEG_INFINITY);
    }
}
