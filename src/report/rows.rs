//! `--rows`: every differing row, as JSON Lines, CSV or Parquet.

use std::borrow::Cow;
use std::collections::HashMap;
use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::path::Path;

use super::build::{listed_columns, shown};
use super::{Output, Report, Sample};
use crate::engine::files::Store;
use crate::error::{Context, Error, Result};
use crate::explain::{Explanation, RowDiff, Slot};
use crate::plan::Plan;
use crate::plan::layout::Layout;
use crate::scratch::Scratch;
use crate::side::Side;
use crate::spec::Resources;
use crate::value::number;

#[derive(Clone, Copy, PartialEq)]
enum Format {
    JsonLines,
    Csv,
    Parquet,
}

pub struct RowsFile {
    format: Format,
    output: Output,
}

impl RowsFile {
    pub fn create(path: &Path) -> Result<Self> {
        let format = match path
            .extension()
            .map(|extension| extension.to_ascii_lowercase())
            .as_ref()
            .and_then(|extension| extension.to_str())
        {
            Some("jsonl" | "ndjson") => Format::JsonLines,
            Some("csv") => Format::Csv,
            Some("parquet") => Format::Parquet,
            _ => {
                return Err(Error::new(format!("--rows cannot tell the format of {}", path.display()))
                    .hint("end its name with .jsonl, .csv or .parquet"));
            }
        };
        Ok(Self { format, output: Output::create(path)? })
    }

    pub fn writer<'a>(
        self,
        plan: &'a Plan,
        explanation: &'a Explanation,
        report: &'a Report,
    ) -> Result<RowsWriter<'a>> {
        let ids = explanation
            .clusters
            .iter()
            .zip(&report.clusters)
            .map(|(found, reported)| (found.slot, reported.id.as_str()))
            .collect();
        let mut staging = None;
        if self.format == Format::Parquet {
            let folder = Scratch::new()?;
            staging = Some((BufWriter::new(File::create(folder.path().join(STAGED_CSV)).context(STAGING)?), folder));
        }
        let mut writer = RowsWriter {
            plan,
            explanation,
            ids,
            format: self.format,
            output: BufWriter::new(self.output),
            staging,
            longest_line: 0,
        };
        if writer.format == Format::Csv {
            // Without the mark, Excel reads UTF-8 as Windows-1252.
            writer.put("\u{feff}".as_bytes())?;
            writer.put_cells(&table_header(plan).into_iter().map(Some).collect::<Vec<_>>())?;
        }
        Ok(writer)
    }
}

const STAGED_CSV: &str = "rows.csv";
const STAGING: &str = "cannot write the rows to a temporary file";

pub struct RowsWriter<'a> {
    plan: &'a Plan,
    explanation: &'a Explanation<'a>,
    ids: HashMap<Slot, &'a str>,
    format: Format,
    output: BufWriter<Output>,
    /// Parquet is written as CSV first, and converted by the embedded engine.
    staging: Option<(BufWriter<File>, Scratch)>,
    longest_line: usize,
}

impl RowsWriter<'_> {
    pub fn write(&mut self, row: &RowDiff) -> Result<()> {
        let classifier = &self.explanation.classifier;
        let slots = classifier.slots(row);
        let mut line = Sample::of(self.plan, row, |_| true);
        for (cell, column) in line.cells.iter_mut().zip(listed_columns(self.plan, row)) {
            let slot = slots.iter().find(|slot| row.lone_side().is_some() || slot.column() == Some(column));
            cell.labels = slot.map(|slot| classifier.labels_for(*slot, row)).unwrap_or_default();
            cell.cluster = slot.and_then(|slot| self.ids.get(slot)).map(|id| id.to_string());
        }
        if self.format == Format::JsonLines {
            return self.put(format!("{}\n", serde_json::to_string(&line).context("cannot write a row")?).as_bytes());
        }
        let mut labels: Vec<_> = slots.iter().flat_map(|slot| classifier.labels_for(*slot, row)).collect();
        labels.sort();
        labels.dedup();
        let mut cells = vec![Some(format!("{:?}", line.status).to_lowercase())];
        cells.extend(
            self.plan
                .key_indexes()
                .map(|column| shown(self.plan, row, row.lone_side().unwrap_or(Side::Source), column)),
        );
        for column in self.plan.value_indexes() {
            let differs = row.lone_side().is_none().then(|| row.changed.contains(&column).to_string());
            cells.extend([
                shown(self.plan, row, Side::Source, column),
                shown(self.plan, row, Side::Target, column),
                differs,
            ]);
        }
        cells.push(Some(labels.iter().map(|label| format!("{label:?}")).collect::<Vec<_>>().join(" ")));
        self.put_cells(&cells)
    }

    /// NULL is an empty field, and empty text is `""`.
    fn put_cells(&mut self, cells: &[Option<String>]) -> Result<()> {
        let field = |cell: &Option<String>| {
            let Some(text) = cell else { return String::new() };
            let text = if self.format == Format::Csv { without_formula(text) } else { text.into() };
            let is_plain =
                !text.is_empty() && !text.contains([',', ';', '\t', '"', '\r', '\n']) && self.format == Format::Csv;
            if is_plain { text.into_owned() } else { format!("\"{}\"", text.replace('"', "\"\"")) }
        };
        let line = cells.iter().map(field).collect::<Vec<_>>().join(",") + "\n";
        self.longest_line = self.longest_line.max(line.len());
        self.put(line.as_bytes())
    }

    fn put(&mut self, bytes: &[u8]) -> Result<()> {
        match &mut self.staging {
            Some((staging, _)) => staging.write_all(bytes).context(STAGING),
            None => self.output.write_all(bytes).map_err(|cause| self.output.get_ref().error(&cause)),
        }
    }

    pub fn finish(mut self, resources: &Resources) -> Result<()> {
        if let Some((mut staging, folder)) = self.staging.take() {
            staging.flush().context(STAGING)?;
            let parquet = folder.path().join("rows.parquet");
            Store::new(resources)?.csv_to_parquet(
                &folder.path().join(STAGED_CSV),
                &parquet,
                &table_header(self.plan),
                self.longest_line,
            )?;
            io::copy(&mut File::open(&parquet).context(STAGING)?, &mut self.output)
                .map_err(|cause| self.output.get_ref().error(&cause))?;
        }
        self.output.flush().map_err(|cause| self.output.get_ref().error(&cause))?;
        self.output.into_parts().0.commit()
    }
}

fn table_header(plan: &Plan) -> Vec<String> {
    [Layout::new(plan, usize::MAX).names(), vec!["diff_labels".to_string()]].concat()
}

/// An apostrophe keeps a spreadsheet from running text as a formula. A negative number is not one.
fn without_formula(text: &str) -> Cow<'_, str> {
    let is_risky = text.starts_with(['\t', '\r']) || text.trim_start().starts_with(['=', '+', '-', '@']);
    let is_number =
        text.starts_with('-') && number::canonical(text).is_some() && text.ends_with(|c: char| c.is_ascii_digit());
    if is_risky && !is_number { format!("'{text}").into() } else { text.into() }
}
