//! Foreign keys between tables: the order in which the tables are repaired, and the changes that would reach rows
//! outside the repair.

use std::collections::HashSet;

use super::change::{Change, Image, Kind};
use super::sql::{MAX_ROWS, any, refers_by_join};
use super::stage::batches;
use super::table::{ReferringKey, Table};
use super::{Step, TableRepair};
use crate::db::Session;
use crate::sql::Statement;
use crate::util::error::{Error, Result};
use crate::util::phrase::{counted, listed};

/// Parents are written before their children, and deleted after them. Deletes come first, since they may free unique
/// values, unless an update must first make a child refer to another parent.
pub fn steps(session: &mut Session, tables: &[TableRepair]) -> Result<Vec<Step>> {
    let (order, mut late) = (parents_first(tables), HashSet::new());
    for &parent in order.iter().rev() {
        for key in &tables[parent].table.referring_keys {
            let child = child_of(tables, key);
            let released = check(session, &tables[parent], key, child.map(|child| &tables[child]));
            let released = released.map_err(|error| error.within(&tables[parent].table.label))?;
            if released.updated > 0 || (released.deleted > 0 && child.is_some_and(|child| late.contains(&child))) {
                late.insert(parent);
            }
        }
    }
    let deletes = |is_late: bool| {
        let (late, children_first) = (&late, order.iter().rev());
        children_first
            .filter(move |table| late.contains(*table) == is_late)
            .map(|&table| Step { table, is_deletes: true })
    };
    let writes = order.iter().map(|&table| Step { table, is_deletes: false });
    let has_changes = |step: &Step| {
        if step.is_deletes { &tables[step.table].deletes } else { &tables[step.table].writes }.changes.len() > 0
    };
    Ok(deletes(false).chain(writes).chain(deletes(true)).filter(has_changes).collect())
}

fn child_of(tables: &[TableRepair], key: &ReferringKey) -> Option<usize> {
    tables.iter().position(|repair| repair.table.name.as_ref() == Some(&key.table))
}

/// The tables' positions, with each parent before its children. Tables that refer to each other are put in any order.
fn parents_first(tables: &[TableRepair]) -> Vec<usize> {
    let children = |table: usize| tables[table].table.referring_keys.iter().filter_map(|key| child_of(tables, key));
    let (mut order, mut seen) = (Vec::new(), HashSet::new());
    let mut pending: Vec<(usize, bool)> = (0..tables.len()).map(|table| (table, false)).collect();
    while let Some((table, are_children_done)) = pending.pop() {
        if are_children_done {
            order.push(table);
        } else if seen.insert(table) {
            pending.push((table, true));
            pending.extend(children(table).map(|child| (child, false)));
        }
    }
    order.reverse();
    order
}

/// The number of rows that refer to deleted parents, and that the repair itself updates or deletes.
#[derive(Default)]
struct Released {
    updated: u64,
    deleted: u64,
}

/// Fails if a parent that is deleted, or whose referred value changes, has children that the repair leaves as they are.
fn check(
    session: &mut Session,
    parent: &TableRepair,
    key: &ReferringKey,
    child: Option<&TableRepair>,
) -> Result<Released> {
    let (table, referred): (_, Vec<usize>) = (&parent.table, key.columns.iter().map(|(_, column)| *column).collect());
    let changes_value =
        |change: &&Change| change.kind() == Kind::Update && referred.iter().any(|column| change.writes(*column));
    for batch in batches(&parent.writes.changes)? {
        let batch = batch?;
        let rows = count_children(session, table, key, &batch.iter().filter(changes_value).collect::<Vec<_>>())?;
        if rows > 0 {
            return Err(Error::new(format!(
                "the repair would change values that rows of `{}` refer to, by {}",
                key.table.name,
                describe(key)
            ))
            .hint("choose other causes with --cause, or change those rows by hand first"));
        }
    }
    let (mut children, mut deleted_values) = (0, HashSet::new());
    for batch in batches(&parent.deletes.changes)? {
        let batch = batch?;
        children += count_children(session, table, key, &batch.iter().collect::<Vec<_>>())?;
        if child.is_some() {
            deleted_values.extend(batch.iter().filter_map(|change| table.constraint_hash(&change.before, &referred)));
        }
    }
    let released = match child {
        Some(child) if children > 0 => released(child, key, &deleted_values)?,
        _ => Released::default(),
    };
    match children.saturating_sub(released.updated + released.deleted) {
        0 => Ok(released),
        rows => Err(outside_the_repair(key, rows)),
    }
}

fn describe(key: &ReferringKey) -> String {
    format!("its foreign key {} on {}", key.name, listed(key.columns.iter().map(|(name, _)| name)))
}

fn outside_the_repair(key: &ReferringKey, rows: u64) -> Error {
    let (rows, child) = (counted(rows, "row"), &key.table.name);
    let effect = match key.on_delete.as_str() {
        "" => format!("be stopped by {rows} of `{child}`"),
        "cascade" => format!("cascade to {rows} of `{child}`"),
        action => format!("{action} in {rows} of `{child}`"),
    };
    Error::new(format!("--delete would {effect}, through {}", describe(key)))
        .hint("deal with those rows first, or repair both tables together with `whydiff schemas --repair`")
}

fn count_children(session: &mut Session, table: &Table, key: &ReferringKey, parents: &[&Change]) -> Result<u64> {
    let literals = |row: &Image| -> Option<Vec<String>> {
        key.columns
            .iter()
            .map(|(_, column)| row[*column].text().map(|_| table.columns[*column].literal(&row[*column])))
            .collect()
    };
    let rows: Vec<Vec<String>> = parents.iter().filter_map(|change| literals(&change.before)).collect();
    let is_joined = table.snippets.refers_in_parents_terms;
    let name = |(name, referred): &(String, usize)| match is_joined {
        true => format!("{}.{}", table.sql, table.columns[*referred].sql),
        false => table.dialect.identifier(name),
    };
    let (names, mut child): (Vec<String>, _) =
        (key.columns.iter().map(name).collect(), table.dialect.table(&key.table));
    if is_joined {
        child = format!("{} join {child} whydiff_child on {}", table.sql, refers_by_join(table, key));
    }
    let mut children = 0;
    for rows in rows.chunks(if names.len() == 1 { 10 * MAX_ROWS } else { MAX_ROWS }) {
        let refers = |row: &Vec<String>| {
            names.iter().zip(row).map(|(name, value)| format!("{name} = {value}")).collect::<Vec<_>>().join(" and ")
        };
        let condition = match &names[..] {
            [name] => format!("{name} in ({})", rows.concat().join(", ")),
            _ => any(&rows.iter().map(refers).collect::<Vec<_>>()),
        };
        let count = table.dialect.count("*");
        children += session.count(&Statement::read(format!("select {count} from {child} where {condition}")))?;
    }
    Ok(children)
}

fn released(child: &TableRepair, key: &ReferringKey, deleted_values: &HashSet<u128>) -> Result<Released> {
    let own: Vec<usize> = key.columns.iter().filter_map(|(name, _)| child.table.position(name)).collect();
    let mut released = Released::default();
    for change in child.writes.changes.read()?.chain(child.deletes.changes.read()?) {
        let change = change?;
        let refers =
            child.table.constraint_hash(&change.before, &own).is_some_and(|hash| deleted_values.contains(&hash));
        match change.kind() {
            Kind::Delete if refers => released.deleted += change.details.copies,
            Kind::Update if refers && own.iter().any(|column| change.writes(*column)) => released.updated += 1,
            _ => {}
        }
    }
    Ok(released)
}
