//! Keeps the differing rows in memory, for a program that may ask for them once it has the report.

use std::sync::OnceLock;

use super::{Results, Sink, Written};
use crate::plan::Plan;
use crate::report::{Report, RowFormatter, RowTable};
use crate::util::error::Result;

/// Rows that nobody has asked for yet are kept only up to this many cells of a side.
const MAX_UNASKED_CELLS: u64 = 1_000_000;

#[derive(Default)]
pub struct KeptRows {
    /// Whether the rows are wanted whatever they cost. If not, they are kept only if all came back, and they are few.
    pub is_asked_for: bool,
    pub table: OnceLock<RowTable>,
}

impl Sink for &KeptRows {
    fn needs_every_row(&self, _: &Plan) -> bool {
        self.is_asked_for
    }

    fn write(&mut self, results: &Results, report: &mut Report) -> Result<Written> {
        let (plan, counts) = (results.job.plan, results.counts);
        let cells = (counts.changed + counts.unmatched.source + counts.unmatched.target) * plan.columns.len() as u64;
        if self.is_asked_for || (!results.is_sample && cells <= MAX_UNASKED_CELLS) {
            let table = RowTable::new(&RowFormatter::new(plan, results.explanation, report), results.rows)?;
            self.table.get_or_init(|| table);
        }
        Ok(Written::Done)
    }
}
