//! `whydiff doctor --thorough`.

use super::{Database, Engine, Folder, Run};

/// The schema in which the tests' tables are.
fn schema(engine: Engine) -> &'static str {
    match engine {
        Engine::Duckdb | Engine::Sqlite => "main",
        Engine::Postgres | Engine::Redshift | Engine::Odbc => "public",
        Engine::Mysql | Engine::Oracle => "whydiff",
        Engine::Sqlserver | Engine::Fabric => "dbo",
        Engine::Trino => "default",
        Engine::Databricks => "bricks",
        _ => "test",
    }
}

pub fn run(folder: &Folder, database: &Database, parameters: &str) -> Run {
    folder.run(&["doctor", &format!("{}{parameters}", database.url), "--thorough", "--schema", schema(database.engine)])
}

pub fn check(engine: Engine) {
    let folder = Folder::new();
    let database = folder.database(engine);
    database.create("beside_the_check", "id int", "(1)");
    let checked = run(&folder, &database, "");
    assert_eq!(checked.status, Some(0), "{engine:?}: {}{}", checked.stdout, checked.stderr);
    for step in ["storing", "localdiff", "hashdiff", "cascade", "joindiff"] {
        assert!(checked.stdout.lines().any(|line| line.starts_with(&format!("ok  {step}"))), "{}", checked.stdout);
    }
    assert!(!checked.stdout.contains("://"), "{}", checked.stdout);
    let refused = folder.run(&["doctor", &database.url, "--thorough", "--schema", "no_such_schema"]);
    assert!(refused.status == Some(2) && refused.stderr.contains("cannot create a table in"), "{refused:?}");
}
