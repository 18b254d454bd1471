//! A table's changes in the order in which they are made: in sections by cause, and in batches.

use std::collections::{BTreeMap, BTreeSet};

use xxhash_rust::xxh3::xxh3_64;

use super::Found;
use super::causes::Causes;
use super::change::{Change, Changes, ChangesWriter, Kind, used};
use super::order::Order;
use super::parking::Parking;
use super::set_based::SetStatements;
use super::table::Table;
use crate::db::Session;
use crate::rows::Sorter;
use crate::spec::RepairRequest;
use crate::util::error::Result;
use crate::util::side::Side;

/// A batch is one transaction. It ends at this many changes, or at about this many bytes.
const BATCH_ROWS: usize = 1_000;
const BATCH_BYTES: usize = 1 << 20;
/// The section of the changes that must wait for others. It comes last.
const ORDERED: u32 = (1 << 20) - 1;

/// The updates and inserts of one table, or its deletes.
#[derive(Default)]
pub struct Stage {
    pub sections: BTreeMap<u32, Section>,
    pub changes: Changes,
}

#[derive(Default)]
pub struct Section {
    /// The number of rows that the section has of each cause.
    pub causes: BTreeMap<usize, u64>,
    /// One statement that makes all of the section's changes.
    pub set_statement: Option<String>,
    /// The changes are here because they must wait for others, and not because they share a cause.
    pub is_ordered: bool,
}

impl Stage {
    pub fn new(
        session: &mut Session,
        table: &Table,
        found: Found,
        causes: &Causes,
        drafts: &Changes,
        request: &RepairRequest,
    ) -> Result<Self> {
        let order = Order::of(table, drafts)?;
        let mut set_statements = SetStatements::default();
        if order.is_empty() && !request.is_row_by_row {
            set_statements = SetStatements::find(session, table, found, causes, drafts)?;
        }
        let (mut stage, mut parking) = (Self::default(), Parking::new(table, drafts));
        let waits_for_commit = table.snippets.sees_deleted_references && !table.own_keys().is_empty();
        let mut sorter = Sorter::new(found.job.plan, Side::Target, found.job.budget());
        for (position, change) in (0..).zip(drafts.read()?) {
            let mut change = change?;
            found.job.stop.check()?;
            if let Some(place) = order.place(position) {
                (change.details.section, change.details.group, change.details.wave) =
                    (ORDERED, place.group, place.wave);
                change.details.waits_for_commit = waits_for_commit;
                place.parks.iter().try_for_each(|unique_key| parking.park(session, &mut change, *unique_key))?;
                stage.add(&mut sorter, position, &change)?;
                continue;
            }
            for (statement, mut part) in set_statements.split(table, change) {
                let first_cause = part.details.causes.iter().map(|(_, cause)| *cause).min().unwrap_or(0);
                part.details.section = statement.unwrap_or(set_statements.len() + first_cause) as u32;
                stage.add(&mut sorter, position, &part)?;
            }
        }
        for (section, sql) in (0..).zip(set_statements.into_sql()) {
            stage.sections.entry(section).or_default().set_statement = Some(sql);
        }
        sorter.seal();
        let mut sorted = ChangesWriter::default();
        sorter.merged()?.try_for_each(|record| sorted.push(record?))?;
        Ok(Self { changes: sorted.finish()?, ..stage })
    }

    fn add(&mut self, sorter: &mut Sorter, position: u32, change: &Change) -> Result<()> {
        let details = &change.details;
        let section = self.sections.entry(details.section).or_default();
        section.is_ordered = details.section == ORDERED;
        for cause in details.causes.iter().map(|(_, cause)| *cause).collect::<BTreeSet<_>>() {
            *section.causes.entry(cause).or_default() += details.copies;
        }
        // Updates of the same columns are put together, so that they can share a statement.
        let written: Vec<u8> = used(&change.after).flat_map(usize::to_le_bytes).collect();
        let shape =
            if change.kind() == Kind::Update { xxh3_64(&written) as u32 % ((1 << 14) - 1) } else { (1 << 14) - 1 };
        let parts = [(details.section, 20), (details.group, 30), (details.wave, 32), (shape, 14), (position, 32)];
        sorter.push(change.record(parts.into_iter().fold(0, |key, (part, bits)| key << bits | u128::from(part))))
    }

    pub fn causes_in_set_statements(&self) -> impl Iterator<Item = usize> {
        self.sections
            .values()
            .filter(|section| section.set_statement.is_some())
            .flat_map(|section| section.causes.keys().copied())
    }
}

/// Cuts changes into batches. A batch stays within one section, and never splits a group.
pub fn batches(changes: &Changes) -> Result<impl Iterator<Item = Result<Vec<Change>>>> {
    let mut changes = changes.read()?.peekable();
    Ok(std::iter::from_fn(move || {
        let (mut batch, mut bytes): (Vec<Change>, _) = (Vec::new(), 0);
        loop {
            let belongs = |next: &Result<Change>| match (next, batch.last()) {
                (Ok(next), Some(last)) => {
                    let is_in_group = next.details.group != 0 && next.details.group == last.details.group;
                    let has_room = batch.len() < BATCH_ROWS && bytes < BATCH_BYTES;
                    let must_wait = next.details.waits_for_commit && next.details.wave != last.details.wave;
                    next.details.section == last.details.section && (is_in_group || (has_room && !must_wait))
                }
                _ => true,
            };
            match changes.next_if(belongs) {
                Some(Ok(change)) => {
                    bytes += change.size();
                    batch.push(change);
                }
                Some(Err(error)) => return Some(Err(error)),
                None => return (!batch.is_empty()).then_some(Ok(batch)),
            }
        }
    }))
}
