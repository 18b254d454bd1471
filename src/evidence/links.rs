//! The queries about ids that were given out anew: what became of each id, and which rows still hold an old one.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use crate::compare::{Comparison, Job, LoadedFiles};
use crate::db::Sessions;
use crate::explain::{Cluster, Conversion, EXAMPLES, MAX_RENUMBERED, Renumbering};
use crate::plan::Plan;
use crate::rows::{Differences, Record, RowDiff};
use crate::schema::{Mapping, key_rank};
use crate::sql::Statements;
use crate::util::error::Result;
use crate::util::names::words;
use crate::util::side::{Both, Side};
use crate::value::Cells;

/// Reads the old and the new id of every row, if the table has an id that is not the key, and that may have changed.
pub fn find_renumbering(
    job: &Job,
    sessions: &mut Sessions,
    files: &LoadedFiles,
    found: &Comparison,
) -> Result<Option<Renumbering>> {
    let (plan, schema) = (job.plan, &job.plan.inputs.source.schema);
    let is_id = |pair: &&Both<usize>| {
        let name = &schema.columns[pair.source].name;
        let is_named_id = key_rank(schema, pair.source) <= Some(1)
            && words(name).last().is_some_and(|word| word == "id" || word == "key");
        if schema.has_primary_key {
            schema.keys[0] == [name.clone()]
        } else {
            key_rank(schema, pair.source).is_some() && is_named_id
        }
    };
    let Some(&pair) = plan.mapping.pairs.iter().filter(|pair| !plan.mapping.keys.contains(pair)).find(is_id) else {
        return Ok(None);
    };
    let compared = plan.mapping.values.iter().position(|own| *own == pair).map(|place| plan.keys().len() + place);
    let is_unchanged = compared.is_some_and(|column| found.counts.by_column[column] == 0);
    let is_too_costly = found.totals.any(|rows| *rows > MAX_RENUMBERED as u64) || job.limits.max_bytes.is_some();
    // Where the records that two files share were left out, most rows kept their id.
    if plan.keys().is_empty() || is_unchanged || is_too_costly || files.rows_left_out().is_some() {
        return Ok(None);
    }
    let mut ids: Both<HashMap<u128, String>> = Both::default();
    for side in Side::BOTH {
        if !each_id(plan, sessions, side, pair, |key, _, id| drop(ids[side].insert(key, id)))? {
            return Ok(None);
        }
    }
    let changed = |(key, old): (u128, String)| ids.target.remove(&key).filter(|new| *new != old).map(|new| (old, new));
    let new_ids: HashMap<String, String> = ids.source.into_iter().filter_map(changed).collect();
    Ok((!new_ids.is_empty()).then(|| Renumbering { column: schema.columns[pair.source].name.clone(), new_ids }))
}

/// Finds the rows that kept an id which now belongs to another row. They are the same on both sides, so the comparison
/// did not bring them back. `found` must have every differing row.
pub fn find_stale_links(
    job: &Job,
    sessions: &mut Sessions,
    files: &LoadedFiles,
    found: &Comparison,
    clusters: &mut [Cluster],
) -> Result<()> {
    for cluster in clusters {
        let (Some(link), &[column]) = (&cluster.link, &cluster.columns[..]) else { continue };
        let mut differing = HashSet::new();
        found.unequal.each(&mut |row| {
            differing.extend((row.rows.target.is_none() || row.changed.contains(&column)).then_some(row.key));
            Ok(())
        })?;
        found.unequal.each_waived(Side::Source, &mut |key, _| differing.extend([key]))?;
        let columns: Vec<usize> = job.plan.key_indexes().chain([column]).collect();
        let plan = files.with_shared_rows(sessions, job.plan.without_rules(), (Side::Source, &columns), None)?;
        let (pair, mut stale) = (plan.mapping.values[column - plan.keys().len()], Vec::new());
        let mut missed = 0;
        let is_read = each_id(&plan, sessions, Side::Source, pair, |key, cells, id| {
            if !differing.contains(&key) && link.renumbering.new_ids.contains_key(&id) {
                missed += 1;
                stale.push(example(&plan, column, key, cells));
                stale.sort_by_key(|row| row.key);
                stale.truncate(EXAMPLES);
            }
        })?;
        cluster.conversion =
            is_read.then(|| Conversion { missed: Some(missed), examples: stale, ..Conversion::default() });
    }
    Ok(())
}

/// A row of the plan that has only its key and one column, the same on both sides.
fn example(plan: &Plan, column: usize, key: u128, narrow: &Cells) -> RowDiff {
    let keys = plan.keys().len();
    let cell = |index: usize| {
        if index < keys {
            narrow.get(index)
        } else if index == column {
            narrow.get(keys)
        } else {
            None
        }
    };
    let cells = Arc::new((0..plan.columns.len()).map(cell).collect::<Cells>());
    RowDiff { key, rows: Both::new(Some(Arc::clone(&cells)), Some(cells)), changed: [column].into(), is_copy: false }
}

/// Reads the key and one pair's column from every row of a side, and calls `each` with the key's hash, the cells and the
/// column's canonical text. Returns false if the engine refuses.
fn each_id(
    plan: &Plan,
    sessions: &mut Sessions,
    side: Side,
    pair: Both<usize>,
    mut each: impl FnMut(u128, &Cells, String),
) -> Result<bool> {
    let narrow = Plan::new(&plan.options, &plan.inputs, &Mapping::of(plan.mapping.keys.clone(), vec![pair]))?;
    let statement = Statements::new(&narrow, None).read_all(side)?;
    let read = sessions.of(side).attempt(|session| {
        session.query(&statement, |row| {
            let record = Record::read(&narrow, side, row, 0)?;
            if let Some(id) = narrow.operand_value(side, &record.cells, narrow.keys().len()) {
                each(record.key, &record.cells, id.into_owned());
            }
            Ok(())
        })
    })?;
    Ok(read.is_some())
}
