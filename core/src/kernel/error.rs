//! Why a kernel cannot be loaded or launched.

use std::fmt;
use std::sync::Arc;

use septum_lang::abi::{MAX_COUNTS, MAX_ITEMS};
use septum_lang::{Descriptor, ElementType, ScalarType, did_you_mean};

use super::origin::Origin;
use crate::{ErrorDetail, ErrorKind};

/// A launch that was refused. Nothing was queued.
///
/// ```
/// # use septum_cpu as _;
/// use septum_core::{Device, Grid, LaunchError, Module, args};
///
/// let device = Device::open(&Default::default())?;
/// let source = "#include <septum.h>\nKERNEL(idle, VALUE(u32, n)) {}";
/// device.register(Module::from_text("demo", source)?)?;
/// let kernel = device.kernel("demo.idle")?;
///
/// let result = device.stream("main")?.launch_safe(&kernel, Grid::items(1), args![]);
/// assert!(matches!(
///     result.unwrap_err().downcast_ref(),
///     Some(LaunchError::ArgumentCount { expected: 1, given: 0, .. })
/// ));
/// # Ok::<(), septum_core::Error>(())
/// ```
#[derive(Debug, thiserror::Error)]
pub enum LaunchError {
    /// The kernel and the stream are of different devices.
    #[error("kernel `{kernel}` was loaded on another device than that of stream `{stream}`")]
    OtherDevice {
        /// The kernel's qualified name.
        kernel: &'static str,
        /// The stream's name.
        stream: String,
    },
    /// [`Stream::launch_foreign`](crate::Stream::launch_foreign) was given a kernel that reports
    /// something.
    #[error("kernel `{kernel}` can fail or prints, so it needs one of septum's streams")]
    NeedsStream {
        /// The kernel's qualified name.
        kernel: &'static str,
    },
    /// There are too many or too few arguments.
    #[error(
        "kernel `{kernel}` takes {expected} arguments, but was given {given}; it has {signature}"
    )]
    ArgumentCount {
        /// The kernel's qualified name.
        kernel: &'static str,
        /// How many parameters it has, not counting constants.
        expected: usize,
        /// How many arguments the launch has.
        given: usize,
        /// The kernel's signature.
        signature: Arc<Descriptor>,
    },
    /// One argument does not fit its parameter.
    #[error("argument `{param}` of kernel `{kernel}` {reason}")]
    Argument {
        /// The kernel's qualified name.
        kernel: &'static str,
        /// The parameter's name.
        param: String,
        /// What is wrong with the argument.
        reason: ArgumentError,
    },
    /// The grid has more than [`MAX_ITEMS`] items or blocks.
    #[error(
        "a launch of `{kernel}` has {items} items, and the limit is {MAX_ITEMS}; launch it on \
         slices"
    )]
    GridTooLarge {
        /// The kernel's qualified name.
        kernel: &'static str,
        /// How many the grid has.
        items: usize,
    },
    /// [`Stream::launch_safe`](crate::Stream::launch_safe) was given a kernel that has no checks.
    #[error(
        "kernel `{kernel}` is `UNCHECKED` or native, so launching it is `unsafe`; use `launch`"
    )]
    NotSafe {
        /// The kernel's qualified name.
        kernel: &'static str,
    },
}

impl ErrorDetail for LaunchError {
    fn kind(&self) -> ErrorKind {
        ErrorKind::InvalidArgument
    }
}

/// What is wrong with the argument of a [`LaunchError::Argument`]. It displays as the end of that
/// error's sentence.
#[derive(Debug, thiserror::Error)]
pub enum ArgumentError {
    /// It has another type than the parameter.
    #[error("must be {expected}, but is {given}")]
    Type {
        /// What the kernel declares.
        expected: ArgumentType,
        /// What the launch has.
        given: ArgumentType,
    },
    /// It has more than [`MAX_ITEMS`] elements.
    #[error("has {len} elements, and the limit is {MAX_ITEMS}; launch on slices")]
    TooLong {
        /// How many it has.
        len: usize,
    },
    /// Its bytes do not have the size or the alignment of the parameter's elements.
    #[error("is not whole and aligned elements of `{element}`")]
    Misaligned {
        /// What the kernel declares.
        element: ElementType,
    },
    /// It shares memory with an earlier argument, and the kernel writes one of the two.
    #[error("overlaps `{other_param}` in buffer `{buffer}`, and one is written")]
    Overlap {
        /// The earlier argument's parameter.
        other_param: String,
        /// The buffer that both are in.
        buffer: String,
    },
    /// The kernel declares it as long as an earlier argument, and it is not.
    #[error("has {len} elements, but must have the {expected} of `{other_param}`")]
    Length {
        /// How many elements it has.
        len: usize,
        /// How many the earlier argument has.
        expected: usize,
        /// The earlier argument's parameter.
        other_param: String,
    },
    /// The kernel declares it as long as an earlier argument, and the two have different
    /// [counts](crate::Buffer::counted).
    #[error("must have the same count as `{other_param}`")]
    DifferentCount {
        /// The earlier argument's parameter.
        other_param: String,
    },
    /// Its count is not a single aligned `u32`.
    #[error("has `{count_buffer}` as its count, which is not one element long")]
    InvalidCount {
        /// The buffer that was given as the count.
        count_buffer: String,
    },
    /// Its count would be one more than the [`MAX_COUNTS`] different ones that a launch can have.
    #[error("has one count too many: a launch can have {MAX_COUNTS}")]
    TooManyCounts,
    /// The kernel writes it, and it shares memory with a count of the launch.
    #[error("is written, and overlaps the count in buffer `{count_buffer}`")]
    OverlapsCount {
        /// The buffer that the count is in.
        count_buffer: String,
    },
}

/// The type of an argument or a parameter, with the name of its number type or struct.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum ArgumentType {
    /// A single number.
    Number(String),
    /// A [`Buffer`](crate::Buffer).
    Buffer(String),
    /// A [`Uniform`](crate::Uniform).
    Uniform(String),
}

impl fmt::Display for ArgumentType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Number(ty) => write!(f, "a number of type `{ty}`"),
            Self::Buffer(element) => write!(f, "a buffer of `{element}`"),
            Self::Uniform(element) => write!(f, "a uniform of `{element}`"),
        }
    }
}

/// A kernel that cannot be registered, found or loaded.
#[derive(Debug, thiserror::Error)]
pub enum LoadError {
    /// No kernel has this name.
    #[error("there is no kernel `{name}`{}", did_you_mean(name, known))]
    NotFound {
        /// The name that was asked for.
        name: String,
        /// The qualified names of all kernels.
        known: Vec<String>,
    },
    /// A name without its plugin fits more than one kernel.
    #[error("`{name}` could be `{first}` or `{second}`; say which")]
    Ambiguous {
        /// The name that was asked for.
        name: String,
        /// The qualified name of one kernel that fits.
        first: String,
        /// That of another.
        second: String,
    },
    /// Two modules have a kernel of the same qualified name.
    #[error("kernel `{kernel}` comes both from {first} and from {second}; rename one")]
    Duplicate {
        /// The qualified name.
        kernel: String,
        /// The module that has the name already.
        first: Origin,
        /// The module that was refused.
        second: Origin,
    },
    /// A `CONSTANT` parameter was given no value.
    #[error("kernel `{kernel}` needs a value for its constant `{constant}`")]
    MissingConstant {
        /// The kernel's qualified name.
        kernel: String,
        /// The parameter's name.
        constant: String,
    },
    /// A `CONSTANT` parameter was given a value of another type.
    #[error(
        "constant `{constant}` of kernel `{kernel}` is `{expected}`, but was given as `{given}`"
    )]
    ConstantType {
        /// The kernel's qualified name.
        kernel: String,
        /// The parameter's name.
        constant: String,
        /// What the kernel declares.
        expected: ElementType,
        /// The type of the value.
        given: ScalarType,
    },
    /// The configuration and the kernel's signature disagree on its block size.
    #[error(
        "`rtc.launch` gives kernel `{kernel}` blocks of {configured}, but its signature fixes \
         another size"
    )]
    BlockSizeFixed {
        /// The kernel's qualified name.
        kernel: String,
        /// The threads in a block, by `rtc.launch`.
        configured: u32,
        /// The threads in a block, by the signature.
        fixed: u32,
    },
    /// The device cannot run the kernel with this block size.
    #[error(
        "kernel `{kernel}` is to have blocks of {block_size} threads, but on this device it can \
         have 1 to {limit}"
    )]
    BlockSizeUnsupported {
        /// The kernel's qualified name.
        kernel: String,
        /// The threads in a block.
        block_size: u32,
        /// The most that the device allows for this kernel.
        limit: u32,
    },
}

impl ErrorDetail for LoadError {
    fn kind(&self) -> ErrorKind {
        match self {
            Self::NotFound { .. } | Self::Ambiguous { .. } => ErrorKind::NotFound,
            Self::Duplicate { .. } => ErrorKind::Plugin,
            Self::MissingConstant { .. } | Self::ConstantType { .. } => ErrorKind::InvalidArgument,
            Self::BlockSizeFixed { .. } => ErrorKind::Config,
            Self::BlockSizeUnsupported { .. } => ErrorKind::Unsupported,
        }
    }
}

#[derive(Debug, thiserror::Error)]
pub(super) enum ModuleError {
    #[error("{origin}: `{plugin}` cannot be a plugin's name; use letters, digits, `_` and `-`")]
    InvalidPluginName { origin: Origin, plugin: String },
    #[error("{origin}: it has {entry_points} entry points for {kernels} kernels")]
    EntryPointCount {
        origin: Origin,
        entry_points: usize,
        kernels: usize,
    },
}

impl ErrorDetail for ModuleError {
    fn kind(&self) -> ErrorKind {
        ErrorKind::Plugin
    }
}
