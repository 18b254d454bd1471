//! A differing row as `--rows` gives it: a line of JSON, or the cells of a table.

use std::collections::HashMap;

use super::build::{display_text, listed_columns};
use super::{Report, Sample, Status};
use crate::explain::{Explanation, Slot};
use crate::plan::Plan;
use crate::plan::layout::Layout;
use crate::rows::RowDiff;
use crate::util::error::{Context, Result};
use crate::util::side::Side;
use crate::value::{DecimalMark, Family};

pub struct RowFormatter<'a> {
    plan: &'a Plan,
    explanation: &'a Explanation<'a>,
    /// Each cluster's position in the report, and its id.
    ids: HashMap<Slot, (usize, &'a str)>,
}

impl<'a> RowFormatter<'a> {
    pub fn new(plan: &'a Plan, explanation: &'a Explanation<'a>, report: &'a Report) -> Self {
        let clusters = explanation.clusters.iter().zip(&report.clusters);
        let ids = clusters.enumerate().map(|(position, (found, own))| (found.slot, (position, own.id.as_str())));
        Self { plan, explanation, ids: ids.collect() }
    }

    pub fn json(&self, row: &RowDiff) -> Result<String> {
        let classifier = &self.explanation.classifier;
        let slots = classifier.slots(row);
        let mut line = Sample::of(self.plan, row);
        for (cell, column) in line.cells.iter_mut().zip(listed_columns(self.plan, row)) {
            let slot = slots.iter().find(|slot| row.lone_side().is_some() || slot.column() == Some(column));
            cell.labels = slot.map(|slot| classifier.labels_for(*slot, row)).unwrap_or_default();
            cell.cluster = slot.and_then(|slot| self.ids.get(slot)).map(|(_, id)| id.to_string());
        }
        if line.cells.is_empty() {
            line.cluster = slots.iter().find_map(|slot| self.ids.get(slot)).map(|(_, id)| id.to_string());
        }
        serde_json::to_string(&line).context("cannot write a row")
    }

    /// The names of the columns whose values `cells` returns.
    pub fn header(&self) -> Vec<String> {
        [Layout::new(self.plan, usize::MAX).names(), vec!["diff_labels".to_string()]].concat()
    }

    /// The family of each column of `header`. It is text where a cell could be misread as a value of its own family.
    pub fn families(&self) -> Vec<Family> {
        let family = |column: usize, side: Side| {
            let reading = &self.plan.columns[column].sides[side].reading;
            let is_point = reading.spelling.is_none_or(|own| own.decimal_mark == Some(DecimalMark::Point));
            if reading.family == Family::Decimal && !is_point { Family::Text } else { reading.family }
        };
        let of_key = |column| {
            let [source, target] = Side::BOTH.map(|side| family(column, side));
            if source == target { source } else { Family::Text }
        };
        let of_value = |column| [family(column, Side::Source), family(column, Side::Target), Family::Boolean];
        let columns = self.plan.key_indexes().map(of_key).chain(self.plan.value_indexes().flat_map(of_value));
        std::iter::once(Family::Text).chain(columns).chain([Family::Text]).collect()
    }

    /// The positions in the report of the clusters that a row is in.
    pub fn clusters(&self, row: &RowDiff) -> Vec<usize> {
        self.explanation.classifier.slots(row).iter().filter_map(|slot| Some(self.ids.get(slot)?.0)).collect()
    }

    pub fn cells(&self, row: &RowDiff) -> Vec<Option<String>> {
        let classifier = &self.explanation.classifier;
        let mut labels: Vec<_> =
            classifier.slots(row).iter().flat_map(|slot| classifier.labels_for(*slot, row)).collect();
        labels.sort();
        labels.dedup();
        let mut cells = vec![Some(format!("{:?}", Status::of(row.lone_side())).to_lowercase())];
        cells.extend(
            self.plan
                .key_indexes()
                .map(|column| display_text(self.plan, row, row.lone_side().unwrap_or(Side::Source), column)),
        );
        for column in self.plan.value_indexes() {
            let differs = row.lone_side().is_none().then(|| row.changed.contains(&column).to_string());
            cells.extend([
                display_text(self.plan, row, Side::Source, column),
                display_text(self.plan, row, Side::Target, column),
                differs,
            ]);
        }
        cells.push(Some(labels.iter().map(|label| format!("{label:?}")).collect::<Vec<_>>().join(" ")));
        cells
    }
}

impl Report {
    /// Whether both reports count the same rows, and the same differing cells in each column.
    pub fn has_counts_of(&self, other: &Report) -> bool {
        let counts = |report: &Report| serde_json::json!([report.rows, report.columns]);
        counts(self) == counts(other)
    }
}
