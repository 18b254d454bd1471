//! Fills a table with batches of INSERTs, in types that hold every value exactly.

use std::borrow::Cow;

use crate::db::Session;
use crate::dialect::{Dialect, TableName, fill};
use crate::plan::layout::{Layout, RUN, RUN_AT};
use crate::plan::{ColumnSide, Plan};
use crate::report::Grid;
use crate::rows::{Differences, RowDiff};
use crate::sql::{Storage, TypeChooser};
use crate::util::error::Result;
use crate::util::phrase::listed;
use crate::util::side::Side;
use crate::value::{Family, Reading, time};

const BATCH_ROWS: usize = 1_000;

/// The id and the time that tell one run in a history from the others. Ids sort by time.
pub struct RunStamp {
    pub id: String,
    at: String,
}

impl RunStamp {
    pub fn now() -> Self {
        let now = time::now();
        let at = now.with().subsec_nanosecond(now.subsec_nanosecond() / 1000 * 1000).build().unwrap_or(now);
        Self { id: at.strftime("%Y%m%dT%H%M%S%.6fZ").to_string(), at: time::print_timestamp(at) }
    }

    pub fn expressions(&self, dialect: &Dialect) -> Vec<(&'static str, String)> {
        let typed = dialect.rules.get("timestamp_literal").map_or("{text}", String::as_str);
        // Every digit is written, since an engine may take the column's precision from the literal.
        let at = format!("{:0<26}", if self.at.contains('.') { self.at.clone() } else { format!("{}.", self.at) });
        // The id is ASCII. With a prefix it would be nvarchar, which Fabric's tables cannot hold.
        let id = dialect.literal(&self.id).split_off(dialect.quoting.text_prefix.len());
        vec![(RUN, id), (RUN_AT, fill(typed, &[("text", &dialect.literal(&at))]))]
    }
}

fn plain_type(dialect: &Dialect, family: Family) -> String {
    dialect.type_to_create(family).unwrap_or_default().to_string()
}

fn plain_literal(dialect: &Dialect, family: Family, text: &str) -> String {
    dialect.typed_literal(family, &plain_type(dialect, family), text)
}

fn stamp_columns(dialect: &Dialect, stamp: Option<&RunStamp>) -> Vec<(String, String)> {
    if stamp.is_none() {
        return Vec::new();
    }
    let columns = [(RUN, Family::Text), (RUN_AT, Family::Timestamp)].into_iter();
    columns.map(|(name, family)| (name.to_string(), plain_type(dialect, family))).collect()
}

/// The columns of a table that is built in the database of both sides. They keep the sides' declared types.
pub fn declared_columns(
    dialect: &Dialect,
    plan: &Plan,
    layout: &Layout,
    stamp: Option<&RunStamp>,
) -> Vec<(String, String)> {
    let mut types = vec![plain_type(dialect, Family::Text)];
    for (index, column) in plan.columns.iter().enumerate() {
        // A declared type is free text in some engines, so one that is not plain words and sizes is left out.
        let declared = |side: Side| {
            let is_plain = |name: &&String| name.chars().all(|c| c.is_ascii_alphanumeric() || " _(),".contains(c));
            Some(&column.sides[side].declared).filter(is_plain).cloned().unwrap_or_default()
        };
        let is_key = index < plan.keys().len();
        if !is_key {
            types.extend([declared(Side::Source), declared(Side::Target), plain_type(dialect, Family::Boolean)]);
        } else if column.shares_a_type() {
            types.push(declared(Side::Source));
        } else {
            types.push(plain_type(dialect, Family::Text));
        }
    }
    layout.names().into_iter().zip(types).chain(stamp_columns(dialect, stamp)).collect()
}

struct Batches<'a> {
    session: &'a mut Session,
    table: &'a TableName,
    stamp: Vec<String>,
    rows: Vec<String>,
    bytes: usize,
}

impl<'a> Batches<'a> {
    fn create(
        session: &'a mut Session,
        table: &'a TableName,
        columns: Vec<(String, String)>,
        stamp: Option<&RunStamp>,
    ) -> Result<Self> {
        let dialect = session.dialect;
        session.execute_all(&dialect.create_table(table, &[columns, stamp_columns(dialect, stamp)].concat()))?;
        let stamp = stamp
            .iter()
            .flat_map(|stamp| [dialect.literal(&stamp.id), plain_literal(dialect, Family::Timestamp, &stamp.at)])
            .collect();
        Ok(Self { session, table, stamp, rows: Vec::new(), bytes: 0 })
    }

    fn push(&mut self, literals: Vec<String>) -> Result<()> {
        let row = [literals, self.stamp.clone()].concat().join(", ");
        let max_bytes = (self.session.dialect.capabilities.max_statement_bytes / 4) as usize;
        if self.rows.len() == BATCH_ROWS || self.bytes + row.len() > max_bytes {
            self.flush()?;
        }
        self.bytes += row.len();
        self.rows.push(row);
        Ok(())
    }

    fn flush(&mut self) -> Result<()> {
        let rows = std::mem::take(&mut self.rows);
        self.bytes = 0;
        if rows.is_empty() { Ok(()) } else { self.session.execute(&self.session.dialect.insert(self.table, &rows)) }
    }
}

pub fn write_grid(session: &mut Session, table: &TableName, grid: &Grid, stamp: Option<&RunStamp>) -> Result<()> {
    let dialect = session.dialect;
    let columns = grid.columns.iter().map(|(name, family)| (name.to_string(), plain_type(dialect, *family))).collect();
    let mut batches = Batches::create(session, table, columns, stamp)?;
    let literal = |(cell, (_, family)): (&Option<String>, &(&str, Family))| {
        cell.as_ref().map_or("null".to_string(), |text| plain_literal(dialect, *family, &text.replace('\0', "\\0")))
    };
    grid.rows.iter().try_for_each(|row| batches.push(row.iter().zip(&grid.columns).map(literal).collect()))?;
    batches.flush()
}

/// Returns a cell as it was written, and its canonical text in its own side's family.
fn texts<'a>(side: &ColumnSide, cell: &'a str) -> (Cow<'a, str>, String) {
    let written = if side.rule.family == Family::Binary { cell.into() } else { side.reading.display(cell) };
    let is_respelled = side.reading.spelling.is_some() && side.reference.is_some();
    let read = if is_respelled { side.reading.canonical(cell) } else { cell.into() };
    (written, Reading::of(side.family()).canonical(&read).into_owned())
}

/// A column of the table that holds cells: either a key, or one side of a compared column.
#[derive(Clone, Copy)]
struct CellColumn {
    column: usize,
    /// `None` for a key, which is taken from whichever side has the row.
    side: Option<Side>,
}

impl CellColumn {
    fn texts<'a>(self, plan: &Plan, row: &'a RowDiff) -> Option<(Cow<'a, str>, String)> {
        let side = self.side.or(row.lone_side()).unwrap_or(Side::Source);
        Some(texts(&plan.columns[self.column].sides[side], row.cell(side, self.column)?))
    }

    fn type_chooser(self, plan: &Plan, dialect: &'static Dialect) -> TypeChooser {
        let sides = &plan.columns[self.column].sides;
        let own = &sides[self.side.unwrap_or(Side::Source)];
        let is_mixed = self.side.is_none() && sides.source.family().domain() != sides.target.family().domain();
        let families = match self.side {
            _ if is_mixed => vec![],
            Some(_) => vec![own.family()],
            None => vec![sides.source.family(), sides.target.family()],
        };
        TypeChooser::new(dialect, &families, &own.declared)
    }
}

/// Creates the table and fills it with the differing rows. Returns warnings about columns that had to be stored in
/// another type.
pub fn write_differences(
    session: &mut Session,
    table: &TableName,
    plan: &Plan,
    layout: &Layout,
    differences: &dyn Differences,
    stamp: Option<&RunStamp>,
) -> Result<Vec<String>> {
    let dialect = session.dialect;
    let keys = plan.key_indexes().map(|column| CellColumn { column, side: None });
    let values = plan.value_indexes().flat_map(|column| Side::BOTH.map(|side| CellColumn { column, side: Some(side) }));
    let mut choosers: Vec<(CellColumn, TypeChooser)> =
        keys.chain(values).map(|cell_column| (cell_column, cell_column.type_chooser(plan, dialect))).collect();
    differences.each(&mut |row| {
        for (cell_column, chooser) in &mut choosers {
            if let Some((_, canonical)) = cell_column.texts(plan, &row) {
                chooser.add(&canonical);
            }
        }
        Ok(())
    })?;
    let storages: Vec<(CellColumn, Storage)> =
        choosers.into_iter().map(|(cell_column, chooser)| (cell_column, chooser.finish())).collect();
    let mut types = vec![(plain_type(dialect, Family::Text), false)];
    for (cell_column, storage) in &storages {
        types.push((storage.type_name.clone(), storage.is_fallback));
        if cell_column.side == Some(Side::Target) {
            types.push((plain_type(dialect, Family::Boolean), false));
        }
    }
    let names = layout.names();
    let retyped: Vec<&String> =
        names.iter().zip(&types).filter(|(_, (_, is_fallback))| *is_fallback).map(|(name, _)| name).collect();
    let columns = names.iter().cloned().zip(types.iter().map(|(type_name, _)| type_name.clone())).collect();
    let mut batches = Batches::create(session, table, columns, stamp)?;
    differences.each(&mut |row| batches.push(literals(dialect, plan, &storages, &row)))?;
    batches.flush()?;
    let note =
        format!("{} had values that the engine's own type cannot hold, and went into a wider one", listed(&retyped));
    Ok(if retyped.is_empty() { Vec::new() } else { vec![note] })
}

fn literals(dialect: &Dialect, plan: &Plan, storages: &[(CellColumn, Storage)], row: &RowDiff) -> Vec<String> {
    let status = match row.lone_side() {
        None => "'changed'",
        Some(Side::Source) => "'removed'",
        Some(Side::Target) => "'added'",
    };
    let mut literals = vec![status.to_string()];
    for (cell_column, storage) in storages {
        literals.push(
            cell_column
                .texts(plan, row)
                .map_or("null".into(), |(written, canonical)| storage.literal(&written, &canonical)),
        );
        if cell_column.side == Some(Side::Target) {
            literals.push(if row.lone_side().is_some() {
                "null".into()
            } else {
                dialect.flag(row.changed.contains(&cell_column.column)).to_string()
            });
        }
    }
    literals
}
