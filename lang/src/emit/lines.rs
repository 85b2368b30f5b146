//! The lines of the function that is being written: their indentation, and their `#line` marks.

use std::fmt::Write;

use super::Emitter;
use super::names::escape;
use crate::diagnostic::{Location, Span, locate};

impl<'a> Emitter<'a> {
    /// What is in no file counts as line 0 of the main one.
    pub(super) fn locate(&self, span: Span) -> Location<'a> {
        locate(self.files, self.line_marks, span).unwrap_or(Location {
            file: self.files.main().name,
            line: 0,
        })
    }

    /// Writes a line of the current statement, so that a debugger shows the author's line for it.
    pub(super) fn line(&mut self, line: &str) {
        let location = locate(self.files, self.line_marks, self.span);
        let function = &mut self.function;
        if let Some(Location { file, line }) =
            location.filter(|_| location != function.next_location)
        {
            let _ = match function.next_location {
                Some(next) if next.file == file => {
                    writeln!(function.text, "#line {}", line.clamp(1, i32::MAX as u32))
                }
                _ => writeln!(
                    function.text,
                    "#line {} \"{}\"",
                    line.clamp(1, i32::MAX as u32),
                    escape(file)
                ),
            };
            function.next_location = location;
        }
        self.unmarked_line(line);
    }

    pub(super) fn unmarked_line(&mut self, line: &str) {
        let function = &mut self.function;
        function
            .text
            .extend(std::iter::repeat_n("    ", function.depth));
        function.text.extend([line, "\n"]);
        if let Some(next) = &mut function.next_location {
            next.line = next.line.saturating_add(1);
        }
    }

    pub(super) fn open(&mut self, head: &str) {
        match head {
            "" => self.unmarked_line("{"),
            _ => self.line(&format!("{head} {{")),
        }
        self.function.depth += 1;
    }

    pub(super) fn close(&mut self, tail: &str) {
        self.function.depth -= 1;
        self.unmarked_line(&format!("}}{tail}"));
    }
}
