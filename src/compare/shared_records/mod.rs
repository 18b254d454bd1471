//! Loading two delimited files, or two data frames, without the records that both have.
//!
//! Equal rows pair off first, so leaving such pairs out changes no count. Their cells still count toward what each
//! column holds. Explanations get a sample of them, and have the files read again for anything more. If anything about
//! the files is unusual, both are loaded whole instead.

pub mod frames;
mod layout;
mod matching;
mod scans;

use std::sync::Mutex;

use rayon::prelude::*;

use super::DiffAlgorithm;
use super::comparison::Comparison;
use super::job::Job;
use super::key_counts::KeyCounts;
use crate::db::Sessions;
use crate::files::delimited::{Body, records};
use crate::files::{FileStore, LoadRequest, LoadedSide, Table, stored_name, view};
use crate::plan::{ColumnPlan, Plan};
use crate::spec::{Limits, Selection};
use crate::util::error::{Error, Result};
use crate::util::side::{Both, Side};
use crate::value::Domain;
use layout::Layout;
use matching::{Matched, Matcher};
pub use scans::SharedInFiles;

const SELECTED_TABLE: &str = "selected_rows";
const SHARED_TABLE: &str = "shared_rows";

/// The rows that were left out of both sides.
pub struct SharedRecords {
    pub rows: u64,
    /// For each side, a relation with a sample of all its rows. Both samples have the same keys.
    pub sampled: Both<String>,
    /// Whether those samples have every row.
    pub is_sample_whole: bool,
    /// For each side, a relation of all its rows. Of two files it has only the shared rows that have been loaded.
    pub whole: Both<String>,
    /// `None` for frames, whose rows SQL can scan at any time.
    pub files: Option<SharedInFiles>,
    /// The key's columns, and then the other compared ones, by their positions in each side.
    pairs: Vec<Both<usize>>,
    key_count: usize,
    /// Holds the batches that the relations of two frames read.
    _scanned: Vec<Both<LoadedSide>>,
}

/// What two files share, before anything is loaded.
pub struct MatchedFiles(Layout, Matched);

/// Why two files must be loaded whole.
pub enum Unmatched {
    MostRecordsDiffer,
    Unsuitable,
}

/// Finds the records that two files share.
pub fn compare(
    requests: Both<&LoadRequest>,
    limits: &Limits,
    selection: &Selection,
) -> Result<MatchedFiles, Unmatched> {
    let layout = Layout::new(requests, selection).ok_or(Unmatched::Unsuitable)?;
    let (&LoadRequest { all_text, stop, .. }, memory_bytes) = (requests.source, limits.memory_bytes as usize);
    let matcher = Matcher { layout: &layout, all_text, memory_bytes, stop, excess_of_unshared: 0.into() };
    match matcher.run() {
        Some(matched) => Ok(MatchedFiles(layout, matched)),
        None if matcher.excess_of_unshared.into_inner() > 0 => Err(Unmatched::MostRecordsDiffer),
        None => Err(Unmatched::Unsuitable),
    }
}

/// Loads the records that only one file has, and the samples.
pub fn load(
    store: &FileStore,
    requests: Both<&LoadRequest>,
    MatchedFiles(layout, matched): MatchedFiles,
) -> Result<(Both<LoadedSide>, SharedRecords)> {
    let sample_tables = Both::new("source_sample", "target_sample");
    let tables = Both::try_from_fn(|_| store.try_clone())?.par_try_map(|side, store| {
        let (body, request) = (&layout.bodies[side], requests[side]);
        let of_sample = &LoadRequest { table: sample_tables[side], all_text: true, ..*request };
        load_records(body, &store, of_sample, &matched.sample[side])?;
        let mut table = load_records(body, &store, request, &matched.rest[side])?;
        for (position, (column, seen)) in table.columns.iter_mut().zip(&matched.contents[side]).enumerate() {
            // A column that only the target has was tallied in all of its records.
            let is_complete = side == Side::Target && layout.partners[position].is_none();
            if is_complete { column.contents = *seen } else { column.contents += *seen }
        }
        Ok(table)
    })?;
    let views = |from: &dyn Fn(Side) -> String| {
        Both::try_from_fn(|side| view::typed_view(store, requests[side], &tables[side], &from(side)))
    };
    let relations = |from: &dyn Fn(Side) -> String| views(from).map(|views| views.map(|(relation, _)| relation));
    let loaded = views(&|side| requests[side].table.to_string())?;
    let shared = SharedRecords {
        rows: matched.rows,
        sampled: relations(&|side| sample_tables[side].to_string())?,
        is_sample_whole: matched.is_sample_whole,
        whole: relations(&|side| with_shared_rows(&layout, side, requests[side].table))?,
        pairs: layout.pairs.clone(),
        key_count: layout.key_count,
        files: Some(SharedInFiles {
            selected: relations(&|_| SELECTED_TABLE.to_string())?,
            rows: matched.rows,
            layout,
            skipped: matched.skipped,
            store: Mutex::new(store.try_clone()?),
        }),
        _scanned: Vec::new(),
    };
    Ok((
        loaded.map(|(relation, schema)| LoadedSide { relation, schema: Some(schema), ..LoadedSide::default() }),
        shared,
    ))
}

/// The rows of a side's table and the shared rows, which are loaded in the source's layout.
fn with_shared_rows(layout: &Layout, side: Side, table: &str) -> String {
    let cell = |partner: &Option<usize>| partner.map_or("null".to_string(), stored_name);
    let of_target = || format!("null, {}", layout.partners.iter().map(cell).collect::<Vec<_>>().join(", "));
    let columns = if side == Side::Source { "*".to_string() } else { of_target() };
    format!("(select * from {table} union all select {columns} from {SHARED_TABLE}) both_parts")
}

fn load_records(body: &Body, store: &FileStore, request: &LoadRequest, texts: &[Vec<u8>]) -> Result<Table> {
    /// Each text may have only a few records, and a batch costs the same however few it has.
    const TEXTS_IN_A_BATCH: usize = 64;
    let (wanted, mut loader) = (vec![true; body.names.len()], body.loader(store, request)?);
    let batch = body.batcher(request, &wanted);
    let batches = texts
        .par_chunks(TEXTS_IN_A_BATCH)
        .map(|texts| batch(&mut texts.iter().flat_map(|text| records(text, body.marks.quote))));
    loader.append(batches.collect::<Option<_>>().ok_or_else(file_changed_error)?)?;
    loader.finish()
}

fn file_changed_error() -> Error {
    Error::new("a file changed while it was being compared")
}

impl SharedRecords {
    /// Whether leaving out these records is valid for a plan: they must be equal under it, and their keys unique.
    pub fn suit(&self, plan: &Plan) -> bool {
        let Both { source, target } = plan.inputs.as_ref().map(|input| &input.schema.columns);
        let is_spelled_once = |(pair, column): (&Both<usize>, &ColumnPlan)| {
            let mut tally = source[pair.source].file.as_ref().map(|file| file.tally).unwrap_or_default();
            tally += target[pair.target].file.as_ref().map(|file| file.tally).unwrap_or_default();
            self.files.is_none() || column.domain() == Domain::Text || tally.has_one_spelling()
        };
        self.pairs.split_at(self.key_count) == (&plan.mapping.keys[..], &plan.mapping.values[..])
            && plan.mapping.keys.iter().zip(plan.keys()).all(is_spelled_once)
            && plan.columns.iter().all(|column| column.same_text_is_equal)
    }
}

/// The rows that were loaded are compared by another algorithm, and those that were left out count as unchanged.
pub struct WithSharedRecords<'s> {
    pub rows_left_out: u64,
    pub rest: &'s dyn DiffAlgorithm,
}

impl DiffAlgorithm for WithSharedRecords<'_> {
    fn run<'a>(
        &self,
        job: &Job<'a>,
        sessions: &mut Sessions,
        key_counts: Option<Both<KeyCounts>>,
    ) -> Result<Comparison<'a>> {
        // A sample of the differing rows would not line up with the sample that was kept of the files.
        let found = self.rest.run(&Job { needs_every_row: true, ..*job }, sessions, key_counts)?;
        Ok(Comparison { totals: found.totals.map(|rows| rows + self.rows_left_out), ..found })
    }
}
