//! The driver for ClickHouse's HTTP interface. https://clickhouse.com/docs/interfaces/http

use reqwest::{RequestBuilder, Response};
use url::Url;
use uuid::Uuid;

use super::cells::{JsonRow, emit_row};
use crate::engine::address::{Address, variable};
use crate::engine::{Access, Each, Engine, GRANT_HINT, PASSWORD_HINT, Row, TIMEOUT_HINT};
use crate::spec::Connection;
use crate::util::error::{Error, Kind, Result};
use crate::util::http::{Http, Reply, failure};
use crate::util::phrase::shortened;
use crate::util::stop::Stop;
use crate::util::waiting::cleanup_stop;

/// The settings for how results are sent. The server buffers them, so an error comes as a status and not among rows.
const PROTOCOL: [(&str, &str); 8] = [
    // A profile may turn these on, and a long statement then sends more headers than the client accepts.
    ("send_progress_in_http_headers", "0"),
    ("default_format", "JSONCompactEachRow"),
    ("wait_end_of_query", "1"),
    ("http_write_exception_in_output_format", "0"),
    ("output_format_json_quote_denormals", "1"),
    ("output_format_json_validate_utf8", "0"),
    ("enable_http_compression", "1"),
    ("cancel_http_readonly_queries_on_client_close", "1"),
];

pub struct Clickhouse {
    http: Http,
    root: Url,
    credentials: (String, Option<String>),
    settings: Vec<(String, String)>,
}

pub fn connect(connection: &Connection, access: Access) -> Result<Clickhouse> {
    let address = Address::new(connection, &["secure", "ca", "query_tag"])?;
    let has_tls =
        address.flag("secure")?.unwrap_or(matches!(address.port(), Some(443 | 8443)) || address.get("ca").is_some());
    let root = address.origin(has_tls, [8123, 8443])?;
    let mut settings: Vec<(String, String)> = PROTOCOL.map(|(name, value)| (name.into(), value.into())).into();
    settings.push(("log_comment".into(), address.tag()));
    settings.extend(address.part(0).map(|database| ("database".into(), database)));
    if access == Access::Read {
        settings.push(("readonly".into(), "2".into()));
        settings.push(("cancel_http_readonly_queries_on_client_close".into(), "1".into()));
    }
    let user = address.user().or_else(|| variable("CLICKHOUSE_USER")).unwrap_or("default".into());
    let credentials = (user, address.password().or_else(|| variable("CLICKHOUSE_PASSWORD")));
    let http = Http::new(&root, address.connect_timeout, address.get("ca").as_deref())?;
    Ok(Clickhouse { http, root, credentials, settings })
}

impl Clickhouse {
    fn request(&self, sql: String) -> RequestBuilder {
        let (user, password) = &self.credentials;
        self.http.client.post(self.root.clone()).basic_auth(user, password.as_ref()).query(&self.settings).body(sql)
    }

    /// A statement is sent only once, since the server would not recognize a repeat.
    fn run(&self, sql: &str, id: &str, stop: &Stop, each: Each) -> Result<()> {
        let response = self.http.open(self.request(sql.to_string()).query(&[("query_id", id)]), stop)?;
        if response.status().is_success() && !response.headers().contains_key("X-ClickHouse-Exception-Code") {
            self.http.wait(stop, read_lines(response, each))
        } else {
            Err(refusal(&self.http.read(response, stop)?))
        }
    }
}

async fn read_lines(mut response: Response, each: Each<'_>) -> Result<()> {
    let mut pending = Vec::new();
    while let Some(chunk) = response.chunk().await.map_err(failure)? {
        pending.extend_from_slice(&chunk);
        let Some(last) = memchr::memrchr(b'\n', &chunk) else { continue };
        let rest = pending.split_off(pending.len() - chunk.len() + last + 1);
        for line in pending.split(|byte| *byte == b'\n').filter(|line| !line.is_empty()) {
            emit_row(&serde_json::from_slice::<JsonRow>(line).map_err(|_| not_a_row(line, &pending))?, each)?;
        }
        pending = rest;
    }
    if pending.is_empty() { Ok(()) } else { Err(not_a_row(&pending, &pending)) }
}

/// The error for a line that is not a row. A proxy or an old server may put an error message after the first rows, so
/// the text `around` the line is searched for one.
fn not_a_row(line: &[u8], around: &[u8]) -> Error {
    if line.starts_with(b"[") && std::str::from_utf8(line).is_err() {
        return Row::not_text();
    }
    let around = String::from_utf8_lossy(around);
    match around.rfind("\nCode: ").or(around.starts_with("Code: ").then_some(0)) {
        Some(start) => Error::new(shortened(around[start..].trim(), 1_000)),
        None => Error::new("the server sent something other than rows")
            .hint("check that the port is that of HTTP, usually 8123 or 8443"),
    }
}

// https://github.com/ClickHouse/ClickHouse/blob/master/src/Common/ErrorCodes.cpp
fn refusal(reply: &Reply) -> Error {
    let error = reply.refusal();
    match reply.headers.get("X-ClickHouse-Exception-Code").and_then(|code| code.to_str().ok()) {
        Some("192" | "193" | "194" | "516") => error.of_kind(Kind::Denied).hint(PASSWORD_HINT),
        Some("81") => error.hint("check the name after the URL's last slash"),
        Some("115") => error.of_kind(Kind::Denied).hint("whydiff needs ClickHouse 23.9 or later"),
        Some("164" | "452") => error
            .of_kind(Kind::Denied)
            .hint("whydiff sends settings with each statement, so the user needs readonly = 2 rather than 1"),
        Some("159") => error.hint(TIMEOUT_HINT),
        Some("497") => error.hint(GRANT_HINT),
        // There were too many queries at once, or a replica could not be reached.
        Some("202" | "209" | "210") => error.of_kind(Kind::Transient),
        _ => error,
    }
}

impl Engine for Clickhouse {
    fn dialect(&self) -> &'static str {
        "clickhouse"
    }

    fn send_with_each(&mut self, settings: &[(String, String)]) {
        self.settings.extend_from_slice(settings);
    }

    fn query(&mut self, sql: &str, stop: &Stop, each: Each) -> Result<()> {
        let id = Uuid::new_v4().to_string();
        self.run(sql, &id, stop, each).inspect_err(|error| {
            if matches!(error.kind, Kind::Stopped | Kind::Transient) {
                // A failure to cancel is ignored, since there is already an error to report.
                let _ =
                    self.http.open(self.request(format!("kill query where query_id = '{id}' async")), &cleanup_stop());
            }
        })
    }
}
