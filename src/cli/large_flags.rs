//! The flags for huge or sensitive tables.

use std::path::PathBuf;

use clap::Args;

use crate::spec::{Scalar, Settings};

#[derive(Args, Clone)]
#[command(next_help_heading = "Huge or sensitive tables")]
pub struct LargeFlags {
    /// Add each column's profile to a diff of rows
    #[arg(long)]
    distributions: bool,
    /// Let a profile fetch and show frequent values and exact ranges
    #[arg(long)]
    show_values: bool,
    /// Break the differences down by category, by day, week, month, quarter or year, or by buckets of a SIZE
    #[arg(long, value_name = "COL[:PERIOD|:SIZE]")]
    partition: Option<String>,
    /// Chart the differences over time
    #[arg(long, value_name = "COL[:PERIOD]")]
    time_dimension: Option<String>,
    /// Cut a larger table into units of about this many rows [default: 5000000]
    #[arg(long, value_name = "N")]
    unit_rows: Option<u64>,
    /// Compare a sample of the keys
    #[arg(long)]
    sample: bool,
    /// The share of differing rows that a sample may miss [default: 0.001%]
    #[arg(long, value_name = "N%")]
    sample_tolerance: Option<String>,
    /// How sure a sample must be [default: 99%]
    #[arg(long, value_name = "N%")]
    sample_confidence: Option<String>,
    /// Compare a table of fewer rows whole
    #[arg(long, value_name = "N")]
    sample_threshold: Option<u64>,
    /// Compare only the rows past this column's watermark, which moves on when they are the same
    #[arg(long, value_name = "COL")]
    incremental: Option<String>,
    /// The watermark, in place of the saved one
    #[arg(long, value_name = "VALUE", allow_negative_numbers = true)]
    since: Option<String>,
    /// The file of saved watermarks [default: whydiff.watermarks.toml]
    #[arg(long, value_name = "FILE")]
    watermarks: Option<PathBuf>,
}

impl LargeFlags {
    pub fn into_settings(self) -> Settings {
        Settings {
            distributions: self.distributions.then_some(true),
            show_values: self.show_values.then_some(true),
            partition: self.partition,
            time_dimension: self.time_dimension,
            unit_rows: self.unit_rows,
            sample: self.sample.then_some(true),
            sample_tolerance: self.sample_tolerance,
            sample_confidence: self.sample_confidence,
            sample_threshold: self.sample_threshold,
            incremental: self.incremental,
            since: self.since.map(Scalar::Text),
            watermarks: self.watermarks,
            ..Settings::default()
        }
    }
}
