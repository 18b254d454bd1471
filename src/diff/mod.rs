//! Running a comparison: connect, plan, find the differing rows, explain them, and report.

mod accept;
mod attempt;
mod bisect;
mod catalog;
mod census;
mod compile;
mod composites;
mod conclude;
mod consult;
mod counts;
mod coverage;
mod cuts;
mod discover;
mod doctor;
mod estimate;
mod evidence;
mod files;
mod incremental;
mod inspect;
mod join;
mod listing;
mod local;
mod materialize;
mod missed;
mod outline;
mod policies;
mod prepare;
mod profile;
mod record;
mod residue;
mod sample;
mod search;
mod self_check;
mod sequences;
mod session;
mod sessions;
mod settle;
mod sightings;
mod slices;
mod sorter;
mod stamps;
mod stored;
mod tables;
mod tape;
mod totals;
mod units;
mod window;

use std::time::{Duration, Instant};

pub use compile::compile;
pub use doctor::examine;
pub use estimate::estimate;
pub use outline::outline;
#[cfg(feature = "testing")]
pub use session::Session;
pub use stored::{Stored, explain_stored};
pub use tables::{Listed, list_tables, portraits};

use crate::checkpoint::Shelf;
use crate::error::{Kind, Result};
use crate::model::Adviser;
use crate::phrase::counted;
use crate::plan::Plan;
use crate::progress::Progress;
use crate::report::{Report, RowsFile};
use crate::side::Both;
use crate::spec::Spec;
use crate::stop::Stop;
use attempt::Run;
use files::Files;
use materialize::Destination;
use prepare::Setting;
use residue::Residue;
use sorter::Sorter;
use stamps::Stamps;

/// How long to wait before each new attempt after a lost connection.
const RETRY_WAITS: [Duration; 2] = [Duration::from_millis(500), Duration::from_secs(3)];

/// What every step of one attempt needs.
#[derive(Clone, Copy)]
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

pub fn run(spec: &Spec, stop: &Stop, progress: &Progress, shelf: &Shelf) -> Result<Report> {
    let stamps = Stamps::take(spec);
    // A file that is being rewritten can fail in many ways, and the rewriting is the cause of them all.
    run_attempts(spec, &stamps, stop, progress, shelf).or_else(|error| stamps.require_unchanged(spec).and(Err(error)))
}

/// Files are loaded once. The rest starts again, in new snapshots, if a connection is lost.
fn run_attempts(spec: &Spec, stamps: &Stamps, stop: &Stop, progress: &Progress, shelf: &Shelf) -> Result<Report> {
    let started = (jiff::Timestamp::now(), Instant::now());
    let stop = stop.with_timeout(spec.resources.timeout).with_max_bytes(spec.max_bytes);
    // Made first, so that a file or table that cannot be written is found before the work is done.
    let rows_file = spec.rows.as_deref().map(RowsFile::create).transpose()?;
    let destination = Destination::find(spec, &stop, progress)?;
    let adviser = spec.model.as_ref().map(Adviser::new).transpose()?;
    let mut run = Run { adviser, rows_file, destination, shelf, stamps, needs_every_row: spec.needs_every_row() };
    let mut files = Files::load_unshared(spec, &stop, progress)?;
    let mut losses = Vec::new();
    loop {
        match run.attempt(Setting { spec, files: &files, stop: &stop.attempt(), progress }) {
            Ok(mut report) => {
                report
                    .warnings
                    .extend(losses.iter().map(|loss| format!("the comparison was started again after this: {loss}")));
                report.finish(started.0, started.1.elapsed(), &progress.meter);
                report.run.resumed = shelf.has_resumed();
                shelf.discard_rows();
                return Ok(report);
            }
            Err(error) if error.kind == Kind::NeedsEveryRow && !run.needs_every_row => run.needs_every_row = true,
            Err(error) if error.kind == Kind::NeedsWholeFiles && files.shared.is_some() => {
                files = Files::load(spec, &stop, progress)?
            }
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
