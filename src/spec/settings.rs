//! Every setting of a comparison, as a user writes it. To add one, declare it here, and give it a place in one of the
//! groups of `Spec` in `validate.rs`. `declaration.rs` explains the flags' forms and the tags.

use std::collections::BTreeMap;
use std::path::PathBuf;

use super::declaration::{Declaration, Flag, Tag, words};
use super::values::{Algorithm, FailOn, FileFormat, Scalar, SideSettings, Tolerances, one_or_many};
use crate::value::{DateOrder, DecimalMark};

settings! {
    /// A comparison. Each key is the long name of a flag, with `_` for `-`.
    pub struct Settings {
        "What to compare" {
            source: SideSettings => Absent [Open],
            target: SideSettings => Absent [Open],
            /// The key's columns [default: the declared key, else one that proves unique, else none]
            #[serde(deserialize_with = "one_or_many")]
            key: Vec<String> => List("COL[=TARGET_COL]") short 'k' [Open],
            /// Use no key, and compare whole rows, counting their copies
            no_key: bool => Switch [Open],
            /// Compare only these columns: names or globs
            #[serde(deserialize_with = "one_or_many")]
            columns: Vec<String> => List("COLS") short 'c' [Open, Lenient],
            /// Leave these columns out: names or globs
            #[serde(deserialize_with = "one_or_many")]
            exclude: Vec<String> => List("COLS") short 'x' [Open, Lenient],
            /// Leave out load and audit columns, which are found by their names and by a default of the current time
            exclude_audit: bool => Switch [Open, Lenient],
            /// Pair a column of the source with one of another name in the target; an empty name means that it has none
            map: BTreeMap<String, String> => Pairs("SOURCE=TARGET") [Open, Lenient],
            /// Pair columns and tables only by name and by --map
            no_auto_map: bool => Switch [Open],
            /// The file of saved corrections to the mapping [default: whydiff.mappings.toml]
            mappings: PathBuf => File("FILE") [],
            /// A SQL filter for both sides; in `schemas`, TABLE:SQL is for one table
            filter as "where": String => Filters short 'w' [Open],
            /// A SQL filter for the source
            source_where: String => Filters [Open],
            /// A SQL filter for the target
            target_where: String => Filters [Open],
            /// Read the source as it was at a time (UTC unless it has an offset), or in a numbered version
            source_at: Scalar => Text("TIME|VERSION") [Open],
            /// Read the target as it was at a time, or in a numbered version
            target_at: Scalar => Text("TIME|VERSION") [Open],
            /// Compare only recent rows: COL:DURATION goes back from now, and COL starts at the target's earliest value
            window: String => Text("COL[:DURATION]") [Open, Lenient],
            /// Compare SQL in place of a column of the source, or as a new column if the source has none of that name;
            /// in `schemas`, TABLE.COL=SQL is for one table
            source_expr: BTreeMap<String, String> => Expressions [Open, Lenient],
            /// Compare SQL in place of a column of the target, or as a new column
            target_expr: BTreeMap<String, String> => Expressions [Open, Lenient],
            /// Count close values as equal: 0.01, 0.1% or 2s
            tolerance: Tolerances => Repeated("[COL=]AMOUNT") [Open, Lenient],
            /// The zone of timestamps that have none, where they are compared with ones that have [default: UTC]
            assume_timezone: String => Text("ZONE") [Open, Lenient],
            /// Treat the differences in this file of rules as expected
            accept: PathBuf => File("FILE") [Lenient],
        }
        "Files (put source= or target= before a value to set it for one side)" {
            /// Compare the cells of files exactly as typed
            all_text: bool => Switch [Open],
            /// How to read the source, if it is a file
            source_file: FileOptions => Absent [Open],
            /// How to read the target, if it is a file
            target_file: FileOptions => Absent [Open],
            /// The sheet of the source's workbook, and of the target's if that has several
            source_sheet: String => Text("NAME") [Open],
            /// The sheet of the target's workbook
            target_sheet: String => Text("NAME") [Open],
        }
        "How" {
            /// The algorithm [default: auto]
            algorithm: Algorithm => Choice("NAME", words::<Algorithm>) short 'a' [Open],
            /// The number of parts into which hashdiff splits a bucket [default: chosen from a first sample]
            bisection_factor: u64 => Number("N") [Open],
            /// The number of rows at which hashdiff stops splitting a bucket, and lists it [default: automatic]
            bisection_threshold: u64 => Number("N") [Open],
            /// For live tables: wait this long, read the differing keys again, and report what persists
            settle: Scalar => Text("DURATION") [Open, NeedsRows],
            /// Compare only the keys in an earlier --rows file, and report what persists
            recheck: PathBuf => File("ROWS.jsonl") [NeedsRows],
            /// The most threads to work on, and comparisons at once [default: all cores, and 4]
            threads: u32 => Number("N") short 'j' [Incidental, Notes],
            /// Let hashdiff hash a table of PostgreSQL, MySQL or MariaDB on this many connections [default: 1]
            connections_per_side: u32 => Number("N") [Incidental],
            /// Spill to disk beyond this much memory [default: 2GiB]
            memory_limit: Scalar => Text("SIZE") [Incidental, Notes],
            /// Cancel a comparison that takes longer than this
            timeout: Scalar => Text("DURATION") [Open, Incidental, Notes],
            /// The most that the whole run may scan, where the engine can tell
            max_bytes: Scalar => Text("SIZE") [Open, Incidental],
        }
        "Exit status" {
            /// Count renames and type changes as differences
            strict_schema: bool => Switch [Open],
            /// Exit 2 if fewer rows than this were compared
            min_rows: u64 => Number("N") [Open],
            /// Exit 0 up to this many differing rows, or this percentage of the rows
            fail_above: Scalar => Text("N[%]") [Open, Incidental, Explain, NeedsRows],
            /// What makes the exit status 1 [default: rows,schema]
            fail_on: Vec<FailOn> => Choices("LIST", words::<FailOn>) [Open, Incidental, Explain, Notes],
        }
        "Output" {
            /// Write the differing rows to a table in the target's database, with TABLE_summary and TABLE_clusters
            materialize: String => Text("TABLE") short 'm' [Writes, NeedsRows, ShowsValues],
            /// Keep a history of runs in the tables of --materialize, instead of replacing them
            append: bool => Switch [Writes],
            /// Write every differing row to a .jsonl, .csv or .parquet file
            rows: PathBuf => File("FILE") [Writes, Explain, Notes, NeedsRows, ShowsValues],
            /// Make --rows write only the rows of these causes: ids or labels
            #[serde(deserialize_with = "one_or_many")]
            rows_of: Vec<String> => List("CAUSES") [Writes, Explain, Notes],
            /// Write the causes as rules, to review and pass to --accept
            save_rules: PathBuf => File("FILE") [Writes, Explain, Notes, NeedsRows, ShowsValues],
            /// Keep keys and cell values out of every output
            no_values: bool => Switch [Open, Explain, Notes],
        }
        "Huge or sensitive tables" {
            /// Add each column's profile to a diff of rows
            distributions: bool => Switch [Open],
            /// Add a profile of a small sample of the rows, which costs little [default: for an HTML report]
            sampled_distributions: bool => Switch [Open],
            /// Let a profile fetch and show frequent values and exact ranges
            show_values: bool => Switch [Open],
            /// Break the differences down by the values of COL, by COL:day, week, month, quarter or year, or by COL:SIZE
            partition: String => Text("COL[:PERIOD|:SIZE]") [Open, NeedsRows],
            /// Chart the differences over time, by a column of dates or timestamps
            time_dimension: String => Text("COL[:PERIOD]") [Open, NeedsRows],
            /// Cut a larger table into units of about this many rows [default: 5000000]
            unit_rows: u64 => Number("N") [Open],
            /// Compare a sample of the keys
            sample: bool => Switch [Open, NeedsRows],
            /// The share of differing rows that a sample may miss [default: 0.001%]
            sample_tolerance: String => Text("N%") [Open],
            /// How sure a sample must be [default: 99%]
            sample_confidence: String => Text("N%") [Open],
            /// Take no sample of a table that has fewer rows than this
            sample_threshold: u64 => Number("N") [Open],
            /// Compare only the rows past this column's watermark, which moves on when they are the same
            incremental: String => Text("COL") [Writes, NeedsRows],
            /// The watermark to use in place of the saved one
            since: Scalar => Text("VALUE") [Writes],
            /// The file of saved watermarks [default: whydiff.watermarks.toml]
            watermarks: PathBuf => File("FILE") [],
        }
        "Language model" {
            /// Ask this OpenAI-compatible endpoint about the unexplained clusters. A key goes in WHYDIFF_LLM_KEY
            llm: String => Text("URL") [Explain],
            /// The model's name at that endpoint
            llm_model: String => Text("NAME") [Explain],
            /// Knowledge to draw on: a folder of notes, a file of text, or a dbt manifest
            llm_notes: PathBuf => File("PATH") [Explain],
            /// Write exactly what would be sent to this file, and send nothing
            llm_print: PathBuf => File("FILE") [Writes, Explain],
            /// Ask about the explained clusters too, for a second opinion
            llm_all: bool => Switch [Explain],
            /// The number of answers to ask for about each cluster [default: 3]
            llm_votes: usize => Number("N") [Explain],
            /// About how many tokens a request may have [default: 1500]
            llm_budget: usize => Number("N") [Explain],
            /// How long to wait for one answer [default: 60s]
            llm_timeout: Scalar => Text("DURATION") [Explain],
        }
        "Set by whydiff itself" {
            /// The manifest of the dbt project that the comparison comes from.
            #[serde(skip)]
            manifest: PathBuf => Absent [],
            /// The names by which an entry of a rules file can mean this comparison, if not those of its sides.
            #[serde(skip)]
            table_names: Vec<String> => Absent [],
            /// The comparison's name among many.
            #[serde(skip)]
            name: String => Absent [],
            /// The settings were written for many tables, so this one may lack the columns that they name.
            #[serde(skip)]
            is_one_of_many: bool => Absent [],
            /// The report will be an HTML page, which shows distributions and SQL that other reports do not need.
            #[serde(skip)]
            is_for_page: bool => Absent [Notes],
        }
    }
}

settings! {
    /// What cannot always be told from a file's contents.
    pub struct FileOptions {
        "Files (put source= or target= before a value to set it for one side)" {
            /// csv, parquet, json, or xlsx for any workbook
            format: FileFormat => Text("FORMAT") [],
            /// The delimiter: one character, or tab
            delimiter: String => Text("CHAR") [],
            /// The quote: one character, none, or backslash for the escapes of COPY and the MySQL client
            quote: String => Text("CHAR") [],
            /// The encoding, such as utf-8, utf-16le or windows-1250
            encoding: String => Text("NAME") [],
            /// The line that names the columns, counted from 1, or 0 if none does
            header_line: u64 => Number("N") [],
            /// The decimal mark: point or comma
            decimal_mark: DecimalMark => Text("MARK") [],
            /// The order of a date's parts: dmy or mdy
            date_order: DateOrder => Text("ORDER") [],
            /// Unquoted text that means NULL, such as NA or \N
            null: String => Text("TEXT") [],
            /// The sheet of a workbook
            sheet: String => Absent [],
        }
    }
}
