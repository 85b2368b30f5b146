//! Checks a launch against its kernel's signature, and lays it out as [`septum_lang::abi`] says.

use septum_lang::abi::{COUNTS_WORD, MAX_COUNTS, MAX_ITEMS, PARAMS_WORD, SHAPE_WORD, STATUS_WORD};
use septum_lang::{Layout, Param, ParamKind};
use smallvec::SmallVec;

use super::argument::{Kind, Span};
use super::loader::{Loaded, Slot};
use crate::backend::{Binding, Command, Launch, Region, Space};
use crate::memory::View;
use crate::order::Mode;
use crate::stream::{Access, Work};
use crate::{Arg, Error, ErrorKind, Kernel, Result, Stream, bail};

/// The most threads in a launch. A loop's index and stride then add up inside 32 bits.
const MAX_THREADS: usize = 1 << 30;

/// How much work a launch has.
///
/// A kernel's loops visit every index whatever the grid, so the grid only says how much can run side by side.
/// An empty grid launches nothing.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Grid {
    count: usize,
    in_blocks: bool,
}

impl Grid {
    /// For `FOR_EACH` and `FOR_EACH_LANES` over `count` items.
    pub fn items(count: usize) -> Self {
        Self {
            count,
            in_blocks: false,
        }
    }

    /// For `FOR_EACH_2D`.
    pub fn items_2d(nx: usize, ny: usize) -> Self {
        Self::items(nx.saturating_mul(ny))
    }

    /// For `FOR_EACH_3D`.
    pub fn items_3d(nx: usize, ny: usize, nz: usize) -> Self {
        Self::items_2d(nx.saturating_mul(ny), nz)
    }

    /// For `FOR_EACH_BLOCK` over `count` blocks.
    pub fn blocks(count: usize) -> Self {
        Self {
            count,
            in_blocks: true,
        }
    }

    /// The number of items or blocks.
    pub fn count(self) -> usize {
        self.count
    }

    /// Whether [`Grid::count`] is of blocks.
    pub fn is_in_blocks(self) -> bool {
        self.in_blocks
    }
}

impl Stream {
    /// Queues a kernel.
    ///
    /// The arguments are checked against its signature: their number and types, the lengths that it declares equal,
    /// their device, and that nothing it writes overlaps another argument.
    ///
    /// # Safety
    ///
    /// With these arguments, the kernel stays inside its spans, writes only those that it declares `OUT` or `INOUT`,
    /// and has no data race.
    pub unsafe fn launch(&self, kernel: &Kernel, grid: Grid, arguments: &[Arg<'_>]) -> Result<()> {
        let kernel = &*kernel.0;
        let name = kernel.name;
        if kernel.device != self.device().0.id {
            bail!(
                InvalidArgument,
                "kernel `{name}` was loaded on another device than that of stream `{}`",
                self.name()
            );
        }
        if arguments.len() != kernel.arguments {
            let (wanted, given, signature) =
                (kernel.arguments, arguments.len(), &kernel.descriptor);
            bail!(
                InvalidArgument,
                "kernel `{name}` takes {wanted} arguments, but was given {given}; it has {signature}"
            );
        }
        if grid.count > MAX_ITEMS {
            bail!(
                InvalidArgument,
                "a launch of `{name}` has {} items, and the limit is {MAX_ITEMS}; launch it on slices",
                grid.count
            );
        }
        let block_size = kernel.block_size;
        let blocks = if grid.in_blocks {
            grid.count as u32
        } else {
            (grid.count as u32).div_ceil(block_size)
        };
        let blocks = blocks.min(MAX_THREADS as u32 / block_size.next_power_of_two());
        let mut command = Command::Launch(Launch {
            kernel: kernel.native.id,
            blocks,
            block_size,
            is_coarse: grid.in_blocks,
            words: SmallVec::from_buf_and_len([0; _], PARAMS_WORD),
            bindings: SmallVec::new(),
        });
        let mut accesses = SmallVec::new();
        if let Command::Launch(launch) = &mut command {
            launch.words[SHAPE_WORD] = u64::from(blocks) | u64::from(block_size) << 32;
            launch.bindings.push(Binding {
                word: STATUS_WORD,
                handle: self.device().0.status.device.handle,
            });
            Packer {
                stream: self,
                kernel,
                launch,
                accesses: &mut accesses,
                spans: SmallVec::new(),
                counts: SmallVec::new(),
            }
            .pack(arguments)?;
        }
        if blocks == 0 {
            return self.device().0.check_usable();
        }
        let fallible =
            Some(&kernel.descriptor).filter(|descriptor| !descriptor.failures.is_empty());
        self.enqueue(name, &accesses, Work::Device(&mut command, fallible))
    }
}

struct Packer<'a> {
    stream: &'a Stream,
    kernel: &'a Loaded,
    launch: &'a mut Launch,
    accesses: &'a mut SmallVec<[Access; 8]>,
    /// The spans so far, each with its parameter's index.
    spans: SmallVec<[(usize, &'a Span<'a>); 8]>,
    counts: SmallVec<[&'a View; MAX_COUNTS]>,
}

impl<'a> Packer<'a> {
    #[inline]
    fn pack(&mut self, arguments: &'a [Arg<'a>]) -> Result<()> {
        let mut arguments = arguments.iter();
        for (
            index,
            (
                param,
                &Slot {
                    layout, constant, ..
                },
            ),
        ) in self
            .kernel
            .descriptor
            .params
            .iter()
            .zip(&self.kernel.params)
            .enumerate()
        {
            if let Some(value) = constant {
                self.launch.words.push(value.bits());
                continue;
            }
            match arguments.next().map(|argument| &argument.0) {
                Some(Kind::Number(value))
                    if param.kind == ParamKind::Value && Layout::of(value.ty()) == layout =>
                {
                    self.launch.words.push(value.bits());
                }
                Some(Kind::Span(span))
                    if param.kind.is_span()
                        && span.layout == layout
                        && span.view.space() != Space::Host
                        && (span.view.space() == Space::Constant)
                            == (param.kind == ParamKind::Uniform) =>
                {
                    self.span(index, param, span)?;
                }
                other => return Err(self.mismatch(param, other)),
            }
        }
        self.check_counts()
    }

    #[cold]
    fn refuse(&self, param: &Param, message: String) -> Error {
        Error::new(
            ErrorKind::InvalidArgument,
            format!(
                "argument `{}` of kernel `{}` {message}",
                param.name, self.kernel.name
            ),
        )
    }

    #[cold]
    fn mismatch(&self, param: &Param, given: Option<&Kind<'_>>) -> Error {
        let wanted = match param.kind {
            ParamKind::Value => "a number of type",
            ParamKind::Uniform => "a uniform of",
            _ => "a buffer of",
        };
        let given = match given {
            Some(Kind::Span(span)) if span.view.space() == Space::Constant => {
                format!("a uniform of `{}`", span.type_name)
            }
            Some(Kind::Span(span)) => format!("a buffer of `{}`", span.type_name),
            Some(Kind::Number(value)) => format!("a number of type `{}`", value.ty()),
            None => "missing".to_owned(),
        };
        self.refuse(
            param,
            format!("must be {wanted} `{}`, but is {given}", param.element),
        )
    }

    #[inline]
    fn span(&mut self, index: usize, param: &Param, span: &'a Span<'a>) -> Result<()> {
        span.view.check_device(self.stream, self.kernel.name)?;
        if span.len > MAX_ITEMS {
            return Err(self.refuse(
                param,
                format!(
                    "has {} elements, and the limit is {MAX_ITEMS}; launch on slices",
                    span.len
                ),
            ));
        }
        let Slot {
            size_bytes,
            align_bytes,
            ..
        } = self.kernel.params[index];
        if span.len * size_bytes > span.view.size_bytes()
            || span.view.region().offset_bytes & (align_bytes - 1) != 0
        {
            return Err(self.refuse(
                param,
                format!("is not whole and aligned elements of `{}`", param.element),
            ));
        }
        for &(other_index, other) in &self.spans {
            let other_param = &self.kernel.descriptor.params[other_index];
            let other_name = &other_param.name;
            if (param.kind.writes() || other_param.kind.writes()) && span.view.overlaps(other.view)
            {
                return Err(self.refuse(
                    param,
                    format!(
                        "overlaps `{other_name}` in buffer `{}`, and one is written",
                        span.view.name()
                    ),
                ));
            }
            if param.same_len_as == Some(other_index) {
                if span.len != other.len {
                    return Err(self.refuse(
                        param,
                        format!(
                            "has {} elements, but must have the {} of `{other_name}`",
                            span.len, other.len
                        ),
                    ));
                }
                if span.count.map(View::region) != other.count.map(View::region) {
                    return Err(
                        self.refuse(param, format!("must have the same count as `{other_name}`"))
                    );
                }
            }
        }
        let which_count = span.count.map_or(Ok(0), |count| self.count(param, count))?;
        let mode = match param.kind {
            ParamKind::Out => Mode::Write,
            ParamKind::InOut => Mode::ReadWrite,
            _ => Mode::Read,
        };
        let word = self.launch.words.len();
        self.launch.words.push(0);
        self.launch.words.push(span.len as u64 | which_count << 32);
        match span.view.access(mode) {
            Some(access) => {
                self.accesses.push(access);
                self.bind(word, span.view.region());
            }
            None => self.launch.bindings.push(Binding { word, handle: 0 }),
        }
        self.spans.push((index, span));
        Ok(())
    }

    #[inline]
    fn bind(&mut self, word: usize, region: Region) {
        self.launch.words[word] = region.offset_bytes as u64;
        self.launch.bindings.push(Binding {
            word,
            handle: region.allocation.handle,
        });
    }

    /// The number, from 1, that the launch knows this count by.
    fn count(&mut self, param: &Param, count: &'a View) -> Result<u64> {
        count.check_device(self.stream, self.kernel.name)?;
        if count.size_bytes() != size_of::<u32>()
            || !count.region().offset_bytes.is_multiple_of(size_of::<u32>())
        {
            return Err(self.refuse(
                param,
                format!(
                    "has `{}` as its count, which is not one element long",
                    count.name()
                ),
            ));
        }
        let index = self
            .counts
            .iter()
            .position(|other| other.overlaps(count))
            .unwrap_or(self.counts.len());
        if index == MAX_COUNTS {
            return Err(self.refuse(
                param,
                format!("has one count too many: a launch can have {MAX_COUNTS}"),
            ));
        }
        if index == self.counts.len() {
            self.counts.push(count);
            self.accesses.extend(count.access(Mode::Read));
            self.bind(COUNTS_WORD + index, count.region());
        }
        Ok(index as u64 + 1)
    }

    /// Every thread must see the same length, so the kernel must not write a count.
    #[inline]
    fn check_counts(&self) -> Result<()> {
        for count in &self.counts {
            for &(index, span) in &self.spans {
                let param = &self.kernel.descriptor.params[index];
                if param.kind.writes() && span.view.overlaps(count) {
                    return Err(self.refuse(
                        param,
                        format!(
                            "is written, and overlaps the count in buffer `{}`",
                            count.name()
                        ),
                    ));
                }
            }
        }
        Ok(())
    }
}

impl Stream {
    /// Like [`Stream::launch`], for a kernel that is safe Rust. It refuses any other.
    pub fn launch_safe(&self, kernel: &Kernel, grid: Grid, arguments: &[Arg<'_>]) -> Result<()> {
        if !kernel.is_safe() {
            bail!(
                InvalidArgument,
                "kernel `{}` is C, so launching it is `unsafe`; use `launch`",
                kernel.name()
            );
        }
        // SAFETY: the kernel is sound for any arguments that fit its signature, which the launch checks.
        unsafe { self.launch(kernel, grid, arguments) }
    }
}
