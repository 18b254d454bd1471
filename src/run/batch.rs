//! Running one comparison or many, with the run's checkpoint and the files that it saves at the end.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use super::task::Task;
use super::workers::{Runner, worker_count};
use super::{Siblings, run};
use crate::db::{Checkpoint, CheckpointStore, PieceResult, Resume, default_folder};
use crate::report::{Batch, Entry, EntryResult, Report, Verdict};
use crate::sink::{KeptRows, MappingsOutput, Repairs, RulesOutput, RunSink, SpecOutput, warn_of_unused};
use crate::spec::{FailOn, Rules, Settings, Spec, SpecFile};
use crate::util::error::{Error, Result};
use crate::util::progress::Progress;
use crate::util::secrets::without_literals;
use crate::util::stop::Stop;

/// The options that apply to a whole run, rather than to one comparison in it.
pub struct RunOptions<'a> {
    pub file: &'a SpecFile,
    /// The settings that override the spec file's for every comparison.
    pub overrides: Settings,
    /// The target's name for each renamed table of the source.
    pub table_map: BTreeMap<String, String>,
    pub checkpoint: CheckpointPlace,
    pub resume: Option<Resume>,
    pub saves_mapping: bool,
    pub save_spec: Option<&'a Path>,
    pub repairs: Option<&'a Repairs>,
}

pub enum CheckpointPlace {
    Nowhere,
    /// A folder under the user's state folder. Its name depends on what is compared.
    Default,
    Folder(PathBuf),
}

/// Runs one comparison. `name` is its name in the spec file, if it has one.
pub fn run_one(
    name: Option<&str>,
    spec: &Spec,
    options: &RunOptions,
    stop: &Stop,
    progress: &Progress,
) -> Result<Batch> {
    let (origins, table) = (spec.sides.as_ref().map(|side| &side.origin), &spec.selection.table);
    let specs = [(name.unwrap_or(table), spec)];
    let sinks = options.open_sinks(&specs, Some(table.clone()))?;
    let command = format!("diff {} {}", origins.source.identity(), origins.target.identity());
    let checkpoint = options.open_checkpoint(&command, &specs, progress)?;
    let checkpoints = checkpoint_store(checkpoint.as_ref(), specs[0].0, spec);
    let sides = format!("{} -> {}", origins.source.name(), origins.target.name());
    let siblings = Siblings { repairs: options.repairs, ..Siblings::default() };
    let entry = run_to_entry(name.unwrap_or(&sides), spec, || run(spec, &siblings, stop, progress, &checkpoints));
    progress.finish();
    let batch = Batch::new(vec![entry?]);
    if let Some(checkpoint) = &checkpoint {
        checkpoint.finish()?;
    }
    sinks.into_iter().try_for_each(|sink| sink.write(&batch))?;
    Ok(batch)
}

/// Runs one comparison without a checkpoint, and offers its differing rows to `kept`.
pub fn run_keeping(spec: &Spec, kept: &KeptRows, stop: &Stop, progress: &Progress) -> Result<Batch> {
    let name = format!("{} -> {}", spec.sides.source.origin.name(), spec.sides.target.origin.name());
    let rules_file = Box::new(RulesOutput::new(&[(&name, spec)])?);
    let siblings = Siblings { kept: Some(kept), ..Siblings::default() };
    let entry = run_to_entry(&name, spec, || run(spec, &siblings, stop, progress, &checkpoint_store(None, "", spec)))?;
    let batch = Batch::new(vec![entry]);
    rules_file.write(&batch).map(|()| batch)
}

/// Runs several comparisons in parallel. `command` identifies the run, and so decides its default checkpoint folder.
pub fn run_many(
    command: &str,
    tasks: Vec<Task>,
    options: &RunOptions,
    stop: &Stop,
    progress: &Progress,
) -> Result<Batch> {
    let specs: Vec<(&str, &Spec)> = tasks.iter().filter_map(Task::named_spec).collect();
    let sinks = options.open_sinks(&specs, None)?;
    let checkpoint = options.open_checkpoint(command, &specs, progress)?;
    let stores: Vec<(String, CheckpointStore)> = specs
        .iter()
        .map(|(name, spec)| (name.to_string(), checkpoint_store(checkpoint.as_ref(), name, spec)))
        .collect();
    let settings = options.settings()?;
    // A path with {name} in it gives each comparison its own rules file, so the run as a whole has none.
    let rules = Rules::read(settings.accept.as_deref().filter(|path| !path.to_string_lossy().contains("{name}")))?;
    let runner = Runner {
        workers: worker_count(&specs.iter().map(|(_, spec)| *spec).collect::<Vec<_>>()),
        fail_on: settings.fail_on.unwrap_or(vec![FailOn::Schema]),
        rules: &rules,
        total: tasks.len(),
        progress: progress.clone(),
        checkpoint: checkpoint.as_ref(),
        pool: Default::default(),
        repairs: options.repairs,
        stop,
    };
    let entries = runner.run(tasks);
    progress.finish();
    let batch = Batch::new(entries?);
    if let Some(checkpoint) = &checkpoint
        && !batch.has_failed_comparison()
    {
        discard_samples(&batch, &stores)?;
        checkpoint.finish()?;
    }
    warn_of_unused(&batch, &rules);
    sinks.into_iter().try_for_each(|sink| sink.write(&batch))?;
    Ok(batch)
}

impl<'a> RunOptions<'a> {
    /// The settings that all the comparisons share.
    fn settings(&self) -> Result<Settings> {
        Ok(self.overrides.clone().overriding(self.file.defaults()?))
    }

    /// Opens the outputs that are written when the run ends. In a run of one comparison, `table` is the source's name.
    fn open_sinks(&self, specs: &[(&str, &Spec)], table: Option<String>) -> Result<Vec<Box<dyn RunSink + 'a>>> {
        let mut sinks: Vec<Box<dyn RunSink>> = vec![Box::new(RulesOutput::new(specs)?)];
        if let Some(path) = self.save_spec {
            sinks.push(Box::new(SpecOutput::new(path, specs, self.file)?));
        }
        sinks.push(Box::new(MappingsOutput {
            columns: self.overrides.map.clone().unwrap_or_default(),
            tables: self.table_map.clone(),
            table,
            path: if self.saves_mapping { Some(self.settings()?.mappings_path(self.file)) } else { None },
        }));
        Ok(sinks)
    }

    fn open_checkpoint(
        &self,
        command: &str,
        specs: &[(&str, &Spec)],
        progress: &Progress,
    ) -> Result<Option<Checkpoint>> {
        let (folder, is_named) = match &self.checkpoint {
            CheckpointPlace::Nowhere => (None, false),
            CheckpointPlace::Default => (default_folder(command), false),
            CheckpointPlace::Folder(folder) => (Some(folder.clone()), true),
        };
        let fingerprints = specs.iter().map(|(name, spec)| (name.to_string(), spec.fingerprint())).collect();
        match folder {
            Some(folder) => Checkpoint::open(folder, is_named, self.resume, fingerprints, progress).map(Some),
            None if self.resume.is_some() => {
                Err(Error::new("there is no home folder to find a checkpoint in")
                    .hint("name its folder with --checkpoint"))
            }
            None => Ok(None),
        }
    }
}

/// The part of a checkpoint that belongs to one comparison.
pub fn checkpoint_store<'a>(checkpoint: Option<&'a Checkpoint>, name: &str, spec: &Spec) -> CheckpointStore<'a> {
    match spec.file_stamps() {
        Some(stamps) => {
            CheckpointStore::new(checkpoint, format!("{name} {} {stamps}", serde_json::json!(spec.fingerprint())))
        }
        // Nothing is saved for a pipe, because there is no way to know that it holds the same data as last time.
        None => CheckpointStore::new(None, String::new()),
    }
}

/// Removes literals from an error if the spec hides values, since an engine may quote a value that it could not handle.
pub fn redacted(spec: &Spec, error: Error) -> Error {
    if spec.privacy.hides_values { error.rewrite(without_literals) } else { error }
}

/// Runs one comparison's `work`, and makes an entry of its report that says whether the comparison fails the run.
pub fn run_to_entry(name: &str, spec: &Spec, work: impl FnOnce() -> Result<Report>) -> Result<Entry> {
    let report = work().map_err(|error| redacted(spec, error))?;
    let is_failure = report.fails(&spec.exit_policy.fail_on, spec.exit_policy.fail_above.as_ref());
    let mut entry = Entry::new(name.to_string(), EntryResult::Done(report.into()), is_failure);
    // A repair that left the watermark out would change rows that this comparison did not show.
    entry.can_be_repaired = spec.table_to_repair().is_ok() && spec.scope.incremental.is_none();
    Ok(entry)
}

pub fn piece_result(report: &Report) -> PieceResult {
    if report.verdict == Verdict::Same { PieceResult::Same } else { PieceResult::Differs }
}

/// Removes the sample rows from the saved reports once a run is complete. The reports stay for `--resume=failed`.
fn discard_samples(batch: &Batch, stores: &[(String, CheckpointStore)]) -> Result<()> {
    for (name, checkpoints) in stores {
        let report = batch.entries().iter().find(|entry| entry.name == *name).and_then(Entry::report);
        if let Some(report) = report
            && let Some(stripped) = report.without_samples()
        {
            checkpoints.save_value("report", piece_result(report), &stripped)?;
        }
    }
    Ok(())
}
