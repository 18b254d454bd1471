//! Programs that give a date or a time: one of the row's, cut to a period or moved.

use std::collections::BTreeMap;

use super::examples::{Example, Examples};
use super::views::{self, NumberView, TimeView};
use super::{cases, numbers};
use crate::expr::{Cast, Expr, Function, Operator, Period, Rounding, Step, TimeUnit};
use crate::value::time::{NANOS_PER_DAY, NANOS_PER_SECOND};
use crate::value::{Domain, time};

const MINUTE: i128 = 60 * NANOS_PER_SECOND;
const SECONDS_PER_DAY: f64 = 86_400.0;
/// A chain of steps is tried on this many rows.
const ROWS: usize = 8;
/// A number of days to add is looked for only from this many of the times that are nearest to the goal.
const MAX_STARTS: usize = 2;

pub fn propose(examples: &Examples) -> Vec<Expr> {
    let (probes, mut times) = (examples.probes(), views::times(examples));
    times.extend(views::numbers(examples, &[]).into_iter().filter_map(as_day_count));
    let rows = &probes[..probes.len().min(ROWS)];
    let mut proposals: Vec<Expr> = Vec::new();
    for time in &times {
        let cut = chains(time).into_iter().map(|steps| steps.into_iter().fold(time.expr.clone(), Expr::then));
        proposals.extend(cut.filter_map(|expr| shifted(expr, rows, examples.domain)));
    }
    if !proposals.iter().any(|expr| probes.iter().all(|row| row.fits(expr))) {
        proposals.extend(moved_by_number(examples, &times));
    }
    let is_expressible = |expr: &Expr| views::is_expressible(examples, expr);
    // A program that the engine cannot compute is not proposed if the text of the time can be rearranged instead.
    if !proposals.iter().any(is_expressible)
        && !super::times_from_text(examples)
            .iter()
            .any(|expr| is_expressible(expr) && probes.iter().all(|row| row.fits(expr)))
    {
        return proposals;
    }
    proposals.into_iter().filter(is_expressible).collect()
}

/// Spreadsheets count days, from a start that the shift will find. A fraction of a day is the time of day.
fn as_day_count(number: NumberView) -> Option<TimeView> {
    if !number.values.iter().all(|value| (1e4..1e5).contains(value)) {
        return None;
    }
    let has_clock = number.values.iter().any(|value| value.fract() != 0.0);
    let expr = if has_clock {
        let seconds = views::operate(number.expr, Operator::Multiply, numbers::literal(SECONDS_PER_DAY));
        views::since_1970(Period::Second, seconds.then(Step::Round(0, Rounding::HalfAway)))
    } else {
        views::since_1970(Period::Day, number.expr)
    };
    Some(TimeView { expr, has_date: true, has_clock })
}

/// Turns a timestamp into the goal's domain.
pub fn in_domain(timestamp: Expr, domain: Domain) -> Expr {
    match (timestamp, domain) {
        (Expr::Cast { cast: Cast::ToTimestamp, input }, _) if input.domain() == domain => *input,
        (timestamp, Domain::Date) => timestamp.cast(Cast::ToDate),
        (timestamp, Domain::Time) => timestamp.cast(Cast::ToTime),
        (timestamp, _) => timestamp,
    }
}

fn chains(time: &TimeView) -> Vec<Vec<Step>> {
    let mut chains = vec![Vec::new()];
    if time.has_clock {
        let lengths = [1, 5, 10, 15, 20, 30, 60, 120, 180, 240, 360, 1440].map(|minutes| minutes * MINUTE);
        chains.extend(
            [NANOS_PER_SECOND].iter().chain(&lengths).map(|length| vec![Step::CutTime(TimeUnit::Nanos(*length))]),
        );
        chains.extend(lengths.map(|length| vec![Step::RoundTime(length)]));
        // The date in another zone.
        let day = Step::CutTime(TimeUnit::Nanos(NANOS_PER_DAY));
        chains.extend(
            (-12..=14).filter(|hours| *hours != 0).map(|hours| vec![Step::Shift(hours * 60 * MINUTE), day.clone()]),
        );
    }
    if time.has_date {
        for unit in [TimeUnit::Week, TimeUnit::Month, TimeUnit::Quarter, TimeUnit::Year] {
            chains.extend([
                vec![Step::CutTime(unit)],
                vec![Step::LastDayOf(unit)],
                vec![Step::CutTime(unit), unit.next()],
            ]);
        }
        // Weeks that start on Sunday.
        chains.push(vec![Step::Shift(NANOS_PER_DAY), Step::CutTime(TimeUnit::Week)]);
        chains.extend([1, 2, 3, 6, 12, 18, 24, 36, 60, -1, -3, -6, -12].map(|months| vec![Step::AddMonths(months)]));
    }
    chains
}

/// How far the goal is from a timestamp in one row.
fn distance(row: &Example, timestamp: &Expr, domain: Domain) -> Option<i128> {
    let distance = time::nanos(row.goal.as_deref()?)? - time::nanos(&row.value(timestamp)?)?;
    Some(match domain {
        Domain::Time => (distance + NANOS_PER_DAY / 2).rem_euclid(NANOS_PER_DAY) - NANOS_PER_DAY / 2,
        _ => distance,
    })
}

/// The timestamp, moved by the distance to the goal that most rows agree on.
fn shifted(timestamp: Expr, rows: &[&Example], domain: Domain) -> Option<Expr> {
    let mut votes: BTreeMap<i128, usize> = BTreeMap::new();
    for (tried, row) in rows.iter().enumerate() {
        if tried == 4 && votes.len() == 4 {
            return None;
        }
        if let Some(distance) = distance(row, &timestamp, domain) {
            *votes.entry(distance).or_default() += 1;
        }
    }
    let (shift, _) =
        votes.into_iter().filter(|(_, votes)| *votes >= 3).max_by_key(|(shift, votes)| (*votes, *shift == 0))?;
    let moved = match timestamp {
        // A date needs no cut to the day, since the cast does that.
        Expr::Apply { step: Step::CutTime(TimeUnit::Nanos(NANOS_PER_DAY)), input }
            if domain == Domain::Date && shift == 0 =>
        {
            *input
        }
        _ if shift == 0 => timestamp,
        _ => timestamp.then(Step::Shift(shift)),
    };
    Some(in_domain(moved, domain))
}

/// Programs that move a time by a number that the row holds, or that depends on a category.
fn moved_by_number<'a>(examples: &Examples, times: &'a [TimeView]) -> Vec<Expr> {
    let probes = examples.probes();
    let with_distances = |TimeView { expr, .. }: &'a TimeView| {
        let distances: Vec<i128> = probes.iter().filter_map(|row| distance(row, expr, examples.domain)).collect();
        let periods = [Period::Day, Period::Minute, Period::Second];
        let divides = |period: &Period| {
            period.nanos().is_some_and(|nanos| distances.iter().all(|distance| distance % nanos == 0))
        };
        let period = periods.into_iter().find(divides)?;
        Some(((distances.iter().max()? - distances.iter().min()?) / period.nanos()?, period, expr))
    };
    let mut starts: Vec<(i128, Period, &Expr)> = times.iter().filter_map(with_distances).collect();
    starts.sort_by_key(|(spread, ..)| *spread);
    let mut proposals = Vec::new();
    for (_, period, start) in starts.into_iter().take(MAX_STARTS) {
        let count = |_: &str, row: usize| {
            Some((distance(&examples.rows[row], start, examples.domain)? / period.nanos()?).to_string())
        };
        let mut counts = examples.with_goals(Domain::Number, count);
        counts.own = None;
        let program = counts.best([numbers::propose(&counts), cases::propose(&counts)].concat());
        proposals.extend(program.map(|count| start.clone().with(Function::AddPeriods(period), count.expr)));
        let months = examples.inputs.iter().filter(|input| input.domain == Domain::Number);
        let by_months = months.map(|input| start.clone().with(Function::AddPeriods(Period::Month), input.expr()));
        proposals.extend(
            by_months.filter(|expr| probes.iter().take(3).any(|row| distance(row, expr, examples.domain) == Some(0))),
        );
    }
    proposals.into_iter().map(|timestamp| in_domain(timestamp, examples.domain)).collect()
}
