//! Arrow's values as text that loses nothing, spelled as the engines spell them.

use duckdb::arrow::array::{Array, ArrayRef, AsArray};
use duckdb::arrow::compute::{CastOptions, cast_with_options};
use duckdb::arrow::datatypes::{
    DataType, Float32Type, Float64Type, Int64Type, IntervalMonthDayNano, IntervalMonthDayNanoType, IntervalUnit,
    TimeUnit,
};

use super::shapes::{children, encoded_values};
use crate::files::Cell;
use crate::util::error::{Context, Result};
use crate::value::json::Node;
use crate::value::time::NANOS_PER_DAY;
use crate::value::{Family, Shape, interval, number, time};

/// The Julian day on which 1970 began.
const JULIAN_EPOCH: i128 = 2_440_588;

/// The text of each cell. `shapes` holds the shape of the array, and the shape of its column over all files. It is
/// `None` for a column of nothing but NULL.
pub fn texts(array: &ArrayRef, shapes: Option<(&Shape, &Shape)>) -> Result<Vec<Option<String>>> {
    match shapes {
        None => Ok(vec![None; array.len()]),
        Some((shape @ (Shape::List(_) | Shape::Record(_) | Shape::Map(..)), joined)) => {
            let print = |mut node: Node| {
                if shape != joined {
                    add_missing_fields(&mut node, joined);
                }
                (node != Node::Null).then(|| node.print())
            };
            Ok(nodes(array, shape)?.into_iter().map(print).collect())
        }
        Some((Shape::Scalar(Family::Boolean), Shape::Scalar(Family::Decimal))) => {
            scalars(&cast(array, &DataType::Int8)?, Family::Integer)
        }
        Some((shape, _)) => scalars(array, shape.family()),
    }
}

/// One of `texts` as a cell. Decimals are tallied, to find the type that a user's SQL can see them as.
pub fn cell(family: Family, text: Option<&str>) -> Cell<'_> {
    text.map_or(Cell::Null, if matches!(family, Family::Decimal | Family::Integer) { Cell::Text } else { Cell::Typed })
}

/// Adds as NULL the fields that only other files have, as is done for a missing column.
fn add_missing_fields(node: &mut Node, shape: &Shape) {
    match node {
        Node::Array(elements) => elements.iter_mut().for_each(|element| add_missing_fields(element, shape.element())),
        Node::Object(members) => {
            for (name, member) in members.iter_mut() {
                if let Some(member_shape) = shape.member(name) {
                    add_missing_fields(member, member_shape);
                }
            }
            let Shape::Record(fields) = shape else { return };
            for (name, _) in fields {
                if !members.iter().any(|(own, _)| own == name) {
                    members.push((name.clone(), Node::Null));
                }
            }
        }
        _ => {}
    }
}

/// A value that does not convert is an error, where Arrow would by default make it NULL.
pub fn cast(array: &ArrayRef, to: &DataType) -> Result<ArrayRef> {
    cast_with_options(array, to, &CastOptions { safe: false, ..CastOptions::default() }).context("cannot read a column")
}

fn nodes(array: &ArrayRef, shape: &Shape) -> Result<Vec<Node>> {
    if let Some(values) = encoded_values(array.data_type()) {
        return nodes(&cast(array, values)?, shape);
    }
    let mut all = match (shape, children(array.data_type())) {
        (Shape::Record(fields), _) => {
            let columns = array.as_struct().columns().iter().zip(fields);
            let columns = columns.map(|(column, (name, shape))| Ok((name, nodes(column, shape)?.into_iter())));
            let mut columns = columns.collect::<Result<Vec<_>>>()?;
            let mut row = |_| {
                Node::Object(columns.iter_mut().filter_map(|(name, own)| Some((name.clone(), own.next()?))).collect())
            };
            (0..array.len()).map(&mut row).collect()
        }
        (Shape::Map(key, value), _) => {
            let map = array.as_map();
            let name = |key: Node| if let Node::String(text) = key { text } else { key.print() };
            let entries: Vec<_> =
                nodes(map.keys(), key)?.into_iter().map(name).zip(nodes(map.values(), value)?).collect();
            map.offsets()
                .windows(2)
                .map(|ends| Node::Object(entries[ends[0] as usize..ends[1] as usize].to_vec()))
                .collect()
        }
        (Shape::List(element), [field]) => {
            let lists = cast(array, &DataType::LargeList(field.clone()))?;
            let (offsets, elements) =
                (lists.as_list::<i64>().offsets(), nodes(lists.as_list::<i64>().values(), element)?);
            offsets.windows(2).map(|ends| Node::Array(elements[ends[0] as usize..ends[1] as usize].to_vec())).collect()
        }
        _ => scalars(array, shape.family())?.into_iter().map(|text| leaf(text, shape.family())).collect::<Vec<_>>(),
    };
    for (row, node) in all.iter_mut().enumerate() {
        if array.is_null(row) {
            *node = Node::Null;
        }
    }
    Ok(all)
}

fn leaf(text: Option<String>, family: Family) -> Node {
    match text {
        None => Node::Null,
        Some(text) if family == Family::Json => Node::parse(&text).unwrap_or(Node::String(text)),
        Some(text) if family.domain() == crate::value::Domain::Number => Node::Bare(text),
        Some(text) => Node::String(text),
    }
}

fn scalars(array: &ArrayRef, family: Family) -> Result<Vec<Option<String>>> {
    use DataType::*;
    // Arrow keeps a date or a time as a count of units, each of which is `unit` nanoseconds long.
    let times = |unit: i128, infinite: i64| -> Result<Vec<Option<String>>> {
        let print = |count: i64| match family {
            Family::Time | Family::Interval => interval::print_clock(i128::from(count) * unit),
            _ if count == infinite => "infinity".into(),
            _ if count == -infinite => "-infinity".into(),
            _ => moment(i128::from(count) * unit, family),
        };
        Ok(cast(array, &Int64)?.as_primitive::<Int64Type>().iter().map(|count| count.map(print)).collect())
    };
    Ok(match array.data_type() {
        Null => vec![None; array.len()],
        encoded if let Some(values) = encoded_values(encoded) => scalars(&cast(array, values)?, family)?,
        Interval(_) => cast(array, &Interval(IntervalUnit::MonthDayNano))?
            .as_primitive::<IntervalMonthDayNanoType>()
            .iter()
            .map(|parts| parts.map(of_interval))
            .collect(),
        Float16 | Float32 => cast(array, &Float32)?
            .as_primitive::<Float32Type>()
            .iter()
            .map(|float| float.map(number::shortest))
            .collect(),
        Float64 => array.as_primitive::<Float64Type>().iter().map(|float| float.map(number::shortest)).collect(),
        Date32 => times(NANOS_PER_DAY, i32::MAX.into())?,
        Date64 => times(nanos_in(&TimeUnit::Millisecond), i64::MAX)?,
        Timestamp(unit, _) | Time32(unit) | Time64(unit) | Duration(unit) => times(nanos_in(unit), i64::MAX)?,
        Binary | LargeBinary | BinaryView | FixedSizeBinary(_) if !matches!(family, Family::Text | Family::Json) => {
            cast(array, &LargeBinary)?
                .as_binary::<i64>()
                .iter()
                .map(|bytes| bytes.map(|bytes| of_bytes(bytes, family)))
                .collect()
        }
        _ => cast(array, &LargeUtf8)?.as_string::<i64>().iter().map(|text| text.map(str::to_string)).collect(),
    })
}

fn of_interval(IntervalMonthDayNano { months, days, nanoseconds }: IntervalMonthDayNano) -> String {
    format!("{months} months {days} days {}", interval::print_clock(nanoseconds.into()))
}

pub fn nanos_in(unit: &TimeUnit) -> i128 {
    match unit {
        TimeUnit::Second => 1_000_000_000,
        TimeUnit::Millisecond => 1_000_000,
        TimeUnit::Microsecond => 1000,
        TimeUnit::Nanosecond => 1,
    }
}

fn moment(nanos: i128, family: Family) -> String {
    let text = time::print_nanos(nanos, family == Family::Date && nanos % NANOS_PER_DAY == 0);
    if family == Family::Instant && !text.ends_with("BC") { text + "+00" } else { text }
}

/// An INT96 time is the nanoseconds of a day, and then the Julian day.
pub fn int96_nanos(bytes: &[u8]) -> Option<i128> {
    let (nanos, day) = bytes.split_first_chunk()?;
    let day = i128::from(i32::from_le_bytes(day.try_into().ok()?));
    Some((day - JULIAN_EPOCH) * NANOS_PER_DAY + i128::from(i64::from_le_bytes(*nanos)))
}

fn of_bytes(bytes: &[u8], family: Family) -> String {
    let own = match (family, bytes.as_chunks()) {
        (Family::Timestamp | Family::Instant, _) => int96_nanos(bytes).map(|nanos| moment(nanos, family)),
        (Family::Uuid, _) => uuid::Uuid::from_slice(bytes).ok().map(|uuid| uuid.to_string()),
        (Family::Interval, ([months, days, millis], _)) => {
            let clock = interval::print_clock(i128::from(u32::from_le_bytes(*millis)) * 1_000_000);
            Some(format!("{} months {} days {clock}", u32::from_le_bytes(*months), u32::from_le_bytes(*days)))
        }
        _ => None,
    };
    own.unwrap_or_else(|| format!("\\x{}", hex::encode(bytes)))
}
