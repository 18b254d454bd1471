//! The drivers of HTTP APIs, against scripted servers that follow the documented protocols, failures included.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use serde_json::{Value, json};
use whydiff::testing::Loader;

use crate::support::Folder;
use crate::support::http::{Answer, Request, Server, ok};

pub fn snowflake_rows(rows: Value, total: u64, partitions: usize) -> Answer {
    ok(
        json!({ "resultSetMetaData": { "numRows": total, "rowType": [], "partitionInfo": vec![json!({}); partitions] }, "data": rows }),
    )
}

/// Answers every statement at once, with no rows.
pub fn plainly(request: &Request) -> Answer {
    match (request.method.as_str(), request.path.as_str()) {
        ("POST", "/api/v2/statements") => (202, json!({ "statementHandle": "plain" }).to_string()),
        (_, path) if path.starts_with("/api/v2/") => snowflake_rows(json!([]), 0, 1),
        (_, path) if path.starts_with("/bigquery/") => ok(json!({ "jobComplete": true, "jobReference": {} })),
        (_, "/v1/statement") => ok(json!({ "id": "plain" })),
        (_, "/") => (200, String::new()),
        (_, path) if path.contains("/sql/sessions") => ok(json!({ "session_id": "s" })),
        _ => ok(json!({ "statement_id": "plain", "status": { "state": "SUCCEEDED" } })),
    }
}

/// A server that is plain for the statement that opens a connection, and then follows a script.
/// The script is told how many requests it has had.
fn scripted(script: impl Fn(&Request, usize) -> Answer + Send + Sync + 'static) -> Server {
    let turns = Arc::new(AtomicUsize::new(0));
    Server::start(move |request, _| {
        let is_opening = request.body.contains("select 1")
            || request.path.contains("/sessions")
            || (request.method == "GET" && turns.load(Ordering::SeqCst) == 0);
        if is_opening { plainly(request) } else { script(request, turns.fetch_add(1, Ordering::SeqCst)) }
    })
}

pub fn url(engine: &str, server: &Server) -> String {
    let (endpoint, host) = (&server.url, server.url.trim_start_matches("http://"));
    match engine {
        "snowflake" => format!("snowflake://ci:s3cret@shop/db/public?warehouse=small&endpoint={endpoint}"),
        "bigquery" => format!("bigquery://shop/sales?access_token=s3cret&endpoint={endpoint}"),
        "databricks" => {
            format!("databricks://token:s3cret@localhost?http_path=/sql/1.0/warehouses/w1&endpoint={endpoint}")
        }
        _ => format!("{engine}://ci@{host}/shop?connect_timeout=5"),
    }
}

fn ask(engine: &str, server: &Server) -> Result<Vec<String>, String> {
    let rows = Loader::open(&url(engine, server))?.query("insert 42")?;
    Ok(rows.into_iter().flatten().map(|cell| cell.unwrap_or("NULL".into())).collect())
}

fn writes(server: &Server) -> Vec<Request> {
    server.seen("").into_iter().filter(|request| request.body.contains("insert 42")).collect()
}

#[test]
fn snowflake_resends_under_one_id_polls_and_pages() {
    let server = scripted(|request, turn| match (turn, request.field("partition").as_str()) {
        (0, _) => (0, String::new()),
        (1, _) => (503, String::new()),
        (2, _) => (202, json!({ "statementHandle": "h" }).to_string()),
        (3, _) => (202, "{}".into()),
        (4, _) => (429, "{}".into()),
        (_, "") => snowflake_rows(json!([["a"], [null]]), 3, 2),
        _ => ok(json!({ "data": [["é\n"]] })),
    });
    assert_eq!(ask("snowflake", &server).unwrap(), ["a", "NULL", "é\n"]);
    let sent = writes(&server);
    assert!(sent.iter().all(|request| request.field("requestId") == sent[0].field("requestId")));
    assert_eq!(sent.iter().map(|request| request.field("retry")).collect::<Vec<_>>(), ["", "true", "true"]);
    let body = sent[0].json();
    assert_eq!([&body["parameters"]["query_tag"], &body["warehouse"], &body["schema"]], ["whydiff", "SMALL", "PUBLIC"]);
}

#[test]
fn requests_override_what_an_account_may_have_set() {
    let first = |engine: &str, change: &dyn Fn(String) -> String| {
        let server = Server::start(|request, _| plainly(request));
        Loader::open(&change(url(engine, &server))).unwrap().query("insert 42").unwrap();
        writes(&server).remove(0)
    };
    assert_eq!(first("snowflake", &|url| url).json()["parameters"]["rows_per_resultset"], 0);
    assert_eq!(first("clickhouse", &|url| url).field("send_progress_in_http_headers"), "0");
    let job = first("bigquery", &|url| url + "&maximum_bytes_billed=5000").json();
    assert_eq!(job["configuration"]["query"]["maximumBytesBilled"], "5000");
    let routed = first("databricks", &|url| url.replace("/w1", "/w1%3Fo=77"));
    assert_eq!((routed.header("x-databricks-org-id"), &routed.json()["warehouse_id"]), ("77", &json!("w1")));
    let with_token = |user: &'static str| move |url: String| url.replace("ci@", user) + "&access_token=t&ssl=false";
    assert_eq!(first("trino", &with_token("")).header("x-trino-user"), "");
    assert_eq!(first("trino", &with_token("ci@")).header("x-trino-user"), "ci");
}

#[test]
fn bigquery_takes_a_conflict_for_its_own_job_polls_and_pages() {
    let server = scripted(|request, turn| match (turn, request.field("pageToken").as_str()) {
        (0, _) => (0, String::new()),
        (1, _) => {
            let id = request.json()["jobReference"]["jobId"].as_str().unwrap().to_string();
            (409, json!({ "error": { "message": format!("Already Exists: Job shop:EU.{id}") } }).to_string())
        }
        _ if request.field("location") != "EU" => (404, "{}".into()),
        (2, _) => ok(json!({ "jobComplete": false })),
        (_, "") => {
            ok(json!({ "jobComplete": true, "totalRows": "2", "rows": [{ "f": [{ "v": "a" }] }], "pageToken": "next" }))
        }
        _ => ok(json!({ "jobComplete": true, "totalRows": "2", "rows": [{ "f": [{ "v": null }] }] })),
    });
    assert_eq!(ask("bigquery", &server).unwrap(), ["a", "NULL"]);
    let sent: Vec<Value> = writes(&server).iter().map(Request::json).collect();
    assert_eq!((sent.len(), &sent[0]), (2, &sent[1]));
    assert_eq!(sent[0]["configuration"]["labels"]["tool"], "whydiff");
    assert_eq!(sent[0]["configuration"]["query"]["useLegacySql"], false);
}

fn databricks_state(state: &str, manifest: Value) -> Answer {
    ok(json!({ "statement_id": "h", "status": { "state": state }, "manifest": manifest }))
}

#[test]
fn databricks_polls_and_follows_links_without_its_token() {
    let server = scripted(|request, turn| match (turn, request.path.rsplit_once('/').unwrap()) {
        (0, _) => (429, String::new()),
        (1 | 2, _) => databricks_state("PENDING", Value::Null),
        (_, ("/cloud", index)) => ok(json!([[index]])),
        (_, (_, "h")) => databricks_state("SUCCEEDED", json!({ "total_chunk_count": 2, "total_row_count": 2 })),
        (_, (_, index)) => {
            let link = format!("http://{}/cloud/{index}", request.header("host"));
            ok(
                json!({ "external_links": [{ "chunk_index": index.parse::<u8>().unwrap(), "external_link": link, "http_headers": { "x-key": "k" } }] }),
            )
        }
    });
    assert_eq!(ask("databricks", &server).unwrap(), ["0", "1"]);
    assert!(
        server
            .seen("/cloud")
            .iter()
            .all(|request| (request.header("authorization"), request.header("x-key")) == ("", "k"))
    );
    assert_eq!(writes(&server)[1].json()["query_tags"][0]["value"], "whydiff");
}

#[test]
fn databricks_runs_in_an_ansi_session_and_asks_for_links_only_when_it_must() {
    let server = scripted(|request, _| match request.json()["disposition"].as_str() {
        Some("INLINE") if request.body.contains("large") => {
            let message =
                "Inline byte limit exceeded. Statements executed with disposition=INLINE can have a result size";
            ok(json!({ "statement_id": "h", "status": { "state": "FAILED", "error": { "message": message } } }))
        }
        Some("INLINE") => ok(json!({
            "statement_id": "h", "status": { "state": "SUCCEEDED" }, "result": { "data_array": [["a"]] },
            "manifest": { "total_chunk_count": 2, "total_row_count": 2 },
        })),
        Some(_) => databricks_state("SUCCEEDED", Value::Null),
        None => ok(json!({ "data_array": [["b"]] })),
    });
    assert_eq!(ask("databricks", &server).unwrap(), ["a", "b"]);
    let sessions = server.seen("/sessions");
    assert_eq!(sessions[0].json()["session_confs"], json!({ "ansi_mode": "true", "timezone": "UTC" }));
    assert_eq!((&writes(&server)[0].json()["session_id"], sessions[1].method.as_str()), (&json!("s"), "DELETE"));
    Loader::open(&url("databricks", &server)).unwrap().query("large").unwrap();
    assert_eq!(server.seen("/statements").pop().unwrap().json()["disposition"], "EXTERNAL_LINKS");
}

#[test]
fn databricks_without_sessions_must_be_in_ansi_mode() {
    for is_ansi in [true, false] {
        let server = Server::start(move |request, _| match () {
            () if request.path.contains("/sessions") => (404, "{}".into()),
            () if is_ansi && request.body.contains("2147483647") => databricks_state("FAILED", Value::Null),
            () => plainly(request),
        });
        let refusal = Loader::open(&url("databricks", &server)).err();
        assert_eq!(refusal.map(|error| error.contains("ANSI_MODE")), (!is_ansi).then_some(true));
    }
}

#[test]
fn trino_follows_links_only_on_its_own_host() {
    let server = scripted(|_, turn| match turn {
        0 => ok(json!({ "id": "q", "nextUri": "http://127.0.0.1:1/v1/statement/q/1" })),
        1 => (503, String::new()),
        2 => (
            200,
            r#"{"id": "q", "nextUri": "http://127.0.0.1:1/v1/statement/q/2", "data": [[9007199254740993]]}"#.into(),
        ),
        _ => ok(json!({ "id": "q", "data": [["b"]] })),
    });
    assert_eq!(ask("trino", &server).unwrap(), ["9007199254740993", "b"]);
    assert_eq!(writes(&server)[0].header("x-trino-client-tags"), "whydiff");
}

#[test]
fn a_write_that_may_have_arrived_is_not_sent_again() {
    for (engine, status) in [("databricks", 0), ("databricks", 503), ("clickhouse", 0), ("clickhouse", 503)] {
        let server = scripted(move |_, _| (status, String::new()));
        assert!(ask(engine, &server).is_err());
        assert_eq!(writes(&server).len(), 1, "{engine} after {status}");
    }
}

#[test]
fn retries_end() {
    let server = scripted(|_, _| (503, "busy".into()));
    assert!(ask("snowflake", &server).unwrap_err().contains("busy (HTTP 503)"));
    assert_eq!(writes(&server).len(), 6);
}

#[test]
fn a_result_that_is_cut_short_is_an_error() {
    type Script = fn(&Request) -> Answer;
    let cases: [(&str, Script, &str); 6] = [
        (
            "snowflake",
            |request| if request.method == "POST" { plainly(request) } else { snowflake_rows(json!([["a"]]), 2, 1) },
            "announced 2 rows",
        ),
        ("bigquery", |_| ok(json!({ "jobComplete": true, "totalRows": "2", "jobReference": {} })), "announced 2 rows"),
        ("databricks", |_| databricks_state("SUCCEEDED", json!({ "truncated": true })), "cut the result short"),
        ("databricks", |_| databricks_state("CANCELED", Value::Null), "ended as CANCELED"),
        (
            "clickhouse",
            |_| (200, "[\"a\"]\nCode: 241. DB::Exception: Memory limit exceeded\n".into()),
            "Memory limit exceeded",
        ),
        (
            "trino",
            |_| ok(json!({ "id": "q", "data": [["a"]], "error": { "message": "A worker failed" } })),
            "A worker failed",
        ),
    ];
    for (engine, answer, words) in cases {
        let error = ask(engine, &scripted(move |request, _| answer(request))).unwrap_err();
        assert!(error.contains(words), "{engine}: {error}");
    }
}

#[test]
fn nonsense_is_an_error_that_keeps_the_secret() {
    for engine in ["snowflake", "bigquery", "databricks", "trino", "clickhouse"] {
        for (status, body) in [(200, "<html>"), (200, "[{}]\n{"), (302, ""), (401, "no"), (404, "\u{1b}[2J")] {
            let server = Server::start(move |_, _| (status, body.into()));
            let run = Folder::new().diff(&[&url(engine, &server), "a", "b"]);
            run.assert_refused(&["cannot connect"]);
            assert!(!run.stderr.contains("s3cret") && !run.stderr.contains('\u{1b}'), "{run:?}");
        }
    }
}

#[test]
fn a_timeout_cancels_the_statement() {
    for (engine, cancellation) in [
        ("snowflake", "/cancel"),
        ("bigquery", "/cancel"),
        ("databricks", "/cancel"),
        ("trino", "DELETE"),
        ("clickhouse", "kill query"),
    ] {
        let server = scripted(move |request, _| match engine {
            "snowflake" => (202, json!({ "statementHandle": "h" }).to_string()),
            "bigquery" => ok(json!({ "jobComplete": false, "jobReference": {} })),
            "databricks" => databricks_state("RUNNING", Value::Null),
            _ => {
                let is_running = engine == "clickhouse" && !request.body.starts_with("kill");
                std::thread::sleep(std::time::Duration::from_millis(if is_running { 30_000 } else { 50 }));
                ok(json!({ "id": "q", "nextUri": "http://127.0.0.1:1/v1/statement/q" }))
            }
        });
        Folder::new().diff(&[&url(engine, &server), "a", "b", "--timeout", "3s"]).assert_refused(&["3s"]);
        let last = server.seen("").into_iter().rfind(|request| !request.path.contains("/sessions")).unwrap();
        assert!(format!("{} {} {}", last.method, last.path, last.body).contains(cancellation), "{engine}: {last:?}");
    }
}

#[test]
fn secrets_do_not_travel_without_tls() {
    for url in ["snowflake://ci:s3cret@shop?endpoint=http://shop.invalid", "trino://ci:s3cret@shop.invalid/a?ssl=false"]
    {
        Folder::new().diff(&[url, "a", "b"]).assert_refused(&["TLS"]);
    }
}
