//! `whydiff serve`, through HTTP.

use std::process::Command;
use std::time::Duration;

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine as _};
use jsonwebtoken::{Algorithm, EncodingKey, Header};
use serde_json::{Value, json};

use crate::support::served::{Provider, SECRET, Served, request, token};
use crate::support::{Engine, Folder, Run};

const CONFIG: &str = "
[connections]
duck = { url = 'duckdb://test.duckdb' }
lite = { url = 'sqlite://test.sqlite' }
[server]
folders = ['exports']
max_jobs = 2
max_queued = 6
";

fn project(more: &str) -> Folder {
    let folder = Folder::new();
    for engine in [Engine::Duckdb, Engine::Sqlite] {
        folder.database(engine).create("a", "id int primary key, v text", "(1,'x'),(2,'y'),(3,'z'),(4,'w')");
        folder.database(engine).create("b", "id int primary key, v text", "(1,'x'),(2,'Y'),(3,'Z'),(5,'w')");
    }
    folder.write("whydiff.toml", format!("{CONFIG}{more}"));
    folder.write("exports/a.csv", "id,v\n1,x\n");
    folder.write("private.csv", "id,v\n1,hunter2\n");
    folder
}

fn tables() -> Value {
    json!({ "source": { "connection": "duck", "table": "a" }, "target": { "connection": "lite", "table": "b" }, "key": ["id"] })
}

fn with(name: &str, value: Value) -> Value {
    let mut spec = tables();
    spec[name] = value;
    spec
}

/// It waits for changes that never come, and takes no CPU.
fn slow() -> Value {
    with("settle", "10m".into())
}

fn wait_for(server: &Served, id: &str, status: &str) {
    for _ in 0..3_000 {
        if server.call(&format!("GET /v1/diffs/{id}"), None).1["status"] == status {
            return;
        }
        std::thread::sleep(Duration::from_millis(20));
    }
    panic!("{id} never was {status}");
}

#[test]
fn a_diff_runs_and_its_rows_come_in_pages() {
    let folder = project("");
    let server = Served::start(&folder);
    let id = server.submit(&tables());
    let job = server.finish(&id);
    assert_eq!(
        (&job["status"], &job["by"], &job["report"]["rows"]["changed"]),
        (&json!("done"), &json!("ci"), &json!(2))
    );
    let page = |query: &str| server.call(&format!("GET /v1/diffs/{id}/rows?{query}"), None);
    let first = page("limit=3").1;
    let last = page(&format!("cursor={}", first["next"].as_str().unwrap())).1;
    assert_eq!([&first, &last].map(|page| page["rows"].as_array().unwrap().len()), [3, 1]);
    assert_eq!(
        (&last["next"], ["cursor=5", "cursor=99999", "cursor=x", "limit=0"].map(|query| page(query).0)),
        (&Value::Null, [400; 4])
    );

    let failed = server.finish(&server.submit(&with("key", json!(["di"]))));
    assert!(failed["status"] == "failed" && failed["error"].as_str().unwrap().contains("no column `di`"), "{failed}");
    let newest = server.call("GET /v1/diffs?limit=1", None).1;
    let older = server.call(&format!("GET /v1/diffs?cursor={}", newest["next"].as_str().unwrap()), None).1;
    assert_eq!([&newest["diffs"][0]["id"], &older["diffs"][0]["id"]], [&failed["id"], &job["id"]]);
    assert_eq!([server.call(&format!("DELETE /v1/diffs/{id}"), None).0, page("").0], [204, 404]);
    assert_eq!(server.call("GET /v1/connections", None).1["files"], json!(["exports/a.csv"]));
    assert_eq!(server.call("GET /v1/connections/duck/tables", None).1["tables"], json!(["a", "b"]));
}

#[test]
fn progress_is_streamed_and_a_job_can_be_cancelled() {
    let folder = project("");
    let server = Served::start(&folder);
    let ids = [(); 3].map(|()| server.submit(&slow()));
    wait_for(&server, &ids[0], "running");
    assert_eq!(server.call(&format!("POST /v1/diffs/{}/cancel", ids[2]), None).1["status"], "cancelled");
    assert_eq!(
        [format!("DELETE /v1/diffs/{}", ids[0]), format!("GET /v1/diffs/{}/rows", ids[0])]
            .map(|line| server.call(&line, None).0),
        [409; 2]
    );
    // By HTTP/1.0 the events come as they are, without chunks.
    let mut stream = std::net::TcpStream::connect(&server.url[7..]).unwrap();
    let ask = format!("GET /v1/diffs/{}/events HTTP/1.0\r\nAuthorization: Bearer {}\r\n\r\n", ids[0], server.token);
    std::io::Write::write_all(&mut stream, ask.as_bytes()).unwrap();
    let mut events = std::io::BufRead::lines(std::io::BufReader::new(stream))
        .map(Result::unwrap)
        .filter(|line| line.starts_with("data:"));
    assert!(events.next().unwrap().contains(r#""phase":"#));
    server.call(&format!("POST /v1/diffs/{}/cancel", ids[0]), None);
    assert!(events.last().unwrap().contains(r#""status":"cancelled""#));
}

#[test]
fn fifty_requests_at_once_end_rightly_or_with_429() {
    let folder = project("");
    let server = Served::start(&folder);
    let blockers = [(); 2].map(|()| server.submit(&slow()));
    let at_once = |line: &str| -> Vec<(u16, Value)> {
        std::thread::scope(|scope| {
            [(); 50]
                .map(|()| scope.spawn(|| server.call(line, Some(&tables()))))
                .map(|thread| thread.join().unwrap())
                .into()
        })
    };
    let check = |replies: Vec<(u16, Value)>| {
        let (taken, refused): (Vec<_>, Vec<_>) = replies.into_iter().partition(|(status, _)| *status < 300);
        assert!(
            refused.iter().all(|(status, body)| *status == 429 && body["error"].as_str().unwrap().contains("too many")),
            "{refused:?}"
        );
        taken.into_iter().map(|(_, body)| body).collect::<Vec<_>>()
    };
    let queued = check(at_once("POST /v1/diffs"));
    assert_eq!(queued.len(), 6);
    blockers.iter().for_each(|id| drop(server.call(&format!("POST /v1/diffs/{id}/cancel"), None)));
    for job in queued.into_iter().chain(check(at_once("POST /v1/diffs"))) {
        let rows = &server.finish(job["id"].as_str().unwrap())["report"]["rows"];
        assert_eq!([&rows["unchanged"], &rows["changed"], &rows["removed"], &rows["added"]], [1, 2, 1, 1]);
    }
    let outlines = check(at_once("POST /v1/outlines"));
    assert!(!outlines.is_empty() && outlines.iter().all(|outline| outline["key"][0]["source"] == "id"));
}

#[test]
fn a_lookup_ends_when_its_caller_leaves() {
    let folder = project("");
    let server = Served::start(&folder);
    let endless = "with recursive n (id) as (select 1 union all select id + 1 from n) select id, 'x' as v from n";
    let side = json!({ "connection": "lite", "query": endless });
    let body = json!({ "source": side, "target": side }).to_string();
    let head = format!(
        "POST /v1/outlines HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer {}\r\nContent-Type: application/json",
        server.token
    );
    let wait_for_status = |status: u16| {
        let has_it = |_| {
            (std::thread::sleep(Duration::from_millis(50)), server.call("GET /v1/connections/lite/tables", None).0).1
                == status
        };
        assert!((0..1_000).any(has_it), "a lookup never got {status}");
    };
    let callers = [(); 4].map(|()| {
        let mut stream = std::net::TcpStream::connect(&server.url[7..]).unwrap();
        std::io::Write::write_all(
            &mut stream,
            format!("{head}\r\nContent-Length: {}\r\n\r\n{body}", body.len()).as_bytes(),
        )
        .unwrap();
        stream
    });
    std::thread::sleep(Duration::from_secs(1));
    wait_for_status(429);
    drop(callers);
    wait_for_status(200);
}

#[test]
fn jobs_survive_a_restart() {
    let folder = project("");
    let mut server = Served::start(&folder);
    let done = server.finish(&server.submit(&tables()));
    let [first, second] = [(); 2].map(|()| server.submit(&slow()));
    let queued = server.submit(&tables());
    wait_for(&server, &second, "running");
    let mut rival = folder.command(&["serve", "--listen", "127.0.0.1:0"]);
    Run::from(rival.env("WHYDIFF_JWT_SECRET", SECRET).output().unwrap()).assert_refused(&["another server"]);
    Command::new("kill").arg(server.child.id().to_string()).status().unwrap();
    assert_eq!(server.child.wait().unwrap().code(), Some(0));
    // Jobs that were running at two deaths in a row are given up, and the orderly end above was none.
    for _ in 0..2 {
        server = Served::start(&folder);
        [&first, &second].iter().for_each(|id| wait_for(&server, id, "running"));
        server.child.kill().and_then(|()| server.child.wait()).unwrap();
    }
    server = Served::start(&folder);
    assert_eq!([&first, &queued].map(|id| server.finish(id)["status"].clone()), ["failed", "done"]);
    assert_eq!(server.finish(done["id"].as_str().unwrap()), done);
}

#[test]
fn a_history_of_version_1_opens() {
    let (folder, id) = (project(""), "20261225T120000000000-0a1b2c3d");
    for name in ["job.json", "report.json", "rows.jsonl"] {
        let stored = std::fs::read(format!("{}/tests/fixtures/job-version-1/{name}", env!("CARGO_MANIFEST_DIR")));
        folder.write(&format!("whydiff-jobs/{id}/{name}"), stored.unwrap());
    }
    let server = Served::start(&folder);
    assert_eq!(server.finish(id)["report"]["rows"]["changed"], 1);
    assert_eq!(server.call(&format!("GET /v1/diffs/{id}/rows"), None).1["rows"][0]["key"]["id"], "2");
    assert!(
        server
            .call(&format!("GET /v1/diffs/{id}/report.html"), None)
            .1
            .as_str()
            .unwrap()
            .contains("<h1>Different</h1>")
    );
}

fn signed(algorithm: Algorithm, key: &EncodingKey, claims: Value) -> String {
    jsonwebtoken::encode(&Header { kid: Some("one".into()), ..Header::new(algorithm) }, &claims, key).unwrap()
}

#[test]
fn every_route_needs_a_sound_token() {
    let folder = project("");
    folder
        .command(&["serve"])
        .env_remove("WHYDIFF_JWT_SECRET")
        .output()
        .map(Run::from)
        .unwrap()
        .assert_refused(&["no way to check tokens"]);
    folder
        .command(&["token"])
        .env("WHYDIFF_JWT_SECRET", "short")
        .output()
        .map(Run::from)
        .unwrap()
        .assert_refused(&["at least 32"]);
    let (server, now) = (Served::start(&folder), jsonwebtoken::get_current_timestamp());
    let (key, later) = (EncodingKey::from_secret(SECRET.as_bytes()).unwrap(), json!({ "exp": now + 600 }));
    let unsigned =
        [json!({ "alg": "none" }), later.clone()].map(|part| BASE64_URL_SAFE_NO_PAD.encode(part.to_string())).join(".")
            + ".";
    let unsound = [
        String::new(),
        unsigned,
        signed(Algorithm::HS256, &key, json!({ "exp": now - 2 })),
        signed(Algorithm::HS256, &key, json!({ "sub": "for ever" })),
        signed(Algorithm::HS256, &key, json!({ "exp": now + 600, "nbf": now + 300 })),
        signed(Algorithm::HS384, &key, later.clone()),
        signed(Algorithm::HS256, &EncodingKey::from_secret(&[7; 32]).unwrap(), later.clone()),
    ];
    let document = server.call("GET /openapi.json", None).1;
    for (path, methods) in document["paths"].as_object().unwrap() {
        for method in methods.as_object().unwrap().keys() {
            let line = format!("{} {}{path}", method.to_uppercase(), server.url);
            assert!(unsound.iter().all(|token| request(&line, token, None).0 == 401), "{line}");
            let (status, text) = request(&line, &signed(Algorithm::HS256, &key, later.clone()), None);
            assert!(
                methods[method]["responses"].get(status.to_string()).is_some()
                    && status != 401
                    && !text.contains("no such route"),
                "{line}: {text}"
            );
        }
    }
}

#[test]
fn tokens_are_checked_against_a_key_set() {
    let provider = Provider::start();
    project(&provider.keys()).run(&["serve"]).assert_refused(&["`issuer` and `audience`"]);
    let folder = project(&format!("{}\nissuer = 'idp'\naudience = 'whydiff'", provider.keys()));
    let server = Served::start(&folder);
    let status = |algorithm, claims| server.call_as(&provider.token(algorithm, claims), "GET /v1/diffs", None).0;
    assert_eq!(status(Algorithm::RS256, json!({ "iss": "idp", "aud": "whydiff" })), 200);
    assert_eq!(status(Algorithm::RS512, json!({ "iss": "idp", "aud": "whydiff" })), 401);
    for claims in [json!({ "iss": "idp", "aud": "mail" }), json!({ "iss": "idp" }), json!({ "aud": "whydiff" })] {
        assert_eq!(status(Algorithm::RS256, claims), 401);
    }
}

#[test]
fn each_route_needs_the_role_that_its_document_names() {
    let folder = project("");
    let (server, key) = (Served::start(&folder), EncodingKey::from_secret(SECRET.as_bytes()).unwrap());
    let signed_with = |mut claims: Value| {
        claims["exp"] = (jsonwebtoken::get_current_timestamp() + 600).into();
        signed(Algorithm::HS256, &key, claims)
    };
    let holders = [
        (token(&folder, &["--role", "read"]), "read"),
        (token(&folder, &["--role", "run"]), "read run"),
        (token(&folder, &["--role", "accept"]), "read accept"),
        (signed_with(json!({})), "read run"),
        (signed_with(json!({ "whydiff_roles": ["admin"] })), ""),
    ];
    let document = server.call("GET /openapi.json", None).1;
    for (path, methods) in document["paths"].as_object().unwrap().iter().filter(|(path, _)| *path != "/v1/session") {
        for (method, operation) in methods.as_object().unwrap() {
            let (line, role) = (format!("{} {path}", method.to_uppercase()), &operation["security"][0]["token"][0]);
            for (token, roles) in &holders {
                let is_refused = server.call_as(token, &line, None).0 == 403;
                assert_eq!(is_refused, !roles.contains(role.as_str().unwrap()), "{line} with `{roles}`");
            }
        }
    }
}

#[test]
fn a_connection_that_hangs_holds_up_no_other() {
    let silent = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let folder = project(&format!("[connections.hung]\nurl = 'postgres://u@{}/d'", silent.local_addr().unwrap()));
    let server = Served::start(&folder);
    let ask = format!(
        "GET /v1/connections/hung/tables HTTP/1.1\r\nHost: h\r\nAuthorization: Bearer {}\r\n\r\n",
        server.token
    );
    let _waiting = [(); 4].map(|()| {
        let mut caller = std::net::TcpStream::connect(&server.url[7..]).unwrap();
        std::io::Write::write_all(&mut caller, ask.as_bytes()).unwrap();
        (caller, silent.accept().unwrap())
    });
    let (status, refusal) = server.call("GET /v1/connections/hung/tables", None);
    assert!(status == 429 && refusal["error"].as_str().unwrap().contains("hung"), "{refusal}");
    assert_eq!(server.call("GET /v1/connections/duck/tables", None).0, 200);
    assert_eq!(server.call("POST /v1/outlines", Some(&tables())).0, 200);
}

#[test]
fn callers_stay_within_the_configuration() {
    let folder = project("");
    std::os::unix::fs::symlink("../private.csv", folder.path().join("exports/link.csv")).unwrap();
    std::os::unix::fs::symlink("..", folder.path().join("exports/up")).unwrap();
    folder.write("exports/day=1/part-0.csv", "id\n1\n");
    std::os::unix::fs::symlink("../../private.csv", folder.path().join("exports/day=1/part-1.csv")).unwrap();
    let (server, outside) = (Served::start(&folder), folder.path().join("private.csv").display().to_string());
    let files = [
        "private.csv",
        &outside,
        "exports/../private.csv",
        "exports/link.csv",
        "exports/*.csv",
        "exports/day=1",
        "exports/day=*",
        "exports/up/privat",
        "exports/.*/private.csv",
        "-",
    ];
    let sides = [
        json!({ "connection": "sqlite://test.sqlite", "table": "a" }),
        json!({ "connection": "duck", "query": "@private.csv" }),
    ];
    let sides = files.map(|file| json!({ "file": file })).into_iter().chain(sides).map(|side| with("source", side));
    let settings =
        ["rows", "accept", "recheck", "save_rules", "mappings", "materialize", "llm", "llm_notes", "memory_limit"]
            .map(|name| with(name, "private.csv".into()));
    for spec in sides.chain(settings).chain([
        json!([]),
        with("source", json!(["duck", "a", null, null, null])),
        with("where", "v = ';'".into()),
        with("key", json!(7)),
    ]) {
        let (status, refusal) = server.call("POST /v1/diffs", Some(&spec));
        assert!(status == 400 && !refusal.to_string().contains("test.duckdb"), "{spec}: {status} {refusal}");
    }
    assert_eq!(server.call("POST /v1/diffs", Some(&with("where", "x".repeat(300_000).into()))).0, 413);
    let expanded = server.finish(&server.submit(&with("where", "v <> '${WHYDIFF_JWT_SECRET}'".into())));
    assert!(expanded["status"] == "done" && !expanded.to_string().contains(SECRET), "{expanded}");
}

#[test]
fn sql_cannot_read_other_files() {
    let folder = project("");
    folder.database(Engine::Duckdb).execute(&format!("copy a to '{}/exports/a[1].parquet'", folder.path().display()));
    let (server, query) = (Served::start(&folder), |connection: &str, sql: &str| {
        with("source", json!({ "connection": connection, "query": sql }))
    });
    let of_file =
        |file: &str, filter: &str| json!({ "source": { "file": file }, "target": { "file": file }, "where": filter });
    let peek = "v = (select content from read_text('private.csv'))";
    for (spec, words) in [
        (query("duck", "select * from 'private.csv'"), "disabled"),
        (query("duck", "select 1 as id, file as v from glob('*')"), "disabled"),
        (with("source_expr", json!({ "v": "(select v from read_csv('private.csv'))" })), "disabled"),
        (of_file("exports/a.csv", peek), "disabled"),
        (of_file("exports/a[1].parquet", peek), "disabled"),
        (query("lite", "select 1 as id, readfile('private.csv') as v"), "no such function"),
        (query("lite", "attach 'private.csv' as other"), "must only read"),
    ] {
        let job = server.finish(&server.submit(&spec));
        assert!(
            job["status"] == "failed"
                && job["error"].as_str().unwrap().contains(words)
                && !job.to_string().contains("hunter2"),
            "{job}"
        );
    }
    assert_eq!(
        server.finish(&server.submit(&of_file("exports/a[1].parquet", "id > 1")))["report"]["rows"]["unchanged"],
        3
    );
}

#[test]
fn the_server_hands_out_a_repair_and_does_not_run_it() {
    let folder = project("");
    let (server, target) = (Served::start(&folder), folder.database(Engine::Sqlite));
    let repair = |spec: &Value| {
        let id = server.submit(spec);
        server.finish(&id);
        server.call(&format!("POST /v1/diffs/{id}/repair"), Some(&json!({ "delete": true })))
    };
    let (original, (status, scripts)) = (target.lines("select * from b"), repair(&tables()));
    assert_eq!((status, target.lines("select * from b")), (200, original.clone()), "{scripts}");
    target.execute(scripts["script"].as_str().unwrap());
    assert_eq!(target.lines("select * from b"), ["1 x", "2 y", "3 z", "4 w"]);
    target.execute(scripts["undo"].as_str().unwrap());
    assert_eq!(target.lines("select * from b"), original);

    let (status, refusal) = repair(&with("no_values", true.into()));
    assert!(status == 400 && refusal["error"].as_str().unwrap().contains("--no-values"), "{refusal}");
}
