//! Helpers with which the tests of warehouses set up tables. They exist only with the `testing` feature, and may
//! change.

use std::sync::Arc;

use crate::db::Session;
use crate::dialect::{Dialect, TableName};
use crate::engine::Access;
use crate::spec::{Connection, Limits, Settings, SideSettings, SpecFile};
use crate::sql::{DiffQuery, MARK, Statement, TypeChooser};
use crate::util::error::Result;
use crate::util::progress::Progress;
use crate::util::stop::Stop;
use crate::value::Reading;

pub type Rows = Vec<Vec<Option<String>>>;

/// A connection that may write.
pub struct Loader(Session);

impl Loader {
    pub fn open(url: &str) -> Result<Self, String> {
        let open = || {
            Session::open(
                &Connection::parse(url)?,
                Access::Write,
                &Limits::default(),
                &Stop::default(),
                &Arc::default(),
            )
        };
        open().map(Self).map_err(|error| error.to_string())
    }

    pub fn query(&mut self, sql: &str) -> Result<Rows, String> {
        self.in_transaction(|session| session.table(&Statement::write(sql)))
    }

    /// Replaces a table. Each column is a name and a standard type, which becomes the engine's type for its family.
    pub fn load(&mut self, table: &str, columns: &[(String, String)], rows: &Rows) -> Result<(), String> {
        self.in_transaction(|session| {
            let dialect = session.dialect;
            let (table, mut typed) = (drop_table(session, table)?, Vec::new());
            let mut literals = vec![Vec::new(); rows.len()];
            for (index, (name, type_name)) in columns.iter().enumerate() {
                let family = dialect.family_named(type_name).unwrap_or_default();
                let (reading, mut chooser) = (Reading::of(family), TypeChooser::new(dialect, &[family], type_name));
                rows.iter()
                    .filter_map(|row| row[index].as_ref())
                    .for_each(|cell| chooser.add(&reading.canonical(cell)));
                let storage = chooser.finish();
                for (row, literals) in rows.iter().zip(&mut literals) {
                    literals.push(
                        row[index]
                            .as_ref()
                            .map_or("null".into(), |cell| storage.literal(cell, &reading.canonical(cell))),
                    );
                }
                typed.push((name.clone(), storage.type_name));
            }
            session.execute_all(&unmarked(dialect.create_table(&table, &typed)))?;
            let rows: Vec<String> = literals.iter().map(|row| row.join(", ")).collect();
            rows.chunks(1_000).try_for_each(|rows| session.execute(&dialect.insert(&table, rows)))
        })
    }

    /// Replaces a table by the rows of some SELECTs.
    pub fn create_from(&mut self, table: &str, rows: &[String]) -> Result<(), String> {
        self.in_transaction(|session| {
            let (dialect, table) = (session.dialect, drop_table(session, table)?);
            let rows: Vec<String> = rows.iter().map(|row| format!("{row}{}", dialect.syntax.no_table)).collect();
            let query = DiffQuery { steps: String::new(), result: rows.join("\nunion all ") };
            session.execute_all(&unmarked(dialect.create_table_as(&table, &[], &query)))
        })
    }

    fn in_transaction<T>(&mut self, work: impl FnOnce(&mut Session) -> Result<T>) -> Result<T, String> {
        let session = &mut self.0;
        let result = session.begin_writing().and_then(|()| work(session));
        result.and_then(|value| session.commit().map(|()| value)).map_err(|error| error.to_string())
    }
}

/// Drops the table of this name from the default schema, and returns its full name.
fn drop_table(session: &mut Session, name: &str) -> Result<TableName> {
    let dialect = session.dialect;
    let schema = session.value(&Statement::metadata(&dialect.writing.default_schema))?.unwrap_or_default();
    let table = TableName::new(schema, dialect.own_name(name));
    session.execute(&dialect.drop_table(&table))?;
    Ok(table)
}

/// Removes whydiff's mark from the statements, so that the tables they create look like a user's own.
fn unmarked(statements: Vec<Statement>) -> Vec<Statement> {
    statements.iter().map(|statement| Statement::write(statement.text.replace(MARK, "a test"))).collect()
}

/// Returns a statement for each snippet of a dialect that a plan's SQL may not include, so that a parser can check it.
pub fn statements(dialect: &str) -> Result<Vec<String>, String> {
    Dialect::named(dialect).and_then(Dialect::example_statements).map_err(|error| error.to_string())
}

/// Compares two tables, each given by a URL and a name, and returns every statement that was sent.
pub fn sent_statements(sides: [(&str, &str); 2], key: &str) -> Result<Vec<String>, String> {
    let [source, target] = sides.map(|(url, table)| Some(SideSettings::table(url, table)));
    let settings = Settings { source, target, key: Some(vec![key.to_string()]), ..Settings::default() };
    let mut spec = settings.into_spec(&SpecFile::default()).map_err(|error| error.to_string())?;
    spec.privacy.lists_statements = true;
    let progress = Progress::silent();
    crate::api::compare(&spec, &Stop::default(), &progress).map_err(|error| error.to_string())?;
    let transcript = progress.meter.transcript.lock().map_err(|error| error.to_string())?;
    Ok(transcript.statements.iter().flat_map(|sent| vec![sent.sql.clone(); sent.times as usize]).collect())
}

/// The name of every format of the report, so that a test of all formats takes in a new one.
pub fn formats() -> Vec<String> {
    use clap::ValueEnum;
    let values = crate::report::Format::value_variants().iter().filter_map(ValueEnum::to_possible_value);
    values.map(|value| value.get_name().to_string()).collect()
}
