//! Generators of sample input, for `septum generate` and a workflow's `[sample]`.

use septum_core::lang::did_you_mean;
use septum_core::{Error, ErrorDetail, ErrorKind, Result};

use crate::{Parameters, Table};

/// A seeded maker of sample input, for [`register!`](crate::register).
#[derive(Clone, Copy)]
pub struct Generator {
    name: &'static str,
    parameters: &'static [&'static str],
    generate: fn(&Parameters, u64) -> Result<Table>,
    suggest: fn(&Parameters) -> Result<Parameters>,
}

impl Generator {
    /// `generate` as `plugin.name`. It takes some of `parameters` and a seed, and gives the same
    /// table for the same arguments.
    pub const fn new(
        name: &'static str,
        parameters: &'static [&'static str],
        generate: fn(&Parameters, u64) -> Result<Table>,
    ) -> Self {
        Self {
            name,
            parameters,
            generate,
            suggest: |_| Ok(Parameters::new()),
        }
    }

    /// The same generator, with a function from its own parameters to those of the workflow that
    /// suit the sample. One that is named like a side table is the file to give for it.
    #[must_use]
    pub const fn suggesting(self, suggest: fn(&Parameters) -> Result<Parameters>) -> Self {
        Self { suggest, ..self }
    }

    /// The workflow's parameters that suit the sample which `parameters` give. They go on top of
    /// those in the workflow's `[sample]`.
    pub fn suited_parameters(&self, parameters: &Parameters) -> Result<Parameters> {
        (self.suggest)(parameters)
    }

    /// Its name, `plugin.name`.
    pub fn name(&self) -> &'static str {
        self.name
    }

    /// Makes a sample.
    pub fn generate(&self, parameters: &Parameters, seed: u64) -> Result<Table> {
        for (name, _) in parameters.iter() {
            if !self.parameters.contains(&name) {
                return Err(Error::from(UnknownParameter {
                    generator: self.name,
                    name: name.to_owned(),
                    known: self.parameters,
                }));
            }
        }
        (self.generate)(parameters, seed)
    }
}

#[derive(Debug, thiserror::Error)]
#[error("generator `{generator}` has no parameter `{name}`{}", did_you_mean(name, *known))]
struct UnknownParameter {
    generator: &'static str,
    name: String,
    known: &'static [&'static str],
}

impl ErrorDetail for UnknownParameter {
    fn kind(&self) -> ErrorKind {
        ErrorKind::InvalidArgument
    }
}
