//! Inserts and deletes in a table that may have identical rows. No key can guard those, so each statement counts the
//! copies of its rows, and acts only where there are as many as before.

use super::Write;
use super::conditions::{any, filters, guard, is_row, lookup};
use super::inserts::{insert_new_rows, literals, new_cell, new_rows};
use crate::repair::change::{Image, used};
use crate::repair::table::Table;

/// A query of `columns` and of `whydiff_row`, which is the number of the write that each row matches, or NULL.
fn matching(table: &Table, writes: &[Write], columns: &str, condition: impl Fn(&Write) -> String) -> String {
    let branches: String = writes
        .iter()
        .enumerate()
        .map(|(number, write)| format!("\n    when {} then {number}", condition(write)))
        .collect();
    let rows: Vec<&Image> = writes.iter().map(Write::row).collect();
    let narrowed = lookup(table, &rows).unwrap_or("1 = 1".to_string());
    format!(
        "select {columns}case{branches}\n  end as whydiff_row\n  from {} where {narrowed}{}",
        table.sql,
        filters(table, writes)
    )
}

pub fn insert(table: &Table, writes: &[Write]) -> String {
    let columns: Vec<usize> = used(&writes[0].cells).collect();
    let copies = |(number, write): (usize, &Write)| {
        std::iter::repeat_n(
            [literals(table, write), vec![number.to_string(), write.seen.to_string()]].concat(),
            write.copies as usize,
        )
    };
    let rows = new_rows(table, &writes.iter().enumerate().flat_map(copies).collect::<Vec<_>>());
    let matching = matching(table, writes, "", |write| is_row(table, &write.cells));
    let [number, seen] = [0, 1].map(|place| new_cell(columns.len() + place));
    let counted =
        format!("select whydiff_row, count(*) as copies from (\n  {matching}\n) matching group by whydiff_row");
    insert_new_rows(
        table,
        &columns,
        &format!(
            "{rows}\nleft join ({counted}) counted on counted.whydiff_row = {number}\nwhere coalesce(counted.copies, 0) = {seen}"
        ),
    )
}

/// The condition for the copies that are to be deleted, which are the newest ones.
pub fn surplus(table: &Table, writes: &[Write]) -> String {
    let (identity, age) = (table.snippets.row_identity.as_deref().unwrap_or_default(), &table.snippets.newest_first);
    let matching = matching(table, writes, &format!("{identity} as whydiff_id, {age} as whydiff_age, "), |write| {
        guard(table, write)
    });
    let is_surplus = |(number, write): (usize, &Write)| {
        format!("whydiff_row = {number} and copies = {} and place <= {}", write.seen, write.copies)
    };
    format!(
        "{identity} in (select whydiff_id from (\n  select whydiff_id, whydiff_row, count(*) over (partition by whydiff_row) as copies,\n    \
         row_number() over (partition by whydiff_row order by whydiff_age desc) as place\n  \
         from ({matching}) matching where whydiff_row is not null\n) numbered where {})",
        any(&writes.iter().enumerate().map(is_surplus).collect::<Vec<_>>())
    )
}
