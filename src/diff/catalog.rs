//! Reading an engine's catalog: which tables there are, and their columns and keys.

use super::session::{Session, tolerate};
use crate::error::{Error, Kind, Result};
use crate::phrase::suggestion;
use crate::schema::{Column, Schema, find_name};
use crate::side::Side;
use crate::sql::{TableName, fill, split_name};

pub fn catalog(
    session: &mut Session,
    query: &str,
    schema: Option<&str>,
    table: Option<&str>,
) -> Result<Vec<Vec<String>>> {
    let dialect = session.dialect;
    let rows = session.table(&fill(
        query,
        &[("schema", &dialect.literal_or_null(schema)), ("table", &dialect.literal_or_null(table))],
    ))?;
    // Every catalog query has at most four columns, so none can be indexed out of range.
    Ok(rows
        .into_iter()
        .map(|row| {
            row.into_iter().map(Option::unwrap_or_default).chain(std::iter::repeat(String::new())).take(4).collect()
        })
        .collect())
}

pub fn schema_of(session: &mut Session, table: &TableName) -> Result<Schema> {
    let (dialect, TableName { schema, name }) = (session.dialect, table);
    let mut columns = Vec::new();
    for row in catalog(session, &dialect.catalog.columns, Some(schema), Some(name))? {
        columns.push(Column { is_required: row[3] == "1", ..Column::named(dialect, &row[0], &row[1], &row[2]) });
    }
    if columns.is_empty() {
        return Err(Error::new("it has no column that this user may read").hint("grant SELECT on it"));
    }
    let mut parts = catalog(session, &dialect.catalog.keys, Some(schema), Some(name))?;
    parts.sort_by_key(|row| row[1] != "1");
    let keys = parts.chunk_by(|a, b| a[0] == b[0]).map(|key| key.iter().map(|row| row[2].clone()).collect::<Vec<_>>());
    let keys = keys.filter(|key| key.iter().all(|name| !name.is_empty())).collect();
    retype_by_definition(session, &dialect.table(table), &mut columns)?;
    Ok(Schema { columns, keys })
}

fn retype_by_definition(session: &mut Session, relation: &str, columns: &mut [Column]) -> Result<()> {
    let Some(definition) = &session.dialect.catalog.definition else { return Ok(()) };
    // A view's definition may be withheld, and marks no types anyway.
    let rows = tolerate(session.table(&fill(&definition.statement, &[("relation", relation)])))?;
    let text: String = rows.into_iter().flatten().flatten().flatten().collect();
    for column in columns {
        let spellings = [column.expression.clone(), format!("\"{}\"", column.name.replace('"', "\"\""))];
        let is_marked = |mark: &String| spellings.iter().any(|name| text.contains(&fill(mark, &[("column", name)])));
        if let Some((type_name, _)) = definition.types.iter().find(|(_, mark)| is_marked(mark)) {
            (column.declared, column.class) = (type_name.clone(), type_name.clone());
        }
    }
    Ok(())
}

/// Finds `name` or `schema.name`, exactly or else in another case. A name may itself hold a dot.
pub fn find_table(session: &mut Session, written: &str, side: Side) -> Result<TableName> {
    let query = &session.dialect.catalog.tables;
    let parts = split_name(written);
    let (schema, name) = match parts.as_slice() {
        [schema, name] => (Some(schema.as_str()), name.as_str()),
        [name] => (None, name.as_str()),
        _ => (None, written),
    };
    for (schema, name) in [(schema, name)].into_iter().chain(schema.map(|_| (None, written))) {
        let found = catalog(session, query, schema, Some(name))?;
        let qualify = |own_schema: &str, name: &str| {
            if schema.is_some() { format!("{own_schema}.{name}") } else { name.to_string() }
        };
        let names: Vec<String> = found.iter().map(|row| qualify(&row[0], &row[1])).collect();
        if let Some(index) = find_name(&qualify(schema.unwrap_or_default(), name), &names)? {
            return Ok(TableName { schema: found[index][0].clone(), name: found[index][1].clone() });
        }
    }
    let names: Vec<String> =
        catalog(session, query, schema, None)?.into_iter().map(|mut row| row.swap_remove(1)).collect();
    let hint = match names.is_empty() {
        true => {
            "no table is visible there; check the database in the URL, the schema, and this user's grants".to_string()
        }
        false => suggestion(name, &names, "tables"),
    };
    Err(Error::new("there is no such table or view").hint(hint).of_kind(Kind::NoTable(side)))
}
