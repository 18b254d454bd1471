//! What the user asked for, validated once. Flags and spec files both become [`Settings`], and then a [`Spec`].

mod accept;
mod connection;
mod file;
mod settings;
mod units;
mod validate;
mod versioned;

use std::path::PathBuf;
use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub use accept::{Accepted, RULES_VERSION, Waived};
pub use connection::{Connection, Driver, without_secrets};
pub use file::{DEFAULT_PATH, SpecFile};
pub use settings::{FileFormat, FileOptions, Scalar, Settings, SideSettings, Tolerances};
pub use units::Threshold;
pub use validate::MIN_MEMORY_BYTES;

use crate::side::Both;
use crate::value::Tolerance;

#[derive(Clone, Debug)]
pub struct Spec {
    pub sides: Both<SideSpec>,
    pub key: KeyChoice,
    pub columns: Vec<String>,
    pub exclude: Vec<String>,
    pub map: Vec<Both<String>>,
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
    pub accepted: Vec<Accepted>,
    pub save_rules: Option<PathBuf>,
    pub no_values: bool,
    pub fail_above: Option<Threshold>,
    pub fail_on: Vec<FailOn>,
    pub min_rows: u64,
    pub resources: Resources,
}

#[derive(Clone, Debug)]
pub struct SideSpec {
    pub origin: Origin,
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
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum FailOn {
    Rows,
    Unexplained,
    Schema,
    Inconclusive,
}

#[derive(Clone, Copy, Debug)]
pub struct Resources {
    pub threads: Option<u32>,
    pub memory_bytes: u64,
    pub timeout: Option<Duration>,
}

impl Default for Resources {
    fn default() -> Self {
        Self { threads: None, memory_bytes: 2 << 30, timeout: None }
    }
}
