//! The rows that came back from the engines: sorting them, spilling them to disk, and pairing them off.

mod record;
mod sorter;
mod spill;
mod unequal;

use std::borrow::Cow;
use std::sync::Arc;

use crate::expr::Rule;
use crate::plan::Plan;
use crate::util::error::Result;
use crate::util::side::{Both, Side};
use crate::value::{Cells, Domain};

pub use record::{Record, hash_cells};
pub use sorter::Sorter;
pub use spill::{SpillBuffer, SpillWriter};
pub use unequal::{RowMatch, UnequalRows};

/// About how many rows of a side are sampled for explanations. A table of this size is read whole.
pub const SMALL_TABLE_ROWS: u64 = 2_000;

/// A changed row, which both sides have, or a removed or added row, which only one side has.
#[derive(Clone, Debug)]
pub struct RowDiff {
    /// The hash of the row's key, as in `Record`.
    pub key: u128,
    pub rows: Both<Option<Arc<Cells>>>,
    /// The plan's columns that differ, if both sides have the row. It is shared, since each of their clusters may keep
    /// a copy of the row.
    pub changed: Arc<[usize]>,
    /// Whether this is a removed or added row that repeats another row of its side.
    pub is_copy: bool,
}

impl RowDiff {
    /// The only side that has the row, or `None` if both have it.
    pub fn lone_side(&self) -> Option<Side> {
        Side::BOTH.into_iter().find(|&side| self.rows[side.other()].is_none())
    }

    /// Roughly how many bytes of memory the row takes.
    pub fn size(&self) -> usize {
        self.rows.source.iter().chain(&self.rows.target).map(|cells| cells.size()).sum()
    }

    pub fn cell(&self, side: Side, column: usize) -> Option<&str> {
        self.rows[side].as_ref()?.get(column)
    }

    /// Whether a rule, applied to the source's row, gives the target's cell.
    pub fn follows(&self, plan: &Plan, rule: &Rule) -> bool {
        let value = rule.value.evaluate(&|column| self.canonical(plan, Side::Source, column));
        value.is_some_and(|value| value == self.target_in(plan, rule.column, rule.value.domain()))
    }

    /// The canonical text of the target's cell, in `domain` if that is the target's own type and the pair is compared
    /// as another.
    pub fn target_in(&self, plan: &Plan, column: usize, domain: Domain) -> Option<Cow<'_, str>> {
        let is_as_compared = domain == plan.columns[column].domain();
        self.canonical(plan, Side::Target, if is_as_compared { column } else { plan.own_operand(Side::Target, column) })
    }

    /// Whether the row is a removed and an added row that were found to be partners, although their keys differ.
    pub fn is_rekeyed(&self, plan: &Plan) -> bool {
        self.lone_side().is_none() && !plan.key_indexes().all(|column| self.kept_value(plan, column))
    }

    /// Whether a cell has the same value on both sides.
    pub fn kept_value(&self, plan: &Plan, column: usize) -> bool {
        plan.columns[column].accepts(Both::from_fn(|side| self.cell(side, column)))
    }

    /// Whether a cell counts as changed only because it kept a value that a rule says must be converted. A stored diff
    /// has no rules, so there such a cell is one that is flagged although its sides are equal. The cheap tests come
    /// first, so that most cells need not be made canonical.
    pub fn is_unconverted(&self, plan: &Plan, column: usize) -> bool {
        let [source, target] = Side::BOTH.map(|side| self.cell(side, column).unwrap_or_default());
        (source.starts_with(target) || target.starts_with(source) || plan.required_of(column).next().is_some())
            && self.kept_value(plan, column)
    }

    /// The changed columns whose value really differs, which leaves out the unconverted ones.
    pub fn altered(&self, plan: &Plan) -> Vec<usize> {
        self.changed.iter().copied().filter(|&column| !self.is_unconverted(plan, column)).collect()
    }

    /// The row without its unconverted cells, which no other cause may claim.
    pub fn only_altered(&self, plan: &Plan) -> Cow<'_, Self> {
        if self.changed.iter().any(|&column| self.is_unconverted(plan, column)) {
            Cow::Owned(Self { changed: self.altered(plan).into(), ..self.clone() })
        } else {
            Cow::Borrowed(self)
        }
    }

    /// The canonical text of a compared column, or of any other of the side's operands.
    pub fn canonical(&self, plan: &Plan, side: Side, index: usize) -> Option<Cow<'_, str>> {
        plan.operand_value(side, self.rows[side].as_ref()?, index)
    }
}

/// The differing rows of a comparison, which can be read any number of times.
pub trait Differences {
    /// Replays the differing rows, in order of key hash.
    fn each(&self, each: &mut dyn FnMut(RowDiff) -> Result<()>) -> Result<()>;

    /// Replays one side's waived rows, each with its key hash.
    fn each_waived(&self, _side: Side, _each: &mut dyn FnMut(u128, &Cells)) -> Result<()> {
        Ok(())
    }
}
