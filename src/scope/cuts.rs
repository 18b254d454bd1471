//! Cutting a table into units. The result is right wherever the cuts fall, as long as the filters of each side cover
//! each of its rows exactly once.

use serde::{Deserialize, Serialize};

use super::partitions::{Partition, Partitions};
use super::window;
use crate::compare::Job;
use crate::db::Sessions;
use crate::expr::{Bound, Condition, Term};
use crate::plan::Plan;
use crate::spec::SideSpec;
use crate::sql::Statements;
use crate::util::error::Result;
use crate::util::side::{Both, Side};
use crate::value::{Domain, number, time};

/// A unit may cost a scan of its own, so small partitions share one.
const MAX_PARTITION_UNITS: u64 = 16;

#[derive(Clone, Serialize, Deserialize)]
pub struct Unit {
    /// The name in lines of progress. It may contain values from the table.
    pub name: String,
    pub filters: Both<String>,
}

/// Groups neighbouring partitions into units of about equal size. Returns no units if SQL cannot tell the partitions
/// apart.
pub fn by_partition(plan: &Plan, partitions: &Partitions) -> Vec<Unit> {
    let size = |rows: &Both<u64>| rows.source.max(rows.target);
    let fair_share = partitions.rows.values().map(size).sum::<u64>().div_ceil(MAX_PARTITION_UNITS);
    let (mut runs, mut rows_in_run): (Vec<Vec<&Partition>>, u64) = (Vec::new(), u64::MAX);
    for (partition, rows) in partitions.rows.iter().filter(|(partition, _)| **partition != Partition::Null) {
        if rows_in_run >= fair_share {
            runs.push(Vec::new());
            rows_in_run = 0;
        }
        rows_in_run += size(rows);
        if let Some(run) = runs.last_mut() {
            run.push(partition);
        }
    }
    let cuts: Vec<String> = runs.iter().skip(1).filter_map(|run| partitions.start(run[0])).collect();
    if !cuts.is_empty() {
        return ranges(&partitions.column, &cuts).unwrap_or_default();
    }
    let value = |partition: &&Partition| {
        if let Partition::Value(value) = partition {
            Some(value.clone()).filter(|value| !value.contains('\0') && value.len() <= 200)
        } else {
            None
        }
    };
    let lists: Vec<Vec<String>> = runs
        .iter()
        .map(|run| run.iter().filter_map(value).take(100).collect::<Vec<_>>())
        .filter(|list| !list.is_empty())
        .collect();
    let is_by_value =
        partitions.rows.keys().all(|partition| matches!(partition, Partition::Value(_) | Partition::Null));
    if lists.len() < 2 || !is_by_value { Vec::new() } else { categories(plan, partitions, &lists) }
}

/// Makes a unit for each list of values, and one more for all other rows.
fn categories(plan: &Plan, partitions: &Partitions, lists: &[Vec<String>]) -> Vec<Unit> {
    let (sql, name) = (Statements::new(plan, None), partitions.column.columns[0].name());
    let unit = |list: &Vec<String>| Unit {
        name: format!("{name} {}{}", list[0], if list.len() > 1 { " and others" } else { "" }),
        filters: Both::from_fn(|side| sql.among_partitions(side, list, true)),
    };
    let rest = Unit {
        name: format!("any other {name}"),
        filters: Both::from_fn(|side| sql.among_partitions(side, &lists.concat(), false)),
    };
    lists.iter().map(unit).chain([rest]).collect()
}

/// Cuts the table into ranges of the key's first column. Returns no units unless that column holds numbers, dates or
/// timestamps, and an index on each side can find the ranges.
pub fn by_key(job: &Job, sides: &Both<SideSpec>, sessions: &mut Sessions, rows: Both<u64>) -> Result<Vec<Unit>> {
    let Some(first) = job.plan.keys().first().filter(|key| key.sides.all(|side| side.reference.is_some())) else {
        return Ok(Vec::new());
    };
    let is_indexed = |side: Side| {
        // Without an index, each unit would scan the whole table, and a warehouse would bill each scan.
        !job.plan.inputs[side].dialect.capabilities.has_unindexed_keys
            && job.plan.inputs[side].schema.keys.iter().any(|key| key[0] == first.sides[side].name)
            && sides[side].expressions.iter().all(|(name, _)| !name.eq_ignore_ascii_case(&first.sides[side].name))
    };
    if !Side::BOTH.into_iter().all(is_indexed) || !(first.domain() == Domain::Number || first.domain().is_calendar()) {
        return Ok(Vec::new());
    }
    job.progress.phase("Cutting the table into units");
    let column = job.plan.for_column(first.name())?;
    let side = if rows.source >= rows.target { Side::Source } else { Side::Target };
    let sql = Statements::new(&column, None);
    let mut cuts: Vec<String> = Vec::new();
    loop {
        let low = cuts.last().map(|value| Bound { value: value.clone(), is_inclusive: false });
        let offset = job.strategy.unit_rows - u64::from(low.is_some());
        let after = sql.writer(side).condition(&Condition::of(column.expr(0), Term::Range { low, high: None }));
        let Some(statement) = after.and_then(|after| sql.value_at(side, &after, offset)) else { return Ok(Vec::new()) };
        let cut = sessions
            .of(side)
            .value(&statement?)?
            .map(|text| window::whole_day_if_needed(&column, window::canonical(&column, side, &text)));
        match cut.filter(|cut| (number::is_plain(cut) || time::civil(cut).is_some()) && cuts.last() != Some(cut)) {
            Some(cut) => cuts.push(cut),
            None if cuts.is_empty() => return Ok(Vec::new()),
            None => return Ok(ranges(&column, &cuts).unwrap_or_default()),
        }
    }
}

/// Makes a unit for each half-open range between the cuts, and for the rows below the first and from the last on. If
/// the column can be NULL, those rows get a unit too.
fn ranges(column: &Plan, cuts: &[String]) -> Option<Vec<Unit>> {
    let bound = |index: Option<usize>, is_inclusive| Some(Bound { value: cuts.get(index?)?.clone(), is_inclusive });
    let ranges = (0..=cuts.len())
        .map(|index| Term::Range { low: bound(index.checked_sub(1), true), high: bound(Some(index), false) });
    let nulls = column.columns[0].sides.any(|side| !side.is_required).then_some(Term::IsNull);
    let unit = |term: Term| {
        let filter = |side: Side| {
            Statements::new(column, None).writer(side).condition(&Condition::of(column.expr(0), term.clone()))
        };
        let filters = Both::new(filter(Side::Source)?, filter(Side::Target)?);
        Some(Unit { name: filters.source.clone(), filters })
    };
    ranges.chain(nulls).map(unit).collect()
}
