//! Each column's distribution on both sides, from aggregates that each database computes for itself, and what moved
//! between them. It serves `--algorithm profile` and `cascade`, and `--distributions`.

pub mod bins;
mod column;
mod distribution;
mod findings;
mod scans;
mod waived;

use std::hash::BuildHasher;

use crate::compare::{Comparison, RowCounts};
use crate::db::{CheckpointStore, PieceResult, Sessions, hash_for_profile};
use crate::plan::Plan;
use crate::spec::Privacy;
use crate::sql::Statements;
use crate::util::error::Result;
use crate::util::progress::Progress;
use crate::util::side::{Both, Side};
use crate::value::Hash;

pub use distribution::{Bar, Distribution, Frequency, Statistics, rounded};

#[derive(Clone, Copy)]
pub struct Profiler<'a> {
    pub hash: Option<Hash>,
    pub privacy: Privacy,
    pub progress: &'a Progress,
}

impl Profiler<'_> {
    /// Profiles every column of the plan, in at most three scans of each side.
    pub fn take(&self, sessions: &mut Sessions, plan: &Plan) -> Result<Vec<Distribution>> {
        self.progress.phase("Profiling");
        let shows_values = self.privacy.show_values;
        let plan = &plan.without_rules().with_exact_forms()?;
        let sql = Statements { plan, hash: hash_for_profile(self.hash)? };
        let columns = || 0..plan.columns.len();
        if plan.columns.is_empty() {
            return Ok(Vec::new());
        }
        let totals = scans::totals(sessions, sql, shows_values)?;
        let totals_of = |index: usize| totals.as_ref().map(|columns| &columns[index]);
        let moments: Vec<_> = columns()
            .filter_map(|index| column::moments(index, &plan.columns[index], totals_of(index), shows_values))
            .collect();
        let dates: Vec<usize> = columns().filter(|&index| plan.columns[index].domain().is_calendar()).collect();
        let binned = scans::bins(sessions, sql, &moments, &dates)?;
        let frequent: Vec<_> = columns().filter_map(|index| column::frequent(index, totals_of(index))).collect();
        let salt = if shows_values { None } else { Some(new_salt()) };
        let counted = scans::values(sessions, sql, &frequent, salt.as_deref())?;
        let scans = |index: usize| column::Scans {
            column: &plan.columns[index],
            totals: totals_of(index),
            moments: moments.iter().find(|asked| asked.column == index),
            binned: binned.as_ref().map(|columns| &columns[index]),
            frequent: frequent.iter().find(|asked| asked.column == index),
            counted: counted.as_ref().map(|columns| &columns[index]),
            privacy: self.privacy,
        };
        Ok(columns().map(|index| scans(index).distribution()).collect())
    }

    /// Profiles a plan that has only a sample of the rows. A sample has no findings, since what it lacks may be chance.
    /// Whether a column differs is taken from the comparison of all rows.
    pub fn take_sampled(&self, sessions: &mut Sessions, plan: &Plan, found: &Comparison) -> Result<Vec<Distribution>> {
        let of_sample = |(column, changed): (Distribution, &u64)| Distribution {
            sampled: true,
            differs: *changed > 0,
            findings: Vec::new(),
            ..column
        };
        Ok(self.take(sessions, plan)?.into_iter().zip(&found.counts.by_column).map(of_sample).collect())
    }

    /// Loads the profile from the checkpoint, or else takes and saves it. If `min_saved_rows` is given, the profile is
    /// saved only if the source has more rows than that.
    pub fn load_or_take(
        &self,
        sessions: &mut Sessions,
        plan: &Plan,
        checkpoints: &CheckpointStore,
        min_saved_rows: Option<u64>,
    ) -> Result<Vec<Distribution>> {
        let mut unpartitioned = plan.clone();
        unpartitioned.carried.clear();
        let sql = Statements { plan: &unpartitioned, hash: hash_for_profile(self.hash)? };
        let piece = format!("profile of {} {}", sql.read_all(Side::Source)?, sql.read_all(Side::Target)?);
        if let Some(saved) = checkpoints.value(&piece)? {
            return Ok(saved);
        }
        let all = self.take(sessions, plan)?;
        if min_saved_rows.is_none_or(|least| all.iter().any(|column| column.source.rows > least)) {
            let result = if all.iter().any(|column| column.differs) { PieceResult::Differs } else { PieceResult::Same };
            checkpoints.save_value(&piece, result, &all)?;
        }
        Ok(all)
    }

    /// The profile without the rows that a diff found to be waived, or `None` if no filter leaves just those out.
    pub fn take_unwaived(
        &self,
        sessions: &mut Sessions,
        plan: &Plan,
        found: &Comparison,
    ) -> Result<Option<Vec<Distribution>>> {
        let filtered = waived::left_out(sessions, plan, hash_for_profile(self.hash)?, found)?;
        filtered.map(|plan| self.take(sessions, &plan)).transpose()
    }
}

/// The fewest differing rows that there can be, given these distributions.
pub fn least_counts(distributions: &[Distribution]) -> RowCounts {
    let Both { source, target } =
        distributions.first().map_or_else(Both::default, |column| column.statistics().map(|side| side.rows));
    let matched = source.min(target);
    let changed = distributions.iter().map(Distribution::least_changed).max().unwrap_or(0);
    let (removed, added) = (source - matched, target - matched);
    RowCounts {
        source,
        target,
        unchanged: matched - changed,
        changed,
        removed,
        added,
        estimated: true,
        ..RowCounts::default()
    }
}

/// Makes a random salt, so that the digests of values mean nothing outside this run.
fn new_salt() -> String {
    let random = || std::hash::RandomState::new().hash_one(0);
    format!("{:016x}{:016x}", random(), random())
}
