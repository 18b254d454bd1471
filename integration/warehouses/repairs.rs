//! The scripts of `whydiff repair`, on the warehouses and stand-ins that run here. Each statement goes through
//! whydiff's driver, since their own clients are not installed.

use crate::support::database::variable;
use crate::support::{Database, Engine, Folder};

const COLUMNS: &str =
    "id bigint, name text, amount decimal(12,2), ratio double, paid boolean, due date, placed timestamp";
const SOURCE: [&str; 5] = [
    "(1, 'same', 1.5, 0.5, true, '2031-01-01', '2031-01-01 10:00:00')",
    "(2, 'it''s \\ é😀', 12.34, 0.30000000000000004, false, '2031-02-03', '2031-02-03 04:05:06.000007')",
    "(3, 'two\nlines $(x) &y', null, null, null, null, null)",
    "(4, 'new', -0.01, 1e23, true, '1999-12-31', '1999-12-31 23:59:59')",
    "(5, null, null, null, null, null, null)",
];
const TARGET: [&str; 4] = [
    SOURCE[0],
    "(2, 'old', 1, 1, true, '2030-01-01', '2030-01-01 00:00:00')",
    "(3, 'OLD ', 2, 0.1, false, '2030-01-02', '2030-01-02 00:00:00.5')",
    "(9, 'extra', 3, -1e-7, false, '2030-01-03', null)",
];

fn statements(script: &str) -> Vec<String> {
    let code: Vec<&str> = script.lines().filter(|line| !line.starts_with("--")).collect();
    let is_of_session = |statement: &&str| ["begin", "commit", "set "].iter().any(|start| statement.starts_with(start));
    let code = code.join("\n");
    let statements = code.split(";\n").map(str::trim);
    statements.filter(|statement| !statement.is_empty() && !is_of_session(statement)).map(String::from).collect()
}

/// Runs both scripts twice, or with `can_undo` off only the repair.
fn check(target: &Database, source_rows: &[&str], target_rows: &[&str], can_undo: bool) {
    let (folder, [source, table]) = plan(target, source_rows, target_rows);
    for (script, result) in
        [("fix.sql", "wanted"), ("undo.sql", "original")].into_iter().take(1 + usize::from(can_undo))
    {
        let statements = statements(&folder.read(script));
        statements.iter().chain(&statements).for_each(|statement| target.execute(statement));
        let compared = folder.run(&["diff", &source, result, &target.url, &table, "-k", "id"]);
        assert_eq!(compared.status, Some(0), "{}{}\n{}", compared.stdout, compared.stderr, folder.read(script));
    }
}

/// Writes the scripts. Returns their folder, the URL of the source, and the name of the target's table.
fn plan(target: &Database, source_rows: &[&str], target_rows: &[&str]) -> (Folder, [String; 2]) {
    let folder = Folder::new();
    let (local, table) = (folder.database(Engine::Duckdb), format!("repaired_{:?}", target.engine).to_lowercase());
    local.create("wanted", COLUMNS, &source_rows.join(", "));
    local.create("original", COLUMNS, &target_rows.join(", "));
    target.create(&table, COLUMNS, &target_rows.join(", "));
    let options = ["-k", "id", "--delete", "-o", "fix.sql", "--undo", "undo.sql"];
    let planned = folder.run(&[&["repair", &local.url, "wanted", &target.url, &table], &options[..]].concat());
    assert_eq!(planned.status, Some(1), "{planned:?}");
    (folder, [local.url, table])
}

fn check_whole(engine: Engine) {
    check(&Folder::new().database(engine), &SOURCE, &TARGET, true);
}

#[test]
fn clickhouse() {
    check_whole(Engine::Clickhouse);
}

#[test]
fn trino_on_iceberg() {
    let database = Database { engine: Engine::Trino, url: variable("WHYDIFF_TEST_ICEBERG") };
    database.execute("create schema if not exists test");
    check(&database, &SOURCE, &TARGET, true);
}

/// Spark's own tables take no UPDATE and no DELETE.
#[test]
fn inserts_in_spark_and_databricks() {
    for engine in [Engine::Spark, Engine::Databricks] {
        check(&Folder::new().database(engine), &SOURCE, &SOURCE[..1], false);
    }
}

#[test]
fn snowflake() {
    check_whole(Engine::Snowflake);
}

/// The stand-in has Google's analyzer, which checks a statement's names and types, but it runs only queries.
#[test]
fn bigquery_accepts_the_statements() {
    let target = Folder::new().database(Engine::Bigquery);
    let (folder, _) = plan(&target, &SOURCE, &TARGET);
    let all = [statements(&folder.read("fix.sql")), statements(&folder.read("undo.sql"))].concat();
    assert!(["insert", "update", "delete"].iter().all(|kind| all.iter().any(|statement| statement.starts_with(kind))));
    for statement in all {
        // The stand-in takes a statement that starts with `insert` for a load, and does not analyze it.
        let refusal = target.try_sql(&format!("/**/ {statement}"), false).unwrap_err().to_string();
        assert!(refusal.contains("_STMT does not correspond to a query"), "{refusal}\n{statement}");
    }
}

#[test]
fn redshift() {
    check_whole(Engine::Redshift);
}
