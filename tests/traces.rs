//! What a run leaves on disk, and what it gives away.

use std::process::Stdio;

use crate::support::{Engine, Folder};

fn files_under(folder: &Folder, name: &str) -> Vec<std::path::PathBuf> {
    let all = glob::glob(&format!("{}/{name}/**/*", folder.path().display())).unwrap();
    all.map(Result::unwrap).filter(|path| path.is_file()).collect()
}

#[test]
fn no_row_stays_in_a_checkpoint_after_a_whole_run() {
    let folder = Folder::new();
    let database = folder.database(Engine::Duckdb);
    database.execute("create schema old; create schema new");
    for (schema, added) in [("old", "0"), ("new", "0.001 + (i = 3)::int")] {
        database.execute(&format!("create table {schema}.t as select i as id, 'private-' || i as s, i % 2 as g, (i + {added})::varchar as v from range(9) t(i)"));
    }
    database.execute("alter table old.t alter v type double; delete from new.t where id = 4");
    let options = ["-k", "id", "--partition", "g", "--tolerance", "v=0.01", "--checkpoint", "kept"];
    for command in [["diff", &database.url, "old.t", "new.t"], ["schemas", &database.url, "old", "new"]] {
        let run = folder.run(&[&command[..], &options].concat());
        assert!(run.stdout.contains("private-4"), "{run:?}");
        let kept: String =
            files_under(&folder, "kept").iter().map(|path| std::fs::read_to_string(path).unwrap()).collect();
        assert!(!kept.is_empty() && !kept.contains("private-"), "{kept}");
    }
}

#[test]
fn a_killed_run_leaves_no_draft_and_the_next_removes_its_scratch_folder() {
    let folder = Folder::new();
    folder.write("a.csv", "id\n1\n");
    ["tmp", "out"].into_iter().for_each(|name| std::fs::create_dir(folder.path().join(name)).unwrap());
    let command = |source: &str| {
        let mut command =
            folder.command(&["diff", source, "a.csv", "--rows", "out/rows.jsonl", "-o", "out/report.txt"]);
        command.env("TMPDIR", folder.path().join("tmp"));
        command
    };
    let mut waiting = command("-").stdin(Stdio::piped()).spawn().unwrap();
    // Its lock, and its copy of stdin.
    while files_under(&folder, "tmp").len() < 2 {
        assert_eq!(waiting.try_wait().unwrap(), None);
        std::thread::sleep(std::time::Duration::from_millis(10));
    }
    assert_eq!(files_under(&folder, "out"), [""; 0].map(std::path::PathBuf::from));
    assert!(command("a.csv").status().unwrap().success());
    assert_eq!(files_under(&folder, "tmp").len(), 2, "a folder that is in use stays");
    waiting.kill().unwrap();
    waiting.wait().unwrap();
    assert!(command("a.csv").status().unwrap().success());
    assert_eq!(files_under(&folder, "tmp").len(), 0);
}

#[test]
fn runs_at_the_same_time_keep_each_others_watermarks() {
    let folder = Folder::new();
    let start = |number: u32| {
        let name = format!("t{number}.csv");
        folder.write(&name, "id\n1\n");
        folder.command(&["diff", &name, &name, "--incremental", "id"]).spawn().unwrap()
    };
    let runs: Vec<_> = (0..12).map(start).collect();
    assert!(runs.into_iter().all(|run| run.wait_with_output().unwrap().status.success()));
    assert_eq!(folder.read("whydiff.watermarks.toml").matches("[[watermark]]").count(), 12);
}

#[test]
fn no_values_gives_no_least_or_greatest_value() {
    // The edges of a histogram's bins are round numbers, whatever the values are.
    let edges = regex::Regex::new(r"\d+ to \d+|\d+ and above|below \d+").unwrap();
    for rows in [1, 40] {
        let folder = Folder::new();
        let file = |first: u64| {
            (1..rows).fold(format!("id,salary\n0,{first}\n"), |text, id| format!("{text}{id},{}\n", 86_011 + id))
        };
        folder.write("a.csv", file(85_000));
        folder.write("b.csv", file(92_000));
        for format in ["html", "json", "text"] {
            let run = folder.run(&[
                "diff",
                "a.csv",
                "b.csv",
                "-k",
                "id",
                "--no-values",
                "--distributions",
                "--format",
                format,
            ]);
            let shown = run.stdout.replace(',', "");
            let shown = if rows > 1 { edges.replace_all(&shown, "").into_owned() } else { shown };
            assert!(
                run.status == Some(1) && !shown.contains("85000") && !shown.contains("92000"),
                "{rows} {format}: {shown}"
            );
        }
    }
}

#[test]
fn schemas_pairs_large_tables_alike_in_every_run() {
    let folder = Folder::new();
    let database = folder.database(Engine::Duckdb);
    database.execute(
        "create schema old; create schema new;
        create table old.products as select i id, 't' || i title, i * 37 + 5 cents from range(1500) t(i);
        create table new.product as select i id, 't' || i title, (i * 37 + 5) / 100.0 price from range(1500) t(i)",
    );
    let run = || folder.run(&["schemas", &database.url, "old", "new", "--format", "json"]).stable();
    let first = run();
    assert!(first.to_string().contains("table_renamed"));
    (0..4).for_each(|_| assert_eq!(run(), first));
}
