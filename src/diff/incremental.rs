//! `--incremental`: comparing only the rows at or past a watermark, and moving it on when they are the same.

use super::Job;
use super::search::Found;
use super::sessions::Sessions;
use super::settle::{self, Sightings};
use super::window;
use crate::error::{Error, Result};
use crate::plan::Plan;
use crate::report::{Output, Report, Verdict};
use crate::side::{Both, Side};
use crate::spec::{Spec, Watermark};
use crate::sql::{Extreme, Statements};
use crate::value::{Domain, Reading, number, time};

pub struct Increment {
    /// Each side's filters for the rows that were left out, if any were.
    older: Option<Both<Vec<String>>>,
    /// The watermark to save if the sides prove the same.
    next: Option<String>,
}

pub fn apply(sessions: &mut Sessions, spec: &Spec, plan: &mut Plan) -> Result<Option<Increment>> {
    let Some(mode) = &spec.incremental else { return Ok(None) };
    let column = plan.only(spec, &mode.column)?;
    let (name, domain) = (column.columns[0].name(), column.columns[0].domain());
    if domain != Domain::Number && !domain.is_calendar() {
        return Err(Error::new(format!("`{name}` is not a number, a date or a timestamp")));
    }
    let next = if mode.since.is_some() { None } else { reached(sessions, &column)? };
    let Some(since) = mode.since.clone().map_or_else(|| Watermark::saved(spec, mode), |given| Ok(Some(given)))? else {
        plan.warnings.push(format!("there is no watermark for `{name}` yet, so every row was compared"));
        return Ok(Some(Increment { older: None, next }));
    };
    let since = checked(&column, &since)
        .ok_or_else(|| Error::new(format!("the watermark '{since}' is not a value of `{name}`")))?;
    let mut older = plan.inputs.as_ref().map(|input| input.filters.clone());
    window::keep_from(plan, &column, &since)?;
    for side in Side::BOTH {
        older[side]
            .extend(plan.inputs[side].filters.last().map(|recent| format!("case when {recent} then 1 else 0 end = 0")));
    }
    let shown = if spec.no_values { "the watermark" } else { &since };
    plan.warnings.push(format!(
        "only rows with `{name}` from {shown} on were compared; that cannot show older rows that were deleted, \
         edits that left `{name}` as it was, rows that came late with an older value, or rows where it is NULL"
    ));
    Ok(Some(Increment { older: Some(older), next }))
}

/// Canonical text that is fit to be a bound.
fn checked(column: &Plan, text: &str) -> Option<String> {
    let domain = column.columns[0].domain();
    let value = Reading { domain, ..Reading::default() }.value(text)?.into_owned();
    let is_plain = if domain == Domain::Number { number::is_plain(&value) } else { time::civil(&value).is_some() };
    is_plain.then(|| window::whole_day_if_needed(column, value))
}

/// The greatest value that both sides have got to. A date in the future would hide all that comes before it.
fn reached(sessions: &mut Sessions, column: &Plan) -> Result<Option<String>> {
    let ends = Both::try_from_fn(|side| window::extreme(sessions, column, side, Extreme::Greatest))?;
    let (Some(source), Some(target)) = (ends.source, ends.target) else { return Ok(None) };
    let least = match column.columns[0].domain() {
        Domain::Number => [source, target].into_iter().min_by_key(|end| number::decimal(end)),
        _ => [source, target, time::print_timestamp(time::now())].into_iter().min(),
    };
    Ok(least.and_then(|end| checked(column, &end)))
}

impl Increment {
    /// A row that one side has updated is older on the other. Fetching it makes that one changed row.
    pub fn complete<'a>(
        &self,
        job: &Job<'a>,
        sessions: &mut Sessions,
        sql: Statements<'a>,
        found: Found<'a>,
    ) -> Result<Found<'a>> {
        let Some(older) = self.older.as_ref().filter(|_| !job.plan.keys().is_empty()) else { return Ok(found) };
        let (mut plan, mut sorters, mut totals) = (job.plan.clone(), job.sorters(), found.totals);
        for side in Side::BOTH {
            plan.inputs[side].filters = older[side].clone();
            let lacking = Sightings::alone_on(side.other(), job.plan, &found.residue)?;
            settle::read_keys(
                sessions.of(side),
                Statements { plan: &plan, ..sql },
                side,
                &lacking,
                &mut sorters[side],
            )?;
            totals[side] += sorters[side].count;
            found.residue.records(side)?.try_for_each(|record| sorters[side].push(record?))?;
        }
        found.with_rows(job, sorters, totals)
    }

    pub fn advance(&self, spec: &Spec, report: &Report) -> Result<()> {
        let (Some(mode), Some(next), Verdict::Same) = (&spec.incremental, &self.next, report.verdict) else {
            return Ok(());
        };
        Output::update(&mode.path, || Watermark::file_with(spec, mode, next.clone()))
    }
}
