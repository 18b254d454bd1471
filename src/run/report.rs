//! The stage `report`: putting what was found into the report.

use super::attempt::Attempt;
use super::compare::Compared;
use super::connect::Connected;
use super::explain::{Explained, require_rows};
use super::plan::Planned;
use super::scope::Scoped;
use crate::compare::{Comparison, Job};
use crate::db::{Sessions, check_sequences};
use crate::plan::Plan;
use crate::profile::{Distribution, least_counts};
use crate::report::{Outcome, Report};
use crate::rows::SMALL_TABLE_ROWS;
use crate::scope::Partitions;
use crate::spec::{Algorithm, FailOn};
use crate::util::error::Result;
use crate::util::side::{Both, Side};

/// About how many rows a sampled profile has. This many show the shape of a histogram of ten bins.
const DRAWN_ROWS: u64 = 1_000;

impl Attempt<'_> {
    /// Starts the report with the counts, the causes and the changes to the schema.
    pub fn report(&self, sessions: &Sessions, planned: &Planned, found: &Comparison, explained: &Explained) -> Report {
        let is_cascade = self.spec.strategy.algorithm == Algorithm::Cascade;
        let mut report = Report::new(&Outcome {
            spec: self.spec,
            plan: &planned.plan,
            algorithm: if is_cascade { Algorithm::Cascade } else { found.algorithm },
            rows: explained.rows,
            changed_by_column: &found.counts.by_column,
            repeated_keys: found.repeated_keys,
            settling: found.settling,
            notes: &[&planned.warnings, &found.notes, &explained.warnings].map(Vec::as_slice).concat(),
            explanation: Some(&explained.explanation),
            consistency: sessions.consistency(),
        });
        report.relations = explained.relations.clone();
        report.set_versions(self.files.versions());
        report
    }

    /// Adds the parts that take more work, and so wait until the key is certain. Returns the rows, for the sinks.
    pub fn complete_report<'a>(
        &self,
        job: &Job,
        sessions: &mut Sessions,
        planned: &Planned,
        compared: Compared<'a>,
        report: &mut Report,
    ) -> Result<Comparison<'a>> {
        let (plan, Compared { found, totals, mut distributions }) = (job.plan, compared);
        let can_sample = job.hash.is_some() && self.files.skipped().is_none();
        let draws_sample = self.spec.outputs.sampled_distributions && !self.spec.wants_profile() && can_sample;
        if draws_sample || (plan.has_waivers() && self.takes_profile(job.hash)) {
            match self.late_distributions(job, sessions, &found, draws_sample)? {
                Some(all) => distributions = all,
                None => report
                    .warnings
                    .push("there are no distributions, since no filter leaves just the waived rows out".to_string()),
            }
        }
        report.add_distributions(distributions);
        let totals = totals.finish(job, &found, &mut report.warnings)?;
        report.add_totals(totals);
        let breakdown = |partitions: &Partitions| partitions.breakdown(self.spec.privacy, plan, &found);
        report.partitions = planned.partitions.as_ref().map(breakdown).transpose()?;
        report.over_time = planned.periods.as_ref().map(breakdown).transpose()?;
        if let Some(sample) = planned.sample {
            report.add_sample(sample.sampling, sample.population, plan.has_waivers());
        }
        self.add_sequences(sessions, plan, report)?;
        Ok(found)
    }

    /// The distributions that wait for the comparison: those that leave out its waived rows, or are of a sample if it
    /// found the sides to be large.
    fn late_distributions(
        &self,
        job: &Job,
        sessions: &mut Sessions,
        found: &Comparison,
        may_sample: bool,
    ) -> Result<Option<Vec<Distribution>>> {
        let (profiler, rows) = (self.profiler(job.hash), found.totals.source.max(found.totals.target));
        let is_whole = self.files.shared.as_ref().map_or(rows < 3 * SMALL_TABLE_ROWS, |shared| shared.is_sample_whole);
        let rate = rows / DRAWN_ROWS;
        let of_files = self.files.sampled(job.plan);
        let plan = of_files.as_ref().unwrap_or(job.plan);
        if !may_sample || is_whole {
            let waives = plan.has_waivers();
            return if waives {
                profiler.take_unwaived(sessions, plan, found)
            } else {
                profiler.take(sessions, plan).map(Some)
            };
        }
        let mut plan = plan.clone();
        if of_files.is_none() {
            Side::BOTH.into_iter().for_each(|side| plan.inputs[side].filters.push(job.sql().one_in(side, rate)));
        }
        profiler.take_sampled(sessions, &plan, found).map(Some)
    }

    /// Makes the whole report of `--algorithm profile`. Its counts of differing rows are lower bounds.
    pub fn profile_report(&self, connected: &mut Connected, scoped: &Scoped) -> Result<Report> {
        let distributions = self.profiler(connected.hash).take(&mut connected.sessions, &scoped.plan)?;
        let rows = least_counts(&distributions);
        require_rows(&self.spec.exit_policy, &rows)?;
        let mut report = Report::new(&Outcome {
            spec: self.spec,
            plan: &scoped.plan,
            algorithm: Algorithm::Profile,
            rows,
            changed_by_column: &distributions.iter().map(Distribution::least_changed).collect::<Vec<_>>(),
            repeated_keys: Both::default(),
            settling: None,
            notes: &scoped.warnings,
            explanation: None,
            consistency: connected.sessions.consistency(),
        });
        report.add_distributions(distributions);
        self.add_sequences(&mut connected.sessions, &scoped.plan, &mut report)?;
        Ok(report)
    }

    fn add_sequences(&self, sessions: &mut Sessions, plan: &Plan, report: &mut Report) -> Result<()> {
        let sequences = check_sequences(sessions.of(Side::Target), plan, self.spec.privacy)?;
        report.add_changes(sequences.behind, &self.spec.equality.accepted);
        // Read-only users can rarely read sequences, so the warning is given only if the user asked for this check.
        if self.spec.exit_policy.fail_on.contains(&FailOn::LostConstraints) {
            for name in sequences.unreadable {
                report.warnings.push(format!("the sequence {name} was not checked, since this user cannot read it"));
            }
        }
        Ok(())
    }
}
