//! The values of settings that are more than a string, a number or a switch.

use std::collections::BTreeMap;
use std::fmt::{self, Display};

use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, Serialize};

use super::frame::Frame;
use crate::util::error::Result;

/// A `file`, or a `connection` with a `table` or a `query`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct SideSettings {
    /// A name under `[connections]`, or a URL.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub connection: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub table: Option<String>,
    /// A SELECT statement, or `@file.sql`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub query: Option<String>,
    /// A file, a folder or a glob.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub file: Option<String>,
    /// Each column's type. With these on both sides, `compile` connects to nothing.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<BTreeMap<String, String>>")]
    pub columns: Option<serde_json::Map<String, serde_json::Value>>,
    #[serde(skip)]
    pub frame: Option<Frame>,
}

impl SideSettings {
    pub fn file(path: &str) -> Self {
        Self { file: Some(path.to_string()), ..Self::default() }
    }

    pub fn table(connection: &str, table: &str) -> Self {
        Self { connection: Some(connection.to_string()), table: Some(table.to_string()), ..Self::default() }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum FileFormat {
    Csv,
    Parquet,
    Json,
    // This stands for any workbook, since the kind of workbook is always detected from the file's contents.
    Xlsx,
}

/// One tolerance for every column that it fits, or one for each name or glob.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(untagged, expecting = "a tolerance such as \"0.01\", or a table of them by column")]
pub enum Tolerances {
    All(Scalar),
    Several(Vec<String>),
    ByColumn(BTreeMap<String, Scalar>),
}

/// An amount, which TOML lets people write with or without quotes.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(untagged, expecting = "a number or a string")]
pub enum Scalar {
    Text(String),
    Integer(i64),
    Float(f64),
}

impl Display for Scalar {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Scalar::Text(text) => text.fmt(f),
            Scalar::Integer(integer) => integer.fmt(f),
            Scalar::Float(float) => float.fmt(f),
        }
    }
}

pub fn one_or_many<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Vec<String>>, D::Error> {
    #[derive(Deserialize)]
    #[serde(untagged, expecting = "a name or a list of names")]
    enum Names {
        One(String),
        Many(Vec<String>),
    }
    Ok(Some(match Names::deserialize(deserializer)? {
        Names::One(name) => vec![name],
        Names::Many(names) => names,
    }))
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Algorithm {
    #[default]
    Auto,
    Joindiff,
    Hashdiff,
    Localdiff,
    Profile,
    Cascade,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum FailOn {
    Rows,
    Unexplained,
    #[serde(rename = "lost-data", alias = "lost_data")]
    LostData,
    #[serde(rename = "lost-constraints", alias = "lost_constraints")]
    LostConstraints,
    Schema,
    Inconclusive,
}
