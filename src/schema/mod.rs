//! Columns and keys, and how two sets of them correspond.

mod agreement;
mod audit;
mod changes;
mod defaults;
mod likeness;
mod mapping;
mod matching;
mod names;
mod pairing;
mod tables;
mod types;

pub use agreement::Values;
pub use audit::is_audit;
pub use changes::{Change, ChangeKind, Impact, changes};
pub use likeness::{Vocabulary, words};
pub use mapping::{KeyOrigin, Mapping, key_rank};
pub use matching::{Match, Matcher};
pub use names::{find_name, matches_pattern};
pub use pairing::Pairing;
pub use tables::{Portrait, match_tables};

use crate::sql::{Dialect, TableName};
use crate::value::{Family, Spelling, Tally};

#[derive(Clone, Debug, Default)]
pub struct Schema {
    pub columns: Vec<Column>,
    /// Sets of columns that are declared unique, the primary key first.
    pub keys: Vec<Vec<String>>,
    pub has_primary_key: bool,
    /// Each one's columns, and the table that they refer to.
    pub foreign_keys: Vec<(Vec<String>, String)>,
    /// It is a table. A view, query or file has no constraints to lose.
    pub has_constraints: bool,
    /// The columns that are declared NOT NULL, even if an expression is compared in their place.
    pub required: Vec<String>,
    /// Its name in the catalog, if it has one.
    pub table: Option<TableName>,
    /// A policy may hide rows from this user.
    pub has_row_security: bool,
    /// The columns whose values a policy may replace for this user.
    pub masked: Vec<String>,
}

#[derive(Clone, Debug, Default)]
pub struct Column {
    pub name: String,
    /// The type as its owner wrote it.
    pub declared: String,
    /// The type as the dialect's rules know it: a domain's base type, with the collation where that matters.
    pub class: String,
    pub is_required: bool,
    /// As the catalog has it.
    pub default: Option<String>,
    /// The SQL that selects it.
    pub expression: String,
    /// How a user's SQL refers to it. For a file's column that is a typed view of the text.
    pub reference: String,
    /// Set for the untyped cells of a text file or workbook.
    pub file: Option<FileColumn>,
}

#[derive(Clone, Debug, Default)]
pub struct FileColumn {
    pub tally: Tally,
    pub spelling: Spelling,
    pub delimiter: Option<u8>,
    /// The file quotes every cell, so it has no way to tell NULL from empty text.
    pub is_always_quoted: bool,
    /// The number format in which a workbook displays the column.
    pub display_format: Option<String>,
}

impl Column {
    pub fn named(dialect: &Dialect, name: &str, declared: &str, class: &str) -> Self {
        Self {
            name: name.to_string(),
            declared: declared.to_lowercase(),
            class: class.to_string(),
            expression: dialect.identifier(name),
            reference: dialect.readable_identifier(name),
            ..Self::default()
        }
    }
}

impl FileColumn {
    /// The sum of its numbers, if loading it has told.
    pub fn sum(&self) -> Option<bigdecimal::BigDecimal> {
        if self.tally.is_summed(self.spelling.decimal_mark) { self.tally.sum.value() } else { None }
    }

    pub fn family(&self) -> Family {
        self.tally.family()
    }
}

impl Schema {
    pub fn names(&self) -> Vec<&str> {
        self.columns.iter().map(|column| column.name.as_str()).collect()
    }

    /// Whether a declared key makes these columns unique and never NULL.
    pub fn guarantees_unique(&self, columns: &[usize]) -> bool {
        let is_among = |name: &String| columns.iter().any(|&index| self.columns[index].name == *name);
        columns.iter().all(|&index| self.columns[index].is_required)
            && self.keys.iter().any(|key| key.iter().all(is_among))
    }
}
