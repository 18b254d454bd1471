//! The routes that give what a job found: its causes, its rows, its page and its repair.

use std::fs::File;

use axum::Json;
use axum::extract::{Path, State};
use axum::http::{StatusCode, header};
use axum::response::{Html, IntoResponse, Response};
use serde::Deserialize;
use serde_json::{Value, json};

use super::Shared;
use super::diffs::find_done_job;
use super::replies::{
    Body, Parameters, Refusal, Reply, bad_request, internal_error, look_up, not_found, page_size, run_blocking,
};
use crate::access::written_out;
use crate::api;
use crate::report::{Commands, RowSearch, html};
use crate::server::Server;
use crate::server::history::Change;
use crate::server::rows::Rows;
use crate::spec::RepairRequest;
use crate::util::error::{Context, Error};
use crate::util::phrase::{grouped, shell_word};
use crate::util::progress::Progress;

/// The most rows that a repair from the server may change, since its scripts are held in memory.
const MAX_REPAIRED_ROWS: u64 = 100_000;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct WantedRows {
    table: Option<String>,
    cause: Option<String>,
    search: Option<String>,
    cursor: Option<String>,
    limit: Option<usize>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct WantedTable {
    table: Option<String>,
}

pub async fn causes(State(server): Shared, Path(id): Path<String>) -> Reply {
    run_blocking(server, move |server| {
        let record = find_done_job(server, &id)?;
        let batch = server.jobs.store.batch(&record).map_err(internal_error)?;
        let (causes, earlier): (Vec<Value>, Vec<Value>) =
            match server.jobs.store.history(&record).map_err(internal_error)? {
                Some(tracked) => {
                    let (now, earlier): (Vec<_>, Vec<_>) =
                        tracked.iter().partition(|own| matches!(own.change, Change::New | Change::Persisting));
                    (now.iter().map(|own| json!(own)).collect(), earlier.iter().map(|own| json!(own)).collect())
                }
                None => (batch.listed_causes(record.is_single()).iter().map(|own| json!(own)).collect(), Vec::new()),
            };
        let remarks = batch.remarks(record.is_single());
        Ok(Json(json!({ "causes": causes, "earlier": earlier, "qualifier": batch.qualifier, "remarks": remarks })))
    })
    .await
}

fn open_rows(server: &Server, id: &str, wanted: &WantedRows) -> Reply<Rows> {
    let record = find_done_job(server, id)?;
    if record.rows_removed {
        return Err(Refusal(
            StatusCode::GONE,
            "this job's rows were removed because of their age; run it again".into(),
        ));
    }
    let words = wanted.search.iter().flat_map(|text| text.split_whitespace()).map(str::to_lowercase).collect();
    let (mut search, mut position) = (RowSearch { words, ..RowSearch::default() }, None);
    if wanted.cause.is_some() || !record.is_single() {
        let (batch, table) = (server.jobs.store.batch(&record).map_err(internal_error)?, wanted.table.as_deref());
        if !record.is_single() {
            position = Some(
                batch.entries().iter().position(|own| Some(&*own.name) == table).ok_or_else(|| not_found("table"))?,
            );
        }
        if let Some(id) = &wanted.cause {
            let cause =
                batch.listed_causes(record.is_single()).into_iter().find(|own| own.is(table, id) && own.rows.is_some());
            search.clusters = cause.ok_or_else(|| not_found("cause of rows"))?.clusters;
        }
    }
    let file = File::open(server.jobs.store.rows_path(id, position))
        .map_err(|_| bad_request(Error::new("this job kept no rows, since it hides values or is a profile")))?;
    Ok(Rows { file, search })
}

pub async fn rows(State(server): Shared, Path(id): Path<String>, wanted: Parameters<WantedRows>) -> Reply {
    let wanted = wanted?.0;
    run_blocking(server, move |server| {
        let rows = open_rows(server, &id, &wanted)?;
        let cursor = wanted.cursor.as_deref().unwrap_or("0").parse();
        let cursor = cursor.map_err(|_| bad_request(Error::new("that is not a cursor of these rows")))?;
        let (rows, next) = rows.page(cursor, page_size(wanted.limit)?).map_err(bad_request)?;
        Ok(Json(json!({ "rows": rows, "next": next.map(|cursor| cursor.to_string()) })))
    })
    .await
}

/// Streams the rows. A failure breaks the download off, so that a part is not taken for the whole.
pub async fn rows_file<const IS_CSV: bool>(
    State(server): Shared,
    Path(id): Path<String>,
    wanted: Parameters<WantedRows>,
) -> Reply<Response> {
    let wanted = wanted?.0;
    let rows = run_blocking(server, move |server| open_rows(server, &id, &wanted)).await?;
    let (sender, mut chunks) = tokio::sync::mpsc::channel(4);
    std::thread::spawn(move || {
        let result = rows.write(IS_CSV, |chunk| sender.blocking_send(Ok(chunk)).context("the caller left"));
        result.err().map(|error| sender.blocking_send(Err(error)))
    });
    let body = axum::body::Body::from_stream(futures_util::stream::poll_fn(move |context| chunks.poll_recv(context)));
    let kind = if IS_CSV { "text/csv; charset=utf-8" } else { "application/jsonl" };
    Ok(([(header::CONTENT_TYPE, kind), (header::CONTENT_DISPOSITION, "attachment")], body).into_response())
}

pub async fn page(State(server): Shared, Path(id): Path<String>) -> Reply<Html<String>> {
    run_blocking(server, move |server| {
        let record = find_done_job(server, &id)?;
        let mut batch = server.jobs.store.batch(&record).map_err(internal_error)?;
        // A command that needs more than itself could find other causes.
        let has_rules = server.jobs.store.rules_path(&id).is_some();
        let written = written_out(&server.access, "", &record.spec, has_rules).ok().filter(|own| own.notes.is_empty());
        let command =
            written.filter(|own| own.stands_alone && !own.command.contains(" -- ") && record.spec["tables"].is_null());
        batch.offer_commands(|name| {
            let table = if record.is_single() {
                String::new()
            } else {
                format!(" --tables {}", shell_word(&glob::Pattern::escape(name)))
            };
            Commands { compare: command.as_ref().map(|own| own.command.clone() + &table), repair: None }
        });
        html(&batch, record.is_single()).map(Html).map_err(internal_error)
    })
    .await
}

/// Compares the job's sides again, and returns the scripts of their repair. The server never runs them.
pub async fn repair(
    State(server): Shared,
    Path(id): Path<String>,
    wanted: Parameters<WantedTable>,
    request: Body<RepairRequest>,
) -> Reply {
    let (table, request, record) = (wanted?.0.table, request?.0, find_done_job(&server, &id)?);
    let connections = server.access.connections_of(&record.spec);
    look_up(server, connections, move |server, stop| {
        let repair =
            api::repair(&server.spec_of(&record, table.as_deref(), stop)?, &request, stop, &Progress::silent())?;
        if repair.report.changes() > MAX_REPAIRED_ROWS {
            return Err(Error::new(format!(
                "the server writes no repair of more than {} rows",
                grouped(MAX_REPAIRED_ROWS)
            ))
            .hint("choose fewer causes, or use `whydiff repair`"));
        }
        let [script, undo] = repair.scripts(stop)?;
        Ok(json!({ "report": repair.report, "script": script, "undo": undo }))
    })
    .await
}
