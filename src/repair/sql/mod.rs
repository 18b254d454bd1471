//! The statements of a batch, and of its undo. Each is guarded by the row that it expects to find, so it does nothing
//! to a row that has changed, and nothing the second time.

mod conditions;
mod copies;
mod inserts;

use super::change::{Cell, Change, Image, Kind, overlaid, used};
use super::table::Table;
use super::values::Role;
use crate::dialect::fill;
use conditions::with_lookup;

pub use conditions::{among, any, refers_by_join};
pub use inserts::insert_statement;

/// The most rows in a statement that has a condition for each.
pub const MAX_ROWS: usize = 100;
const MAX_INSERTED_ROWS: usize = 500;

#[derive(Clone, Copy, PartialEq)]
pub enum Direction {
    Repair,
    Undo,
}

/// One row's part of a statement.
struct Write {
    /// The row that must be there, or nothing for an insert.
    guard: Image,
    /// The cells to write, or nothing for a delete.
    cells: Image,
    copies: u64,
    /// How many rows like the inserted or deleted one there must be.
    seen: u64,
    /// The rows in question came through the comparison's filters, which the guard repeats.
    is_filtered: bool,
    /// Only writes with the same turn may share a statement.
    turn: (u32, u32),
}

impl Write {
    fn kind(&self) -> Kind {
        if self.guard.is_empty() {
            Kind::Insert
        } else if self.cells.is_empty() {
            Kind::Delete
        } else {
            Kind::Update
        }
    }

    fn row(&self) -> &Image {
        if self.guard.is_empty() { &self.cells } else { &self.guard }
    }

    fn undone(self, table: &Table) -> Self {
        let kind = self.kind();
        let is_filtered = kind == Kind::Delete || (kind == Kind::Update && !table.may_leave_filters(&self.cells));
        let old =
            |(column, cell): (usize, &Cell)| if cell.is_used() { self.guard[column].clone() } else { Cell::Unused };
        let (guard, cells, seen) = match kind {
            Kind::Update => {
                (overlaid(&self.guard, &self.cells), self.cells.iter().enumerate().map(old).collect(), self.seen)
            }
            Kind::Insert => (self.cells, Vec::new(), self.seen + self.copies),
            Kind::Delete => (Vec::new(), self.guard, self.seen - self.copies),
        };
        Self { guard, cells, seen, is_filtered, copies: self.copies, turn: self.turn }
    }

    fn size(&self) -> usize {
        let size: usize =
            self.guard.iter().chain(&self.cells).filter_map(Cell::text).map(|text| 3 * text.len() + 80).sum();
        size * self.copies as usize
    }
}

/// The writes of some changes, in order. In a group, every parked value is written before any final one.
fn writes(table: &Table, changes: &[&Change]) -> Vec<Write> {
    let write = |change: &Change, guard: Image, cells: &Image, wave: u32| {
        let stored = |(column, cell): (usize, &Cell)| {
            if table.columns[column].role == Role::Generated { Cell::Unused } else { cell.clone() }
        };
        let details = &change.details;
        Write {
            is_filtered: change.kind() != Kind::Insert,
            guard,
            cells: cells.iter().enumerate().map(stored).collect(),
            copies: details.copies,
            seen: details.seen,
            turn: (details.group, wave),
        }
    };
    let mut writes = Vec::new();
    for group in changes.chunk_by(|a, b| a.details.group == b.details.group) {
        let parked = group.iter().filter(|change| !change.parked.is_empty());
        writes.extend(parked.map(|change| write(change, change.before.clone(), &change.parked, u32::MAX)));
        writes.extend(
            group.iter().map(|change| {
                write(change, overlaid(&change.before, &change.parked), &change.after, change.details.wave)
            }),
        );
    }
    writes.retain(|write| write.kind() != Kind::Update || used(&write.cells).next().is_some());
    writes
}

pub fn statements(table: &Table, changes: &[&Change], direction: Direction) -> Vec<String> {
    let mut writes = writes(table, changes);
    if direction == Direction::Undo {
        writes = writes.into_iter().rev().map(|write| write.undone(table)).collect();
    }
    let (mut statements, mut rest) = (Vec::new(), &writes[..]);
    while let Some(first) = rest.first() {
        let (shared, later) = rest.split_at(sharing_a_statement(table, rest));
        statements.push(match (first.kind(), table.has_copies) {
            (Kind::Update, _) => update(table, shared),
            (Kind::Insert, false) => inserts::insert(table, shared),
            (Kind::Insert, true) => copies::insert(table, shared),
            (Kind::Delete, false) => delete_statement(table, &with_lookup(table, shared)),
            (Kind::Delete, true) => delete_statement(table, &copies::surplus(table, shared)),
        });
        rest = later;
    }
    statements
}

/// How many of the first writes go into one statement. A statement for one row is the easiest to read, so that is used
/// wherever an index makes it cheap.
fn sharing_a_statement(table: &Table, writes: &[Write]) -> usize {
    let first = &writes[0];
    let moves_row =
        table.has_copies || table.key.iter().any(|column| first.cells.get(*column).is_some_and(Cell::is_used));
    let most = match first.kind() {
        Kind::Insert if !table.has_copies => MAX_INSERTED_ROWS,
        // A CASE tells the rows apart by their keys, so those must be unique and stay as they are.
        Kind::Update if moves_row => 1,
        _ if table.is_indexed && table.snippets.finds_rows_by_index && !table.has_copies => 1,
        _ => MAX_ROWS,
    };
    let mut room = (table.dialect.capabilities.max_statement_bytes / 2) as usize;
    let fits = |write: &&Write| {
        room = room.saturating_sub(write.size());
        room > 0
            && (write.kind(), write.turn) == (first.kind(), first.turn)
            && used(&write.cells).eq(used(&first.cells))
    };
    writes.iter().take(most).take_while(fits).count().max(1)
}

fn update(table: &Table, writes: &[Write]) -> String {
    let assignment = |position: usize| {
        let column = &table.columns[position];
        if let [write] = writes {
            return (position, column.literal(&write.cells[position]));
        }
        let branch = |write: &Write| {
            format!(
                "\n  when {} then {}",
                conditions::has_key(table, &write.guard),
                column.literal(&write.cells[position])
            )
        };
        let end = fill(&table.snippets.case_end, &[("column", &column.sql)]);
        (position, format!("case{}{end}", writes.iter().map(branch).collect::<String>()))
    };
    update_statement(table, used(&writes[0].cells).map(assignment).collect(), &with_lookup(table, writes))
}

/// An UPDATE that gives these columns the values of these expressions, and changes no other column.
pub fn update_statement(table: &Table, mut values: Vec<(usize, String)>, condition: &str) -> String {
    for (position, column) in table.columns.iter().enumerate() {
        if column.role == Role::Automatic && values.iter().all(|(own, _)| *own != position) {
            values.push((position, column.sql.clone()));
        }
    }
    let assignments: Vec<String> =
        values.iter().map(|(column, value)| format!("{} = {value}", table.columns[*column].sql)).collect();
    fill(
        &table.snippets.update,
        &[("table", &table.sql), ("assignments", &assignments.join(", ")), ("condition", condition)],
    )
}

pub fn delete_statement(table: &Table, condition: &str) -> String {
    fill(&table.snippets.delete, &[("table", &table.sql), ("condition", condition)])
}
