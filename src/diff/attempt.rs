//! One attempt at a comparison, inside one snapshot a side.

use super::census::{self, Census};
use super::discover::Explorer;
use super::files::Files;
use super::incremental::Increment;
use super::materialize::{self, Destination};
use super::prepare::{Prepared, Setting};
use super::search::{self, Found};
use super::sessions::Sessions;
use super::slices::Slices;
use super::stamps::Stamps;
use super::totals::Totals;
use super::units::Units;
use super::{Job, accept, conclude, consult, profile, sequences, settle};
use crate::checkpoint::Shelf;
use crate::error::{Error, Kind, Result};
use crate::model::Adviser;
use crate::plan::Plan;
use crate::report::{Report, RowsFile};
use crate::side::{Both, Side};
use crate::spec::{Algorithm, KeyChoice, Spec};
use crate::sql::{Hash, Statements};

/// What outlives one attempt.
pub struct Run<'a> {
    pub adviser: Option<Adviser<'a>>,
    pub rows_file: Option<RowsFile>,
    pub destination: Option<Destination>,
    pub shelf: &'a Shelf<'a>,
    pub stamps: &'a Stamps,
    pub needs_every_row: bool,
}

impl Run<'_> {
    pub fn attempt(&mut self, setting: Setting) -> Result<Report> {
        let prepared = setting.prepare()?;
        if setting.spec.algorithm == Algorithm::Profile {
            let report = profile::alone(setting, prepared)?;
            self.stamps.require_unchanged(setting.spec).map(|()| report)
        } else {
            self.compare(setting, prepared)
        }
    }

    fn compare(&mut self, setting: Setting, prepared: Prepared) -> Result<Report> {
        let Setting { spec, stop, progress, files } = setting;
        let Prepared { mut sessions, hash, mut plan, mut census, untried, sample, increment } = prepared;
        let algorithm = self.choose(setting, &mut plan, hash)?;
        let mut distributions = profile::before_diff(setting, &mut sessions, &mut plan, hash, self.shelf)?;
        let is_proven = spec.algorithm == Algorithm::Cascade
            && profile::narrow(progress, &mut sessions, &mut plan, hash, &mut census)?;
        // Statements that need a hash are only written when there is one.
        let any_hash = hash.unwrap_or(Hash::Md5);
        if algorithm == Algorithm::Hashdiff && spec.recheck.is_none() && !is_proven {
            push_rules_down(&mut sessions, &mut plan, any_hash, &mut census)?;
        }
        let (partitions, periods) = slices(&mut sessions, spec, &mut plan)?;

        let is_written_from_here = self.destination.is_some() && !materialize::can_stay_in_place(spec, &plan);
        let needs_every_row = self.needs_every_row || is_written_from_here || plan.has_waivers();
        let job = Job { spec, plan: &plan, stop, progress, needs_every_row };
        let sql = Statements { plan: &plan, hash: any_hash };
        let mut totals = Totals::new(&job);
        if census.is_none() && algorithm != Algorithm::Localdiff && spec.recheck.is_none() && files.shared.is_none() {
            census = Some(census::take_with_totals(&job, &mut sessions, sql, &mut totals)?);
        }
        let watermark = increment.as_ref().and_then(Increment::next);
        let units = Units { job: &job, sql, algorithm, shelf: self.shelf, has_hash: hash.is_some(), watermark };
        let mut found = match census {
            Some(census) if is_proven => Found::with_census(&job, algorithm, job.residue(job.sorters())?, census)?,
            _ => units.find(&mut sessions, census, partitions.as_ref())?,
        };
        let totals = complete_totals(&job, &mut sessions, files, sql, found.sums.take().unwrap_or(totals), &found)?;
        if let Some(increment) = &increment {
            found = increment.complete(&job, &mut sessions, hash, found)?;
        }
        if let Some(wait) = spec.settle {
            let whole = increment.as_ref().map_or_else(|| plan.clone(), |increment| increment.whole(&plan));
            found = settle::settle(&job, &mut sessions, Statements { plan: &whole, ..sql }, found, wait)?;
        }
        found.totals = found.totals.map(|rows| rows + files.shared.as_ref().map_or(0, |shared| shared.rows));
        let (mut report, explanation) = conclude::conclude(&job, &mut sessions, hash, &found, files)?;
        if let Some(inputs) =
            untried.filter(|_| spec.key == KeyChoice::Find && spec.auto_map && report.casts_doubt_on_key())
            && let Some(other) =
                (Explorer { spec, inputs: &inputs, hash }).reconsider(&mut sessions, &plan.mapping.keys)?
        {
            drop((explanation, found));
            return self.compare(setting, setting.refine(sessions, hash, other)?);
        }

        if plan.has_waivers() {
            distributions = profile::after_diff(setting, &mut sessions, &plan, hash, &found, &mut report)?;
        }
        report.add_distributions(distributions);
        totals.add_to(&job, &found, &mut report)?;
        report.partitions = partitions.map(|slices| slices.breakdown(spec, &plan, &found)).transpose()?;
        report.over_time = periods.map(|slices| slices.breakdown(spec, &plan, &found)).transpose()?;
        sample.into_iter().for_each(|drawn| report.add_sample(drawn.sampling, drawn.population, plan.has_waivers()));
        sequences::check(sessions.of(Side::Target), spec, &plan, &mut report)?;
        let comments = consult::comments(spec, &mut sessions)?;
        // An embedded database cannot be opened for writing while it is open for reading.
        drop(sessions);
        self.stamps.require_unchanged(spec)?;
        files.require_sure(spec, &plan, &report)?;
        if let Some(adviser) = &self.adviser {
            consult::consult(&job, adviser, (&found.residue, &explanation), comments, &mut report)?;
        }
        if let Some(destination) = &self.destination {
            destination.write(&job, &found, &mut report)?;
        }
        conclude::write_rows(&job, self.rows_file.take(), &found.residue, &explanation, &report)?;
        increment.map_or(Ok(()), |increment| increment.advance(spec, &found, &report))?;
        Ok(report)
    }

    /// The algorithm, once the plan is known to suit the files and the destination.
    fn choose(&self, setting: Setting, plan: &mut Plan, hash: Option<Hash>) -> Result<Algorithm> {
        if !setting.files.suits(plan) {
            return Err(Error::new("the files must be read whole").of_kind(Kind::NeedsWholeFiles));
        }
        if setting.files.shared.is_some() {
            plan.is_unique = Both::new(true, true);
        }
        let (algorithm, note) = search::choose(setting.spec, plan, hash)?;
        plan.warnings.extend(note);
        self.destination.as_ref().map_or(Ok(()), |destination| destination.check(plan))?;
        Ok(algorithm)
    }
}

/// Takes the sums that are neither known nor derivable, while the first snapshot is still open.
fn complete_totals(
    job: &Job,
    sessions: &mut Sessions,
    files: &Files,
    sql: Statements,
    mut totals: Totals,
    found: &Found,
) -> Result<Totals> {
    for side in Side::BOTH {
        let columns = totals.lacking(job, side, found.rates.is_none());
        if !columns.is_empty() {
            let plan = files.with_shared_rows(job, sessions, job.plan.clone(), &columns)?;
            totals.query(sessions.of(side), Statements { plan: &plan, ..sql }, side, &columns)?;
        }
    }
    Ok(totals)
}

fn push_rules_down(
    sessions: &mut Sessions,
    plan: &mut Plan,
    hash: Hash,
    census: &mut Option<Both<Census>>,
) -> Result<()> {
    if plan.expectations.is_empty() {
        return Ok(());
    }
    let counted = census::take_once(sessions, Statements { plan, hash }, census)?;
    // Among duplicates, equal rows must pair off before any rule is tried.
    if counted.all(|census| census.repeated_keys == 0) {
        accept::push_down(sessions, plan, hash, counted.source.rows)
    } else {
        Ok(())
    }
}

/// Those of `--partition`, and of `--time-dimension`.
fn slices(sessions: &mut Sessions, spec: &Spec, plan: &mut Plan) -> Result<(Option<Slices>, Option<Slices>)> {
    let mut of = |slicing: &Option<_>, option: &str| {
        slicing
            .as_ref()
            .map(|slicing| Slices::new(sessions, spec, plan, slicing))
            .transpose()
            .map_err(|error| error.within(option))
    };
    let (partitions, periods) = (of(&spec.partition, "--partition")?, of(&spec.time_dimension, "--time-dimension")?);
    match periods.as_ref().map(|slices| &slices.column.columns[0]).filter(|column| !column.domain().is_calendar()) {
        Some(column) => Err(Error::new(format!("--time-dimension: `{}` is not a date or a timestamp", column.name()))),
        None => Ok((partitions, periods)),
    }
}
