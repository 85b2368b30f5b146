//! The stage that launches a bare kernel, once its arguments are bound.

use septum_core::{ElementInfo, Grid, Result, Scalar, ScalarType};
use septum_sdk::host::{Bound, RawArgument, RawLength, RunHost, SpanId};
use septum_sdk::{Context, Setup, Stage};

use super::error::KernelStepError;

/// The name under which the capacity of a counted table grows, and which messages call it.
const NEW_TABLE: &str = "the new table";

pub(super) struct KernelStage {
    /// The number that the host knows the kernel by.
    pub kernel: u32,
    /// In the kernel's order.
    pub arguments: Vec<Argument>,
    /// The length of the outputs, if it is not that of the step's table. With a counter it is only
    /// the first guess.
    pub rows: Option<usize>,
}

pub(super) struct Argument {
    pub name: String,
    pub binding: Binding,
}

/// Where an argument's value comes from. `input` and `output` are the numbers that the host knows
/// the step's columns by.
pub(super) enum Binding {
    Number(Scalar),
    Input {
        input: u32,
    },
    UniformFromColumn {
        input: u32,
        ty: ScalarType,
    },
    UniformFromParameters {
        element: ElementInfo,
        bytes: Vec<u8>,
    },
    Output {
        output: u32,
        ty: ScalarType,
        initial: InitialValues,
    },
    /// One `u32`, in which the kernel counts the rows of the new table.
    Counter,
}

/// What an output holds when the kernel starts.
#[derive(Clone, Copy)]
pub(super) enum InitialValues {
    /// Whatever the memory held, which only a check of the kernel wants.
    Uninitialized,
    Zeros,
    CopyOf {
        input: u32,
    },
}

impl Stage for KernelStage {
    fn prepare(_: &mut Setup<'_>) -> Result<Self> {
        Err(KernelStepError::PreparedWithoutStep.into())
    }

    #[expect(unsafe_code, reason = "the kernel may be `UNCHECKED` or native")]
    fn run(&self, cx: Context<'_>) -> Result<()> {
        let host = cx.host();
        let counter_index = self
            .arguments
            .iter()
            .position(|argument| matches!(argument.binding, Binding::Counter));

        let mut rows = self.rows.map_or(host.rows(), RawLength::from);
        if counter_index.is_some() {
            rows = cx.capacity(NEW_TABLE, rows.capacity).into();
        }

        let mut values = Vec::with_capacity(self.arguments.len());
        for argument in &self.arguments {
            values.push(argument.value(host, rows)?);
        }
        let grid = Grid::items(cx.rows().max(rows.capacity));
        // SAFETY: a workflow is trusted, as `Workflow` says, to give each kernel that has no
        // checks arguments that keep it inside its spans.
        unsafe { host.launch(self.kernel, grid, &values) }?;

        if let Some(index) = counter_index
            && let RawArgument::Span(counter, _) = values[index]
        {
            // If the rows did not fit, the host runs this stage again with a larger capacity.
            rows = host.length(counter, Bound::Capacity { name: NEW_TABLE })?;
        }

        for (argument, value) in self.arguments.iter().zip(values) {
            if let Binding::Output { output, ty, .. } = argument.binding
                && let RawArgument::Span(span, _) = value
            {
                let column = host.view(span, ty.into(), 0, rows.capacity)?;
                host.output(output, column, rows.count)?;
            }
        }
        Ok(())
    }
}

impl Argument {
    /// The value for one launch, whose outputs have the length `rows`.
    fn value(&self, host: &dyn RunHost, rows: RawLength) -> Result<RawArgument> {
        let whole = |span| RawArgument::Span(span, None);
        Ok(match self.binding {
            Binding::Number(number) => RawArgument::Number(number),
            Binding::Input { input } => {
                let (column, length) = host.input(input)?;
                RawArgument::Span(column, length.count)
            }
            Binding::UniformFromColumn { input, ty } => {
                let (column, length) = host.input(input)?;
                let mut bytes = vec![0; length.capacity * ty.size_bytes()];
                host.read(column, &mut bytes)?;
                whole(host.uniform(&self.name, ty.into(), &bytes)?)
            }
            Binding::UniformFromParameters { element, ref bytes } => {
                whole(host.uniform(&self.name, element, bytes)?)
            }
            Binding::Output { ty, initial, .. } => {
                let span = self.allocate(host, ty, rows, initial)?;
                RawArgument::Span(span, rows.count)
            }
            Binding::Counter => {
                whole(self.allocate(host, ScalarType::U32, 1.into(), InitialValues::Zeros)?)
            }
        })
    }

    fn allocate(
        &self,
        host: &dyn RunHost,
        ty: ScalarType,
        length: RawLength,
        initial: InitialValues,
    ) -> Result<SpanId> {
        let span = host.scratch(&self.name, ty.into(), length.capacity)?;
        match initial {
            InitialValues::Uninitialized => {}
            InitialValues::Zeros => host.fill(span, Scalar::from_bits(ty, 0))?,
            InitialValues::CopyOf { input } => {
                let (column, column_length) = host.input(input)?;
                // The copy itself compares the capacities.
                if column_length.count != length.count {
                    let parameter = self.name.clone();
                    return Err(KernelStepError::OtherLength { parameter }.into());
                }
                host.copy(column, span)?;
            }
        }
        Ok(span)
    }
}
