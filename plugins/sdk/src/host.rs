//! The two untyped interfaces under [`Setup`](crate::Setup) and [`Context`](crate::Context).
//!
//! The engine implements them, and so does a shared library's view of the engine. They pass only
//! numbers, strings and bytes, so that [the C interface](crate::abi) can mirror them. A stage calls
//! them itself only if it learns its types at run time.

use std::sync::Arc;

use septum_core::{
    Constants, ElementInfo, Error, ErrorKind, Grid, Module, Result, Scalar, ScalarType,
};

pub use crate::register::{LibraryPart, Linked, plugin_name};
use crate::{Need, TextKind};

/// Answers a stage while it is prepared. Inputs and outputs are numbered from 0 in the order of
/// asking.
///
/// # Safety
///
/// A kernel's number is that of the kernel that was asked for, and of no other.
pub unsafe trait SetupHost {
    /// A parameter's text, if it was given.
    fn parameter(&self, name: &str) -> Option<String>;

    /// Whether a column can be asked for, and if so its type, unless a text file leaves that open.
    fn column(&self, name: &str) -> Option<Option<ScalarType>>;

    /// The names of the columns in the step's table.
    fn column_names(&self) -> Vec<String>;

    /// Asks for a column, in the type that [`Need::type_for`] gives.
    fn input(&mut self, name: &str, need: Need) -> Result<u32>;

    /// Says that the stage picked the columns `chosen` for `parameter`, and might have meant
    /// `rivals`.
    fn guess(&mut self, parameter: &str, chosen: &[String], rivals: &[String]) -> Result<()>;

    /// Promises a column: of a new `table`, or of the step's own if that is empty.
    fn output(&mut self, table: &str, name: &str, ty: ScalarType) -> Result<u32>;

    /// Asks for a kernel.
    fn kernel(&mut self, name: &str, constants: &Constants) -> Result<u32>;

    /// Adds a line to the run's summary.
    fn note(&mut self, text: &str);

    /// See [`Setup::replayable`](crate::Setup::replayable).
    fn replayable(&mut self);

    /// See [`Setup::text_kind`](crate::Setup::text_kind).
    fn text_kind(&self, name: &str) -> Option<TextKind>;

    /// See [`Setup::is_in_side_table`](crate::Setup::is_in_side_table).
    fn is_in_side_table(&self, _name: &str) -> bool {
        false
    }

    /// See [`Setup::add_source`](crate::Setup::add_source).
    fn add_source(&mut self, text: &str) -> Result<String>;

    /// Makes a module's kernels known to this step alone. A shared library cannot.
    fn add_module(&mut self, _module: Arc<Module>) -> Result<()> {
        Err(Error::new(
            ErrorKind::Unsupported,
            "a library can add a source, but no module",
        ))
    }

    /// See [`Setup::derived`](crate::Setup::derived). The arrays are numbered like the inputs.
    fn derived(&mut self, name: &str, inputs: &[u32]) -> Result<u32>;

    /// See [`Setup::select_rows`](crate::Setup::select_rows). It gives the number of an output.
    fn select_rows(&mut self, into: &str) -> Result<u32>;

    /// See [`Setup::aggregate`](crate::Setup::aggregate).
    fn aggregate(&mut self, table: &str, keys: &[String]) -> Result<()>;

    /// See [`Setup::sum_terms`](crate::Setup::sum_terms).
    fn sum_terms(&mut self, table: &str, column: &str) -> Result<Option<u32>>;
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

/// A [`Length`](crate::Length), with its count as a number.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct RawLength {
    /// The most that it can be. Without a count, it is just this.
    pub capacity: usize,
    /// A span of one `u32` that the host keeps until the stage has run. It must not be written.
    pub count: Option<SpanId>,
}

impl From<usize> for RawLength {
    fn from(len: usize) -> Self {
        Self {
            capacity: len,
            count: None,
        }
    }
}

/// What is known of a count before it is read.
#[derive(Debug, Clone, Copy)]
pub enum Bound<'a> {
    /// See [`Context::bounded_length`](crate::Context::bounded_length).
    AtMost(usize),
    /// See [`Context::guessed_length`](crate::Context::guessed_length).
    Guess {
        /// What is counted.
        name: &'a str,
        /// The capacity to try first.
        guess: usize,
    },
    /// See [`Context::fitted_length`](crate::Context::fitted_length).
    Capacity {
        /// The name that the capacity was asked for by.
        name: &'a str,
    },
}

/// Serves a stage while it runs.
///
/// # Safety
///
/// Each method does what it says. Safe wrappers of kernels rest on the lengths, and on `is_safe`.
pub unsafe trait RunHost {
    /// The number of rows in the step's table.
    fn rows(&self) -> RawLength;

    /// The column with this number, and its length. It must not be written.
    fn input(&self, input: u32) -> Result<(SpanId, RawLength)>;

    /// Makes `span` the promised column with this number. `count` is that of its length.
    fn output(&self, output: u32, span: SpanId, count: Option<SpanId>) -> Result<()>;

    /// New memory, with any contents.
    fn scratch(&self, name: &str, element: ElementInfo, len: usize) -> Result<SpanId>;

    /// Constant memory, with a copy of `bytes`.
    fn uniform(&self, name: &str, element: ElementInfo, bytes: &[u8]) -> Result<SpanId>;

    /// `len` elements from `start_bytes` on, as `element`.
    fn view(
        &self,
        span: SpanId,
        element: ElementInfo,
        start_bytes: usize,
        len: usize,
    ) -> Result<SpanId>;

    /// The type of a span's elements. A shared library cannot ask.
    fn element(&self, _span: SpanId) -> Result<ElementInfo> {
        Err(Error::new(
            ErrorKind::Unsupported,
            "a library cannot ask for a span's type",
        ))
    }

    /// The spans as one that must not be written, if they are adjacent in memory.
    fn join(&self, _spans: &[SpanId]) -> Option<SpanId> {
        None
    }

    /// Gives the memory back, once the commands that use it have run.
    fn release(&self, span: SpanId);

    /// Queues a write of the whole span. It copies `bytes` at once.
    fn write(&self, span: SpanId, bytes: &[u8]) -> Result<()>;

    /// Waits for the stream, and reads the whole span.
    fn read(&self, span: SpanId, bytes: &mut [u8]) -> Result<()>;

    /// Queues the setting of every element to `value`.
    fn fill(&self, span: SpanId, value: Scalar) -> Result<()>;

    /// Queues a copy between spans of one size.
    fn copy(&self, from: SpanId, to: SpanId) -> Result<()>;

    /// Queues the kernel with this number.
    ///
    /// # Safety
    ///
    /// As for [`Stream::launch`](septum_core::Stream::launch).
    unsafe fn launch(&self, kernel: u32, grid: Grid, arguments: &[RawArgument]) -> Result<()>;

    /// See [`Kernel::is_safe`](septum_core::Kernel::is_safe).
    fn is_safe(&self, kernel: u32) -> bool;
    /// See [`Kernel::is_rust`](septum_core::Kernel::is_rust).
    fn is_rust(&self, kernel: u32) -> bool;

    /// See [`Context::capacity`](crate::Context::capacity).
    fn capacity(&self, name: &str, guess: usize) -> usize;

    /// See [`Context::check_fit`](crate::Context::check_fit).
    fn check_fit(&self, name: &str, needed: usize) -> Result<()>;

    /// The length that `count` holds, which is one `u32` or one `u64`.
    fn length(&self, count: SpanId, bound: Bound<'_>) -> Result<RawLength>;

    /// See [`Length::plus`](crate::Length::plus).
    fn add_to_length(&self, length: RawLength, addend: i32) -> Result<RawLength>;

    /// See [`Context::expect_zeros`](crate::Context::expect_zeros). `values` is as long as the span.
    fn expect_zeros(&self, span: SpanId, values: &mut [u32]) -> Result<()>;

    /// The derived array with this number and its length, if it has been kept. It must not be written.
    fn kept(&self, derived: u32) -> Result<Option<(SpanId, usize)>>;

    /// Offers `span` as the derived array with this number. The host may wait for its values.
    fn keep(&self, derived: u32, span: SpanId) -> Result<()>;
}
