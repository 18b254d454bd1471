//! Every kind of program, with each engine as the source: the rule is found, and its SQL gives the target's values.

use std::collections::BTreeSet;

use jiff::civil::{Date, DateTime};

use super::{Engine, Folder};

const ROWS: u64 = 60;

struct Person {
    first: String,
    last: String,
    born: Date,
    seen: DateTime,
    qty: u64,
    cents: u64,
    percent: u64,
    kind: usize,
    spare: Option<u64>,
}

/// A column's name, and its type and cell in the source and in the target.
type Column = (&'static str, [&'static str; 2], [String; 2]);

impl Person {
    fn new(id: u64) -> Self {
        let mut random = fastrand::Rng::with_seed(id.wrapping_mul(0x9e37_79b9_7f4a_7c15));
        let mut word = || {
            let length = random.usize(2..8);
            std::iter::once(random.uppercase()).chain((0..length).map(|_| random.lowercase())).collect::<String>()
        };
        let (first, last) = (word(), word());
        let mut day =
            |years: std::ops::Range<i16>| jiff::civil::date(random.i16(years), random.i8(1..=12), random.i8(1..=28));
        let (born, seen) = (day(1975..2005), day(2029..2032));
        Self {
            first,
            last,
            born,
            seen: seen.at(random.i8(0..24), random.i8(0..60), random.i8(0..60), 0),
            qty: random.u64(1..40),
            cents: random.u64(100..900_000),
            percent: random.u64(0..30),
            kind: random.usize(..3),
            spare: random.bool().then(|| random.u64(1..9_000)),
        }
    }

    fn columns(&self) -> Vec<Column> {
        let Self { first, last, born, seen, qty, cents, percent, kind, spare } = self;
        let (text, money) = (["varchar(60)"; 2], ["decimal(14,2)"; 2]);
        let quoted = |value: &dyn std::fmt::Display| format!("'{value}'");
        let amount = |cents: u64| format!("{}.{:02}", cents / 100, cents % 100);
        let grouped = |cents: u64| {
            if cents < 100_000 { amount(cents) } else { format!("{},{:0>6}", cents / 100_000, amount(cents % 100_000)) }
        };
        let kept = |name, types, cell: String| (name, types, [cell.clone(), cell]);
        let texts = |name, old: String, new: String| (name, text, [quoted(&old), quoted(&new)]);
        let time = |moment: &DateTime| quoted(&moment.strftime("%Y-%m-%d %H:%M:%S"));
        let (full, number) = (format!("{first} {last}"), format!("{:07}", cents * 7));
        let monday = born.checked_sub(jiff::Span::new().days(born.weekday().to_monday_zero_offset())).unwrap();
        let quarter = jiff::civil::date(born.year(), (born.month() - 1) / 3 * 3 + 1, 1);
        let optional = spare.map_or("NULL".to_string(), |spare| spare.to_string());
        vec![
            kept("qty", ["int"; 2], qty.to_string()),
            kept("price", money, amount(*cents)),
            kept("discount", money, amount(*percent)),
            kept("kind", text, quoted(&["retail", "trade", "staff"][*kind])),
            kept("born", ["date"; 2], quoted(born)),
            kept("seen", ["timestamp(6)"; 2], time(seen)),
            texts("first_word", full.clone(), first.clone()),
            texts("sorted_name", full.clone(), format!("{}, {}.", last.to_uppercase(), &first[..1])),
            texts(
                "folder",
                format!("{}{last}/{qty}.txt", "a/".repeat(*kind + 1)),
                format!("{}{last}", "a/".repeat(*kind + 1)),
            ),
            texts("phone", number.clone(), format!("({}) {}-{}", &number[..2], &number[2..4], &number[4..])),
            texts("digits", format!("{first}{qty}x{cents}"), format!("{qty}{cents}")),
            texts("printed_day", "?".into(), born.strftime("%d %b %Y").to_string()),
            texts("printed_time", "?".into(), seen.strftime("%-m/%-d/%Y at %H:%M").to_string()),
            texts("printed_price", "?".into(), format!("${}", grouped(*cents))),
            ("parsed_day", [text[0], "date"], [quoted(&born.strftime("%d.%m.%Y")), quoted(born)]),
            ("parsed_price", [text[0], money[0]], [quoted(&format!("EUR {}", grouped(cents * 3))), amount(cents * 3)]),
            ("seconds", ["bigint"; 2], ["0".into(), seen.in_tz("UTC").unwrap().timestamp().as_second().to_string()]),
            ("week_start", ["date"; 2], [quoted(born), quoted(&monday)]),
            ("quarter_start", ["date"; 2], [quoted(born), quoted(&quarter)]),
            ("month_end", ["date"; 2], [quoted(born), quoted(&born.last_of_month())]),
            (
                "slot",
                ["timestamp(6)"; 2],
                [time(seen), time(&seen.with().minute(seen.minute() / 15 * 15).second(0).build().unwrap())],
            ),
            (
                "due",
                ["date"; 2],
                [quoted(born), quoted(&born.checked_add(jiff::Span::new().days(*qty as i64)).unwrap())],
            ),
            ("age", ["int"; 2], ["0".into(), (seen.date() - *born).get_days().to_string()]),
            ("total", money, ["0".into(), amount((qty * cents * (100 - percent) + 50) / 100)]),
            ("each_price", money, ["0".into(), amount((2 * cents + qty) / (2 * qty))]),
            ("fee", money, ["0".into(), amount((cents * [19, 7, 3][*kind] + 50) / 100)]),
            ("filled", ["int"; 2], [optional.clone(), spare.unwrap_or(*qty).to_string()]),
            ("most", ["int"; 2], ["0".into(), spare.unwrap_or(0).max(qty * 200).to_string()]),
            kept("spare", ["int"; 2], optional),
            kept("stock", ["int"; 2], (qty * 200).to_string()),
            texts(
                "band",
                "?".into(),
                ["small", "medium", "large"][usize::from(*qty >= 10) + usize::from(*qty >= 25)].into(),
            ),
        ]
    }
}

/// The columns whose rule is known to have no SQL that an engine runs rightly.
fn without_sql(engine: Engine, url: &str) -> &'static [&'static str] {
    let is_stand_in = url.contains("127.0.0.1");
    match engine {
        // PostgreSQL cannot parse try_cast(), dateadd() or datediff().
        Engine::Redshift if is_stand_in => &["digits", "due", "month_end", "seconds", "slot"],
        // The emulator lacks to_char()'s formats, and divides decimals as floats, which rounds one tie the other way.
        Engine::Snowflake if is_stand_in => &["each_price", "printed_day", "printed_price", "printed_time"],
        Engine::Sqlite => &["digits", "printed_day"],
        Engine::Clickhouse => &["printed_price"],
        _ => &[],
    }
}

pub fn check(engine: Engine) {
    let (folder, rows): (_, Vec<Vec<Column>>) =
        (Folder::new(), (1..=ROWS).map(|id| Person::new(id).columns()).collect());
    let database = folder.database(engine);
    for (side, table) in ["people", "people_after"].into_iter().enumerate() {
        let types: String = rows[0].iter().map(|(name, types, _)| format!(", {name} {}", types[side])).collect();
        let row = |(id, columns): (u64, &Vec<Column>)| {
            format!("({id}{})", columns.iter().map(|(_, _, cells)| format!(", {}", cells[side])).collect::<String>())
        };
        database.create(
            table,
            &format!("id int primary key{types}"),
            &(1..).zip(&rows).map(row).collect::<Vec<_>>().join(","),
        );
    }
    let run = |option: &str| folder.diff(&[&database.url, "people", "people_after", "-k", "id", option, "rules.toml"]);
    let first = run("--save-rules");
    assert!(
        !first.clusters().iter().any(|cluster| cluster.starts_with("Other")),
        "{engine:?}: {:#?}",
        first.clusters()
    );
    let second = run("--accept").report();
    let differing = second["columns"].as_array().unwrap().iter().filter(|column| column["changed"] != 0);
    let differing: BTreeSet<String> =
        differing.map(|column| column["source"].as_str().unwrap().to_lowercase()).collect();
    // A rule that cuts a time short is saved commented out.
    let without_sql = without_sql(engine, &database.url);
    let expected = without_sql.iter().chain(&["slot"]).map(|name| name.to_string()).collect();
    assert_eq!(differing, expected, "{engine:?}: {:#?}", first.clusters());
    let is_saved = folder.read("rules.toml").to_lowercase().contains("# column = \"slot\"");
    assert_eq!(is_saved, !without_sql.contains(&"slot"));
}
