//! Taking a comparison from different to signed off, through the server's API.

use std::time::Duration;

use serde_json::{Value, json};

use crate::support::served::{Served, token};
use crate::support::{Folder, http};

struct Team {
    server: Served,
    folder: Folder,
}

/// 300 orders, whose totals are rounded in the target. `row` can change the target's country, or drop the row.
fn write_orders(folder: &Folder, row: fn(u32) -> Option<&'static str>) {
    let old: String = (1..=300).map(|id| format!("{id},NL,{id}.12{}\n", id % 4 + 1)).collect();
    let new: String = (1..=300).filter_map(|id| Some(format!("{id},{},{id}.12\n", row(id)?))).collect();
    folder.write("old/orders.csv", format!("id,country,total\n{old}"));
    folder.write("new/orders.csv", format!("id,country,total\n{new}"));
}

fn orders() -> Value {
    json!({ "source": { "file": "old/orders.csv" }, "target": { "file": "new/orders.csv" }, "key": ["id"] })
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_else(|| panic!("{value} is not text"))
}

fn eventually<T>(check: impl Fn() -> Option<T>) -> T {
    (0..1_200).find_map(|_| (std::thread::sleep(Duration::from_millis(50)), check()).1).expect("it never happened")
}

impl Team {
    fn start(settings: &str) -> Self {
        let folder = Folder::new();
        write_orders(&folder, |_| Some("NL"));
        folder.write("whydiff.toml", format!("[server]\nfolders = ['old', 'new']\n{settings}"));
        let mut server = Served::start(&folder);
        server.token = token(&folder, &["--subject", "reviewer", "--role", "run,accept"]);
        Self { server, folder }
    }

    fn get(&self, path: &str) -> Value {
        self.send(&format!("GET {path}"), Value::Null)
    }

    fn send(&self, line: &str, body: Value) -> Value {
        let (status, answer) =
            self.server.call(&line.replacen(' ', " /v1/", 1), Some(&body).filter(|own| !own.is_null()));
        assert!(status < 300, "{line}: {answer}");
        answer
    }

    fn save(&self, definition: Value) -> String {
        text(&self.send("POST comparisons", definition)["id"]).into()
    }

    fn run(&self, comparison: &str) -> Value {
        self.server.finish(text(&self.send(&format!("POST comparisons/{comparison}/runs"), Value::Null)["id"]))
    }

    fn causes(&self, job: &Value) -> Vec<Value> {
        let found = self.get(&format!("diffs/{}/causes", text(&job["id"])));
        ["causes", "earlier"].iter().flat_map(|name| found[name].as_array().unwrap().clone()).collect()
    }

    fn changes(&self, job: &Value) -> Vec<String> {
        let words = |cause: &Value| format!("{} {}", text(&cause["label"]), text(&cause["change"]));
        let mut all: Vec<String> = self.causes(job).iter().map(words).collect();
        all.sort();
        all
    }

    fn accept(&self, job: &Value, cause: &Value, expires: Value) -> Value {
        let body =
            json!({ "cause": cause["id"], "table": cause["table"], "reason": "Agreed \"so\"\n", "expires": expires });
        self.send(&format!("POST diffs/{}/acceptances", text(&job["id"])), body)
    }
}

#[test]
fn an_accepted_cause_is_recorded_and_hides_no_other() {
    let team = Team::start("");
    let first = team.server.finish(&team.server.submit(&orders()));
    let (cause, line) = (&team.causes(&first)[0], format!("POST /v1/diffs/{}/acceptances", text(&first["id"])));
    let refused = [
        json!({ "cause": cause["id"], "reason": " " }),
        json!({ "cause": cause["id"], "reason": "r", "expires": "2001-01-01T00:00:00Z" }),
        json!({ "cause": "none", "reason": "r" }),
    ];
    assert_eq!(refused.map(|body| team.server.call(&line, Some(&body)).0), [400, 400, 404]);
    let saved = team.accept(&first, cause, Value::Null);
    let (id, acceptance) = (text(&saved["id"]), &saved["acceptances"][0]);
    assert_eq!([&saved["name"], &acceptance["by"]], ["old/orders.csv -> new/orders.csv", "reviewer"]);
    let second = team.run(id);
    assert_eq!((text(&second["verdict"]), team.changes(&second)), ("same", vec!["Rounding accepted".into()]));

    team.folder.write("rules.toml", text(&team.get(&format!("comparisons/{id}/rules.toml"))));
    let by_command = team.folder.run(&["diff", "old/orders.csv", "new/orders.csv", "--accept", "rules.toml"]);
    assert!(
        by_command.status == Some(0) && team.folder.read("rules.toml").contains("by reviewer at 20"),
        "{by_command:?}"
    );

    team.folder.write("new/orders.csv", team.folder.read("new/orders.csv").replace("\n7,NL,7.12", "\n7,NL,7.13"));
    assert_eq!(team.run(id)["report"]["rows"]["changed"], 1);
    team.send(&format!("DELETE comparisons/{id}/acceptances/{}", text(&acceptance["id"])), Value::Null);
    assert_eq!(team.run(id)["report"]["rows"]["changed"], 300);
    assert_eq!(team.get(&format!("comparisons/{id}"))["acceptances"][0]["withdrawn"]["by"], "reviewer");
}

#[test]
fn an_acceptance_ends_at_its_time_or_with_its_sides() {
    let team = Team::start("");
    let id = team.save(json!({ "name": "Orders", "spec": orders() }));
    let (first, path) = (team.run(&id), format!("comparisons/{id}"));
    let (cause, soon) = (&team.causes(&first)[0], jiff::Timestamp::now() + Duration::from_secs(4));
    team.accept(&first, cause, soon.to_string().into());
    eventually(|| (team.get(&path)["acceptances"][0]["in_force"] == false).then_some(()));
    assert_eq!(team.run(&id)["verdict"], "different");

    team.accept(&first, cause, Value::Null);
    let mut edit = json!({ "name": "Orders", "spec": orders(), "revision": 1 });
    edit["spec"]["source"]["file"] = "new/orders.csv".into();
    let runner = token(&team.folder, &[]);
    let as_runner = |method: &str| team.server.call_as(&runner, &format!("{method} /v1/{path}"), Some(&edit)).0;
    assert_eq!(["PUT", "DELETE"].map(as_runner), [403; 2]);
    assert_eq!(team.send(&format!("PUT {path}"), edit.clone())["acceptances"][1]["withdrawn"]["with_sides"], true);
    assert_eq!(as_runner("PUT"), 409);
    team.send(&format!("DELETE {path}"), Value::Null);
    assert_eq!(
        [&team.get("comparisons")["comparisons"], &team.get("diffs")["diffs"][1]["id"]],
        [&json!([]), &first["id"]]
    );
}

#[test]
fn an_acceptance_that_no_longer_fits_fails_the_run_and_says_what_to_do() {
    let team = Team::start("");
    let id = team.save(json!({ "name": "Orders", "spec": orders() }));
    let first = team.run(&id);
    team.accept(&first, &team.causes(&first)[0], Value::Null);
    for path in ["old/orders.csv", "new/orders.csv"] {
        team.folder.write(path, team.folder.read(path).replacen("total", "amount", 1));
    }
    let second = team.run(&id);
    assert!(second["status"] == "failed" && second.to_string().contains("withdraw it"), "{second}");
}

#[test]
fn a_table_that_fails_has_no_cause_called_gone() {
    let team = Team::start("");
    let spec = json!({ "source": { "folder": "old" }, "target": { "folder": "new" }, "key": ["id"] });
    let id = team.save(json!({ "name": "All", "spec": spec }));
    assert_eq!(team.changes(&team.run(&id)), ["Rounding new"]);
    team.folder.write("new/orders.csv", "id,country,total\n1,\"NL,1.12\n");
    assert_eq!(team.changes(&team.run(&id)), ["Failed new"]);
}

#[test]
fn history_follows_causes_and_the_webhook_hears_of_new_ones() {
    let hook = http::Server::start(|_, _| http::ok(json!({})));
    let team = Team::start(&format!("webhook = '{}/hook'\npublic_url = 'https://diffs.test/'", hook.url));
    let id = team.save(json!({ "name": "<Orders>", "spec": orders() }));
    let call = |index: usize| eventually(|| hook.seen("hook").get(index).map(http::Request::json));
    assert_eq!(team.changes(&team.run(&id)), ["Rounding new"]);
    assert_eq!(call(0)["causes"][0]["label"], "Rounding");
    write_orders(&team.folder, |id| (id <= 250).then_some("NL"));
    let second = team.run(&id);
    assert_eq!(team.changes(&second), ["MissingRange new", "Rounding persisting"]);
    assert_eq!(
        call(1)["text"],
        format!("whydiff: &lt;Orders&gt; has 1 new cause. https://diffs.test/#run/{}", text(&second["id"]))
    );
    write_orders(&team.folder, |_| Some("NL"));
    assert_eq!(team.changes(&team.run(&id)), ["MissingRange gone", "Rounding persisting"]);
    team.folder.write("old/orders.csv", "other\n1\n");
    assert_eq!([team.run(&id), team.run(&id)].map(|job| job["status"].clone()), ["failed"; 2]);
    assert_eq!((text(&call(2)["event"]), hook.seen("hook").len()), ("failed", 3));
}

#[test]
fn a_loss_of_other_rows_is_another_cause() {
    let team = Team::start("");
    let write = |side: &str, countries: &[&str]| {
        let all = (0..400).map(|id| (id, ["DE", "FR", "NL", "US"][id * id / 7 % 4]));
        let rows = all.filter(|(_, own)| countries.contains(own)).map(|(id, own)| format!("{id},{own}\n"));
        team.folder.write(&format!("{side}/orders.csv"), format!("id,country\n{}", String::from_iter(rows)));
    };
    write("old", &["DE", "FR", "NL", "US"]);
    write("new", &["DE", "FR", "NL"]);
    let id = team.save(json!({ "name": "Orders", "spec": orders() }));
    let first = team.run(&id);
    team.accept(&first, &team.causes(&first)[0], Value::Null);
    write("new", &["FR", "NL"]);
    assert_eq!(team.changes(&team.run(&id)), ["MissingRange accepted", "MissingRange new"]);
    write("new", &["DE", "FR", "NL"]);
    assert_eq!(team.changes(&team.run(&id)), ["MissingRange gone"]);
    let written = team.send("POST written", json!({ "spec": orders(), "comparison": id }));
    assert!(text(&written["command"]).contains("--accept rules.toml"), "{written}");
}

#[test]
fn a_profile_calls_no_cause_gone() {
    let team = Team::start("");
    let id = team.save(json!({ "name": "Orders", "spec": orders() }));
    let run_by = |algorithm: &str| {
        let mut edit = json!({ "name": "Orders", "spec": orders() });
        edit["spec"]["algorithm"] = algorithm.into();
        team.send(&format!("PUT comparisons/{id}"), edit);
        team.changes(&team.run(&id))
    };
    assert_eq!(["auto", "profile", "auto"].map(run_by), [vec!["Rounding new"], vec![], vec!["Rounding persisting"]]);
}

#[test]
fn repeated_rows_cannot_be_accepted() {
    let team = Team::start("");
    let rows = |step: usize| (0..300).step_by(step).map(|id| format!("{id},{}\n", ["FR", "NL", "US"][id % 3]));
    team.folder.write("old/orders.csv", format!("id,country\n{}", String::from_iter(rows(1))));
    team.folder.write("new/orders.csv", format!("id,country\n{}", String::from_iter(rows(1).chain(rows(3)))));
    let cause = &team.causes(&team.server.finish(&team.server.submit(&orders())))[0];
    assert_eq!(
        [&cause["label"], &cause["where"], &cause["rules"]],
        [&json!("Duplication"), &json!("country = 'FR'"), &Value::Null]
    );
}

#[test]
fn a_webhook_that_refuses_is_noted_on_the_run() {
    let hook = http::Server::start(|_, _| (404, String::new()));
    let team = Team::start(&format!("webhook = '{}/secret'", hook.url));
    let job = team.run(&team.save(json!({ "name": "Orders", "spec": orders() })));
    let error =
        eventually(|| team.get(&format!("diffs/{}", text(&job["id"])))["webhook_error"].as_str().map(String::from));
    assert_eq!((text(&job["status"]), &*error), ("done", "the webhook answered with HTTP 404"));
}

#[test]
fn a_schedule_outlives_a_restart() {
    let mut team = Team::start("");
    let definition = |every: &str| json!({ "name": "Orders", "spec": orders(), "schedule": { "every": every } });
    assert_eq!(
        ["0s", "999d", "daily"].map(|own| team.server.call("POST /v1/comparisons", Some(&definition(own))).0),
        [400; 3]
    );
    let path = format!("diffs?comparison={}", team.save(definition("1s")));
    team.server.child.kill().and_then(|()| team.server.child.wait()).unwrap();
    team.server = Served::start(&team.folder);
    let is_second = |job: &&Value| job["changes"]["persisting"] == 1;
    assert_eq!(eventually(|| team.get(&path)["diffs"].as_array()?.iter().find(is_second).cloned())["by"], "schedule");
}

#[test]
fn old_runs_are_removed_except_the_latest_of_a_saved_comparison() {
    for (keep_rows, rows_status) in [("keep_rows = '1s'", 410), ("", 200)] {
        let team = Team::start(&format!("keep_runs = '4s'\n{keep_rows}"));
        let kept = team.run(&team.save(json!({ "name": "Orders", "spec": orders() })));
        let lone = team.server.submit(&orders());
        let status = |path: &str| team.server.call(&format!("GET /v1/diffs/{path}"), None).0;
        eventually(|| (status(&lone) == 404).then_some(()));
        let id = text(&kept["id"]);
        assert_eq!([status(&format!("{id}/report.html")), status(&format!("{id}/rows"))], [200, rows_status]);
        assert_eq!(team.folder.path().join(format!("whydiff-jobs/{id}/rows.jsonl")).exists(), rows_status == 200);
    }
}

#[test]
fn all_rows_of_a_cause_can_be_searched_and_downloaded() {
    let team = Team::start("");
    write_orders(&team.folder, |id| (id <= 250).then_some(if id == 77 { "=Émile" } else { "NL" }));
    let job = team.server.finish(&team.server.submit(&orders()));
    let get = |rest: &str| team.get(&format!("diffs/{}/rows{rest}", text(&job["id"])));
    for cause in team.causes(&job) {
        let (rows, id) = (cause["rows"].as_u64().unwrap() as usize, text(&cause["id"]));
        assert_eq!(get(&format!("?limit=1000&cause={id}"))["rows"].as_array().unwrap().len(), rows, "{cause}");
        // The command gives the same rows.
        team.folder.run(&[
            "diff",
            "old/orders.csv",
            "new/orders.csv",
            "-k",
            "id",
            "--rows",
            "r.jsonl",
            "--rows-of",
            id,
        ]);
        assert_eq!(team.folder.read("r.jsonl").lines().count(), rows, "{cause}");
    }
    assert_eq!(get("?search=éMILE")["rows"][0]["key"]["id"], "77");
    assert_eq!(get("?search=country")["rows"], json!([]));
    assert!(text(&get(".csv?search=émile")).contains(",'=Émile"));
    assert_eq!(text(&get(".jsonl")).lines().count(), 300);
    let unknown = ["diff", "old/orders.csv", "new/orders.csv", "--rows", "r.jsonl", "--rows-of", "nothing"];
    team.folder.run(&unknown).assert_refused(&["nothing"]);
}

#[test]
fn whole_folders_are_signed_off_table_by_table() {
    let team = Team::start("[tables.copy]\nexclude = ['total']");
    team.folder.write("old/lone.csv", "id\n1\n");
    for side in ["old", "new"] {
        team.folder.write(&format!("{side}/copy.csv"), team.folder.read(&format!("{side}/orders.csv")));
    }
    let spec = json!({ "source": { "folder": "old" }, "target": { "folder": "new" } });
    let id = team.save(json!({ "name": "All", "spec": spec }));
    let first = team.run(&id);
    let rows = team.get(&format!("diffs/{}/rows?table=copy&limit=7", text(&first["id"])));
    assert_eq!(rows["rows"].as_array().unwrap().len(), 7);
    for cause in team.causes(&first).iter().filter(|cause| cause["table"] != "copy") {
        team.accept(&first, cause, Value::Null);
    }
    let second = team.run(&id);
    assert_eq!(team.changes(&second), ["Rounding accepted", "Rounding persisting", "Schema accepted"]);
    team.accept(&second, &team.causes(&second)[0], Value::Null);
    assert_eq!(team.run(&id)["verdict"], "same");
    assert!(text(&team.send("POST written", json!({ "spec": spec }))["notes"][0]).contains("[tables]"));
    let outside = json!({ "source": { "folder": "." }, "target": { "folder": "new" } });
    assert_eq!(team.server.call("POST /v1/diffs", Some(&outside)).0, 400);
    let with_comma = json!({ "source": spec["source"], "target": spec["target"], "skip": ["copy,lone"] });
    let (status, answer) = team.server.call("POST /v1/diffs", Some(&with_comma));
    assert!(status == 400 && answer.to_string().contains("no comma"), "{answer}");
}

#[test]
fn the_toml_and_the_command_are_the_same_comparison() {
    let team = Team::start("");
    let mut spec = orders();
    spec["source_where"] = "-- it's \"$HOME\"\nid > 10".into();
    spec["tolerance"] = json!(["total=0.002"]);
    spec["target_expr"] = json!({ "country": "case when id = 20 then 'a,b=c' else country end" });
    let written = team.send("POST written", json!({ "name": "it's so", "spec": spec }));
    let rows = team.server.finish(&team.server.submit(&spec))["report"]["rows"].clone();
    assert_eq!([&rows["added"], &rows["changed"]], [10, 146]);
    team.folder.write("whydiff.toml", text(&written["toml"]));
    assert_eq!(team.folder.run(&["run", "it's so", "--format", "json"]).report()["rows"], rows);
    let line = text(&written["command"]).replacen("whydiff", env!("CARGO_BIN_EXE_whydiff"), 1) + " --format json";
    let output = std::process::Command::new("sh").args(["-c", &line]).current_dir(team.folder.path()).output().unwrap();
    assert_eq!(crate::support::Run::from(output).report()["rows"], rows);
}

#[test]
fn a_saved_comparison_of_version_1_opens() {
    let mut team = Team::start("");
    let stored = include_str!("fixtures/comparison-version-1.json");
    let id = text(&serde_json::from_str::<Value>(stored).unwrap()["id"]).to_string();
    team.server.child.kill().and_then(|()| team.server.child.wait()).unwrap();
    team.folder.write(&format!("whydiff-jobs/comparisons/{id}.json"), stored);
    team.server = Served::start(&team.folder);
    assert_eq!(team.run(&id)["verdict"], "same");
}

#[test]
fn a_caller_cannot_have_a_tables_metadata_followed() {
    let team = Team::start("");
    team.folder.write("old/delta/_delta_log/00000000000000000000.json", "{}");
    team.folder.write("old/iceberg/metadata/v1.metadata.json", r#"{"id": 1, "location": "/elsewhere"}"#);
    let with_itself = |kind: &str, path: &str| json!({ "source": { kind: path }, "target": { kind: path } });
    for table in ["old/delta", "old/iceberg"] {
        team.folder.write(&format!("{table}/part.csv"), "id\n1\n");
        assert_eq!(team.server.call("POST /v1/diffs", Some(&with_itself("file", table))).0, 400, "{table}");
    }
    let run = |spec: Value| team.server.finish(&team.server.submit(&spec));
    let causes = team.causes(&run(with_itself("folder", "old")));
    assert_eq!(causes.iter().map(|cause| text(&cause["table"])).collect::<Vec<_>>(), ["delta", "iceberg"]);
    assert!(causes.iter().all(|cause| cause.to_string().contains("only through a catalog")), "{causes:?}");
    assert_eq!(run(with_itself("file", "old/iceberg/metadata/v1.metadata.json"))["report"]["rows"]["source"], 1);
}
