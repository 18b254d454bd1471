//! Frames in and rows out, through Arrow's C stream interface. Neither way copies a buffer.

use std::ffi::CStr;
use std::fmt::Display;

use pyo3::prelude::*;
use pyo3::types::PyCapsule;
use whydiff::bindings::arrow::array::{RecordBatch, RecordBatchIterator, RecordBatchReader};
use whydiff::bindings::arrow::ffi_stream::{FFI_ArrowArrayStream, RecordBatchStreamReader};
use whydiff::bindings::{self, Error};

use crate::errors::to_python;

const CAPSULE_NAME: &CStr = c"arrow_array_stream";

#[pyclass(frozen, module = "whydiff._native")]
pub struct Frame(pub bindings::Frame);

#[pymethods]
impl Frame {
    /// Reads each stream to its end, on the caller's own thread, since some producers allow no other.
    #[new]
    fn new(py: Python, name: String, streams: Vec<Bound<PyCapsule>>) -> PyResult<Self> {
        let unreadable = |cause: &dyn Display| to_python(py, &Error::new(format!("cannot read the {name}: {cause}")));
        let (mut schema, mut batches) = (None, Vec::new());
        for stream in streams {
            let pointer = stream.pointer_checked(Some(CAPSULE_NAME))?;
            // SAFETY: a capsule of this name holds a valid stream. `from_raw` moves it out, and leaves a released one.
            let reader = unsafe { RecordBatchStreamReader::from_raw(pointer.as_ptr().cast()) };
            let mut reader = reader.map_err(|cause| unreadable(&cause))?;
            if *schema.get_or_insert_with(|| reader.schema()) != reader.schema() {
                return Err(unreadable(&"its parts have different columns"));
            }
            while let Some(batch) = py.detach(|| reader.next()) {
                py.check_signals()?;
                batches.push(batch.map_err(|cause| unreadable(&cause))?);
            }
        }
        let schema = schema.ok_or_else(|| unreadable(&"it has no parts"))?;
        Ok(Self(bindings::Frame { schema, name, batches: batches.into() }))
    }
}

#[pyclass(frozen, module = "whydiff._native")]
pub struct Rows(pub RecordBatch);

#[pymethods]
impl Rows {
    fn stream<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyCapsule>> {
        let reader = RecordBatchIterator::new([Ok(self.0.clone())], self.0.schema());
        PyCapsule::new_with_value(py, FFI_ArrowArrayStream::new(Box::new(reader)), CAPSULE_NAME)
    }

    fn columns(&self) -> Vec<String> {
        self.0.schema().fields().iter().map(|field| field.name().clone()).collect()
    }

    fn __len__(&self) -> usize {
        self.0.num_rows()
    }
}
