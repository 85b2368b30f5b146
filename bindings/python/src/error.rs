//! septum's errors as Python's exceptions, and the ways in which a call from Python can be wrong.

use pyo3::exceptions::PyException;
use pyo3::prelude::*;
use pyo3::types::PyType;
use septum::{Error, ErrorDetail, ErrorKind};

use crate::devices::Gpu;

/// An error from either side, on its way to Python.
pub enum Failure {
    Septum(Error),
    Python(PyErr),
}

pub type Result<T, E = Failure> = std::result::Result<T, E>;

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self::Septum(error)
    }
}

impl From<CallError> for Failure {
    fn from(error: CallError) -> Self {
        Self::Septum(error.into())
    }
}

impl From<PyErr> for Failure {
    fn from(error: PyErr) -> Self {
        Self::Python(error)
    }
}

impl Failure {
    /// Says which argument it is about. Another library's exception becomes one of septum's.
    pub fn about(self, py: Python<'_>, subject: impl std::fmt::Display) -> Self {
        match self {
            Self::Septum(error) => Self::Septum(error.context(subject)),
            Self::Python(cause) if cause.is_instance_of::<PyException>(py) => {
                let message = format!("{subject}: {}", cause.value(py));
                let error = to_exception(py, &Error::new(ErrorKind::InvalidArgument, message));
                error.set_cause(py, Some(cause));
                Self::Python(error)
            }
            interrupt @ Self::Python(_) => interrupt,
        }
    }
}

impl From<Failure> for PyErr {
    fn from(failure: Failure) -> Self {
        match failure {
            Failure::Septum(error) => Python::attach(|py| to_exception(py, &error)),
            Failure::Python(error) => error,
        }
    }
}

fn to_exception(py: Python<'_>, error: &Error) -> PyErr {
    let find_class = || -> PyResult<Bound<'_, PyType>> {
        let class = py
            .import("septum._errors")?
            .getattr(class_name(error.kind()))?;
        Ok(class.cast_into()?)
    };
    match find_class() {
        Ok(class) => PyErr::from_type(class, error.to_string()),
        Err(missing) => missing,
    }
}

fn class_name(kind: ErrorKind) -> &'static str {
    match kind {
        ErrorKind::InvalidArgument => "ArgumentError",
        ErrorKind::InvalidInput => "InputError",
        ErrorKind::Config | ErrorKind::Plugin => "ConfigError",
        ErrorKind::NotFound => "NotFoundError",
        ErrorKind::Unavailable | ErrorKind::Unsupported => "UnavailableError",
        ErrorKind::Compile => "CompileError",
        ErrorKind::Failed => "KernelError",
        ErrorKind::OutOfMemory => "OutOfMemoryError",
        ErrorKind::Io => "FileError",
        ErrorKind::Forked => "ForkError",
        _ => "DeviceError",
    }
}

#[derive(Debug, thiserror::Error)]
pub enum CallError {
    #[error(
        "septum was in use before this process was forked, and its threads and devices did not \
         come along; start processes with the method \"spawn\" or \"forkserver\""
    )]
    Forked,
    #[error("the arrays are on {gpu}, but the configuration chooses {backend} (`{device}`)")]
    OtherDevice {
        gpu: Gpu,
        backend: String,
        device: String,
    },
    #[error("the arrays are on two devices, {first} and {second}")]
    TwoDevices { first: Gpu, second: Gpu },
    #[error("it is on a device of DLPack's type {code}, and only CUDA and ROCm can share memory")]
    UnknownDevice { code: u32 },
    #[error("its elements are not among septum's numbers: 8 to 64-bit integers, f32 and f64")]
    NotNumbers,
    #[error("its address {address:#x} is not aligned for its elements")]
    Misaligned { address: u64 },
    #[error("it has {dimensions} dimensions, but a column has one")]
    NotAColumn { dimensions: usize },
    #[error("it has values of the type {ty}, which no NumPy array holds")]
    NoNumpyType { ty: String },
    #[error("must have elements of the type {expected}, but has {given}")]
    ElementType { expected: String, given: String },
    #[error("is read-only, but the kernel writes it")]
    ReadOnly,
    #[error("is strided, but an array on a GPU must be contiguous")]
    Strided,
    #[error("must be {expected}, but is `{given}`")]
    BadNumber { expected: String, given: String },
    #[error("`{first}` and `{second}` share memory, and the kernel writes one of them")]
    Overlap { first: String, second: String },
    #[error("it takes {expected} arguments, but was given {given}")]
    TooManyArguments { expected: usize, given: usize },
    #[error("it has no parameter `{name}`{suggestion}")]
    UnknownParameter { name: String, suggestion: String },
    #[error("`{name}` was given twice")]
    GivenTwice { name: String },
    #[error("`{name}` was not given")]
    Missing { name: String },
}

impl ErrorDetail for CallError {
    fn kind(&self) -> ErrorKind {
        match self {
            Self::Forked => ErrorKind::Forked,
            Self::NoNumpyType { .. } => ErrorKind::Unsupported,
            _ => ErrorKind::InvalidArgument,
        }
    }
}
