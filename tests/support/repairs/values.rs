//! Which values a repair writes, and which it refuses.

use super::Target;
use crate::support::Engine;

pub fn narrow_column(target: &Target) {
    target.database.create(
        "t",
        "id int primary key, amount decimal(6,2), small smallint, code varchar(3), day date, name varchar(9) not null",
        "(1, 1.24, 1, 'abc', '2031-01-01', 'a')",
    );
    let original = target.rows("t");
    if target.engine() == Engine::Sqlite {
        target
            .folder
            .write("source.csv", "id,amount,small,code,day,name\n1,0.12345678901234567890,1,abc,2031-01-01,a\n");
        return target.against_file("repair", &["--apply"]).assert_refused(&["`amount`", "0.1234567890123456789"]);
    }
    target.folder.write("source.csv", "id,amount,small,code,day,name\n1,1.239,40000,abcdef,2031-01-01 10:00:00,\n");
    let run = target.against_file("repair", &["--apply"]);
    run.assert_refused(&["`amount` is", "1.239", "`small` is", "`day` is", "`name` is NOT NULL", "alter table"]);
    // DuckDB takes no notice of a text's length.
    assert_eq!(run.stderr.contains("`code` is"), target.engine() != Engine::Duckdb, "{run:?}");
    assert_eq!(target.rows("t"), original);

    let remedies: Vec<&str> = run.stderr.lines().filter(|line| line.starts_with("    alter table")).collect();
    target.folder.write("alter.sql", remedies.join("\n"));
    target.run_script("alter.sql");
    target.apply(&[]);
    assert_eq!(target.against_file("diff", &[]).status, Some(0));
}

pub fn hard_text(target: &Target) {
    let mut texts = vec![
        "é\\",
        "\\'; drop table t; --",
        "a\r\nb\n",
        "\n/\ngo\n.quit\n\\q",
        "😀 表\\",
        "\u{1b}[2J\u{202e}",
        " ",
        "",
        "{v} :x $1 ? %s",
        "\u{1a}",
    ];
    let rows = |texts: &[&str], shift: usize| -> String {
        let row = |id: usize| {
            serde_json::json!({ "id": texts[id], "a'b\"c": texts[(id + shift) % texts.len()] }).to_string() + "\n"
        };
        (0..texts.len()).map(row).collect()
    };
    target.database.create("t", r#"id text, "a'b""c" text"#, "('gone', 'x')");
    let run = |command: &str, options: &[&str]| {
        target.folder.run(&[&[command, "source.jsonl", &target.database.url, "t", "-k", "id"], options].concat())
    };
    texts.push("a\0b");
    if target.engine() == Engine::Postgres {
        target.folder.write("source.jsonl", rows(&texts, 0));
        run("repair", &[]).assert_refused(&["cannot hold", "bytea"]);
        texts.pop();
    }
    for shift in 0..2 {
        target.folder.write("source.jsonl", rows(&texts, shift));
        let (original, script) = (target.rows("t"), run("repair", &["--delete", "--undo", "undo.sql"]).stdout);
        assert!(!script.contains(|character: char| character.is_control() && character != '\n'), "{script:?}");
        target.folder.write("fix.sql", script);
        target.run_script("fix.sql");
        assert_eq!(run("diff", &[]).status, Some(0), "{}", target.folder.read("fix.sql"));
        target.run_script("undo.sql");
        assert_eq!(target.rows("t"), original);
        assert_eq!(run("repair", &["--delete", "--apply"]).status, Some(0));
    }
}

/// The target holds cents by a rule, which row 7 missed. Its names were put in upper case, which is a fault.
pub fn rules_and_causes(target: &Target) {
    let stored = |id: u32| format!("({id}, {}, 'NAME{id}', {id})", if id == 7 { 7 } else { id * 100 });
    target.database.create(
        "t",
        "id int primary key, price int, name varchar(9), loaded int",
        &(1..=8).map(stored).collect::<Vec<_>>().join(", "),
    );
    target.folder.write(
        "source.csv",
        (1..=9).fold("id,price,name,loaded\n".to_string(), |text, id| text + &format!("{id},{id},name{id},0\n")),
    );
    target
        .folder
        .write("rules.toml", "version = 1\n[[accept]]\ncolumn = 'price'\nrule = 'price * 100'\nmust_hold = true\n");
    let options = ["--accept", "rules.toml", "--exclude", "loaded"];
    let report = target.against_file("diff", &[&options[..], &["--format", "json"]].concat()).report();
    let id = report["clusters"]
        .as_array()
        .unwrap()
        .iter()
        .find(|cluster| cluster["labels"][0] == "NotConverted")
        .unwrap()["id"]
        .as_str()
        .unwrap();
    assert!(target.against_file("diff", &options).stdout.contains(&format!("--cause {id} ")));

    let repaired = target.apply(&[&options[..], &["--cause", id]].concat());
    assert_eq!(
        (&repaired["updated"], &repaired["inserted"], &repaired["left_alone"][0]["rows"]),
        (&1.into(), &0.into(), &8.into())
    );
    assert_eq!(target.rows("t")[6], "7 700 NAME7 7");
    target
        .against_file("repair", &[&options[..], &["--cause", id]].concat())
        .assert_refused(&["no cause has the id", "Formatting"]);
    assert_eq!(target.apply(&[&options[..], &["--cause", "formatting"]].concat())["updated"], 8);
    target.apply(&options);
    assert_eq!(target.rows("t")[6..], ["7 700 name7 7", "8 800 name8 8", "9 900 name9 NULL"]);
}

/// The same rows under other keys are updated in place, so that they keep the columns which only the target has.
pub fn changed_keys(target: &Target) {
    let text = |id: u32| format!("a rather long description, number {id}");
    let stored = |id: u32| format!("({}, '{}', {id})", id + 100, text(id));
    target.database.create(
        "t",
        "id int primary key, about varchar(99), own int",
        &(1..=6).map(stored).collect::<Vec<_>>().join(", "),
    );
    target.folder.write(
        "source.csv",
        (1..=6).fold("id,about\n".to_string(), |csv, id| csv + &format!("{id},\"{}\"\n", text(id))),
    );
    let run = target.against_file("repair", &["-k", "id", "--apply"]);
    assert!(run.status == Some(0) && run.stdout.contains("6 rows: under another key"), "{run:?}");
    let rows: Vec<String> = (1..=6).map(|id| format!("{id} {} {id}", text(id))).collect();
    target.check_round_trip(&["-k", "id", "--delete"], &rows.iter().map(String::as_str).collect::<Vec<_>>());
}
