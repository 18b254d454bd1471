//! The report of a run of several comparisons.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::basis::Basis;
use super::{Commands, Report, VERSION, Verdict};
use crate::util::phrase::counted;
use crate::util::side::Side;

#[derive(Serialize, Deserialize)]
pub struct Batch {
    version: u32,
    pub verdict: Verdict,
    /// What the verdict rests on, in all the comparisons together.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub qualifier: Option<String>,
    pub(super) comparisons: Vec<Entry>,
}

#[derive(Serialize, Deserialize)]
pub struct Entry {
    pub name: String,
    #[serde(flatten)]
    pub result: EntryResult,
    /// This comparison makes the exit status 1.
    #[serde(skip)]
    pub is_failure: bool,
    /// Its target is a table, and nothing else stands in the way of a repair.
    #[serde(skip)]
    pub can_be_repaired: bool,
    /// The commands that go on from the comparison, where they are known.
    #[serde(skip)]
    pub(super) commands: Commands,
    /// For a dbt model, whether it was edited.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) edited: Option<bool>,
    /// For a dbt model that differs although it was not edited, the differing models that it is built from.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(super) inherits_from: Vec<String>,
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(tag = "status", rename_all = "snake_case")]
pub enum EntryResult {
    Done(Arc<Report>),
    Failed {
        reason: String,
    },
    /// The comparison was left out on purpose.
    Skipped {
        reason: String,
        /// Only one side has the table, and a rule accepts that.
        #[serde(default, skip_serializing_if = "std::ops::Not::not")]
        accepted: bool,
    },
    /// Only one side has the table.
    Unmatched {
        reason: String,
        #[serde(rename = "only_in")]
        side: Side,
    },
}

impl EntryResult {
    pub fn skipped(reason: impl Into<String>) -> Self {
        Self::Skipped { reason: reason.into(), accepted: false }
    }
}

impl Entry {
    pub fn new(name: String, result: EntryResult, is_failure: bool) -> Self {
        Self {
            name,
            result,
            is_failure,
            can_be_repaired: false,
            commands: Commands::default(),
            edited: None,
            inherits_from: Vec::new(),
        }
    }
    pub fn report(&self) -> Option<&Report> {
        if let EntryResult::Done(report) = &self.result { Some(report) } else { None }
    }

    /// The comparison's verdict, or its status if it has no report.
    pub fn status_word(&self) -> &'static str {
        match &self.result {
            EntryResult::Done(report) => report.verdict.word(),
            EntryResult::Failed { .. } => "failed",
            EntryResult::Skipped { .. } => "skipped",
            EntryResult::Unmatched { .. } => "unmatched",
        }
    }

    /// A sort key for how soon a person should look at the comparison. The most urgent is 0.
    pub(super) fn urgency(&self) -> Option<usize> {
        ["failed", "different", "unmatched", "inconclusive", "skipped", "same"]
            .iter()
            .position(|word| *word == self.status_word())
    }

    /// The comparison's counts in a few words, or the reason why it has none.
    pub fn short_summary(&self) -> String {
        match &self.result {
            EntryResult::Done(report) => match self.lineage_words() {
                Some(words) => format!("{} ({words})", report.short_summary()),
                None => report.short_summary(),
            },
            EntryResult::Failed { reason }
            | EntryResult::Skipped { reason, .. }
            | EntryResult::Unmatched { reason, .. } => reason.clone(),
        }
    }

    /// Whether the comparison's report says anything that its short summary does not.
    pub(super) fn has_details(&self) -> bool {
        let has_notes = |report| !super::notes::notes(report).is_empty() || !super::basis::notes(report).is_empty();
        self.report().is_some_and(|report| report.verdict != Verdict::Same || has_notes(report))
    }
}

impl Batch {
    /// The verdict is the worst among the comparisons. A table that only one side has counts as different, and a
    /// comparison that failed counts as inconclusive.
    pub fn new(comparisons: Vec<Entry>) -> Self {
        let verdict_of = |entry: &Entry| match &entry.result {
            EntryResult::Done(report) => Some(report.verdict),
            EntryResult::Failed { .. } => Some(Verdict::Inconclusive),
            EntryResult::Unmatched { .. } => Some(Verdict::Different),
            EntryResult::Skipped { .. } => None,
        };
        let verdict = comparisons.iter().filter_map(verdict_of).max().unwrap_or(Verdict::Inconclusive);
        let basis_of = |entry: &Entry| match &entry.result {
            EntryResult::Done(report) => Basis::of(report),
            EntryResult::Skipped { accepted: true, .. } => Basis::of_one_rule(),
            EntryResult::Skipped { .. } => Basis::of_one_skipped_table(),
            _ => Basis::default(),
        };
        let qualifier = comparisons.iter().map(basis_of).sum::<Basis>().qualifier();
        Self { version: VERSION, verdict, qualifier, comparisons }
    }

    pub fn has_failed_comparison(&self) -> bool {
        self.comparisons.iter().any(|entry| matches!(entry.result, EntryResult::Failed { .. }))
    }

    pub fn entries(&self) -> &[Entry] {
        &self.comparisons
    }

    /// Counts the comparisons by their result, as in `3 comparisons: 2 same, 1 failed`.
    pub fn tally(&self) -> String {
        let count = |word: &str| self.comparisons.iter().filter(|entry| entry.status_word() == word).count();
        let words = ["same", "different", "inconclusive", "unmatched", "failed", "skipped"].into_iter();
        let parts: Vec<String> =
            words.filter(|word| count(word) > 0).map(|word| format!("{} {word}", count(word))).collect();
        if parts.is_empty() {
            "nothing to compare".to_string()
        } else {
            format!("{}: {}", counted(self.comparisons.len() as u64, "comparison"), parts.join(", "))
        }
    }
}
