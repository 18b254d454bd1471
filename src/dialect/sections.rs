//! The sections of a dialect's file. Its type rules, `[syntax]`, `[history]` and `[repair]` are declared in other files.

use std::collections::BTreeMap;

use serde::{Deserialize, Deserializer, Serialize};

use crate::util::error::Result;
use crate::value::{Family, NumberFormat};

/// TOML cannot remove what a dialect inherits, so an empty snippet means that the dialect has no such snippet.
pub(super) fn unless_empty<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<String>, D::Error> {
    Ok(Some(String::deserialize(deserializer)?).filter(|snippet| !snippet.is_empty()))
}

#[derive(Debug, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub struct Quoting {
    pub identifier: char,
    /// Replacements that escape a name, made in order. If there are none, each quote in the name is doubled.
    pub name_escapes: Vec<(String, String)>,
    /// Replacements that escape text, made in order.
    pub text_escapes: Vec<(String, String)>,
    /// Goes before the opening quote of text.
    pub text_prefix: String,
    /// A name without quotes stands for its upper case.
    pub folds_to_upper: bool,
    /// Two tables cannot have names that differ only in case, even in quotes.
    pub ignores_case: bool,
    /// Words that are never left unquoted, separated by white space.
    #[serde(skip_serializing)]
    pub reserved: String,
    #[serde(skip_serializing)]
    pub also_reserved: String,
}

#[derive(Debug, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub struct Capabilities {
    pub hash_join: bool,
    pub full_join: bool,
    pub strict_types: bool,
    pub in_process: bool,
    /// The engine enforces declared keys, so they can be trusted to be unique.
    pub enforces_keys: bool,
    /// A declared key is only a hint, and no index finds a range of it.
    #[serde(default)]
    pub has_unindexed_keys: bool,
    /// A decimal has at most 38 digits, also while it is compared with a literal such as `1e30`.
    #[serde(default, skip_serializing)]
    pub has_narrow_decimals: bool,
    /// A subquery can have no WITH, and no ORDER BY without a limit.
    #[serde(default, skip_serializing)]
    pub has_plain_subqueries: bool,
    /// The engine itself refuses a write during a comparison.
    pub has_read_only_mode: bool,
    /// A table in another catalog can be named in three parts.
    pub has_catalogs: bool,
    pub empty_text_is_null: bool,
    /// Concatenated text has a length limit that a few cells can reach, so each text cell is hashed by itself.
    pub has_short_text: bool,
    pub estimates_bytes: bool,
    /// A name that is both a column's and its table's stands for the whole row.
    pub table_hides_column: bool,
    /// A further scan costs less than sending many more rows, so hashdiff takes more and smaller steps.
    #[serde(default, skip_serializing)]
    pub has_cheap_scans: bool,
    /// A statement gets few of the server's cores, so a scan is quicker in parts, on several connections.
    pub scans_in_parts: bool,
    pub max_statement_bytes: u64,
    pub max_select_columns: usize,
    pub max_list_items: usize,
    pub max_table_columns: usize,
    pub max_name_bytes: usize,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Session {
    /// Returns the name of a dialect that suits this server better, or no row.
    #[serde(default, deserialize_with = "unless_empty")]
    pub variant: Option<String>,
    /// Settings to send with every statement, for an engine that keeps no session.
    pub settings: Vec<(String, String)>,
    /// Statements to run on connecting. If one fails, the connection fails.
    pub open: Vec<String>,
    /// Statements that may fail, because some builds of the engine lack the setting that they change.
    #[serde(default)]
    pub optional: Vec<String>,
    /// Opens a read-only snapshot.
    pub begin: Vec<String>,
    /// Takes the place of `begin` once a statement has met a database that does not allow snapshots.
    #[serde(default)]
    pub begin_without_snapshot: Vec<String>,
    /// Digests are not of UTF-8, so they agree only within one database.
    #[serde(default)]
    pub hashes_own_encoding: bool,
    #[serde(deserialize_with = "unless_empty")]
    pub end: Option<String>,
    /// Returns the `{id}` that `cancel` needs.
    pub id: Option<String>,
    pub cancel: Option<String>,
    pub version: String,
    /// Goes before a join that may need more shared memory than the server has.
    pub before_join: Option<String>,
    /// Recovers from a join that ran out of shared memory, and makes the next join do without it.
    #[serde(rename = "after_cramped_join")]
    pub after_out_of_shared_memory: Option<String>,
    /// Two statements that go around one that may fail: the first sets a savepoint, and the second returns to it.
    pub savepoint: Option<[String; 2]>,
    /// A statement that fails leaves the transaction as it was.
    #[serde(default)]
    pub survives_failure: bool,
    /// Two statements that go around a read of a table's first rows, so that it gives the same rows every time.
    pub stored_order: Option<[String; 2]>,
    /// Two statements that let another connection read in this one's snapshot. The first returns the snapshot's name.
    /// The second gets that as `{snapshot}`, and runs on the other connection before its `begin`.
    pub share_snapshot: Option<[String; 2]>,
    /// What the report says of the snapshot.
    pub consistency: String,
    /// Text whose digest is checked on connecting.
    pub known_text: String,
    /// Values that are checked on connecting, for the families in use.
    pub known: Vec<KnownValue>,
}

/// The queries that read an engine's catalog. In them, `{schema}` and `{table}` are literals, or NULL to match any.
/// `{in_schema}` is the quoted schema and a dot, and `{from_schema}` is `from` and the quoted schema. Both are empty if
/// no schema is given. `{catalog}` and `{in_catalog}` are the same for a name in three parts. An engine that lacks a query leaves it empty. Columns are then found by describing the table,
/// and no key is known.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Catalog {
    /// Returns each table's schema, its name, and its kind: `table`, `view`, `synonym`, or `part` for a partition.
    pub tables: String,
    /// A quicker `tables`, which finds only the usual spellings of a name. It is tried first.
    #[serde(default)]
    pub exact_tables: String,
    /// `tables` cannot work the default schema out itself, so it is asked for first.
    #[serde(default)]
    pub needs_schema: bool,
    /// The queries can look into another catalog.
    #[serde(default)]
    pub reads_other_catalogs: bool,
    /// Returns the columns of `{query}` whose values are certain to be masked for this user. A failure is ignored.
    #[serde(default)]
    pub masked_columns: String,
    /// Returns each column's name, its declared type, the type to match rules against, 1 if it is NOT NULL, and its
    /// default. The default is `nextval()` for a counter, and `?` if it cannot be found out.
    pub columns: String,
    /// Returns a row for each column of each unique key, in order: the key's id, 1 if it is the primary key, and the
    /// column's name. The name is NULL where the key has an expression.
    pub keys: String,
    /// Returns a row for each column of each foreign key, in order: the key's id, the table that it refers to, and the
    /// column's name.
    pub foreign_keys: String,
    /// Returns each column's name and its comment.
    pub comments: String,
    /// Each query returns `rows` for a policy that filters the table's rows, or `mask` and a column's name for a policy
    /// that masks the column. A query that fails is ignored.
    #[serde(default)]
    pub policies: Vec<String>,
    /// Fails if row-level security applies to `{relation}` for this user.
    #[serde(default, deserialize_with = "unless_empty")]
    pub row_security_probe: Option<String>,
    /// Returns each column that a rising sequence fills, the sequence's name, and its next value or else a statement
    /// that returns that value. Both are NULL if this user may not read the sequence.
    #[serde(default)]
    pub sequences: String,
    /// Patterns for types, each with a size: an integer's bits, a time's fractional digits, or else a length, with 0
    /// for no limit. A size in the type's own name takes precedence, except for integers.
    pub sizes: Vec<(String, u32)>,
    /// Patterns for types, each with what the engine's own export adds to the digits of its numbers.
    #[serde(default)]
    pub exported: Vec<(String, NumberFormat)>,
    /// The statement that the driver describes to find the columns. It uses `{relation}`, or `{query}`, which is a
    /// query of the relation as a literal.
    pub describe: String,
    /// Set if `describe` itself returns the columns as rows. It gives the positions of the name and the type, from 0.
    pub described_in: Option<[usize; 2]>,
    /// The type of a described column, where the `{reported}` one is not enough.
    pub type_of: Option<String>,
    pub definition: Option<Definition>,
    pub composites: Option<Composites>,
}

/// The queries that look inside user-defined types. If either one fails, the failure is ignored.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Composites {
    /// Returns the name of the type of `{v}` in `{relation}`.
    pub name: String,
    /// Returns the name and type of each field of `{type}`, in order. For a domain, it returns NULL and the base type.
    pub members: String,
}

/// How to find the types that show only in a table's definition.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Definition {
    pub statement: String,
    /// For each type, the text by which the definition marks a quoted `{column}` as having it.
    pub types: BTreeMap<String, String>,
}

#[derive(Debug, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub struct Expressions {
    pub join_fields: Joiner,
    /// Prefixes text with its length in UTF-8 bytes and a colon.
    pub with_length: String,
    /// Concatenates its arguments. Depending on the engine, a NULL argument is skipped or makes the result NULL.
    #[serde(skip_serializing)]
    pub concat: String,
    /// Goes between the arguments of `concat`.
    #[serde(skip_serializing)]
    pub concat_separator: String,
    /// The arguments of `concat` for a type's `quick` value. They must add no text if the value is NULL.
    #[serde(skip_serializing)]
    pub field: String,
    /// Like `field`, but prefixed with the value's length and a colon. For NULL they must add only the colon.
    #[serde(skip_serializing)]
    pub measured_field: String,
    /// An aggregate that joins texts with spaces.
    #[serde(skip_serializing)]
    pub pack: Option<String>,
    /// Text in a form that compares byte by byte.
    pub as_bytes: String,
    /// The first 60 bits of hex, as an integer.
    pub bits60: String,
    /// A hash of text as 60 bits, which is cheaper than MD5 but agrees only with the same kind of engine.
    #[serde(default, deserialize_with = "unless_empty", skip_serializing)]
    pub native_digest: Option<String>,
    pub sum_digests: String,
    /// The exact sum of canonical texts, in an engine whose own sums are not exact.
    #[serde(skip_serializing)]
    pub sum_texts: Option<String>,
    pub to_float: Option<String>,
    /// A cheap hash of any values, for samples that need not match the other side.
    pub quick_hash: Option<String>,
    /// Calls `Reading::canonical`, in engines that run in this process.
    #[serde(default, deserialize_with = "unless_empty")]
    pub canonical: Option<String>,
    /// Turns text of any length into a value that GROUP BY and `=` tell apart just as they would the text.
    pub condense: String,
    /// An item of ORDER BY, with NULL first.
    pub ascending: String,
    /// Converts canonical text to a float, or to NULL if it is not a number.
    pub text_to_float: String,
    /// Joins each row on the left to every row on the right, reading the left only once.
    pub spread: String,
    /// Ends a subquery whose columns are costly, so that each is computed once however often it is used.
    pub fence: String,
}

#[derive(Debug, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub struct Joiner {
    pub open: String,
    pub separator: String,
    pub close: String,
}

/// The SQL for loading and reading files, which only the embedded engine has.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct FileSnippets {
    pub create: String,
    pub add_column: String,
    pub parquet: String,
    /// An item of `replace` that makes `{column}` NULL.
    #[serde(default)]
    pub as_null: String,
    /// `{relation}` under the name `{table}`, with these `{columns}` in place of its own.
    #[serde(default)]
    pub replace: String,
    /// Given one of `{values}` for each file, picks the value for the file that the row came from.
    pub of_file: String,
    pub read_delimited: String,
    pub read_json: String,
    /// Snippets that rewrite a number or a date as engines spell it, by the name of the decimal mark or date order.
    pub respell: BTreeMap<String, String>,
    pub typed: String,
    /// Converts `\x` and hex to bytes.
    pub bytes: String,
    /// The `{type}` for each family. A decimal's has `{digits}` and `{scale}`.
    pub types: BTreeMap<Family, String>,
    /// Fails with `{message}` if the column is used.
    pub refuse: String,
    pub to_parquet: String,
    /// Forbids access to all files except these `{paths}`.
    pub confine: String,
}

/// Tolerances in pure SQL. `{s}` and `{t}` are the two cells after `cast` or `moment`.
#[derive(Debug, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub struct ToleranceSnippets {
    /// Two numbers are close if any of these finds them so.
    numbers: Vec<NumberTolerance>,
    /// Converts a canonical date or timestamp to the engine's own type, or to NULL if it cannot.
    moment: String,
    /// The condition that two times are at most `{amount}` microseconds apart.
    within: String,
}

#[derive(Debug, Deserialize, Serialize)]
#[serde(deny_unknown_fields, default)]
struct NumberTolerance {
    /// Converts canonical text to a number, or to NULL if the conversion would change its value.
    cast: String,
    distance: String,
    absolute: String,
    relative: String,
}

impl Default for NumberTolerance {
    fn default() -> Self {
        Self {
            cast: "null".into(),
            distance: "abs({s} - {t})".into(),
            absolute: "{amount}".into(),
            relative: "abs({s}) * {amount}".into(),
        }
    }
}

/// The statements of `--materialize`. `{mark}` is the literal by which whydiff knows its own tables.
#[derive(Debug, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub struct Writing {
    pub begin: Vec<String>,
    /// Commits the transaction. It is `None` if each statement commits by itself.
    #[serde(deserialize_with = "unless_empty")]
    pub commit: Option<String>,
    /// Makes other runs that write under this `{name}` wait, where a transaction does not.
    pub lock: Option<String>,
    pub has_transactional_ddl: bool,
    pub default_schema: String,
    pub create: String,
    /// Creates a table from a query. It takes the whole `{query}`, or its `{steps}` and its `{result}` separately.
    #[serde(deserialize_with = "unless_empty")]
    pub create_as: Option<String>,
    /// Marks a table as whydiff's own, in engines whose `create` does not do that.
    #[serde(deserialize_with = "unless_empty")]
    pub mark: Option<String>,
    /// Returns text that contains the mark, if the table that `{schema}` and `{table}` name has been marked.
    pub read_mark: String,
    pub drop: String,
    /// Renames `{table}`. The new name is `{name}` without its schema, or `{new_table}` with it.
    pub rename: String,
    /// Makes one atomic statement of several renames.
    pub rename_all: Option<String>,
    /// The text around and between the rows of an INSERT, each of which is a list of literals.
    pub rows: Joiner,
    /// A literal for the bytes whose hex is `{v}`.
    pub bytes: String,
    pub max_digits: usize,
    pub max_scale: usize,
    /// Whether a float can be NaN or infinite.
    pub has_special_floats: bool,
    /// The first and the last year that a date can be in.
    pub years: [i16; 2],
}

/// An engine's type for a column that comes from elsewhere.
#[derive(Debug, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub struct FamilyType {
    /// The type that holds the family's values in a new table. If there is none, they are stored as text.
    pub create: Option<String>,
    /// The type whose rule suits any column of the family, if that of `create` does not.
    pub class: Option<String>,
    /// Converts canonical text to a value of `{type}`, where INSERT would not do so by itself. `{v}` is the text in
    /// quotes, and `{bare}` is the same but without quotes if it is a plain number.
    pub literal: Option<String>,
}

/// Patterns for the names of types that a spec may declare, each with its family.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Declared {
    pub families: Vec<(String, Family)>,
}

/// A type's name, SQL for a value of it, and that value's canonical text.
#[derive(Debug, Deserialize)]
pub struct KnownValue(pub String, pub String, pub String);

/// How the formats of `format_time` and `parse_time`, under `[rules]`, are written.
#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct TimeFormats {
    /// The engine's pattern for each directive of `strftime` that it has, such as `YYYY` for `Y`.
    pub fields: BTreeMap<String, String>,
    /// The patterns that are only for reading, or that differ for it.
    pub reading: BTreeMap<String, String>,
    /// Quotes a text, so that its letters are not taken for patterns.
    pub text: Option<String>,
}
