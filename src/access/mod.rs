//! What `serve` and `mcp` share: turning a caller's request into a spec that stays within `whydiff.toml`.

mod folders;
mod schemas;
mod written;

use std::path::Path;
use std::time::Duration;

use serde_json::{Value, json};

use crate::api;
use crate::spec::{Accepted, Connection, Rules, Settings, SideSettings, Spec, SpecFile, Tag, duration};
use crate::util::error::{Error, Result};
use crate::util::phrase::suggestion;
use crate::util::secrets::without_secrets;
use crate::util::stop::Stop;
use folders::Folders;

pub use schemas::is_of_schemas;
pub use written::written_out;

/// The names of the settings that a caller may give.
pub fn open_settings() -> Vec<&'static str> {
    Settings::DECLARATIONS.iter().filter(|declared| declared.has(Tag::Open)).map(|declared| declared.name).collect()
}

pub struct AccessPolicy {
    pub file: SpecFile,
    folders: Folders,
    defaults: Settings,
    timeout: Duration,
    /// The spec file has `[tables]`, which apply to a command but not to callers.
    has_table_sections: bool,
}

impl AccessPolicy {
    pub fn new(file: SpecFile) -> Result<Self> {
        if file.server.max_jobs == 0 {
            return Err(Error::new("[server] max_jobs must be at least 1"));
        }
        let timeout = duration(&file.server.timeout.to_string()).map_err(|error| error.within("[server] timeout"))?;
        let has_table_sections = file.table_patterns().next().is_some();
        let file = file.for_callers();
        Ok(Self { folders: Folders::new(&file)?, defaults: file.defaults()?, file, timeout, has_table_sections })
    }

    /// Checks a caller's request, and makes a spec of it. `${VAR}` is never expanded in a caller's text.
    pub fn admit(&self, request: &Value) -> Result<Spec> {
        self.admit_with_rules(request, None)
    }

    /// Like `admit`, but with a rules file of the server's own in place of the one that the defaults name.
    pub fn admit_with_rules(&self, request: &Value, rules: Option<&Path>) -> Result<Spec> {
        let mut settings = self.admit_settings(request, rules)?;
        // serde would also accept a list for a side, which the code that reads the raw request does not expect.
        if !request["source"].is_object() || !request["target"].is_object() {
            return Err(Error::new("a spec needs a source and a target, each an object"));
        }
        for (name, side) in [("source", &mut settings.source), ("target", &mut settings.target)] {
            self.admit_side(side.get_or_insert_default()).map_err(|error| error.within(name))?;
        }
        let mut spec = settings.into_spec(&self.file)?;
        self.confine(&mut spec);
        Ok(spec)
    }

    /// The entries of the rules file that the defaults name.
    pub fn default_rules(&self) -> Result<Vec<Accepted>> {
        Ok(Rules::read(self.defaults.accept.as_deref())?.entries)
    }

    fn confine(&self, spec: &mut Spec) {
        spec.limits.timeout = Some(spec.limits.timeout.map_or(self.timeout, |own| own.min(self.timeout)));
        spec.limits.is_confined = true;
    }

    /// Checks all of a request but its sides, and lays it over the defaults.
    fn admit_settings(&self, request: &Value, rules: Option<&Path>) -> Result<Settings> {
        let names = request.as_object().ok_or_else(|| Error::new("a spec must be a JSON object"))?.keys();
        if let Some(name) = names.into_iter().find(|name| !open_settings().contains(&name.as_str())) {
            return Err(Error::new(format!("`{name}` is not a setting that callers may give")).hint(suggestion(
                name,
                &open_settings(),
                "settings",
            )));
        }
        let mut settings: Settings = serde_json::from_value(request.clone()).map_err(Error::new)?;
        refuse_semicolons(&settings)?;
        settings.accept = rules.map(Path::to_path_buf);
        // A caller cannot loosen these restrictions if the defaults set them.
        settings.no_values = self.defaults.no_values.filter(|hides| *hides).or(settings.no_values);
        settings.max_bytes = self.defaults.max_bytes.clone().or(settings.max_bytes);
        Ok(settings.overriding(self.defaults.clone()))
    }

    fn admit_side(&self, side: &mut SideSettings) -> Result<()> {
        if let Some(name) = &side.connection {
            self.require_connection(name)?;
        }
        if side.columns.is_some() || side.query.as_ref().is_some_and(|query| query.starts_with('@')) {
            return Err(Error::new("a caller may neither declare columns nor read a query from a file"));
        }
        side.file = side.file.as_deref().map(|path| self.folders.admit(path)).transpose()?;
        Ok(())
    }

    /// Fails unless the spec file names this connection.
    /// The error does not repeat `name`, which may be a URL with a password.
    fn require_connection(&self, name: &str) -> Result<()> {
        let names = self.file.connection_names();
        if names.iter().any(|own| own == name) && !Connection::is_url(name) {
            return Ok(());
        }
        let error = Error::new("the connection must be one that the server's whydiff.toml names");
        Err(error.hint(suggestion(name, &names, "connections")))
    }

    /// Lists what a caller may compare: the connections with their engines, and the files.
    pub fn connections_and_files(&self) -> Value {
        let offline = self.file.offline();
        let connection = |name: String| json!({ "engine": offline.connection(&name).ok().map(|(connection, _)| connection.driver.name()), "name": name });
        json!({ "connections": self.file.connection_names().into_iter().map(connection).collect::<Vec<_>>(), "files": self.folders.files() })
    }

    /// The names of the settings that the defaults give, of those that a caller may give otherwise.
    pub fn settings_with_defaults(&self) -> Vec<&'static str> {
        let defaults = json!(self.defaults);
        open_settings().into_iter().filter(|name| !defaults[name].is_null()).collect()
    }

    /// The connections that a request names, of those that there are.
    pub fn connections_of(&self, request: &Value) -> Vec<String> {
        let is_named = |name: &String| ["source", "target"].iter().any(|side| request[side]["connection"] == *name);
        self.file.connection_names().into_iter().filter(is_named).collect()
    }

    pub fn tables(&self, connection: &str, schema: Option<&str>, stop: &Stop) -> Result<Vec<String>> {
        self.require_connection(connection)?;
        let listed =
            api::list_tables(&self.file.connection(connection)?.0, schema, &stop.with_timeout(Some(self.timeout)))?;
        Ok(listed.into_iter().map(|table| table.table).collect())
    }
}

/// Refuses SQL with a semicolon in it.
/// However an engine parses quotes and comments, it cannot find a second statement without a semicolon.
fn refuse_semicolons(settings: &Settings) -> Result<()> {
    let queries = [&settings.source, &settings.target].into_iter().flatten().filter_map(|side| side.query.as_deref());
    let filters = [&settings.filter, &settings.source_where, &settings.target_where].into_iter().flatten();
    let expressions = [&settings.source_expr, &settings.target_expr].into_iter().flatten().flat_map(|all| all.values());
    let mut all =
        queries.map(|sql| sql.trim_end().trim_end_matches(';')).chain(filters.chain(expressions).map(String::as_str));
    if all.any(|sql| sql.contains(';')) {
        return Err(Error::new("SQL from a caller may hold no semicolon, even in quotes")
            .hint("write one as chr(59) or char(59)"));
    }
    Ok(())
}

/// Interrupts a call's work when the call ends, however it ends.
#[derive(Default)]
pub struct StopOnDrop(pub Stop);

impl Drop for StopOnDrop {
    fn drop(&mut self) {
        self.0.interrupt();
    }
}

/// The text of an error with its secrets removed, so that a caller may be shown it.
pub fn public_message(error: &Error) -> String {
    without_secrets(&error.to_string())
}
