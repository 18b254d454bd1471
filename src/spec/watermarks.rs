//! The file of watermarks for `--incremental`. A watermark is the value up to which two sides were found the same.

use std::path::Path;

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use xxhash_rust::xxh3::xxh3_64;

use super::Spec;
use super::declaration::Tag;
use super::scale::Incremental;
use super::settings::Settings;
use super::sides::{Origin, Remote, SideSpec};
use crate::util::atomic_file::AtomicFile;
use crate::util::error::{Context, Result};

const VERSION: u32 = 2;

#[derive(Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct WatermarksFile {
    version: Option<u32>,
    #[serde(default)]
    watermark: Vec<Watermark>,
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Watermark {
    source: String,
    target: String,
    column: String,
    /// A hash of the settings that let differences pass, if there are any.
    #[serde(skip_serializing_if = "Option::is_none")]
    scope: Option<String>,
    /// Identifies the two sides. It is a hash because some of what identifies them must not be shown. Entries of
    /// version 1 have no `id`.
    #[serde(skip_serializing_if = "Option::is_none")]
    id: Option<String>,
    value: String,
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
    fn new(spec: &Spec, mode: &Incremental, value: String) -> Self {
        let sides = spec.sides.as_ref().map(|side| with_filters(side.origin.address(), side));
        let is_lenient = |name: &str| {
            Settings::DECLARATIONS.iter().any(|declared| declared.name == name && declared.has(Tag::Lenient))
        };
        let lenient = spec.fingerprint().into_iter().filter(|(name, _)| is_lenient(name));
        let mut parts: Vec<String> = lenient.map(|(name, hash)| name + &hash).collect();
        parts.extend([&spec.sides.source, &spec.sides.target].iter().flat_map(|side| side.exclude.clone()));
        let scope = (!parts.is_empty()).then(|| format!("{:016x}", xxh3_64(parts.join(" ").as_bytes())));
        let identities = spec.sides.as_ref().map(|side| identity(side, &mode.path));
        let id =
            hex::encode(&Sha256::digest(serde_json::json!([identities, spec.equality.all_text]).to_string())[..12]);
        Self { source: sides.source, target: sides.target, column: mode.column.clone(), scope, id: Some(id), value }
    }

    /// Whether this entry is for the same comparison as `wanted`. An entry of version 1 does not say which sheet it was
    /// about, so it never matches a comparison that names a sheet.
    fn is_about(&self, spec: &Spec, wanted: &Self) -> bool {
        let is_named = |name: &String, side: &SideSpec| {
            let has_sheet = matches!(&side.origin, Origin::File { options, .. } if options.sheet.is_some());
            !has_sheet && *name == with_filters(side.origin.identity(), side)
        };
        let has_same_sides = match self.id {
            Some(_) => self.id == wanted.id,
            None => is_named(&self.source, &spec.sides.source) && is_named(&self.target, &spec.sides.target),
        };
        has_same_sides && (&self.column, &self.scope) == (&wanted.column, &wanted.scope)
    }
}

fn with_filters(name: String, side: &SideSpec) -> String {
    side.filters.iter().fold(name, |name, filter| format!("{name} where {filter}"))
}

/// What identifies a side. A file is identified by its path from the watermarks' folder, so that a project can be
/// moved.
fn identity(side: &SideSpec, watermarks: &Path) -> serde_json::Value {
    let absolute = |path: &Path| std::path::absolute(path).unwrap_or_default();
    let relative_path = |path: &str| {
        let (path, file) = (absolute(Path::new(path)), absolute(watermarks));
        let inside = file.parent().and_then(|folder| path.strip_prefix(folder).ok());
        inside.unwrap_or(&path).to_string_lossy().into_owned()
    };
    let origin = match (&side.origin, side.origin.connection().and_then(|connection| connection.path())) {
        (Origin::File { remote: Some(Remote::Url(url)), options, .. }, _) => serde_json::json!([url, options]),
        (Origin::File { path, options, remote: None }, _) => serde_json::json!([relative_path(path), options]),
        (origin, Some(path)) => serde_json::json!([relative_path(path), origin.table_or_query()]),
        (origin, None) => origin.identity().into(),
    };
    serde_json::json!([origin, side.filters])
}

/// The saved watermark of one comparison.
#[derive(Clone, Copy)]
pub struct Watermarks<'a> {
    spec: &'a Spec,
    pub mode: &'a Incremental,
}

impl<'a> Watermarks<'a> {
    pub const DEFAULT_PATH: &'static str = "whydiff.watermarks.toml";

    /// Returns `None` unless the comparison is incremental.
    pub fn of(spec: &'a Spec) -> Option<Self> {
        Some(Self { spec, mode: spec.scope.incremental.as_ref()? })
    }

    pub fn saved(&self) -> Result<Option<String>> {
        let wanted = Watermark::new(self.spec, self.mode, String::new());
        let saved = read(&self.mode.path)?.into_iter().rfind(|saved| saved.is_about(self.spec, &wanted));
        Ok(saved.map(|saved| saved.value))
    }

    /// Moves this comparison's watermark to `value`, and keeps the watermarks of other comparisons.
    pub fn save(&self, value: String) -> Result<()> {
        AtomicFile::update(&self.mode.path, || {
            let (mut watermark, own) = (read(&self.mode.path)?, Watermark::new(self.spec, self.mode, value));
            watermark.retain(|saved| !saved.is_about(self.spec, &own));
            watermark.push(own);
            let file = WatermarksFile { version: Some(VERSION), watermark };
            let text = toml::to_string(&file).context("cannot write the watermarks")?;
            Ok(format!(
                "# Rows before each value were found the same. Delete an entry to compare them all again.\n{text}"
            ))
        })
    }
}
