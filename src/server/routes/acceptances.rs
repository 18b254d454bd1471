//! The routes that accept a cause, and withdraw that.

use axum::Extension;
use axum::extract::{Path, State};
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use serde::Deserialize;

use super::Shared;
use super::comparisons::{adopt, find, shown};
use super::diffs::find_done_job;
use super::replies::{Body, Reply, bad_request, conflict, internal_error, not_found, run_blocking};
use crate::report::ListedCause;
use crate::server::Server;
use crate::server::roles::Caller;
use crate::server::saved::{Acceptance, Comparison, Time, Withdrawal};
use crate::server::store::{Record, new_id, now};
use crate::util::error::Error;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Request {
    cause: String,
    table: Option<String>,
    reason: String,
    expires: Option<Time>,
}

impl Request {
    fn problem(&self, caller: &Caller) -> Option<&'static str> {
        let problems = [
            (caller.subject.is_empty(), "the token has no `sub`, so nobody could be recorded as having accepted"),
            (self.reason.trim().is_empty(), "a cause is accepted only with a reason"),
            (self.expires.is_some_and(|end| end <= now()), "`expires` is in the past"),
        ];
        problems.into_iter().find_map(|(applies, words)| applies.then_some(words))
    }

    /// The rules come from the stored report, so whoever accepts writes no SQL.
    fn cause(&self, server: &Server, record: &Record) -> Reply<ListedCause> {
        let mut batch =
            server.jobs.store.batch(record).map_err(internal_error)?.listed_causes(record.is_single()).into_iter();
        let cause = batch.find(|own| own.is(self.table.as_deref(), &self.cause)).ok_or_else(|| not_found("cause"))?;
        if cause.entries.is_empty() || (record.spec["no_values"] == true && cause.rows.is_some()) {
            return Err(conflict("this cause has no rule that can be accepted"));
        }
        Ok(cause)
    }
}

/// A run that is of no saved comparison becomes the first run of a new one, which keeps the acceptance.
pub async fn accept(
    State(server): Shared,
    Extension(caller): Extension<Caller>,
    Path(id): Path<String>,
    body: Body<Request>,
) -> Reply<Response> {
    let request = body?.0;
    run_blocking(server, move |server| {
        if let Some(problem) = request.problem(&caller) {
            return Err(bad_request(Error::new(problem)));
        }
        let mut saved = server.saved.hold();
        let record = find_done_job(server, &id)?;
        let cause = request.cause(server, &record)?;
        let own = record.comparison.as_deref().and_then(|id| saved.get(id)).cloned();
        let mut comparison =
            own.unwrap_or_else(|| Comparison::new(record.full_name(), caller.subject.clone(), record.spec.clone()));
        if !comparison.has_sides_of(&record.spec) {
            return Err(conflict("the comparison has other sides than this run had; run it again"));
        }
        if comparison.in_force().any(|own| own.entries == cause.entries) {
            return Err(conflict("this cause is accepted already"));
        }
        let Request { reason, expires, .. } = request;
        let (entries, reason, by) = (cause.entries.clone(), reason.trim().to_string(), caller.subject);
        comparison.acceptances.push(Acceptance {
            id: new_id(),
            cause,
            diff: record.id,
            reason,
            by,
            at: now(),
            expires,
            withdrawn: None,
            entries,
        });
        adopt(server, &mut saved, &comparison, Some(&id))?;
        Ok((StatusCode::CREATED, shown(server, &comparison)).into_response())
    })
    .await
}

pub async fn withdraw(
    State(server): Shared,
    Extension(caller): Extension<Caller>,
    Path((id, acceptance)): Path<(String, String)>,
) -> Reply {
    run_blocking(server, move |server| {
        let mut saved = server.saved.hold();
        let mut comparison = find(&saved, &id)?;
        let own = comparison
            .acceptances
            .iter_mut()
            .find(|own| own.id == acceptance)
            .ok_or_else(|| not_found("acceptance"))?;
        own.withdrawn.get_or_insert(Withdrawal { by: caller.subject, at: now(), with_sides: false });
        saved.put(&comparison).map_err(internal_error)?;
        Ok(shown(server, &comparison))
    })
    .await
}
