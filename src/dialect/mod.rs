//! Loads the files in `dialects/`, which hold everything that an engine spells its own way: its capabilities, its
//! quoting, and its snippets of SQL. Nothing here connects to a database.

mod check;
mod expressions;
mod history;
mod quote;
mod redact;
mod repair;
mod sections;
mod shapes;
mod subquery;
mod syntax;

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::{Mutex, OnceLock, PoisonError};

use regex::{Regex, RegexSet};
use serde::{Deserialize, Serialize};

use crate::util::error::{Context, Error, Result};
use crate::util::phrase::suggestion;
use crate::value::{Domain, Family, Hash, NumberFormat, Shape};
use history::History;
use repair::ValueRule;
use sections::{
    Capabilities, Catalog, Declared, Expressions, FamilyType, Quoting, Session, TimeFormats, ToleranceSnippets, Writing,
};
use syntax::Syntax;

pub use history::TimeTravel;
pub use quote::{INNER_PREFIX, TableName, apply, fill};
pub use repair::{Affinity, Notation, RepairSnippets, ValueForms};
pub use sections::{Composites, FileSnippets, KnownValue};

macro_rules! files {
    ($($name:literal),*) => { &[$(($name, include_str!(concat!("../../dialects/", $name, ".toml")))),*] };
}

const FILES: &[(&str, &str)] = files![
    "base",
    "bigquery",
    "clickhouse",
    "databricks",
    "duckdb",
    "duckdb-portable",
    "fabric",
    "mariadb",
    "mysql",
    "oracle",
    "oracle-legacy-encoding",
    "postgres",
    "postgres-legacy-encoding",
    "postgres-portable",
    "redshift",
    "snowflake",
    "spark",
    "sqlite",
    "sqlite-portable",
    "sqlserver",
    "sqlserver-2016",
    "sqlserver-unversioned",
    "trino"
];

/// The version of the format of users' own dialect files.
const VERSION: i64 = 1;

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Dialect {
    #[serde(skip)]
    pub name: &'static str,
    /// The built-in engine that this dialect is for, or that a user's own file extends.
    #[serde(skip)]
    pub base_engine: &'static str,
    /// What the SQL was tested on, if that was not the engine itself.
    #[serde(default)]
    pub stand_in: String,
    /// The `sqlparser` dialect that checks users' SQL.
    pub parser: String,
    /// The dialect for SQL that runs outside whydiff, if this one needs whydiff's functions or settings.
    portable: Option<String>,
    pub quoting: Quoting,
    pub capabilities: Capabilities,
    pub session: Session,
    pub catalog: Catalog,
    pub syntax: Syntax,
    pub expressions: Expressions,
    #[serde(default)]
    pub history: History,
    /// SQL for each hash function that the engine has. The result is lower-case hex.
    pub hashes: BTreeMap<Hash, String>,
    /// The snippets for the rules in explanations. A rule that needs a missing snippet is given in words alone.
    pub rules: BTreeMap<String, String>,
    #[serde(default)]
    pub time_formats: TimeFormats,
    pub tolerance: ToleranceSnippets,
    pub writing: Writing,
    repair: Option<RepairSnippets>,
    #[serde(default)]
    values: Vec<ValueRule>,
    pub families: BTreeMap<Family, FamilyType>,
    declared: Declared,
    #[serde(skip)]
    size_patterns: OnceLock<Option<RegexSet>>,
    pub files: Option<FileSnippets>,
    /// The first rule that matches a type applies.
    pub types: Vec<TypeRule>,
}

/// How SQL reads and compares the columns whose type matches a pattern. In each snippet, `{v}` is the column.
#[derive(Debug, Deserialize, Serialize)]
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
    /// Whether `read` gives bytes instead of text.
    #[serde(default)]
    pub reads_bytes: bool,
    /// Gives the canonical text in each domain. It must never give the canonical text of another value.
    #[serde(default)]
    pub forms: BTreeMap<Domain, String>,
    /// For digests, a cheaper stand-in for the form in each domain: a value that `concat` turns into the same text. It
    /// must be NULL only if the cell is NULL.
    #[serde(default, skip_serializing)]
    pub quick: BTreeMap<Domain, String>,
    /// For digests, named values that are cheaper still. One is used only if the other side's type has one of the same
    /// name. They need not be canonical, but must tell all values apart. The one named `scaled` also needs both columns
    /// to have the same declared scale.
    #[serde(default, skip_serializing)]
    pub between: BTreeMap<String, String>,
    /// The forms may give equal values different texts.
    #[serde(default)]
    pub loose: bool,
    /// SQL cannot hash or compare the type, so both sides are read whole.
    #[serde(default)]
    pub opaque: bool,
    pub native: Option<Native>,
    /// Adapts a literal to this type, so that an index can find the rows that have it as their key.
    pub lookup: Option<String>,
    /// How rules and conditions refer to the column, where its own type lacks the usual operators.
    pub refer: Option<String>,
    /// The structure of the values, where the family does not describe it fully.
    #[serde(default, skip_serializing)]
    pub shape: Option<Shape>,
    /// The type may be one that a user made, with members that the catalog can list.
    #[serde(default, skip_serializing)]
    pub has_members: bool,
}

/// Says between which columns the engine's own `=` agrees with whydiff's equality.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Native {
    /// Between columns of the same declared type.
    Same,
    /// Between any two columns of one family whose type rules both say `any`.
    Any,
}

impl Dialect {
    pub fn named(name: &str) -> Result<&'static Dialect> {
        static LOADED: [OnceLock<Result<Dialect>>; FILES.len()] = [const { OnceLock::new() }; FILES.len()];
        let index = file_index(name)?;
        LOADED[index].get_or_init(|| Self::load(FILES[index].0, FILES[index].1)).as_ref().map_err(Error::clone)
    }

    fn load(name: &'static str, text: &str) -> Result<Dialect> {
        let dialect: Dialect = merged(name, text)?.try_into().context(format!("the {name} dialect is malformed"))?;
        let parent = || Some(FILES[file_index(text.parse::<toml::Table>().ok()?.get("extends")?.as_str()?).ok()?].0);
        let built_in = if FILES.contains(&(name, text)) { name } else { parent().unwrap_or(name) };
        Ok(Dialect { name, base_engine: built_in.split('-').next().unwrap_or(name), ..dialect })
    }

    /// Loads a user's own dialect file. Each version of it is kept for the life of the process, as built-in ones are.
    fn read(path: &Path) -> Result<&'static Dialect> {
        static LOADED: Mutex<BTreeMap<(String, String), &'static Dialect>> = Mutex::new(BTreeMap::new());
        let text = std::fs::read_to_string(path).context(format!("cannot read the dialect {}", path.display()))?;
        let key = (path.file_stem().unwrap_or_default().to_string_lossy().replace('-', "_"), text);
        let mut loaded = LOADED.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(dialect) = loaded.get(&key) {
            return Ok(dialect);
        }
        let dialect = Self::load(key.0.clone().leak(), &key.1)?;
        dialect.check().map_err(|error| error.within(format!("the dialect {}", path.display())))?;
        Ok(loaded.entry(key).or_insert(Box::leak(Box::new(dialect))))
    }

    /// Checks for the faults that parsing the file does not catch.
    pub fn check(&self) -> Result<()> {
        let limits = &self.capabilities;
        if let Some(rule) = self.types.iter().find(|rule| rule.regex().is_none()) {
            return Err(Error::new(format!("`{}` is not a regular expression", rule.pattern)));
        }
        if limits.max_name_bytes < 30 || limits.max_list_items == 0 {
            return Err(Error::new("max_name_bytes must be at least 30, and max_list_items at least 1"));
        }
        self.values.iter().try_for_each(ValueRule::check)?;
        self.rule_for("a type that nobody knows")
            .map(drop)
            .map_err(|error| error.hint("end with a rule that has match = ''"))
    }

    /// The dialect that a user asked for, by its name or by the path of its file. Names with a hyphen are variants,
    /// which only whydiff itself may pick.
    pub fn chosen(name: &str) -> Result<&'static Dialect> {
        if name.ends_with(".toml") {
            return Self::read(Path::new(name));
        }
        let names: Vec<&str> = FILES[1..].iter().map(|(name, _)| *name).filter(|name| !name.contains('-')).collect();
        match names.iter().find(|known| known.eq_ignore_ascii_case(name)) {
            Some(known) => Self::named(known),
            None => {
                Err(Error::new(format!("there is no dialect named `{name}`"))
                    .hint(suggestion(name, &names, "dialects")))
            }
        }
    }

    /// The engine's name, whichever variant of its dialect this is.
    pub fn engine(&self) -> &'static str {
        self.name.split('-').next().unwrap_or(self.name)
    }

    /// The variant of this dialect for SQL that runs outside whydiff.
    pub fn portable(&'static self) -> Result<&'static Dialect> {
        match &self.portable {
            Some(name) => Self::named(name),
            None => Ok(self),
        }
    }

    /// The type for a new column of this family, if the engine has one.
    pub fn type_to_create(&self, family: Family) -> Option<&str> {
        self.families.get(&family)?.create.as_deref()
    }

    pub fn has_family(&self, family: Family) -> bool {
        self.types.iter().any(|rule| rule.family == family)
    }

    /// The size that a type has when its name states none. `Catalog::sizes` says what a size measures.
    pub fn usual_size(&self, class: &str) -> Option<u32> {
        let patterns = self
            .size_patterns
            .get_or_init(|| RegexSet::new(self.catalog.sizes.iter().map(|(pattern, _)| pattern)).ok());
        patterns.as_ref()?.matches(class).iter().next().map(|index| self.catalog.sizes[index].1)
    }

    /// What the engine's own export adds to the digits of a type's numbers.
    pub fn exported_format(&self, class: &str) -> NumberFormat {
        let matches = |pattern: &str| Regex::new(pattern).is_ok_and(|regex| regex.is_match(class));
        let found = self.catalog.exported.iter().find(|(pattern, _)| matches(pattern));
        found.map(|(_, format)| format.clone()).unwrap_or_default()
    }

    /// The type to assume for a column of which only the family is known.
    pub fn class_for(&self, family: Family) -> &str {
        let own = self.families.get(&family).or(self.families.get(&Family::Text));
        own.and_then(|own| own.class.as_deref().or(own.create.as_deref())).unwrap_or_default()
    }

    /// The family of a type's name as people write it.
    pub fn family_named(&self, written: &str) -> Option<Family> {
        let name = written.trim().to_lowercase();
        let matches = |pattern: &str| Regex::new(pattern).is_ok_and(|regex| regex.is_match(&name));
        self.declared.families.iter().find(|(pattern, _)| matches(pattern)).map(|(_, family)| *family)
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
    pub fn all() -> impl Iterator<Item = &'static Dialect> {
        FILES[1..].iter().map(|(name, _)| Dialect::named(name).unwrap())
    }
}

impl TypeRule {
    pub fn is_for_unknown_types(&self) -> bool {
        self.pattern.is_empty()
    }

    /// The pattern is compiled on first use, since a run meets few types. ASCII-only classes make it compile faster.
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

/// Merges a dialect's file into the dialect that it extends. Its own type rules go before the inherited ones.
fn merged(name: &str, text: &str) -> Result<toml::Table> {
    let mut own: toml::Table = text.parse().context(format!("the {name} dialect is malformed"))?;
    if own.remove("version").is_some_and(|version| version.as_integer() != Some(VERSION)) {
        return Err(Error::new(format!("the {name} dialect is not of version {VERSION}")).hint("upgrade whydiff"));
    }
    let Some(toml::Value::String(parent)) = own.remove("extends") else { return Ok(own) };
    let mut table = merged(&parent, FILES[file_index(&parent)?].1)?;
    for (key, value) in own {
        match (table.get_mut(&key), value) {
            (Some(toml::Value::Table(section)), toml::Value::Table(changes)) => section.extend(changes),
            (Some(toml::Value::Array(rules)), toml::Value::Array(first)) => drop(rules.splice(..0, first)),
            (_, value) => drop(table.insert(key, value)),
        }
    }
    Ok(table)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::value::Family;

    #[test]
    fn oracle_cuts_no_wide_text_and_takes_no_float_for_an_integer() {
        let rule = |name: &str| Dialect::named("oracle").unwrap().rule_for(name).unwrap();
        for wide in ["nvarchar2(2000)", "LONG NVARCHAR", "nclob"] {
            assert_eq!(rule(wide).read, "{v}", "{wide}");
        }
        assert_eq!([rule("NUMBER(126,-127)").family, rule("number(5,-2)").family], [Family::Decimal, Family::Integer]);
    }
}
