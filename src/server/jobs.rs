//! The queue of comparisons.

use std::collections::BTreeMap;
use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};

use serde_json::{Value, json};

use super::store::{Record, Status, Store};
use crate::access::public_message;
use crate::util::error::{Error, Result};
use crate::util::progress::Progress;
use crate::util::stop::Stop;

/// How often a job is started before it is given up. A job that was running at each crash may be what caused the crash.
const MAX_ATTEMPTS: u32 = 2;

struct Job {
    record: Record,
    running: Option<(Stop, Progress)>,
    is_cancelled: bool,
}

#[derive(Default)]
struct Queue {
    jobs: BTreeMap<String, Job>,
    is_closed: bool,
}

pub struct Jobs {
    pub store: Store,
    queue: Mutex<Queue>,
    /// Wakes the workers when a job is queued or the queue is closed.
    changed: Condvar,
    /// The most jobs that may be running or waiting.
    capacity: usize,
}

impl Job {
    fn of(record: Record) -> (String, Self) {
        (record.id.clone(), Self { record, running: None, is_cancelled: false })
    }
}

impl Jobs {
    /// Loads the saved jobs.
    /// Those that the last server left unfinished start again, which is safe because jobs only read.
    pub fn resume(store: Store, capacity: usize) -> Result<Self> {
        let mut records = store.records()?;
        for record in records.iter_mut().filter(|record| record.status == Status::Running) {
            record.status = Status::Queued;
            if record.attempts >= MAX_ATTEMPTS {
                record.error = Some(format!("the server died while this ran, {MAX_ATTEMPTS} times"));
                record.end(Status::Failed);
            }
            store.save(record)?;
        }
        let queue = Queue { jobs: records.into_iter().map(Job::of).collect(), is_closed: false };
        Ok(Self { store, queue: Mutex::new(queue), changed: Condvar::new(), capacity })
    }

    fn queue(&self) -> MutexGuard<'_, Queue> {
        self.queue.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Queues a job. Returns false, and queues nothing, if the queue is full.
    pub fn submit(&self, record: &Record) -> Result<bool> {
        let mut queue = self.queue();
        if queue.jobs.values().filter(|job| !job.record.status.is_over()).count() >= self.capacity {
            return Ok(false);
        }
        self.store.save(record)?;
        queue.jobs.extend([Job::of(record.clone())]);
        self.changed.notify_one();
        Ok(true)
    }

    /// Returns a job's record and its progress. The progress is null unless the job is running.
    pub fn find(&self, id: &str) -> Option<(Record, Value)> {
        let progress_json = |(_, progress): &(Stop, Progress)| {
            let meter = &progress.meter;
            json!({ "phase": progress.current_phase(), "queries": meter.queries.get(), "rows_read": meter.rows_fetched.get() + meter.rows_loaded.get() })
        };
        self.queue()
            .jobs
            .get(id)
            .map(|job| (job.record.clone(), job.running.as_ref().map(progress_json).unwrap_or_default()))
    }

    /// Lists the wanted jobs, newest first. With `before`, it lists only those older than the job with that id.
    pub fn list(&self, before: Option<&str>, limit: usize, is_wanted: impl Fn(&Record) -> bool) -> Vec<Record> {
        let queue = self.queue();
        let records = queue.jobs.values().rev().map(|job| &job.record);
        records.filter(|own| before.is_none_or(|id| *own.id < *id) && is_wanted(own)).take(limit).cloned().collect()
    }

    /// The newest of a saved comparison's runs that is wanted.
    pub fn latest(&self, comparison: &str, is_wanted: impl Fn(&Record) -> bool) -> Option<Record> {
        self.list(None, 1, |own| own.comparison.as_deref() == Some(comparison) && is_wanted(own)).pop()
    }

    pub fn update(&self, id: &str, change: impl FnOnce(&mut Record)) -> Result<()> {
        let mut queue = self.queue();
        let Some(job) = queue.jobs.get_mut(id) else { return Ok(()) };
        change(&mut job.record);
        self.store.save(&job.record)
    }

    pub fn cancel(&self, id: &str) -> Result<()> {
        let mut queue = self.queue();
        let Some(job) = queue.jobs.get_mut(id).filter(|job| !job.record.status.is_over()) else { return Ok(()) };
        job.is_cancelled = true;
        let mut ended = job.record.clone();
        ended.end(Status::Cancelled);
        match &job.running {
            Some((stop, _)) => stop.interrupt(),
            None => job.record = ended.clone(),
        }
        // The job is saved as cancelled at once, so that it does not start again after a crash.
        self.store.save(&ended)
    }

    /// Deletes a job and its files. The caller must check that the job is over.
    pub fn remove(&self, id: &str) -> Result<()> {
        let removed = self.queue().jobs.remove(id);
        if removed.is_some() { self.store.remove(id) } else { Ok(()) }
    }

    pub fn close(&self) {
        let mut queue = self.queue();
        queue.is_closed = true;
        for (stop, _) in queue.jobs.values().filter_map(|job| job.running.as_ref()) {
            stop.interrupt();
        }
        self.changed.notify_all();
    }

    pub fn is_closed(&self) -> bool {
        self.queue().is_closed
    }

    /// Waits for a queued job and marks it as running. Returns `None` once the queue is closed.
    pub fn next(&self) -> Option<(Record, Stop, Progress)> {
        let is_queued = |job: &Job| job.record.status == Status::Queued;
        let waiting =
            self.changed.wait_while(self.queue(), |queue| !queue.is_closed && !queue.jobs.values().any(is_queued));
        let mut queue = waiting.unwrap_or_else(PoisonError::into_inner);
        if queue.is_closed {
            return None;
        }
        let job = queue.jobs.values_mut().find(|job| is_queued(job))?;
        let (stop, progress) = (Stop::default(), Progress::silent());
        job.record.status = Status::Running;
        job.running = Some((stop.clone(), progress.clone()));
        job.record.attempts += 1;
        // The error is ignored here, because saving the job's result will fail too, and that failure is reported.
        let _ = self.store.save(&job.record);
        Some((job.record.clone(), stop, progress))
    }

    /// Ends a job that was running. `complete` adds to its record what the job found.
    pub fn finish(&self, id: &str, failure: Option<&Error>, stop: &Stop, complete: impl FnOnce(&mut Record)) {
        let mut queue = self.queue();
        let Some(Job { record, running, is_cancelled }) = queue.jobs.get_mut(id) else { return };
        *running = None;
        complete(record);
        match failure {
            None => record.end(Status::Done),
            Some(_) if *is_cancelled => record.end(Status::Cancelled),
            Some(_) if stop.is_interrupted() => (record.status, record.attempts) = (Status::Queued, 0),
            Some(error) => {
                record.error = Some(public_message(error));
                record.end(Status::Failed);
            }
        }
        if let Err(error) = self.store.save(record) {
            record.error = Some(public_message(&error));
            record.end(Status::Failed);
        }
    }
}
