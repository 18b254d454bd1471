//! Iceberg's equality deletes. The crate would try every deleted value on every row, so they are looked up here instead.

use std::collections::HashSet;

use duckdb::arrow::array::{ArrayRef, BooleanArray, RecordBatch};
use duckdb::arrow::compute::filter_record_batch;
use duckdb::arrow::datatypes::FieldRef;
use duckdb::arrow::row::{RowConverter, Rows, SortField};

use crate::files::arrow::cells::cast;
use crate::util::error::{Context, Error, Result};

const ERROR: &str = "cannot apply its equality deletes";

/// The values of one file of deletes. A row is deleted if it has one of them, and in that NULL equals NULL.
pub struct EqualityDeletes {
    fields: Vec<FieldRef>,
    encoder: RowConverter,
    values: HashSet<Box<[u8]>>,
}

impl EqualityDeletes {
    pub fn new(fields: Vec<FieldRef>) -> Result<Self> {
        let encoder = RowConverter::new(fields.iter().map(|field| SortField::new(field.data_type().clone())).collect());
        Ok(Self { encoder: encoder.context(ERROR)?, fields, values: HashSet::new() })
    }

    pub fn add(&mut self, batch: &RecordBatch) -> Result<()> {
        let rows = self.encode(batch)?;
        self.values.extend(rows.iter().map(|row| row.data().into()));
        Ok(())
    }

    /// The rows that are not deleted.
    pub fn apply(&self, batch: &RecordBatch) -> Result<RecordBatch> {
        let is_kept: Vec<bool> = self.encode(batch)?.iter().map(|row| !self.values.contains(row.data())).collect();
        filter_record_batch(batch, &BooleanArray::from(is_kept)).context(ERROR)
    }

    fn encode(&self, batch: &RecordBatch) -> Result<Rows> {
        let column = |field: &FieldRef| {
            cast(batch.column_by_name(field.name()).ok_or_else(|| Error::new(ERROR))?, field.data_type())
        };
        self.encoder.convert_columns(&self.fields.iter().map(column).collect::<Result<Vec<ArrayRef>>>()?).context(ERROR)
    }
}
