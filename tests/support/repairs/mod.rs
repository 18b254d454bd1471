//! The tests of `whydiff repair` that every engine with `--apply` must pass.

pub mod constraints;
pub mod generated;
pub mod large;
pub mod types;
pub mod values;

use std::fs::File;
use std::process::Command;
use std::time::Duration;

use super::{Database, Engine, Folder, Run};

/// A module of tests for each engine.
#[macro_export]
macro_rules! repair_cases {
    ($($module:ident: $engine:ident),*) => {$(
        mod $module {
            $crate::repair_cases!(@each $engine:
                constraints::cascade, constraints::exchanged_values, constraints::rows_that_refer_to_each_other,
                constraints::generated_column, constraints::identity_column, constraints::whole_schema, constraints::duplicates,
                values::narrow_column, values::hard_text, values::rules_and_causes, values::changed_keys,
                large::inverse, large::one_database, large::killed);
        }
    )*};
    (@each $engine:ident: $($file:ident::$name:ident),*) => {$(
        #[test]
        fn $name() {
            $crate::support::repairs::$file::$name(&$crate::support::repairs::Target::new($crate::support::Engine::$engine));
        }
    )*};
}

/// A database that no other test uses, and a folder to work in.
pub struct Target {
    pub folder: Folder,
    pub database: Database,
}

impl Target {
    pub fn new(engine: Engine) -> Self {
        let folder = Folder::new();
        Self { database: own_database(&folder, engine), folder }
    }

    pub fn engine(&self) -> Engine {
        self.database.engine
    }

    /// Runs a command whose source is `source.csv`, and whose target is the table `t`.
    pub fn against_file(&self, command: &str, options: &[&str]) -> Run {
        self.folder.run(&[&[command, "source.csv", &self.database.url, "t"], options].concat())
    }

    /// Applies a repair of `t`, and returns its report.
    #[track_caller]
    pub fn apply(&self, options: &[&str]) -> serde_json::Value {
        let run =
            self.against_file("repair", &[&["--apply", "--undo", "undo.sql", "--format", "json"], options].concat());
        assert_eq!((run.status, &run.report()["status"]), (Some(0), &"repaired".into()), "{run:?}");
        run.report()["tables"][0].clone()
    }

    pub fn rows(&self, table: &str) -> Vec<String> {
        self.database.lines(&format!("select * from {table}"))
    }

    #[track_caller]
    pub fn run_script(&self, name: &str) {
        run_in_client(&self.folder, &self.database, name).unwrap_or_else(|fault| panic!("{fault}"));
    }

    /// Repairs `t` first by a script and then by `--apply`. Each must give `repaired`, change nothing the second time,
    /// and be undone exactly. Returns the script.
    #[track_caller]
    pub fn check_round_trip(&self, options: &[&str], repaired: &[&str]) -> String {
        let original = self.rows("t");
        let run = self.against_file("repair", &[&["-o", "fix.sql", "--undo", "undo.sql"], options].concat());
        assert_eq!(run.status, Some(1), "{run:?}");
        assert_eq!(self.rows("t"), original, "a repair without --apply wrote something");
        for (script, wanted) in
            [("fix.sql", repaired), ("undo.sql", &original.iter().map(String::as_str).collect::<Vec<_>>())]
        {
            for _ in 0..2 {
                self.run_script(script);
                assert_eq!(self.rows("t"), wanted, "after {script}:\n{:.6000}", self.folder.read(script));
            }
        }
        self.apply(options);
        assert_eq!(self.rows("t"), repaired);
        self.run_script("undo.sql");
        assert_eq!(self.rows("t"), original);
        self.folder.read("fix.sql")
    }
}

pub fn own_database(folder: &Folder, engine: Engine) -> Database {
    let shared = folder.database(engine);
    if engine < Engine::Postgres {
        return shared;
    }
    let name = format!("repair_{}", fastrand::u64(..));
    shared.execute(&format!(
        "create database {name}{}",
        if engine == Engine::Mysql { " character set utf8mb4" } else { "" }
    ));
    Database { url: format!("{}/{name}", shared.url.rsplit_once('/').unwrap().0), ..shared }
}

/// Runs a script in the engine's own client, set to a character set, a zone and modes that it must not depend on.
pub fn run_in_client(folder: &Folder, database: &Database, script: &str) -> Result<(), String> {
    let (url, path) = (url::Url::parse(&database.url).unwrap(), database.url.split_once("://").unwrap().1);
    let (program, arguments) = match database.engine {
        Engine::Postgres => ("psql", vec!["-qX".into(), "-v".into(), "ON_ERROR_STOP=1".into(), database.url.clone()]),
        Engine::Sqlite => ("sqlite3", vec!["-bail".into(), path.into()]),
        Engine::Duckdb => {
            (concat!(env!("CARGO_MANIFEST_DIR"), "/.cache/clients/bin/duckdb"), vec!["-bail".into(), path.into()])
        }
        _ => {
            let modes = "ANSI,NO_BACKSLASH_ESCAPES,PAD_CHAR_TO_FULL_LENGTH,NO_ZERO_DATE,NO_ZERO_IN_DATE";
            let arguments = [
                "--no-defaults --default-character-set=gbk --ssl -h127.0.0.1".to_string(),
                format!(
                    "-P{} -u{} -p{} {}",
                    url.port().unwrap(),
                    url.username(),
                    url.password().unwrap(),
                    &url.path()[1..]
                ),
            ];
            let settings =
                format!("--init-command=set sql_mode = '{modes}', time_zone = '+05:45', sql_safe_updates = 1");
            ("mysql", arguments.join(" ").split(' ').map(String::from).chain([settings]).collect())
        }
    };
    let settings = "-c standard_conforming_strings=off -c intervalstyle=sql_standard -c bytea_output=escape -c extra_float_digits=-3";
    let mut client = Command::new(program);
    client.args(arguments).env("TZ", "Pacific/Chatham").env("PGCLIENTENCODING", "SJIS").env("PGOPTIONS", settings);
    let output = client.stdin(File::open(folder.path().join(script)).unwrap()).output().unwrap();
    if output.status.success() && output.stderr.is_empty() {
        return Ok(());
    }
    Err(format!(
        "{program} refused {script}: {:.600}\n{:.3000}",
        String::from_utf8_lossy(&output.stderr),
        folder.read(script)
    ))
}

/// Runs `repair --apply`, and calls `meanwhile` after the comparison and before the first write. whydiff waits there
/// because the file by which it marks a repair as unfinished is a pipe here.
pub fn apply_after(folder: &Folder, arguments: &[&str], meanwhile: impl FnOnce()) -> Run {
    let (undo, marker) = (folder.path().join("paused.sql"), folder.path().join("paused.sql.unfinished"));
    assert!(Command::new("mkfifo").arg(&marker).status().unwrap().success());
    let mut child = folder
        .command(&[arguments, &["--apply", "--undo", "paused.sql", "--format", "json"]].concat())
        .spawn()
        .unwrap();
    while !undo.exists() {
        if child.try_wait().unwrap().is_some() {
            panic!("it ended without an undo script: {:?}", Run::from(child.wait_with_output().unwrap()));
        }
        std::thread::sleep(Duration::from_millis(5));
    }
    meanwhile();
    std::fs::read(&marker).unwrap();
    child.wait_with_output().unwrap().into()
}
