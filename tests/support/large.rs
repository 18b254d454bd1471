//! The controls for huge or sensitive tables, on one pair of engines.

use serde_json::{Value, json};

use super::{Database, Engine, Folder, Run};

const ROWS: u64 = 3_000;
const COLUMNS: &str = "id int not null primary key, region varchar(9), placed date, amount decimal(12,2), weight double, card varchar(30)";
/// Parts of values that only one row has, or only one side.
const SECRETS: [&str; 5] = ["4111-SECRET", "987654", "Atlantis", "2031-12-29", "4242-"];

fn row(id: u64) -> [String; 6] {
    let region = ["'north'", "'south'", "'east'", "NULL"][(id % 4) as usize];
    let placed = format!("'2031-{:02}-{:02}'", (id - 1) / 250 + 1, id % 28 + 1);
    [
        id.to_string(),
        region.into(),
        placed,
        format!("{}.25", id * 37 % 500),
        format!("{}.5e0", id * 11 % 90),
        format!("'4242-{id}'"),
    ]
}

pub struct Pair {
    pub folder: Folder,
    source: Database,
    target: Database,
    names: [String; 2],
}

impl Pair {
    /// `change` edits each row of the target, and says whether to keep it.
    pub fn new(name: &str, (source, target): (Engine, Engine), change: impl Fn(u64, &mut [String; 6]) -> bool) -> Self {
        let folder = Folder::new();
        let names = ["old", "new"].map(|side| format!("{name}_{source:?}_{target:?}_{side}").to_lowercase());
        let (source, target) = (folder.database(source), folder.database(target));
        let values = |change: &dyn Fn(u64, &mut [String; 6]) -> bool| {
            let tuple = |id| {
                Some(row(id)).and_then(|mut cells| change(id, &mut cells).then(|| format!("({})", cells.join(","))))
            };
            (1..=ROWS).filter_map(tuple).collect::<Vec<_>>().join(",")
        };
        source.create(&names[0], COLUMNS, &values(&|_, _| true));
        target.create(&names[1], COLUMNS, &values(&change));
        Self { folder, source, target, names }
    }

    pub fn arguments<'a>(&'a self, command: &'a str, options: &[&'a str]) -> Vec<&'a str> {
        [&[command, &self.source.url, &self.names[0], &self.target.url, &self.names[1]], options].concat()
    }

    pub fn diff(&self, options: &[&str]) -> Run {
        self.folder.diff(&self.arguments("diff", options)[1..])
    }

    fn update(&self, on_source: &str, on_target: &str) {
        self.source.execute(&on_source.replace("{}", &self.names[0]));
        self.target.execute(&on_target.replace("{}", &self.names[1]));
    }
}

pub fn check(engines: (Engine, Engine)) {
    check_profile(engines);
    check_cascade(engines);
    check_partitions(engines);
    check_sample(engines);
    // It updates rows, which some warehouses cannot.
    if !engines.0.is_warehouse() {
        check_incremental(engines);
    }
}

/// The second quarter is lost, and one row has values that no other has.
fn with_secrets(id: u64, cells: &mut [String; 6]) -> bool {
    if id == 7 {
        cells[1..]
            .clone_from_slice(&["'Atlantis'", "'2031-12-29'", "987654.32", "NULL", "'4111-SECRET'"].map(String::from));
    }
    !(751..=1500).contains(&id)
}

fn check_profile(engines: (Engine, Engine)) {
    let pair = Pair::new("profiled", engines, with_secrets);
    let run = pair.diff(&["-a", "profile"]);
    let report = run.report();
    let of = |name: &str| {
        report["distributions"]
            .as_array()
            .unwrap()
            .iter()
            .find(|entry| entry["column"]["source"].as_str().unwrap().eq_ignore_ascii_case(name))
            .unwrap()
    };
    assert_eq!((run.status, run.counts(), &report["rows"]["estimated"]), (Some(1), [2249, 1, 750, 0], &json!(true)));
    assert_eq!(of("placed")["findings"][0], "2031-Q2 is missing, with 750 rows");
    assert_eq!(of("region")["findings"], json!(["the category of rank 4 appeared, in 1 row"]));
    assert_eq!(of("amount")["findings"][0], "the maximum rose from 500 to 990000");
    assert_eq!(of("weight")["findings"][0], "NULLs went from 0 to 1");
    let numbers = json!({"rows": 3000, "nulls": 0, "distinct": 500, "distinct_estimated": false, "min": "0.25", "max": "500", "mean": "250", "deviation": "144", "skew": "0"});
    assert_eq!((&of("amount")["source"], &of("card")["source"]["min"]), (&numbers, &Value::Null));
    let in_bins = |side: &str| {
        of("amount")["histogram"].as_array().unwrap().iter().map(|bar| bar[side].as_u64().unwrap()).sum::<u64>()
    };
    assert_eq!([in_bins("source"), in_bins("target")], [3000, 2250]);
    assert!(pair.diff(&["-a", "profile", "--show-values"]).stdout.contains("the category 'Atlantis' appeared"));

    let spread = Pair::new("spread", engines, |id, cells| {
        cells[4] = format!("{}e0", id * 1000);
        true
    });
    let status = |tolerance: &str| spread.diff(&["-a", "profile", "--tolerance", tolerance]).status;
    assert_eq!([status("weight=1"), status("weight=9000000")], [Some(1), Some(0)]);

    let hidden: [&[&str]; 3] = [
        &["-a", "profile", "-w", "card <> '4111-SECRET-2'"],
        &[
            "--no-values",
            "--distributions",
            "--partition",
            "region",
            "--time-dimension",
            "placed:day",
            "--checkpoint",
            "kept",
        ],
        &["--no-values", "-a", "cascade", "--incremental", "amount", "--since", "987654"],
    ];
    let formats = whydiff::testing::formats();
    for (options, format) in
        hidden.into_iter().flat_map(|options| formats.iter().map(move |format| (options, format.as_str())))
    {
        let run = pair.folder.run(&pair.arguments("diff", &[options, &["--format", format]].concat()));
        let kept = glob::glob(&format!("{}/kept/*", pair.folder.path().display()))
            .unwrap()
            .map(|path| std::fs::read_to_string(path.unwrap()).unwrap());
        let all = [run.stdout, run.stderr].into_iter().chain(kept).collect::<String>();
        assert_eq!(
            (run.status, SECRETS.iter().find(|secret| all.contains(**secret))),
            (Some(1), None),
            "{options:?} {all}"
        );
    }
    assert!(SECRETS.iter().all(|secret| pair.diff(&[]).stdout.contains(secret)), "a plain diff shows every secret");
}

/// Two rows trade their amounts, which no aggregate can see.
fn check_cascade(engines: (Engine, Engine)) {
    let pair = Pair::new("cascaded", engines, |id, cells| {
        cells[3] = row([id, 3 - id.min(3)][usize::from(id <= 2)])[3].clone();
        true
    });
    let profile = pair.diff(&["-a", "profile"]);
    assert_eq!((profile.status, &profile.report()["verdict"]), (Some(0), &json!("inconclusive")));
    assert_eq!(pair.diff(&["-a", "profile", "--fail-on", "inconclusive"]).status, Some(1));
    let cascade = pair.diff(&["-a", "cascade"]);
    assert_eq!((cascade.counts(), &cascade.report()["algorithm"]), ([2998, 2, 0, 0], &json!("cascade")));
    assert_eq!(pair.diff(&["-a", "cascade", "--no-key"]).counts(), [2998, 0, 2, 2]);
    let rest = pair.diff(&["-a", "cascade", "-x", "amount"]).report();
    assert_eq!((&rest["verdict"], &rest["cost"]["rows_hashed"]), (&json!("same"), &json!(0)));
    let script = pair.folder.run(&pair.arguments("compile", &["-a", "cascade"])).stdout;
    assert!(script.contains("-- Profile: counts") && script.contains("-- Cascade: a checksum"), "{script}");
}

/// Row 1 moves to another region and quarter, row 3 has no region and changes, and row 3000 is lost.
pub fn moved(id: u64, cells: &mut [String; 6]) -> bool {
    match id {
        1 => (cells[1], cells[2]) = ("'east'".into(), "'2031-11-01'".into()),
        3 => cells[3] = "1".into(),
        _ => {}
    }
    id != ROWS
}

fn check_partitions(engines: (Engine, Engine)) {
    let pair = Pair::new("parted", engines, moved);
    let parts = |options: &[&str], field: &str| {
        let run = pair.diff(options);
        assert_eq!(run.counts(), [2997, 2, 1, 0], "{options:?}");
        let line = |part: &Value| {
            ["label", "source", "target", "changed", "removed", "moved_out", "moved_in"]
                .map(|name| part[name].to_string().replace('"', ""))
                .join(" ")
        };
        (
            run.report()[field]["parts"].as_array().into_iter().flatten().map(line).collect::<Vec<_>>(),
            run.stderr.lines().count(),
        )
    };
    let regions = ["east 750 751 0 0 0 1", "north 750 749 0 1 0 0", "south 750 749 1 0 1 0", "null 750 750 1 0 0 0"];
    assert_eq!(parts(&["--partition", "region"], "partitions"), (regions.map(String::from).into(), 4));
    let quarters =
        ["2031-Q1 750 749 2 0 1 0", "2031-Q2 750 750 0 0 0 0", "2031-Q3 750 750 0 0 0 0", "2031-Q4 750 750 0 1 0 1"];
    assert_eq!(parts(&["--partition", "placed:quarter"], "partitions"), (quarters.map(String::from).into(), 5));
    assert_eq!(
        parts(&["--partition", "id:2000"], "partitions").0,
        ["0 to 2000 1999 1999 2 0 0 0", "2000 to 4000 1001 1000 0 1 0 0"]
    );
    assert_eq!(parts(&["--time-dimension", "placed"], "over_time").0[0], "2031-01 250 249 2 0 1 0");
    // Units follow a declared key, and the warehouses' tables are loaded without one.
    let units = if engines.0.is_warehouse() { 0 } else { 3 };
    assert_eq!(parts(&["--unit-rows", "1000"], "partitions"), (Vec::new(), units));
    pair.diff(&["--partition", "region:month"]).assert_refused(&["--partition", "not a date"]);
}

fn check_sample(engines: (Engine, Engine)) {
    let pair = Pair::new("sampled", engines, |id, cells| {
        cells[3] = if id % 10 == 0 { "0".into() } else { cells[3].clone() };
        true
    });
    let run = pair.diff(&["--sample-tolerance", "1%"]);
    let ([_, changed, removed, added], sample) = (run.counts(), &run.report()["sample"]);
    let number = |value: &Value| value.as_u64().unwrap();
    assert!(changed > 0 && removed + added == 0 && (459..700).contains(&number(&sample["size"])), "{sample}");
    assert!((number(&sample["differing"]["low"])..number(&sample["differing"]["high"])).contains(&300), "{sample}");
    assert_eq!(pair.diff(&["--sample-tolerance", "1%", "--fail-above", "150"]).status, Some(1));
    let clean = pair.diff(&["--sample-tolerance", "1%", "-x", "amount"]);
    assert_eq!((clean.status, &clean.report()["verdict"]), (Some(0), &json!("inconclusive")));
    assert_eq!(pair.diff(&["--sample-tolerance", "1%", "--sample-threshold", "5000"]).counts(), [2700, 300, 0, 0]);
}

fn check_incremental(engines: (Engine, Engine)) {
    let pair = Pair::new("watermarked", engines, |_, _| true);
    pair.update("update {} set placed = '2020-01-01'", "update {} set placed = '2020-01-01'");
    pair.update(
        "update {} set placed = '2020-02-01' where id > 2990",
        "update {} set placed = '2020-02-01' where id > 2990",
    );
    let run = || pair.diff(&["--incremental", "placed"]);
    assert_eq!(run().counts(), [3000, 0, 0, 0]);
    // The source updates an old row, and the target loses one that the watermark hides.
    pair.update("update {} set placed = '2020-03-01' where id = 5", "delete from {} where id = 6");
    for _ in 0..2 {
        let run = run();
        assert!(
            run.counts() == [10, 1, 0, 0] && run.stdout.contains("cannot show older rows that were deleted"),
            "{run:?}"
        );
    }
    pair.update("update {} set amount = amount where id = 0", "update {} set placed = '2020-03-01' where id = 5");
    assert_eq!([run().counts(), run().counts()], [[11, 0, 0, 0], [1, 0, 0, 0]]);
    assert_eq!(
        pair.diff(&["--incremental", "placed", "-x", "card"]).counts(),
        [2999, 0, 1, 0],
        "other columns have their own watermark"
    );
}
