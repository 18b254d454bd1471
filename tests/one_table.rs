//! The property test of the formats: one random typed table, written in every format and as split parts.
//!
//! Every pair must be the same. With one cell moved by its smallest step, every pair must differ in just that cell.

use std::sync::Arc;

use duckdb::arrow::array::{ArrayRef, StringArray};
use duckdb::arrow::compute::{CastOptions, cast_with_options};
use duckdb::arrow::datatypes::{DataType, TimeUnit};
use fastrand::Rng;
use jiff::civil::DateTime;
use jiff::{SignedDuration, ToSpan};
use rust_xlsxwriter::{Format, Workbook};
use serde_json::json;

use crate::support::{Folder, check_all, writers};

const TEXTS: [&str; 16] = [
    "1.10",
    "1.1",
    "007",
    "12E3",
    "12000",
    "F",
    "N",
    "true",
    "n/a",
    "2031-04-13",
    "a,b;c",
    "say \"hi\"",
    "Zürich",
    "=1+1",
    "[1]",
    "5%",
];
const FORMATS: [&str; 9] = ["csv", "de.csv", "jsonl", "json", "parquet", "xlsx", "ods", "parquet.parts", "csv.parts"];
const EPOCH: DateTime = jiff::civil::datetime(1970, 1, 1, 0, 0, 0, 0);

#[derive(Clone, Copy, Debug, PartialEq)]
enum Kind {
    Integer,
    /// With its scale.
    Decimal(usize),
    Float,
    Boolean,
    Date,
    /// With its fractional digits.
    Timestamp(u32),
    Time,
    Text,
}

/// Each cell is its plain text. The first two columns are the key and what the parts are split by.
#[derive(Clone, Debug)]
struct Table {
    kinds: Vec<Kind>,
    rows: Vec<Vec<Option<String>>>,
    /// A workbook has 15 digits, and times to the millisecond.
    fits_a_workbook: bool,
}

fn digits(rng: &mut Rng, count: usize) -> String {
    (0..count).map(|place| char::from(rng.u8(if place == 0 { b'1' } else { b'0' }..=b'9'))).collect()
}

fn moment(text: &str) -> DateTime {
    text.parse().unwrap()
}

impl Kind {
    fn draw(self, rng: &mut Rng, is_small: bool) -> String {
        let (sign, whole) = (["", "-"][rng.usize(..2)], rng.usize(1..if is_small { 9 } else { 45 }));
        let day = EPOCH.date() + rng.i32(if is_small { -20_000..40_000 } else { -100_000..100_000 }).days();
        let time = jiff::civil::Time::MIN + rng.i32(0..86_398).seconds();
        match self {
            Kind::Integer => format!("{sign}{}", digits(rng, whole.min(18))),
            Kind::Decimal(scale) => {
                format!("{sign}{}.{}", digits(rng, whole), digits(rng, scale).chars().rev().collect::<String>())
            }
            Kind::Float if !is_small && rng.u8(..6) == 0 => ["NaN", "Infinity", "-Infinity"][rng.usize(..3)].into(),
            Kind::Float => format!("{:?}", (rng.f64() - 0.5) * 10_f64.powi(rng.i32(-9..22))),
            Kind::Boolean => rng.bool().to_string(),
            Kind::Date => day.to_string(),
            Kind::Timestamp(places) => format!("{day} {time}.{}", digits(rng, places as usize)),
            Kind::Time => time.to_string(),
            Kind::Text => TEXTS[rng.usize(..TEXTS.len())].into(),
        }
    }

    fn step(self, cell: &str) -> String {
        match self {
            Kind::Integer | Kind::Decimal(_) | Kind::Timestamp(_) | Kind::Time => {
                let (rest, last) = cell.split_at(cell.len() - 1);
                format!("{rest}{}", last.parse::<u8>().unwrap() ^ 1)
            }
            Kind::Float => Some(cell.parse::<f64>().unwrap())
                .filter(|float| float.is_finite())
                .map_or("0.5".into(), |float| format!("{:?}", float.next_up())),
            Kind::Boolean => (cell == "false").to_string(),
            Kind::Date => moment(cell).date().tomorrow().unwrap().to_string(),
            Kind::Text if cell == "F" => "N".into(),
            Kind::Text => format!("{cell}0"),
        }
    }

    /// `variant` picks among the types that hold all of `cells`.
    fn arrow_type(self, cells: &[Option<&str>], variant: usize) -> DataType {
        let longest = cells.iter().flatten().map(|cell| cell.len()).max().unwrap_or(1);
        match self {
            Kind::Integer if longest < 9 && variant == 1 => DataType::Int32,
            Kind::Integer if variant == 2 => DataType::Decimal128(38, 3),
            Kind::Integer => DataType::Int64,
            Kind::Decimal(scale) if longest + variant <= 38 => DataType::Decimal128(38, (scale + variant) as i8),
            Kind::Decimal(scale) => DataType::Decimal256(76, (scale + variant) as i8),
            Kind::Float => DataType::Float64,
            Kind::Boolean => DataType::Boolean,
            Kind::Date => DataType::Date32,
            Kind::Timestamp(3) if variant == 0 => DataType::Timestamp(TimeUnit::Millisecond, None),
            Kind::Timestamp(3 | 6) if variant < 2 => DataType::Timestamp(TimeUnit::Microsecond, None),
            Kind::Timestamp(_) => DataType::Timestamp(TimeUnit::Nanosecond, None),
            Kind::Time if variant == 2 => DataType::Time64(TimeUnit::Nanosecond),
            Kind::Time => DataType::Time64(TimeUnit::Microsecond),
            Kind::Text => DataType::Utf8,
        }
    }
}

impl Table {
    fn draw(rng: &mut Rng) -> Self {
        let is_small = rng.bool();
        let (scale, places) =
            if is_small { (rng.usize(1..6), 3) } else { (rng.usize(1..20), [3, 6, 9][rng.usize(..3)]) };
        use Kind::*;
        let mut kinds = vec![Integer, Decimal(scale), Float, Boolean, Date, Timestamp(places), Time, Text];
        rng.shuffle(&mut kinds);
        kinds.splice(rng.usize(4..8).., []);
        let row = |id: usize| {
            // A file with no types shows that a column is of text by a code among its cells.
            let cell = |kind: &Kind| match id {
                0 if *kind == Text => Some("A7".to_string()),
                _ => (id == 0 || rng.u8(..6) > 0).then(|| kind.draw(rng, is_small)),
            };
            [id.to_string(), ["east", "07", "1.50"][id % 3].into()]
                .map(Some)
                .into_iter()
                .chain(kinds.iter().map(cell))
                .collect()
        };
        let rows = (0..12).map(row).collect();
        Self { kinds: [vec![Integer, Text], kinds].concat(), rows, fits_a_workbook: is_small }
    }

    fn names(&self) -> Vec<String> {
        (0..self.kinds.len())
            .map(|at| ["id", "zone"].get(at).map_or(format!("v{at}"), |name| name.to_string()))
            .collect()
    }

    /// The header and the rows, each cell spelled by `cell`.
    fn spelled(&self, cell: impl Fn(Kind, Option<&str>) -> String) -> Vec<Vec<String>> {
        let row = |row: &Vec<Option<String>>| {
            self.kinds.iter().zip(row).map(|(kind, own)| cell(*kind, own.as_deref())).collect()
        };
        let header = self.names().iter().map(|name| cell(Kind::Text, Some(name))).collect();
        std::iter::once(header).chain(self.rows.iter().map(row)).collect()
    }

    fn csv(&self, is_german: bool, has_zone: bool) -> Vec<u8> {
        let mut writer =
            csv::WriterBuilder::new().delimiter(if is_german { b';' } else { b',' }).from_writer(Vec::new());
        let cell = |kind: Kind, cell: Option<&str>| match (kind, cell.unwrap_or_default()) {
            (Kind::Decimal(_) | Kind::Float, number) if is_german => number.replace('.', ","),
            (Kind::Date, day) if is_german && !day.is_empty() => moment(day).strftime("%d %b %Y").to_string(),
            (Kind::Boolean, flag) if is_german => flag.to_uppercase(),
            (_, text) => text.to_string(),
        };
        for mut row in self.spelled(cell) {
            row.drain(1..if has_zone { 1 } else { 2 });
            writer.write_record(row).unwrap();
        }
        writer.into_inner().unwrap()
    }

    fn objects(&self) -> Vec<String> {
        let rows = self.spelled(|kind, cell| match (kind, cell) {
            (Kind::Integer | Kind::Decimal(_) | Kind::Float | Kind::Boolean, Some(bare)) => bare.to_string(),
            (Kind::Timestamp(_), Some(text)) => json!(text.replace(' ', "T")).to_string(),
            _ => json!(cell).to_string(),
        });
        let members = |row: &Vec<String>| {
            rows[0].iter().zip(row).map(|(name, cell)| format!("{name}: {cell}")).collect::<Vec<_>>()
        };
        rows[1..].iter().map(|row| format!("{{{}}}", members(row).join(", "))).collect()
    }

    fn parquet(&self, variant: usize, has_zone: bool) -> Vec<u8> {
        let column = |(at, name): (usize, String)| {
            let cells: Vec<Option<&str>> = self.rows.iter().map(|row| row[at].as_deref()).collect();
            let (to, strict) =
                (self.kinds[at].arrow_type(&cells, variant), CastOptions { safe: false, ..CastOptions::default() });
            let texts: ArrayRef = Arc::new(StringArray::from(cells));
            (name, cast_with_options(&texts, &to, &strict).unwrap())
        };
        writers::parquet(
            self.names().into_iter().enumerate().filter(|(at, _)| has_zone || *at != 1).map(column).collect(),
            None,
        )
    }

    fn xlsx(&self) -> Vec<u8> {
        let mut workbook = Workbook::new();
        let sheet = workbook.add_worksheet();
        sheet.write_row(0, 0, self.names()).unwrap();
        let days = |since: SignedDuration| since.as_secs_f64() / 86_400.0;
        for (line, row) in (1..).zip(&self.rows) {
            for (at, (kind, cell)) in (0..).zip(self.kinds.iter().zip(row)) {
                let Some(text) = cell else { continue };
                let (number, code) = match kind {
                    Kind::Text => (sheet.write_string(line, at, text).map(|_| None).unwrap(), ""),
                    Kind::Boolean => (sheet.write_boolean(line, at, text == "true").map(|_| None).unwrap(), ""),
                    Kind::Date | Kind::Timestamp(_) => {
                        (Some(25_569.0 + days(moment(text).duration_since(EPOCH))), "yyyy-mm-dd hh:mm")
                    }
                    Kind::Time => (Some(days(moment(&format!("1970-01-01 {text}")).duration_since(EPOCH))), "h:mm:ss"),
                    _ => (text.parse().ok(), "General"),
                };
                if let Some(number) = number {
                    sheet.write_number_with_format(line, at, number, &Format::new().set_num_format(code)).unwrap();
                }
            }
        }
        workbook.save_to_buffer().unwrap()
    }

    fn ods(&self) -> Vec<u8> {
        writers::ods(&self.spelled(|kind, cell| match (kind, cell) {
            (_, None) => ">".into(),
            (Kind::Text, Some(text)) => writers::ods_text(text),
            (Kind::Boolean, Some(flag)) => format!("office:boolean-value=\"{flag}\">"),
            (Kind::Date | Kind::Timestamp(_), Some(text)) => {
                format!("office:date-value=\"{}\">", text.replace(' ', "T"))
            }
            (Kind::Time, Some(text)) => {
                format!("office:time-value=\"PT{}H{}M{}S\">", &text[..2], &text[3..5], &text[6..])
            }
            (_, Some(number)) => format!("office:value=\"{number}\">"),
        }))
    }

    /// Returns the formats that it was written in, each as `{stem}.{format}`.
    fn write(&self, folder: &Folder, stem: &str, seed: usize) -> Vec<&'static str> {
        let write = |format: &str, bytes: Vec<u8>| drop(folder.write(&format!("{stem}.{format}"), bytes));
        write("csv", self.csv(false, true));
        write("de.csv", self.csv(true, true));
        write("jsonl", self.objects().join("\n").into());
        write("json", format!("[\n{}\n]", self.objects().join(",\n")).into());
        write("parquet", self.parquet(seed % 3, true));
        if self.fits_a_workbook {
            write("xlsx", self.xlsx());
            write("ods", self.ods());
        }
        for variant in 0..3 {
            let part = Self { rows: self.rows.iter().skip(variant).step_by(3).cloned().collect(), ..self.clone() };
            let zone = part.rows[0][1].as_ref().unwrap();
            write(&format!("parquet.parts/zone={zone}/part-0.parquet"), part.parquet(variant * (seed % 2), false));
            write(&format!("csv.parts/zone={zone}/part-0.csv"), part.csv(false, false));
        }
        FORMATS.into_iter().filter(|format| self.fits_a_workbook || !matches!(*format, "xlsx" | "ods")).collect()
    }
}

fn faults(seed: usize) -> Vec<String> {
    let (mut rng, folder) = (Rng::with_seed((seed as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15)), Folder::new());
    let table = Table::draw(&mut rng);
    let (mut moved, row, column) = (table.clone(), rng.usize(1..table.rows.len()), rng.usize(2..table.kinds.len()));
    let cell = &mut moved.rows[row][column];
    *cell = cell.as_ref().map(|text| table.kinds[column].step(text)).or(table.rows[0][column].clone());
    let formats = table.write(&folder, "a", seed);
    moved.write(&folder, "b", seed);
    let mut faults = Vec::new();
    for (at, first, second) in
        formats.iter().enumerate().flat_map(|(at, first)| formats[at..].iter().map(move |second| (at, first, second)))
    {
        let (first, second) = if (seed + at).is_multiple_of(2) { (first, second) } else { (second, first) };
        let run = |stem: &str| {
            folder.diff(&[
                &format!("a.{first}"),
                &format!("{stem}.{second}"),
                "-k",
                "id",
                "--decimal-mark",
                &mark("source", first),
                "--decimal-mark",
                &mark("target", second),
            ])
        };
        let (same, different) = (run("a").try_counts(), run("b"));
        let found = different.try_counts().map(|counts| {
            let cluster = different.report()["clusters"][0].clone();
            (
                counts,
                cluster["columns"].clone(),
                cluster["samples"][0]["key"]["id"].as_str().and_then(|id| id.parse().ok()),
            )
        });
        let wanted = ([11, 1, 0, 0], json!([table.names()[column]]), Some(row as f64));
        if same != Ok([12, 0, 0, 0]) || found != Ok(wanted) {
            faults.push(format!(
                "WHYDIFF_SEED={seed} {first} to {second}: {same:?}, and with row {row} of v{column} moved {found:?}"
            ));
        }
    }
    faults
}

/// A column of three decimals could otherwise be read as thousands, which is an error that asks for the mark.
fn mark(side: &str, format: &str) -> String {
    format!("{side}={}", if format == "de.csv" || format.starts_with(['j', 'x', 'o']) { "comma" } else { "point" })
}

#[test]
fn one_table_is_the_same_in_every_format() {
    let setting = |name: &str, default: usize| std::env::var(name).map_or(default, |text| text.parse().unwrap());
    let first = setting("WHYDIFF_SEED", 0);
    check_all((first..first + setting("WHYDIFF_TABLES", 4)).collect(), faults);
}
