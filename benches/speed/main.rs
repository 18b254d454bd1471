//! Runs whydiff and its peers in turn on generated tables, and prints medians and ratios. See docs/performance.md.

mod data;
mod measure;
mod workload;

use clap::{Parser, ValueEnum};
use serde_json::Value;

use data::{Data, server};
use measure::{Measurement, Wire, measure, median};
use workload::{Shape, Variant};

#[derive(Parser)]
struct Arguments {
    /// The workloads to run [default: all]
    workloads: Vec<Workload>,
    #[arg(long, default_value_t = 1_000_000)]
    rows: u64,
    /// Timed runs of each program
    #[arg(long, default_value_t = 3, value_parser = clap::value_parser!(u32).range(1..))]
    runs: u32,
    /// Run whydiff alone
    #[arg(long)]
    no_peers: bool,
    /// Leave out the extra run that counts the bytes moved
    #[arg(long)]
    no_bytes: bool,
    /// Any but plain runs whydiff alone
    #[arg(long, value_enum, default_value = "plain")]
    shape: Shape,
    /// whydiff's --threads
    #[arg(long)]
    threads: Option<u32>,
    /// Milliseconds to add to each round trip to a server
    #[arg(long, default_value_t = 0)]
    latency: u64,
    /// Passed by `cargo bench`
    #[arg(long, hide = true)]
    bench: bool,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Workload {
    Csv,
    Parquet,
    FilePostgres,
    Postgres,
    Queries,
    Across,
    AcrossFourteen,
    AcrossIdentical,
    AcrossEveryRow,
    CsvEveryRow,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Program {
    Whydiff,
    Qsv,
    Datacompy,
    Reladiff,
}

impl Workload {
    fn variant(self) -> Variant {
        match self {
            Workload::AcrossFourteen => Variant::Fourteen,
            Workload::AcrossIdentical => Variant::Identical,
            Workload::AcrossEveryRow | Workload::CsvEveryRow => Variant::EveryRow,
            _ => Variant::OnePercent,
        }
    }

    fn peers(self) -> &'static [Program] {
        match self {
            Workload::Csv => &[Program::Qsv, Program::Datacompy],
            Workload::Parquet => &[Program::Datacompy],
            Workload::Postgres | Workload::Across | Workload::AcrossFourteen | Workload::AcrossIdentical => {
                &[Program::Reladiff]
            }
            _ => &[],
        }
    }

    /// The sides as arguments, with each server's URL passed through `route`.
    fn sides(self, data: &Data, route: &dyn Fn(String) -> String) -> Vec<String> {
        let (source, target) = (Variant::Source, self.variant());
        let postgres = || route(server("WHYDIFF_TEST_POSTGRES"));
        let query = |variant| format!("select * from {} where id > 0", data.postgres(variant));
        match self {
            Workload::Csv | Workload::CsvEveryRow => vec![data.csv(source), data.csv(target)],
            Workload::Parquet => vec![data.parquet(source), data.parquet(target)],
            Workload::FilePostgres => vec![data.csv(source), postgres(), data.postgres(target)],
            Workload::Postgres => vec![postgres(), data.postgres(source), data.postgres(target)],
            Workload::Queries => vec![postgres(), query(source), query(target)],
            _ => vec![postgres(), data.postgres(source), route(server("WHYDIFF_TEST_MYSQL")), data.mariadb(target)],
        }
    }
}

impl Program {
    fn command(self, workload: Workload, sides: &[String], arguments: &Arguments) -> Vec<String> {
        let threads = arguments.threads.map(|threads| format!("--threads={threads}"));
        let mut own = vec!["-k", arguments.shape.key(), "--format", "json"];
        own.extend(
            threads.as_deref().into_iter().chain((workload == Workload::CsvEveryRow).then_some("--memory-limit=256MB")),
        );
        let (before, after): (&[&str], &[&str]) = match self {
            Program::Whydiff => (&[env!("CARGO_BIN_EXE_whydiff"), "diff"], &own),
            Program::Qsv => (&["qsv", "diff"], &[]),
            Program::Datacompy => {
                (&["python", concat!(env!("CARGO_MANIFEST_DIR"), "/benches/speed/datacompy_peer.py")], &[])
            }
            Program::Reladiff => (&["reladiff"], &["-k", "id", "-c", "%", "-j", "2", "--stats", "--json"]),
        };
        let sides = sides.iter().map(|side| side.replace("postgres://", "postgresql://"));
        before
            .iter()
            .map(|word| word.to_string())
            .chain(sides)
            .chain(after.iter().map(|word| word.to_string()))
            .collect()
    }

    fn changed_rows(self, run: &Measurement) -> Option<u64> {
        let json = || serde_json::from_str::<Value>(&run.stdout).ok();
        match self {
            Program::Whydiff => json()
                .filter(|report| report["rows"]["removed"] == 0 && report["rows"]["added"] == 0)?["rows"]["changed"]
                .as_u64(),
            // A header, and then each changed row twice.
            Program::Qsv => Some(run.stdout.lines().count().checked_sub(1)? as u64 / 2),
            Program::Datacompy => run.stdout.trim().parse().ok(),
            Program::Reladiff => json()?["updated"].as_u64(),
        }
    }

    /// Panics on a wrong answer, since such a run does not count.
    fn run(self, workload: Workload, sides: &[String], arguments: &Arguments) -> Measurement {
        let (run, rows) = (measure(&self.command(workload, sides, arguments)), arguments.rows);
        assert_eq!(
            self.changed_rows(&run),
            Some(workload.variant().changed_rows(rows)),
            "{self:?} gave a wrong answer:\n{:.2000}\n{:.2000}",
            run.stdout,
            run.stderr
        );
        if self == Program::Whydiff && workload.variant() == Variant::OnePercent {
            let report: Value = serde_json::from_str(&run.stdout).unwrap();
            for (column, label) in [("updated", "TimeZoneShift"), ("name", "Formatting")] {
                let names_it = |cluster: &Value| {
                    cluster["columns"][0] == column && cluster["labels"][0] == label && cluster["rows"] == rows / 400
                };
                assert!(report["clusters"].as_array().unwrap().iter().any(names_it), "no {label} in {column}");
            }
        }
        run
    }
}

/// A figure from whydiff's own report; 0 for a peer.
fn cost(run: &Measurement, name: &str) -> f64 {
    serde_json::from_str::<Value>(&run.stdout).ok().and_then(|report| report["cost"][name].as_f64()).unwrap_or(0.0)
}

fn main() {
    let arguments = Arguments::parse();
    let data = Data::new(arguments.rows, arguments.shape);
    let workloads = if arguments.workloads.is_empty() { Workload::value_variants() } else { &arguments.workloads };
    let csv_megabytes = 2.0 * std::fs::metadata(data.csv(Variant::Source)).unwrap().len() as f64 / 1e6;
    println!(
        "{} rows a side; the two sides are {csv_megabytes:.0} MB as CSV; medians of {} runs\n",
        arguments.rows, arguments.runs
    );
    println!(
        "| Workload | Program | Seconds | Of which explaining | Against whydiff | Peak MB | MB moved | Of the CSV size | Hashings of each row |\n|---|---|--:|--:|--:|--:|--:|--:|--:|"
    );
    for &workload in workloads {
        let programs = [
            &[Program::Whydiff][..],
            if arguments.no_peers || arguments.shape != Shape::Plain { &[] } else { workload.peers() },
        ]
        .concat();
        let (wire, distant) =
            (Wire::default(), Wire::with_latency(std::time::Duration::from_millis(arguments.latency)));
        let sides = workload.sides(&data, &|url| if arguments.latency > 0 { distant.tap(&url) } else { url });
        let tapped = workload.sides(&data, &|url| wire.tap(&url));
        // The relay costs time, so bytes are counted in a run of their own, which also warms the caches.
        let counts_bytes = tapped != sides && !arguments.no_bytes;
        let moved: Vec<f64> = programs
            .iter()
            .filter(|_| counts_bytes)
            .map(|program| (program.run(workload, &tapped, &arguments), wire.take_megabytes()).1)
            .collect();
        let rounds: Vec<Vec<Measurement>> = (0..arguments.runs)
            .map(|_| programs.iter().map(|program| program.run(workload, &sides, &arguments)).collect())
            .collect();
        let of = |index: usize, field: fn(&Measurement) -> f64| {
            median(rounds.iter().map(|round| field(&round[index])).collect())
        };
        for (index, program) in programs.iter().enumerate() {
            let (seconds, ours) = (of(index, |run| run.seconds), of(0, |run| run.seconds));
            let wire = moved
                .get(index)
                .map_or(" | ".to_string(), |moved| format!("{moved:.1} | {:.2}%", 100.0 * moved / csv_megabytes));
            let hashed = Some(of(index, |run| cost(run, "rows_hashed"))).filter(|rows| *rows > 0.0);
            let explaining =
                if index == 0 { format!("{:.2}", of(0, |run| cost(run, "seconds_explaining"))) } else { String::new() };
            let hashings = hashed.map_or(String::new(), |rows| format!("{:.2}", rows / (2 * data.rows) as f64));
            let (name, program) = (workload.to_possible_value().unwrap(), format!("{program:?}").to_lowercase());
            println!(
                "| {} | {program} | {seconds:.2} | {explaining} | {:.2}x | {:.0} | {wire} | {hashings} |",
                name.get_name(),
                seconds / ours,
                of(index, |run| run.peak_megabytes)
            );
        }
    }
}
