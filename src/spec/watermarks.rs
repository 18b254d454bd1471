//! The file in which `--incremental` keeps how far each comparison has found its sides the same.

use std::path::Path;

use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64;

use super::Spec;
use crate::error::{Context, Result};

const VERSION: u32 = 1;
/// Rows that were the same under these may not be without them.
const NARROWING: [&str; 10] = [
    "columns",
    "exclude",
    "exclude_audit",
    "tolerance",
    "accept",
    "source_expr",
    "target_expr",
    "window",
    "assume_timezone",
    "map",
];

#[derive(Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct WatermarksFile {
    version: Option<u32>,
    #[serde(default)]
    watermark: Vec<Watermark>,
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Watermark {
    source: String,
    target: String,
    column: String,
    /// A hash of the settings that let differences pass, if there are any.
    #[serde(skip_serializing_if = "Option::is_none")]
    scope: Option<String>,
    pub value: String,
}

fn read(path: &Path) -> Result<Vec<Watermark>> {
    let file = if path.exists() {
        super::versioned::read(path, VERSION, "--incremental writes it")?
    } else {
        WatermarksFile::default()
    };
    Ok(file.watermark)
}

impl Watermark {
    pub const DEFAULT_PATH: &str = "whydiff.watermarks.toml";

    /// A side is known by its connection, relation and filters, since other rows need another watermark.
    pub fn new(spec: &Spec, column: &str, value: String) -> Self {
        let sides = spec.sides.as_ref().map(|side| {
            let filters = side.filters.iter().map(|filter| format!(" where {filter}"));
            side.origin.address() + &filters.collect::<String>()
        });
        let narrowing = spec.fingerprint().into_iter().filter(|(name, _)| NARROWING.contains(&name.as_str()));
        let mut parts: Vec<String> = narrowing.map(|(name, hash)| name + &hash).collect();
        parts.extend([&spec.sides.source, &spec.sides.target].iter().flat_map(|side| side.exclude.clone()));
        let scope = (!parts.is_empty()).then(|| format!("{:016x}", xxh3_64(parts.join(" ").as_bytes())));
        Self { source: sides.source, target: sides.target, column: column.to_string(), scope, value }
    }

    fn is_about_the_same(&self, other: &Self) -> bool {
        (&self.source, &self.target, &self.column, &self.scope)
            == (&other.source, &other.target, &other.column, &other.scope)
    }

    pub fn saved(spec: &Spec, column: &str, path: &Path) -> Result<Option<String>> {
        let wanted = Self::new(spec, column, String::new());
        Ok(read(path)?.into_iter().find(|saved| saved.is_about_the_same(&wanted)).map(|saved| saved.value))
    }

    /// The file's text with this watermark in it.
    pub fn added_to(self, path: &Path) -> Result<String> {
        let mut watermark = read(path)?;
        watermark.retain(|saved| !saved.is_about_the_same(&self));
        watermark.push(self);
        let text = toml::to_string(&WatermarksFile { version: Some(VERSION), watermark })
            .context("cannot write the watermarks")?;
        Ok(format!("# Rows before each value were found the same. Delete an entry to compare them all again.\n{text}"))
    }
}
