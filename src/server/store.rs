//! Jobs on disk: a folder for each, with its record, its report and its rows.

use std::fs::{self, File};
use std::path::{Path, PathBuf};

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::history::{Changes, TrackedCause};
use super::saved::{Comparison, Time};
use crate::access::is_of_schemas;
use crate::report::{Batch, Entry, EntryResult, Verdict};
use crate::util::atomic_file::AtomicFile;
use crate::util::error::{Context, Error, Result};
use crate::util::names::split_name;
use crate::util::paths::file_stem;
use crate::util::phrase::shortened;

const VERSION: u32 = 1;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    Queued,
    Running,
    Done,
    Failed,
    Cancelled,
}

/// The contents of a job's `job.json`, which is also what the API returns for the job.
#[derive(Clone, Serialize, Deserialize)]
pub struct Record {
    version: u32,
    pub id: String,
    pub status: Status,
    /// The names of the two sides, as `SOURCE -> TARGET`.
    pub name: String,
    /// The subject of the token that submitted the job.
    pub by: String,
    pub submitted: String,
    pub finished: Option<String>,
    /// How many times the job has been started. An orderly shutdown during the job resets it.
    pub attempts: u32,
    pub verdict: Option<Verdict>,
    pub summary: Option<String>,
    pub error: Option<String>,
    pub spec: Value,
    /// The id of the saved comparison that this is a run of.
    pub comparison: Option<String>,
    /// How its causes compare with those of that comparison's run before.
    pub changes: Option<Changes>,
    pub webhook_error: Option<String>,
    /// Its differing rows were removed because of their age.
    #[serde(default)]
    pub rows_removed: bool,
}

pub fn now() -> Time {
    Time(jiff::Timestamp::now())
}

/// An id begins with the time, so that ids sort by age.
pub fn new_id() -> String {
    format!("{}-{:.8}", now().0.strftime("%Y%m%dT%H%M%S%6f"), uuid::Uuid::new_v4().simple().to_string())
}

/// A table's or a file's own name, or else the start of a query.
fn side_name(side: &Value) -> String {
    let text = |name: &str| side[name].as_str();
    let of_query = |sql: &str| shortened(&sql.split_whitespace().collect::<Vec<_>>().join(" "), 60);
    let of_table = text("table").and_then(|name| split_name(name).pop());
    let of_file = text("file").map(|path| file_stem(Path::new(path)));
    of_table.or(of_file).or(text("query").or(text("schema")).or(text("folder")).map(of_query)).unwrap_or_default()
}

pub fn read_versioned<T: DeserializeOwned>(path: &Path, version: u32) -> Result<T> {
    let tree: Value = read_json(path).map_err(|error| error.within(path.display()))?;
    if tree["version"] != version {
        return Err(Error::new(format!("{} is not of version {version}", path.display())).hint("upgrade whydiff"));
    }
    serde_json::from_value(tree).context(path.display())
}

fn read_json<T: DeserializeOwned>(path: &Path) -> Result<T> {
    serde_json::from_slice(&fs::read(path).context("cannot read it")?).context("cannot read it")
}

pub fn write_json(path: &Path, value: &impl Serialize) -> Result<()> {
    AtomicFile::create(path)?.write_whole(&serde_json::to_vec(value).context("cannot write JSON")?)
}

impl Status {
    pub fn is_over(self) -> bool {
        !matches!(self, Status::Queued | Status::Running)
    }
}

impl Record {
    /// Makes the record of a queued job.
    pub fn new(by: String, spec: Value) -> Self {
        Self {
            version: VERSION,
            id: new_id(),
            status: Status::Queued,
            name: format!("{} -> {}", side_name(&spec["source"]), side_name(&spec["target"])),
            by,
            submitted: now().into(),
            finished: None,
            attempts: 0,
            verdict: None,
            summary: None,
            error: None,
            spec,
            comparison: None,
            changes: None,
            webhook_error: None,
            rows_removed: false,
        }
    }

    pub fn of_saved(comparison: &Comparison, by: String) -> Self {
        Self { comparison: Some(comparison.id.clone()), ..Self::new(by, comparison.spec.clone()) }
    }

    /// A name that tells two tables of one name apart, by their schemas or connections.
    pub fn full_name(&self) -> String {
        let is_shared = self.spec["source"]["connection"] == self.spec["target"]["connection"];
        let of_side = |side: &Value| {
            let name = side["table"].as_str().or(side["file"].as_str()).map_or_else(|| side_name(side), str::to_string);
            match side["connection"].as_str() {
                Some(connection) if !is_shared => shortened(&format!("{name} ({connection})"), 90),
                _ => shortened(&name, 90),
            }
        };
        format!("{} -> {}", of_side(&self.spec["source"]), of_side(&self.spec["target"]))
    }

    /// Whether the job compares one pair of tables, and not two schemas.
    pub fn is_single(&self) -> bool {
        !is_of_schemas(&self.spec)
    }

    pub fn end(&mut self, status: Status) {
        (self.status, self.finished) = (status, Some(now().into()));
    }
}

pub struct Store {
    folder: PathBuf,
    _lock: File,
}

impl Store {
    pub fn open(folder: &Path) -> Result<Self> {
        let mut builder = fs::DirBuilder::new();
        // Reports hold values from the data, so only the owner may read the folder.
        #[cfg(unix)]
        std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
        let lock = builder.recursive(true).create(folder).and_then(|()| File::create(folder.join("lock")));
        let lock = lock.context(format!("cannot keep jobs in {}", folder.display()))?;
        lock.try_lock().map_err(|_| {
            Error::new(format!("another server keeps its jobs in {}", folder.display()))
                .hint("give each its own [server] state")
        })?;
        Ok(Self { folder: folder.to_path_buf(), _lock: lock })
    }

    /// Reads every job's record.
    /// A record that cannot be read stops the server, so that no job silently leaves the history.
    pub fn records(&self) -> Result<Vec<Record>> {
        let folders = fs::read_dir(&self.folder).context("cannot list the jobs")?.flatten();
        let read = |path: PathBuf| read_versioned(&path, VERSION);
        let records = folders.map(|entry| entry.path().join("job.json")).filter(|path| path.exists()).map(read);
        records.collect::<Result<_>>().map_err(|error| error.hint("move that job's folder away"))
    }

    pub fn save(&self, record: &Record) -> Result<()> {
        self.write(&record.id, "job.json", record)
    }

    /// The report is saved as `--format json` would write it.
    pub fn save_report(&self, record: &Record, batch: &Batch) -> Result<()> {
        match batch.entries().first().and_then(Entry::report) {
            Some(report) if record.is_single() => self.write(&record.id, "report.json", report),
            _ => self.write(&record.id, "report.json", batch),
        }
    }

    pub fn save_history(&self, id: &str, causes: &[TrackedCause]) -> Result<()> {
        self.write(id, "causes.json", &causes)
    }

    /// Keeps the rules that a job runs under, if it has any of its own, and returns their path.
    pub fn save_rules(&self, id: &str, text: Option<String>) -> Result<Option<PathBuf>> {
        match (text, self.rules_path(id)) {
            (Some(text), _) => {
                AtomicFile::create(&self.folder.join(id).join("rules.toml"))?.write_whole(text.as_bytes())?
            }
            // An attempt before a restart had rules that are no longer in force.
            (None, Some(path)) => fs::remove_file(path).context("cannot remove the job's rules")?,
            (None, None) => {}
        }
        Ok(self.rules_path(id))
    }

    pub fn rules_path(&self, id: &str) -> Option<PathBuf> {
        Some(self.folder.join(id).join("rules.toml")).filter(|path| path.exists())
    }

    fn write(&self, id: &str, name: &str, value: &impl Serialize) -> Result<()> {
        fs::create_dir_all(self.folder.join(id)).context("cannot keep the job")?;
        write_json(&self.folder.join(id).join(name), value)
    }

    pub fn report<T: DeserializeOwned>(&self, id: &str) -> Result<T> {
        read_json(&self.folder.join(id).join("report.json")).map_err(|error| error.within("the report"))
    }

    pub fn batch(&self, record: &Record) -> Result<Batch> {
        if !record.is_single() {
            return self.report(&record.id);
        }
        Ok(Batch::new(vec![Entry::new(record.name.clone(), EntryResult::Done(self.report(&record.id)?), false)]))
    }

    /// How a job's causes compare with those of the run before, if that was worked out.
    pub fn history(&self, record: &Record) -> Result<Option<Vec<TrackedCause>>> {
        record.changes.map(|_| read_json(&self.folder.join(&record.id).join("causes.json"))).transpose()
    }

    /// In a job of many tables, `table` is the table's position in the report.
    pub fn rows_path(&self, id: &str, table: Option<usize>) -> PathBuf {
        self.folder.join(id).join(table.map_or("rows.jsonl".into(), |position| format!("rows-{position}.jsonl")))
    }

    pub fn remove_rows(&self, id: &str) -> Result<()> {
        let paths = fs::read_dir(self.folder.join(id)).into_iter().flatten().flatten().map(|entry| entry.path());
        paths
            .filter(|path| path.extension().is_some_and(|own| own == "jsonl"))
            .try_for_each(fs::remove_file)
            .context("cannot remove old rows")
    }

    pub fn remove(&self, id: &str) -> Result<()> {
        fs::remove_dir_all(self.folder.join(id)).context("cannot remove the job")
    }
}
