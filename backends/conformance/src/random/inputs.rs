//! The one signature of all random kernels, and the data that they are given.

use rand::seq::IndexedRandom;
use rand::{Rng, SeedableRng};
use rand_pcg::Pcg64;
use septum_core::lang::Argument;
use septum_core::{Arg, Buffer, Grid, Kernel, Result, Stream, args};

/// It is no multiple of any number of lanes, and enough for the CPU device to use several threads.
pub(super) const ITEMS: u32 = 135;
/// The width of a two-dimensional loop. It divides [`ITEMS`].
pub(super) const PLANE_WIDTH: u32 = 27;
pub(super) const DOUBLES_LEN: u32 = 37;
pub(super) const INTS_LEN: u32 = 64;
pub(super) const BYTES_LEN: u32 = 141;
pub(super) const LONGS_LEN: u32 = 19;
pub(super) const LOOKUP_LEN: u32 = 8;
/// How many elements of `rows` each item has.
pub(super) const ROW_LEN: u32 = 4;
/// Four sums, and the start of a minimum, a maximum, an `or` and an `and`.
const TOTALS: [u32; 8] = [0, 1, 2, 3, u32::MAX, 0, 0, u32::MAX];

/// `floats` and `words` both have [`ITEMS`] elements, but the compiler knows that only of `floats`.
pub(super) const SIGNATURE: &str = "INOUT(u64, out), INOUT(u32, rows), INOUT(u32, totals), \
    IN(f32, floats, LEN(out)), IN(f64, doubles), IN(i32, ints), IN(u32, words), IN(u8, bytes), \
    IN(i64, longs), UNIFORM(u32, lookup), VALUE(u32, count), VALUE(i32, offset), VALUE(f32, scale)";

const SPECIAL_FLOATS: &[f32] = &[
    0.0,
    -0.0,
    -0.25,
    f32::INFINITY,
    f32::NEG_INFINITY,
    f32::NAN,
    1e-45,
    -1e-40,
    f32::MIN_POSITIVE,
    f32::MAX,
    2_147_483_648.0,
    -2_147_483_648.0,
    4_294_967_296.0,
    1e19,
];
const SPECIAL_DOUBLES: &[f64] = &[
    0.0,
    -0.0,
    -0.75,
    f64::INFINITY,
    f64::NEG_INFINITY,
    f64::NAN,
    5e-324,
    1e-42,
    f64::MIN,
    2_147_483_647.5,
    -2_147_483_648.5,
    9_223_372_036_854_775_808.0,
];
const SPECIAL_INTS: &[i32] = &[0, -1, 32, 128, -129, 65_536, i32::MIN, i32::MAX];
const SPECIAL_WORDS: &[u32] = &[0, 1, 31, 256, 0x7f80_0001, 1 << 31, u32::MAX];
const SPECIAL_BYTES: &[u8] = &[0, 1, 127, 128, 255];
const SPECIAL_LONGS: &[i64] = &[0, -1, 64, 1 << 32, (1 << 53) + 1, i64::MIN, i64::MAX];

/// The spans that a kernel writes.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(super) struct Outputs {
    pub out: Vec<u64>,
    pub rows: Vec<u32>,
    pub totals: Vec<u32>,
}

impl Outputs {
    /// What the interpreter has left in the arguments of [`Inputs::interpreter_arguments`].
    pub fn of_arguments(arguments: &[Argument]) -> Self {
        let [
            Argument::Span(out),
            Argument::Span(rows),
            Argument::Span(totals),
            ..,
        ] = arguments
        else {
            unreachable!("the signature starts with the outputs");
        };
        Self {
            out: from_bytes(out, u64::from_le_bytes),
            rows: from_bytes(rows, u32::from_le_bytes),
            totals: from_bytes(totals, u32::from_le_bytes),
        }
    }
}

/// The arguments of a launch, on the host.
pub(super) struct Inputs {
    /// What the outputs hold before the launch.
    initial: Outputs,
    floats: Vec<f32>,
    doubles: Vec<f64>,
    ints: Vec<i32>,
    words: Vec<u32>,
    bytes: Vec<u8>,
    longs: Vec<i64>,
    lookup: Vec<u32>,
    offset: i32,
    scale: f32,
}

/// The outputs of a launch, on the device.
pub(super) struct OutputBuffers {
    out: Buffer<u64>,
    rows: Buffer<u32>,
    totals: Buffer<u32>,
}

impl OutputBuffers {
    pub fn read(&self, stream: &Stream) -> Result<Outputs> {
        Ok(Outputs {
            out: stream.read(&self.out)?,
            rows: stream.read(&self.rows)?,
            totals: stream.read(&self.totals)?,
        })
    }
}

/// [`Stream::launch_safe`], or something like it.
pub(super) type Launch = fn(&Stream, &Kernel, Grid, &[Arg<'_>]) -> Result<()>;

impl Inputs {
    pub fn new(seed: u64) -> Self {
        let random = &mut Pcg64::seed_from_u64(!seed);
        let any_word = |random: &mut Pcg64| random.random::<u32>() >> random.random_range(0..32);
        Self {
            initial: Outputs {
                out: (0..ITEMS).map(|_| random.random()).collect(),
                rows: values(random, ITEMS * ROW_LEN, SPECIAL_WORDS, any_word),
                totals: TOTALS.to_vec(),
            },
            floats: values(random, ITEMS, SPECIAL_FLOATS, |random| {
                random.random_range(-3.0_f32..3.0) * 10.0_f32.powi(random.random_range(0..3))
            }),
            doubles: values(random, DOUBLES_LEN, SPECIAL_DOUBLES, |random| {
                random.random_range(-100.0..100.0)
            }),
            ints: values(random, INTS_LEN, SPECIAL_INTS, |random| {
                random.random::<i32>() >> random.random_range(0..32)
            }),
            words: values(random, ITEMS, SPECIAL_WORDS, any_word),
            bytes: values(random, BYTES_LEN, SPECIAL_BYTES, Rng::random),
            longs: values(random, LONGS_LEN, SPECIAL_LONGS, |random| {
                random.random::<i64>() >> random.random_range(0..64)
            }),
            lookup: values(random, LOOKUP_LEN, SPECIAL_WORDS, any_word),
            offset: random.random_range(-40..40),
            scale: random.random_range(-2.0..2.0),
        }
    }

    pub fn interpreter_arguments(&self) -> Vec<Argument> {
        vec![
            span(&self.initial.out, u64::to_le_bytes),
            span(&self.initial.rows, u32::to_le_bytes),
            span(&self.initial.totals, u32::to_le_bytes),
            span(&self.floats, f32::to_le_bytes),
            span(&self.doubles, f64::to_le_bytes),
            span(&self.ints, i32::to_le_bytes),
            span(&self.words, u32::to_le_bytes),
            span(&self.bytes, u8::to_le_bytes),
            span(&self.longs, i64::to_le_bytes),
            span(&self.lookup, u32::to_le_bytes),
            Argument::Number(ITEMS.into()),
            Argument::Number(self.offset.into()),
            Argument::Number(self.scale.into()),
        ]
    }

    /// Queues a launch on new buffers, since those of a failed launch keep its failure.
    pub fn queue(
        &self,
        stream: &Stream,
        kernel: &Kernel,
        grid: Grid,
        launch: Launch,
    ) -> Result<OutputBuffers> {
        let outputs = OutputBuffers {
            out: stream.upload("out", &self.initial.out)?,
            rows: stream.upload("rows", &self.initial.rows)?,
            totals: stream.upload("totals", &self.initial.totals)?,
        };
        let floats = stream.upload("floats", &self.floats)?;
        let doubles = stream.upload("doubles", &self.doubles)?;
        let ints = stream.upload("ints", &self.ints)?;
        let words = stream.upload("words", &self.words)?;
        let bytes = stream.upload("bytes", &self.bytes)?;
        let longs = stream.upload("longs", &self.longs)?;
        let lookup = stream.uniform("lookup", &self.lookup)?;

        let arguments = args![
            &outputs.out,
            &outputs.rows,
            &outputs.totals,
            &floats,
            &doubles,
            &ints,
            &words,
            &bytes,
            &longs,
            &lookup,
            ITEMS,
            self.offset,
            self.scale,
        ];
        launch(stream, kernel, grid, arguments)?;
        Ok(outputs)
    }
}

/// One value in four is special. With more, most results would be NaN.
fn values<T: Copy>(
    random: &mut Pcg64,
    len: u32,
    special: &[T],
    ordinary: impl Fn(&mut Pcg64) -> T,
) -> Vec<T> {
    let value = |_| match special.choose(random) {
        Some(&value) if random.random_ratio(1, 4) => value,
        _ => ordinary(random),
    };
    (0..len).map(value).collect()
}

fn span<T: Copy, const N: usize>(values: &[T], to_bytes: fn(T) -> [u8; N]) -> Argument {
    Argument::Span(values.iter().copied().flat_map(to_bytes).collect())
}

fn from_bytes<T, const N: usize>(bytes: &[u8], parse: fn([u8; N]) -> T) -> Vec<T> {
    bytes.as_chunks().0.iter().copied().map(parse).collect()
}
