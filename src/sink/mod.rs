//! Everything that a run writes besides its report.
//!
//! A [`Sink`] takes the rows of one comparison, while they are still at hand. A [`RunSink`] takes the reports of all
//! the comparisons of a run, once the last has ended. Both are opened before the work starts, so that a file or a table
//! that cannot be written is found at once.

mod diff_table;
mod kept_rows;
mod mappings_file;
mod overwrites;
mod repair;
mod rows_file;
mod rules_file;
mod spec_file;

use crate::compare::{Counts, Job};
use crate::db::Sessions;
use crate::explain::Explanation;
use crate::llm::{Adviser, Note, add_suggestions};
use crate::plan::Plan;
use crate::report::{Batch, Report, Verdict};
use crate::rows::Differences;
use crate::spec::{Spec, Watermarks};
use crate::util::error::Result;
use crate::util::progress::Progress;
use crate::util::stop::Stop;
use diff_table::DiffTable;
use rows_file::RowsFile;

pub use diff_table::SUMMARY;
pub use kept_rows::KeptRows;
pub use mappings_file::MappingsOutput;
pub use overwrites::refuse_overwrites;
pub use repair::Repairs;
pub use rules_file::{RulesOutput, warn_of_unused};
pub use spec_file::SpecOutput;

pub trait Sink {
    /// Refuses a plan whose rows this sink could not write, or adds to the values that are fetched with them.
    fn prepare(&mut self, _sessions: &mut Sessions, _plan: &mut Plan) -> Result<()> {
        Ok(())
    }

    /// Whether this sink needs all the differing rows, rather than a sample of them.
    fn needs_every_row(&self, plan: &Plan) -> bool;

    /// Writes the results. A sink may also record in the report what it wrote. An error of the kind `Transient` makes
    /// the comparison start again, and the earlier sinks write again, so a sink that follows one that writes only once
    /// must do its own retrying.
    fn write(&mut self, results: &Results, report: &mut Report) -> Result<Written>;
}

pub trait RunSink {
    fn write(self: Box<Self>, batch: &Batch) -> Result<()>;
}

/// What one comparison found. Its connections are closed by now.
pub struct Results<'a> {
    pub job: &'a Job<'a>,
    pub rows: &'a dyn Differences,
    /// `rows` are only a sample of the differing rows. The counts are exact all the same.
    pub is_sample: bool,
    pub counts: &'a Counts,
    /// No key repeats or is NULL, on either side.
    pub has_unique_keys: bool,
    pub has_repeated_keys: bool,
    pub explanation: &'a Explanation<'a>,
    /// The comments on both sides' columns. They are fetched only if a language model will be asked.
    pub column_comments: Vec<Note>,
    /// The watermark that `--incremental` saves if the verdict is same.
    pub next_watermark: Option<String>,
}

#[must_use]
pub enum Written {
    Done,
    /// Only a sample of the differing rows came back, and it turns out that all are needed. Nothing was written.
    NeedsEveryRow,
}

/// The sinks that a spec asks for, in the order in which they write.
pub fn open_sinks<'a>(
    spec: &'a Spec,
    repairs: Option<&'a Repairs>,
    kept: Option<&'a KeptRows>,
    stop: &Stop,
    progress: &Progress,
) -> Result<Vec<Box<dyn Sink + 'a>>> {
    let mut sinks: Vec<Box<dyn Sink>> = Vec::new();
    // The model goes first, so that its suggestions are in the report that the others see.
    if let Some(llm) = &spec.outputs.llm {
        sinks.push(Box::new(Adviser::new(llm, spec.selection.table.clone(), spec.privacy)?));
    }
    // The table goes before the file, since it may ask for the comparison to be made again.
    if let Some(table) = DiffTable::find(spec, stop, progress)? {
        sinks.push(Box::new(table));
    }
    if let Some(path) = &spec.outputs.rows {
        sinks.push(Box::new(RowsFile::create(path, spec.outputs.rows_of.clone())?));
    }
    if let Some(repairs) = repairs {
        sinks.push(repairs.sink(spec)?);
    }
    if let Some(kept) = kept
        && spec.require_values("rows").is_ok()
    {
        sinks.push(Box::new(kept));
    }
    // The watermark goes last, so that it moves only if all else succeeded.
    if let Some(watermarks) = Watermarks::of(spec) {
        sinks.push(Box::new(watermarks));
    }
    Ok(sinks)
}

/// Writes to each sink in turn, and stops at one that needs every row.
pub fn write_all(sinks: &mut [Box<dyn Sink + '_>], results: &Results, report: &mut Report) -> Result<Written> {
    for sink in sinks {
        if let Written::NeedsEveryRow = sink.write(results, report)? {
            return Ok(Written::NeedsEveryRow);
        }
    }
    Ok(Written::Done)
}

impl Sink for Adviser<'_> {
    fn needs_every_row(&self, _: &Plan) -> bool {
        false
    }
    fn write(&mut self, results: &Results, report: &mut Report) -> Result<Written> {
        let Results { job, rows, explanation, .. } = *results;
        add_suggestions(job, self, (rows, explanation), results.column_comments.clone(), report)?;
        Ok(Written::Done)
    }
}

impl Sink for Watermarks<'_> {
    fn needs_every_row(&self, _: &Plan) -> bool {
        false
    }
    fn write(&mut self, results: &Results, report: &mut Report) -> Result<Written> {
        if let (Some(next), Verdict::Same) = (&results.next_watermark, report.verdict) {
            self.save(next.clone())?;
        }
        Ok(Written::Done)
    }
}
