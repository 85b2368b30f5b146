//! A parsed workflow file with its text, which lets an error point at a line or a step.

use std::path::PathBuf;

use septum_config::TextFile;
use septum_core::{Error, ErrorDetail, Result};
use septum_sdk::{FromParameter, Parameters};

use super::error::{ArgumentError, DefinitionError};
use crate::definition::{Definition, Located, Value};

pub(crate) struct Document {
    pub file: TextFile,
    pub definition: Definition,
    pub origin: DocumentOrigin,
}

/// Where a workflow's text comes from.
#[derive(Clone, PartialEq, Eq)]
pub(crate) enum DocumentOrigin {
    /// A plugin has it. Users cannot fix its lines, so errors do not name them.
    Builtin,
    File(PathBuf),
    /// The program has passed it as a string.
    Memory,
}

impl Document {
    pub fn name(&self) -> &str {
        self.file.name()
    }

    pub fn is_builtin(&self) -> bool {
        self.origin == DocumentOrigin::Builtin
    }

    /// Whether a step or an output with this `when` takes part in a run.
    pub fn is_enabled(
        &self,
        when: Option<&Located<Value>>,
        parameters: &Parameters,
    ) -> Result<bool> {
        let Some(when) = when else {
            return Ok(true);
        };
        // A parameter that is not set counts as `false`.
        let Some(value) = when.resolve(parameters) else {
            return Ok(false);
        };

        bool::from_parameter(value.trim()).ok_or_else(|| {
            let name = when.literal().trim_start_matches('$').to_owned();
            self.at_line(when.offset(), ArgumentError::NotBoolean { name, value })
        })
    }

    /// Puts the file and the line of the byte at `offset` before an error.
    pub fn at_line(&self, offset: usize, error: impl Into<Error>) -> Error {
        let error = error.into();
        if self.is_builtin() {
            return error;
        }
        error.context(self.file.place(offset))
    }

    /// Puts the file, the line and the `name` of the step at `index` before an error.
    pub fn in_step(&self, index: usize, name: &str, error: Error) -> Error {
        if self.is_builtin() {
            return error;
        }
        let error = error.context(format_args!("step `{name}`"));
        self.at_line(self.definition.steps[index].offset(), error)
    }

    /// An error in what is written at `offset`. It names the line even of a built-in workflow, and
    /// points out characters there that were pasted from a word processor.
    pub(super) fn invalid_at(&self, offset: usize, error: DefinitionError) -> Error {
        self.file.error(error.kind(), Some(offset), error)
    }
}

/// A table's name becomes part of a file's name, so it has no special characters.
pub(crate) fn check_table_name(name: &str) -> Result<(), DefinitionError> {
    let is_allowed = |c: char| c.is_alphanumeric() || matches!(c, '_' | '-');
    if name.is_empty() || !name.chars().all(is_allowed) {
        return Err(DefinitionError::InvalidTableName {
            name: name.to_owned(),
        });
    }
    Ok(())
}
