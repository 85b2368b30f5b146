//! Everything that the command prints.
//!
//! Data goes to standard output, and messages to standard error. A closed pipe never panics.

use std::fmt::Display;
use std::io::{self, Write};

use septum_core::{Error, Result, bail};
use serde::Serialize;

/// The spaces between two columns of a table.
const COLUMN_GAP: u16 = 2;

/// Prints `text` on standard output, ending in exactly one newline.
pub(super) fn data(text: impl Display) -> Result<()> {
    match write_line(text.to_string().trim_end()) {
        Ok(()) => Ok(()),
        // A reader such as `head` may close the pipe early.
        Err(cause) if cause.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        Err(cause) => bail!(Io, "cannot write to standard output: {cause}"),
    }
}

fn write_line(line: &str) -> io::Result<()> {
    let mut stdout = io::stdout().lock();
    writeln!(stdout, "{line}")?;
    stdout.flush()
}

/// Prints `value` as JSON on standard output.
pub(super) fn json(value: &impl Serialize) -> Result<()> {
    data(to_json(value)?)
}

/// Indented JSON that ends in a newline.
pub(super) fn to_json(value: &impl Serialize) -> Result<String> {
    match serde_json::to_string_pretty(value) {
        Ok(text) => Ok(text + "\n"),
        Err(cause) => bail!(Io, "cannot write JSON: {cause}"),
    }
}

/// Prints a message on standard error.
pub(super) fn note(message: impl Display) {
    // Names and cells come from users' files, and must not send escape codes to the terminal.
    let is_control_code = |c: char| c.is_control() && !matches!(c, '\n' | '\t');
    let line = format!("{message}\n").replace(is_control_code, "\u{fffd}");

    // There is nowhere left to report that this failed.
    let _ = io::stderr().write_all(line.as_bytes());
}

pub(super) fn error(error: &Error) {
    note(format_args!("error: {error}"));
}

/// Formats aligned columns under a header.
pub(super) fn table(header: &[&str], rows: impl IntoIterator<Item = Vec<String>>) -> String {
    let mut table = comfy_table::Table::new();
    table
        .load_style(comfy_table::presets::NOTHING)
        .set_header(header)
        .add_rows(rows);
    for column in table.column_iter_mut() {
        column.set_padding((0, COLUMN_GAP));
    }
    table.trim_fmt()
}

/// `1 input`, `2 inputs`.
pub(super) fn counted(count: usize, noun: &str) -> String {
    let plural = if count == 1 { "" } else { "s" };
    format!("{count} {noun}{plural}")
}
