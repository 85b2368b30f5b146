//! The same bits everywhere: basic arithmetic against Rust's, and the elementary functions against doubles.

use rand::{Rng, SeedableRng};
use rand_pcg::Pcg64;
use septum_core::{Grid, Result, args};

use crate::fixture::Fixture;

crate::tests! { arithmetic_is_rounded_correctly, functions_are_accurate_and_have_known_bits }

const COUNT: usize = 300_000;

/// Special values, then any bits, then values in ever smaller ranges around zero.
fn samples(seed: u64) -> Vec<f32> {
    use std::f32::consts::{FRAC_PI_2, PI};
    let special = [
        0.0,
        1.0,
        0.5,
        f32::INFINITY,
        f32::NAN,
        f32::MAX,
        f32::MIN_POSITIVE,
        1e-45,
        PI,
        FRAC_PI_2,
        400.0,
        88.7,
        103.9,
        2_147_483_648.0,
    ];
    let special: Vec<f32> = special.iter().flat_map(|&value| [value, -value]).collect();
    // Over two seeds, each special value meets each other one.
    let pairs = (0..special.len().pow(2)).map(|at| {
        special[if seed.is_multiple_of(2) {
            at % special.len()
        } else {
            at / special.len()
        }]
    });
    let mut random = Pcg64::seed_from_u64(seed);
    let others = (0..).map(|at: usize| {
        let bits: u32 = random.random();
        [1.0, 4.0, 110.0, 500.0]
            .get(at % 5)
            .map_or(f32::from_bits(bits), |range| {
                range * (bits as i32 as f32 / 2_147_483_648.0)
            })
    });
    pairs.chain(others).take(COUNT).collect()
}

/// All NaNs count as one.
fn bits(value: f32) -> u32 {
    if value.is_nan() {
        f32::NAN.to_bits()
    } else {
        value.to_bits()
    }
}

fn arithmetic_is_rounded_correctly(f: &Fixture) -> Result<()> {
    let ([s], [a, b, c]) = (f.streams()?, [0, 1, 2].map(samples));
    let (out, whole) = (
        s.alloc::<f32>("out", 5 * COUNT)?,
        s.alloc::<i32>("whole", COUNT)?,
    );
    f.launch(
        &s,
        "round_exactly",
        Grid::items(COUNT),
        args![
            &s.upload("a", &a)?,
            &s.upload("b", &b)?,
            &s.upload("c", &c)?,
            &out,
            &whole
        ],
    )?;
    let (out, whole) = (s.read(&out)?, s.read(&whole)?);
    for (at, found) in out.as_chunks::<5>().0.iter().enumerate() {
        let (a, b, c) = (a[at], b[at], c[at]);
        let expected = [
            a * b + c,
            a / b,
            a.sqrt(),
            if b < a { b } else { a },
            a.floor(),
        ];
        assert_eq!(
            (found.map(bits), whole[at]),
            (expected.map(bits), a as i32),
            "a = {a:e}, b = {b:e}, c = {c:e}"
        );
    }
    Ok(())
}

/// How far `found` is from `exact`, in units of the last place of a float.
fn ulps(found: f32, exact: f64) -> f64 {
    if bits(found) == bits(exact as f32) && !found.is_normal() {
        return 0.0;
    }
    let unit =
        f64::from(f32::from_bits((exact as f32).to_bits() & 0x7f80_0000)) / f64::from(1 << 23);
    let error = (f64::from(found) - exact).abs() / unit.max(f64::from(f32::from_bits(1)));
    if error.is_nan() || (exact == 0.0 && found == 0.0) {
        f64::INFINITY
    } else {
        error
    }
}

/// A name, the exact value, the error that the manual allows, and the digest of all results on every device.
type Function = (&'static str, fn(f64, f64) -> f64, f64, u64);

const FUNCTIONS: [Function; 6] = [
    ("exp", |x, _| x.exp(), 1.0, 0xd87c_c575_b9f3_1c84),
    ("log", |x, _| x.ln(), 1.0, 0xdabb_56d1_6e63_4a02),
    ("sin", |x, _| x.sin(), 2.5, 0x99e1_9df0_50a1_5698),
    ("cos", |x, _| x.cos(), 2.5, 0xf74e_3ccb_3104_9ab0),
    ("asin", |x, _| x.asin(), 2.5, 0x8386_3543_5531_baca),
    ("atan2", |x, y| y.atan2(x), 2.5, 0xd252_2973_06a2_d239),
];

fn functions_are_accurate_and_have_known_bits(f: &Fixture) -> Result<()> {
    let ([a], [x, y]) = (f.streams()?, [0, 1].map(samples));
    let (inputs, in_lanes, alone) = (
        [a.upload("x", &x)?, a.upload("y", &y)?],
        a.alloc::<f32>("lanes", COUNT)?,
        a.alloc::<f32>("alone", COUNT)?,
    );
    for (which, (name, exact, allowed, known)) in (0_u32..).zip(FUNCTIONS) {
        f.launch(
            &a,
            "evaluate",
            Grid::items(COUNT),
            args![which, &inputs[0], &inputs[1], &in_lanes, &alone],
        )?;
        let (found, mut digest) = (a.read(&in_lanes)?, 0_u64);
        for (at, alone) in a.read(&alone)?.into_iter().enumerate() {
            let error = ulps(found[at], exact(x[at].into(), y[at].into()));
            assert!(
                error <= allowed && bits(alone) == bits(found[at]),
                "{name} of {:e}, {:e} is {alone:e}: {error} ULP",
                x[at],
                y[at]
            );
            digest = (digest ^ u64::from(bits(alone))).wrapping_mul(0x0100_0000_01b3);
        }
        assert_eq!(
            digest, known,
            "{name} gives other bits here than on other devices"
        );
    }
    Ok(())
}
