//! The stage `explain`: sorting the differing rows into clusters, each with one cause.

use std::time::Instant;

use super::attempt::Attempt;
use super::links;
use crate::compare::{Comparison, Job, RowCounts};
use crate::db::Sessions;
use crate::evidence::{EvidenceQueries, find_missed_rows, find_renumbering, find_stale_links};
use crate::explain::{Cluster, ExplainInput, Explanation, Link, Renumbering, Slot, explain};
use crate::files::SkippedFiles;
use crate::report::Relations;
use crate::spec::ExitPolicy;
use crate::util::error::{Error, Result};
use crate::util::phrase::counted;
use crate::util::side::Both;

pub struct Explained<'a> {
    pub rows: RowCounts,
    pub explanation: Explanation<'a>,
    /// Warnings about how the causes were checked.
    pub warnings: Vec<String>,
    pub relations: Relations,
}

impl Attempt<'_> {
    pub fn explain<'a>(
        &self,
        job: &Job<'a>,
        sessions: &mut Sessions,
        found: &Comparison,
        links: &[Link],
    ) -> Result<Explained<'a>> {
        let (plan, rows) = (job.plan, found.row_counts()?);
        require_rows(&self.spec.exit_policy, &rows)?;
        self.progress.phase("Explaining");
        let started = Instant::now();
        let input = ExplainInput {
            plan,
            differences: &found.unequal,
            weight: &|row| found.weight(row),
            totals: Both::new(rows.source, rows.target)
                .map(|rows| rows - self.files.skipped().map_or(0, |own| own.rows)),
            has_unread_rows: self.files.skipped().is_some_and(|skipped| skipped.rows > 0),
            waived: found.counts.waived,
            budget: job.budget(),
            links,
            keeps_new_ids: self.spec.equality.is_one_of_many,
            counted: found.pushed.as_ref().map_or(&[], |pushed| &pushed.counted),
            stop: job.stop,
        };
        // A recheck reads only the rows that differed before, so it cannot use the other rows as evidence.
        let (mut explanation, warnings) = if self.spec.scope.recheck.is_some() {
            (explain(plan, &input, None)?, Vec::new())
        } else {
            self.explain_with_evidence(job, sessions, found, &input)?
        };
        let relations = self.relations(job, sessions, found, &mut explanation)?;
        self.progress.meter.milliseconds_explaining.add(started.elapsed().as_millis() as u64);
        Ok(Explained { rows, explanation, warnings, relations })
    }

    fn explain_with_evidence<'a>(
        &self,
        job: &Job<'a>,
        sessions: &mut Sessions,
        found: &Comparison,
        input: &ExplainInput,
    ) -> Result<(Explanation<'a>, Vec<String>)> {
        let plan = self.files.over_whole_frames(job.plan);
        let mut queries = EvidenceQueries::new(sessions, &plan, job.hash, found.sparsest_rate());
        queries.files = Some(self.files);
        queries.fit_samples_to(&found.unequal)?;
        let mut explanation = explain(job.plan, input, Some(&mut queries))?;
        let mut warnings: Vec<String> = queries.notes().collect();
        if let Some(skipped) = self.files.skipped() {
            explanation.clusters.iter_mut().for_each(Cluster::limit_to_files_read);
            warnings.extend((!explanation.clusters.is_empty()).then(|| skipped_warning(skipped)));
            return Ok((explanation, warnings));
        }
        // A second comparison would not find the rekeyed rows, so with them the conversions keep their first counts.
        if explanation.rekeyed_and_changed == 0 {
            find_missed_rows(job, sessions, self.files, &mut explanation.clusters)?;
        }
        if !explanation.clusters.iter().any(|cluster| cluster.slot == Slot::Rekeyed) {
            find_stale_links(job, sessions, self.files, found, &mut explanation.clusters)?;
        }
        Ok((explanation, warnings))
    }

    /// In a run of many tables, what the others need to know of this one.
    fn relations(
        &self,
        job: &Job,
        sessions: &mut Sessions,
        found: &Comparison,
        explanation: &mut Explanation,
    ) -> Result<Relations> {
        if !self.spec.equality.is_one_of_many {
            return Ok(Relations::default());
        }
        let renumbering = if explanation.new_ids.is_empty() {
            find_renumbering(job, sessions, self.files, found)?
        } else {
            Some(Renumbering {
                column: job.plan.columns[0].name().to_string(),
                new_ids: std::mem::take(&mut explanation.new_ids),
            })
        };
        let names = self.spec.settings.table_names.as_deref().unwrap_or_default();
        Ok(links::relations(job.plan, names, &found.counts.by_column, renumbering))
    }
}

fn skipped_warning(SkippedFiles { files, rows }: SkippedFiles) -> String {
    format!(
        "both versions have {} in {}, which were counted but not read, so the key and the causes were tried only on the other rows; \
         --algorithm joindiff reads them all",
        counted(rows, "row"),
        counted(files, "shared data file"),
    )
}

/// Fails if neither side has as many rows as `--min-rows` asks for.
pub fn require_rows(policy: &ExitPolicy, rows: &RowCounts) -> Result<()> {
    let compared = rows.source.max(rows.target);
    if compared < policy.min_rows {
        return Err(Error::new(format!(
            "only {} compared, and --min-rows asks for {}",
            counted(compared, "row"),
            policy.min_rows
        ))
        .hint("check the filters, and that both sides are loaded"));
    }
    Ok(())
}
