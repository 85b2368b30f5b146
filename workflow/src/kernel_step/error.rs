//! Why a kernel cannot be a step.

use septum_core::{ErrorDetail, ErrorKind};

#[derive(Debug, thiserror::Error)]
pub(super) enum KernelStepError {
    #[error("the column for `{parameter}` may differ in length from the step's table")]
    OtherLength { parameter: String },
    #[error("`rows` and `count` describe a new table; name it with `into`")]
    UnnamedTable,
    #[error("kernel `{kernel}` has no parameter `INOUT(u32, {count})` to count with")]
    NoCounter { kernel: String, count: String },
    #[error(
        "`{parameter}` of kernel `{kernel}` holds structs, but columns hold numbers; \
         wrap it in a stage"
    )]
    SpanOfStructs { kernel: String, parameter: String },
    #[error("parameter `{parameter}` is not a number")]
    NotANumber { parameter: String },
    #[error("parameter `{key}` has {given} values, and needs {expected}")]
    FieldLength {
        key: String,
        given: usize,
        expected: usize,
    },
    #[error("a bare kernel is prepared from its step")]
    PreparedWithoutStep,
}

impl ErrorDetail for KernelStepError {
    fn kind(&self) -> ErrorKind {
        match self {
            Self::UnnamedTable | Self::NoCounter { .. } | Self::OtherLength { .. } => {
                ErrorKind::InvalidInput
            }
            Self::SpanOfStructs { .. } | Self::NotANumber { .. } => ErrorKind::Unsupported,
            Self::FieldLength { .. } | Self::PreparedWithoutStep => ErrorKind::InvalidArgument,
        }
    }
}
