//! The stage that adds a column with an expression's values.

use septum_sdk::{Context, Result, Setup, Stage};

use crate::error::StepError;
use crate::expression::RowKernel;
use crate::untyped::{AnyOutput, any_output};

pub(crate) struct Derive {
    kernel: RowKernel,
    column: Box<dyn AnyOutput>,
}

impl Stage for Derive {
    fn prepare(setup: &mut Setup<'_>) -> Result<Self> {
        let name: String = setup.required("name")?;
        if name.is_empty() {
            return Err(StepError::NoColumn { parameter: "name" }.into());
        }
        setup.replayable();

        let kernel = RowKernel::of_values(setup, "value")?;
        Ok(Self {
            column: any_output(setup, &name, kernel.ty)?,
            kernel,
        })
    }

    fn run(&self, cx: Context<'_>) -> Result<()> {
        self.column
            .make(cx, &|values| self.kernel.launch(cx, values))
    }
}
