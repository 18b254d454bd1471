//! Explaining a small sample of both sides by itself, to find the rules that many of a table's rows follow.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::{Computed, Conversion, Evidence, ExplainInput, SampledRow, explain};
use crate::expr::{Expr, RowFilter, Rule};
use crate::plan::Plan;
use crate::rows::{Differences, Record, RowDiff};
use crate::util::error::Result;
use crate::util::side::{Both, Side};
use crate::util::stop::Stop;
use crate::value::Cells;

/// How many rows of the sample are explained.
const EXPLAINED_ROWS: usize = 1_000;
/// Each rule doubles the combinations of changed columns that there can be.
const MAX_RULES: usize = 16;

/// The conversions that each cover at least a twentieth of the sampled rows: at most one for a column, in the order of
/// the columns. `source` is a sample of the source, and `differing` the differences in it, both in order of key hash.
pub fn likely_conversions(
    plan: &Plan,
    source: &[Record],
    differing: &[RowDiff],
    stop: &Stop,
) -> Result<Vec<(Rule, Conversion)>> {
    let source = &source[..source.len().min(EXPLAINED_ROWS)];
    let is_explained =
        |row: &&RowDiff| row.rows.source.is_some() && source.last().is_some_and(|last| row.key <= last.key);
    let input = ExplainInput {
        plan,
        differences: &Rows(differing.iter().filter(is_explained).collect()),
        weight: &|_| 1,
        totals: Both::from_fn(|_| source.len() as u64),
        has_unread_rows: false,
        waived: Both::default(),
        budget: usize::MAX,
        links: &[],
        keeps_new_ids: false,
        counted: &[],
        stop,
    };
    let mut clusters = explain(plan, &input, Some(&mut WholeSample { plan, source }))?.clusters;
    clusters.retain(|cluster| cluster.rows * 20 >= source.len() as u64);
    clusters.sort_by_key(|cluster| cluster.rows);
    let conversions = clusters.into_iter().filter_map(|cluster| cluster.rule.zip(cluster.conversion));
    let by_column: BTreeMap<usize, _> = conversions.map(|conversion| (conversion.0.column, conversion)).collect();
    Ok(by_column.into_values().take(MAX_RULES).collect())
}

struct Rows<'a>(Vec<&'a RowDiff>);

impl Differences for Rows<'_> {
    fn each(&self, each: &mut dyn FnMut(RowDiff) -> Result<()>) -> Result<()> {
        self.0.iter().try_for_each(|row| each((*row).clone()))
    }
}

/// Evidence for which the sample is the whole source. No engine is asked, so rules are evaluated here.
struct WholeSample<'a> {
    plan: &'a Plan,
    source: &'a [Record],
}

impl Evidence for WholeSample<'_> {
    fn sample(&mut self, side: Side, _: &RowFilter, _: u64, rules: &[Rule]) -> Result<Option<Vec<SampledRow>>> {
        let row = |record: &Record| {
            let result = |rule: &Rule| {
                Some(rule.value.evaluate(&self.plan.row(side, &record.cells)).flatten().map(String::from))
            };
            SampledRow {
                key: record.key,
                cells: Arc::clone(&record.cells),
                results: rules.iter().map(result).collect(),
            }
        };
        Ok((side == Side::Source).then(|| self.source.iter().map(row).collect()))
    }

    fn count(&mut self, _: Side, _: &[RowFilter]) -> Result<Option<Vec<u64>>> {
        Ok(None)
    }

    fn paired_sample(&mut self, _: u64) -> Result<Option<Vec<Both<Arc<Cells>>>>> {
        Ok(None)
    }

    fn compute(&mut self, _: Side, _: u64, values: &[Expr]) -> Result<Vec<Option<Computed>>> {
        Ok(values.iter().map(|_| None).collect())
    }
}
