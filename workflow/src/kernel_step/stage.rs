//! The stage that launches a bare kernel, once its arguments are bound.

use septum_core::{ElementInfo, Grid, Result, Scalar, ScalarType};
use septum_sdk::host::{Bound, RawArgument, RawLength, RunHost, SpanId};
use septum_sdk::{Context, Setup, Stage};

use super::error::KernelStepError;
use super::row_order::RowOrder;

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
    /// For a kernel that counts its rows. `kernel` is then the second launch.
    pub row_order: Option<RowOrder>,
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
    /// Accumulators that start empty, and that `rounding_kernel` makes a column of.
    Sums {
        output: u32,
        element: ElementInfo,
        rounding_kernel: u32,
    },
    /// In which the kernel counts the rows of the new table.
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

    fn run(&self, cx: Context<'_>) -> Result<()> {
        let host = cx.host();
        let mut rows = self.rows.map_or(host.rows(), RawLength::from);
        let Some(row_order) = &self.row_order else {
            let values = self.launch(cx, self.kernel, rows, None)?;
            return self.give_outputs(host, &values, rows.capacity, rows);
        };

        rows = cx.capacity(NEW_TABLE, rows.capacity).into();
        let ledger = RowOrder::new_ledger(cx, rows.capacity)?;
        let counter = Some(ledger.id_in(host)?);
        let first_values = self.launch(cx, row_order.noting_kernel, rows, counter)?;
        self.release_outputs(host, &first_values);
        // If the rows do not fit, the host runs this stage again with a larger capacity.
        row_order.sort_ledger(cx, &ledger, NEW_TABLE)?;

        let values = self.launch(cx, self.kernel, rows, counter)?;
        let count = ledger.slice(0..1)?;
        let counted = host.length(count.id_in(host)?, Bound::Capacity { name: NEW_TABLE })?;
        self.give_outputs(host, &values, rows.capacity, counted)
    }
}

impl KernelStage {
    /// Launches `kernel` on new outputs of the length `rows`, and gives its arguments.
    fn launch(
        &self,
        cx: Context<'_>,
        kernel: u32,
        rows: RawLength,
        counter: Option<SpanId>,
    ) -> Result<Vec<RawArgument>> {
        let mut values = Vec::with_capacity(self.arguments.len());
        for argument in &self.arguments {
            values.push(argument.value(cx.host(), rows, counter)?);
        }
        let grid = Grid::items(cx.rows().max(rows.capacity));
        launch_trusted(cx.host(), kernel, grid, &values)?;
        Ok(values)
    }

    fn release_outputs(&self, host: &dyn RunHost, values: &[RawArgument]) {
        for (argument, value) in self.arguments.iter().zip(values) {
            if let Binding::Output { .. } | Binding::Sums { .. } = argument.binding
                && let RawArgument::Span(span, _) = value
            {
                host.release(*span);
            }
        }
    }

    /// The outputs have room for `capacity` rows, of which `rows` are used.
    fn give_outputs(
        &self,
        host: &dyn RunHost,
        values: &[RawArgument],
        capacity: usize,
        rows: RawLength,
    ) -> Result<()> {
        for (argument, value) in self.arguments.iter().zip(values) {
            let RawArgument::Span(span, _) = *value else {
                continue;
            };
            let (output, ty, span) = match argument.binding {
                Binding::Output { output, ty, .. } => (output, ty, span),
                Binding::Sums {
                    output,
                    rounding_kernel,
                    ..
                } => {
                    let rounded = host.scratch(&argument.name, ScalarType::F64.into(), capacity)?;
                    let spans = [span, rounded].map(|span| RawArgument::Span(span, None));
                    launch_trusted(host, rounding_kernel, Grid::items(capacity), &spans)?;
                    (output, ScalarType::F64, rounded)
                }
                _ => continue,
            };
            let column = host.view(span, ty.into(), 0, rows.capacity)?;
            host.output(output, column, rows.count)?;
        }
        Ok(())
    }
}

#[expect(unsafe_code, reason = "the kernel may be `UNCHECKED` or native")]
fn launch_trusted(
    host: &dyn RunHost,
    kernel: u32,
    grid: Grid,
    values: &[RawArgument],
) -> Result<()> {
    // SAFETY: a workflow is trusted, as `Workflow` says, to give each kernel that has no checks
    // arguments that keep it inside its spans.
    unsafe { host.launch(kernel, grid, values) }
}

impl Argument {
    /// The value for one launch, whose outputs have the length `rows`.
    fn value(
        &self,
        host: &dyn RunHost,
        rows: RawLength,
        counter: Option<SpanId>,
    ) -> Result<RawArgument> {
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
            Binding::Sums { element, .. } => {
                let span = host.scratch(&self.name, element, rows.capacity)?;
                let word_count = rows.capacity * element.size_bytes() / size_of::<u64>();
                let words = host.view(span, ScalarType::U64.into(), 0, word_count)?;
                host.fill(words, Scalar::from(0_u64))?;
                host.release(words);
                RawArgument::Span(span, rows.count)
            }
            Binding::Counter => whole(counter.expect("a step with a counter has a ledger")),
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
