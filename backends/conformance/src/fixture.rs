//! A device with the suite's kernels behind safe calls, and the assertions that tests share.

use std::sync::{Arc, LazyLock};
use std::time::{Duration, Instant};

use septum_core::options::{Ordering, Timeout};
use septum_core::{
    Arg, Buffer, Device, Error, ErrorKind, Grid, Kernel, Module, Options, Result, Stream, args,
};

// They are not registered, so that the command does not list them among its own.
septum_sdk::include_kernels!(fn linked_modules);

/// The suite's kernels.
pub fn modules() -> Result<&'static [Arc<Module>]> {
    static MODULES: LazyLock<Result<Vec<Arc<Module>>>> =
        LazyLock::new(|| Ok(linked_modules()?.into_iter().map(Arc::new).collect()));
    MODULES.as_deref().map_err(Clone::clone)
}

/// Far longer than any test needs. A hang then ends as a report of who waits for what.
pub(crate) const LONG_TIMEOUT: Duration = Duration::from_secs(120);
/// Long enough for work that is wrongly free to run to have done so.
pub(crate) const SHORT_WAIT: Duration = Duration::from_millis(30);

/// Makes [`Fixture::slow_copy`] take some milliseconds.
const SLOW_COPY_ROUNDS: u32 = 1_000_000;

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
        for module in modules()? {
            device.register(module.clone())?;
        }
        Ok(Self {
            device: device.clone(),
            stir: suite_kernel(device, "stir")?,
            blend: suite_kernel(device, "blend")?,
            slow_copy: suite_kernel(device, "slow_copy")?,
            refuse: suite_kernel(device, "refuse")?,
        })
    }

    /// The same device opened again, with other options.
    pub fn reopen(&self, change: impl FnOnce(&mut Options)) -> Result<Self> {
        let mut options = self.device.options().clone();
        options.debug.stall_timeout = Timeout::After(LONG_TIMEOUT);
        change(&mut options);
        Self::new(&Device::open(&options)?)
    }

    /// The same device in strict mode, where nothing but a test's own waits orders its streams.
    pub fn strict(&self) -> Result<Self> {
        self.reopen(|options| options.ordering = Ordering::Strict)
    }

    /// New streams called `a`, `b`, ….
    pub fn streams<const N: usize>(&self) -> Result<[Stream; N]> {
        let mut streams = Vec::new();
        for letter in ('a'..).take(N) {
            streams.push(self.device.stream(&letter.to_string())?);
        }
        Ok(std::array::from_fn(|index| streams[index].clone()))
    }

    /// A buffer that already holds `values`, so that any stream may use it.
    pub fn buffer(&self, name: &str, values: &[u32]) -> Result<Buffer<u32>> {
        let stream = self.device.stream("set-up")?;
        let buffer = self.device.alloc(name, values.len())?;
        stream.write(&buffer, values)?;
        stream.synchronize()?;
        Ok(buffer)
    }

    /// Launches one of the suite's kernels by its name.
    pub fn launch(
        &self,
        stream: &Stream,
        name: &str,
        grid: Grid,
        arguments: &[Arg<'_>],
    ) -> Result<()> {
        let kernel = suite_kernel(&self.device, name)?;
        launch(stream, &kernel, grid, arguments)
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
        let grid = Grid::items(to.len());
        launch(
            stream,
            &self.slow_copy,
            grid,
            args![from, to, SLOW_COPY_ROUNDS],
        )
    }

    /// A kernel that fails at each value of at least `least`.
    pub fn refuse(&self, stream: &Stream, x: &Buffer<u32>, least: u32) -> Result<()> {
        launch(stream, &self.refuse, Grid::items(x.len()), args![x, least])
    }
}

fn suite_kernel(device: &Device, name: &str) -> Result<Kernel> {
    device.kernel(&format!("conformance.{name}"))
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

/// What [`Fixture::blend`] does to one value.
pub(crate) fn blended(from: u32, to: u32) -> u32 {
    to.wrapping_mul(7).wrapping_add(from)
}

/// Polls until `condition` holds, without ever blocking on the device.
pub(crate) fn poll_until(mut condition: impl FnMut() -> Result<bool>) -> Result<()> {
    let start = Instant::now();
    while !condition()? {
        assert!(start.elapsed() < LONG_TIMEOUT, "it never happened");
        std::thread::sleep(Duration::from_millis(1));
    }
    Ok(())
}

/// Asserts that a call failed with this kind of error, whose message has all these words.
#[track_caller]
pub(crate) fn expect_error<T>(result: Result<T>, kind: ErrorKind, words: &[&str]) -> Error {
    let Err(error) = result else {
        panic!("a {kind:?} error was expected, and there was none")
    };
    assert_eq!(error.kind(), kind, "{error}");

    let message = error.to_string();
    assert!(
        words.iter().all(|word| message.contains(word)),
        "`{error}` lacks one of {words:?}"
    );
    error
}

/// Asserts that a call reported the failure of [`Fixture::refuse`].
#[track_caller]
pub(crate) fn expect_kernel_failure<T>(result: Result<T>) {
    expect_error(result, ErrorKind::Failed, &["conformance.refuse"]);
}
