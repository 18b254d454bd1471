//! Repairs of thousands of rows: by one statement, and in many batches.

use super::{Target, apply_after};
use crate::support::Engine;

const COLUMNS: &str = "id int primary key, country varchar(2), placed timestamp, amount int, note varchar(20)";

/// Makes a table of orders. `hours` and `amount` give each row's values.
fn create(
    target: &Target,
    name: &str,
    ids: impl Iterator<Item = u32>,
    hours: impl Fn(u32) -> u32,
    amount: impl Fn(u32) -> u32,
) -> String {
    let cells = |id: u32| {
        let placed = format!("2031-03-{:02} {:02}:{:02}:00", 1 + id % 28, id % 20 + hours(id), id % 59);
        [
            id.to_string(),
            ["DE", "FR", "IT"][id as usize % 3].to_string(),
            placed,
            amount(id).to_string(),
            format!("note {}", id % 97),
        ]
    };
    let rows: Vec<[String; 5]> = ids.map(cells).collect();
    target.database.create(
        name,
        COLUMNS,
        &rows.iter().map(|row| format!("('{}')", row.join("', '"))).collect::<Vec<_>>().join(", "),
    );
    rows.iter().fold("id,country,placed,amount,note\n".to_string(), |text, row| text + &row.join(",") + "\n")
}

fn noise(id: u32) -> u32 {
    id.wrapping_mul(2_654_435_761) >> 12
}

fn statements(script: &str) -> usize {
    script.lines().filter(|line| ["update ", "insert ", "delete "].iter().any(|verb| line.starts_with(verb))).count()
}

pub fn inverse(target: &Target) {
    target.folder.write("source.csv", create(target, "t", 0..3_300, |_| 0, |id| id));
    let repaired = target.rows("t");
    create(target, "t", 0..3_300, |id| if id % 3 == 0 { 2 } else { 0 }, |id| if id == 3 { 0 } else { id });
    let script = target.check_round_trip(&[], &repaired.iter().map(String::as_str).collect::<Vec<_>>());
    // SQLite's client has no hash for the guard.
    let is_set_based = target.engine() != Engine::Sqlite;
    assert_eq!(statements(&script), if is_set_based { 2 } else { 1_100 }, "{script:.3000}");
    assert!(statements(&target.against_file("repair", &["--row-by-row"]).stdout) > 10);

    let arguments = ["repair", "source.csv", &target.database.url, "t"];
    let mut written = Vec::new();
    let run = apply_after(&target.folder, &arguments, || {
        target.database.execute("update t set placed = '2031-12-24 18:00:00' where id = 6");
        if is_set_based {
            target.run_script("fix.sql");
            written = target.database.lines("select id from t where id = 9 and placed = '2031-03-10 11:09:00'");
        }
    });
    assert_eq!(written.len(), usize::from(is_set_based), "the statement ran although one of its rows had changed");
    assert_eq!((run.status, &run.report()["tables"][0]["skipped"]), (Some(1), &1.into()), "{run:?}");
    assert_eq!(target.against_file("diff", &["--format", "json"]).counts(), [3_299, 1, 0, 0]);
}

pub fn one_database(target: &Target) {
    create(target, "s", 0..2_400, |_| 0, noise);
    create(target, "t", 1_200..3_600, |_| 0, |id| noise(id + 1) + 1);
    // Otherwise the removed and the added rows could be taken for the same rows under other keys.
    target.database.execute("update t set note = 'extra', country = 'XX' where id >= 2400");
    let (original, url) = (target.rows("t"), &target.database.url);
    let run = |options: &[&str]| {
        target.folder.run(&[&["repair", url, "s", "t", "--delete", "--undo", "undo.sql"], options].concat())
    };
    assert_eq!(run(&["-o", "fix.sql"]).status, Some(1));
    let script = target.folder.read("fix.sql");
    assert!(
        target.engine() == Engine::Sqlite || (statements(&script) == 3 && !script.contains("note 1")),
        "{script:.3000}"
    );
    for is_applied in [false, true] {
        if is_applied {
            assert_eq!(run(&["--apply"]).status, Some(0));
        } else {
            (0..2).for_each(|_| target.run_script("fix.sql"));
        }
        assert!(target.rows("t") == target.rows("s"));
        target.run_script("undo.sql");
        assert!(target.rows("t") == original);
    }
}

pub fn killed(target: &Target) {
    target.folder.write("source.csv", create(target, "t", 0..8_000, |_| 0, noise));
    create(target, "t", 0..8_000, |_| 0, |id| noise(id + 1) + 1);
    let original = target.rows("t");
    let arguments = ["repair", "source.csv", &target.database.url, "t", "--apply", "--undo", "undo.sql"];
    target.folder.kill_at(&arguments, "Committed batch 1 of");
    let [unchanged, changed, ..] = target.against_file("diff", &["--format", "json"]).counts();
    assert!(unchanged > 0 && changed > 0, "{unchanged} rows were repaired");

    assert_eq!(target.apply(&[])["updated"], changed);
    assert_eq!(target.against_file("diff", &[]).status, Some(0));
    target.run_script("undo.sql");
    assert!(target.rows("t") == original, "one undo script must restore the rows of both runs");
}
