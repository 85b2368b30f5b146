//! The engine's side of a stage: the two narrow interfaces under [`Setup`](crate::Setup) and
//! [`Context`](crate::Context). They pass only numbers, texts and bytes, so the C interface mirrors them.
//!
//! It is not part of the API.

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use septum_core::{Constants, ElementInfo, Grid, Result, Scalar, ScalarType};

pub use crate::session::{Ports, Session};

/// Answers a stage while it is prepared. Inputs and outputs are numbered from 0 in the order of asking.
///
/// # Safety
///
/// A kernel's number is that of the kernel that was asked for, and of no other.
pub unsafe trait SetupHost {
    /// A parameter's text, if it was given.
    fn parameter(&self, name: &str) -> Option<String>;

    /// Whether a column can be asked for, and if so its type, unless a text file leaves that open.
    fn column(&self, name: &str) -> Option<Option<ScalarType>>;

    /// Asks for a column as `ty`.
    fn input(&mut self, name: &str, ty: ScalarType) -> Result<u32>;

    /// Promises a column: of a new `table`, or of the step's own if that is empty.
    fn output(&mut self, table: &str, name: &str, ty: ScalarType) -> Result<u32>;

    /// Asks for a kernel.
    fn kernel(&mut self, name: &str, constants: &Constants) -> Result<u32>;

    /// Adds a line to the run's summary.
    fn note(&mut self, text: &str);
}

/// A number that no other kernel of this process has, so that one from another stage is an error and not another kernel.
pub fn new_kernel_number() -> u32 {
    static NEXT: AtomicU32 = AtomicU32::new(0);
    NEXT.fetch_add(1, Relaxed)
}

/// The number of a span. It stays valid until it is released, or the run ends.
pub type SpanId = u32;

/// An argument of a launch.
#[derive(Debug, Clone, Copy)]
pub enum RawArgument {
    /// A span, and perhaps the span with its count.
    Span(SpanId, Option<SpanId>),
    /// A number.
    Number(Scalar),
}

/// Serves a stage while it runs. [`Context`](crate::Context) says what each method does.
///
/// # Safety
///
/// Each method does what it says there. Safe wrappers of kernels rest on the lengths, and on `is_safe`.
pub unsafe trait RunHost {
    fn rows(&self) -> usize;
    /// Gives the span and its length.
    fn input(&self, input: u32) -> Result<(SpanId, usize)>;
    fn output(&self, output: u32, span: SpanId) -> Result<()>;
    fn scratch(&self, name: &str, element: ElementInfo, len: usize) -> Result<SpanId>;
    fn uniform(&self, name: &str, element: ElementInfo, bytes: &[u8]) -> Result<SpanId>;
    /// `len` elements from `start_bytes` on, as `element`.
    fn view(
        &self,
        span: SpanId,
        element: ElementInfo,
        start_bytes: usize,
        len: usize,
    ) -> Result<SpanId>;
    /// The spans as one that must not be written, if they lie end to end.
    fn join(&self, _spans: &[SpanId]) -> Option<SpanId> {
        None
    }
    fn release(&self, span: SpanId);
    fn write(&self, span: SpanId, bytes: &[u8]) -> Result<()>;
    fn read(&self, span: SpanId, bytes: &mut [u8]) -> Result<()>;
    fn fill(&self, span: SpanId, value: Scalar) -> Result<()>;
    fn copy(&self, from: SpanId, to: SpanId) -> Result<()>;
    /// # Safety
    ///
    /// As for [`Stream::launch`](septum_core::Stream::launch).
    unsafe fn launch(&self, kernel: u32, grid: Grid, arguments: &[RawArgument]) -> Result<()>;
    fn is_safe(&self, kernel: u32) -> bool;
    fn capacity(&self, name: &str, guess: usize) -> usize;
    fn check_fit(&self, name: &str, needed: usize) -> Result<()>;
}

/// Turns a panic in a plugin's or another crate's code into an error about `what`.
pub fn catching<T>(
    kind: septum_core::ErrorKind,
    what: &str,
    call: impl FnOnce() -> Result<T>,
) -> Result<T> {
    std::panic::catch_unwind(std::panic::AssertUnwindSafe(call)).unwrap_or_else(|panic| {
        Err(septum_core::Error::new(
            kind,
            format!("{what}: {}", septum_core::__private::panic_message(&*panic)),
        ))
    })
}
