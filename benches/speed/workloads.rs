//! What is compared with what, and which programs whydiff is measured against.

use clap::ValueEnum;

use crate::data::{Data, server};
use crate::programs::Program;
use crate::tables::{Shape, Variant};

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Workload {
    Csv,
    CsvReordered,
    CsvParquet,
    Parquet,
    Frames,
    FramesOfFloats,
    CsvEveryRow,
    Postgres,
    Queries,
    FilePostgres,
    Html,
    Profile,
    Across,
    AcrossFourteen,
    AcrossIdentical,
    AcrossEveryRow,
    Repair,
    RepairEveryRow,
    MoreRows,
    MoreColumns,
    MoreTables,
}

/// The number of tables that `MoreTables` compares.
const TABLES: u64 = 500;

impl Workload {
    pub fn variant(self) -> Variant {
        match self {
            Workload::AcrossFourteen => Variant::Fourteen,
            Workload::AcrossIdentical => Variant::Identical,
            Workload::AcrossEveryRow | Workload::CsvEveryRow | Workload::RepairEveryRow => Variant::EveryRow,
            _ => Variant::OnePercent,
        }
    }

    pub fn is_across_databases(self) -> bool {
        matches!(
            self,
            Workload::Across | Workload::AcrossFourteen | Workload::AcrossIdentical | Workload::AcrossEveryRow
        )
    }

    pub fn is_in_python(self) -> bool {
        matches!(self, Workload::Frames | Workload::FramesOfFloats)
    }

    pub fn is_repair(self) -> bool {
        matches!(self, Workload::Repair | Workload::RepairEveryRow)
    }

    pub fn peers(self) -> &'static [Program] {
        match self {
            Workload::Csv => &[Program::Qsv, Program::JoinInDuckdb, Program::Datacompy],
            Workload::Parquet => &[Program::JoinInDuckdb, Program::Datacompy],
            Workload::Frames | Workload::FramesOfFloats => &[Program::Datacompy],
            Workload::CsvReordered | Workload::CsvParquet | Workload::CsvEveryRow => &[Program::JoinInDuckdb],
            Workload::Postgres => &[Program::JoinInPostgres, Program::Reladiff],
            Workload::Queries | Workload::FilePostgres => &[Program::JoinInPostgres],
            Workload::Html | Workload::Profile | Workload::Repair => &[Program::PlainDiff],
            Workload::RepairEveryRow => &[Program::OnATenth],
            Workload::Across | Workload::AcrossFourteen | Workload::AcrossIdentical => &[Program::Reladiff],
            Workload::AcrossEveryRow => &[],
            Workload::MoreRows | Workload::MoreColumns | Workload::MoreTables => &[Program::OnATenth],
        }
    }

    /// The rows and the shape of the tables that a program gets, given those that were asked for.
    pub fn size(self, program: Program, rows: u64, shape: Shape) -> (u64, Shape) {
        let is_whole = program != Program::OnATenth;
        match self {
            Workload::Html | Workload::Profile => (rows / 10, shape),
            Workload::MoreRows | Workload::RepairEveryRow if !is_whole => (rows / 10, shape),
            Workload::MoreColumns => (rows / 10, if is_whole { Shape::Wide } else { Shape::Plain }),
            _ => (rows, shape),
        }
    }

    /// whydiff's options for this workload, besides the key.
    pub fn options(self) -> &'static [&'static str] {
        match self {
            Workload::CsvEveryRow | Workload::MoreRows => &["--format=json", "--memory-limit=256MB"],
            Workload::Repair => &["--format=json", "--apply"],
            Workload::RepairEveryRow => &["--format=json", "--apply", "--memory-limit=256MB"],
            Workload::Html => &["--format=html"],
            Workload::Profile => &["--format=json", "--algorithm=profile"],
            _ => &["--format=json"],
        }
    }

    /// The sides as arguments, with each server's URL passed through `route`.
    pub fn sides(self, program: Program, data: &Data, route: &dyn Fn(String) -> String) -> Vec<String> {
        let (source, target) = (Variant::Source, self.variant());
        let postgres = || route(server("WHYDIFF_TEST_POSTGRES"));
        let query = |variant| format!("select * from {} where id > 0", data.postgres(variant));
        match self {
            _ if program == Program::JoinInPostgres => vec![postgres(), data.postgres(source), data.postgres(target)],
            Workload::Csv | Workload::CsvEveryRow | Workload::MoreRows | Workload::MoreColumns => {
                vec![data.csv(source), data.csv(target)]
            }
            Workload::CsvReordered => vec![data.csv(source), data.reordered_csv(target)],
            Workload::CsvParquet => vec![data.csv(source), data.parquet(target)],
            Workload::Parquet | Workload::Frames => vec![data.parquet(source), data.parquet(target)],
            Workload::FramesOfFloats => vec![data.parquet(source), data.parquet(target), "floats".into()],
            Workload::FilePostgres => vec![data.csv(source), postgres(), data.postgres(target)],
            Workload::Postgres | Workload::Html | Workload::Profile => {
                vec![postgres(), data.postgres(source), data.postgres(target)]
            }
            Workload::Queries => vec![postgres(), query(source), query(target)],
            Workload::Across
            | Workload::AcrossFourteen
            | Workload::AcrossIdentical
            | Workload::AcrossEveryRow
            | Workload::Repair
            | Workload::RepairEveryRow => {
                vec![postgres(), data.postgres(source), route(server("WHYDIFF_TEST_MYSQL")), data.mariadb(target)]
            }
            Workload::MoreTables => {
                let count = if program == Program::OnATenth { TABLES / 10 } else { TABLES };
                [source, target].into_iter().flat_map(|side| [data.sqlite_tables(side, count), "main".into()]).collect()
            }
        }
    }
}
