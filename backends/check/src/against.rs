//! The same launch, with the same inputs, on another device.

use septum_core::backend::Launch;
use septum_core::lang::ParamKind;
use septum_core::{
    Arg, Buffer, Constants, Device, ElementInfo, Grid, Kernel, Module, Result, Scalar, Uniform,
};

use crate::trial::Given;

pub(crate) struct Other {
    device: Device,
    kernel: Kernel,
}

enum Held {
    Span(Buffer<u8>),
    Uniform(Uniform<u8>),
    Number(Scalar),
    Nothing,
}

pub(crate) fn load(
    device: &Device,
    module: &Module,
    index: usize,
    constants: &[(String, Scalar)],
) -> Result<Other> {
    device.register(Module::new(
        module.plugin(),
        module.origin(),
        module.source().clone(),
    )?)?;
    let constants = constants
        .iter()
        .fold(Constants::new(), |all, (name, value)| {
            all.with(name, *value)
        });
    Ok(Other {
        device: device.clone(),
        kernel: device.kernel_with(&module.kernel_name(index), &constants)?,
    })
}

impl Other {
    pub fn name(&self) -> String {
        format!(
            "{} ({})",
            self.device.info().backend,
            self.device.info().name
        )
    }

    /// For each parameter, what the kernel left in it if it writes it.
    pub fn run(&self, launch: &Launch, given: &[Given<'_>], words: &[u64]) -> Result<Vec<Vec<u8>>> {
        let stream = self.device.stream("against")?;
        let hold =
            |Given { param, word, bytes }: &Given<'_>| match (param.kind, param.element.scalar()) {
                (ParamKind::Constant, _) => Ok(Held::Nothing),
                (ParamKind::Value, Some(ty)) => {
                    Ok(Held::Number(Scalar::from_bits(ty, words[*word])))
                }
                (ParamKind::Uniform, _) => stream.uniform(&param.name, bytes).map(Held::Uniform),
                _ => stream.upload(&param.name, bytes).map(Held::Span),
            };
        let held = given.iter().map(hold).collect::<Result<Vec<_>>>()?;
        let arguments = given
            .iter()
            .zip(&held)
            .filter_map(|(Given { param, .. }, held)| {
                let element = ElementInfo::new(param.element.layout(), param.element.size_bytes());
                match held {
                    Held::Span(buffer) => Some(Arg::untyped(buffer, element, None)),
                    Held::Uniform(uniform) => Some(Arg::untyped(uniform, element, None)),
                    Held::Number(number) => Some((*number).into()),
                    Held::Nothing => None,
                }
            });
        let blocks = launch.blocks as usize;
        let grid = if launch.is_coarse {
            Grid::blocks(blocks)
        } else {
            Grid::items(blocks * launch.block_size as usize)
        };
        // SAFETY: the watched run has just shown that the kernel stays inside these spans.
        unsafe { stream.launch(&self.kernel, grid, &arguments.collect::<Vec<_>>()) }?;
        let result = |(given, held): (&Given<'_>, &Held)| match held {
            Held::Span(buffer) if given.param.kind.writes() => stream.read(buffer),
            _ => Ok(Vec::new()),
        };
        given.iter().zip(&held).map(result).collect()
    }
}
