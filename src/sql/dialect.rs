//! The files in `dialects/`: everything that an engine spells its own way.

use std::collections::BTreeMap;
use std::sync::OnceLock;

use regex::Regex;
use serde::Deserialize;

use super::Hash;
use crate::error::{Context, Error, Result};
use crate::value::{Domain, Family};

const FILES: [(&str, &str); 7] = [
    ("base", include_str!("../../dialects/base.toml")),
    ("duckdb", include_str!("../../dialects/duckdb.toml")),
    ("mariadb", include_str!("../../dialects/mariadb.toml")),
    ("mysql", include_str!("../../dialects/mysql.toml")),
    ("postgres", include_str!("../../dialects/postgres.toml")),
    ("postgres-legacy-encoding", include_str!("../../dialects/postgres-legacy-encoding.toml")),
    ("sqlite", include_str!("../../dialects/sqlite.toml")),
];

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Dialect {
    #[serde(skip)]
    pub name: &'static str,
    /// The `sqlparser` dialect that checks users' SQL.
    pub parser: String,
    pub quoting: Quoting,
    pub capabilities: Capabilities,
    pub session: Session,
    pub catalog: Catalog,
    pub expressions: Expressions,
    /// Each hash as lower-case hex.
    pub hashes: BTreeMap<Hash, String>,
    /// The pieces of explanations' rules. A rule that needs a missing one is given in words alone.
    pub rules: BTreeMap<String, String>,
    pub files: Option<FileSnippets>,
    /// The first rule that matches a type applies.
    types: Vec<TypeRule>,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Quoting {
    pub identifier: char,
    pub backslash_escapes: bool,
    /// Words that are never left unquoted, separated by white space.
    pub reserved: String,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Capabilities {
    pub hash_join: bool,
    pub full_join: bool,
    pub strict_types: bool,
    pub in_process: bool,
    pub max_select_columns: usize,
    pub max_list_items: usize,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Session {
    /// Returns the name of a dialect that suits this server better, or no row.
    pub variant: Option<String>,
    /// Settings that some builds lack.
    #[serde(default)]
    pub optional: Vec<String>,
    /// Opens a read-only snapshot.
    pub begin: Vec<String>,
    pub end: String,
    /// Returns the `{id}` that `cancel` needs.
    pub id: Option<String>,
    pub cancel: Option<String>,
    pub version: String,
    /// What the report says of the snapshot.
    pub consistency: String,
    /// Text whose digest is checked on connecting.
    pub known_text: String,
}

/// Queries in which `{schema}` and `{table}` are literals, or NULL where any will do.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Catalog {
    /// Schema and name.
    pub tables: String,
    /// Name, declared type, the type to match rules against, and 1 if it is NOT NULL.
    pub columns: String,
    /// A unique key's id, 1 if it is primary, and a column, in order. The column of an expression is NULL.
    pub keys: String,
    /// What the driver is asked to describe.
    pub describe: String,
    /// The type of a described column, where the `{reported}` one is not enough.
    pub type_of: Option<String>,
    pub definition: Option<Definition>,
}

/// Types that only a table's definition gives away.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Definition {
    pub statement: String,
    /// For each type, the text by which the definition marks a quoted `{column}` as having it.
    pub types: BTreeMap<String, String>,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Expressions {
    pub join_fields: Joiner,
    /// Text behind its length in UTF-8 bytes and a colon.
    pub with_length: String,
    /// Text in a form that compares byte by byte.
    pub as_bytes: String,
    /// The first 60 bits of hex, as an integer.
    pub bits60: String,
    pub sum_digests: String,
    pub to_float: Option<String>,
    /// A cheap hash of any values, for samples that need not match the other side.
    pub quick_hash: Option<String>,
    /// Calls `Reading::canonical`, in engines that run in this process.
    pub canonical: Option<String>,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Joiner {
    pub open: String,
    pub separator: String,
    pub close: String,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct FileSnippets {
    pub create: String,
    pub add_column: String,
    pub parquet: String,
    pub typed: String,
    /// The `{type}` for each family. A decimal's has `{digits}` and `{scale}`.
    pub types: BTreeMap<Family, String>,
    /// Fails with `{message}` if the column is used.
    pub refuse: String,
    pub to_parquet: String,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct TypeRule {
    /// A regular expression over the type's name in lower case.
    #[serde(rename = "match")]
    pattern: String,
    #[serde(skip)]
    compiled: OnceLock<Option<Regex>>,
    pub family: Family,
    /// Converts the column as it is selected. The other snippets then get the result.
    pub select: Option<String>,
    /// Gives the value as text that loses nothing.
    pub read: String,
    /// `read` gives bytes instead.
    #[serde(default)]
    pub reads_bytes: bool,
    /// Gives the canonical text in each domain. It must never give the canonical text of another value.
    #[serde(default)]
    pub forms: BTreeMap<Domain, String>,
    /// The forms may give equal values different texts.
    #[serde(default)]
    pub loose: bool,
    pub native: Option<Native>,
    /// Makes a literal fit to find rows through an index.
    pub lookup: Option<String>,
    /// How rules and conditions refer to the column, where its own type lacks the usual operators.
    pub refer: Option<String>,
}

/// When the engine's own `=` is whydiff's equality.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Native {
    /// Between columns of the same declared type.
    Same,
    /// Between any columns of the family that both say so.
    Any,
}

impl Dialect {
    pub fn named(name: &str) -> Result<&'static Dialect> {
        static LOADED: [OnceLock<Result<Dialect>>; FILES.len()] = [const { OnceLock::new() }; FILES.len()];
        let index = file_index(name)?;
        let load = || {
            let dialect: Dialect = merged(index)?.try_into().context(format!("the {name} dialect is malformed"))?;
            Ok(Dialect { name: FILES[index].0, ..dialect })
        };
        LOADED[index].get_or_init(load).as_ref().map_err(Error::clone)
    }

    pub fn rule_for(&self, type_name: &str) -> Result<&TypeRule> {
        let name = type_name.to_lowercase();
        let matches = |rule: &&TypeRule| rule.regex().is_some_and(|regex| regex.is_match(&name));
        self.types
            .iter()
            .find(matches)
            .ok_or_else(|| Error::new(format!("the {} dialect has no rule for `{type_name}`", self.name)))
    }

    #[cfg(test)]
    pub fn malformed_patterns(&self) -> Vec<&str> {
        self.types.iter().filter(|rule| rule.regex().is_none()).map(|rule| rule.pattern.as_str()).collect()
    }

    #[cfg(test)]
    pub fn all() -> impl Iterator<Item = &'static Dialect> {
        FILES[1..].iter().map(|(name, _)| Dialect::named(name).unwrap())
    }
}

impl TypeRule {
    /// Compiled on first use, since a run meets few types. ASCII classes keep that quick.
    fn regex(&self) -> Option<&Regex> {
        let pattern = || self.pattern.replace(r"\d", "[0-9]").replace(r"\w", "[a-z0-9_]");
        self.compiled.get_or_init(|| Regex::new(&pattern()).ok()).as_ref()
    }
}

fn file_index(name: &str) -> Result<usize> {
    FILES
        .iter()
        .position(|(known, _)| *known == name)
        .ok_or_else(|| Error::new(format!("there is no dialect named `{name}`")))
}

/// A dialect's file laid over the one that it extends. Its type rules go before the inherited ones.
fn merged(index: usize) -> Result<toml::Table> {
    let (name, text) = FILES[index];
    let mut own: toml::Table = text.parse().context(format!("the {name} dialect is malformed"))?;
    let Some(toml::Value::String(parent)) = own.remove("extends") else { return Ok(own) };
    let mut table = merged(file_index(&parent)?)?;
    for (key, value) in own {
        match (table.get_mut(&key), value) {
            (Some(toml::Value::Table(section)), toml::Value::Table(changes)) => section.extend(changes),
            (Some(toml::Value::Array(rules)), toml::Value::Array(first)) => drop(rules.splice(..0, first)),
            (_, value) => drop(table.insert(key, value)),
        }
    }
    Ok(table)
}
