//! `whydiff compile`, and `explain` on a table that someone else wrote.

use crate::support::{Engine, Folder, tables};

const DECLARED: &str = r#"
[connections.prod]
url = "postgres://reader:${NOT_SET_ANYWHERE}@127.0.0.1:1/shop"

[connections.copy]
url = "mysql://reader@127.0.0.1:1/shop"

[diffs.orders]
source = { table = "orders", columns = { id = "bigint primary key", amount = "decimal(10,2)", note = "text" } }
target = { table = "orders_v2", columns = { id = "bigint primary key", amount = "double", note = "varchar(9)" } }
tolerance = { amount = "0.01" }

[diffs.across]
source = { connection = "prod", table = "orders", columns = { id = "int", placed = "timestamptz" } }
target = { connection = "copy", table = "orders", columns = { id = "int", placed = "datetime" } }
key = "id"
"#;

#[test]
fn declared_columns_need_no_connection() {
    let folder = Folder::new();
    folder.write("whydiff.toml", DECLARED);
    insta::assert_snapshot!(folder.run(&["compile", "orders", "--dialect", "postgres"]).stdout);
    let across = folder.run(&["compile", "across"]).stdout;
    assert!(
        across.contains("whydiff hashdiff") && across.matches("-- On the target (mysql):").count() == 5,
        "{across}"
    );
    for (engine, name) in [(Engine::Duckdb, "duckdb"), (Engine::Sqlite, "sqlite")] {
        let database = folder.database(engine);
        database.create(
            "orders",
            "id bigint, amount decimal(10,2), note text",
            "(1,1.00,'a'),(2,1.00,'b'),(3,1.00,'c')",
        );
        database.create("orders_v2", "id bigint, amount double, note text", "(1,1.01,'a'),(2,1.02,'b'),(3,1,'C')");
        assert_eq!(database.rows(&folder.run(&["compile", "orders", "--dialect", name]).stdout).len(), 2, "{name}");
    }
    folder.run(&["compile", "orders"]).assert_refused(&["--dialect"]);
    folder.run(&["compile", "orders", "--dialect", "postgre"]).assert_refused(&["did you mean `postgres`"]);
    folder.run(&["run", "orders"]).assert_refused(&["no connection"]);
}

#[test]
fn files_compile_to_sql_that_duckdb_runs() {
    let folder = Folder::new();
    let source = folder
        .write("a.csv", "Report\nid;amount;day;note\n1;1.234,50;13.04.2031;x\n2;2,5;14.04.2031;\n3;3,5;15.04.2031;z\n");
    let target = folder
        .write("b.csv", "id,amount,day,note\n1,1234.5,2031-04-13,x\n2,2.50,2031-04-14,\"\"\n4,3.5,2031-04-15,z\n");
    let arguments = [source.to_str().unwrap(), target.to_str().unwrap(), "-k", "id", "-w", "amount > 1"];
    let database = folder.database(Engine::Duckdb);
    let rows = database.lines(&folder.run(&[&["compile"], &arguments[..]].concat()).stdout);
    assert_eq!(
        rows.iter().map(|row| row.split(' ').take(2).collect::<String>()).collect::<Vec<_>>(),
        ["added4", "changed2", "removed3"]
    );
    assert!(tables::by_hand(&folder, &database, &arguments, folder.diff(&arguments).counts()).is_ok());

    let sqlite = folder.database(Engine::Sqlite);
    sqlite.create("a", "id int, amount decimal, day date, note text", "(1,5,'2031-01-01','x')");
    sqlite.create("b", "id int, amount decimal, day date, note text", "(1,6,'2031-01-01','x')");
    let moved = folder.run(&[&["compile", "--dialect", "sqlite"], &arguments[..]].concat());
    assert_eq!(sqlite.lines(&moved.stdout), ["changed 1 5 6 1 2031-01-01 2031-01-01 0 x x 0"]);
}

#[test]
fn a_name_cannot_end_a_comment_or_fill_a_placeholder() {
    let folder = Folder::new();
    let database = folder.database(Engine::Duckdb);
    let columns = "\"k\n; drop table odd_a\" int, \"{s} {t} {v} {amount}\" decimal(5,2)";
    database.create("odd_a", columns, "(1,1),(1,2),(2,3)");
    database.create("odd_b", columns, "(1,1.01),(1,2),(2,4)");
    let arguments = [&database.url, "odd_a", "odd_b", "-k", "k\n; drop table odd_a", "--tolerance", "0.01"];
    assert_eq!(tables::by_hand(&folder, &database, &arguments, [2, 1, 0, 0]).unwrap().unwrap().len(), 1);
}

#[test]
fn any_table_in_the_layout_can_be_explained() {
    let folder = Folder::new();
    let database = folder.database(Engine::Sqlite);
    let rows: Vec<String> =
        (1..=20).map(|id| format!("('CHANGED', {}, 'name {id}', 'NAME {id}', 1, 1.01, 0)", id / 2)).collect();
    let columns = "DIFF_STATUS text, ID int, NAME_SOURCE text, NAME_TARGET text, fee_source real, fee_target real, fee_differs int";
    database.create("theirs", columns, &(rows.join(",") + ", ('changed', 99, 'x', 'x', 1, 1, 1)"));
    let run = folder.run(&["explain", &database.url, "theirs", "--format", "json"]);
    assert_eq!((run.counts(), run.clusters()), ([1, 20, 0, 0], vec!["Formatting NAME 20: upper(`NAME`)".to_string()]));
    database.execute("insert into theirs (diff_status) values ('lost')");
    folder.run(&["explain", &database.url, "theirs"]).assert_refused(&["the status 'lost'"]);
}
