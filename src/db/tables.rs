//! Listing the tables of a schema.

use std::sync::Arc;

use super::catalog;
use super::session::Session;
use crate::engine::Access;
use crate::spec::{Connection, Limits};
use crate::util::error::{Error, Result};
use crate::util::names::{find_name, table_name};
use crate::util::stop::Stop;

pub struct ListedTable {
    pub name: String,
    /// The name as a user would write it, with its schema if one was asked for.
    pub table: String,
    pub is_view: bool,
}

/// Lists the tables and views in `schema`, or with `None` those that can be named without a schema. The partitions of a
/// table and synonyms are left out, since their rows are already in another table.
pub fn list_tables(connection: &Connection, schema: Option<&str>, stop: &Stop) -> Result<Vec<ListedTable>> {
    let mut session = Session::open(connection, Access::Read, &Limits::default(), stop, &Arc::default())?;
    session.begin()?;
    let query = &session.dialect.catalog.tables;
    let rows = catalog::query_catalog(&mut session, query, schema, None)?;
    let listed = |row: &Vec<String>| ListedTable {
        name: row[1].clone(),
        table: table_name(schema.map(|_| row[0].as_str()), &row[1]),
        is_view: row[2] == "view",
    };
    let tables = rows.iter().filter(|row| !matches!(&*row[2], "part" | "synonym"));
    let Some(schema) = schema else { return Ok(tables.map(listed).collect()) };
    let mut schemas: Vec<&String> = rows.iter().map(|row| &row[0]).collect();
    schemas.dedup();
    let Some(stored_schema) = find_name(schema, &schemas)?.map(|index| schemas[index]) else {
        return Err(Error::new(format!("no table is visible in the schema `{schema}`"))
            .hint("check its name and this user's grants; in some engines a schema is a database, and in a database file it is usually main"));
    };
    Ok(tables.filter(|row| row[0] == *stored_schema).map(listed).collect())
}
