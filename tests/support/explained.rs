//! Checks that hold for each engine as the source: its rules, its accept loop, and its limits.

use super::{Database, Engine, Folder, algorithms};

const ROWS: u64 = 2_400;
const COLUMNS: &str = "id int primary key, country varchar(2), opened date, amount decimal(12,4), fee decimal(12,4), \
    weight double, placed timestamp(6), seen timestamp(6), moved timestamp(6), due date, title varchar(40), \
    sku varchar(40), status varchar(10), note varchar(20), low int, high int, quantity int";

/// The cells of a row of the source, or of a target in which each column met a different fate.
fn row(id: u64, is_target: bool) -> Vec<String> {
    let mut rng = fastrand::Rng::with_seed(id.wrapping_mul(0x9e37_79b9_7f4a_7c15));
    let country = ["DE", "FR", "NL", "ES"][rng.usize(..4)];
    let opened = jiff::civil::date(2031, rng.i8(1..=12), rng.i8(1..=28));
    let moment = opened.at(rng.i8(4..20), rng.i8(0..60), rng.i8(0..60), rng.i32(1..1_000_000) * 1000);
    let (amount, fee, weight, low, high) =
        (rng.u64(1..9_000_000), rng.u64(1..90_000) * 100, rng.f64() * 90.0, rng.u32(..999), rng.u32(1000..9999));
    let (title, status) =
        (format!("Item {} of lot {}", rng.u32(100..999), rng.u32(1000..9999)), ["new", "paid", "lost"][rng.usize(..3)]);
    let money = |units: u64| format!("{}.{:04}", units / 10_000, units % 10_000);
    let time = |moment: jiff::civil::DateTime| format!("'{}'", moment.strftime("%Y-%m-%d %H:%M:%S%.6f"));
    let either = |is_struck: bool, before: String, after: String| if is_target && is_struck { after } else { before };
    let berlin = moment.in_tz("UTC").unwrap().in_tz("Europe/Berlin").unwrap().datetime();
    let swapped = jiff::civil::Date::new(2031, opened.day(), opened.month()).unwrap_or(opened);
    vec![
        id.to_string(),
        format!("'{country}'"),
        format!("'{opened}'"),
        either(true, money(amount), money((amount + 50) / 100 * 100)),
        either(country == "FR" && opened.month() >= 7, money(fee), money(fee / 100 * 119)),
        either(id > 2_000, format!("{weight:e}"), format!("{:e}", weight * 1000.0)),
        either(country == "DE", time(moment), time(moment + jiff::SignedDuration::from_hours(2))),
        either(true, time(moment), time(moment.with().subsec_nanosecond(0).build().unwrap())),
        either(true, time(moment), time(berlin)),
        either(true, format!("'{opened}'"), format!("'{swapped}'")),
        either(true, format!("'{title}'"), format!("'{}'", title[..10].to_uppercase())),
        either(country == "NL", format!("'{low}-{high}'"), format!("'old''s {low}-{high}'")),
        either(status == "paid", format!("'{status}'"), "'settled'".to_string()),
        either(opened.month() == 3, "'fragile'".to_string(), "NULL".to_string()),
        either(country == "ES", low.to_string(), high.to_string()),
        either(country == "ES", high.to_string(), low.to_string()),
        either(id % 600 == 7, "1".to_string(), (id * 31 % 977).to_string()),
    ]
}

fn load(database: &Database, name: &str, is_target: bool) {
    let rows: Vec<String> = (1..=ROWS).map(|id| format!("({})", row(id, is_target).join(","))).collect();
    database.create(name, COLUMNS, &rows.join(","));
}

/// Every planted cause is named, and accepting the saved rules leaves just the four rows that are really wrong.
pub fn check_accept_loop(engine: Engine, other: Engine) {
    let folder = Folder::new();
    let (source, elsewhere, name) =
        (folder.database(engine), folder.database(other), format!("fates_{engine:?}").to_lowercase());
    load(&source, "fates", false);
    load(&source, &name, true);
    load(&elsewhere, &name, true);
    let first = folder.diff(&[&source.url, "fates", &name, "-k", "id", "--save-rules", "rules.toml"]);
    assert_eq!(first.counts(), [0, ROWS, 0, 0]);
    let report = first.report();
    let clusters = report["clusters"].as_array().unwrap();
    let describe = |cluster: &serde_json::Value| {
        format!("{} {}", cluster["columns"][0].as_str().unwrap().to_lowercase(), cluster["labels"][0].as_str().unwrap())
    };
    let mut found: Vec<String> = clusters.iter().filter(|cluster| cluster["part_of"].is_null()).map(describe).collect();
    assert_eq!(found[0], "quantity Other");
    found.sort();
    let planted = "amount Rounding, due DateSwap, fee BusinessRuleChange, low ColumnSwap, moved TimeZoneShift, \
        note NullInflation, placed TimeZoneShift, quantity Other, seen Truncation, sku Formatting, \
        status CategoricalRemap, title Truncation, weight UnitChange";
    assert_eq!(found.join(", "), planted, "{engine:?}");
    let placed = clusters.iter().find(|cluster| describe(cluster).starts_with("placed")).unwrap();
    assert_eq!(
        (
            placed["where"].as_str().unwrap().replace("COUNTRY", "country").replace("N'", "'"),
            &placed["check"]["counterexamples"],
            &placed["confidence"]
        ),
        ("country = 'DE'".into(), &0.into(), &1.0.into())
    );
    // The two rules that destroy values are saved commented out.
    let (rules, entry_line) = (folder.read("rules.toml"), regex::Regex::new(r"(?m)^# (\[\[|\w+ = )").unwrap());
    assert_eq!(rules.matches("it destroys values").count(), 2, "{rules}");
    folder.write("rules.toml", entry_line.replace_all(&rules, "$1").as_bytes());
    for target in [&source, &elsewhere] {
        for algorithm in [algorithms(target.engine == engine), vec![&["-a", "auto"]]].concat().into_iter().skip(1) {
            let second = folder.diff(
                &[&[&source.url, "fates", &target.url, &name, "-k", "id", "--accept", "rules.toml"], algorithm]
                    .concat(),
            );
            let context = format!("{engine:?} to {:?} {algorithm:?}: {:#?}", target.engine, second.clusters());
            assert_eq!(
                (second.counts(), second.report()["rows"]["accepted"].as_u64()),
                ([ROWS - 4, 4, 0, 0], Some(ROWS - 4)),
                "{context}"
            );
            // Without pushdown the probe would find that every row differs, and both sides would be read whole.
            // Warehouses cannot say every one of these rules in SQL.
            let hashed = second.report()["cost"]["rows_hashed"].as_u64().unwrap();
            assert!(
                algorithm[1] != "auto"
                    || engine.is_warehouse()
                    || (second.report()["algorithm"] != "localdiff" && hashed < 4 * ROWS),
                "{context}"
            );
        }
    }
}

/// A thousand columns, cells of megabytes, views, and names in another case.
pub fn check_limits(engine: Engine, other: Engine) {
    let folder = Folder::new();
    let (here, there) = (folder.database(engine), folder.database(other));
    let table = |name: &str| format!("{name}_{engine:?}").to_lowercase();
    let columns: Vec<String> = (1..1000).map(|index| format!("c{index} int")).collect();
    let wide = |last: u32| {
        (1..=2).map(|id| format!("({id},{}{})", "7,".repeat(998), last * id / 2)).collect::<Vec<_>>().join(",")
    };
    let long = "x".repeat(3_000_000);
    for (database, side, last) in [(&here, "a", 0), (&here, "b", 1), (&there, "b", 1)] {
        database.create(
            &table(&format!("wide_{side}")),
            &format!("id int primary key, {}", columns.join(", ")),
            &wide(last),
        );
        database.create(
            &table(&format!("long_{side}")),
            "id int primary key, v text",
            &format!("(1,'{long}'),(2,'{long}{last}')"),
        );
    }
    here.execute(&format!("create view {} as select * from {}", table("seen_a"), table("long_a")));
    for (source, target) in [("wide_a", "wide_b"), ("long_a", "long_b"), ("seen_a", "long_b")] {
        for database in [&here, &there] {
            let run = folder.diff(&[&here.url, &table(source).to_uppercase(), &database.url, &table(target)]);
            assert_eq!(run.counts(), [1, 1, 0, 0], "{source} in {engine:?} to {:?}", database.engine);
            assert!(run.stdout.len() < 300_000);
        }
    }
    here.execute(&format!("drop view {}", table("seen_a")));
}
