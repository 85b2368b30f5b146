//! Launches that septum checks and then forgets: on another library's stream and memory.

use std::sync::{Arc, LazyLock};

use septum_lang::Scalar;
use smallvec::SmallVec;

use super::argument::Arg;
use super::error::LaunchError;
use super::grid::Grid;
use super::handle::Kernel;
use super::launch::ArgumentPacker;
use crate::memory::BufferView;
use crate::{ElementInfo, Result, Stream};

/// What messages call the memory.
static BUFFER_NAME: LazyLock<Arc<str>> = LazyLock::new(|| "foreign memory".into());

/// An argument of [`Stream::launch_foreign`].
#[derive(Clone, Copy)]
pub enum ForeignArg {
    /// Elements in the device's memory.
    Span {
        /// That of the first.
        address: u64,
        /// How many there are.
        len: usize,
        /// Their type.
        element: ElementInfo,
    },
    /// A `VALUE`.
    Number(Scalar),
}

/// A [`ForeignArg`] as far as an [`Arg`] needs to borrow it.
enum Viewed {
    Span(BufferView, ElementInfo),
    Number(Scalar),
}

impl Stream {
    /// Queues a [silent](Kernel::is_silent) kernel on `native`, a CUDA or HIP stream that another
    /// library owns, like one of that library's own. This stream only stands for the device.
    ///
    /// The arguments are checked as for [`Stream::launch`], but for overlaps. Nothing is ordered,
    /// timed or kept alive, so it costs little more than the driver's call.
    ///
    /// # Safety
    ///
    /// 1. `native` is a live stream of this device's context, and the device outlives the launch.
    /// 2. The spans are this device's memory until the launch has finished, and other work on them
    ///    is ordered with `native`.
    /// 3. No span that the kernel writes overlaps another, and the duty of [`Stream::launch`] holds.
    pub unsafe fn launch_foreign(
        &self,
        native: u64,
        kernel: &Kernel,
        grid: Grid,
        arguments: &[ForeignArg],
    ) -> Result<()> {
        let shared = self.shared();
        shared.check_usable()?;
        if !kernel.is_silent() {
            let kernel = kernel.inner.name.as_str();
            return Err(LaunchError::NeedsStream { kernel }.into());
        }

        let views: SmallVec<[Viewed; 8]> = arguments.iter().map(|&own| self.view(own)).collect();
        let arguments: SmallVec<[Arg<'_>; 8]> = views.iter().map(Viewed::to_arg).collect();
        self.check_launch(&kernel.inner, grid, &arguments)?;

        let mut launch = kernel.launch_without_arguments(grid);
        ArgumentPacker::new(self, kernel, &mut launch, &mut SmallVec::new())
            .pack_arguments(&arguments)?;
        if grid.count() == 0 || kernel.variant.is_idle {
            return Ok(());
        }
        // SAFETY: the arguments fit the signature, and the caller vouches for the rest.
        unsafe { shared.backend.launch_on(native, &launch) }
            .map_err(|error| shared.handle_backend_error(error))
    }

    fn view(&self, argument: ForeignArg) -> Viewed {
        match argument {
            ForeignArg::Span {
                address,
                len,
                element,
            } => {
                let size_bytes = len.saturating_mul(element.size_bytes());
                let name = BUFFER_NAME.clone();
                let view = BufferView::untracked(self.device(), name, address, size_bytes);
                Viewed::Span(view, element)
            }
            ForeignArg::Number(number) => Viewed::Number(number),
        }
    }
}

impl Viewed {
    fn to_arg(&self) -> Arg<'_> {
        match self {
            Self::Span(view, element) => Arg::span(view, *element, None),
            Self::Number(number) => Arg::from(*number),
        }
    }
}
