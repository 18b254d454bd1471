//! Values that a row holds for a moment, while another row takes the unique value that it had.

use std::collections::HashMap;

use super::change::{Cell, Change, Changes};
use super::sequences::greatest;
use super::table::Table;
use crate::db::Session;
use crate::util::error::{Error, Result};
use crate::value::time::NANOS_PER_DAY;
use crate::value::{Domain, Family, Hash, Reading, number, time};

pub struct Parking<'a> {
    table: &'a Table,
    changes: &'a Changes,
    /// The greatest value that each column has or will have, once it has been asked for.
    greatest: HashMap<usize, Option<String>>,
    /// How many values the current group has parked. They are free again when it ends.
    used: HashMap<u32, u64>,
}

impl<'a> Parking<'a> {
    pub fn new(table: &'a Table, changes: &'a Changes) -> Self {
        Self { table, changes, greatest: HashMap::new(), used: HashMap::new() }
    }

    /// Makes a change first give up its value in one of the table's unique keys.
    pub fn park(&mut self, session: &mut Session, change: &mut Change, unique_key: usize) -> Result<()> {
        let columns = &self.table.columns;
        let written = self.table.unique_keys[unique_key]
            .iter()
            .filter(|column| change.writes(**column) && change.before[**column].is_used());
        let Some(&column) = written.min_by_key(|column| columns[**column].is_required) else { return Ok(()) };
        let used = self.used.entry(change.details.group).or_default();
        *used += 1;
        let number = *used;
        // NULL clashes with nothing, refers to nothing, and passes every check.
        let cell = if columns[column].is_required {
            self.unused_value(session, column, &change.before[column], number)?
        } else {
            Cell::Null
        };
        change.parked.resize(columns.len(), Cell::Unused);
        change.parked[column] = cell;
        Ok(())
    }

    fn unused_value(&mut self, session: &mut Session, position: usize, old: &Cell, number: u64) -> Result<Cell> {
        let (column, old_text) = (&self.table.columns[position], old.text().unwrap_or_default());
        let digest = Hash::Md5.hex(format!("{number} {old_text}").as_bytes());
        let candidates = match column.family.domain() {
            // Text that ends as the old one did passes most checks that the old one passed.
            Domain::Text => vec![format!("~{old_text}"), format!("~{number:x}")],
            Domain::Uuid => Vec::from_iter(Reading::of(Family::Uuid).value(&digest).map(String::from)),
            Domain::Binary => {
                vec![format!("\\x{}", &digest.repeat(old_text.len() / 32 + 1)[..old_text.len().saturating_sub(2)])]
            }
            Domain::Number => {
                let greatest = self.greatest(session, position)?.and_then(|text| number::decimal(&text));
                Vec::from_iter(greatest.map(|greatest| number::print(&(greatest + number))))
            }
            Domain::Date | Domain::Timestamp => {
                let greatest = self.greatest(session, position)?.and_then(|text| time::nanos(&text));
                let later = |nanos: i128| {
                    time::print_nanos(nanos + i128::from(number) * NANOS_PER_DAY, column.family == Family::Date)
                };
                Vec::from_iter(greatest.map(later))
            }
            _ => Vec::new(),
        };
        match (candidates.into_iter().find(|text| column.holds(text)), old) {
            (Some(text), Cell::Integer(_)) => Ok(Cell::Integer(text)),
            (Some(text), Cell::Real(_)) => Ok(Cell::Real(text)),
            (Some(text), _) => Ok(Cell::Sent(text)),
            (None, _) => Err(Error::new(format!(
                "rows must exchange their values in the unique column `{}`, which has no spare value to hold meanwhile",
                column.name
            ))
            .hint("let it take NULL for the time of the repair")),
        }
    }

    fn greatest(&mut self, session: &mut Session, column: usize) -> Result<Option<String>> {
        if !self.greatest.contains_key(&column) {
            self.greatest.insert(column, greatest(session, self.table, column, self.changes)?);
        }
        Ok(self.greatest[&column].clone())
    }
}
