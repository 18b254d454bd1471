//! A data frame as a relation of the embedded DuckDB, which scans it where it is.

use std::collections::HashSet;
use std::sync::Arc;

use duckdb::arrow::array::{ArrayRef, BooleanArray, RecordBatch, new_empty_array};
use rayon::prelude::*;

use super::scannable::ScannableColumn;
use crate::dialect::INNER_PREFIX;
use crate::engine::ArrowScan;
use crate::files::{FileStore, LoadRequest, LoadedSide, Table, names, stored_name, view};
use crate::schema::Column;
use crate::spec::Frame;
use crate::util::error::{Context, Error, Result};

pub struct ScannedFrame {
    /// There is at least one batch. Each has the frame's columns in order, and then a placeholder, since a relation
    /// needs a column even if the frame has none.
    pub batches: Vec<RecordBatch>,
    /// The columns that are scanned as text, and the position of each in the frame.
    texts: (Table, Vec<usize>),
    /// The other columns.
    typed: Vec<Column>,
}

impl ScannedFrame {
    pub fn new(store: &FileStore, request: &LoadRequest, frame: &Frame) -> Result<Self> {
        if frame.schema.fields().is_empty() && frame.batches.iter().any(|batch| batch.num_rows() > 0) {
            return Err(Error::new(format!("the {} has rows, but no column to compare", frame.name)));
        }
        let mut columns = scannable_columns(request, frame)?;
        let (mut table, mut positions) = (Table::default(), Vec::new());
        for (position, (name, column)) in columns.iter_mut().enumerate() {
            if let Some(text) = column.as_text.take() {
                table.columns.push(text);
                positions.push(position);
                *name = stored_name(position);
            }
        }
        let batch = |number: usize| {
            let rows = frame.batches.get(number).map_or(0, RecordBatch::num_rows);
            let placeholder = (stored_name(columns.len()), Arc::new(BooleanArray::new_null(rows)) as ArrayRef, true);
            let arrays = columns.iter().map(|(name, column)| (name.clone(), column.arrays[number].clone(), true));
            RecordBatch::try_from_iter_with_nullable(arrays.chain([placeholder])).context("cannot read a frame")
        };
        let batches = (0..frame.batches.len().max(1)).map(batch).collect::<Result<Vec<_>>>()?;
        let mut typed = store.describe(&ArrowScan::new(batches[0].schema(), Vec::new()).relation(), request.stop)?;
        typed.retain(|column| !column.name.starts_with(INNER_PREFIX));
        Ok(Self { batches, texts: (table, positions), typed })
    }

    /// Whether the column at this position is scanned as text.
    pub fn is_text(&self, position: usize) -> bool {
        self.texts.1.contains(&position)
    }

    pub fn whole(&self, store: &FileStore, request: &LoadRequest) -> Result<LoadedSide> {
        self.part(store, request, self.batches.clone())
    }

    /// The side that has only the rows of `batches`, which were taken from this frame's own.
    pub fn part(&self, store: &FileStore, request: &LoadRequest, batches: Vec<RecordBatch>) -> Result<LoadedSide> {
        let (scan, (table, positions)) = (ArrowScan::new(self.batches[0].schema(), batches), &self.texts);
        let cells: Vec<String> = positions.iter().copied().map(stored_name).collect();
        let (relation, mut schema) =
            view::extended_view(store, request, self.typed.clone(), (table, &cells), &scan.relation())?;
        // The view has the text columns last, and the schema must have the frame's order.
        let texts = schema.columns.split_off(self.typed.len());
        positions.iter().zip(texts).for_each(|(&position, column)| schema.columns.insert(position, column));
        Ok(LoadedSide { relation, schema: Some(schema), _scan: Some(Arc::new(scan)), ..LoadedSide::default() })
    }
}

/// Each of the frame's columns, under a name that no other has.
fn scannable_columns(request: &LoadRequest, frame: &Frame) -> Result<Vec<(String, ScannableColumn)>> {
    let fields = frame.schema.fields();
    let names = names::unique(&fields.iter().map(|field| field.name().as_str()).collect::<Vec<_>>());
    let mut seen = HashSet::new();
    // DuckDB ignores case in names, so `x` and `X` cannot both be its own columns.
    let repeated: HashSet<_> =
        names.iter().map(|name| name.to_lowercase()).filter(|name| !seen.insert(name.clone())).collect();
    let column = |(position, name): (usize, String)| {
        let field = fields[position].as_ref().clone().with_name(&name);
        let mut arrays: Vec<ArrayRef> = frame.batches.iter().map(|batch| batch.column(position).clone()).collect();
        if arrays.is_empty() {
            arrays.push(new_empty_array(field.data_type()));
        }
        let has_taken_name = repeated.contains(&name.to_lowercase()) || name.to_lowercase().starts_with(INNER_PREFIX);
        let column = ScannableColumn::new(&field, arrays, has_taken_name, request.stop);
        Ok((name.clone(), column.map_err(|error| error.within(format!("{}, column `{name}`", frame.name)))?))
    };
    names.into_par_iter().enumerate().map(column).collect()
}
