//! Running the whydiff binary in a folder of its own.

use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};

use serde_json::Value;

use super::{Database, Engine};

pub struct Folder(tempfile::TempDir);

impl Folder {
    pub fn new() -> Self {
        // WHYDIFF_KEEP leaves the folders for a look at a failure.
        Self(tempfile::Builder::new().disable_cleanup(std::env::var_os("WHYDIFF_KEEP").is_some()).tempdir().unwrap())
    }

    pub fn path(&self) -> &Path {
        self.0.path()
    }

    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) -> PathBuf {
        let path = self.path().join(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(&path, contents).unwrap();
        path
    }

    pub fn read(&self, name: &str) -> String {
        std::fs::read_to_string(self.path().join(name)).unwrap()
    }

    pub fn database(&self, engine: Engine) -> Database {
        Database::new(engine, self.path())
    }

    pub fn command(&self, arguments: &[&str]) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_whydiff"));
        // The client's own zone must change nothing.
        command
            .current_dir(self.path())
            .env("HOME", self.path())
            .env_remove("XDG_STATE_HOME")
            .env_remove("XDG_CACHE_HOME")
            .env("TZ", "Pacific/Chatham")
            .args(arguments);
        command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
        command
    }

    pub fn run(&self, arguments: &[&str]) -> Run {
        self.command(arguments).output().unwrap().into()
    }

    /// Kills it, with no chance to tidy up, once a line of its stderr has `words`.
    pub fn kill_at(&self, arguments: &[&str], words: &str) {
        let mut child = self.command(arguments).spawn().unwrap();
        let mut lines = BufReader::new(child.stderr.take().unwrap()).lines();
        assert!(lines.any(|line| line.unwrap().contains(words)), "it ended without saying {words:?}");
        child.kill().unwrap();
        assert_eq!(child.wait().unwrap().code(), None, "it ended before it was killed");
    }

    /// `whydiff diff` with a JSON report.
    pub fn diff(&self, arguments: &[&str]) -> Run {
        self.run(&[&["diff", "--format", "json"], arguments].concat())
    }
}

#[derive(Debug)]
pub struct Run {
    pub status: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl From<Output> for Run {
    fn from(output: Output) -> Self {
        Self {
            status: output.status.code(),
            stdout: String::from_utf8(output.stdout).unwrap(),
            stderr: String::from_utf8(output.stderr).unwrap(),
        }
    }
}

impl Run {
    #[track_caller]
    pub fn report(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|_| panic!("no report: {self:?}"))
    }

    /// The report, or each of many, without what differs from run to run.
    #[track_caller]
    pub fn stable(&self) -> Value {
        let mut report = self.report();
        let strip =
            |report: &mut Value| report.as_object_mut().unwrap().retain(|name, _| name != "run" && name != "cost");
        report.get_mut("comparisons").and_then(Value::as_array_mut).into_iter().flatten().for_each(strip);
        strip(&mut report);
        report
    }

    /// Unchanged, changed, removed and added rows.
    #[track_caller]
    pub fn counts(&self) -> [u64; 4] {
        self.try_counts().unwrap_or_else(|fault| panic!("{fault}"))
    }

    pub fn try_counts(&self) -> Result<[u64; 4], String> {
        let report: Value = serde_json::from_str(&self.stdout)
            .map_err(|_| format!("exit {:?}: {}", self.status, self.stderr.trim()))?;
        let count = |name: &str| report["rows"][name].as_u64().unwrap();
        let [unchanged, changed, removed, added] = ["unchanged", "changed", "removed", "added"].map(count);
        match (count("source"), count("target")) == (unchanged + changed + removed, unchanged + changed + added) {
            true => Ok([unchanged, changed, removed, added]),
            false => Err(format!("the counts do not add up: {}", report["rows"])),
        }
    }

    /// Asserts exit status 2, no report, and one message that has all of `words`.
    #[track_caller]
    pub fn assert_refused(&self, words: &[&str]) {
        assert_eq!((self.status, self.stdout.as_str()), (Some(2), ""), "{self:?}");
        assert_eq!(self.stderr.lines().filter(|line| line.starts_with("error")).count(), 1, "{self:?}");
        assert!(
            words.iter().all(|word| self.says(word)) && !self.stderr.contains("internal error"),
            "wanted {words:?} in {self:?}"
        );
    }

    /// Some engines spell the names in a message in upper case.
    fn says(&self, words: &str) -> bool {
        let names = regex::Regex::new("`[A-Z_]+`").unwrap();
        self.stderr.contains(words)
            || names.replace_all(&self.stderr, |name: &regex::Captures| name[0].to_lowercase()).contains(words)
    }

    /// Each cluster as `Label column rows: rule where condition`, sorted.
    #[track_caller]
    pub fn clusters(&self) -> Vec<String> {
        let describe = |cluster: &Value| {
            let columns: Vec<&str> = cluster["columns"].as_array().unwrap().iter().filter_map(Value::as_str).collect();
            let subject =
                if columns.is_empty() { cluster["status"].as_str().unwrap().to_string() } else { columns.join("+") };
            let part =
                |name: &str, joint: &str| cluster[name].as_str().map(|sql| format!("{joint}{sql}")).unwrap_or_default();
            format!(
                "{} {subject} {}{}{}",
                cluster["labels"][0].as_str().unwrap(),
                cluster["rows"],
                part("rule", ": "),
                part("where", " where ")
            )
        };
        let mut clusters: Vec<String> = self.report()["clusters"].as_array().unwrap().iter().map(describe).collect();
        clusters.sort();
        clusters
    }
}
