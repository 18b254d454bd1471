//! Reading dbt's `manifest.json` and `run_results.json`. Most fields may be missing, and unknown ones are ignored.

use std::collections::{BTreeMap, HashMap};
use std::path::Path;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Deserializer};
use serde_json::Value;

use crate::util::error::{Context, Result};
use crate::util::names::table_name;

#[derive(Deserialize)]
pub struct Manifest {
    nodes: BTreeMap<String, Node>,
    #[serde(default)]
    metadata: Value,
    #[serde(default, deserialize_with = "or_default")]
    pub sources: BTreeMap<String, Node>,
    #[serde(default, deserialize_with = "or_default")]
    pub macros: HashMap<String, Node>,
}

/// A model, seed, snapshot, test, source or macro.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Node {
    pub unique_id: String,
    pub resource_type: String,
    pub name: String,
    pub package_name: Option<String>,
    version: Value,
    pub database: Option<String>,
    pub schema: Option<String>,
    alias: Option<String>,
    pub identifier: Option<String>,
    pub original_file_path: Option<String>,
    #[serde(deserialize_with = "or_default")]
    pub tags: Vec<String>,
    pub checksum: Value,
    pub config: Value,
    pub unrendered_config: Value,
    meta: Value,
    pub constraints: Value,
    pub columns: Value,
    #[serde(deserialize_with = "or_default")]
    pub depends_on: Dependencies,
    pub macro_sql: Option<String>,
    pub raw_code: Option<String>,
    pub compiled_code: Option<String>,
    pub attached_node: Option<String>,
    pub column_name: Option<String>,
    pub test_metadata: Value,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Dependencies {
    #[serde(deserialize_with = "or_default")]
    pub nodes: Vec<String>,
    #[serde(deserialize_with = "or_default")]
    pub macros: Vec<String>,
}

fn or_default<'de, D: Deserializer<'de>, T: Deserialize<'de> + Default>(deserializer: D) -> Result<T, D::Error> {
    Ok(Option::deserialize(deserializer)?.unwrap_or_default())
}

fn read_json<T: DeserializeOwned>(path: &Path) -> Result<T> {
    let place = format!("cannot read {}", path.display());
    serde_json::from_slice(&std::fs::read(path).context(&place)?).context(&place)
}

impl Manifest {
    pub fn read(path: &Path) -> Result<Self> {
        let mut manifest: Self = read_json(path)?;
        for (id, node) in manifest.nodes.iter_mut().chain(&mut manifest.sources) {
            node.unique_id.clone_from(id);
        }
        manifest.nodes.retain(|_, node| node.config["enabled"] != false);
        Ok(manifest)
    }

    pub fn node(&self, id: &str) -> Option<&Node> {
        self.nodes.get(id)
    }

    /// Everything that dbt builds: models, seeds and snapshots.
    pub fn models(&self) -> impl Iterator<Item = &Node> {
        self.nodes.values().filter(|node| ["model", "seed", "snapshot"].contains(&node.resource_type.as_str()))
    }

    pub fn tests(&self) -> impl Iterator<Item = &Node> {
        self.nodes.values().filter(|node| node.resource_type == "test")
    }

    /// A model's name, with its version if it has one, and with its package if another package uses the same name.
    pub fn label(&self, node: &Node) -> String {
        let is_shared = self.models().any(|other| other.name == node.name && other.package_name != node.package_name);
        let package = match &node.package_name {
            Some(name) if is_shared => format!("{name}."),
            _ => String::new(),
        };
        match &node.version {
            Value::Null => format!("{package}{}", node.name),
            version => format!("{package}{}.v{}", node.name, version.to_string().trim_matches('"')),
        }
    }
}

impl Node {
    pub fn is_ephemeral(&self) -> bool {
        self.config["materialized"] == "ephemeral"
    }

    pub fn relation(&self) -> String {
        table_name(self.schema.as_deref(), self.alias.as_ref().unwrap_or(&self.name))
    }

    /// The name of the node's table with its database, for a connection to another database.
    pub fn full_relation(&self) -> String {
        let database = self.database.as_deref().map(|database| table_name(None, database) + ".");
        database.unwrap_or_default() + &self.relation()
    }

    /// The node's `meta.whydiff`, which newer versions of dbt keep under `config`. A boolean is short for `enabled`.
    pub fn own_settings(&self) -> Value {
        let configured = &self.config["meta"]["whydiff"];
        let own = if configured.is_null() { &self.meta["whydiff"] } else { configured };
        if own.is_boolean() { serde_json::json!({ "enabled": own }) } else { own.clone() }
    }
}

/// What dbt's last command did. A project that has only been parsed has no results.
pub struct RunResults {
    /// Each node's status, by the node's id.
    pub statuses: HashMap<String, String>,
    command: Option<String>,
    invocation: Value,
}

impl RunResults {
    pub fn read(path: &Path) -> Result<Self> {
        let results: Value = if path.exists() { read_json(path)? } else { Value::Null };
        let status =
            |result: &Value| Some((result["unique_id"].as_str()?.to_string(), result["status"].as_str()?.to_string()));
        Ok(Self {
            statuses: results["results"].as_array().into_iter().flatten().filter_map(status).collect(),
            command: results["args"]["which"].as_str().map(String::from),
            invocation: results["metadata"]["invocation_id"].clone(),
        })
    }

    /// Whether the last command built tables.
    /// `dbt compile` and `dbt docs generate` report success too, but build nothing.
    pub fn is_of_a_build(&self) -> bool {
        let builds = |command: &str| ["run", "build", "seed", "snapshot", "retry"].contains(&command);
        self.command.as_deref().map_or(!self.statuses.is_empty(), builds)
    }

    /// Whether the command that wrote the manifest also built this node.
    pub fn has_built(&self, manifest: &Manifest, node: &Node) -> bool {
        self.is_of_a_build()
            && self.invocation == manifest.metadata["invocation_id"]
            && self.statuses.get(&node.unique_id).is_some_and(|status| status == "success")
    }
}
