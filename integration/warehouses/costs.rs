//! What a comparison costs on the engines that bill for it.

use std::sync::Mutex;

use serde_json::json;
use whydiff::testing::sent_statements;

use crate::protocols::url;
use crate::support::http::{Server, ok};
use crate::support::{Database, Engine, Folder};

/// `_a` and `_b` are equal. In `_c`, prices are rounded and a row is missing.
fn tables(engine: Engine, name: &str) -> (Folder, Database) {
    let folder = Folder::new();
    let database = folder.database(engine);
    for (ending, count, cents) in [("a", 60, 25), ("b", 60, 25), ("c", 59, 0)] {
        let row = |id: u32| {
            format!("({id}, {}.{}, 'note {}')", id * 7 % 50, if id.is_multiple_of(3) { cents } else { 0 }, id % 4)
        };
        let rows: Vec<String> = (1..=count).map(row).collect();
        database.create(&format!("{name}_{ending}"), "id int, price decimal(9,2), note text", &rows.join(","));
    }
    (folder, database)
}

/// A scan is one mention of a table in a statement that reads rows.
#[test]
fn statements_and_scans_of_a_default_diff() {
    let mut lines = Vec::new();
    for engine in [Engine::Bigquery, Engine::Snowflake, Engine::Databricks, Engine::Redshift] {
        let (_folder, Database { url, .. }) = tables(engine, "cost");
        let other = format!("{url}{}connect_timeout=30", if url.contains('?') { '&' } else { '?' });
        for (place, target_url) in [("one database", &url), ("two databases", &other)] {
            for (outcome, target) in [("same", "cost_b"), ("different", "cost_c")] {
                let sent = sent_statements([(&url, "cost_a"), (target_url, target)], "id").unwrap();

                let reads = sent.iter().filter(|sql| !sql.starts_with("describe") && !sql.starts_with("show"));
                let scans: usize = reads
                    .map(|sql| {
                        sql.to_lowercase().replace('`', "\"").matches(".\"cost_").count()
                            - sql.matches("ref_entity_name").count()
                    })
                    .sum();
                lines.push(format!("{engine:?}, {place}, {outcome}: {} statements, {scans} scans", sent.len()));
            }
        }
    }
    insta::assert_snapshot!(lines.join("\n"));
}

#[test]
fn a_declared_key_does_not_cut_a_table_into_units_that_each_scan_it() {
    let (folder, database) = tables(Engine::Bigquery, "keyed");
    let diff = |more: &[&str]| folder.diff(&[&[database.url.as_str(), "keyed_a", "keyed_b"], more].concat()).report();
    let (whole, small_units) = (diff(&[]), diff(&["--unit-rows", "5"]));
    assert_eq!(
        (&whole["key_origin"], &whole["cost"]["queries"]),
        (&json!("declared"), &small_units["cost"]["queries"])
    );
    assert!(whole["warnings"].to_string().contains("--thorough"), "{whole}");
}

#[test]
fn a_table_in_another_database_is_looked_up_and_joined() {
    for (engine, prefix) in [
        (Engine::Bigquery, "shop.test"),
        (Engine::Snowflake, "shop.test"),
        (Engine::Trino, "memory.default"),
        (Engine::Databricks, "spark_catalog.bricks"),
    ] {
        let (folder, database) = tables(engine, "far");
        let diff = |name: &str| folder.diff(&[&database.url, &format!("{prefix}.{name}"), "far_c", "-k", "id"]);
        let run = diff("far_a");
        assert_eq!((run.counts(), &run.report()["algorithm"]), ([40, 19, 1, 0], &json!("joindiff")), "{engine:?}");
        diff("far_z").assert_refused(&["no such table", "far_"]);
    }
}

#[test]
fn catalogs_are_asked_in_the_way_that_their_engines_need() {
    let catalog_queries = |engine: Engine, view: &str| {
        let (_folder, Database { url, .. }) = tables(engine, "listed");
        let mut sent = sent_statements([(&url, "listed_a"), (&url, "listed_b")], "id").unwrap();
        sent.retain(|sql| sql.to_lowercase().contains(view));
        sent
    };
    let without = |queries: Vec<String>, words: &str| queries.len() == 2 && !queries.concat().contains(words);
    assert!(without(catalog_queries(Engine::Redshift, "svv_tables"), "current_schema"));
    assert!(without(catalog_queries(Engine::Snowflake, "information_schema.tables"), "upper(table_name)"));
    assert_eq!(catalog_queries(Engine::Bigquery, "information_schema"), [""; 0]);
}

/// Its dry runs all give 0, as for an external table. Each job that reads the table is billed `bill`, if there is one.
fn external_table(bill: Option<&'static str>) -> Server {
    let last_statement = Mutex::new(String::new());
    Server::start(move |request, _| {
        let mut last = last_statement.lock().unwrap();
        let reads_table = last.contains("`sales`.");
        match (request.method.as_str(), request.path.rsplit('/').nth(1).unwrap()) {
            ("POST", _) => {
                last.clone_from(&request.body);
                ok(json!({ "statistics": { "totalBytesProcessed": "0" } }))
            }
            (_, "tables") => {
                ok(json!({ "type": "EXTERNAL", "schema": { "fields": [{ "name": "id", "type": "INTEGER" }] } }))
            }
            (_, "jobs") => {
                ok(json!({ "statistics": { "query": { "totalBytesBilled": if reads_table { bill } else { None } } } }))
            }
            _ if last.contains("md5") || last.contains("9007199254740993") => (400, "{}".into()),
            _ => ok(json!({ "jobComplete": true })),
        }
    })
}

#[test]
fn the_budget_is_charged_what_bigquery_billed() {
    let diff = |server: &Server| {
        Folder::new().diff(&[&url("bigquery", server), "a", "b", "-k", "id", "--max-bytes", "1000MB"])
    };
    let server = external_table(Some("600000000"));
    diff(&server);
    let jobs = server.seen("/jobs").into_iter().map(|request| request.json()["configuration"].clone());
    let reads = jobs.filter(|job| job["dryRun"].is_null() && job.to_string().contains("`sales`."));
    let caps: Vec<_> = reads.map(|job| job["query"]["maximumBytesBilled"].clone()).collect();
    assert_eq!(caps, ["1000000000", "400000000"]);
    diff(&external_table(None)).assert_refused(&["hides what a statement costs", "maximum_bytes_billed"]);
}
