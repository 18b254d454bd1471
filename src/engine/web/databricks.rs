//! The driver for the statement execution API of Databricks SQL.
//! https://docs.databricks.com/api/workspace/statementexecution

use std::collections::BTreeMap;

use super::api::{Api, root, segment};
use super::cells::{JsonRow, emit_row, require_all};
use crate::engine::address::Address;
use crate::engine::identity::databricks::{sign_in, with_profile};
use crate::engine::{Access, Each, Engine};
use crate::spec::Connection;
use crate::util::error::{Error, Kind, Result};
use crate::util::http::Resend;
use crate::util::stop::Stop;
use crate::util::waiting::{Backoff, cleanup_stop};
use reqwest::Method;
use serde::Deserialize;
use serde_json::{Value, json};

const PARAMETERS: [&str; 12] = [
    "http_path",
    "catalog",
    "schema",
    "profile",
    "auth_type",
    "client_id",
    "client_secret",
    "redirect_uri",
    "token_endpoint",
    "endpoint",
    "ca",
    "query_tag",
];
const STATEMENTS: &str = "api/2.0/sql/statements";
const SESSIONS: &str = "api/2.0/sql/sessions";
/// Fails in ANSI mode, and otherwise wraps around.
const OVERFLOW: &str = "select cast(2147483647 as int) + cast(1 as int)";

pub struct Databricks {
    api: Api,
    /// The warehouse, and either the session or the default catalog and schema.
    place: Value,
    /// The settings for the session, until it has been opened.
    settings: Option<Value>,
    tag: String,
    /// A result was too large to come inline, so later ones are asked for as links.
    has_large_results: bool,
    /// The API cannot recognize a repeat, so a write that may have arrived is not sent again.
    resend: Resend,
}

#[derive(Deserialize)]
struct Statement {
    statement_id: String,
    status: Status,
    manifest: Option<Manifest>,
    /// The first chunk.
    result: Option<Chunk>,
}

#[derive(Deserialize)]
struct Status {
    state: String,
    #[serde(default)]
    error: Value,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Manifest {
    total_chunk_count: u64,
    total_row_count: Option<u64>,
    truncated: bool,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Chunk {
    data_array: Option<Vec<JsonRow>>,
    external_links: Vec<Link>,
}

#[derive(Deserialize)]
struct Link {
    chunk_index: u64,
    external_link: String,
    #[serde(default)]
    http_headers: BTreeMap<String, String>,
}

pub fn connect(connection: &Connection, access: Access) -> Result<Databricks> {
    let address = with_profile(Address::new(connection, &PARAMETERS)?)?;
    let root = root(&address, address.origin(true, [443, 443])?.as_str())?;
    let path = address.setting("http_path", "DATABRICKS_HTTP_PATH").unwrap_or_default();
    // Where one host serves several workspaces, the path ends in `?o=` and the workspace's id.
    let (path, query) = path.split_once('?').unwrap_or((&path, ""));
    let workspace = query.split('&').find_map(|pair| pair.strip_prefix("o="));
    let warehouse = path.rsplit_once("/warehouses/").or(path.rsplit_once("/endpoints/")).ok_or_else(|| {
        Error::new("the URL names no SQL warehouse")
            .hint("add ?http_path=/sql/1.0/warehouses/ID, from its connection details")
    })?;
    let mut place = json!({ "warehouse_id": warehouse.1 });
    for (index, field) in ["catalog", "schema"].into_iter().enumerate() {
        if let Some(name) = address.get(field).or(address.part(index)) {
            place[field] = name.into();
        }
    }
    let bearer = sign_in(&address, &root)?;
    let resend = if access == Access::Read { Resend::Freely } else { Resend::IfDeclined };
    let mut api = Api::new(&address, root, bearer)?;
    api.headers.extend(workspace.map(|id| ("x-databricks-org-id", id.to_string())));
    Ok(Databricks { api, place, settings: None, tag: address.tag(), has_large_results: false, resend })
}

impl Databricks {
    /// Opens a session as Databricks' own drivers do. A workspace that has none is safe only if it is in ANSI mode.
    fn open_session(&mut self, settings: Value, stop: &Stop) -> Result<()> {
        let mut body = self.place.clone();
        body["session_confs"] = settings;
        let reply = self.api.call((Method::POST, SESSIONS), Resend::Freely, stop, |request, _| request.json(&body))?;
        match reply.json::<Value>() {
            Ok(session) if session["session_id"].is_string() => {
                self.place = json!({ "warehouse_id": body["warehouse_id"], "session_id": session["session_id"] });
                Ok(())
            }
            Err(error) if error.kind != Kind::Final => Err(error),
            _ if self.execute(OVERFLOW, stop)?.status.state == "FAILED" => Ok(()),
            _ => Err(Error::new(
                "the warehouse opens no session, and is not in ANSI mode, so a sum could overflow unseen",
            )
            .hint("set ANSI_MODE to true in the workspace's SQL configuration parameters")),
        }
    }

    fn execute(&mut self, sql: &str, stop: &Stop) -> Result<Statement> {
        let mut body = self.place.clone();
        body["statement"] = sql.into();
        body["disposition"] = if self.has_large_results { "EXTERNAL_LINKS" } else { "INLINE" }.into();
        (body["format"], body["wait_timeout"]) = ("JSON_ARRAY".into(), "0s".into());
        body["query_tags"] = json!([{ "key": "tool", "value": self.tag }]);
        let submitted: Statement =
            self.api.call((Method::POST, STATEMENTS), self.resend, stop, |request, _| request.json(&body))?.json()?;
        let path = submitted.path();
        self.wait_for_end(submitted, &path, stop).inspect_err(|_| self.api.cancel(&format!("{path}/cancel"), &[]))
    }

    /// Asks for the result inline first, because links lead to cloud storage, which a firewall may block.
    fn result_of(&mut self, sql: &str, stop: &Stop) -> Result<Statement> {
        match self.execute(sql, stop).and_then(Statement::succeeded) {
            Err(error) if error.message().contains("disposition=INLINE") && !self.has_large_results => {
                self.has_large_results = true;
                self.execute(sql, stop)?.succeeded()
            }
            result => result,
        }
    }

    fn wait_for_end(&mut self, mut statement: Statement, path: &str, stop: &Stop) -> Result<Statement> {
        let mut backoff = Backoff::new();
        while matches!(statement.status.state.as_str(), "PENDING" | "RUNNING") {
            backoff.sleep(stop)?;
            statement = self.api.get(path, &[], stop)?.json()?;
        }
        Ok(statement)
    }

    /// Reads one chunk of a result. A link expires, so it is asked for only when it is needed.
    fn chunk(&mut self, path: &str, index: u64, stop: &Stop) -> Result<Vec<JsonRow>> {
        let chunk: Chunk = self.api.get(&format!("{path}/result/chunks/{index}"), &[], stop)?.json()?;
        if let Some(rows) = chunk.data_array {
            return Ok(rows);
        }
        let link = chunk.external_links.into_iter().find(|link| link.chunk_index == index);
        let link = link.ok_or_else(|| Error::new("the server sent no link to a part of the result"))?;
        self.api.http.get_link(&link.external_link, &link.http_headers, stop)?.json()
    }
}

impl Statement {
    fn path(&self) -> String {
        format!("{STATEMENTS}/{}", segment(&self.statement_id))
    }

    fn succeeded(self) -> Result<Self> {
        match (self.status.state.as_str(), self.status.error["message"].as_str()) {
            ("SUCCEEDED", _) => Ok(self),
            (_, Some(message)) => Err(Error::new(message)),
            (state, None) => Err(Error::new(format!("the statement ended as {state}"))),
        }
    }
}

impl Drop for Databricks {
    /// A failure is ignored, since the server ends an idle session by itself.
    fn drop(&mut self) {
        if let Some(id) = self.place["session_id"].as_str() {
            let path = format!("{SESSIONS}/{}", segment(id));
            let _ = self.api.call((Method::DELETE, &path), Resend::Never, &cleanup_stop(), |request, _| {
                request.query(&[("warehouse_id", self.place["warehouse_id"].as_str())]).json(&self.place)
            });
        }
    }
}

impl Engine for Databricks {
    fn dialect(&self) -> &'static str {
        "databricks"
    }

    fn send_with_each(&mut self, settings: &[(String, String)]) {
        self.settings = Some(settings.iter().cloned().collect());
    }

    fn query(&mut self, sql: &str, stop: &Stop, each: Each) -> Result<()> {
        if let Some(settings) = self.settings.take() {
            self.open_session(settings, stop)?;
        }
        let statement = self.result_of(sql, stop)?;
        let (path, manifest) = (statement.path(), statement.manifest.unwrap_or_default());
        let (mut first, mut received) = (statement.result.and_then(|chunk| chunk.data_array), 0);
        if manifest.truncated {
            return Err(
                Error::new("the server cut the result short").hint("compare fewer rows at once, with --unit-rows")
            );
        }
        for index in 0..manifest.total_chunk_count {
            let rows = first.take().map_or_else(|| self.chunk(&path, index, stop), Ok)?;
            received += rows.len() as u64;
            rows.iter().try_for_each(|row| emit_row(row, each))?;
        }
        require_all(received, manifest.total_row_count)
    }
}
