//! The pipeline of one comparison, and runs of many.
//!
//! ```text
//! connect -> resolve -> scope -> plan -> compare -> explain -> report -> sinks
//! ```
//!
//! [`attempt`] calls the stages in turn. Each takes the value of the one before it, and hands to the lower layers only
//! the groups of the spec that they need. An attempt that has to be made again in another way returns a [`Retry`],
//! and the loop in [`run_with_retries`] acts on that.

mod attempt;
mod batch;
mod compare;
mod compile;
mod connect;
mod estimate;
mod explain;
mod links;
mod outline;
mod plan;
mod repair;
mod report;
mod resolve;
mod schemas;
mod scope;
mod stored;
mod task;
mod thorough;
mod workers;

use std::sync::Arc;
use std::time::{Duration, Instant};

use crate::db::{CheckpointStore, none_if_refused};
use crate::engine::SqlitePool;
use crate::explain::Link;
use crate::files::FileVersions;
use crate::keys::Resolution;
use crate::plan::Plan;
use crate::report::{Report, Verdict};
use crate::sink::{KeptRows, Repairs, Sink, Written, open_sinks, write_all};
use crate::spec::{Algorithm, Spec};
use crate::util::error::{Context, Error, Kind, Result};
use crate::util::phrase::counted;
use crate::util::progress::Progress;
use crate::util::side::Side;
use crate::util::stop::Stop;
use attempt::Attempt;
use connect::Connected;
use scope::Scoped;

pub use batch::{
    CheckpointPlace, RunOptions, checkpoint_store, redacted, run_keeping, run_many, run_one, run_to_entry,
};
pub use compile::compile_script;
pub use estimate::estimate_scans;
pub use outline::{Outline, outline_of};
pub use repair::{repair_many, repair_one};
pub use schemas::{SchemasRequest, are_sheets_to_pair, schema_tasks};
pub use stored::{Stored, explain_stored};
pub use task::{Freshness, Task};
pub use thorough::check_types;

/// How long to wait before each new attempt after a lost connection.
const RETRY_WAITS: [Duration; 2] = [Duration::from_millis(500), Duration::from_secs(3)];

/// The size of the main thread's stack, on which a comparison runs unless `--threads` is given.
const STACK_BYTES: usize = 8 << 20;

enum AttemptResult {
    Done(Box<Report>),
    Retry(Retry),
}

enum Retry {
    /// Some of the files' rows or columns were left out, and the plan turns out to need them.
    WithWholeFiles,
    /// Only a sample of the differing rows came back, and a sink or an explanation turns out to need them all.
    WithEveryRow,
    /// A statement failed that also read columns which are not compared. This user may not be allowed to read those.
    WithoutContext,
    /// The key paired the wrong rows. The next attempt keeps the same snapshots, and uses this better key.
    WithKey(Box<(Connected, Resolution)>),
}

/// Makes one pass through the pipeline, in one snapshot of each side. If `resolved` is given, it takes the place of the
/// stages `connect` and `resolve`.
fn attempt(run: &mut Run, attempt: Attempt, resolved: Option<(Connected, Resolution)>) -> Result<AttemptResult> {
    let (mut connected, mut resolution) = match resolved {
        Some(resolved) => resolved,
        None => attempt.connect_and_resolve()?,
    };
    attempt.add_context(&mut resolution.plan, run.fetches_context)?;
    let scoped = attempt.scope(&mut connected, resolution)?;
    if !attempt.files.suits(&scoped.plan) {
        return Ok(AttemptResult::Retry(Retry::WithWholeFiles));
    }
    if attempt.spec.strategy.algorithm == Algorithm::Profile {
        return run.finish_profile(attempt, connected, scoped);
    }
    let planned = attempt.plan(&mut connected, scoped, &mut run.sinks)?;
    let job = attempt.job(&planned.plan, connected.hash, run.needs_every_row(&planned.plan));
    let compared = attempt.compare(&job, &mut connected.sessions, &planned, run.checkpoints);
    let Some(compared) = unless_context_failed(compared, &planned.plan)? else {
        return Ok(AttemptResult::Retry(Retry::WithoutContext));
    };
    let explained = attempt.explain(&job, &mut connected.sessions, &compared.found, run.links)?;
    if explained.explanation.needs_every_row && !job.needs_every_row && job.limits.max_bytes.is_none() {
        return Ok(AttemptResult::Retry(Retry::WithEveryRow));
    }
    let mut report = attempt.report(&connected.sessions, &planned, &compared.found, &explained);
    if let Some(better) = attempt.better_key(&mut connected, &planned, &report)? {
        return Ok(AttemptResult::Retry(Retry::WithKey(Box::new((connected, better)))));
    }
    let found = attempt.complete_report(&job, &mut connected.sessions, &planned, compared, &mut report)?;
    let results = attempt.disconnect(&job, connected, &planned, &found, &explained)?;
    run.require_trustworthy(attempt, &planned.plan, &report)?;
    Ok(match write_all(&mut run.sinks, &results, &mut report)? {
        Written::Done => AttemptResult::Done(Box::new(report)),
        Written::NeedsEveryRow => AttemptResult::Retry(Retry::WithEveryRow),
    })
}

/// Gives `None` for an error that the columns which are read only for explanations may be to blame for.
fn unless_context_failed<T>(result: Result<T>, plan: &Plan) -> Result<Option<T>> {
    let has_context = Side::BOTH.into_iter().any(|side| plan.fetched_context(side).next().is_some());
    if has_context { none_if_refused(result) } else { result.map(Some) }
}

/// What a comparison gets from the others of its run.
#[derive(Default)]
pub struct Siblings<'a> {
    /// The columns that refer to a table whose ids were given out anew.
    links: &'a [Link],
    pool: Arc<SqlitePool>,
    /// Where the comparison leaves its changes, if the run is a repair.
    repairs: Option<&'a Repairs>,
    /// Where it leaves its differing rows, if the caller may ask for them later.
    kept: Option<&'a KeptRows>,
}

pub fn run(
    spec: &Spec,
    siblings: &Siblings,
    stop: &Stop,
    progress: &Progress,
    checkpoints: &CheckpointStore,
) -> Result<Report> {
    let work = || run_on_current_threads(spec, siblings, stop, progress, checkpoints);
    let Some(threads) = spec.limits.threads else { return work() };
    let cores = std::thread::available_parallelism().map_or(1, usize::from);
    let pool = rayon::ThreadPoolBuilder::new().num_threads(cores.min(threads as usize)).stack_size(STACK_BYTES).build();
    pool.context("cannot start threads")?.install(work)
}

fn run_on_current_threads(
    spec: &Spec,
    Siblings { links, pool, repairs, kept }: &Siblings,
    stop: &Stop,
    progress: &Progress,
    checkpoints: &CheckpointStore,
) -> Result<Report> {
    let started = (jiff::Timestamp::now(), Instant::now());
    let stop = &stop.with_timeout(spec.limits.timeout).with_max_bytes(spec.limits.max_bytes);
    let versions = FileVersions::take(&spec.sides);
    let mut run = Run {
        sinks: open_sinks(spec, *repairs, *kept, stop, progress)?,
        checkpoints,
        versions,
        links,
        wants_every_row: spec.needs_every_row() || !links.is_empty(),
        fetches_context: true,
    };
    // A file that changes while it is read can cause many kinds of error, so the change is reported in their place.
    let mut report = run_with_retries(&mut run, spec, pool, stop, progress)
        .or_else(|error| run.versions.require_unchanged(&spec.sides).and(Err(error)))?;
    report.finish(started.0, started.1.elapsed(), &progress.meter);
    report.run.resumed = checkpoints.has_resumed();
    checkpoints.discard_rows();
    Ok(report)
}

/// Makes attempts until one gives a report. After a lost connection the loaded files are kept, and everything else
/// starts again in new snapshots.
fn run_with_retries(run: &mut Run, spec: &Spec, pool: &SqlitePool, stop: &Stop, progress: &Progress) -> Result<Report> {
    let file_job = attempt::file_job(spec, stop, progress);
    let selection = spec.needs_only_differing_rows().then_some(&spec.selection);
    // Causes that are saved as rules, or that decide the exit status, must have been tried on every row.
    let skips_shared_files = selection.is_some() && !spec.needs_every_row();
    let mut files = file_job.load_least(selection, spec.column_use().as_ref(), skips_shared_files)?;
    let (mut resolved, mut connection_errors) = (None, Vec::new());
    loop {
        match attempt(run, Attempt { spec, files: &files, pool, stop: &stop.attempt(), progress }, resolved.take()) {
            Ok(AttemptResult::Done(mut report)) => {
                report.warnings.extend(
                    connection_errors.iter().map(|loss| format!("the comparison was started again after this: {loss}")),
                );
                return Ok(*report);
            }
            Ok(AttemptResult::Retry(Retry::WithWholeFiles)) => files = file_job.load_whole()?,
            Ok(AttemptResult::Retry(Retry::WithEveryRow)) => run.wants_every_row = true,
            Ok(AttemptResult::Retry(Retry::WithoutContext)) => run.fetches_context = false,
            Ok(AttemptResult::Retry(Retry::WithKey(better))) => resolved = Some(*better),
            Err(error) => wait_to_reconnect(error, &mut connection_errors, stop, progress)?,
        }
    }
}

/// Waits before the next attempt if the error is a lost connection and an attempt is left. Otherwise returns the error.
fn wait_to_reconnect(
    error: Error,
    connection_errors: &mut Vec<String>,
    stop: &Stop,
    progress: &Progress,
) -> Result<()> {
    // Once a connection has been lost, a refusal may be the server still restarting.
    let is_temporary =
        error.kind == Kind::Transient || (error.kind == Kind::Unreachable && !connection_errors.is_empty());
    if !is_temporary {
        return Err(error);
    }
    let Some(wait) = RETRY_WAITS.get(connection_errors.len()) else {
        let attempts = counted(connection_errors.len() as u64 + 1, "attempt");
        return Err(error.within(format!("gave up after {attempts}")).hint("check the server's log and the network"));
    };
    progress.phase("Reconnecting");
    connection_errors.push(error.message().to_string());
    stop.sleep(*wait)
}

/// The state that is kept from one attempt to the next.
struct Run<'a> {
    sinks: Vec<Box<dyn Sink + 'a>>,
    checkpoints: &'a CheckpointStore<'a>,
    /// The versions of the sides' files before they were read, for noticing a file that changes during the run.
    versions: FileVersions,
    links: &'a [Link],
    wants_every_row: bool,
    fetches_context: bool,
}

impl Run<'_> {
    /// Whether all the differing rows must be fetched, rather than a sample. Waivers need them all, because a row is
    /// only known to be waived once it has been fetched.
    fn needs_every_row(&self, plan: &Plan) -> bool {
        self.wants_every_row || plan.has_waivers() || self.sinks.iter().any(|sink| sink.needs_every_row(plan))
    }

    /// Fails if the verdict could be wrong because of how the files were read.
    fn require_trustworthy(&self, attempt: Attempt, plan: &Plan, report: &Report) -> Result<()> {
        self.versions.require_unchanged(&attempt.spec.sides)?;
        if report.verdict == Verdict::Different { Ok(()) } else { attempt.files.require_nothing_hidden(plan) }
    }

    /// A profile compares no rows, so it skips the later stages.
    fn finish_profile(&self, attempt: Attempt, mut connected: Connected, scoped: Scoped) -> Result<AttemptResult> {
        let report = attempt.profile_report(&mut connected, &scoped)?;
        self.versions.require_unchanged(&attempt.spec.sides)?;
        Ok(AttemptResult::Done(Box::new(report)))
    }
}
