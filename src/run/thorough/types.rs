//! The hard values of an engine's types, from `dialects/checks/types.toml`.

use serde::Deserialize;

use crate::dialect::Dialect;
use crate::util::error::{Context, Result};

/// The dialects that have another engine's types.
const SAME_TYPES: [(&str, &str); 3] = [("databricks", "spark"), ("fabric", "sqlserver"), ("mariadb", "mysql")];

#[derive(Deserialize)]
struct File {
    kind: Vec<Kind>,
}

#[derive(Deserialize)]
struct Kind {
    name: String,
    #[serde(default)]
    values: Vec<String>,
    types: Vec<Spelling>,
}

#[derive(Deserialize)]
struct Spelling {
    engine: String,
    #[serde(rename = "type")]
    type_name: String,
    values: Option<Vec<String>>,
    setup: Option<String>,
    needs_mariadb: Option<bool>,
}

/// A type, and SQL for some distinct values of it. The last is NULL.
pub struct Values {
    pub type_name: String,
    pub literals: Vec<String>,
}

/// The same values in the engine that is checked, and in the embedded one.
pub struct Case {
    pub kind: String,
    pub own: Values,
    pub embedded: Values,
}

/// A type that must be set up first is left out, since that would create more than tables in the user's database.
pub fn cases(dialect: &Dialect) -> Result<Vec<Case>> {
    let file: File =
        toml::from_str(include_str!("../../../dialects/checks/types.toml")).context("the list of types")?;
    let name = dialect.base_engine;
    let engine = SAME_TYPES.iter().find(|(own, _)| *own == name).map_or(name, |(_, other)| other);
    let mut cases = Vec::new();
    for kind in &file.kind {
        let spellings = |engine: &'static str| {
            let exists = move |own: &&Spelling| {
                own.engine == engine
                    && own.setup.is_none()
                    && own.needs_mariadb.is_none_or(|needs| needs == (name == "mariadb"))
            };
            kind.types.iter().filter(exists).map(|own| Values {
                type_name: own.type_name.clone(),
                literals: [own.values.as_ref().unwrap_or(&kind.values), &["NULL".to_string()][..]].concat(),
            })
        };
        let case = |own| Some(Case { kind: kind.name.clone(), own, embedded: spellings("duckdb").next()? });
        cases.extend(spellings(engine).filter_map(case));
    }
    Ok(cases)
}
