//! How a run's causes compare with those of the run before it.

use serde::{Deserialize, Serialize};

use crate::report::ListedCause;

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Change {
    New,
    Persisting,
    Gone,
    /// It is no longer reported, because someone accepted it.
    Accepted,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct TrackedCause {
    #[serde(flatten)]
    pub cause: ListedCause,
    pub change: Change,
    pub rows_before: Option<u64>,
}

/// How many causes changed in each way.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Changes {
    new: usize,
    persisting: usize,
    gone: usize,
    accepted: usize,
}

/// `accepted` are the causes whose rules were in force in the later run.
pub fn track(before: Vec<ListedCause>, now: &[ListedCause], accepted: &[ListedCause]) -> Vec<TrackedCause> {
    let find = |all: &[ListedCause], own: &ListedCause| all.iter().find(|other| other.is_same_as(own)).cloned();
    let mut tracked = Vec::new();
    for cause in now {
        let earlier = find(&before, cause);
        let change = if earlier.is_some() { Change::Persisting } else { Change::New };
        tracked.push(TrackedCause { cause: cause.clone(), change, rows_before: earlier.and_then(|own| own.rows) });
    }
    // Nothing is known of the causes in a table that could not be compared.
    let has_failed = |table: &Option<String>| now.iter().any(|own| own.table == *table && own.is_failure);
    for cause in before.into_iter().filter(|own| find(now, own).is_none() && !has_failed(&own.table)) {
        let change = if accepted.iter().any(|own| cause.is_accepted_by(own)) { Change::Accepted } else { Change::Gone };
        tracked.push(TrackedCause { rows_before: cause.rows, cause, change });
    }
    tracked
}

impl Changes {
    pub fn of(causes: &[TrackedCause]) -> Self {
        let count = |change: Change| causes.iter().filter(|own| own.change == change).count();
        Self {
            new: count(Change::New),
            persisting: count(Change::Persisting),
            gone: count(Change::Gone),
            accepted: count(Change::Accepted),
        }
    }
}
