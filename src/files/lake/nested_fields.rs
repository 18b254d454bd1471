//! Iceberg's structs, whose fields can be added, dropped, renamed and moved. The crate takes a nested field by its
//! position or its name, so each file is read in the layout that it was written with, and put right here by the ids.

use std::sync::Arc;

use duckdb::arrow::array::{Array, ArrayRef, AsArray, ListArray, MapArray, StructArray, new_null_array};
use duckdb::arrow::datatypes::{DataType, Field, FieldRef, Fields};
use parquet::arrow::PARQUET_FIELD_ID_META_KEY;

use crate::files::arrow::cells::cast;
use crate::files::arrow::shapes::children;
use crate::util::error::{Context, Result};

const ERROR: &str = "cannot give a nested column its present fields";

pub fn id_of(field: &Field) -> Option<&str> {
    field.metadata().get(PARQUET_FIELD_ID_META_KEY).map(String::as_str)
}

/// The ids and names of the fields of every struct in a column, in order. It is empty if the column has no struct.
pub fn layout(field: &Field) -> String {
    let inner = children(field.data_type()).iter();
    match field.data_type() {
        DataType::Struct(_) => inner.map(|own| format!("{:?} {:?}({})", id_of(own), own.name(), layout(own))).collect(),
        _ => inner.map(|own| layout(own)).collect(),
    }
}

/// The array with the fields of `wanted`. A field that it lacks is NULL.
pub fn with_fields_of(array: &ArrayRef, wanted: &DataType) -> Result<ArrayRef> {
    Ok(match (array.data_type(), wanted) {
        (DataType::Struct(_), DataType::Struct(fields)) => Arc::new(members(array.as_struct(), fields)?),
        (DataType::List(_), DataType::List(element)) => {
            let (_, offsets, values, nulls) = array.as_list::<i32>().clone().into_parts();
            let values = with_fields_of(&values, element.data_type())?;
            Arc::new(ListArray::try_new(Arc::clone(element), offsets, values, nulls).context(ERROR)?)
        }
        (DataType::Map(..), DataType::Map(entry, is_sorted)) if let DataType::Struct(fields) = entry.data_type() => {
            let (_, offsets, entries, nulls, _) = array.as_map().clone().into_parts();
            Arc::new(
                MapArray::try_new(Arc::clone(entry), offsets, members(&entries, fields)?, nulls, *is_sorted)
                    .context(ERROR)?,
            )
        }
        _ => cast(array, wanted)?,
    })
}

fn members(array: &StructArray, wanted: &Fields) -> Result<StructArray> {
    let member = |field: &FieldRef| match array.fields().iter().position(|own| id_of(own) == id_of(field)) {
        Some(position) => with_fields_of(array.column(position), field.data_type()),
        None => Ok(new_null_array(field.data_type(), array.len())),
    };
    StructArray::try_new(wanted.clone(), wanted.iter().map(member).collect::<Result<_>>()?, array.nulls().cloned())
        .context(ERROR)
}
