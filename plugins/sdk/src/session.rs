//! One run of one stage on a real stream.

use std::cell::{Ref, RefCell};
use std::collections::BTreeMap;

use septum_core::{
    Arg, Buffer, ElementInfo, Event, Grid, Kernel, Result, Scalar, ScalarType, Stream, Uniform,
    bail,
};
use smallvec::SmallVec;

use crate::host::{RawArgument, RunHost, SpanId};

/// What a stage was promised, and what it promised, in the order of its [`Setup`](crate::Setup).
#[derive(Debug, Clone, Copy, Default)]
pub struct Ports<'a> {
    /// The number of rows in the step's table.
    pub rows: usize,
    /// Its kernels, each with its [number](crate::host::new_kernel_number).
    pub kernels: &'a [(u32, Kernel)],
    /// The columns that it reads, each with an event if it is on its way on another stream.
    pub inputs: &'a [(ScalarType, Buffer<u8>, Option<Event>)],
    /// The types of the columns that it adds.
    pub outputs: &'a [ScalarType],
}

enum Memory {
    Device(Buffer<u8>),
    /// A column that other steps see too.
    Shared(Buffer<u8>),
    Constant(Uniform<u8>),
}

#[derive(Default)]
struct Capacity {
    given: usize,
    needed: usize,
}

/// One use of a [`Toolkit`](crate::Toolkit) on a stream. It turns buffers into spans, and back.
pub struct Session<'a> {
    stream: &'a Stream,
    ports: Ports<'a>,
    /// A number is never used twice, so a stale one is an error and not another span.
    spans: RefCell<Vec<Option<(Memory, ElementInfo)>>>,
    outputs: RefCell<Vec<Option<Buffer<u8>>>>,
    capacities: RefCell<BTreeMap<String, Capacity>>,
}

impl<'a> Session<'a> {
    /// A session whose commands go to `stream`.
    #[doc(hidden)]
    pub fn new(stream: &'a Stream, ports: Ports<'a>) -> Self {
        let outputs = RefCell::new(vec![None; ports.outputs.len()]);
        Self {
            stream,
            ports,
            spans: RefCell::default(),
            outputs,
            capacities: RefCell::default(),
        }
    }

    /// Runs `stage` until its outputs of unknown size fit. Gives the columns that it handed over.
    #[doc(hidden)]
    pub fn run(&self, stage: impl Fn(&Self) -> Result<()>) -> Result<Vec<Option<Buffer<u8>>>> {
        const MOST_TRIES: usize = 64;
        for _ in 0..MOST_TRIES {
            let outcome = stage(self);
            self.spans.borrow_mut().fill_with(|| None);
            let outputs = self.outputs.replace(vec![None; self.ports.outputs.len()]);
            if self
                .capacities
                .borrow()
                .values()
                .all(|capacity| capacity.needed <= capacity.given)
            {
                return outcome.map(|()| outputs);
            }
        }
        bail!(
            InvalidArgument,
            "its outputs did not fit after growing {MOST_TRIES} times"
        )
    }

    pub(crate) fn lend(&self, buffer: Buffer<u8>, element: ElementInfo) -> SpanId {
        self.add(Memory::Device(buffer), element)
    }

    fn add(&self, memory: Memory, element: ElementInfo) -> SpanId {
        let mut spans = self.spans.borrow_mut();
        spans.push(Some((memory, element)));
        (spans.len() - 1) as SpanId
    }

    fn kernel(&self, number: u32) -> Option<&Kernel> {
        self.ports
            .kernels
            .iter()
            .find(|(own, _)| *own == number)
            .map(|(_, kernel)| kernel)
    }

    fn get(&self, span: SpanId) -> Result<Ref<'_, (Memory, ElementInfo)>> {
        match Ref::filter_map(self.spans.borrow(), |spans| {
            spans.get(span as usize)?.as_ref()
        }) {
            Ok(entry) => Ok(entry),
            Err(_) => bail!(
                InvalidArgument,
                "there is no span number {span}; it may have been released"
            ),
        }
    }

    pub(crate) fn readable(&self, span: SpanId) -> Result<Buffer<u8>> {
        match &self.get(span)?.0 {
            Memory::Device(buffer) | Memory::Shared(buffer) => Ok(buffer.clone()),
            Memory::Constant(uniform) => bail!(
                InvalidArgument,
                "uniform `{}` can only go to a kernel",
                uniform.name()
            ),
        }
    }

    fn writable(&self, span: SpanId) -> Result<Buffer<u8>> {
        if let Memory::Shared(column) = &self.get(span)?.0 {
            bail!(
                InvalidArgument,
                "column `{}` is an input, and must not be written; copy it first",
                column.name()
            );
        }
        self.readable(span)
    }
}

// SAFETY: spans and kernels are looked up by their numbers, and `core` checks each command.
unsafe impl RunHost for Session<'_> {
    fn rows(&self) -> usize {
        self.ports.rows
    }

    fn input(&self, input: u32) -> Result<(SpanId, usize)> {
        let Some((ty, buffer, arrival)) = self.ports.inputs.get(input as usize) else {
            bail!(
                InvalidArgument,
                "the stage asked for no input number {input} when it was prepared"
            );
        };
        self.stream.wait_all(arrival)?;
        Ok((
            self.add(Memory::Shared(buffer.clone()), (*ty).into()),
            buffer.len() / ty.size_bytes(),
        ))
    }

    fn output(&self, output: u32, span: SpanId) -> Result<()> {
        if self.ports.outputs.get(output as usize).copied() != self.get(span)?.1.layout().scalar() {
            bail!(
                InvalidArgument,
                "the stage promised no output number {output} of this type when it was prepared"
            );
        }
        let buffer = self.readable(span)?;
        self.outputs
            .borrow_mut()
            .get_mut(output as usize)
            .into_iter()
            .for_each(|slot| *slot = Some(buffer.clone()));
        Ok(())
    }

    fn scratch(&self, name: &str, element: ElementInfo, len: usize) -> Result<SpanId> {
        Ok(self.lend(
            self.stream
                .alloc(name, len.saturating_mul(element.size_bytes()))?,
            element,
        ))
    }

    fn uniform(&self, name: &str, element: ElementInfo, bytes: &[u8]) -> Result<SpanId> {
        Ok(self.add(Memory::Constant(self.stream.uniform(name, bytes)?), element))
    }

    fn view(
        &self,
        span: SpanId,
        element: ElementInfo,
        start_bytes: usize,
        len: usize,
    ) -> Result<SpanId> {
        let range =
            start_bytes..start_bytes.saturating_add(len.saturating_mul(element.size_bytes()));
        let memory = match &self.get(span)?.0 {
            Memory::Device(buffer) => Memory::Device(buffer.slice(range)?),
            Memory::Shared(buffer) => Memory::Shared(buffer.slice(range)?),
            Memory::Constant(uniform) => Memory::Constant(uniform.slice(range)?),
        };
        if let (Memory::Device(buffer) | Memory::Shared(buffer), Some(ty)) =
            (&memory, element.layout().scalar())
        {
            crate::with_type!(ty, T => buffer.cast::<T>().map(drop))?;
        }
        Ok(self.add(memory, element))
    }

    fn join(&self, spans: &[SpanId]) -> Option<SpanId> {
        let (&first, rest) = spans.split_first()?;
        let all = rest
            .iter()
            .try_fold(self.readable(first).ok()?, |all, &next| {
                all.joined(&self.readable(next).ok()?)
            })?;
        let element = self.get(first).ok()?.1;
        Some(self.add(Memory::Shared(all), element))
    }

    fn release(&self, span: SpanId) {
        self.spans
            .borrow_mut()
            .get_mut(span as usize)
            .map(Option::take);
    }

    fn write(&self, span: SpanId, bytes: &[u8]) -> Result<()> {
        self.stream.write(&self.writable(span)?, bytes)
    }

    fn read(&self, span: SpanId, bytes: &mut [u8]) -> Result<()> {
        let buffer = self.readable(span)?;
        if buffer.len() != bytes.len() {
            bail!(
                InvalidArgument,
                "cannot read the {} bytes of `{}` into {}",
                buffer.len(),
                buffer.name(),
                bytes.len()
            );
        }
        let host = self.stream.download(&buffer)?;
        self.stream.synchronize()?;
        bytes.copy_from_slice(&host.read()?);
        Ok(())
    }

    fn fill(&self, span: SpanId, value: Scalar) -> Result<()> {
        self.stream.fill_untyped(&self.writable(span)?, value)
    }

    fn copy(&self, from: SpanId, to: SpanId) -> Result<()> {
        self.stream.copy(&self.readable(from)?, &self.writable(to)?)
    }

    unsafe fn launch(&self, kernel: u32, grid: Grid, arguments: &[RawArgument]) -> Result<()> {
        let Some(kernel) = self.kernel(kernel) else {
            bail!(
                InvalidArgument,
                "kernel number {kernel} was not asked for when this stage or toolkit was prepared"
            );
        };
        let params = kernel
            .descriptor()
            .arguments()
            .map(Some)
            .chain(std::iter::repeat(None));
        let mut spans = SmallVec::<[_; 16]>::new();
        for (argument, param) in arguments.iter().zip(params) {
            let &RawArgument::Span(span, count) = argument else {
                continue;
            };
            let entry = self.get(span)?;
            if matches!(entry.0, Memory::Shared(_))
                && param.is_some_and(|param| param.kind.writes())
            {
                self.writable(span)
                    .map_err(|error| error.context(format_args!("kernel `{}`", kernel.name())))?;
            }
            spans.push((entry, count.map(|count| self.readable(count)).transpose()?));
        }
        let mut spans = spans.iter().map(|(entry, count)| match &**entry {
            (Memory::Device(buffer) | Memory::Shared(buffer), element) => {
                Arg::untyped(buffer, *element, count.as_ref())
            }
            (Memory::Constant(uniform), element) => Arg::untyped(uniform, *element, count.as_ref()),
        });
        let arguments: SmallVec<[Arg<'_>; 16]> = (arguments.iter())
            .filter_map(|argument| {
                if let RawArgument::Number(number) = *argument {
                    Some(number.into())
                } else {
                    spans.next()
                }
            })
            .collect();
        // SAFETY: the caller's duties are the same.
        unsafe { self.stream.launch(kernel, grid, &arguments) }
    }

    fn is_safe(&self, kernel: u32) -> bool {
        self.kernel(kernel).is_some_and(Kernel::is_safe)
    }

    fn capacity(&self, name: &str, guess: usize) -> usize {
        let mut capacities = self.capacities.borrow_mut();
        let capacity = capacities.entry(name.to_owned()).or_default();
        let guess = match self.stream.device().options().debug.shrink {
            0 => guess,
            // From nothing up to an eighth, by the seed and the name.
            seed => {
                let mixed = name.bytes().fold(seed, |mixed, byte| {
                    (mixed ^ u32::from(byte)).wrapping_mul(0x9e37_79b1)
                });
                (mixed >> 8) as usize % (guess / 8 + 1)
            }
        };
        capacity.given = guess.max(capacity.needed);
        capacity.given
    }

    fn check_fit(&self, name: &str, needed: usize) -> Result<()> {
        let mut capacities = self.capacities.borrow_mut();
        let Some(capacity) = capacities.get_mut(name) else {
            bail!(
                InvalidArgument,
                "the stage asked for no capacity of `{name}`"
            );
        };
        if needed > capacity.given {
            capacity.needed = needed;
            bail!(
                OutOfMemory,
                "`{name}` needs room for {needed} elements, and has {}",
                capacity.given
            );
        }
        Ok(())
    }
}
