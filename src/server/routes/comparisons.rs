//! The routes of saved comparisons.

use axum::extract::{Path, State};
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use axum::{Extension, Json};
use serde::Deserialize;
use serde_json::{Value, json};

use super::diffs::{find_job, queue};
use super::replies::{Body, Reply, bad_request, conflict, internal_error, not_found, run_blocking};
use super::sides::require_admitted;
use super::{Shared, require_role};
use crate::server::Server;
use crate::server::roles::{Caller, Role};
use crate::server::saved::{Comparison, Held, Schedule, Withdrawal};
use crate::server::store::{Record, now};
use crate::util::error::Error;

const MAX_NAME_CHARACTERS: usize = 200;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Definition {
    name: String,
    spec: Value,
    schedule: Option<Schedule>,
    /// For a new comparison, a run of the same spec that becomes the first in its history.
    diff: Option<String>,
    /// For an edit, the revision that was edited.
    revision: Option<u64>,
}

impl Definition {
    fn apply(self, server: &Server, comparison: &mut Comparison) -> Reply<()> {
        if !(1..=MAX_NAME_CHARACTERS).contains(&self.name.trim().chars().count()) {
            return Err(bad_request(Error::new(format!(
                "a name must have from 1 to {MAX_NAME_CHARACTERS} characters"
            ))));
        }
        require_admitted(server, &self.spec)?;
        (comparison.name, comparison.spec) = (self.name.trim().to_string(), self.spec);
        comparison.set_schedule(self.schedule).map_err(bad_request)
    }
}

pub fn find(saved: &Held, id: &str) -> Reply<Comparison> {
    saved.get(id).cloned().ok_or_else(|| not_found("saved comparison"))
}

/// A comparison as the API gives it: with its latest run, and with whether each acceptance is in force.
pub fn shown(server: &Server, comparison: &Comparison) -> Json<Value> {
    let mut shown = json!(comparison);
    shown["latest"] = json!(server.jobs.latest(&comparison.id, |_| true));
    for (index, acceptance) in comparison.acceptances.iter().enumerate() {
        shown["acceptances"][index]["in_force"] = acceptance.is_in_force().into();
    }
    Json(shown)
}

/// Saves a new comparison, and makes the job `diff` its first run.
pub fn adopt(server: &Server, saved: &mut Held, comparison: &Comparison, diff: Option<&str>) -> Reply<()> {
    saved.put(comparison).map_err(internal_error)?;
    diff.map_or(Ok(()), |id| server.jobs.update(id, |own| own.comparison = Some(comparison.id.clone())))
        .map_err(internal_error)
}

pub async fn list(State(server): Shared) -> Reply {
    run_blocking(server, |server| {
        let all: Vec<Value> = server.saved.hold().all().map(|own| shown(server, own).0).collect();
        Ok(Json(json!({ "comparisons": all })))
    })
    .await
}

pub async fn one(State(server): Shared, Path(id): Path<String>) -> Reply {
    run_blocking(server, move |server| Ok(shown(server, &find(&server.saved.hold(), &id)?))).await
}

pub async fn create(
    State(server): Shared,
    Extension(caller): Extension<Caller>,
    body: Body<Definition>,
) -> Reply<Response> {
    let mut definition = body?.0;
    run_blocking(server, move |server| {
        let (mut saved, diff) = (server.saved.hold(), definition.diff.take());
        if let Some((record, _)) = diff.as_deref().map(|id| find_job(server, id)).transpose()?
            && (record.spec != definition.spec || record.comparison.is_some_and(|id| saved.get(&id).is_some()))
        {
            return Err(conflict("that run is of another comparison"));
        }
        let mut comparison = Comparison::new(String::new(), caller.subject, Value::Null);
        definition.apply(server, &mut comparison)?;
        adopt(server, &mut saved, &comparison, diff.as_deref())?;
        Ok((StatusCode::CREATED, shown(server, &comparison)).into_response())
    })
    .await
}

/// What was accepted of one pair of sides says nothing of another, so new sides withdraw the acceptances.
pub async fn edit(
    State(server): Shared,
    Extension(caller): Extension<Caller>,
    Path(id): Path<String>,
    body: Body<Definition>,
) -> Reply {
    let definition = body?.0;
    run_blocking(server, move |server| {
        let mut saved = server.saved.hold();
        let mut comparison = find(&saved, &id)?;
        if definition.revision.is_some_and(|own| own != comparison.revision) {
            return Err(conflict(format!("{} has changed this comparison since; open it again", comparison.by)));
        }
        let has_other_sides = !comparison.has_sides_of(&definition.spec);
        for acceptance in comparison.acceptances.iter_mut().filter(|own| has_other_sides && own.is_in_force()) {
            require_role(&caller, Role::Accept, "changing the sides withdraws the accepted causes, and so")?;
            acceptance.withdrawn = Some(Withdrawal { by: caller.subject.clone(), at: now(), with_sides: true });
        }
        definition.apply(server, &mut comparison)?;
        (comparison.by, comparison.saved, comparison.revision) = (caller.subject, now(), comparison.revision + 1);
        saved.put(&comparison).map_err(internal_error)?;
        Ok(shown(server, &comparison))
    })
    .await
}

/// Its runs stay.
pub async fn remove(
    State(server): Shared,
    Extension(caller): Extension<Caller>,
    Path(id): Path<String>,
) -> Reply<StatusCode> {
    run_blocking(server, move |server| {
        let mut saved = server.saved.hold();
        let comparison = find(&saved, &id)?;
        if !comparison.acceptances.is_empty() {
            require_role(&caller, Role::Accept, "deleting the record of what was accepted")?;
        }
        saved.remove(&comparison).map(|()| StatusCode::NO_CONTENT).map_err(internal_error)
    })
    .await
}

pub async fn run(
    State(server): Shared,
    Extension(caller): Extension<Caller>,
    Path(id): Path<String>,
) -> Reply<Response> {
    run_blocking(server, move |server| {
        let comparison = find(&server.saved.hold(), &id)?;
        queue(server, Record::of_saved(&comparison, caller.subject))
    })
    .await
}

pub async fn rules(State(server): Shared, Path(id): Path<String>) -> Reply<Response> {
    run_blocking(server, move |server| {
        let text = server.rules_text(&find(&server.saved.hold(), &id)?).map_err(internal_error)?;
        Ok(([(header::CONTENT_TYPE, "application/toml")], text).into_response())
    })
    .await
}
