//! joindiff: one database holds both sides, and finds the differing rows itself.

use super::Job;
use super::census::Census;
use super::counts::Counts;
use super::record::Record;
use super::session::Session;
use super::sorter::Sorter;
use crate::engine::Row;
use crate::error::{Error, Kind, Result};
use crate::side::{Both, Side};
use crate::sql::{JoinPart, SampleRates, Statements};

/// Above this many differing rows, a server counts them and sends a sample.
const MAX_ROWS: u64 = 100_000;
/// About how many rows the sample has for each kind of difference.
const SAMPLE_ROWS: u64 = 10_000;

pub struct Joined<'a> {
    pub sorters: Both<Sorter<'a>>,
    /// The exact counts, when the rows are only a sample.
    pub sampled: Option<(Counts, SampleRates)>,
    /// Rows that an accepted rule kept in the database.
    pub accepted: u64,
}

pub fn run<'a>(job: &Job<'a>, session: &mut Session, sql: Statements<'a>, census: Both<Census>) -> Result<Joined<'a>> {
    if !sql.plan.can_join_on_key() || !census.all(Census::is_unique) {
        return surplus(job, session, sql);
    }
    let (statements, rows) = (&session.dialect.session, census.map(|census| census.rows));
    statements.before_join.iter().try_for_each(|sql| session.execute(sql))?;
    match (on_key(job, session, sql, rows), &statements.after_cramped_join) {
        (Err(error), Some(recover)) if error.kind == Kind::Cramped => {
            session.execute(recover).and_then(|()| on_key(job, session, sql, rows))
        }
        (result, _) => result,
    }
}

/// Every differing row, or `None` if there are more than `most`.
///
/// A server runs a LEFT JOIN on many cores where it may not a FULL one, and the totals then tell whether any row was added.
fn differing<'a>(
    job: &Job<'a>,
    session: &mut Session,
    sql: Statements<'a>,
    totals: Both<u64>,
    most: Option<u64>,
) -> Result<Option<Both<Sorter<'a>>>> {
    let (mut sorters, capabilities) = (job.sorters(), &session.dialect.capabilities);
    let part = if capabilities.in_process && capabilities.full_join { JoinPart::All } else { JoinPart::Sourced };
    let rows = read_rows(session, sql, &sql.join(part, most.map(|most| most + 1))?, &mut sorters)?;
    let removed = rows - sorters.target.count;
    let added = if part == JoinPart::All { 0 } else { (totals.target + removed).abs_diff(totals.source) };
    if most.is_some_and(|most| rows + added > most) {
        return Ok(None);
    }
    if added > 0 {
        read_rows(session, sql, &sql.join(JoinPart::Added, None)?, &mut sorters)?;
    }
    Ok(Some(sorters))
}

fn on_key<'a>(job: &Job<'a>, session: &mut Session, sql: Statements<'a>, totals: Both<u64>) -> Result<Joined<'a>> {
    let plan = sql.plan;
    let accepted = if plan.expectations.is_empty() { 0 } else { session.count(&sql.join_accepted()?)? };
    let may_sample = plan.has_exact_keys() && !session.dialect.capabilities.in_process && !job.needs_every_row;
    if let Some(sorters) = differing(job, session, sql, totals, may_sample.then_some(MAX_ROWS))? {
        return Ok(Joined { sorters, sampled: None, accepted });
    }
    let read = |session: &mut Session, statement: &str| {
        let mut sorters = job.sorters();
        read_rows(session, sql, statement, &mut sorters).map(|_| sorters)
    };
    let counts = count(session, sql)?;
    // What a candidate column flagged has to be judged here, row by row.
    if plan.value_indexes().any(|index| counts.by_column[index] > 0 && !plan.is_exact(index)) {
        return Ok(Joined { sorters: read(session, &sql.join(JoinPart::All, None)?)?, sampled: None, accepted });
    }
    let rate = |rows: u64| (rows / SAMPLE_ROWS).next_power_of_two();
    let mut unmatched = counts.unmatched.map(rate);
    if unmatched.all(|rate| *rate > 1) {
        unmatched = Both::from_fn(|_| unmatched.source.max(unmatched.target));
    }
    let rates = SampleRates { unmatched, columns: counts.by_column.iter().copied().map(rate).collect() };
    Ok(Joined { sorters: read(session, &sql.join_sample(&rates)?)?, sampled: Some((counts, rates)), accepted })
}

fn surplus<'a>(job: &Job<'a>, session: &mut Session, sql: Statements<'a>) -> Result<Joined<'a>> {
    let (mut sorters, mut fetched_by_rule) = (job.sorters(), 0);
    let sides_at_once = if sql.plan.can_select_both_sides() { 2 } else { 1 };
    for returned in Side::BOTH.chunks(sides_at_once) {
        session.query(&sql.surplus(returned)?, |row| {
            fetched_by_rule += u64::from(row.text(0)? == Some("1"));
            read_row(sql, row, returned, &mut sorters)
        })?;
    }
    let changed_by_rule = sql.count_changed_by_rule().map_or(Ok(0), |statement| session.count(&statement?))?;
    // Those that did not come back matched the target as the rule said they would.
    Ok(Joined { sorters, sampled: None, accepted: changed_by_rule.saturating_sub(fetched_by_rule) })
}

fn read_rows(session: &mut Session, sql: Statements, statement: &str, sorters: &mut Both<Sorter>) -> Result<u64> {
    let mut rows = 0;
    session.query(statement, |row| {
        rows += 1;
        read_row(sql, row, &Side::BOTH, sorters)
    })?;
    Ok(rows)
}

/// A row has two flags for which sides are present, and then the cells of the `returned` sides.
fn read_row(sql: Statements, row: Row, returned: &[Side], sorters: &mut Both<Sorter>) -> Result<()> {
    let mut offset = 2;
    for &side in returned {
        if row.bytes(side as usize)?.is_some() {
            sorters[side].push(Record::read(sql.plan, side, row, offset)?)?;
        }
        offset += sql.plan.width(side);
    }
    Ok(())
}

fn count(session: &mut Session, sql: Statements) -> Result<Counts> {
    let numbers = session.numbers(&sql.join_counts()?)?;
    match numbers.split_first_chunk() {
        Some((&[removed, added, changed], columns)) if columns.len() == sql.plan.value_indexes().len() => {
            let by_column = sql.plan.key_indexes().map(|_| 0).chain(columns.iter().copied()).collect();
            Ok(Counts { changed, unmatched: Both::new(removed, added), by_column, ..Counts::default() })
        }
        _ => Err(Error::new("the engine sent counts of the wrong shape")),
    }
}
