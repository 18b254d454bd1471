//! Delta and Iceberg tables. Their libraries say which rows a version has, and those are staged as plain Parquet.

mod catalog;
#[cfg(feature = "lake")]
mod delta;
#[cfg(feature = "lake")]
mod equality_deletes;
#[cfg(feature = "lake")]
mod iceberg;
#[cfg(feature = "lake")]
mod iceberg_layouts;
#[cfg(feature = "lake")]
mod iceberg_storage;
#[cfg(feature = "lake")]
mod nested_fields;
mod place;
mod staged_file;

use std::collections::HashMap;

use duckdb::arrow::array::RecordBatch;
use duckdb::arrow::datatypes::{Schema, SchemaRef};
use rayon::prelude::*;

use super::staging::{SkippedFiles, Staged, Staging};
use crate::util::error::{Error, Result};
use crate::util::paths::Part;
use crate::util::side::{Both, Side};
use crate::util::stop::Stop;
use crate::value::Moment;
pub use catalog::catalog_tables;
pub use place::Place;
use staged_file::StagedFile;

/// One version of a table.
pub trait LakeTable: Send + Sync {
    /// The version in words, such as `Delta version 12`.
    fn version(&self) -> String;

    /// The columns. Two versions have equal schemas only if a data file gives the same rows in both.
    fn schema(&self) -> SchemaRef;

    fn files(&self) -> &[DataFile];

    /// Passes on the rows of the file at this position that are not deleted, without the `unfetched` columns.
    fn read(&self, file: usize, each: &mut dyn FnMut(RecordBatch) -> Result<()>) -> Result<()>;
}

pub struct DataFile {
    /// Its location, with all that bears on its rows: its deletes, and the values of its partition.
    pub identity: String,
    /// The number of its rows that are not deleted, if the table's metadata gives that.
    pub rows: Option<u64>,
}

#[cfg(feature = "lake")]
pub fn open(place: Place, at: Option<Moment>, staging: Staging) -> Result<Box<dyn LakeTable>> {
    staging.progress.phase("Reading the table's metadata");
    Ok(match place {
        Place::Delta(root) => Box::new(delta::DeltaTable::open(&root, at, staging)?),
        Place::IcebergFile(file, others) => Box::new(iceberg::IcebergTable::of_file(&file, &others, at, staging)?),
        Place::Catalog(connection, name) => {
            Box::new(iceberg::IcebergTable::of_catalog(catalog::load(connection, name, staging.stop)?, at, staging)?)
        }
    })
}

#[cfg(not(feature = "lake"))]
pub fn open(place: Place, _: Option<Moment>, _: Staging) -> Result<Box<dyn LakeTable>> {
    let format = if matches!(place, Place::Delta(_)) { "a Delta" } else { "an Iceberg" };
    Err(Error::new(format!("it is {format} table, which this build cannot read"))
        .hint("install whydiff's wheel, or build it with `--features lake`"))
}

/// For each version, which of its files the other one has too. Returns `None` if no file can be skipped.
pub fn shared_files(tables: Both<&dyn LakeTable>, stop: &Stop) -> Result<Option<(Both<Vec<bool>>, SkippedFiles)>> {
    if tables.source.schema() != tables.target.schema() {
        return Ok(None);
    }
    // A table may list one file twice, and then has its rows twice.
    let mut unpaired: HashMap<&str, Vec<usize>> = HashMap::new();
    tables
        .target
        .files()
        .iter()
        .enumerate()
        .for_each(|(at, file)| unpaired.entry(&file.identity).or_default().push(at));
    let pair =
        |(source, file): (usize, &DataFile)| Some(Both::new(source, unpaired.get_mut(file.identity.as_str())?.pop()?));
    let pairs: Vec<Both<usize>> = tables.source.files().iter().enumerate().filter_map(pair).collect();
    let mut is_shared = tables.map(|table| vec![false; table.files().len()]);
    pairs.iter().for_each(|pair| Side::BOTH.into_iter().for_each(|side| is_shared[side][pair[side]] = true));
    let rows = pairs.par_iter().map(|pair| row_count(tables.source, pair.source, stop)).sum::<Result<u64>>()?;
    Ok((!pairs.is_empty()).then_some((is_shared, SkippedFiles { files: pairs.len() as u64, rows })))
}

fn row_count(table: &dyn LakeTable, file: usize, stop: &Stop) -> Result<u64> {
    if let Some(rows) = table.files()[file].rows {
        return Ok(rows);
    }
    let mut rows = 0;
    table.read(file, &mut |batch| {
        rows += batch.num_rows() as u64;
        stop.check()
    })?;
    Ok(rows)
}

/// The columns that are not read. At least one column always is, so that the rows can be counted.
fn unfetched(schema: &Schema, staging: Staging) -> Vec<String> {
    let names: Vec<String> = schema.fields().iter().map(|field| field.name().clone()).collect();
    Some(staging.unused(&names)).filter(|unused| unused.len() < names.len()).unwrap_or_default()
}

/// Writes the rows of the files that are not `skipped`. `name` is the table's, for messages.
pub fn stage(table: &dyn LakeTable, name: &str, skipped: Option<&Vec<bool>>, staging: Staging) -> Result<Staged> {
    staging.progress.phase("Reading the table");
    let mut staged =
        Staged { version: Some(table.version()), unfetched: unfetched(&table.schema(), staging), ..Staged::new()? };
    let files: Vec<usize> =
        (0..table.files().len()).filter(|&file| !skipped.is_some_and(|skipped| skipped[file])).collect();
    // Tables often have many small files, so each thread writes one file of its own. With no rows, it has the schema.
    let writers = files.len().clamp(1, rayon::current_num_threads());
    let write = |writer: usize| {
        let path = staged.scratch.path().join(format!("{writer}.parquet"));
        let mut output = StagedFile::create(&path, &table.schema(), &staged.unfetched)?;
        for &file in files.iter().skip(writer).step_by(writers) {
            let mut rows = 0;
            table.read(file, &mut |batch| {
                rows += batch.num_rows() as u64;
                staging.progress.meter.rows_loaded.add(batch.num_rows() as u64);
                staging.stop.check().and_then(|()| output.write(&batch))
            })?;
            if let Some(listed) = table.files()[file].rows.filter(|listed| *listed != rows) {
                return Err(Error::new(format!("a data file has {rows} rows, and the table's metadata says {listed}"))
                    .hint("the table is damaged"));
            }
        }
        output.finish().map(|()| (name.to_string(), Part { path, folders: Vec::new() }))
    };
    staged.parts = (0..writers).into_par_iter().map(write).collect::<Result<_>>()?;
    Ok(staged)
}
