//! An Iceberg table, through the `iceberg` crate.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::io::Cursor;
use std::sync::{Arc, OnceLock};

use arrow_ipc::reader::StreamReader;
use arrow_ipc_of_iceberg::writer::StreamWriter;
use duckdb::arrow::array::RecordBatch;
use duckdb::arrow::datatypes::{Field, Schema, SchemaRef};
use futures_util::{StreamExt, TryStreamExt, stream};
use iceberg::arrow::schema_to_arrow_schema;
use iceberg::io::{FileIO, FileIOBuilder};
use iceberg::scan::{FileScanTask, FileScanTaskDeleteFile};
use iceberg::spec::{DataContentType, DataFileFormat, PrimitiveType, TableMetadata, Type};
use iceberg::table::Table;
use iceberg::{Runtime, TableIdent};

use super::catalog::LoadedTable;
use super::equality_deletes::EqualityDeletes;
use super::iceberg_layouts::Layouts;
use super::iceberg_storage::{TableStorage, without_file_scheme};
use super::nested_fields::with_fields_of;
use super::{DataFile, LakeTable, unfetched};
use crate::files::staging::Staging;
use crate::util::error::{Context, Error, Result};
use crate::util::stop::Stop;
use crate::util::storage::{self, runtime};
use crate::util::waiting::unless_stopped;
use crate::value::Moment;

const BATCH_ROWS: usize = 8192;
const METADATA_ERROR: &str = "cannot read its metadata";
const BATCH_ERROR: &str = "cannot read a batch of rows";

pub struct IcebergTable {
    table: Table,
    snapshot_id: Option<i64>,
    schema: SchemaRef,
    layouts: Layouts,
    tasks: Vec<FileScanTask>,
    files: Vec<DataFile>,
    /// By the path of their file. Each is read when a data file first needs it.
    equality_deletes: HashMap<String, OnceLock<Result<EqualityDeletes>>>,
    stop: Stop,
}

impl From<iceberg::Error> for Error {
    fn from(cause: iceberg::Error) -> Self {
        storage::explain(&cause)
    }
}

pub fn wait<T>(stop: &Stop, work: impl Future<Output = iceberg::Result<T>>) -> Result<T> {
    runtime()?.block_on(unless_stopped(stop, async { Ok(work.await?) }))
}

fn file_io(storage: &TableStorage) -> FileIO {
    FileIOBuilder::new(Arc::new(storage.clone())).build()
}

impl IcebergTable {
    pub fn of_file(file: &str, others: &[String], at: Option<Moment>, staging: Staging) -> Result<Self> {
        let mut storage = TableStorage::new(BTreeMap::new(), staging);
        let read = |file: &str| wait(staging.stop, TableMetadata::read_from(&file_io(&storage), file));
        let metadata = read(file)?;
        // A failed commit may have left a file that cannot be read, and that is no sign of another table.
        if others.iter().any(|other| read(other).is_ok_and(|other| other.uuid() != metadata.uuid())) {
            return Err(Error::new(
                "its folder has the metadata of two tables, as when one was dropped and made again",
            )
            .hint("name the current metadata file as the side, or read the table through its catalog"));
        }
        // The metadata names each file by its full path, so a copy of a table would be read from the original.
        let root = file.rsplit_once('/').and_then(|(folder, _)| folder.strip_suffix("/metadata"));
        if !metadata.properties().contains_key("write.metadata.path") {
            let old = without_file_scheme(metadata.location()).trim_end_matches('/');
            storage.moved = root.map(|root| (old.to_string(), root.to_string()));
        }
        Self::open(metadata, &storage, at, staging)
    }

    pub fn of_catalog(loaded: LoadedTable, at: Option<Moment>, staging: Staging) -> Result<Self> {
        let storage = TableStorage::new(loaded.granted(), staging);
        Self::open(serde_json::from_value(loaded.metadata).context(METADATA_ERROR)?, &storage, at, staging)
    }

    fn open(metadata: TableMetadata, storage: &TableStorage, at: Option<Moment>, staging: Staging) -> Result<Self> {
        let snapshot_id =
            at.map(|moment| snapshot_at(&metadata, moment)).transpose()?.or(metadata.current_snapshot_id());
        let metadata = if at.is_none() { with_current_schema(&metadata)? } else { metadata };
        let snapshot = snapshot_id.and_then(|id| metadata.snapshot_by_id(id));
        let columns =
            snapshot.map_or(Ok(Arc::clone(metadata.current_schema())), |snapshot| snapshot.schema(&metadata))?;
        let schema = arrow_schema(&columns)?;
        let table = Table::builder().metadata(metadata).identifier(TableIdent::from_strs(["whydiff", "table"])?);
        let table = table.file_io(file_io(storage)).runtime(Runtime::new(runtime()?)).readonly(true).build()?;
        let left_out = unfetched(&schema, staging);
        let wanted = schema.fields().iter().map(|field| field.name()).filter(|name| !left_out.contains(name));
        let scan =
            snapshot_id.into_iter().fold(table.scan().select(wanted), |scan, id| scan.snapshot_id(id)).build()?;
        let tasks: Vec<FileScanTask> = wait(staging.stop, async { scan.plan_files().await?.try_collect().await })?;
        let files = tasks.iter().map(|task| data_file(task, storage)).collect::<Result<_>>()?;
        let by_equality = tasks.iter().flat_map(FileScanTask::deletes).filter(|file| is_by_equality(file));
        let equality_deletes = by_equality.map(|file| (file.file_path.clone(), OnceLock::new())).collect();
        Ok(Self {
            layouts: Layouts::of(&table)?,
            table,
            snapshot_id,
            schema,
            tasks,
            files,
            equality_deletes,
            stop: staging.stop.clone(),
        })
    }

    fn read_task(&self, task: FileScanTask, each: &mut dyn FnMut(RecordBatch) -> Result<()>) -> Result<()> {
        let reader =
            self.table.reader_builder().with_data_file_concurrency_limit(1).with_batch_size(BATCH_ROWS).build();
        let mut batches = wait(&self.stop, async { reader.read(stream::iter([Ok(task)]).boxed()) })?.stream();
        while let Some(batch) = wait(&self.stop, batches.try_next())? {
            // The crate is built on another release of Arrow, and Arrow's own stream format is the safe way across.
            let mut writer = StreamWriter::try_new(Vec::new(), &batch.schema()).context(BATCH_ERROR)?;
            writer.write(&batch).context(BATCH_ERROR)?;
            let reader = StreamReader::try_new(Cursor::new(writer.into_inner().context(BATCH_ERROR)?), None);
            reader.context(BATCH_ERROR)?.try_for_each(|batch| each(batch.context(BATCH_ERROR)?))?;
        }
        Ok(())
    }

    /// Reads a file of deletes as if it were a data file, so that its columns get their present names and types.
    fn read_deletes(&self, file: &FileScanTaskDeleteFile, data: &FileScanTask) -> Result<EqualityDeletes> {
        let ids = file.equality_ids.clone().unwrap_or_default();
        let field = |id: &i32| {
            let name = &data.schema().as_struct().field_by_id(*id)?.name;
            self.schema.fields().find(name).map(|(_, field)| Arc::clone(field))
        };
        let fields = ids.iter().map(field).collect::<Option<Vec<_>>>().filter(|fields| !fields.is_empty());
        let mut deletes = EqualityDeletes::new(fields.ok_or_else(|| {
            Error::new("it has equality deletes on a nested or dropped column, which whydiff cannot apply")
                .hint("compact the table, or compare it through Trino or Spark")
        })?)?;
        let task =
            FileScanTask::builder().with_file_size_in_bytes(file.file_size_in_bytes).with_start(0).with_length(0);
        let task = task.with_data_file_path(file.file_path.clone()).with_data_file_format(file.file_format);
        let task = task.with_schema(data.schema_ref()).with_project_field_ids(ids).with_case_sensitive(true).build()?;
        self.read_task(task, &mut |batch| deletes.add(&batch))?;
        Ok(deletes)
    }
}

impl LakeTable for IcebergTable {
    fn version(&self) -> String {
        self.snapshot_id.map_or("Iceberg, with no snapshot".into(), |id| format!("Iceberg snapshot {id}"))
    }

    fn schema(&self) -> SchemaRef {
        Arc::clone(&self.schema)
    }

    fn files(&self) -> &[DataFile] {
        &self.files
    }

    fn read(&self, file: usize, each: &mut dyn FnMut(RecordBatch) -> Result<()>) -> Result<()> {
        let task = &self.tasks[file];
        let values = |file: &FileScanTaskDeleteFile| {
            self.equality_deletes[&file.file_path]
                .get_or_init(|| self.read_deletes(file, task))
                .as_ref()
                .map_err(Error::clone)
        };
        let deletes =
            task.deletes().iter().filter(|file| is_by_equality(file)).map(values).collect::<Result<Vec<_>>>()?;
        let as_written = self.layouts.schema_of_file(&self.table, task, &self.stop)?;
        self.read_task(without_equality_deletes(task, as_written.clone().unwrap_or(task.schema_ref()))?, &mut |batch| {
            let batch = if as_written.is_some() { with_present_fields(&batch, &self.schema)? } else { batch };
            each(deletes.iter().try_fold(batch, |batch, own| own.apply(&batch))?)
        })
    }
}

fn with_present_fields(batch: &RecordBatch, schema: &Schema) -> Result<RecordBatch> {
    let column = |field: &Arc<Field>| {
        let array = with_fields_of(batch.column_by_name(field.name())?, field.data_type());
        Some(array.map(|array| (field.name().clone(), array, true)))
    };
    let columns = schema.fields().iter().filter_map(column).collect::<Result<Vec<_>>>()?;
    RecordBatch::try_from_iter_with_nullable(columns).context(BATCH_ERROR)
}

fn is_by_equality(file: &FileScanTaskDeleteFile) -> bool {
    file.file_type == DataContentType::EqualityDeletes
}

/// The task with only its other deletes, and with the columns that the equality deletes need.
fn without_equality_deletes(task: &FileScanTask, schema: iceberg::spec::SchemaRef) -> Result<FileScanTask> {
    let (by_equality, others): (Vec<_>, Vec<_>) = task.deletes().iter().cloned().partition(is_by_equality);
    let needed: BTreeSet<i32> =
        by_equality.into_iter().flat_map(|file| file.equality_ids.unwrap_or_default()).collect();
    let further = needed.into_iter().filter(|id| !task.project_field_ids().contains(id));
    let rebuilt = FileScanTask::builder()
        .with_file_size_in_bytes(task.file_size_in_bytes())
        .with_start(task.start())
        .with_length(task.length())
        .with_record_count(task.record_count())
        .with_data_file_path(task.data_file_path().to_string())
        .with_data_file_format(task.data_file_format())
        .with_schema(schema)
        .with_project_field_ids(task.project_field_ids().iter().copied().chain(further).collect())
        .with_deletes(others)
        .with_partition(task.partition().cloned())
        .with_partition_spec(task.partition_spec().cloned())
        .with_name_mapping(task.name_mapping().cloned())
        .with_key_metadata(task.key_metadata().map(Box::from))
        .with_case_sensitive(task.case_sensitive());
    Ok(rebuilt.build()?)
}

/// The fields keep their ids as metadata, so a column that was dropped and added again makes another schema.
pub fn arrow_schema(columns: &iceberg::spec::Schema) -> Result<SchemaRef> {
    let writer =
        StreamWriter::try_new(Vec::new(), &schema_to_arrow_schema(columns)?).and_then(StreamWriter::into_inner);
    let schema =
        StreamReader::try_new(Cursor::new(writer.context(METADATA_ERROR)?), None).context(METADATA_ERROR)?.schema();
    let marked = |field: &Field| {
        let mut metadata = field.metadata().clone();
        if columns
            .field_by_name(field.name())
            .is_some_and(|own| *own.field_type == Type::Primitive(PrimitiveType::Uuid))
        {
            metadata.insert("ARROW:extension:name".to_string(), "arrow.uuid".to_string());
        }
        field.clone().with_metadata(metadata)
    };
    Ok(Arc::new(Schema::new(schema.fields().iter().map(|field| marked(field)).collect::<Vec<_>>())))
}

fn snapshot_at(metadata: &TableMetadata, moment: Moment) -> Result<i64> {
    let current_then = |millis: i64| metadata.history().iter().rfind(|entry| entry.timestamp_ms <= millis);
    let id = match moment {
        Moment::Version(id) => i64::try_from(id).ok(),
        Moment::Time(time) => current_then(time.as_millisecond()).map(|entry| entry.snapshot_id),
    };
    id.filter(|id| metadata.snapshot_by_id(*id).is_some()).ok_or_else(|| {
        let described = |entry: &iceberg::spec::SnapshotLog| {
            format!(
                "{} of {}",
                entry.snapshot_id,
                jiff::Timestamp::from_millisecond(entry.timestamp_ms).unwrap_or_default()
            )
        };
        let newest: Vec<String> = metadata.history().iter().rev().take(3).map(described).collect();
        Error::new(format!("it has no snapshot for {moment}"))
            .hint(format!("give a snapshot's id or a time; the newest are {}", newest.join(", ")))
    })
}

/// The crate reads a snapshot under the schema that it was written with. For the table as it is now, that would miss
/// a column that was added or renamed since the last write.
fn with_current_schema(metadata: &TableMetadata) -> Result<TableMetadata> {
    let mut json = serde_json::to_value(metadata).context(METADATA_ERROR)?;
    for snapshot in json.get_mut("snapshots").and_then(|all| all.as_array_mut()).into_iter().flatten() {
        snapshot["schema-id"] = metadata.current_schema_id().into();
    }
    serde_json::from_value(json).context(METADATA_ERROR)
}

fn data_file(task: &FileScanTask, storage: &TableStorage) -> Result<DataFile> {
    let is_vector = |format, content| format == DataFileFormat::Puffin && content == DataContentType::PositionDeletes;
    let of_deletes =
        task.deletes().iter().filter(|own| !is_vector(own.file_format, own.file_type)).map(|own| own.file_format);
    if let Some(format) = of_deletes.chain([task.data_file_format()]).find(|format| *format != DataFileFormat::Parquet)
    {
        return Err(Error::new(format!(
            "it has files in the format {format}, and whydiff reads only tables of Parquet"
        ))
        .hint("compare it through Trino or Spark"));
    }
    let mut deletes: Vec<_> =
        task.deletes().iter().map(|own| (storage.resolve(&own.file_path), own.content_offset)).collect();
    deletes.sort();
    let path = storage.resolve(task.data_file_path());
    let identity = format!("{path} {} {} {deletes:?} {:?}", task.start(), task.length(), task.partition());
    Ok(DataFile { identity, rows: if deletes.is_empty() { task.record_count() } else { None } })
}
