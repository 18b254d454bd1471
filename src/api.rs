//! The one entry point to comparisons. The command line, dbt, the server, MCP and Python reach the lower layers only
//! through this file, apart from the types of `spec` and `report`.
//!
//! Errors that are returned from here never quote a value that the spec hides.

use std::panic::{AssertUnwindSafe, catch_unwind};

use crate::report::{Batch, Report, Scans};
use crate::run::{
    Outline, Siblings, checkpoint_store, compile_script, estimate_scans, explain_stored, outline_of, redacted, run,
    run_keeping, run_to_entry,
};
use crate::sink::{RulesOutput, RunSink};
use crate::spec::{RepairRequest, Settings, Spec, SpecFile};
use crate::util::error::{Error, Result};
use crate::util::progress::Progress;
use crate::util::stop::Stop;

pub use crate::db::{Resume, check_connection, list_tables};
pub use crate::repair::Repair;
pub use crate::run::{
    CheckpointPlace, Freshness, RunOptions, SchemasRequest, Stored, Task, are_sheets_to_pair, check_types, repair_many,
    repair_one, run_many, run_one, schema_tasks,
};
pub use crate::sink::{KeptRows, refuse_overwrites};

/// Runs one comparison without a checkpoint. `run_one` and `run_many` keep a checkpoint, and save what the run found.
pub fn compare(spec: &Spec, stop: &Stop, progress: &Progress) -> Result<Report> {
    without_panic(spec, || run(spec, &Siblings::default(), stop, progress, &checkpoint_store(None, "", spec)))
}

/// Runs the comparisons of `schema_tasks` without a checkpoint. `settings` are those that all of them share.
pub fn compare_many(
    tasks: Vec<Task>,
    settings: Settings,
    file: &SpecFile,
    stop: &Stop,
    progress: &Progress,
) -> Result<Batch> {
    let options = RunOptions {
        file,
        overrides: settings,
        table_map: Default::default(),
        checkpoint: CheckpointPlace::Nowhere,
        resume: None,
        saves_mapping: false,
        save_spec: None,
        repairs: None,
    };
    run_many("", tasks, &options, stop, progress)
}

/// Runs one comparison for a program that may ask for its differing rows afterwards.
pub fn compare_keeping(spec: &Spec, kept: &KeptRows, stop: &Stop, progress: &Progress) -> Result<Batch> {
    refuse_overwrites(&[spec], None, &[])?;
    without_panic(spec, || run_keeping(spec, kept, stop, progress))
}

/// Works out the repair of one table. Nothing is written until one of the repair's own methods is called.
pub fn repair(spec: &Spec, request: &RepairRequest, stop: &Stop, progress: &Progress) -> Result<Repair> {
    without_panic(spec, || repair_one(spec, None, request, stop, progress))
}

/// Describes how two sides would be compared: their columns, the key and the pairs of columns.
pub fn outline(spec: &Spec, stop: &Stop) -> Result<Outline> {
    without_panic(spec, || outline_of(spec, stop))
}

/// Returns the SQL of a comparison, in `dialect` if one is given, and otherwise for the sides' own engines.
pub fn compile(spec: &Spec, dialect: Option<&str>, stop: &Stop, progress: &Progress) -> Result<String> {
    compile_script(spec, dialect, stop, progress).map_err(|error| redacted(spec, error))
}

/// Estimates how much data each of these named comparisons would scan.
pub fn estimate(specs: &[(&str, &Spec)], stop: &Stop, progress: &Progress) -> Result<Scans> {
    let scan = |(name, spec): &(&str, &Spec)| {
        let scans = estimate_scans(spec, stop, progress).map_err(|error| redacted(spec, error))?;
        Ok((name.to_string(), scans))
    };
    specs.iter().map(scan).collect::<Result<_>>().map(Scans::new)
}

/// Finds the causes of the differences in a diff table. Both sides of `spec` must name that table.
pub fn explain(name: &str, spec: &Spec, stored: &Stored, stop: &Stop, progress: &Progress) -> Result<Batch> {
    let rules_file = Box::new(RulesOutput::new(&[(name, spec)])?);
    let batch = Batch::new(vec![run_to_entry(name, spec, || explain_stored(spec, stored, stop, progress))?]);
    rules_file.write(&batch)?;
    Ok(batch)
}

/// Turns a panic into an error, so that a bug in one caller's work does not end the work of a server's other callers.
pub fn catching_panics<T>(work: impl FnOnce() -> Result<T>) -> Result<T> {
    catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|_| Err(Error::bug()))
}

fn without_panic<T>(spec: &Spec, work: impl FnOnce() -> Result<T>) -> Result<T> {
    catching_panics(work).map_err(|error| redacted(spec, error))
}
