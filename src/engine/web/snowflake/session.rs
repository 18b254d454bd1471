//! The protocol of Snowflake's own drivers, as its Go driver speaks it. https://github.com/snowflakedb/gosnowflake

use std::collections::BTreeMap;
use std::io::Read;

use reqwest::{Client, RequestBuilder};
use serde::Deserialize;
use serde_json::{Value, json};
use uuid::Uuid;

use super::{Column, Protocol};
use crate::engine::Each;
use crate::engine::identity::snowflake_login::{Envelope, Login, signed};
use crate::engine::web::cells::{JsonRow, emit_row, require_all};
use crate::util::error::{Context, Error, Result};
use crate::util::http::{Http, Resend, under};
use crate::util::stop::Stop;
use crate::util::waiting::{Backoff, cleanup_stop};

const STILL_RUNNING: [&str; 2] = ["333333", "333334"];
/// The session's token is too old, the session is gone, or its master token is too old.
const EXPIRED: [&str; 3] = ["390112", "390111", "390114"];
const GZIP_START: [u8; 2] = [0x1f, 0x8b];

pub struct Session {
    login: Login,
    http: Http,
    statements_sent: u64,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Answer {
    get_result_url: Option<String>,
    query_result_format: Option<String>,
    rowtype: Option<Vec<Column>>,
    rowset: Option<Vec<JsonRow>>,
    total: Option<u64>,
    chunks: Option<Vec<Chunk>>,
    chunk_headers: Option<BTreeMap<String, String>>,
    /// The key of the chunks, where no headers are given.
    qrmk: Option<String>,
}

#[derive(Deserialize)]
struct Chunk {
    url: String,
}

impl Session {
    pub fn new(login: Login) -> Result<Self> {
        let http = Http::new(&login.root, login.address.connect_timeout, login.address.get("ca").as_deref())?;
        Ok(Self { login, http, statements_sent: 0 })
    }

    /// Sends a request, and once more with a new token if the session's has expired.
    fn call(
        &self,
        parameters: &Value,
        stop: &Stop,
        request: impl Fn(&Client) -> RequestBuilder,
    ) -> Result<Envelope<Answer>> {
        let send = |token: &str| -> Result<Envelope<Answer>> {
            let request = |_| Ok(signed(request(&self.http.client), token).header("Accept", "application/snowflake"));
            self.http.send(Resend::Freely, stop, request)?.json()
        };
        let token = self.login.token(&self.http, parameters, None, stop)?;
        match send(&token)? {
            answer if has_code(&answer, &EXPIRED) => {
                send(&self.login.token(&self.http, parameters, Some(&token), stop)?)
            }
            answer => Ok(answer),
        }
    }

    /// The server knows a repeat by its `requestId`, and does not run the statement twice.
    fn execute(&self, id: &str, sql: &str, parameters: &Value, stop: &Stop) -> Result<Envelope<Answer>> {
        let root = &self.login.root;
        let body = json!({ "sqlText": sql, "asyncExec": false, "sequenceId": self.statements_sent });
        let mut answer = self.call(parameters, stop, |client| {
            client.post(under(root, "queries/v1/query-request")).query(&[("requestId", id)]).json(&body)
        })?;
        let (mut backoff, mut path) = (Backoff::new(), None);
        while has_code(&answer, &STILL_RUNNING) {
            path = answer.data.and_then(|data| data.get_result_url).or(path);
            let path = path.as_ref().ok_or_else(|| Error::new("the server did not say where the result will be"))?;
            backoff.sleep(stop)?;
            answer = self.call(parameters, stop, |client| client.get(under(root, path)))?;
        }
        Ok(answer)
    }

    /// A failure is ignored, since there is already an error to report.
    fn cancel(&self, id: &str, parameters: &Value) {
        let (url, own_id) = (under(&self.login.root, "queries/v1/abort-request"), Uuid::new_v4().to_string());
        let _ = self.call(parameters, &cleanup_stop(), |client| {
            client.post(&url).query(&[("requestId", &own_id)]).json(&json!({ "requestId": id }))
        });
    }

    /// A chunk is a list of rows without the brackets around it. Some clouds serve it gzipped without saying so.
    fn download(&self, chunk: &Chunk, headers: &BTreeMap<String, String>, stop: &Stop) -> Result<Vec<JsonRow>> {
        let mut reply = self.http.get_link(&chunk.url, headers, stop)?;
        let mut rows = vec![b'['];
        if reply.body.starts_with(&GZIP_START) {
            flate2::read::GzDecoder::new(&reply.body[..])
                .read_to_end(&mut rows)
                .context("a part of the result is damaged")?;
        } else {
            rows.append(&mut reply.body);
        }
        rows.push(b']');
        reply.body = rows;
        reply.json()
    }
}

fn has_code(answer: &Envelope<Answer>, codes: &[&str]) -> bool {
    answer.code.as_deref().is_some_and(|code| codes.contains(&code))
}

fn key_headers(key: String) -> BTreeMap<String, String> {
    let name = |ending: &str| format!("x-amz-server-side-encryption-customer-{ending}");
    BTreeMap::from([(name("algorithm"), "AES256".to_string()), (name("key"), key)])
}

impl Protocol for Session {
    fn run(&mut self, sql: &str, parameters: &Value, stop: &Stop, each: Each) -> Result<Vec<Column>> {
        let in_upper_case = parameters.as_object().into_iter().flatten();
        let parameters = &in_upper_case.map(|(name, value)| (name.to_uppercase(), value.clone())).collect();
        // The login comes first, so that cancelling the statement never starts another.
        self.login.token(&self.http, parameters, None, stop)?;
        self.statements_sent += 1;
        let id = Uuid::new_v4().to_string();
        let answer =
            self.execute(&id, sql, parameters, stop).inspect_err(|_| self.cancel(&id, parameters))?.into_data()?;
        if let Some(format) = answer.query_result_format.filter(|format| !format.eq_ignore_ascii_case("json")) {
            return Err(Error::new(format!("the server sent its result as {format}, and not as JSON"))
                .hint("sign in with a key pair, a token, or authenticator=oauth_authorization_code"));
        }
        let headers =
            answer.chunk_headers.filter(|all| !all.is_empty()).or(answer.qrmk.map(key_headers)).unwrap_or_default();
        let later = answer.chunks.iter().flatten().map(|chunk| self.download(chunk, &headers, stop));
        let mut received = 0;
        for rows in answer.rowset.map(Ok).into_iter().chain(later) {
            let rows = rows?;
            received += rows.len() as u64;
            rows.iter().try_for_each(|row| emit_row(row, each))?;
        }
        require_all(received, answer.total).map(|()| answer.rowtype.unwrap_or_default())
    }
}
