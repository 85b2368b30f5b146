//! Checks a launch against its kernel's signature, and lays it out as [`septum_lang::abi`] says.

use septum_lang::abi::{COUNTS_WORD, MAX_COUNTS, MAX_ITEMS, PARAMS_WORD, SHAPE_WORD, STATUS_WORD};
use septum_lang::{Layout, Param, ParamKind};
use smallvec::SmallVec;

use super::argument::{Arg, ArgValue, Span};
use super::error::{ArgumentError, ArgumentType, LaunchError};
use super::grid::Grid;
use super::handle::{Kernel, KernelInner};
use super::print::PrintLog;
use crate::backend::{Binding, Command, Launch, Region, Space};
use crate::memory::BufferView;
use crate::order::{Access, AccessMode};
use crate::stream::Work;
use crate::{Error, Result, Stream};

/// The count number of a span whose length is known on the host. Real counts are numbered from 1.
const NO_COUNT: u32 = 0;

impl Stream {
    /// Queues any kernel. [`Stream::launch_safe`] takes those that have checks, as most do.
    ///
    /// The arguments are checked against its signature: their number and types, the lengths that it
    /// declares equal, their device, and that nothing it writes overlaps another argument. A launch
    /// that fails these checks returns a [`LaunchError`].
    ///
    /// # Safety
    ///
    /// The kernel is [safe](Kernel::is_safe). Or with these arguments it stays inside its spans,
    /// writes only those that it declares `OUT` or `INOUT`, and has no data race.
    pub unsafe fn launch(&self, kernel: &Kernel, grid: Grid, arguments: &[Arg<'_>]) -> Result<()> {
        self.check_launch(&kernel.inner, grid, arguments)?;

        let prints = !kernel.info().prints.is_empty();
        let print_log = prints
            .then(|| PrintLog::new(self, &kernel.inner))
            .transpose()?;

        // The launch is large, so it is filled in inside its command and never moved.
        let mut command = Command::Launch(kernel.launch_without_arguments(grid));
        let mut accesses = SmallVec::new();
        if let Command::Launch(launch) = &mut command {
            let mut packer = ArgumentPacker::new(self, kernel, launch, &mut accesses);
            packer.pack_arguments(arguments)?;
            if let Some(log) = &print_log {
                packer.pack_log(log);
            }
        }

        // An empty launch is checked like any other, but not queued.
        if grid.count() == 0 || kernel.variant.is_idle {
            return self.shared().check_usable();
        }
        let work = Work::Device {
            command: &mut command,
            fallible_kernel: kernel.inner.failures.as_ref(),
            print_log: print_log.as_ref(),
        };
        self.enqueue(kernel.inner.name.as_str(), &accesses, work)
    }

    /// Like [`Stream::launch`], for a kernel that cannot leave its spans. It refuses one that is
    /// `UNCHECKED`, or native on this device.
    ///
    /// An index out of bounds fails the launch, and a later wait reports it.
    pub fn launch_safe(&self, kernel: &Kernel, grid: Grid, arguments: &[Arg<'_>]) -> Result<()> {
        if !kernel.is_safe() {
            let kernel = kernel.inner.name.as_str();
            return Err(LaunchError::NotSafe { kernel }.into());
        }
        // SAFETY: the kernel is sound for any arguments that fit its signature, which the launch
        // checks.
        unsafe { self.launch(kernel, grid, arguments) }
    }

    /// The checks that do not look at single arguments.
    #[inline]
    pub(super) fn check_launch(
        &self,
        kernel: &KernelInner,
        grid: Grid,
        arguments: &[Arg<'_>],
    ) -> Result<()> {
        if kernel.device_id != self.shared().id {
            return Err(Error::from(LaunchError::OtherDevice {
                kernel: kernel.name.as_str(),
                stream: self.name().to_owned(),
            }));
        }
        if arguments.len() != kernel.argument_count {
            return Err(Error::from(LaunchError::ArgumentCount {
                kernel: kernel.name.as_str(),
                expected: kernel.argument_count,
                given: arguments.len(),
                signature: kernel.descriptor.clone(),
            }));
        }
        if grid.count() > MAX_ITEMS {
            return Err(Error::from(LaunchError::GridTooLarge {
                kernel: kernel.name.as_str(),
                items: grid.count(),
            }));
        }
        Ok(())
    }
}

impl Kernel {
    #[inline(always)]
    pub(super) fn launch_without_arguments(&self, grid: Grid) -> Launch {
        let kernel = &*self.inner;
        Launch {
            kernel: kernel.loaded.id,
            blocks: grid.block_count(kernel.block_size),
            block_size: kernel.block_size,
            is_coarse: grid.is_in_blocks(),
            name: kernel.name,
            span_bytes: 0,
            words: SmallVec::from_buf_and_len([0; _], PARAMS_WORD),
            bindings: SmallVec::new(),
        }
    }
}

/// Checks each argument, and appends it to the words of a launch.
pub(super) struct ArgumentPacker<'a> {
    stream: &'a Stream,
    kernel: &'a KernelInner,
    launch: &'a mut Launch,
    accesses: &'a mut SmallVec<[Access; 8]>,
    /// The spans so far.
    spans: SmallVec<[PackedSpan<'a>; 8]>,
    /// The different counts so far. See [`Buffer::counted`](crate::Buffer::counted).
    counts: SmallVec<[&'a BufferView; MAX_COUNTS]>,
}

struct PackedSpan<'a> {
    param_index: usize,
    span: &'a Span<'a>,
}

impl<'a> ArgumentPacker<'a> {
    /// Sets the words that every launch has: its shape, and where the status table is.
    #[inline(always)]
    pub fn new(
        stream: &'a Stream,
        kernel: &'a Kernel,
        launch: &'a mut Launch,
        accesses: &'a mut SmallVec<[Access; 8]>,
    ) -> Self {
        let shape = pack_word(launch.blocks, launch.block_size);
        launch.words[SHAPE_WORD] = shape | kernel.variant.shape_bits();
        launch.bindings.push(Binding {
            word: STATUS_WORD,
            handle: stream.shared().status_table.device.handle,
        });
        Self {
            stream,
            kernel: &kernel.inner,
            launch,
            accesses,
            spans: SmallVec::new(),
            counts: SmallVec::new(),
        }
    }

    #[inline]
    pub fn pack_arguments(&mut self, arguments: &'a [Arg<'a>]) -> Result<()> {
        let mut arguments = arguments.iter();
        let params = self.kernel.descriptor.params.iter();
        for (index, (param, info)) in params.zip(&self.kernel.params).enumerate() {
            if let Some(constant) = info.constant {
                self.launch.words.push(constant.bits());
                continue;
            }

            let argument = arguments.next().expect("the arguments were counted");
            match &argument.value {
                ArgValue::Number(number)
                    if param.kind == ParamKind::Value && Layout::of(number.ty()) == info.layout =>
                {
                    self.launch.words.push(number.bits());
                }
                ArgValue::Span(span)
                    if span.layout == info.layout && accepts(param.kind, span.view.space()) =>
                {
                    self.pack_span(index, param, span)?;
                }
                other => return Err(self.type_error(param, other)),
            }
        }
        self.check_counts_are_not_written()
    }

    /// A span takes two words: its offset, and its length with the number of its count.
    #[inline]
    fn pack_span(&mut self, param_index: usize, param: &Param, span: &'a Span<'a>) -> Result<()> {
        span.view
            .check_device(self.stream, self.kernel.name.as_str())?;
        self.check_size(param_index, param, span)?;
        for earlier in &self.spans {
            self.check_against_earlier(param, span, earlier)?;
        }
        let count_number = match span.count {
            Some(count) => self.pack_count(param, count)?,
            None => NO_COUNT,
        };

        let word = self.launch.words.len();
        self.launch.words.push(0);
        self.launch
            .words
            .push(pack_word(span.len as u32, count_number));

        let mode = match param.kind {
            ParamKind::Out => AccessMode::Write,
            ParamKind::InOut => AccessMode::ReadWrite,
            _ => AccessMode::Read,
        };
        let passes = 1 + usize::from(param.kind == ParamKind::InOut);
        self.launch.span_bytes += passes * span.view.size_bytes();
        if let Some(access) = span.view.access(mode) {
            self.accesses.push(access);
        }
        if span.view.size_bytes() > 0 {
            self.bind(word, span.view.region());
        } else {
            // An empty span is a null pointer.
            self.launch.bindings.push(Binding { word, handle: 0 });
        }
        self.spans.push(PackedSpan { param_index, span });
        Ok(())
    }

    /// The log is one more span, after the parameters.
    #[cold]
    fn pack_log(&mut self, log: &PrintLog) {
        let word = self.launch.words.len();
        let len = pack_word(log.on_device.len() as u32, NO_COUNT);
        self.launch.words.extend([0, len]);
        self.bind(word, log.on_device.view.region());
        self.accesses.extend(log.accesses());
    }

    #[inline]
    fn check_size(&self, param_index: usize, param: &Param, span: &Span<'_>) -> Result<()> {
        if span.len > MAX_ITEMS {
            return Err(self.error(param, ArgumentError::TooLong { len: span.len }));
        }

        let info = &self.kernel.params[param_index];
        let fits = span.len * info.size_bytes <= span.view.size_bytes();
        let is_aligned = span.view.region().offset_bytes & (info.align_bytes - 1) == 0;
        if !fits || !is_aligned {
            let element = param.element.clone();
            return Err(self.error(param, ArgumentError::Misaligned { element }));
        }
        Ok(())
    }

    /// Refuses two spans that alias a written one, or whose lengths must be equal and are not.
    #[inline]
    fn check_against_earlier(
        &self,
        param: &Param,
        span: &Span<'_>,
        earlier: &PackedSpan<'_>,
    ) -> Result<()> {
        let earlier_param = &self.kernel.descriptor.params[earlier.param_index];
        let is_one_written = param.kind.writes() || earlier_param.kind.writes();
        if is_one_written && span.view.overlaps(earlier.span.view) {
            let reason = ArgumentError::Overlap {
                other_param: earlier_param.name.clone(),
                buffer: span.view.name().to_owned(),
            };
            return Err(self.error(param, reason));
        }

        if param.same_len_as != Some(earlier.param_index) {
            return Ok(());
        }
        if span.len != earlier.span.len {
            let reason = ArgumentError::Length {
                len: span.len,
                expected: earlier.span.len,
                other_param: earlier_param.name.clone(),
            };
            return Err(self.error(param, reason));
        }
        if span.count.map(BufferView::region) != earlier.span.count.map(BufferView::region) {
            let other_param = earlier_param.name.clone();
            return Err(self.error(param, ArgumentError::DifferentCount { other_param }));
        }
        Ok(())
    }

    /// Adds a count, unless the launch has it already, and returns its number, from 1.
    fn pack_count(&mut self, param: &Param, count: &'a BufferView) -> Result<u32> {
        count.check_device(self.stream, self.kernel.name.as_str())?;
        let is_aligned = count.region().offset_bytes.is_multiple_of(size_of::<u32>());
        if count.size_bytes() != size_of::<u32>() || !is_aligned {
            let count_buffer = count.name().to_owned();
            return Err(self.error(param, ArgumentError::InvalidCount { count_buffer }));
        }

        if let Some(index) = self.counts.iter().position(|other| other.overlaps(count)) {
            return Ok(index as u32 + 1);
        }

        let index = self.counts.len();
        if index == MAX_COUNTS {
            return Err(self.error(param, ArgumentError::TooManyCounts));
        }
        self.counts.push(count);
        self.accesses.extend(count.access(AccessMode::Read));
        self.bind(COUNTS_WORD + index, count.region());
        Ok(index as u32 + 1)
    }

    /// Every thread must see the same length, so the kernel must not write a count.
    #[inline]
    fn check_counts_are_not_written(&self) -> Result<()> {
        for count in &self.counts {
            for packed in &self.spans {
                let param = &self.kernel.descriptor.params[packed.param_index];
                if param.kind.writes() && packed.span.view.overlaps(count) {
                    let count_buffer = count.name().to_owned();
                    return Err(self.error(param, ArgumentError::OverlapsCount { count_buffer }));
                }
            }
        }
        Ok(())
    }

    /// Makes a word point to `region`.
    #[inline]
    fn bind(&mut self, word: usize, region: Region) {
        self.launch.words[word] = region.offset_bytes as u64;
        self.launch.bindings.push(Binding {
            word,
            handle: region.allocation.handle,
        });
    }

    #[cold]
    fn error(&self, param: &Param, reason: ArgumentError) -> Error {
        Error::from(LaunchError::Argument {
            kernel: self.kernel.name.as_str(),
            param: param.name.clone(),
            reason,
        })
    }

    #[cold]
    fn type_error(&self, param: &Param, given: &ArgValue<'_>) -> Error {
        let element = param.element.to_string();
        let expected = match param.kind {
            ParamKind::Value => ArgumentType::Number(element),
            ParamKind::Uniform => ArgumentType::Uniform(element),
            _ => ArgumentType::Buffer(element),
        };
        let given = match given {
            ArgValue::Number(number) => ArgumentType::Number(number.ty().to_string()),
            ArgValue::Span(span) if span.view.space() == Space::Constant => {
                ArgumentType::Uniform(span.type_name.to_owned())
            }
            ArgValue::Span(span) => ArgumentType::Buffer(span.type_name.to_owned()),
        };
        self.error(param, ArgumentError::Type { expected, given })
    }
}

/// Whether a parameter of this kind takes a span in this space.
#[inline]
fn accepts(kind: ParamKind, space: Space) -> bool {
    match space {
        Space::Device => kind.is_span() && kind != ParamKind::Uniform,
        Space::Constant => kind == ParamKind::Uniform,
        Space::Host => false,
    }
}

#[inline]
fn pack_word(low: u32, high: u32) -> u64 {
    u64::from(low) | u64::from(high) << u32::BITS
}
