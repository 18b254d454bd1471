//! A data frame that the calling program holds in memory.

use std::fmt;
use std::sync::Arc;

use duckdb::arrow::array::RecordBatch;
use duckdb::arrow::datatypes::SchemaRef;

/// The rows stay in the caller's own Arrow buffers, so a clone copies none of them.
#[derive(Clone, PartialEq)]
pub struct Frame {
    /// What reports call it, such as `pandas.DataFrame`.
    pub name: String,
    pub schema: SchemaRef,
    pub batches: Arc<[RecordBatch]>,
}

impl fmt::Debug for Frame {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.name.fmt(f)
    }
}
