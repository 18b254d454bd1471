//! A caller's request to compare two whole schemas or folders.

use std::collections::BTreeMap;
use std::path::Path;

use serde::Deserialize;
use serde_json::Value;

use super::AccessPolicy;
use crate::api::{self, SchemasRequest, Task};
use crate::spec::Settings;
use crate::util::error::{Context, Error, Result};
use crate::util::stop::Stop;

#[derive(Deserialize)]
#[serde(untagged, deny_unknown_fields, expecting = "each side to have a connection and a schema, or a folder")]
pub(super) enum Place {
    Schema { connection: String, schema: String },
    Folder { folder: String },
}

#[derive(Deserialize)]
pub(super) struct Request {
    pub source: Place,
    pub target: Place,
    #[serde(default)]
    pub tables: Vec<String>,
    #[serde(default)]
    pub skip: Vec<String>,
    /// The settings for every table.
    #[serde(flatten)]
    pub settings: Value,
}

/// A request that has been checked, but whose tables have not been listed yet.
pub struct Schemas {
    sides: Vec<String>,
    tables: Vec<String>,
    skip: Vec<String>,
    pub settings: Settings,
}

pub fn is_of_schemas(request: &Value) -> bool {
    ["source", "target"].iter().any(|side| !request[side]["schema"].is_null() || !request[side]["folder"].is_null())
}

impl Request {
    pub fn read(request: &Value) -> Result<Self> {
        Self::deserialize(request).context("a comparison of schemas is malformed")
    }
}

impl AccessPolicy {
    pub fn admit_schemas(&self, request: &Value, rules: Option<&Path>) -> Result<Schemas> {
        let Request { source, target, tables, skip, settings } = Request::read(request)?;
        if tables.iter().chain(&skip).any(|name| name.contains(',')) {
            return Err(Error::new("a name in `tables` or `skip` may hold no comma").hint("write `?` in its place"));
        }
        let arguments = |place: Place| match place {
            Place::Schema { connection, schema } => {
                self.require_connection(&connection).map(|()| vec![connection, schema])
            }
            Place::Folder { folder } => Ok(vec![self.folders.admit_folder(&folder)?]),
        };
        let sides = [
            arguments(source).map_err(|error| error.within("source"))?,
            arguments(target).map_err(|error| error.within("target"))?,
        ];
        Ok(Schemas { sides: sides.concat(), tables, skip, settings: self.admit_settings(&settings, rules)? })
    }

    /// Lists and pairs the tables.
    pub fn tasks(&self, Schemas { sides, tables, skip, settings }: &Schemas, stop: &Stop) -> Result<Vec<Task>> {
        let request =
            SchemasRequest { sides, tables, skip, map: &BTreeMap::new(), overrides: &|_| Ok(settings.clone()) };
        let mut tasks = api::schema_tasks(&request, &self.file, &stop.with_timeout(Some(self.timeout)))?;
        tasks.iter_mut().filter_map(Task::spec_mut).for_each(|spec| self.confine(spec));
        Ok(tasks)
    }
}
