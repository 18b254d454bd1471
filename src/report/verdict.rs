//! Completes a report, and works out its verdict and the exit status.

use std::time::Duration;

use super::basis::Basis;
use super::estimate::Estimate;
use super::{Cluster, Cost, Report, Suggestion, Verdict};
use crate::profile::Distribution;
use crate::schema::Change;
use crate::spec::{Accepted, ChangeKind, FailOn, Sampling, Threshold};
use crate::util::progress::Meter;
use crate::util::side::Both;

impl Report {
    /// The counts in a few words, for a list of many comparisons.
    pub fn short_summary(&self) -> String {
        super::notes::short_summary(self)
    }

    pub fn source_rows(&self) -> u64 {
        self.rows.source
    }

    pub fn add_suggestion(&mut self, cluster: usize, suggestion: Option<Suggestion>) {
        self.clusters[cluster].suggestion = suggestion;
    }

    /// Records when the comparison started, what it cost and which statements it ran.
    pub fn finish(&mut self, started: jiff::Timestamp, elapsed: Duration, meter: &Meter) {
        if let Ok(transcript) = meter.transcript.lock() {
            self.run.statements = transcript.statements.clone();
            self.run.statements_left_out = Some(transcript.left_out).filter(|count| *count > 0);
        }
        self.run.started = format!("{started:.0}");
        self.cost = Cost {
            queries: meter.queries.get(),
            rows_fetched: meter.rows_fetched.get(),
            bytes_fetched: meter.bytes_fetched.get(),
            bytes_scanned: Some(meter.bytes_scanned.get()).filter(|bytes| *bytes > 0),
            rows_hashed: meter.rows_hashed.get(),
            rows_loaded: meter.rows_loaded.get(),
            bytes_downloaded: Some(meter.bytes_downloaded.get()).filter(|bytes| *bytes > 0),
            seconds_explaining: meter.milliseconds_explaining.get() as f64 / 1000.0,
            seconds: elapsed.as_millis() as f64 / 1000.0,
        };
    }

    /// Whether this report makes the exit status 1.
    pub fn fails(&self, fail_on: &[FailOn], fail_above: Option<&Threshold>) -> bool {
        let rows =
            self.sample.as_ref().map_or(Both::new(self.rows.source, self.rows.target), |sample| sample.population);
        let is_too_many =
            |differing: u64| !fail_above.unwrap_or(&Threshold::Rows(0)).allows(differing, rows.source.max(rows.target));
        let scaled = |differing: u64| self.sample.as_ref().map_or(differing, |sample| sample.scaled(differing));
        let differing = self.differing_in_all();
        let in_unexplained_clusters: u64 =
            self.clusters.iter().filter(|cluster| cluster.is_unexplained()).map(|cluster| cluster.rows).sum();
        let unexplained =
            if self.clusters.is_empty() { differing } else { scaled(in_unexplained_clusters).min(differing) };
        let lost = self.lost_rows.map_or(differing, |rows| scaled(rows).min(differing));
        let has_lost_column = self.schema.iter().any(|change| change.change == ChangeKind::Dropped && !change.accepted);
        fail_on.iter().any(|cause| match cause {
            FailOn::LostData => is_too_many(lost) || has_lost_column,
            FailOn::LostConstraints => self.schema.iter().any(Change::loses_constraint),
            FailOn::Rows => is_too_many(differing),
            FailOn::Unexplained => is_too_many(unexplained),
            FailOn::Schema => self.has_schema_difference(),
            FailOn::Inconclusive => self.verdict == Verdict::Inconclusive,
        })
    }

    /// Turns a verdict of same into inconclusive. It is for a caller that has its own reason to doubt that the right
    /// rows were compared.
    pub fn mark_inconclusive(&mut self) {
        self.verdict = self.verdict.max(Verdict::Inconclusive);
    }

    pub fn has_rule_for(&self, column: &str) -> bool {
        self.compared.rules.iter().any(|entry| entry.column.as_deref() == Some(column))
    }

    /// Returns the report's JSON without its sample rows, or `None` if it has no samples to remove.
    pub fn without_samples(&self) -> Option<serde_json::Value> {
        if self.clusters.iter().all(|cluster| cluster.samples.is_empty()) {
            return None;
        }
        let mut json = serde_json::json!(self);
        for cluster in json["clusters"].as_array_mut()? {
            for pointer in ["/samples", "/conversion/samples"] {
                if let Some(samples) = cluster.pointer_mut(pointer) {
                    *samples = serde_json::json!([]);
                }
            }
        }
        Some(json)
    }

    /// The number of differing rows. If only a sample was compared, this is the estimate for all the rows.
    fn differing_in_all(&self) -> u64 {
        self.sample.as_ref().map_or(self.rows.differing(), |sample| sample.differing.likely)
    }

    fn has_schema_difference(&self) -> bool {
        self.schema.iter().any(|change| change.is_difference(self.compared.strict_schema))
    }

    /// Sets the verdict and its qualifier from what the report holds so far.
    pub(super) fn judge(&mut self) {
        let differing = self.differing_in_all();
        self.verdict = if differing > 0 || self.has_schema_difference() {
            Verdict::Different
        } else if self.rows.estimated || self.settling.is_some_and(|settling| settling.changing > 0) {
            Verdict::Inconclusive
        } else {
            Verdict::Same
        };
        self.qualifier = Basis::of(self).qualifier();
    }

    pub fn add_distributions(&mut self, distributions: Vec<Distribution>) {
        for cluster in &mut self.clusters {
            let own = distributions.iter().filter(|distribution| cluster.columns.contains(&distribution.column.source));
            cluster.context = own.flat_map(|distribution| distribution.findings.clone()).collect();
        }
        self.distributions = distributions;
    }

    /// Records that only a sample was compared. With `has_waivers`, sides of unequal size may still be the same.
    pub fn add_sample(&mut self, sampling: Sampling, population: Both<u64>, has_waivers: bool) {
        self.sample = Some(Estimate::new(sampling, population, &self.rows, has_waivers));
        self.rows.estimated = true;
        self.judge();
    }

    /// Adds changes of the schema. An entry of `accepted` is listed among the report's rules only if it accepts one of
    /// them.
    pub fn add_changes(&mut self, changes: Vec<Change>, accepted: &[Accepted]) {
        for change in changes {
            let entry = accepted.iter().find(|entry| change.is_accepted_by(entry));
            if let Some(entry) = entry
                && !self.compared.rules.contains(entry)
            {
                self.compared.rules.push(entry.clone());
            }
            self.schema.push(Change { accepted: entry.is_some(), ..change });
        }
        self.schema.sort_by_key(|change| (change.impact, change.change));
        self.judge();
    }

    /// Whether most rows differ, and many of them by no rule, as they would if the key paired the wrong rows.
    pub fn casts_doubt_on_key(&self) -> bool {
        let rows = self.rows.source.min(self.rows.target);
        let is_doubtful = |cluster: &Cluster| cluster.rule.is_none() && cluster.rows * 4 > rows;
        !self.key.is_empty() && self.rows.unchanged * 2 < rows && self.clusters.iter().any(is_doubtful)
    }
}
