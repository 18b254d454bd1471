//! Loading cells of text into a table, while tallying what each column holds.

use std::collections::HashMap;

use duckdb::arrow::array::{ArrayBuilder, ArrayRef, BooleanArray, RecordBatch, StringBuilder};

use super::portable::Reader;
use super::{Request, Store, header};
use crate::error::{Context, Error, Result};
use crate::sql::fill;
use crate::stop::Stop;
use crate::value::Tally;

const MAX_COLUMNS: usize = 16_384;
const BATCH_BYTES: usize = 8 << 20;

pub enum Cell<'a> {
    Null,
    Text(&'a str),
    Quoted(&'a str),
    /// A nested value of a JSON file.
    Document(&'a str),
}

#[derive(Default)]
pub struct LoadedColumn {
    pub name: String,
    /// The file gave it no name.
    pub is_unnamed: bool,
    pub contents: Contents,
    pub display_format: Option<String>,
}

#[derive(Clone, Copy, Default)]
pub struct Contents {
    pub tally: Tally,
    pub has_value: bool,
    pub has_empty_text: bool,
    pub has_unquoted_cell: bool,
}

impl<'a> Cell<'a> {
    /// `null` is the text that the user says is NULL.
    #[inline]
    pub fn delimited(text: &'a str, is_quoted: bool, null: Option<&str>) -> Self {
        match is_quoted {
            true if text.is_empty() && null == Some("") => Cell::Null,
            true => Cell::Quoted(text),
            false if text.is_empty() || null == Some(text) => Cell::Null,
            false => Cell::Text(text),
        }
    }
}

impl Contents {
    #[inline]
    pub fn add(&mut self, cell: &Cell, is_text: bool) {
        self.has_unquoted_cell |= !matches!(cell, Cell::Quoted(_));
        let (Cell::Text(text) | Cell::Quoted(text) | Cell::Document(text)) = cell else { return };
        match cell {
            Cell::Document(_) => self.tally.add_document(),
            _ if text.is_empty() => self.has_empty_text = true,
            _ if is_text => {}
            _ => self.tally.add(text),
        }
        self.has_value |= !text.is_empty();
    }
}

impl std::ops::AddAssign for Contents {
    fn add_assign(&mut self, other: Self) {
        self.tally += other.tally;
        self.has_value |= other.has_value;
        self.has_empty_text |= other.has_empty_text;
        self.has_unquoted_cell |= other.has_unquoted_cell;
    }
}

#[derive(Default)]
pub struct Table {
    pub columns: Vec<LoadedColumn>,
    pub delimiter: Option<u8>,
    pub notes: Vec<String>,
    /// How the engine itself could read each file, where it could.
    pub readers: Vec<Option<Reader>>,
}

pub struct Loader<'a> {
    store: &'a Store,
    request: &'a Request<'a>,
    table: Table,
    positions: HashMap<String, usize>,
    builders: Vec<StringBuilder>,
    batch_rows: usize,
    batch_bytes: usize,
}

/// The table's own name for a column, which no file's name can clash with or break.
pub fn stored_name(column: usize) -> String {
    format!("whydiff_text_{column}")
}

impl<'a> Loader<'a> {
    pub fn new(store: &'a Store, request: &'a Request<'a>) -> Result<Self> {
        store.database.execute(&fill(&store.snippets.create, &[("table", request.table)]))?;
        Ok(Self {
            store,
            request,
            table: Table::default(),
            positions: HashMap::new(),
            builders: Vec::new(),
            batch_rows: 0,
            batch_bytes: 0,
        })
    }

    pub fn stop(&self) -> &'a Stop {
        self.request.stop
    }

    pub fn note(&mut self, note: String) {
        self.table.notes.push(note);
    }

    pub fn add_reader(&mut self, reader: Option<Reader>) {
        self.table.readers.push(reader);
    }

    pub fn set_delimiter(&mut self, delimiter: u8) {
        self.table.delimiter = Some(delimiter);
    }

    pub fn set_display_format(&mut self, column: usize, format: &str) {
        self.table.columns[column].display_format.get_or_insert_with(|| format.to_string());
    }

    /// The columns for a header. The files of a glob are lined up by name, in any case.
    pub fn columns_for(&mut self, header: &[String]) -> Result<Vec<usize>> {
        if header.len() > MAX_COLUMNS {
            return Err(too_many_columns());
        }
        let names = header::names(header);
        let earlier: Vec<String> =
            self.table.columns.iter().map(|column| column.name.clone()).filter(|name| !names.contains(name)).collect();
        let mut columns = Vec::new();
        for (name, written) in names.iter().zip(header) {
            let alike = earlier
                .iter()
                .find(|other| other.to_lowercase() == name.to_lowercase() && !self.positions.contains_key(name));
            let column =
                self.column_named(alike.filter(|other| !columns.contains(&self.positions[*other])).unwrap_or(name))?;
            self.table.columns[column].is_unnamed = written.trim().is_empty();
            columns.push(column);
        }
        Ok(columns)
    }

    /// Finds or adds a column. Earlier rows are NULL in a new one.
    pub fn column_named(&mut self, name: &str) -> Result<usize> {
        if let Some(&position) = self.positions.get(name) {
            return Ok(position);
        }
        let position = self.builders.len();
        if position == MAX_COLUMNS {
            return Err(too_many_columns());
        }
        self.store.database.execute(&fill(
            &self.store.snippets.add_column,
            &[("table", self.request.table), ("column", &stored_name(position))],
        ))?;
        let mut builder = StringBuilder::with_capacity(0, 0);
        builder.append_nulls(self.batch_rows);
        self.builders.push(builder);
        let shown = if name.is_empty() { header::unnamed(position) } else { name.replace('\0', "\u{fffd}") };
        self.table.columns.push(LoadedColumn { name: shown, ..LoadedColumn::default() });
        self.positions.insert(name.to_string(), position);
        Ok(position)
    }

    /// Sets a cell of the current row. Those that are not set are NULL.
    pub fn push(&mut self, position: usize, cell: Cell) {
        self.table.columns[position].contents.add(&cell, self.request.all_text);
        let (Cell::Text(text) | Cell::Quoted(text) | Cell::Document(text)) = cell else { return };
        self.builders[position].append_value(text);
        self.batch_bytes += text.len();
    }

    pub fn end_row(&mut self) -> Result<()> {
        self.batch_rows += 1;
        self.batch_bytes += 4 * self.builders.len() + 1;
        self.builders.iter_mut().filter(|builder| builder.len() < self.batch_rows).for_each(StringBuilder::append_null);
        if self.batch_bytes >= BATCH_BYTES { self.flush() } else { Ok(()) }
    }

    fn flush(&mut self) -> Result<()> {
        self.request.stop.check()?;
        // A table needs a column before the file has named any, so the first is a placeholder.
        let mut arrays: Vec<ArrayRef> = vec![std::sync::Arc::new(BooleanArray::new_null(self.batch_rows))];
        arrays.extend(self.builders.iter_mut().map(ArrayBuilder::finish));
        let batch =
            RecordBatch::try_from_iter(arrays.into_iter().enumerate().map(|(index, array)| (index.to_string(), array)));
        self.store.database.append(self.request.table, batch.context("cannot load the rows")?)?;
        self.request.meter.rows_loaded.add(self.batch_rows as u64);
        (self.batch_rows, self.batch_bytes) = (0, 0);
        Ok(())
    }

    pub fn finish(mut self) -> Result<Table> {
        if self.batch_rows > 0 {
            self.flush()?;
        }
        Ok(self.table)
    }
}

fn too_many_columns() -> Error {
    Error::new(format!("it has more than {MAX_COLUMNS} columns")).hint("if it is all on one line, check its line ends")
}
