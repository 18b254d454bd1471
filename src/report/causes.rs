//! A run's differences as one list that people work through: causes, columns of one side, and tables of one side.

use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64;

use super::batch::{Batch, Entry, EntryResult};
use super::notes::root_causes;
use super::rules::{change_entry, entry_text, lone_table_entry};
use super::{Cluster, Report, Status, basis};
use crate::spec::Accepted;

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct ListedCause {
    /// With `table`, this is the same in every run that finds the cause.
    pub id: String,
    /// It is given in a run of many tables.
    pub table: Option<String>,
    pub label: String,
    /// 0 is the most urgent.
    urgency: u8,
    pub columns: Vec<String>,
    pub summary: String,
    #[serde(rename = "where")]
    condition: Option<String>,
    /// It is `None` for a difference that is not one of rows.
    pub rows: Option<u64>,
    estimated: bool,
    loses_data: bool,
    /// A repair of the cause deletes rows.
    needs_delete: bool,
    /// What accepting the cause adds to the rules file, or `None` if it cannot be accepted.
    rules: Option<String>,
    #[serde(skip)]
    pub entries: Vec<Accepted>,
    /// The ids that the cause's rows have.
    #[serde(skip)]
    pub clusters: Vec<String>,
    /// It stands for a table that could not be compared.
    #[serde(skip)]
    pub is_failure: bool,
}

impl ListedCause {
    pub fn is(&self, table: Option<&str>, id: &str) -> bool {
        self.id == id && self.table.as_deref() == table
    }

    /// Whether another run found this same cause. An id leaves the condition out, and so does not settle that.
    pub fn is_same_as(&self, other: &Self) -> bool {
        let has_same_id = self.id == other.id && self.condition == other.condition;
        self.table == other.table && (has_same_id || self.summary == other.summary)
    }

    pub fn is_accepted_by(&self, accepted: &Self) -> bool {
        self.rules.is_some() && self.rules == accepted.rules
    }

    fn other(label: &str, summary: String, entry: Option<Accepted>) -> Self {
        // The reason for a failure may differ in each run.
        let id = format!("{:08x}", xxh3_64(if entry.is_some() { &summary } else { label }.as_bytes()) >> 32);
        Self { id, label: label.into(), summary, entries: Vec::from_iter(entry), ..Self::default() }
    }

    fn in_table(mut self, table: Option<&str>) -> Self {
        for entry in &mut self.entries {
            (entry.table, entry.reason) = (table.map(glob::Pattern::escape), None);
        }
        let rules =
            (!self.entries.is_empty()).then(|| self.entries.iter().map(entry_text).collect::<Vec<_>>().join("\n"));
        Self { table: table.map(str::to_string), rules, ..self }
    }
}

impl Batch {
    pub fn listed_causes(&self, is_single: bool) -> Vec<ListedCause> {
        let of_entry = |entry: &Entry| {
            let table = (!is_single).then_some(entry.name.as_str());
            entry.listed_causes().into_iter().map(|cause| cause.in_table(table)).collect::<Vec<_>>()
        };
        self.comparisons.iter().flat_map(of_entry).collect()
    }

    /// Whether a cause that is not listed is known not to be there. A sample or a profile cannot tell.
    pub fn lists_all_causes(&self) -> bool {
        self.comparisons.iter().filter_map(Entry::report).all(|report| !report.rows.estimated)
    }

    /// What a reader must know besides the causes: what the verdicts rest on, and their warnings.
    pub fn remarks(&self, is_single: bool) -> Vec<String> {
        let of_entry = |entry: &Entry| {
            let place = if is_single { String::new() } else { format!("{}: ", entry.name) };
            let notes = entry.report().map(basis::notes).unwrap_or_default().into_iter();
            let warnings = entry.report().map(|report| report.warnings.clone()).unwrap_or_default();
            let all = notes.map(|(heading, text)| format!("{heading}: {text}")).chain(warnings);
            all.map(move |text| format!("{place}{text}"))
        };
        self.comparisons.iter().flat_map(of_entry).collect()
    }
}

impl Entry {
    fn listed_causes(&self) -> Vec<ListedCause> {
        match &self.result {
            EntryResult::Done(report) => report.listed_causes(),
            EntryResult::Failed { reason } => {
                vec![ListedCause { is_failure: true, ..ListedCause::other("Failed", reason.clone(), None) }]
            }
            EntryResult::Unmatched { reason, side } => {
                vec![ListedCause::other(
                    "Schema",
                    format!("the table is {reason}"),
                    Some(lone_table_entry(&self.name, *side)),
                )]
            }
            EntryResult::Skipped { .. } => Vec::new(),
        }
    }
}

impl Report {
    fn listed_causes(&self) -> Vec<ListedCause> {
        let clusters = root_causes(self).into_iter().flat_map(|(root, beneath)| [vec![root], beneath].concat());
        let changes = self.schema.iter().filter(|change| change.is_difference(self.compared.strict_schema));
        let changes =
            changes.map(|change| ListedCause::other("Schema", change.summary.clone(), Some(change_entry(change))));
        clusters.map(|cluster| self.listed_cause(cluster)).chain(changes).collect()
    }

    fn listed_cause(&self, cluster: &Cluster) -> ListedCause {
        let parts = self.clusters_named(std::slice::from_ref(&cluster.id)).unwrap_or_default();
        // A rule whose literals were withheld is no longer the rule that was found.
        let entries = if self.values_withheld { Vec::new() } else { self.entries_for(&parts).unwrap_or_default() };
        ListedCause {
            id: cluster.id.clone(),
            label: cluster.label_word(),
            urgency: cluster.labels.first().map_or(0, |label| label.urgency()),
            columns: cluster.columns.clone(),
            summary: cluster.summary.clone(),
            condition: cluster.condition.clone(),
            rows: Some(cluster.rows),
            estimated: cluster.estimated,
            loses_data: cluster.loses_data,
            needs_delete: matches!(cluster.status, Status::Added | Status::Rekeyed),
            entries,
            clusters: parts.iter().map(|&position| self.clusters[position].id.clone()).collect(),
            ..ListedCause::default()
        }
    }
}

impl Cluster {
    /// The first label, as pages show it.
    pub(super) fn label_word(&self) -> String {
        match self.labels.first().map(|label| format!("{label:?}")) {
            Some(word) if word != "Other" => word,
            _ => "Unexplained".into(),
        }
    }
}
