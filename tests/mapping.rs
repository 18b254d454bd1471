//! Keys, corrections, the metadata diff, and folders of files.

use serde_json::{Value, json};

use crate::support::{Engine, Folder, Run};

fn csv(header: &str, rows: u64, row: impl Fn(u64) -> String) -> String {
    (1..=rows).fold(format!("{header}\n"), |text, id| text + &row(id) + "\n")
}

fn changes(run: &Run) -> Vec<String> {
    let line =
        |change: &Value| format!("{} {}", change["impact"].as_str().unwrap(), change["summary"].as_str().unwrap());
    run.report()["schema"].as_array().unwrap().iter().map(line).collect()
}

#[test]
fn a_compound_key_is_inferred() {
    let folder = Folder::new();
    folder.write("a.csv", csv("shop,day,sold", 2500, |id| format!("{},{},{}", id % 50, id / 50, id % 7)));
    folder.write(
        "b.csv",
        csv("n,store_no,tag", 2500, |id| format!("{},{},{}", id % 7 + u64::from(id == 9), id % 50, id / 50)),
    );
    let run = folder.diff(&["a.csv", "b.csv"]);
    assert_eq!(
        run.report()["key"],
        json!([{"source": "shop", "target": "store_no"}, {"source": "day", "target": "tag"}])
    );
    assert_eq!(run.counts(), [2499, 1, 0, 0]);
}

#[test]
fn regenerated_ids_give_way_to_the_business_key() {
    let folder = Folder::new();
    let rest = |id: u64| format!("user{id}@example.com,{},{}", id * 31 % 97, ["a", "b", "c"][id as usize % 3]);
    folder.write("a.csv", csv("id,email,score,kind", 300, |id| format!("{id},{}", rest(id))));
    folder.write("b.csv", csv("id,email,score,kind", 300, |id| format!("{id},{}", rest(id * 7 % 300 + 1))));
    let report = folder.diff(&["a.csv", "b.csv"]).report();
    assert_eq!((&report["key"][0]["source"], &report["columns"][1]["changed"]), (&json!("email"), &json!(0)));
    assert!(report["warnings"][0].as_str().unwrap().contains("--exclude id"));
    assert_eq!(folder.diff(&["a.csv", "b.csv", "-x", "id"]).counts(), [300, 0, 0, 0]);
    assert_eq!(folder.diff(&["a.csv", "b.csv", "-k", "id"]).report()["key"][0]["source"], "id");
}

#[test]
fn exchanged_contents_are_not_taken_for_renames() {
    let folder = Folder::new();
    let (people, firms) = (
        csv("id,first_name,last_name", 50, |id| format!("{id},a{id},b{id}")),
        csv("id,FirstName,LastName", 50, |id| format!("{id},b{id},a{id}")),
    );
    folder.write("a.csv", &people);
    folder.write("b.csv", firms);
    assert_eq!(folder.diff(&["a.csv", "b.csv"]).counts(), [0, 50, 0, 0]);

    let others = csv("id,first_name,last_name", 50, |id| format!("{id},c{id},d{id}"));
    for (name, text) in [
        ("old/customers", &people),
        ("old/suppliers", &others),
        ("new/tbl_customers", &others),
        ("new/tbl_suppliers", &people),
    ] {
        folder.write(&format!("{name}.csv"), text);
    }
    // These two have the same ids and the same small numbers, but not in the same rows.
    folder.write("old/orders.csv", csv("id,n", 200, |id| format!("{id},{}", id * 7 % 31)));
    folder.write("new/refunds.csv", csv("id,m", 200, |id| format!("{id},{}", id * 11 % 29)));
    let run = folder.run(&["schemas", "old", "new", "--map", "nn=m"]);
    assert!(
        run.stdout.contains("2 different, 2 unmatched") && run.stderr.contains("--map nn=m fits no table"),
        "{run:?}"
    );
}

#[test]
fn a_correction_is_obeyed_and_helps_other_tables() {
    let folder = Folder::new();
    folder.write("a.csv", "id,kunde_nr\n1,5\n");
    folder.write("b.csv", "id,customer_number\n1,6\n");
    folder.write("c.csv", "id,kunde_name\n1,\n");
    folder.write("d.csv", "id,customer_name\n1,\n");
    assert_eq!(folder.diff(&["c.csv", "d.csv"]).status, Some(1));
    assert_eq!(
        folder.diff(&["a.csv", "b.csv", "--map", "kunde_nr=customer_number", "--save-mapping"]).counts(),
        [0, 1, 0, 0]
    );
    assert_eq!(folder.diff(&["a.csv", "b.csv"]).counts(), [0, 1, 0, 0]);
    let taught = folder.diff(&["c.csv", "d.csv"]);
    assert_eq!(
        (taught.status, &taught.report()["schema"][0]["evidence"][0]),
        (Some(0), &json!("names like a saved correction"))
    );
    assert_eq!(folder.diff(&["c.csv", "d.csv", "--no-auto-map"]).status, Some(1));
    assert_eq!(folder.diff(&["c.csv", "d.csv", "--map", "kunde_name="]).status, Some(1));
}

#[test]
fn the_metadata_diff_is_ranked_by_impact() {
    let folder = Folder::new();
    let database = folder.database(Engine::Duckdb);
    database.create("parent", "id int primary key", "(1)");
    let before = "id bigint primary key, parent int references parent (id), code text not null unique, cust_name text, tier int default 1, loaded_at timestamp";
    database.create("a", before, "(1, 1, 'x', 'Ann', 1, '2031-01-01')");
    database.create(
        "b",
        "tier int default 2, id int, parent int, code text, customer_name text, seen timestamp default now()",
        "(1, 1, 1, 'x', 'Ann', now())",
    );
    let diff = |options: &[&str]| folder.diff(&[&[&database.url, "a", "b", "--exclude-audit"], options].concat());
    let run = diff(&[]);
    insta::assert_snapshot!(changes(&run).join("\n"));
    assert_eq!((run.status, &run.report()["compared"]["audit"]), (Some(0), &json!(["loaded_at", "seen"])));
    let strict = diff(&["--strict-schema"]);
    assert_eq!((strict.status, &strict.report()["verdict"]), (Some(1), &json!("different")));
}

#[test]
fn two_folders_are_paired_and_frozen() {
    let folder = Folder::new();
    let person = |id: u64| format!("{id},person {id},{}", id * 13 % 80);
    folder.write("old/people.csv", csv("id,name,age", 50, person));
    folder.write("new/t_042.tsv", csv("f1,f2,f3", 49, person).replace(',', "\t"));
    folder.write("old/Same.csv", "id,v\n1,1\n");
    folder.write("new/same.jsonl", "{\"id\": 1, \"v\": 1}\n");
    folder.write("old/lost.csv", csv("id,colour", 50, |id| format!("{id},red")));
    folder.write("new/README.md", "Not data.");
    let run = folder.run(&["schemas", "old", "new", "--save-spec", "frozen.toml"]);
    insta::assert_snapshot!(format!("{}\n{}", run.stdout, folder.read("frozen.toml")));
    assert_eq!(folder.run(&["run", "people", "--config", "frozen.toml", "--format", "json"]).counts(), [49, 0, 1, 0]);
    assert_eq!(folder.run(&["schemas", "old", "new", "--skip", "lost,t_*"]).status, Some(0));
    folder.run(&["schemas", "old", "new", "--save-spec", "frozen.toml"]).assert_refused(&["exists"]);
    folder.run(&["schemas", "old", "new", "--tables", "peeple"]).assert_refused(&["did you mean `people`"]);
    folder.run(&["schemas", "old", "gone"]).assert_refused(&["cannot list the folder gone"]);
}
