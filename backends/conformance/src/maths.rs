//! The same bits everywhere: basic arithmetic against Rust's, and the elementary functions against
//! doubles.

use std::f32::consts::{FRAC_PI_2, PI};

use rand::{Rng, SeedableRng};
use rand_pcg::Pcg64;
use septum_core::{Grid, Result, args};

use crate::case::test_cases;
use crate::fixture::Fixture;

test_cases! {
    arithmetic_is_rounded_correctly,
    functions_are_accurate_and_have_known_bits,
}

const SAMPLES: usize = 300_000;
const TWO_TO_THE_31: f32 = 2_147_483_648.0;
const FNV_PRIME: u64 = 0x0100_0000_01b3;

/// Each is tried with both signs.
const SPECIAL_VALUES: [f32; 14] = [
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
    // Near these, `exp` overflows and underflows.
    88.7,
    103.9,
    TWO_TO_THE_31,
];

/// Random samples are drawn from minus to plus each of these in turn, and then from all bits.
const RANDOM_LIMITS: [f32; 4] = [1.0, 4.0, 110.0, 500.0];

/// Special values, and then random ones.
fn samples(seed: u64) -> Vec<f32> {
    let special: Vec<f32> = SPECIAL_VALUES
        .iter()
        .flat_map(|&value| [value, -value])
        .collect();

    // Between an even seed and an odd one, each special value meets each other one.
    let mut samples = Vec::new();
    for &outer in &special {
        for &inner in &special {
            samples.push(if seed.is_multiple_of(2) { inner } else { outer });
        }
    }

    let mut random = Pcg64::seed_from_u64(seed);
    for index in 0..SAMPLES - samples.len() {
        let bits: u32 = random.random();
        samples.push(match RANDOM_LIMITS.get(index % (RANDOM_LIMITS.len() + 1)) {
            Some(limit) => limit * (bits as i32 as f32 / TWO_TO_THE_31),
            None => f32::from_bits(bits),
        });
    }
    samples
}

/// The bits of a value, with all NaNs counted as one.
fn canonical_bits(value: f32) -> u32 {
    if value.is_nan() {
        f32::NAN.to_bits()
    } else {
        value.to_bits()
    }
}

/// The floats that the kernel `round_exactly` writes for one item.
fn rounded_exactly(a: f32, b: f32, c: f32) -> [f32; 5] {
    let min = if b < a { b } else { a };
    [a * b + c, a / b, a.sqrt(), min, a.floor()]
}

fn arithmetic_is_rounded_correctly(fixture: &Fixture) -> Result<()> {
    let [stream] = fixture.streams()?;
    let a = samples(0);
    let b = samples(1);
    let c = samples(2);

    let device_a = stream.upload("a", &a)?;
    let device_b = stream.upload("b", &b)?;
    let device_c = stream.upload("c", &c)?;
    let floats = stream.alloc::<f32>("out", 5 * SAMPLES)?;
    let integers = stream.alloc::<i32>("whole", SAMPLES)?;
    fixture.launch(
        &stream,
        "round_exactly",
        Grid::items(SAMPLES),
        args![&device_a, &device_b, &device_c, &floats, &integers],
    )?;

    let floats = stream.read(&floats)?;
    let (floats_by_item, _) = floats.as_chunks::<5>();
    let integers = stream.read(&integers)?;
    for index in 0..SAMPLES {
        let a = a[index];
        let b = b[index];
        let c = c[index];
        let found = floats_by_item[index].map(canonical_bits);
        let expected = rounded_exactly(a, b, c).map(canonical_bits);
        assert_eq!(found, expected, "a = {a:e}, b = {b:e}, c = {c:e}");
        assert_eq!(integers[index], a as i32, "a = {a:e}");
    }
    Ok(())
}

/// How far `found` is from `exact`, in units in the last place of a float.
fn error_in_ulps(found: f32, exact: f64) -> f64 {
    const EXPONENT_MASK: u32 = 0x7f80_0000;

    let rounded = exact as f32;
    if canonical_bits(found) == canonical_bits(rounded) && !found.is_normal() {
        return 0.0;
    }
    // Two zeros that get here differ in their signs.
    if exact == 0.0 && found == 0.0 {
        return f64::INFINITY;
    }

    let power_of_two = f64::from(f32::from_bits(rounded.to_bits() & EXPONENT_MASK));
    let smallest_subnormal = f64::from(f32::from_bits(1));
    let ulp = (power_of_two * f64::from(f32::EPSILON)).max(smallest_subnormal);
    let error = (f64::from(found) - exact).abs() / ulp;
    if error.is_nan() { f64::INFINITY } else { error }
}

struct Function {
    name: &'static str,
    exact: fn(f64, f64) -> f64,
    /// The error that the manual allows.
    max_ulps: f64,
    /// The digest of all its results, which is the same on every device.
    digest: u64,
}

/// In the order in which the kernel `evaluate` numbers them.
const FUNCTIONS: [Function; 6] = [
    Function {
        name: "exp",
        exact: |x, _| x.exp(),
        max_ulps: 1.0,
        digest: 0xd87c_c575_b9f3_1c84,
    },
    Function {
        name: "log",
        exact: |x, _| x.ln(),
        max_ulps: 1.0,
        digest: 0xdabb_56d1_6e63_4a02,
    },
    Function {
        name: "sin",
        exact: |x, _| x.sin(),
        max_ulps: 2.5,
        digest: 0x99e1_9df0_50a1_5698,
    },
    Function {
        name: "cos",
        exact: |x, _| x.cos(),
        max_ulps: 2.5,
        digest: 0xf74e_3ccb_3104_9ab0,
    },
    Function {
        name: "asin",
        exact: |x, _| x.asin(),
        max_ulps: 2.5,
        digest: 0x8386_3543_5531_baca,
    },
    Function {
        name: "atan2",
        exact: |x, y| y.atan2(x),
        max_ulps: 2.5,
        digest: 0xd252_2973_06a2_d239,
    },
];

impl Function {
    /// Checks the results of the function's vector form and its scalar form.
    fn check(&self, xs: &[f32], ys: &[f32], vector_results: &[f32], scalar_results: &[f32]) {
        let name = self.name;
        let mut digest = 0_u64;
        for index in 0..SAMPLES {
            let x = xs[index];
            let y = ys[index];
            let vector = vector_results[index];
            let scalar = scalar_results[index];

            let error = error_in_ulps(vector, (self.exact)(x.into(), y.into()));
            assert!(
                error <= self.max_ulps,
                "{name} of {x:e}, {y:e} is {vector:e}: {error} ULP"
            );
            assert!(
                canonical_bits(scalar) == canonical_bits(vector),
                "{name} of {x:e}, {y:e} is {scalar:e}, but {vector:e} in lanes"
            );
            digest = (digest ^ u64::from(canonical_bits(scalar))).wrapping_mul(FNV_PRIME);
        }
        assert_eq!(
            digest, self.digest,
            "{name} gives other bits here than on other devices"
        );
    }
}

fn functions_are_accurate_and_have_known_bits(fixture: &Fixture) -> Result<()> {
    let [a] = fixture.streams()?;
    let x = samples(0);
    let y = samples(1);
    let device_x = a.upload("x", &x)?;
    let device_y = a.upload("y", &y)?;
    let vector = a.alloc::<f32>("vector", SAMPLES)?;
    let scalar = a.alloc::<f32>("scalar", SAMPLES)?;

    for (number, function) in (0_u32..).zip(FUNCTIONS) {
        fixture.launch(
            &a,
            "evaluate",
            Grid::items(SAMPLES),
            args![number, &device_x, &device_y, &vector, &scalar],
        )?;
        function.check(&x, &y, &a.read(&vector)?, &a.read(&scalar)?);
    }
    Ok(())
}
