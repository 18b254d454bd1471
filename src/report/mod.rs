//! The report's own types, which are its JSON format, and a writer for each output.

mod basis;
mod batch;
mod build;
mod charts;
mod estimate;
mod examples;
mod grids;
mod junit;
mod markdown;
mod notes;
mod output;
mod page;
mod resolved;
mod rows;
mod rules;
mod scans;
mod text;
mod verdict;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

pub use batch::{Batch, Entry, EntryResult};
pub use build::{Outcome, without_literals};
pub use grids::Grid;
pub use junit::junit;
pub use markdown::markdown;
pub use output::Output;
pub use page::{STYLE, html, inline_sources};
pub use rows::RowsFile;
pub use rules::RulesFile;
pub use scans::{Scan, Scans};
pub use text::Terminal;

use crate::explain::{Check, Comparison, Label};
use crate::model::Suggestion;
use crate::profile::Distribution;
use crate::schema::{Change, KeyOrigin};
use crate::side::{Both, Side};
use crate::spec::{Accepted, Algorithm};
use crate::transcript::Statement;
use estimate::Estimate;

const VERSION: u32 = 1;

#[derive(Debug, Serialize, Deserialize)]
pub struct Report {
    version: u32,
    pub verdict: Verdict,
    /// What the verdict rests on, in words to follow it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    qualifier: Option<String>,
    algorithm: Algorithm,
    key: Vec<Both<String>>,
    key_origin: KeyOrigin,
    rows: RowCounts,
    /// The differing rows that are missing from the target or lost a value. A profile cannot tell.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    lost_rows: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    settling: Option<Settling>,
    columns: Vec<ColumnCount>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub totals: Vec<ControlTotal>,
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
    #[serde(skip_serializing_if = "Option::is_none")]
    pub materialized: Option<Materialized>,
    compared: Compared,
    pub run: Run,
    cost: Cost,
}

/// From the best news to the worst.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    Same,
    Inconclusive,
    Different,
}

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct RowCounts {
    pub source: u64,
    pub target: u64,
    pub unchanged: u64,
    pub changed: u64,
    pub removed: u64,
    pub added: u64,
    pub accepted: u64,
    pub waived: u64,
    /// They are a sample's, or the least that a profile proves.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub estimated: bool,
}

/// The sums of a column of numbers over the rows that were compared, as decimal text.
#[derive(Debug, Serialize, Deserialize)]
pub struct ControlTotal {
    pub column: String,
    pub source: String,
    /// What the target's would be if every row of the source had arrived, converted by the rules.
    pub expected: String,
    pub target: String,
    /// The target's less the expected.
    pub difference: String,
    /// Floats were summed, to six decimal places.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub rounded: bool,
}

/// The rows and differences in each partition or period.
#[derive(Debug, Serialize, Deserialize)]
pub struct Breakdown {
    pub column: String,
    /// A period, a bucket's size, or `value`.
    pub by: String,
    pub parts: Vec<Part>,
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Part {
    /// `None` for the rows in which the column is NULL.
    pub label: Option<String>,
    pub source: u64,
    pub target: u64,
    pub changed: u64,
    pub removed: u64,
    pub added: u64,
    /// Those of its changed rows that the target has in another part.
    pub moved_out: u64,
    /// Changed rows that are counted in another part.
    pub moved_in: u64,
}

/// What became of the keys that differed at the first reading.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Settling {
    pub settled: u64,
    /// They still differ, but not as they did. Their rows are in no other count.
    pub changing: u64,
    pub persisting: u64,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Materialized {
    pub table: String,
    pub summary: String,
    pub clusters: String,
    /// This run's id, in a history.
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
    /// Removed under one key, and added under another.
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
    /// What moved in its columns' distributions.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    context: Vec<String>,
    /// A language model's opinion. Nothing else depends on it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    suggestion: Option<Suggestion>,
    samples: Vec<Sample>,
}

/// For a cluster whose rule holds of nearly all the rows under a condition.
#[derive(Debug, Serialize, Deserialize)]
struct Conversion {
    /// The widest such condition.
    #[serde(rename = "where")]
    condition: Option<String>,
    /// The rows there that kept their value. They count as unchanged until the rule is one that must hold.
    missed: u64,
    samples: Vec<Sample>,
}

/// Under a cluster's condition: its own rows, and all that its cause could have struck.
#[derive(Debug, Serialize, Deserialize)]
struct Extent {
    struck: u64,
    of: u64,
}

/// A line of `--rows`, and also a cluster's sample.
#[derive(Debug, Serialize, Deserialize)]
struct Sample {
    status: Status,
    key: Map<String, Value>,
    cells: Vec<Cell>,
}

#[derive(Debug, Serialize, Deserialize)]
struct Cell {
    column: String,
    source: Option<String>,
    target: Option<String>,
    /// What a rule that must hold, or a conversion, gives in place of `target`.
    #[serde(default, skip_serializing_if = "Option::is_none", deserialize_with = "present")]
    expected: Option<Option<String>>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    labels: Vec<Label>,
    #[serde(skip_serializing_if = "Option::is_none")]
    cluster: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    change: Option<Comparison>,
    /// A sample's cell that was too long to give whole.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    shortened: bool,
}

/// Reads a field that is there as `Some`, even if it is null.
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
    /// Those of `excluded` that `--exclude-audit` left out.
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
    /// The time or version at which it was read.
    #[serde(skip_serializing_if = "Option::is_none")]
    at: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    file: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    file_options: Option<crate::spec::FileOptions>,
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
    /// The SQL that ran, for a page or a server's job.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    statements: Vec<Statement>,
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
    seconds: f64,
    seconds_explaining: f64,
}

impl ComparedSide {
    fn name(&self) -> &str {
        let file = self.file.as_deref().map(|path| if path == "-" { "stdin" } else { path });
        file.or(self.table.as_deref()).unwrap_or("query")
    }
}

impl Part {
    pub fn rows(&mut self, side: Side) -> &mut u64 {
        if side == Side::Source { &mut self.source } else { &mut self.target }
    }

    fn differing(&self) -> u64 {
        self.changed + self.removed + self.added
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
