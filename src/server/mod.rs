//! `whydiff serve`: the REST API and its web app.

mod history;
mod jobs;
mod lookups;
mod pages;
mod roles;
mod routes;
mod rows;
mod saved;
mod store;
mod timers;
mod tokens;
mod webhook;
mod worker;

use std::sync::Arc;

use tokio::sync::Semaphore;

use crate::access::AccessPolicy;
use crate::spec::SpecFile;
use crate::util::error::{Context, Result};
use crate::util::stop::Stop;
use crate::util::waiting::{runtime, unless_stopped};
use jobs::Jobs;
use lookups::Lookups;
use saved::Saved;
use store::Store;
use timers::Retention;
use tokens::Verifier;
use webhook::Webhook;

pub use roles::Role;
pub use tokens::mint;

/// How many streams of progress events may be open at once.
const MAX_WATCHERS: usize = 256;

struct Server {
    access: AccessPolicy,
    verifier: Verifier,
    jobs: Jobs,
    saved: Saved,
    retention: Retention,
    webhook: Option<Webhook>,
    lookups: Lookups,
    watchers: Arc<Semaphore>,
    stop: Stop,
}

/// Runs until `stop` is interrupted. Once the server is listening, `announce` is given its address and any warning.
pub fn serve(file: SpecFile, address: &str, stop: &Stop, announce: impl Fn(&str) + Sync) -> Result<()> {
    let (limits, state) = (file.server.clone(), file.beside("").join(&file.server.state));
    let server = Arc::new(Server {
        verifier: Verifier::new(&file, stop)?,
        retention: Retention::of(&file)?,
        webhook: Webhook::of(&file)?,
        jobs: Jobs::resume(Store::open(&state)?, limits.max_queued + limits.max_jobs)?,
        saved: Saved::open(state.join("comparisons"))?,
        access: AccessPolicy::new(file)?,
        lookups: Lookups::new(2 * limits.max_jobs),
        watchers: Arc::new(Semaphore::new(MAX_WATCHERS)),
        stop: stop.clone(),
    });
    let runtime = runtime()?;
    let listener =
        runtime.block_on(tokio::net::TcpListener::bind(address)).context(format!("cannot listen on {address}"))?;
    let local = listener.local_addr().context("cannot listen")?;
    announce(&format!("Listening on http://{local}"));
    if !local.ip().is_loopback() {
        announce("warning: other machines can connect, and there is no TLS; put a proxy with TLS in front");
    }
    let result = std::thread::scope(|scope| {
        for _ in 0..limits.max_jobs {
            scope.spawn(|| server.work());
        }
        scope.spawn(|| server.keep_time(&announce));
        let serving = async { axum::serve(listener, routes::router(&server)).await.context("the server failed") };
        let result = runtime.block_on(unless_stopped(stop, serving));
        server.jobs.close();
        result
    });
    if stop.is_interrupted() { Ok(()) } else { result }
}
