//! The parts of a dialect's file that only `whydiff repair` reads: `[repair]` and `[[values]]`.

use regex::Regex;
use serde::Deserialize;

use super::Dialect;
use super::sections::unless_empty;
use crate::util::error::{Context, Error, Result};
use crate::value::Family;

/// The statements of a repair. The catalog's queries take the same placeholders as those under `[catalog]`.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct RepairSnippets {
    /// `--apply` is allowed. It needs transactions, so that a batch can be read back before it is committed.
    pub can_apply: bool,
    /// The command that runs the script `{file}`, and stops at an error.
    #[serde(deserialize_with = "unless_empty")]
    pub client: Option<String>,
    /// Statements at the top of a script, which whydiff's own connections do not need.
    pub client_settings: Vec<String>,
    /// Statements that go before the first transaction, both in a script and under `--apply`.
    pub settings: Vec<String>,
    /// Opens a batch's transaction, if `begin` under `[writing]` does not suit.
    pub begin: Option<Vec<String>>,
    pub update: String,
    /// Ends the CASE that gives `{column}` its value in each of several rows.
    pub case_end: String,
    pub delete: String,
    pub insert: String,
    /// An INSERT that gives values to a column which the engine would otherwise fill by itself.
    pub insert_identity: String,
    /// The condition that `{table}` has no row under `{condition}`. That is also that `{new_key}` is not among `{key}`.
    pub is_missing: String,
    /// The condition that `{table}` has a row under `{condition}`, even if the statement changes that table.
    pub has_rows: String,
    /// A relation `new_rows` of the `{rows}`, with the columns `{names}`. Without it, a SELECT is written for each row.
    #[serde(deserialize_with = "unless_empty")]
    pub values: Option<String>,
    /// The character with the code point `{n}`, whose UTF-8 is `{hex}`.
    pub character: String,
    /// Joins the texts `{v}` and `{other}`, if `||` does not.
    pub concat: Option<String>,
    /// Characters that the engine's client might not pass on as they are, and which are written as `character`.
    pub escaped_characters: String,
    /// The first letter of the storage class of `{v}`, in an engine where any cell may hold any type.
    pub storage_class: Option<String>,
    /// A statement for one row is cheap, if the row's key has an index.
    pub finds_rows_by_index: bool,
    /// One statement may repair many rows, guarded by their checksum.
    pub has_set_statements: bool,
    /// Ends the query of that checksum, so that no one can change its rows before the statement does.
    pub lock_rows: String,
    /// A foreign key compares by its parent's collation and type, which the child's column need not have.
    pub refers_in_parents_terms: bool,
    /// A deleted row still refers to its parent until the transaction is committed.
    pub sees_deleted_references: bool,
    /// A value that tells identical rows apart within one statement.
    #[serde(deserialize_with = "unless_empty")]
    pub row_identity: Option<String>,
    /// A value that is greater for a row that was written later.
    pub newest_first: String,
    /// Returns each column's name, its role, its `{type}` and its `{collation}`. The role is `generated`, `identity`
    /// if only an INSERT can set the column, `automatic` if an UPDATE that does not set it changes it, or NULL.
    pub columns: String,
    /// Returns a row for each column of each foreign key that refers to the table, in order: the key's name, its
    /// table's schema and name, its column, the column that it refers to, and what a DELETE does to its rows, if
    /// anything.
    pub referring_keys: String,
    /// Returns the names of the table's triggers.
    pub triggers: String,
    /// Moves `{sequence}` past `{greatest}`, unless it is there already. `{sequence_text}`, `{schema_text}` and
    /// `{in_schema_text}` are literals of its name, of the table's schema, and of both together.
    #[serde(deserialize_with = "unless_empty")]
    pub move_sequence: Option<String>,
    /// The name under which the catalog lists a counter that an INSERT moves by itself.
    pub automatic_sequence: String,
    #[serde(deserialize_with = "unless_empty")]
    pub alter_type: Option<String>,
    #[serde(deserialize_with = "unless_empty")]
    pub allow_null: Option<String>,
}

/// How a repair writes and finds the values of one type. `{column}` is the column, and `{v}` is a value.
#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ValueForms {
    /// Without this, no literal can be written, so the column is neither repaired nor part of a guard.
    pub is_writable: bool,
    /// `{v}` is the value in quotes. A number is also `{bare}` or `{double}`, and a boolean is `{flag}`. A timestamp is
    /// also `{zoned}`, with an offset, and has `{places}` after the point. The default is the family's own literal.
    #[serde(deserialize_with = "unless_empty")]
    pub literal: Option<String>,
    /// A literal for the bytes whose hex is `{v}`, if that of `[writing]` does not suit.
    pub bytes: Option<String>,
    pub null: String,
    /// Converts an expression to the column's type.
    pub cast: String,
    /// Holds only if the column has exactly this value. `{column_bytes}` and `{v_bytes}` compare byte by byte.
    pub equals: String,
    /// Takes the place of `equals` if the catalog gives the column a collation.
    pub collated_equals: Option<String>,
    pub is_null: String,
    /// The type has `=` and IN, and they miss no row that `equals` finds.
    pub has_lookup: bool,
    /// Gives a cell as text that its literal takes as it is, where `read` gives another notation.
    pub stored: Option<String>,
    pub notation: Option<Notation>,
    /// The mark of a date that is BC, if it goes before the time of day.
    pub era: Option<String>,
    pub affinity: Option<Affinity>,
    /// Only the engine knows which values the type holds, so each is cast and read back before it is written.
    pub is_probed: bool,
    /// The least and the greatest value, in canonical text, where the type's size does not give them.
    pub range: Option<[String; 2]>,
    /// The whole digits and the places of a decimal whose name states none.
    pub size: Option<[u32; 2]>,
    /// The size in the type's name limits the length of its values.
    pub has_length: bool,
    pub has_fixed_length: bool,
    pub counts_bytes: bool,
    /// The size in the type's name is the number of bits of an unsigned integer.
    pub counts_bits: bool,
    pub max_bytes: Option<usize>,
    /// The type's name lists the texts that it holds.
    pub lists_members: bool,
    pub holds_nul: bool,
    /// A column of text may also hold bytes.
    pub holds_bytes: bool,
    /// The type holds NaN and infinity, or dates that are BC or past the year 9999.
    pub holds_special: bool,
    /// A type for times of day also holds negative times, and times beyond one day.
    pub holds_durations: bool,
    pub holds_invalid_dates: bool,
    /// The type to suggest for text of `{length}` characters that this one cannot hold.
    pub wider: Option<String>,
}

/// How a literal spells a value that whydiff reads in another way.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Notation {
    /// Arrays in braces, and composites in parentheses.
    Postgres,
    /// JSON, which the engine casts to a list, a struct or a map.
    Json,
    /// A point as `(x,y)`.
    Point,
}

/// What a column turns its values into, in an engine where any cell may hold any type.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Affinity {
    Text,
    Numeric,
    Real,
    None,
}

impl Default for ValueForms {
    fn default() -> Self {
        Self {
            is_writable: true,
            literal: None,
            bytes: None,
            null: "null".into(),
            cast: "{v}".into(),
            equals: "{column} = {v}".into(),
            collated_equals: None,
            is_null: "{column} is null".into(),
            has_lookup: true,
            stored: None,
            notation: None,
            era: None,
            affinity: None,
            is_probed: false,
            range: None,
            size: None,
            has_length: false,
            has_fixed_length: false,
            counts_bytes: false,
            counts_bits: false,
            max_bytes: None,
            lists_members: false,
            holds_nul: true,
            holds_bytes: false,
            holds_special: false,
            holds_durations: false,
            holds_invalid_dates: false,
            wider: None,
        }
    }
}

/// One entry of `[[values]]`. It applies to a type that has one of its families, and whose name matches its pattern.
#[derive(Debug, Deserialize)]
pub struct ValueRule {
    families: Option<Vec<Family>>,
    #[serde(rename = "match")]
    pattern: Option<String>,
    #[serde(flatten)]
    forms: toml::Table,
}

impl ValueRule {
    fn regex(&self) -> Result<Option<Regex>> {
        self.pattern.as_deref().map(Regex::new).transpose().context("a pattern under [[values]] is malformed")
    }

    pub(super) fn check(&self) -> Result<()> {
        self.regex().and(parsed(self.forms.clone())).map(drop)
    }
}

fn parsed(forms: toml::Table) -> Result<ValueForms> {
    forms.try_into().context("an entry under [[values]] is malformed")
}

impl Dialect {
    pub fn repair(&self) -> Result<&RepairSnippets> {
        let missing = || Error::new(format!("the {} dialect cannot write a repair", self.name));
        self.repair.as_ref().ok_or_else(|| missing().hint("have its file extend `base`, or give it a [repair] section"))
    }

    /// Each key comes from the first rule that applies to the type and has that key.
    pub fn value_forms(&self, class: &str, family: Family) -> Result<ValueForms> {
        let (name, mut forms) = (class.to_lowercase(), toml::Table::new());
        for rule in self.values.iter().rev() {
            let has_family = rule.families.as_ref().is_none_or(|families| families.contains(&family));
            if has_family && rule.regex()?.is_none_or(|regex| regex.is_match(&name)) {
                forms.extend(rule.forms.clone());
            }
        }
        parsed(forms)
    }
}
