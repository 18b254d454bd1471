//! An INSERT of several rows, each of which goes in only if no row has its key.

use super::Write;
use super::conditions::{all, filters};
use crate::dialect::fill;
use crate::repair::change::{Cell, used};
use crate::repair::table::Table;
use crate::repair::values::Role;

/// The column of `new_rows` at a position, counted from 0.
pub fn new_cell(position: usize) -> String {
    format!("new_rows.column{}", position + 1)
}

/// The relation `new_rows`, with these lists of literals as its rows.
pub fn new_rows(table: &Table, rows: &[Vec<String>]) -> String {
    let names: Vec<String> = (1..=rows[0].len()).map(|number| format!("column{number}")).collect();
    if let Some(snippet) = &table.snippets.values {
        let rows: Vec<String> = rows.iter().map(|row| format!("  ({})", row.join(", "))).collect();
        return fill(snippet, &[("rows", &rows.join(",\n")), ("names", &names.join(", "))]);
    }
    let named: Vec<String> = rows[0].iter().zip(&names).map(|(literal, name)| format!("{literal} as {name}")).collect();
    let select = |row: &Vec<String>| format!("select {}{}", row.join(", "), table.dialect.syntax.no_table);
    let selects: Vec<String> = std::iter::once(&named).chain(&rows[1..]).map(select).collect();
    format!("(\n  {}\n) new_rows", selects.join("\n  union all "))
}

pub fn literals(table: &Table, write: &Write) -> Vec<String> {
    used(&write.cells).map(|column| table.columns[column].literal(&write.cells[column])).collect()
}

/// An INSERT of the first columns of `new_rows`. `rest` is what follows FROM.
pub fn insert_new_rows(table: &Table, columns: &[usize], rest: &str) -> String {
    let values: Vec<String> =
        columns.iter().enumerate().map(|(place, column)| table.columns[*column].cast(&new_cell(place))).collect();
    insert_statement(table, columns, &format!("select {}\nfrom {rest}", values.join(", ")))
}

pub fn insert_statement(table: &Table, columns: &[usize], query: &str) -> String {
    let has_identity = columns.iter().any(|column| table.columns[*column].role == Role::Identity);
    let names: Vec<&str> = columns.iter().map(|column| table.columns[*column].sql.as_str()).collect();
    let snippet = if has_identity { &table.snippets.insert_identity } else { &table.snippets.insert };
    fill(snippet, &[("table", &table.sql), ("columns", &names.join(", ")), ("query", query)])
}

pub fn insert(table: &Table, writes: &[Write]) -> String {
    let columns: Vec<usize> = used(&writes[0].cells).collect();
    let (mut key, mut new_key, mut conditions) = (Vec::new(), Vec::new(), Vec::new());
    for (place, position) in columns.iter().enumerate().filter(|(_, column)| table.key.contains(column)) {
        let column = &table.columns[*position];
        let value = column.cast(&new_cell(place));
        let has_null = writes.iter().any(|write| write.cells[*position] == Cell::Null);
        conditions.push(match column.finds(&value) {
            found if has_null => format!("({found} or {} and {} is null)", column.is_null(), new_cell(place)),
            found => found,
        });
        key.push(column.sql.clone());
        new_key.push(value);
    }
    let condition = all(&conditions) + &filters(table, writes);
    let values =
        [("table", &*table.sql), ("condition", &condition), ("key", &key.join(", ")), ("new_key", &new_key.join(", "))];
    let rows: Vec<Vec<String>> = writes.iter().map(|write| literals(table, write)).collect();
    insert_new_rows(
        table,
        &columns,
        &format!("{}\nwhere {}", new_rows(table, &rows), fill(&table.snippets.is_missing, &values)),
    )
}
