//! The conditions by which a statement finds its rows, and makes sure that they have not changed.

use super::Write;
use crate::dialect::fill;
use crate::repair::change::{Cell, Image, Kind, used};
use crate::repair::table::{ReferringKey, Table};

/// Engines limit the depth of an expression, so a longer chain of conditions is cut into groups of this size.
const CHAIN: usize = 32;

fn chained(conditions: &[String], separator: &str) -> String {
    if conditions.len() <= CHAIN {
        return conditions.join(separator);
    }
    let groups: Vec<String> = conditions.chunks(CHAIN).map(|group| format!("({})", group.join(separator))).collect();
    chained(&groups, separator)
}

pub fn all(conditions: &[String]) -> String {
    chained(conditions, " and ")
}

pub fn any(conditions: &[String]) -> String {
    format!("(\n     {})", chained(conditions, "\n  or "))
}

/// The condition that a row has exactly the image's key.
pub fn has_key(table: &Table, image: &Image) -> String {
    let part = |&position: &usize| match (&table.columns[position], &image[position]) {
        (column, Cell::Null) => column.is_null(),
        (column, cell) => column.finds(&column.literal(cell)),
    };
    all(&table.key.iter().filter(|column| image[**column].is_used()).map(part).collect::<Vec<_>>())
}

/// The condition that a row has exactly the image's cells.
pub fn is_row(table: &Table, image: &Image) -> String {
    let others = used(image)
        .filter(|column| !table.key.contains(column))
        .map(|column| table.columns[column].has(&image[column]));
    all(&std::iter::once(has_key(table, image)).chain(others).collect::<Vec<_>>())
}

/// A list of values for one of the key's columns, by which an engine finds all of the rows quickly, and perhaps others.
pub fn lookup(table: &Table, images: &[&Image]) -> Option<String> {
    let has_values = |column: &&usize| {
        table.columns[**column].forms.has_lookup && images.iter().all(|image| image[**column].text().is_some())
    };
    let position = *table.key.iter().find(has_values)?;
    let mut literals: Vec<String> =
        images.iter().map(|image| table.columns[position].literal(&image[position])).collect();
    literals.dedup();
    Some(format!("{} in ({})", table.columns[position].sql, literals.join(", ")))
}

/// A condition for the rows with these images' keys, and perhaps for others.
pub fn among(table: &Table, images: &[&Image]) -> String {
    let each = || any(&images.iter().map(|image| has_key(table, image)).collect::<Vec<_>>());
    match lookup(table, images) {
        Some(list) if table.key.len() == 1 => list,
        Some(list) => format!("{list} and {}", each()),
        None => each(),
    }
}

/// The comparison's filters, if the writes must repeat them.
pub fn filters(table: &Table, writes: &[Write]) -> String {
    let filters = if writes[0].is_filtered { &table.filters[..] } else { &[] };
    filters.iter().map(|filter| format!(" and ({filter})")).collect()
}

/// The guard of an update or a delete.
pub fn guard(table: &Table, write: &Write) -> String {
    let cascading = table.referring_keys.iter().filter(|key| write.kind() == Kind::Delete && !key.on_delete.is_empty());
    let unreferred = cascading.filter_map(|key| is_not_referred_to(table, key, &write.guard));
    std::iter::once(is_row(table, &write.guard)).chain(unreferred).collect::<Vec<_>>().join("\n  and ")
}

/// A row that came to refer to this one after the comparison would otherwise be deleted or changed with it.
fn is_not_referred_to(table: &Table, key: &ReferringKey, image: &Image) -> Option<String> {
    let refers = |(name, referred): &(String, usize)| {
        image[*referred].text().map(|_| {
            format!("{} = {}", table.dialect.identifier(name), table.columns[*referred].literal(&image[*referred]))
        })
    };
    let mut conditions: Vec<String> = key.columns.iter().map(refers).collect::<Option<_>>()?;
    let mut child = table.dialect.table(&key.table);
    if table.snippets.refers_in_parents_terms {
        (conditions, child) = (vec![refers_by_join(table, key)], format!("{child} whydiff_child"));
    }
    if Some(&key.table) == table.name.as_ref() {
        conditions.push(format!("not ({})", has_key(table, image)));
    }
    let values = [("table", &*child), ("condition", &all(&conditions))];
    Some(format!("not {}", fill(&table.snippets.has_rows, &values)))
}

/// The condition that the row `whydiff_child` refers to the table's row. The parent's column is on the left, so that its
/// collation decides.
pub fn refers_by_join(table: &Table, key: &ReferringKey) -> String {
    let part = |(name, referred): &(String, usize)| {
        format!("{}.{} = whydiff_child.{}", table.sql, table.columns[*referred].sql, table.dialect.identifier(name))
    };
    all(&key.columns.iter().map(part).collect::<Vec<_>>())
}

/// The condition of an update or a delete of these rows.
pub fn with_lookup(table: &Table, writes: &[Write]) -> String {
    let condition = match writes {
        [write] => guard(table, write),
        _ => {
            let list = lookup(table, &writes.iter().map(Write::row).collect::<Vec<_>>());
            let each = any(&writes.iter().map(|write| guard(table, write)).collect::<Vec<_>>());
            list.map(|list| format!("{list} and ")).unwrap_or_default() + &each
        }
    };
    condition + &filters(table, writes)
}
