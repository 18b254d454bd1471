//! The groups of a `Spec`. Each step of a comparison is given only the groups that it needs.

use std::path::PathBuf;
use std::time::Duration;

use super::accept::{Accepted, Rules};
use super::llm::LlmSpec;
use super::mappings::Corrections;
use super::scale::{Incremental, Partitioning, Sampling};
use super::units::Threshold;
use super::values::{Algorithm, FailOn};
use crate::util::side::Both;
use crate::value::Tolerance;

/// Which columns are compared, how they are paired, and which of them are the key.
#[derive(Clone, Debug)]
pub struct Selection {
    pub key: KeyChoice,
    pub columns: Vec<String>,
    pub exclude: Vec<String>,
    /// The columns that each side's connection leaves out of every table.
    pub excluded_by_connection: Both<Vec<String>>,
    pub exclude_audit: bool,
    /// The pairs of `--map`. An empty target says that the source's column has no partner.
    pub map: Vec<Both<String>>,
    pub auto_map: bool,
    pub corrections: Corrections,
    /// The source table's name, by which saved corrections refer to the table.
    pub table: String,
    /// These options were written for many tables, so this table may lack the columns that they name.
    pub is_one_of_many: bool,
}

/// Which rows are compared, beyond each side's own filters, and how they are broken down.
#[derive(Clone, Debug)]
pub struct Scope {
    pub window: Option<Window>,
    pub incremental: Option<Incremental>,
    pub sampling: Option<Sampling>,
    pub recheck: Option<PathBuf>,
    pub settle: Option<Duration>,
    pub partition: Option<Partitioning>,
    pub time_dimension: Option<Partitioning>,
}

/// What counts as equal.
#[derive(Clone, Debug, Default)]
pub struct Equality {
    pub tolerances: Vec<ToleranceSpec>,
    pub all_text: bool,
    pub assume_timezone: Option<String>,
    pub strict_schema: bool,
    /// The whole file of `--accept`.
    pub rules: Rules,
    /// The entries of `rules` that are about this table.
    pub accepted: Vec<Accepted>,
    /// These options were written for many tables, so this table may lack the columns that they name.
    pub is_one_of_many: bool,
}

/// How the differing rows are found. Apart from a profile, which compares no rows, every choice gives the same result.
#[derive(Clone, Copy, Debug)]
pub struct Strategy {
    pub algorithm: Algorithm,
    pub bisection_factor: Option<u64>,
    pub bisection_threshold: Option<u64>,
    pub unit_rows: u64,
    /// One statement can read both sides. Files count as tables of the embedded database.
    pub is_one_database: bool,
}

/// What a comparison produces besides its counts and causes.
#[derive(Clone, Debug)]
pub struct Outputs {
    pub rows: Option<PathBuf>,
    /// The ids and labels of the causes whose rows are written. If there are none, all rows are.
    pub rows_of: Vec<String>,
    pub materialize: Option<Materialize>,
    pub save_rules: Option<PathBuf>,
    pub distributions: bool,
    /// Whether to profile a sample of the rows, if no profile of them all is asked for.
    pub sampled_distributions: bool,
    pub llm: Option<LlmSpec>,
}

/// Which values may leave the database, and which may be shown.
#[derive(Clone, Copy, Debug, Default)]
pub struct Privacy {
    pub no_values: bool,
    pub show_values: bool,
    /// No output may hold a value, because of `--no-values` or because only a profile was asked for.
    pub hides_values: bool,
    /// A row's values must stay in the database until a diff of rows needs them.
    pub keeps_values_in_place: bool,
    /// The report lists the statements that ran.
    pub lists_statements: bool,
}

/// What decides the exit status.
#[derive(Clone, Debug)]
pub struct ExitPolicy {
    pub fail_on: Vec<FailOn>,
    pub fail_above: Option<Threshold>,
    pub min_rows: u64,
}

/// The resources that a comparison may use.
#[derive(Clone, Copy, Debug)]
pub struct Limits {
    pub threads: Option<u32>,
    pub connections_per_side: u32,
    pub memory_bytes: u64,
    pub timeout: Option<Duration>,
    pub max_bytes: Option<u64>,
    /// SQL in the embedded engine may open no file but those that are compared.
    pub is_confined: bool,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            threads: None,
            connections_per_side: 1,
            memory_bytes: 2 << 30,
            timeout: None,
            max_bytes: None,
            is_confined: false,
        }
    }
}

impl Scope {
    pub fn is_partitioned(&self) -> bool {
        self.partition.is_some() || self.time_dimension.is_some()
    }

    /// Whether some rows are read by key, after the first comparison or in place of it.
    pub fn reads_rows_again(&self) -> bool {
        self.settle.is_some() || self.recheck.is_some() || self.incremental.is_some()
    }
}

impl Strategy {
    pub fn has_bisection_options(&self) -> bool {
        self.bisection_factor.or(self.bisection_threshold).is_some()
    }
}

#[derive(Clone, Debug, PartialEq)]
pub enum KeyChoice {
    /// Use the declared key, or else columns that prove unique, or else no key.
    Find,
    /// Each column of `--key`, with its name in the target if that differs.
    Given(Vec<(String, Option<String>)>),
    None,
}

#[derive(Clone, Debug)]
pub struct ToleranceSpec {
    /// A column's name or a glob. Without one, the tolerance applies to every column that it fits.
    pub column: Option<String>,
    pub written: String,
    pub tolerance: Tolerance,
}

#[derive(Clone, Debug)]
pub struct Window {
    pub column: String,
    /// How far back from now the window reaches. Without a length, it starts at the target's earliest value.
    pub length: Option<jiff::Span>,
}

#[derive(Clone, Debug)]
pub struct Materialize {
    pub table: String,
    /// Each run adds to the tables instead of replacing them, as `--append` asks.
    pub is_history: bool,
}

impl Equality {
    /// Puts further entries in force, as if they ended the rules file.
    pub fn accept(&mut self, entries: Vec<Accepted>) {
        for entry in entries {
            let entry = Accepted { number: self.rules.entries.len() + 1, ..entry };
            self.rules.entries.push(entry.clone());
            self.accepted.push(entry);
        }
    }
}
