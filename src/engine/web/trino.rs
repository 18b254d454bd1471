//! The driver for Trino's client protocol. https://trino.io/docs/current/develop/client-protocol.html

use reqwest::{Method, RequestBuilder};
use serde::Deserialize;
use url::Url;

use super::cells::{JsonRow, emit_row};
use crate::engine::address::{Address, variable};
use crate::engine::{Described, Each, Engine, GRANT_HINT, TIMEOUT_HINT};
use crate::spec::Connection;
use crate::util::error::{Context, Error, Kind, Result};
use crate::util::http::{Http, Resend, is_loopback, under};
use crate::util::stop::Stop;
use crate::util::waiting::cleanup_stop;

pub struct Trino {
    http: Http,
    root: Url,
    headers: Vec<(&'static str, String)>,
    user: String,
    password: Option<String>,
    token: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Page {
    /// This field is unused but required, so that unrelated JSON is not taken for an empty result.
    #[serde(rename = "id")]
    _id: String,
    next_uri: Option<String>,
    columns: Option<Vec<Column>>,
    data: Option<Vec<JsonRow>>,
    error: Option<Failure>,
}

#[derive(Deserialize)]
struct Column {
    name: String,
    #[serde(rename = "type")]
    type_name: String,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
struct Failure {
    message: String,
    error_name: String,
}

pub fn connect(connection: &Connection) -> Result<Trino> {
    let address = Address::new(connection, &["ssl", "ca", "access_token", "query_tag"])?;
    let (password, token) = (address.password().or_else(|| variable("TRINO_PASSWORD")), address.get("access_token"));
    let has_secret = password.is_some() || token.is_some();
    let has_tls = address
        .flag("ssl")?
        .unwrap_or(has_secret || matches!(address.port(), Some(443 | 8443)) || address.get("ca").is_some());
    let root = address.origin(has_tls, [8080, 443])?;
    if has_secret && !has_tls && !is_loopback(&root) {
        return Err(Error::new("a password or token needs TLS").hint("drop ssl=false"));
    }
    let named = address.user().or_else(|| variable("TRINO_USER"));
    let user = named.clone().unwrap_or("whydiff".into());
    let mut headers = vec![
        ("X-Trino-Source", "whydiff".into()),
        ("X-Trino-Client-Tags", address.tag()),
        ("X-Trino-Time-Zone", "UTC".into()),
        // Without this header, times are described and sent as if they had three digits of a second.
        ("X-Trino-Client-Capabilities", "PARAMETRIC_DATETIME".into()),
    ];
    // A token names its own user, and Trino takes another name beside it for an attempt to impersonate that one.
    headers.extend((named.is_some() || token.is_none()).then(|| ("X-Trino-User", user.clone())));
    headers.extend(address.part(0).map(|catalog| ("X-Trino-Catalog", catalog)));
    headers.extend(address.part(1).map(|schema| ("X-Trino-Schema", schema)));
    let http = Http::new(&root, address.connect_timeout, address.get("ca").as_deref())?;
    Ok(Trino { http, root, headers, user, password, token })
}

impl Trino {
    fn request(&self, method: Method, path: &str) -> RequestBuilder {
        let request = self.http.client.request(method, under(&self.root, path));
        let request = self.headers.iter().fold(request, |request, (name, value)| request.header(*name, value));
        match (&self.token, &self.password) {
            (Some(token), _) => request.bearer_auth(token),
            (_, Some(password)) => request.basic_auth(&self.user, Some(password)),
            _ => request,
        }
    }

    /// A statement starts only when its first link is followed, so even a write may be posted again.
    fn run(&self, sql: &str, stop: &Stop, each: Each) -> Result<Vec<Described>> {
        let post = |_| Ok(self.request(Method::POST, "v1/statement").body(sql.to_string()));
        let (mut page, mut columns): (Page, _) = (self.http.send(Resend::Freely, stop, post)?.json()?, None);
        loop {
            if let Some(failure) = page.error.take() {
                return Err(failure.into_error());
            }
            columns = page.columns.take().or(columns);
            // Only the link's path is used, so that credentials go to no host but the one that was named.
            let next =
                page.next_uri.as_deref().map(Url::parse).transpose().context("the server sent a malformed link")?;
            let next = next.map(|link| link[url::Position::BeforePath..].to_string());
            let follow =
                |path: &String| self.http.send(Resend::Freely, stop, |_| Ok(self.request(Method::GET, path)))?.json();
            let result = page.data.iter().flatten().try_for_each(|row| emit_row(row, each));
            match result.and_then(|()| next.as_ref().map(follow).transpose()) {
                Ok(Some(following)) => page = following,
                Ok(None) => break,
                Err(error) => {
                    if let Some(path) = &next {
                        // A failure to cancel is ignored, since there is already an error to report.
                        let _ = self.http.open(self.request(Method::DELETE, path), &cleanup_stop());
                    }
                    return Err(error);
                }
            }
        }
        Ok(columns.into_iter().flatten().map(|Column { name, type_name }| Described { name, type_name }).collect())
    }
}

impl Failure {
    fn into_error(self) -> Error {
        let error = Error::new(self.message);
        match self.error_name.as_str() {
            "PERMISSION_DENIED" => error.hint(GRANT_HINT),
            "EXCEEDED_TIME_LIMIT" => error.hint(TIMEOUT_HINT),
            "MISSING_CATALOG_NAME" | "MISSING_SCHEMA_NAME" | "CATALOG_NOT_FOUND" => {
                error.hint("end the URL with /CATALOG/SCHEMA")
            }
            "SERVER_STARTING_UP"
            | "SERVER_SHUTTING_DOWN"
            | "NO_NODES_AVAILABLE"
            | "REMOTE_HOST_GONE"
            | "REMOTE_TASK_ERROR"
            | "PAGE_TRANSPORT_TIMEOUT"
            | "TOO_MANY_REQUESTS_FAILED" => error.of_kind(Kind::Transient),
            _ => error,
        }
    }
}

impl Engine for Trino {
    fn dialect(&self) -> &'static str {
        "trino"
    }

    fn send_with_each(&mut self, settings: &[(String, String)]) {
        self.headers.extend(settings.iter().map(|(name, value)| ("X-Trino-Session", format!("{name}={value}"))));
    }

    fn query(&mut self, sql: &str, stop: &Stop, each: Each) -> Result<()> {
        self.run(sql, stop, each).map(drop)
    }

    fn describe(&mut self, sql: &str, stop: &Stop) -> Result<Vec<Described>> {
        self.run(sql, stop, &mut |_| Ok(()))
    }
}
