//! Fingerprints of a comparison's settings and files, which tell whether a saved result is still valid.

use std::collections::BTreeMap;

use serde_json::{Value, json};
use xxhash_rust::xxh3::xxh3_64;

use super::Spec;
use super::declaration::Tag;
use super::sides::Origin;
use crate::util::paths::{Part, parts};

/// A hash of each setting, by the setting's name. Only hashes are kept, because a setting may hold values from the
/// data.
pub type Fingerprint = BTreeMap<String, String>;

impl Spec {
    /// Leaves out passwords and the settings tagged `Incidental`, such as resources and what decides the exit status,
    /// since those may change without making a saved result invalid.
    pub fn fingerprint(&self) -> Fingerprint {
        let settings = self.settings.clone().retain(|declared| !declared.has(Tag::Incidental));
        let mut all = json!(settings);
        for (name, side) in [("source", &self.sides.source), ("target", &self.sides.target)] {
            all[name] = json!([side.origin.identity(), side.filters, side.exclude]);
        }
        all["accept"] = json!(self.equality.accepted);
        if let Some(entries) = all["accept"].as_array_mut() {
            for entry in entries.iter_mut().filter_map(Value::as_object_mut) {
                entry.shift_remove("table");
            }
        }
        all["mappings"] =
            json!(self.selection.corrections.columns_of(&self.sides.source.origin.short_name()).collect::<Vec<_>>());
        let is_empty = |value: &Value| {
            value.as_object().is_some_and(|members| members.is_empty()) || value.as_array().is_some_and(Vec::is_empty)
        };
        let settings = all.as_object().into_iter().flatten().filter(|(_, value)| !is_empty(value));
        settings
            .map(|(name, value)| (name.clone(), format!("{:016x}", xxh3_64(value.to_string().as_bytes()))))
            .collect()
    }

    /// The size and modification time of each file that is compared. Returns `None` if a file has none to read, as
    /// with a pipe.
    pub fn file_stamps(&self) -> Option<String> {
        let mut stamps = String::new();
        for side in [&self.sides.source, &self.sides.target] {
            let Origin::File { path, remote, .. } = &side.origin else { continue };
            // Nothing on this disk shows whether a remote file or a lake table has changed.
            if remote.is_some() || path.contains(".metadata.json") {
                return None;
            }
            for Part { path, .. } in parts(path).ok()? {
                let file = path.metadata().ok().filter(|file| file.is_file())?;
                let modified = file.modified().ok()?.duration_since(std::time::UNIX_EPOCH).ok()?;
                stamps += &format!("{} {} {} ", path.display(), file.len(), modified.as_nanos());
            }
        }
        Some(stamps)
    }
}
