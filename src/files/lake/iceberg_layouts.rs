//! Finds the layout in which a data file of an Iceberg table has its nested columns.

use std::sync::Arc;

use duckdb::arrow::datatypes::{FieldRef, Schema};
use iceberg::scan::FileScanTask;
use iceberg::spec::{NestedFieldRef, SchemaRef};
use iceberg::table::Table;
use parquet::arrow::parquet_to_arrow_schema;
use parquet::file::metadata::{FooterTail, ParquetMetaDataReader};

use super::iceberg::{arrow_schema, wait};
use super::nested_fields::{id_of, layout};
use crate::util::error::{Context, Error, Result};
use crate::util::stop::Stop;

const FOOTER_ERROR: &str = "cannot read a data file as Parquet";

/// Every form that the table has had of the columns whose nested fields have changed.
pub struct Layouts(Vec<(NestedFieldRef, FieldRef)>);

impl Layouts {
    pub fn of(table: &Table) -> Result<Self> {
        let (mut schemas, mut all): (Vec<_>, Vec<(NestedFieldRef, FieldRef)>) =
            (table.metadata().schemas_iter().collect(), Vec::new());
        // The newest comes first, since it has the widest types.
        schemas.sort_by_key(|schema| std::cmp::Reverse(schema.schema_id()));
        for schema in schemas {
            let forms = schema.as_struct().fields().iter().cloned().zip(arrow_schema(schema)?.fields().to_vec());
            for (own, field) in forms.filter(|(own, _)| own.field_type.is_nested()) {
                if !all.iter().any(|(other, known)| other.id == own.id && layout(known) == layout(&field)) {
                    all.push((own, field));
                }
            }
        }
        let has_changed = |id: i32| all.iter().filter(|(own, _)| own.id == id).count() > 1;
        Ok(Self(all.iter().filter(|(own, _)| has_changed(own.id)).cloned().collect()))
    }

    /// The task's schema, with each changed column as the task's file has it. It is `None` if no column has changed.
    pub fn schema_of_file(&self, table: &Table, task: &FileScanTask, stop: &Stop) -> Result<Option<SchemaRef>> {
        let has_changed =
            |id: i32| task.project_field_ids().contains(&id) && self.0.iter().any(|(own, _)| own.id == id);
        if !task.project_field_ids().iter().any(|id| has_changed(*id)) {
            return Ok(None);
        }
        let file = footer(table, task, stop)?;
        let has_ids = file.fields().iter().all(|field| id_of(field).is_some());
        let as_written = |column: &NestedFieldRef| {
            let stored = file.fields().iter().find(|field| id_of(field) == Some(&column.id.to_string()));
            if !has_changed(column.id) || (has_ids && stored.is_none()) {
                return Ok(Arc::clone(column));
            }
            let form = self.0.iter().find(|(own, field)| {
                own.id == column.id
                    && !has_nested_default(column)
                    && stored.is_some_and(|stored| layout(stored) == layout(field))
            });
            let (form, _) = form.ok_or_else(|| {
                Error::new(format!(
                    "the nested fields of `{}` have changed in a way that whydiff cannot follow",
                    column.name
                ))
                .hint("give --key and leave the column out with --exclude, or compare the table through Trino or Spark")
            })?;
            Ok(Arc::new(iceberg::spec::NestedField { field_type: form.field_type.clone(), ..column.as_ref().clone() }))
        };
        let fields = task.schema().as_struct().fields().iter().map(as_written).collect::<Result<Vec<_>>>()?;
        Ok(Some(Arc::new(iceberg::spec::Schema::builder().with_fields(fields).build()?)))
    }
}

fn has_nested_default(column: &NestedFieldRef) -> bool {
    serde_json::json!(column.field_type).to_string().contains(r#""initial-default":"#)
}

fn footer(table: &Table, task: &FileScanTask, stop: &Stop) -> Result<Schema> {
    let (input, size) = (table.file_io().new_input(task.data_file_path())?, task.file_size_in_bytes());
    let last =
        |bytes: usize| wait(stop, async { input.reader().await?.read(size.saturating_sub(bytes as u64)..size).await });
    let length = FooterTail::try_from(&last(8)?[..]).context(FOOTER_ERROR)?.metadata_length();
    let metadata = ParquetMetaDataReader::decode_metadata(&last(length + 8)?).context(FOOTER_ERROR)?;
    parquet_to_arrow_schema(metadata.file_metadata().schema_descr(), None).context(FOOTER_ERROR)
}
