//! Going on after a kill, and opening what earlier releases stored.

use std::path::Path;

use crate::support::large::{Pair, moved};
use crate::support::{Engine, Folder};

const FIXTURES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures");

#[test]
fn a_killed_table_resumes_to_the_same_report() {
    let pair = Pair::new("killed", (Engine::Sqlite, Engine::Duckdb), moved);
    let whole = pair.diff(&["--no-checkpoint"]);
    pair.folder.kill_at(&pair.arguments("diff", &["--unit-rows", "50"]), "unit 20 of 60");
    pair.diff(&["--unit-rows", "50", "--resume", "-x", "card"]).assert_refused(&["cannot resume", "`exclude`"]);
    let resumed = pair.diff(&["--unit-rows", "50", "--resume", "--memory-limit", "1GB"]);
    let reused = |stderr: &str| stderr.matches("from the checkpoint").count();
    assert!(
        (20..60).contains(&reused(&resumed.stderr)) && resumed.report()["run"]["resumed"] == true,
        "{}",
        resumed.stderr
    );
    assert_eq!(resumed.stable(), whole.stable());
    assert_eq!(reused(&pair.diff(&["--unit-rows", "50", "--resume=different"]).stderr), 58);
    assert_eq!(reused(&pair.diff(&["--unit-rows", "50", "--resume"]).stderr), 0);
}

/// `a` is the same, `b` differs, and `c` has no target.
fn three_tables() -> Folder {
    let folder = Folder::new();
    let database = folder.database(Engine::Sqlite);
    for (table, rows) in [("a", "(1,1)"), ("a2", "(1,1)"), ("b", "(1,1)"), ("b2", "(1,2)"), ("c", "(1,1)")] {
        database.create(table, "id int primary key, v int", rows);
    }
    let entry = |name: &str| {
        format!(
            "[diffs.{name}]\nsource = {{ connection = 'db', table = '{name}' }}\ntarget = {{ connection = 'db', table = '{name}2' }}\n"
        )
    };
    folder.write(
        "whydiff.toml",
        "[connections.db]\nurl = 'sqlite://test.sqlite'\n".to_string() + &["a", "b", "c"].map(entry).concat(),
    );
    folder
}

fn outcomes(folder: &Folder, options: &[&str]) -> String {
    let report = folder.run(&[&["run", "--format", "json"], options].concat()).report();
    let word = |entry: &serde_json::Value| {
        format!(
            "{}{}",
            entry.get("verdict").unwrap_or(&entry["status"]).as_str().unwrap(),
            if entry["run"]["resumed"] == true { "*" } else { "" }
        )
    };
    report["comparisons"].as_array().unwrap().iter().map(word).collect::<Vec<_>>().join(" ")
}

#[test]
fn only_what_failed_or_differed_is_redone() {
    let folder = three_tables();
    assert_eq!(outcomes(&folder, &[]), "same different failed");
    folder.database(Engine::Sqlite).execute("create table c2 as select * from c; update b2 set v = 1");
    assert_eq!(outcomes(&folder, &["--resume"]), "same* different* same");
    assert_eq!(outcomes(&folder, &["--resume=failed"]), "same* different* same*");
    assert_eq!(outcomes(&folder, &["--resume=different"]), "same* same same*");
    assert_eq!(outcomes(&folder, &[]), "same same same");
}

#[test]
fn a_file_that_has_changed_is_compared_again() {
    let folder = Folder::new();
    for name in ["old/a.csv", "new/a.csv", "old/b.csv", "new/b.csv"] {
        folder.write(name, "id,v\n1,1\n");
    }
    assert_eq!(folder.run(&["schemas", "old", "new"]).status, Some(0));
    folder.write("new/b.csv", "id,v\n1,22\n");
    assert_eq!(folder.run(&["schemas", "old", "new", "--resume=different"]).status, Some(1));
}

#[test]
fn a_home_that_cannot_be_written_costs_only_the_checkpoint() {
    let folder = three_tables();
    folder.write(".local", "not a folder");
    let run = folder.run(&["run", "a", "b"]);
    assert!(run.status == Some(1) && run.stderr.matches("cannot be resumed").count() == 1, "{run:?}");
    folder.run(&["run", "a", "b", "--checkpoint", ".local/x"]).assert_refused(&["cannot make the folder"]);
}

#[test]
fn version_1_of_each_format_opens() {
    let folder = three_tables();
    for path in Path::new(FIXTURES).join("checkpoint-version-1").read_dir().unwrap().flatten() {
        folder.write(&format!("kept/{}", path.file_name().display()), std::fs::read(path.path()).unwrap());
    }
    assert_eq!(outcomes(&folder, &["--checkpoint", "kept", "--resume"]), "same* different* failed");
    folder.write("kept/whydiff-checkpoint.json", r#"{"version": 2}"#);
    folder.run(&["run", "--checkpoint", "kept", "--resume"]).assert_refused(&["version 2"]);

    folder.write("w.toml", include_str!("fixtures/watermarks-version-1.toml"));
    assert_eq!(folder.diff(&["db", "b", "b2", "--incremental", "id", "--watermarks", "w.toml"]).counts(), [0; 4]);

    folder.write("whydiff.mappings.toml", include_str!("fixtures/mappings-version-1.toml"));
    folder.write("old/kunden.csv", "id,betrag,notiz\n1,5,x\n");
    folder.write("new/clients.csv", "id,total,notiz_2\n1,6,x\n");
    let report = folder.run(&["schemas", "old", "new", "--format", "json"]).report();
    let changes: Vec<&str> = report["comparisons"][0]["schema"]
        .as_array()
        .unwrap()
        .iter()
        .map(|change| change["summary"].as_str().unwrap())
        .collect();
    assert_eq!(
        changes,
        ["notiz is only in the source", "notiz_2 is only in the target", "table kunden -> clients", "betrag -> total"]
    );
}
