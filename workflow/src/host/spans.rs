//! The memory behind the span numbers that a stage holds.

use septum_core::{Arg, Buffer, ElementInfo, ErrorDetail, ErrorKind, Result, Uniform};
use septum_sdk::host::SpanId;
use septum_sdk::with_type;

use super::ports::DerivedArray;

/// The spans of one session. A number is never used twice, so a stale one is an error and not
/// another span.
#[derive(Default)]
pub(super) struct Spans(Vec<Option<SpanData>>);

impl Spans {
    pub fn add(&mut self, memory: Memory, element: ElementInfo) -> SpanId {
        self.0.push(Some(SpanData { memory, element }));
        (self.0.len() - 1) as SpanId
    }

    pub fn get(&self, id: SpanId) -> Result<&SpanData> {
        match self.0.get(id as usize) {
            Some(Some(span)) => Ok(span),
            _ => Err(SpanError::Unknown { id }.into()),
        }
    }

    /// The memory of a span, which can no longer be written through it.
    pub fn freeze(&mut self, id: SpanId) -> Result<DerivedArray> {
        let span = self.get(id)?;
        let array = DerivedArray {
            buffer: span.readable()?.clone(),
            element: span.element,
        };
        self.0[id as usize] = Some(SpanData {
            memory: Memory::Input(array.buffer.clone()),
            element: array.element,
        });
        Ok(array)
    }

    pub fn release(&mut self, id: SpanId) {
        if let Some(span) = self.0.get_mut(id as usize) {
            *span = None;
        }
    }

    pub fn release_all(&mut self) {
        self.0.fill_with(|| None);
    }
}

pub(super) struct SpanData {
    pub memory: Memory,
    pub element: ElementInfo,
}

pub(super) enum Memory {
    /// Device memory that the stage may write.
    Writable(Buffer<u8>),
    /// A column, which other steps see too.
    Input(Buffer<u8>),
    Constant(Uniform<u8>),
}

impl SpanData {
    /// The buffer, for a command that reads it.
    pub fn readable(&self) -> Result<&Buffer<u8>> {
        match &self.memory {
            Memory::Writable(buffer) | Memory::Input(buffer) => Ok(buffer),
            Memory::Constant(uniform) => Err(SpanError::Uniform {
                name: uniform.name().to_owned(),
            }
            .into()),
        }
    }

    /// The buffer, for a command that writes it.
    pub fn writable(&self) -> Result<&Buffer<u8>> {
        self.check_is_no_input()?;
        self.readable()
    }

    pub fn check_is_no_input(&self) -> Result<()> {
        match &self.memory {
            Memory::Input(column) => Err(SpanError::Input {
                column: column.name().to_owned(),
            }
            .into()),
            Memory::Writable(_) | Memory::Constant(_) => Ok(()),
        }
    }

    /// The memory of `len` elements from `start_bytes` on.
    pub fn part(&self, element: ElementInfo, start_bytes: usize, len: usize) -> Result<Memory> {
        let size_bytes = len.saturating_mul(element.size_bytes());
        let range = start_bytes..start_bytes.saturating_add(size_bytes);
        let aligned_part = |buffer: &Buffer<u8>| -> Result<Buffer<u8>> {
            let part = buffer.slice(range.clone())?;
            if let Some(ty) = element.layout().scalar() {
                // A cast checks the alignment.
                with_type!(ty, T => drop(part.cast::<T>()?));
            }
            Ok(part)
        };
        Ok(match &self.memory {
            Memory::Writable(buffer) => Memory::Writable(aligned_part(buffer)?),
            Memory::Input(buffer) => Memory::Input(aligned_part(buffer)?),
            Memory::Constant(uniform) => Memory::Constant(uniform.slice(range.clone())?),
        })
    }

    /// The span as a launch takes it.
    pub fn to_arg<'a>(&'a self, count: Option<&'a Buffer<u8>>) -> Arg<'a> {
        match &self.memory {
            Memory::Writable(buffer) | Memory::Input(buffer) => {
                Arg::untyped(buffer, self.element, count)
            }
            Memory::Constant(uniform) => Arg::untyped(uniform, self.element, count),
        }
    }
}

#[derive(Debug, thiserror::Error)]
enum SpanError {
    #[error("there is no span number {id}; it may have been released")]
    Unknown { id: SpanId },
    #[error("uniform `{name}` can only go to a kernel")]
    Uniform { name: String },
    #[error("column `{column}` is an input, and must not be written; copy it first")]
    Input { column: String },
}

impl ErrorDetail for SpanError {
    fn kind(&self) -> ErrorKind {
        ErrorKind::InvalidArgument
    }
}
