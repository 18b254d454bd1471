//! The API's document and the MCP server, through real clients.

use std::process::Command;

use serde_json::{Value, json};

use super::project;
use crate::support::database::variable;
use crate::support::served::Served;
use crate::support::{Engine, Folder, Run};

fn python(folder: &Folder, arguments: &[&str]) -> Run {
    let mut command = Command::new(concat!(env!("CARGO_MANIFEST_DIR"), "/.cache/clients/bin/python"));
    command.args(arguments).current_dir(folder.path()).output().expect("scripts/test installs the clients").into()
}

#[test]
fn the_openapi_document_is_valid() {
    let folder = project();
    folder.write("openapi.json", Served::start(&folder).call("GET /openapi.json", None).1.to_string());
    let run = python(&folder, &["-m", "openapi_spec_validator", "openapi.json"]);
    assert_eq!(run.status, Some(0), "{run:?}");
}

/// What the official Python client gets for each call. In arguments, `$diff` is the id of the latest diff.
fn mcp(folder: &Folder, calls: Value) -> Value {
    let client = concat!(env!("CARGO_MANIFEST_DIR"), "/integration/mcp_client.py");
    python(folder, &[client, env!("CARGO_BIN_EXE_whydiff"), &calls.to_string()]).report()
}

#[test]
fn an_mcp_client_completes_a_diff_and_sees_no_value() {
    let folder = project();
    let elsewhere = folder.database(Engine::Postgres);
    let rows = |factor: u32| {
        (1..=40).map(|id| format!("({id},{},'Quillon {}')", id * factor, id * factor)).collect::<Vec<_>>().join(",")
    };
    folder.database(Engine::Duckdb).create("agents", "id int primary key, cents int, owner text", &rows(1));
    elsewhere.create("agents", "id int primary key, cents int, owner text", &rows(100));
    let config =
        format!("{}[connections.pg]\nurl = '{}'\n", folder.read("whydiff.toml"), variable("WHYDIFF_TEST_POSTGRES"));
    folder.write("whydiff.toml", &config);
    let side = |connection: &str, table: &str| json!({ "connection": connection, "table": table });
    let sides = json!({ "source": side("shop", "agents"), "target": side("pg", "agents") });
    let (regulated, query) =
        (side("shop", "main.`PAT`IENTS"), json!({ "connection": "shop", "query": "select * from patients" }));
    let calls = json!([
        ["list_connections", {}], ["inspect", sides], ["profile", sides], ["diff", sides], ["explain", { "diff": "$diff" }],
        ["list_connections", { "connection": "shop" }],
        ["diff", { "source": regulated, "target": regulated }],
        ["diff", { "source": query, "target": query }],
        ["diff", { "source": side(&elsewhere.url, "agents"), "target": side("pg", "agents") }],
        ["diff", { "source": regulated, "target": regulated, "no_values": false }],
    ]);
    let seen = mcp(&folder, calls.clone());
    let results = &seen["results"];
    assert_eq!(seen["tools"], json!(["list_connections", "inspect", "profile", "diff", "explain"]));
    assert!(seen["prompt"].as_str().unwrap().contains("1. list_connections"));
    assert_eq!(results[0]["connections"][0], json!({ "engine": "postgres", "name": "pg" }));
    assert_eq!(
        [&results[1]["key"][0]["source"], &results[2]["verdict"], &results[3]["verdict"]],
        ["id", "different", "different"]
    );
    assert!(results[3]["rows"]["changed"] == 40 && results[4].to_string().contains("UnitChange"), "{results}");
    assert_eq!(results[5]["need_allowing"], json!(["patients"]));
    for (index, words) in
        [(6, "regulated data"), (7, "turned off"), (8, "whydiff.toml names"), (9, "takes no `no_values`")]
    {
        assert!(results[index].as_str().unwrap().contains(words), "{}", results[index]);
    }
    assert!(!seen.to_string().contains("Quillon") && !seen.to_string().contains(":whydiff@"), "{seen}");

    folder.write("whydiff.toml", format!("{config}[mcp]\nvalues = true\nsql = true\n"));
    let results = &mcp(&folder, calls.clone())["results"];
    assert!(
        results[4].to_string().contains("Quillon") && results[7].as_str().unwrap().contains("regulated data"),
        "{results}"
    );
    folder.write("whydiff.toml", format!("{config}[mcp]\nallow = ['patients']\n"));
    assert_eq!(mcp(&folder, calls)["results"][6]["verdict"], "same");
}
