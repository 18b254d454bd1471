//! Statements that take their values from a source in the same database, so that no value is written in the script.

use super::{Candidate, Scope, filtered, update_values};
use crate::plan::Plan;
use crate::repair::sql::{delete_statement, insert_statement, update_statement};
use crate::repair::table::Table;
use crate::repair::values::Role;

pub(super) fn candidate<'a>(table: &'a Table, plan: &Plan, scope: Scope) -> Option<Candidate<'a>> {
    // Each row of one table is looked up in the other, so both need an index on the key.
    let source = &plan.inputs.source;
    let is_other_table = source.schema.table.is_some() && !source.relation.contains(&table.sql);
    if !plan.options.is_one_database || !is_other_table || !plan.is_unique.all(|is_unique| *is_unique) {
        return None;
    }
    let columns =
        plan.columns.iter().enumerate().map(|(index, pair)| format!("{} as c{index}", pair.sides.source.expression));
    let rows = format!(
        "(select {} from {} where {}) s",
        columns.collect::<Vec<_>>().join(", "),
        source.relation,
        filtered(&source.filters, "1 = 1")
    );
    let joined =
        |index: usize| Some(format!("s.c{index} = {}.{}", table.sql, table.columns[table.compared[index]?].sql));
    let same_key = plan.key_indexes().map(joined).collect::<Option<Vec<_>>>()?.join(" and ");
    let of_source = format!("from {rows} where {same_key}");
    match scope {
        Scope::Column(column) => update(table, plan, column, &of_source),
        Scope::Inserts => Some(insert(table, rows, &same_key)),
        Scope::Deletes if table.referring_keys.is_empty() => Some(delete(table, plan, &of_source)),
        _ => None,
    }
}

fn update<'a>(table: &'a Table, plan: &Plan, position: usize, of_source: &str) -> Option<Candidate<'a>> {
    let column = &table.columns[position];
    let cell = format!("s.c{}", column.compared?);
    let value = format!("(select {cell} {of_source})");
    let differs = format!(
        "case when {} then 0 when {} and {cell} is null then 0 else 1 end = 1",
        column.equals(&cell),
        column.is_null()
    );
    Some(Candidate {
        scope: Scope::Column(position),
        relation: table.sql.clone(),
        condition: filtered(&plan.inputs.target.filters, &format!("exists (select 1 {of_source}\n    and {differs})")),
        values: update_values(table, position, &column.cast(&value)),
        reads: Vec::new(),
        statement: Box::new(move |condition| update_statement(table, vec![(position, column.cast(&value))], condition)),
    })
}

fn insert<'a>(table: &'a Table, rows: String, same_key: &str) -> Candidate<'a> {
    let stored = table.columns.iter().enumerate().filter(|(_, column)| column.role != Role::Generated);
    let values: Vec<(usize, String)> = stored
        .filter_map(|(position, column)| {
            Some((position, format!("({})", column.cast(&format!("s.c{}", column.compared?)))))
        })
        .collect();
    let (columns, selected): (Vec<usize>, Vec<String>) = values.iter().cloned().unzip();
    Candidate {
        scope: Scope::Inserts,
        relation: rows.clone(),
        condition: format!("not exists (select 1 from {} where {same_key})", table.sql),
        values,
        reads: Vec::new(),
        statement: Box::new(move |condition| {
            insert_statement(table, &columns, &format!("select {} from {rows}\nwhere {condition}", selected.join(", ")))
        }),
    }
}

fn delete<'a>(table: &'a Table, plan: &Plan, of_source: &str) -> Candidate<'a> {
    let stored = table.columns.iter().enumerate().filter(|(_, column)| column.role != Role::Generated);
    Candidate {
        scope: Scope::Deletes,
        relation: table.sql.clone(),
        condition: filtered(&plan.inputs.target.filters, &format!("not exists (select 1 {of_source})")),
        values: stored.map(|(position, column)| (position, column.sql.clone())).collect(),
        reads: Vec::new(),
        statement: Box::new(|condition| delete_statement(table, condition)),
    }
}
