//! From differing rows to clusters, each with one cause.
//!
//! The rows arrive in order of key hash and can be replayed, so "the first N" is a fair sample that does
//! not depend on how the engines sent them. Causes are fitted on such samples, and then every row is classified.

mod cause;
mod classify;
mod cluster;
mod compare;
mod condition;
mod contrast;
mod detectors;
mod edges;
mod fit;
mod gather;
mod label;
mod locate;
mod parallel;
mod patterns;
mod rekeyed;
mod rule;
mod wording;

use std::borrow::Cow;
use std::sync::Arc;

pub use classify::{Classifier, Slot};
pub use cluster::{Basis, Check, Cluster};
pub use compare::{Comparison, compare};
pub use condition::{Bound, Condition, Term};
pub use label::Label;
pub use locate::SMALL_TABLE_ROWS;
pub use rule::{Arithmetic, Ends, Rounding, Rule, Step, TimeUnit, Zoning};

use crate::error::Result;
use crate::plan::Plan;
use crate::side::{Both, Side};
use crate::value::Cells;

#[derive(Clone, Debug)]
pub struct RowDiff {
    pub key: u128,
    pub rows: Both<Option<Arc<Cells>>>,
    /// The plan's columns that differ, if both sides have the row.
    pub changed: Vec<usize>,
    /// A removed or added row that repeats another.
    pub is_copy: bool,
}

impl RowDiff {
    /// The side that alone has the row.
    pub fn lone_side(&self) -> Option<Side> {
        Side::BOTH.into_iter().find(|&side| self.rows[side.other()].is_none())
    }

    pub fn cell(&self, side: Side, column: usize) -> Option<&str> {
        self.rows[side].as_ref()?.get(column)
    }

    fn canonical(&self, plan: &Plan, side: Side, column: usize) -> Option<Cow<'_, str>> {
        plan.columns[column].canonical(side, self.cell(side, column))
    }
}

pub trait Differences {
    /// Replays the differing rows, in order of key hash.
    fn each(&self, each: &mut dyn FnMut(RowDiff) -> Result<()>) -> Result<()>;
}

/// Some of one side's rows: those under a condition whose cell a rule would change.
#[derive(Clone, Default)]
pub struct Question {
    pub condition: Condition,
    pub changed_by: Option<(usize, Rule)>,
}

pub struct SampledRow {
    pub key: u128,
    pub cells: Arc<Cells>,
    /// The canonical text that the engine computes for each rule that was asked for, where it can run it.
    pub results: Vec<Option<Option<String>>>,
}

/// What explaining may ask of the databases. `None` means that the engine could not answer.
pub trait Evidence {
    /// A bounded sample, by key hash, of the `population` rows that a question selects; all of them if they are few.
    fn sample(
        &mut self,
        side: Side,
        question: &Question,
        population: u64,
        rules: &[(usize, Rule)],
    ) -> Result<Option<Vec<SampledRow>>>;

    /// The number of rows that each question selects.
    fn count(&mut self, side: Side, questions: &[Question]) -> Result<Option<Vec<u64>>>;
}

pub struct Inquiry<'a> {
    pub plan: &'a Plan,
    pub differences: &'a dyn Differences,
    /// How many differing rows one stands for. It is 1 unless they are a sample.
    pub weight: &'a dyn Fn(&RowDiff) -> u64,
    pub totals: Both<u64>,
}

pub struct Explanation<'a> {
    /// What a person should look at first comes first.
    pub clusters: Vec<Cluster>,
    pub classifier: Classifier<'a>,
}

/// `plan` is the inquiry's own. The explanation holds on to it, and to nothing else.
pub fn explain<'a>(plan: &'a Plan, inquiry: &Inquiry, evidence: Option<&mut dyn Evidence>) -> Result<Explanation<'a>> {
    let mut classifier = Classifier::survey(plan, inquiry)?;
    let mut gathered = gather::until_settled(inquiry, &mut classifier)?;
    let findings = evidence
        .map(|evidence| locate::locate(inquiry, evidence, &mut classifier, &mut gathered))
        .transpose()?
        .unwrap_or_default();
    Ok(Explanation { clusters: cluster::assemble(inquiry, &classifier, gathered, findings), classifier })
}
