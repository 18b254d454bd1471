//! Rules that must hold, from the first run that suggests them to the last, on one pair of engines.

use serde_json::json;

use super::{Engine, Folder, algorithms, tables};

const ROWS: u64 = 3_000;
/// The last batch was loaded without the conversion.
const MISSED: u64 = 20;

fn rows(is_target: bool) -> String {
    let row = |id: u64| {
        let cents = 101 + id * 7919 % 90_000;
        let is_converted = is_target && id <= ROWS - MISSED;
        let amount = if is_converted { format!("{}.{:02}", cents / 100, cents % 100) } else { cents.to_string() };
        let memo =
            if !id.is_multiple_of(3) { format!("'memo {id}'") } else { ["''", "NULL"][usize::from(is_target)].into() };
        format!("({id}, {amount}, {memo})")
    };
    (1..=ROWS).map(row).collect::<Vec<_>>().join(",")
}

pub fn check(engine: Engine, other: Engine) {
    let folder = Folder::new();
    let (here, there) = (folder.database(engine), folder.database(other));
    let (old, new) = ("ledger_old", &format!("ledger_from_{engine:?}").to_lowercase());
    here.create(old, "id int primary key, amount bigint, memo varchar(20)", &rows(false));
    for database in [&here, &there] {
        database.create(new, "id int primary key, amount decimal(12,2), memo varchar(20)", &rows(true));
    }

    let first = folder.diff(&[&here.url, old, &there.url, new, "--save-rules", "rules.toml"]).report();
    let amount = first["clusters"].as_array().unwrap().iter().find(|cluster| cluster["columns"] == json!(["amount"]));
    let conversion = &amount.unwrap()["conversion"];
    assert_eq!((&conversion["missed"], &conversion["where"]), (&json!(MISSED), &json!(null)), "{first:#}");
    let ids = conversion["samples"]
        .as_array()
        .unwrap()
        .iter()
        .map(|row| row["key"]["id"].as_str().unwrap().parse::<u64>().unwrap());
    assert_eq!(ids.filter(|id| *id > ROWS - MISSED).count(), 5);
    let rules = folder.read("rules.toml");
    assert!(rules.matches("\nmust_hold = true").count() == 2 && rules.contains("nullif(memo, '')"), "{rules}");

    let cents: u64 = (ROWS - MISSED + 1..=ROWS).map(|id| 101 + id * 7919 % 90_000).sum();
    for target in [&here, &there] {
        for algorithm in [algorithms(target.engine == engine), vec![&["-a", "auto"], &["-a", "cascade"]]].concat() {
            let run = folder.diff(&[&[&here.url, old, &target.url, new, "--accept", "rules.toml"], algorithm].concat());
            let (report, context) = (run.report(), format!("{engine:?} to {:?} {algorithm:?}", target.engine));
            assert_eq!((run.status, run.counts()), (Some(1), [ROWS - MISSED, MISSED, 0, 0]), "{context}");
            assert_eq!(report["rows"]["accepted"], ROWS - MISSED, "{context}");
            assert_eq!(report["clusters"][0]["labels"], json!(["NotConverted"]), "{context}");
            let excess: f64 = report["totals"][0]["difference"].as_str().unwrap().parse().unwrap();
            assert_eq!((excess * 100.0).round() as u64, cents * 99, "{context}");
            // The rules are pushed down, so the converted rows never come back.
            let fetched = report["cost"]["rows_fetched"].as_u64().unwrap();
            assert!(
                algorithm[1] != "auto" || (report["algorithm"] != "localdiff" && fetched < 3 * ROWS),
                "{context}: {fetched}"
            );
        }
    }

    let arguments = vec![here.url.as_str(), old, new, "--accept", "rules.toml"];
    let run = folder.diff(&[&arguments[..], &["-m", "ledger_diff"]].concat());
    assert_eq!(tables::agree(&folder, &here, "ledger_diff", &run, Some(&arguments)), Ok(()));
    let explained = folder.run(&["explain", &here.url, "ledger_diff", "--format", "json"]);
    assert_eq!(explained.clusters(), [format!("NotConverted amount {MISSED}")]);

    here.execute(&format!("update {new} set memo = null where id = 1"));
    assert_eq!(folder.diff(&arguments).counts()[1], MISSED + 1, "a rule for empty text accepts no other loss");
}
