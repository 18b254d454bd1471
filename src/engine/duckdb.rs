//! The embedded DuckDB: a user's database file, or the scratch database that holds loaded files.

use std::sync::{Arc, Mutex};

use duckdb::arrow::array::{Array, AsArray, RecordBatch, StringArray};
use duckdb::arrow::compute::cast;
use duckdb::arrow::datatypes::DataType;
use duckdb::vscalar::{ArrowFunctionSignature, VArrowScalar};
use duckdb::{AccessMode, Config, Connection, Transaction};

use super::{Access, Described, Engine, Row, arrow_scan};
use crate::dialect::INNER_PREFIX;
use crate::spec::{Limits, MIN_MEMORY_BYTES};
use crate::util::error::{Context, Error, Result};
use crate::util::scratch::Scratch;
use crate::util::stop::Stop;
use crate::value::Reading;

pub struct Duckdb {
    connection: Connection,
    /// A batch of more bytes than this is appended alone. Appending takes two more copies of it, which cannot spill.
    large_batch_bytes: u64,
    appending_alone: Arc<Mutex<()>>,
    /// Where the database spills. It is declared last, so that it outlives the connection.
    scratch: Arc<Scratch>,
}

impl From<duckdb::Error> for Error {
    fn from(cause: duckdb::Error) -> Self {
        let message = cause.to_string();
        // Only the first paragraph is kept. The rest quotes the generated statement, or advises on DuckDB's settings.
        let first_paragraph = message.split("\n\n").next().unwrap_or_default();
        // DuckDB's suggestions for a misspelled column may be names that only whydiff uses.
        let is_shown = |line: &&str| !(line.starts_with("Candidate bindings") && line.contains(INNER_PREFIX));
        let error = Error::new(first_paragraph.lines().filter(is_shown).collect::<Vec<_>>().join(" "));
        if message.starts_with("Out of Memory") {
            error.hint("raise --memory-limit, or lower --threads")
        } else {
            error
        }
    }
}

impl Duckdb {
    pub fn open(path: &str, access: Access, limits: &Limits) -> Result<Self> {
        let mode = if access == Access::Read { AccessMode::ReadOnly } else { AccessMode::ReadWrite };
        let open = |config: Config| Connection::open_with_flags(path, config.access_mode(mode)?);
        let database = Self::start(limits, open)?;
        if limits.is_confined {
            database.execute("set enable_external_access = false")?;
        }
        Ok(database)
    }

    pub fn in_memory(limits: &Limits) -> Result<Self> {
        // A checkpoint would compress the loaded rows again and again, only for them to be read once or twice.
        let open = |config: Config| {
            Connection::open_in_memory_with_flags(
                config.with("checkpoint_threshold", "1000TB")?.with("force_compression", "uncompressed")?,
            )
        };
        let database = Self::start(limits, open)?;
        database.connection.register_table_function::<arrow_scan::Table>(arrow_scan::FUNCTION)?;
        Ok(database)
    }

    fn start(limits: &Limits, open: impl FnOnce(Config) -> duckdb::Result<Connection>) -> Result<Self> {
        let scratch = Scratch::new()?;
        // DuckDB's limit does not count the memory that it has freed but not yet given back to the system.
        let kept_bytes = format!("{}b", limits.memory_bytes / 8);
        // A quarter of the limit is left for the rows that come back.
        let config = Config::default()
            .enable_autoload_extension(false)?
            .max_memory(&format!("{}b", limits.memory_bytes / 4 * 3))?
            .threads(thread_count(limits) as i64)?
            .with("allocator_flush_threshold", &kept_bytes)?
            .with("allocator_bulk_deallocation_flush_threshold", &kept_bytes)?
            .with("temp_directory", scratch.path().join("spill").to_string_lossy())?
            .with("preserve_insertion_order", "false")?;
        let connection = open(config)?;
        connection.register_scalar_function::<Canonical>("whydiff_canonical")?;
        let large_batch_bytes = limits.memory_bytes / 8;
        Ok(Self { connection, large_batch_bytes, appending_alone: Arc::default(), scratch: Arc::new(scratch) })
    }

    /// Another connection to the same database.
    pub fn try_clone(&self) -> Result<Self> {
        let (appending_alone, scratch) = (Arc::clone(&self.appending_alone), Arc::clone(&self.scratch));
        Ok(Self { connection: self.connection.try_clone()?, appending_alone, scratch, ..*self })
    }

    pub fn scratch_folder(&self) -> &std::path::Path {
        self.scratch.path()
    }

    pub fn execute(&self, sql: &str) -> Result<()> {
        Ok(self.connection.execute_batch(sql)?)
    }

    /// Opens a transaction, which is rolled back unless it is committed.
    pub fn begin(&self) -> Result<Transaction<'_>> {
        Ok(self.connection.unchecked_transaction()?)
    }

    pub fn append(&self, table: &str, batches: Vec<RecordBatch>) -> Result<()> {
        let is_large = batches.iter().any(|batch| batch.get_array_memory_size() as u64 > self.large_batch_bytes);
        let _alone = is_large.then(|| self.appending_alone.lock());
        let mut appender = self.connection.appender(table)?;
        batches.into_iter().try_for_each(|batch| appender.append_record_batch(batch))?;
        Ok(appender.flush()?)
    }
}

/// Each thread needs memory that it cannot spill, so a low limit allows fewer of them.
fn thread_count(limits: &Limits) -> u64 {
    let cores = || std::thread::available_parallelism().map_or(1, usize::from) as u64;
    limits.threads.map_or_else(cores, u64::from).min(limits.memory_bytes / MIN_MEMORY_BYTES).max(1)
}

impl Engine for Duckdb {
    fn dialect(&self) -> &'static str {
        "duckdb"
    }

    fn query(&mut self, sql: &str, stop: &Stop, each: &mut dyn FnMut(Row) -> Result<()>) -> Result<()> {
        let handle = self.connection.interrupt_handle();
        stop.watch(
            move || handle.interrupt(),
            || {
                let mut statement = self.connection.prepare(sql)?;
                // The iterator panics on an error in mid-stream, so the statement is stepped instead.
                drop(statement.stream_arrow([])?);
                while let Some(chunk) = statement.step()? {
                    let arrays = chunk
                        .columns()
                        .iter()
                        .map(|column| cast(column, &DataType::Utf8))
                        .collect::<Result<Vec<_>, _>>()
                        .context("cannot read a result")?;
                    let columns: Vec<&StringArray> = arrays.iter().map(|array| array.as_string()).collect();
                    let mut cells = Vec::with_capacity(columns.len());
                    for row in 0..chunk.len() {
                        cells.clear();
                        cells.extend(
                            columns.iter().map(|column| column.is_valid(row).then(|| column.value(row).as_bytes())),
                        );
                        each(Row(&cells))?;
                    }
                }
                Ok(())
            },
        )
    }

    fn describe(&mut self, sql: &str, stop: &Stop) -> Result<Vec<Described>> {
        let mut columns = Vec::new();
        self.query(sql, stop, &mut |row| {
            let text = |index| Ok::<_, Error>(row.text(index)?.unwrap_or_default().to_string());
            columns.push(Described { name: text(0)?, type_name: text(1)? });
            Ok(())
        })?;
        Ok(columns)
    }
}

/// The SQL function `whydiff_canonical(reading, text)`. The reading is a constant, so it is parsed once for each batch.
struct Canonical;

impl VArrowScalar for Canonical {
    type State = ();

    fn invoke(_: &(), input: RecordBatch) -> Result<Arc<dyn Array>, Box<dyn std::error::Error>> {
        let column = |index: usize| input.column(index).as_string_opt::<i32>().ok_or("whydiff_canonical takes text");
        let reading = match column(0)?.iter().flatten().next() {
            Some(json) => serde_json::from_str::<Reading>(json)?,
            None => Reading::default(),
        };
        Ok(Arc::new(column(1)?.iter().map(|text| text.map(|text| reading.canonical(text))).collect::<StringArray>()))
    }

    fn signatures() -> Vec<ArrowFunctionSignature> {
        vec![ArrowFunctionSignature::exact(vec![DataType::Utf8, DataType::Utf8], DataType::Utf8)]
    }
}
