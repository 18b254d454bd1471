//! One comparison's settings as they were written, in layers that override each other.

use std::collections::BTreeMap;
use std::fmt::{self, Display};
use std::path::{Path, PathBuf};

use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, Serialize};

use super::{Algorithm, FailOn};
use crate::value::{DateOrder, DecimalMark};

/// Declares a struct of optional settings, and `over`, which fills the gaps in one layer from the next.
macro_rules! layered {
    ($(#[$meta:meta])* pub struct $name:ident { $($(#[$field_meta:meta])* pub $field:ident: Option<$type:ty>,)* }) => {
        $(#[$meta])*
        #[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
        #[serde(deny_unknown_fields)]
        pub struct $name {
            $($(#[$field_meta])* #[serde(default, skip_serializing_if = "Option::is_none")] pub $field: Option<$type>,)*
        }

        impl $name {
            pub fn over(self, lower: Self) -> Self {
                Self { $($field: self.$field.or(lower.$field),)* }
            }
        }
    };
}

layered! {
    /// A comparison. Each key is the long name of a flag, with `_` for `-`.
    pub struct Settings {
        pub source: Option<SideSettings>,
        pub target: Option<SideSettings>,
        /// Key columns, each `COL` or `COL=TARGET_COL`.
        #[serde(deserialize_with = "one_or_many")]
        pub key: Option<Vec<String>>,
        /// Compare whole rows as multisets.
        pub no_key: Option<bool>,
        /// Names or globs of the columns to compare.
        #[serde(deserialize_with = "one_or_many")]
        pub columns: Option<Vec<String>>,
        /// Names or globs of the columns to leave out.
        #[serde(deserialize_with = "one_or_many")]
        pub exclude: Option<Vec<String>>,
        /// Leave out load and audit columns.
        pub exclude_audit: Option<bool>,
        /// The target's name for each renamed column of the source, or "" if it has none.
        pub map: Option<BTreeMap<String, String>>,
        /// Pair columns only by name and by `map`.
        pub no_auto_map: Option<bool>,
        /// The file of saved mappings.
        pub mappings: Option<PathBuf>,
        /// Renames and type changes also make the verdict `different`.
        pub strict_schema: Option<bool>,
        /// Compare only the rows past this column's watermark.
        pub incremental: Option<String>,
        /// The watermark to use in place of the saved one.
        pub since: Option<Scalar>,
        /// The file of saved watermarks.
        pub watermarks: Option<PathBuf>,
        /// Compare a sample of the keys.
        pub sample: Option<bool>,
        /// The share of differing rows that a sample may miss, such as "0.001%".
        pub sample_tolerance: Option<String>,
        /// Such as "99%".
        pub sample_confidence: Option<String>,
        /// Tables of fewer rows are compared whole.
        pub sample_threshold: Option<u64>,
        /// Add each column's profile to a diff of rows.
        pub distributions: Option<bool>,
        /// Let a profile fetch and show frequent values and exact ranges.
        pub show_values: Option<bool>,
        /// `COL`, `COL:day`, `COL:week`, `COL:month`, `COL:quarter`, `COL:year` or `COL:SIZE`.
        pub partition: Option<String>,
        /// A date or timestamp column to chart the differences by.
        pub time_dimension: Option<String>,
        /// About how many rows each unit of a large table has.
        pub unit_rows: Option<u64>,
        /// A SQL filter for both sides.
        #[serde(rename = "where")]
        pub filter: Option<String>,
        /// Compare only recent rows: `COL:DURATION`, or `COL` to start at the target's earliest value.
        pub window: Option<String>,
        pub source_where: Option<String>,
        pub target_where: Option<String>,
        /// Read the source as it was at this time, or in this version.
        pub source_at: Option<Scalar>,
        pub target_at: Option<Scalar>,
        /// SQL to compare in place of each named column of the source.
        pub source_expr: Option<BTreeMap<String, String>>,
        pub target_expr: Option<BTreeMap<String, String>>,
        pub tolerance: Option<Tolerances>,
        /// Compare files' cells exactly as typed.
        pub all_text: Option<bool>,
        /// The zone of zoneless timestamps that are compared with zoned ones.
        pub assume_timezone: Option<String>,
        /// How to read the source, if it is a file.
        pub source_file: Option<FileOptions>,
        /// How to read the target, if it is a file.
        pub target_file: Option<FileOptions>,
        pub source_sheet: Option<String>,
        pub target_sheet: Option<String>,
        pub algorithm: Option<Algorithm>,
        pub bisection_factor: Option<u64>,
        pub bisection_threshold: Option<u64>,
        /// Read the differing keys again after this long.
        pub settle: Option<Scalar>,
        /// Compare only the keys in this `.jsonl` file of rows.
        pub recheck: Option<PathBuf>,
        /// Write every differing row to this `.jsonl`, `.csv` or `.parquet` file.
        pub rows: Option<PathBuf>,
        /// Write the differing rows to this table, in the target's database.
        pub materialize: Option<String>,
        /// Add to the materialized tables instead of replacing them.
        pub append: Option<bool>,
        /// A file of rules for differences that are expected.
        pub accept: Option<PathBuf>,
        /// Write the rules of the causes that are found to this file.
        pub save_rules: Option<PathBuf>,
        /// Keep keys and cell values out of every output.
        pub no_values: Option<bool>,
        /// Exit 0 up to this many differing rows, or this percentage.
        pub fail_above: Option<Scalar>,
        pub fail_on: Option<Vec<FailOn>>,
        pub min_rows: Option<u64>,
        pub threads: Option<u32>,
        pub memory_limit: Option<Scalar>,
        pub timeout: Option<Scalar>,
        /// The most that the whole run may scan, where the engine can tell.
        pub max_bytes: Option<Scalar>,
        /// An OpenAI-compatible endpoint to ask about unexplained clusters.
        pub llm: Option<String>,
        pub llm_model: Option<String>,
        /// A folder of notes, a file of text, or a dbt manifest.
        pub llm_notes: Option<PathBuf>,
        /// Write what would be sent to this file, and send nothing.
        pub llm_print: Option<PathBuf>,
        /// Ask about the explained clusters too.
        pub llm_all: Option<bool>,
        pub llm_votes: Option<usize>,
        /// About how many tokens a request may have.
        pub llm_budget: Option<usize>,
        pub llm_timeout: Option<Scalar>,
        /// That of the dbt project that the comparison comes from.
        #[serde(skip)]
        pub manifest: Option<PathBuf>,
        /// The names by which an entry of a rules file can mean this comparison, if not those of its sides.
        #[serde(skip)]
        pub table_names: Option<Vec<String>>,
        /// Its name among many comparisons.
        #[serde(skip)]
        pub name: Option<String>,
        #[serde(skip)]
        pub is_for_page: Option<bool>,
    }
}

layered! {
    /// What cannot always be told from a file's contents.
    pub struct FileOptions {
        pub format: Option<FileFormat>,
        /// One character, or `tab`.
        pub delimiter: Option<String>,
        /// One character, `none`, or `backslash` for the escapes of COPY and the MySQL client.
        pub quote: Option<String>,
        pub encoding: Option<String>,
        /// The line that names the columns, from 1; 0 if there is none.
        pub header_line: Option<u64>,
        pub decimal_mark: Option<DecimalMark>,
        pub date_order: Option<DateOrder>,
        /// Unquoted text that means NULL, besides an empty cell.
        pub null: Option<String>,
        pub sheet: Option<String>,
    }
}

/// A `file`, or a `connection` with a `table` or a `query`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct SideSettings {
    /// A name under `[connections]`, or a URL.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub connection: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub table: Option<String>,
    /// A SELECT statement, or `@file.sql`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub query: Option<String>,
    /// A file, a folder or a glob.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub file: Option<String>,
    /// Each column's type. With these on both sides, `compile` connects to nothing.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<BTreeMap<String, String>>")]
    pub columns: Option<serde_json::Map<String, serde_json::Value>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum FileFormat {
    Csv,
    Parquet,
    Json,
    // Any workbook. Its kind is always told from its contents.
    Xlsx,
}

/// One tolerance for every column that it fits, or one for each name or glob.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(untagged, expecting = "a tolerance such as \"0.01\", or a table of them by column")]
pub enum Tolerances {
    All(Scalar),
    Several(Vec<String>),
    ByColumn(BTreeMap<String, Scalar>),
}

/// An amount, which TOML lets people write with or without quotes.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(untagged, expecting = "a number or a string")]
pub enum Scalar {
    Text(String),
    Integer(i64),
    Float(f64),
}

impl Display for Scalar {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Scalar::Text(text) => text.fmt(f),
            Scalar::Integer(integer) => integer.fmt(f),
            Scalar::Float(float) => float.fmt(f),
        }
    }
}

fn one_or_many<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Vec<String>>, D::Error> {
    #[derive(Deserialize)]
    #[serde(untagged, expecting = "a name or a list of names")]
    enum Names {
        One(String),
        Many(Vec<String>),
    }
    Ok(Some(match Names::deserialize(deserializer)? {
        Names::One(name) => vec![name],
        Names::Many(names) => names,
    }))
}

impl SideSettings {
    pub fn file(path: &str) -> Self {
        Self { file: Some(path.to_string()), ..Self::default() }
    }

    pub fn table(connection: &str, table: &str) -> Self {
        Self { connection: Some(connection.to_string()), table: Some(table.to_string()), ..Self::default() }
    }
}

impl Settings {
    /// In a run of many comparisons, `{name}` gives each its own outputs.
    pub fn named(mut self, name: &str) -> Self {
        self.materialize = self.materialize.map(|table| table.replace("{name}", &name.replace(['"', '`', '.'], "_")));
        self.name = Some(name.to_string());
        let stem = name.replace(|c: char| std::path::is_separator(c) || c.is_control(), "_");
        for path in self.paths().into_iter().flatten() {
            *path = path.to_str().map_or(path.clone(), |text| text.replace("{name}", &stem).into());
        }
        self
    }

    /// Makes the relative paths of whydiff's own files start from `folder`.
    pub fn anchor(&mut self, folder: &Path) {
        self.paths().into_iter().flatten().for_each(|path| *path = folder.join(&path));
    }

    pub(super) fn paths(&mut self) -> [&mut Option<PathBuf>; 8] {
        [
            &mut self.rows,
            &mut self.recheck,
            &mut self.accept,
            &mut self.save_rules,
            &mut self.mappings,
            &mut self.watermarks,
            &mut self.llm_notes,
            &mut self.llm_print,
        ]
    }

    /// Like `over`, but settings that belong together move together, and file options merge one by one.
    pub fn overriding(mut self, mut lower: Self) -> Self {
        if self.key.is_some() || self.no_key == Some(true) {
            (lower.key, lower.no_key) = (None, None);
        }
        // A correction adds to the mapping, and does not replace it.
        if let (Some(upper), Some(lower)) = (&mut self.map, lower.map.clone()) {
            let kept: Vec<_> = lower
                .into_iter()
                .filter(|(source, target)| !upper.contains_key(source) && !upper.values().any(|own| own == target))
                .collect();
            upper.extend(kept);
        }
        for (upper, lower) in
            [(&mut self.source_file, &mut lower.source_file), (&mut self.target_file, &mut lower.target_file)]
        {
            *upper = upper.take().map(|upper| upper.over(lower.take().unwrap_or_default()));
        }
        self.over(lower)
    }
}
