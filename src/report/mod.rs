//! The report's own types, which are its JSON format, and a writer for each output.

mod basis;
mod batch;
mod build;
mod causes;
mod charts;
pub mod csv;
mod derivations;
mod effects;
mod estimate;
mod examples;
mod format;
mod grids;
mod junit;
mod lineage;
mod markdown;
mod notes;
mod page;
mod repair;
mod repair_commands;
mod resolved;
mod row_lines;
mod row_table;
mod rows;
mod rules;
mod scans;
mod text;
mod verdict;

use std::sync::Arc;

use bigdecimal::BigDecimal;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::compare::{ControlTotal, RowCounts, Settling};
use crate::explain::{CellChange, Check, Label, Renumbering};
use crate::profile::Distribution;
use crate::schema::{Change, KeyOrigin};
use crate::scope::Breakdown;
use crate::spec::{Accepted, Algorithm, FileOptions};
use crate::util::error::Result;
use crate::util::side::Both;
use crate::util::transcript::SentStatement;
use estimate::Estimate;

pub use batch::{Batch, Entry, EntryResult};
pub use build::Outcome;
pub use causes::ListedCause;
pub use format::Format;
pub use grids::Grid;
pub use lineage::{Lineage, mark_lineage};
pub use page::{STYLE, html, inline_sources};
pub use repair::{Batches, LeftAlone, RepairReport, RepairStatus, RepairedCause, RepairedTable, SkipReason};
pub use repair_commands::Commands;
pub use row_lines::RowSearch;
pub use row_table::RowTable;
pub use rows::RowFormatter;
pub use rules::RulesFile;
pub use scans::{Scan, Scans};
pub use text::Terminal;

const VERSION: u32 = 1;

#[derive(Debug, Serialize, Deserialize)]
pub struct Report {
    version: u32,
    pub verdict: Verdict,
    /// Words that follow the verdict and say what it rests on, such as `under 2 rules`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    qualifier: Option<String>,
    algorithm: Algorithm,
    key: Vec<Both<String>>,
    key_origin: KeyOrigin,
    rows: RowCounts,
    /// The number of rows that are missing from the target or lost a value. `None` for a profile, which cannot tell.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    lost_rows: Option<u64>,
    /// Of the removed rows that are in the target under another key, the number that changed outside their key too.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    rekeyed_and_changed: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    settling: Option<Settling>,
    columns: Vec<ColumnCount>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    totals: Vec<ControlTotal>,
    schema: Vec<Change>,
    clusters: Vec<Cluster>,
    #[serde(skip_serializing_if = "Option::is_none")]
    sample: Option<Estimate>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub partitions: Option<Breakdown>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub over_time: Option<Breakdown>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    distributions: Vec<Distribution>,
    pub warnings: Vec<String>,
    /// Keys and values were left out, because of `--no-values` or because only a profile was taken.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub values_withheld: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub materialized: Option<Materialized>,
    compared: Compared,
    pub run: Run,
    cost: Cost,
    #[serde(skip)]
    pub relations: Relations,
}

/// What the other comparisons of a run need to know of a table. It is not saved.
#[derive(Clone, Debug, Default)]
pub struct Relations {
    /// The table's names on the two sides.
    pub names: Vec<String>,
    pub renumbering: Option<Arc<Renumbering>>,
    /// Each column that changed, with the table that a foreign key links it to.
    pub changed_columns: Vec<(String, Option<String>)>,
}

/// The variants are ordered from the best news to the worst, so the maximum is the verdict of many comparisons.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    Same,
    Inconclusive,
    Different,
}

/// The names of the tables that `--materialize` wrote.
#[derive(Debug, Serialize, Deserialize)]
pub struct Materialized {
    pub table: String,
    pub summary: String,
    pub clusters: String,
    /// This run's id, if the tables keep a history of runs.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub run: Option<String>,
}

#[derive(Debug, Serialize, Deserialize)]
struct ColumnCount {
    source: String,
    target: String,
    changed: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Status {
    Changed,
    Removed,
    Added,
    /// The row was removed under one key, and added under another.
    Rekeyed,
}

#[derive(Debug, Serialize, Deserialize)]
struct Cluster {
    id: String,
    status: Status,
    columns: Vec<String>,
    labels: Vec<Label>,
    rows: u64,
    estimated: bool,
    summary: String,
    rule: Option<String>,
    #[serde(rename = "where")]
    condition: Option<String>,
    check: Option<Check>,
    extent: Option<Extent>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    conversion: Option<Conversion>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    loses_data: bool,
    confidence: f64,
    part_of: Option<String>,
    /// For a consequence, the id of the cluster that it follows from, and the formula that holds on both sides.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    caused_by: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    formula: Option<String>,
    /// How much the cluster adds to the sum of each column. The JSON has these as the parts of `totals`.
    #[serde(skip)]
    effects: Vec<(String, BigDecimal)>,
    /// Whether the effects were worked out from a sample of the cluster's rows.
    #[serde(skip)]
    has_estimated_effects: bool,
    /// What moved in the distributions of the cluster's columns.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    context: Vec<String>,
    /// A language model's opinion. Nothing else depends on it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    suggestion: Option<Suggestion>,
    samples: Vec<Sample>,
}

/// The details of a cluster whose rule holds of nearly all the rows under a condition.
#[derive(Debug, Serialize, Deserialize)]
struct Conversion {
    /// The widest condition under which the rule holds of nearly all the rows.
    #[serde(rename = "where")]
    condition: Option<String>,
    /// The condition leaves out the rows above some value, which may be rows that the conversion missed.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    has_upper_bound: bool,
    /// The number of rows under the condition that kept their value. They count as unchanged until the rule is accepted
    /// as one that must hold.
    missed: u64,
    samples: Vec<Sample>,
}

/// How many rows under a cluster's condition its cause affected, out of all that it could have affected.
#[derive(Debug, Serialize, Deserialize)]
struct Extent {
    #[serde(rename = "struck")]
    affected: u64,
    of: u64,
}

/// One differing row, as a line of `--rows` or as a sample of a cluster.
#[derive(Debug, Serialize, Deserialize)]
struct Sample {
    status: Status,
    key: Map<String, Value>,
    cells: Vec<Cell>,
    /// The cluster of a row that has only a key, and so no cell to name it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    cluster: Option<String>,
}

#[derive(Debug, Serialize, Deserialize)]
struct Cell {
    column: String,
    source: Option<String>,
    target: Option<String>,
    /// The value that the target should have, according to a conversion or a rule that must hold. `Some(None)` is NULL.
    #[serde(default, skip_serializing_if = "Option::is_none", deserialize_with = "present")]
    expected: Option<Option<String>>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    labels: Vec<Label>,
    #[serde(skip_serializing_if = "Option::is_none")]
    cluster: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    change: Option<CellChange>,
    /// The cell was too long to give whole in a cluster's sample, and was cut.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    shortened: bool,
}

/// Deserializes a field that is present as `Some`, even if it is null.
fn present<'de, D: serde::Deserializer<'de>>(deserializer: D) -> Result<Option<Option<String>>, D::Error> {
    Deserialize::deserialize(deserializer).map(Some)
}

#[derive(Debug, Serialize, Deserialize)]
struct Compared {
    source: ComparedSide,
    target: ComparedSide,
    /// Every pair of columns whose names differ, compared or not.
    map: Vec<Both<String>>,
    excluded: Vec<String>,
    /// The columns in `excluded` that `--exclude-audit` left out.
    audit: Vec<String>,
    strict_schema: bool,
    tolerances: Map<String, Value>,
    all_text: bool,
    assume_timezone: Option<String>,
    rules: Vec<Accepted>,
    /// Each option that left rows out, in words.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    only: Vec<String>,
}

#[derive(Debug, Default, Serialize, Deserialize)]
struct ComparedSide {
    #[serde(skip_serializing_if = "Option::is_none")]
    engine: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    connection: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    table: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    query: Option<String>,
    /// The time or version at which the side was read.
    #[serde(skip_serializing_if = "Option::is_none")]
    at: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    file: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    file_options: Option<FileOptions>,
    /// The version of a Delta or Iceberg table that was read.
    #[serde(skip_serializing_if = "Option::is_none")]
    version: Option<String>,
    /// The kind of data frame, such as `pandas.DataFrame`.
    #[serde(skip_serializing_if = "Option::is_none")]
    frame: Option<String>,
    #[serde(rename = "where")]
    filters: Vec<String>,
    expressions: Map<String, Value>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    row_security: bool,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    masked: Vec<String>,
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Run {
    tool: String,
    started: String,
    consistency: String,
    /// Some results are from a checkpoint, and so from earlier snapshots.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub resumed: bool,
    /// The SQL that ran. It is kept only for an HTML page or a server's job.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    statements: Vec<SentStatement>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    statements_left_out: Option<u64>,
}

#[derive(Debug, Default, Serialize, Deserialize)]
struct Cost {
    queries: u64,
    rows_fetched: u64,
    bytes_fetched: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    bytes_scanned: Option<u64>,
    rows_hashed: u64,
    #[serde(default)]
    rows_loaded: u64,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    bytes_downloaded: Option<u64>,
    seconds: f64,
    seconds_explaining: f64,
}

impl Report {
    pub fn set_versions(&mut self, versions: Both<Option<String>>) {
        (self.compared.source.version, self.compared.target.version) = (versions.source, versions.target);
    }
}

impl ComparedSide {
    fn name(&self) -> &str {
        let file = self.file.as_deref().map(|path| if path == "-" { "stdin" } else { path });
        file.or(self.table.as_deref()).or(self.frame.as_deref()).unwrap_or("query")
    }
}

impl Verdict {
    fn word(self) -> &'static str {
        match self {
            Verdict::Same => "same",
            Verdict::Inconclusive => "inconclusive",
            Verdict::Different => "different",
        }
    }
}

/// A language model's opinion of a cluster's cause.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Suggestion {
    pub labels: Vec<Label>,
    pub rationale: String,
    pub confidence: f64,
    /// The keys of the rows that the model pointed to.
    pub evidence_rows: Vec<Value>,
    pub recommended_checks: Vec<String>,
    /// The number of answers that agreed and passed the guards, and the number that were asked for.
    pub votes: [usize; 2],
}
