//! Choosing an algorithm and running it, up to the point where the differing rows are in hand.

use super::Job;
use super::bisect::Bisection;
use super::census::Census;
use super::counts::Counts;
use super::coverage::Adjustment;
use super::residue::Residue;
use super::sessions::Sessions;
use super::sorter::Sorter;
use super::totals::Totals;
use super::{census, join, local, settle};
use crate::error::{Error, Kind, Result};
use crate::explain::RowDiff;
use crate::plan::Plan;
use crate::report::Settling;
use crate::side::{Both, Side};
use crate::spec::{Algorithm, Spec};
use crate::sql::{Hash, SampleRates, Statements};

pub struct Found<'a> {
    pub algorithm: Algorithm,
    pub residue: Residue<'a>,
    pub counts: Counts,
    /// Waived rows included.
    pub totals: Both<u64>,
    pub repeated_keys: Both<u64>,
    /// A census found no key that repeats or is NULL.
    pub is_unique: bool,
    /// Set if the residue is only a sample of the differing rows.
    pub rates: Option<SampleRates>,
    pub settling: Option<Settling>,
    pub notes: Vec<String>,
    /// The part of `counts.accepted` that is not in the residue.
    pub accepted_in_place: u64,
    pub adjustments: Vec<Adjustment>,
    /// Control totals, if both sides were read whole.
    pub sums: Option<Totals>,
    /// For each unit that was compared in an earlier snapshot, how far `--incremental` had got in that one.
    pub earlier_watermarks: Vec<Option<String>>,
}

/// The algorithm, and why it is not the one that was asked for or would be expected.
pub fn choose(spec: &Spec, plan: &Plan, hash: Option<Hash>) -> Result<(Algorithm, Option<String>)> {
    let is_bisected = spec.bisection_factor.or(spec.bisection_threshold).is_some();
    let wanted = match spec.algorithm {
        Algorithm::Joindiff if !spec.is_one_database() => {
            return Err(Error::new("joindiff needs both sides in one database")
                .hint("use --algorithm hashdiff, or leave the choice to whydiff"));
        }
        Algorithm::Profile => return Ok((Algorithm::Profile, None)),
        Algorithm::Auto | Algorithm::Cascade if spec.is_one_database() && !is_bisected => Algorithm::Joindiff,
        Algorithm::Auto | Algorithm::Cascade => Algorithm::Hashdiff,
        algorithm => algorithm,
    };
    let obstacle = match plan.unprovable_column() {
        _ if wanted == Algorithm::Localdiff => None,
        Some(column) => Some(format!("`{}` cannot be compared in SQL", column.name())),
        None => hash.is_none().then(|| "the engines have no hash in common that gives the known digest".to_string()),
    };
    Ok(match obstacle {
        // Two files with nothing in them have no column to select.
        _ if plan.columns.is_empty() => (Algorithm::Localdiff, None),
        Some(obstacle) => (Algorithm::Localdiff, Some(format!("both sides were read whole, because {obstacle}"))),
        None => (wanted, None),
    })
}

impl<'a> Found<'a> {
    pub fn new(job: &Job<'a>, algorithm: Algorithm, residue: Residue<'a>, totals: Both<u64>) -> Result<Self> {
        let (counts, converted) = (Counts::of(job.plan, &residue)?, residue.converted);
        let found = Self {
            algorithm,
            repeated_keys: residue.repeated_keys,
            residue,
            counts,
            totals,
            is_unique: false,
            rates: None,
            settling: None,
            notes: Vec::new(),
            accepted_in_place: 0,
            adjustments: Vec::new(),
            sums: None,
            earlier_watermarks: Vec::new(),
        };
        Ok(found.and_accepted(converted))
    }

    pub fn with_census(
        job: &Job<'a>,
        algorithm: Algorithm,
        residue: Residue<'a>,
        census: Both<Census>,
    ) -> Result<Self> {
        let found = Self::new(job, algorithm, residue, census.map(|census| census.rows))?;
        // Keys that SQL cannot fully normalize may turn out to be repeated only when their rows come back.
        Ok(Self {
            repeated_keys: Both::from_fn(|side| census[side].repeated_keys.max(found.repeated_keys[side])),
            is_unique: census.all(Census::is_unique),
            ..found
        })
    }

    pub fn and_accepted(mut self, rows: u64) -> Self {
        self.counts.accepted += rows;
        Self { accepted_in_place: self.accepted_in_place + rows, ..self }
    }

    /// The same finding, judged again from other rows.
    pub fn with_rows(self, job: &Job<'a>, sorters: Both<Sorter>) -> Result<Self> {
        let Self { residue, counts, accepted_in_place, .. } =
            Self::new(job, self.algorithm, job.residue(sorters)?, self.totals)?.and_accepted(self.accepted_in_place);
        Ok(Self { residue, counts, accepted_in_place, is_unique: false, ..self })
    }

    /// How many differing rows one that came back stands for.
    pub fn weight(&self, row: &RowDiff) -> u64 {
        let Some(rates) = &self.rates else { return 1 };
        row.lone_side().map_or_else(
            || row.changed.iter().map(|&column| rates.columns[column]).min().unwrap_or(1),
            |side| rates.unmatched[side],
        )
    }
}

pub fn find<'a>(
    job: &Job<'a>,
    sessions: &mut Sessions,
    sql: Statements<'a>,
    algorithm: Algorithm,
    census: Option<Both<Census>>,
) -> Result<Found<'a>> {
    if let Some(path) = &job.spec.recheck {
        return settle::recheck(job, sessions, sql, path);
    }
    if algorithm == Algorithm::Localdiff {
        return read_whole(job, sessions, sql);
    }
    let census = census.map_or_else(|| census::take(sessions, sql), Ok)?;
    if algorithm == Algorithm::Hashdiff {
        return bisect(job, sessions, sql, census);
    }
    job.progress.phase("Joining");
    let joined = join::run(job, sessions.of(Side::Source), sql, census)?;
    let mut found = Found::with_census(job, algorithm, job.residue(joined.sorters)?, census)?;
    if let Some((counts, rates)) = joined.sampled {
        (found.counts, found.rates) = (counts, Some(rates));
    }
    Ok(found.and_accepted(joined.accepted))
}

fn read_whole<'a>(job: &Job<'a>, sessions: &mut Sessions, sql: Statements<'a>) -> Result<Found<'a>> {
    job.progress.phase("Reading both sides");
    let mut sorters = job.sorters();
    if !job.plan.columns.is_empty() {
        local::run(sessions, sql, &mut sorters)?;
    }
    let (totals, sums) = (sorters.as_ref().map(|sorter| sorter.count), Totals::of_rows(job, &mut sorters)?);
    Ok(Found { sums: Some(sums), ..Found::new(job, Algorithm::Localdiff, job.residue(sorters)?, totals)? })
}

fn bisect<'a>(job: &Job<'a>, sessions: &mut Sessions, sql: Statements<'a>, census: Both<Census>) -> Result<Found<'a>> {
    let mut bisection = Bisection::new(job, sessions, sql);
    let obstacle = match bisection.run(census.map(|census| census.rows)) {
        Ok(true) => None,
        Ok(false) => Some("most rows differ, or are spelled differently"),
        Err(error) if error.kind == Kind::Unhashable && job.spec.algorithm != Algorithm::Hashdiff => {
            Some("a row is too large for the server to hash")
        }
        Err(error) => return Err(error),
    };
    let Bisection { sorters, fetched_by_rule, .. } = bisection;
    if let Some(obstacle) = obstacle {
        drop(sorters);
        let algorithm =
            if job.spec.algorithm == Algorithm::Hashdiff { Algorithm::Hashdiff } else { Algorithm::Localdiff };
        return Ok(Found {
            algorithm,
            notes: vec![format!("both sides were read whole, because {obstacle}")],
            ..read_whole(job, sessions, sql)?
        });
    }
    let changed_by_rule =
        sql.count_changed_by_rule().map_or(Ok(0), |statement| sessions.of(Side::Source).count(&statement?))?;
    // Those that did not come back matched the target as the rule said they would.
    let accepted = changed_by_rule.saturating_sub(fetched_by_rule);
    Ok(Found::with_census(job, Algorithm::Hashdiff, job.residue(sorters)?, census)?.and_accepted(accepted))
}
