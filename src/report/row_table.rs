//! The differing rows as an Arrow table in memory, with the columns that `--rows` gives a table.

use std::sync::Arc;

use duckdb::arrow::array::{
    Array, ArrayRef, BooleanArray, LargeStringArray, LargeStringBuilder, RecordBatch, make_array,
};
use duckdb::arrow::compute::{CastOptions, cast_with_options, filter};
use duckdb::arrow::datatypes::{DECIMAL128_MAX_PRECISION, DataType, TimeUnit};

use super::RowFormatter;
use crate::rows::Differences;
use crate::util::error::{Context, Result};
use crate::value::Family;

const ERROR: &str = "cannot make a table of the differing rows";

pub struct RowTable {
    /// Each column's name, the family of its values, and their text.
    columns: Vec<(String, Family, LargeStringArray)>,
    /// For each row, the positions in the report of the clusters that it is in.
    clusters: Vec<Vec<usize>>,
}

impl RowTable {
    pub fn new(formatter: &RowFormatter, rows: &dyn Differences) -> Result<Self> {
        let header = formatter.header();
        let mut builders: Vec<_> = header.iter().map(|_| LargeStringBuilder::with_capacity(0, 0)).collect();
        let mut clusters = Vec::new();
        rows.each(&mut |row| {
            builders.iter_mut().zip(formatter.cells(&row)).for_each(|(builder, cell)| builder.append_option(cell));
            clusters.push(formatter.clusters(&row));
            Ok(())
        })?;
        let columns = header.into_iter().zip(formatter.families()).zip(builders);
        let columns = columns.map(|((name, family), mut builder)| (name, family, builder.finish())).collect();
        Ok(Self { columns, clusters })
    }

    /// The rows that are in any of these clusters, or all rows. A column has the same type whichever rows are chosen.
    pub fn select(&self, clusters: Option<&[usize]>) -> Result<RecordBatch> {
        let is_chosen = |own: &Vec<usize>| clusters.is_none_or(|chosen| own.iter().any(|own| chosen.contains(own)));
        let chosen = BooleanArray::from(self.clusters.iter().map(is_chosen).collect::<Vec<_>>());
        let column = |(name, family, texts): &(String, Family, LargeStringArray)| {
            let values = typed(*family, texts).unwrap_or_else(|| Arc::new(texts.clone()));
            Ok((name.clone(), filter(&values, &chosen).context(ERROR)?, true))
        };
        RecordBatch::try_from_iter_with_nullable(self.columns.iter().map(column).collect::<Result<Vec<_>>>()?)
            .context(ERROR)
    }
}

/// The values in the family's Arrow type, if that holds every one of them exactly.
fn typed(family: Family, texts: &LargeStringArray) -> Option<ArrayRef> {
    let places =
        |text: &str| text.split_once('.').map_or(0, |(_, rest)| rest.bytes().take_while(u8::is_ascii_digit).count());
    let most_places = || texts.iter().flatten().map(places).max().unwrap_or(0);
    let all = |holds: fn(&str) -> bool| texts.iter().flatten().all(holds);
    let data_type = match family {
        Family::Boolean => DataType::Boolean,
        Family::Integer => DataType::Int64,
        Family::Float32 => DataType::Float32,
        Family::Float64 => DataType::Float64,
        Family::Decimal if all(|text| !text.contains(['e', 'E']) && !text.is_empty()) => {
            DataType::Decimal128(DECIMAL128_MAX_PRECISION, i8::try_from(most_places()).ok()?)
        }
        Family::Date if all(|text| text.len() == "2031-01-01".len()) => DataType::Date32,
        Family::Timestamp | Family::Instant => match most_places() {
            0..=6 => DataType::Timestamp(TimeUnit::Microsecond, None),
            7..=9 => DataType::Timestamp(TimeUnit::Nanosecond, None),
            _ => return None,
        },
        _ => return None,
    };
    let values = cast_with_options(texts, &data_type, &CastOptions { safe: false, ..CastOptions::default() }).ok()?;
    let (Family::Instant, DataType::Timestamp(unit, _)) = (family, data_type) else { return Some(values) };
    // The cast has moved each time to UTC. It cannot name that zone itself, since Arrow is built without zones.
    let in_utc = values.to_data().into_builder().data_type(DataType::Timestamp(unit, Some("UTC".into())));
    in_utc.build().ok().map(make_array)
}
