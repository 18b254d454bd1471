//! Running one comparison or many, and turning what comes of them into an exit status.

use std::sync::Mutex;

use super::Status;
use super::args::Options;
use super::keep::{self, SpecOutput};
use super::output::{Publisher, refuse_overwrites};
use crate::checkpoint::{Checkpoint, Finding, Shelf};
use crate::diff;
use crate::error::{Error, Kind, Result};
use crate::phrase::printable;
use crate::progress::Progress;
use crate::report::{Batch, Entry, EntryResult, Output, Report, Scans, Verdict, rules_file, without_literals};
use crate::schema::Change;
use crate::side::Side;
use crate::spec::{FailOn, MIN_MEMORY_BYTES, Spec, SpecFile, without_secrets};
use crate::stop::Stop;

/// Comparisons at once, unless `--threads` or a connection says otherwise.
const DEFAULT_WORKERS: usize = 4;

pub struct Task {
    pub name: String,
    pub work: Work,
    /// If the source's table does not exist, the task is unmatched for this reason rather than failed.
    pub if_no_source: Option<String>,
    /// If the two tables have different names.
    pub rename: Option<Change>,
}

pub enum Work {
    Compare(Box<Spec>),
    Known(EntryResult),
}

impl Task {
    pub fn compare(name: String, spec: Result<Spec>) -> Self {
        let work = spec.map_or_else(|error| Work::Known(failed(&error)), |spec| Work::Compare(Box::new(spec)));
        Self { name, work, if_no_source: None, rename: None }
    }

    pub fn known(name: String, result: EntryResult) -> Self {
        Self { name, work: Work::Known(result), if_no_source: None, rename: None }
    }

    fn require_sound(&self) -> Result<()> {
        match &self.work {
            Work::Known(EntryResult::Failed { reason }) => Err(Error::new(reason).within(&self.name)),
            _ => Ok(()),
        }
    }

    fn named_spec(&self) -> Option<(&str, &Spec)> {
        if let Work::Compare(spec) = &self.work { Some((&self.name, spec)) } else { None }
    }
}

fn failed(error: &Error) -> EntryResult {
    EntryResult::Failed { reason: without_secrets(&error.to_string()) }
}

/// An engine's message may quote the value that it could not handle.
pub fn redacted(spec: &Spec, error: Error) -> Error {
    if spec.hides_values() { error.rewrite(without_literals) } else { error }
}

/// Does the work of one comparison, and saves its rules.
pub fn finished(name: &str, spec: &Spec, work: impl FnOnce() -> Result<Report>) -> Result<Entry> {
    let rules_output = spec.save_rules.as_deref().map(Output::create).transpose()?;
    let report = work().map_err(|error| redacted(spec, error))?;
    rules_output.map_or(Ok(()), |output| output.write_whole(rules_file(&report).as_bytes()))?;
    let is_failure = report.fails(&spec.fail_on, spec.fail_above.as_ref());
    Ok(Entry { name: name.to_string(), result: EntryResult::Done(Box::new(report)), is_failure })
}

fn status(batch: &Batch) -> Status {
    let of_entry = |entry: &Entry| match entry.result {
        EntryResult::Failed { .. } => Status::Trouble,
        _ if entry.is_failure => Status::Different,
        _ => Status::Same,
    };
    batch.entries().iter().map(of_entry).max().unwrap_or(Status::Same)
}

pub fn publish_one(entry: Entry, publisher: Publisher) -> Result<Status> {
    let batch = Batch::new(vec![entry]);
    publisher.publish(&batch, true).map(|()| status(&batch))
}

pub fn run_one(name: Option<&str>, spec: &Spec, file: &SpecFile, options: &Options, stop: &Stop) -> Result<Status> {
    refuse_overwrites(&[spec], options.config.as_deref(), &options.reporting.output)?;
    if options.estimate {
        return estimate(&[(name.unwrap_or(spec.sides.source.origin.name()), spec)], options, stop);
    }
    let (publisher, progress) = (Publisher::new(&options.reporting)?, Progress::visible());
    let (origins, table) = (spec.sides.as_ref().map(|side| &side.origin), spec.sides.source.origin.short_name());
    let specs = [(name.unwrap_or(&table), spec)];
    let spec_output = SpecOutput::new(&specs, options)?;
    let checkpoint = keep::checkpoint(
        &format!("diff {} {}", origins.source.identity(), origins.target.identity()),
        &specs,
        options,
        &progress,
    )?;
    let shelf = Shelf::new(checkpoint.as_ref(), specs[0].0, spec);
    let sides = format!("{} -> {}", origins.source.name(), origins.target.name());
    let entry = finished(name.unwrap_or(&sides), spec, || diff::run(spec, stop, &progress, &shelf));
    progress.finish();
    let batch = Batch::new(vec![entry?]);
    checkpoint.as_ref().map_or(Ok(()), Checkpoint::finish)?;
    spec_output.write(&batch, file)?;
    keep::corrections(&batch, Some(table.clone()), &[], options, file)?;
    publisher.publish(&batch, true).map(|()| status(&batch))
}

/// One that fails is listed as failed, and the others go on. `command` tells this run's checkpoint from others'.
pub fn run_many(
    command: &str,
    tasks: Vec<Task>,
    map_table: &[String],
    file: &SpecFile,
    options: &Options,
    stop: &Stop,
) -> Result<Status> {
    let named: Vec<(&str, &Spec)> = tasks.iter().filter_map(Task::named_spec).collect();
    let specs: Vec<&Spec> = named.iter().map(|(_, spec)| *spec).collect();
    refuse_overwrites(&specs, options.config.as_deref(), &options.reporting.output)?;
    if options.estimate {
        tasks.iter().try_for_each(Task::require_sound)?;
        return estimate(&named, options, stop);
    }
    let (publisher, spec_output, progress) =
        (Publisher::new(&options.reporting)?, SpecOutput::new(&named, options)?, Progress::visible());
    let checkpoint = keep::checkpoint(command, &named, options, &progress)?;
    let fail_on = options.flags.clone().into_settings()?.overriding(file.defaults()?).fail_on;
    let runner = Runner {
        workers: workers(&specs),
        unmatched_fails: fail_on.is_none_or(|causes| causes.contains(&FailOn::Schema)),
        total: tasks.len(),
        progress,
        checkpoint: checkpoint.as_ref(),
        stop,
    };
    let entries = runner.run(tasks);
    runner.progress.finish();
    let batch = Batch::new(entries?);
    checkpoint.as_ref().filter(|_| status(&batch) != Status::Trouble).map_or(Ok(()), Checkpoint::finish)?;
    spec_output.write(&batch, file)?;
    keep::corrections(&batch, None, map_table, options, file)?;
    publisher.publish(&batch, false).map(|()| status(&batch))
}

fn estimate(specs: &[(&str, &Spec)], options: &Options, stop: &Stop) -> Result<Status> {
    let (publisher, progress) = (Publisher::new(&options.reporting)?, Progress::visible());
    let scan = |(name, spec): &(&str, &Spec)| {
        Ok((name.to_string(), diff::estimate(spec, stop, &progress).map_err(|error| redacted(spec, error))?))
    };
    let scans = specs.iter().map(scan).collect::<Result<_>>();
    progress.finish();
    publisher.publish_scans(&Scans::new(scans?)).map(|()| Status::Same)
}

fn workers(specs: &[&Spec]) -> usize {
    let most = |spec: &&Spec| {
        let limits = [spec.resources.threads, spec.sides.source.threads, spec.sides.target.threads];
        let target = spec.sides.target.origin.connection();
        // A database file takes one writer, and no reader beside it.
        let writes_a_file = spec.materialize.is_some() && target.is_some_and(|connection| connection.path().is_some());
        let wanted = spec.resources.threads.map_or(DEFAULT_WORKERS, |threads| threads as usize);
        let by_memory = (spec.resources.memory_bytes / (4 * MIN_MEMORY_BYTES)) as usize;
        limits
            .into_iter()
            .flatten()
            .map(|limit| limit as usize)
            .fold(if writes_a_file { 1 } else { wanted.min(by_memory) }, usize::min)
    };
    specs.iter().map(most).fold(specs.len(), usize::min).max(1)
}

struct Runner<'a> {
    workers: usize,
    unmatched_fails: bool,
    total: usize,
    progress: Progress,
    checkpoint: Option<&'a Checkpoint>,
    stop: &'a Stop,
}

impl Runner<'_> {
    /// The entries are in the tasks' order, whichever ended first.
    fn run(&self, tasks: Vec<Task>) -> Result<Vec<Entry>> {
        let (pending, done) = (Mutex::new(tasks.into_iter().enumerate()), Mutex::new(Vec::new()));
        let next = || pending.lock().ok()?.next().filter(|_| !self.stop.is_interrupted());
        self.progress.phase(format!("Comparing, 0 of {} done", self.total));
        std::thread::scope(|scope| {
            for _ in 0..self.workers {
                scope.spawn(|| {
                    while let Some((index, task)) = next() {
                        let entry = self.entry(task);
                        let Ok(mut done) = done.lock() else { return };
                        self.announce(&entry, done.len() + 1);
                        done.push((index, entry));
                    }
                });
            }
        });
        self.stop.check()?;
        let mut done = done.into_inner().map_err(|_| Error::new("a comparison ended without a result"))?;
        done.sort_by_key(|(index, _)| *index);
        Ok(done.into_iter().map(|(_, entry)| entry).collect())
    }

    fn entry(&self, task: Task) -> Entry {
        let Task { name, work, if_no_source, rename } = task;
        let result = match work {
            Work::Known(result) => result,
            Work::Compare(mut spec) => {
                spec.resources.memory_bytes /= self.workers as u64;
                match (finished(&name, &spec, || self.report(&name, &spec, rename)), if_no_source) {
                    (Ok(entry), _) => return entry,
                    (Err(error), Some(reason)) if error.kind == Kind::NoTable(Side::Source) => {
                        EntryResult::Unmatched { reason }
                    }
                    (Err(error), _) => failed(&error),
                }
            }
        };
        Entry { name, is_failure: self.unmatched_fails && matches!(result, EntryResult::Unmatched { .. }), result }
    }

    /// A saved report stands in for the work, unless a file of rows that went with it is gone.
    fn report(&self, name: &str, spec: &Spec, rename: Option<Change>) -> Result<Report> {
        let shelf = Shelf::new(self.checkpoint, name, spec);
        if let Some(mut report) =
            shelf.value::<Report>("report")?.filter(|_| spec.rows.as_ref().is_none_or(|path| path.exists()))
        {
            report.run.resumed = true;
            return Ok(report);
        }
        let mut report = diff::run(spec, self.stop, &Progress::hidden(), &shelf)?;
        rename.into_iter().for_each(|change| report.add_change(change));
        shelf.save_value(
            "report",
            if report.verdict == Verdict::Different { Finding::Differs } else { Finding::Same },
            &report,
        )?;
        Ok(report)
    }

    fn announce(&self, entry: &Entry, done: usize) {
        let (name, gist) = (printable(&entry.name), entry.gist().lines().map(printable).collect::<Vec<_>>().join("\n"));
        self.progress.phase(format!("Comparing, {done} of {} done", self.total));
        match entry.result {
            _ if self.stop.is_interrupted() => {}
            EntryResult::Failed { .. } => self.progress.announce(&format!("error: {name}: {gist}")),
            _ => self.progress.announce(&format!("[{done}/{}] {name}: {}, {gist}", self.total, entry.word())),
        }
    }
}
