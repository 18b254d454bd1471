//! The API's routes, and the role that each needs. `web/openapi.json` describes them.

mod acceptances;
mod comparisons;
mod diffs;
mod replies;
mod results;
mod sides;

use std::sync::Arc;

use axum::extract::{DefaultBodyLimit, Request, State};
use axum::http::{StatusCode, header};
use axum::middleware::{self, Next};
use axum::response::Response;
use axum::routing::{delete, get, post, put};
use axum::{Extension, Json, Router};

use super::roles::{Caller, Role};
use super::{Server, pages};
use crate::util::error::Error;
use replies::{Refusal, Reply, as_status, run_blocking};

type Shared = State<Arc<Server>>;

pub fn router(server: &Arc<Server>) -> Router {
    let reading = Router::new()
        .route("/v1/connections", get(sides::connections))
        .route("/v1/written", post(sides::written))
        .route("/v1/diffs", get(diffs::list))
        .route("/v1/diffs/{id}", get(diffs::job))
        .route("/v1/diffs/{id}/events", get(diffs::events))
        .route("/v1/diffs/{id}/causes", get(results::causes))
        .route("/v1/diffs/{id}/rows", get(results::rows))
        .route("/v1/diffs/{id}/rows.csv", get(results::rows_file::<true>))
        .route("/v1/diffs/{id}/rows.jsonl", get(results::rows_file::<false>))
        .route("/v1/diffs/{id}/report.html", get(results::page))
        .route("/v1/comparisons", get(comparisons::list))
        .route("/v1/comparisons/{id}", get(comparisons::one))
        .route("/v1/comparisons/{id}/rules.toml", get(comparisons::rules));
    let running = Router::new()
        .route("/v1/connections/{name}/tables", get(sides::tables))
        .route("/v1/outlines", post(sides::outline))
        .route("/v1/diffs", post(diffs::submit))
        .route("/v1/diffs/{id}", delete(diffs::remove))
        .route("/v1/diffs/{id}/cancel", post(diffs::cancel))
        .route("/v1/diffs/{id}/repair", post(results::repair))
        .route("/v1/comparisons", post(comparisons::create))
        .route("/v1/comparisons/{id}", put(comparisons::edit).delete(comparisons::remove))
        .route("/v1/comparisons/{id}/runs", post(comparisons::run));
    let accepting = Router::new()
        .route("/v1/diffs/{id}/acceptances", post(acceptances::accept))
        .route("/v1/comparisons/{id}/acceptances/{acceptance}", delete(acceptances::withdraw));
    let with_role = |routes: Router<_>, role: Role| routes.route_layer(middleware::from_fn_with_state(role, authorize));
    Router::new()
        .route("/v1/session", get(async |Extension(caller): Extension<Caller>| Json(caller)))
        .merge(with_role(reading, Role::Read))
        .merge(with_role(running, Role::Run))
        .merge(with_role(accepting, Role::Accept))
        .route_layer(middleware::from_fn_with_state(Arc::clone(server), authenticate))
        .merge(pages::router())
        .fallback(async || Refusal(StatusCode::NOT_FOUND, "there is no such route; /openapi.json lists them".into()))
        .layer(DefaultBodyLimit::max(server.access.file.server.max_request_bytes))
        .layer(middleware::map_response(pages::with_policies))
        .with_state(Arc::clone(server))
}

async fn authenticate(State(server): Shared, mut request: Request, next: Next) -> Reply<Response> {
    let given = request.headers().get(header::AUTHORIZATION).and_then(|value| value.to_str().ok()?.split_once(' '));
    let token =
        given.filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer")).map(|(_, token)| token.trim().to_string());
    let refused = as_status(StatusCode::UNAUTHORIZED);
    let token = token.ok_or_else(|| {
        refused(Error::new("send a token as `Authorization: Bearer TOKEN`").hint("`whydiff token` prints one"))
    })?;
    let caller =
        run_blocking(server, move |server| server.verifier.verify(&token, &server.stop).map_err(refused)).await?;
    request.extensions_mut().insert(caller);
    Ok(next.run(request).await)
}

async fn authorize(
    State(role): State<Role>,
    Extension(caller): Extension<Caller>,
    request: Request,
    next: Next,
) -> Reply<Response> {
    require_role(&caller, role, "this")?;
    Ok(next.run(request).await)
}

fn require_role(caller: &Caller, role: Role, action: &str) -> Reply<()> {
    if caller.roles.contains(&role) {
        return Ok(());
    }
    Err(Refusal(
        StatusCode::FORBIDDEN,
        format!("{action} needs the role `{}`, which the token does not have", role.name()),
    ))
}
