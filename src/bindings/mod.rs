//! What the Python module in `python/` calls. The two are built together, so none of this is a stable interface.

mod settings;

use std::ffi::OsString;
use std::sync::{Arc, OnceLock};

use clap::ValueEnum;
pub use duckdb::arrow;

use crate::api::{self, KeptRows};
use crate::report::{Batch, Format, Report, RowTable, RulesFile, Terminal};
pub use crate::spec::Frame;
use crate::spec::{RepairRequest, Spec};
use crate::util::error::{Context, Result};
pub use crate::util::error::{Error, Kind};
use crate::util::phrase::printable;
use crate::util::progress::Progress;
use crate::util::secrets::without_secrets;
use crate::util::stop::Stop;
pub use settings::Request;

/// Runs the command line on these arguments, of which the first is the program's name. Returns the exit status.
pub fn run_command(arguments: Vec<OsString>) -> u8 {
    crate::cli::run_with(arguments)
}

/// An error as it may be shown: without secrets or control characters, and with keyword arguments in place of flags.
pub fn describe(error: &Error) -> String {
    let text = settings::with_keywords(&without_secrets(&error.to_string()));
    text.lines().map(printable).collect::<Vec<_>>().join("\n")
}

/// Lets another thread watch a piece of work, and stop it.
pub struct Control {
    stop: Stop,
    progress: Progress,
}

impl Default for Control {
    fn default() -> Self {
        Self { stop: Stop::default(), progress: Progress::silent() }
    }
}

impl Control {
    pub fn interrupt(&self) {
        self.stop.interrupt();
    }

    /// What is being done, and how many rows have been read.
    pub fn status(&self) -> (String, u64) {
        let meter = &self.progress.meter;
        (self.progress.current_phase(), meter.rows_fetched.get() + meter.rows_loaded.get())
    }
}

/// A comparison that has ended.
pub struct Comparison {
    spec: Spec,
    batch: Batch,
    kept: KeptRows,
    /// The same comparison with every differing row. It is made when rows are asked for that were not kept.
    repeated: OnceLock<Arc<Comparison>>,
}

impl Comparison {
    pub fn run(request: Request, control: &Control) -> Result<Self> {
        let spec = request.spec;
        if api::are_sheets_to_pair(&spec)? {
            return Err(Error::new("the workbooks have several sheets").hint("choose one with --source-sheet"));
        }
        Self::of(spec, KeptRows::default(), control)
    }

    fn of(spec: Spec, kept: KeptRows, control: &Control) -> Result<Self> {
        let batch = api::compare_keeping(&spec, &kept, &control.stop, &control.progress)?;
        Ok(Self { spec, batch, kept, repeated: OnceLock::new() })
    }

    fn report(&self) -> Result<&Report> {
        self.batch.entries().first().and_then(|entry| entry.report()).ok_or_else(|| Error::new("there is no report"))
    }

    /// Whether the command would exit with status 1.
    pub fn is_failure(&self) -> bool {
        self.batch.entries().iter().any(|entry| entry.is_failure)
    }

    /// The report, in a format that `--format` takes.
    pub fn render(&self, format: &str) -> Result<String> {
        let format = Format::from_str(format, true).context("unknown format")?;
        format.render(&self.batch, true, Terminal { width: 100, has_colour: false })
    }

    /// The differing rows of these causes, which are ids or labels, or of all if none is named.
    pub fn rows(&self, causes: &[String], control: &Control) -> Result<arrow::array::RecordBatch> {
        let (report, table) = self.with_every_row("rows", control)?;
        let clusters = if causes.is_empty() { None } else { Some(report.clusters_named(causes)?) };
        table.select(clusters.as_deref())
    }

    /// The text of a rules file, as `--save-rules` writes it.
    pub fn rules(&self, control: &Control) -> Result<String> {
        let mut file = RulesFile::new(&self.spec.equality.rules.entries);
        file.add_report(None, self.with_every_row("rules", control)?.0);
        Ok(file.text().to_string())
    }

    /// Compares the sides again, with these causes taken as expected.
    pub fn accept(&self, causes: &[String], control: &Control) -> Result<Self> {
        self.spec.require_values("rules")?;
        let mut spec = self.spec.without_writes();
        spec.equality.accept(self.report()?.entries_accepting(causes)?);
        Self::of(spec, KeptRows::default(), control)
    }

    /// Compares the sides again. Returns the script that repairs these causes, its undo, and its report as JSON and as text.
    pub fn repair(&self, causes: Vec<String>, deletes: bool, control: &Control) -> Result<[String; 4]> {
        let request = RepairRequest { causes, deletes, is_row_by_row: false };
        let repair = api::repair(&self.spec.without_writes(), &request, &control.stop, &control.progress)?;
        let [script, undo] = repair.scripts(&control.stop)?;
        let render = |format: Format| format.render_repair(&repair.report, Terminal { width: 100, has_colour: false });
        Ok([script, undo, render(Format::Json)?, render(Format::Text)?])
    }

    /// A report that was made from every differing row, and those rows. `wanted` is what the caller will make of them.
    fn with_every_row(&self, wanted: &str, control: &Control) -> Result<(&Report, &RowTable)> {
        self.spec.require_values(wanted)?;
        if let Some(table) = self.kept.table.get() {
            return Ok((self.report()?, table));
        }
        if let Some(repeated) = self.repeated.get() {
            let table = repeated.kept.table.get().ok_or_else(|| Error::new("the comparison gave no rows"))?;
            return Ok((repeated.report()?, table));
        }
        let kept = KeptRows { is_asked_for: true, ..KeptRows::default() };
        let repeated = Self::of(self.spec.without_writes(), kept, control)?;
        if !repeated.report()?.has_counts_of(self.report()?) {
            return Err(Error::new(format!("the sides were read again for the {wanted}, and they have changed"))
                .hint("compare them again, or have --rows write the rows to a file during the comparison"));
        }
        self.repeated.get_or_init(|| repeated.into());
        self.with_every_row(wanted, control)
    }
}
