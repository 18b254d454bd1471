//! `dialects/checks/types.toml`: one list of distinct values, spelled in several types. Every spelling must equal
//! every other, value by value, and differ from it in every other value.

use serde::Deserialize;

use super::database::pairs;
use super::{Database, Engine, Folder, algorithms, check_all};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Kind {
    pub name: String,
    /// SQL literals, for the types that do not give their own.
    #[serde(default)]
    values: Vec<String>,
    pub types: Vec<Spelling>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Spelling {
    pub engine: Engine,
    #[serde(rename = "type")]
    pub type_name: String,
    values: Option<Vec<String>>,
    /// Statements to run first.
    #[serde(default)]
    setup: String,
    /// `mariadb` or `mysql`, for a type that only one of them has.
    only: Option<String>,
}

pub fn check(engines: &[Engine]) {
    check_all(kinds(engines), |kind| kind.faults(engines));
}

/// The kinds, each with only its spellings in these engines. `WHYDIFF_KINDS`, such as `json,bytes`, narrows them.
pub(super) fn kinds(engines: &[Engine]) -> Vec<Kind> {
    #[derive(Deserialize)]
    struct File {
        kind: Vec<Kind>,
    }
    let is_mariadb = engines.contains(&Engine::Mysql)
        && Folder::new().database(Engine::Mysql).value("select version()").contains("MariaDB");
    let mut kinds = toml::from_str::<File>(include_str!("../../dialects/checks/types.toml")).unwrap().kind;
    if let Ok(names) = std::env::var("WHYDIFF_KINDS") {
        kinds.retain(|kind| names.split(',').any(|name| name == kind.name));
    }
    for kind in &mut kinds {
        // An engine that has another's types takes its spellings.
        for (own, parent) in
            [(Engine::Databricks, Engine::Spark), (Engine::Fabric, Engine::Sqlserver), (Engine::Odbc, Engine::Postgres)]
        {
            let inherited = kind.types.iter_mut().filter(|spelling| {
                spelling.engine == parent && !spelling.type_name.contains(" collate loose") && engines.contains(&own)
            });
            inherited.for_each(|spelling| spelling.engine = own);
        }
        kind.types.retain(|spelling| {
            engines.contains(&spelling.engine)
                && spelling.only.as_ref().is_none_or(|only| (only == "mariadb") == is_mariadb)
        });
    }
    kinds.retain(|kind| {
        kind.types.iter().any(|spelling| pairs(engines).contains(&(spelling.engine, spelling.engine)))
            || !engines.iter().any(|engine| engine.is_warehouse())
    });
    kinds
}

impl Kind {
    pub fn table(&self, spelling: usize, side: &str) -> String {
        format!("type_{}_{spelling}_{side}", self.name.replace('-', "_"))
    }

    fn values<'a>(&'a self, spelling: &'a Spelling) -> Vec<&'a str> {
        spelling.values.as_ref().unwrap_or(&self.values).iter().map(String::as_str).chain(["NULL"]).collect()
    }

    /// Row `(i, j)` holds value `i` in the source and value `j` in the target.
    pub fn create(&self, database: &Database, index: usize) {
        let spelling = &self.types[index];
        let values = self.values(spelling);
        let cells = || (0..values.len()).flat_map(|i| (0..values.len()).map(move |j| (i, j)));
        if spelling.engine.is_warehouse() {
            spelling.setup.split_terminator(';').for_each(|statement| database.execute(statement));
            for side in ["source", "target"] {
                let row = |(i, j)| {
                    format!(
                        "select {i} as i, {j} as j, cast({} as {}) as v",
                        values[if side == "source" { i } else { j }],
                        spelling.type_name
                    )
                };
                database.create_from(&self.table(index, side), &cells().map(row).collect::<Vec<_>>());
            }
            return;
        }
        let table = |side: &str| {
            let rows: Vec<String> =
                cells().map(|(i, j)| format!("({i}, {j}, {})", values[if side == "source" { i } else { j }])).collect();
            // One statement a row, since a VALUES list would first cast its rows to a common type.
            let inserts: String =
                rows.iter().map(|row| format!("insert into {} values {row};", self.table(index, side))).collect();
            database.exact_table_sql(
                &self.table(index, side),
                &format!("i int, j int, v {}, primary key (i, j)", spelling.type_name),
                "",
            ) + &inserts
        };
        database.execute(&format!("{}{}{}", spelling.setup, table("source"), table("target")));
    }

    fn faults(&self, engines: &[Engine]) -> Vec<String> {
        let folder = Folder::new();
        (0..self.types.len()).for_each(|index| self.create(&folder.database(self.types[index].engine), index));
        let all =
            (0..self.types.len()).flat_map(|source| (source..self.types.len()).map(move |target| (source, target)));
        let mine = all.filter(|(source, target)| {
            pairs(engines).contains(&(self.types[*source].engine, self.types[*target].engine))
        });
        // Alternating the direction covers both with half of the runs.
        mine.flat_map(
            |(a, b)| if (a + b) % 2 == 0 { self.pair_faults(&folder, a, b) } else { self.pair_faults(&folder, b, a) },
        )
        .collect()
    }

    fn pair_faults(&self, folder: &Folder, source: usize, target: usize) -> Vec<String> {
        let (left, right) = (&self.types[source], &self.types[target]);
        let count = self.values(left).len() as u64;
        let urls = [folder.database(left.engine).url, folder.database(right.engine).url];
        let tables = [self.table(source, "source"), self.table(target, "target")];
        let queries = tables.each_ref().map(|table| format!("select * from {table}"));
        let algorithms = algorithms(left.engine == right.engine);
        let (pushed_down, as_value) = (
            if left.engine == right.engine { algorithms[2] } else { algorithms[0] },
            [count, count * (count - 1), 0, 0],
        );
        let as_key = [count, 0, count * (count - 1), count * (count - 1)];
        let mut runs = vec![
            (&tables, algorithms[0], "i,j", as_value),
            (&queries, pushed_down, "i,j", as_value),
            (&tables, pushed_down, "i,j,v", as_key),
        ];
        runs.extend((left.engine == right.engine).then_some((&tables, pushed_down, "i,j", as_value)));
        // MariaDB describes a query's JSON as text, so two such queries are compared as text.
        runs.retain(|(relations, ..)| {
            **relations == tables
                || !(self.name == "json"
                    && [left, right]
                        .iter()
                        .all(|side| side.only.as_deref() == Some("mariadb") || side.type_name == "text"))
        });
        // MySQL describes a query's SET as text too.
        let has_one_set = left.type_name.starts_with("set(") != right.type_name.starts_with("set(");
        runs.retain(|(relations, ..)| **relations == tables || !has_one_set);
        let fault = |(relations, algorithm, key, wanted): (&[String; 2], &[&str], &str, [u64; 4])| {
            let got = folder
                .diff(&[&[urls[0].as_str(), &relations[0], &urls[1], &relations[1], "--key", key], algorithm].concat())
                .try_counts();
            let pair = format!("{:?} {} to {:?} {}", left.engine, left.type_name, right.engine, right.type_name);
            (got != Ok(wanted)).then(|| {
                format!(
                    "{} [{pair}, {} on {key} of {}]: wanted {wanted:?}, got {got:?}",
                    self.name, algorithm[1], relations[0]
                )
            })
        };
        runs.into_iter().filter_map(fault).collect()
    }
}
