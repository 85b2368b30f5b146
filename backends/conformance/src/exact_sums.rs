//! An exact sum is the true sum, rounded once. The reference keeps it as floats that do not overlap.

use rand::seq::SliceRandom;
use rand::{Rng, SeedableRng};
use rand_pcg::Pcg64;
use septum_core::{Buffer, Element, Grid, Result, Stream, args, device_struct};

use crate::case::test_cases;
use crate::fixture::Fixture;

test_cases! {
    sums_of_f32_are_rounded_once,
    sums_of_f64_are_rounded_once,
    ties_limits_and_special_values_are_as_in_one_addition,
}

device_struct! {
    struct ExactSum {
        limbs: [i64; 67],
    }
}

device_struct! {
    struct ExactSum64 {
        limbs: [i64; 79],
    }
}

/// A sum in both precisions.
#[derive(Debug, Clone, Copy)]
struct Rounded {
    narrow: f32,
    wide: f64,
}

impl PartialEq for Rounded {
    fn eq(&self, other: &Self) -> bool {
        let is_same = |a: f64, b: f64| a.to_bits() == b.to_bits() || (a.is_nan() && b.is_nan());
        is_same(self.narrow.into(), other.narrow.into()) && is_same(self.wide, other.wide)
    }
}

/// The rounded sum of two floats, and what that lacks.
fn two_sum(a: f64, b: f64) -> (f64, f64) {
    let sum = a + b;
    let from_b = sum - a;
    (sum, (a - (sum - from_b)) + (b - from_b))
}

/// Floats whose true sum is that of `terms`, from the smallest up. None overlaps another, or is 0.
fn expansion(terms: impl IntoIterator<Item = f64>) -> Vec<f64> {
    let mut parts: Vec<f64> = Vec::new();
    for mut carried in terms {
        for part in &mut parts {
            (carried, *part) = two_sum(carried, *part);
        }
        parts.push(carried);
        parts.retain(|part| *part != 0.0);
    }
    parts
}

/// For terms whose partial sums are all finite.
fn true_sum(terms: &[f64]) -> Rounded {
    let parts = expansion(terms.iter().copied());
    // The sign of the true sum less some floats.
    let sign_less = |floats: &[f64]| {
        let rest = expansion(parts.iter().copied().chain(floats.iter().map(|x| -x)));
        rest.last().map_or(0.0, |largest| largest.signum())
    };

    let mut below = parts.iter().fold(0.0, |sum, part| sum + part);
    while sign_less(&[below]) < 0.0 {
        below = below.next_down();
    }
    while sign_less(&[below.next_up()]) >= 0.0 {
        below = below.next_up();
    }
    if sign_less(&[below]) == 0.0 {
        let wide = below + 0.0;
        return Rounded {
            narrow: wide as f32,
            wide,
        };
    }

    let above = below.next_up();
    let (odd, even) = if below.to_bits() % 2 == 1 {
        (below, above)
    } else {
        (above, below)
    };
    let wide = match sign_less(&[below, (above - below) / 2.0]) {
        0.0 => even,
        1.0 => above,
        _ => below,
    };
    // An odd last bit stands for all that was cut, so rounding again is rounding once.
    Rounded {
        narrow: odd as f32,
        wide,
    }
}

/// Adds each list of terms up on the device, all mixed, with the kernels whose names end in `suffix`.
fn device_sums<T: Element, Sum: Element>(
    fixture: &Fixture,
    suffix: &str,
    lists: &[Vec<T>],
) -> Result<Vec<Rounded>> {
    let mut terms: Vec<(u32, T)> = Vec::new();
    for (bin, list) in lists.iter().enumerate() {
        terms.extend(list.iter().map(|&term| (bin as u32, term)));
    }
    terms.shuffle(&mut Pcg64::seed_from_u64(1));
    let (bins, weights): (Vec<u32>, Vec<T>) = terms.into_iter().unzip();

    let [a] = fixture.streams()?;
    let sums = empty_sums::<Sum>(&a, lists.len())?;
    let grid = Grid::items(bins.len());
    let bins = a.upload("bins", &bins)?;
    let weights = a.upload("weights", &weights)?;
    fixture.launch(
        &a,
        &format!("add_{suffix}"),
        grid,
        args![&bins, &weights, &sums],
    )?;

    let narrow = a.alloc::<f32>("narrow", lists.len())?;
    let wide = a.alloc::<f64>("wide", lists.len())?;
    let grid = Grid::items(lists.len());
    fixture.launch(
        &a,
        &format!("round_{suffix}"),
        grid,
        args![&sums, &narrow, &wide],
    )?;
    let pairs = a.read(&narrow)?.into_iter().zip(a.read(&wide)?);
    Ok(pairs
        .map(|(narrow, wide)| Rounded { narrow, wide })
        .collect())
}

fn empty_sums<Sum: Element>(stream: &Stream, count: usize) -> Result<Buffer<Sum>> {
    stream.upload("sums", &vec![Sum::zeroed(); count])
}

/// Lists whose sizes are from a narrow or a wide range of exponents, and of which some nearly cancel.
fn random_lists(count: usize, len: usize, exponents: std::ops::Range<i32>) -> Vec<Vec<f64>> {
    let mut random = Pcg64::seed_from_u64(count as u64);
    let list = |number: usize| {
        let least = random.random_range(exponents.clone());
        let end = exponents.end.min(least + [1, 30, 3000][number % 3]);
        let term = |_| {
            libm::ldexp(
                random.random_range(-1.0..1.0),
                random.random_range(least..end),
            )
        };
        let mut terms: Vec<f64> = (0..len).map(term).collect();
        if number.is_multiple_of(2) {
            let opposites = Vec::from_iter(terms[2..].iter().map(|term| -term));
            terms.extend(opposites);
        }
        terms
    };
    (0..count).map(list).collect()
}

/// Few long lists, for which a CPU thread has copies of its own, and many short ones.
const SHAPES: [(usize, usize); 2] = [(6, 5000), (600, 7)];

fn sums_of_f32_are_rounded_once(fixture: &Fixture) -> Result<()> {
    for (count, len) in SHAPES {
        let narrowed = |list: &Vec<f64>| Vec::from_iter(list.iter().map(|&term| term as f32));
        let lists = Vec::from_iter(random_lists(count, len, -150..128).iter().map(narrowed));
        let sums = device_sums::<f32, ExactSum>(fixture, "f32", &lists)?;
        for (sum, list) in sums.into_iter().zip(lists) {
            assert_eq!(
                sum,
                true_sum(&Vec::from_iter(list.into_iter().map(f64::from)))
            );
        }
    }
    Ok(())
}

fn sums_of_f64_are_rounded_once(fixture: &Fixture) -> Result<()> {
    for (count, len) in SHAPES {
        let mut lists = random_lists(count, len, -1075..1000);
        lists.extend(random_lists(count, len, -160..130));
        let sums = device_sums::<f64, ExactSum64>(fixture, "f64", &lists)?;
        for (sum, list) in sums.into_iter().zip(lists) {
            assert_eq!(sum, true_sum(&list));
        }
    }
    Ok(())
}

fn ties_limits_and_special_values_are_as_in_one_addition(fixture: &Fixture) -> Result<()> {
    const INFINITY: f32 = f32::INFINITY;
    let half_ulp = f32::EPSILON / 2.0;
    let least = f32::from_bits(1);
    let cases = [
        (vec![], 0.0),
        (vec![-0.0], 0.0),
        (vec![1.0, half_ulp], 1.0),
        (vec![1.0, half_ulp, least], 1.0 + f32::EPSILON),
        (
            vec![-1.0, -f32::EPSILON, -half_ulp],
            -1.0 - 2.0 * f32::EPSILON,
        ),
        (vec![f32::MAX, f32::MAX, least, -f32::MAX, -f32::MAX], least),
        (vec![f32::MAX, f32::MAX], INFINITY),
        (vec![1.0, -INFINITY, -INFINITY], -INFINITY),
        (vec![INFINITY, -INFINITY], f32::NAN),
        (vec![INFINITY, f32::NAN], f32::NAN),
    ];
    let lists = Vec::from_iter(cases.iter().map(|(terms, _)| terms.clone()));
    let widened = |list: &Vec<f32>| Vec::from_iter(list.iter().map(|&term| f64::from(term)));
    let mut wide_lists = Vec::from_iter(lists.iter().map(widened));
    wide_lists.push(vec![f64::MAX, f64::MAX, -f64::MAX]);
    wide_lists.push(vec![-f64::MAX, -f64::MAX]);

    let sums = device_sums::<f32, ExactSum>(fixture, "f32", &lists)?;
    let wide_sums = device_sums::<f64, ExactSum64>(fixture, "f64", &wide_lists)?;
    assert_eq!(sums, wide_sums[..cases.len()]);
    for (sum, (terms, narrow)) in sums.into_iter().zip(&cases) {
        let narrow = *narrow;
        assert_eq!(sum, Rounded { narrow, ..sum }, "{terms:?}");
    }
    assert_eq!(wide_sums[cases.len()].wide, f64::MAX);
    assert_eq!(wide_sums[cases.len() + 1].wide, f64::NEG_INFINITY);
    Ok(())
}
