//! Running one comparison or many, and turning what comes of them into an exit status.

use std::sync::Mutex;

use super::Status;
use super::args::Options;
use super::keep::{self, SpecOutput};
use super::output::{Publisher, refuse_overwrites};
use super::rules::{RulesOutput, warn_of_unused};
use crate::checkpoint::{Checkpoint, Finding, Shelf};
use crate::dbt::Freshness;
use crate::diff;
use crate::error::{Error, Kind, Result};
use crate::phrase::printable;
use crate::progress::Progress;
use crate::report::{Batch, Entry, EntryResult, Report, Scans, Verdict, without_literals};
use crate::schema::Change;
use crate::side::Side;
use crate::spec::{FailOn, MIN_MEMORY_BYTES, Rules, Spec, SpecFile, without_secrets};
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
    /// Whether the target is known to be built from the code that is under review.
    pub freshness: Freshness,
}

pub enum Work {
    Compare(Box<Spec>),
    Known(EntryResult),
}

impl Task {
    pub fn compare(name: String, spec: Result<Spec>) -> Self {
        let work = spec.map_or_else(|error| Work::Known(failed(&error)), |spec| Work::Compare(Box::new(spec)));
        Self::new(name, work)
    }

    pub fn known(name: String, result: EntryResult) -> Self {
        Self::new(name, Work::Known(result))
    }

    fn new(name: String, work: Work) -> Self {
        Self { name, work, if_no_source: None, rename: None, freshness: Freshness::Fresh }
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

/// Does the work of one comparison.
pub fn finished(name: &str, spec: &Spec, work: impl FnOnce() -> Result<Report>) -> Result<Entry> {
    let report = work().map_err(|error| redacted(spec, error))?;
    let is_failure = report.fails(&spec.fail_on, spec.fail_above.as_ref());
    Ok(Entry { name: name.to_string(), result: EntryResult::Done(Box::new(report)), is_failure })
}

pub fn status(batch: &Batch) -> Status {
    let of_entry = |entry: &Entry| match entry.result {
        EntryResult::Failed { .. } => Status::Trouble,
        _ if entry.is_failure => Status::Different,
        _ => Status::Same,
    };
    batch.entries().iter().map(of_entry).max().unwrap_or(Status::Same)
}

pub fn run_one(name: Option<&str>, spec: &Spec, file: &SpecFile, options: &Options, stop: &Stop) -> Result<Status> {
    refuse_overwrites(&[spec], options.config.as_deref(), &options.reporting.output)?;
    if options.estimate {
        return estimate(&[(name.unwrap_or(spec.sides.source.origin.name()), spec)], options, stop);
    }
    let (publisher, progress) = (Publisher::new(&options.reporting)?, Progress::visible());
    let (origins, table) = (spec.sides.as_ref().map(|side| &side.origin), spec.sides.source.origin.short_name());
    let specs = [(name.unwrap_or(&table), spec)];
    let (spec_output, rules_output) = (SpecOutput::new(&specs, options)?, RulesOutput::new(&specs)?);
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
    rules_output.write(&batch)?;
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
    let (rules_output, checkpoint) =
        (RulesOutput::new(&named)?, keep::checkpoint(command, &named, options, &progress)?);
    let shelves: Vec<(String, Shelf)> =
        named.iter().map(|(name, spec)| (name.to_string(), Shelf::new(checkpoint.as_ref(), name, spec))).collect();
    let settings = options.flags.clone().into_settings()?.overriding(file.defaults()?);
    // A path with {name} in it is each comparison's own.
    let rules = Rules::read(settings.accept.as_deref().filter(|path| !path.to_string_lossy().contains("{name}")))?;
    let runner = Runner {
        workers: workers(&specs),
        fail_on: settings.fail_on.unwrap_or(vec![FailOn::Schema]),
        rules: &rules,
        total: tasks.len(),
        progress,
        checkpoint: checkpoint.as_ref(),
        stop,
    };
    let entries = runner.run(tasks);
    runner.progress.finish();
    let batch = Batch::new(entries?);
    if let Some(checkpoint) = &checkpoint
        && status(&batch) != Status::Trouble
    {
        discard_samples(&batch, &shelves)?;
        checkpoint.finish()?;
    }
    warn_of_unused(&batch, &rules);
    rules_output.write(&batch)?;
    spec_output.write(&batch, file)?;
    keep::corrections(&batch, None, map_table, options, file)?;
    publisher.publish(&batch, false).map(|()| status(&batch))
}

fn finding(report: &Report) -> Finding {
    if report.verdict == Verdict::Same { Finding::Same } else { Finding::Differs }
}

/// After a whole run the saved reports stay, for `--resume=failed`, but not the rows that they quote.
fn discard_samples(batch: &Batch, shelves: &[(String, Shelf)]) -> Result<()> {
    for (name, shelf) in shelves {
        let report = batch.entries().iter().find(|entry| entry.name == *name).and_then(Entry::report);
        if let Some((report, stripped)) = report.and_then(|report| Some((report, report.without_samples()?))) {
            shelf.save_value("report", finding(report), &stripped)?;
        }
    }
    Ok(())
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
    fail_on: Vec<FailOn>,
    rules: &'a Rules,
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
        let Task { name, work, if_no_source, rename, freshness } = task;
        let result = match work {
            Work::Known(result) => result,
            Work::Compare(mut spec) => {
                spec.resources.memory_bytes /= self.workers as u64;
                match (finished(&name, &spec, || self.report(&name, &spec, rename, freshness)), if_no_source) {
                    (Ok(entry), _) => return entry,
                    (Err(error), Some(reason)) if error.kind == Kind::NoTable(Side::Source) => {
                        EntryResult::Unmatched { reason, side: Side::Target }
                    }
                    (Err(error), _) => failed(&error),
                }
            }
        };
        self.without_report(name, result)
    }

    /// A table that one side alone has fails the run, unless a rule accepts that.
    fn without_report(&self, name: String, result: EntryResult) -> Entry {
        let EntryResult::Unmatched { reason, side } = &result else { return Entry { name, result, is_failure: false } };
        if let Some(why) = self.rules.reason_for_lone_table(*side, &name) {
            let result = EntryResult::Skipped { reason: format!("{reason}, which is accepted: {why}"), accepted: true };
            return Entry { name, result, is_failure: false };
        }
        let is_lost = *side == Side::Source && self.fail_on.contains(&FailOn::LostData);
        Entry { is_failure: is_lost || self.fail_on.contains(&FailOn::Schema), name, result }
    }

    /// A saved report stands in for the work, unless a file of rows that went with it is gone.
    fn report(&self, name: &str, spec: &Spec, rename: Option<Change>, freshness: Freshness) -> Result<Report> {
        let shelf = Shelf::new(self.checkpoint, name, spec);
        let will_do = |report: &Report| {
            // The first release saved an inconclusive report as the same.
            let has_passed = report.verdict == Verdict::Same && !report.fails(&spec.fail_on, None);
            spec.rows.as_ref().is_none_or(|path| path.exists()) && (has_passed || shelf.keeps_differences())
        };
        if let Some(mut report) = shelf.load("report", will_do, |_| Ok(()))? {
            report.run.resumed = true;
            return Ok(report);
        }
        let mut report = diff::run(spec, self.stop, &Progress::hidden(), &shelf)?;
        rename.into_iter().for_each(|change| report.add_change(change, spec));
        if let Freshness::Unknown(reason) | Freshness::Doubtful(reason) = &freshness {
            report.warnings.push(format!("the target may be stale: {reason}"));
        }
        if matches!(freshness, Freshness::Doubtful(_)) {
            report.doubt();
        }
        shelf.save_value("report", finding(&report), &report)?;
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
