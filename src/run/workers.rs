//! Running many comparisons at once. One that fails is listed as failed, and the others go on.

use std::sync::{Arc, Mutex};

use super::batch::{checkpoint_store, piece_result, run_to_entry};
use super::links::links;
use super::task::{Freshness, Task, Work, failed};
use super::{Siblings, run};
use crate::db::Checkpoint;
use crate::engine::SqlitePool;
use crate::explain::Link;
use crate::report::{Entry, EntryResult, Report, Verdict, mark_lineage};
use crate::sink::Repairs;
use crate::spec::{FailOn, MIN_MEMORY_BYTES, Rules, Spec};
use crate::util::error::{Error, Kind, Result};
use crate::util::phrase::printable;
use crate::util::progress::Progress;
use crate::util::side::Side;
use crate::util::stop::Stop;

/// How many comparisons run at once, unless `--threads` or a connection says otherwise.
const DEFAULT_WORKERS: usize = 4;

/// How many comparisons may run at once, within every spec's limits on threads and memory.
pub fn worker_count(specs: &[&Spec]) -> usize {
    let max_workers = |spec: &&Spec| {
        let limits = [spec.limits.threads, spec.sides.source.threads, spec.sides.target.threads];
        let target = spec.sides.target.origin.connection();
        // A database file that is being written allows no other writer or reader.
        let writes_a_file =
            spec.outputs.materialize.is_some() && target.is_some_and(|connection| connection.path().is_some());
        let wanted = spec.limits.threads.map_or(DEFAULT_WORKERS, |threads| threads as usize);
        let by_memory = (spec.limits.memory_bytes / (4 * MIN_MEMORY_BYTES)) as usize;
        let allowed = if writes_a_file { 1 } else { wanted.min(by_memory) };
        limits.into_iter().flatten().map(|limit| limit as usize).fold(allowed, usize::min)
    };
    specs.iter().map(max_workers).fold(specs.len(), usize::min).max(1)
}

pub struct Runner<'a> {
    pub workers: usize,
    pub fail_on: Vec<FailOn>,
    pub rules: &'a Rules,
    pub total: usize,
    pub progress: Progress,
    pub checkpoint: Option<&'a Checkpoint>,
    pub pool: Arc<SqlitePool>,
    pub repairs: Option<&'a Repairs>,
    pub stop: &'a Stop,
}

impl Runner<'_> {
    /// Runs the tasks, and returns their entries in the tasks' order rather than the order in which they finished.
    pub fn run(&self, mut tasks: Vec<Task>) -> Result<Vec<Entry>> {
        for task in &mut tasks {
            if let Work::Compare(spec) = &mut task.work {
                spec.limits.memory_bytes /= self.workers as u64;
            }
        }
        let mut entries = self.run_all(&tasks)?;
        self.follow_renumberings(&tasks, &mut entries)?;
        mark_lineage(&mut entries, &tasks.into_iter().map(|task| task.lineage).collect::<Vec<_>>());
        Ok(entries)
    }

    /// Compares each table again that refers to one whose ids were given out anew, now that the new ids are known.
    fn follow_renumberings(&self, tasks: &[Task], entries: &mut [Entry]) -> Result<()> {
        for (place, task) in tasks.iter().enumerate() {
            let Some((name, spec)) = task.named_spec() else { continue };
            let links = links(&entries[place], entries);
            // A history would get the same run twice.
            if links.is_empty() || spec.outputs.materialize.as_ref().is_some_and(|tables| tables.is_history) {
                continue;
            }
            self.progress.phase(format!("Following the new ids in {}", printable(name)));
            entries[place] = self.compare(task, spec, &links);
            self.stop.check()?;
        }
        Ok(())
    }

    fn run_all(&self, tasks: &[Task]) -> Result<Vec<Entry>> {
        let (pending, done) = (Mutex::new(tasks.iter().enumerate()), Mutex::new(Vec::new()));
        let next = || {
            let task = pending.lock().ok()?.next()?;
            if self.stop.is_interrupted() { None } else { Some(task) }
        };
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

    fn entry(&self, task: &Task) -> Entry {
        match &task.work {
            Work::Compare(spec) => self.compare(task, spec, &[]),
            Work::Known(result) => self.without_report(task.name.clone(), result.clone()),
        }
    }

    fn compare(&self, task: &Task, spec: &Spec, links: &[Link]) -> Entry {
        let result = match (run_to_entry(&task.name, spec, || self.report(task, spec, links)), &task.if_no_source) {
            (Ok(entry), _) => return entry,
            (Err(error), Some(reason)) if error.kind == Kind::NoTable(Side::Source) => {
                EntryResult::Unmatched { reason: reason.clone(), side: Side::Target }
            }
            (Err(error), _) => failed(&error),
        };
        self.without_report(task.name.clone(), result)
    }

    /// Makes the entry of a task that has no report.
    /// A table that only one side has can fail the run, unless a rule accepts it.
    fn without_report(&self, name: String, result: EntryResult) -> Entry {
        let EntryResult::Unmatched { reason, side } = &result else { return Entry::new(name, result, false) };
        if let Some(why) = self.rules.reason_for_lone_table(*side, &name) {
            let result = EntryResult::Skipped { reason: format!("{reason}, which is accepted: {why}"), accepted: true };
            return Entry::new(name, result, false);
        }
        let is_lost = *side == Side::Source && self.fail_on.contains(&FailOn::LostData);
        Entry::new(name, result, is_lost || self.fail_on.contains(&FailOn::Schema))
    }

    /// Runs the comparison, unless the checkpoint has a report that can be reused.
    /// A saved report is not reused if its rows file is gone.
    fn report(&self, task: &Task, spec: &Spec, links: &[Link]) -> Result<Report> {
        let Task { name, rename, freshness, .. } = task;
        let checkpoints = checkpoint_store(self.checkpoint, name, spec);
        let is_reusable = |report: &Report| {
            // The report itself is checked, because a checkpoint from the first release may hold an inconclusive report
            // that is marked as the same.
            let has_passed = report.verdict == Verdict::Same && !report.fails(&spec.exit_policy.fail_on, None);
            links.is_empty()
                && spec.outputs.rows.as_ref().is_none_or(|path| path.exists())
                && (has_passed || checkpoints.keeps_differences())
        };
        if let Some(mut report) = checkpoints.load("report", is_reusable, |_| Ok(()))? {
            report.run.resumed = true;
            return Ok(report);
        }
        let siblings = &Siblings { links, pool: Arc::clone(&self.pool), repairs: self.repairs, kept: None };
        let mut report = run(spec, siblings, self.stop, &Progress::hidden(), &checkpoints)?;
        report.add_changes(Vec::from_iter(rename.clone()), &spec.equality.accepted);
        if let Freshness::Unknown(reason) | Freshness::Doubtful(reason) = freshness {
            report.warnings.push(format!("the target may be stale: {reason}"));
        }
        if matches!(freshness, Freshness::Doubtful(_)) {
            report.mark_inconclusive();
        }
        checkpoints.save_value("report", piece_result(&report), &report)?;
        Ok(report)
    }

    fn announce(&self, entry: &Entry, done: usize) {
        let (name, summary) =
            (printable(&entry.name), entry.short_summary().lines().map(printable).collect::<Vec<_>>().join("\n"));
        self.progress.phase(format!("Comparing, {done} of {} done", self.total));
        if self.stop.is_interrupted() {
            return;
        }
        match entry.result {
            EntryResult::Failed { .. } => self.progress.announce(&format!("error: {name}: {summary}")),
            _ => self.progress.announce(&format!("[{done}/{}] {name}: {}, {summary}", self.total, entry.status_word())),
        }
    }
}
