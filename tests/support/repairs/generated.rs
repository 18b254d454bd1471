//! The property test of repairs, on the random tables of `support::generated`, and with the same variables.

use std::collections::HashSet;

use fastrand::Rng;

use super::{apply_after, run_in_client};
use crate::support::generated::{Case, Kind, for_each_seed};
use crate::support::{Database, Engine, Folder};

type Row = Vec<Option<String>>;

pub fn check(engines: &[Engine], default_cases: u64) {
    for_each_seed(engines, default_cases, |seed, round, pair| {
        let trial = Trial::new(seed, pair);
        let fault = trial.run(round.is_multiple_of(2)).err();
        fault
            .map(|fault| {
                format!("seed {seed}, {pair:?}, {:?}, key {}: {fault}", trial.case.kinds, trial.case.key_count)
            })
            .into_iter()
            .collect()
    });
}

struct Trial {
    case: Case,
    folder: Folder,
    target: Database,
    table: String,
    /// The sides and the key, as arguments.
    comparison: Vec<String>,
}

fn ensure(holds: bool, fault: impl FnOnce() -> String) -> Result<(), String> {
    if holds { Ok(()) } else { Err(fault()) }
}

impl Trial {
    fn new(seed: u64, (left, right): (Engine, Engine)) -> Self {
        let (mut rng, folder) = (Rng::with_seed(seed.wrapping_mul(0x9e37_79b9_7f4a_7c15)), Folder::new());
        let mut case = std::iter::repeat_with(|| Case::new(&mut rng)).find(|case| case.truth()[1..] != [0; 3]).unwrap();
        // A last column sorts the keys into three parts, so that one statement can write to some of the rows.
        for row in case.source.iter_mut().chain(&mut case.target) {
            let sum: usize =
                row[..case.key_count].iter().flatten().flat_map(|cell| cell.bytes()).map(usize::from).sum();
            row.push(Some((sum % 3).to_string()));
        }
        case.kinds.push(Kind::Integer);
        let (source, target) = (folder.database(left), folder.database(right));
        let [from, table] = ["source", "target"].map(|side| format!("repaired_{seed}_{side}"));
        source.execute(&case.table_sql(&source, &from, &case.source, &mut rng));
        target.execute(&case.table_sql(&target, &table, &case.target, &mut rng));
        let key = if case.key_count == 0 { "--no-key".to_string() } else { format!("--key={}", case.key()) };
        Self { comparison: vec![source.url, from, target.url.clone(), table.clone(), key], case, folder, target, table }
    }

    fn arguments<'a>(&'a self, command: &'a str, options: &[&'a str]) -> Vec<&'a str> {
        [command].into_iter().chain(self.comparison.iter().map(String::as_str)).chain(options.iter().copied()).collect()
    }

    fn expect(&self, command: &str, options: &[&str], status: i32) -> Result<(), String> {
        let run = self.folder.run(&self.arguments(command, options));
        ensure(run.status == Some(status), || format!("{command} {options:?} gave {run:?}"))
    }

    fn rows(&self, condition: &str) -> Vec<Row> {
        self.target.rows(&format!("select * from {} where {condition}", self.table))
    }

    fn has_unique_keys(&self) -> bool {
        let is_unique = |rows: &Vec<Row>| {
            rows.iter().map(|row| &row[..self.case.key_count]).collect::<HashSet<_>>().len() == rows.len()
        };
        self.case.key_count > 0 && is_unique(&self.case.source) && is_unique(&self.case.target)
    }

    fn run(&self, is_applied: bool) -> Result<(), String> {
        let original = self.rows("1 = 1");
        let how: &[&str] = if is_applied { &["--apply"] } else { &["-o", "fix.sql"] };
        let run = self.folder.run(&self.arguments("repair", &[&["--delete", "--undo", "undo.sql"], how].concat()));
        if run.status == Some(2) && !self.has_unique_keys() && run.stderr.contains(" key") {
            return ensure(self.rows("1 = 1") == original, || "a refused repair wrote something".into());
        }
        ensure(run.status == Some(i32::from(!is_applied)), || format!("the repair gave {run:?}"))?;
        let run_fix = || if is_applied { Ok(()) } else { run_in_client(&self.folder, &self.target, "fix.sql") };
        run_fix()?;
        self.expect("diff", &[], 0)?;

        let repaired = self.rows("1 = 1");
        run_fix()?;
        self.expect("repair", &["--delete", "--undo", "undo.sql", "--apply"], 0)?;
        ensure(self.rows("1 = 1") == repaired, || "a second repair changed something".into())?;

        for _ in 0..2 {
            run_in_client(&self.folder, &self.target, "undo.sql")?;
            let restored = self.rows("1 = 1");
            ensure(restored == original, || {
                format!("the undo gave {restored:?} for {original:?}\n{}", self.folder.read("undo.sql"))
            })?;
        }
        if self.has_unique_keys() { self.write_in_between() } else { Ok(()) }
    }

    fn write_in_between(&self) -> Result<(), String> {
        let (part, mut written) = (format!("c{}", self.case.kinds.len() - 1), Vec::new());
        let run = apply_after(&self.folder, &self.arguments("repair", &["--delete"]), || {
            self.target.execute(&format!("update {} set {part} = 9 where {part} = 0", self.table));
            written = self.rows(&format!("{part} = 9"));
        });
        let is_skipped = |row: &&Row| row.last() == Some(&Some("0".into())) && !self.case.source.contains(row);
        let (skipped, report) = (self.case.target.iter().filter(is_skipped).count(), &run.report()["tables"][0]);
        let is_reported = report["skipped"] == skipped
            && report["skipped_rows"].as_array().unwrap().iter().filter(|row| row["reason"] == "changed").count()
                == skipped;
        ensure(is_reported && run.status == Some(i32::from(skipped > 0)), || {
            format!("{skipped} rows should be skipped: {run:?}")
        })?;
        ensure(self.rows(&format!("{part} = 9")) == written, || "a newer write was overwritten".into())?;
        self.expect("diff", &["--where", &format!("{part} in (1, 2)")], 0)
    }
}
