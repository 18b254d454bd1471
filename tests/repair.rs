//! What `whydiff repair` refuses, and where its outputs go. `support::repairs` has the tests for each engine.

use crate::support::Engine;
use crate::support::repairs::Target;

fn target() -> Target {
    let target = Target::new(Engine::Sqlite);
    target.database.execute("create table t (id integer primary key, name text); insert into t values (1, 'a'), (2, 'X'); create view v as select * from t");
    target.folder.write("source.csv", "id,name\n1,a\n2,b\n");
    target
}

#[test]
fn what_is_unsafe_is_refused() {
    let target = target();
    for (options, words) in [
        (&["--sample"][..], "sample"),
        (&["--no-values"], "--no-values"),
        (&["-a", "profile"], "profile"),
        (&["--source-expr", "name=upper(name)"], "cannot be reversed"),
        (&["--target-expr", "name=lower(name)"], "cannot be reversed"),
        (&["-k", "id", "--target-expr", "id=id+0"], "is an expression"),
        (&["--cause", "TimeZone"], "TimeZoneShift"),
        (&["--resume"], "checkpoint"),
        (&["--undo", "source.csv"], "overwritten"),
        (&["--undo", "a.sql", "-o", "a.sql"], "overwritten"),
        (&["--undo", "/dev/null"], "on disk"),
        (&["--undo", "nowhere/undo.sql"], "cannot write"),
        (&["--format", "html"], "text or json"),
    ] {
        target.against_file("repair", &[options, &["--apply"]].concat()).assert_refused(&[words]);
    }
    let url = &target.database.url;
    target.folder.run(&["repair", url, "t", "source.csv"]).assert_refused(&["is a file"]);
    target.folder.run(&["repair", "source.csv", url, "select * from t"]).assert_refused(&["is a query"]);
    target.folder.run(&["repair", "source.csv", url, "v"]).assert_refused(&["is a view"]);
    target
        .folder
        .run(&["repair", "source.csv", "clickhouse://127.0.0.1:1/db", "t", "--apply"])
        .assert_refused(&["--apply cannot write"]);
    assert_eq!(target.rows("t"), ["1 a", "2 X"]);
}

#[test]
fn a_failed_export_does_not_empty_the_target() {
    let target = target();
    for blank in ["", "\u{feff}", "\r\n\r\n"] {
        target.folder.write("source.csv", blank);
        target.against_file("repair", &["--delete", "--apply"]).assert_refused(&["empty file"]);
        assert_eq!(target.rows("t"), ["1 a", "2 X"]);
    }
    target.folder.write("source.csv", "id,name\n");
    target.check_round_trip(&["--delete"], &[]);
}

#[test]
fn a_reports_command_runs_as_it_is_shown() {
    let target = target();
    let shown = target.against_file("diff", &["-w", "name <> 'it''s'", "--rows", "rows.csv"]).stdout;
    let (_, commands) = shown.split_once("  Repair ").unwrap();
    let (command, cause) = (commands.lines().next().unwrap().trim(), &commands.lines().nth(1).unwrap().trim()[..16]);
    let line = format!("{} {cause} --apply", command.replacen("whydiff", env!("CARGO_BIN_EXE_whydiff"), 1));
    assert!(target.against_file("diff", &["--format", "html"]).stdout.contains(cause));
    assert!(!target.against_file("diff", &["--no-values"]).stdout.contains("Repair"));
    assert!(
        std::process::Command::new("sh")
            .args(["-c", &line])
            .current_dir(target.folder.path())
            .output()
            .unwrap()
            .status
            .success()
    );
    assert_eq!(target.rows("t"), ["1 a", "2 b"]);
    assert_eq!(glob::glob(&format!("{}/whydiff-undo-*.sql", target.folder.path().display())).unwrap().count(), 1);
}

#[test]
fn an_earlier_undo_script_is_kept() {
    let target = target();
    target.apply(&[]);
    target.folder.write("source.csv", "id,name\n1,a\n2,c\n");
    target.apply(&[]);
    target.run_script("undo.sql");
    assert_eq!(target.rows("t"), ["1 a", "2 b"]);
    target.run_script("undo.sql.1");
    assert_eq!(target.rows("t"), ["1 a", "2 X"]);
}

#[test]
fn a_value_that_a_trigger_changes_is_not_kept() {
    let target = target();
    target.database.execute("create trigger shout after update on t when new.id = 2 begin update t set name = name || '!' where id = 2; end");
    target.folder.write("source.csv", "id,name\n1,z\n2,b\n");
    let run = target.against_file("repair", &["--apply"]);
    assert!(
        run.status == Some(1)
            && run.stdout.contains("id 2: the row did not read back")
            && run.stdout.contains("`shout`"),
        "{run:?}"
    );
    assert_eq!(target.rows("t"), ["1 z", "2 X"]);
}

#[test]
fn trouble_says_which_batches_were_committed() {
    let target = target();
    target.database.execute("create trigger closed before insert on t begin select raise(abort, 'no new rows'); end");
    target.folder.write("source.csv", "id,name\n1,a\n2,b\n3,c\n");
    let run = target.against_file("repair", &["--apply", "--format", "json"]);
    let (report, committed) = (run.report(), usize::from(target.rows("t")[1] == "2 b"));
    assert_eq!(
        (run.status, &report["status"], &report["batches"]["committed"]),
        (Some(2), &"failed".into(), &committed.into())
    );
    assert!(run.stderr.contains("no new rows") && report["batches"]["total"] == 2, "{run:?}");
}

/// A row that the filter hides has the same key, and the same compared values.
#[test]
fn rows_outside_a_filter_are_left_alone() {
    let target = Target::new(Engine::Sqlite);
    target.database.create("t", "id int, name text, gone int", "(1, 'x', 0), (1, 'x', 1), (2, 'y', 0), (2, 'y', 1)");
    target.folder.write("source.csv", "id,name\n1,a\n");
    target.check_round_trip(&["-k", "id", "--target-where", "gone = 0", "--delete"], &["1 a 0", "1 x 1", "2 y 1"]);
}

#[test]
fn rows_outside_the_filter_are_never_touched() {
    for engine in [Engine::Sqlite, Engine::Duckdb] {
        let target = Target::new(engine);
        target.database.execute(
            "create table t (id int, day int default 2, n int, primary key (id, day));
             insert into t values (1, 1, 10), (1, 2, 99), (3, 1, 5)",
        );
        let (before, options) =
            (target.rows("t"), ["-k", "id", "-x", "day", "--target-where", "day = 2", "--apply", "--undo", "undo.sql"]);
        target.folder.write("source.csv", "id,n\n1,10\n3,5\n");
        target.against_file("repair", &options).assert_refused(&["outside the filter"]);
        target.folder.write("source.csv", "id,n\n1,10\n");
        assert_eq!(target.against_file("repair", &options).status, Some(0));
        assert_eq!(target.rows("t"), ["1 1 10", "1 2 10", "3 1 5"]);
        target.run_script("undo.sql");
        assert_eq!(target.rows("t"), before);
    }
}

#[test]
fn sqlite_deletes_no_row_behind_the_repairs_back() {
    let target = Target::new(Engine::Sqlite);
    target.database.execute("create table t (id integer primary key, name text unique on conflict replace); insert into t values (1, 'a'), (9, 'b')");
    for source in ["id,name\n1,a\n2,b\n", "id,name\n1,b\n"] {
        target.folder.write("source.csv", source);
        assert_eq!(target.against_file("repair", &["-k", "id", "--apply"]).status, Some(2));
        assert_eq!(target.rows("t"), ["1 a", "9 b"]);
    }
    for (key, parent, child) in [("text collate nocase", "'b'", "'B'"), ("integer", "2", "'2'")] {
        let target = Target::new(Engine::Sqlite);
        target.database.execute(&format!(
            "create table t (id {key} primary key); insert into t values (1), ({parent});
             create table child (parent references t (id) on delete cascade)"
        ));
        target.folder.write("source.csv", "id\n1\n");
        assert_eq!(target.against_file("repair", &["--delete", "-o", "fix.sql"]).status, Some(1));
        target.database.execute(&format!("insert into child values ({child})"));
        target.against_file("repair", &["--delete", "--apply"]).assert_refused(&["cascade to 1 row"]);
        target.run_script("fix.sql");
        assert_eq!(target.rows("child").len(), 1);
    }
}
