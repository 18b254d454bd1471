//! The web app's runs: following one, working through its causes, and keeping a comparison signed off.

use std::process::{Child, Command};

use jsonwebtoken::Algorithm;
use serde_json::{Value, json};

use super::browser::{Browser, ENTER, Setup};
use super::{example, open_app, pick, sign_in};
use crate::faults::wait_until;
use crate::support::served::{Provider, Served, token};
use crate::support::{Engine, Folder};

in_browsers!(
    a_comparison_is_signed_off,
    a_saved_comparison_is_scheduled_edited_and_deleted,
    a_run_is_followed_through_a_proxy_and_a_restart,
    a_providers_token_gives_only_its_roles
);

fn shop(settings: &str) -> Folder {
    let folder = example();
    let load = |table: &str, side: &str| {
        format!("create table {table} as from '{}/{side}/orders.csv';", folder.path().display())
    };
    folder.database(Engine::Duckdb).execute(&[load("orders", "old"), load("orders_new", "new")].concat());
    folder.write("whydiff.toml", format!("[connections.shop]\nurl = 'duckdb://test.duckdb'\n[server]\n{settings}"));
    folder
}

fn orders() -> Value {
    json!({ "source": { "connection": "shop", "table": "orders" }, "target": { "connection": "shop", "table": "orders_new" } })
}

/// It waits for changes that never come.
fn endless() -> Value {
    let mut spec = orders();
    spec["settle"] = "10m".into();
    spec
}

fn of_cause(words: &str, text: &str) -> String {
    format!("//section[contains(., '{words}')]//*[self::a or self::button][.='{text}']")
}

/// The steps of the guide. `picture` is told the name of each screen that the guide shows.
fn sign_off(browser: &Browser, picture: impl Fn(&str)) {
    let folder = shop("");
    let mut server = Served::start(&folder);
    server.token = token(&folder, &["--subject", "reviewer", "--role", "run,accept"]);
    open_app(browser, &server);
    pick(browser, "orders", "orders_new");
    browser.text_with("The key is inferred");
    picture("form");
    browser.choose("Run");
    browser.text_with("5 causes to go through");

    browser.click(&of_cause("rounded", "Rows"));
    browser.text_with("The first 100 rows");
    browser.choose("Download as CSV");
    let id = browser.value("location.hash.split('=')[1]");
    let file = browser.downloaded(&format!("rows-{}.csv", id.as_str().unwrap()));
    assert_eq!(file.lines().filter(|line| line.contains(",total,")).count(), 245);
    browser.type_into("//input[@id='search']", &format!("nowhere{ENTER}"));
    browser.text_with("All of them were searched");
    browser.type_into("//input[@id='search']", &format!("1070{ENTER}"));
    browser.text_with("217.316 → 217.32");
    picture("rows");

    browser.choose("Causes");
    for (count, (cause, reason)) in
        [("rounded", "The new shop keeps cents"), ("+2 h", "German times are local")].iter().enumerate()
    {
        browser.click(&of_cause(cause, "Accept…"));
        browser.press(reason);
        picture("causes");
        browser.press(ENTER);
        browser.text_with(&format!("{} of 5 causes accepted", count + 1));
    }
    browser.choose("Run again to see what is left");
    browser.text_with("3 causes to go through");
    browser.choose("Download the rules");
    assert!(browser.downloaded("rules.toml").contains("The new shop keeps cents (accepted by reviewer"));
    browser.choose("Repair script for all causes");
    browser.choose("Download the repair");
    let script = browser.downloaded("repair-all.sql");
    browser.click("//h1/a");
    browser.text_with("2 accepted");
    picture("history");

    folder.database(Engine::Duckdb).execute(&script);
    browser.choose("Run now");
    assert!(browser.text_with("No difference is left").contains("gone"));
}

fn a_comparison_is_signed_off(browser: &Browser) {
    sign_off(browser, |_| {});
}

#[test]
#[ignore = "it rewrites the guide's pictures"]
fn take_pictures() {
    let browser = Browser::start(Setup { is_firefox: false, width: 960, has_mouse: true });
    let path = |name: &str| format!("{}/docs/guides/pictures/{name}.png", env!("CARGO_MANIFEST_DIR"));
    sign_off(&browser, |name| std::fs::write(path(name), browser.picture()).unwrap());
}

fn a_saved_comparison_is_scheduled_edited_and_deleted(browser: &Browser) {
    let folder = shop("");
    let server = Served::start(&folder);
    open_app(browser, &server);
    pick(browser, "orders", "orders_new");
    browser.text_with("The key is inferred");
    browser.choose("Save it, and run it on a schedule");
    browser.type_into("//input[@id='name']", "Nightly orders");
    browser.select("//select[@id='every']", "1d");
    browser.choose("Save and run");
    assert!(!browser.text_with("5 causes to go through").contains("Accept…"));
    browser.choose("Edit");
    browser.click("//input[@aria-label='Compare: total']");
    browser.choose("Save and run");
    browser.text_with("4 causes to go through");
    browser.choose("Saved");
    assert!(browser.text_with("Every day, next on").contains("4 persisting"));
    browser.choose("Nightly orders");
    browser.choose("Edit");
    browser.text_with("The key is given");
    browser.back();
    let id = server.call("GET /v1/comparisons", None).1["comparisons"][0]["id"].take();
    server.call(
        &format!("PUT /v1/comparisons/{}", id.as_str().unwrap()),
        Some(&json!({ "name": "Theirs", "spec": orders() })),
    );
    browser.choose("Edit");
    browser.text_with("Edit Theirs");
    browser.back();
    browser.text_with("History");
    browser.choose("Delete");
    browser.confirm();
    browser.text_with("Nothing is saved yet");
    browser.choose("Past runs");
    browser.click("//table//a");
    browser.choose("Delete");
    browser.confirm();
    browser.find("//tbody[count(tr) = 1]");
}

/// nginx with its defaults, which hold a response back, serving the app under `/diffs/`.
struct Proxy(Child, String);

impl Proxy {
    fn start(folder: &Folder, server: &Served) -> Self {
        let address = std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
        let folders =
            ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"].map(|own| format!("{own}_temp_path {own};")).concat();
        let site = format!("server {{ listen {address}; location /diffs/ {{ proxy_pass {}/; }} }}", server.url);
        let all =
            format!("daemon off; master_process off; pid pid; events {{}} http {{ access_log off; {folders} {site} }}");
        let mut command = Command::new("nginx");
        command.args(["-e", "error.log", "-c"]).arg(folder.write("nginx.conf", all)).arg("-p").arg(folder.path());
        let proxy = Self(command.spawn().expect("scripts/test installs it"), format!("http://{address}/diffs/"));
        wait_until("nginx listens", || std::net::TcpStream::connect(address).ok());
        proxy
    }
}

impl Drop for Proxy {
    fn drop(&mut self) {
        let _ = self.0.kill().and_then(|()| self.0.wait());
    }
}

fn a_run_is_followed_through_a_proxy_and_a_restart(browser: &Browser) {
    let folder = shop("max_jobs = 1");
    let server = Served::start(&folder);
    let (proxy, address) = (Proxy::start(&folder, &server), server.url[7..].to_string());
    let [first, second, third] = [(); 3].map(|()| server.submit(&endless()));
    browser.open(&format!("{}#run/{second}", proxy.1));
    sign_in(browser, &server.token);
    browser.text_with("Waiting for its turn");
    server.call(&format!("POST /v1/diffs/{first}/cancel"), None);
    let is_under_way = "//*[@role='status'][not(contains(., 'Waiting for its turn') or contains(., 'lost'))]";
    browser.find(is_under_way);

    drop(server);
    browser.text_with("The connection to the server was lost");
    assert_eq!(browser.property("//progress", "hidden"), true);
    let server = Served::start_at(&folder, &address);
    browser.find(is_under_way);
    browser.choose("Cancel");
    browser.text_with("It was cancelled");

    browser.choose("Past runs");
    browser.find("//tbody/tr[1]//*[.='running']");
    server.call(&format!("POST /v1/diffs/{third}/cancel"), None);
    browser.find("//tbody/tr[1]//*[.='cancelled']");
    browser.open(&format!("{}#run/none", proxy.1));
    browser.text_with("There is no such run");
}

fn a_providers_token_gives_only_its_roles(browser: &Browser) {
    let provider = Provider::start();
    let folder = shop(&format!("{}\nissuer = 'idp'\naudience = 'whydiff'\nroles_claim = 'groups'", provider.keys()));
    let server = Served::start(&folder);
    let with_groups = |groups: Value| {
        provider.token(Algorithm::RS256, json!({ "iss": "idp", "aud": "whydiff", "sub": "auditor", "groups": groups }))
    };
    assert_eq!(server.call_as(&with_groups(Value::Null), "GET /v1/diffs", None).0, 403);
    server.finish(&server.submit(&orders()));
    browser.open(&server.url);
    sign_in(browser, &with_groups(json!(["staff", "whydiff.read"])));
    browser.click("//table//a");
    let text = browser.text_with("5 causes to go through");
    assert!(["Accept…", "Run again", "Delete", "Repair script"].iter().all(|words| !text.contains(words)), "{text}");
}
