//! `--rows`: every differing row, as JSON Lines, CSV or Parquet.

use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::path::Path;

use super::{Results, Sink, Written};
use crate::files::FileStore;
use crate::plan::Plan;
use crate::report::{Report, RowFormatter, csv};
use crate::spec::Limits;
use crate::util::atomic_file::AtomicFile;
use crate::util::error::{Context, Error, Result};
use crate::util::scratch::Scratch;

#[derive(Clone, Copy, PartialEq)]
enum Format {
    JsonLines,
    Csv,
    Parquet,
}

pub struct RowsFile {
    format: Format,
    /// The ids and labels of the causes whose rows are wanted, if not all are.
    causes: Vec<String>,
    /// `None` once the file has been written.
    output: Option<AtomicFile>,
}

impl RowsFile {
    pub fn create(path: &Path, causes: Vec<String>) -> Result<Self> {
        let extension = path.extension().map(|extension| extension.to_ascii_lowercase());
        let format = match extension.as_ref().and_then(|extension| extension.to_str()) {
            Some("jsonl" | "ndjson") => Format::JsonLines,
            Some("csv") => Format::Csv,
            Some("parquet") => Format::Parquet,
            _ => {
                return Err(Error::new(format!("--rows cannot tell the format of {}", path.display()))
                    .hint("end its name with .jsonl, .csv or .parquet"));
            }
        };
        Ok(Self { format, causes, output: Some(AtomicFile::create(path)?) })
    }
}

const STAGED_CSV: &str = "rows.csv";
const STAGING_ERROR: &str = "cannot write the rows to a temporary file";

impl Sink for RowsFile {
    fn needs_every_row(&self, _: &Plan) -> bool {
        true
    }

    fn write(&mut self, results: &Results, report: &mut Report) -> Result<Written> {
        results.job.progress.phase("Writing the differing rows");
        let output = self.output.take().ok_or_else(|| Error::new("the rows were written already"))?;
        let formatter = RowFormatter::new(results.job.plan, results.explanation, report);
        let mut writer = RowsWriter::new(self.format, output, formatter.header())?;
        let wanted = wanted_clusters(report, &self.causes, results.job.plan.options.equality.is_one_of_many)?;
        results.rows.each(&mut |row| match self.format {
            _ if !self.causes.is_empty() && !formatter.clusters(&row).iter().any(|own| wanted.contains(own)) => Ok(()),
            Format::JsonLines => writer.put((formatter.json(&row)? + "\n").as_bytes()),
            Format::Csv | Format::Parquet => writer.put_cells(&formatter.cells(&row)),
        })?;
        writer.finish(results.job.limits).map(|()| Written::Done)
    }
}

/// In a run of many tables, most have none of the causes.
fn wanted_clusters(report: &Report, causes: &[String], is_one_of_many: bool) -> Result<Vec<usize>> {
    if is_one_of_many {
        return Ok(causes.chunks(1).flat_map(|cause| report.clusters_named(cause).unwrap_or_default()).collect());
    }
    report.clusters_named(causes).map_err(|error| error.within("--rows-of"))
}

struct RowsWriter {
    format: Format,
    header: Vec<String>,
    output: BufWriter<AtomicFile>,
    /// Parquet is written as CSV first, and converted by the embedded engine.
    staging: Option<(BufWriter<File>, Scratch)>,
    longest_line: usize,
}

impl RowsWriter {
    fn new(format: Format, output: AtomicFile, header: Vec<String>) -> Result<Self> {
        let mut writer = Self { format, header, output: BufWriter::new(output), staging: None, longest_line: 0 };
        match format {
            Format::Parquet => {
                let folder = Scratch::new()?;
                let staged = File::create(folder.path().join(STAGED_CSV)).context(STAGING_ERROR)?;
                writer.staging = Some((BufWriter::new(staged), folder));
            }
            Format::Csv => {
                writer.put(csv::BYTE_ORDER_MARK.as_bytes())?;
                writer.put_cells(&writer.header.iter().cloned().map(Some).collect::<Vec<_>>())?;
            }
            Format::JsonLines => {}
        }
        Ok(writer)
    }

    fn put_cells(&mut self, cells: &[Option<String>]) -> Result<()> {
        let line = if self.format == Format::Csv { csv::line_for_spreadsheet(cells) } else { csv::exact_line(cells) };
        self.longest_line = self.longest_line.max(line.len());
        self.put(line.as_bytes())
    }

    fn put(&mut self, bytes: &[u8]) -> Result<()> {
        match &mut self.staging {
            Some((staging, _)) => staging.write_all(bytes).context(STAGING_ERROR),
            None => self.output.write_all(bytes).map_err(|cause| self.output.get_ref().error(&cause)),
        }
    }

    fn finish(mut self, limits: &Limits) -> Result<()> {
        if let Some((mut staging, folder)) = self.staging.take() {
            staging.flush().context(STAGING_ERROR)?;
            let parquet = folder.path().join("rows.parquet");
            FileStore::new(limits)?.csv_to_parquet(
                &folder.path().join(STAGED_CSV),
                &parquet,
                &self.header,
                self.longest_line,
            )?;
            io::copy(&mut File::open(&parquet).context(STAGING_ERROR)?, &mut self.output)
                .map_err(|cause| self.output.get_ref().error(&cause))?;
        }
        self.output.flush().map_err(|cause| self.output.get_ref().error(&cause))?;
        self.output.into_parts().0.commit()
    }
}
