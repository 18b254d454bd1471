//! The commands and their help.

use std::path::PathBuf;

use clap::{Args, Parser, Subcommand, ValueEnum};

use super::flags::Flags;

const EXAMPLES: &str = "\
Examples:
  whydiff diff old.csv new.parquet
  whydiff diff postgres://me@db/shop orders orders_v2
  whydiff diff postgres://me@db/shop orders mysql://me@copy/shop orders
  whydiff diff export.csv prod 'select * from orders where paid' --key id
  whydiff diff prod orders copy orders --save-rules expected.toml
  whydiff diff prod orders copy orders --accept expected.toml
  whydiff run --format json -o report.json

Exit status: 0 same, 1 different, 2 trouble.";

const SIDES: &str = "\
The source and then the target, in one of these forms:
  FILE FILE
  CONN RELATION RELATION
  CONN RELATION CONN RELATION
  FILE CONN RELATION
  CONN RELATION FILE

FILE is CSV, TSV, Parquet, JSON or xlsx, a quoted glob, or - for stdin.
CONN is a name from whydiff.toml, or a postgres://, mysql://, sqlite:// or duckdb:// URL.
RELATION is a table or view, a query, or @file.sql.";

/// Compares files, tables and queries inside their own databases, and says why they differ.
#[derive(Parser)]
#[command(name = "whydiff", version, after_help = EXAMPLES, max_term_width = 110)]
pub struct Arguments {
    #[command(subcommand)]
    pub command: Command,
}

#[derive(Subcommand)]
pub enum Command {
    /// Compare two files, tables or queries
    #[command(after_help = EXAMPLES)]
    Diff {
        #[arg(required = true, value_name = "SIDE", help = SIDES)]
        sides: Vec<String>,
        #[command(flatten)]
        options: Options,
    },
    /// Run the comparisons in a spec file
    #[command(
        after_help = "Examples:\n  whydiff run\n  whydiff run orders customers --config checks/whydiff.toml\n\nFlags override the file's settings."
    )]
    Run {
        /// The comparisons to run [default: all]
        #[arg(value_name = "NAME")]
        names: Vec<String>,
        #[command(flatten)]
        options: Options,
    },
    /// Check a connection, and that it computes digests correctly
    Doctor {
        /// A name from the spec file, or a URL
        #[arg(value_name = "CONN")]
        connection: String,
        /// The spec file [default: whydiff.toml]
        #[arg(long, value_name = "FILE")]
        config: Option<PathBuf>,
    },
    /// Print the JSON Schema of whydiff.toml, for editors
    SpecSchema,
}

#[derive(Args)]
pub struct Options {
    /// The spec file, with named connections and defaults [default: whydiff.toml]
    #[arg(long, value_name = "FILE")]
    pub config: Option<PathBuf>,
    #[command(flatten)]
    pub flags: Flags,
    /// The report's format
    #[arg(long, value_enum, default_value_t, help_heading = "Output")]
    pub format: Format,
    /// Write the report here instead of to stdout
    #[arg(short, long, value_name = "FILE", help_heading = "Output")]
    pub output: Option<PathBuf>,
}

#[derive(Clone, Copy, Default, ValueEnum)]
pub enum Format {
    #[default]
    Text,
    Json,
}
