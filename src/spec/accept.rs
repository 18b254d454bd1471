//! The file of `--accept`: differences that are expected.

use std::path::Path;

use serde::{Deserialize, Serialize};

use crate::error::{Error, Result};
use crate::side::Side;

pub const RULES_VERSION: u32 = 1;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct RulesFile {
    #[serde(rename = "version")]
    _version: Option<u32>,
    #[serde(default)]
    accept: Vec<Accepted>,
}

/// Either a `column` with its `rule`, or `rows`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Accepted {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub column: Option<String>,
    /// SQL over the source's columns that gives the target's value.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rule: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rows: Option<Waived>,
    /// SQL over the source's columns, or over the target's for added rows.
    #[serde(rename = "where", skip_serializing_if = "Option::is_none")]
    pub condition: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Waived {
    Removed,
    Added,
}

impl Waived {
    pub fn side(self) -> Side {
        if self == Waived::Removed { Side::Source } else { Side::Target }
    }
}

pub fn read(path: &Path) -> Result<Vec<Accepted>> {
    let file: RulesFile = super::versioned::read(path, RULES_VERSION, "--save-rules writes such a file")?;
    for (index, entry) in file.accept.iter().enumerate() {
        let is_whole = matches!(
            entry,
            Accepted { column: Some(_), rule: Some(_), rows: None, .. }
                | Accepted { column: None, rule: None, rows: Some(_), condition: Some(_), .. }
        );
        if !is_whole {
            return Err(Error::new(format!("{}: entry {} is incomplete", path.display(), index + 1))
                .hint(r#"an entry has a column and a rule, or else rows = "removed" or "added" and a where"#));
        }
    }
    Ok(file.accept)
}
