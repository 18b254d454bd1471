//! `--algorithm profile` and `cascade`, and `--distributions`: aggregates that each database computes for itself.

mod column;
mod scans;
mod waived;

use super::census::{self, Census};
use super::prepare::{Prepared, Setting};
use super::search::Found;
use super::sessions::Sessions;
use super::{conclude, discover, sequences};
use crate::checkpoint::{Finding, Shelf};
use crate::error::{Error, Result};
use crate::plan::Plan;
use crate::profile::Distribution;
use crate::progress::Progress;
use crate::report::{Outcome, Report, RowCounts};
use crate::side::{Both, Side};
use crate::spec::{Algorithm, Spec};
use crate::sql::{Hash, Statements};

/// Checksums in one statement, which is within every engine's limit on columns.
const MAX_CHECKSUMS: usize = 500;

pub fn required(hash: Option<Hash>) -> Result<Hash> {
    hash.ok_or_else(|| {
        Error::new("a profile needs a hash that both engines compute correctly").hint("`whydiff doctor` checks each")
    })
}

fn take(setting: Setting, sessions: &mut Sessions, plan: &Plan, hash: Option<Hash>) -> Result<Vec<Distribution>> {
    setting.progress.phase("Profiling");
    let (shows_values, plan) = (setting.spec.show_values, &plan.without_rules().with_exact_forms()?);
    let (sql, columns) = (Statements { plan, hash: required(hash)? }, || 0..plan.columns.len());
    if plan.columns.is_empty() {
        return Ok(Vec::new());
    }
    let totals = scans::totals(sessions, sql, shows_values)?;
    let totals_of = |index: usize| totals.as_ref().map(|columns| &columns[index]);
    let moments: Vec<_> = columns()
        .filter_map(|index| column::moments(index, &plan.columns[index], totals_of(index), shows_values))
        .collect();
    let dates: Vec<usize> = columns().filter(|&index| plan.columns[index].domain().is_calendar()).collect();
    let binned = scans::bins(sessions, sql, &moments, &dates)?;
    let frequent: Vec<_> = columns().filter_map(|index| column::frequent(index, totals_of(index))).collect();
    let counted = scans::values(sessions, sql, &frequent, (!shows_values).then(discover::new_salt).as_deref())?;
    let scans = |index: usize| column::Scans {
        column: &plan.columns[index],
        totals: totals_of(index),
        moments: moments.iter().find(|asked| asked.column == index),
        binned: binned.as_ref().map(|columns| &columns[index]),
        frequent: frequent.iter().find(|asked| asked.column == index),
        counted: counted.as_ref().map(|columns| &columns[index]),
        spec: setting.spec,
    };
    Ok(columns().map(|index| scans(index).distribution()).collect())
}

/// Distributions are left out if they cannot be had. A cascade cannot do without them.
fn is_wanted(spec: &Spec, hash: Option<Hash>) -> bool {
    spec.wants_profile() && (hash.is_some() || spec.algorithm == Algorithm::Cascade)
}

/// The profile as a stage before a diff of rows, unless it has to wait for the diff to tell which rows are waived.
pub fn before_diff(
    setting: Setting,
    sessions: &mut Sessions,
    plan: &mut Plan,
    hash: Option<Hash>,
    shelf: &Shelf,
) -> Result<Vec<Distribution>> {
    if setting.spec.distributions && !is_wanted(setting.spec, hash) {
        plan.warnings.push("there are no distributions, since they need a hash that both engines compute".to_string());
    }
    if !is_wanted(setting.spec, hash) || plan.has_waivers() {
        return Ok(Vec::new());
    }
    saved_or_taken(setting, sessions, plan, hash, shelf)
}

/// The profile of a plan with waivers.
pub fn after_diff(
    setting: Setting,
    sessions: &mut Sessions,
    plan: &Plan,
    hash: Option<Hash>,
    found: &Found,
    report: &mut Report,
) -> Result<Vec<Distribution>> {
    if !is_wanted(setting.spec, hash) {
        return Ok(Vec::new());
    }
    let Some(plan) = waived::left_out(sessions, plan, required(hash)?, found)? else {
        report.warnings.push("there are no distributions, since no filter leaves just the waived rows out".to_string());
        return Ok(Vec::new());
    };
    take(setting, sessions, &plan, hash)
}

/// Only the profile of a large table is worth saving.
fn saved_or_taken(
    setting: Setting,
    sessions: &mut Sessions,
    plan: &Plan,
    hash: Option<Hash>,
    shelf: &Shelf,
) -> Result<Vec<Distribution>> {
    let sql = Statements { plan, hash: required(hash)? };
    let piece = format!("profile of {} {}", sql.read_all(Side::Source)?, sql.read_all(Side::Target)?);
    if let Some(saved) = shelf.value(&piece)? {
        return Ok(saved);
    }
    let all = take(setting, sessions, plan, hash)?;
    if setting.spec.partition.is_some() || all.iter().any(|column| column.source.rows > setting.spec.unit_rows) {
        shelf.save_value(
            &piece,
            if all.iter().any(|column| column.differs) { Finding::Differs } else { Finding::Same },
            &all,
        )?;
    }
    Ok(all)
}

/// The whole of `--algorithm profile`. Its counts of differing rows are the fewest that there can be.
pub fn alone(setting: Setting, Prepared { mut sessions, hash, plan, .. }: Prepared) -> Result<Report> {
    let distributions = take(setting, &mut sessions, &plan, hash)?;
    let Both { source, target } =
        distributions.first().map_or_else(Both::default, |column| column.statistics().map(|side| side.rows));
    let by_column: Vec<u64> = distributions.iter().map(Distribution::least_changed).collect();
    let (matched, changed) = (source.min(target), by_column.iter().copied().max().unwrap_or(0));
    let (removed, added) = (source - matched, target - matched);
    let rows = RowCounts {
        source,
        target,
        unchanged: matched - changed,
        changed,
        removed,
        added,
        estimated: true,
        ..RowCounts::default()
    };
    conclude::require_rows(setting.spec, &rows)?;
    let mut report = Report::new(&Outcome {
        spec: setting.spec,
        plan: &plan,
        algorithm: Algorithm::Profile,
        rows,
        changed_by_column: &by_column,
        repeated_keys: Both::default(),
        settling: None,
        notes: &[],
        explanation: None,
        consistency: sessions.consistency(),
    });
    report.add_distributions(distributions);
    sequences::check(sessions.of(Side::Target), setting.spec, &plan, &mut report)?;
    Ok(report)
}

/// Marks the columns whose checksums, tied to the key, agree. Returns whether whole rows do, so that nothing differs.
pub fn narrow(
    progress: &Progress,
    sessions: &mut Sessions,
    plan: &mut Plan,
    hash: Option<Hash>,
    census: &mut Option<Both<Census>>,
) -> Result<bool> {
    if plan.columns.is_empty() || plan.unprovable_column().is_some() {
        return Ok(false);
    }
    progress.phase("Taking checksums");
    let sql = Statements { plan, hash: required(hash)? };
    let counted = census::take_once(sessions, sql, census)?;
    // Under a repeated key, every column could agree while the values changed rows.
    let is_keyed = !plan.keys().is_empty() && counted.all(Census::is_unique) && plan.has_exact_keys();
    let columns: Vec<usize> = plan.value_indexes().filter(|_| is_keyed).collect();
    let (mut agreeing, mut rows_agree) = (Vec::new(), counted.source.rows == counted.target.rows);
    for group in columns.chunks(MAX_CHECKSUMS).chain(columns.is_empty().then_some(&[][..])) {
        let sums = sessions.each(|side, session| Ok(session.table(&sql.keyed_checksums(side, group)?)?.concat()))?;
        // A negative sum marks a row that the engine could not hash.
        let agrees = |index: usize| {
            sums.source.get(index) == sums.target.get(index)
                && sums.source.get(index).is_some_and(|sum| sum.as_ref().is_some_and(|sum| !sum.starts_with('-')))
        };
        rows_agree &= agrees(0);
        agreeing.extend(group.iter().zip(1..).filter(|(_, index)| agrees(*index)).map(|(column, _)| *column));
    }
    // A column that is unchanged may be just what a rule forbids.
    agreeing.retain(|&column| plan.required_of(column).next().is_none());
    rows_agree &= !plan.has_required_rules();
    if agreeing.len() < columns.len() {
        agreeing.into_iter().for_each(|column| plan.columns[column].is_settled = true);
    }
    Ok(rows_agree)
}
