//! The stage `compare`: finding the differing rows, and taking the aggregates that go with them.

use super::attempt::Attempt;
use super::plan::Planned;
use crate::compare::cascade::ProvenEqual;
use crate::compare::{Comparison, ControlTotals, DiffAlgorithm, Job, WithSharedRecords, implementation, key_counts};
use crate::db::{CheckpointStore, Sessions};
use crate::profile::Distribution;
use crate::scope::incremental::Increment;
use crate::scope::{InUnits, Recheck, settle};
use crate::spec::Algorithm;
use crate::sql::Statements;
use crate::util::error::Result;
use crate::util::side::Side;

pub struct Compared<'a> {
    pub found: Comparison<'a>,
    pub totals: ControlTotals,
    /// The columns' distributions.
    /// It is empty if none were asked for, or if they must wait until the waived rows are known.
    pub distributions: Vec<Distribution>,
}

impl Attempt<'_> {
    pub fn compare<'a>(
        &self,
        job: &Job<'a>,
        sessions: &mut Sessions,
        planned: &Planned,
        checkpoints: &CheckpointStore,
    ) -> Result<Compared<'a>> {
        let scope = &self.spec.scope;
        let distributions = self.distributions(job, sessions, checkpoints)?;
        let (mut totals, mut key_counts) = (ControlTotals::new(job), planned.key_counts);
        // Where the algorithm will count the rows anyway, the same statement takes the sums.
        let will_count = planned.algorithm != Algorithm::Localdiff && scope.recheck.is_none();
        if key_counts.is_none() && will_count && self.files.shared.is_none() {
            key_counts = Some(key_counts::take_with_totals(job, sessions, job.sql(), &mut totals)?);
        }
        let mut found = self.algorithm(planned, checkpoints).run(job, sessions, key_counts)?;
        let mut totals = found.sums.take().unwrap_or(totals);
        self.complete_totals(job, sessions, &found, &mut totals)?;
        if let Some(increment) = &planned.increment {
            found = increment.complete(job, sessions, found)?;
        }
        if let Some(wait) = scope.settle {
            found = settle(job, sessions, planned.increment.as_ref(), found, wait)?;
        }
        Ok(Compared { found, totals, distributions })
    }

    fn algorithm<'b>(&'b self, planned: &'b Planned, checkpoints: &'b CheckpointStore) -> Box<dyn DiffAlgorithm + 'b> {
        if planned.is_proven_equal {
            return Box::new(ProvenEqual(planned.algorithm));
        }
        if let Some(path) = &self.spec.scope.recheck {
            return Box::new(Recheck(path));
        }
        if let Some(rows_left_out) = self.files.rows_left_out() {
            return Box::new(WithSharedRecords { rows_left_out, rest: implementation(planned.algorithm) });
        }
        Box::new(InUnits {
            algorithm: planned.algorithm,
            sides: &self.spec.sides,
            privacy: self.spec.privacy,
            partitions: planned.partitions.as_ref(),
            checkpoints,
            watermark: planned.increment.as_ref().and_then(Increment::next),
        })
    }

    fn distributions(
        &self,
        job: &Job,
        sessions: &mut Sessions,
        checkpoints: &CheckpointStore,
    ) -> Result<Vec<Distribution>> {
        if !self.takes_profile(job.hash) || job.plan.has_waivers() {
            return Ok(Vec::new());
        }
        // The profile is saved in the checkpoint only when the units are: for a large table, or under `--partition`.
        let min_saved_rows = self.spec.scope.partition.is_none().then_some(job.strategy.unit_rows);
        self.profiler(job.hash).load_or_take(sessions, job.plan, checkpoints, min_saved_rows)
    }

    /// Queries the control totals that are still unknown and cannot be derived, while the first snapshot is still open.
    fn complete_totals(
        &self,
        job: &Job,
        sessions: &mut Sessions,
        found: &Comparison,
        totals: &mut ControlTotals,
    ) -> Result<()> {
        for side in Side::BOTH {
            let columns = totals.columns_to_sum(job, side, Some(found));
            if !columns.is_empty() {
                let plan = self.files.with_shared_rows(sessions, job.plan.clone(), (side, &columns), None)?;
                totals.query(sessions.of(side), Statements::new(&plan, job.hash), side, &columns)?;
            }
        }
        Ok(())
    }
}
