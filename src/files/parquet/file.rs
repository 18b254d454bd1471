//! One Parquet file as typed Arrow batches that lose nothing.

use parquet::arrow::ProjectionMask;
use parquet::arrow::arrow_reader::{ArrowReaderMetadata, ArrowReaderOptions, ParquetRecordBatchReaderBuilder};
use parquet::basic::{ConvertedType, LogicalType, Type as Physical};
use parquet::file::metadata::ParquetStatisticsPolicy;
use parquet::schema::types::{ColumnDescriptor, SchemaDescriptor, Type, TypePtr};
use std::fs::File;
use std::path::Path;
use std::sync::Arc;

use duckdb::arrow::array::RecordBatch;
use duckdb::arrow::datatypes::Field;

use crate::files::arrow::shapes::shape;
use crate::util::error::{Context, Result};
use crate::value::{Family, Shape};

const UNREADABLE: &str = "cannot read it as Parquet";
const BATCH_ROWS: usize = 4096;

pub struct ParquetFile {
    file: File,
    pub metadata: ArrowReaderMetadata,
    /// The shape of each column, or `None` for a column of the null type.
    pub shapes: Vec<Option<Shape>>,
}

impl ParquetFile {
    pub fn open(path: &Path) -> Result<Self> {
        let file = File::open(path).context(UNREADABLE)?;
        let metadata = ArrowReaderMetadata::load(&file, ArrowReaderOptions::new()).context(UNREADABLE)?;
        let (mut leaves, geometries) = (metadata.parquet_schema().columns().iter(), geometry_columns(&metadata));
        let of_field = |field: &Arc<Field>| match shape(field, &mut |_| annotated(leaves.next()?)) {
            Some(Shape::Scalar(Family::Binary)) if geometries[field.name()]["encoding"] == "WKB" => {
                Some(Shape::Scalar(Family::Geometry))
            }
            shape => shape,
        };
        let shapes = metadata.schema().fields().iter().map(of_field).collect();
        Ok(Self { file, metadata, shapes })
    }

    pub fn names(&self) -> Vec<&str> {
        self.metadata.schema().fields().iter().map(|field| field.name().as_str()).collect()
    }

    /// Reads the rows, with all columns or only the given `leaves`. INT96 times and intervals come as their twelve
    /// bytes, because Arrow's types for them would wrap far years around and drop the months.
    pub fn batches(&self, leaves: Option<&[usize]>) -> Result<impl Iterator<Item = Result<RecordBatch>> + use<>> {
        let schema = SchemaDescriptor::new(
            with_raw_bytes(&self.metadata.parquet_schema().root_schema_ptr()).context(UNREADABLE)?,
        );
        let mask =
            leaves.map_or_else(ProjectionMask::all, |leaves| ProjectionMask::leaves(&schema, leaves.iter().copied()));
        let options = ArrowReaderOptions::new()
            .with_parquet_schema(Arc::new(schema))
            .with_column_stats_policy(ParquetStatisticsPolicy::SkipAll);
        let builder =
            ParquetRecordBatchReaderBuilder::try_new_with_options(self.file.try_clone().context(UNREADABLE)?, options);
        let reader = builder.and_then(|builder| builder.with_projection(mask).with_batch_size(BATCH_ROWS).build());
        Ok(reader.context(UNREADABLE)?.map(|batch| batch.context(UNREADABLE)))
    }
}

fn with_raw_bytes(node: &TypePtr) -> parquet::errors::Result<TypePtr> {
    let info = node.get_basic_info();
    if let Type::GroupType { fields, .. } = &**node {
        let fields = fields.iter().map(with_raw_bytes).collect::<Result<_, _>>()?;
        return Ok(Arc::new(Type::GroupType { basic_info: info.clone(), fields }));
    }
    if node.get_physical_type() != Physical::INT96 && info.converted_type() != ConvertedType::INTERVAL {
        return Ok(Arc::clone(node));
    }
    let bytes = Type::primitive_type_builder(info.name(), Physical::FIXED_LEN_BYTE_ARRAY).with_length(12);
    bytes.with_repetition(info.repetition()).build().map(Arc::new)
}

/// The geometry columns by name, as GeoParquet lists them in the file's metadata.
fn geometry_columns(metadata: &ArrowReaderMetadata) -> serde_json::Value {
    let pairs = metadata.metadata().file_metadata().key_value_metadata().into_iter().flatten();
    let listed =
        pairs.filter(|pair| pair.key == "geo").find_map(|pair| serde_json::from_str(pair.value.as_ref()?).ok());
    listed.map_or(serde_json::Value::Null, |listed: serde_json::Value| listed["columns"].clone())
}

/// The family of a leaf whose Arrow type does not show it.
fn annotated(leaf: &ColumnDescriptor) -> Option<Family> {
    match (leaf.logical_type_ref(), leaf.converted_type()) {
        (Some(LogicalType::Uuid), _) => Some(Family::Uuid),
        (Some(LogicalType::Geometry(_) | LogicalType::Geography(_)), _) => Some(Family::Geometry),
        (Some(LogicalType::Json), _) | (_, ConvertedType::JSON) => Some(Family::Json),
        (Some(LogicalType::Enum), _) | (_, ConvertedType::ENUM) => Some(Family::Text),
        _ => None,
    }
}
