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
mod conversion;
mod detectors;
mod edges;
mod fit;
mod gather;
mod label;
mod locate;
mod loss;
mod parallel;
mod patterns;
mod rekeyed;
mod rule;
mod wording;

use std::borrow::Cow;
use std::sync::Arc;

pub use classify::{Classifier, Slot};
pub use cluster::{Basis, Check, Cluster, EXAMPLES};
pub use compare::{Comparison, compare};
pub use condition::{Bound, Condition, Term};
pub use conversion::Conversion;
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

    /// Whether a cell has the same value on both sides.
    pub fn kept_value(&self, plan: &Plan, column: usize) -> bool {
        plan.columns[column].accepts(Both::from_fn(|side| self.cell(side, column)))
    }

    /// Whether a cell that counts as changed does so only because it was not converted. A stored diff has no rules,
    /// and there it shows in cells that are flagged though they are equal. The test of their texts spares most cells a reading.
    fn is_unconverted(&self, plan: &Plan, column: usize) -> bool {
        let [source, target] = Side::BOTH.map(|side| self.cell(side, column).unwrap_or_default());
        (source.starts_with(target) || target.starts_with(source) || plan.required_of(column).next().is_some())
            && self.kept_value(plan, column)
    }

    /// The changed columns whose value is really another.
    pub fn altered(&self, plan: &Plan) -> Vec<usize> {
        self.changed.iter().copied().filter(|&column| !self.is_unconverted(plan, column)).collect()
    }

    /// The row without its unconverted cells, which no other cause may claim.
    fn only_altered(&self, plan: &Plan) -> Cow<'_, Self> {
        match self.changed.iter().any(|&column| self.is_unconverted(plan, column)) {
            true => Cow::Owned(Self { changed: self.altered(plan), ..self.clone() }),
            false => Cow::Borrowed(self),
        }
    }

    fn canonical(&self, plan: &Plan, side: Side, column: usize) -> Option<Cow<'_, str>> {
        plan.columns[column].canonical(side, self.cell(side, column))
    }
}

pub trait Differences {
    /// Replays the differing rows, in order of key hash.
    fn each(&self, each: &mut dyn FnMut(RowDiff) -> Result<()>) -> Result<()>;

    /// Replays one side's waived rows, each with its key hash.
    fn each_waived(&self, _side: Side, _each: &mut dyn FnMut(u128, &Cells)) -> Result<()> {
        Ok(())
    }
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
    /// Without the waived rows.
    pub totals: Both<u64>,
    pub waived: Both<u64>,
}

pub struct Explanation<'a> {
    /// What a person should look at first comes first.
    pub clusters: Vec<Cluster>,
    pub classifier: Classifier<'a>,
    /// The rows that are missing from the target, or lost a value.
    pub lost_rows: u64,
}

/// `plan` is the inquiry's own. The explanation holds on to it, and to nothing else.
pub fn explain<'a>(plan: &'a Plan, inquiry: &Inquiry, evidence: Option<&mut dyn Evidence>) -> Result<Explanation<'a>> {
    let mut classifier = Classifier::survey(plan, inquiry)?;
    let mut gathered = gather::until_settled(inquiry, &mut classifier)?;
    let findings = evidence
        .map(|evidence| locate::locate(inquiry, evidence, &mut classifier, &mut gathered))
        .transpose()?
        .unwrap_or_default();
    let lost_rows = gathered.lost_rows;
    Ok(Explanation { clusters: cluster::assemble(inquiry, &classifier, gathered, findings), classifier, lost_rows })
}
