//! The manual's links lead somewhere, and the commands in its `console` blocks print what it shows.
//!
//! A page's commands run in order, in a new folder that has a copy of `examples/`. A block with `title="NAME"` is
//! written there as a file. A line `$ cd …` or `$ export …` holds for the rest of the page. In the output, a line of
//! `...` stands for any lines. A page that names `POSTGRES_URL` or `MYSQL_URL` gets a new database on each server.
//!
//! With `INSTA_UPDATE=always`, an output that has no `...` is replaced on its page by what the command printed.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use libtest_mimic::{Failed, Trial};
use regex::Regex;

use crate::support::{Engine, Folder};

const ROOT: &str = env!("CARGO_MANIFEST_DIR");

pub fn trials() -> Vec<Trial> {
    let docs = glob::glob(&format!("{ROOT}/docs/**/*.md")).unwrap().map(Result::unwrap);
    let mut trials = Vec::new();
    for page in docs.chain([Path::new(ROOT).join("README.md")]) {
        let (name, text) = (page.strip_prefix(ROOT).unwrap().display().to_string(), fs::read_to_string(&page).unwrap());
        // The Python module's own tests run the `pycon` blocks, and the browser's follow the guide that has pictures.
        let is_tested_elsewhere = text.contains("```pycon") || text.contains("](pictures/");
        if text.contains("```console") || (name.contains("guides/") && !is_tested_elsewhere) {
            let needs_storage = blocks(&text).iter().any(|(info, text)| *info == "console" && text.contains("s3://"));
            let group = match (needs_storage, needs_servers(&text)) {
                (true, _) => "storage",
                (_, true) => "servers",
                _ => "embedded",
            };
            let path = page.clone();
            trials.push(Trial::test(format!("{group}::manual::{name}"), move || check_commands(&path, &text)));
        }
        trials.push(Trial::test(format!("embedded::links::{name}"), move || check_links(&page)));
    }
    trials
}

/// Each fenced block's first line and its text.
fn blocks(page: &str) -> Vec<(&str, &str)> {
    let fence = Regex::new(r"(?ms)^```([^\n]*)\n(.*?)^```$").unwrap();
    fence.captures_iter(page).map(|block| block.extract().1).map(|[info, text]| (info, text)).collect()
}

fn needs_servers(page: &str) -> bool {
    let names = Regex::new(r"POSTGRES_URL|MYSQL_URL|\$ dbt ").unwrap();
    blocks(page).iter().any(|(info, text)| (*info == "console" || info.contains("title=")) && names.is_match(text))
}

struct Shell {
    folder: Folder,
    /// The commands so far that change the folder or the environment.
    setup: String,
}

impl Shell {
    /// With `database`, each server gets an empty database of that name.
    fn new(database: Option<String>) -> Self {
        let binaries = Path::new(env!("CARGO_BIN_EXE_whydiff")).parent().unwrap().display();
        // Only dbt itself is taken from its environment, whose `python` has none of the packages that other pages use.
        let setup = format!("export PATH='{binaries}':\"$PATH\"\ndbt() {{ '{ROOT}/.cache/dbt/bin/dbt' \"$@\"; }}\n");
        let mut shell = Self { folder: Folder::new(), setup };
        shell.run(&format!("cp -R '{ROOT}/examples' ."));
        if let Some(name) = database {
            for (engine, variable) in [(Engine::Postgres, "POSTGRES_URL"), (Engine::Mysql, "MYSQL_URL")] {
                let server = shell.folder.database(engine);
                server.execute(&format!("drop database if exists {name}"));
                server.execute(&format!("create database {name}"));
                shell.setup += &format!("export {variable}='{}/{name}'\n", server.url.rsplit_once('/').unwrap().0);
            }
        }
        shell
    }

    /// Returns what the command wrote to stdout, and to stderr.
    fn run(&mut self, command: &str) -> [String; 2] {
        let mut shell = Command::new("sh");
        shell.args(["-c", &format!("{}{command}", self.setup)]).current_dir(self.folder.path());
        let output = shell.env("XDG_STATE_HOME", self.folder.path().join(".state")).output().unwrap();
        if command.starts_with("cd ") || command.starts_with("export ") {
            self.setup += &format!("{command}\n");
        }
        [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap())
    }

    fn write(&mut self, name: &str, text: &str) {
        let [folder, _] = self.run("pwd");
        self.folder.write(&format!("{}/{name}", folder.trim_end()), text);
    }
}

fn check_commands(path: &Path, page: &str) -> Result<(), Failed> {
    let database =
        needs_servers(page).then(|| format!("{}_demo", path.file_stem().unwrap().display()).replace('-', "_"));
    let (mut shell, mut commands, mut faults) = (Shell::new(database), 0, String::new());
    let mut updates = Vec::new();
    let may_update = std::env::var("INSTA_UPDATE").is_ok_and(|mode| mode == "always");
    let (prompt, command_line) =
        (Regex::new(r"(?m)^\$ ").unwrap(), Regex::new(r"(?s)\A((?:[^\n]* \\\n)*[^\n]*)\n(.*)").unwrap());
    for (info, text) in blocks(page) {
        if let Some((_, name)) = info.split_once("title=") {
            shell.write(name.trim_matches('"'), text);
        } else if info == "console" {
            for step in prompt.split(text).skip(1) {
                let [command, shown] = command_line.captures(step).unwrap().extract().1;
                let [printed, complaints] = shell.run(command);
                commands += 1;
                // A command that fails prints nothing, just as one that the page shows with no output.
                if printed.is_empty() && (complaints.starts_with("error:") || complaints.contains("Traceback")) {
                    faults += &format!("$ {command}\nIt failed:\n{complaints}");
                    continue;
                }
                if is_shown_by(&printed, shown) {
                    continue;
                }
                if may_update && !shown.lines().any(|line| line == "...") {
                    let start = step.as_ptr() as usize - page.as_ptr() as usize;
                    updates.push((start..start + step.len(), format!("{command}\n{printed}")));
                } else {
                    faults += &format!("$ {command}\nThe page shows:\n{shown}\nIt printed:\n{printed}\n{complaints}");
                }
            }
        }
    }
    if !updates.is_empty() {
        let mut page = page.to_string();
        updates.into_iter().rev().for_each(|(range, step)| page.replace_range(range, &step));
        fs::write(path, page)?;
    }
    if commands == 0 {
        return Err("the page shows no command".into());
    }
    if faults.is_empty() { Ok(()) } else { Err(faults.into()) }
}

fn is_shown_by(printed: &str, shown: &str) -> bool {
    let line = |line: &str| if line == "...\n" { "(?:.*\n)*".to_string() } else { regex::escape(line) };
    Regex::new(&format!(r"\A{}\z", shown.split_inclusive('\n').map(line).collect::<String>()))
        .unwrap()
        .is_match(printed)
}

fn prose(page: &Path) -> String {
    Regex::new(r"(?ms)^```.*?^```$").unwrap().replace_all(&fs::read_to_string(page).unwrap(), "").into_owned()
}

/// The anchors that GitHub gives to a page's headings.
fn anchors(page: &Path) -> Vec<String> {
    let anchor = |heading: &str| {
        let words = heading.trim_start_matches('#').trim().to_lowercase().replace(' ', "-");
        words.chars().filter(|c| c.is_alphanumeric() || "-_".contains(*c)).collect()
    };
    prose(page).lines().filter(|line| line.starts_with('#')).map(anchor).collect()
}

/// Checks the links within the repository, and the paths of its own files that the page quotes.
fn check_links(page: &Path) -> Result<(), Failed> {
    let text = prose(page);
    let is_dead = |link: &&str| {
        let (file, anchor) = link.split_once('#').map_or((*link, None), |(file, anchor)| (file, Some(anchor)));
        let target: PathBuf = if file.is_empty() { page.into() } else { page.with_file_name(file) };
        !target.exists() || anchor.is_some_and(|anchor| !anchors(&target).iter().any(|own| own == anchor))
    };
    let found = |pattern: &str| -> Vec<&str> {
        Regex::new(pattern).unwrap().captures_iter(&text).map(|found| found.get(1).unwrap().as_str()).collect()
    };
    let mut dead: Vec<&str> = found(r"\]\(([^):\s]+)\)").into_iter().filter(is_dead).collect();
    let paths = found(r"`((?:src|tests|integration|scripts|templates|benches|examples)/[\w./-]*)`");
    dead.extend(paths.into_iter().filter(|path| !Path::new(ROOT).join(path).exists()));
    if dead.is_empty() { Ok(()) } else { Err(format!("these lead nowhere: {dead:?}").into()) }
}
