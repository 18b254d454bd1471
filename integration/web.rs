//! The report and the web app in a real browser, and the servers through real clients.

use std::process::Command;

use serde_json::{Value, json};

use crate::browser::Browser;
use crate::support::database::variable;
use crate::support::served::Served;
use crate::support::{Engine, Folder, Run};

const HOSTILE: &str =
    r#""'><img src=x onerror=window.struck=1></pre></script><script>window.struck=1</script>{{ 7*7 }}"#;
const ENTER: &str = "\u{e007}";

/// Markup in a table's name, a column's, a key and cells.
fn project() -> Folder {
    let (folder, text) = (Folder::new(), HOSTILE.replace('\'', "''"));
    let database = folder.database(Engine::Duckdb);
    let columns =
        |price: &str| format!(r#"id text primary key, {price} decimal(9,3), "<img src=y>" text, loaded_at timestamp"#);
    database.create(
        r#""<img src=z>""#,
        &columns("price"),
        &format!("('a',1.234,'x','2031-01-01'),('b',5.678,NULL,'2031-01-01'),('{text}',1,'{text}',NULL)"),
    );
    database.create(
        "copy",
        &columns("cost"),
        &format!("('a',1.23,'{text}','2031-02-02'),('b',5.68,NULL,'2031-02-02')"),
    );
    database.create("patients", "id int, name text", "(1,'Quillon')");
    folder.write("whydiff.toml", "[connections.shop]\nurl = 'duckdb://test.duckdb'\n");
    folder
}

fn assert_is_text(browser: &Browser) {
    assert_eq!(
        browser.value("[window.struck ?? 0, document.querySelectorAll('img').length, document.scripts.length]"),
        json!([0, 0, 1])
    );
}

#[test]
fn the_web_app_goes_from_sign_in_to_a_report() {
    let (folder, browser) = (project(), Browser::start());
    let server = Served::start(&folder);
    browser.open(&server.url);
    browser.type_into("//input[@id='token']", &format!("wrong{ENTER}"));
    browser.text_with("the token is not valid");
    browser.type_into("//input[@id='token']", &format!("{}{ENTER}", server.token));
    browser.type_into("//input[@id='source']", r#""<img src=z>""#);
    browser.type_into("//input[@id='target']", &format!("<img src=w>{ENTER}"));
    browser.text_with("target `<img src=w>`: there is no such table");
    assert_is_text(&browser);
    browser.value("document.getElementById('target').value = ''");
    browser.type_into("//input[@id='target']", &format!("copy{ENTER}"));
    assert!(browser.text_with("The key is declared").contains("It looks like an audit column"));
    assert_is_text(&browser);
    browser.click("//select[@aria-label='Target column for price']/option[@value='cost']");
    browser.click("//button[.='Run']");

    browser.enter_frame(Some("//iframe"));
    assert!(browser.text_with("Different").contains("price was rounded to 2 places"));
    assert!(browser.value("document.body.textContent").as_str().unwrap().contains(HOSTILE));
    assert_eq!(
        browser.value(
            "[document.querySelector('.tools').hidden, getComputedStyle(document.querySelector('.tiles')).display]"
        ),
        json!([false, "grid"])
    );
    assert_is_text(&browser);
    browser.enter_frame(None);
    browser.click("//a[.='Past runs']");
    assert!(browser.text_with("2 changed, 1 removed").contains("<img src=z> → copy"));
    assert_is_text(&browser);
    browser.click("//a[.='Sign out']");
    browser.text_with("Token");
}

#[test]
fn the_report_stands_alone_and_is_filtered_by_keyboard() {
    let (folder, browser) = (project(), Browser::start());
    let (filter, arguments) = (
        format!("id <> '{} '", HOSTILE.replace('\'', "''")),
        ["diff", "shop", r#""<img src=z>""#, "copy", "--map", "price=cost"],
    );
    let more = [
        "-w",
        &filter,
        "--partition",
        "<img src=y>",
        "--time-dimension",
        "loaded_at",
        "--format",
        "html",
        "-o",
        "report.html",
    ];
    assert_eq!(folder.run(&[&arguments[..], &more].concat()).status, Some(1));
    browser.open(&format!("file://{}/report.html", folder.path().display()));
    let headings =
        browser.value("[...document.querySelectorAll('h1, h2')].map(heading => heading.firstChild.data.trim())");
    assert_eq!(
        headings,
        json!([
            "Different",
            "Why",
            "Evidence",
            "Control totals",
            "Distributions",
            "Over time",
            "By partition",
            "Schema and mapping",
            "Audit trail"
        ])
    );
    assert_eq!(browser.value("performance.getEntriesByType('resource').length"), 0);
    assert_is_text(&browser);
    assert!(browser.value("document.querySelector('.long').textContent").as_str().unwrap().contains("full join"));
    browser.press(&format!("j{ENTER}"));
    assert_eq!(browser.value("document.querySelector('.cause').open"), false);
    browser.press("/rounded");
    let shown = "[...document.querySelectorAll('.cause')].filter(cause => !cause.hidden).flatMap(cause => [...cause.querySelectorAll('del')].map(old => old.textContent))";
    assert_eq!(browser.value(&format!("{shown}.sort()")), json!(["4", "78"]));
}

#[test]
fn a_report_of_many_tables_lists_what_differs_first() {
    let (folder, browser) = (Folder::new(), Browser::start());
    for (table, side) in (0..12).flat_map(|table| [(table, "old"), (table, "new")]) {
        folder.write(&format!("{side}/t{table}.csv"), format!("id,v\n1,{}\n", if table == 7 { side } else { "x" }));
    }
    assert_eq!(folder.run(&["schemas", "old", "new", "--format", "html", "-o", "all.html"]).status, Some(1));
    browser.open(&format!("file://{}/all.html", folder.path().display()));
    let shown = || {
        browser
            .value("[...document.querySelectorAll('.entry:not([hidden]) > summary b')].map(name => name.textContent)")
    };
    assert_eq!((&shown()[0], shown().as_array().unwrap().len()), (&json!("t7"), 12));
    // The whole list is in sight, with each table's causes.
    assert_eq!(browser.value("document.querySelectorAll('.entry[open]').length"), 0);
    assert_eq!(browser.value("document.querySelector('.entry .labels').textContent.trim()"), "Unexplained");
    browser.click("//input[@id='differing']");
    assert_eq!(shown(), json!(["t7"]));
}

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

#[test]
fn the_wheel_installs_a_binary_that_runs() {
    let folder = project();
    let run = |program: &str, arguments: &[&str]| {
        let run = Run::from(
            Command::new(program)
                .args(arguments)
                .current_dir(folder.path())
                .env_remove("LD_LIBRARY_PATH")
                .output()
                .unwrap(),
        );
        assert_eq!(run.status, Some(0), "{run:?}");
        run.stdout
    };
    let (here, installed) =
        (folder.path().display(), |name: &str| format!("{}/venv/bin/{name}", folder.path().display()));
    run(
        concat!(env!("CARGO_MANIFEST_DIR"), "/scripts/wheel"),
        &[env!("CARGO_BIN_EXE_whydiff"), &format!("{here}/dist")],
    );
    run("python3", &["-m", "venv", "venv"]);
    run(&installed("pip"), &["install", "--no-index", "--find-links", "dist", "whydiff"]);
    assert!(run(&installed("whydiff"), &["diff", "shop", "copy", "copy"]).contains("same"));
    assert!(
        run("ldd", &[&installed("whydiff")]).contains(&format!("{here}/venv/")),
        "it must not need the checkout's library"
    );
    assert!(folder.read("venv/share/man/man1/whydiff-serve.1").contains("listen"));
    let completed = "source venv/share/bash-completion/completions/whydiff; COMP_WORDS=(whydiff diff --materi); COMP_CWORD=2; _whydiff whydiff --materi diff; echo $COMPREPLY";
    assert_eq!(run("bash", &["-c", completed]), "--materialize\n");
}
