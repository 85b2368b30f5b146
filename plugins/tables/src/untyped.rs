//! Columns whose types a step learns only when it is prepared.

use septum_sdk::{
    Argument, Context, Input, Number, Output, Result, ScalarType, Setup, Span, TextKind, with_type,
};

use crate::own_rows::RowCheck;

/// The type that holds a column's values as they are. For text that is `f64`, unless its integers are too long.
pub(crate) fn own_type(setup: &Setup<'_>, column: &str) -> ScalarType {
    let known = setup
        .column_type(column)
        .filter(|_| setup.text_kind(column) != Some(TextKind::Numbers));
    known.unwrap_or(ScalarType::F64)
}

pub(crate) trait AnySpan {
    fn argument(&self) -> Argument<'_>;
}

impl<T> AnySpan for Span<'_, T> {
    fn argument(&self) -> Argument<'_> {
        self.into()
    }
}

pub(crate) trait AnyInput: Send + Sync {
    fn span<'a>(&self, cx: Context<'a>) -> Result<Box<dyn AnySpan + 'a>>;
}

struct CheckedInput<T> {
    input: Input<T>,
    rows: RowCheck,
}

impl<T: Number> AnyInput for CheckedInput<T> {
    fn span<'a>(&self, cx: Context<'a>) -> Result<Box<dyn AnySpan + 'a>> {
        let span = cx.input(self.input)?;
        self.rows.check(cx, span.length())?;
        Ok(Box::new(span))
    }
}

/// A column that must have a value for each of the step's rows.
pub(crate) fn any_input(
    setup: &mut Setup<'_>,
    name: &str,
    ty: ScalarType,
) -> Result<Box<dyn AnyInput>> {
    let rows = RowCheck::new(setup, name);
    with_type!(ty, T => Ok(Box::new(CheckedInput { input: setup.input::<T>(name)?, rows })))
}

pub(crate) trait AnyOutput: Send + Sync {
    /// Hands over a new column of the step's table, which `write` fills.
    fn make(&self, cx: Context<'_>, write: &dyn Fn(Argument<'_>) -> Result<()>) -> Result<()>;
}

impl<T: Number> AnyOutput for Output<T> {
    fn make(&self, cx: Context<'_>, write: &dyn Fn(Argument<'_>) -> Result<()>) -> Result<()> {
        let values = cx.scratch::<T>("derived values", cx.length())?;
        write(Argument::from(&values))?;
        cx.output(*self, &values)
    }
}

pub(crate) fn any_output(
    setup: &mut Setup<'_>,
    name: &str,
    ty: ScalarType,
) -> Result<Box<dyn AnyOutput>> {
    with_type!(ty, T => Ok(Box::new(setup.output::<T>(name)?)))
}
