//! Repairs of tables with keys and columns that the engine looks after.

use super::{Target, apply_after};
use crate::support::Engine;

pub fn cascade(target: &Target) {
    // DuckDB has no cascades, so there the same rows would stop the delete.
    let action = if target.engine() == Engine::Duckdb { "" } else { "on delete cascade" };
    target.database.execute(&format!(
        "create table t (id int primary key, name varchar(9)); insert into t values (1, 'a'), (2, 'b'), (3, 'c');
         create table child (id int primary key, parent int, constraint to_parent foreign key (parent) references t (id) {action});
         insert into child values (1, 1), (2, 2);"
    ));
    target.folder.write("source.csv", "id,name\n1,a\n");
    target.against_file("repair", &["--delete", "--apply"]).assert_refused(&[
        "--delete would",
        "1 row of `child`",
        "`parent`",
    ]);
    let kept = target.against_file("repair", &["--apply"]);
    assert!(kept.status == Some(0) && kept.stdout.contains("2 rows: only in the target"), "{kept:?}");
    assert_eq!((target.rows("t").len(), target.rows("child").len()), (3, 2));
    if action.is_empty() {
        return;
    }

    target.database.execute("delete from child where id = 2");
    let arguments = ["repair", "source.csv", &target.database.url, "t", "--delete"];
    let run = apply_after(&target.folder, &arguments, || target.database.execute("insert into child values (3, 3)"));
    assert_eq!(
        run.report()["tables"][0]["skipped_rows"],
        serde_json::json!([{ "key": { "id": "3" }, "reason": "not_deleted" }])
    );
    assert_eq!(
        (target.rows("t"), target.rows("child")),
        (vec!["1 a".into(), "3 c".into()], vec!["1 1".into(), "3 3".into()])
    );
}

/// Rows 1 and 2 exchange both values, 3 to 5 pass one round, 6 takes that of 7, and 9 that of the deleted 8.
pub fn exchanged_values(target: &Target) {
    target.database.execute(
        "create table t (id int primary key, mail varchar(20) not null unique, seat int not null unique, badge int unique);
         insert into t values (1, 'a@x', 1, 1), (2, 'b@x', 2, 2), (3, 'c@x', 3, 3), (4, 'd@x', 4, 4), (5, 'e@x', 5, 5),
           (6, 'f@x', 6, 6), (7, 'g@x', 7, 7), (8, 'h@x', 8, 8);",
    );
    let rows = ["1 b@x 2 1", "2 a@x 1 2", "3 c@x 3 4", "4 d@x 4 5", "5 e@x 5 3", "6 g@x 6 6", "7 z@x 7 7", "9 h@x 9 9"];
    target.folder.write("source.csv", format!("id,mail,seat,badge\n{}\n", rows.join("\n").replace(' ', ",")));
    target.check_round_trip(&["--delete"], &rows);

    let arguments = ["repair", "source.csv", &target.database.url, "t", "--delete"];
    let run =
        apply_after(&target.folder, &arguments, || target.database.execute("update t set badge = 20 where id = 2"));
    let report = run.report();
    let reasons: Vec<&str> = report["tables"][0]["skipped_rows"]
        .as_array()
        .unwrap()
        .iter()
        .map(|row| row["reason"].as_str().unwrap())
        .collect();
    assert_eq!(reasons, ["changed", "tied_to_skipped_row"], "{run:?}");
    assert_eq!(target.rows("t"), [&["1 a@x 1 1", "2 b@x 2 20"], &rows[2..]].concat());
}

pub fn rows_that_refer_to_each_other(target: &Target) {
    target.database.execute(
        "create table t (id int primary key, boss int, foreign key (boss) references t (id));
         insert into t values (1, null); insert into t values (20, 1); insert into t values (21, 20); insert into t values (22, 21);",
    );
    let rows = ["1 NULL", "2 7", "3 2", "4 3", "5 4", "7 1"];
    target.folder.write("source.csv", format!("id,boss\n{}\n", rows.join("\n").replace(' ', ",").replace("NULL", "")));
    target.check_round_trip(&["--delete"], &rows);
}

pub fn generated_column(target: &Target) {
    let kind = if target.engine() == Engine::Duckdb { "virtual" } else { "stored" };
    target.database.execute(&format!(
        "create table t (id int primary key, net int, gross int generated always as (net * 2) {kind}, note varchar(9) default 'new');
         insert into t (id, net, note) values (1, 1, 'mine'), (2, 2, 'mine'), (4, 4, 'mine');"
    ));
    target.folder.write("source.csv", "id,net,gross\n1,10,20\n2,2,4\n3,3,6\n");
    let script = target.check_round_trip(&["--delete"], &["1 10 20 mine", "2 2 4 mine", "3 3 6 new"]);
    assert!(script.lines().all(|line| line.starts_with("--") || !line.contains("gross")), "{script}");

    target.folder.write("source.csv", "id,net,gross\n1,10,21\n2,2,5\n4,4,8\n");
    let run = target.against_file("repair", &["--apply", "--format", "json"]);
    let report = &run.report()["tables"][0];
    assert_eq!((run.status, &report["skipped_rows"][0]["reason"]), (Some(1), &"generated_column".into()), "{run:?}");
    assert_eq!(report["left_alone"][0]["reason"], "different only in a generated column");
}

pub fn identity_column(target: &Target) {
    target.database.execute(match target.engine() {
        Engine::Postgres => "create table t (id int generated always as identity primary key, name text)",
        Engine::Mysql => "create table t (id int auto_increment primary key, name text)",
        Engine::Sqlite => "create table t (id integer primary key autoincrement, name text)",
        _ => "create sequence ids; create table t (id int default nextval('ids') primary key, name text)",
    });
    target.database.execute("insert into t (name) values ('a')");
    target.folder.write("source.csv", "id,name\n0,zero\n1,a\n50,b\n");
    target.check_round_trip(&[], &["0 zero", "1 a", "50 b"]);
    target.apply(&[]);
    target.database.execute("insert into t (name) values ('next')");
    assert_eq!(target.rows("t"), ["0 zero", "1 a", "50 b", "51 next"]);
}

/// The names are in the opposite order to the keys. Order 11 moves from a customer who is deleted to one who is inserted.
pub fn whole_schema(target: &Target) {
    target.database.execute(
        "create table c_customers (id int primary key, name varchar(9));
         create table b_orders (id int primary key, customer int not null, foreign key (customer) references c_customers (id));
         create table a_lines (id int primary key, purchase int not null, foreign key (purchase) references b_orders (id));
         insert into c_customers values (1, 'kept'), (2, 'gone'); insert into b_orders values (10, 1), (11, 2), (12, 2);
         insert into a_lines values (100, 10), (101, 12);",
    );
    target.folder.write("source/c_customers.csv", "id,name\n1,kept\n3,new\n");
    target.folder.write("source/b_orders.csv", "id,customer\n10,1\n11,3\n13,3\n");
    target.folder.write("source/a_lines.csv", "id,purchase\n100,10\n102,13\n");
    let schema = match target.engine() {
        Engine::Postgres => "public",
        Engine::Mysql => target.database.url.rsplit_once('/').unwrap().1,
        _ => "main",
    };
    let run = |options: &[&str]| {
        target.folder.run(&[&["schemas", "source/", &target.database.url, schema], options].concat())
    };
    let all = || ["a_lines", "b_orders", "c_customers"].map(|table| target.rows(table));
    let original = all();
    run(&["--apply"]).assert_refused(&["need --repair"]);
    run(&["--repair", "--delete", "--skip", "a_lines"]).assert_refused(&["b_orders", "1 row of `a_lines`"]);
    assert_eq!(run(&["--repair", "--delete", "-o", "fix.sql", "--undo", "undo.sql"]).status, Some(1));
    for is_applied in [false, true] {
        if is_applied {
            let applied = run(&["--repair", "--delete", "--apply", "--undo", "undo.sql"]);
            assert_eq!(applied.status, Some(0), "{applied:?}");
        } else {
            target.run_script("fix.sql");
        }
        assert_eq!(run(&[]).status, Some(0));
        target.run_script("undo.sql");
        assert_eq!(all(), original);
    }
}

/// A load that ran twice, with a column that is not compared.
pub fn duplicates(target: &Target) {
    target.database.create(
        "t",
        "id int, name varchar(9), batch int",
        "(1, 'a', 1), (1, 'a', 1), (1, 'a', 1), (2, 'x', 1), (3, 'c', 1), (3, 'c', 2)",
    );
    target.folder.write("source.csv", "id,name\n1,a\n2,b\n3,c\n4,d\n4,d\n");
    if target.engine() == Engine::Mysql {
        target.against_file("repair", &["-k", "id", "--delete"]).assert_refused(&["duplicates", "--key"]);
        return target.against_file("repair", &["--no-key"]).assert_refused(&["no key"]);
    }
    target.check_round_trip(&["-k", "id", "--delete"], &["1 a 1", "2 b 1", "3 c 1", "4 d NULL", "4 d NULL"]);
    target.check_round_trip(&["--no-key", "--delete"], &["1 a 1", "2 b NULL", "3 c 1", "4 d NULL", "4 d NULL"]);
}
