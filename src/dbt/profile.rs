//! `profiles.yml`: from a dbt target to a connection's URL.

use std::path::{Path, PathBuf};

use minijinja::{Environment, ErrorKind, UndefinedBehavior};
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::Value;

use super::Request;
use super::manifest::Node;
use crate::util::error::{Context, Error, Result};
use crate::util::phrase::suggestion;

/// Reads a YAML file. The parser's own error is not shown, because it quotes nearby lines, which may hold a password.
pub fn read_yaml(path: &Path) -> Result<Value> {
    let text = std::fs::read_to_string(path).context(format!("cannot read {}", path.display()))?;
    serde_saphyr::from_str(&text).map_err(|cause| {
        let line = cause.location().map(|place| format!(" at line {}", place.line())).unwrap_or_default();
        Error::new(format!("{} is not valid YAML{line}", path.display()))
            .hint("a value with {{ in it must be in quotes")
    })
}

/// Renders a scalar as text, with the small part of Jinja that profiles use.
/// Returns `None` if the value is not a scalar.
pub fn rendered_text(value: &Value) -> Result<Option<String>> {
    let text = match value {
        Value::String(text) => text,
        Value::Number(_) | Value::Bool(_) => return Ok(Some(value.to_string())),
        _ => return Ok(None),
    };
    let mut environment = Environment::new();
    environment.set_undefined_behavior(UndefinedBehavior::Strict);
    environment.add_function("env_var", |name: String, default: Option<minijinja::Value>| {
        let unset = || {
            minijinja::Error::new(ErrorKind::InvalidOperation, format!("the environment variable {name} is not set"))
        };
        std::env::var(&name).ok().map(minijinja::Value::from).or(default).ok_or_else(unset)
    });
    for filter in ["as_number", "as_bool", "as_text", "as_native"] {
        environment.add_filter(filter, |value: minijinja::Value| value);
    }
    let rendered = environment.render_str(text, ());
    rendered.map(Some).map_err(|cause| Error::new(cause.detail().map_or(cause.kind().to_string(), str::to_string)))
}

/// The adapters in which one connection reads every database of an account.
const SPAN_DATABASES: [&str; 4] = ["bigquery", "databricks", "snowflake", "trino"];
/// The settings that say where a target builds and who pays, and not who it signs in as.
const PLACE_SETTINGS: [&str; 8] =
    ["database", "catalog", "project", "schema", "dataset", "execution_project", "maximum_bytes_billed", "warehouse"];

pub struct Profile {
    outputs: serde_json::Map<String, Value>,
    /// The name of the target that dbt built.
    built: String,
    /// The name of production's target, if `--state-target` gives one.
    production: Option<String>,
    /// The project's folder, from which dbt resolves relative paths.
    folder: PathBuf,
}

impl Profile {
    pub fn read(request: &Request, project: &Value) -> Result<Self> {
        let own = Some(request.project_dir.clone()).filter(|folder| folder.join("profiles.yml").exists());
        let folder = request.profiles_dir.clone().or(own).or_else(|| Some(std::env::home_dir()?.join(".dbt")));
        let path = folder.unwrap_or_default().join("profiles.yml");
        let profiles = read_yaml(&path).map_err(|error| error.hint("name its folder with --profiles-dir"))?;
        let name = match &request.profile {
            Some(name) => Some(name.clone()),
            None => rendered_text(&project["profile"])?,
        };
        let name =
            name.ok_or_else(|| Error::new("dbt_project.yml names no profile").hint("name one with --profile"))?;
        let Some(outputs) = profiles[&name]["outputs"].as_object() else {
            let names: Vec<&String> = profiles.as_object().into_iter().flat_map(|all| all.keys()).collect();
            return Err(Error::new(format!("{} has no profile `{name}`", path.display()))
                .hint(suggestion(&name, &names, "profiles")));
        };
        let built = match &request.target {
            Some(target) => Some(target.clone()),
            None => rendered_text(&profiles[&name]["target"])?,
        };
        let (built, production) = (built.unwrap_or("default".to_string()), request.state_target.clone());
        let profile = Self { outputs: outputs.clone(), built, production, folder: request.project_dir.clone() };
        // The URLs are made here only to report a bad target at once.
        profile.url(&profile.built, None)?;
        if let Some(production) = &profile.production {
            profile.url(production, None)?;
        }
        Ok(profile)
    }

    /// Returns the URL that reaches a model's database through the target that was built.
    pub fn built(&self, node: &Node) -> Result<String> {
        self.url(&self.built, Some(node))
    }

    /// Returns the URL that reaches a model in production, or `None` if the connection of the `built` model reaches it
    /// in another database. One connection can join the two, and bills only the target that was built.
    ///
    /// It uses the target of `--state-target` if there is one. Otherwise it uses a target in production's database,
    /// preferring the built target, which is also the fallback.
    pub fn production(&self, node: &Node, built: &Node) -> Result<Option<String>> {
        let is_in_database = |target: &&String| {
            self.output(target).is_ok_and(|output| output.database().ok().flatten() == node.database)
        };
        let found = [&self.built].into_iter().chain(self.outputs.keys()).find(is_in_database);
        let target = self.production.as_ref().or(found).unwrap_or(&self.built);
        let kind = self.output(target)?.text(&["type"])?.unwrap_or_default();
        let is_one_account = SPAN_DATABASES.contains(&kind.as_str())
            && self.production.is_none()
            && self.identity(&kind, target)? == self.identity(&kind, &self.built)?;
        match is_one_account {
            true if node.database != built.database => Ok(None),
            true => self.built(built).map(Some),
            false => self.url(target, Some(node)).map(Some),
        }
    }

    /// A URL that is the same for two targets if they sign in to one account in the same way.
    fn identity(&self, kind: &str, target: &str) -> Result<String> {
        let mut settings = self.output(target)?.0.clone();
        settings
            .as_object_mut()
            .into_iter()
            .for_each(|all| all.retain(|name, _| !PLACE_SETTINGS.contains(&name.as_str())));
        super::warehouses::url(kind, Output(&settings), Some("any"))
            .map_err(|error| error.within(format!("dbt target `{target}`")))
    }

    fn output(&self, target: &str) -> Result<Output<'_>> {
        let missing = || {
            Error::new("the profile has no such target").hint(suggestion(
                target,
                &Vec::from_iter(self.outputs.keys()),
                "targets",
            ))
        };
        self.outputs.get(target).map(Output).ok_or_else(missing)
    }

    fn url(&self, target: &str, node: Option<&Node>) -> Result<String> {
        let database = node.and_then(|node| node.database.as_deref());
        let url = |output: Output| {
            let kind = output.text(&["type"])?.unwrap_or_default();
            super::identity::require_supported(&kind, output)?;
            match kind.as_str() {
                scheme @ ("postgres" | "redshift") => output.postgres(scheme, database),
                "duckdb" => output.duckdb(database, &self.folder),
                // The target's own schema need not exist in another database.
                other if database.is_some() && output.database()?.as_deref() != database => {
                    let mut settings = output.0.clone();
                    settings["schema"] = node.and_then(|node| node.schema.clone()).into();
                    settings["dataset"] = Value::Null;
                    super::warehouses::url(other, Output(&settings), database)
                }
                other => super::warehouses::url(other, output, database),
            }
        };
        self.output(target).and_then(url).map_err(|error| error.within(format!("dbt target `{target}`")))
    }
}

pub(super) fn encoded(text: String) -> String {
    utf8_percent_encode(&text, NON_ALPHANUMERIC).to_string()
}

/// One target of a profile.
/// Each setting is rendered only when it is used, so that the environment variables of other targets need not be set.
#[derive(Clone, Copy)]
pub(super) struct Output<'a>(pub &'a Value);

impl Output<'_> {
    /// Renders the first of these settings that the target has.
    pub fn text(self, names: &[&str]) -> Result<Option<String>> {
        let Some(name) = names.iter().find(|name| !self.0[**name].is_null()) else { return Ok(None) };
        rendered_text(&self.0[*name]).map_err(|error| error.within(name))
    }

    /// The name of the target's database. For a database file, that is the file's name without its extension.
    pub fn database(self) -> Result<Option<String>> {
        let stem = |path: String| Some(Path::new(&path).file_stem()?.to_string_lossy().into_owned());
        Ok(self.text(&["dbname", "database", "catalog", "project", "alias"])?.or(self.text(&["path"])?.and_then(stem)))
    }

    fn postgres(self, scheme: &str, database: Option<&str>) -> Result<String> {
        let mut parameters = Vec::new();
        for name in ["sslmode", "sslrootcert", "sslcert", "sslkey", "connect_timeout"] {
            if let Some(value) = self.text(&[name])? {
                parameters.push(format!("{name}={}", encoded(value)));
            }
        }
        if scheme == "redshift" {
            let of_iam = super::identity::redshift_parameters(self)?;
            parameters.extend(of_iam.into_iter().map(|(name, value)| format!("{name}={}", encoded(value))));
        }
        if let Some(role) = self.text(&["role"])? {
            parameters.push(format!("options={}", encoded(format!("-c role={}", role.replace(' ', r"\ ")))));
        }
        let password =
            self.text(&["password", "pass"])?.filter(|text| !text.is_empty()).map(|text| format!(":{}", encoded(text)));
        let host = match self.text(&["host"])?.ok_or_else(|| Error::new("it has no host"))? {
            folder if folder.starts_with('/') => encoded(folder),
            address if address.contains(':') => format!("[{address}]"),
            name => name,
        };
        Ok(format!(
            "{scheme}://{}{}@{host}:{}/{}{}{}",
            encoded(self.text(&["user"])?.unwrap_or_default()),
            password.unwrap_or_default(),
            self.text(&["port"])?.unwrap_or(if scheme == "redshift" { "5439" } else { "5432" }.to_string()),
            encoded(database.map(str::to_string).or(self.database()?).unwrap_or_default()).replace("%5F", "_"),
            if parameters.is_empty() { "" } else { "?" },
            parameters.join("&")
        ))
    }

    fn duckdb(self, database: Option<&str>, folder: &Path) -> Result<String> {
        for file in [self].into_iter().chain(self.0["attach"].as_array().into_iter().flatten().map(Output)) {
            if database.is_none() || file.database()?.as_deref() == database {
                let path = file.text(&["path"])?.filter(|path| path != ":memory:" && !path.starts_with("md:"));
                let path = path.ok_or_else(|| Error::new("its database is not a file, so whydiff cannot open it"))?;
                return Ok(format!("duckdb://{}", folder.join(path).display()));
            }
        }
        Err(Error::new(format!("it does not reach the database `{}`", database.unwrap_or_default()))
            .hint("add a target with that file to the profile"))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn profile(dev: Value, prod: Value) -> Profile {
        let outputs = [("dev".to_string(), dev), ("prod".to_string(), prod)].into_iter().collect();
        Profile { outputs, built: "dev".into(), production: None, folder: PathBuf::new() }
    }

    fn node(database: &str, schema: &str) -> Node {
        serde_json::from_value(json!({ "database": database, "schema": schema })).unwrap()
    }

    #[test]
    fn one_account_is_reached_through_the_built_target_and_bills_only_that() {
        let target = |project: &str, key: &str| json!({ "type": "bigquery", "method": "service-account", "keyfile": key, "project": project, "dataset": format!("{project}_own") });
        let production = |prod: Value| {
            profile(target("dev", "k"), prod).production(&node("prod", "marts"), &node("dev", "me")).unwrap()
        };
        assert_eq!(production(target("prod", "k")), None);
        assert_eq!(production(target("elsewhere", "other")), None);
        assert_eq!(
            production(target("prod", "other")).unwrap(),
            "bigquery://prod/prod_own?credentials=other&billing_project=prod"
        );
    }

    #[test]
    fn another_database_gets_the_models_schema() {
        let target = json!({ "type": "databricks", "host": "h", "token": "t", "catalog": "dev", "schema": "me" });
        let profile = profile(target, Value::Null);
        assert_eq!(profile.built(&node("dev", "me_marts")).unwrap(), "databricks://:t@h/dev/me");
        assert_eq!(profile.built(&node("finance", "marts")).unwrap(), "databricks://:t@h/finance/marts");
    }

    #[test]
    fn redshift_signs_in_with_iam_as_dbt_does() {
        let target = json!({ "type": "redshift", "method": "iam", "host": "h", "user": "me", "iam_profile": "p", "db_groups": ["a", "b"] });
        let url = profile(target, Value::Null).built(&node("shop", "a")).unwrap();
        assert_eq!(url, "redshift://me@h:5439/shop?auth=iam&profile=p&db_groups=a%2Cb");
    }
}
