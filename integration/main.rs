//! The tests that need servers. `scripts/test` starts them; without them these tests fail.

mod dbt;
mod exports;
mod faults;
mod live;
mod llama;
mod materialize;
mod migration;
mod pushdown;
mod repair;
#[allow(dead_code, reason = "the embedded tests use more of it")]
#[path = "../tests/support/mod.rs"]
mod support;
mod verdicts;
mod web;

use support::Engine;

const ENGINES: [Engine; 4] = [Engine::Duckdb, Engine::Sqlite, Engine::Postgres, Engine::Mysql];

#[test]
fn types() {
    support::spellings::check(&ENGINES);
}

#[test]
fn generated_tables() {
    support::generated::check(&ENGINES, 360);
}

#[test]
fn programs() {
    [Engine::Postgres, Engine::Mysql].into_iter().for_each(support::programs::check);
}

#[test]
fn accept_loop() {
    support::explained::check_accept_loop(Engine::Postgres, Engine::Mysql);
    support::explained::check_accept_loop(Engine::Mysql, Engine::Postgres);
}

#[test]
fn rules_that_must_hold() {
    support::required::check(Engine::Postgres, Engine::Mysql);
    support::required::check(Engine::Mysql, Engine::Postgres);
}

#[test]
fn limits() {
    support::explained::check_limits(Engine::Postgres, Engine::Mysql);
    support::explained::check_limits(Engine::Mysql, Engine::Postgres);
}

#[test]
fn large_tables() {
    support::large::check((Engine::Postgres, Engine::Mysql));
    support::large::check((Engine::Mysql, Engine::Mysql));
}

#[test]
fn rules_that_most_rows_follow() {
    support::found_rules::check((Engine::Postgres, Engine::Mysql));
    support::found_rules::check((Engine::Mysql, Engine::Postgres));
    support::found_rules::check((Engine::Postgres, Engine::Postgres));
}

#[test]
fn repairs_of_generated_tables() {
    support::repairs::generated::check(&ENGINES, 72);
}

#[test]
fn repairs_of_every_type() {
    support::repairs::types::check(&ENGINES);
}

repair_cases!(repairs_in_postgres: Postgres, repairs_in_mysql: Mysql);

#[test]
fn thorough_checks() {
    [Engine::Postgres, Engine::Mysql].into_iter().for_each(support::doctor::check);
}

/// A dialect with a faulty rule stands for an engine that does not behave as its dialect says.
#[test]
fn a_thorough_check_names_the_type_at_fault_and_leaves_nothing_behind() {
    let folder = support::Folder::new();
    let mut database = folder.database(Engine::Postgres);
    database.execute("drop database if exists doubted");
    database.execute("create database doubted");
    database.url = format!("{}/doubted", database.url.rsplit_once('/').unwrap().0);
    let rules = [("smallint", "integer", "least({v}, 7)::text"), ("oid", "integer", "no_such_function({v})")];
    let rule = |(name, family, read)| format!("[[types]]\nmatch = '^{name}$'\nfamily = '{family}'\nread = '{read}'\n");
    folder.write("faulty.toml", format!("version = 1\nextends = 'postgres'\n{}", rules.map(rule).concat()));
    let run = support::doctor::run(&folder, &database, "?dialect=faulty.toml");
    let bad: Vec<&str> = run.stdout.lines().filter(|line| line.starts_with("BAD localdiff")).collect();
    assert!(run.status == Some(2) && bad.len() == 2, "{run:?}");
    assert!(bad[0].contains("smallint (small-integers): found") && bad[1].contains("no_such_function"), "{bad:?}");
    assert_eq!(database.value("select count(*) from pg_tables where schemaname = 'public'"), "0");
}
