//! The interpreter as tests use it: kernels by name, and faults by line.

use super::{Argument, Stop};
use crate::compile::Reader;
use crate::diagnostic::{LineMark, locate};
use crate::files::Files;
use crate::ir::Module;
use crate::{Error, FaultKind, Source, Target};

/// The kernels of a source, as the checker has made them. What they give defines the language.
pub struct Interpreter {
    module: Module,
    source: Source,
    line_marks: Vec<LineMark>,
}

/// Why an interpreted launch has failed.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Stopped {
    /// A check has failed.
    Fault {
        /// Where, from 1.
        line: u32,
        /// What was wrong.
        kind: FaultKind,
        /// The lowest item that failed.
        item: u32,
        /// The index, if the check was of an array.
        index: i64,
        /// The length of that array.
        length: u32,
    },
    /// The kernel has raised an error that it declares.
    Fail {
        /// Its position among those.
        error: usize,
        /// The lowest index that it was raised with.
        index: u32,
    },
}

impl Interpreter {
    pub(crate) fn new(source: &Source) -> Result<Self, Error> {
        let files = Files::new(source.name(), source.text());
        let mut reader = Reader::new(&files, Target::Cpu, 1, "");
        let checked = reader
            .preprocessor
            .run()
            .and_then(|tokens| reader.check(tokens));
        let (module, _warnings) = checked.map_err(|error| reader.draw(&error))?;
        Ok(Self {
            module,
            source: source.clone(),
            line_marks: reader.preprocessor.line_marks,
        })
    }

    /// Runs a kernel on `arguments`, which are one for each parameter, constants too.
    ///
    /// # Panics
    ///
    /// If there is no such kernel, or the arguments do not fit it.
    pub fn run(
        &self,
        kernel: &str,
        arguments: &mut [Argument],
        block_size: u32,
    ) -> Option<Stopped> {
        let mut kernels = self.module.kernels.iter();
        let kernel = kernels
            .find(|own| own.descriptor.name == kernel)
            .expect("the source has the kernel");
        Some(
            match super::run(&self.module, kernel, arguments, block_size).err()? {
                Stop::Fail { error, index } => Stopped::Fail { error, index },
                Stop::Fault {
                    kind,
                    span,
                    item,
                    index,
                    length,
                } => {
                    let files = Files::new(self.source.name(), self.source.text());
                    let line =
                        locate(&files, &self.line_marks, span).map_or(0, |location| location.line);
                    Stopped::Fault {
                        line,
                        kind,
                        item,
                        index,
                        length,
                    }
                }
            },
        )
    }
}
