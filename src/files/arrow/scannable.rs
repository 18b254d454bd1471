//! A frame's column in a form that DuckDB can scan without changing any value.

use std::sync::Arc;

use duckdb::arrow::array::{Array, ArrayRef, AsArray, LargeStringArray};
use duckdb::arrow::datatypes::{DataType, Field, Int64Type, TimeUnit};

use super::cells::{self, cast};
use super::shapes::{children, encoded_values, shape};
use crate::files::loader::LoadedColumn;
use crate::util::error::{Error, Result};
use crate::util::stop::Stop;
use crate::value::{Family, Shape};

/// DuckDB prints times up to about this many microseconds from 1970, and takes the two extremes for infinity.
const MAX_MICROS: i64 = 9_000_000_000_000_000_000;

pub struct ScannableColumn {
    /// One array for each of the frame's batches.
    pub arrays: Vec<ArrayRef>,
    /// What the cells hold, if the arrays have their exact text because DuckDB has no type for them.
    pub as_text: Option<LoadedColumn>,
}

impl ScannableColumn {
    /// `arrays` must not be empty. `must_be_text` is for a column whose name DuckDB would change.
    pub fn new(field: &Field, arrays: Vec<ArrayRef>, must_be_text: bool, stop: &Stop) -> Result<Self> {
        require_known(field.data_type())?;
        let decode = |array: ArrayRef| match encoded_values(array.data_type()) {
            Some(values) => stop.check().and_then(|()| cast(&array, values)),
            None if field.extension_type_name() == Some("arrow.bool8") => cast(&array, &DataType::Boolean),
            None => Ok(array),
        };
        let arrays = arrays.into_iter().map(decode).collect::<Result<Vec<_>>>()?;
        let may_keep_type = !must_be_text && annotated(field).is_none();
        match may_keep_type.then(|| arrays.iter().map(in_exact_type).collect()).flatten() {
            Some(arrays) => Ok(Self { arrays, as_text: None }),
            None => Self::of_text(&field.clone().with_data_type(arrays[0].data_type().clone()), &arrays, stop),
        }
    }

    fn of_text(field: &Field, arrays: &[ArrayRef], stop: &Stop) -> Result<Self> {
        let shape = shape(field, &mut annotated);
        let family = shape.as_ref().map_or(Family::Text, Shape::family);
        let mut column = LoadedColumn { name: field.name().clone(), shape: shape.clone(), ..LoadedColumn::default() };
        let mut as_text = |array: &ArrayRef| {
            stop.check()?;
            let texts = cells::texts(array, shape.as_ref().zip(shape.as_ref()))?;
            texts.iter().for_each(|text| column.add(cells::cell(family, text.as_deref()), false));
            Ok(Arc::new(LargeStringArray::from(texts)) as ArrayRef)
        };
        let arrays = arrays.iter().map(&mut as_text).collect::<Result<_>>()?;
        Ok(Self { arrays, as_text: Some(column) })
    }
}

/// The family that one of Arrow's extension types stands for.
fn annotated(field: &Field) -> Option<Family> {
    match field.extension_type_name()? {
        "arrow.uuid" => Some(Family::Uuid),
        "arrow.json" => Some(Family::Json),
        "geoarrow.wkb" => Some(Family::Geometry),
        _ => None,
    }
}

fn require_known(data_type: &DataType) -> Result<()> {
    if matches!(data_type, DataType::Union(..)) {
        return Err(Error::new("a union of types cannot be compared").hint("cast it to one type, or drop it"));
    }
    let inner = children(data_type).iter().map(|field| field.data_type());
    inner.chain(encoded_values(data_type)).try_for_each(require_known)
}

/// The array in a type that DuckDB holds exactly, or `None` if there is none for these values. Most arrays need no copy.
fn in_exact_type(array: &ArrayRef) -> Option<ArrayRef> {
    use DataType::*;
    match array.data_type() {
        Boolean | Float32 | Float64 | Date32 | Utf8 | LargeUtf8 | Utf8View | Binary | LargeBinary | BinaryView => {
            Some(array.clone())
        }
        integer if integer.is_integer() => Some(array.clone()),
        &(Decimal32(digits, scale) | Decimal64(digits, scale) | Decimal128(digits, scale)) => {
            (0..=digits as i8).contains(&scale).then(|| array.clone())
        }
        // Every library has a unit of its own, so all get the same one where that loses nothing.
        Timestamp(unit, zone) => in_micros(array, unit, Timestamp(TimeUnit::Microsecond, zone.clone())),
        Time64(unit) => in_micros(array, unit, Time64(TimeUnit::Microsecond)),
        _ => None,
    }
}

fn in_micros(array: &ArrayRef, unit: &TimeUnit, to: DataType) -> Option<ArrayRef> {
    let counts = cast(array, &DataType::Int64).ok()?;
    let (counts, nanos) = (counts.as_primitive::<Int64Type>(), cells::nanos_in(unit) as i64);
    let micros = |count: i64| match nanos {
        1 => (count % 1000 == 0).then_some(count / 1000),
        _ => count.checked_mul(nanos / 1000).filter(|micros| (-MAX_MICROS..=MAX_MICROS).contains(micros)),
    };
    if *unit == TimeUnit::Microsecond {
        return counts.iter().flatten().all(|count| micros(count).is_some()).then(|| array.clone());
    }
    let converted = counts.try_unary::<_, Int64Type, ()>(|count| micros(count).ok_or(())).ok()?;
    let data = converted.into_data().into_builder().data_type(to).build().ok()?;
    Some(duckdb::arrow::array::make_array(data))
}
