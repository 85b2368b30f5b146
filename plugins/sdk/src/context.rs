//! Running a stage: its columns, scratch memory, launches and read-backs.

use std::marker::PhantomData;
use std::ops::Range;

use septum_core::{Element, ElementInfo, Grid, Number, Result, bail};
use smallvec::SmallVec;

use crate::host::{RawArgument, RunHost, SpanId};
use crate::{Input, KernelRef, Output};

/// What a stage runs through. Its commands are queued in order on one stream, and only [`Span::read`] waits.
#[derive(Clone, Copy)]
pub struct Context<'a>(&'a dyn RunHost);

/// Elements on the device. Dropping it gives scratch memory back, once the commands that use it have run.
pub struct Span<'a, T> {
    host: &'a dyn RunHost,
    id: SpanId,
    len: usize,
    marker: PhantomData<T>,
}

impl<'a> Context<'a> {
    /// A context that `host` serves.
    #[doc(hidden)]
    pub fn new(host: &'a dyn RunHost) -> Self {
        Self(host)
    }

    /// The interface below, for code that learns its types at run time.
    #[doc(hidden)]
    pub fn host(self) -> &'a dyn RunHost {
        self.0
    }

    pub(crate) fn span<T>(self, id: SpanId, len: usize) -> Span<'a, T> {
        Span {
            host: self.0,
            id,
            len,
            marker: PhantomData,
        }
    }

    /// The number of rows in the step's table.
    pub fn rows(self) -> usize {
        self.0.rows()
    }

    /// The values of a column. Other steps see them too, so they must not be written.
    ///
    /// Large columns are uploaded in the order of the stage's [`Setup`](crate::Setup), beside the kernels that were
    /// queued before this call.
    pub fn input<T: Number>(self, input: Input<T>) -> Result<Span<'a, T>> {
        self.0.input(input.0).map(|(id, len)| self.span(id, len))
    }

    /// Makes `values` the column that was promised. They are not copied.
    pub fn output<T: Number>(self, output: Output<T>, values: &Span<'_, T>) -> Result<()> {
        self.0.output(output.0, values.id_in(self.0)?)
    }

    /// The values of several columns.
    pub fn inputs<T: Number, const N: usize>(
        self,
        inputs: [Input<T>; N],
    ) -> Result<[Span<'a, T>; N]> {
        crate::all_or_error(inputs.map(|input| self.input(input)))
    }

    /// Several columns, one after another: for a kernel whose number of columns is a parameter. They are copied unless
    /// they lie so already, and must not be written.
    pub fn input_columns<T: Number>(self, inputs: &[Input<T>]) -> Result<Span<'a, T>> {
        let columns = inputs
            .iter()
            .map(|&input| self.input(input))
            .collect::<Result<Vec<_>>>()?;
        let rows = columns.first().map_or(0, Span::len);
        if columns.iter().all(|column| column.len == rows)
            && let Some(all) = self
                .0
                .join(&columns.iter().map(|column| column.id).collect::<Vec<_>>())
        {
            return Ok(self.span(all, rows * columns.len()));
        }
        let all = self.scratch("columns", rows * columns.len())?;
        columns.iter().enumerate().try_for_each(|(at, column)| {
            all.slice(at * rows..(at + 1) * rows)?.copy_from(column)
        })?;
        Ok(all)
    }

    /// Hands over several promised columns, which `values` has one after another. Nothing is copied.
    pub fn output_columns<T: Number>(
        self,
        outputs: &[Output<T>],
        values: &Span<'_, T>,
    ) -> Result<()> {
        let rows = values.len() / outputs.len().max(1);
        if rows * outputs.len() != values.len() {
            bail!(
                InvalidArgument,
                "{} values are not {} columns of one length",
                values.len(),
                outputs.len()
            );
        }
        outputs.iter().enumerate().try_for_each(|(at, &output)| {
            self.output(output, &values.slice(at * rows..(at + 1) * rows)?)
        })
    }

    /// Memory whose contents are unspecified. Reports and errors call it `name`.
    pub fn scratch<T: Element>(self, name: &str, len: usize) -> Result<Span<'a, T>> {
        self.0
            .scratch(name, ElementInfo::of::<T>(), len)
            .map(|id| self.span(id, len))
    }

    /// Memory with every element set to `value`.
    pub fn filled<T: Number>(self, name: &str, len: usize, value: T) -> Result<Span<'a, T>> {
        let span = self.scratch(name, len)?;
        span.fill(value).map(|()| span)
    }

    /// Memory with a copy of `values`.
    pub fn upload<T: Element>(self, name: &str, values: &[T]) -> Result<Span<'a, T>> {
        let span = self.scratch(name, values.len())?;
        self.0
            .write(span.id, bytemuck::cast_slice(values))
            .map(|()| span)
    }

    /// Constant memory with a copy of `values`, for a kernel's `UNIFORM`.
    pub fn uniform<T: Element>(self, name: &str, values: &[T]) -> Result<Span<'a, T>> {
        self.0
            .uniform(name, ElementInfo::of::<T>(), bytemuck::cast_slice(values))
            .map(|id| self.span(id, values.len()))
    }

    /// Queues a kernel. [`arguments!`](crate::arguments) makes the list.
    ///
    /// # Safety
    ///
    /// With these arguments, the kernel stays inside its spans, writes only those that it declares `OUT` or `INOUT`,
    /// and has no data race.
    pub unsafe fn launch(
        self,
        kernel: KernelRef,
        grid: Grid,
        arguments: &[Argument<'_>],
    ) -> Result<()> {
        arguments
            .iter()
            .flat_map(|argument| argument.1)
            .flatten()
            .try_for_each(|host| check_same(host, self.0))?;
        let arguments: SmallVec<[RawArgument; 16]> =
            arguments.iter().map(|argument| argument.0).collect();
        // SAFETY: the caller's duties are the same.
        unsafe { self.0.launch(kernel.0, grid, &arguments) }
    }

    /// Like [`Context::launch`], for a kernel that is safe Rust. It refuses any other.
    pub fn launch_safe(
        self,
        kernel: KernelRef,
        grid: Grid,
        arguments: &[Argument<'_>],
    ) -> Result<()> {
        if !self.0.is_safe(kernel.0) {
            bail!(
                InvalidArgument,
                "the kernel is C, so launching it is `unsafe`; use `launch`"
            );
        }
        // SAFETY: the kernel is sound for any arguments that fit its signature, which the launch checks.
        unsafe { self.launch(kernel, grid, arguments) }
    }

    /// How much room to give an output of unknown size: `guess`, or what [`Context::check_fit`] found it to need.
    pub fn capacity(self, name: &str, guess: usize) -> usize {
        self.0.capacity(name, guess)
    }

    /// Fails if `needed` is more than the [`Context::capacity`] of this name. Pass that error on: the engine then runs
    /// the stage again with enough room.
    pub fn check_fit(self, name: &str, needed: usize) -> Result<()> {
        self.0.check_fit(name, needed)
    }
}

impl<'a, T: Element> Span<'a, T> {
    /// The number of elements.
    pub fn len(&self) -> usize {
        self.len
    }

    /// Whether there are none.
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// The elements in `range`.
    pub fn slice(&self, range: Range<usize>) -> Result<Self> {
        if range.start > range.end || range.end > self.len {
            bail!(
                InvalidArgument,
                "{range:?} is not a range in a span of {} elements",
                self.len
            );
        }
        self.view(range.start * size_of::<T>(), range.len())
    }

    /// The same bytes as elements of another type.
    pub fn cast<U: Element>(&self) -> Result<Span<'a, U>> {
        let size_bytes = self.len * size_of::<T>();
        if !size_bytes.is_multiple_of(size_of::<U>()) {
            bail!(
                InvalidArgument,
                "{size_bytes} bytes are not whole elements of `{}`",
                U::NAME
            );
        }
        self.view(0, size_bytes / size_of::<U>())
    }

    fn view<U: Element>(&self, start_bytes: usize, len: usize) -> Result<Span<'a, U>> {
        Ok(Context(self.host).span(
            self.host
                .view(self.id, ElementInfo::of::<U>(), start_bytes, len)?,
            len,
        ))
    }

    /// Queues a copy from a span of the same length.
    pub fn copy_from(&self, from: &Span<'_, T>) -> Result<()> {
        self.host.copy(from.id_in(self.host)?, self.id)
    }

    /// Waits for the commands so far, and gives the elements. It reports a failure of any of those commands.
    pub fn read(&self) -> Result<Vec<T>> {
        let mut values = vec![T::zeroed(); self.len];
        self.host
            .read(self.id, bytemuck::cast_slice_mut(&mut values))
            .map(|()| values)
    }

    /// The span as an argument of `count[0]` elements, or of all if that is more. The kernel reads the count itself.
    pub fn counted<'b>(&'b self, count: &'b Span<'_, u32>) -> Argument<'b> {
        Argument(
            RawArgument::Span(self.id, Some(count.id)),
            [Some(self.host), Some(count.host)],
        )
    }
}

impl<T: Number> Span<'_, T> {
    /// Queues the setting of every element to `value`.
    pub fn fill(&self, value: T) -> Result<()> {
        self.host.fill(self.id, value.into())
    }
}

impl<T> Span<'_, T> {
    pub(crate) fn id_in(&self, host: &dyn RunHost) -> Result<SpanId> {
        check_same(self.host, host).map(|()| self.id)
    }
}

impl<T> Drop for Span<'_, T> {
    fn drop(&mut self) {
        self.host.release(self.id);
    }
}

/// A span or a number, as a kernel's argument.
#[derive(Clone, Copy)]
pub struct Argument<'a>(RawArgument, [Option<&'a dyn RunHost>; 2]);

impl std::fmt::Debug for Argument<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.0.fmt(f)
    }
}

/// In another run, a span's number would stand for some other span.
fn check_same(one: &dyn RunHost, other: &dyn RunHost) -> Result<()> {
    if !std::ptr::addr_eq(one, other) {
        bail!(
            InvalidArgument,
            "a span of one session cannot be used in another; pass it on as a buffer"
        );
    }
    Ok(())
}

impl<'a, T> From<&'a Span<'_, T>> for Argument<'a> {
    fn from(span: &'a Span<'_, T>) -> Self {
        Self(RawArgument::Span(span.id, None), [Some(span.host), None])
    }
}

impl<T: Number> From<T> for Argument<'_> {
    fn from(number: T) -> Self {
        Self(RawArgument::Number(number.into()), [None; 2])
    }
}

/// The arguments of [`Context::launch`], in the order of the signature and without its constants.
#[macro_export]
macro_rules! arguments {
    ($($argument:expr),* $(,)?) => { &[$($crate::Argument::from($argument)),*] };
}
