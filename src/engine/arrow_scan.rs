//! Lets the embedded DuckDB scan Arrow batches where they are, reading only the columns that a statement uses.

use std::collections::BTreeMap;
use std::error::Error;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use duckdb::arrow::array::RecordBatch;
use duckdb::arrow::datatypes::SchemaRef;
use duckdb::core::{DataChunkHandle, LogicalTypeHandle, LogicalTypeId};
use duckdb::vtab::arrow::{record_batch_to_duckdb_data_chunk, to_duckdb_logical_type};
use duckdb::vtab::{BindInfo, InitInfo, TableFunctionInfo, VTab};

pub(super) const FUNCTION: &str = "whydiff_arrow";
/// The most rows that DuckDB takes from a table function at once.
const CHUNK_ROWS: usize = 2048;

/// The batches that SQL can scan, by number. A table function cannot be given state of its own without unsafe code.
static TABLES: Mutex<BTreeMap<u64, Arc<Table>>> = Mutex::new(BTreeMap::new());

fn tables() -> MutexGuard<'static, BTreeMap<u64, Arc<Table>>> {
    TABLES.lock().unwrap_or_else(PoisonError::into_inner)
}

pub(super) struct Table {
    schema: SchemaRef,
    batches: Vec<RecordBatch>,
    /// For each chunk, its batch and its first row in that batch.
    chunks: Vec<(usize, usize)>,
}

/// Batches that SQL can scan until this is dropped. Their types must be flat ones that DuckDB holds exactly.
pub struct ArrowScan(u64);

impl ArrowScan {
    pub fn new(schema: SchemaRef, batches: Vec<RecordBatch>) -> Self {
        static NEXT: AtomicU64 = AtomicU64::new(0);
        let chunks_of = |(number, batch): (usize, &RecordBatch)| {
            (0..batch.num_rows()).step_by(CHUNK_ROWS).map(move |start| (number, start))
        };
        let chunks = batches.iter().enumerate().flat_map(chunks_of).collect();
        let number = NEXT.fetch_add(1, Ordering::Relaxed);
        tables().insert(number, Arc::new(Table { schema, batches, chunks }));
        Self(number)
    }

    /// The SQL that follows FROM to read the rows.
    pub fn relation(&self) -> String {
        format!("{FUNCTION}({})", self.0)
    }
}

impl Drop for ArrowScan {
    fn drop(&mut self) {
        // Freeing a caller's buffers may wait for a lock of the caller's, so the list's own lock is let go first.
        let table = tables().remove(&self.0);
        drop(table);
    }
}

pub(super) struct ScanState {
    columns: Vec<usize>,
    next_chunk: AtomicUsize,
}

impl VTab for Table {
    type BindData = Arc<Table>;
    type InitData = ScanState;

    fn bind(bind: &BindInfo) -> Result<Arc<Table>, Box<dyn Error>> {
        let number = u64::try_from(bind.get_parameter(0).to_int64())?;
        let table = tables().get(&number).cloned().ok_or("there is no such frame")?;
        for field in table.schema.fields() {
            bind.add_result_column(field.name(), to_duckdb_logical_type(field.data_type())?);
        }
        bind.set_cardinality(table.batches.iter().map(|batch| batch.num_rows() as u64).sum(), true);
        Ok(table)
    }

    fn init(init: &InitInfo) -> Result<ScanState, Box<dyn Error>> {
        init.set_max_threads(std::thread::available_parallelism().map_or(1, usize::from) as u64);
        let columns = init.get_column_indices().into_iter().map(|column| column as usize).collect();
        Ok(ScanState { columns, next_chunk: AtomicUsize::new(0) })
    }

    fn func(scan: &TableFunctionInfo<Self>, output: &mut DataChunkHandle) -> Result<(), Box<dyn Error>> {
        let (table, state) = (scan.get_bind_data(), scan.get_init_data());
        let Some(&(number, start)) = table.chunks.get(state.next_chunk.fetch_add(1, Ordering::Relaxed)) else {
            output.set_len(0);
            return Ok(());
        };
        let batch = table.batches[number].project(&state.columns)?;
        record_batch_to_duckdb_data_chunk(&batch.slice(start, CHUNK_ROWS.min(batch.num_rows() - start)), output)
    }

    fn supports_pushdown() -> bool {
        true
    }

    fn parameters() -> Option<Vec<LogicalTypeHandle>> {
        Some(vec![LogicalTypeId::Bigint.into()])
    }
}
