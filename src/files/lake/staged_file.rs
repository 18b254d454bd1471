//! A temporary Parquet file that takes a table's rows.

use std::fs::File;
use std::path::Path;
use std::sync::Arc;

use duckdb::arrow::array::{ArrayRef, AsArray, RecordBatch, StringArray, new_null_array};
use duckdb::arrow::datatypes::{DataType, Field, FieldRef, Schema, SchemaRef};
use parquet::arrow::ArrowWriter;
use parquet::basic::Compression;
use parquet::file::properties::{EnabledStatistics, WriterProperties};

use crate::files::arrow::cells::cast;
use crate::util::error::{Context, Error, Result};

const ERROR: &str = "cannot write the table's rows to a temporary file";
/// A row group is held in memory until it is written.
const ROW_GROUP_BYTES: usize = 16 << 20;

pub struct StagedFile<'a> {
    writer: ArrowWriter<File>,
    schema: SchemaRef,
    unfetched: &'a [String],
}

impl<'a> StagedFile<'a> {
    /// The `unfetched` columns are written as NULL.
    pub fn create(path: &Path, schema: &Schema, unfetched: &'a [String]) -> Result<Self> {
        // UUIDs go as text, since this build of the `parquet` crate cannot mark bytes as a UUID.
        let stored = |field: &FieldRef| {
            let is_uuid = field.extension_type_name() == Some("arrow.uuid");
            Field::new(field.name(), if is_uuid { DataType::Utf8 } else { field.data_type().clone() }, true)
        };
        let schema = Arc::new(Schema::new(schema.fields().iter().map(stored).collect::<Vec<_>>()));
        // The file is read only a few times, so dictionaries and statistics would cost more than they save.
        let properties =
            WriterProperties::builder().set_dictionary_enabled(false).set_statistics_enabled(EnabledStatistics::None);
        let properties = properties.set_compression(Compression::SNAPPY).build();
        let writer = ArrowWriter::try_new(File::create(path).context(ERROR)?, Arc::clone(&schema), Some(properties));
        Ok(Self { writer: writer.context(ERROR)?, schema, unfetched })
    }

    pub fn write(&mut self, batch: &RecordBatch) -> Result<()> {
        let column = |field: &FieldRef| match batch.column_by_name(field.name()) {
            Some(array) => in_type(array, field.data_type()),
            None if self.unfetched.contains(field.name()) => Ok(new_null_array(field.data_type(), batch.num_rows())),
            None => Err(Error::new(format!("a data file gave no column `{}`", field.name()))),
        };
        let columns = self.schema.fields().iter().map(column).collect::<Result<_>>()?;
        self.writer.write(&RecordBatch::try_new(Arc::clone(&self.schema), columns).context(ERROR)?).context(ERROR)?;
        if self.writer.in_progress_size() >= ROW_GROUP_BYTES { self.writer.flush().context(ERROR) } else { Ok(()) }
    }

    pub fn finish(self) -> Result<()> {
        self.writer.close().map(drop).context(ERROR)
    }
}

fn in_type(array: &ArrayRef, stored: &DataType) -> Result<ArrayRef> {
    match (array.data_type(), stored) {
        (own, _) if own == stored => Ok(Arc::clone(array)),
        (DataType::RunEndEncoded(_, values), _) => in_type(&cast(array, values.data_type())?, stored),
        (DataType::FixedSizeBinary(16), DataType::Utf8) => {
            let text = |bytes: &[u8]| uuid::Uuid::from_slice(bytes).ok().map(|uuid| uuid.to_string());
            Ok(Arc::new(array.as_fixed_size_binary().iter().map(|bytes| text(bytes?)).collect::<StringArray>()))
        }
        _ => cast(array, stored),
    }
}
