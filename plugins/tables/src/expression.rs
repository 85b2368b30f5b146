//! Writes a step's expressions as source, and launches it on their columns and parameters.
//!
//! Parameters are arguments of the kernel, so a new value needs no compiler.

use std::fmt::Write;

use septum_sdk::{Argument, Context, Grid, KernelRef, Result, ScalarType, Setup};

use crate::binding::{Binding, Bound, Target, variables};
use crate::error::StepError;
use crate::untyped::{AnyInput, any_input};

const ROWS_SOURCE: &str = include_str!("../sources/rows.c");
/// A kernel has up to 36 parameters, and needs some of its own.
const MAX_OPERANDS: usize = 28;

/// The expressions of one kernel, with their operands.
#[derive(Default)]
pub(crate) struct Formulas {
    /// A helper and a macro for each.
    source: String,
    /// The end of the kernel's signature, with a comma before each item.
    signature: String,
    operands: Vec<Operand>,
}

enum Operand {
    Column(Box<dyn AnyInput>),
    Double(f64),
    Integer(i64),
    Unsigned(u64),
}

impl Formulas {
    /// Adds the expression `text` of `parameter` as the macro `name`, which has its value in `row`.
    /// Gives its type.
    pub fn add(
        &mut self,
        setup: &mut Setup<'_>,
        parameter: &'static str,
        text: &str,
        name: &str,
    ) -> Result<ScalarType> {
        let Bound {
            expression,
            bindings,
            ty,
        } = Bound::new(setup, parameter, text)?;

        let mut arguments = Vec::new();
        for binding in &bindings {
            arguments.push(self.add_operand(setup, binding)?);
        }
        let helper = format!("expression_{}", name.to_lowercase());
        self.source += &expression.function(&helper, &variables(&bindings), ty.name());
        let _ = writeln!(
            self.source,
            "#define {name} {helper}({})",
            arguments.join(", ")
        );
        Ok(ty)
    }

    /// Gives the source of the operand's value in `row`.
    fn add_operand(&mut self, setup: &mut Setup<'_>, binding: &Binding) -> Result<String> {
        let ty = binding.variable.ty;
        let name = format!("operand_{}", self.operands.len());
        let operand = match &binding.target {
            Target::Column(column) => Operand::Column(any_input(setup, column, ty)?),
            Target::Parameter(parameter) => parameter_value(setup, parameter, ty)?,
        };

        let is_column = matches!(operand, Operand::Column(_));
        self.operands.push(operand);
        if is_column {
            let _ = write!(self.signature, ", IN({ty}, {name}, LEN(rows))");
            Ok(format!("{name}[row]"))
        } else {
            let _ = write!(self.signature, ", VALUE({ty}, {name})");
            Ok(name)
        }
    }

    /// Adds a source that has the expressions, the macro `OPERANDS` and then `rest`. Gives its plugin.
    pub fn add_source(&self, setup: &mut Setup<'_>, rest: &str) -> Result<String> {
        if self.operands.len() > MAX_OPERANDS {
            let count = self.operands.len();
            let limit = MAX_OPERANDS;
            return Err(StepError::TooManyOperands { count, limit }.into());
        }
        let Self {
            source, signature, ..
        } = self;
        setup.add_source(&format!(
            "{source}#line 1 \"tables\"\n#define OPERANDS {signature}\n{rest}"
        ))
    }

    /// Queues a kernel whose signature has the span `rows`, the operands and then `others`.
    pub fn launch(
        &self,
        cx: Context<'_>,
        kernel: KernelRef,
        rows: Argument<'_>,
        others: &[Argument<'_>],
    ) -> Result<()> {
        let mut spans = Vec::new();
        for operand in &self.operands {
            if let Operand::Column(input) = operand {
                spans.push(input.span(cx)?);
            }
        }

        let mut spans = spans.iter().map(|span| span.argument());
        let mut arguments = vec![rows];
        for operand in &self.operands {
            arguments.extend(match *operand {
                Operand::Column(_) => spans.next(),
                Operand::Double(value) => Some(value.into()),
                Operand::Integer(value) => Some(value.into()),
                Operand::Unsigned(value) => Some(value.into()),
            });
        }
        arguments.extend(others);
        cx.launch_safe(kernel, Grid::items(cx.rows()), &arguments)
    }
}

/// A kernel that writes one expression's value for each row.
pub(crate) struct RowKernel {
    formulas: Formulas,
    kernel: KernelRef,
    /// That of what it writes.
    pub ty: ScalarType,
}

impl RowKernel {
    /// The kernel for the expression of `parameter`.
    pub fn of_values(setup: &mut Setup<'_>, parameter: &'static str) -> Result<Self> {
        Self::new(setup, parameter, None, "VALUE_AS_WRITTEN")
    }

    /// The same, for whether the expression holds: a `u8` of 0 or 1.
    pub fn of_truth(setup: &mut Setup<'_>, parameter: &'static str) -> Result<Self> {
        Self::new(
            setup,
            parameter,
            Some(ScalarType::U8),
            "(VALUE_AS_WRITTEN != 0)",
        )
    }

    fn new(
        setup: &mut Setup<'_>,
        parameter: &'static str,
        ty: Option<ScalarType>,
        value: &str,
    ) -> Result<Self> {
        let text: String = setup.required(parameter)?;
        let mut formulas = Formulas::default();
        let own_type = formulas.add(setup, parameter, &text, "VALUE_AS_WRITTEN")?;
        let ty = ty.unwrap_or(own_type);

        let rest = format!("#define RESULT {ty}\n#define VALUE_OF_ROW {value}\n{ROWS_SOURCE}");
        let plugin = formulas.add_source(setup, &rest)?;
        Ok(Self {
            kernel: setup.kernel(&format!("{plugin}.evaluate"))?,
            formulas,
            ty,
        })
    }

    /// `values` is as long as the step's table.
    pub fn launch(&self, cx: Context<'_>, values: Argument<'_>) -> Result<()> {
        self.formulas.launch(cx, self.kernel, values, &[])
    }
}

fn parameter_value(setup: &Setup<'_>, parameter: &str, ty: ScalarType) -> Result<Operand> {
    if ty == ScalarType::U64 {
        return Ok(Operand::Unsigned(setup.required(parameter)?));
    }
    let switch = setup.required::<bool>(parameter).ok();
    Ok(match (ty.is_float(), switch) {
        (true, Some(is_on)) => Operand::Double(is_on.into()),
        (true, None) => Operand::Double(setup.required(parameter)?),
        (false, Some(is_on)) => Operand::Integer(is_on.into()),
        (false, None) => Operand::Integer(setup.required(parameter)?),
    })
}
