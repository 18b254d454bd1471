//! The [`Engine`] trait and its drivers. An engine runs the statements that it is given, and knows nothing of diffs.

mod address;
mod arrow_scan;
mod blocking;
mod duckdb;
mod identity;
mod mysql;
#[cfg(feature = "odbc")]
mod odbc;
mod oracle;
mod postgres;
mod server;
mod sqlite;
mod sqlserver;
mod web;

use std::str::FromStr;

use crate::spec::{Connection, Driver, Limits};
use crate::util::error::{Error, Kind, Result};
use crate::util::phrase::shortened;
use crate::util::stop::Stop;

pub use address::Address;
pub use arrow_scan::ArrowScan;
pub use duckdb::Duckdb;
pub use sqlite::SqlitePool;

const PASSWORD_HINT: &str =
    "check the user and the password; in a URL, a % that is followed by two hex digits must be written %25";
const TIMEOUT_HINT: &str =
    "the server cancelled the statement; raise its time limit for this user, or compare fewer rows with --where";
const GRANT_HINT: &str = "whydiff needs SELECT on what it compares, and with --materialize the right to create tables";

/// The callback that receives each row of a statement's result.
pub type Each<'a> = &'a mut dyn FnMut(Row) -> Result<()>;

pub trait Engine: Send {
    /// The dialect to start with. Its `variant` query may name a closer one.
    fn dialect(&self) -> &'static str;

    /// Runs a statement and streams its rows. If `stop` fires or `each` fails, the statement is cancelled.
    fn query(&mut self, sql: &str, stop: &Stop, each: Each) -> Result<()>;

    /// The names and types of columns, from the dialect's `describe` statement.
    fn describe(&mut self, _sql: &str, _stop: &Stop) -> Result<Vec<Described>> {
        Err(Error::new("this driver cannot describe a query").hint("give the dialect `described_in`"))
    }

    /// Gives the dialect's settings to an engine that keeps no session, so that it sends them with each statement.
    fn send_with_each(&mut self, _settings: &[(String, String)]) {}

    /// The bytes that a statement would be billed for, if the engine can tell.
    fn estimate(&mut self, _sql: &str, _stop: &Stop) -> Result<Option<u64>> {
        Ok(None)
    }

    /// The bytes that the last statement was billed for, if the engine says.
    fn billed(&mut self, _stop: &Stop) -> Result<Option<u64>> {
        Ok(None)
    }

    /// Finds a table by the exact parts of its name, in an engine that can do so without a statement. `None` leaves the
    /// search to the dialect's catalog queries.
    fn fetch_table(&mut self, _name: &[String], _stop: &Stop) -> Result<Option<FetchedTable>> {
        Ok(None)
    }

    /// Makes the engine itself refuse any later statement that would be billed for more than this many bytes.
    fn cap_bytes(&mut self, _bytes: u64) {}

    /// Gives a server's driver the statement that, sent on another connection, cancels this one's work.
    fn cancel_with(&mut self, _statement: String) {}
}

/// A column of a result, as the engine describes it.
pub struct Described {
    pub name: String,
    pub type_name: String,
}

pub struct FetchedTable {
    pub schema: String,
    pub is_view: bool,
    pub columns: Vec<FetchedColumn>,
    pub primary_key: Vec<String>,
}

pub struct FetchedColumn {
    pub name: String,
    pub type_name: String,
    pub is_required: bool,
    pub default: Option<String>,
    /// A policy may mask its values.
    pub has_policy: bool,
}

/// A row's cells as the engine printed them.
#[derive(Clone, Copy)]
pub struct Row<'a>(pub &'a [Option<&'a [u8]>]);

impl<'a> Row<'a> {
    pub fn bytes(self, index: usize) -> Result<Option<&'a [u8]>> {
        self.0.get(index).copied().ok_or_else(|| Error::new("the engine sent a row with too few columns"))
    }

    pub fn text(self, index: usize) -> Result<Option<&'a str>> {
        self.bytes(index)?.map(std::str::from_utf8).transpose().map_err(|_| Self::not_text())
    }

    fn not_text() -> Error {
        Error::new("the engine sent text that is not UTF-8")
            .hint("compare the column as bytes, with --source-expr and --target-expr")
    }

    /// Passes text cells to `each` as one row.
    fn emit(cells: &[Option<impl AsRef<str>>], each: Each) -> Result<()> {
        each(Row(&cells.iter().map(|cell| Some(cell.as_ref()?.as_ref().as_bytes())).collect::<Vec<_>>()))
    }

    pub fn number<T: FromStr>(self, index: usize) -> Result<T> {
        let text = self.text(index)?.unwrap_or("NULL");
        text.parse()
            .map_err(|_| Error::new(format!("the engine sent '{}' where a number was expected", shortened(text, 40))))
    }
}

/// Whether a connection may write. The drivers of servers with transactions ignore it, because there a read-only
/// transaction prevents writes.
#[derive(Clone, Copy, PartialEq)]
pub enum Access {
    Read,
    Write,
}

pub fn connect(
    connection: &Connection,
    access: Access,
    limits: &Limits,
    stop: &Stop,
    pool: &SqlitePool,
) -> Result<Box<dyn Engine>> {
    // Two of the drivers need the program to install a cryptography provider. This fails only if one is installed.
    let _ = rustls::crypto::aws_lc_rs::default_provider().install_default();
    let open = || -> Result<Box<dyn Engine>> {
        Ok(match connection.driver {
            Driver::Postgres | Driver::Redshift => Box::new(postgres::connect(connection, stop)?),
            Driver::Mysql => Box::new(mysql::connect(connection, stop)?),
            Driver::Sqlite => Box::new(pool.open(existing_file(connection)?, access)?),
            Driver::Duckdb => Box::new(duckdb::Duckdb::open(existing_file(connection)?, access, limits)?),
            Driver::Clickhouse => Box::new(web::clickhouse::connect(connection, access)?),
            Driver::Trino => Box::new(web::trino::connect(connection)?),
            Driver::Spark => Box::new(web::spark::connect(connection, stop)?),
            Driver::Databricks => Box::new(web::databricks::connect(connection, access)?),
            Driver::Snowflake => Box::new(web::snowflake::connect(connection)?),
            Driver::Bigquery => Box::new(web::bigquery::connect(connection)?),
            Driver::SqlServer | Driver::Fabric => Box::new(sqlserver::connect(connection, stop)?),
            Driver::Oracle => Box::new(oracle::connect(connection, stop)?),
            Driver::Iceberg => {
                return Err(Error::new("an Iceberg catalog runs no SQL").hint("name one of its tables as a side"));
            }
            #[cfg(feature = "odbc")]
            Driver::Odbc => Box::new(odbc::connect(connection, stop)?),
            #[cfg(not(feature = "odbc"))]
            Driver::Odbc => {
                return Err(Error::new("this build has no ODBC")
                    .hint("install unixODBC, and build whydiff with `--features odbc`"));
            }
        })
    };
    open().map_err(|error| error.within(format!("cannot connect to {connection}")))
}

fn connection_lost() -> Error {
    Error::new("the connection was lost").of_kind(Kind::Transient)
}

fn existing_file(connection: &Connection) -> Result<&str> {
    connection.path().filter(|path| std::path::Path::new(path).is_file()).ok_or_else(|| {
        Error::new("there is no such file")
            .hint("a relative path follows two slashes, and an absolute path makes three")
    })
}
