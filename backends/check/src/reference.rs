//! The same launch, with the same inputs, on the device that the setting `against` names.

use septum_core::backend::Launch;
use septum_core::lang::{Param, ParamKind};
use septum_core::{
    Arg, Buffer, Constants, Device, ElementInfo, Grid, Kernel, Module, Result, Scalar, Stream,
    Uniform,
};

use crate::argument::{Argument, Outputs};

/// A kernel that is loaded on the reference device.
pub(crate) struct ReferenceKernel {
    device: Device,
    kernel: Kernel,
}

impl ReferenceKernel {
    /// Loads kernel number `index` of `module`.
    pub fn load(
        device: &Device,
        module: &Module,
        index: usize,
        constants: &[(String, Scalar)],
    ) -> Result<Self> {
        let origin = module.origin().clone();
        let source = module.source().clone();
        device.register(Module::new(module.plugin(), origin, source)?)?;

        let mut named_constants = Constants::new();
        for (name, value) in constants {
            named_constants = named_constants.with(name, *value);
        }
        Ok(Self {
            device: device.clone(),
            kernel: device.kernel_with(&module.kernel_name(index), &named_constants)?,
        })
    }

    pub fn device_name(&self) -> String {
        let info = self.device.info();
        format!("{} ({})", info.backend, info.name)
    }

    /// Runs the launch on copies of its arguments.
    ///
    /// # Safety
    ///
    /// With these arguments the kernel stays inside its spans.
    pub unsafe fn run(
        &self,
        launch: &Launch,
        arguments: &[Argument<'_>],
        words: &[u64],
    ) -> Result<Outputs> {
        let stream = self.device.stream("against")?;
        let mut uploads = Vec::new();
        for argument in arguments {
            uploads.push(Upload::new(&stream, argument, words)?);
        }

        let mut args = Vec::new();
        for (argument, upload) in arguments.iter().zip(&uploads) {
            args.extend(upload.as_arg(argument.param));
        }
        // SAFETY: the caller guarantees it, and the copies hold the same values.
        unsafe { stream.launch(&self.kernel, grid_of(launch), &args) }?;

        let mut outputs = Outputs::new();
        for (argument, upload) in arguments.iter().zip(&uploads) {
            outputs.push(match upload {
                Upload::Span(buffer) if argument.param.kind.writes() => stream.read(buffer)?,
                _ => Vec::new(),
            });
        }
        Ok(outputs)
    }
}

fn grid_of(launch: &Launch) -> Grid {
    let blocks = launch.blocks as usize;
    if launch.is_coarse {
        Grid::blocks(blocks)
    } else {
        Grid::items(blocks * launch.block_size as usize)
    }
}

/// An argument's copy on the reference device.
enum Upload {
    Span(Buffer<u8>),
    Uniform(Uniform<u8>),
    Value(Scalar),
    /// It was given when the kernel was loaded.
    Constant,
}

impl Upload {
    fn new(stream: &Stream, argument: &Argument<'_>, words: &[u64]) -> Result<Self> {
        let param = argument.param;
        Ok(match (param.kind, param.element.scalar()) {
            (ParamKind::Constant, _) => Self::Constant,
            (ParamKind::Value, Some(scalar_type)) => {
                Self::Value(Scalar::from_bits(scalar_type, words[argument.word]))
            }
            (ParamKind::Uniform, _) => Self::Uniform(stream.uniform(&param.name, argument.bytes)?),
            _ => Self::Span(stream.upload(&param.name, argument.bytes)?),
        })
    }

    fn as_arg(&self, param: &Param) -> Option<Arg<'_>> {
        let element = ElementInfo::new(param.element.layout(), param.element.size_bytes());
        match self {
            Self::Span(buffer) => Some(Arg::untyped(buffer, element, None)),
            Self::Uniform(uniform) => Some(Arg::untyped(uniform, element, None)),
            Self::Value(value) => Some(Arg::from(*value)),
            Self::Constant => None,
        }
    }
}
