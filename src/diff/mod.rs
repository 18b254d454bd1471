//! Running a comparison: connect, plan, find the differing rows, explain them, and report.

mod accept;
mod bisect;
mod census;
mod counts;
mod doctor;
mod evidence;
mod inspect;
mod join;
mod listing;
mod local;
mod record;
mod residue;
mod search;
mod session;
mod settle;
mod sorter;
mod tape;

use std::time::{Duration, Instant};

pub use doctor::examine;

use crate::engine::files::{Loaded, Request, Store};
use crate::error::{Error, Kind, Result};
use crate::explain::{Differences, Inquiry, explain};
use crate::phrase::counted;
use crate::plan::Plan;
use crate::progress::Progress;
use crate::report::{Outcome, Report, RowCounts, RowsFile};
use crate::side::{Both, Side};
use crate::spec::{Algorithm, Origin, Spec};
use crate::sql::{Hash, Statements};
use crate::stop::Stop;
use census::Census;
use residue::Residue;
use search::Found;
use session::{Session, Sessions};
use sorter::Sorter;

/// How long to wait before each new attempt after a lost connection.
const RETRY_WAITS: [Duration; 2] = [Duration::from_millis(500), Duration::from_secs(3)];

/// What every step of one attempt needs.
struct Job<'a> {
    spec: &'a Spec,
    plan: &'a Plan,
    stop: &'a Stop,
    progress: &'a Progress,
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

    fn needs_every_row(&self) -> bool {
        self.spec.rows.is_some() || self.spec.settle.is_some() || self.plan.has_waivers()
    }
}

/// Files are loaded once. The rest starts again, in new snapshots, if a connection is lost.
pub fn run(spec: &Spec, stop: &Stop, progress: &Progress) -> Result<Report> {
    let started = (jiff::Timestamp::now(), Instant::now());
    let stop = stop.with_timeout(spec.resources.timeout);
    // Made first, so that a path that cannot be written is found before the work is done.
    let mut rows_file = spec.rows.as_deref().map(RowsFile::create).transpose()?;
    let files = load_files(spec, &stop, progress)?;
    let mut losses = Vec::new();
    loop {
        let attempt = Attempt { spec, files: &files, stop: &stop.attempt(), progress };
        match attempt.run(&mut rows_file) {
            Ok(mut report) => {
                report
                    .warnings
                    .extend(losses.iter().map(|loss| format!("the comparison was started again after this: {loss}")));
                report.finish(started.0, started.1.elapsed(), &progress.meter);
                return Ok(report);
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

#[derive(Default)]
struct Files {
    store: Option<std::sync::Mutex<Store>>,
    loaded: Both<Option<Loaded>>,
}

fn load_files(spec: &Spec, stop: &Stop, progress: &Progress) -> Result<Files> {
    if spec.sides.all(|side| side.origin.connection().is_some()) {
        return Ok(Files::default());
    }
    progress.phase("Reading files");
    let store = Store::new(&spec.resources)?;
    let loaded = stop.on_both(Both::try_from_fn(|_| store.try_clone())?, |side, store| {
        let Origin::File { path, options } = &spec.sides[side].origin else { return Ok(None) };
        store
            .load(&Request {
                table: &format!("{side}_file"),
                path,
                options,
                all_text: spec.all_text,
                stop,
                meter: &progress.meter,
            })
            .map(Some)
    })?;
    Ok(Files { store: Some(store.into()), loaded })
}

struct Attempt<'a> {
    spec: &'a Spec,
    files: &'a Files,
    stop: &'a Stop,
    progress: &'a Progress,
}

impl Attempt<'_> {
    fn run(&self, rows_file: &mut Option<RowsFile>) -> Result<Report> {
        let Self { spec, stop, progress, .. } = *self;
        let mut sessions = self.connect()?;
        let hash = sessions.common_hash()?;
        sessions.each_connection(Session::begin)?;
        let (mut plan, mut census) = self.plan(&mut sessions)?;
        let (algorithm, note) = search::choose(spec, &plan, hash)?;
        plan.warnings.extend(note);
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
        let (job, sql) = (Job { spec, plan: &plan, stop, progress }, Statements { plan: &plan, hash: any_hash });
        let mut found = search::find(&job, &mut sessions, sql, algorithm, census)?;
        if let Some(wait) = spec.settle {
            found = search::settle(&job, &mut sessions, sql, found, wait)?;
        }
        conclude(&job, &mut sessions, hash, &found, rows_file)
    }

    fn connect(&self) -> Result<Sessions> {
        self.progress.phase("Connecting");
        let open = |side: Side, ()| {
            let engine = match (self.spec.sides[side].origin.connection(), &self.files.store) {
                (None, Some(store)) => {
                    store.lock().map_err(|_| Error::new("the embedded database failed"))?.connect()?
                }
                (connection, _) => crate::engine::connect(
                    connection.ok_or_else(|| Error::new("no file was loaded"))?,
                    &self.spec.resources,
                    self.stop,
                )?,
            };
            Session::new(engine, self.stop, &self.progress.meter)
        };
        let labels = Both::from_fn(|side| format!("{side} `{}`", self.spec.sides[side].origin.name()));
        if self.spec.is_one_database() {
            return Ok(Sessions::shared(open(Side::Source, ())?, labels));
        }
        Ok(Sessions::apart(self.stop.on_both(Both::new((), ()), open)?, labels))
    }

    fn plan(&self, sessions: &mut Sessions) -> Result<(Plan, Option<Both<Census>>)> {
        let spec = self.spec;
        self.progress.phase("Reading columns and keys");
        let mut inputs = sessions.each(|side, session| {
            inspect::inspect(session, &spec.sides[side], side, self.files.loaded[side].as_ref())
        })?;
        inspect::fill_blank_files(&mut inputs);
        let (plan, census) = census::plan_with_key(sessions, spec, &inputs)?;
        let mut plan = plan.with_tolerances(&spec.tolerances)?;
        if plan.keys().is_empty() && (spec.settle.is_some() || spec.recheck.is_some()) {
            return Err(Error::new("--settle and --recheck need a key, to find rows again").hint("name one with --key"));
        }
        accept::add_rules(sessions, spec, &mut plan)?;
        Ok((plan, census))
    }
}

fn conclude(
    job: &Job,
    sessions: &mut Sessions,
    hash: Option<Hash>,
    found: &Found,
    rows_file: &mut Option<RowsFile>,
) -> Result<Report> {
    let Job { spec, plan, progress, .. } = *job;
    let rows = row_counts(found)?;
    if rows.source.max(rows.target) < spec.min_rows {
        return Err(Error::new(format!(
            "only {} compared, and --min-rows asks for {}",
            counted(rows.source.max(rows.target), "row"),
            spec.min_rows
        ))
        .hint("check the filters, and that both sides are loaded"));
    }
    progress.phase("Explaining");
    let started = Instant::now();
    let min_rate = found
        .rates
        .iter()
        .flat_map(|rates| rates.columns.iter().chain([&rates.unmatched.source, &rates.unmatched.target]))
        .max();
    let mut witness = evidence::Witness::new(spec, sessions, plan, hash, min_rate.copied().unwrap_or(1));
    let inquiry = Inquiry { plan, differences: &found.residue, weight: &|row| found.weight(row), totals: found.totals };
    // Of a recheck's rows, nothing is known but those that differed before.
    let explanation = explain(&inquiry, Some(&mut witness as _).filter(|_| spec.recheck.is_none()))?;
    let report = Report::new(&Outcome {
        spec,
        plan,
        algorithm: found.algorithm,
        rows,
        changed_by_column: &found.counts.by_column,
        repeated_keys: found.repeated_keys,
        settling: found.settling,
        notes: &found.notes,
        clusters: &explanation.clusters,
        consistency: sessions.consistency(),
    });
    progress.meter.milliseconds_explaining.add(started.elapsed().as_millis() as u64);
    if let Some(file) = rows_file.take() {
        progress.phase("Writing the differing rows");
        let mut writer = file.writer(plan, &explanation, &report)?;
        found.residue.each(&mut |row| writer.write(&row))?;
        writer.finish(&spec.resources)?;
    }
    Ok(report)
}

/// Waived rows are left out of the totals, as rows outside a filter are.
fn row_counts(found: &Found) -> Result<RowCounts> {
    let counts = &found.counts;
    let totals = Both::from_fn(|side| found.totals[side].saturating_sub(counts.waived[side]));
    Ok(RowCounts {
        source: totals.source,
        target: totals.target,
        unchanged: counts.unchanged(totals)?,
        changed: counts.changed,
        removed: counts.unmatched.source,
        added: counts.unmatched.target,
        accepted: counts.accepted,
        waived: counts.waived.source + counts.waived.target,
    })
}
