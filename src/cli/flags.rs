//! The flags of one comparison, and how they become settings.

use std::collections::BTreeMap;
use std::path::PathBuf;

use clap::Args;
use serde::de::{DeserializeOwned, IntoDeserializer};

use super::large_flags::LargeFlags;
use super::model_flags::ModelFlags;
use crate::error::{Context, Error, Result};
use crate::side::{Both, Side};
use crate::spec::{Among, FileOptions, Scalar, Settings, Tolerances, all_of};

const ROWS: &str = "What to compare";
const FILES: &str = "Files (put source= or target= before a value to set it for one side)";
const HOW: &str = "How";
const OUTPUT: &str = "Output";
const STATUS: &str = "Exit status";

#[derive(Args, Clone)]
pub struct Flags {
    /// Key columns [default: the declared key, else one that proves unique, else none]
    #[arg(short, long, value_name = "COL[=TARGET_COL]", value_delimiter = ',', help_heading = ROWS)]
    key: Vec<String>,
    /// Compare whole rows as multisets
    #[arg(long, conflicts_with = "key", help_heading = ROWS)]
    no_key: bool,
    /// Compare only these columns: names or globs
    #[arg(short, long, value_name = "COLS", value_delimiter = ',', help_heading = ROWS)]
    columns: Vec<String>,
    /// Leave these columns out: names or globs
    #[arg(short = 'x', long, value_name = "COLS", value_delimiter = ',', help_heading = ROWS)]
    exclude: Vec<String>,
    /// Leave out load and audit columns, found by name and by a clock default
    #[arg(long, help_heading = ROWS)]
    exclude_audit: bool,
    /// Pair a column with one that has another name; with no TARGET, with none
    #[arg(long, value_name = "SOURCE=TARGET", value_delimiter = ',', help_heading = ROWS)]
    map: Vec<String>,
    /// Pair columns and tables only by name and by --map
    #[arg(long, help_heading = ROWS)]
    no_auto_map: bool,
    /// The file of saved corrections to the mapping [default: whydiff.mappings.toml]
    #[arg(long, value_name = "FILE", help_heading = ROWS)]
    mappings: Option<PathBuf>,
    /// A SQL filter for both sides; in `schemas`, TABLE:SQL is for one table
    #[arg(short = 'w', long = "where", value_name = "SQL", help_heading = ROWS)]
    filter: Vec<String>,
    /// A SQL filter for the source
    #[arg(long, value_name = "SQL", help_heading = ROWS)]
    source_where: Vec<String>,
    /// A SQL filter for the target
    #[arg(long, value_name = "SQL", help_heading = ROWS)]
    target_where: Vec<String>,
    /// Read the source as it was at a time (UTC unless it has an offset), or in a numbered version
    #[arg(long, value_name = "TIME|VERSION", help_heading = ROWS)]
    source_at: Option<String>,
    /// The same for the target
    #[arg(long, value_name = "TIME|VERSION", help_heading = ROWS)]
    target_at: Option<String>,
    /// Compare only recent rows: the last DURATION, or from the target's earliest value on
    #[arg(long, value_name = "COL[:DURATION]", help_heading = ROWS)]
    window: Option<String>,
    /// Compare an expression in place of a column of the source; in `schemas`, TABLE.COL=SQL is for one table
    #[arg(long, value_name = "COL=SQL", help_heading = ROWS)]
    source_expr: Vec<String>,
    /// Compare an expression in place of a column of the target
    #[arg(long, value_name = "COL=SQL", help_heading = ROWS)]
    target_expr: Vec<String>,
    /// Count close values as equal: 0.01, 0.1% or 2s
    #[arg(long, value_name = "[COL=]AMOUNT", allow_negative_numbers = true, help_heading = ROWS)]
    tolerance: Vec<String>,
    /// The zone of zoneless timestamps that are compared with zoned ones [default: UTC]
    #[arg(long, value_name = "ZONE", help_heading = ROWS)]
    assume_timezone: Option<String>,
    /// Treat the differences in this file of rules as expected
    #[arg(long, value_name = "FILE", help_heading = ROWS)]
    accept: Option<PathBuf>,

    /// Compare cells exactly as typed
    #[arg(long, help_heading = FILES)]
    all_text: bool,
    /// csv, parquet, json, or xlsx for any workbook
    #[arg(long, value_name = "FORMAT", help_heading = FILES)]
    file_format: Vec<String>,
    /// One character, or tab
    #[arg(long, value_name = "CHAR", help_heading = FILES)]
    delimiter: Vec<String>,
    /// One character, none, or backslash for the escapes of COPY and the MySQL client
    #[arg(long, value_name = "CHAR", help_heading = FILES)]
    quote: Vec<String>,
    /// Such as utf-8, utf-16le or windows-1250
    #[arg(long, value_name = "NAME", help_heading = FILES)]
    encoding: Vec<String>,
    /// The line that names the columns, or 0 if none does
    #[arg(long, value_name = "N", help_heading = FILES)]
    header_line: Vec<String>,
    /// point or comma
    #[arg(long, value_name = "MARK", help_heading = FILES)]
    decimal_mark: Vec<String>,
    /// dmy or mdy
    #[arg(long, value_name = "ORDER", help_heading = FILES)]
    date_order: Vec<String>,
    /// Text that means NULL, such as NA or \N
    #[arg(long, value_name = "TEXT", help_heading = FILES)]
    null: Vec<String>,
    /// The sheet of the source's workbook, and of the target's if that has several
    #[arg(long, value_name = "NAME", help_heading = FILES)]
    source_sheet: Option<String>,
    /// The sheet of the target's workbook
    #[arg(long, value_name = "NAME", help_heading = FILES)]
    target_sheet: Option<String>,

    /// The algorithm [default: auto]
    #[arg(short, long, value_name = "NAME", value_parser = ["auto", "joindiff", "hashdiff", "localdiff", "profile", "cascade"], help_heading = HOW)]
    algorithm: Option<String>,
    /// The ways that hashdiff splits a bucket [default: from the probe]
    #[arg(long, value_name = "N", help_heading = HOW)]
    bisection_factor: Option<u64>,
    /// The rows at which hashdiff lists a bucket [default: automatic]
    #[arg(long, value_name = "N", help_heading = HOW)]
    bisection_threshold: Option<u64>,
    /// For live tables: wait, read the differing keys again, and report what persists
    #[arg(long, value_name = "DURATION", help_heading = HOW)]
    settle: Option<String>,
    /// Compare only the keys in an earlier --rows file, and report what persists
    #[arg(long, value_name = "ROWS.jsonl", help_heading = HOW)]
    recheck: Option<PathBuf>,
    /// Threads for the embedded engine, and comparisons at once [default: all cores, and 4]
    #[arg(short = 'j', long, value_name = "N", help_heading = HOW)]
    threads: Option<u32>,
    /// Spill to disk beyond this [default: 2GiB]
    #[arg(long, value_name = "SIZE", help_heading = HOW)]
    memory_limit: Option<String>,
    /// Cancel a comparison that takes longer
    #[arg(long, value_name = "DURATION", help_heading = HOW)]
    timeout: Option<String>,
    /// The most that the whole run may scan, where the engine can tell
    #[arg(long, value_name = "SIZE", help_heading = HOW)]
    max_bytes: Option<String>,

    /// Count renames and type changes as differences
    #[arg(long, help_heading = STATUS)]
    strict_schema: bool,
    /// Exit 2 if fewer rows were compared
    #[arg(long, value_name = "N", help_heading = STATUS)]
    min_rows: Option<u64>,

    /// Write the differing rows to a table in the target's database, with TABLE_summary and TABLE_clusters
    #[arg(short, long, value_name = "TABLE", help_heading = OUTPUT)]
    materialize: Option<String>,
    /// Keep a history of runs in those tables, instead of replacing them
    #[arg(long, help_heading = OUTPUT)]
    append: bool,
    #[command(flatten)]
    outcome: OutcomeFlags,
    #[command(flatten)]
    large: LargeFlags,
    #[command(flatten)]
    model: ModelFlags,
    /// Set by the report's format.
    #[arg(skip)]
    pub is_for_page: bool,
}

/// What to make of the differences, however they were found.
#[derive(Args, Clone)]
struct OutcomeFlags {
    /// Exit 0 up to this many differing rows
    #[arg(long, value_name = "N[%]", help_heading = STATUS)]
    fail_above: Option<String>,
    /// What makes exit 1 [default: rows,schema]
    #[arg(long, value_name = "LIST", value_delimiter = ',', value_parser = ["rows", "unexplained", "lost-data", "lost-constraints", "schema", "inconclusive"], help_heading = STATUS)]
    fail_on: Vec<String>,

    /// Write every differing row: .jsonl, .csv or .parquet
    #[arg(long, value_name = "FILE", help_heading = OUTPUT)]
    rows: Option<PathBuf>,
    /// Write the causes as rules, to review and pass to --accept
    #[arg(long, value_name = "FILE", help_heading = OUTPUT)]
    save_rules: Option<PathBuf>,
    /// Keep keys and cell values out of every output
    #[arg(long, help_heading = OUTPUT)]
    no_values: bool,
}

#[derive(Args)]
pub struct ExplainFlags {
    /// A SQL filter on the diff table
    #[arg(short = 'w', long = "where", value_name = "SQL")]
    filter: Option<String>,
    #[command(flatten)]
    outcome: OutcomeFlags,
    #[command(flatten)]
    model: ModelFlags,
}

impl OutcomeFlags {
    fn into_settings(self) -> Result<Settings> {
        let fail_on = self.fail_on.iter().map(|word| choice(word, "--fail-on")).collect::<Result<_>>()?;
        Ok(Settings {
            rows: self.rows,
            save_rules: self.save_rules,
            no_values: self.no_values.then_some(true),
            fail_above: self.fail_above.map(Scalar::Text),
            fail_on: given(fail_on),
            ..Settings::default()
        })
    }
}

impl ExplainFlags {
    pub fn into_settings(self) -> Result<Settings> {
        Ok(Settings { filter: self.filter, ..self.outcome.into_settings()?.over(self.model.into_settings()) })
    }
}

impl Flags {
    /// Keeps the filters that are for every table, or for this one.
    pub fn for_table(mut self, among: Among) -> Self {
        for filters in [&mut self.filter, &mut self.source_where, &mut self.target_where] {
            *filters = filters.iter().filter_map(|filter| among.pick(filter, ':')).map(String::from).collect();
        }
        self
    }

    pub fn into_settings(self) -> Result<Settings> {
        let Both { source: source_file, target: target_file } =
            Both::try_from_fn(|side| self.file_options(side).map(Some))?;
        Ok(Settings {
            key: given(self.key),
            no_key: self.no_key.then_some(true),
            columns: given(self.columns),
            exclude: given(self.exclude),
            map: assignments(self.map, "--map", "SOURCE=TARGET")?,
            filter: all_of(self.filter),
            source_where: all_of(self.source_where),
            target_where: all_of(self.target_where),
            source_at: self.source_at.map(Scalar::Text),
            target_at: self.target_at.map(Scalar::Text),
            max_bytes: self.max_bytes.map(Scalar::Text),
            source_expr: assignments(self.source_expr, "--source-expr", "COL=SQL")?,
            target_expr: assignments(self.target_expr, "--target-expr", "COL=SQL")?,
            tolerance: given(self.tolerance).map(Tolerances::Several),
            all_text: self.all_text.then_some(true),
            assume_timezone: self.assume_timezone,
            source_file,
            target_file,
            source_sheet: self.source_sheet,
            target_sheet: self.target_sheet,
            algorithm: self.algorithm.map(|word| choice(&word, "--algorithm")).transpose()?,
            bisection_factor: self.bisection_factor,
            bisection_threshold: self.bisection_threshold,
            settle: self.settle.map(Scalar::Text),
            recheck: self.recheck,
            accept: self.accept,
            window: self.window,
            materialize: self.materialize,
            append: self.append.then_some(true),
            min_rows: self.min_rows,
            threads: self.threads,
            memory_limit: self.memory_limit.map(Scalar::Text),
            timeout: self.timeout.map(Scalar::Text),
            exclude_audit: self.exclude_audit.then_some(true),
            no_auto_map: self.no_auto_map.then_some(true),
            mappings: self.mappings,
            strict_schema: self.strict_schema.then_some(true),
            is_for_page: self.is_for_page.then_some(true),
            ..self.outcome.into_settings()?.over(self.large.into_settings()).over(self.model.into_settings())
        })
    }

    fn file_options(&self, side: Side) -> Result<FileOptions> {
        let text = |values: &[String]| for_side(values, side);
        Ok(FileOptions {
            format: text(&self.file_format).map(|word| choice(&word, "--file-format")).transpose()?,
            delimiter: text(&self.delimiter),
            quote: text(&self.quote),
            encoding: text(&self.encoding),
            header_line: text(&self.header_line)
                .map(|line| line.parse().context("--header-line takes a line number"))
                .transpose()?,
            decimal_mark: text(&self.decimal_mark).map(|word| choice(&word, "--decimal-mark")).transpose()?,
            date_order: text(&self.date_order).map(|word| choice(&word, "--date-order")).transpose()?,
            null: text(&self.null),
            sheet: None,
        })
    }
}

fn given<T>(values: Vec<T>) -> Option<Vec<T>> {
    (!values.is_empty()).then_some(values)
}

/// A value for this side wins over one for both.
fn for_side(values: &[String], side: Side) -> Option<String> {
    let own = |side: Side, value: &'_ String| value.strip_prefix(&format!("{side}=")).map(str::to_string);
    values
        .iter()
        .rev()
        .find_map(|value| own(side, value))
        .or_else(|| values.iter().rfind(|value| own(side.other(), value).is_none()).cloned())
}

/// Reads a word as the spec file would, so that the two take the same ones.
fn choice<T: DeserializeOwned>(word: &str, flag: &str) -> Result<T> {
    T::deserialize(word.into_deserializer()).map_err(|cause: serde::de::value::Error| {
        Error::new(format!("{flag}: {}", cause.to_string().replace("variant", "value")))
    })
}

pub fn assignments(values: Vec<String>, flag: &str, form: &str) -> Result<Option<BTreeMap<String, String>>> {
    let mut pairs = BTreeMap::new();
    for value in values {
        let (name, assigned) =
            value.split_once('=').ok_or_else(|| Error::new(format!("{flag} takes {form}, not `{value}`")))?;
        if pairs.insert(name.trim().to_string(), assigned.to_string()).is_some() {
            return Err(Error::new(format!("{flag} names `{name}` twice")));
        }
    }
    Ok((!pairs.is_empty()).then_some(pairs))
}
