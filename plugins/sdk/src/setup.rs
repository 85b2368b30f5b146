//! Preparing a stage: its parameters, the columns that it reads and adds, and its kernels.

use std::marker::PhantomData;

use septum_core::{Constants, Number, Result, ScalarType, bail};

use crate::host::SetupHost;
use crate::{FromParameter, parameters};

/// What a stage is prepared from. It has no device and no data, so a workflow is checked before any work starts.
///
/// A column is named `NAME` in the step's own table, or `TABLE.NAME` in another. Letter case does not count.
pub struct Setup<'a>(&'a mut dyn SetupHost);

/// A column that a stage reads. [`Context::input`](crate::Context::input) gives its values.
#[derive(Debug, Clone, Copy)]
pub struct Input<T>(pub(crate) u32, PhantomData<fn() -> T>);

/// A column that a stage adds. [`Context::output`](crate::Context::output) takes its values.
#[derive(Debug, Clone, Copy)]
pub struct Output<T>(pub(crate) u32, PhantomData<fn(T)>);

/// A kernel that a stage launches.
#[derive(Debug, Clone, Copy)]
pub struct KernelRef(pub(crate) u32);

impl<'a> Setup<'a> {
    /// A setup that `host` answers.
    #[doc(hidden)]
    pub fn new(host: &'a mut dyn SetupHost) -> Self {
        Self(host)
    }

    /// The interface below, for code that learns its types at run time.
    #[doc(hidden)]
    pub fn host(&mut self) -> &mut dyn SetupHost {
        self.0
    }

    /// A parameter, if it was given.
    pub fn optional<T: FromParameter>(&self, name: &str) -> Result<Option<T>> {
        self.0
            .parameter(name)
            .map(|text| parameters::parse(name, &text))
            .transpose()
    }

    /// A parameter that must be given.
    pub fn required<T: FromParameter>(&self, name: &str) -> Result<T> {
        match self.optional(name)? {
            Some(value) => Ok(value),
            None => bail!(
                InvalidArgument,
                "parameter `{name}` has no value; it must be {}",
                T::expected()
            ),
        }
    }

    /// Whether there is such a column.
    pub fn has_column(&self, name: &str) -> bool {
        self.0.column(name).is_some()
    }

    /// The type that a column has, if it is there and is known to be plain numbers. A text file leaves that open.
    pub fn column_type(&self, name: &str) -> Option<ScalarType> {
        self.0.column(name).flatten()
    }

    /// Asks for a column. One of another type is converted.
    pub fn input<T: Number>(&mut self, name: &str) -> Result<Input<T>> {
        Ok(Input(self.0.input(name, T::TYPE)?, PhantomData))
    }

    /// Promises a new column of the step's table.
    pub fn output<T: Number>(&mut self, name: &str) -> Result<Output<T>> {
        self.output_in("", name)
    }

    /// Promises a column of a new table, whose length the stage finds as it runs.
    pub fn output_in<T: Number>(&mut self, table: &str, name: &str) -> Result<Output<T>> {
        Ok(Output(self.0.output(table, name, T::TYPE)?, PhantomData))
    }

    /// Asks for several columns of `table`, or of the step's own if that is empty.
    pub fn inputs<T: Number, const N: usize>(
        &mut self,
        table: &str,
        names: [&str; N],
    ) -> Result<[Input<T>; N]> {
        let dot = if table.is_empty() { "" } else { "." };
        crate::all_or_error(names.map(|name| self.input(&format!("{table}{dot}{name}"))))
    }

    /// Promises several columns of a new `table`, or of the step's own if that is empty.
    pub fn outputs<T: Number, const N: usize>(
        &mut self,
        table: &str,
        names: [&str; N],
    ) -> Result<[Output<T>; N]> {
        crate::all_or_error(names.map(|name| self.output_in(table, name)))
    }

    /// Asks for the kernel `plugin.name`, which has no constants.
    pub fn kernel(&mut self, name: &str) -> Result<KernelRef> {
        self.kernel_with(name, &Constants::new())
    }

    /// Asks for the kernel `plugin.name`. Kernels of one source that get the same constants are compiled together.
    pub fn kernel_with(&mut self, name: &str, constants: &Constants) -> Result<KernelRef> {
        self.0.kernel(name, constants).map(KernelRef)
    }

    /// Adds a line to the run's summary, such as the columns that the stage chose.
    pub fn note(&mut self, text: &str) {
        self.0.note(text);
    }
}
