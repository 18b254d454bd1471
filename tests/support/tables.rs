//! Materialized tables, compiled SQL and `explain`, for each engine as the target.

use super::{Database, Engine, Folder, Run};

type Rows = Vec<Vec<Option<String>>>;

/// Changed, removed and added.
fn statuses(rows: &Rows) -> [u64; 3] {
    ["changed", "removed", "added"]
        .map(|status| rows.iter().filter(|row| row[0].as_deref() == Some(status)).count() as u64)
}

/// Runs a compiled join. It must give the `truth`, or more rows if it warns that it may; then there are none to return.
pub fn by_hand(
    folder: &Folder,
    database: &Database,
    arguments: &[&str],
    truth: [u64; 4],
) -> Result<Option<Rows>, String> {
    let script = folder.run(&[&["compile"], arguments].concat());
    assert_eq!(script.status, Some(0), "{script:?}");
    let rows = database.rows(&script.stdout);
    let (found, may_over_report) = (statuses(&rows), script.stdout.contains("may flag equal values"));
    match () {
        () if found == truth[1..] => Ok((!may_over_report).then_some(rows)),
        () if may_over_report
            && found[0] + found[1] >= truth[1] + truth[2]
            && found[0] + found[2] >= truth[1] + truth[3] =>
        {
            Ok(None)
        }
        () => Err(format!("the compiled SQL gave {found:?}, and the truth is {:?}", &truth[1..])),
    }
}

/// Holds a run's tables against its report, and against the SQL that the same arguments compile to.
pub fn agree(
    folder: &Folder,
    database: &Database,
    table: &str,
    run: &Run,
    compiled: Option<&Vec<&str>>,
) -> Result<(), String> {
    let (rows, [unchanged, changed, removed, added]) = (database.rows(&format!("select * from {table}")), run.counts());
    let summary = database
        .lines(&format!("select unchanged, changed, removed, added from {table}_summary where column_name is null"));
    if statuses(&rows) != [changed, removed, added] || summary != [format!("{unchanged} {changed} {removed} {added}")] {
        return Err(format!("the table has {:?}, and its summary {summary:?}", statuses(&rows)));
    }
    let Some(arguments) = compiled else { return Ok(()) };
    let Some(own) = by_hand(folder, database, arguments, run.counts())? else { return Ok(()) };
    let warnings = run.report()["warnings"].to_string();
    match own == rows && !warnings.contains("rows that came back") {
        true => Ok(()),
        false => {
            Err(format!("the table has {rows:?}, the compiled SQL gives {own:?}, and the warnings are {warnings}"))
        }
    }
}

const COLUMNS: &str = "id int primary key, country varchar(2), amount decimal(10,3), note varchar(20)";

fn orders(is_target: bool, rows: u32) -> String {
    let row = |id: u32| {
        let country = ["DE", "FR", "NL"][id as usize % 3];
        let amount = (id * 7919 % 10_000 + 1) * if is_target && country == "DE" { 100 } else { 1 };
        format!("({id}, '{country}', {amount}.000, 'note {id}')")
    };
    (1..=rows).map(row).collect::<Vec<_>>().join(",")
}

/// Replacing, refusing, keeping a history, and explaining the table afterwards.
pub fn check_life_cycle(engine: Engine) {
    use Engine::{Bigquery, Databricks, Fabric, Oracle, Redshift, Snowflake, Sqlserver};

    let folder = Folder::new();
    let database = folder.database(engine);
    database.create("life_a", COLUMNS, &orders(false, 61));
    database.create("life_b", COLUMNS, &orders(true, 60));
    database.create("taken_summary", "x int", "(1)");
    // A real account keeps the history of the last time that this ran.
    for table in ["life_log", "life_log_summary", "life_log_clusters"] {
        database.execute(&format!("drop table if exists {table}"));
    }
    let diff = |more: &[&str]| folder.diff(&[&[&database.url, "life_a", "life_b"], more].concat());
    let count = |table: &str| database.value(&format!("select count(*) from {table}"));

    let first = diff(&["-m", "life_diff"]);
    assert_eq!((first.counts(), count("life_diff")), ([40, 20, 1, 0], "21".into()));
    // A report from an engine that has only a stand-in always points to the thorough check.
    let mut warnings = first.report()["warnings"].as_array().unwrap().clone();
    if matches!(engine, Bigquery | Databricks | Fabric | Oracle | Redshift | Snowflake | Sqlserver) {
        warnings.retain(|warning| !warning.to_string().contains("--thorough"));
    }
    assert!(warnings.is_empty(), "{warnings:?}");
    assert_eq!(
        database.lines("select lower(column_name), unchanged, changed from life_diff_summary"),
        ["NULL 40 20", "amount 40 20", "country 60 0", "note 60 0"]
    );
    assert_eq!(
        database.lines("select labels, row_count, replace(where_sql, 'COUNTRY', 'country') from life_diff_clusters where lower(column_names) = 'amount'"),
        ["UnitChange 20 country = 'DE'"]
    );
    assert_eq!(count("life_diff where amount_differs and amount_target = amount_source * 100"), "20");

    let explain = |more: &[&str]| folder.run(&[&["explain", &database.url, "--format", "json"], more].concat());
    let explained = explain(&["life_diff", "--source", "life_a"]);
    assert_eq!(
        (explained.status, explained.counts(), explained.clusters()),
        (Some(1), first.counts(), first.clusters())
    );
    assert!(explain(&["life_diff"]).clusters()[1].to_lowercase().starts_with("unitchange amount 20: "));
    explain(&["life_a"]).assert_refused(&["no column `diff_status`"]);

    // A run with the same columns refills the tables, so a view on them survives. One with others replaces them.
    let reader = if engine == Engine::Bigquery { "life_diff" } else { "life_view" };
    let view = |sql: &str| (reader == "life_view").then(|| database.execute(sql));
    view("create view life_view as select id from life_diff");
    assert_eq!((diff(&["-m", "life_diff", "-w", "id < 10"]).counts(), count(reader)), ([6, 3, 0, 0], "3".into()));
    view("drop view life_view");
    diff(&["-m", "life_diff", "-c", "note"]).counts();
    assert_eq!(database.lines("select * from life_diff"), ["removed 61 note 61 NULL NULL"]);

    diff(&["-m", "life_diff", "--min-rows", "99"]).assert_refused(&["--min-rows"]);
    diff(&["-m", "taken"]).assert_refused(&["`taken_summary` exists, and whydiff did not write it"]);
    diff(&["-m", "life_a"]).assert_refused(&["did not write it"]);
    diff(&["-m", "life_diff", "--append"]).assert_refused(&["not a history"]);
    assert_eq!([count("life_diff"), count("taken_summary"), count("life_a")], ["1", "1", "61"]);

    let runs = [diff(&["-m", "life_log", "--append"]), diff(&["-m", "life_log", "--append", "-w", "id < 3"])];
    assert_eq!(database.lines("select verdict from life_log_summary where column_name is null"), ["different", "same"]);
    diff(&["-m", "life_log", "--append", "-c", "note"]).assert_refused(&["does not fit the history"]);
    diff(&["-m", "life_log"]).assert_refused(&["holds a history"]);
    assert_eq!((count("life_log"), explain(&["life_log"]).counts()), ("21".into(), [2, 0, 0, 0]));
    assert_eq!(
        explain(&["life_log", "--run", runs[0].report()["materialized"]["run"].as_str().unwrap()]).counts(),
        [40, 20, 1, 0]
    );
    let tables = folder.run(&["diff", &database.url, "whydiff_draft", "life_a"]);
    assert!(!tables.stderr.contains("whydiff_draft_"), "a draft was left: {tables:?}");
}

/// JSON that is only spelled differently is corrected out of the table, and accepted rules and waivers hold in it.
pub fn check_corrections(engine: Engine) {
    let folder = Folder::new();
    let database = folder.database(engine);
    database.create(
        "fix_a",
        "id int, doc json, n int",
        r#"(1,'{"a":1,"b":2}',1),(2,'{"a":1}',2),(3,'[]',3),(4,'[]',4),(5,'[]',5),(6,'[]',6)"#,
    );
    database.create(
        "fix_b",
        "id int, doc json, n int",
        r#"(1,'{"b": 2.0, "a": 1}',1),(2,'{"a":2}',2),(3,'[]',30),(4,'[]',41)"#,
    );
    folder.write(
        "rules.toml",
        "[[accept]]\ncolumn = 'n'\nrule = 'n * 10'\n[[accept]]\nrows = 'removed'\nwhere = 'id = 5'",
    );
    let arguments = vec![database.url.as_str(), "fix_a", "fix_b", "-k", "id", "--accept", "rules.toml"];
    for more in [vec![], vec!["-x", "doc"]] {
        let arguments = [arguments.clone(), more.clone()].concat();
        let run = folder.diff(&[&arguments[..], &["-m", "fix_diff"]].concat());
        assert_eq!(agree(&folder, &database, "fix_diff", &run, Some(&arguments)), Ok(()));
        let ids = database.lines("select id from fix_diff");
        assert_eq!(ids, if more.is_empty() { &["2", "4", "6"][..] } else { &["4", "6"] }, "{engine:?}");
    }
}

/// Every value that is written across two databases reads back equal, in a wider type if it has to.
pub fn check_round_trip(engine: Engine) {
    let folder = Folder::new();
    let (source, target) = (
        Database { engine: Engine::Duckdb, url: format!("duckdb://{}", folder.path().join("odd.duckdb").display()) },
        folder.database(engine),
    );
    let columns = "id int, big ubigint, amount decimal(38,20), ratio double, odd double, day date, moment timestamp, fine timestamp_ns, \
        zoned timestamptz, clock time, flag boolean, bytes blob, note varchar, doc json, code uuid";
    source.create(
        "odd",
        columns,
        r#"(1, 18446744073709551615, 123456789012345678.12345678901234567891, 0.1::double + 0.2::double, 'nan', '0001-01-01', '9999-12-31 23:59:59.999999',
            '2031-01-01 00:00:00.123456789', '2031-03-30 02:30:00+02', '23:59:59.5', true, '\x00\xFF''\x5C'::blob, 'o''😀\', '{"n": 0.10000000000000000001}',
            '00112233-4455-6677-8899-aabbccddeeff'),
           (2, 0, -0.5, 1e-300, 1, null, null, null, null, null, false, '', '', 'null', null)"#,
    );
    let names: Vec<&str> = columns.split(", ").skip(1).map(|column| column.split(' ').next().unwrap()).collect();
    target.create(
        "odd_none",
        &format!("id int, {}", names.iter().map(|name| format!("{name} text")).collect::<Vec<_>>().join(", ")),
        "",
    );
    let run = folder.diff(&[&source.url, "odd", &target.url, "odd_none", "-k", "id", "-m", "odd_diff"]);
    assert!(run.report()["warnings"].to_string().to_lowercase().contains("`fine_source`"), "{run:?}");
    let selected: Vec<String> = names.iter().map(|name| format!("{name}_source as {name}")).collect();
    let back = folder.diff(&[
        &source.url,
        "odd",
        &target.url,
        &format!("select id, {} from odd_diff", selected.join(", ")),
        "-k",
        "id",
    ]);
    assert_eq!(back.counts(), [2, 0, 0, 0], "{engine:?}: {:?}", back.clusters());
    assert_eq!(target.value("select count(*) from odd_diff where ratio_source > 0.3 and flag_source"), "1");
}
