//! A kernel's `printf`: the log that a launch writes, and its way to standard error.
//!
//! [`septum_lang::abi`] describes the log.

use std::ffi::{CString, c_int, c_longlong};
use std::io::Write;
use std::sync::Arc;

use septum_lang::abi::{MAX_PRINTED_LINES, PRINT_LINE_WORDS, PRINT_LOG_WORDS};
use septum_lang::{CodeInfo, PrintFormat, PrintPiece};

use super::handle::KernelInner;
use crate::backend::Command;
use crate::device::Action;
use crate::order::{Access, AccessMode};
use crate::{Buffer, HostBuffer, Result, Stream};

const LOG_NAME: &str = "printf log";
/// What one conversion gives is cut to this. Any `f64` fits with `%f`.
const MAX_CONVERSION_BYTES: usize = 1024;

/// The log of one launch.
pub(crate) struct PrintLog {
    pub(super) on_device: Buffer<u64>,
    on_host: HostBuffer<u64>,
    kernel: &'static str,
    info: Arc<CodeInfo>,
    /// `debug.printf`
    is_shown: bool,
}

impl PrintLog {
    #[cold]
    pub(super) fn new(stream: &Stream, kernel: &KernelInner) -> Result<Self> {
        let device = stream.device();
        Ok(Self {
            on_device: stream.alloc(LOG_NAME, PRINT_LOG_WORDS)?,
            on_host: device.host_buffer(LOG_NAME, PRINT_LOG_WORDS)?,
            kernel: kernel.name.as_str(),
            info: kernel.loaded.info.clone(),
            is_shown: device.options().debug.printf,
        })
    }

    /// The launch must have these, since they keep the memory until the log is printed.
    pub(super) fn accesses(&self) -> impl Iterator<Item = Access> {
        let views = [&self.on_device.view, &self.on_host.view];
        views
            .into_iter()
            .filter_map(|view| view.access(AccessMode::Write))
    }

    /// What comes before the launch.
    pub fn clear(&self) -> Action {
        Action::Submit(Command::Fill {
            to: self.on_device.view.region(),
            size_bytes: size_of::<u64>(),
            bits: 0,
            width_bytes: size_of::<u64>(),
        })
    }

    /// What comes after the launch.
    pub fn print(&self) -> Vec<Action> {
        if !self.is_shown {
            return Vec::new();
        }
        let download = Command::Copy {
            from: self.on_device.view.region(),
            to: self.on_host.view.region(),
            size_bytes: self.on_host.view.size_bytes(),
        };

        let address = self.on_host.host_address();
        let kernel = self.kernel;
        let info = self.info.clone();
        let print = move || {
            // SAFETY: this call is a part of the launch, whose accesses keep the memory allocated
            // and everything else away from it.
            let log = unsafe { std::slice::from_raw_parts(address as *const u64, PRINT_LOG_WORDS) };
            // There is nowhere left to report that this failed.
            let _ = std::io::stderr().write_all(&format_log(kernel, &info.prints, log));
        };
        vec![Action::Submit(download), Action::Call(Box::new(print))]
    }
}

/// The lines of a log in the order of their items, and then how many it had no room for.
fn format_log(kernel: &str, formats: &[PrintFormat], log: &[u64]) -> Vec<u8> {
    let tried = log[0] as u32 as usize;
    let kept = tried.min(MAX_PRINTED_LINES);
    let mut lines: Vec<&[u64]> = log.chunks(PRINT_LINE_WORDS).skip(1).take(kept).collect();
    // The sort is stable, so the lines of one item keep their order.
    lines.sort_by_key(|line| line[0] >> u32::BITS);

    let mut text = Vec::new();
    for line in lines {
        if let Some(format) = formats.get(line[0] as u32 as usize) {
            format_line(format, &line[1..], &mut text);
        }
    }
    if text.last().is_some_and(|&last| last != b'\n') {
        text.push(b'\n');
    }
    if tried > kept {
        let dropped = tried - kept;
        let note = format!(
            "kernel `{kernel}` printed {dropped} more, which were dropped: a launch keeps \
             {MAX_PRINTED_LINES} lines\n"
        );
        text.extend(note.bytes());
    }
    text
}

fn format_line(format: &PrintFormat, arguments: &[u64], text: &mut Vec<u8>) {
    let mut arguments = arguments.iter().copied();
    let mut next = || arguments.next().unwrap_or(0);
    for piece in &format.pieces {
        match piece {
            PrintPiece::Text(literal) => text.extend(literal.bytes()),
            PrintPiece::Integer { spec } => convert(spec, Value::Integer(next() as _), text),
            PrintPiece::Char { spec } => convert(spec, Value::Char(next() as _), text),
            PrintPiece::Float { spec } => {
                // The sign of a NaN differs between devices.
                let value = f64::from_bits(next());
                let value = if value.is_nan() { value.abs() } else { value };
                convert(spec, Value::Float(value), text);
            }
        }
    }
}

enum Value {
    Integer(c_longlong),
    Char(c_int),
    Float(f64),
}

/// Appends what C makes of `value` under `spec`, which is that of its [`PrintPiece`].
fn convert(spec: &str, value: Value, text: &mut Vec<u8>) {
    let spec = CString::new(spec).unwrap_or_default();
    let mut bytes = [0_u8; MAX_CONVERSION_BYTES];
    let start = bytes.as_mut_ptr().cast();
    // SAFETY: the buffer has this size. The compiler made `spec` as one conversion for this type,
    // and the backend vouches that the formats are the compiler's.
    let len = unsafe {
        match value {
            Value::Integer(value) => libc::snprintf(start, bytes.len(), spec.as_ptr(), value),
            Value::Char(value) => libc::snprintf(start, bytes.len(), spec.as_ptr(), value),
            Value::Float(value) => libc::snprintf(start, bytes.len(), spec.as_ptr(), value),
        }
    };
    // The last byte of a full buffer is its NUL.
    let len = usize::try_from(len).unwrap_or(0).min(bytes.len() - 1);
    text.extend(&bytes[..len]);
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lines_are_formatted_as_in_c_and_sorted_by_their_items() {
        let pieces = vec![
            PrintPiece::Integer {
                spec: "%-3lld".into(),
            },
            PrintPiece::Char { spec: "%c".into() },
            PrintPiece::Float {
                spec: "%6.2f".into(),
            },
            PrintPiece::Text("%\n".into()),
        ];
        let lines = [
            [7 << 32, -1_i64 as u64, b'a'.into(), 0.5_f64.to_bits()],
            [2 << 32, 2, b'b'.into(), (-f64::NAN).to_bits()],
            [7 << 32, 3, b'c'.into(), (-8_f64).to_bits()],
        ];
        let mut log = vec![0; PRINT_LOG_WORDS];
        log[0] = lines.len() as u64;
        for (slot, line) in log.chunks_mut(PRINT_LINE_WORDS).skip(1).zip(lines) {
            slot[..line.len()].copy_from_slice(&line);
        }

        let text = format_log("k", &[PrintFormat { pieces }], &log);
        assert_eq!(text, b"2  b   nan%\n-1 a  0.50%\n3  c -8.00%\n");
    }
}
