//! Data goes to standard output, and all else to standard error. A closed pipe is never a panic.

use std::fmt::Display;
use std::io::{self, Write};

use septum_core::{Error, ErrorKind, Result};
use serde::Serialize;

/// Standard output, which a reader such as `head` may leave early.
pub(super) struct Stdout;

impl Write for Stdout {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        unless_closed(io::stdout().write_all(bytes)).map(|()| bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        unless_closed(io::stdout().flush())
    }
}

fn unless_closed(outcome: io::Result<()>) -> io::Result<()> {
    outcome.or_else(|cause| {
        if cause.kind() == io::ErrorKind::BrokenPipe {
            Ok(())
        } else {
            Err(cause)
        }
    })
}

pub(super) fn stdout_error(cause: impl Display) -> Error {
    Error::new(
        ErrorKind::Io,
        format!("cannot write to standard output: {cause}"),
    )
}

pub(super) fn data(text: impl Display) -> Result<()> {
    writeln!(Stdout, "{}", text.to_string().trim_end())
        .and_then(|()| Stdout.flush())
        .map_err(stdout_error)
}

pub(super) fn to_json(value: &impl Serialize) -> Result<String> {
    let text = serde_json::to_string_pretty(value);
    text.map(|text| text + "\n")
        .map_err(|cause| Error::new(ErrorKind::Io, format!("cannot write JSON: {cause}")))
}

pub(super) fn json(value: &impl Serialize) -> Result<()> {
    data(to_json(value)?)
}

/// Names and cells come from users' files, and must not steer the terminal.
pub(super) fn note(line: impl Display) {
    let is_harmless = |c: char| !c.is_control() || matches!(c, '\n' | '\t');
    let line: String = line
        .to_string()
        .chars()
        .map(|c| {
            if is_harmless(c) {
                c
            } else {
                char::REPLACEMENT_CHARACTER
            }
        })
        .collect();
    // There is nowhere left to report that this failed.
    let _ = io::stderr().write_all(format!("{line}\n").as_bytes());
}

pub(super) fn error(error: &Error) {
    note(format_args!("error: {error}"));
}

/// Aligned columns under a header.
pub(super) fn table(header: &[&str], rows: impl IntoIterator<Item = Vec<String>>) -> String {
    let mut table = comfy_table::Table::new();
    table
        .load_style(comfy_table::presets::NOTHING)
        .set_header(header)
        .add_rows(rows);
    table
        .column_iter_mut()
        .for_each(|column| _ = column.set_padding((0, 2)));
    table.trim_fmt()
}

/// `1 input`, `2 inputs`.
pub(super) fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}
