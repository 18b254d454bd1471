//! Reads the rows of some changes as they are now, to tell whether each change has been made.

use std::collections::HashMap;

use super::change::{Cell, Change, Changes, ChangesWriter, Image, Kind, overlaid, used};
use super::sql::{MAX_ROWS, among};
use super::stage::batches;
use super::table::Table;
use super::values::Role;
use crate::db::Session;
use crate::dialect::apply;
use crate::plan::Plan;
use crate::rows::Record;
use crate::sql::Statement;
use crate::util::error::{Error, Result};
use crate::util::side::Side;
use crate::value::Cells;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum State {
    /// The row is as the change leaves it.
    Done,
    /// The row is as the change leaves it, except that a generated column does not have the source's value.
    GeneratedDiffers,
    /// The row is as the comparison saw it.
    Pending,
    /// The row is neither.
    Changed,
}

/// The target's rows that have the keys of some changes.
pub struct Rows<'a> {
    table: &'a Table,
    plan: &'a Plan,
    by_key: HashMap<u128, Vec<(Image, Record)>>,
}

impl<'a> Rows<'a> {
    pub fn read(session: &mut Session, table: &'a Table, plan: &'a Plan, changes: &[&Change]) -> Result<Self> {
        let moved: Vec<Image> = changes
            .iter()
            .filter(|change| change.changes_key(table))
            .map(|change| overlaid(&change.before, &change.after))
            .collect();
        let mut wanted: HashMap<u128, Vec<&Image>> = HashMap::new();
        for image in changes.iter().map(|change| change.row()).chain(&moved) {
            wanted.entry(table.key_hash(image)).or_default().push(image);
        }
        let mut rows = Self { table, plan, by_key: HashMap::new() };
        let wanted: Vec<(u128, Vec<&Image>)> = wanted.into_iter().collect();
        // A list of values is cheap to plan at any length, and a chain of conditions is not.
        let is_list = matches!(table.key[..], [column] if table.columns[column].forms.has_lookup);
        for part in wanted.chunks(if is_list { 10 * MAX_ROWS } else { MAX_ROWS }) {
            rows.read_part(session, part)?;
        }
        Ok(rows)
    }

    fn read_part(&mut self, session: &mut Session, wanted: &[(u128, Vec<&Image>)]) -> Result<()> {
        let (table, plan) = (self.table, self.plan);
        let images: Vec<&Image> = wanted.iter().flat_map(|(_, images)| images).copied().collect();
        let columns = plan
            .fetched(Side::Target)
            .enumerate()
            .map(|(index, own)| format!("{} as f{index}", apply(own.read, own.expression)));
        let columns = columns.collect::<Vec<_>>().join(", ");
        let filters: String = table.filters.iter().map(|filter| format!(" and ({filter})")).collect();
        let statement = format!("select {columns} from {} where ({}){filters}", table.sql, among(table, &images));
        let mut found: HashMap<u128, Vec<(Image, Record)>> = wanted.iter().map(|(key, _)| (*key, Vec::new())).collect();
        session.query(&Statement::read(statement), |row| {
            let record = Record::read(plan, Side::Target, row, 0)?;
            let image = table.image(plan, &record.cells, |_| true);
            // A collation may have let other keys through.
            if let Some(rows) = found.get_mut(&table.key_hash(&image)) {
                rows.push((image, record));
            }
            Ok(())
        })?;
        self.by_key.extend(found);
        Ok(())
    }

    fn under_key(&self, image: &Image) -> &[(Image, Record)] {
        self.by_key.get(&self.table.key_hash(image)).map_or(&[], Vec::as_slice)
    }

    /// The number of rows that are as the change expects to find them.
    fn count_old(&self, change: &Change) -> u64 {
        let is_old =
            |(now, _): &&(Image, Record)| used(&change.before).all(|column| now[column] == change.before[column]);
        self.under_key(&change.before).iter().filter(is_old).count() as u64
    }

    /// The rows that are as the change leaves them, apart from their generated columns.
    fn new_rows(&self, change: &Change) -> impl Iterator<Item = &Cells> {
        let is_new = move |(now, record): &&(Image, Record)| {
            let kept = |column: usize| change.writes(column) || now[column] == change.before[column];
            used(&change.before).all(kept) && self.has_new_cells(change, &record.cells, false)
        };
        self.under_key(&overlaid(&change.before, &change.after)).iter().filter(is_new).map(|(_, record)| &*record.cells)
    }

    /// Whether the comparison would find a row's cells equal to those of the change, either in the generated columns or
    /// in the others.
    fn has_new_cells(&self, change: &Change, cells: &Cells, are_generated: bool) -> bool {
        used(&change.after).all(|position| {
            let column = &self.table.columns[position];
            if (column.role == Role::Generated) != are_generated {
                return true;
            }
            let Some(index) = column.compared else { return true };
            let pair = &self.plan.columns[index];
            match (&change.after[position], pair.canonical(Side::Target, cells.get(index))) {
                (Cell::Sent(wanted), Some(now)) if are_generated => pair.are_close(Side::Source, wanted, &now),
                (wanted, now) => column.canonical(wanted) == now,
            }
        })
    }

    pub fn state(&self, change: &Change) -> State {
        let (seen, copies) = (change.details.seen, change.details.copies);
        // Where keys are unique, any other row under the key was written by someone else.
        let is_key_free = self.table.has_copies || self.under_key(change.row()).is_empty();
        let new = || self.new_rows(change).count() as u64;
        let (is_done, is_pending) = match change.kind() {
            Kind::Insert => (new() == seen + copies, new() == seen && is_key_free),
            Kind::Update => (new() > 0, self.count_old(change) > 0),
            Kind::Delete => (self.count_old(change) + copies == seen && is_key_free, self.count_old(change) == seen),
        };
        match (is_done, is_pending) {
            (true, _) if change.kind() == Kind::Delete => State::Done,
            (true, _) if self.new_rows(change).all(|cells| self.has_new_cells(change, cells, true)) => State::Done,
            (true, _) => State::GeneratedDiffers,
            (false, true) => State::Pending,
            (false, false) => State::Changed,
        }
    }
}

/// Where identical rows may exist, gives each change the number of them that the target has. Its statement acts only
/// if there are still that many, and so cannot act twice.
pub fn count_copies(session: &mut Session, table: &Table, plan: &Plan, changes: Changes) -> Result<Changes> {
    if !table.has_copies {
        return Ok(changes);
    }
    let mut counted = ChangesWriter::default();
    for batch in batches(&changes)? {
        let batch = batch?;
        let rows = Rows::read(session, table, plan, &batch.iter().collect::<Vec<_>>())?;
        for mut change in batch {
            let new = if change.kind() == Kind::Delete { 0 } else { rows.new_rows(&change).count() as u64 };
            if change.kind() == Kind::Update && new > 0 {
                return Err(Error::new(
                    "a row would become identical to another, so its undo could not tell them apart",
                )
                .hint("name a unique key with --key, or compare whole rows with --no-key"));
            }
            // A delete whose rows have gone meanwhile keeps a count that no longer holds, and so is skipped.
            change.details.seen =
                if change.kind() == Kind::Insert { new } else { rows.count_old(&change).max(change.details.copies) };
            counted.push(change.record(0))?;
        }
    }
    counted.finish()
}
