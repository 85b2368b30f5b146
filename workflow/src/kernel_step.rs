//! One bare kernel as a stage: its spans are columns, and its values are parameters.

use septum_core::lang::{Descriptor, ElementType, Param, ParamKind};
use septum_core::{Constants, ElementInfo, Grid, Result, Scalar, ScalarType, bail};
use septum_sdk::host::{RawArgument, RunHost, SpanId};
use septum_sdk::{Context, Registry, Setup, Stage, with_type};

use crate::definition::Step;

/// The key under which a step's `rows` reaches its kernel. No parameter of a kernel has such a name.
pub(crate) const ROWS_KEY: &str = "the step's rows";

/// A kernel step, as far as the file alone defines it.
pub(crate) struct BareKernel {
    name: String,
    descriptor: Descriptor,
    into: Option<String>,
    count: Option<String>,
}

enum Binding {
    Number(Scalar),
    Input(u32),
    /// A uniform that is filled from a column.
    UniformColumn(u32, ScalarType),
    UniformBytes(ElementInfo, Vec<u8>),
    Output {
        output: u32,
        ty: ScalarType,
        start: Start,
    },
    Counter,
}

/// What an output holds when the kernel starts.
enum Start {
    Nothing,
    Zeros,
    Copy(u32),
}

struct KernelStage {
    kernel: u32,
    /// In the order of the kernel's arguments.
    bindings: Vec<(String, Binding)>,
    /// The length of the outputs, if it is not that of the step's table.
    rows: Option<usize>,
}

impl BareKernel {
    pub fn new(name: &str, step: &Step, registry: &Registry) -> Result<Self> {
        let (module, index) = registry.kernels().find(name)?;
        let (name, descriptor) = (module.kernel_name(index), module.kernels()[index].clone());
        let (into, count) = (
            step.into.as_deref().cloned(),
            step.count.as_deref().cloned(),
        );
        if into.is_none() && (step.rows.is_some() || count.is_some()) {
            bail!(
                InvalidInput,
                "`rows` and `count` describe a new table; name it with `into`"
            );
        }
        let is_counter = |param: &Param| {
            param.kind == ParamKind::InOut && param.element.scalar() == Some(ScalarType::U32)
        };
        if let Some(count) = &count
            && !descriptor
                .params
                .iter()
                .any(|param| param.name == *count && is_counter(param))
        {
            bail!(
                InvalidInput,
                "kernel `{name}` has no parameter `INOUT(u32, {count})` to count with"
            );
        }
        let is_struct_span =
            |param: &&Param| param.element.scalar().is_none() && param.kind != ParamKind::Uniform;
        if let Some(param) = descriptor.params.iter().find(is_struct_span) {
            bail!(
                Unsupported,
                "`{}` of kernel `{name}` holds structs, but columns hold numbers; wrap it in a stage",
                param.name
            );
        }
        Ok(Self {
            name,
            descriptor,
            into,
            count,
        })
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    /// What `with` may bind.
    pub fn keys(&self) -> Vec<String> {
        let keys = |param: &Param| match &param.element {
            ElementType::Struct(ty) => ty
                .fields
                .iter()
                .map(|field| format!("{}.{}", param.name, field.name))
                .collect(),
            _ => vec![param.name.clone()],
        };
        self.descriptor.params.iter().flat_map(keys).collect()
    }

    pub fn prepare(&self, setup: &mut Setup<'_>) -> Result<Box<dyn Stage>> {
        let mut constants = Constants::new();
        for param in self
            .descriptor
            .params
            .iter()
            .filter(|param| param.kind == ParamKind::Constant)
        {
            constants = constants.with(&param.name, number(setup, param)?);
        }
        let bind = |param: &Param| Ok((param.name.clone(), self.bind(setup, param)?));
        let bindings = self
            .descriptor
            .arguments()
            .map(bind)
            .collect::<Result<_>>()?;
        let rows = setup.optional::<u32>(ROWS_KEY)?.map(|rows| rows as usize);
        Ok(Box::new(KernelStage {
            kernel: setup.host().kernel(&self.name, &constants)?,
            bindings,
            rows,
        }))
    }

    fn bind(&self, setup: &mut Setup<'_>, param: &Param) -> Result<Binding> {
        let Some(ty) = param.element.scalar() else {
            return uniform_struct(setup, param);
        };
        let given = setup.optional::<String>(&param.name)?;
        let column = given.as_ref().unwrap_or(&param.name);
        let start = match param.kind {
            ParamKind::In => return setup.host().input(column, ty).map(Binding::Input),
            ParamKind::Uniform
                if given.is_some()
                    && !setup.has_column(column)
                    && !column.starts_with(char::is_alphabetic) =>
            {
                return Ok(Binding::UniformBytes(
                    ty.into(),
                    numbers(setup, &param.name, ty)?,
                ));
            }
            ParamKind::Uniform => {
                return Ok(Binding::UniformColumn(setup.host().input(column, ty)?, ty));
            }
            ParamKind::InOut if self.count.as_ref() == Some(&param.name) => {
                return Ok(Binding::Counter);
            }
            ParamKind::InOut if self.into.is_some() => Start::Zeros,
            ParamKind::InOut => Start::Copy(setup.host().input(column, ty)?),
            ParamKind::Out => Start::Nothing,
            _ => return number(setup, param).map(Binding::Number),
        };
        Ok(Binding::Output {
            output: setup
                .host()
                .output(self.into.as_deref().unwrap_or(""), column, ty)?,
            ty,
            start,
        })
    }
}

fn number(setup: &Setup<'_>, param: &Param) -> Result<Scalar> {
    let Some(ty) = param.element.scalar() else {
        bail!(Unsupported, "parameter `{}` is not a number", param.name)
    };
    match setup.optional::<String>(&param.name)?.as_deref() {
        Some(switch @ ("true" | "false")) if !ty.is_float() => {
            Ok(Scalar::from_bits(ty, (switch == "true").into()))
        }
        _ => with_type!(ty, T => setup.required::<T>(&param.name).map(Scalar::from)),
    }
}

fn numbers(setup: &Setup<'_>, key: &str, ty: ScalarType) -> Result<Vec<u8>> {
    with_type!(ty, T => Ok(bytemuck::cast_slice(&setup.required::<Vec<T>>(key)?).to_vec()))
}

fn uniform_struct(setup: &Setup<'_>, param: &Param) -> Result<Binding> {
    let mut bytes = Vec::new();
    if let ElementType::Struct(ty) = &param.element {
        for field in &ty.fields {
            let (key, len) = (
                format!("{}.{}", param.name, field.name),
                field.len.unwrap_or(1),
            );
            let values = numbers(setup, &key, field.ty)?;
            if values.len() != len * field.ty.size_bytes() {
                bail!(
                    InvalidArgument,
                    "parameter `{key}` has {} values, and needs {len}",
                    values.len() / field.ty.size_bytes()
                );
            }
            bytes.extend(values);
        }
    }
    Ok(Binding::UniformBytes(
        ElementInfo::new(param.element.layout(), param.element.size_bytes()),
        bytes,
    ))
}

impl KernelStage {
    fn span(host: &dyn RunHost, name: &str, binding: &Binding, rows: usize) -> Result<SpanId> {
        let zeros = |ty: ScalarType, len| {
            let span = host.scratch(name, ty.into(), len)?;
            host.fill(span, Scalar::from_bits(ty, 0)).map(|()| span)
        };
        match *binding {
            Binding::Input(input) => Ok(host.input(input)?.0),
            Binding::UniformBytes(element, ref bytes) => host.uniform(name, element, bytes),
            Binding::UniformColumn(input, ty) => {
                let (column, len) = host.input(input)?;
                let mut bytes = vec![0; len * ty.size_bytes()];
                host.read(column, &mut bytes)?;
                host.uniform(name, ty.into(), &bytes)
            }
            Binding::Output {
                ty,
                start: Start::Nothing,
                ..
            } => host.scratch(name, ty.into(), rows),
            Binding::Output {
                ty,
                start: Start::Zeros,
                ..
            } => zeros(ty, rows),
            Binding::Output {
                ty,
                start: Start::Copy(input),
                ..
            } => {
                let span = host.scratch(name, ty.into(), rows)?;
                host.copy(host.input(input)?.0, span).map(|()| span)
            }
            Binding::Counter | Binding::Number(_) => zeros(ScalarType::U32, 1),
        }
    }
}

impl Stage for KernelStage {
    fn prepare(_: &mut Setup<'_>) -> Result<Self> {
        bail!(InvalidArgument, "a bare kernel is prepared from its step")
    }

    #[expect(unsafe_code, reason = "a C kernel is launched")]
    fn run(&self, cx: Context<'_>) -> Result<()> {
        const NEW_ROWS: &str = "the new table";
        let host = cx.host();
        let counter = self
            .bindings
            .iter()
            .position(|(_, binding)| matches!(binding, Binding::Counter));
        let mut rows = self.rows.unwrap_or(cx.rows());
        if counter.is_some() {
            rows = cx.capacity(NEW_ROWS, rows);
        }
        let argument = |(name, binding): &(String, Binding)| match binding {
            Binding::Number(number) => Ok(RawArgument::Number(*number)),
            _ => Self::span(host, name, binding, rows).map(|span| RawArgument::Span(span, None)),
        };
        let arguments = self
            .bindings
            .iter()
            .map(argument)
            .collect::<Result<Vec<_>>>()?;
        // SAFETY: a workflow is trusted, as `Workflow` says, to give each kernel arguments that keep it inside its spans.
        unsafe { host.launch(self.kernel, Grid::items(cx.rows().max(rows)), &arguments) }?;
        if let Some(RawArgument::Span(span, _)) = counter.map(|index| arguments[index]) {
            let mut count = [0; size_of::<u32>()];
            host.read(span, &mut count)?;
            rows = u32::from_ne_bytes(count) as usize;
            cx.check_fit(NEW_ROWS, rows)?;
        }
        for ((_, binding), argument) in self.bindings.iter().zip(arguments) {
            if let (&Binding::Output { output, ty, .. }, RawArgument::Span(span, _)) =
                (binding, argument)
            {
                host.output(output, host.view(span, ty.into(), 0, rows)?)?;
            }
        }
        Ok(())
    }
}
