//! Tables that are written to while they are compared.

use serde_json::json;

use crate::faults::{finish, wait_until};
use crate::support::{Database, Engine, Folder};

const COLUMNS: &str = "id int primary key, v int";

#[test]
fn writes_during_a_diff_are_neither_seen_nor_blocked() {
    for engine in [Engine::Postgres, Engine::Mysql] {
        let (folder, database) = (Folder::new(), Folder::new().database(engine));
        database.create("busy", COLUMNS, "(1,1),(2,2)");
        folder.write("copy.csv", "id,v\n1,1\n2,2\n");
        let filter = database.slow_filter("busy_table", "0.7");
        let child = folder
            .command(&["diff", &database.url, "busy", "copy.csv", "--source-where", &filter, "--format", "json"])
            .spawn()
            .unwrap();
        wait_until("it is mid-diff", || database.sleeper("busy_table"));
        database.execute("update busy set v = 9; insert into busy values (3, 3)");
        assert_eq!(finish(child).counts(), [2, 0, 0, 0]);
    }
}

/// Key 2 and the missing key 5 will catch up, key 3 keeps moving, and key 4 is really wrong.
fn lagging_pair(name: &str) -> (Database, Database) {
    let (source, target) = (Folder::new().database(Engine::Postgres), Folder::new().database(Engine::Mysql));
    source.create(name, COLUMNS, "(1,1),(2,2),(3,3),(4,4),(5,5)");
    target.create(name, COLUMNS, "(1,1),(2,0),(3,0),(4,0)");
    (source, target)
}

fn catch_up(target: &Database, name: &str) {
    target.execute(&format!("update {name} set v = 2 where id in (2, 3); insert into {name} values (5, 5)"));
}

#[test]
fn settle_reports_only_what_persists() {
    let (folder, (source, target)) = (Folder::new(), lagging_pair("settling"));
    let url = format!("{}?application_name=settling", source.url);
    let child = folder
        .command(&["diff", &url, "settling", &target.url, "settling", "--settle", "6s", "--format", "json"])
        .spawn()
        .unwrap();
    let is_waiting =
        "select pid::text from pg_stat_activity where application_name = 'settling' and query = 'rollback'";
    wait_until("it waits, with no snapshot open", || Some(source.value(is_waiting)).filter(|pid| !pid.is_empty()));
    catch_up(&target, "settling");
    let run = finish(child);
    assert_eq!((run.counts(), run.status), ([3, 1, 0, 0], Some(1)));
    assert_eq!(run.report()["settling"], json!({"settled": 2, "changing": 1, "persisting": 1}));
}

#[test]
fn recheck_reads_an_earlier_runs_keys() {
    let (folder, (source, target)) = (Folder::new(), lagging_pair("rechecked"));
    let diff =
        |options: &[&str]| folder.diff(&[&[&source.url, "rechecked", &target.url, "rechecked"], options].concat());
    assert_eq!(diff(&["--rows", "rows.jsonl"]).counts(), [1, 3, 1, 0]);
    assert_eq!(
        diff(&["--recheck", "rows.jsonl"]).report()["settling"],
        json!({"settled": 0, "changing": 0, "persisting": 4})
    );
    catch_up(&target, "rechecked");
    assert_eq!(diff(&["--recheck", "rows.jsonl"]).counts(), [2, 1, 0, 0]);
    target.execute("update rechecked set v = 4 where id = 4");
    let moving = diff(&["--recheck", "rows.jsonl"]);
    assert_eq!((&moving.report()["verdict"], moving.status), (&"inconclusive".into(), Some(0)));
    assert_eq!(diff(&["--recheck", "rows.jsonl", "--fail-on", "inconclusive"]).status, Some(1));
    diff(&["--recheck", "rows.jsonl", "--key", "v"]).assert_refused(&["line 1", "its key is not `v`"]);
}
