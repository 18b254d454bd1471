//! Putting the workload into files and servers, each piece only when it is first needed.

use std::cell::RefCell;
use std::collections::HashSet;
use std::path::{Path, PathBuf};

use sqlx::{AssertSqlSafe, Connection, Executor};

use crate::tables::{Shape, Variant};

pub struct Data {
    pub rows: u64,
    pub shape: Shape,
    folder: PathBuf,
    loaded: RefCell<HashSet<String>>,
}

pub fn server(variable: &str) -> String {
    std::env::var(variable).unwrap_or_else(|_| panic!("{variable} is not set: run this through scripts/bench"))
}

fn definition(shape: Shape, spellings: &[(&str, &str)]) -> String {
    let column = |(name, type_name): (String, &str)| {
        format!("{name} {}", spellings.iter().fold(type_name.to_string(), |text, (from, to)| text.replace(from, to)))
    };
    shape.columns().into_iter().map(column).collect::<Vec<_>>().join(", ")
}

fn block_on<T>(work: impl Future<Output = sqlx::Result<T>>) -> T {
    tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap().block_on(work).unwrap()
}

impl Data {
    pub fn new(rows: u64, shape: Shape) -> Self {
        let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("bench-{rows}-{shape:?}"));
        std::fs::create_dir_all(&folder).unwrap();
        Self { rows, shape, folder, loaded: RefCell::default() }
    }

    fn once(&self, name: String, make: impl FnOnce()) {
        if self.loaded.borrow_mut().insert(name.clone()) {
            eprintln!("preparing {name}");
            make();
        }
    }

    pub fn csv(&self, variant: Variant) -> String {
        let path = self.folder.join(format!("{}.csv", variant.name()));
        self.once(path.display().to_string(), || variant.write_csv(&path, self.rows, self.shape));
        path.display().to_string()
    }

    pub fn reordered_csv(&self, variant: Variant) -> String {
        let path = self.folder.join(format!("{}_reordered.csv", variant.name()));
        self.once(path.display().to_string(), || variant.write_reordered_csv(&path, self.rows, self.shape));
        path.display().to_string()
    }

    /// The URL of a SQLite database with `count` small tables. Each side has other names for them, and the target has
    /// one changed row.
    pub fn sqlite_tables(&self, variant: Variant, count: u64) -> String {
        let path = self.folder.join(format!("{}_{count}.db", variant.name()));
        let is_target = u64::from(variant != Variant::Source);
        let table = |number: u64| {
            format!(
                "create table t{is_target}_{} (id integer primary key, v int, t text);
                 with recursive n(i) as (select 1 union all select i + 1 from n where i < 20) insert into t{is_target}_{0}
                 select i, i * {number} + ({is_target} and {number} * i = 1), 'x{number}-' || i from n;",
                number * (1 + 7918 * is_target)
            )
        };
        self.once(path.display().to_string(), || {
            std::fs::write(&path, "").unwrap();
            let script = format!("begin; {} commit", (1..=count).map(table).collect::<String>());
            rusqlite::Connection::open(&path).unwrap().execute_batch(&script).unwrap();
        });
        format!("sqlite://{}", path.display())
    }

    pub fn parquet(&self, variant: Variant) -> String {
        let (csv, path) =
            (self.csv(variant), self.folder.join(format!("{}.parquet", variant.name())).display().to_string());
        let columns = definition(self.shape, &[("(6)", "")]);
        let convert = format!("create table t ({columns}); copy t from '{csv}' (header); copy t to '{path}'");
        self.once(path.clone(), || duckdb::Connection::open_in_memory().unwrap().execute_batch(&convert).unwrap());
        path
    }

    fn table_name(&self, variant: Variant) -> String {
        format!("{}_{}_{:?}", variant.name(), self.rows, self.shape).to_lowercase()
    }

    /// Returns the table's name.
    pub fn postgres(&self, variant: Variant) -> String {
        let (table, csv) = (self.table_name(variant), self.csv(variant));
        let create = format!(
            "drop table if exists {table}; create table {table} ({}, primary key ({}))",
            definition(self.shape, &[("double", "double precision")]),
            self.shape.key()
        );
        self.once(format!("{table} in PostgreSQL"), || {
            block_on(async {
                let mut connection = sqlx::PgConnection::connect(&server("WHYDIFF_TEST_POSTGRES")).await?;
                connection.execute(sqlx::raw_sql(AssertSqlSafe(create))).await?;
                let mut copy = connection.copy_in_raw(&format!("copy {table} from stdin (format csv, header)")).await?;
                for chunk in std::fs::read(csv)?.chunks(1 << 20) {
                    copy.send(chunk).await?;
                }
                copy.finish().await?;
                connection.execute(sqlx::raw_sql(AssertSqlSafe(format!("vacuum analyze {table}")))).await
            });
        });
        table
    }

    pub fn undo_script(&self) -> String {
        self.folder.join("undo.sql").display().to_string()
    }

    /// Brings the differences back after a repair. Undoing a million rows one by one would take longer than the run.
    pub fn restore_mariadb(&self, variant: Variant) {
        let script = match variant {
            Variant::EveryRow => format!("update {} set updated = updated + interval 2 hour", self.table_name(variant)),
            _ => std::fs::read_to_string(self.undo_script()).unwrap(),
        };
        std::fs::remove_file(self.undo_script()).unwrap();
        block_on(async {
            let mut connection = sqlx::MySqlConnection::connect(&server("WHYDIFF_TEST_MYSQL")).await?;
            for transaction in script.split_inclusive("commit;\n").filter(|text| !text.trim().is_empty()) {
                connection.execute(sqlx::raw_sql(AssertSqlSafe(transaction))).await?;
            }
            Ok(())
        });
    }

    pub fn mariadb(&self, variant: Variant) -> String {
        let table = self.table_name(variant);
        let create = format!(
            "drop table if exists {table}; create table {table} ({}, primary key ({}))",
            definition(self.shape, &[("timestamp", "datetime")]),
            self.shape.key()
        );
        // No generated cell holds a quote or a backslash.
        let literal = |cell: String| if cell.is_empty() { "null".to_string() } else { format!("'{cell}'") };
        let tuple = |id: u64| {
            format!(
                "({})",
                self.shape.cells(variant.row(id, self.rows)).into_iter().map(literal).collect::<Vec<_>>().join(",")
            )
        };
        self.once(format!("{table} in MariaDB"), || {
            block_on(async {
                let mut connection = sqlx::MySqlConnection::connect(&server("WHYDIFF_TEST_MYSQL")).await?;
                connection.execute(sqlx::raw_sql(AssertSqlSafe(create))).await?;
                for first in (1..=self.rows).step_by(2_000) {
                    let tuples: Vec<String> = (first..=self.rows.min(first + 1_999)).map(tuple).collect();
                    connection
                        .execute(sqlx::raw_sql(AssertSqlSafe(format!(
                            "insert into {table} values {}",
                            tuples.join(",")
                        ))))
                        .await?;
                }
                connection.execute(sqlx::raw_sql(AssertSqlSafe(format!("analyze table {table}")))).await
            });
        });
        table
    }
}
