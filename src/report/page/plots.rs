//! Histograms and breakdowns, as the numbers and paths of SVG. Each plot is 100 units wide and high.

use serde_json::{Value, json};

use crate::profile::{Bar, Distribution, Frequency, Statistics};
use crate::scope::{Breakdown, Part};
use crate::util::phrase::{grouped, shortened};
use crate::util::side::{Both, Side};
use crate::value::period;

/// The table of a breakdown lists at most this many parts: those with the most differences.
const MAX_LISTED_PARTS: usize = 200;
/// A longer time axis has several periods in each bar.
const MAX_BARS: usize = 180;

/// Rounds up, so that any part above zero stays visible in a plot.
pub fn percent(part: u64, whole: u64) -> u64 {
    (u128::from(part) * 100).div_ceil(whole.max(1).into()) as u64
}

/// One place on a plot's horizontal axis. A place for which there is no data has no label.
#[derive(Clone)]
struct Column<const LAYERS: usize> {
    label: Option<String>,
    rows: [u64; LAYERS],
}

/// The columns as outlines, with their scale and the words that each shows on hover.
fn plot<const LAYERS: usize>(
    columns: &[Column<LAYERS>],
    tallest: u64,
    words: impl Fn([u64; LAYERS]) -> String,
) -> Value {
    let edge = |index: usize| format!("{:.2}", index as f64 * 100.0 / columns.len() as f64);
    let outline = |layer: usize| {
        let step = |(index, column): (usize, &Column<LAYERS>)| {
            format!("V{}H{}", 100 - percent(column.rows[layer], tallest), edge(index + 1))
        };
        format!("M0 100{}V100", columns.iter().enumerate().map(step).collect::<String>())
    };
    let hover = |(index, column): (usize, &Column<LAYERS>)| {
        Some((edge(index), format!("{}: {}", column.label.as_ref()?, words(column.rows))))
    };
    let ends = [columns.first(), columns.iter().skip(1).next_back()];
    json!({
        "paths": (0..LAYERS).map(outline).collect::<Vec<_>>(),
        "width": edge(1),
        "hovers": columns.iter().enumerate().filter_map(hover).collect::<Vec<_>>(),
        "tallest": tallest,
        "ends": ends.map(|column| Some(shortened(column?.label.as_ref()?, 32))),
    })
}

/// Puts periods on an even axis, on which a period without rows is a gap. The periods must be in order.
fn over_time<const LAYERS: usize>(periods: &[(i64, &str, [u64; LAYERS])]) -> Vec<Column<LAYERS>> {
    let (Some((first, ..)), Some((last, ..))) = (periods.first(), periods.last()) else { return Vec::new() };
    let per_bar = (last.abs_diff(*first) as usize + 1).div_ceil(MAX_BARS);
    let place = |ordinal: i64| ordinal.abs_diff(*first) as usize / per_bar;
    let mut columns = vec![Column { label: None, rows: [0; LAYERS] }; place(*last) + 1];
    for run in periods.chunk_by(|a, b| place(a.0) == place(b.0)) {
        let label =
            if let [(_, from, _), .., (_, to, _)] = run { format!("{from} to {to}") } else { run[0].1.to_string() };
        let rows = std::array::from_fn(|layer| run.iter().map(|(.., rows)| rows[layer]).sum());
        if let Some(column) = columns.get_mut(place(run[0].0)) {
            *column = Column { label: Some(label), rows };
        }
    }
    columns
}

fn tallest<'a, const LAYERS: usize>(columns: impl IntoIterator<Item = &'a Column<LAYERS>>) -> u64 {
    columns.into_iter().flat_map(|column| column.rows).max().unwrap_or(0)
}

/// Returns a plot for each column, with the most changed first. `changed` gives a column's changed rows by its name.
pub fn distributions(all: &[Distribution], changed: impl Fn(&str) -> u64) -> Vec<Value> {
    let mut all: Vec<(&Distribution, u64)> =
        all.iter().map(|column| (column, changed(&column.column.source))).collect();
    all.sort_by_key(|(column, changed)| (std::cmp::Reverse(*changed), column.findings.is_empty(), !column.differs));
    all.into_iter().map(|(column, changed)| distribution(column, changed > 0 || shows_a_difference(column))).collect()
}

/// If the sides have different numbers of rows then every column differs, so only a finding counts.
pub fn shows_a_difference(column: &Distribution) -> bool {
    !column.findings.is_empty() || (column.differs && (column.sampled || column.source.rows == column.target.rows))
}

fn distribution_columns(column: &Distribution) -> Vec<Column<2>> {
    let sides = |rows: Both<u64>| Side::BOTH.map(|side| rows[side]);
    let of_bar = |bar: &Bar| Column { label: Some(bar.label.clone()), rows: sides(bar.rows) };
    let of_value = |value: &Frequency| Column {
        label: Some(value.value.clone().unwrap_or(format!("value {} by frequency", value.rank))),
        rows: sides(value.rows.map(|rows| rows.unwrap_or(0))),
    };
    let periods: Option<Vec<_>> = column
        .periods
        .iter()
        .map(|bar| Some((period::ordinal(&bar.label)?, bar.label.as_str(), sides(bar.rows))))
        .collect();
    match periods {
        _ if column.histogram.len() > 1 => column.histogram.iter().map(of_bar).collect(),
        Some(periods) if periods.len() > 1 => over_time(&periods),
        None if column.periods.len() > 1 => column.periods.iter().map(of_bar).collect(),
        _ => column.frequent.iter().map(of_value).collect(),
    }
}

fn distribution(column: &Distribution, differs: bool) -> Value {
    let figure = |name: &str, of: fn(&Statistics) -> Option<String>| {
        let Both { source, target } = column.statistics().map(of);
        (source.is_some() || target.is_some()).then(|| json!([name, source, target]))
    };
    let figures = [
        figure("NULLs", |side| Some(grouped(side.nulls))),
        figure("Distinct", |side| {
            Some(format!("{}{}", if side.distinct_estimated { "about " } else { "" }, grouped(side.distinct)))
        }),
        figure("Mean", |side| side.mean.clone()),
    ];
    let columns = distribution_columns(column);
    let words = |[source, target]: [u64; 2]| {
        format!("{} rows in the source, {} in the target", grouped(source), grouped(target))
    };
    json!({
        "name": column.column.source,
        "differs": differs,
        "sampled": column.sampled.then_some(column.source.rows.max(column.target.rows)),
        "findings": column.findings,
        "plot": (columns.len() > 1).then(|| plot(&columns, tallest(&columns), words)),
        "figures": figures.into_iter().flatten().collect::<Vec<_>>(),
    })
}

/// The three kinds of difference are stacked, by drawing the taller sums behind the shorter. The parts that are no
/// period, such as NULL, get a plot of their own on the same scale.
pub fn timeline(breakdown: &Breakdown) -> Value {
    let layers = |part: &Part| [part.differing(), part.changed + part.removed, part.changed];
    let (mut periods, mut others) = (Vec::new(), Vec::new());
    for part in &breakdown.parts {
        match part.label.as_deref().and_then(|label| Some((period::ordinal(label)?, label))) {
            Some((ordinal, label)) => periods.push((ordinal, label, layers(part))),
            None => {
                others.push(Column { label: Some(part.label.clone().unwrap_or("NULL".into())), rows: layers(part) })
            }
        }
    }
    periods.sort_by_key(|(ordinal, ..)| *ordinal);
    others.drain(..others.len().saturating_sub(MAX_BARS));
    let periods = over_time(&periods);
    let tallest = tallest(periods.iter().chain(&others));
    let words = |[all, not_added, changed]: [u64; 3]| {
        format!(
            "{} changed, {} removed, {} added",
            grouped(changed),
            grouped(not_added - changed),
            grouped(all - not_added)
        )
    };
    json!([periods, others].map(|columns| (tallest > 0 && !columns.is_empty()).then(|| plot(&columns, tallest, words))))
}

pub fn breakdown(breakdown: &Breakdown) -> Value {
    let mut listed: Vec<&Part> = breakdown.parts.iter().collect();
    listed.sort_by_key(|part| std::cmp::Reverse(part.differing()));
    let row = |part: &&Part| json!({ "part": part, "share": percent(part.differing(), part.source + part.added) });
    json!({
        "column": breakdown.column,
        "by": breakdown.by,
        "rows": listed.iter().take(MAX_LISTED_PARTS).map(row).collect::<Vec<_>>(),
        "more": listed.len().saturating_sub(MAX_LISTED_PARTS),
    })
}
