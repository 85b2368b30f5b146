//! ROOT files as formats of septum's. `septum/_root.py` reads and writes them with uproot.

use std::fs::File;
use std::io::Write;
use std::os::fd::IntoRawFd;
use std::sync::Arc;

use arrow_array::RecordBatch;
use arrow_schema::{Field, Schema, SchemaRef};
use pyo3::prelude::*;
use pyo3::types::PyBytes;
use septum::formats::bytes::Bytes;
use septum::formats::{
    FormatError, ReadOptions, Reader, Sink, TableFormat, Threads, unsupported_field,
};

use crate::error::Failure;
use crate::tables::{Values, batch_from_python, batch_to_python};

const SIGNATURE: &[u8] = b"root\0";
/// How many entries are decoded before the limits are checked again.
const BATCH_ENTRIES: usize = 1 << 18;

/// Both kinds of table are read, so the two formats differ only in what they write.
#[derive(PartialEq, Eq)]
enum Root {
    TTree,
    RNTuple,
}

septum::formats::register_format!(Root::TTree);
septum::formats::register_format!(Root::RNTuple);

/// Calls into `septum._root`, whose exceptions have messages for users.
fn with_module<T>(
    call: impl FnOnce(Bound<'_, PyModule>) -> Result<T, Failure>,
) -> Result<T, FormatError> {
    Python::attach(|py| {
        let module = py.import("septum._root").map_err(Failure::from);
        module.and_then(call).map_err(|failure| match failure {
            Failure::Septum(error) => FormatError::invalid(error),
            Failure::Python(error) => FormatError::invalid(error.value(py)),
        })
    })
}

impl TableFormat for Root {
    fn name(&self) -> &'static str {
        match self {
            Self::TTree => "root",
            Self::RNTuple => "rntuple",
        }
    }

    fn extension(&self) -> &'static str {
        "root"
    }

    fn recognises(&self, start: &[u8]) -> bool {
        *self == Self::TTree && start.starts_with(SIGNATURE)
    }

    fn open(&self, bytes: Bytes, options: &ReadOptions) -> Result<Box<dyn Reader>, FormatError> {
        with_module(|module| {
            let bytes = PyBytes::new(module.py(), &bytes);
            Tree::boxed(module.call_method1("Tree", (bytes, &options.tree))?)
        })
    }

    fn is_seekable(&self) -> bool {
        true
    }

    fn open_file(&self, file: File, options: &ReadOptions) -> Result<Box<dyn Reader>, FormatError> {
        with_module(|module| {
            Tree::boxed(module.call_method1("Tree", (file.into_raw_fd(), &options.tree))?)
        })
    }

    fn write_named(
        &self,
        name: &str,
        table: &RecordBatch,
        out: &mut (dyn Write + Send),
        _threads: &dyn Threads,
    ) -> Result<(), FormatError> {
        let bytes: Vec<u8> = with_module(|module| {
            let columns = batch_to_python(module.py(), table)?;
            let arguments = (name, columns, *self == Self::RNTuple);
            Ok(module.call_method1("to_bytes", arguments)?.extract()?)
        })?;
        Ok(out.write_all(&bytes)?)
    }
}

/// A `Tree` of `septum/_root.py`.
struct Tree {
    tree: Py<PyAny>,
    schema: SchemaRef,
    entries: usize,
}

impl Tree {
    fn boxed(tree: Bound<'_, PyAny>) -> Result<Box<dyn Reader>, Failure> {
        let columns: Vec<(String, Bound<'_, PyAny>)> = tree.getattr("columns")?.extract()?;
        let mut fields = Vec::new();
        for (name, sample) in columns {
            fields.push(match sample.extract::<String>() {
                Ok(type_name) => unsupported_field(&name, &type_name, 1),
                Err(_) => {
                    let array = sample.extract::<Values<'_>>()?.to_array()?;
                    Field::new(name, array.data_type().clone(), true)
                }
            });
        }
        Ok(Box::new(Self {
            entries: tree.getattr("entries")?.extract()?,
            schema: Arc::new(Schema::new(fields)),
            tree: tree.unbind(),
        }))
    }
}

impl Reader for Tree {
    fn schema(&self) -> SchemaRef {
        self.schema.clone()
    }

    fn read(&self, _: usize, columns: &[usize], sink: &mut Sink<'_>) -> Result<(), FormatError> {
        for start in (0..self.entries).step_by(BATCH_ENTRIES) {
            let stop = self.entries.min(start + BATCH_ENTRIES);
            sink(with_module(|module| {
                let tree = self.tree.bind(module.py());
                let values = tree.call_method1("read", (columns, start, stop))?;
                batch_from_python(stop - start, &values.extract::<Vec<_>>()?)
            })?)?;
        }
        Ok(())
    }
}

impl Drop for Tree {
    fn drop(&mut self) {
        // uproot's objects have cycles, so the file would stay open until the next collection.
        Python::try_attach(|py| drop(self.tree.call_method0(py, "close")));
    }
}
