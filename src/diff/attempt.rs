//! One attempt at a comparison, inside one snapshot a side.

use super::census::{self, Census};
use super::discover::Explorer;
use super::materialize::{self, Destination};
use super::prepare::{Prepared, Setting};
use super::search::{self, Found};
use super::sessions::Sessions;
use super::slices::Slices;
use super::stamps::Stamps;
use super::units::Units;
use super::{Job, accept, conclude, consult, profile};
use crate::checkpoint::Shelf;
use crate::error::{Error, Kind, Result};
use crate::model::Adviser;
use crate::plan::Plan;
use crate::report::{Report, RowsFile};
use crate::side::Both;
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
        let Setting { spec, stop, progress, .. } = setting;
        let Prepared { mut sessions, hash, mut plan, mut census, untried, sample, increment } = prepared;
        if !setting.files.suits(&plan) {
            return Err(Error::new("the files must be read whole").of_kind(Kind::NeedsWholeFiles));
        }
        if setting.files.shared.is_some() {
            plan.is_unique = Both::new(true, true);
        }
        let (algorithm, note) = search::choose(spec, &plan, hash)?;
        plan.warnings.extend(note);
        self.destination.iter().try_for_each(|destination| destination.check(&plan))?;
        let lacks_hash = hash.is_none() && spec.distributions && spec.algorithm != Algorithm::Cascade;
        plan.warnings.extend(
            lacks_hash
                .then(|| "there are no distributions, since they need a hash that both engines compute".to_string()),
        );
        let distributions = (spec.wants_profile() && !lacks_hash)
            .then(|| profile::saved_or_taken(setting, &mut sessions, &plan, hash, self.shelf))
            .transpose()?;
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
        let mut found = match census.filter(|_| is_proven) {
            Some(census) => Found::with_census(&job, algorithm, job.residue(job.sorters())?, census)?,
            None => Units { job: &job, sql, algorithm, shelf: self.shelf }.find(
                &mut sessions,
                census,
                partitions.as_ref(),
            )?,
        };
        if let Some(increment) = &increment {
            found = increment.complete(&job, &mut sessions, sql, found)?;
        }
        if let Some(wait) = spec.settle {
            found = search::settle(&job, &mut sessions, sql, found, wait)?;
        }
        let shared = setting.files.shared.as_ref();
        found.totals = found.totals.map(|rows| rows + shared.map_or(0, |shared| shared.rows));
        let (mut report, explanation) = conclude::conclude(&job, &mut sessions, hash, &found, shared)?;
        if let Some(inputs) =
            untried.filter(|_| spec.key == KeyChoice::Find && spec.auto_map && report.casts_doubt_on_key())
            && let Some(other) =
                (Explorer { spec, inputs: &inputs, hash }).reconsider(&mut sessions, &plan.mapping.keys)?
        {
            drop((explanation, found));
            return self.compare(setting, setting.refine(sessions, hash, other)?);
        }

        report.add_distributions(distributions.unwrap_or_default());
        report.partitions = partitions.map(|slices| slices.breakdown(spec, &plan, &found)).transpose()?;
        report.over_time = periods.map(|slices| slices.breakdown(spec, &plan, &found)).transpose()?;
        sample.into_iter().for_each(|drawn| report.add_sample(drawn.sampling, drawn.population, plan.has_waivers()));
        let comments = consult::comments(spec, &mut sessions)?;
        // An embedded database cannot be opened for writing while it is open for reading.
        drop(sessions);
        self.stamps.require_unchanged(spec)?;
        if let Some(adviser) = &self.adviser {
            consult::consult(&job, adviser, (&found.residue, &explanation), comments, &mut report)?;
        }
        if let Some(destination) = &self.destination {
            destination.write(&job, &found, &mut report)?;
        }
        conclude::write_rows(&job, self.rows_file.take(), &found.residue, &explanation, &report)?;
        increment.map_or(Ok(()), |increment| increment.advance(spec, &report))?;
        Ok(report)
    }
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
