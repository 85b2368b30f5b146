//! A device with the suite's kernels, behind safe calls.

use std::time::{Duration, Instant};

use septum_core::options::Timeout;
use septum_core::{Arg, Buffer, Device, Grid, Kernel, Options, Result, Stream, args};

septum_sdk::include_kernels!();

/// Far longer than any test needs. A hang then ends as a report of who waits for what.
pub(crate) const PATIENCE: Duration = Duration::from_secs(120);
/// Long enough for work that is wrongly free to run to have done so.
pub(crate) const A_MOMENT: Duration = Duration::from_millis(30);

#[derive(Clone)]
pub(crate) struct Fixture {
    pub device: Device,
    stir: Kernel,
    blend: Kernel,
    slow_copy: Kernel,
    refuse: Kernel,
}

impl Fixture {
    /// Loads the kernels now, since a driver may not load code while a stream is held back.
    pub fn new(device: &Device) -> Result<Self> {
        let kernel = |name| device.kernel(&format!("conformance.{name}"));
        let (stir, blend, slow_copy, refuse) = (
            kernel("stir")?,
            kernel("blend")?,
            kernel("slow_copy")?,
            kernel("refuse")?,
        );
        Ok(Self {
            device: device.clone(),
            stir,
            blend,
            slow_copy,
            refuse,
        })
    }

    /// The same device opened again, with other options.
    pub fn with(&self, change: impl FnOnce(&mut Options)) -> Result<Self> {
        let mut options = self.device.options().clone();
        options.debug.stall_timeout = Timeout::After(PATIENCE);
        change(&mut options);
        Self::new(&Device::open(&options)?)
    }

    /// In strict mode nothing but a test's own waits orders its streams.
    pub fn strict(&self) -> Result<Self> {
        self.with(|options| options.ordering = septum_core::options::Ordering::Strict)
    }

    /// Streams called `a`, `b`, ….
    pub fn streams<const N: usize>(&self) -> Result<[Stream; N]> {
        let streams = (b'a'..)
            .take(N)
            .map(|name| self.device.stream(&char::from(name).to_string()))
            .collect::<Result<Vec<_>>>()?;
        Ok(std::array::from_fn(|at| streams[at].clone()))
    }

    /// A buffer whose values are there already.
    pub fn buffer(&self, name: &str, values: &[u32]) -> Result<Buffer<u32>> {
        let (stream, buffer) = (
            self.device.stream("set-up")?,
            self.device.alloc(name, values.len())?,
        );
        stream.write(&buffer, values)?;
        stream.synchronize().map(|()| buffer)
    }

    /// Launches one of the suite's kernels by its name.
    pub fn launch(
        &self,
        stream: &Stream,
        name: &str,
        grid: Grid,
        arguments: &[Arg<'_>],
    ) -> Result<()> {
        launch(
            stream,
            &self.device.kernel(&format!("conformance.{name}"))?,
            grid,
            arguments,
        )
    }

    /// `x = 31 x + salt`
    pub fn stir(&self, stream: &Stream, x: &Buffer<u32>, salt: u32) -> Result<()> {
        launch(stream, &self.stir, Grid::items(x.len()), args![x, salt])
    }

    /// `to = 7 to + from`
    pub fn blend(&self, stream: &Stream, from: &Buffer<u32>, to: &Buffer<u32>) -> Result<()> {
        launch(stream, &self.blend, Grid::items(to.len()), args![from, to])
    }

    /// A copy of a few values that takes some milliseconds.
    pub fn slow_copy(&self, stream: &Stream, from: &Buffer<u32>, to: &Buffer<u32>) -> Result<()> {
        launch(
            stream,
            &self.slow_copy,
            Grid::items(to.len()),
            args![from, to, 1_000_000_u32],
        )
    }

    /// Fails at each value of at least `least`.
    pub fn refuse(&self, stream: &Stream, x: &Buffer<u32>, least: u32) -> Result<()> {
        launch(stream, &self.refuse, Grid::items(x.len()), args![x, least])
    }
}

pub(crate) fn launch(
    stream: &Stream,
    kernel: &Kernel,
    grid: Grid,
    arguments: &[Arg<'_>],
) -> Result<()> {
    // SAFETY: the suite's kernels stay inside the spans that its tests give them.
    unsafe { stream.launch(kernel, grid, arguments) }
}

/// What [`Fixture::stir`] does to one value.
pub(crate) fn stirred(x: u32, salt: u32) -> u32 {
    x.wrapping_mul(31).wrapping_add(salt)
}

/// Asks until the answer is yes, without ever blocking on the device.
pub(crate) fn eventually(mut holds: impl FnMut() -> Result<bool>) -> Result<()> {
    let start = Instant::now();
    while !holds()? {
        assert!(start.elapsed() < PATIENCE, "it never happened");
        std::thread::sleep(Duration::from_millis(1));
    }
    Ok(())
}

/// The error of a call that must fail.
#[track_caller]
pub(crate) fn refusal<T>(
    outcome: Result<T>,
    kind: septum_core::ErrorKind,
    words: &[&str],
) -> septum_core::Error {
    let Err(error) = outcome else {
        panic!("a {kind:?} error was expected, and there was none")
    };
    assert_eq!(error.kind(), kind, "{error}");
    assert!(
        words.iter().all(|word| error.to_string().contains(word)),
        "`{error}` lacks one of {words:?}"
    );
    error
}
