//! Whether DuckDB's own reader gives exactly what a set of Parquet files holds.
//!
//! It is much the quicker way, but it rounds or refuses some types, casts all files to one type, trusts statistics,
//! and confuses names that differ only by case. Only what it is known to read exactly is left to it.

use parquet::basic::{ConvertedType, Encoding, Type as Physical};
use parquet::file::metadata::ColumnChunkMetaData;
use parquet::schema::types::{ColumnDescPtr, Type};
use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use duckdb::arrow::array::{Array, ArrayRef, AsArray, make_array};
use duckdb::arrow::datatypes::{DataType, Field, TimeUnit};

use super::file::ParquetFile;
use crate::files::arrow::cells::int96_nanos;
use crate::files::arrow::shapes::children;
use crate::files::source::Source;
use crate::util::error::Result;
use crate::util::stop::Stop;
use crate::value::time::NANOS_PER_DAY;
use crate::value::{Family, Shape};

const MAX_DECIMAL_DIGITS: u8 = 38;
/// The name under which DuckDB says which file a row comes from.
const FILE_INDEX: &str = "file_index";

pub fn can_scan_in_place(sources: &[Source], stop: &Stop) -> Result<bool> {
    let mut types: HashMap<String, (DataType, Option<Shape>)> = HashMap::new();
    for source in sources {
        stop.check()?;
        let file = source.read(|| ParquetFile::open(&source.path))?;
        let mut columns = file.metadata.schema().fields().iter().zip(&file.shapes);
        let has_earlier_types = columns.all(|(field, shape)| {
            let own = (field.data_type().clone(), shape.clone());
            let earlier = types.entry(field.name().to_lowercase()).or_insert_with(|| own.clone());
            earlier.1 == own.1 && are_joined_exactly(&earlier.0, &own.0)
        });
        if !has_earlier_types || !is_read_exactly(&file) || source.read(|| has_fine_int96(&file, stop))? {
            return Ok(false);
        }
    }
    let mut folders = sources.iter().flat_map(|source| &source.folders);
    Ok(!folders.any(|(name, _)| types.contains_key(&name.to_lowercase()) || types.contains_key(FILE_INDEX)))
}

/// Whether DuckDB loses nothing when a column has one of these types in one file, and the other in another.
fn are_joined_exactly(first: &DataType, second: &DataType) -> bool {
    first == second
        || (first.is_signed_integer() && second.is_signed_integer())
        || (first.is_string() && second.is_string())
}

fn is_read_exactly(file: &ParquetFile) -> bool {
    let is_geometry = |shape: &Shape| *shape == Shape::Scalar(Family::Geometry);
    let mut chunks = file.metadata.metadata().row_groups().iter().flat_map(|group| group.columns());
    has_exact_fields(file.metadata.schema().fields(), &mut file.metadata.parquet_schema().columns().iter())
        && !file.shapes.iter().flatten().any(|shape| shape.any(&is_geometry))
        && chunks.all(is_exact_chunk)
}

fn has_exact_fields<'a>(fields: &[Arc<Field>], leaves: &mut impl Iterator<Item = &'a ColumnDescPtr>) -> bool {
    let mut names = HashSet::new();
    fields.iter().all(|field| {
        let is_exact = match children(field.data_type()) {
            [] => leaves.next().is_some_and(|leaf| is_exact_type(field.data_type(), leaf.self_type())),
            inner => has_exact_fields(inner, leaves),
        };
        is_exact && !field.name().is_empty() && names.insert(field.name().to_lowercase())
    })
}

fn is_exact_type(data_type: &DataType, leaf: &Type) -> bool {
    use DataType::*;
    let info = leaf.get_basic_info();
    // A type that only Arrow's own metadata gives is a plain integer to DuckDB.
    let is_annotated = info.logical_type_ref().is_some() || info.converted_type() != ConvertedType::NONE;
    match data_type {
        Dictionary(_, values) => is_exact_type(values, leaf),
        Decimal256(digits, _) => *digits <= MAX_DECIMAL_DIGITS,
        Duration(_) | Time64(TimeUnit::Nanosecond) | Float16 => false,
        Timestamp(..) if leaf.get_physical_type() == Physical::INT96 => true,
        _ => is_annotated || !data_type.is_temporal(),
    }
}

/// A chunk with statistics in the deprecated fields is not exact, because the old writers that filled them ordered
/// bytes, decimals and unsigned integers wrongly.
fn is_exact_chunk(chunk: &ColumnChunkMetaData) -> bool {
    let is_float = matches!(chunk.column_type(), Physical::FLOAT | Physical::DOUBLE);
    let has_old_statistics = chunk.statistics().is_some_and(|statistics| {
        statistics.is_min_max_deprecated() && statistics.min_bytes_opt().or(statistics.max_bytes_opt()).is_some()
    });
    !has_old_statistics && (is_float || chunk.encodings().all(|encoding| encoding != Encoding::BYTE_STREAM_SPLIT))
}

/// Whether an INT96 time holds more than DuckDB's microseconds can. Those from Spark, the usual writer, never do.
fn has_fine_int96(file: &ParquetFile, stop: &Stop) -> Result<bool> {
    let columns = file.metadata.parquet_schema().columns();
    let leaves: Vec<usize> =
        (0..columns.len()).filter(|&leaf| columns[leaf].physical_type() == Physical::INT96).collect();
    if leaves.is_empty() {
        return Ok(false);
    }
    // The `parquet` crate cannot read a map's values without its keys, so such times are assumed to be too fine.
    if file.shapes.iter().flatten().any(|shape| shape.any(&is_map_of_times)) {
        return Ok(true);
    }
    for batch in file.batches(Some(&leaves))? {
        stop.check()?;
        if batch?.columns().iter().any(has_fine_time) {
            return Ok(true);
        }
    }
    Ok(false)
}

fn is_map_of_times(shape: &Shape) -> bool {
    matches!(shape, Shape::Map(..)) && shape.any(&|part| matches!(part.family(), Family::Timestamp | Family::Instant))
}

fn has_fine_time(array: &ArrayRef) -> bool {
    let Some(times) = array.as_fixed_size_binary_opt() else {
        return array.to_data().child_data().iter().any(|child| has_fine_time(&make_array(child.clone())));
    };
    let is_plain = |nanos: i128| nanos % 1000 == 0 && nanos.abs() < 100_000_000 * NANOS_PER_DAY;
    times.iter().flatten().any(|bytes| !int96_nanos(bytes).is_some_and(is_plain))
}
