//! Preparing a stage: its parameters, the columns that it reads and adds, and its kernels.

use std::marker::PhantomData;

use septum_core::{Constants, Error, Number, Result, ScalarType};

use crate::host::SetupHost;
use crate::parameters::{self, ParameterError};
use crate::{FromParameter, Need, table};

/// What a stage is prepared from. It has no device and no data, so a workflow is checked before any
/// work starts.
///
/// A column is named `NAME` in the step's own table, or `TABLE.NAME` in another. An exact spelling
/// wins, and otherwise letter case does not count.
pub struct Setup<'a> {
    host: &'a mut dyn SetupHost,
}

/// A column that a stage reads. [`Context::input`](crate::Context::input) gives its values.
#[derive(Debug, Clone, Copy)]
pub struct Input<T> {
    pub(crate) index: u32,
    marker: PhantomData<fn() -> T>,
}

/// A column that a stage adds. [`Context::output`](crate::Context::output) takes its values.
#[derive(Debug, Clone, Copy)]
pub struct Output<T> {
    pub(crate) index: u32,
    marker: PhantomData<fn(T)>,
}

/// A column of integers that identify something. [`Context::key`](crate::Context::key) gives its
/// values.
#[derive(Debug, Clone, Copy)]
pub struct Key {
    pub(crate) input: u32,
    ty: ScalarType,
}

impl Key {
    /// Whether the bits of its values stand for `u64`s, and not for `i64`s.
    pub fn is_unsigned(self) -> bool {
        self.ty == ScalarType::U64
    }

    /// The number that a value's bits stand for.
    pub fn value(self, bits: i64) -> i128 {
        if self.is_unsigned() {
            bits.cast_unsigned().into()
        } else {
            bits.into()
        }
    }
}

/// A column that a stage fills with values of a [`Key`].
/// [`Context::key_output`](crate::Context::key_output) takes them.
#[derive(Debug, Clone, Copy)]
pub struct KeyOutput {
    pub(crate) output: u32,
    pub(crate) key: Key,
}

/// A kernel that a stage launches.
#[derive(Debug, Clone, Copy)]
pub struct KernelRef {
    pub(crate) number: u32,
}

impl<'a> Setup<'a> {
    /// A setup that `host` answers.
    pub fn new(host: &'a mut dyn SetupHost) -> Self {
        Self { host }
    }

    /// The untyped interface below, for a stage that learns its types at run time.
    pub fn host(&mut self) -> &mut dyn SetupHost {
        self.host
    }

    /// A parameter, if it was given.
    pub fn optional<T: FromParameter>(&self, name: &str) -> Result<Option<T>> {
        self.host
            .parameter(name)
            .map(|text| parameters::parse(name, &text))
            .transpose()
    }

    /// A parameter that must be given.
    pub fn required<T: FromParameter>(&self, name: &str) -> Result<T> {
        self.optional(name)?.ok_or_else(|| {
            Error::from(ParameterError::Missing {
                name: name.to_owned(),
                expected: T::expected(),
            })
        })
    }

    /// Whether there is such a column.
    pub fn has_column(&self, name: &str) -> bool {
        self.host.column(name).is_some()
    }

    /// The type that a column has, if it is there and is known to be plain numbers. A text file
    /// leaves that open.
    pub fn column_type(&self, name: &str) -> Option<ScalarType> {
        self.host.column(name).flatten()
    }

    /// What the column holds if it is text, which gives numbers of whichever type is asked for.
    ///
    /// [`Setup::column_type`] may still say that one input has only integers there. A result should not
    /// depend on that, since it is a matter of spelling.
    pub fn text_kind(&self, name: &str) -> Option<TextKind> {
        self.host.text_kind(name)
    }

    /// The names of the columns in the step's table.
    pub fn column_names(&self) -> Vec<String> {
        self.host.column_names()
    }

    /// An error that has `message`, and then lists the columns in the step's table.
    pub fn missing_column(&self, message: &str) -> Error {
        table::listing_columns(message, self.column_names().iter().map(String::as_str))
    }

    /// Asks for a column. One of another type is converted. Floats may be infinite or NaN.
    pub fn input<T: Number>(&mut self, name: &str) -> Result<Input<T>> {
        Ok(Input {
            index: self.host.input(name, Need::Numbers(T::TYPE))?,
            marker: PhantomData,
        })
    }

    /// Asks for a column of finite values. An infinity or a NaN is an error before the stage runs.
    pub fn finite_input<T: Number>(&mut self, name: &str) -> Result<Input<T>> {
        Ok(Input {
            index: self.host.input(name, Need::Finite(T::TYPE))?,
            marker: PhantomData,
        })
    }

    /// Asks for a column of integers of any width and sign, such as events or cell ids.
    pub fn key(&mut self, name: &str) -> Result<Key> {
        Ok(Key {
            input: self.host.input(name, Need::Key)?,
            ty: Need::Key.type_for(self.column_type(name)),
        })
    }

    /// Promises a column for values of `key`: of a new `table`, or of the step's own if that is
    /// empty.
    pub fn key_output_in(&mut self, table: &str, name: &str, key: Key) -> Result<KeyOutput> {
        let output = self.host.output(table, name, key.ty)?;
        Ok(KeyOutput { output, key })
    }

    /// Says that `parameter` was not given, and that the stage picked the columns `chosen`, perhaps
    /// none, by their names.
    ///
    /// The guess must be plain. It is an error if the step leaves a column unread whose name
    /// `resembles` what the parameter is for, or if the inputs of one run lead to different
    /// guesses.
    pub fn guess(
        &mut self,
        parameter: &str,
        chosen: &[String],
        resembles: impl Fn(&str) -> bool,
    ) -> Result<()> {
        let mut rivals = self.column_names();
        rivals.retain(|name| resembles(name));
        self.host.guess(parameter, chosen, &rivals)
    }

    /// Promises a new column of the step's table.
    pub fn output<T: Number>(&mut self, name: &str) -> Result<Output<T>> {
        self.output_in("", name)
    }

    /// Promises a column of a new table, whose length the stage finds as it runs.
    pub fn output_in<T: Number>(&mut self, table: &str, name: &str) -> Result<Output<T>> {
        Ok(Output {
            index: self.host.output(table, name, T::TYPE)?,
            marker: PhantomData,
        })
    }

    /// Asks for several columns of `table`, or of the step's own if that is empty.
    pub fn inputs<T: Number, const N: usize>(
        &mut self,
        table: &str,
        names: [&str; N],
    ) -> Result<[Input<T>; N]> {
        let dot = if table.is_empty() { "" } else { "." };
        try_map(names, |name| self.input(&format!("{table}{dot}{name}")))
    }

    /// Promises several columns of a new `table`, or of the step's own if that is empty.
    pub fn outputs<T: Number, const N: usize>(
        &mut self,
        table: &str,
        names: [&str; N],
    ) -> Result<[Output<T>; N]> {
        try_map(names, |name| self.output_in(table, name))
    }

    /// Promises a selection: the numbers of some rows of the step's table, in any order.
    ///
    /// They become the table `into`, or take the place of the step's own if that is empty. All columns
    /// follow, and the engine gathers those that are used.
    pub fn select_rows(&mut self, into: &str) -> Result<Output<u32>> {
        Ok(Output {
            index: self.host.select_rows(into)?,
            marker: PhantomData,
        })
    }

    /// Declares that a table which the stage has promised holds totals, in the order of the columns
    /// `keys`. When the outputs of several inputs are merged, its rows with equal keys are added.
    pub fn aggregate(&mut self, table: &str, keys: &[String]) -> Result<()> {
        self.host.aggregate(table, keys)
    }

    /// If outputs are merged, promises what a column of `f64` in an [aggregate](Setup::aggregate) was
    /// rounded from: for each row, equally many terms whose exact sum is the total.
    pub fn sum_terms(&mut self, table: &str, column: &str) -> Result<Option<Output<f64>>> {
        let index = self.host.sum_terms(table, column)?;
        Ok(index.map(|index| Output {
            index,
            marker: PhantomData,
        }))
    }

    /// Adds a kernel source that the stage has written for this step. Gives the `plugin` that its
    /// kernels are asked for with.
    pub fn add_source(&mut self, text: &str) -> Result<String> {
        self.host.add_source(text)
    }

    /// Asks for the kernel `plugin.name`, which has no constants.
    pub fn kernel(&mut self, name: &str) -> Result<KernelRef> {
        self.kernel_with(name, &Constants::new())
    }

    /// Asks for the kernel `plugin.name`. Kernels of one source that get the same constants are
    /// compiled together.
    pub fn kernel_with(&mut self, name: &str, constants: &Constants) -> Result<KernelRef> {
        Ok(KernelRef {
            number: self.host.kernel(name, constants)?,
        })
    }

    /// Adds a line to the run's summary, such as the columns that the stage chose.
    pub fn note(&mut self, text: &str) {
        self.host.note(text);
    }

    /// Declares that the stage's commands depend on capacities alone, and never on the data.
    ///
    /// The engine may then record them once, and replay them for later inputs of about that size
    /// without calling [`Stage::run`](crate::Stage::run). The stage takes sizes from
    /// [`Length`](crate::Length)s, and its kernels from `LEN`.
    pub fn replayable(&mut self) {
        self.host.replayable();
    }
}

/// Like `array::map`, for a function that can fail.
pub(crate) fn try_map<T, U, const N: usize>(
    items: [T; N],
    function: impl FnMut(T) -> Result<U>,
) -> Result<[U; N]> {
    let mapped = items
        .into_iter()
        .map(function)
        .collect::<Result<Vec<U>>>()?;
    Ok(mapped
        .try_into()
        .unwrap_or_else(|_| unreachable!("collecting keeps the length")))
}

/// What is known of a column of text. The numbers are those of `text_kind` in C.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum TextKind {
    /// It may have any numbers.
    Numbers = 1,
    /// It has been asked for as `f64`, which would round some of its integers.
    LongIntegers = 2,
}
