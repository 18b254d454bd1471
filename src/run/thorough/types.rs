//! The hard values of an engine's types, from `dialects/checks/types.toml`.

use std::collections::HashMap;

use serde::Deserialize;

use crate::dialect::Dialect;
use crate::util::error::{Context, Result};

#[derive(Deserialize)]
pub struct TypeList {
    declare_columns: Vec<String>,
    same_types: HashMap<String, String>,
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
    only: Option<String>,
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

impl TypeList {
    pub fn read() -> Result<Self> {
        toml::from_str(include_str!("../../../dialects/checks/types.toml")).context("the list of types")
    }

    pub fn declares_columns(&self, dialect: &Dialect) -> bool {
        self.declare_columns.iter().any(|name| name == dialect.base_engine)
    }

    pub fn cases(&self, dialect: &Dialect) -> Vec<Case> {
        let mut cases = Vec::new();
        for kind in &self.kind {
            let embedded = || self.values_in(kind, "duckdb").into_iter().next();
            let case = |own| Some(Case { kind: kind.name.clone(), own, embedded: embedded()? });
            cases.extend(self.values_in(kind, dialect.base_engine).into_iter().filter_map(case));
        }
        cases
    }

    /// A type that must be set up first is left out, since that would create more than tables in the user's database.
    fn values_in(&self, kind: &Kind, dialect: &str) -> Vec<Values> {
        let engine = self.same_types.get(dialect).map_or(dialect, String::as_str);
        let exists = |own: &&Spelling| {
            own.engine == engine && own.setup.is_none() && own.only.as_ref().is_none_or(|only| only == dialect)
        };
        let values = |own: &Spelling| Values {
            type_name: own.type_name.clone(),
            literals: [own.values.as_ref().unwrap_or(&kind.values), &["NULL".to_string()][..]].concat(),
        };
        kind.types.iter().filter(exists).map(values).collect()
    }
}
