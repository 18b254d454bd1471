//! Rules files: what `--save-rules` writes, and one file for many tables.

use serde_json::json;

use crate::support::Folder;

/// A CSV file with a line for each of 200 ids.
fn write(folder: &Folder, name: &str, header: &str, line: impl Fn(u64) -> String) {
    folder.write(name, (1..=200).fold(format!("id,{header}\n"), |text, id| format!("{text}{id},{}\n", line(id))));
}

fn entries_in_force(rules: &str) -> Vec<toml::Value> {
    rules
        .parse::<toml::Table>()
        .unwrap()
        .get("accept")
        .map_or(Vec::new(), |entries| entries.as_array().unwrap().clone())
}

#[test]
fn a_rule_of_version_1_still_lets_an_unchanged_row_pass_and_the_total_shows_it() {
    let folder = Folder::new();
    write(&folder, "a.csv", "amount", |id| format!("{id}00"));
    write(&folder, "b.csv", "amount", |id| if id == 50 { "5000".into() } else { id.to_string() });
    let rule = "[[accept]]\ncolumn = 'amount'\nrule = 'amount / 100'\n";
    folder.write("may.toml", format!("version = 1\n{rule}"));
    folder.write("must.toml", format!("version = 2\n{rule}must_hold = true\n"));
    let may = folder.diff(&["a.csv", "b.csv", "--accept", "may.toml"]);
    assert_eq!((may.status, may.counts()), (Some(0), [200, 0, 0, 0]));
    let total = json!({"column": "amount", "source": "2010000", "expected": "20100", "target": "25050", "difference": "4950", "rounded": true});
    assert_eq!(may.report()["totals"], json!([total]));
    let must = folder.run(&["diff", "a.csv", "b.csv", "--accept", "must.toml", "--fail-on", "unexplained"]);
    assert_eq!(must.status, Some(1));
    assert!(
        must.stdout.contains("1 row was not converted") && must.stdout.contains("id 50: 5000 -> 5000, expected 50"),
        "{must:?}"
    );
}

#[test]
fn every_format_shows_the_missed_rows_first() {
    let folder = Folder::new();
    write(&folder, "a.csv", "code", |id| format!("code{}x", id * 7));
    write(&folder, "b.csv", "code", |id| {
        if id % 100 == 50 { format!("code{}x", id * 7) } else { format!("CODE{}X", id * 7) }
    });
    for format in ["text", "markdown", "html", "junit"] {
        let shown = folder.run(&["diff", "a.csv", "b.csv", "--format", format]).stdout;
        let (missed, cause) =
            (shown.find("2 rows were not converted").expect(format), shown.find("Formatting").unwrap());
        assert!(missed < cause && shown.contains("code350x"), "{shown}");
    }
}

#[test]
fn a_rule_that_destroys_values_or_often_fails_is_saved_commented_out() {
    let folder = Folder::new();
    write(&folder, "a.csv", "email,title,price", |id| format!("u{id}@x.org,a long title of {id},{}", id * 13));
    let price = |id: u64| id * 13 * if fastrand::Rng::with_seed(id * 977).bool() { 1000 } else { 1 };
    write(&folder, "b.csv", "email,title,price", |id| format!(",a long,{}", price(id)));
    folder.diff(&["a.csv", "b.csv", "-k", "id", "--no-auto-map", "--save-rules", "rules.toml"]);
    let rules = folder.read("rules.toml");
    assert_eq!(entries_in_force(&rules), [], "{rules}");
    assert_eq!(
        [rules.matches("it destroys values").count(), rules.matches("it has many counterexamples").count()],
        [2, 1],
        "{rules}"
    );
}

#[test]
fn two_conversions_of_one_column_do_not_contradict_each_other() {
    let folder = Folder::new();
    let name = |id: u64| if id.is_multiple_of(4) { "n/a".into() } else { format!("name{id}x") };
    write(&folder, "a.csv", "name,currency,amount", |id| {
        format!("{},{},{}", name(id), ["usd", "kwd"][usize::from(id % 15 == 0)], id * 1001)
    });
    write(&folder, "b.csv", "name,currency,amount", |id| {
        let (currency, amount) =
            if id % 15 == 0 { ("kwd", id as f64 * 1001.0 / 1000.0) } else { ("usd", id as f64 * 1001.0 / 100.0) };
        format!("{},{currency},{amount}", name(id).replace("n/a", "").to_uppercase())
    });
    folder.diff(&["a.csv", "b.csv", "--save-rules", "rules.toml"]);
    assert_eq!(entries_in_force(&folder.read("rules.toml")).len(), 3, "{}", folder.read("rules.toml"));
    assert_eq!(
        folder.diff(&["a.csv", "b.csv", "--accept", "rules.toml"]).counts(),
        [200, 0, 0, 0],
        "{}",
        folder.read("rules.toml")
    );
}

fn shop() -> Folder {
    let folder = Folder::new();
    write(&folder, "old/orders.csv", "amount,fax", |id| format!("{id}00,f{}", id % 7));
    write(&folder, "new/orders.csv", "amount", |id| id.to_string());
    write(&folder, "old/refunds.csv", "amount", |id| format!("{id}01"));
    write(&folder, "new/refunds.csv", "amount", |id| format!("{id}01"));
    write(&folder, "old/users.csv", "email", |id| format!("U{id}@X.ORG"));
    write(&folder, "new/users.csv", "email", |id| format!("u{id}@x.org"));
    folder.write("old/scratch.csv", "x\n1\n");
    folder
}

#[test]
fn one_rules_file_serves_a_whole_schema() {
    let folder = shop();
    let schemas = |more: &[&str]| folder.run(&[&["schemas", "old", "new"], more].concat());
    assert_eq!(schemas(&["--save-rules", "rules.toml"]).status, Some(1));
    let saved = folder.read("rules.toml");
    let tables: Vec<_> =
        entries_in_force(&saved).iter().map(|entry| entry["table"].as_str().unwrap().to_string()).collect();
    assert_eq!(tables, ["orders", "users"], "{saved}");
    assert_eq!(schemas(&["--accept", "rules.toml"]).status, Some(1), "a column and a table are still dropped");

    let uncommented = regex::Regex::new(r"(?m)^# (\[\[|\w+ = )").unwrap().replace_all(&saved, "$1").into_owned();
    folder.write("rules.toml", &uncommented);
    schemas(&["--accept", "rules.toml"]).assert_refused(&["only with a reason"]);
    folder.write("rules.toml", uncommented.replace(r#"reason = """#, "reason = 'retired in 2030'"));
    let run = schemas(&["--accept", "rules.toml", "--save-rules", "again.toml", "--fail-on", "rows,schema,lost-data"]);
    assert!(run.status == Some(0) && run.stdout.matches("retired in 2030").count() == 2, "{run:?}");
    assert!(run.stdout.ends_with("same under 4 rules, with 400 rows passing only by a rule\n"), "{run:?}");
    assert_eq!(entries_in_force(&folder.read("again.toml")), entries_in_force(&folder.read("rules.toml")));
    assert_eq!(folder.diff(&["old/orders.csv", "new/orders.csv", "--accept", "rules.toml"]).status, Some(0));

    folder.write("typo.toml", saved.replace(r#"table = "users""#, r#"table = "usres""#));
    schemas(&["--accept", "typo.toml"]).assert_refused(&["no table matches `usres`", "`users`"]);
    folder.write(
        "loose.toml",
        "[[accept]]\ncolumn = 'email'\nrule = 'lower(email)'\n[[accept]]\ncolumn = 'emial'\nrule = '1'",
    );
    let loose = schemas(&["--accept", "loose.toml", "--tables", "users,refunds"]);
    assert!(loose.status == Some(0) && loose.stderr.contains("no table has a column `emial`"), "{loose:?}");
}

#[test]
fn expressions_and_filters_can_be_for_one_table() {
    let folder = shop();
    let rows = |more: &[&str]| {
        let run = folder
            .run(&[&["schemas", "old", "new", "--skip", "scratch", "-x", "fax", "--format", "json"], more].concat());
        assert_eq!(run.status, Some(0), "{run:?}");
        run.report()["comparisons"]
            .as_array()
            .unwrap()
            .iter()
            .filter_map(|entry| entry["rows"]["source"].as_u64())
            .collect::<Vec<_>>()
    };
    let everywhere = ["--source-expr", "email=lower(email)", "-w", "id <= 150"];
    let flags = ["--source-expr", "orders.amount=amount / 100", "-w", "refunds: id::int > 100"];
    assert_eq!(rows(&[everywhere, flags].concat()), [150, 50, 150]);
    folder.write(
        "whydiff.toml",
        "[tables.orders]\nsource_expr.amount = 'amount / 100'\n[tables.'ref*']\nwhere = 'id > 100'",
    );
    assert_eq!(rows(&everywhere), [150, 50, 150]);
}

#[test]
fn a_rule_does_not_accept_the_loss_of_a_cell_that_it_cannot_read() {
    let folder = Folder::new();
    let stray = |id: u64, lost: &str, factor: u64| match id {
        7 => lost.to_string(),
        8 => "n/a".to_string(),
        _ => (id * factor).to_string(),
    };
    write(&folder, "a.csv", "amount", |id| stray(id, "1250.00 CR", 1));
    write(&folder, "b.csv", "amount", |id| stray(id, "", 100));
    folder.write("rules.toml", "version = 2\n[[accept]]\ncolumn = 'amount'\nrule = 'amount * 100'\nmust_hold = true\n");
    assert_eq!(folder.diff(&["a.csv", "b.csv", "--accept", "rules.toml"]).counts(), [199, 1, 0, 0]);
    assert!(
        folder.diff(&["a.csv", "b.csv", "--source-expr", "amount=amount * 100"]).stdout.contains("see them as NULL")
    );
}

#[test]
fn categories_that_all_become_one_are_lost() {
    let folder = Folder::new();
    write(&folder, "a.csv", "status", |id| ["paid", "open", "void"][id as usize % 3].to_string());
    write(&folder, "b.csv", "status", |_| "open".to_string());
    let run = folder.diff(&["a.csv", "b.csv", "--fail-on", "lost-data", "--save-rules", "rules.toml"]);
    assert_eq!((run.status, entries_in_force(&folder.read("rules.toml")).len()), (Some(1), 0));
}
