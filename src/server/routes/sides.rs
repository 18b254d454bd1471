//! The routes that help to put a comparison together.

use axum::Json;
use axum::extract::{Path, State};
use serde::Deserialize;
use serde_json::{Value, json};

use super::Shared;
use super::replies::{Body, Parameters, Reply, bad_request, look_up, run_blocking};
use crate::access::{is_of_schemas, written_out};
use crate::api;
use crate::server::Server;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Place {
    schema: Option<String>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Named {
    name: Option<String>,
    spec: Value,
    /// The id of a saved comparison, whose acceptances are to apply.
    comparison: Option<String>,
}

/// Refuses a spec that callers may not run. It asks no database.
pub fn require_admitted(server: &Server, spec: &Value) -> Reply<()> {
    let access = &server.access;
    if is_of_schemas(spec) { access.admit_schemas(spec, None).map(drop) } else { access.admit(spec).map(drop) }
        .map_err(bad_request)
}

pub async fn connections(State(server): Shared) -> Reply {
    run_blocking(server, |server| {
        let mut offers = server.access.connections_and_files();
        offers["defaults"] = server.access.settings_with_defaults().into();
        Ok(Json(offers))
    })
    .await
}

pub async fn tables(State(server): Shared, Path(name): Path<String>, place: Parameters<Place>) -> Reply {
    let (schema, connections) =
        (place?.0.schema, server.access.connections_of(&json!({ "source": { "connection": name } })));
    look_up(server, connections, move |server, stop| {
        Ok(json!({ "tables": server.access.tables(&name, schema.as_deref(), stop)? }))
    })
    .await
}

pub async fn outline(State(server): Shared, request: Body<Value>) -> Reply {
    let request = request?.0;
    let connections = server.access.connections_of(&request);
    look_up(server, connections, move |server, stop| Ok(json!(api::outline(&server.access.admit(&request)?, stop)?)))
        .await
}

pub async fn written(State(server): Shared, request: Body<Named>) -> Reply {
    let Named { name, spec, comparison } = request?.0;
    run_blocking(server, move |server| {
        require_admitted(server, &spec)?;
        let saved = comparison.and_then(|id| server.saved.find(&id));
        let has_rules = saved.is_some_and(|own| own.has_rules_for(&spec));
        let written = written_out(&server.access, name.as_deref().unwrap_or("comparison"), &spec, has_rules);
        Ok(Json(json!(written.map_err(bad_request)?)))
    })
    .await
}
