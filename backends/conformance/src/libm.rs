//! The standard library of the kernel language: its maths against the `libm` crate, and its random
//! numbers against published values and known moments.

use std::f64::consts::{FRAC_PI_2, PI};
use std::num::FpCategory;

use ::libm as reference;
use rand::{Rng, SeedableRng};
use rand_pcg::Pcg64;
use septum_core::options::RtcMode;
use septum_core::{Grid, Module, Result, args};

use crate::case::test_cases;
use crate::fixture::{Fixture, launch};

test_cases! {
    functions_agree_with_a_reference,
    random_words_are_those_of_philox,
    random_floats_have_their_mean_and_variance,
}

/// The error that the manual allows.
const MAX_ULPS: f64 = 2.5;
/// What is allowed for the reference's own error in a double. In a float that error vanishes.
const REFERENCE_ULPS: f64 = 2.0;

const RANDOM_SAMPLES: usize = 20_000;

/// Each is tried with both signs, and with each other one.
const SPECIAL_VALUES: [f64; 22] = [
    0.0,
    0.5,
    1.0,
    1.5,
    2.0,
    2.5,
    3.0,
    10.0,
    PI,
    FRAC_PI_2,
    f64::INFINITY,
    f64::NAN,
    f64::MAX,
    f64::MIN_POSITIVE,
    f64::from_bits(1),
    f32::MAX as f64,
    f32::MIN_POSITIVE as f64,
    f32::from_bits(1) as f64,
    // Near these, `exp` overflows and underflows in one of the precisions.
    88.7,
    103.9,
    709.7,
    745.1,
];

/// Random samples are drawn from minus to plus each of these in turn, and then from all bits.
const RANDOM_LIMITS: [f64; 6] = [1e-3, 1.0, 4.0, 30.0, 800.0, 1e7];

#[derive(Debug, Clone, Copy)]
enum Precision {
    Single,
    Double,
}

impl Precision {
    fn type_name(self) -> &'static str {
        match self {
            Self::Single => "f32",
            Self::Double => "f64",
        }
    }

    /// What C adds to the name of a function.
    fn c_suffix(self) -> &'static str {
        match self {
            Self::Single => "f",
            Self::Double => "",
        }
    }

    fn round(self, value: f64) -> f64 {
        match self {
            Self::Single => f64::from(value as f32),
            Self::Double => value,
        }
    }

    fn value_of_bits(self, bits: u64) -> f64 {
        match self {
            Self::Single => f32::from_bits(bits as u32).into(),
            Self::Double => f64::from_bits(bits),
        }
    }

    /// The unit in the last place of a finite value.
    fn ulp(self, value: f64) -> f64 {
        let epsilon = match self {
            Self::Single => f32::EPSILON.into(),
            Self::Double => f64::EPSILON,
        };
        let power_of_two = f64::from_bits(value.to_bits() & f64::INFINITY.to_bits());
        (power_of_two * epsilon).max(self.value_of_bits(1))
    }

    fn max_ulps(self) -> f64 {
        match self {
            Self::Single => MAX_ULPS,
            Self::Double => MAX_ULPS + REFERENCE_ULPS,
        }
    }
}

#[derive(Clone, Copy)]
enum Expected {
    /// Within [`Precision::max_ulps`] of this.
    Near(fn(f64, f64) -> f64),
    /// This, rounded to the precision.
    Exact(fn(f64, f64) -> f64),
    /// The first for floats, and the second for doubles.
    PerType(fn(f32, f32) -> f32, fn(f64, f64) -> f64),
}
use Expected::{Exact, Near, PerType};

impl Expected {
    fn value(self, precision: Precision, x: f64, y: f64) -> f64 {
        match (self, precision) {
            (PerType(single, _), Precision::Single) => single(x as f32, y as f32).into(),
            (Near(double) | Exact(double) | PerType(_, double), _) => double(x, y),
        }
    }

    fn accepts(self, precision: Precision, found: f64, expected: f64) -> bool {
        let rounded = precision.round(expected);
        if rounded.is_nan() || found.is_nan() {
            return rounded.is_nan() && found.is_nan();
        }
        if matches!(self, Near(_)) && rounded.is_finite() {
            let error = (found - expected).abs() / precision.ulp(expected);
            return error <= precision.max_ulps() && is_negative(found) == is_negative(expected);
        }
        found.to_bits() == rounded.to_bits()
    }
}

/// Expressions in `x` and `y`, which may write to `exponent`, `first` and `second`. `@` stands for
/// the suffix of either spelling, and `#` likewise where C has one name for both types.
const FUNCTIONS: &[(&str, Expected)] = &[
    ("sqrt@(x)", Exact(|x, _| x.sqrt())),
    ("cbrt@(x)", Near(|x, _| reference::cbrt(x))),
    ("rsqrt@(x)", Near(|x, _| x.sqrt().recip())),
    ("pow@(x, y)", Near(reference::pow)),
    ("hypot@(x, y)", Near(reference::hypot)),
    ("exp@(x)", Near(|x, _| reference::exp(x))),
    ("exp2@(x)", Near(|x, _| reference::exp2(x))),
    ("exp10@(x)", Near(|x, _| reference::pow(10.0, x))),
    ("expm1@(x)", Near(|x, _| reference::expm1(x))),
    ("log@(x)", Near(|x, _| reference::log(x))),
    ("log2@(x)", Near(|x, _| reference::log2(x))),
    ("log10@(x)", Near(|x, _| reference::log10(x))),
    ("log1p@(x)", Near(|x, _| reference::log1p(x))),
    ("sin@(x)", Near(|x, _| reference::sin(x))),
    ("cos@(x)", Near(|x, _| reference::cos(x))),
    ("tan@(x)", Near(|x, _| reference::tan(x))),
    (
        "sincos@(x, &first, &second), first",
        Near(|x, _| reference::sin(x)),
    ),
    (
        "sincos@(x, &first, &second), second",
        Near(|x, _| reference::cos(x)),
    ),
    ("asin@(x)", Near(|x, _| reference::asin(x))),
    ("acos@(x)", Near(|x, _| reference::acos(x))),
    ("atan@(x)", Near(|x, _| reference::atan(x))),
    ("atan2@(x, y)", Near(reference::atan2)),
    ("sinh@(x)", Near(|x, _| reference::sinh(x))),
    ("cosh@(x)", Near(|x, _| reference::cosh(x))),
    ("tanh@(x)", Near(|x, _| reference::tanh(x))),
    ("asinh@(x)", Near(|x, _| reference::asinh(x))),
    ("acosh@(x)", Near(|x, _| acosh(x))),
    ("atanh@(x)", Near(|x, _| reference::atanh(x))),
    ("erf@(x)", Near(|x, _| reference::erf(x))),
    ("erfc@(x)", Near(|x, _| reference::erfc(x))),
    ("fmod@(x, y)", Exact(reference::fmod)),
    ("remainder@(x, y)", Exact(reference::remainder)),
    ("floor@(x)", Exact(|x, _| x.floor())),
    ("ceil@(x)", Exact(|x, _| x.ceil())),
    ("trunc@(x)", Exact(|x, _| x.trunc())),
    ("round@(x)", Exact(|x, _| x.round())),
    ("rint@(x)", Exact(|x, _| x.round_ties_even())),
    ("nearbyint@(x)", Exact(|x, _| x.round_ties_even())),
    ("lround@(x)", Exact(|x, _| x.round() as i64 as f64)),
    ("llround@(x)", Exact(|x, _| x.round() as i64 as f64)),
    ("lrint@(x)", Exact(|x, _| x.round_ties_even() as i64 as f64)),
    (
        "llrint@(x)",
        Exact(|x, _| x.round_ties_even() as i64 as f64),
    ),
    ("fabs@(x)", Exact(|x, _| x.abs())),
    ("fmin@(x, y)", Exact(fmin)),
    ("fmax@(x, y)", Exact(|x, y| -fmin(-x, -y))),
    ("fdim@(x, y)", Exact(reference::fdim)),
    ("copysign@(x, y)", Exact(copysign)),
    (
        "fma@(x, y, x)",
        PerType(|x, y| x.mul_add(y, x), |x, y| x.mul_add(y, x)),
    ),
    (
        "ldexp@(x, (i32)y)",
        Exact(|x, y| reference::ldexp(x, y as i32)),
    ),
    (
        "scalbn@(x, (i32)y)",
        Exact(|x, y| reference::ldexp(x, y as i32)),
    ),
    ("frexp@(x, &exponent)", Exact(|x, _| reference::frexp(x).0)),
    (
        "frexp@(x, &exponent), exponent",
        Exact(|x, _| reference::frexp(x).1.into()),
    ),
    ("modf@(x, &first)", Exact(|x, _| reference::modf(x).0)),
    ("modf@(x, &first), first", Exact(|x, _| x.trunc())),
    (
        "nextafter@(x, y)",
        PerType(reference::nextafterf, reference::nextafter),
    ),
    ("ilogb@(x)", Exact(|x, _| reference::ilogb(x).into())),
    ("logb@(x)", Exact(|x, _| logb(x))),
    ("isnan#(x)", Exact(|x, _| x.is_nan().into())),
    ("isinf#(x)", Exact(|x, _| x.is_infinite().into())),
    ("isfinite#(x)", Exact(|x, _| x.is_finite().into())),
    ("signbit#(x)", Exact(|x, _| is_negative(x).into())),
    (
        "isnormal#(x)",
        PerType(|x, _| x.is_normal().into(), |x, _| x.is_normal().into()),
    ),
    (
        "fpclassify#(x)",
        PerType(
            |x, _| class(x.classify()),
            |x, _| class(x.classify()).into(),
        ),
    ),
    // Results that are floats must not be merely near.
    ("pow@(2, 3)", Exact(|_, _| 8.0)),
    ("pow@(10, 2)", Exact(|_, _| 100.0)),
    ("log2@(8)", Exact(|_, _| 3.0)),
    ("log10@(1000)", Exact(|_, _| 3.0)),
    ("cbrt@(27)", Exact(|_, _| 3.0)),
    ("exp2@(5)", Exact(|_, _| 32.0)),
    ("hypot@(3, 4)", Exact(|_, _| 5.0)),
];

/// In a kernel every NaN counts as positive.
fn is_negative(x: f64) -> bool {
    x.is_sign_negative() && !x.is_nan()
}

fn copysign(size: f64, sign: f64) -> f64 {
    if is_negative(sign) {
        -size.abs()
    } else {
        size.abs()
    }
}

/// Rust leaves the order of the two zeros open.
fn fmin(x: f64, y: f64) -> f64 {
    if x == y {
        std::cmp::min_by(x, y, f64::total_cmp)
    } else {
        x.min(y)
    }
}

/// The reference does not check its domain.
fn acosh(x: f64) -> f64 {
    if x < 1.0 {
        f64::NAN
    } else {
        reference::acosh(x)
    }
}

fn logb(x: f64) -> f64 {
    match x.classify() {
        FpCategory::Zero => f64::NEG_INFINITY,
        FpCategory::Nan | FpCategory::Infinite => x.abs(),
        FpCategory::Subnormal | FpCategory::Normal => reference::ilogb(x).into(),
    }
}

/// The value of `FP_NAN` or one of its kin.
fn class(category: FpCategory) -> f32 {
    match category {
        FpCategory::Nan => 0.0,
        FpCategory::Infinite => 1.0,
        FpCategory::Zero => 2.0,
        FpCategory::Subnormal => 3.0,
        FpCategory::Normal => 4.0,
    }
}

/// A kernel that evaluates one of [`FUNCTIONS`] in both spellings. Its spans hold doubles in either
/// precision, so that one piece of host code serves both.
fn evaluating_kernel(precision: Precision) -> String {
    let real = precision.type_name();
    let suffix = format!("_{real}");

    let mut cases = String::new();
    for (number, (expression, _)) in FUNCTIONS.iter().enumerate() {
        let c_named = expression
            .replace('@', precision.c_suffix())
            .replace('#', "");
        let suffixed = expression.replace(['@', '#'], &suffix);
        cases += &format!(
            "case {number}:
                c_named[i] = ({real})({c_named});
                suffixed[i] = ({real})({suffixed});
                break;\n"
        );
    }
    format!(
        "KERNEL(evaluate_{real}, VALUE(u32, which), IN(f64, xs), IN(f64, ys, LEN(xs)),
                OUT(f64, c_named, LEN(xs)), OUT(f64, suffixed, LEN(xs))) {{
            FOR_EACH(i, LEN(xs)) {{
                {real} x = ({real})xs[i];
                {real} y = ({real})ys[i];
                {real} first = 0;
                {real} second = 0;
                i32 exponent = 0;
                switch (which) {{ {cases} }}
            }}
        }}\n"
    )
}

/// The values of `x` and of `y`: every pair of special values, and then random ones.
fn arguments(precision: Precision) -> [Vec<f64>; 2] {
    let special: Vec<f64> = SPECIAL_VALUES
        .iter()
        .flat_map(|&value| [value, -value])
        .map(|value| precision.round(value))
        .collect();

    let mut xs = Vec::new();
    let mut ys = Vec::new();
    for &x in &special {
        for &y in &special {
            xs.push(x);
            ys.push(y);
        }
    }

    let mut random = Pcg64::seed_from_u64(0);
    let kinds = RANDOM_LIMITS.len() + 1;
    let mut draw = |kind: usize| match RANDOM_LIMITS.get(kind % kinds) {
        Some(&limit) => precision.round(random.random_range(-limit..limit)),
        // A signalling NaN is made quiet, since the reference treats the two differently.
        None => Some(precision.value_of_bits(random.random()))
            .filter(|value| !value.is_nan())
            .unwrap_or(f64::NAN),
    };
    for index in 0..RANDOM_SAMPLES {
        xs.push(draw(index));
        ys.push(draw(index / kinds));
    }
    [xs, ys]
}

/// The same device, with the kernels of `text` as the plugin `libm`.
fn with_source(fixture: &Fixture, text: &str) -> Result<Fixture> {
    let fixture = fixture.reopen(|options| options.rtc.mode = RtcMode::Auto)?;
    fixture.device.register(Module::from_text("libm", text)?)?;
    Ok(fixture)
}

fn functions_agree_with_a_reference(fixture: &Fixture) -> Result<()> {
    let precisions = [Precision::Single, Precision::Double];
    let fixture = with_source(fixture, &precisions.map(evaluating_kernel).concat())?;
    for precision in precisions {
        check_functions(&fixture, precision)?;
    }
    Ok(())
}

fn check_functions(fixture: &Fixture, precision: Precision) -> Result<()> {
    let [stream] = fixture.streams()?;
    let real = precision.type_name();
    let kernel = fixture.device.kernel(&format!("libm.evaluate_{real}"))?;

    let [xs, ys] = arguments(precision);
    let device_xs = stream.upload("xs", &xs)?;
    let device_ys = stream.upload("ys", &ys)?;
    let c_named = stream.alloc::<f64>("c_named", xs.len())?;
    let suffixed = stream.alloc::<f64>("suffixed", xs.len())?;

    for (number, &(expression, expected)) in (0_u32..).zip(FUNCTIONS) {
        launch(
            &stream,
            &kernel,
            Grid::items(xs.len()),
            args![number, &device_xs, &device_ys, &c_named, &suffixed],
        )?;
        let results = [stream.read(&c_named)?, stream.read(&suffixed)?];

        for (index, (&x, &y)) in xs.iter().zip(&ys).enumerate() {
            let value = expected.value(precision, x, y);
            for spelling in &results {
                let found = spelling[index];
                assert!(
                    expected.accepts(precision, found, value),
                    "{expression} in {real} is {found:e}, not {value:e}, for x = {x:e}, y = {y:e}"
                );
            }
        }
    }
    Ok(())
}

const RANDOM_KERNELS: &str = "
    KERNEL(draw_words, VALUE(u64, seed), VALUE(u64, stream), VALUE(u64, block), OUT(u32, words)) {
        FOR_EACH(i, LEN(words)) {
            Random random = random_new(seed, stream);
            random.next_block = block;
            for (u32 skipped = 0u; skipped < i; skipped++) random_u32(&random);
            words[i] = random_u32(&random);
        }
    }

    KERNEL(draw_floats, OUT(f64, values)) {
        FOR_EACH(i, LEN(values) / 4u) {
            Random random = random_new(7u, i);
            values[4u * i] = random_uniform_f32(&random);
            values[4u * i + 1u] = random_uniform_f64(&random);
            values[4u * i + 2u] = random_normal_f32(&random);
            values[4u * i + 3u] = random_normal_f64(&random);
        }
    }";

struct KnownAnswer {
    seed: u64,
    stream: u64,
    block: u64,
    words: [u32; 4],
}

/// The test vectors that the authors of Philox4x32-10 publish with Random123.
const KNOWN_ANSWERS: [KnownAnswer; 3] = [
    KnownAnswer {
        seed: 0,
        stream: 0,
        block: 0,
        words: [0x6627_e8d5, 0xe169_c58d, 0xbc57_ac4c, 0x9b00_dbd8],
    },
    KnownAnswer {
        seed: u64::MAX,
        stream: u64::MAX,
        block: u64::MAX,
        words: [0x408f_276d, 0x41c8_3b0e, 0xa20b_c7c6, 0x6d54_51fd],
    },
    KnownAnswer {
        seed: 0x299f_31d0_a409_3822,
        stream: 0x0370_7344_1319_8a2e,
        block: 0x85a3_08d3_243f_6a88,
        words: [0xd16c_fe09, 0x94fd_cceb, 0x5001_e420, 0x2412_6ea1],
    },
];

fn random_words_are_those_of_philox(fixture: &Fixture) -> Result<()> {
    let fixture = with_source(fixture, RANDOM_KERNELS)?;
    let [stream] = fixture.streams()?;
    let kernel = fixture.device.kernel("libm.draw_words")?;
    let words = stream.alloc::<u32>("words", 8)?;

    for answer in KNOWN_ANSWERS {
        // Starting a block early also tests the step from one block to the next.
        let block = answer.block.wrapping_sub(1);
        launch(
            &stream,
            &kernel,
            Grid::items(words.len()),
            args![answer.seed, answer.stream, block, &words],
        )?;
        assert_eq!(stream.read(&words)?[4..], answer.words);
    }
    Ok(())
}

/// Asserts that a sample's mean is within five standard errors of `expected`.
#[track_caller]
fn assert_mean(values: &[f64], expected: f64) {
    let count = values.len() as f64;
    let mean = values.iter().sum::<f64>() / count;
    let squares: f64 = values.iter().map(|value| (value - mean).powi(2)).sum();
    let standard_error = squares.sqrt() / count;
    assert!(
        (mean - expected).abs() < 5.0 * standard_error,
        "{mean} with a standard error of {standard_error} is not {expected}"
    );
}

#[track_caller]
fn assert_moments(values: &[f64], mean: f64, variance: f64) {
    assert_mean(values, mean);
    let squares: Vec<f64> = values.iter().map(|value| (value - mean).powi(2)).collect();
    assert_mean(&squares, variance);
}

fn random_floats_have_their_mean_and_variance(fixture: &Fixture) -> Result<()> {
    const STREAMS: usize = 100_000;

    let fixture = with_source(fixture, RANDOM_KERNELS)?;
    let [stream] = fixture.streams()?;
    let kernel = fixture.device.kernel("libm.draw_floats")?;
    let values = stream.alloc::<f64>("values", 4 * STREAMS)?;
    launch(&stream, &kernel, Grid::items(STREAMS), args![&values])?;

    let values = stream.read(&values)?;
    let (rows, _) = values.as_chunks::<4>();
    let [uniform_f32, uniform_f64, normal_f32, normal_f64]: [Vec<f64>; 4] =
        std::array::from_fn(|column| rows.iter().map(|row| row[column]).collect());

    for uniform in [uniform_f32, uniform_f64] {
        assert!(uniform.iter().all(|&value| value > 0.0 && value < 1.0));
        assert_moments(&uniform, 0.5, 1.0 / 12.0);
    }
    for normal in [normal_f32, normal_f64] {
        assert_moments(&normal, 0.0, 1.0);
    }
    Ok(())
}
