//! One comparison in a run of many.

use crate::report::{EntryResult, Lineage};
use crate::schema::Change;
use crate::spec::Spec;
use crate::util::error::{Error, Result};
use crate::util::secrets::without_secrets;

pub struct Task {
    pub name: String,
    pub work: Work,
    /// If the source's table does not exist, the task is unmatched for this reason rather than failed.
    pub if_no_source: Option<String>,
    /// The schema change to report, if the two tables have different names.
    pub rename: Option<Change>,
    /// Whether the target is known to be built from the code that is under review.
    pub freshness: Freshness,
    /// Where the table stands in its dbt project, if it is in one.
    pub lineage: Option<Lineage>,
}

pub enum Work {
    Compare(Box<Spec>),
    /// The result is known without comparing, as for a table that is skipped.
    Known(EntryResult),
}

impl Task {
    pub fn compare(name: String, spec: Result<Spec>) -> Self {
        let work = spec.map_or_else(|error| Work::Known(failed(&error)), |spec| Work::Compare(Box::new(spec)));
        Self::new(name, work)
    }

    pub fn known(name: String, result: EntryResult) -> Self {
        Self::new(name, Work::Known(result))
    }

    fn new(name: String, work: Work) -> Self {
        Self { name, work, if_no_source: None, rename: None, freshness: Freshness::Fresh, lineage: None }
    }

    /// Fails if the task is already known to have failed, as when its settings are invalid.
    pub fn require_valid(&self) -> Result<()> {
        match &self.work {
            Work::Known(EntryResult::Failed { reason }) => Err(Error::new(reason).within(&self.name)),
            _ => Ok(()),
        }
    }

    pub fn spec_mut(&mut self) -> Option<&mut Spec> {
        if let Work::Compare(spec) = &mut self.work { Some(spec) } else { None }
    }

    pub fn named_spec(&self) -> Option<(&str, &Spec)> {
        if let Work::Compare(spec) = &self.work { Some((&self.name, spec)) } else { None }
    }
}

pub fn failed(error: &Error) -> EntryResult {
    EntryResult::Failed { reason: without_secrets(&error.to_string()) }
}

/// Whether a table was built from the code that is under review.
/// The variants are ordered from best to worst, and each but `Fresh` holds its reason.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum Freshness {
    Fresh,
    /// There is no record of any build, as when only the manifest was copied here.
    Unknown(String),
    /// The records suggest that the table is old.
    Doubtful(String),
    /// The records show that the table is old.
    Stale(String),
}
