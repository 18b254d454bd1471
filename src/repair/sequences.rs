//! Moves a sequence past the keys that a repair writes, so that the application's next insert does not clash.

use super::change::{Changes, Kind};
use super::table::Table;
use crate::db::Session;
use crate::dialect::fill;
use crate::expr::order;
use crate::sql::Statement;
use crate::util::error::Result;
use crate::value::number;

/// The statements that move each sequence of the table. Each does nothing if its sequence is far enough already.
pub fn moves(
    session: &mut Session,
    table: &Table,
    writes: &Changes,
    warnings: &mut Vec<String>,
) -> Result<Vec<String>> {
    let (Some(snippet), Some(name)) = (&table.snippets.move_sequence, &table.name) else { return Ok(Vec::new()) };
    let mut statements = Vec::new();
    for row in table.catalog(session, &table.dialect.catalog.sequences)? {
        let (sequence, Some(column)) = (&row[1], table.position(&row[0])) else { continue };
        if *sequence == table.snippets.automatic_sequence || !gives_new_values(table, writes, column)? {
            continue;
        }
        if row[2].is_empty() && row[3].is_empty() {
            warnings.push(format!("the sequence {sequence} is not moved forward, since this user cannot read it"));
        } else if let Some(greatest) = greatest(session, table, column, writes)?.filter(|text| number::is_plain(text)) {
            let in_schema = table.dialect.table(&name.beside(sequence.clone()));
            let [own, schema, both] = [sequence, &name.schema, &in_schema].map(|text| table.dialect.literal(text));
            let texts = [("sequence_text", &*own), ("schema_text", &schema), ("in_schema_text", &both)];
            statements.push(fill(snippet, &[&texts[..], &[("sequence", sequence), ("greatest", &greatest)]].concat()));
        }
    }
    Ok(statements)
}

fn gives_new_values(table: &Table, writes: &Changes, column: usize) -> Result<bool> {
    for change in writes.read()? {
        let change = change?;
        if change.writes(column) && (change.kind() == Kind::Insert || change.changes_key(table)) {
            return Ok(true);
        }
    }
    Ok(false)
}

/// The canonical text of the greatest value that a column has now, or that one of the changes gives it.
pub fn greatest(session: &mut Session, table: &Table, position: usize, changes: &Changes) -> Result<Option<String>> {
    let column = &table.columns[position];
    let statement =
        Statement::read(format!("select {} from {}", column.sent(&format!("max({})", column.sql)), table.sql));
    let mut greatest = session.value(&statement)?.map(|text| column.own_canonical(&text).into_owned());
    for change in changes.read()? {
        let change = change?;
        let Some(new) = change.after.get(position).and_then(|cell| cell.text()).map(|text| column.own_canonical(text))
        else {
            continue;
        };
        if greatest
            .as_ref()
            .is_none_or(|old| order(column.family.domain(), &new, old).is_some_and(|order| order.is_gt()))
        {
            greatest = Some(new.into_owned());
        }
    }
    Ok(greatest)
}
