//! Materialized tables on servers: their limits, and what a failure leaves behind.

use crate::support::{Engine, Folder, tables};

const SERVERS: [Engine; 2] = [Engine::Postgres, Engine::Mysql];

#[test]
fn tables_are_written_replaced_and_explained() {
    for engine in SERVERS {
        tables::check_life_cycle(engine);
        tables::check_corrections(engine);
        tables::check_round_trip(engine);
    }
}

#[test]
fn long_names_are_shortened_and_too_many_columns_refused() {
    for (engine, limit) in SERVERS.into_iter().zip([63, 64]) {
        let folder = Folder::new();
        let (database, long) = (folder.database(engine), "é".repeat(30));
        let columns = format!(r#"diff_status int, "{long}a" int, "{long}b" int"#);
        database.create("long_names_a", &columns, "(1,1,1)");
        database.create("long_names_b", &columns, "(1,1,2)");
        let run =
            folder.diff(&[&database.url, "long_names_a", "long_names_b", "-k", "diff_status", "-m", &"t".repeat(60)]);
        let summary = run.report()["materialized"]["summary"].as_str().unwrap().to_string();
        assert_eq!(
            (summary.split_once('.').unwrap().1.len(), database.value(&format!("select count(*) from {summary}"))),
            (limit, "3".into())
        );
        let explained = folder.run(&["explain", &database.url, &"t".repeat(60), "--format", "json"]);
        assert_eq!(
            (explained.counts(), &explained.report()["key"][0]["source"]),
            ([0, 1, 0, 0], &"diff_status_".into())
        );

        let wide: Vec<String> = (0..600).map(|index| format!("c{index} int")).collect();
        database.create("too_wide", &wide.join(", "), "");
        folder
            .diff(&[&database.url, "too_wide", "too_wide", "-k", "c0", "-m", "too_wide_diff"])
            .assert_refused(&["1,799 columns", "--columns"]);
    }
}

#[test]
fn a_failure_while_replacing_leaves_all_three_tables() {
    for engine in SERVERS {
        let folder = Folder::new();
        let database = folder.database(engine);
        database.create("whole_a", "id int primary key, v int", "(1,1),(2,2)");
        database.create("whole_b", "id int primary key, v int", "(1,5),(2,6)");
        let diff = |filter: &str| folder.diff(&[&database.url, "whole_a", "whole_b", "-m", "whole_diff", "-w", filter]);
        assert_eq!(diff("id = 1").counts(), [0, 1, 0, 0]);
        // The rows and the summary are refilled before the clusters, which now refuse the next run's.
        database.execute("alter table whole_diff_clusters add constraint only_one check (row_count = 1)");
        diff("id > 0").assert_refused(&["--materialize whole_diff", "only_one"]);
        assert_eq!(database.lines("select id, v_target from whole_diff"), ["1 5"]);
        assert_eq!(database.lines("select changed from whole_diff_summary"), ["1", "1"]);
    }
}

#[test]
fn in_one_database_the_rows_do_not_leave() {
    let folder = Folder::new();
    let database = folder.database(Engine::Postgres);
    database.execute(
        "create table stay_a as select id, id * 3 as v from generate_series(1, 400000) id;
         create table stay_b as select id, v * 100 as v from stay_a",
    );
    let run = folder.diff(&[&database.url, "stay_a", "stay_b", "-k", "id", "-m", "stay_diff"]);
    assert_eq!((run.counts(), database.value("select count(*) from stay_diff")), ([0, 400_000, 0, 0], "400000".into()));
    assert!(run.report()["cost"]["rows_fetched"].as_u64().unwrap() < 130_000, "{}", run.report()["cost"]);
}
