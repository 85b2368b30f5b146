//! Matches a call's arguments with a kernel's parameters, and converts its numbers.

use std::ops::Range;

use numpy::PyArrayDescr;
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyFloat, PyString, PyTuple};
use septum::lang::{Accumulator, Descriptor, ElementType, Param, ParamKind, did_you_mean};
use septum::sdk::{Cell, Numeric, with_type};
use septum::{ElementInfo, Error, Grid, Scalar, ScalarType};
use smallvec::{SmallVec, smallvec};

use crate::error::{CallError, Failure, Result};

/// The keyword that sets the number of items, unless the kernel has a parameter of this name.
const GRID_KEYWORD: &str = "grid";

/// Most kernels have few enough parameters that a launch allocates nothing for them.
pub type List<T> = SmallVec<[T; 8]>;

pub struct Signature {
    kernel: String,
    pub parameters: Vec<Parameter>,
}

pub struct Parameter {
    pub param: Param,
    pub element: ElementInfo,
    /// For exact sums, which the caller sees as `f64`.
    pub accumulator: Option<Accumulator>,
    /// That of the caller's array.
    pub dtype: Py<PyArrayDescr>,
}

/// The arguments of one call.
pub struct Arguments<'py> {
    /// For each parameter that is no constant, with its position among all.
    pub values: List<(usize, Argument<'py>)>,
    pub constants: List<Scalar>,
    grid: Option<usize>,
}

pub enum Argument<'py> {
    Number(Scalar),
    Array(Bound<'py, PyAny>),
}

/// The memory of an array, for the check of overlaps.
pub struct Extent {
    pub position: usize,
    pub addresses: Range<u64>,
}

impl Arguments<'_> {
    /// A kernel's loops visit every index with any grid, so it only has to be large enough to keep
    /// the device busy.
    pub fn grid(&self, longest_array: usize) -> Grid {
        Grid::items(self.grid.unwrap_or(longest_array).max(1))
    }
}

impl Signature {
    pub fn new(py: Python<'_>, descriptor: &Descriptor) -> PyResult<Self> {
        let mut parameters = Vec::new();
        for param in &descriptor.params {
            let accumulator = Accumulator::of(&param.element).filter(|_| param.kind.writes());
            let seen_as = match accumulator {
                Some(_) => &ElementType::Scalar(ScalarType::F64),
                None => &param.element,
            };
            parameters.push(Parameter {
                element: match param.element.scalar() {
                    Some(ty) => ty.into(),
                    None => ElementInfo::new(param.element.layout(), param.element.size_bytes()),
                },
                accumulator,
                dtype: dtype_of(py, seen_as)?.unbind(),
                param: param.clone(),
            });
        }
        Ok(Self {
            kernel: descriptor.name.clone(),
            parameters,
        })
    }

    fn names(&self) -> impl Iterator<Item = &str> + Clone {
        self.parameters.iter().map(|own| own.param.name.as_str())
    }

    pub fn constant_names(&self) -> impl Iterator<Item = &str> {
        let params = self.parameters.iter().map(|own| &own.param);
        let constants = params.filter(|param| param.kind == ParamKind::Constant);
        constants.map(|param| param.name.as_str())
    }

    pub fn dtypes<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyDict>> {
        let dtypes = PyDict::new(py);
        for own in &self.parameters {
            dtypes.set_item(&own.param.name, &own.dtype)?;
        }
        Ok(dtypes)
    }

    pub fn bind<'py>(
        &self,
        positional: &Bound<'py, PyTuple>,
        named: Option<&Bound<'py, PyDict>>,
    ) -> Result<Arguments<'py>> {
        let py = positional.py();
        let expected = self.parameters.len();
        let given = positional.len();
        if given > expected {
            return Err(self.refuse(CallError::TooManyArguments { expected, given }));
        }

        let mut slots: List<Option<Bound<'py, PyAny>>> = smallvec![None; expected];
        for (slot, value) in slots.iter_mut().zip(positional) {
            *slot = Some(value);
        }
        let mut grid = None;
        for (name, value) in named.into_iter().flatten() {
            let name = name.cast::<PyString>().map_err(PyErr::from)?.to_str()?;
            match self.names().position(|own| own == name) {
                Some(position) if slots[position].is_none() => slots[position] = Some(value),
                Some(_) => return Err(self.refuse(CallError::GivenTwice { name: name.into() })),
                None if name == GRID_KEYWORD => {
                    let count = to_number::<u32>(&value);
                    grid =
                        Some(count.map_err(|error| self.about(py, name, error.into()))? as usize);
                }
                None => {
                    return Err(self.refuse(CallError::UnknownParameter {
                        name: name.to_owned(),
                        suggestion: did_you_mean(name, self.names()),
                    }));
                }
            }
        }

        let mut arguments = Arguments {
            values: List::new(),
            constants: List::new(),
            grid,
        };
        for (position, (own, slot)) in self.parameters.iter().zip(slots).enumerate() {
            let Param {
                name,
                kind,
                element,
                ..
            } = &own.param;
            let missing = || self.refuse(CallError::Missing { name: name.clone() });
            let value = slot.ok_or_else(missing)?;
            let Some(ty) = element.scalar().filter(|_| !kind.is_span()) else {
                arguments.values.push((position, Argument::Array(value)));
                continue;
            };

            let number = with_type!(ty, T => to_number::<T>(&value).map(Scalar::from))
                .map_err(|error| self.about(py, name, error.into()))?;
            match kind {
                ParamKind::Constant => arguments.constants.push(number),
                _ => arguments.values.push((position, Argument::Number(number))),
            }
        }
        Ok(arguments)
    }

    /// Refuses two arrays that share memory, if the kernel writes one.
    pub fn check_overlaps(&self, extents: &[Extent]) -> Result<()> {
        for (index, later) in extents.iter().enumerate() {
            for earlier in &extents[..index] {
                let start = earlier.addresses.start.max(later.addresses.start);
                let end = earlier.addresses.end.min(later.addresses.end);
                let first = &self.parameters[earlier.position].param;
                let second = &self.parameters[later.position].param;
                if start < end && (first.kind.writes() || second.kind.writes()) {
                    return Err(self.refuse(CallError::Overlap {
                        first: first.name.clone(),
                        second: second.name.clone(),
                    }));
                }
            }
        }
        Ok(())
    }

    pub fn refuse(&self, error: CallError) -> Failure {
        let error = Error::from(error);
        error
            .context(format_args!("kernel `{}`", self.kernel))
            .into()
    }

    /// Says which argument `failure` is about.
    pub fn about(&self, py: Python<'_>, name: &str, failure: Failure) -> Failure {
        failure.about(py, format_args!("kernel `{}`: `{name}`", self.kernel))
    }
}

/// By the rule for columns: a float is rounded, and an integer must convert exactly.
fn to_number<T: Numeric>(value: &Bound<'_, PyAny>) -> Result<T, CallError> {
    let cell = match value.cast::<PyFloat>() {
        Ok(float) => Ok(Cell::Double(float.value())),
        Err(_) => (value.extract::<i128>().map(Cell::Integer))
            .or_else(|_| value.extract::<f64>().map(Cell::Double)),
    };
    let number = cell.ok().and_then(|cell| T::from_cell(cell).ok());
    number.ok_or_else(|| CallError::BadNumber {
        expected: format!("a number that `{}` can hold", T::TYPE),
        given: format!("{:.60}", format!("{value:?}")),
    })
}

fn dtype_of<'py>(py: Python<'py>, element: &ElementType) -> PyResult<Bound<'py, PyArrayDescr>> {
    let of_number = |ty: ScalarType| with_type!(ty, T => numpy::dtype::<T>(py));
    let layout = match element {
        ElementType::Scalar(ty) => return Ok(of_number(*ty)),
        ElementType::Struct(layout) => layout,
    };

    let mut fields = Vec::new();
    for field in &layout.fields {
        let shape = PyTuple::new(py, field.len)?;
        fields.push((field.name.as_str(), of_number(field.ty), shape));
    }
    PyArrayDescr::new(py, fields)
}
