//! The property test's migrations: files and tables under rules, tolerances, waivers and partitions, compared whole,
//! past a watermark, or across an interruption during which they are written to.

mod model;
mod relay;

use fastrand::Rng;
use serde_json::{Value, json};

use super::{Database, Engine, Folder, Run, algorithms, tables};
use model::{Conversion, Options, Row, Rule, Truth, texts};
use relay::Relay;

const PARTS: [&str; 4] = ["pa", "pb", "pc", "pd"];
type Sides = [Vec<Row>; 2];

#[derive(Clone, Copy, Debug, PartialEq)]
enum Course {
    Whole,
    Incremental,
    /// Rows come, go and move between partitions while the run is interrupted.
    Interrupted,
    /// Rows are edited while the first run of `--incremental` is interrupted.
    InterruptedIncremental,
}

/// Where a side's rows are kept: in a table, or else in a CSV file.
#[derive(Clone)]
struct Store {
    database: Option<Database>,
    name: String,
    has_primary_key: bool,
}

impl Store {
    fn fill(&self, folder: &std::path::Path, rows: &[Row], is_new: bool) {
        let line = |row: &Row, cell: &dyn Fn(Option<String>) -> String| texts(row).map(cell).join(",");
        let Some(database) = &self.database else {
            let lines: String = rows.iter().map(|row| line(row, &Option::unwrap_or_default) + "\n").collect();
            return std::fs::write(folder.join(&self.name), format!("id,kind,part,amount,note,ver\n{lines}")).unwrap();
        };
        let literal = |cell: Option<String>| cell.map_or("NULL".into(), |text| format!("'{text}'"));
        let values = rows.iter().map(|row| format!("({})", line(row, &literal))).collect::<Vec<_>>().join(",");
        let key = if self.has_primary_key { " not null primary key" } else { "" };
        let columns = format!("id int{key}, kind int, part varchar(9), amount int, note varchar(9), ver int");
        match is_new {
            true => database.create(&self.name, &columns, &values),
            false => database.execute(&format!("delete from {0}; insert into {0} values {values}", self.name)),
        }
    }
}

struct Case {
    rng: Rng,
    folder: Folder,
    course: Course,
    options: Options,
    has_duplicates: bool,
    stores: [Store; 2],
    rows: Sides,
    flags: Vec<String>,
}

pub fn faults(seed: u64, engines: (Engine, Engine)) -> Vec<String> {
    let mut case = Case::new(Rng::with_seed(seed.wrapping_mul(0x9e37_79b9_7f4a_7c15)), engines);
    let result = match case.course {
        Course::Whole => case.check_whole(),
        Course::Incremental => case.check_incremental(),
        Course::Interrupted => case.check_interrupted(),
        Course::InterruptedIncremental => case.check_interrupted_incremental(),
    };
    let (course, arguments, rules) = (case.course, case.arguments().join(" "), case.options.rules_file());
    Vec::from_iter(result.err().map(|fault| format!("WHYDIFF_SEED={seed} [{course:?}] {fault}\n{arguments}\n{rules}")))
}

fn draw_options(rng: &mut Rng, is_exact: bool) -> Options {
    let conversions =
        [Conversion::Times(10), Conversion::Times(10), Conversion::Plus(3), Conversion::Upper, Conversion::NullIfX];
    let rule = |rng: &mut Rng| Rule {
        conversion: conversions[rng.usize(..conversions.len())],
        kinds: [&[0, 1, 2][..], &[0], &[1, 2], &[2]][rng.usize(..4)].to_vec(),
        must_hold: is_exact || rng.bool(),
    };
    Options {
        rules: (0..rng.usize(..4)).map(|_| rule(rng)).collect(),
        tolerance: if is_exact || rng.u8(..3) > 0 { 0 } else { 2 },
        waivers: [(); 2].map(|()| (rng.u8(..3) == 0).then(|| rng.i64(0..3))),
    }
}

fn require<T: PartialEq + std::fmt::Debug>(what: &str, got: T, wanted: T) -> Result<(), String> {
    if got == wanted { Ok(()) } else { Err(format!("{what}: wanted {wanted:?}, got {got:?}")) }
}

impl Case {
    fn new(mut rng: Rng, (left, right): (Engine, Engine)) -> Self {
        use Course::*;
        let course =
            [Whole, Whole, Whole, Whole, Incremental, Incremental, Interrupted, InterruptedIncremental][rng.usize(..8)];
        let (folder, may_be_file) = (Folder::new(), matches!(course, Whole | Incremental));
        let has_duplicates = may_be_file && rng.u8(..3) == 0;
        let thread = format!("{:?}", std::thread::current().id()).replace(['(', ')'], "").to_lowercase();
        let stores =
            [(left, "source"), (right, "target")].map(|(engine, side)| match may_be_file && rng.u8(..4) == 0 {
                true => Store { database: None, name: format!("{side}.csv"), has_primary_key: false },
                false => Store {
                    database: Some(folder.database(engine)),
                    name: format!("migrated_{}_{thread}_{side}", std::process::id()),
                    has_primary_key: !has_duplicates && (!may_be_file || rng.bool()),
                },
            });
        // Among duplicates, which rows a lenient rule meets depends on the older rows too.
        let options = draw_options(&mut rng, has_duplicates && course == Incremental);
        let mut case =
            Self { rng, folder, course, options, has_duplicates, stores, rows: Sides::default(), flags: Vec::new() };
        case.draw_rows();
        case.draw_flags();
        case.folder.write("rules.toml", case.options.rules_file());
        case.store(true);
        case
    }

    fn new_row(&mut self, id: i64, ver: i64) -> Row {
        let rng = &mut self.rng;
        let note = ["ab", "AB", "cd", "x"].get(rng.usize(..5)).map(|note| note.to_string());
        let amount = (rng.u8(..8) > 0).then(|| [0, 1, 10, 100, rng.i64(-50..500)][rng.usize(..5)]);
        Row { id, kind: rng.i64(0..3), part: PARTS[rng.usize(..4)], amount, note, ver }
    }

    fn add_to_both(&mut self, row: Row) {
        self.rows[1].push(self.options.converted(&row, self.rng.bool()));
        self.rows[0].push(row);
    }

    fn draw_rows(&mut self) {
        // The first row is never touched, so that every column of a file has a value to show its type.
        self.add_to_both(Row { id: 0, kind: 2, part: "pa", amount: Some(70), note: Some("ab".into()), ver: 1 });
        for id in 1..[3, 12, 40][self.rng.usize(..3)] {
            let id = if self.has_duplicates { self.rng.i64(1..=id) } else { id };
            let ver = self.rng.i64(1..20);
            let row = self.new_row(id, ver);
            self.add_to_both(row);
        }
        let is_mostly_clean = matches!(self.course, Course::Incremental | Course::InterruptedIncremental);
        for _ in 0..if is_mostly_clean { [0, 0, 0, 1] } else { [0, 1, 3, 8] }[self.rng.usize(..4)] {
            self.spoil();
        }
    }

    fn pick(&mut self, side: usize) -> Option<usize> {
        (self.rows[side].len() > 1).then(|| self.rng.usize(1..self.rows[side].len()))
    }

    fn spoil(&mut self) {
        let side = self.rng.usize(..2);
        let Some(at) = self.pick(side) else { return };
        let (id, other) = (self.rows[side][at].id, self.new_row(0, 0));
        let unconverted = self.rows[0].iter().find(|row| row.id == id).cloned();
        let row = &mut self.rows[side][at];
        match self.rng.u8(..7) {
            0 | 1 => drop(self.rows[side].remove(at)),
            2 => *row = unconverted.unwrap_or(row.clone()),
            3 => row.amount = row.amount.map(|amount| amount + self.rng.i64(1..4)),
            4 => row.part = other.part,
            5 => row.note = other.note,
            _ => row.amount = other.amount,
        }
    }

    fn is_one_database(&self) -> bool {
        let urls = self.stores.each_ref().map(|store| store.database.as_ref().map(|database| &database.url));
        urls[0] == urls[1]
    }

    fn draw_flags(&mut self) {
        let mut choices = algorithms(self.is_one_database());
        choices.extend([&["-a", "auto"][..], &["-a", "hashdiff"], &["-a", "cascade"]]);
        let mut flags = choices[self.rng.usize(..choices.len())].to_vec();
        let division: &[&str] = match (self.course, self.rng.u8(..4)) {
            (Course::Whole | Course::Incremental, 0 | 1) => &[],
            (_, 2) => &["--unit-rows", "5"],
            _ => &["--partition", "part"],
        };
        flags.extend(division);
        if matches!(self.course, Course::Incremental | Course::InterruptedIncremental) {
            flags.extend(["--incremental", "ver"]);
        }
        self.flags = flags.into_iter().map(String::from).collect();
    }

    fn store(&self, is_new: bool) {
        self.stores.iter().zip(&self.rows).for_each(|(store, rows)| store.fill(self.folder.path(), rows, is_new));
    }

    /// The sides, and what is accepted between them.
    fn subject(&self) -> Vec<String> {
        let side = |store: &Store| {
            store.database.iter().map(|database| database.url.clone()).chain([store.name.clone()]).collect::<Vec<_>>()
        };
        let mut arguments: Vec<String> = self.stores.iter().flat_map(side).collect();
        arguments.extend(["-k", "id", "--accept", "rules.toml"].map(String::from));
        arguments
            .extend((self.options.tolerance > 0).then(|| format!("--tolerance=amount={}", self.options.tolerance)));
        arguments
    }

    fn arguments(&self) -> Vec<String> {
        [self.subject(), self.flags.clone()].concat()
    }

    fn run(&self, more: &[&str]) -> Run {
        let arguments = self.arguments();
        self.folder.diff(&arguments.iter().map(String::as_str).chain(more.iter().copied()).collect::<Vec<_>>())
    }

    /// Holds every figure of a report on the whole tables against the model.
    fn check_report(&self, run: &Run) -> Result<Truth, String> {
        let truth = self.options.truth(&self.rows);
        require("counts", run.try_counts()?, truth.counts)?;
        let report = run.report();
        require("exit status", run.status, Some(i32::from(truth.differs())))?;
        require("waived", &report["rows"]["waived"], &json!(truth.waived))?;
        // A cell that both a rule and the tolerance let pass may be counted for either.
        if self.options.tolerance == 0 && !self.has_duplicates {
            require("accepted", &report["rows"]["accepted"], &json!(truth.accepted))?;
        }
        let sum =
            |rows: &mut dyn Iterator<Item = Row>| json!(rows.filter_map(|row| row.amount).sum::<i64>().to_string());
        let [sources, targets] = &truth.compared;
        let expected = sum(&mut sources.iter().map(|row| self.options.converted(row, true)));
        let total = report["totals"].as_array().into_iter().flatten().find(|total| total["column"] == "amount");
        let got = total.map(|total| ["source", "expected", "target"].map(|name| total[name].clone()));
        require("totals", got, Some([sum(&mut sources.iter().cloned()), expected, sum(&mut targets.iter().cloned())]))?;
        for part in report["partitions"]["parts"].as_array().into_iter().flatten() {
            let count = |rows: &Vec<Row>| json!(rows.iter().filter(|row| part["label"] == row.part).count());
            require(
                "a partition's rows",
                [&part["source"], &part["target"]].map(Value::clone),
                [sources, targets].map(count),
            )?;
        }
        Ok(truth)
    }

    fn check_whole(&mut self) -> Result<(), String> {
        let truth = self.check_report(&self.run(&[]))?;
        if !self.is_one_database() {
            return Ok(());
        }
        let Some(database) = &self.stores[0].database else { return Ok(()) };
        let subject = self.subject();
        let subject: Vec<&str> = subject.iter().map(String::as_str).collect();
        tables::by_hand(&self.folder, database, &subject, truth.counts).map(drop)
    }

    /// A write that gives its rows a version past any watermark.
    fn write_recent(&mut self, ver: i64) {
        let (side, Some(at)) = (self.rng.usize(..2), self.pick(0)) else { return };
        let id = if self.rng.u8(..4) == 0 { ver } else { self.rows[0][at].id };
        let row = self.new_row(id, ver);
        let rows = [row.clone(), self.options.converted(&row, false)];
        let reaches_both = self.rng.u8(..3) > 0;
        for side in (0..2).filter(|own| reaches_both || *own == side) {
            // A load that runs twice leaves the older row beside the new one.
            let is_reloaded = self.has_duplicates && self.rng.bool();
            match self.rows[side].iter().position(|row| row.id == id) {
                Some(at) if !is_reloaded && self.rows[side].iter().filter(|row| row.id == id).count() == 1 => {
                    self.rows[side][at] = rows[side].clone()
                }
                _ => self.rows[side].push(rows[side].clone()),
            }
        }
    }

    fn check_incremental(&mut self) -> Result<(), String> {
        self.check_report(&self.run(&[]))?;
        for round in 1..=2 {
            (0..self.rng.i64(1..4)).for_each(|step| self.write_recent(100 * round + step));
            self.store(false);
            let (run, truth) = (self.run(&[]), self.options.truth(&self.rows));
            require(&format!("differences in round {round}"), &run.try_counts()?[1..], &truth.counts[1..])?;
            let parts = run.report()["partitions"]["parts"].as_array().cloned();
            let in_parts = parts.map(|parts| parts.iter().filter_map(|part| part["target"].as_u64()).sum::<u64>());
            require("the partitions' rows", in_parts, in_parts.and(run.report()["rows"]["target"].as_u64()))?;
        }
        Ok(())
    }

    /// Interrupts a run once some of its units are saved, stores the rows as they now are in `self`, and lets it go on.
    /// The relay, if there is one, stays in front of the source.
    fn run_interrupted(&mut self) -> (Run, Option<Relay>) {
        let engines = self.stores.each_ref().map(|store| store.database.as_ref().unwrap().engine);
        // An embedded database has no connection to lose, and cannot be written while a run has it open.
        if engines.iter().any(|engine| *engine < Engine::Postgres) {
            return (self.fail_and_resume(), None);
        }
        let (stores, rows, folder) = (self.stores.clone(), self.rows.clone(), self.folder.path().to_path_buf());
        let write = move || stores.iter().zip(&rows).for_each(|(store, rows)| store.fill(&folder, rows, false));
        let direct = self.stores.clone();
        let relay = Relay::start(&direct[0].database.as_ref().unwrap().url, self.rng.usize(1..8), write);
        for (store, engine) in self.stores.iter_mut().zip(engines) {
            if engine == engines[0] {
                store.database = Some(Database { engine, url: relay.url.clone() });
            }
        }
        let run = self.run(&[]);
        if relay.has_dropped() {
            return (run, Some(relay));
        }
        // The run was over before the relay's turn came.
        self.stores = direct;
        self.store(false);
        (self.run(&[]), None)
    }

    /// Too few rows are an error that comes once every unit is saved. Rows of both sides then make up the number.
    fn fail_and_resume(&mut self) -> Run {
        self.flags.extend(["--min-rows", "60"].map(String::from));
        self.run(&[]).assert_refused(&["--min-rows"]);
        for id in 1000..1060 {
            self.add_to_both(Row { id, kind: 0, part: "pz", amount: None, note: None, ver: 300 });
        }
        self.store(false);
        let run = self.run(&["--resume"]);
        self.flags.truncate(self.flags.len() - 2);
        run
    }

    fn check_interrupted(&mut self) -> Result<(), String> {
        for _ in 0..self.rng.u8(1..4) {
            let side = self.rng.usize(..2);
            let Some(at) = self.pick(side) else { continue };
            let Row { id, part, .. } = self.rows[side][at];
            // An edit in a finished unit may go unseen, so a row is moved only where that leaves its verdict as it was.
            let is_movable = self.rows.iter().flatten().all(|row| row.id != id || row.part == part);
            let (to, new) = (PARTS[self.rng.usize(..4)], self.rng.i64(100..999));
            match self.rng.u8(..4) {
                0 => drop(self.rows[side].remove(at)),
                1 if self.rows.iter().flatten().all(|row| row.id != new) => {
                    let row = self.new_row(new, 1);
                    self.rows[side].push(row);
                }
                _ if is_movable => {
                    self.rows.iter_mut().flatten().filter(|row| row.id == id).for_each(|row| row.part = to)
                }
                _ => {}
            }
        }
        let (run, _relay) = self.run_interrupted();
        require("counts", run.try_counts()?, self.options.truth(&self.rows).counts)
    }

    fn check_interrupted_incremental(&mut self) -> Result<(), String> {
        (0..self.rng.i64(1..4)).for_each(|step| self.write_recent(100 + step));
        let later = self.new_row(200, 200);
        self.add_to_both(later);
        let (first, _relay) = self.run_interrupted();
        first.try_counts()?;
        // The resumed run may miss an edit, but then its watermark must leave that edit to the next.
        require(
            "the next run's differences",
            &self.run(&[]).try_counts()?[1..],
            &self.options.truth(&self.rows).counts[1..],
        )
    }
}
