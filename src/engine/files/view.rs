//! A loaded file as a relation: the text to compare, and beside it typed columns for users' SQL.

use super::loader::{LoadedColumn, Table, stored_name};
use super::{Request, Store};
use crate::error::{Context, Result};
use crate::schema::{Column, FileColumn, Schema};
use crate::sql::fill;
use crate::value::{DateOrder, DecimalMark, Domain, Family, Reading, Spelling, Tally};

const MAX_INTEGER_DIGITS: usize = 18;
const MAX_DECIMAL_DIGITS: usize = 38;

/// `from` has the rows.
pub fn typed_view(store: &Store, request: &Request, table: &Table, from: &str) -> Result<(String, Schema)> {
    let has_unquoted_cell = table.columns.iter().any(|column| column.contents.has_unquoted_cell);
    let mut whole_file = Tally::default();
    table
        .columns
        .iter()
        .filter(|column| column.contents.tally.family() != Family::Text)
        .for_each(|column| whole_file += column.contents.tally);
    let (mut selected, mut columns) = (vec!["1 as whydiff_row".to_string()], Vec::new());
    // A delimiter at the end of every line makes a column with no name and no values.
    for (position, column) in
        table.columns.iter().enumerate().filter(|(_, column)| column.contents.has_value || !column.is_unnamed)
    {
        let file = FileColumn {
            tally: column.contents.tally,
            spelling: spelling(request, table, &column.contents.tally, &whole_file),
            delimiter: table.delimiter,
            is_always_quoted: !has_unquoted_cell && column.contents.has_empty_text,
            display_format: column.display_format.clone(),
        };
        let stored = stored_name(position);
        selected.push(format!(
            "{stored}, {} as {}",
            typed(store, column, &file, &stored)?,
            store.dialect.identifier(&column.name)
        ));
        columns.push(Column {
            name: column.name.clone(),
            declared: String::new(),
            class: type_name(store, Family::Text, &column.contents.tally),
            is_required: false,
            default: None,
            expression: stored,
            reference: store.dialect.readable_identifier(&column.name),
            file: Some(file),
        });
    }
    Ok((
        format!("(select {} from {from}) {}", selected.join(", "), request.table),
        Schema { columns, ..Schema::default() },
    ))
}

/// The user's word settles a convention, then the column's own cells, then the rest of the file.
fn spelling(request: &Request, table: &Table, column: &Tally, file: &Tally) -> Spelling {
    let marks = if column.marks.is_empty() { file.marks } else { column.marks };
    let orders = if column.orders.is_empty() { file.orders } else { column.orders };
    // Where the comma is the decimal mark, files are delimited by something else, mostly semicolons.
    let customary = match table.delimiter {
        _ if !marks.is_empty() => None,
        Some(b',') => Some(DecimalMark::Point),
        Some(b';') => None,
        _ => (column.with_comma == 0).then_some(DecimalMark::Point),
    };
    Spelling {
        decimal_mark: request
            .options
            .decimal_mark
            .or(marks.winner(DecimalMark::Point, DecimalMark::Comma))
            .or(customary),
        date_order: request.options.date_order.or(orders.winner(DateOrder::Dmy, DateOrder::Mdy)),
    }
}

fn typed(store: &Store, column: &LoadedColumn, file: &FileColumn, stored: &str) -> Result<String> {
    let family = file.family();
    let domain = if family == Family::Date { Domain::Timestamp } else { family.domain() };
    let type_name = type_name(store, family, &file.tally);
    let unsettled = match domain {
        Domain::Text | Domain::Json => return Ok(stored.to_string()),
        Domain::Number if file.spelling.decimal_mark.is_none() && file.tally.marks.either > 0 => Some("--decimal-mark"),
        Domain::Timestamp if file.spelling.date_order.is_none() && file.tally.orders.either > 0 => Some("--date-order"),
        _ => None,
    };
    // A filter would otherwise drop the ambiguous cells in silence.
    if let Some(option) = unsettled {
        let message =
            store.dialect.literal(&format!("`{}` is ambiguous in the file; settle it with {option}", column.name));
        return Ok(fill(&store.snippets.refuse, &[("v", stored), ("message", &message), ("type", &type_name)]));
    }
    let reading = Reading {
        domain,
        against: Some(family).filter(|family| *family == Family::Boolean),
        spelling: Some(file.spelling),
        ..Reading::default()
    };
    let reading = store.dialect.literal(&serde_json::to_string(&reading).context("cannot describe a column")?);
    let canonical =
        fill(store.dialect.expressions.canonical.as_deref().unwrap_or("{v}"), &[("reading", &reading), ("v", stored)]);
    Ok(fill(&store.snippets.typed, &[("v", &canonical), ("type", &type_name)]))
}

pub fn type_name(store: &Store, family: Family, tally: &Tally) -> String {
    let digits = tally.most_whole_digits + tally.most_decimals;
    let family = match family {
        Family::Integer | Family::Decimal if digits > MAX_DECIMAL_DIGITS => Family::Float64,
        Family::Integer if digits > MAX_INTEGER_DIGITS => Family::Decimal,
        family => family,
    };
    // Room to spare, so that arithmetic on the column does not overflow.
    let digits = if digits <= 9 { MAX_INTEGER_DIGITS } else { MAX_DECIMAL_DIGITS };
    let snippet = store.snippets.types.get(&family).map_or("", String::as_str);
    fill(snippet, &[("digits", &digits.to_string()), ("scale", &tally.most_decimals.to_string())])
}
