//! Checks on the device that what one step made is finite, before a stage that needs it so.
//!
//! Columns that pass through the host are checked there instead.

use septum_core::{Error, ErrorDetail, ErrorKind, Number, Result, ScalarType};
use septum_primitives::Finite;
use septum_sdk::{Context, Input, Numeric, Setup, Stage};

/// A column of floats that an earlier step made, and that stays on the device.
pub(super) struct UncheckedColumn {
    /// As the stage asked for it.
    pub name: String,
    pub ty: ScalarType,
    /// The name of the step that made it.
    pub producer: String,
}

/// `stage`, with a check of `columns` before each of its runs.
pub(super) fn with_check(
    stage: Box<dyn Stage>,
    columns: Vec<UncheckedColumn>,
    setup: &mut Setup<'_>,
) -> Result<Box<dyn Stage>> {
    if columns.is_empty() {
        return Ok(stage);
    }

    let mut checks = Vec::new();
    for column in columns {
        let input = match column.ty {
            ScalarType::F64 => FloatInput::F64(setup.input(&column.name)?),
            _ => FloatInput::F32(setup.input(&column.name)?),
        };
        checks.push(ColumnCheck { column, input });
    }
    Ok(Box::new(CheckedStage {
        stage,
        checks,
        finite: Finite::new(setup)?,
    }))
}

/// A stage, behind the checks of its columns.
struct CheckedStage {
    stage: Box<dyn Stage>,
    checks: Vec<ColumnCheck>,
    finite: Finite,
}

struct ColumnCheck {
    column: UncheckedColumn,
    input: FloatInput,
}

enum FloatInput {
    F32(Input<f32>),
    F64(Input<f64>),
}

impl Stage for CheckedStage {
    fn prepare(_: &mut Setup<'_>) -> Result<Self> {
        Err(FiniteCheckError::PreparedWithoutStage.into())
    }

    fn run(&self, cx: Context<'_>) -> Result<()> {
        for check in &self.checks {
            match check.input {
                FloatInput::F32(input) => self.check(cx, &check.column, input)?,
                FloatInput::F64(input) => self.check(cx, &check.column, input)?,
            }
        }
        self.stage.run(cx)
    }
}

impl CheckedStage {
    fn check<T: Number + Numeric>(
        &self,
        cx: Context<'_>,
        column: &UncheckedColumn,
        input: Input<T>,
    ) -> Result<()> {
        let values = cx.input(input)?;
        let Some(row) = self.finite.first_other(cx, &values)? else {
            return Ok(());
        };

        let value = values.slice(row..row + 1)?.read()?[0];
        Err(Error::from(FiniteCheckError::NotFinite {
            column: column.name.clone(),
            step: column.producer.clone(),
            row,
            value: value.to_cell().to_string(),
        }))
    }
}

#[derive(Debug, thiserror::Error)]
enum FiniteCheckError {
    #[error(
        "column `{column}` from step `{step}`: row {}: `{value}` is not a finite number",
        row + 1
    )]
    NotFinite {
        column: String,
        step: String,
        /// From 0.
        row: usize,
        value: String,
    },
    #[error("a check is prepared with its stage")]
    PreparedWithoutStage,
}

impl ErrorDetail for FiniteCheckError {
    fn kind(&self) -> ErrorKind {
        match self {
            Self::NotFinite { .. } => ErrorKind::InvalidInput,
            Self::PreparedWithoutStage => ErrorKind::InvalidArgument,
        }
    }
}
