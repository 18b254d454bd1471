//! A Delta table, through `delta_kernel`.

use std::collections::BTreeMap;
use std::fs::File;
use std::sync::Arc;

use delta_kernel::engine::arrow_conversion::TryIntoArrow;
use delta_kernel::engine::arrow_data::EngineDataArrowExt;
use delta_kernel::engine::arrow_utils::{fixup_parquet_read, parquet_read_plan};
use delta_kernel::engine::reader_options;
use delta_kernel::history_manager::{HistoryCommitType, latest_version_as_of};
use delta_kernel::scan::Scan;
use delta_kernel::scan::state::{ScanFile, transform_to_logical};
use delta_kernel::schema::{DataType as DeltaType, StructField};
use delta_kernel::{Engine, KernelError, Snapshot, SnapshotRef};
use delta_kernel_default_engine::DefaultEngineBuilder;
use duckdb::arrow::array::{BooleanArray, RecordBatch};
use duckdb::arrow::compute::filter_record_batch;
use duckdb::arrow::datatypes::{DataType, FieldRef, Schema, SchemaRef, TimeUnit};
use object_store::ObjectStore;
use object_store::local::LocalFileSystem;
use parquet::arrow::ProjectionMask;
use parquet::arrow::arrow_reader::{ArrowReaderMetadata, ParquetRecordBatchReaderBuilder};
use parquet::basic::Type as Physical;
use url::Url;

use super::{DataFile, LakeTable, unfetched};
use crate::files::staging::Staging;
use crate::files::staging::download::{self, Download};
use crate::util::error::{Context, Error, Result};
use crate::util::scratch::Scratch;
use crate::util::storage::{self, Bucket};
use crate::value::Moment;

const BATCH_ROWS: usize = 8192;
const UNREADABLE: &str = "cannot read it as Parquet";

pub struct DeltaTable {
    engine: Arc<dyn Engine>,
    /// `None` for a table on a disk.
    bucket: Option<Bucket>,
    scan: Scan,
    schema: SchemaRef,
    /// The names that the data files have for the columns which are not fetched.
    unfetched: Vec<String>,
    scan_files: Vec<ScanFile>,
    files: Vec<DataFile>,
}

impl From<KernelError> for Error {
    fn from(cause: KernelError) -> Self {
        match cause {
            KernelError::Backtraced { source, .. } => (*source).into(),
            KernelError::ObjectStore(cause) => storage::explain(&cause),
            cause => storage::explain(&cause),
        }
    }
}

impl DeltaTable {
    pub fn open(root: &str, at: Option<Moment>, staging: Staging) -> Result<Self> {
        let open = || Bucket::open(root, &BTreeMap::new(), staging.stop, &staging.progress.meter);
        let bucket = storage::is_remote(root).then(open).transpose()?;
        let store = bucket
            .as_ref()
            .map_or(Arc::new(LocalFileSystem::new()) as Arc<dyn ObjectStore>, |own| Arc::clone(&own.store));
        let engine: Arc<dyn Engine> = Arc::new(DefaultEngineBuilder::new(store).build());
        let snapshot = snapshot(&url_of(root)?, at, engine.as_ref())?;
        let columns = snapshot.schema();
        let schema: Schema = columns.as_ref().try_into_arrow().context("cannot read its schema")?;
        let left_out = unfetched(&schema, staging);
        let (unwanted, wanted): (Vec<_>, Vec<_>) = columns.fields().partition(|field| left_out.contains(field.name()));
        require_no_variant(&wanted)?;
        let projected = columns.project(&wanted.iter().map(|field| field.name()).collect::<Vec<_>>())?;
        let mode = snapshot.table_configuration().column_mapping_mode();
        let unfetched = unwanted.iter().map(|field| field.physical_name(mode).to_string()).collect();
        let scan = snapshot.scan_builder().with_schema(projected).build()?;
        let mut scan_files = Vec::new();
        for listed in scan.scan_metadata(engine.as_ref())? {
            staging.stop.check()?;
            scan_files = listed?.visit_scan_files(scan_files, |all: &mut Vec<ScanFile>, file| all.push(file))?;
        }
        let files = scan_files.iter().map(|file| data_file(scan.table_root(), file)).collect::<Result<_>>()?;
        Ok(Self { engine, bucket, scan, schema: Arc::new(schema), unfetched, scan_files, files })
    }

    /// Opens a data file. A remote one is downloaded first, without the columns that are not needed.
    fn open_file(&self, url: &Url) -> Result<(File, Option<Scratch>)> {
        let root = self.scan.table_root();
        if (url.host_str(), url.username()) != (root.host_str(), root.username()) {
            return Err(Error::new(
                "it is outside the table's own bucket, as in a shallow clone, which whydiff cannot read",
            ));
        }
        let Some(bucket) = &self.bucket else {
            let path = url.to_file_path().map_err(|()| Error::new("it is not a path"))?;
            return Ok((File::open(path).map_err(missing)?, None));
        };
        let key = percent_encoding::percent_decode_str(url.path()).decode_utf8_lossy();
        let (object, scratch) = (bucket.find(&key)?.ok_or_else(|| missing("there is no such file"))?, Scratch::new()?);
        let path = scratch.path().join("data.parquet");
        let downloads = &mut [Download::start(&object, &path)?];
        if !self.unfetched.is_empty() {
            download::footers(bucket, downloads)?;
        }
        download::rest(bucket, downloads, &self.unfetched)?;
        Ok((File::open(path).context("cannot read a temporary file")?, Some(scratch)))
    }

    /// The kernel's own reader would wrap far INT96 times around, such as the year 9999 that Spark writes so. This one
    /// reads them in microseconds, and leaves the rest to the kernel: column mapping, partition values and widened types.
    fn read_file(&self, url: &Url, file: &ScanFile, each: &mut dyn FnMut(RecordBatch) -> Result<()>) -> Result<()> {
        let (engine, physical, logical) =
            (self.engine.as_ref(), self.scan.physical_schema(), self.scan.logical_schema());
        let (data, _scratch) = self.open_file(url)?;
        let metadata = in_microseconds(ArrowReaderMetadata::load(&data, reader_options()).context(UNREADABLE)?)?;
        let (ordering, mask) = parquet_read_plan(physical, &metadata)?;
        let reader = ParquetRecordBatchReaderBuilder::new_with_metadata(data, metadata).with_batch_size(BATCH_ROWS);
        let reader = reader.with_projection(mask.unwrap_or_else(ProjectionMask::all)).build().context(UNREADABLE)?;
        // The vector ends at its last deleted row.
        let is_kept = file.dv_info.get_selection_vector(engine, self.scan.table_root())?;
        let mut is_kept = is_kept.map(|listed| listed.into_iter().chain(std::iter::repeat(true)));
        for batch in reader {
            let read = fixup_parquet_read(batch.context(UNREADABLE)?, &ordering, None, None, Some(physical))?;
            let batch = transform_to_logical(engine, Box::new(read), physical, logical, file.transform.clone())?
                .try_into_record_batch()?;
            each(match &mut is_kept {
                Some(is_kept) => {
                    filter_record_batch(&batch, &BooleanArray::from(is_kept.take(batch.num_rows()).collect::<Vec<_>>()))
                        .context(UNREADABLE)?
                }
                None => batch,
            })?;
        }
        Ok(())
    }
}

impl LakeTable for DeltaTable {
    fn version(&self) -> String {
        format!("Delta version {}", self.scan.snapshot().version())
    }

    fn schema(&self) -> SchemaRef {
        Arc::clone(&self.schema)
    }

    fn files(&self) -> &[DataFile] {
        &self.files
    }

    fn read(&self, file: usize, each: &mut dyn FnMut(RecordBatch) -> Result<()>) -> Result<()> {
        let file = &self.scan_files[file];
        let url = self.scan.table_root().join(&file.path).context("a data file has a bad path")?;
        self.read_file(&url, file, each).map_err(|error| error.within(&file.path))
    }
}

/// Equal values of a variant can have different bytes.
fn require_no_variant(fields: &[&StructField]) -> Result<()> {
    fn has_variant(data_type: &DeltaType) -> bool {
        match data_type {
            DeltaType::Variant(_) => true,
            DeltaType::Struct(fields) => fields.fields().any(|field| has_variant(field.data_type())),
            DeltaType::Array(array) => has_variant(array.element_type()),
            DeltaType::Map(map) => has_variant(map.key_type()) || has_variant(map.value_type()),
            _ => false,
        }
    }
    match fields.iter().find(|field| has_variant(field.data_type())) {
        Some(field) => Err(Error::new(format!("`{}` has the type variant, which whydiff cannot read", field.name()))
            .hint("give --key, and leave the column out with --exclude")),
        None => Ok(()),
    }
}

/// Has a file's INT96 times read in microseconds.
fn in_microseconds(file: ArrowReaderMetadata) -> Result<ArrowReaderMetadata> {
    fn converted(field: &FieldRef) -> FieldRef {
        let data_type = match field.data_type() {
            DataType::Timestamp(TimeUnit::Nanosecond, zone) => DataType::Timestamp(TimeUnit::Microsecond, zone.clone()),
            DataType::List(element) => DataType::List(converted(element)),
            DataType::Map(entries, is_sorted) => DataType::Map(converted(entries), *is_sorted),
            DataType::Struct(fields) => DataType::Struct(fields.iter().map(converted).collect()),
            other => other.clone(),
        };
        Arc::new(field.as_ref().clone().with_data_type(data_type))
    }
    if file.parquet_schema().columns().iter().all(|leaf| leaf.physical_type() != Physical::INT96) {
        return Ok(file);
    }
    let schema = Schema::new(file.schema().fields().iter().map(converted).collect::<Vec<_>>());
    ArrowReaderMetadata::try_new(Arc::clone(file.metadata()), reader_options().with_schema(Arc::new(schema)))
        .context(UNREADABLE)
}

fn missing(cause: impl std::fmt::Display) -> Error {
    Error::new(format!("cannot open this data file: {cause}")).hint("VACUUM removes the files of old versions")
}

fn url_of(root: &str) -> Result<Url> {
    let invalid = |()| Error::new("it is not a valid location");
    if !storage::is_remote(root) {
        return Url::from_directory_path(root).map_err(invalid);
    }
    let (bucket, key) = storage::split(root);
    let mut url = Url::parse(bucket).context("it is not a valid location")?;
    url.path_segments_mut().map_err(invalid)?.extend(key.split('/').filter(|name| !name.is_empty())).push("");
    Ok(url)
}

fn snapshot(root: &Url, at: Option<Moment>, engine: &dyn Engine) -> Result<SnapshotRef> {
    let latest = Snapshot::builder_for(root).build(engine)?;
    let version = match at {
        None => return Ok(latest),
        Some(Moment::Version(version)) if version > latest.version() => {
            return Err(
                Error::new(format!("it has no version {version}")).hint(format!("the newest is {}", latest.version()))
            );
        }
        Some(Moment::Version(version)) => version,
        Some(Moment::Time(time)) => {
            let found = latest_version_as_of(&latest, engine, time.as_millisecond(), HistoryCommitType::Recreatable);
            found.map_err(|cause| Error::from(cause).within(format!("it has no version as of {time}")))?.version
        }
    };
    Ok(Snapshot::builder_for(root).at_version(version).build(engine)?)
}

fn data_file(root: &Url, file: &ScanFile) -> Result<DataFile> {
    let partition: BTreeMap<_, _> = file.partition_values.iter().collect();
    let identity = format!("{root} {} {} {:?} {partition:?}", file.path, file.size, file.dv_info);
    let deleted = file.dv_info.cardinality()?.unwrap_or(0);
    Ok(DataFile { identity, rows: file.stats.as_ref().and_then(|stats| stats.num_records.checked_sub(deleted)) })
}
