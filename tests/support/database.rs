//! Setting up tables in each engine, where possible without going through whydiff.

use std::path::Path;

use serde::Deserialize;
use sqlx::{AssertSqlSafe, Connection, Executor, Row};
use whydiff::testing::Loader;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Engine {
    Duckdb,
    Sqlite,
    Postgres,
    Mysql,
    Clickhouse,
    Trino,
    Spark,
    Databricks,
    Snowflake,
    Bigquery,
    Redshift,
    Sqlserver,
    Fabric,
    Oracle,
    Odbc,
}

impl Engine {
    /// These have no other client here, so their tables are set up through whydiff's own drivers.
    pub fn is_warehouse(self) -> bool {
        self > Engine::Mysql
    }
}

#[derive(Clone, Debug)]
pub struct Database {
    pub engine: Engine,
    pub url: String,
}

/// Test SQL is written the standard way, and MySQL is told to read it so.
const MYSQL_SETUP: &str =
    "set sql_mode = 'ANSI_QUOTES,NO_BACKSLASH_ESCAPES,PIPES_AS_CONCAT,STRICT_ALL_TABLES', time_zone = '+00:00'";

impl Database {
    /// A database file in `folder`, or the server that `integration/servers` started.
    pub fn new(engine: Engine, folder: &Path) -> Self {
        let url = match engine {
            Engine::Duckdb => format!("duckdb://{}", folder.join("test.duckdb").display()),
            Engine::Sqlite => format!("sqlite://{}", folder.join("test.sqlite").display()),
            _ => variable(&format!("WHYDIFF_TEST_{engine:?}").to_uppercase()),
        };
        Self { engine, url }
    }

    pub fn execute(&self, sql: &str) {
        self.try_sql(sql, false).unwrap_or_else(|error| panic!("{:?} refused: {error}\n{sql:.2000}", self.engine));
    }

    /// The first cell of a query's result.
    pub fn value(&self, sql: &str) -> String {
        self.try_sql(sql, true).unwrap_or_else(|error| panic!("{:?} refused: {error}\n{sql:.2000}", self.engine))
    }

    /// A query's rows as text, sorted. The session is a plain client's, with none of whydiff's functions or settings.
    pub fn rows(&self, sql: &str) -> Vec<Vec<Option<String>>> {
        let mut rows =
            self.try_rows(sql).unwrap_or_else(|error| panic!("{:?} refused: {error}\n{sql:.9000}", self.engine));
        rows.sort();
        rows
    }

    /// The same, each as one line.
    pub fn lines(&self, sql: &str) -> Vec<String> {
        let line = |row: Vec<Option<String>>| {
            row.into_iter().map(|cell| cell.unwrap_or("NULL".into())).collect::<Vec<_>>().join(" ")
        };
        self.rows(sql).into_iter().map(line).collect()
    }

    fn try_rows(&self, sql: &str) -> Result<Vec<Vec<Option<String>>>, Box<dyn std::error::Error>> {
        let path = self.url.split_once("://").unwrap().1;
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        let text = |bytes: Option<&[u8]>| bytes.map(|bytes| String::from_utf8_lossy(bytes).into_owned());
        let statement = sqlx::raw_sql(AssertSqlSafe(sql));
        Ok(match self.engine {
            Engine::Duckdb => {
                let connection = duckdb::Connection::open(path)?;
                let mut statement = connection.prepare(&format!(
                    "select columns(*)::varchar from ({}\n)",
                    sql.trim_end().trim_end_matches(';')
                ))?;
                let rows = statement
                    .query_map([], |row| (0..row.as_ref().column_count()).map(|index| row.get(index)).collect())?;
                rows.collect::<Result<_, _>>()?
            }
            Engine::Sqlite => {
                use rusqlite::types::ValueRef;
                let connection = rusqlite::Connection::open(path)?;
                let mut statement = connection.prepare(sql)?;
                let width = statement.column_count();
                let cell = |value: ValueRef| match value {
                    ValueRef::Integer(integer) => Some(integer.to_string()),
                    ValueRef::Real(float) => Some(float.to_string()),
                    other => text(other.as_bytes().ok()),
                };
                let rows =
                    statement.query_map([], |row| (0..width).map(|index| row.get_ref(index).map(cell)).collect())?;
                rows.collect::<Result<_, _>>()?
            }
            Engine::Postgres => {
                let rows = runtime
                    .block_on(async { sqlx::PgConnection::connect(&self.url).await?.fetch_all(statement).await })?;
                let cells = |row: &sqlx::postgres::PgRow| {
                    (0..row.len()).map(|index| text(row.try_get_raw(index).unwrap().as_bytes().ok())).collect()
                };
                rows.iter().map(cells).collect()
            }
            Engine::Mysql => {
                let rows = runtime
                    .block_on(async { sqlx::MySqlConnection::connect(&self.url).await?.fetch_all(statement).await })?;
                let cells = |row: &sqlx::mysql::MySqlRow| {
                    (0..row.len()).map(|index| text(row.try_get_unchecked(index).unwrap())).collect()
                };
                rows.iter().map(cells).collect()
            }
            _ => Loader::open(&self.url)?.query(sql.trim_end().trim_end_matches(';'))?,
        })
    }

    pub fn try_sql(&self, sql: &str, is_query: bool) -> Result<String, Box<dyn std::error::Error>> {
        let path = self.url.split_once("://").unwrap().1;
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        let statement = || sqlx::raw_sql(AssertSqlSafe(sql));
        Ok(match self.engine {
            Engine::Duckdb if is_query => {
                duckdb::Connection::open(path)?.query_row(&format!("select ({sql})::varchar"), [], |row| row.get(0))?
            }
            Engine::Duckdb => duckdb::Connection::open(path)?.execute_batch(sql).map(|()| String::new())?,
            Engine::Sqlite if is_query => {
                rusqlite::Connection::open(path)?
                    .query_row(&format!("select cast(({sql}) as text)"), [], |row| row.get(0))?
            }
            Engine::Sqlite => rusqlite::Connection::open(path)?
                .execute_batch(&format!("pragma synchronous = off; {sql}"))
                .map(|()| String::new())?,
            Engine::Postgres => runtime.block_on(async {
                let mut connection = sqlx::PgConnection::connect(&self.url).await?;
                let rows = connection.fetch_all(statement()).await?;
                connection.close().await?;
                rows.first().filter(|_| is_query).map_or(Ok(String::new()), |row| row.try_get_unchecked(0))
            })?,
            Engine::Mysql => runtime.block_on(async {
                let mut connection = sqlx::MySqlConnection::connect(&self.url).await?;
                connection.execute(sqlx::raw_sql(MYSQL_SETUP)).await?;
                let rows = connection.fetch_all(statement()).await?;
                connection.close().await?;
                rows.first().filter(|_| is_query).map_or(Ok(String::new()), |row| row.try_get_unchecked(0))
            })?,
            _ => self.try_rows(sql)?.into_iter().flatten().next().flatten().unwrap_or_default(),
        })
    }

    /// Statements that replace a table. Types may be written the portable way, and `rows` is a VALUES list.
    pub fn table_sql(&self, name: &str, columns: &str, rows: &str) -> String {
        let spellings: &[(&str, &str)] = match self.engine {
            Engine::Postgres => &[("double", "double precision"), ("blob", "bytea")],
            Engine::Mysql => &[("text", "longtext"), ("timestamp", "datetime"), ("blob", "longblob")],
            _ => &[],
        };
        let respell = |columns: String, (portable, own): &(&str, &str)| {
            regex::Regex::new(&format!(r"(?-u:\b){portable}(?-u:\b)")).unwrap().replace_all(&columns, *own).into_owned()
        };
        self.exact_table_sql(name, &spellings.iter().fold(columns.to_string(), respell), rows)
    }

    pub fn exact_table_sql(&self, name: &str, columns: &str, rows: &str) -> String {
        let insert = if rows.is_empty() { String::new() } else { format!("insert into {name} values {rows};") };
        format!("drop table if exists {name}; create table {name} ({columns}); {insert}")
    }

    /// Replaces a warehouse's table by the rows of some SELECTs, which keep their types.
    pub fn create_from(&self, name: &str, rows: &[String]) {
        Loader::open(&self.url)
            .and_then(|mut loader| loader.create_from(name, rows))
            .unwrap_or_else(|error| panic!("{:?} refused: {error}\n{}", self.engine, rows[0]));
    }

    pub fn create(&self, name: &str, columns: &str, rows: &str) {
        if !self.engine.is_warehouse() {
            return self.execute(&self.table_sql(name, columns, rows));
        }
        // DuckDB reads the standard SQL, and the warehouse gets its own type for each column's family.
        let folder = tempfile::tempdir().unwrap();
        let reader = Database::new(Engine::Duckdb, folder.path());
        reader.create("t", columns, rows);
        let described = reader.try_rows("select name, type from pragma_table_info('t') order by cid").unwrap();
        let columns: Vec<_> =
            described.into_iter().map(|row| (row[0].clone().unwrap(), row[1].clone().unwrap())).collect();
        let loaded = Loader::open(&self.url).and_then(|mut loader| loader.load(name, &columns, &reader.rows("from t")));
        loaded.unwrap_or_else(|error| panic!("{:?} refused to load {name}: {error}", self.engine));
    }
}

pub fn variable(name: &str) -> String {
    std::env::var(name)
        .unwrap_or_else(|_| panic!("{name} is not set: these tests need real servers, which scripts/test starts"))
}

/// The ordered pairs of `engines` that one test binary answers for: those with a server, or those without.
pub fn pairs(engines: &[Engine]) -> Vec<(Engine, Engine)> {
    let has_servers = engines.iter().any(|engine| *engine >= Engine::Postgres);
    let all = engines.iter().flat_map(|source| engines.iter().map(move |target| (*source, *target)));
    // With another MySQL in MariaDB's place, the pairs without it would only be run again.
    let least = if std::env::var_os("WHYDIFF_TEST_MYSQL_VERSION").is_some() { Engine::Mysql } else { Engine::Postgres };
    all.filter(|(source, target)| !has_servers || *source.max(target) >= least).collect()
}
