//! The report's own types, which are its JSON format, and a writer for each output.

mod batch;
mod build;
mod examples;
mod grids;
mod junit;
mod markdown;
mod notes;
mod output;
mod rows;
mod rules;
mod text;

use std::time::Duration;

use serde::Serialize;
use serde_json::{Map, Value};

pub use batch::{Batch, Entry, EntryResult};
pub use build::{Outcome, without_literals};
pub use grids::Grid;
pub use junit::junit;
pub use markdown::markdown;
pub use output::Output;
pub use rows::RowsFile;
pub use rules::rules_file;
pub use text::Terminal;

use crate::explain::{Check, Comparison, Label};
use crate::progress::Meter;
use crate::schema::KeyOrigin;
use crate::side::Both;
use crate::spec::{Accepted, Algorithm, FailOn, Threshold};

const VERSION: u32 = 1;

#[derive(Debug, Serialize)]
pub struct Report {
    version: u32,
    pub verdict: Verdict,
    algorithm: Algorithm,
    key: Vec<Both<String>>,
    key_origin: KeyOrigin,
    rows: RowCounts,
    #[serde(skip_serializing_if = "Option::is_none")]
    settling: Option<Settling>,
    columns: Vec<ColumnCount>,
    schema: Vec<SchemaChange>,
    clusters: Vec<Cluster>,
    pub warnings: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub materialized: Option<Materialized>,
    compared: Compared,
    run: Run,
    cost: Cost,
}

/// From the best news to the worst.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    Same,
    Inconclusive,
    Different,
}

#[derive(Clone, Copy, Debug, Default, Serialize)]
pub struct RowCounts {
    pub source: u64,
    pub target: u64,
    pub unchanged: u64,
    pub changed: u64,
    pub removed: u64,
    pub added: u64,
    pub accepted: u64,
    pub waived: u64,
}

/// What became of the keys that differed at the first reading.
#[derive(Clone, Copy, Debug, Default, Serialize)]
pub struct Settling {
    pub settled: u64,
    /// They still differ, but not as they did. Their rows are in no other count.
    pub changing: u64,
    pub persisting: u64,
}

#[derive(Debug, Serialize)]
pub struct Materialized {
    pub table: String,
    pub summary: String,
    pub clusters: String,
    /// This run's id, in a history.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub run: Option<String>,
}

#[derive(Debug, Serialize)]
struct ColumnCount {
    source: String,
    target: String,
    changed: u64,
}

#[derive(Debug, Serialize)]
struct SchemaChange {
    change: SchemaChangeKind,
    source: Option<String>,
    target: Option<String>,
    impact: &'static str,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
enum SchemaChangeKind {
    Removed,
    Added,
    Renamed,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
enum Status {
    Changed,
    Removed,
    Added,
    /// Removed under one key, and added under another.
    Rekeyed,
}

#[derive(Debug, Serialize)]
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
    confidence: f64,
    part_of: Option<String>,
    samples: Vec<Sample>,
}

/// Under a cluster's condition: its own rows, and all that its cause could have struck.
#[derive(Debug, Serialize)]
struct Extent {
    struck: u64,
    of: u64,
}

/// A line of `--rows`, and also a cluster's sample.
#[derive(Debug, Serialize)]
struct Sample {
    status: Status,
    key: Map<String, Value>,
    cells: Vec<Cell>,
}

#[derive(Debug, Serialize)]
struct Cell {
    column: String,
    source: Option<String>,
    target: Option<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    labels: Vec<Label>,
    #[serde(skip_serializing_if = "Option::is_none")]
    cluster: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    change: Option<Comparison>,
    /// A sample's cell that was too long to give whole.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    shortened: bool,
}

#[derive(Debug, Serialize)]
struct Compared {
    source: ComparedSide,
    target: ComparedSide,
    excluded: Vec<String>,
    tolerances: Map<String, Value>,
    all_text: bool,
    assume_timezone: Option<String>,
    rules: Vec<Accepted>,
}

#[derive(Debug, Default, Serialize)]
struct ComparedSide {
    #[serde(skip)]
    name: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    engine: Option<&'static str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    connection: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    table: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    query: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    file: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    file_options: Option<crate::spec::FileOptions>,
    #[serde(rename = "where")]
    filters: Vec<String>,
    expressions: Map<String, Value>,
}

#[derive(Debug, Default, Serialize)]
struct Run {
    tool: &'static str,
    started: String,
    consistency: String,
}

#[derive(Debug, Default, Serialize)]
struct Cost {
    queries: u64,
    rows_fetched: u64,
    bytes_fetched: u64,
    rows_hashed: u64,
    seconds: f64,
    seconds_explaining: f64,
}

impl Report {
    pub fn finish(&mut self, started: jiff::Timestamp, elapsed: Duration, meter: &Meter) {
        self.run.started = format!("{started:.0}");
        self.cost = Cost {
            queries: meter.queries.get(),
            rows_fetched: meter.rows_fetched.get(),
            bytes_fetched: meter.bytes_fetched.get(),
            rows_hashed: meter.rows_hashed.get(),
            seconds_explaining: meter.milliseconds_explaining.get() as f64 / 1000.0,
            seconds: elapsed.as_millis() as f64 / 1000.0,
        };
    }

    /// Whether the exit status is 1.
    pub fn fails(&self, fail_on: &[FailOn], fail_above: Option<&Threshold>) -> bool {
        let is_too_many =
            |rows: u64| !fail_above.unwrap_or(&Threshold::Rows(0)).allows(rows, self.rows.source.max(self.rows.target));
        let unexplained: u64 =
            self.clusters.iter().filter(|cluster| cluster.labels == [Label::Other]).map(|cluster| cluster.rows).sum();
        fail_on.iter().any(|cause| match cause {
            FailOn::Rows => is_too_many(self.rows.differing()),
            FailOn::Unexplained => is_too_many(unexplained.min(self.rows.differing())),
            FailOn::Schema => self.schema.iter().any(|change| change.change != SchemaChangeKind::Renamed),
            FailOn::Inconclusive => self.verdict == Verdict::Inconclusive,
        })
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

impl RowCounts {
    fn differing(&self) -> u64 {
        self.changed + self.removed + self.added
    }
}
