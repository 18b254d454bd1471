//! The property test: random tables and random edits, whose true counts a plain model computes.
//! A third of its cases try every type with no options, and the rest are the migrations of `migrated`.
//!
//! `WHYDIFF_CASES` sets how many cases run, `WHYDIFF_SEED` the first one's seed, and `WHYDIFF_ENGINES`
//! (such as `postgres,sqlite`) narrows the engines.

use std::collections::BTreeMap;

use fastrand::Rng;

use super::database::pairs;
use super::{Database, Engine, Folder, algorithms, check_all, migrated, tables};

/// Each value of a kind has one spelling, so that the model can compare values as strings.
#[derive(Clone, Copy, Debug)]
pub(super) enum Kind {
    Integer,
    Decimal,
    Double,
    Text,
    Boolean,
    Date,
    Timestamp,
    Binary,
    Json,
}

const KINDS: [Kind; 11] = [
    Kind::Integer,
    Kind::Integer,
    Kind::Decimal,
    Kind::Double,
    Kind::Text,
    Kind::Text,
    Kind::Boolean,
    Kind::Date,
    Kind::Timestamp,
    Kind::Binary,
    Kind::Json,
];

/// Pieces that careless hashing, quoting or collating confuses.
const TEXT_PIECES: [&str; 24] = [
    "", " ", "a", "A", "á", "ss", "ß", "|", "~", "1:", "1", "01", "'", "\"", "\\", "%", "_", "NULL", "\n", "😀", "😎",
    "{v}", "é", "e\u{301}",
];

type Row = Vec<Option<String>>;

impl Kind {
    fn value(self, rng: &mut Rng) -> String {
        let pick = |rng: &mut Rng, choices: &[&str]| choices[rng.usize(..choices.len())].to_string();
        let date = |rng: &mut Rng| {
            format!(
                "{}-{:02}-{:02}",
                pick(rng, &["0001", "1969", "2031", "2031", "9999"]),
                rng.u8(1..=12),
                rng.u8(1..=28)
            )
        };
        match self {
            Kind::Integer if rng.u8(..4) == 0 => {
                pick(rng, &["9007199254740992", "9007199254740993", "9223372036854775807", "-9223372036854775807"])
            }
            Kind::Integer => rng.i32(-3..60).to_string(),
            Kind::Decimal => format!(
                "{}{}.{:03}",
                pick(rng, &["", "-"]),
                rng.u32(1..30) * 10_u32.pow(rng.u32(..6)),
                rng.u32(..10) * 10_u32.pow(rng.u32(..3))
            ),
            Kind::Double if rng.bool() => pick(
                rng,
                &["0e0", "1e0", "1e2", "1e-1", "3e-1", "3.0000000000000004e-1", "1e15", "1e-4", "1e-7", "1e22", "1e23"],
            ),
            Kind::Double => format!("{:e}", (rng.f64() - 0.5) * 10_f64.powi(rng.i32(-18..18))),
            Kind::Text => (0..rng.u8(1..4)).map(|_| pick(rng, &TEXT_PIECES)).collect(),
            Kind::Boolean => rng.bool().to_string(),
            Kind::Date => date(rng),
            Kind::Timestamp => format!(
                "{} {}",
                date(rng),
                pick(rng, &["00:00:00", "00:00:10", "23:59:59.999999", "12:00:00.5", "12:00:00.500001"])
            ),
            Kind::Binary => (0..rng.u8(..3)).map(|_| pick(rng, &["00", "20", "41", "61", "7c", "ff"])).collect(),
            Kind::Json => format!(r#"{{"zz":{},"y":[{}]}}"#, rng.u8(..3), pick(rng, &["", "null", "\"a b\"", "1.5"])),
        }
    }

    /// One of the types that can hold every value of the kind.
    fn type_name(self, engine: Engine, rng: &mut Rng) -> &'static str {
        let choices: &[&str] = match (self, engine) {
            (Kind::Integer, _) => &["bigint", "bigint", "decimal(25, 2)"],
            (Kind::Decimal, Engine::Sqlite) => &["decimal(12, 3)", "double"],
            (Kind::Decimal, _) => &["decimal(12, 3)", "decimal(20, 6)", "double"],
            (Kind::Double, _) => &["double"],
            (Kind::Text, Engine::Mysql) => {
                &["varchar(40)", "text", "varchar(40) collate utf8mb4_bin", "varchar(40) character set utf16"]
            }
            (Kind::Text, Engine::Sqlite | Engine::Duckdb) => &["text", "text collate nocase"],
            (Kind::Text, _) => &["varchar(40)", "text"],
            (Kind::Boolean, _) => &["boolean"],
            (Kind::Date, _) => &["date", "date", "timestamp(6)"],
            (Kind::Timestamp, _) => &["timestamp(6)"],
            (Kind::Binary, _) => &["blob"],
            (Kind::Json, Engine::Postgres) => &["json", "jsonb"],
            (Kind::Json, _) => &["json"],
        };
        choices[rng.usize(..choices.len())]
    }

    fn literal(self, value: &str, engine: Engine, rng: &mut Rng) -> String {
        match (self, engine) {
            (Kind::Binary, Engine::Postgres | Engine::Duckdb) => format!(
                "{}('{value}'{})",
                if engine == Engine::Duckdb { "unhex" } else { "decode" },
                if engine == Engine::Duckdb { "" } else { ", 'hex'" }
            ),
            (Kind::Binary, _) => format!("x'{value}'"),
            (Kind::Json, _) if rng.bool() => format!("'{}'", value.replace(':', " : ").replace("1.5", "1.50")),
            // As a bare literal, these engines would pass it through another type first.
            (Kind::Double | Kind::Decimal | Kind::Integer, Engine::Duckdb | Engine::Postgres)
            | (Kind::Text | Kind::Date | Kind::Timestamp | Kind::Json, _) => format!("'{}'", value.replace('\'', "''")),
            _ => value.to_string(),
        }
    }
}

pub(super) struct Case {
    pub kinds: Vec<Kind>,
    pub key_count: usize,
    pub source: Vec<Row>,
    pub target: Vec<Row>,
}

impl Case {
    pub fn new(rng: &mut Rng) -> Self {
        let kinds: Vec<Kind> = (0..rng.usize(1..7)).map(|_| KINDS[rng.usize(..KINDS.len())]).collect();
        let key_count = [0, 1, 1, 1, 2, 3][rng.usize(..6)].min(kinds.len());
        let has_clean_keys = rng.bool();
        let cell = |column: usize, rng: &mut Rng| {
            (rng.u8(..8) > 0 || (has_clean_keys && column < key_count)).then(|| kinds[column].value(rng))
        };
        let row = |rng: &mut Rng| -> Row { (0..kinds.len()).map(|column| cell(column, rng)).collect() };
        let source: Vec<Row> = (0..[0, 1, 5, 20, 60][rng.usize(..5)]).map(|_| row(rng)).collect();
        let mut target = source.clone();
        for _ in 0..[0, 1, 3, 10][rng.usize(..4)] {
            let (at, other, column) =
                (rng.usize(..target.len().max(1)), rng.usize(..target.len().max(1)), rng.usize(..kinds.len()));
            match rng.u8(..7) {
                _ if target.is_empty() => target.push(row(rng)),
                0 => target.push(row(rng)),
                1 => drop(target.remove(at)),
                2 => target.push(target[at].clone()),
                3 => {
                    (target[at][column], target[other][column]) =
                        (target[other][column].clone(), target[at][column].clone())
                }
                _ => target[at][column] = cell(column, rng),
            }
        }
        rng.shuffle(&mut target);
        let mut case = Self { kinds, key_count, source, target };
        for rows in [&mut case.source, &mut case.target].into_iter().filter(|_| has_clean_keys && key_count > 0) {
            let mut seen = std::collections::HashSet::new();
            rows.retain(|row| seen.insert(row[..key_count].to_vec()));
        }
        case
    }

    /// Unchanged, changed, removed and added rows, by the rules and nothing else.
    pub fn truth(&self) -> [u64; 4] {
        let (mut added, mut counts) = (self.target.clone(), [0; 4]);
        let mut left: BTreeMap<&[Option<String>], (u64, u64)> = BTreeMap::new();
        let key_length = if self.key_count == 0 { self.kinds.len() } else { self.key_count };
        for row in &self.source {
            match added.iter().position(|other| other == row) {
                Some(position) => {
                    added.swap_remove(position);
                    counts[0] += 1;
                }
                None => left.entry(&row[..key_length]).or_default().0 += 1,
            }
        }
        added.iter().for_each(|row| left.entry(&row[..key_length]).or_default().1 += 1);
        for (source, target) in left.into_values() {
            let changed = source.min(target);
            counts = [counts[0], counts[1] + changed, counts[2] + source - changed, counts[3] + target - changed];
        }
        counts
    }

    pub fn table_sql(&self, database: &Database, name: &str, rows: &[Row], rng: &mut Rng) -> String {
        let mut columns: Vec<String> = self
            .kinds
            .iter()
            .enumerate()
            .map(|(index, kind)| format!("c{index} {}", kind.type_name(database.engine, rng)))
            .collect();
        let keys = &self.kinds[..self.key_count];
        let is_unique = rows.iter().enumerate().all(|(index, row)| {
            !row[..keys.len()].contains(&None)
                && rows[..index].iter().all(|other| other[..keys.len()] != row[..keys.len()])
        });
        let is_indexable =
            !keys.is_empty() && keys.iter().all(|kind| !matches!(kind, Kind::Text | Kind::Binary | Kind::Json));
        columns.extend((is_unique && is_indexable && rng.u8(..4) > 0).then(|| format!("primary key ({})", self.key())));
        let mut tuple = |row: &Row| {
            let cells = row.iter().zip(&self.kinds).map(|(cell, kind)| {
                cell.as_ref().map_or("NULL".to_string(), |value| kind.literal(value, database.engine, rng))
            });
            format!("({})", cells.collect::<Vec<_>>().join(", "))
        };
        database.table_sql(name, &columns.join(", "), &rows.iter().map(&mut tuple).collect::<Vec<_>>().join(", "))
    }

    pub fn key(&self) -> String {
        (0..self.key_count).map(|index| format!("c{index}")).collect::<Vec<_>>().join(",")
    }
}

pub fn check(engines: &[Engine], default_cases: u64) {
    for_each_seed(engines, default_cases, |seed, round, pair| {
        if round.is_multiple_of(3) { faults(seed, pair) } else { migrated::faults(seed, pair) }
    });
}

/// Calls `faults` with each seed, the number of times that its pair of engines has come before, and that pair.
pub(super) fn for_each_seed(
    engines: &[Engine],
    default_cases: u64,
    faults: impl Fn(u64, usize, (Engine, Engine)) -> Vec<String> + Sync,
) {
    let setting = |name: &str, default: u64| std::env::var(name).map_or(default, |value| value.parse().unwrap());
    let (first, mut pairs) = (setting("WHYDIFF_SEED", 0), pairs(engines));
    if let Ok(names) = std::env::var("WHYDIFF_ENGINES") {
        pairs.retain(|(source, target)| {
            [source, target].iter().all(|engine| names.contains(&format!("{engine:?}").to_lowercase()))
        });
        assert!(!pairs.is_empty(), "WHYDIFF_ENGINES leaves this test binary no pair of engines");
    }
    // Seeds take the pairs in turn, so that even a short run meets each.
    check_all((first..first + setting("WHYDIFF_CASES", default_cases)).collect(), |seed| {
        faults(seed, seed as usize / pairs.len(), pairs[seed as usize % pairs.len()])
    });
}

fn faults(seed: u64, (left, right): (Engine, Engine)) -> Vec<String> {
    let (mut rng, folder) = (Rng::with_seed(seed.wrapping_mul(0x9e37_79b9_7f4a_7c15)), Folder::new());
    let case = Case::new(&mut rng);
    let (source, target) = (folder.database(left), folder.database(right));
    let names = ["source", "target"].map(|side| {
        format!("generated_{}_{:?}_{side}", std::process::id(), std::thread::current().id())
            .replace(['(', ')'], "")
            .to_lowercase()
    });
    let setup = [
        case.table_sql(&source, &names[0], &case.source, &mut rng),
        case.table_sql(&target, &names[1], &case.target, &mut rng),
    ];
    source.execute(&setup[0]);
    target.execute(&setup[1]);
    let key = if case.key_count == 0 { "--no-key".to_string() } else { format!("--key={}", case.key()) };
    let fault = |algorithm: &[&str]| {
        // Half of the bisections are left to choose their own way.
        let options =
            if algorithm[1] == "hashdiff" && (seed / 16).is_multiple_of(2) { &algorithm[..2] } else { algorithm };
        let got = folder
            .diff(&[&[source.url.as_str(), &names[0], &target.url, &names[1], &key], options].concat())
            .try_counts();
        (got != Ok(case.truth())).then(|| format!("WHYDIFF_SEED={seed} [{left:?} to {right:?}, {options:?}, {key}]: wanted {:?}, got {got:?}\n{:.600}\n{:.600}", case.truth(), setup[0], setup[1]))
    };
    let by_hand = (left == right)
        .then(|| tables::by_hand(&folder, &source, &[&source.url, &names[0], &names[1], &key], case.truth()));
    let by_hand = by_hand
        .and_then(Result::err)
        .map(|fault| format!("WHYDIFF_SEED={seed} [{left:?}, {key}]: {fault}\n{:.600}\n{:.600}", setup[0], setup[1]));
    let partition = format!("c{}", rng.usize(..case.kinds.len()));
    let extras: [&[&str]; 3] =
        [&["-a", "cascade"], &["-a", "auto", "--partition", &partition], &["-a", "auto", "--unit-rows", "9"]];
    // A profile may miss a difference, but must never claim more than there are.
    let profile = || {
        let run = folder.diff(&[&source.url, &names[0], &target.url, &names[1], &key, "-a", "profile"]);
        let is_sound = run.try_counts().is_ok_and(|counts| counts[0] >= case.truth()[0]);
        (!is_sound).then(|| {
            format!(
                "WHYDIFF_SEED={seed} [{left:?} to {right:?}, profile]: {:?} {}\n{:.600}\n{:.600}",
                run.try_counts(),
                run.stderr,
                setup[0],
                setup[1]
            )
        })
    };
    let extra = extras.get(rng.usize(..4)).map_or_else(profile, |options| fault(options));
    algorithms(left == right).into_iter().filter_map(fault).chain(by_hand).chain(extra).collect()
}
