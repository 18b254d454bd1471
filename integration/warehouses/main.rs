//! The tests of warehouses. `scripts/test --warehouses` starts their servers and stand-ins; without them these tests fail.

mod costs;
mod dbt;
mod engines;
mod grammar;
mod history;
mod lake_tables;
mod logins;
mod protocols;
mod repairs;
mod signing_in;
#[allow(dead_code, reason = "the other tests use more of it")]
#[path = "../../tests/support/mod.rs"]
mod support;
mod tds;
mod tds_server;

use support::Engine;

/// What every engine must pass, alone and against DuckDB.
macro_rules! suites {
    ($($module:ident: $engine:ident),*) => {$(
        mod $module {
            use super::{Engine, support};

            const ENGINE: Engine = Engine::$engine;

            #[test]
            fn types() {
                support::spellings::check(&[Engine::Duckdb, ENGINE]);
            }

            #[test]
            fn thorough_check() {
                support::doctor::check(ENGINE);
            }

            #[test]
            fn accept_loop() {
                support::explained::check_accept_loop(ENGINE, Engine::Duckdb);
            }

            #[test]
            fn programs() {
                support::programs::check(ENGINE);
            }

            #[test]
            fn large_tables() {
                support::large::check((ENGINE, Engine::Duckdb));
            }

            #[test]
            fn life_cycle() {
                support::tables::check_life_cycle(ENGINE);
            }

            #[test]
            fn round_trip() {
                support::tables::check_round_trip(ENGINE);
            }
        }
    )*};
}

suites!(
    clickhouse: Clickhouse, trino: Trino, spark: Spark, databricks: Databricks, snowflake: Snowflake, bigquery: Bigquery,
    redshift: Redshift, sqlserver: Sqlserver, fabric: Fabric, oracle: Oracle, odbc: Odbc
);
