//! The programs that are timed: how each is started, and how its answer is checked.

use serde_json::Value;

use crate::data::Data;
use crate::measure::{Measurement, measure};
use crate::tables::{CAUSES, Variant};
use crate::workloads::Workload;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Program {
    Whydiff,
    Qsv,
    Datacompy,
    Reladiff,
    /// A FULL JOIN that only counts the differing rows.
    JoinInDuckdb,
    JoinInPostgres,
    /// whydiff without the workload's options.
    PlainDiff,
    /// whydiff on a tenth of the rows, columns or tables.
    OnATenth,
}

/// One program, ready to be run on a workload.
pub struct Trial<'a> {
    pub program: Program,
    pub workload: Workload,
    pub data: &'a Data,
    /// Further options for whydiff.
    pub options: &'a [String],
}

impl Program {
    pub fn name(self) -> &'static str {
        match self {
            Program::Whydiff => "whydiff",
            Program::Qsv => "qsv",
            Program::Datacompy => "datacompy",
            Program::Reladiff => "reladiff",
            Program::JoinInDuckdb | Program::JoinInPostgres => "a bare join",
            Program::PlainDiff => "a plain diff",
            Program::OnATenth => "a tenth of the size",
        }
    }
}

fn words(words: &[&str]) -> Vec<String> {
    words.iter().map(|word| word.to_string()).collect()
}

impl Trial<'_> {
    /// Panics on a wrong answer, since such a run does not count.
    pub fn run(&self, sides: &[String]) -> Measurement {
        let run = measure(&self.command(sides));
        let run = if self.workload.is_in_python() { run.as_reported() } else { run };
        assert!(
            self.is_right(&run),
            "{:?} gave a wrong answer:\n{:.9000}\n{:.2000}",
            self.program,
            run.stdout,
            run.stderr
        );
        if self.is_repair() {
            self.data.restore_mariadb(self.workload.variant());
        }
        run
    }

    fn is_repair(&self) -> bool {
        self.workload.is_repair() && self.program != Program::PlainDiff
    }

    fn command(&self, sides: &[String]) -> Vec<String> {
        let (whydiff, key) = (env!("CARGO_BIN_EXE_whydiff"), self.data.shape.key());
        let sides: Vec<String> = sides.iter().map(|side| side.replace("postgres://", "postgresql://")).collect();
        let own = if self.program == Program::PlainDiff { &["--format=json"] } else { self.workload.options() };
        let parts = match self.program {
            _ if self.workload == Workload::MoreTables => vec![words(&[whydiff, "schemas"]), sides, words(own)],
            _ if self.workload.is_in_python() => {
                let script = concat!(env!("CARGO_MANIFEST_DIR"), "/benches/speed/frames.py");
                vec![words(&["python", script, self.program.name()]), sides]
            }
            _ if self.is_repair() => {
                vec![
                    words(&[whydiff, "repair", "-k", key, "--undo", &self.data.undo_script()]),
                    sides,
                    words(own),
                    self.options.to_vec(),
                ]
            }
            Program::Whydiff | Program::PlainDiff | Program::OnATenth => {
                vec![words(&[whydiff, "diff", "-k", key]), sides, words(own), self.options.to_vec()]
            }
            Program::Qsv => vec![words(&["qsv", "diff"]), sides],
            Program::Datacompy => {
                vec![words(&["python", concat!(env!("CARGO_MANIFEST_DIR"), "/benches/speed/datacompy_peer.py")]), sides]
            }
            Program::Reladiff => {
                vec![words(&["reladiff"]), sides, words(&["-k", "id", "-c", "%", "-j", "2", "--stats", "--json"])]
            }
            Program::JoinInDuckdb => {
                let join = self.bare_join(&format!("'{}'", sides[0]), &format!("'{}'", sides[1]));
                vec![words(&[&std::env::current_exe().unwrap().to_string_lossy(), "--count-in-duckdb", &join])]
            }
            // The join gets the settings that whydiff gives its own.
            Program::JoinInPostgres => {
                let join = format!("set work_mem = '64MB'; set jit = off; {}", self.bare_join(&sides[1], &sides[2]));
                vec![words(&["psql", &sides[0], "--quiet", "--tuples-only", "--command", &join])]
            }
        };
        parts.concat()
    }

    fn bare_join(&self, source: &str, target: &str) -> String {
        let columns = self.data.shape.columns().into_iter();
        let differs: Vec<String> = columns.map(|(name, _)| format!("a.{name} is distinct from b.{name}")).collect();
        format!("select count(*) from {source} a full join {target} b on a.id = b.id where {}", differs.join(" or "))
    }

    fn is_right(&self, run: &Measurement) -> bool {
        let changed = self.workload.variant().changed_rows(self.data.rows);
        let json = serde_json::from_str::<Value>(&run.stdout).unwrap_or_default();
        match (self.program, self.workload) {
            (_, Workload::MoreTables) => run.stdout.matches(r#""changed": 1,"#).count() == 1,
            _ if self.is_repair() => json["status"] == "repaired" && json["tables"][0]["updated"] == changed,
            (Program::Whydiff, Workload::Html) => run.stdout.contains("<svg") && run.stdout.contains(CAUSES[1][1]),
            (Program::Whydiff, Workload::Profile) => {
                let columns = json["distributions"].as_array().into_iter().flatten();
                columns.filter(|column| column["differs"] == true).count() == 4
            }
            (Program::Whydiff | Program::PlainDiff | Program::OnATenth, _) => self.is_right_report(&json, changed),
            // A header, and then each changed row twice.
            (Program::Qsv, _) => run.stdout.lines().count() as u64 == 1 + 2 * changed,
            (Program::Reladiff, _) => json["updated"] == changed,
            (Program::Datacompy | Program::JoinInDuckdb | Program::JoinInPostgres, _) => json == changed,
        }
    }

    /// Whether the report has the right counts, and each cause with its exact number of rows and its condition.
    fn is_right_report(&self, report: &Value, changed: u64) -> bool {
        let has_cause = |[column, label, condition]: [&str; 3], rows: u64| {
            report["clusters"].as_array().into_iter().flatten().any(|cluster| {
                let is_named = cluster["columns"][0] == column && cluster["labels"][0] == label;
                let has_condition = cluster["where"].as_str().unwrap_or_default().contains(condition);
                is_named && has_condition && cluster["rows"] == rows
            })
        };
        let has_causes = match self.workload.variant() {
            Variant::OnePercent => CAUSES.into_iter().all(|cause| has_cause(cause, changed / 4)),
            Variant::EveryRow => has_cause(["updated", "TimeZoneShift", ""], changed),
            _ => true,
        };
        has_causes && ["changed", "removed", "added"].map(|name| &report["rows"][name]) == [changed, 0, 0]
    }
}
