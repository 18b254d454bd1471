//! Snowflake's SQL API. https://docs.snowflake.com/developer-guide/sql-api/

use reqwest::{Method, StatusCode};
use serde::Deserialize;
use serde_json::{Value, json};
use url::Url;
use uuid::Uuid;

use super::{Column, Protocol};
use crate::engine::address::Address;
use crate::engine::identity::Bearer;
use crate::engine::web::api::{Api, segment};
use crate::engine::web::cells::{JsonRow, emit_row, require_all};
use crate::engine::{Each, TIMEOUT_HINT};
use crate::util::error::{Error, Result};
use crate::util::http::Resend;
use crate::util::stop::Stop;
use crate::util::waiting::Backoff;

pub struct SqlApi {
    api: Api,
    /// All of a request but its statement and its parameters.
    context: Value,
    /// The URL's password was taken for an access token, though it may be a real password.
    has_password_as_token: bool,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Submitted {
    statement_handle: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Page {
    result_set_meta_data: Option<Metadata>,
    data: Vec<JsonRow>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Metadata {
    num_rows: u64,
    #[serde(default)]
    partition_info: Vec<serde::de::IgnoredAny>,
    row_type: Vec<Column>,
}

/// Folds a name to upper case unless it is in quotes, as SQL would. The API itself takes names exactly as given.
fn stored_name(name: &str) -> String {
    name.strip_prefix('"').and_then(|rest| rest.strip_suffix('"')).map_or_else(|| name.to_uppercase(), str::to_string)
}

impl Protocol for SqlApi {
    fn run(&mut self, sql: &str, parameters: &Value, stop: &Stop, each: Each) -> Result<Vec<Column>> {
        let (id, mut body) = (Uuid::new_v4().to_string(), self.context.clone());
        (body["statement"], body["parameters"]) = (sql.into(), parameters.clone());
        // A repeat has the same `requestId` and sets `retry`, so the server does not run the statement twice.
        let reply =
            self.api.call((Method::POST, "api/v2/statements"), Resend::Freely, stop, |request, is_repeat| {
                let request = request.query(&[("requestId", id.as_str()), ("async", "true")]).json(&body);
                if is_repeat { request.query(&[("retry", "true")]) } else { request }
            })?;
        if reply.status == StatusCode::UNAUTHORIZED && self.has_password_as_token {
            return Err(reply
                .refusal()
                .with_hint("if that is a password and no access token, add authenticator=snowflake"));
        }
        let path = format!("api/v2/statements/{}", segment(&reply.json::<Submitted>()?.statement_handle));
        let first = self.first_page(&path, stop).inspect_err(|_| self.api.cancel(&format!("{path}/cancel"), &[]))?;
        let metadata =
            first.result_set_meta_data.ok_or_else(|| Error::new("the server sent a result without its description"))?;
        let (mut rows, mut received) = (first.data, 0);
        for next in 1.. {
            received += rows.len() as u64;
            rows.iter().try_for_each(|row| emit_row(row, each))?;
            if next >= metadata.partition_info.len() {
                break;
            }
            rows = self.api.get(&path, &[("partition", next.to_string())], stop)?.json::<Page>()?.data;
        }
        require_all(received, Some(metadata.num_rows)).map(|()| metadata.row_type)
    }
}

impl SqlApi {
    pub fn new(address: &Address, root: Url, bearer: Bearer, token_kind: &str) -> Result<Self> {
        let mut api = Api::new(address, root, bearer)?;
        api.headers.push(("X-Snowflake-Authorization-Token-Type", token_kind.into()));
        let mut context = json!({});
        for (index, field) in ["database", "schema", "warehouse", "role"].into_iter().enumerate() {
            let in_path = if index < 2 { address.part(index) } else { None };
            if let Some(name) = in_path.or(address.get(field)) {
                context[field] = stored_name(&name).into();
            }
        }
        let has_password_as_token = address.password().is_some() && address.get("authenticator").is_none();
        Ok(Self { api, context, has_password_as_token })
    }

    fn first_page(&mut self, path: &str, stop: &Stop) -> Result<Page> {
        let mut backoff = Backoff::new();
        loop {
            let reply = self.api.get(path, &[], stop)?;
            match reply.status {
                StatusCode::ACCEPTED | StatusCode::TOO_MANY_REQUESTS => backoff.sleep(stop)?,
                StatusCode::REQUEST_TIMEOUT => return Err(reply.refusal().hint(TIMEOUT_HINT)),
                _ => return reply.json(),
            }
        }
    }
}
