//! `--settle` and `--recheck`: reading differing keys again, so that replication lag is not reported as a difference.

use std::collections::HashSet;
use std::path::Path;
use std::time::Duration;

use super::Job;
use super::coverage::Movement;
use super::listing::{batches, max_key_bytes};
use super::record::Record;
use super::search::Found;
use super::session::Session;
use super::sessions::Sessions;
use super::sightings::{Keys, Purpose, Sightings};
use super::sorter::Sorter;
use crate::error::Result;
use crate::report::Settling;
use crate::side::{Both, Side};
use crate::spec::Algorithm;
use crate::sql::{Locator, Statements};

/// Compares only the keys in an earlier `--rows` file.
pub fn recheck<'a>(job: &Job<'a>, sessions: &mut Sessions, sql: Statements, path: &Path) -> Result<Found<'a>> {
    let nothing = Found::new(job, Algorithm::Localdiff, job.residue(job.sorters())?, Both::default())?;
    let purpose = Purpose::Recheck { may_lag: !job.plan.inputs.target.dialect.capabilities.in_process };
    read_again(job, sessions, sql, nothing, &Sightings::read(job.plan, path)?, purpose)
}

/// Waits, reads the differing keys again in new snapshots, and keeps the differences that have not moved.
pub fn settle<'a>(
    job: &Job<'a>,
    sessions: &mut Sessions,
    sql: Statements,
    mut found: Found<'a>,
    wait: Duration,
) -> Result<Found<'a>> {
    let sightings = Sightings::of(job.plan, &found.residue)?;
    if sightings.len() == 0 {
        return Ok(Found { settling: Some(found.settling.unwrap_or_default()), ..found });
    }
    let mut old_rows = found.residue.remove(job.budget(), |key| sightings.has(key))?;
    // Equal rows may share a key with differing ones, and those are read again too.
    if found.repeated_keys.any(|rows| *rows > 0) || job.spec.incremental.is_some() {
        let sorters = read_keys(job, sessions, sql, &sightings.keys)?;
        old_rows = Both::try_from_fn(|side| sorters[side].copy())?;
        found.accepted_in_place = found.accepted_in_place.saturating_sub(job.residue(sorters)?.converted);
    }
    found.adjust(Movement::Left, old_rows)?;
    job.progress.phase("Waiting for the differences to settle");
    sessions.each_connection(|session| session.end())?;
    job.stop.sleep(wait)?;
    sessions.each_connection(|session| session.begin())?;
    read_again(job, sessions, sql, found, &sightings, Purpose::Settle)
}

/// Adds the rows under the earlier keys, as they are now, to a finding that has none of them.
fn read_again<'a>(
    job: &Job<'a>,
    sessions: &mut Sessions,
    sql: Statements,
    mut found: Found<'a>,
    earlier: &Sightings,
    purpose: Purpose,
) -> Result<Found<'a>> {
    job.progress.phase("Reading the differing keys again");
    let sorters = read_keys(job, sessions, sql, &earlier.keys)?;
    found.adjust(Movement::Joined, Both::try_from_fn(|side| sorters[side].copy())?)?;
    let mut residue = job.residue(sorters)?;
    let now = Sightings::of(job.plan, &residue)?;
    let changing = now.changing_since(earlier, purpose);
    found.adjust(Movement::Left, residue.remove(job.budget(), |key| changing.contains(&key))?)?;
    let before = found.settling.unwrap_or_default();
    found.settling = Some(Settling {
        settled: before.settled + earlier.len() - now.len(),
        changing: before.changing + changing.len() as u64,
        persisting: now.len() - changing.len() as u64,
    });
    found.accepted_in_place += residue.converted;
    found.repeated_keys = Both::from_fn(|side| found.repeated_keys[side].max(residue.repeated_keys[side]));
    let mut sorters = job.sorters();
    found.residue.add_to(&mut sorters)?;
    residue.add_to(&mut sorters)?;
    found.with_rows(job, sorters)
}

/// Both sides' rows under some keys.
pub fn read_keys<'a>(job: &Job<'a>, sessions: &mut Sessions, sql: Statements, keys: &Keys) -> Result<Both<Sorter<'a>>> {
    sessions.each_with(job.sorters(), |side, session, mut sorter| {
        for (statement, wanted) in statements(sql, side, keys, session)? {
            session.query(&statement, |row| {
                let record = Record::read(sql.plan, side, row, 0)?;
                if wanted.contains(&record.key) { sorter.push(record) } else { Ok(()) }
            })?;
        }
        Ok(sorter)
    })
}

/// Lookups by key where an index can serve them all, and otherwise one scan. Each comes with the keys to keep.
fn statements(sql: Statements, side: Side, wanted: &Keys, session: &Session) -> Result<Vec<(String, HashSet<u128>)>> {
    let keys: Vec<(u128, &[Option<String>])> = wanted.0.iter().map(|(hash, key)| (*hash, key.as_slice())).collect();
    let weigh = |(_, key): &(u128, &[Option<String>])| key.iter().flatten().map(|part| part.len() as u64).sum();
    let look_up = |batch: &[(u128, &[Option<String>])]| {
        let (hashes, keys): (HashSet<u128>, Vec<_>) = batch.iter().copied().unzip();
        Some(
            sql.read_keys(side, &keys)
                .filter(|_| sql.locator(side) == Locator::Key)?
                .map(|statement| (statement, hashes)),
        )
    };
    match batches(&keys, session.dialect.capabilities.max_list_items, max_key_bytes(session), weigh)
        .map(look_up)
        .collect::<Option<Result<Vec<_>>>>()
    {
        Some(lookups) => lookups,
        None => Ok(vec![(sql.read_all(side)?, wanted.0.keys().copied().collect())]),
    }
}
