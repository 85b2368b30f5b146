//! One bare kernel as a step: its spans are bound to columns, and its values to parameters.

mod error;
mod row_order;
mod stage;

use septum_core::lang::abi::RowPass;
use septum_core::lang::{Accumulator, Descriptor, ElementType, Param, ParamKind};
use septum_core::{Constants, ElementInfo, Error, Result, Scalar, ScalarType};
use septum_primitives::{ROUND_SUMS_KERNEL, ROUND_WIDE_SUMS_KERNEL};
use septum_sdk::{Need, Setup, Stage, with_type};

use self::error::KernelStepError;
use self::row_order::{RowOrder, with_pass};
use self::stage::{Argument, Binding, InitialValues, KernelStage};
use crate::definition::Step;

/// The key under which a step's `rows` reaches its kernel. No kernel parameter has such a name.
pub(crate) const ROWS_KEY: &str = "the step's rows";

/// What the rows of an `OUT` hold if a bare kernel does not write them.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Unwritten {
    /// Zeros.
    #[default]
    Zeros,
    /// What the memory held, so that `debug.poison` shows them.
    Exposed,
}

/// A kernel step, as far as the file alone defines it.
pub(crate) struct BareKernel {
    /// The kernel's qualified name.
    name: String,
    descriptor: Descriptor,
    /// The table that the step makes for its outputs. Without one they join the step's table.
    new_table: Option<String>,
    /// The kernel parameter that counts the rows of that table.
    counter: Option<String>,
}

impl BareKernel {
    pub fn new(name: String, descriptor: Descriptor, step: &Step) -> Result<Self> {
        if step.into.is_none() && (step.rows.is_some() || step.count.is_some()) {
            return Err(KernelStepError::UnnamedTable.into());
        }

        let kernel = Self {
            name,
            descriptor,
            new_table: step.into.as_deref().cloned(),
            counter: step.count.as_deref().cloned(),
        };
        kernel.check_counter()?;
        kernel.check_spans()?;
        Ok(kernel)
    }

    fn check_counter(&self) -> Result<()> {
        let Some(counter) = &self.counter else {
            return Ok(());
        };
        let has_counter = self.descriptor.params.iter().any(|param| {
            param.name == *counter
                && param.kind == ParamKind::InOut
                && param.element.scalar() == Some(ScalarType::U32)
        });
        if !has_counter {
            return Err(Error::from(KernelStepError::NoCounter {
                kernel: self.name.clone(),
                count: counter.clone(),
            }));
        }
        Ok(())
    }

    /// Only a uniform may hold structs, since its fields come from parameters. Exact sums become
    /// numbers.
    fn check_spans(&self) -> Result<()> {
        for param in &self.descriptor.params {
            let has_numbers = param.element.scalar().is_some() || accumulator(param).is_some();
            if !has_numbers && param.kind != ParamKind::Uniform {
                return Err(Error::from(KernelStepError::SpanOfStructs {
                    kernel: self.name.clone(),
                    parameter: param.name.clone(),
                }));
            }
        }
        Ok(())
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    pub fn has_counter(&self) -> bool {
        self.counter.is_some()
    }

    /// The keys that the step's `with` may have.
    pub fn keys(&self) -> Vec<String> {
        kernel_keys(&self.descriptor)
    }

    /// Binds the kernel's parameters, as a plugin's stage does in [`Stage::prepare`].
    pub fn prepare(&self, setup: &mut Setup<'_>, unwritten: Unwritten) -> Result<Box<dyn Stage>> {
        let mut constants = Constants::new();
        for param in &self.descriptor.params {
            if param.kind == ParamKind::Constant {
                constants = constants.with(&param.name, read_number(setup, param)?);
            }
        }

        let mut arguments = Vec::new();
        for param in self.descriptor.arguments() {
            let binding = self.bind(setup, param, unwritten)?;
            if let Binding::UniformFromParameters { bytes, .. } = &binding
                && param.element.scalar().is_none()
            {
                constants = constants.with_uniform(&param.name, bytes);
            }
            let name = param.name.clone();
            arguments.push(Argument { name, binding });
        }

        let rows = setup.optional::<u32>(ROWS_KEY)?;
        let needs_the_host = |argument: &Argument| match argument.binding {
            Binding::UniformFromColumn { .. } => true,
            // The new table starts exactly as long as the step's, which the kernel can see.
            Binding::Counter => rows.is_none(),
            _ => false,
        };
        if !arguments.iter().any(needs_the_host) {
            setup.replayable();
        }

        let mut row_order = None;
        if let Some(counter) = &self.counter {
            row_order = Some(RowOrder::new(setup, &self.name, &constants, counter)?);
            constants = with_pass(&constants, counter, RowPass::Place);
        }
        Ok(Box::new(KernelStage {
            row_order,
            kernel: setup.host().kernel(&self.name, &constants)?,
            arguments,
            rows: rows.map(|rows| rows as usize),
        }))
    }

    fn bind(&self, setup: &mut Setup<'_>, param: &Param, unwritten: Unwritten) -> Result<Binding> {
        if let Some(accumulator) = accumulator(param) {
            return self.bind_sums(setup, param, accumulator);
        }
        let Some(ty) = param.element.scalar() else {
            return bind_uniform_struct(setup, param);
        };
        // A span that `with` does not bind takes the column of its own name.
        let given = setup.optional::<String>(&param.name)?;
        let column = given.as_ref().unwrap_or(&param.name);
        let need = Need::Numbers(ty);

        match param.kind {
            ParamKind::In => {
                let input = setup.host().input(column, need)?;
                Ok(Binding::Input { input })
            }
            ParamKind::Uniform if given.is_some() && is_list_of_numbers(setup, column) => {
                Ok(Binding::UniformFromParameters {
                    element: ty.into(),
                    bytes: read_list(setup, &param.name, ty)?,
                })
            }
            ParamKind::Uniform => {
                let input = setup.host().input(column, need)?;
                Ok(Binding::UniformFromColumn { input, ty })
            }
            ParamKind::InOut if self.counter.as_ref() == Some(&param.name) => Ok(Binding::Counter),
            ParamKind::InOut if self.new_table.is_some() => {
                self.bind_output(setup, column, ty, InitialValues::Zeros)
            }
            ParamKind::InOut => {
                let input = setup.host().input(column, need)?;
                self.bind_output(setup, column, ty, InitialValues::CopyOf { input })
            }
            ParamKind::Out => {
                let initial = match unwritten {
                    // Reused memory holds the values of another input.
                    Unwritten::Zeros => InitialValues::Zeros,
                    Unwritten::Exposed => InitialValues::Uninitialized,
                };
                self.bind_output(setup, column, ty, initial)
            }
            _ => read_number(setup, param).map(Binding::Number),
        }
    }

    fn bind_output(
        &self,
        setup: &mut Setup<'_>,
        column: &str,
        ty: ScalarType,
        initial: InitialValues,
    ) -> Result<Binding> {
        Ok(Binding::Output {
            output: setup.host().output(self.output_table(), column, ty)?,
            ty,
            initial,
        })
    }

    fn bind_sums(
        &self,
        setup: &mut Setup<'_>,
        param: &Param,
        accumulator: Accumulator,
    ) -> Result<Binding> {
        let given = setup.optional::<String>(&param.name)?;
        let column = given.as_ref().unwrap_or(&param.name);
        let rounding_kernel = match accumulator {
            Accumulator::OfF32 => ROUND_SUMS_KERNEL,
            Accumulator::OfF64 => ROUND_WIDE_SUMS_KERNEL,
        };
        Ok(Binding::Sums {
            output: setup
                .host()
                .output(self.output_table(), column, ScalarType::F64)?,
            element: ElementInfo::new(param.element.layout(), param.element.size_bytes()),
            rounding_kernel: setup.host().kernel(rounding_kernel, &Constants::new())?,
        })
    }

    /// To the host, an empty name is the step's own table.
    fn output_table(&self) -> &str {
        self.new_table.as_deref().unwrap_or("")
    }
}

/// The keys that the `with` of a step with this kernel may have.
pub(crate) fn kernel_keys(descriptor: &Descriptor) -> Vec<String> {
    let mut keys = Vec::new();
    for param in &descriptor.params {
        if let ElementType::Struct(layout) = &param.element
            && accumulator(param).is_none()
        {
            for field in &layout.fields {
                keys.push(field_key(param, &field.name));
            }
        } else {
            keys.push(param.name.clone());
        }
    }
    keys
}

/// The kind of exact sums that the kernel adds to in this span, if it does.
fn accumulator(param: &Param) -> Option<Accumulator> {
    Accumulator::of(&param.element).filter(|_| param.kind.writes())
}

/// Whether what was given for a uniform is its values, and not the name of a column.
fn is_list_of_numbers(setup: &Setup<'_>, given: &str) -> bool {
    !setup.has_column(given) && !given.starts_with(char::is_alphabetic)
}

fn field_key(param: &Param, field: &str) -> String {
    format!("{}.{field}", param.name)
}

/// Fills a uniform struct from one key for each of its fields.
fn bind_uniform_struct(setup: &Setup<'_>, param: &Param) -> Result<Binding> {
    let mut bytes = Vec::new();
    if let ElementType::Struct(layout) = &param.element {
        for field in &layout.fields {
            let key = field_key(param, &field.name);
            let field_bytes = read_list(setup, &key, field.ty)?;

            let given = field_bytes.len() / field.ty.size_bytes();
            let expected = field.len.unwrap_or(1);
            if given != expected {
                return Err(Error::from(KernelStepError::FieldLength {
                    key,
                    given,
                    expected,
                }));
            }
            bytes.extend(field_bytes);
        }
    }

    let element = ElementInfo::new(param.element.layout(), param.element.size_bytes());
    Ok(Binding::UniformFromParameters { element, bytes })
}

/// The value of a parameter that is one number. An integer may also be `true` or `false`.
fn read_number(setup: &Setup<'_>, param: &Param) -> Result<Scalar> {
    let Some(ty) = param.element.scalar() else {
        let parameter = param.name.clone();
        return Err(KernelStepError::NotANumber { parameter }.into());
    };

    match setup.optional::<String>(&param.name)?.as_deref() {
        Some("false") if !ty.is_float() => Ok(Scalar::from_bits(ty, 0)),
        Some("true") if !ty.is_float() => Ok(Scalar::from_bits(ty, 1)),
        _ => with_type!(ty, T => setup.required::<T>(&param.name).map(Scalar::from)),
    }
}

/// The bytes of a parameter that is a list of numbers of type `ty`.
fn read_list(setup: &Setup<'_>, key: &str, ty: ScalarType) -> Result<Vec<u8>> {
    with_type!(ty, T => {
        let numbers: Vec<T> = setup.required(key)?;
        Ok(bytemuck::cast_slice(&numbers).to_vec())
    })
}
