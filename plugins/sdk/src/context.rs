//! Running a stage: its columns, scratch memory, launches and read-backs.

use septum_core::{Element, ElementInfo, ErrorDetail, ErrorKind, Grid, Number, Result};
use smallvec::SmallVec;

use crate::host::{RawArgument, RunHost, SpanId};
use crate::setup::try_map;
use crate::{Argument, Input, KernelRef, Key, KeyOutput, Length, Output, Span};

/// What a stage runs through. Its commands are queued in order on one stream, and only
/// [`Span::read`] waits.
#[derive(Clone, Copy)]
pub struct Context<'a> {
    host: &'a dyn RunHost,
}

impl<'a> Context<'a> {
    /// A context that `host` serves.
    pub fn new(host: &'a dyn RunHost) -> Self {
        Self { host }
    }

    /// The untyped interface below, for a stage that learns its types at run time.
    pub fn host(self) -> &'a dyn RunHost {
        self.host
    }

    /// The number of rows in the step's table. In a [replayable](crate::Setup::replayable) stage it
    /// is the capacity of [`Context::length`].
    pub fn rows(self) -> usize {
        self.host.rows().capacity
    }

    /// The length of the step's table, which its new columns must have.
    pub fn length(self) -> Length<'a> {
        Length::new(self.host, self.host.rows())
    }

    /// The values of a column. Other steps see them too, so they must not be written.
    ///
    /// Large columns are uploaded in the order of the stage's [`Setup`](crate::Setup), beside the
    /// kernels that were queued before this call.
    pub fn input<T: Number>(self, input: Input<T>) -> Result<Span<'a, T>> {
        self.input_as(input.index)
    }

    fn input_as<T>(self, index: u32) -> Result<Span<'a, T>> {
        let (id, length) = self.host.input(index)?;
        Ok(Span::new(self.host, id, length))
    }

    /// Makes `values` the column that was promised. They are not copied.
    pub fn output<T: Number>(self, output: Output<T>, values: &Span<'_, T>) -> Result<()> {
        self.output_as(output.index, values)
    }

    fn output_as<T>(self, index: u32, values: &Span<'_, T>) -> Result<()> {
        let span = values.id_in(self.host)?;
        self.host.output(index, span, values.length.count)
    }

    /// The bits of a key's values. Two keys of one column are equal if their bits are.
    pub fn key(self, key: Key) -> Result<Span<'a, i64>> {
        if key.is_unsigned() {
            self.input_as::<u64>(key.input)?.cast()
        } else {
            self.input_as(key.input)
        }
    }

    /// Makes `bits`, which are from [`Context::key`], the column that was promised.
    pub fn key_output(self, output: KeyOutput, bits: &Span<'_, i64>) -> Result<()> {
        if output.key.is_unsigned() {
            self.output_as(output.output, &bits.cast::<u64>()?)
        } else {
            self.output_as(output.output, bits)
        }
    }

    /// The values of several columns.
    pub fn inputs<T: Number, const N: usize>(
        self,
        inputs: [Input<T>; N],
    ) -> Result<[Span<'a, T>; N]> {
        try_map(inputs, |input| self.input(input))
    }

    /// Several columns, one after another, for a kernel whose number of columns is a parameter.
    ///
    /// Each takes up its [`Span::len`], and the result has no count. They are copied unless they are adjacent in memory already, and must not be written.
    pub fn input_columns<T: Number>(self, inputs: &[Input<T>]) -> Result<Span<'a, T>> {
        let columns = inputs
            .iter()
            .map(|&input| self.input(input))
            .collect::<Result<Vec<_>>>()?;
        let rows = columns.first().map_or(0, Span::len);
        let len = rows * columns.len();

        if columns.iter().all(|column| column.len() == rows) {
            let ids: Vec<SpanId> = columns.iter().map(|column| column.id).collect();
            if let Some(joined) = self.host.join(&ids) {
                return Ok(Span::new(self.host, joined, len));
            }
        }

        let copies = self.scratch("columns", len)?;
        for (index, column) in columns.iter().enumerate() {
            copies
                .slice(index * rows..(index + 1) * rows)?
                .copy_from(column)?;
        }
        Ok(copies)
    }

    /// Hands over several promised columns, which `values` has one after another. Nothing is
    /// copied.
    pub fn output_columns<T: Number>(
        self,
        outputs: &[Output<T>],
        values: &Span<'_, T>,
    ) -> Result<()> {
        let rows = values.len() / outputs.len().max(1);
        if rows * outputs.len() != values.len() {
            let error = ContextError::UnevenColumns {
                values: values.len(),
                columns: outputs.len(),
            };
            return Err(error.into());
        }
        self.output_columns_of(outputs, values, rows.into())
    }

    /// Like [`Context::output_columns`], for columns of `length` that each take up its capacity.
    pub fn output_columns_of<T: Number>(
        self,
        outputs: &[Output<T>],
        values: &Span<'_, T>,
        length: Length<'_>,
    ) -> Result<()> {
        for (index, &output) in outputs.iter().enumerate() {
            self.output(output, &values.slice_at(index * length.capacity(), length)?)?;
        }
        Ok(())
    }

    /// Memory whose contents are unspecified, for a `usize` or a [`Length`] of elements. Reports
    /// and errors call it `name`.
    pub fn scratch<'l, T: Element>(
        self,
        name: &str,
        len: impl Into<Length<'l>>,
    ) -> Result<Span<'a, T>> {
        let length = len.into().raw_in(self.host)?;
        let element = ElementInfo::of::<T>();
        let id = self.host.scratch(name, element, length.capacity)?;
        Ok(Span::new(self.host, id, length))
    }

    /// Memory with every element set to `value`.
    pub fn filled<'l, T: Number>(
        self,
        name: &str,
        len: impl Into<Length<'l>>,
        value: T,
    ) -> Result<Span<'a, T>> {
        let span = self.scratch(name, len)?;
        span.fill(value)?;
        Ok(span)
    }

    /// Memory with a copy of `values`.
    pub fn upload<T: Element>(self, name: &str, values: &[T]) -> Result<Span<'a, T>> {
        let span = self.scratch(name, values.len())?;
        self.host.write(span.id, bytemuck::cast_slice(values))?;
        Ok(span)
    }

    /// Constant memory with a copy of `values`, for a kernel's `UNIFORM`.
    pub fn uniform<T: Element>(self, name: &str, values: &[T]) -> Result<Span<'a, T>> {
        let bytes = bytemuck::cast_slice(values);
        let id = self.host.uniform(name, ElementInfo::of::<T>(), bytes)?;
        Ok(Span::new(self.host, id, values.len()))
    }

    /// Queues a kernel with positional arguments, which [`arguments!`](crate::arguments) lists.
    /// [`include_kernels!`](crate::include_kernels) gives launches that name their arguments.
    ///
    /// # Safety
    ///
    /// [`Context::launch_safe`] would take the kernel. Or with these arguments it stays inside its
    /// spans, writes only those that it declares `OUT` or `INOUT`, and has no data race.
    pub unsafe fn launch(
        self,
        kernel: KernelRef,
        grid: Grid,
        arguments: &[Argument<'_>],
    ) -> Result<()> {
        let mut raw = SmallVec::<[RawArgument; 16]>::new();
        for argument in arguments {
            raw.push(argument.raw_in(self.host)?);
        }
        // SAFETY: the caller's duties are the same.
        unsafe { self.host.launch(kernel.number, grid, &raw) }
    }

    /// Like [`Context::launch`], for a kernel that cannot leave its spans. It refuses one that is
    /// `UNCHECKED`, or native on this device.
    pub fn launch_safe(
        self,
        kernel: KernelRef,
        grid: Grid,
        arguments: &[Argument<'_>],
    ) -> Result<()> {
        if !self.host.is_safe(kernel.number) {
            return Err(ContextError::UnsafeKernel.into());
        }
        // SAFETY: the kernel is sound for any arguments that fit its signature, which the launch
        // checks.
        unsafe { self.launch(kernel, grid, arguments) }
    }

    /// How much room to give an output of unknown size: `guess`, or what [`Context::check_fit`]
    /// found it to need.
    pub fn capacity(self, name: &str, guess: usize) -> usize {
        self.host.capacity(name, guess)
    }

    /// Fails if `needed` is more than the [`Context::capacity`] of this name. Pass that error on:
    /// the engine then runs the stage again with enough room.
    pub fn check_fit(self, name: &str, needed: usize) -> Result<()> {
        self.host.check_fit(name, needed)
    }
}

#[derive(Debug, thiserror::Error)]
enum ContextError {
    #[error("{values} values are not {columns} columns of one length")]
    UnevenColumns { values: usize, columns: usize },
    #[error("the kernel is `UNCHECKED` or native, so launching it is `unsafe`; use `launch`")]
    UnsafeKernel,
}

impl ErrorDetail for ContextError {
    fn kind(&self) -> ErrorKind {
        ErrorKind::InvalidArgument
    }
}
