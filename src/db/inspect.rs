//! Asking an engine what a side is: its relation, columns and keys.

use std::collections::HashSet;

use super::session::{Session, none_if_refused};
use super::{catalog, composites, policies};
use crate::dialect::{TableName, TimeTravel, fill};
use crate::files::LoadedSide;
use crate::plan::Input;
use crate::schema::{Column, Schema};
use crate::spec::{Relation, SideSpec};
use crate::sql::Statement;
use crate::util::error::{Error, Kind, Result};
use crate::util::names::find_name;
use crate::util::side::{Both, Side};

pub fn inspect(session: &mut Session, spec: &SideSpec, side: Side, file: Option<&LoadedSide>) -> Result<Input> {
    let dialect = session.dialect;
    let mut listed = None;
    let (relation, schema) = match spec.origin.relation() {
        Some(Relation::Table(name)) => match look_up(session, name, side)? {
            Found::Listed(table, schema) => (dialect.table(listed.insert(table)), Some(*schema)),
            Found::Unlisted(relation) => (relation, None),
        },
        Some(Relation::Query(sql)) => (format!("({}) q", dialect.checked_query(sql)?), None),
        None => file.map(|file| (file.relation.clone(), file.schema.clone())).unwrap_or_default(),
    };
    let mut schema = match schema {
        Some(schema) => schema,
        None => Schema { columns: describe(session, &relation)?, ..Schema::default() },
    };
    let relation =
        travel(session, spec, relation, &mut schema).map_err(|error| error.within(format!("--{side}-at")))?;
    let mut input = Input {
        dialect,
        relation: dialect.without_hiding(relation, &schema.names()),
        filters: Vec::new(),
        schema,
        notes: file.map(|file| file.notes.clone()).unwrap_or_default(),
    };
    if input.schema.columns.is_empty() {
        return Ok(input);
    }
    policies::inspect(session, side, listed.as_ref(), &mut input)?;
    // The later queries about a table, as for its sequences, look only in the connection's own catalog.
    input.schema.table = listed.filter(|table| table.catalog.is_none());
    for sql in spec.filters.iter().chain(spec.expressions.iter().map(|(_, sql)| sql)) {
        let note = |column: &Column| {
            format!(
                "some cells of the {side}'s `{}` are not of its type, and filters and expressions see them as NULL",
                column.name
            )
        };
        let notes: Vec<String> =
            input.schema.unreadable_in(sql).map(note).filter(|note| !input.notes.contains(note)).collect();
        input.notes.extend(notes);
    }
    for filter in &spec.filters {
        let filter = dialect.checked_expression(filter)?;
        // The filter is tried by itself, so that an error can name it rather than a generated statement.
        let place = format!("the filter `{}`", filter.trim());
        let trial = session.execute(&Statement::read(dialect.filter_check(&input.relation, &filter)));
        trial.map_err(|error| error.within(place).hint(columns_hint(&input.schema)))?;
        input.filters.push(filter);
    }
    for (name, sql) in &spec.expressions {
        // In a run of many tables, the expression is skipped for a table that lacks the column and cannot evaluate it.
        let may_not_apply = spec.is_one_of_many && find_name(name, &input.schema.names())?.is_none();
        if may_not_apply && session.attempt(|session| expression_column(session, &input, name, sql))?.is_none() {
            continue;
        }
        replace_column(session, &mut input, name, sql)
            .map_err(|error| error.within(format!("--{side}-expr {name}")))?;
    }
    composites::add_shapes(session, &input.relation, &mut input.schema.columns)?;
    Ok(input)
}

enum Found {
    Listed(TableName, Box<Schema>),
    /// The quoted name of something that the catalog does not list.
    Unlisted(String),
}

fn look_up(session: &mut Session, name: &str, side: Side) -> Result<Found> {
    let listed = |(table, schema)| Found::Listed(table, Box::new(schema));
    let Some(relation) = session.dialect.unlisted_table(name) else {
        return catalog::look_up(session, name, side).map(listed);
    };
    if !session.dialect.catalog.reads_other_catalogs {
        return Ok(Found::Unlisted(relation));
    }
    // A name in three parts may also be a wildcard, or a table of another table's history.
    match catalog::look_up(session, name, side) {
        Err(error) if error.kind == Kind::NoTable(side) => {
            none_if_refused(describe(session, &relation))?.map(|_| Found::Unlisted(relation)).ok_or(error)
        }
        found => Ok(none_if_refused(found)?.map_or(Found::Unlisted(relation), listed)),
    }
}

/// Returns the relation as it was at the side's `at`, and adjusts `schema` to match. The table may have had other
/// columns then, and today's constraints need not have held.
fn travel(session: &mut Session, spec: &SideSpec, relation: String, schema: &mut Schema) -> Result<String> {
    // A Delta or Iceberg table was loaded at its version.
    if spec.origin.is_embedded() {
        return Ok(relation);
    }
    let Some(moment) = &spec.at else { return Ok(relation) };
    let table = matches!(spec.origin.relation(), Some(Relation::Table(_))).then_some(relation.as_str());
    let relation = match session.dialect.time_travel(table, moment)? {
        TimeTravel::Relation(past) => {
            let (today, then) = (std::mem::take(&mut schema.columns), describe(session, &past)?);
            // The catalog may name types more precisely than `describe` does, so its columns are kept if nothing has
            // changed. To tell, today's relation is described in the same way as the past one.
            let is_unchanged = describe(session, &relation)?
                .iter()
                .map(|column| (&column.name, &column.class))
                .eq(then.iter().map(|column| (&column.name, &column.class)));
            schema.columns = if is_unchanged { today } else { then };
            past
        }
        TimeTravel::StatementEnding(ending) => {
            session.time_travel_clause = Some(ending);
            relation
        }
    };
    for column in &mut schema.columns {
        column.is_required = false;
    }
    let names: Vec<String> = schema.columns.iter().map(|column| column.name.clone()).collect();
    schema.keys.retain(|key| key.iter().all(|name| names.contains(name)));
    schema.has_constraints = false;
    Ok(relation)
}

/// Gives an empty file the other side's columns. It has no header, so it is treated as a table without rows.
pub fn fill_blank_files(inputs: &mut Both<Input>) {
    for side in Side::BOTH {
        if inputs[side].schema.columns.is_empty() {
            let blank = |column: &Column| Column {
                name: column.name.clone(),
                expression: "cast(null as text)".to_string(),
                ..Column::default()
            };
            inputs[side].schema.columns = inputs[side.other()].schema.columns.iter().map(blank).collect();
            inputs[side].schema.is_blank = true;
        }
    }
}

fn columns_hint(schema: &Schema) -> String {
    format!("the columns are {}", crate::util::phrase::listed(schema.names()))
}

/// A column for a user's SQL expression over a side.
pub fn expression_column(session: &mut Session, input: &Input, name: &str, sql: &str) -> Result<Column> {
    let expression = format!("({})", session.dialect.checked_expression(sql)?);
    let described = describe(session, &format!("(select {expression} as e from {}) q", input.relation))
        .map_err(|error| error.hint(columns_hint(&input.schema)))?;
    let column = described.into_iter().next().ok_or_else(|| Error::new("it gives no column"))?;
    Ok(Column { name: name.to_string(), reference: expression.clone(), expression, is_expression: true, ..column })
}

/// Replaces the column `name` with a user's expression, or adds such a column if the side has none of that name.
fn replace_column(session: &mut Session, input: &mut Input, name: &str, sql: &str) -> Result<()> {
    let position = find_name(name, &input.schema.names())?;
    let name = position.map_or(name, |position| &input.schema.columns[position].name).to_string();
    let column = expression_column(session, input, &name, sql)?;
    match position {
        // A declared key keeps this column. The new column is nullable, so the key is not taken as proven unique.
        Some(position) => input.schema.columns[position] = column,
        None => input.schema.columns.push(column),
    }
    Ok(())
}

/// Asks the engine for the columns of any relation, without using the catalog.
pub fn describe(session: &mut Session, relation: &str) -> Result<Vec<Column>> {
    let dialect = session.dialect;
    let sql = fill(
        &dialect.catalog.describe,
        &[("relation", relation), ("query", &dialect.literal(&format!("select * from {relation}")))],
    );
    let described = session.describe(&sql)?;
    if described.is_empty() {
        return Err(Error::new("the engine describes it as having no columns"));
    }
    let mut seen = HashSet::new();
    if let Some(repeated) = described.iter().find(|column| !seen.insert(&column.name)) {
        return Err(Error::new(format!("it has two columns named `{}`", repeated.name)).hint("rename one with AS"));
    }
    let mut classes: Vec<String> = described.iter().map(|column| column.type_name.clone()).collect();
    if let Some(snippet) = dialect.catalog.type_of.as_ref() {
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
            .table(&Statement::read(format!("select {} from ({sql}) d", types.join(", "))))?
            .into_iter()
            .flatten()
            .map(Option::unwrap_or_default)
            .collect();
    }
    let column = |(described, class): (crate::engine::Described, String)| {
        let declared = if dialect.catalog.type_of.is_some() { String::new() } else { class.to_lowercase() };
        Column::named(dialect, &described.name, &declared, &class)
    };
    Ok(described.into_iter().zip(classes).map(column).collect())
}
