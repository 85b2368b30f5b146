//! One run of one stage on a real stream.

use std::cell::RefCell;

use septum_core::{
    Arg, Buffer, Element, ElementInfo, ErrorDetail, ErrorKind, Grid, Kernel, Reservation, Result,
    Scalar, Stream,
};
use septum_sdk::host::{Bound, RawArgument, RawLength, RunHost, SpanId};
use septum_sdk::{Context, Span};
use smallvec::SmallVec;

use super::capacities::Capacities;
use super::counts::{Count, CountError};
use super::ports::{Counting, DerivedCell, Findings, OutputColumn, Ports};
use super::spans::{Memory, Spans};

/// How often a stage may run before its outputs of unknown size fit.
const MAX_TRIES: usize = 64;

/// One use of a [`Toolkit`](crate::Toolkit) on a stream. It turns buffers into spans, and back.
pub struct Session<'a> {
    pub(super) stream: &'a Stream,
    pub(super) ports: Ports<'a>,
    pub(super) spans: RefCell<Spans>,
    pub(super) counts: RefCell<Vec<Count>>,
    pub(super) capacities: RefCell<Capacities>,
    pub(super) findings: RefCell<Findings>,
    /// The promised columns that have been handed over.
    outputs: RefCell<Vec<Option<OutputColumn>>>,
    /// Those of the buffers that the program holds too.
    reservations: RefCell<Vec<Reservation>>,
}

impl<'a> Session<'a> {
    /// A session whose commands go to `stream`.
    pub(crate) fn new(stream: &'a Stream, ports: Ports<'a>) -> Self {
        Self {
            stream,
            spans: RefCell::default(),
            counts: RefCell::default(),
            capacities: RefCell::default(),
            findings: RefCell::default(),
            outputs: RefCell::new(vec![None; ports.outputs.len()]),
            reservations: RefCell::default(),
            ports,
        }
    }

    /// Runs `stage` until its outputs of unknown size fit. Gives the columns that it handed over.
    pub(crate) fn run(
        &self,
        stage: impl Fn(&Self) -> Result<()>,
    ) -> Result<Vec<Option<OutputColumn>>> {
        for _ in 0..MAX_TRIES {
            let outcome = stage(self);
            self.spans.borrow_mut().release_all();
            self.counts.borrow_mut().clear();
            let outputs = self.outputs.replace(vec![None; self.ports.outputs.len()]);
            if self.capacities.borrow().all_fit() {
                outcome?;
                return Ok(outputs);
            }
        }
        Err(SessionError::NeverFits.into())
    }

    pub(crate) fn into_findings(self) -> Findings {
        Findings {
            shortfalls: self.capacities.into_inner().shortfalls(),
            ..self.findings.into_inner()
        }
    }

    /// The session as a stage or a primitive takes it.
    pub fn context(&self) -> Context<'_> {
        Context::new(self)
    }

    /// A buffer as a span. It is not copied, and no other thread may write it until the session
    /// ends.
    pub fn span<T: Element>(&self, buffer: &Buffer<T>) -> Result<Span<'_, T>> {
        self.reservations.borrow_mut().push(buffer.reserve()?);
        let id = self.add_span(Memory::Writable(buffer.cast()?), ElementInfo::of::<T>());
        // SAFETY: the span was just made from this buffer.
        Ok(unsafe { Span::from_raw(self, id, buffer.len()) })
    }

    /// A span as a buffer, which outlives the session. It is not copied, and no other thread may
    /// write it until the session ends.
    pub fn buffer<T: Element>(&self, span: &Span<'_, T>) -> Result<Buffer<T>> {
        let id = span.id_in(self)?;
        let buffer = self.spans.borrow().get(id)?.readable()?.cast()?;
        self.reservations.borrow_mut().push(buffer.reserve()?);
        Ok(buffer)
    }

    pub(super) fn add_span(&self, memory: Memory, element: ElementInfo) -> SpanId {
        self.spans.borrow_mut().add(memory, element)
    }

    /// Waits for the stream, and reads a whole buffer.
    pub(super) fn download(&self, buffer: &Buffer<u8>, bytes: &mut [u8]) -> Result<()> {
        if buffer.len() != bytes.len() {
            let error = SessionError::WrongReadSize {
                name: buffer.name().to_owned(),
                span_bytes: buffer.len(),
                destination_bytes: bytes.len(),
            };
            return Err(error.into());
        }
        if self.unrecorded_stream().is_some() {
            return Err(CountError::NeedsWait.into());
        }

        self.findings.borrow_mut().has_waited = true;
        let downloaded = self.stream.download(buffer)?;
        self.stream.synchronize()?;
        downloaded.copy_to(bytes)
    }

    /// There is one only while the commands are recorded.
    fn unrecorded_stream(&self) -> Option<&Stream> {
        match self.ports.counting {
            Counting::OnDevice { unrecorded, .. } => unrecorded,
            Counting::OnHost => None,
        }
    }

    fn derived_cell(&self, number: u32) -> Result<Option<&DerivedCell>> {
        match self.ports.derived.get(number as usize) {
            Some(cell) => Ok(cell.as_ref()),
            None => Err(SessionError::UnknownDerived { number }.into()),
        }
    }

    pub(super) fn kernel(&self, number: u32) -> Result<&Kernel> {
        match self.ports.kernels.iter().find(|own| own.number == number) {
            Some(own) => Ok(&own.kernel),
            None => Err(SessionError::UnknownKernel { number }.into()),
        }
    }
}

// SAFETY: spans and kernels are looked up by their numbers, and `core` checks each command.
unsafe impl RunHost for Session<'_> {
    fn rows(&self) -> RawLength {
        self.lend_length(&self.ports.rows)
    }

    fn input(&self, input: u32) -> Result<(SpanId, RawLength)> {
        let Some(column) = self.ports.inputs.get(input as usize) else {
            return Err(SessionError::UnknownInput { number: input }.into());
        };
        self.stream.wait_all(&column.arrival)?;
        let id = self.add_span(Memory::Input(column.buffer.clone()), column.ty.into());
        Ok((id, self.lend_length(&column.length)))
    }

    fn output(&self, output: u32, span: SpanId, count: Option<SpanId>) -> Result<()> {
        let spans = self.spans.borrow();
        let span = spans.get(span)?;
        let promised = self.ports.outputs.get(output as usize).copied();
        if promised.is_none() || promised != span.element.layout().scalar() {
            return Err(SessionError::UnknownOutput { number: output }.into());
        }
        self.outputs.borrow_mut()[output as usize] = Some(OutputColumn {
            buffer: span.readable()?.clone(),
            count: count.map(|count| self.count_buffer(count)).transpose()?,
            is_scratch: matches!(span.memory, Memory::Writable(_)),
        });
        Ok(())
    }

    fn scratch(&self, name: &str, element: ElementInfo, len: usize) -> Result<SpanId> {
        let size_bytes = len.saturating_mul(element.size_bytes());
        let buffer = self.stream.alloc(name, size_bytes)?;
        self.findings.borrow_mut().scratch_bytes += size_bytes;
        Ok(self.add_span(Memory::Writable(buffer), element))
    }

    fn uniform(&self, name: &str, element: ElementInfo, bytes: &[u8]) -> Result<SpanId> {
        let uniform = match self.unrecorded_stream() {
            // Nothing changes a uniform, so a replay need not upload it again.
            Some(stream) => {
                let uniform = stream.uniform(name, bytes)?;
                stream.synchronize()?;
                uniform
            }
            None => self.stream.uniform(name, bytes)?,
        };
        Ok(self.add_span(Memory::Constant(uniform), element))
    }

    fn view(
        &self,
        span: SpanId,
        element: ElementInfo,
        start_bytes: usize,
        len: usize,
    ) -> Result<SpanId> {
        let part = self
            .spans
            .borrow()
            .get(span)?
            .part(element, start_bytes, len)?;
        Ok(self.add_span(part, element))
    }

    fn element(&self, span: SpanId) -> Result<ElementInfo> {
        Ok(self.spans.borrow().get(span)?.element)
    }

    fn join(&self, ids: &[SpanId]) -> Option<SpanId> {
        let mut spans = self.spans.borrow_mut();
        let (&first, rest) = ids.split_first()?;
        let first = spans.get(first).ok()?;
        let element = first.element;
        let mut joined = first.readable().ok()?.clone();
        for &id in rest {
            joined = joined.joined(spans.get(id).ok()?.readable().ok()?)?;
        }
        Some(spans.add(Memory::Input(joined), element))
    }

    fn release(&self, span: SpanId) {
        // A count lasts until the stage has run.
        if !self.counts.borrow().iter().any(|count| count.span == span) {
            self.spans.borrow_mut().release(span);
        }
    }

    fn write(&self, span: SpanId, bytes: &[u8]) -> Result<()> {
        let spans = self.spans.borrow();
        self.stream.write(spans.get(span)?.writable()?, bytes)
    }

    fn read(&self, span: SpanId, bytes: &mut [u8]) -> Result<()> {
        // What lies past a count would reach the stage as if it were data.
        if self.counts_on_device() {
            self.findings.borrow_mut().has_assumed = true;
            return Err(CountError::NeedsWait.into());
        }
        self.download(self.spans.borrow().get(span)?.readable()?, bytes)
    }

    fn fill(&self, span: SpanId, value: Scalar) -> Result<()> {
        let spans = self.spans.borrow();
        self.stream
            .fill_untyped(spans.get(span)?.writable()?, value)
    }

    fn copy(&self, from: SpanId, to: SpanId) -> Result<()> {
        let spans = self.spans.borrow();
        self.stream
            .copy(spans.get(from)?.readable()?, spans.get(to)?.writable()?)
    }

    unsafe fn launch(&self, kernel: u32, grid: Grid, arguments: &[RawArgument]) -> Result<()> {
        let kernel = self.kernel(kernel)?;
        let spans = self.spans.borrow();
        let mut params = kernel.descriptor().arguments();

        let mut args = SmallVec::<[Arg<'_>; 16]>::new();
        for &argument in arguments {
            // `core` refuses more arguments than there are parameters.
            let is_written = params.next().is_some_and(|param| param.kind.writes());
            args.push(match argument {
                RawArgument::Number(number) => number.into(),
                RawArgument::Span(span, count) => {
                    let span = spans.get(span)?;
                    if is_written {
                        span.check_is_no_input().map_err(|error| {
                            error.context(format_args!("kernel `{}`", kernel.name()))
                        })?;
                    }
                    let count = count
                        .map(|count| spans.get(count)?.readable())
                        .transpose()?;
                    span.to_arg(count)
                }
            });
        }
        // SAFETY: the caller's duties are the same.
        unsafe { self.stream.launch(kernel, grid, &args) }
    }

    fn is_safe(&self, kernel: u32) -> bool {
        self.kernel(kernel).is_ok_and(Kernel::is_safe)
    }

    fn is_rust(&self, kernel: u32) -> bool {
        self.kernel(kernel).is_ok_and(Kernel::is_rust)
    }

    fn capacity(&self, name: &str, guess: usize) -> usize {
        let shrink_seed = self.stream.device().options().debug.shrink;
        let learned = self.ports.learned.and_then(|sizes| sizes.get(name));
        let mut capacities = self.capacities.borrow_mut();
        capacities.grant(name, guess, learned.copied(), shrink_seed)
    }

    fn check_fit(&self, name: &str, needed: usize) -> Result<()> {
        self.capacities.borrow_mut().check_fit(name, needed)
    }

    fn length(&self, count: SpanId, bound: Bound<'_>) -> Result<RawLength> {
        self.length_within(count, bound)
    }

    fn add_to_length(&self, length: RawLength, addend: i32) -> Result<RawLength> {
        self.add_to_count(length, addend)
    }

    fn expect_zeros(&self, span: SpanId, values: &mut [u32]) -> Result<()> {
        self.read_flags(span, values)
    }

    fn kept(&self, derived: u32) -> Result<Option<(SpanId, usize)>> {
        let Some(array) = self.derived_cell(derived)?.and_then(|cell| cell.get()) else {
            return Ok(None);
        };
        let id = self.add_span(Memory::Input(array.buffer.clone()), array.element);
        Ok(Some((id, array.buffer.len() / array.element.size_bytes())))
    }

    fn keep(&self, derived: u32, span: SpanId) -> Result<()> {
        let Some(cell) = self.derived_cell(derived)? else {
            return Ok(());
        };
        let array = self.spans.borrow_mut().freeze(span)?;
        // Other streams may then read it, and an array whose kernel has failed is not kept.
        self.stream.synchronize()?;
        // Of several runs that have made it at once, the first counts.
        cell.get_or_init(|| array);
        Ok(())
    }
}

/// A stage's call that does not fit what it was prepared for.
#[derive(Debug, thiserror::Error)]
enum SessionError {
    #[error("the stage asked for no input number {number} when it was prepared")]
    UnknownInput { number: u32 },
    #[error("the stage promised no output number {number} of this type when it was prepared")]
    UnknownOutput { number: u32 },
    #[error("the stage declared no derived array number {number} when it was prepared")]
    UnknownDerived { number: u32 },
    #[error("kernel number {number} was not asked for when this stage or toolkit was prepared")]
    UnknownKernel { number: u32 },
    #[error("cannot read the {span_bytes} bytes of `{name}` into {destination_bytes}")]
    WrongReadSize {
        name: String,
        span_bytes: usize,
        destination_bytes: usize,
    },
    #[error("its outputs did not fit after growing {MAX_TRIES} times")]
    NeverFits,
}

impl ErrorDetail for SessionError {
    fn kind(&self) -> ErrorKind {
        ErrorKind::InvalidArgument
    }
}
