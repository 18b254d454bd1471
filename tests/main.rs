//! The tests that need no server: the real program, on files and the embedded engines.

mod api;
mod causes;
mod checkpoints;
mod command_line;
mod compile;
mod explanations;
mod files;
mod folders;
mod formats;
mod layers;
mod mapping;
mod model;
mod one_table;
mod parquet_files;
mod renames;
mod repair;
mod rules;
mod shared_records;
mod sign_off;
mod stated_types;
mod support;
mod traces;
mod unseen_rows;
mod verdicts;
mod workbooks;

use support::Engine;

const ENGINES: [Engine; 2] = [Engine::Duckdb, Engine::Sqlite];

#[test]
fn types() {
    support::spellings::check(&ENGINES);
}

#[test]
fn generated_tables() {
    support::generated::check(&ENGINES, 144);
}

#[test]
fn accept_loop() {
    support::explained::check_accept_loop(Engine::Duckdb, Engine::Sqlite);
    support::explained::check_accept_loop(Engine::Sqlite, Engine::Duckdb);
}

#[test]
fn programs() {
    ENGINES.into_iter().for_each(support::programs::check);
}

#[test]
fn rules_that_must_hold() {
    support::required::check(Engine::Duckdb, Engine::Sqlite);
    support::required::check(Engine::Sqlite, Engine::Duckdb);
}

#[test]
fn limits() {
    support::explained::check_limits(Engine::Duckdb, Engine::Sqlite);
    support::explained::check_limits(Engine::Sqlite, Engine::Duckdb);
}

#[test]
fn materialized_tables() {
    for engine in ENGINES {
        support::tables::check_life_cycle(engine);
        support::tables::check_corrections(engine);
        support::tables::check_round_trip(engine);
    }
}

#[test]
fn large_tables() {
    support::large::check((Engine::Duckdb, Engine::Sqlite));
    support::large::check((Engine::Sqlite, Engine::Sqlite));
}

#[test]
fn rules_that_most_rows_follow() {
    support::found_rules::check((Engine::Duckdb, Engine::Duckdb));
}

#[test]
fn repairs_of_generated_tables() {
    support::repairs::generated::check(&ENGINES, 32);
}

#[test]
fn repairs_of_every_type() {
    support::repairs::types::check(&ENGINES);
}

repair_cases!(repairs_in_duckdb: Duckdb, repairs_in_sqlite: Sqlite);

#[test]
fn thorough_checks() {
    ENGINES.into_iter().for_each(support::doctor::check);
}
