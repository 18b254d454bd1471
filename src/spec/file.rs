//! `whydiff.toml`: named connections, defaults and comparisons.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use regex::Regex;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::connection::Connection;
use super::serving::{AgentSettings, ServerSettings};
use super::settings::Settings;
use crate::util::error::{Context, Error, Result};
use crate::util::names::is_match;
use crate::util::phrase::suggestion;

pub const DEFAULT_PATH: &str = "whydiff.toml";
pub(super) const VERSION: u32 = 1;

static VARIABLE: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"\$\$\{|\$\{(\w+)\}").expect("valid pattern"));

/// A whydiff spec file.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct SpecFile {
    /// The version of this format: 1.
    #[serde(rename = "version")]
    _version: Option<u32>,
    #[serde(default)]
    connections: BTreeMap<String, ConnectionSettings>,
    /// Settings for every comparison.
    #[serde(default)]
    defaults: Settings,
    /// More settings for the tables of `whydiff schemas` that have this name, or match this glob.
    #[serde(default)]
    tables: BTreeMap<String, Settings>,
    #[serde(default)]
    diffs: BTreeMap<String, Settings>,
    #[serde(default)]
    pub server: ServerSettings,
    #[serde(default)]
    pub mcp: AgentSettings,
    #[serde(skip)]
    pub path: PathBuf,
    /// Relative paths in the file start from its own folder.
    #[serde(skip)]
    folder: PathBuf,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ConnectionSettings {
    pub url: String,
    /// A SQL filter for every table read through this connection.
    #[serde(rename = "where")]
    pub filter: Option<String>,
    /// Names or globs of columns to leave out of every table.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub exclude: Vec<String>,
    /// The most statements that may run at once on this connection.
    pub threads: Option<u32>,
}

impl SpecFile {
    pub fn read(path: &Path) -> Result<Self> {
        let file: Self = super::versioned::read(path, VERSION, "name the spec file with --config")?;
        if let Some((name, _)) = file.connections.iter().find(|(_, connection)| connection.threads == Some(0)) {
            return Err(Error::new(format!("{}: connection `{name}`: threads must be at least 1", path.display())));
        }
        Ok(Self { path: path.to_path_buf(), folder: path.parent().unwrap_or(Path::new("")).to_path_buf(), ..file })
    }

    /// Reads the file that is named, or else the one in the current folder if there is one.
    pub fn optional(path: Option<&Path>) -> Result<Self> {
        let default = Some(Path::new(DEFAULT_PATH)).filter(|default| default.exists());
        path.or(default).map_or_else(|| Ok(Self::default()), Self::read)
    }

    pub fn json_schema() -> String {
        format!("{:#}", schemars::schema_for!(SpecFile).as_value())
    }

    pub fn has_connection(&self, name: &str) -> bool {
        self.connections.contains_key(name)
    }

    /// Whether an argument is a connection's URL or name.
    pub fn is_connection(&self, argument: &str) -> bool {
        Connection::is_url(argument) || self.has_connection(argument)
    }

    pub fn connection_names(&self) -> Vec<String> {
        self.connections.keys().cloned().collect()
    }

    pub fn diff_names(&self) -> Vec<String> {
        self.diffs.keys().cloned().collect()
    }

    /// Resolves a connection's name or URL. Its variables are expanded here, and not when the file is read, so that the
    /// variables of unused connections need not be set.
    pub fn connection(&self, name_or_url: &str) -> Result<(Connection, ConnectionSettings)> {
        if Connection::is_url(name_or_url) {
            return Ok((Connection::parse(name_or_url)?, ConnectionSettings::default()));
        }
        let Some(settings) = self.connections.get(name_or_url) else {
            let names: Vec<&String> = self.connections.keys().collect();
            let hint = match names.as_slice() {
                [] => format!(
                    "give a URL such as postgres://user@host/database, or add [connections.NAME] to {DEFAULT_PATH}"
                ),
                names => suggestion(name_or_url, names, "connections"),
            };
            return Err(Error::new(format!("there is no connection named `{name_or_url}`")).hint(hint));
        };
        let resolve = || {
            let filter = settings.filter.as_deref().map(expand).transpose()?;
            Ok((
                Connection::parse(&self.anchor_url(&expand(&settings.url)?))?,
                ConnectionSettings { filter, ..settings.clone() },
            ))
        };
        resolve().map_err(|error: Error| error.within(format!("connection `{name_or_url}`")))
    }

    /// A copy in which each `${VAR}` in a URL is replaced by `VAR`, so that work that connects to nothing does not need
    /// the variables to be set.
    pub fn offline(&self) -> Self {
        let mut file = self.clone();
        for settings in file.connections.values_mut() {
            settings.url = VARIABLE.replace_all(&settings.url, "$1").into_owned();
        }
        file
    }

    /// The path of `name` in the spec file's folder, which is the default place for the project's own files.
    pub fn beside(&self, name: &str) -> PathBuf {
        self.folder.join(name)
    }

    /// A named connection as it was written, with any relative path starting from the current folder.
    pub(super) fn written_connection(&self, name: &str) -> Option<ConnectionSettings> {
        self.connections
            .get(name)
            .map(|settings| ConnectionSettings { url: self.anchor_url(&settings.url), ..settings.clone() })
    }

    /// Removes the `where` filter of every connection.
    pub fn unfiltered(mut self) -> Self {
        for settings in self.connections.values_mut() {
            settings.filter = None;
        }
        self
    }

    /// The file as it applies to the callers of a server: without the sections for tables, and with defaults that write
    /// nothing.
    pub fn for_callers(mut self) -> Self {
        self.defaults = self.defaults.retain(|declared| !declared.has(super::Tag::Writes));
        self.tables.clear();
        self
    }

    pub fn defaults(&self) -> Result<Settings> {
        self.resolve(&self.defaults)
    }

    /// Adds to `settings` each `[tables.NAME]` section that matches any of a table's `names`.
    pub fn with_table(&self, names: &[String], mut settings: Settings) -> Result<Settings> {
        let matches_table = |pattern: &str| names.iter().any(|name| is_match(pattern, name));
        let mut sections: Vec<_> = self.tables.iter().filter(|(pattern, _)| matches_table(pattern)).collect();
        // Globs are applied first, so that a section with the table's exact name overrides them.
        sections.sort_by_key(|(pattern, _)| !pattern.contains(['*', '?', '[']));
        for (pattern, section) in sections {
            settings =
                self.resolve(section).map_err(|error| error.within(format!("[tables.{pattern}]")))?.added_to(settings);
        }
        Ok(settings)
    }

    pub fn table_patterns(&self) -> impl Iterator<Item = &String> {
        self.tables.keys()
    }

    pub fn require_diff(&self, name: &str) -> Result<&Settings> {
        self.diffs.get(name).ok_or_else(|| {
            Error::new(format!("there is no comparison named `{name}`")).hint(suggestion(
                name,
                &self.diff_names(),
                "comparisons",
            ))
        })
    }

    /// A comparison's own settings, with their gaps filled from the defaults.
    pub fn diff(&self, name: &str) -> Result<Settings> {
        Ok(self.resolve(self.require_diff(name)?)?.overriding(self.defaults()?))
    }

    /// Expands the variables in `settings`, and makes their relative paths start from the spec file's folder.
    fn resolve(&self, settings: &Settings) -> Result<Settings> {
        let mut tree = serde_json::to_value(settings).context("bad settings")?;
        expand_tree(&mut tree)?;
        let mut settings: Settings = serde_json::from_value(tree).context("bad settings")?;
        for side in [&mut settings.source, &mut settings.target].into_iter().flatten() {
            side.file = side.file.take().map(|path| self.anchor(&path));
            side.connection = side.connection.take().map(|url| self.anchor_url(&url));
            if let Some(path) = side.query.as_ref().and_then(|query| query.strip_prefix('@')) {
                side.query = Some(format!("@{}", self.anchor(path)));
            }
        }
        settings.resolve_paths_from(&self.folder);
        Ok(settings)
    }

    fn anchor(&self, path: &str) -> String {
        if path == "-" || path.contains("://") {
            path.to_string()
        } else {
            self.folder.join(path).to_string_lossy().into_owned()
        }
    }

    fn anchor_url(&self, url: &str) -> String {
        let Ok(connection) = Connection::parse(url) else { return url.to_string() };
        let Some(path) = connection.path() else { return url.to_string() };
        format!("{}{}", &url[..url.len() - path.len()], self.anchor(path))
    }
}

fn expand_tree(tree: &mut serde_json::Value) -> Result<()> {
    match tree {
        serde_json::Value::String(text) => *text = expand(text)?,
        serde_json::Value::Array(items) => items.iter_mut().try_for_each(expand_tree)?,
        serde_json::Value::Object(members) => members.values_mut().try_for_each(expand_tree)?,
        _ => {}
    }
    Ok(())
}

/// Replaces each `${VAR}` with the environment variable's value, which is percent-encoded if it is among a URL's
/// credentials. `$${` stands for a literal `${`.
pub fn expand(text: &str) -> Result<String> {
    let (mut expanded, mut copied_to) = (String::new(), 0);
    for found in VARIABLE.captures_iter(text) {
        let whole = found.get_match();
        expanded.push_str(&text[copied_to..whole.start()]);
        copied_to = whole.end();
        let Some(name) = found.get(1).map(|name| name.as_str()) else {
            expanded.push_str("${");
            continue;
        };
        let value = std::env::var(name).map_err(|_| {
            Error::new(format!("the environment variable {name} is not set"))
                .hint("export it, or write $${ for a literal ${")
        })?;
        let is_credential = Connection::is_url(&text[..whole.start()]) && text[copied_to..].contains('@');
        expanded.push_str(&if is_credential {
            utf8_percent_encode(&value, NON_ALPHANUMERIC).to_string()
        } else {
            value
        });
    }
    Ok(expanded + &text[copied_to..])
}
