//! What the server does by the clock: starting scheduled runs, and removing old ones.

use std::time::Duration;

use super::Server;
use super::store::{Record, Status, now};
use crate::spec::{Scalar, SpecFile, duration};
use crate::util::error::Result;

const TICK: Duration = Duration::from_millis(500);
/// Who a scheduled run is listed under.
const SCHEDULE: &str = "schedule";

/// How long runs and their rows are kept, if not for ever.
pub struct Retention {
    runs: Option<Duration>,
    rows: Option<Duration>,
}

impl Retention {
    pub fn of(file: &SpecFile) -> Result<Self> {
        let read = |name: &str, value: &Option<Scalar>| {
            value
                .as_ref()
                .map(|own| duration(&own.to_string()))
                .transpose()
                .map_err(|error| error.within(format!("[server] {name}")))
        };
        Ok(Self { runs: read("keep_runs", &file.server.keep_runs)?, rows: read("keep_rows", &file.server.keep_rows)? })
    }
}

fn is_older(record: &Record, limit: Option<Duration>) -> bool {
    let age = || now().0.duration_since(record.finished.as_ref()?.parse().ok()?).try_into().ok();
    limit.is_some_and(|limit| age().is_some_and(|age: Duration| age > limit))
}

impl Server {
    /// Runs until the server stops. A failure is announced once, and the work is tried again at each tick.
    pub(super) fn keep_time(&self, announce: impl Fn(&str)) {
        let mut last_warning = None;
        while self.stop.sleep(TICK).is_ok() && !self.jobs.is_closed() {
            let warning =
                self.start_due_runs().and(self.remove_old_runs()).err().map(|error| format!("warning: {error}"));
            if let Some(text) = &warning
                && warning != last_warning
            {
                announce(text);
            }
            last_warning = warning;
        }
    }

    /// A run that is due waits while the queue is full or the comparison's last run goes on. All the runs that were
    /// missed meanwhile, or while the server was down, become one.
    fn start_due_runs(&self) -> Result<()> {
        let mut saved = self.saved.hold();
        let due: Vec<_> = saved.all().filter(|own| own.next_run.is_some_and(|time| time <= now())).cloned().collect();
        for mut comparison in due {
            let is_running = self.jobs.latest(&comparison.id, |own| !own.status.is_over()).is_some();
            if !is_running && self.jobs.submit(&Record::of_saved(&comparison, SCHEDULE.into()))? {
                comparison.next_run = comparison.schedule.as_ref().map(|own| own.next(now())).transpose()?;
                saved.put(&comparison)?;
            }
        }
        Ok(())
    }

    fn remove_old_runs(&self) -> Result<()> {
        let Retention { runs, rows } = self.retention;
        if runs.or(rows).is_none() {
            return Ok(());
        }
        let is_due = |own: &Record| is_older(own, runs) || (!own.rows_removed && is_older(own, rows));
        for record in self.jobs.list(None, usize::MAX, is_due) {
            // The next run of a saved comparison is measured against its latest result.
            let saved = record.comparison.as_deref().filter(|id| self.saved.hold().get(id).is_some());
            let latest = saved.and_then(|id| self.jobs.latest(id, |own| own.status == Status::Done));
            if is_older(&record, runs) && latest.is_none_or(|own| own.id != record.id) {
                self.jobs.remove(&record.id)?;
            } else if !record.rows_removed && is_older(&record, rows) {
                self.jobs.store.remove_rows(&record.id)?;
                self.jobs.update(&record.id, |own| own.rows_removed = true)?;
            }
        }
        Ok(())
    }
}
