//! The routes that start, follow, list and remove jobs.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use axum::extract::{Path, State};
use axum::http::{StatusCode, header};
use axum::response::sse::{Event, KeepAlive, Sse};
use axum::response::{IntoResponse, Response};
use axum::{Extension, Json};
use serde::Deserialize;
use serde_json::{Value, json};

use super::Shared;
use super::replies::{Body, Parameters, Reply, busy, conflict, internal_error, not_found, page_size, run_blocking};
use super::sides::require_admitted;
use crate::server::Server;
use crate::server::roles::Caller;
use crate::server::store::{Record, Status};

const WATCH_INTERVAL: Duration = Duration::from_millis(100);

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Listing {
    cursor: Option<String>,
    limit: Option<usize>,
    comparison: Option<String>,
}

pub async fn submit(
    State(server): Shared,
    Extension(caller): Extension<Caller>,
    request: Body<Value>,
) -> Reply<Response> {
    let record = Record::new(caller.subject, request?.0);
    run_blocking(server, move |server| queue(server, record)).await
}

pub fn queue(server: &Server, record: Record) -> Reply<Response> {
    require_admitted(server, &record.spec)?;
    if !server.jobs.submit(&record).map_err(internal_error)? {
        return Err(busy("comparisons are running or waiting"));
    }
    Ok((StatusCode::ACCEPTED, [(header::LOCATION, format!("/v1/diffs/{}", record.id))], Json(record)).into_response())
}

pub async fn list(State(server): Shared, listing: Parameters<Listing>) -> Reply {
    let Listing { cursor, limit, comparison } = listing?.0;
    let limit = page_size(limit)?;
    let mut records =
        server.jobs.list(cursor.as_deref(), limit + 1, |own| comparison.is_none() || own.comparison == comparison);
    let next = if records.len() > limit { Some(records[limit - 1].id.clone()) } else { None };
    records.truncate(limit);
    Ok(Json(json!({ "diffs": records, "next": next })))
}

/// Every id from a caller is looked up here before it is used in a path, so that it cannot name any other file.
pub fn find_job(server: &Server, id: &str) -> Reply<(Record, Value)> {
    server.jobs.find(id).ok_or_else(|| not_found("comparison"))
}

pub fn find_done_job(server: &Server, id: &str) -> Reply<Record> {
    let (record, _) = find_job(server, id)?;
    if record.status == Status::Done { Ok(record) } else { Err(conflict("the comparison is not done")) }
}

fn job_json((record, progress): (Record, Value)) -> Value {
    let mut job = json!(record);
    job["progress"] = progress;
    job
}

pub async fn job(State(server): Shared, Path(id): Path<String>) -> Reply {
    run_blocking(server, move |server| {
        let (record, progress) = find_job(server, &id)?;
        let is_done = record.status == Status::Done;
        let mut job = job_json((record, progress));
        if is_done {
            job["report"] = server.jobs.store.report::<Value>(&id).map_err(internal_error)?;
        }
        Ok(Json(job))
    })
    .await
}

pub async fn cancel(State(server): Shared, Path(id): Path<String>) -> Reply {
    run_blocking(server, move |server| {
        server.jobs.cancel(&id).map_err(internal_error)?;
        Ok(Json(job_json(find_job(server, &id)?)))
    })
    .await
}

pub async fn remove(State(server): Shared, Path(id): Path<String>) -> Reply<StatusCode> {
    run_blocking(server, move |server| {
        if !find_job(server, &id)?.0.status.is_over() {
            return Err(conflict("the comparison is not over; cancel it first"));
        }
        server.jobs.remove(&id).map_err(internal_error)?;
        Ok(StatusCode::NO_CONTENT)
    })
    .await
}

/// Sends an event for each change in a job's state, until the job is over.
pub async fn events(State(server): Shared, Path(id): Path<String>) -> Reply<Response> {
    find_job(&server, &id)?;
    let permit = Arc::clone(&server.watchers).try_acquire_owned().map_err(|_| busy("streams are open"))?;
    let changes =
        futures_util::stream::unfold((server, id, Value::Null, permit), async |(server, id, last, permit)| {
            loop {
                let (record, progress) = server.jobs.find(&id)?;
                let (is_over, job) = (record.status.is_over(), job_json((record, progress)));
                if job != last {
                    return Some((
                        Ok::<_, Infallible>(Event::default().data(job.to_string())),
                        (server, id, job, permit),
                    ));
                }
                if is_over {
                    return None;
                }
                tokio::time::sleep(WATCH_INTERVAL).await;
            }
        });
    // Without this header, nginx holds the events back until its buffer is full.
    Ok(([("x-accel-buffering", "no")], Sse::new(changes).keep_alive(KeepAlive::default())).into_response())
}
