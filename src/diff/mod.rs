//! Running a comparison: connect, plan, find the differing rows, explain them, and report.

mod accept;
mod bisect;
mod catalog;
mod census;
mod compile;
mod conclude;
mod counts;
mod doctor;
mod evidence;
mod inspect;
mod join;
mod listing;
mod local;
mod materialize;
mod prepare;
mod record;
mod residue;
mod search;
mod session;
mod settle;
mod sorter;
mod stored;
mod tape;
mod window;

use std::time::{Duration, Instant};

pub use compile::compile;
pub use doctor::examine;
pub use stored::{Stored, explain_stored};

use crate::error::{Kind, Result};
use crate::phrase::counted;
use crate::plan::Plan;
use crate::progress::Progress;
use crate::report::{Report, RowsFile};
use crate::side::Both;
use crate::spec::{Algorithm, Spec};
use crate::sql::{Hash, Statements};
use crate::stop::Stop;
use materialize::Destination;
use prepare::{Files, Prepared, Setting};
use residue::Residue;
use sorter::Sorter;

/// How long to wait before each new attempt after a lost connection.
const RETRY_WAITS: [Duration; 2] = [Duration::from_millis(500), Duration::from_secs(3)];

/// What every step of one attempt needs.
struct Job<'a> {
    spec: &'a Spec,
    plan: &'a Plan,
    stop: &'a Stop,
    progress: &'a Progress,
    /// A sample of the differing rows will not do, however many there are.
    needs_every_row: bool,
}

impl<'a> Job<'a> {
    /// The bytes of rows that each sorter or tape may hold. Two of each are alive at once.
    fn budget(&self) -> usize {
        (self.spec.resources.memory_bytes / 16).min(64 << 20) as usize
    }

    fn sorters(&self) -> Both<Sorter<'a>> {
        Both::from_fn(|side| Sorter::new(self.plan, side, self.budget()))
    }

    fn residue(&self, sorters: Both<Sorter>) -> Result<Residue<'a>> {
        self.progress.phase("Comparing the rows that came back");
        Residue::new(self.plan, sorters, self.budget(), self.stop)
    }
}

/// Files are loaded once. The rest starts again, in new snapshots, if a connection is lost.
pub fn run(spec: &Spec, stop: &Stop, progress: &Progress) -> Result<Report> {
    let started = (jiff::Timestamp::now(), Instant::now());
    let stop = stop.with_timeout(spec.resources.timeout);
    // Made first, so that a file or table that cannot be written is found before the work is done.
    let rows_file = spec.rows.as_deref().map(RowsFile::create).transpose()?;
    let destination = Destination::find(spec, &stop, progress)?;
    let mut run = Run { rows_file, destination, needs_every_row: spec.rows.is_some() || spec.settle.is_some() };
    let files = Files::load(spec, &stop, progress)?;
    let mut losses = Vec::new();
    loop {
        match run.attempt(Setting { spec, files: &files, stop: &stop.attempt(), progress }) {
            Ok(mut report) => {
                report
                    .warnings
                    .extend(losses.iter().map(|loss| format!("the comparison was started again after this: {loss}")));
                report.finish(started.0, started.1.elapsed(), &progress.meter);
                return Ok(report);
            }
            Err(error) if error.kind == Kind::NeedsEveryRow && !run.needs_every_row => run.needs_every_row = true,
            // Once a connection has been lost, a refusal may be the server still restarting.
            Err(error) if error.kind == Kind::Transient || (error.kind == Kind::Unreachable && !losses.is_empty()) => {
                let Some(wait) = RETRY_WAITS.get(losses.len()) else {
                    return Err(error
                        .within(format!("gave up after {}", counted(losses.len() as u64 + 1, "attempt")))
                        .hint("check the server's log and the network"));
                };
                progress.phase("Reconnecting");
                losses.push(error.message().to_string());
                stop.sleep(*wait)?;
            }
            Err(error) => return Err(error),
        }
    }
}

/// What outlives one attempt.
struct Run {
    rows_file: Option<RowsFile>,
    destination: Option<Destination>,
    needs_every_row: bool,
}

impl Run {
    fn attempt(&mut self, setting: Setting) -> Result<Report> {
        let Setting { spec, stop, progress, .. } = setting;
        let Prepared { mut sessions, hash, mut plan, mut census } = setting.prepare()?;
        let (algorithm, note) = search::choose(spec, &plan, hash)?;
        plan.warnings.extend(note);
        self.destination.iter().try_for_each(|destination| destination.check(&plan))?;
        // Statements that need a hash are only written when there is one.
        let any_hash = hash.unwrap_or(Hash::Md5);
        if algorithm == Algorithm::Hashdiff && !plan.expectations.is_empty() && spec.recheck.is_none() {
            let counted = *census.insert(
                census.map_or_else(|| census::take(&mut sessions, Statements { plan: &plan, hash: any_hash }), Ok)?,
            );
            // Among duplicates, equal rows must pair off before any rule is tried.
            if counted.all(|census| census.repeated_keys == 0) {
                accept::push_down(&mut sessions, &mut plan, any_hash, counted.source.rows)?;
            }
        }
        let is_written_from_here = self.destination.is_some() && !materialize::can_stay_in_place(spec, &plan);
        let needs_every_row = self.needs_every_row || is_written_from_here || plan.has_waivers();
        let job = Job { spec, plan: &plan, stop, progress, needs_every_row };
        let sql = Statements { plan: &plan, hash: any_hash };
        let mut found = search::find(&job, &mut sessions, sql, algorithm, census)?;
        if let Some(wait) = spec.settle {
            found = search::settle(&job, &mut sessions, sql, found, wait)?;
        }
        let (mut report, explanation) = conclude::conclude(&job, &mut sessions, hash, &found)?;
        // An embedded database cannot be opened for writing while it is open for reading.
        drop(sessions);
        if let Some(destination) = &self.destination {
            destination.write(&job, &found, &mut report)?;
        }
        conclude::write_rows(&job, self.rows_file.take(), &found.residue, &explanation, &report)?;
        Ok(report)
    }
}
