//! How well columns are mapped, on generated tables whose right mapping is known.

use std::collections::HashSet;
use std::sync::Mutex;

use fastrand::Rng;

use crate::support::{Folder, check_all};

const NAMES: [&str; 24] = [
    "order_number",
    "customer_name",
    "unit_price",
    "net_amount",
    "ship_date",
    "created_time",
    "status_code",
    "is_gift",
    "email_address",
    "quantity",
    "billing_city",
    "shipping_city",
    "tax_rate",
    "discount",
    "account_number",
    "due_date",
    "region",
    "description",
    "weight",
    "phone",
    "last_login",
    "channel",
    "postal_code",
    "rating",
];
const KINDS: usize = 8;

/// A row's cell in a column of one kind, as the source has it and as a transforming load would leave it.
fn cell(kind: usize, rng: &mut Rng) -> [String; 2] {
    let (number, small) = (rng.u32(1000..900_000), rng.usize(..4));
    let moment = jiff::civil::date(2031, 1, 1).at(0, 0, 0, 0) + jiff::SignedDuration::from_secs(i64::from(number) * 31);
    let time = |moment: jiff::civil::DateTime| moment.strftime("%Y-%m-%d %H:%M:%S").to_string();
    match kind {
        0 => [number.to_string(), (u64::from(number) * 100).to_string()],
        1 => [format!("{:.4}", f64::from(number) / 777.0), format!("{:.1}", f64::from(number) / 777.0)],
        2 => [format!("Item {number}"), format!("ITEM {number}")],
        3 => [["new", "paid", "sent", "lost"][small].to_string(), ["N", "P", "S", "L"][small].to_string()],
        4 => [time(moment), time(moment + jiff::SignedDuration::from_hours(2))],
        5 => [moment.date().to_string(), moment.date().strftime("%d/%m/%Y").to_string()],
        6 => [(small == 0).to_string(), u8::from(small == 0).to_string()],
        _ => [0, 5].map(|extra| if small == 0 { String::new() } else { (number % 60 + extra).to_string() }),
    }
}

fn renamed(name: &str, style: usize, position: usize) -> String {
    let without_vowels = |word: &str| {
        word.chars().enumerate().filter(|(at, c)| *at == 0 || !"aeiou".contains(*c)).map(|(_, c)| c).collect::<String>()
    };
    match style {
        0 => name.split('_').map(|word| word[..1].to_uppercase() + &word[1..]).collect::<String>() + "Col",
        1 => name.split('_').map(without_vowels).collect::<Vec<_>>().join("_"),
        _ => format!("f{}", position + 1),
    }
}

/// Each side has up to three columns of its own. These decoys have the kinds of real ones, and so their values.
fn write_case(seed: u64, folder: &Folder) -> HashSet<(String, String)> {
    let mut rng = Rng::with_seed(seed.wrapping_mul(0x9e37_79b9_7f4a_7c15));
    let (shared, rows, style) = (rng.usize(6..=20), [40, 300, 2500][rng.usize(..3)], rng.usize(..4));
    let mut names = NAMES;
    rng.shuffle(&mut names[1..]);
    let kinds: Vec<(usize, bool)> = (0..NAMES.len() + 4).map(|_| (rng.usize(..KINDS), rng.u8(..5) == 0)).collect();
    let source: Vec<usize> = (0..shared + rng.usize(1..=3)).collect();
    let mut target: Vec<usize> = (0..shared).chain(NAMES.len()..NAMES.len() + rng.usize(1..=3)).collect();
    rng.shuffle(&mut target);
    let name_of = |(position, &column): (usize, &usize)| {
        renamed(names.get(column).unwrap_or(&["extra_price", "old_name", "city_code"][column % 3]), style, position)
    };
    let headers = [
        source.iter().map(|&column| names[column].to_string()).collect(),
        target.iter().enumerate().map(name_of).collect::<Vec<_>>(),
    ];
    for (is_target, columns) in [(false, &source), (true, &target)] {
        let value = |id: u64, column: usize| {
            // One cell in fifty is wrong in the target.
            let is_wrong = is_target && (id * 31 + column as u64).is_multiple_of(50);
            let mut rng = Rng::with_seed(
                (seed << 40 | id << 8 | (column as u64) << 1 | u64::from(is_wrong)).wrapping_mul(0x9e37_79b9_7f4a_7c15),
            );
            if column == 0 {
                (id * 3 + 1000).to_string()
            } else {
                cell(kinds[column].0, &mut rng)[usize::from(is_target && kinds[column].1)].clone()
            }
        };
        let mut ids: Vec<u64> = (1..=rows).filter(|id| !is_target || id % 29 != 0).collect();
        rng.shuffle(&mut ids);
        let lines =
            ids.iter().map(|&id| columns.iter().map(|&column| value(id, column)).collect::<Vec<_>>().join(",") + "\n");
        folder.write(
            if is_target { "b.csv" } else { "a.csv" },
            headers[usize::from(is_target)].join(",") + "\n" + &lines.collect::<String>(),
        );
    }
    target
        .iter()
        .zip(&headers[1])
        .filter(|(column, _)| **column < shared)
        .map(|(&column, name)| (names[column].to_string(), name.clone()))
        .collect()
}

#[test]
fn generated_renames_are_found() {
    let (first, counts) = (std::env::var("WHYDIFF_SEED").map_or(0, |seed| seed.parse().unwrap()), Mutex::new([0; 3]));
    check_all((first..first + 30).collect(), |seed| {
        let folder = Folder::new();
        let truth = write_case(seed, &folder);
        // Every other case is mapped by digests alone.
        let report = folder.diff(&[&["a.csv", "b.csv"][..], &["--no-values"][..(seed % 2) as usize]].concat()).report();
        let pairs = ["key", "columns"].into_iter().flat_map(|field| report[field].as_array().unwrap());
        let found: HashSet<(String, String)> = pairs
            .map(|pair| (pair["source"].as_str().unwrap().into(), pair["target"].as_str().unwrap().into()))
            .collect();
        let mut counts = counts.lock().unwrap();
        *counts = [counts[0] + found.intersection(&truth).count(), counts[1] + found.len(), counts[2] + truth.len()];
        Vec::new()
    });
    let [right, found, true_pairs] = counts.into_inner().unwrap();
    let f1 = 2.0 * right as f64 / (found + true_pairs) as f64;
    println!("F1 {f1:.3}: {right} right of {found} found, and {true_pairs} to find");
    assert!(f1 >= 0.95);
}
