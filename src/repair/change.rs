//! A change to one row of the target, and lists of changes that spill to disk.

use std::sync::Arc;

use super::table::Table;
use crate::rows::{Record, SpillBuffer, SpillWriter};
use crate::util::error::{Context, Error, Result};
use crate::value::Cells;

/// How many bytes of a list stay in memory. It is small because a schema's repair has lists for every table.
const LIST_BYTES: usize = 1 << 20;

/// A cell of the target, as it is or as it will be.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Cell {
    /// The change neither reads nor writes the column.
    Unused,
    Null,
    /// The text that the target sends for the value.
    Sent(String),
    /// The text that the value's literal takes, for a type that is sent in another notation.
    Stored(String),
    /// A number of this storage class, in an engine where any cell may hold any type.
    Integer(String),
    Real(String),
}

/// A cell for each column of the table.
pub type Image = Vec<Cell>;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Kind {
    Update,
    Insert,
    Delete,
}

#[derive(Clone, Debug, Default)]
pub struct Change {
    /// The row that must be there. It is empty for an insert.
    pub before: Image,
    /// The cells that are written. It is empty for a delete.
    pub after: Image,
    /// The cells that are written first, so that other rows can take the unique values that this row had.
    pub parked: Image,
    pub details: Details,
}

#[derive(Clone, Debug, Default, serde::Serialize, serde::Deserialize)]
pub struct Details {
    /// The cause of each written column of an update. An insert or a delete has one entry, whose column means nothing.
    pub causes: Vec<(usize, usize)>,
    /// How many identical rows are inserted or deleted, and how many such rows the target has beforehand.
    pub copies: u64,
    pub seen: u64,
    pub section: u32,
    /// Changes with the same group, unless it is 0, can only be made together.
    pub group: u32,
    /// A change must wait for those of its group with a lower wave.
    pub wave: u32,
    /// It must also wait until those are committed.
    pub waits_for_commit: bool,
}

impl Cell {
    pub fn text(&self) -> Option<&str> {
        match self {
            Cell::Unused | Cell::Null => None,
            Cell::Sent(text) | Cell::Stored(text) | Cell::Integer(text) | Cell::Real(text) => Some(text),
        }
    }

    pub fn is_used(&self) -> bool {
        *self != Cell::Unused
    }

    fn encoded(&self) -> Option<String> {
        let tag = match self {
            Cell::Unused => return None,
            Cell::Null => "n",
            Cell::Sent(_) => "t",
            Cell::Stored(_) => "s",
            Cell::Integer(_) => "i",
            Cell::Real(_) => "r",
        };
        Some([tag, self.text().unwrap_or_default()].concat())
    }

    fn decoded(encoded: Option<&str>) -> Self {
        match encoded.and_then(|text| text.split_at_checked(1)) {
            None => Cell::Unused,
            Some(("t", text)) => Cell::Sent(text.into()),
            Some(("s", text)) => Cell::Stored(text.into()),
            Some(("i", text)) => Cell::Integer(text.into()),
            Some(("r", text)) => Cell::Real(text.into()),
            Some(_) => Cell::Null,
        }
    }
}

/// The columns in which an image has a cell.
pub fn used(image: &Image) -> impl Iterator<Item = usize> {
    (0..image.len()).filter(|&column| image[column].is_used())
}

/// `below`, with each cell that `above` has in its place. Either may be empty.
pub fn overlaid(below: &Image, above: &Image) -> Image {
    if below.is_empty() || above.is_empty() {
        return [&below[..], above].concat();
    }
    below.iter().zip(above).map(|(below, above)| if above.is_used() { above } else { below }.clone()).collect()
}

impl Change {
    pub fn kind(&self) -> Kind {
        match (self.before.is_empty(), self.after.is_empty()) {
            (true, _) => Kind::Insert,
            (_, true) => Kind::Delete,
            _ => Kind::Update,
        }
    }

    /// Whether an update or an insert gives the column a value.
    pub fn writes(&self, column: usize) -> bool {
        self.after.get(column).is_some_and(Cell::is_used)
    }

    pub fn changes_key(&self, table: &Table) -> bool {
        self.kind() == Kind::Update && table.key.iter().any(|&column| self.writes(column))
    }

    /// The row by which the change is named: the old one, if there is one.
    pub fn row(&self) -> &Image {
        if self.before.is_empty() { &self.after } else { &self.before }
    }

    /// Roughly how many bytes of SQL the change takes.
    pub fn size(&self) -> usize {
        self.before.iter().chain(&self.after).filter_map(Cell::text).map(|text| text.len() + 40).sum()
    }

    pub fn record(&self, key: u128) -> Record {
        let lengths = [&self.before, &self.after, &self.parked].map(Vec::len);
        let mut cells = Cells::default();
        cells.push(serde_json::to_string(&(lengths, &self.details)).ok().as_deref());
        for cell in self.before.iter().chain(&self.after).chain(&self.parked) {
            cells.push(cell.encoded().as_deref());
        }
        Record { key, cells: Arc::new(cells), is_copy: false }
    }

    fn of(record: &Record) -> Result<Self> {
        let heading = record.cells.get(0).ok_or_else(|| Error::new("a change was lost on its way to disk"))?;
        let (lengths, details): ([usize; 3], _) = serde_json::from_str(heading).context("cannot read a change")?;
        let mut cells = (1..).map(|index| Cell::decoded(record.cells.get(index)));
        let [before, after, parked] = lengths.map(|length| cells.by_ref().take(length).collect());
        Ok(Self { before, after, parked, details })
    }
}

/// Changes that can be read any number of times.
#[derive(Default)]
pub struct Changes(SpillBuffer);

pub struct ChangesWriter(SpillWriter);

impl Changes {
    pub fn len(&self) -> u64 {
        self.0.len()
    }

    pub fn read(&self) -> Result<impl Iterator<Item = Result<Change>>> {
        Ok(self.0.read()?.map(|record| Change::of(&record?)))
    }
}

impl Default for ChangesWriter {
    fn default() -> Self {
        Self(SpillWriter::new(LIST_BYTES))
    }
}

impl ChangesWriter {
    pub fn push(&mut self, record: Record) -> Result<()> {
        self.0.push(record)
    }

    pub fn finish(self) -> Result<Changes> {
        self.0.finish().map(Changes)
    }
}
