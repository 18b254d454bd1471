//! Which differences lose data: what the source had can no longer be told from the target.

use super::classify::{Classifier, Slot};
use super::rule::{Rule, Step, TimeUnit};
use super::{Label, RowDiff};
use crate::side::Side;
use crate::value::time::NANOS_PER_SECOND;

impl Rule {
    /// Rounding and changes of case lose a little too, but the value is still there.
    pub fn destroys_values(&self) -> bool {
        self.steps.iter().any(|step| match step {
            Step::Null | Step::Constant(_) | Step::Left(_) | Step::Right(_) => true,
            Step::Wrap(_) | Step::AtMost(_) | Step::AtLeast(_) | Step::Abs => true,
            Step::CutTime(TimeUnit::Nanos(unit)) | Step::RoundTime(unit) => *unit > NANOS_PER_SECOND,
            Step::CutTime(_) => true,
            Step::Multiply(factor, _) => factor == "0",
            // Several values that all become one were overwritten by a constant.
            Step::Remap(pairs) => pairs.len() > 1 && pairs.iter().all(|(_, new)| *new == pairs[0].1),
            _ => false,
        })
    }
}

pub fn is_blank(cell: Option<&str>) -> bool {
    cell.is_none_or(|text| text.trim().is_empty())
}

impl Classifier<'_> {
    /// Whether a row loses data by the difference that puts it in this slot.
    pub(super) fn loses_data(&self, slot: Slot, row: &RowDiff) -> bool {
        let is_emptied =
            |column: usize| is_blank(row.cell(Side::Target, column)) && !is_blank(row.cell(Side::Source, column));
        match slot {
            Slot::Cause { column, cause } => {
                let cause = &self.causes[column][cause];
                let is_cut_or_garbled =
                    || cause.labels.iter().any(|label| [Label::Truncation, Label::Encoding].contains(label));
                is_emptied(column) || cause.rule.as_ref().map_or_else(is_cut_or_garbled, Rule::destroys_values)
            }
            Slot::OtherCells { column } => is_emptied(column),
            Slot::Pattern(_) | Slot::PatternCells { .. } => self.labels(slot).contains(&Label::SourceOutage),
            Slot::NotConverted { .. } | Slot::Rekeyed => false,
            Slot::Copies(side) | Slot::Range(side, _) | Slot::OtherRows(side) => side == Side::Source,
        }
    }
}
