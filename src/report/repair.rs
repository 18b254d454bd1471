//! The report of `whydiff repair`: its types, which are its JSON format, and its text.

use console::Style;
use serde::{Serialize, Serializer};
use serde_json::{Map, Value};

use super::text::Terminal;
use super::{Report, VERSION};
use crate::explain::Label;
use crate::util::error::Error;
use crate::util::phrase::{counted, grouped, printable};
use crate::util::secrets::without_secrets;

/// The most skipped rows that are listed for a table, in the JSON and in the text.
const MAX_LISTED: usize = 1_000;
const MAX_SHOWN: usize = 10;

#[derive(Serialize)]
pub struct RepairReport {
    version: u32,
    pub status: RepairStatus,
    pub tables: Vec<RepairedTable>,
    /// The paths of the scripts that were written to files.
    pub script: Option<String>,
    pub undo: Option<String>,
    /// Where the undo script of an earlier repair was kept, if it had the same path.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub earlier_undo: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    batches: Option<Batches>,
    pub warnings: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    error: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum RepairStatus {
    NothingToRepair,
    /// There is a script, and nothing was written to the database.
    Script,
    Repaired,
    /// Some rows were skipped, or still differ.
    Incomplete,
    Failed,
}

#[derive(Clone, Copy, Serialize)]
pub struct Batches {
    pub total: u64,
    /// The batches are made in order, so these are the first ones.
    pub committed: u64,
    /// The next batch may have been committed too, since no answer came to its COMMIT.
    #[serde(rename = "next_in_doubt")]
    pub is_next_in_doubt: bool,
}

#[derive(Clone, Default, Serialize)]
pub struct RepairedTable {
    table: String,
    engine: String,
    /// The numbers of rows that the repair sets out to change. They include the skipped ones.
    pub updated: u64,
    pub inserted: u64,
    pub deleted: u64,
    #[serde(serialize_with = "with_rows")]
    pub causes: Vec<RepairedCause>,
    pub left_alone: Vec<LeftAlone>,
    skipped: u64,
    skipped_rows: Vec<SkippedRow>,
    pub warnings: Vec<String>,
}

#[derive(Clone, Serialize)]
pub struct RepairedCause {
    pub id: String,
    pub labels: Vec<Label>,
    pub summary: String,
    pub rows: u64,
    /// One statement repairs many of its rows.
    pub set_based: bool,
}

/// Rows that differ, and that the repair does not set out to change.
#[derive(Clone, Serialize)]
pub struct LeftAlone {
    pub rows: u64,
    pub reason: String,
}

#[derive(Clone, Serialize)]
struct SkippedRow {
    key: Map<String, Value>,
    reason: SkipReason,
}

#[derive(Clone, Copy, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum SkipReason {
    Changed,
    NotStored,
    NotDeleted,
    TiedToSkippedRow,
    GeneratedColumn,
}

fn with_rows<S: Serializer>(causes: &[RepairedCause], serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_seq(causes.iter().filter(|cause| cause.rows > 0))
}

impl Report {
    /// Each cluster as a cause of which no row is repaired yet.
    pub fn causes(&self) -> Vec<RepairedCause> {
        let cause = |cluster: &super::Cluster| RepairedCause {
            id: cluster.id.clone(),
            labels: cluster.labels.clone(),
            summary: cluster.summary.clone(),
            ..RepairedCause::unlisted()
        };
        self.clusters.iter().map(cause).collect()
    }
}

impl RepairedCause {
    /// The cause of the differences that are in no cluster.
    pub fn unlisted() -> Self {
        Self {
            id: "00000000".into(),
            labels: vec![Label::Other],
            summary: "other differences".into(),
            rows: 0,
            set_based: false,
        }
    }

    /// Whether `name` is the cause's id, or one of its labels.
    pub fn is_named(&self, name: &str) -> bool {
        self.id.eq_ignore_ascii_case(name)
            || self.labels.iter().any(|label| format!("{label:?}").eq_ignore_ascii_case(name))
    }
}

impl RepairedTable {
    pub fn new(table: &str, report: &Report, causes: Vec<RepairedCause>) -> Self {
        let differences = report.schema.iter().filter(|change| change.is_difference(false));
        let of_schema = differences.map(|change| format!("{}, and a repair changes only rows", change.summary));
        Self {
            table: table.to_string(),
            causes,
            engine: report.compared.target.engine.clone().unwrap_or_default(),
            warnings: report.warnings.iter().cloned().chain(of_schema).collect(),
            ..Self::default()
        }
    }

    pub fn changes(&self) -> u64 {
        self.updated + self.inserted + self.deleted
    }

    pub fn skip(&mut self, key: Map<String, Value>, rows: u64, reason: SkipReason) {
        self.skipped += rows;
        if self.skipped_rows.len() < MAX_LISTED {
            self.skipped_rows.push(SkippedRow { key, reason });
        }
    }

    fn heading(&self) -> String {
        let counts = [(self.updated, "update"), (self.inserted, "insert"), (self.deleted, "delete")];
        format!("{} ({}):  {}", self.table, self.engine, counts.map(|(rows, word)| counted(rows, word)).join(", "))
    }

    fn notes(&self) -> Vec<(&'static str, String)> {
        let left_alone = self
            .left_alone
            .iter()
            .map(|left| ("Left alone", format!("{}: {}", counted(left.rows, "row"), left.reason)));
        left_alone.chain(self.warnings.iter().map(|warning| ("Warning", warning.clone()))).collect()
    }

    fn has_news(&self) -> bool {
        self.changes() > 0 || !self.notes().is_empty()
    }

    /// What the top of a script says of the table.
    pub fn script_lines(&self) -> Vec<String> {
        let notes = self.notes().into_iter().map(|(heading, text)| format!("{heading}: {text}"));
        if self.has_news() {
            std::iter::once(self.heading().replace(":  ", ": ")).chain(notes).collect()
        } else {
            Vec::new()
        }
    }

    fn skipped_notes(&self) -> Vec<(&'static str, String)> {
        let line = |row: &SkippedRow| {
            let key: Vec<String> =
                row.key.iter().map(|(name, value)| format!("{name} {}", value.as_str().unwrap_or("NULL"))).collect();
            ("Skipped", format!("{}: {}", key.join(", "), row.reason.words()))
        };
        let mut notes: Vec<_> = self.skipped_rows.iter().take(MAX_SHOWN).map(line).collect();
        if self.skipped_rows.len() > MAX_SHOWN {
            notes.push((
                "Skipped",
                format!(
                    "and more, {} in all; --format json lists up to {}",
                    grouped(self.skipped),
                    grouped(MAX_LISTED as u64)
                ),
            ));
        }
        notes
    }
}

impl SkipReason {
    fn words(self) -> &'static str {
        match self {
            SkipReason::Changed => "the row was written after the comparison",
            SkipReason::NotStored => {
                "the row did not read back as written, as when a trigger changes a compared column"
            }
            SkipReason::NotDeleted => "another row refers to it now, or a trigger kept it",
            SkipReason::TiedToSkippedRow => "it exchanges a unique value with a row that was skipped",
            SkipReason::GeneratedColumn => "the row was repaired, but a generated column still differs",
        }
    }
}

impl RepairReport {
    pub fn new(tables: Vec<RepairedTable>) -> Self {
        let has_changes = tables.iter().any(|table| table.changes() > 0);
        let status = if has_changes { RepairStatus::Script } else { RepairStatus::NothingToRepair };
        Self {
            version: VERSION,
            status,
            tables,
            script: None,
            undo: None,
            earlier_undo: None,
            batches: None,
            warnings: Vec::new(),
            error: None,
        }
    }

    /// Records what became of `--apply`.
    pub fn applied(&mut self, batches: Batches, error: Option<&Error>) {
        self.status = match error {
            Some(_) => RepairStatus::Failed,
            None if self.status == RepairStatus::NothingToRepair => self.status,
            None if self.skipped() > 0 => RepairStatus::Incomplete,
            None => RepairStatus::Repaired,
        };
        (self.batches, self.error) = (Some(batches), error.map(|error| without_secrets(error.message())));
    }

    /// The number of rows that the repair sets out to change.
    pub fn changes(&self) -> u64 {
        self.tables.iter().map(RepairedTable::changes).sum()
    }

    fn skipped(&self) -> u64 {
        self.tables.iter().map(|table| table.skipped).sum()
    }

    fn outcome(&self) -> (Style, String) {
        let rows = self.changes();
        match (self.status, self.batches) {
            (RepairStatus::Failed, Some(Batches { total, committed, is_next_in_doubt })) => {
                let doubt = if is_next_in_doubt { ", and the next may have been" } else { "" };
                (
                    Style::new().red(),
                    format!(
                        "Stopped: the first {} of {} batches were committed{doubt}.",
                        grouped(committed),
                        grouped(total)
                    ),
                )
            }
            (RepairStatus::Incomplete, _) => {
                let repaired = counted(rows.saturating_sub(self.skipped()), "row");
                (Style::new().yellow(), format!("Repaired {repaired}, and skipped {}.", grouped(self.skipped())))
            }
            (RepairStatus::Repaired, _) => {
                (Style::new().green(), format!("Repaired {}, and read them back equal.", counted(rows, "row")))
            }
            (RepairStatus::NothingToRepair, _) => (Style::new().green(), "Nothing to repair.".to_string()),
            _ => (Style::new().yellow(), "Nothing was changed. Run the script, or add --apply.".to_string()),
        }
    }
}

impl Terminal {
    pub fn repair(&self, report: &RepairReport) -> String {
        let mut sections: Vec<Vec<String>> = Vec::new();
        for table in report.tables.iter().filter(|table| table.has_news()) {
            sections.push(vec![printable(&table.heading())]);
            let cause = |cause: &RepairedCause| {
                let how = if cause.set_based { ", in one statement" } else { "" };
                let words = format!("{} (cause {}{how})", cause.summary, cause.id);
                self.entry(&format!("{:?}", cause.labels[0]), Style::new().cyan(), &words, &grouped(cause.rows))
            };
            sections.push(table.causes.iter().filter(|cause| cause.rows > 0).flat_map(cause).collect());
            sections.push(self.notes(&[table.skipped_notes(), table.notes()].concat()));
        }
        let mut notes: Vec<_> = report.warnings.iter().map(|warning| ("Warning", warning.clone())).collect();
        if report.status != RepairStatus::NothingToRepair {
            let files = [("Script", &report.script), ("Undo", &report.undo), ("Earlier undo", &report.earlier_undo)];
            notes.extend(files.into_iter().filter_map(|(heading, path)| Some((heading, path.clone()?))));
        }
        sections.push(self.notes(&notes));
        let (style, outcome) = report.outcome();
        sections.push(vec![self.paint(style.bold(), &outcome)]);
        super::text::joined(&sections)
    }
}
