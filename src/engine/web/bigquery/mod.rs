//! The driver for BigQuery's REST API. https://cloud.google.com/bigquery/docs/reference/rest/v2/jobs

mod tables;

use reqwest::{Method, StatusCode};
use serde::Deserialize;
use serde_json::value::RawValue;
use serde_json::{Value, json};
use uuid::Uuid;

use super::api::{Api, root, segment};
use super::cells::{emit_row, require_all};
use crate::engine::address::Address;
use crate::engine::identity::google::sign_in;
use crate::engine::{Described, Each, Engine, FetchedTable};
use crate::spec::Connection;
use crate::util::error::{Context, Error, Kind, Result};
use crate::util::http::{Reply, Resend};
use crate::util::stop::Stop;
use crate::util::waiting::Backoff;
use tables::{Field, Schema, Table};

const PARAMETERS: [&str; 12] = [
    "maximum_bytes_billed",
    "credentials_secret",
    "impersonate",
    "iam_endpoint",
    "location",
    "billing_project",
    "credentials",
    "access_token",
    "token_endpoint",
    "endpoint",
    "ca",
    "query_tag",
];
/// The least that is billed for each table that a statement reads.
const LEAST_BILLED_BYTES: u64 = 10 << 20;

pub struct Bigquery {
    api: Api,
    /// The project that runs the jobs, and pays.
    project: String,
    location: Option<String>,
    /// All of a job's configuration but its statement.
    configuration: Value,
    /// The URL's limit on each job.
    max_job_bytes: u64,
    /// The project and the dataset of a table whose name has neither.
    home: (String, Option<String>),
    /// The id of the last job, and the query that says where it ran.
    last_job: Option<(String, Vec<(&'static str, String)>)>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Page {
    job_complete: bool,
    schema: Option<Schema>,
    #[serde(default)]
    rows: Vec<Cells>,
    total_rows: Option<String>,
    page_token: Option<String>,
    num_dml_affected_rows: Option<String>,
}

#[derive(Deserialize)]
struct Cells {
    f: Vec<Cell>,
}

#[derive(Deserialize)]
struct Cell {
    v: Option<Box<RawValue>>,
}

pub fn connect(connection: &Connection) -> Result<Bigquery> {
    let address = Address::new(connection, &PARAMETERS)?;
    let (project, (bearer, quota_project)) = (address.host()?, sign_in(&address)?);
    let mut api = Api::new(&address, root(&address, "https://bigquery.googleapis.com")?, bearer)?;
    api.headers.extend(quota_project.map(|project| ("x-goog-user-project", project)));
    let label: String = address.tag().to_lowercase().replace(|c: char| !c.is_ascii_alphanumeric() && c != '-', "_");
    let mut configuration =
        json!({ "labels": { "tool": label[..label.len().min(63)] }, "query": { "useLegacySql": false } });
    if let Some(dataset) = address.part(0) {
        configuration["query"]["defaultDataset"] = json!({ "projectId": project, "datasetId": dataset });
    }
    let billed = address.get("billing_project").unwrap_or(project.clone());
    if billed != project {
        // Otherwise `dataset.table` would be looked for in the project that pays.
        configuration["query"]["connectionProperties"] = json!([{ "key": "dataset_project_id", "value": project }]);
    }
    let limit =
        address.get("maximum_bytes_billed").map(|bytes| bytes.parse()).transpose().context("maximum_bytes_billed")?;
    let limit: Option<u64> = limit.filter(|bytes| *bytes > 0);
    let max_job_bytes = limit.unwrap_or(u64::MAX);
    let (location, home) = (address.get("location"), (project, address.part(0)));
    let mut engine = Bigquery { api, project: billed, location, configuration, max_job_bytes, home, last_job: None };
    limit.into_iter().for_each(|bytes| engine.cap_bytes(bytes));
    Ok(engine)
}

/// Parses a reply, and classifies an error by the reason in its body. The status is not enough, because BigQuery sends
/// rate limits as 403 and its own faults as 400.
fn parse_reply<T: serde::de::DeserializeOwned>(reply: &Reply) -> Result<T> {
    reply.json().map_err(|error| {
        let body: Value = serde_json::from_slice(&reply.body).unwrap_or_default();
        classify(error, &body["error"]["errors"][0])
    })
}

fn classify(error: Error, fault: &Value) -> Error {
    match fault["reason"].as_str().unwrap_or_default() {
        "rateLimitExceeded"
        | "jobRateLimitExceeded"
        | "backendError"
        | "jobBackendError"
        | "internalError"
        | "jobInternalError" => error.of_kind(Kind::Transient),
        "bytesBilledLimitExceeded" => {
            error.of_kind(Kind::OverBudget).hint("raise --max-bytes, or maximum_bytes_billed")
        }
        "accessDenied" => error.hint("whydiff needs to create jobs in the project, and to read the tables"),
        _ => error,
    }
}

impl Bigquery {
    fn path(&self, rest: &str) -> String {
        format!("bigquery/v2/projects/{}/{rest}", segment(&self.project))
    }

    /// Starts a job. whydiff chooses the id, so resending a request that got through gives a conflict, not another job.
    fn insert(&mut self, id: &str, mut configuration: Value, sql: &str, stop: &Stop) -> Result<Value> {
        configuration["query"]["query"] = sql.into();
        let reference = json!({ "projectId": self.project, "jobId": id, "location": self.location });
        let job = json!({ "jobReference": reference, "configuration": configuration });
        let reply =
            self.api.call((Method::POST, &self.path("jobs")), Resend::Freely, stop, |request, _| request.json(&job))?;
        let job: Value = match reply.status {
            StatusCode::CONFLICT => {
                json!({ "jobReference": { "location": location_in(&reply, id).or(self.location.clone()) } })
            }
            _ => parse_reply(&reply)?,
        };
        match &job["status"]["errorResult"] {
            Value::Null => Ok(job),
            fault => Err(classify(Error::new(fault["message"].as_str().unwrap_or("the job failed")), fault)),
        }
    }

    fn run(&mut self, sql: &str, stop: &Stop, each: Each) -> Result<Vec<Field>> {
        let id = format!("whydiff_{}", Uuid::new_v4().simple());
        let mut location_query = Vec::from_iter(self.location.clone().map(|location| ("location", location)));
        let result = self.insert(&id, self.configuration.clone(), sql, stop).and_then(|job| {
            location_query = Vec::from_iter(
                job["jobReference"]["location"].as_str().map(|location| ("location", location.to_string())),
            );
            self.read(&id, &location_query, stop, each)
        });
        if result.as_ref().is_err_and(|error| matches!(error.kind, Kind::Stopped | Kind::Transient)) {
            self.api.cancel(&self.path(&format!("jobs/{id}/cancel")), &location_query);
        }
        self.last_job = Some((id, location_query));
        result
    }

    fn read(&mut self, id: &str, location_query: &[(&str, String)], stop: &Stop, each: Each) -> Result<Vec<Field>> {
        let (path, mut backoff) = (self.path(&format!("queries/{id}")), Backoff::new());
        let (mut token, mut received, mut fields) = (None, 0, None);
        loop {
            let query = [location_query, &Vec::from_iter(token.clone().map(|token| ("pageToken", token)))].concat();
            let page: Page = parse_reply(&self.api.get(&path, &query, stop)?)?;
            if !page.job_complete {
                backoff.sleep(stop)?;
                continue;
            }
            fields = fields.or(page.schema.map(|schema| schema.fields));
            received += page.rows.len() as u64;
            page.rows
                .into_iter()
                .try_for_each(|row| emit_row(&row.f.into_iter().map(|cell| cell.v).collect(), each))?;
            token = page.page_token;
            if token.is_none() {
                if page.num_dml_affected_rows.is_none() {
                    require_all(received, page.total_rows.and_then(|rows| rows.parse().ok()))?;
                }
                return Ok(fields.unwrap_or_default());
            }
        }
    }
}

/// Finds a job's location in a conflict, which names the job as `project:location.id`. Reading its results needs that.
fn location_in(conflict: &Reply, id: &str) -> Option<String> {
    let body = String::from_utf8_lossy(&conflict.body);
    Some(body.split_once(&format!(".{id}"))?.0.rsplit_once(':')?.1.to_string())
}

impl Engine for Bigquery {
    fn dialect(&self) -> &'static str {
        "bigquery"
    }

    fn query(&mut self, sql: &str, stop: &Stop, each: Each) -> Result<()> {
        self.run(sql, stop, each).map(drop)
    }

    fn describe(&mut self, sql: &str, stop: &Stop) -> Result<Vec<Described>> {
        let describe = |Field { name, kind, mode, .. }| match mode.as_deref() {
            Some("REPEATED") => Described { name, type_name: format!("array<{kind}>") },
            _ => Described { name, type_name: kind },
        };
        Ok(self.run(sql, stop, &mut |_| Ok(()))?.into_iter().map(describe).collect())
    }

    fn estimate(&mut self, sql: &str, stop: &Stop) -> Result<Option<u64>> {
        let mut configuration = self.configuration.clone();
        configuration["dryRun"] = true.into();
        if let Some(query) = configuration["query"].as_object_mut() {
            query.remove("maximumBytesBilled");
        }
        let job = self.insert(&Uuid::new_v4().to_string(), configuration, sql, stop)?;
        let bytes = job["statistics"]["totalBytesProcessed"].as_str().and_then(|bytes| bytes.parse::<u64>().ok());
        let bytes = bytes.ok_or_else(|| Error::new("the server's dry run gave no estimate"))?;
        let tables = job["statistics"]["query"]["referencedTables"].as_array().map_or(1, Vec::len) as u64;
        Ok(Some(if bytes == 0 { 0 } else { bytes.max(tables * LEAST_BILLED_BYTES) }))
    }

    fn billed(&mut self, stop: &Stop) -> Result<Option<u64>> {
        let Some((id, location_query)) = self.last_job.take() else { return Ok(None) };
        let job: Value = parse_reply(&self.api.get(&self.path(&format!("jobs/{id}")), &location_query, stop)?)?;
        Ok(job["statistics"]["query"]["totalBytesBilled"].as_str().and_then(|bytes| bytes.parse().ok()))
    }

    /// This is free, and needs rights on the table alone. INFORMATION_SCHEMA is billed, and needs them on the dataset.
    fn fetch_table(&mut self, name: &[String], stop: &Stop) -> Result<Option<FetchedTable>> {
        let (project, dataset, table) = match (name, &self.home) {
            ([table], (project, Some(dataset))) | ([dataset, table], (project, _)) | ([project, dataset, table], _) => {
                (segment(project), dataset.clone(), segment(table))
            }
            _ => return Ok(None),
        };
        let path = format!("bigquery/v2/projects/{project}/datasets/{}/tables/{table}", segment(&dataset));
        let reply = self.api.get(&path, &[], stop)?;
        if matches!(reply.status, StatusCode::BAD_REQUEST | StatusCode::FORBIDDEN | StatusCode::NOT_FOUND) {
            return Ok(None);
        }
        Ok(Some(parse_reply::<Table>(&reply)?.in_dataset(dataset)))
    }

    fn cap_bytes(&mut self, bytes: u64) {
        // The server takes a cap of 0 to mean that there is no cap.
        self.configuration["query"]["maximumBytesBilled"] = bytes.clamp(1, self.max_job_bytes).to_string().into();
    }
}
