//! `--save-spec`: comparisons as they were resolved, written as a spec file that leaves nothing to be guessed.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde::Serialize;

use super::connection::Connection;
use super::file::{ConnectionSettings, SpecFile, VERSION};
use super::settings::Settings;
use crate::util::error::{Context, Result};
use crate::util::phrase::printable;
use crate::util::secrets::{is_known_secret, masked_with};
use crate::util::side::Both;

/// A comparison with the key and the renames that a run settled on.
pub struct Resolved<'a> {
    pub name: &'a str,
    pub settings: Settings,
    pub key: Vec<String>,
    pub renames: Vec<Both<String>>,
    /// Why each match was made, for the person who reviews it.
    pub remarks: Vec<String>,
}

/// Returns the text of the spec file that will be saved at `path`. Paths in it are made to start from that file's
/// folder. `left_out` holds remarks on the comparisons that could not be resolved.
pub fn resolved_file(comparisons: Vec<Resolved>, left_out: &[String], file: &SpecFile, path: &Path) -> Result<String> {
    let folder = std::path::absolute(path).context("bad path")?.parent().map(Path::to_path_buf).unwrap_or_default();
    let mut writer = Writer { file, folder, connections: BTreeMap::new(), names: BTreeMap::new() };
    let comment =
        |remarks: &[String]| remarks.iter().map(|remark| format!("# {}\n", printable(remark))).collect::<String>();
    let mut body = String::new();
    for Resolved { name, settings, key, renames, remarks } in comparisons {
        let mut map = settings.map.clone().unwrap_or_default();
        map.retain(|_, target| target.is_empty());
        map.extend(renames.into_iter().map(|names| (names.source, names.target)));
        let resolved = Settings {
            no_key: key.is_empty().then_some(true),
            key: (!key.is_empty()).then_some(key),
            map: (!map.is_empty()).then_some(map),
            no_auto_map: Some(true),
            ..writer.relocated(settings)
        };
        body += &format!("\n{}{}", comment(&remarks), section(&["diffs", name], &resolved)?);
    }
    let connections = writer
        .connections
        .iter()
        .map(|(name, settings)| Ok(format!("\n{}", section(&["connections", name], settings)?)));
    Ok(format!(
        "# Review this, then compare with `whydiff run --config FILE`. Passwords are never written here.\n{}version = {VERSION}\n{}{body}",
        comment(left_out),
        connections.collect::<Result<String>>()?
    ))
}

/// Writes the TOML section whose header has these `names`, with each setting on a line of its own.
pub fn section(names: &[&str], settings: &impl Serialize) -> Result<String> {
    let key = |name: &str| {
        let is_bare = !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_' || c == '-');
        if is_bare { name.to_string() } else { serde_json::Value::from(name).to_string() }
    };
    let mut table = toml::Table::try_from(settings).context("cannot write the spec")?;
    table.retain(|_, value| value.as_table().is_none_or(|table| !table.is_empty()));
    // A comparison's settings have had their variables expanded, so any `${` in them is literal and must be escaped. A
    // connection's settings still hold their variables.
    let text = |value: &toml::Value| {
        if names[0] != "connections" { value.to_string().replace("${", "$${") } else { value.to_string() }
    };
    Ok(format!(
        "[{}]\n{}",
        names.iter().map(|name| key(name)).collect::<Vec<_>>().join("."),
        table.iter().map(|(name, value)| format!("{name} = {}\n", text(value))).collect::<String>()
    ))
}

struct Writer<'a> {
    file: &'a SpecFile,
    folder: PathBuf,
    connections: BTreeMap<String, ConnectionSettings>,
    /// Maps each connection, as the user wrote it, to its name in the new file.
    names: BTreeMap<String, String>,
}

impl Writer<'_> {
    /// Rewrites the paths and connections in `settings` so that they work from the new file.
    fn relocated(&mut self, mut settings: Settings) -> Settings {
        for path in settings.paths() {
            *path = self.relative_path(path).into();
        }
        for (side, name) in [(&mut settings.source, "source"), (&mut settings.target, "target")] {
            let Some(side) = side else { continue };
            side.file = side.file.take().map(|path| match path.as_str() {
                url if url.contains("://") => crate::util::storage::shown(url),
                "-" => path,
                _ => self.relative_path(Path::new(&path)),
            });
            side.connection = side.connection.take().map(|written| self.add_connection(&written, name));
            if let Some(path) = side.query.as_ref().and_then(|query| query.strip_prefix('@')) {
                side.query = Some(format!("@{}", self.relative_path(Path::new(path))));
            }
        }
        settings
    }

    fn relative_path(&self, path: &Path) -> String {
        let absolute = std::path::absolute(path).unwrap_or(path.to_path_buf());
        absolute.strip_prefix(&self.folder).unwrap_or(&absolute).to_string_lossy().into_owned()
    }

    /// Adds a connection to the new file, unless it is there already, and returns its name there.
    fn add_connection(&mut self, written: &str, side: &str) -> String {
        if let Some(name) = self.names.get(written) {
            return name.clone();
        }
        let named = self.file.written_connection(written);
        let mut candidates =
            (1..).map(|number| if number == 1 { side.to_string() } else { format!("{side}_{number}") });
        let is_free = |name: &String| !self.connections.contains_key(name) && !self.file.has_connection(name);
        let name = if named.is_some() { written.to_string() } else { candidates.find(is_free).unwrap_or_default() };
        let mut settings = named.unwrap_or(ConnectionSettings { url: written.to_string(), ..Default::default() });
        settings.url = match Connection::parse(&settings.url) {
            _ if settings.url.contains("${") => with_variables(&settings.url, &name),
            Ok(connection) => match connection.path() {
                Some(path) => format!("{}://{}", connection.dialect(), self.relative_path(Path::new(path))),
                None => with_variables(connection.secret_url(), &name),
            },
            Err(_) => with_variables(&settings.url, &name),
        };
        self.connections.insert(name.clone(), settings);
        self.names.insert(written.to_string(), name.clone());
        name
    }
}

/// The URL with a variable in place of each value that may be a secret. The first value that is known to be a secret
/// becomes `${CONNECTION_PASSWORD}`, and the other variables are named for their parameters.
fn with_variables(url: &str, connection: &str) -> String {
    let mut has_password = false;
    masked_with(url, |parameter, value| {
        let variable = value.strip_prefix("${").and_then(|rest| rest.strip_suffix('}'));
        if variable.is_some_and(|name| name.chars().all(|c| c.is_alphanumeric() || c == '_')) {
            return value.to_string();
        }
        let is_password = is_known_secret(parameter) && !std::mem::replace(&mut has_password, true);
        let name = format!("{connection}_{}", if is_password { "password" } else { parameter });
        format!("${{{}}}", name.to_uppercase().replace(|c: char| !c.is_ascii_alphanumeric(), "_"))
    })
}
