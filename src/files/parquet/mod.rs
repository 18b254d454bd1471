//! Reading Parquet files without changing any value.
//!
//! The `parquet` crate reads every footer. DuckDB then scans the files in place if it is known to read all of their
//! columns exactly. Otherwise the crate reads them into Arrow batches, and their cells are loaded as exact text.

mod file;
mod in_place;

use super::arrow::cells;
use super::loader::Loader;
use super::names;
use super::source::Source;
use crate::util::error::Result;
use crate::value::{Domain, Family, Shape};
use file::ParquetFile;

pub use in_place::can_scan_in_place;

pub fn load(sources: &[Source], loader: &mut Loader) -> Result<()> {
    // A column's type is settled over all files before any cell is written.
    for source in sources {
        source.read(|| declare(&ParquetFile::open(&source.path)?, loader))?;
    }
    loader.each_source(sources, |source, loader| read(&ParquetFile::open(&source.path)?, loader))
}

/// Adds a file's columns to the table, widens their shapes to fit it, and returns their positions.
fn declare(file: &ParquetFile, loader: &mut Loader) -> Result<Vec<usize>> {
    let positions = loader.columns_named(&names::unique(&file.names()))?;
    for (&position, shape) in positions.iter().zip(&file.shapes) {
        let column = loader.column(position);
        column.shape = joined(column.shape.take(), shape.clone());
    }
    Ok(positions)
}

fn read(file: &ParquetFile, loader: &mut Loader) -> Result<()> {
    let positions = declare(file, loader)?;
    for batch in file.batches(None)? {
        let batch = batch?;
        let mut columns = Vec::new();
        for ((array, shape), &position) in batch.columns().iter().zip(&file.shapes).zip(&positions) {
            let joined = loader.column(position).shape.as_ref();
            columns.push((
                position,
                joined.map_or(Family::Text, Shape::family),
                cells::texts(array, shape.as_ref().zip(joined))?,
            ));
        }
        for row in 0..batch.num_rows() {
            for (position, family, texts) in &columns {
                loader.push(*position, cells::cell(*family, texts[row].as_deref()));
            }
            loader.end_row()?;
        }
    }
    Ok(())
}

/// A shape under which the cells of both files keep their values. `None` stands for a column of nothing but NULL.
fn joined(first: Option<Shape>, second: Option<Shape>) -> Option<Shape> {
    let (Some(first), Some(second)) = (&first, &second) else { return first.or(second) };
    let inner = |first: &Shape, second: &Shape| joined(Some(first.clone()), Some(second.clone())).map(Box::new);
    Some(match (first, second) {
        _ if first == second => first.clone(),
        (Shape::List(first), Shape::List(second)) => Shape::List(inner(first, second)?),
        (Shape::Map(key, value), Shape::Map(other_key, other)) => {
            Shape::Map(inner(key, other_key)?, inner(value, other)?)
        }
        (Shape::Record(own), Shape::Record(others)) => {
            let added = others.iter().filter(|(name, _)| first.member(name).is_none());
            let field = |(name, shape): &(String, Shape)| {
                Some((name.clone(), joined(Some(shape.clone()), second.member(name).cloned())?))
            };
            Shape::Record(own.iter().chain(added).map(field).collect::<Option<_>>()?)
        }
        _ => Shape::Scalar(joined_family(first.family(), second.family())),
    })
}

fn joined_family(first: Family, second: Family) -> Family {
    match (first.domain(), second.domain()) {
        // A float's text is its shortest decimal, so as a decimal it loses nothing.
        (Domain::Number, Domain::Number) => Family::Decimal,
        (own, other) if own.is_calendar() && other.is_calendar() => Family::Timestamp,
        (own, other) if own == other => first,
        (Domain::Binary, Domain::Text | Domain::Geometry) | (Domain::Text | Domain::Geometry, Domain::Binary) => {
            Family::Binary
        }
        _ => Family::Text,
    }
}
