//! Assigning every differing cell and row to a cluster.

use std::sync::Arc;

use rayon::prelude::*;

use super::cause::{Cause, Change};
use super::consequences::Formulas;
use super::label::Label;
use super::patterns::Pattern;
use super::rekeyed::Rekeyed;
use crate::expr::Condition;
use crate::plan::Plan;
use crate::rows::{Differences, RowDiff};
use crate::util::error::Result;
use crate::util::side::{Both, Side};

/// About how many bytes of rows are classified at once.
const BATCH_BYTES: usize = 1 << 20;

/// A cluster's identity within one run.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Slot {
    /// The cells of a column that one of its causes covers.
    Cause { column: usize, cause: usize },
    /// Cells of a column that changed only because the column `root` did, by that column's `cause` if it has one.
    Consequence { column: usize, root: usize, cause: Option<usize> },
    /// One cause that several columns have. Each of them also has a slot of its own, and no row is given this one.
    Shared(usize),
    /// Cells of a column that no cause covers.
    OtherCells { column: usize },
    /// Cells of a column that kept their value against a rule that must hold.
    NotConverted { column: usize },
    /// Rows with a pattern.
    Pattern(usize),
    /// One column's share of a pattern.
    PatternCells { pattern: usize, column: usize },
    /// Removed and added rows that are the same rows under other keys.
    Rekeyed,
    /// Rows that only one side has, and that repeat another row of that side.
    Copies(Side),
    /// Removed or added rows under a condition.
    Range(Side, usize),
    /// Removed or added rows that no cause covers.
    OtherRows(Side),
}

impl Slot {
    pub fn column(self) -> Option<usize> {
        match self {
            Slot::Cause { column, .. }
            | Slot::Consequence { column, .. }
            | Slot::OtherCells { column }
            | Slot::NotConverted { column }
            | Slot::PatternCells { column, .. } => Some(column),
            _ => None,
        }
    }

    /// For a consequence, the cluster that it follows from.
    pub fn root(self) -> Option<Slot> {
        let Slot::Consequence { root: column, cause, .. } = self else { return None };
        Some(cause.map_or(Slot::OtherCells { column }, |cause| Slot::Cause { column, cause }))
    }

    /// Whether the cluster's rows have no partner with the same key on the other side.
    pub fn has_unmatched_rows(self) -> bool {
        self == Slot::Rekeyed || self.lone_side().is_some()
    }

    /// The only side that has the cluster's rows, or `None` if both sides have them.
    pub fn lone_side(self) -> Option<Side> {
        match self {
            Slot::Copies(side) | Slot::Range(side, _) | Slot::OtherRows(side) => Some(side),
            _ => None,
        }
    }
}

pub struct Classifier<'a> {
    pub(super) plan: &'a Plan,
    pub(super) patterns: Vec<Pattern>,
    /// Each column's causes, in the order in which they are tried.
    pub(super) causes: Vec<Vec<Cause>>,
    pub(super) formulas: Formulas,
    pub(super) rekeyed: Arc<Rekeyed>,
    pub(super) ranges: Both<Vec<Condition>>,
}

impl<'a> Classifier<'a> {
    /// Starts with the causes that span rows or columns. Those of single columns are fitted afterwards, on what is left.
    pub(super) fn new(plan: &'a Plan, patterns: Vec<Pattern>, rekeyed: Arc<Rekeyed>) -> Self {
        let causes = vec![Vec::new(); plan.columns.len()];
        Self { plan, patterns, causes, formulas: Formulas::default(), rekeyed, ranges: Both::default() }
    }

    /// Calls `each` with every differing row and its slots, in order. The rows are classified on all threads.
    pub(super) fn each(&self, rows: &dyn Differences, mut each: impl FnMut(RowDiff, Vec<Slot>)) -> Result<()> {
        let mut classify = |batch: Vec<RowDiff>| {
            let slots: Vec<Vec<Slot>> = batch.par_iter().map(|row| self.slots(row)).collect();
            batch.into_iter().zip(slots).for_each(|(row, slots)| each(row, slots));
        };
        let (mut batch, mut bytes) = (Vec::new(), 0);
        rows.each(&mut |row| {
            bytes += row.size();
            batch.push(row);
            if bytes >= BATCH_BYTES {
                classify(std::mem::take(&mut batch));
                bytes = 0;
            }
            Ok(())
        })?;
        classify(batch);
        Ok(())
    }

    /// The clusters that a row is in. A removed or added row has one slot. A changed row has one for each changed cell,
    /// and one for each pattern.
    pub fn slots(&self, row: &RowDiff) -> Vec<Slot> {
        if let Some(side) = row.lone_side() {
            return vec![self.lone_slot(side, row)];
        }
        let (changed, row) = (&row.changed, &*row.only_altered(self.plan));
        let mut slots = Vec::with_capacity(changed.len());
        if !self.rekeyed.is_empty() && row.is_rekeyed(self.plan) {
            slots.push(Slot::Rekeyed);
        }
        if row.changed.len() < changed.len() {
            let kept = changed.iter().filter(|column| !row.changed.contains(column));
            slots.extend(kept.map(|&column| Slot::NotConverted { column }));
        }
        let is_taken = |slots: &[Slot], column: usize| slots.iter().any(|slot| slot.column() == Some(column));
        for (index, pattern) in self.patterns.iter().enumerate() {
            let cells = pattern.cells(self.plan, row);
            if !cells.is_empty() && !cells.iter().any(|&column| is_taken(&slots, column)) {
                slots.push(Slot::Pattern(index));
                slots.extend(cells.into_iter().map(|column| Slot::PatternCells { pattern: index, column }));
            }
        }
        let patterned = slots.len();
        for &column in row.changed.iter() {
            if !is_taken(&slots[..patterned], column) {
                slots.push(self.cell_slot(row, column));
            }
        }
        slots
    }

    fn cell_slot(&self, row: &RowDiff, column: usize) -> Slot {
        match self.formulas.root(self.plan, row, column) {
            Some(root) => Slot::Consequence { column, root, cause: self.cause_of(row, root) },
            None => {
                self.cause_of(row, column).map_or(Slot::OtherCells { column }, |cause| Slot::Cause { column, cause })
            }
        }
    }

    /// The first of a column's causes that covers its cell.
    fn cause_of(&self, row: &RowDiff, column: usize) -> Option<usize> {
        let change = std::cell::LazyCell::new(|| Change::of(self.plan, row, column));
        let covers = |cause: &Cause| {
            if cause.program.is_some() { cause.covers_row(self.plan, row, column) } else { cause.covers(&change) }
        };
        self.causes[column].iter().position(covers)
    }

    /// For a removed or added row that is on the other side under another key, a hash that it shares with that row.
    pub fn pair_hash(&self, row: &RowDiff) -> Option<u64> {
        self.rekeyed.pair_hash(self.plan, row.lone_side()?, row)
    }

    fn lone_slot(&self, side: Side, row: &RowDiff) -> Slot {
        let is_within = |condition: &Condition| {
            row.rows[side].as_ref().is_some_and(|cells| condition.holds(&self.plan.row(side, cells)))
        };
        if row.is_copy {
            return Slot::Copies(side);
        }
        if self.rekeyed.pair_hash(self.plan, side, row).is_some() {
            return Slot::Rekeyed;
        }
        let range = self.ranges[side].iter().position(is_within);
        range.map_or(Slot::OtherRows(side), |range| Slot::Range(side, range))
    }

    /// The labels that are true of every member of a cluster.
    pub(super) fn labels(&self, slot: Slot) -> Vec<Label> {
        match slot {
            Slot::Cause { column, cause } => self.causes[column][cause].labels.clone(),
            Slot::Pattern(pattern) | Slot::PatternCells { pattern, .. } => match self.patterns[pattern] {
                Pattern::Swap(..) => vec![Label::ColumnSwap],
                Pattern::Outage(_) => vec![Label::SourceOutage, Label::NullInflation],
            },
            Slot::Consequence { .. } => vec![Label::Consequence],
            Slot::Shared(_) => Vec::new(),
            Slot::NotConverted { .. } => vec![Label::NotConverted],
            Slot::Rekeyed => vec![Label::KeyMismatch],
            Slot::Copies(_) => vec![Label::Duplication],
            Slot::Range(..) => vec![Label::MissingRange],
            Slot::OtherCells { .. } | Slot::OtherRows(_) => vec![Label::Other],
        }
    }

    /// The labels of one member, which may be fewer than its cluster's.
    pub fn labels_for(&self, slot: Slot, row: &RowDiff) -> Vec<Label> {
        match slot {
            Slot::Cause { column, cause } => self.causes[column][cause].labels_for(&Change::of(self.plan, row, column)),
            _ => self.labels(slot),
        }
    }
}
