//! What the routes share: refusals, pages, and running work off the thread that serves requests.

use std::sync::Arc;

use axum::Json;
use axum::extract::rejection::{JsonRejection, QueryRejection};
use axum::http::{HeaderValue, StatusCode, header};
use axum::response::{IntoResponse, Response};
use serde_json::{Value, json};

use crate::access::{StopOnDrop, public_message};
use crate::server::Server;
use crate::util::error::{Error, Result};
use crate::util::phrase::listed;
use crate::util::stop::Stop;

const MAX_PAGE: usize = 1_000;

pub type Reply<T = Json<Value>> = Result<T, Refusal>;
pub type Body<T> = Result<Json<T>, JsonRejection>;
pub type Parameters<T> = Result<axum::extract::Query<T>, QueryRejection>;

pub struct Refusal(pub StatusCode, pub String);

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        let mut response = (self.0, Json(json!({ "error": self.1 }))).into_response();
        response.headers_mut().extend(match self.0 {
            StatusCode::UNAUTHORIZED => Some((header::WWW_AUTHENTICATE, HeaderValue::from_static("Bearer"))),
            StatusCode::TOO_MANY_REQUESTS => Some((header::RETRY_AFTER, HeaderValue::from_static("5"))),
            _ => None,
        });
        response
    }
}

impl From<JsonRejection> for Refusal {
    fn from(rejection: JsonRejection) -> Self {
        Self(rejection.status(), rejection.body_text())
    }
}

impl From<QueryRejection> for Refusal {
    fn from(rejection: QueryRejection) -> Self {
        Self(rejection.status(), rejection.body_text())
    }
}

pub fn as_status(status: StatusCode) -> impl Fn(Error) -> Refusal {
    move |error| Refusal(status, public_message(&error))
}

pub fn bad_request(error: Error) -> Refusal {
    as_status(StatusCode::BAD_REQUEST)(error)
}

pub fn internal_error(error: Error) -> Refusal {
    as_status(StatusCode::INTERNAL_SERVER_ERROR)(error)
}

pub fn not_found(what: &str) -> Refusal {
    Refusal(StatusCode::NOT_FOUND, format!("there is no such {what}"))
}

pub fn conflict(words: impl Into<String>) -> Refusal {
    Refusal(StatusCode::CONFLICT, words.into())
}

pub fn busy(what: &str) -> Refusal {
    Refusal(StatusCode::TOO_MANY_REQUESTS, format!("too many {what}; try again shortly"))
}

pub fn page_size(limit: Option<usize>) -> Reply<usize> {
    let limit = Some(limit.unwrap_or(100)).filter(|limit| (1..=MAX_PAGE).contains(limit));
    limit.ok_or_else(|| bad_request(Error::new(format!("limit must be from 1 to {MAX_PAGE}"))))
}

/// Runs `work` on another thread, because files and databases would block the thread that serves requests.
pub async fn run_blocking<T: Send + 'static>(
    server: Arc<Server>,
    work: impl FnOnce(&Server) -> Reply<T> + Send + 'static,
) -> Reply<T> {
    tokio::task::spawn_blocking(move || work(&server))
        .await
        .map_err(|_| internal_error(Error::new("internal error")))?
}

/// Runs work that asks these connections. It counts until it ends, and is interrupted if the caller disconnects.
pub async fn look_up(
    server: Arc<Server>,
    connections: Vec<String>,
    work: impl FnOnce(&Server, &Stop) -> Result<Value> + Send + 'static,
) -> Reply {
    let place = if connections.is_empty() { "files".into() } else { listed(&connections) };
    let permits = server.lookups.admit(connections).ok_or_else(|| busy(&format!("lookups are running on {place}")))?;
    let stop_on_drop = StopOnDrop::default();
    let stop = stop_on_drop.0.clone();
    run_blocking(server, move |server| {
        let _permits = permits;
        work(server, &stop).map(Json).map_err(bad_request)
    })
    .await
}
