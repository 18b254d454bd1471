//! The scratch tables of a thorough check.
//!
//! Row `(k, i, j)` has value `i` of case `k` in the source, and value `j` in the target. Its other cells are NULL, so that
//! no type's difference can stand in for that of another.

use std::sync::Arc;
use std::time::Duration;

use super::types::{TypeList, Values};
use crate::db::Session;
use crate::dialect::{Dialect, TableName};
use crate::engine::Access;
use crate::spec::{Connection, Limits};
use crate::sql::{DiffQuery, Statement};
use crate::util::error::{Error, Result};
use crate::util::names::table_name;
use crate::util::side::{Both, Side};
use crate::util::stop::Stop;

pub const KEY: [&str; 3] = ["k", "i", "j"];
const CLEANUP_TIMEOUT: Duration = Duration::from_secs(60);

pub struct Tables {
    pub connection: Connection,
    dialect: &'static Dialect,
    declares_columns: bool,
    values: TableName,
    sides: Both<TableName>,
}

pub fn column(case: usize) -> String {
    format!("c{case}")
}

impl Tables {
    /// The names are new in each run, so no table of the user's is ever touched.
    pub fn new(connection: &Connection, dialect: &'static Dialect, schema: &str, types: &TypeList) -> Self {
        let run = uuid::Uuid::new_v4().simple().to_string();
        let table = |ending: &str| {
            TableName::new(dialect.own_name(schema), dialect.own_name(&format!("whydiff_{}_{ending}", &run[..12])))
        };
        let sides = Both::from_fn(|side| table(&side.to_string()));
        let declares_columns = types.declares_columns(dialect);
        Self { connection: connection.clone(), dialect, declares_columns, values: table("values"), sides }
    }

    pub fn name(&self, side: Side) -> String {
        table_name(Some(&self.sides[side].schema), &self.sides[side].name)
    }

    pub fn create(&self, cases: &[&Values], stop: &Stop) -> Result<()> {
        let mut statements = self.of_values(cases);
        for side in Side::BOTH {
            statements.extend(self.of_pairs(cases, side));
        }
        self.write(&statements, stop)
    }

    /// This runs after Ctrl-C too.
    pub fn drop_all(&self) -> Result<()> {
        let tables = [&self.values, &self.sides.source, &self.sides.target];
        let stop = Stop::default().with_timeout(Some(CLEANUP_TIMEOUT));
        self.write(&tables.map(|table| self.dialect.drop_table(table)), &stop).map_err(|error| {
            let names = tables.map(|table| self.dialect.table(table)).join(", ");
            Error::new(format!("cannot clean up: {}", error.message()))
                .hint(format!("drop any of these that exist: {names}"))
        })
    }

    fn write(&self, statements: &[Statement], stop: &Stop) -> Result<()> {
        let mut session = Session::open(&self.connection, Access::Write, &Limits::default(), stop, &Arc::default())?;
        session.begin_writing()?;
        session.execute_all(statements)?;
        session.commit()
    }

    fn declared(key: &[&str], cases: &[&Values]) -> Vec<(String, String)> {
        let key = key.iter().map(|name| (name.to_string(), "integer".to_string()));
        key.chain(cases.iter().enumerate().map(|(k, case)| (column(k), case.type_name.clone()))).collect()
    }

    fn of_values(&self, cases: &[&Values]) -> Vec<Statement> {
        let (dialect, table) = (self.dialect, &self.values);
        let cells = cases
            .iter()
            .enumerate()
            .flat_map(|(k, case)| case.literals.iter().enumerate().map(move |(i, value)| (k, i, value)));
        if self.declares_columns {
            // Each row has a statement of its own, since a VALUES list would first cast its rows to a common type.
            let insert = |(k, i, value)| {
                Statement::write(format!(
                    "insert into {} (k, i, {}) values ({k}, {i}, {value})",
                    dialect.table(table),
                    column(k)
                ))
            };
            return dialect
                .create_table(table, &Self::declared(&KEY[..2], cases))
                .into_iter()
                .chain(cells.map(insert))
                .collect();
        }
        let row = |(k, i, value): (usize, usize, &String)| {
            let cell = |(own, case): (usize, &&Values)| {
                format!(", cast({} as {}) as {}", if own == k { value } else { "null" }, case.type_name, column(own))
            };
            format!(
                "select {k} as k, {i} as i{}{}",
                cases.iter().enumerate().map(cell).collect::<String>(),
                dialect.syntax.no_table
            )
        };
        self.as_query(table, cells.map(row).collect::<Vec<_>>().join("\nunion all "))
    }

    fn of_pairs(&self, cases: &[&Values], side: Side) -> Vec<Statement> {
        let (dialect, table, alias) = (self.dialect, &self.sides[side], if side == Side::Source { "a" } else { "b" });
        let cells: String = (0..cases.len()).map(|k| format!(", {alias}.{0} as {0}", column(k))).collect();
        let query = format!(
            "select a.k as k, a.i as i, b.i as j{cells} from {0} a join {0} b on a.k = b.k",
            dialect.table(&self.values)
        );
        if !self.declares_columns {
            return self.as_query(table, query);
        }
        let fill = Statement::write(format!("insert into {} {query}", dialect.table(table)));
        [dialect.create_table(table, &Self::declared(&KEY, cases)), vec![fill]].concat()
    }

    fn as_query(&self, table: &TableName, result: String) -> Vec<Statement> {
        self.dialect.create_table_as(table, &[], &DiffQuery { steps: String::new(), result })
    }
}
