//! Programs, and the two forms in which their code is stored.
//!
//! Stored code is the driver's binary. For a driver that gives no usable binaries, it is
//! [`SOURCE_MAGIC`] and then the source.

use std::ffi::CString;
use std::ptr::null_mut;

use cl3::program::{self, CL_PROGRAM_BINARIES, CL_PROGRAM_BUILD_LOG};
use septum_core::Result;
use septum_rtc::compile_error;

use crate::context::Context;
use crate::driver::{DeviceId, Owned};
use crate::error::{CallError, Check};

const SOURCE_MAGIC: &[u8] = b"septum: OpenCL source\n";

/// A source in the form of stored code.
pub(crate) fn source_as_code(source: &str) -> Vec<u8> {
    [SOURCE_MAGIC, source.as_bytes()].concat()
}

/// A program that is built for the context's device.
pub(crate) struct Program {
    pub handle: Owned,
}

impl Program {
    /// Builds stored code. A binary has to be built too, with the flags that it was compiled with.
    pub fn build(context: &Context, name: &str, code: &[u8], flags: &[String]) -> Result<Self> {
        let devices = [context.device.raw];
        let source = code.strip_prefix(SOURCE_MAGIC).map(String::from_utf8_lossy);

        let created = match &source {
            Some(source) => program::create_program_with_source(context.handle.raw, &[source]),
            // SAFETY: the device is the context's.
            None => unsafe {
                program::create_program_with_binary(context.handle.raw, &devices, &[code])
            },
        };
        let raw = created.check("create a program")?;
        // SAFETY: the program is new.
        let handle = unsafe { Owned::new(raw, program::release_program) };
        let built = Self { handle };

        let options = CString::new(flags.join(" "))
            .map_err(|_| compile_error(name, "a NUL byte is in its flags"))?;
        if let Err(code) = program::build_program(raw, &devices, &options, None, null_mut()) {
            let log = built
                .build_log(context.device)
                .unwrap_or_else(|| CallError::new("build it", code).to_string());
            let log = map_log_lines(&log, &source.unwrap_or_default());
            return Err(compile_error(name, &log));
        }
        Ok(built)
    }

    /// The driver's binary, if it gives one.
    pub fn binary(&self) -> Option<Vec<u8>> {
        let info = program::get_program_info(self.handle.raw, CL_PROGRAM_BINARIES).ok()?;
        let mut binaries: Vec<Vec<u8>> = info.into();
        binaries.pop().filter(|binary| !binary.is_empty())
    }

    /// What the compiler printed, if anything.
    fn build_log(&self, device: DeviceId) -> Option<String> {
        let info =
            program::get_program_build_info(self.handle.raw, device.raw, CL_PROGRAM_BUILD_LOG);
        let log = String::from(info.ok()?);
        if log.trim().is_empty() {
            return None;
        }
        Some(log)
    }
}

/// Makes the locations in a compiler's log those of the author's files.
///
/// NVIDIA's compiler ignores `#line`, and reports lines of the translated source as `<kernel>:N`.
fn map_log_lines(log: &str, translated: &str) -> String {
    let translated_lines: Vec<&str> = translated.lines().collect();
    let mut mapped_log = String::new();
    for message in log.lines() {
        let mapped = map_message(message, &translated_lines);
        mapped_log.push_str(mapped.as_deref().unwrap_or(message));
        mapped_log.push('\n');
    }
    mapped_log
}

/// Turns `<kernel>:N:rest` into `file:line:rest`, by the nearest `#line` directive above line `N`.
fn map_message(message: &str, translated_lines: &[&str]) -> Option<String> {
    let (number, rest) = message.strip_prefix("<kernel>:")?.split_once(':')?;
    let number: usize = number.parse().ok()?;
    let lines_above = translated_lines.get(..number.checked_sub(1)?)?;

    for (lines_between, line) in lines_above.iter().rev().enumerate() {
        if let Some(directive) = line.strip_prefix("#line ")
            && let Some((first_line, file)) = directive.split_once(' ')
        {
            let first_line: usize = first_line.parse().ok()?;
            let file = file.trim_matches('"');
            return Some(format!("{file}:{}:{rest}", first_line + lines_between));
        }
    }
    None
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_line_of_the_translated_source_becomes_the_authors() {
        let translated = "prelude;\n#line 1 \"other.h\"\nother;\n#line 3 \"k.c\"\n here;\n there;";

        for (word, authors_line) in [(" here;", 3), (" there;", 4)] {
            let index = translated.lines().position(|line| line.contains(word));
            let log = format!("<kernel>:{}:2: no", index.unwrap() + 1);
            assert_eq!(
                map_log_lines(&log, translated),
                format!("k.c:{authors_line}:2: no\n")
            );
        }
    }
}
