//! Drivers. An engine runs the statements that it is given, and knows nothing of diffs.

mod duckdb;
pub mod files;
mod mysql;
mod postgres;
mod server;
mod sqlite;

use std::str::FromStr;

use crate::error::{Error, Result};
use crate::phrase::shortened;
use crate::spec::{Connection, Driver, Resources};
use crate::stop::Stop;

pub trait Engine: Send {
    /// The dialect to start with. Its `variant` query may name a closer one.
    fn dialect(&self) -> &'static str;

    /// Runs a statement and streams its rows. If `stop` fires or `each` fails, the statement is cancelled.
    fn query(&mut self, sql: &str, stop: &Stop, each: &mut dyn FnMut(Row) -> Result<()>) -> Result<()>;

    /// The names and types of columns, from the dialect's `describe` statement.
    fn describe(&mut self, sql: &str, stop: &Stop) -> Result<Vec<Described>>;

    /// Gives a server's driver the statement that, sent on another connection, cancels this one's work.
    fn cancel_with(&mut self, _statement: String) {}
}

pub struct Described {
    pub name: String,
    pub type_name: String,
}

/// A row's cells as the engine printed them.
#[derive(Clone, Copy)]
pub struct Row<'a>(pub &'a [Option<&'a [u8]>]);

impl<'a> Row<'a> {
    pub fn bytes(self, index: usize) -> Result<Option<&'a [u8]>> {
        self.0.get(index).copied().ok_or_else(|| Error::new("the engine sent a row with too few columns"))
    }

    pub fn text(self, index: usize) -> Result<Option<&'a str>> {
        let invalid = |_| {
            Error::new("the engine sent text that is not UTF-8")
                .hint("compare the column as bytes, with --source-expr and --target-expr")
        };
        self.bytes(index)?.map(std::str::from_utf8).transpose().map_err(invalid)
    }

    pub fn number<T: FromStr>(self, index: usize) -> Result<T> {
        let text = self.text(index)?.unwrap_or("NULL");
        text.parse()
            .map_err(|_| Error::new(format!("the engine sent '{}' where a number was expected", shortened(text, 40))))
    }
}

/// How a database file is opened. A server is held to reading by its transaction instead.
#[derive(Clone, Copy, PartialEq)]
pub enum Access {
    Read,
    Write,
}

pub fn connect(connection: &Connection, access: Access, resources: &Resources, stop: &Stop) -> Result<Box<dyn Engine>> {
    let open = || -> Result<Box<dyn Engine>> {
        Ok(match connection.driver {
            Driver::Postgres => Box::new(postgres::connect(connection, stop)?),
            Driver::Mysql => Box::new(mysql::connect(connection, stop)?),
            Driver::Sqlite => Box::new(sqlite::Sqlite::open(existing_file(connection)?, access)?),
            Driver::Duckdb => Box::new(duckdb::Duckdb::open(existing_file(connection)?, access, resources)?),
        })
    };
    open().map_err(|error| error.within(format!("cannot connect to {connection}")))
}

fn existing_file(connection: &Connection) -> Result<&str> {
    connection.path().filter(|path| std::path::Path::new(path).is_file()).ok_or_else(|| {
        Error::new("there is no such file")
            .hint("a relative path follows two slashes, and an absolute path makes three")
    })
}
