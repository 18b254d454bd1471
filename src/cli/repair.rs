//! `whydiff repair` and `whydiff schemas --repair`: where the scripts and the report go, and the exit status.

use std::io::{BufWriter, Write};
use std::path::{Path, PathBuf};

use clap::Args;

use super::args::Options;
use super::output::{print, terminal};
use super::{Status, print_to_stderr};
use crate::api::{self, Repair};
use crate::report::{Format, RepairStatus, Terminal};
use crate::spec::{RepairRequest, Spec};
use crate::util::atomic_file::AtomicFile;
use crate::util::error::{Context, Error, Result};
use crate::util::progress::Progress;
use crate::util::stop::Stop;

#[derive(Args, Default, PartialEq)]
#[command(next_help_heading = "Repair")]
pub struct RepairFlags {
    /// Repair only these causes: ids from a report, or labels such as TimeZoneShift [default: all]
    #[arg(long = "cause", value_name = "ID|LABEL", value_delimiter = ',')]
    causes: Vec<String>,
    /// Also delete the rows that only the target has
    #[arg(long)]
    delete: bool,
    /// Write the script that restores the target [default with --apply: whydiff-undo-TIME.sql]
    #[arg(long, value_name = "FILE")]
    undo: Option<PathBuf>,
    /// Make the changes, instead of printing a script
    #[arg(long)]
    apply: bool,
    /// Give every row a statement of its own, even where one statement could repair thousands
    #[arg(long)]
    row_by_row: bool,
}

impl RepairFlags {
    /// Works out a repair of these comparisons with `plan`, and then writes or applies it.
    pub fn run(
        &self,
        specs: &[&Spec],
        options: &Options,
        stop: &Stop,
        plan: impl FnOnce(&RepairRequest, &Progress) -> Result<Repair>,
    ) -> Result<Status> {
        self.check(specs, options)?;
        let output = options.reporting.output.as_deref();
        let script = output.map(|path| AtomicFile::create(path).map(AtomicFile::private)).transpose()?;
        let request =
            RepairRequest { causes: self.causes.clone(), deletes: self.delete, is_row_by_row: self.row_by_row };
        let progress = Progress::visible();
        let mut repair = plan(&request, &progress)?;
        if let Some((path, file)) = output.zip(script) {
            write_script(&mut repair, path, file, stop)?;
        }
        let undo = self.undo.clone().or_else(|| (self.apply && !repair.is_empty()).then(default_undo));
        let result = match undo {
            Some(undo) if self.apply => repair.apply(&undo, stop, &progress),
            Some(undo) => repair.write_undo(&undo, stop).map(drop),
            None => Ok(()),
        };
        progress.finish();
        if result.is_ok() || repair.report.status == RepairStatus::Failed {
            self.publish(&repair, options, stop)?;
        }
        result.map(|()| match repair.report.status {
            RepairStatus::NothingToRepair | RepairStatus::Repaired => Status::Same,
            _ => Status::Different,
        })
    }

    fn check(&self, specs: &[&Spec], options: &Options) -> Result<()> {
        let reporting = &options.reporting;
        if options.estimate || !matches!(reporting.format, Format::Text | Format::Json) {
            return Err(Error::new("a repair reports as text or json, and takes no --estimate"));
        }
        if reporting.format == Format::Json && reporting.output.is_none() && !self.apply {
            return Err(Error::new("the script and a JSON report cannot both go to stdout")
                .hint("name a file for the script with -o"));
        }
        for spec in specs {
            spec.table_to_repair()?;
            if self.apply {
                spec.require_applicable()?;
            }
        }
        if let Some(undo) = &self.undo {
            if self.apply && undo.exists() && !undo.is_file() {
                return Err(Error::new(format!(
                    "--undo: {} is not a file, and --apply needs its undo script on disk",
                    undo.display()
                )));
            }
            AtomicFile::create(undo)?;
        }
        api::refuse_overwrites(specs, options.config.as_deref(), &[&reporting.output, &self.undo])
    }

    /// The report goes to stdout, unless the script does.
    fn publish(&self, repair: &Repair, options: &Options, stop: &Stop) -> Result<()> {
        let format = options.reporting.format;
        if self.apply || options.reporting.output.is_some() {
            return print(&format.render_repair(&repair.report, terminal(true))?);
        }
        let mut stdout = BufWriter::new(std::io::stdout().lock());
        repair.write_script(&mut stdout, "SCRIPT", stop)?;
        match stdout.flush() {
            Err(cause) if cause.kind() == std::io::ErrorKind::BrokenPipe => {}
            result => result.context("cannot write to stdout")?,
        }
        print_to_stderr(
            format.render_repair(&repair.report, Terminal { has_colour: false, ..terminal(false) })?.trim_end(),
        );
        Ok(())
    }
}

fn write_script(repair: &mut Repair, path: &Path, file: AtomicFile, stop: &Stop) -> Result<()> {
    let (mut output, name) = (BufWriter::new(file), path.display().to_string());
    repair.write_script(&mut output, &name, stop)?;
    output.flush().map_err(|cause| output.get_ref().error(&cause))?;
    repair.report.script = Some(name);
    output.into_parts().0.commit()
}

fn default_undo() -> PathBuf {
    format!("whydiff-undo-{}.sql", jiff::Timestamp::now().strftime("%Y%m%dT%H%M%S%.3fZ")).into()
}
