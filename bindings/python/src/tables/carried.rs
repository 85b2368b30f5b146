//! A NumPy array that is not plain numbers. It is converted only if a step reads it.

use std::ops::Range;
use std::sync::OnceLock;

use numpy::{PyArray1, PyArrayDescrMethods, PyUntypedArray, PyUntypedArrayMethods};
use pyo3::prelude::*;
use septum::formats::table_from_batch;
use septum::sdk::{Carried, Cell, Column, Need};
use septum::{Error, ErrorKind, Result, ScalarType};

use super::values::batch_from_python;
use crate::error::Failure;

#[derive(Debug)]
pub struct CarriedArray {
    pub array: Py<PyUntypedArray>,
    rows: usize,
    number_type: Option<ScalarType>,
    /// In Arrow's layout, for which septum has the rules.
    converted: OnceLock<Result<Column>>,
}

impl CarriedArray {
    pub fn new(array: Bound<'_, PyUntypedArray>) -> Self {
        let dtype = array.dtype();
        Self {
            rows: array.len(),
            number_type: match (dtype.kind(), dtype.itemsize()) {
                (b'b', _) => Some(ScalarType::U8),
                (b'f', 2) => Some(ScalarType::F32),
                _ => super::input::scalar_type(&dtype),
            },
            array: array.unbind(),
            converted: OnceLock::new(),
        }
    }

    fn converted(&self) -> Result<&Column> {
        let convert = |py: Python<'_>| {
            let to_values = py.import("septum._values")?.getattr("from_array")?;
            let values = to_values.call1((&self.array,))?.extract()?;
            let batch = batch_from_python(self.rows, &[(String::new(), values)])?;
            Ok(table_from_batch(&batch)?.column("")?.clone())
        };
        let converted = self.converted.get_or_init(|| with_python(convert));
        converted.as_ref().map_err(Error::clone)
    }
}

fn with_python<T>(call: impl FnOnce(Python<'_>) -> Result<T, Failure>) -> Result<T> {
    Python::attach(|py| {
        call(py).map_err(|failure| match failure {
            Failure::Septum(error) => error,
            Failure::Python(error) => {
                Error::new(ErrorKind::InvalidInput, error.value(py).to_string())
            }
        })
    })
}

impl Carried for CarriedArray {
    fn rows(&self) -> usize {
        self.rows
    }

    fn number_type(&self) -> Option<ScalarType> {
        self.number_type
    }

    fn visit(
        &self,
        rows: Range<usize>,
        visit: &mut dyn FnMut(usize, Cell<'_>) -> Result<()>,
    ) -> Result<()> {
        self.converted()?.visit(rows, visit)
    }

    fn to_numbers(&self, need: Need) -> Result<Column> {
        let converted = self.converted()?;
        match converted.carried::<septum::formats::StoredColumn>() {
            Some(stored) => stored.to_numbers(need),
            None if need == Need::Key => converted.to_keys(),
            None => Ok(converted.clone()),
        }
    }

    fn take(&self, rows: &[u32]) -> Result<Column> {
        with_python(|py| {
            let taken = self
                .array
                .bind(py)
                .get_item(PyArray1::from_slice(py, rows))?;
            let taken = taken.cast_into().map_err(PyErr::from)?;
            Ok(Column::from_carried(Self::new(taken)))
        })
    }
}
