//! What the user asked for, validated once. Flags and spec files both become [`Settings`], and then a [`Spec`].

mod accept;
mod checks;
mod connection;
mod file;
mod fingerprint;
mod frozen;
mod mappings;
mod masking;
mod model;
mod per_table;
mod scale;
mod serving;
mod settings;
mod units;
mod validate;
mod versioned;
mod watermarks;

use std::path::{Path, PathBuf};
use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub use accept::{Accepted, RULES_VERSION, Rules, Waived, is_match};
pub use connection::{Connection, Driver};
pub use file::{DEFAULT_PATH, SpecFile};
pub use fingerprint::Fingerprint;
pub use frozen::{Resolved, frozen};
pub use mappings::{Correction, Corrections};
pub use masking::without_secrets;
pub use model::ModelSpec;
pub use per_table::{Among, all_of};
pub use scale::{Grain, Incremental, Period, Sampling, Slicing};
pub use serving::AgentSettings;
pub use settings::{FileFormat, FileOptions, Scalar, Settings, SideSettings, Tolerances};
pub use units::{Moment, Threshold, duration};
pub use validate::MIN_MEMORY_BYTES;
pub use watermarks::Watermark;

use crate::side::Both;
use crate::value::Tolerance;

#[derive(Clone, Debug)]
pub struct Spec {
    /// What it was made from.
    pub settings: Settings,
    /// Its options were written for many tables, so it may lack the columns that they name.
    pub is_one_of_many: bool,
    pub sides: Both<SideSpec>,
    /// The sides are read at times that one statement cannot span.
    pub are_apart_in_time: bool,
    pub max_bytes: Option<u64>,
    pub key: KeyChoice,
    pub columns: Vec<String>,
    pub exclude: Vec<String>,
    pub exclude_audit: bool,
    /// An empty target says that the source's column has no partner.
    pub map: Vec<Both<String>>,
    pub auto_map: bool,
    pub corrections: Corrections,
    pub strict_schema: bool,
    pub incremental: Option<Incremental>,
    pub sampling: Option<Sampling>,
    pub distributions: bool,
    pub show_values: bool,
    pub partition: Option<Slicing>,
    pub time_dimension: Option<Slicing>,
    pub unit_rows: u64,
    pub tolerances: Vec<ToleranceSpec>,
    pub all_text: bool,
    pub assume_timezone: Option<String>,
    pub algorithm: Algorithm,
    pub bisection_factor: Option<u64>,
    pub bisection_threshold: Option<u64>,
    pub settle: Option<Duration>,
    pub recheck: Option<PathBuf>,
    pub rows: Option<PathBuf>,
    pub window: Option<Window>,
    pub materialize: Option<Materialize>,
    /// The whole file of `--accept`.
    pub rules: Rules,
    /// Those of its entries that are about this table.
    pub accepted: Vec<Accepted>,
    pub save_rules: Option<PathBuf>,
    pub no_values: bool,
    pub fail_above: Option<Threshold>,
    pub fail_on: Vec<FailOn>,
    pub min_rows: u64,
    pub resources: Resources,
    pub model: Option<ModelSpec>,
    /// The report lists the statements that ran.
    pub keeps_sql: bool,
}

#[derive(Clone, Debug)]
pub struct SideSpec {
    pub origin: Origin,
    /// Read the table as it was then.
    pub at: Option<Moment>,
    pub filters: Vec<String>,
    /// A column's name, and the SQL to compare in its place.
    pub expressions: Vec<(String, String)>,
    /// Columns that this side's connection leaves out of every table.
    pub exclude: Vec<String>,
    /// Names and types, if the spec declares them.
    pub columns: Option<Vec<(String, String)>>,
    /// The most statements that its connection allows at once.
    pub threads: Option<u32>,
}

#[derive(Clone, Debug)]
pub enum Origin {
    File {
        path: String,
        options: FileOptions,
    },
    Database {
        connection: Connection,
        relation: Relation,
    },
    /// A relation that can only be compiled for.
    Unconnected {
        relation: Relation,
    },
}

#[derive(Clone, Debug)]
pub struct Window {
    pub column: String,
    /// Back from now. Without one, the window starts at the target's earliest value.
    pub length: Option<jiff::Span>,
}

#[derive(Clone, Debug)]
pub struct Materialize {
    pub table: String,
    pub is_history: bool,
}

#[derive(Clone, Debug)]
pub enum Relation {
    Table(String),
    Query(String),
}

/// `orders` for `orders.csv.gz`.
pub fn file_stem(path: &Path) -> String {
    let is_compressed = path
        .extension()
        .is_some_and(|extension| ["gz", "zst"].iter().any(|known| extension.eq_ignore_ascii_case(known)));
    let path = if is_compressed { path.with_extension("") } else { path.to_path_buf() };
    path.file_stem().unwrap_or_default().to_string_lossy().into_owned()
}

impl Origin {
    /// The file's or table's name, for messages.
    pub fn name(&self) -> &str {
        match (self, self.relation()) {
            (Origin::File { path, .. }, _) if path == "-" => "stdin",
            (Origin::File { path, .. }, _) => path,
            (_, Some(Relation::Table(name))) => name,
            _ => "query",
        }
    }

    /// A table's name without its schema, or a file's without its folder and extensions.
    pub fn short_name(&self) -> String {
        match self {
            Origin::File { .. } => file_stem(Path::new(self.name())),
            _ => crate::sql::split_name(self.name()).pop().unwrap_or_default(),
        }
    }

    /// Its connection and its name or query, fit to be shown.
    pub fn address(&self) -> String {
        self.behind(Connection::to_string)
    }

    /// What tells it from any other. It is only ever hashed.
    pub fn identity(&self) -> String {
        self.behind(Connection::identity)
    }

    fn table_or_query(&self) -> &str {
        if let Some(Relation::Query(sql)) = self.relation() { sql } else { self.name() }
    }

    fn behind(&self, prefix: fn(&Connection) -> String) -> String {
        let name = self.table_or_query();
        self.connection().map_or(name.to_string(), |connection| format!("{} {name}", prefix(connection)))
    }

    pub fn relation(&self) -> Option<&Relation> {
        match self {
            Origin::File { .. } => None,
            Origin::Database { relation, .. } | Origin::Unconnected { relation } => Some(relation),
        }
    }

    pub fn connection(&self) -> Option<&Connection> {
        if let Origin::Database { connection, .. } = self { Some(connection) } else { None }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub enum KeyChoice {
    /// The declared key, else one that proves unique, else none.
    Find,
    /// Each column, and its name in the target if that differs.
    Given(Vec<(String, Option<String>)>),
    None,
}

#[derive(Clone, Debug)]
pub struct ToleranceSpec {
    /// A name or glob; every column that the tolerance fits if there is none.
    pub column: Option<String>,
    pub written: String,
    pub tolerance: Tolerance,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Algorithm {
    #[default]
    Auto,
    Joindiff,
    Hashdiff,
    Localdiff,
    Profile,
    Cascade,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum FailOn {
    Rows,
    Unexplained,
    #[serde(rename = "lost-data", alias = "lost_data")]
    LostData,
    #[serde(rename = "lost-constraints", alias = "lost_constraints")]
    LostConstraints,
    Schema,
    Inconclusive,
}

#[derive(Clone, Copy, Debug)]
pub struct Resources {
    pub threads: Option<u32>,
    pub memory_bytes: u64,
    pub timeout: Option<Duration>,
    /// SQL in the embedded engine may open no file but those that are compared.
    pub is_confined: bool,
}

impl Default for Resources {
    fn default() -> Self {
        Self { threads: None, memory_bytes: 2 << 30, timeout: None, is_confined: false }
    }
}
