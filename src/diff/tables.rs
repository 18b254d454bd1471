//! The tables of a schema, and what each looks like, for pairing those of two schemas.

use std::sync::Arc;

use super::discover::{PAIRING_SALT, Sample};
use super::files::Files;
use super::prepare::Setting;
use super::session::Session;
use super::{catalog, inspect};
use crate::engine::Access;
use crate::error::{Error, Kind, Result};
use crate::plan::Plan;
use crate::progress::Progress;
use crate::schema::{Portrait, find_name};
use crate::side::{Both, Side};
use crate::spec::{Connection, Resources, Spec};
use crate::sql::{Hash, Statements, table_name};
use crate::stop::Stop;

pub struct Listed {
    pub name: String,
    /// With its schema, as a user would write it.
    pub table: String,
    pub is_view: bool,
}

/// The partitions of a table are left out, since their rows are the table's. With no schema, it lists those that need none.
pub fn list_tables(connection: &Connection, schema: Option<&str>, stop: &Stop) -> Result<Vec<Listed>> {
    let mut session = Session::open(connection, Access::Read, &Resources::default(), stop, &Arc::default())?;
    session.begin()?;
    let query = &session.dialect.catalog.tables;
    let rows = catalog::catalog(&mut session, query, schema, None)?;
    let listed = |row: &Vec<String>| Listed {
        name: row[1].clone(),
        table: table_name(schema.map(|_| row[0].as_str()), &row[1]),
        is_view: row[2] == "view",
    };
    let whole = rows.iter().filter(|row| row[2] != "part");
    let Some(schema) = schema else { return Ok(whole.map(listed).collect()) };
    let mut schemas: Vec<&String> = rows.iter().map(|row| &row[0]).collect();
    schemas.dedup();
    let Some(own) = find_name(schema, &schemas)?.map(|index| schemas[index]) else {
        return Err(Error::new(format!("no table is visible in the schema `{schema}`"))
            .hint("check its name and this user's grants; in some engines a schema is a database, and in a database file it is usually main"));
    };
    Ok(whole.filter(|row| row[0] == *own).map(listed).collect())
}

/// Of each spec's source. Only digests leave the database, and a table that cannot be read is known by its name alone.
pub fn portraits(specs: &Both<Vec<Spec>>, stop: &Stop, progress: &Progress) -> Result<Both<Vec<Portrait>>> {
    stop.on_both(specs.as_ref(), |_, specs| {
        let of = |spec: &Spec| match portrait(spec, &stop.attempt(), progress) {
            Err(error) if error.kind == Kind::Stopped => Err(error),
            result => Ok(Portrait { name: spec.sides.source.origin.short_name(), ..result.unwrap_or_default() }),
        };
        specs.iter().map(of).collect()
    })
}

fn portrait(spec: &Spec, stop: &Stop, progress: &Progress) -> Result<Portrait> {
    let files = &Files::load(spec, stop, progress)?;
    let mut session = Setting { spec, files, stop, progress }.open(Side::Source)?;
    session.begin()?;
    let input = inspect::inspect(&mut session, &spec.sides.source, Side::Source, files.loaded.source.as_ref())?;
    // Every built-in engine has SHA-256, so any two tables' digests can be compared.
    let sql = Statements { plan: &Plan::solo(spec, &input)?.with_exact_forms()?, hash: Hash::Sha256 };
    let rows = session.count(&sql.count(Side::Source)?)?;
    let head = Sample::head(&mut session, sql, Some(PAIRING_SALT))?;
    let values = head.values().iter().map(|column| column.distinct().collect()).collect();
    Ok(Portrait {
        name: String::new(),
        columns: input.schema.columns.into_iter().map(|column| column.name).collect(),
        rows,
        values,
        together: head.values_together(1_000),
    })
}
