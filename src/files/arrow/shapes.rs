//! The shape of an Arrow column.

use duckdb::arrow::datatypes::{DataType, Field, FieldRef};

use crate::value::{Family, Shape};

/// The shape of a field, or `None` for the null type. `annotated` is called once for each leaf, in order, and gives
/// the leaf's family if something beside its Arrow type says what that is.
pub fn shape(field: &Field, annotated: &mut impl FnMut(&Field) -> Option<Family>) -> Option<Shape> {
    let mut inner = |field: &FieldRef| shape(field, annotated).unwrap_or(Shape::Scalar(Family::Json));
    match (field.data_type(), children(field.data_type())) {
        (encoded, _) if let Some(values) = encoded_values(encoded) => {
            shape(&field.clone().with_data_type(values.clone()), annotated)
        }
        (DataType::Map(..), [key, value]) => Some(Shape::Map(Box::new(inner(key)), Box::new(inner(value)))),
        (DataType::Struct(_), fields) => {
            Some(Shape::Record(fields.iter().map(|field| (field.name().clone(), inner(field))).collect()))
        }
        (_, [element]) => Some(Shape::List(Box::new(inner(element)))),
        (data_type, _) => scalar_shape(data_type, annotated(field)),
    }
}

/// The type of the values of an array that stores each distinct value, or each run of one value, only once.
pub fn encoded_values(data_type: &DataType) -> Option<&DataType> {
    match data_type {
        DataType::Dictionary(_, values) => Some(values),
        DataType::RunEndEncoded(_, values) => Some(values.data_type()),
        _ => None,
    }
}

/// The fields of a struct, the element of a list, or the key and the value of a map.
pub fn children(data_type: &DataType) -> &[FieldRef] {
    use DataType::*;
    match data_type {
        Struct(fields) => fields,
        Map(entries, _) => children(entries.data_type()),
        List(element) | LargeList(element) | FixedSizeList(element, _) | ListView(element) | LargeListView(element) => {
            std::slice::from_ref(element)
        }
        _ => &[],
    }
}

fn scalar_shape(data_type: &DataType, annotated: Option<Family>) -> Option<Shape> {
    use DataType::*;
    Some(Shape::Scalar(match data_type {
        Null => return None,
        Duration(_) => return Some(Shape::Duration),
        _ if let Some(family) = annotated => family,
        Utf8 | LargeUtf8 | Utf8View => Family::Text,
        Boolean => Family::Boolean,
        Float16 | Float32 => Family::Float32,
        Float64 => Family::Float64,
        Decimal32(..) | Decimal64(..) | Decimal128(..) | Decimal256(..) => Family::Decimal,
        Date32 | Date64 => Family::Date,
        Timestamp(_, None) => Family::Timestamp,
        Timestamp(_, Some(_)) => Family::Instant,
        Time32(_) | Time64(_) => Family::Time,
        Interval(_) => Family::Interval,
        _ if data_type.is_integer() => Family::Integer,
        _ => Family::Binary,
    }))
}
