//! Asking an engine what a side is: its relation, columns and keys.

use std::collections::HashSet;

use super::session::{Session, tolerate};
use crate::engine::files::Loaded;
use crate::error::{Error, Result};
use crate::phrase::suggestion;
use crate::plan::Input;
use crate::schema::{Column, Schema, find_name};
use crate::side::{Both, Side};
use crate::spec::{Origin, Relation, SideSpec};
use crate::sql::{fill, split_name};

pub fn inspect(session: &mut Session, spec: &SideSpec, side: Side, file: Option<&Loaded>) -> Result<Input> {
    let dialect = session.dialect;
    let (relation, schema) = match (&spec.origin, file) {
        (Origin::Database { relation: Relation::Table(name), .. }, _) => {
            table(session, name).map(|(relation, schema)| (relation, Some(schema)))?
        }
        (Origin::Database { relation: Relation::Query(sql), .. }, _) => {
            (format!("({}) q", dialect.checked_query(sql)?), None)
        }
        (Origin::File { .. }, file) => {
            file.map(|file| (file.relation.clone(), file.schema.clone())).unwrap_or_default()
        }
    };
    let schema =
        schema.map_or_else(|| describe(session, &relation).map(|columns| Schema { columns, keys: Vec::new() }), Ok)?;
    let mut input = Input {
        dialect,
        relation,
        filters: Vec::new(),
        schema,
        notes: file.map(|file| file.notes.clone()).unwrap_or_default(),
    };
    if input.schema.columns.is_empty() {
        return Ok(input);
    }
    for filter in &spec.filters {
        let filter = dialect.checked_expression(filter)?;
        // Trying it now lets the message name the filter rather than a statement of ours.
        let place = format!("the filter `{}`", filter.trim());
        let trial = session.execute(&format!("select 1 from {} where ({filter}) limit 0", input.relation));
        trial.map_err(|error| error.within(place).hint(columns_hint(&input.schema)))?;
        input.filters.push(filter);
    }
    for (name, sql) in &spec.expressions {
        replace_column(session, &mut input, name, sql)
            .map_err(|error| error.within(format!("--{side}-expr {name}")))?;
    }
    Ok(input)
}

/// A file with no bytes has no header either. It is an empty table with the other side's columns.
pub fn fill_blank_files(inputs: &mut Both<Input>) {
    for side in Side::BOTH {
        if inputs[side].schema.columns.is_empty() {
            let blank = |column: &Column| Column {
                name: column.name.clone(),
                expression: "cast(null as text)".to_string(),
                ..Column::default()
            };
            inputs[side].schema.columns = inputs[side.other()].schema.columns.iter().map(blank).collect();
        }
    }
}

fn columns_hint(schema: &Schema) -> String {
    format!("the columns are {}", crate::phrase::listed(schema.names()))
}

/// A column for a user's SQL expression over a side.
pub fn expression_column(session: &mut Session, input: &Input, name: &str, sql: &str) -> Result<Column> {
    let expression = format!("({})", session.dialect.checked_expression(sql)?);
    let described = describe(session, &format!("(select {expression} as e from {}) q", input.relation))
        .map_err(|error| error.hint(columns_hint(&input.schema)))?;
    let column = described.into_iter().next().ok_or_else(|| Error::new("it gives no column"))?;
    Ok(Column { name: name.to_string(), reference: expression.clone(), expression, ..column })
}

/// A name that the side does not have adds a column.
fn replace_column(session: &mut Session, input: &mut Input, name: &str, sql: &str) -> Result<()> {
    let position = find_name(name, &input.schema.names())?;
    let name = position.map_or(name, |position| &input.schema.columns[position].name).to_string();
    let column = expression_column(session, input, &name, sql)?;
    match position {
        // The declared key still says which columns are the key, but a nullable column proves nothing unique.
        Some(position) => input.schema.columns[position] = column,
        None => input.schema.columns.push(column),
    }
    Ok(())
}

fn describe(session: &mut Session, relation: &str) -> Result<Vec<Column>> {
    let dialect = session.dialect;
    let sql = fill(&dialect.catalog.describe, &[("relation", relation)]);
    let described = session.describe(&sql)?;
    let mut seen = HashSet::new();
    if let Some(repeated) = described.iter().find(|column| !seen.insert(&column.name)) {
        return Err(Error::new(format!("it has two columns named `{}`", repeated.name)).hint("rename one with AS"));
    }
    let mut classes: Vec<String> = described.iter().map(|column| column.type_name.clone()).collect();
    if let Some(snippet) = dialect.catalog.type_of.as_ref().filter(|_| !described.is_empty()) {
        let type_of = |column: &crate::engine::Described| {
            fill(
                snippet,
                &[
                    ("v", &format!("d.{}", dialect.identifier(&column.name))),
                    ("reported", &dialect.literal(&column.type_name)),
                ],
            )
        };
        let types: Vec<String> = described.iter().map(type_of).collect();
        classes = session
            .table(&format!("select {} from ({sql}) d", types.join(", ")))?
            .into_iter()
            .flatten()
            .map(Option::unwrap_or_default)
            .collect();
    }
    let column = |(described, class): (crate::engine::Described, String)| {
        let declared = if dialect.catalog.type_of.is_some() { String::new() } else { class.to_lowercase() };
        plain_column(session, described.name, declared, class)
    };
    Ok(described.into_iter().zip(classes).map(column).collect())
}

fn plain_column(session: &Session, name: String, declared: String, class: String) -> Column {
    let (expression, reference) = (session.dialect.identifier(&name), session.dialect.readable_identifier(&name));
    Column { name, declared, class, is_required: false, expression, reference, file: None }
}

fn catalog(session: &mut Session, query: &str, schema: Option<&str>, table: Option<&str>) -> Result<Vec<Vec<String>>> {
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

fn table(session: &mut Session, written: &str) -> Result<(String, Schema)> {
    let dialect = session.dialect;
    let (schema, name) = find_table(session, written)?;
    let mut columns = Vec::new();
    for row in catalog(session, &dialect.catalog.columns, Some(&schema), Some(&name))? {
        columns.push(Column {
            is_required: row[3] == "1",
            ..plain_column(session, row[0].clone(), row[1].to_lowercase(), row[2].clone())
        });
    }
    if columns.is_empty() {
        return Err(Error::new("it has no column that this user may read").hint("grant SELECT on it"));
    }
    let mut parts = catalog(session, &dialect.catalog.keys, Some(&schema), Some(&name))?;
    parts.sort_by_key(|row| row[1] != "1");
    let keys = parts.chunk_by(|a, b| a[0] == b[0]).map(|key| key.iter().map(|row| row[2].clone()).collect::<Vec<_>>());
    let keys = keys.filter(|key| key.iter().all(|name| !name.is_empty())).collect();
    let relation = format!("{}.{}", dialect.identifier(&schema), dialect.identifier(&name));
    retype_by_definition(session, &relation, &mut columns)?;
    Ok((relation, Schema { columns, keys }))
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
fn find_table(session: &mut Session, written: &str) -> Result<(String, String)> {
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
            return Ok((found[index][0].clone(), found[index][1].clone()));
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
    Err(Error::new("there is no such table or view").hint(hint))
}
