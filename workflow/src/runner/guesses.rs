//! Makes sure that stages pick the same columns for all inputs of a run.
//!
//! A stage may guess at a column by its name. If one input has a column `weight` and the next does
//! not, their results would differ in meaning, and nothing would show it.

use septum_core::{Error, ErrorDetail, ErrorKind, Result};

use super::context::{ReferenceGuesses, RunContext};
use super::inputs::Input;
use crate::Guess;

#[derive(Debug, thiserror::Error)]
#[error(
    "`{parameter}` would be {} here, but {} in `{reference_input}`; \
     set the parameter `{parameter}`, or run them apart",
    describe(columns),
    describe(reference_columns)
)]
struct GuessMismatch {
    parameter: String,
    columns: Vec<String>,
    reference_input: String,
    reference_columns: Vec<String>,
}

impl ErrorDetail for GuessMismatch {
    fn kind(&self) -> ErrorKind {
        ErrorKind::InvalidInput
    }
}

fn describe(columns: &[String]) -> String {
    let list = columns.join(",");
    if list.is_empty() {
        "no column".to_owned()
    } else {
        format!("`{list}`")
    }
}

/// Rejects the `guesses` for the input at `index` if they differ from those for the first valid
/// input of all shards.
pub(super) fn check(cx: &RunContext<'_>, index: usize, guesses: &[Guess]) -> Result<()> {
    if guesses.is_empty() {
        return Ok(());
    }
    let reference = cx
        .reference_guesses
        .get_or_init(|| find_reference(cx, index, guesses));
    let Some(reference) = reference else {
        return Ok(());
    };

    for guess in guesses {
        for other in &reference.guesses {
            let is_same_choice = other.step == guess.step && other.parameter == guess.parameter;
            if is_same_choice && other.columns != guess.columns {
                return Err(Error::from(GuessMismatch {
                    parameter: guess.parameter.clone(),
                    columns: guess.columns.clone(),
                    reference_input: reference.input.clone(),
                    reference_columns: other.columns.clone(),
                }));
            }
        }
    }
    Ok(())
}

/// The guesses for the first valid input. Those for the input at `known_index` are `known`.
fn find_reference(
    cx: &RunContext<'_>,
    known_index: usize,
    known: &[Guess],
) -> Option<ReferenceGuesses> {
    cx.inputs.iter().enumerate().find_map(|(index, input)| {
        let guesses = if index == known_index {
            known.to_vec()
        } else {
            guesses_if_valid(cx, input)?
        };
        Some(ReferenceGuesses {
            input: input.name(),
            guesses,
        })
    })
}

/// The guesses for an input, unless it will fail or can be read only once.
fn guesses_if_valid(cx: &RunContext<'_>, input: &Input) -> Option<Vec<Guess>> {
    if !input.can_be_read_again() {
        return None;
    }
    let source = cx.runner.open(input).ok()?;
    let (prepared, source) = cx.runner.prepare(&cx.engine, input, &source).ok()?;

    // Without `keep_going` a bad cell ends the run anyway.
    if cx.options.keep_going {
        prepared.read(&source).ok()?;
    }
    Some(prepared.guesses().to_vec())
}
