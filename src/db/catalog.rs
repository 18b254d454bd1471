//! Reading an engine's catalog: which tables there are, and their columns and keys.

use super::session::{Session, none_if_refused};
use crate::dialect::{Dialect, TableName, fill};
use crate::engine::{FetchedColumn, FetchedTable};
use crate::schema::{Column, Schema};
use crate::sql::Statement;
use crate::util::error::{Error, Kind, Result};
use crate::util::names::{find_name, split_name};
use crate::util::phrase::suggestion;
use crate::util::side::Side;

/// Runs one of the dialect's catalog queries. A NULL comes back as empty text, and an empty query gives no rows.
pub fn query_catalog(
    session: &mut Session,
    query: &str,
    schema: Option<&str>,
    table: Option<&str>,
) -> Result<Vec<Vec<String>>> {
    with_nulls(session, query, [None, schema, table]).map(without_nulls)
}

/// Like `query_catalog`, for a table that has been found.
pub fn query_table(session: &mut Session, query: &str, table: &TableName) -> Result<Vec<Vec<String>>> {
    with_nulls(session, query, parts(table)).map(without_nulls)
}

/// A catalog, a schema and a table.
type Parts<'a> = [Option<&'a str>; 3];

fn parts(table: &TableName) -> Parts<'_> {
    [table.catalog.as_deref(), Some(&table.schema), Some(&table.name)]
}

fn without_nulls(rows: Vec<Vec<Option<String>>>) -> Vec<Vec<String>> {
    rows.into_iter().map(|row| row.into_iter().map(Option::unwrap_or_default).collect()).collect()
}

fn default_schema(session: &mut Session) -> Result<Option<String>> {
    if session.default_schema.is_none() {
        session.default_schema = session.value(&Statement::metadata(&session.dialect.writing.default_schema))?;
    }
    Ok(session.default_schema.clone())
}

fn with_nulls(session: &mut Session, query: &str, [catalog, schema, table]: Parts) -> Result<Vec<Vec<Option<String>>>> {
    let dialect = session.dialect;
    if query.is_empty() {
        return Ok(Vec::new());
    }
    let default = if schema.is_none() && dialect.catalog.needs_schema { default_schema(session)? } else { None };
    let schema = schema.or(default.as_deref());
    let in_catalog = catalog.map(|catalog| dialect.identifier(catalog) + ".").unwrap_or_default();
    let quoted_schema = schema.map(|schema| in_catalog.clone() + &dialect.identifier(schema));
    let in_schema = quoted_schema.as_ref().map(|schema| format!("{schema}.")).unwrap_or_default();
    let from_schema = quoted_schema.map(|schema| format!("from {schema}")).unwrap_or_default();
    let relation = in_schema.clone() + &dialect.identifier(table.unwrap_or_default());
    let [catalog, schema, table] = [catalog, schema, table].map(|name| dialect.literal_or_null(name));
    let values = [
        ("catalog", &*catalog),
        ("schema", &schema),
        ("table", &table),
        ("in_catalog", &in_catalog),
        ("in_schema", &in_schema),
        ("from_schema", &from_schema),
        ("relation", &relation),
        ("relation_text", &dialect.literal(&relation)),
    ];
    let mut rows = session.table(&Statement::metadata(fill(query, &values)))?;
    // No catalog query has more than six columns, so padding to six lets callers index any of them.
    rows.iter_mut().for_each(|row| row.resize(6, None));
    Ok(rows)
}

pub fn columns_of(session: &mut Session, table: &TableName) -> Result<Vec<Column>> {
    let dialect = session.dialect;
    let mut columns = if dialect.catalog.columns.is_empty() {
        super::inspect::describe(session, &dialect.table(table))?
    } else {
        listed_columns(session, table)?
    };
    retype_by_definition(session, &dialect.table(table), &mut columns)?;
    Ok(columns)
}

fn listed_columns(session: &mut Session, table: &TableName) -> Result<Vec<Column>> {
    let dialect = session.dialect;
    let column = |mut row: Vec<Option<String>>| {
        let text = |index: usize| row[index].as_deref().unwrap_or_default();
        let column = Column { is_required: text(3) == "1", ..Column::named(dialect, text(0), text(1), text(2)) };
        Column { default: row[4].take(), ..column }
    };
    let rows = with_nulls(session, &dialect.catalog.columns, parts(table))?;
    if rows.is_empty() {
        // A synonym has no columns of its own.
        let described = none_if_refused(super::inspect::describe(session, &dialect.table(table)))?;
        return described
            .ok_or_else(|| Error::new("it has no column that this user may read").hint("grant SELECT on it"));
    }
    Ok(rows.into_iter().map(column).collect())
}

/// Finds a table, and reads its columns and keys.
pub fn look_up(session: &mut Session, written: &str, side: Side) -> Result<(TableName, Schema)> {
    let parts = split_name(written);
    let Some(fetched) = session.engine.fetch_table(&parts, &session.stop)? else {
        let (table, is_view) = find_table(session, written, side)?;
        return schema_of(session, &table, is_view).map(|schema| (table, schema));
    };
    let catalog = (parts.len() == 3).then(|| parts[0].clone());
    let table = TableName { catalog, schema: fetched.schema.clone(), name: parts[parts.len() - 1].clone() };
    let mut schema = fetched_schema(session.dialect, fetched);
    if schema.columns.is_empty() {
        schema.columns = super::inspect::describe(session, &session.dialect.table(&table))?;
    }
    Ok((table, schema))
}

fn fetched_schema(dialect: &Dialect, table: FetchedTable) -> Schema {
    let names = |is_wanted: fn(&FetchedColumn) -> bool| {
        table.columns.iter().filter(|column| is_wanted(column)).map(|column| column.name.clone()).collect()
    };
    let column = |own: &FetchedColumn| Column {
        is_required: own.is_required,
        default: own.default.clone(),
        ..Column::named(dialect, &own.name, &own.type_name, &own.type_name)
    };
    Schema {
        columns: table.columns.iter().map(column).collect(),
        required: names(|column| column.is_required),
        masked: names(|column| column.has_policy),
        has_primary_key: !table.primary_key.is_empty(),
        keys: Vec::from_iter(Some(table.primary_key).filter(|key| !key.is_empty())),
        has_constraints: !table.is_view,
        ..Schema::default()
    }
}

fn schema_of(session: &mut Session, table: &TableName, is_view: bool) -> Result<Schema> {
    let (queries, columns) = (&session.dialect.catalog, columns_of(session, table)?);
    // This gives each constraint's columns with one detail: whether a key is primary, or the table that a foreign key
    // refers to. A constraint on an expression has a column without a name, and is left out.
    let mut constraints = |query: &str| {
        let parts = query_table(session, query, table)?;
        let whole = parts
            .chunk_by(|a, b| a[0] == b[0])
            .map(|key| (key.iter().map(|row| row[2].clone()).collect::<Vec<_>>(), key[0][1].clone()));
        Ok::<Vec<_>, Error>(whole.filter(|(names, _)| names.iter().all(|name| !name.is_empty())).collect())
    };
    let mut keys = constraints(&queries.keys)?;
    keys.sort_by_key(|(_, is_primary)| is_primary != "1");
    Ok(Schema {
        required: columns.iter().filter(|column| column.is_required).map(|column| column.name.clone()).collect(),
        columns,
        has_primary_key: keys.first().is_some_and(|(_, is_primary)| is_primary == "1"),
        keys: keys.into_iter().map(|(names, _)| names).collect(),
        foreign_keys: if is_view { Vec::new() } else { constraints(&queries.foreign_keys)? },
        has_constraints: !is_view && !queries.keys.is_empty(),
        ..Schema::default()
    })
}

/// Corrects the types of columns for which only the text of the table's definition shows the real type.
fn retype_by_definition(session: &mut Session, relation: &str, columns: &mut [Column]) -> Result<()> {
    let Some(definition) = &session.dialect.catalog.definition else { return Ok(()) };
    // A failure is tolerated, because the engine may withhold a view's definition, which marks no types anyway.
    let rows =
        none_if_refused(session.table(&Statement::metadata(fill(&definition.statement, &[("relation", relation)]))))?;
    let text: String = rows.into_iter().flatten().flatten().flatten().collect();
    for column in columns {
        let spellings =
            [column.expression.clone(), column.name.clone(), format!("\"{}\"", column.name.replace('"', "\"\""))];
        let is_marked = |mark: &String| spellings.iter().any(|name| text.contains(&fill(mark, &[("column", name)])));
        if let Some((type_name, _)) = definition.types.iter().find(|(_, mark)| is_marked(mark)) {
            (column.declared, column.class) = (type_name.clone(), type_name.clone());
        }
    }
    Ok(())
}

/// Finds the table written as `name`, `schema.name` or `catalog.schema.name`, and also returns whether it is a view. An
/// exact match wins, and otherwise case is ignored.
pub fn find_table(session: &mut Session, written: &str, side: Side) -> Result<(TableName, bool)> {
    let (dialect, mut parts) = (session.dialect, split_name(written));
    if parts.len() == 3 && !written.starts_with(['"', '`']) {
        parts[0] = dialect.own_name(&parts[0]);
    }
    let [catalog, schema, name] = match parts.as_slice() {
        [catalog, schema, name] if dialect.catalog.reads_other_catalogs => {
            [catalog, schema, name].map(|own| Some(&**own))
        }
        [schema, name] => [None, Some(&**schema), Some(&**name)],
        [name] => [None, None, Some(&**name)],
        _ => [None, None, Some(written)],
    };
    // The dot may be a part of the table's own name.
    let with_dot = (catalog.is_none() && schema.is_some()).then_some([None, None, Some(written)]);
    for candidate in [[catalog, schema, name]].into_iter().chain(with_dot) {
        for query in [&dialect.catalog.exact_tables, &dialect.catalog.tables] {
            if let Some(found) = find_with(session, query, candidate)? {
                return Ok(found);
            }
        }
    }
    let others = without_nulls(with_nulls(session, &dialect.catalog.tables, [catalog, schema, None])?);
    let (name, names) =
        (name.unwrap_or_default(), Vec::from_iter(others.into_iter().map(|mut row| row.swap_remove(1))));
    let hint = if names.is_empty() {
        "no table is visible there; check the database in the URL, the schema, and this user's grants".to_string()
    } else {
        suggestion(name, &names, "tables")
    };
    Err(Error::new("there is no such table or view").hint(hint).of_kind(Kind::NoTable(side)))
}

fn find_with(session: &mut Session, query: &str, wanted: Parts) -> Result<Option<(TableName, bool)>> {
    let (found, [catalog, schema, name]) = (without_nulls(with_nulls(session, query, wanted)?), wanted);
    let qualify =
        |own_schema: &str, name: &str| if schema.is_some() { format!("{own_schema}.{name}") } else { name.to_string() };
    let names: Vec<String> = found.iter().map(|row| qualify(&row[0], &row[1])).collect();
    let index = find_name(&qualify(schema.unwrap_or_default(), name.unwrap_or_default()), &names)?;
    Ok(index.map(|index| &found[index]).map(|row| {
        let table = TableName { catalog: catalog.map(str::to_string), schema: row[0].clone(), name: row[1].clone() };
        (table, matches!(&*row[2], "view" | "synonym"))
    }))
}
