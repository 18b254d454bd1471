//! Columns and keys, and how two sets of them correspond.

mod agreement;
mod audit;
mod changes;
mod defaults;
mod likeness;
mod mapping;
mod matching;
mod pairing;
mod tables;
mod types;

use crate::dialect::{Dialect, INNER_PREFIX, TableName};
use crate::util::error::Result;
use crate::value::{DateOrder, Family, NumberFormat, Shape, Spelling, Stated, Tally};

pub use agreement::Values;
pub use audit::is_audit;
pub use changes::{Change, Derived, Impact, changes};
pub use likeness::Vocabulary;
pub use mapping::{KeyOrigin, Mapping, key_rank};
pub use matching::{Match, Matcher};
pub use pairing::Pairing;
pub use tables::{TableSummary, match_tables};
pub use types::Capacity;

#[derive(Clone, Debug, Default)]
pub struct Schema {
    pub columns: Vec<Column>,
    /// Sets of columns that are declared unique, the primary key first.
    pub keys: Vec<Vec<String>>,
    pub has_primary_key: bool,
    /// Each foreign key's columns, and the table that they refer to.
    pub foreign_keys: Vec<(Vec<String>, String)>,
    /// This is true only of a table. A view, query or file has no constraints to lose.
    pub has_constraints: bool,
    /// The columns that are declared NOT NULL, even if an expression is compared in their place.
    pub required: Vec<String>,
    /// The table's name in the catalog, if it has one.
    pub table: Option<TableName>,
    /// The side is a file without even a header, and its columns are the other side's.
    pub is_blank: bool,
    /// A policy may hide rows from this user.
    pub has_row_security: bool,
    /// The columns whose values a policy may replace for this user.
    pub masked: Vec<String>,
    /// The columns whose values a policy does replace for this user.
    pub surely_masked: Vec<String>,
}

#[derive(Clone, Debug, Default)]
pub struct Column {
    pub name: String,
    /// The type as it was declared.
    pub declared: String,
    /// The type as the dialect's rules know it: a domain's base type, with the collation where that matters.
    pub class: String,
    pub is_required: bool,
    /// The column's default, as the catalog writes it.
    pub default: Option<String>,
    /// The SQL that selects the column.
    pub expression: String,
    /// That SQL is an expression which the user gave.
    pub is_expression: bool,
    /// How a user's SQL refers to the column. For a file's column, this refers to a typed view of the text.
    pub reference: String,
    /// What the loader learned of the cells, if the column is from a text file or workbook.
    pub file: Option<FileColumn>,
    /// The type's shape, where `class` does not tell it. This is set for a user-defined type, and for a Parquet column
    /// that is held as text.
    pub shape: Option<Shape>,
}

#[derive(Clone, Debug, Default)]
pub struct FileColumn {
    pub tally: Tally,
    /// The tally has seen every different cell, but not every row.
    pub is_tallied_in_part: bool,
    pub stated: Stated,
    pub spelling: Spelling,
    pub delimiter: Option<u8>,
    /// Some text was kept from the tally, which skips empty text, and all text under `--all-text`.
    pub has_untallied_text: bool,
    /// The file quotes every cell, so it has no way to tell NULL from empty text.
    pub is_always_quoted: bool,
    /// The number format in which a workbook displays the column.
    pub display_format: Option<String>,
    /// What the column's number formats add to the digits, such as a currency sign.
    pub format: NumberFormat,
    /// The order in which a workbook displays its days and months.
    pub shown_order: Option<DateOrder>,
    pub unsaved_formulas: u64,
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

    pub fn family(&self, dialect: &Dialect) -> Result<Family> {
        let own = self.file.as_ref().map(FileColumn::family).or(self.shape.as_ref().map(Shape::family));
        match own {
            Some(family) => Ok(family),
            None => Ok(dialect.rule_for(&self.class)?.family),
        }
    }

    pub fn shape_in(&self, dialect: &Dialect) -> Shape {
        self.shape.clone().unwrap_or_else(|| dialect.shape_of(&self.class, &mut |_| None))
    }

    /// Whether `sql`, which must be in lower case, has the column's name as a whole word.
    pub fn is_named_in(&self, sql: &str) -> bool {
        let name = self.name.to_lowercase();
        let is_in_word = |c: char| c.is_alphanumeric() || c == '_';
        sql.match_indices(&name)
            .any(|(at, _)| !sql[..at].ends_with(is_in_word) && !sql[at + name.len()..].starts_with(is_in_word))
    }

    /// Whether whydiff loaded the column from a file itself, so that its expression means nothing elsewhere.
    pub fn is_loaded(&self) -> bool {
        self.file.is_some() || (self.shape.is_some() && self.expression.starts_with(INNER_PREFIX))
    }
}

impl FileColumn {
    /// The sum of the column's numbers, if the tally that was taken while loading gives it exactly.
    pub fn sum(&self) -> Option<bigdecimal::BigDecimal> {
        let has_lookalikes = self.stated.lookalikes(false).is_none_or(|texts| !texts.is_empty());
        if self.tally.is_summed(self.spelling.decimal_mark) && !has_lookalikes && !self.is_tallied_in_part {
            self.tally.sum.value()
        } else {
            None
        }
    }

    /// The family that most cells are stored as, or else the one that they look like.
    pub fn family(&self) -> Family {
        match self.stated.families().first() {
            Some(Family::Decimal) if self.tally.most_decimals == 0 => Family::Integer,
            Some(Family::Timestamp) if self.tally.family() == Family::Date => Family::Date,
            Some(family) => *family,
            None => self.tally.family(),
        }
    }
}

impl Schema {
    pub fn names(&self) -> Vec<&str> {
        self.columns.iter().map(|column| column.name.as_str()).collect()
    }

    /// The columns of a file that `sql` may name, and that have a cell which does not read as the column's type. The
    /// SQL sees such a cell as NULL.
    pub fn unreadable_in(&self, sql: &str) -> impl Iterator<Item = &Column> {
        let has_unreadable_cells = |file: &FileColumn| file.tally.has_unreadable_cells(file.family());
        let sql = sql.to_lowercase();
        self.columns
            .iter()
            .filter(move |column| column.file.as_ref().is_some_and(has_unreadable_cells) && column.is_named_in(&sql))
    }

    /// Whether a declared key makes these columns unique and never NULL.
    pub fn guarantees_unique(&self, columns: &[usize]) -> bool {
        let is_among = |name: &String| columns.iter().any(|&index| self.columns[index].name == *name);
        columns.iter().all(|&index| self.columns[index].is_required)
            && self.keys.iter().any(|key| key.iter().all(is_among))
    }
}
