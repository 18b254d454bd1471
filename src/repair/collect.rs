//! Turns each differing row of the chosen causes into a change, and counts those that are left alone.

use std::collections::{BTreeMap, BTreeSet};

use super::Found;
use super::causes::Causes;
use super::change::{Cell, Change, Changes, ChangesWriter, Details, Image, Kind, used};
use super::read_back::count_copies;
use super::table::Table;
use super::values::{Column, Misfits, Role, SourceValue};
use crate::db::Session;
use crate::explain::Slot;
use crate::plan::{Judgement, Plan};
use crate::report::{LeftAlone, RepairedTable};
use crate::rows::{Record, RowDiff, Sorter};
use crate::spec::RepairRequest;
use crate::util::error::{Error, Result};
use crate::util::phrase::{grouped, listed};
use crate::util::side::{Both, Side};
use crate::value::Cells;

/// The most identical rows that are inserted or deleted. They take one statement, which lists each of them.
const MAX_COPIES: u64 = 10_000;

/// The changes in the order of their keys' hashes, before they are sorted into sections.
pub struct Drafts {
    pub writes: Changes,
    pub deletes: Changes,
}

pub struct Collector<'a> {
    table: &'a Table,
    plan: &'a Plan,
    found: Found<'a>,
    causes: &'a Causes<'a>,
    may_delete: bool,
    misfits: Misfits<'a>,
    /// The changes under the latest key. There is more than one only if keys repeat.
    under_key: (u128, Vec<Change>),
    writes: ChangesWriter,
    deletes: ChangesWriter,
    summary: RepairedTable,
    left_alone: BTreeMap<&'static str, u64>,
}

impl<'a> Collector<'a> {
    pub fn new(table: &'a Table, found: Found<'a>, causes: &'a Causes<'a>, request: &RepairRequest) -> Self {
        Self {
            table,
            plan: found.job.plan,
            found,
            causes,
            may_delete: request.deletes,
            misfits: Misfits::new(table),
            under_key: (0, Vec::new()),
            writes: ChangesWriter::default(),
            deletes: ChangesWriter::default(),
            summary: RepairedTable::new(&table.label, found.report, causes.all.clone()),
            left_alone: BTreeMap::new(),
        }
    }

    pub fn collect(mut self, session: &mut Session) -> Result<(Drafts, RepairedTable)> {
        self.table.require_safe(self.plan, self.may_delete)?;
        let mut rekeyed = self.found.job.sorters();
        let rows = self.found.rows;
        rows.each(&mut |row| {
            match row.lone_side().zip(self.causes.classifier.pair_hash(&row)) {
                Some((side, hash)) => self.set_aside(&mut rekeyed[side], side, hash, row)?,
                None => self.add(&row)?,
            }
            self.misfits.probe_if_due(session)
        })?;
        self.add_rekeyed(session, rekeyed)?;
        self.end_key()?;
        self.misfits.finish(session)?;
        let [writes, deletes] =
            [self.writes, self.deletes].map(|changes| count_copies(session, self.table, self.plan, changes.finish()?));
        let writes = writes?;
        super::outside_filters::require_keys_inside(session, self.table, self.plan, &writes)?;
        let left_alone = self.left_alone.into_iter().map(|(reason, rows)| LeftAlone { rows, reason: reason.into() });
        self.summary.left_alone = left_alone.collect();
        self.summary.warnings.extend(warnings(self.table, self.plan, &self.summary));
        Ok((Drafts { writes, deletes: deletes? }, self.summary))
    }

    fn leave_alone(&mut self, reason: &'static str) -> Result<()> {
        *self.left_alone.entry(reason).or_default() += 1;
        Ok(())
    }

    /// Keeps a row that is on the other side under another key, until its partner can be found.
    fn set_aside(&mut self, sorter: &mut Sorter, side: Side, hash: u64, mut row: RowDiff) -> Result<()> {
        match (self.causes.of(Slot::Rekeyed), row.rows[side].take()) {
            (Some(_), Some(cells)) if self.may_delete => {
                sorter.push(Record { key: hash.into(), cells, is_copy: false })
            }
            _ if side == Side::Target => Ok(()),
            (Some(_), _) => self.leave_alone("under another key in the target; --delete lets a repair change keys"),
            (None, _) => self.leave_alone("of other causes"),
        }
    }

    /// A row and its partner become one update, so that the row keeps the columns that only the target has.
    fn add_rekeyed(&mut self, session: &mut Session, mut sorters: Both<Sorter>) -> Result<()> {
        Side::BOTH.into_iter().for_each(|side| sorters[side].seal());
        let mut records = Both::try_from_fn(|side| sorters[side].merged())?;
        let mut heads = Both::try_from_fn(|side| records[side].next().transpose())?;
        while let Some(hash) = heads.source.iter().chain(&heads.target).map(|record| record.key).min() {
            let rows = Both::try_from_fn(|side| {
                let Some(record) = heads[side].take_if(|record| record.key == hash) else { return Ok(None) };
                heads[side] = records[side].next().transpose()?;
                Ok(Some(record.cells))
            })?;
            let differs = |column: &usize| match (&rows.source, &rows.target) {
                (Some(source), Some(target)) => self.plan.judge(*column, source, target) == Judgement::Differs,
                _ => false,
            };
            let changed = self.plan.value_indexes().filter(differs).collect();
            self.add(&RowDiff { key: hash, rows, changed, is_copy: false })?;
            self.misfits.probe_if_due(session)?;
        }
        Ok(())
    }

    fn add(&mut self, row: &RowDiff) -> Result<()> {
        let change = match (&row.rows.source, &row.rows.target) {
            (Some(source), Some(target)) => {
                let mut cells = self.causes.of_cells(row);
                if let Some(cause) = self.causes.of(Slot::Rekeyed)
                    && row.is_rekeyed(self.plan)
                {
                    cells.extend(
                        self.plan.key_indexes().filter(|key| !row.kept_value(self.plan, *key)).map(|key| (key, cause)),
                    );
                }
                if cells.is_empty() {
                    return self.leave_alone("of other causes");
                }
                self.update(source, target, &cells)?
            }
            (source, target) => match (self.causes.of_lone_row(row), source, target) {
                (Some(cause), Some(source), _) => self.insert(source, cause)?,
                (Some(cause), _, Some(target)) if self.may_delete => self.delete(target, cause)?,
                (Some(_), ..) => return self.leave_alone("only in the target; --delete would delete them"),
                (None, ..) => return self.leave_alone("of other causes"),
            },
        };
        if change.kind() == Kind::Update
            && used(&change.after).all(|column| self.table.columns[column].role == Role::Generated)
        {
            return self.leave_alone("different only in a generated column");
        }
        self.keep(row.key, change)
    }

    fn update(&mut self, source: &Cells, target: &Cells, cells: &[(usize, usize)]) -> Result<Change> {
        let (mut after, mut causes) = (vec![Cell::Unused; self.table.columns.len()], Vec::new());
        for &(index, cause) in cells {
            let column = self.writable_column(index)?;
            if self.table.columns[column].role == Role::Identity {
                return Err(Error::new(format!(
                    "`{}` is an identity column, which no UPDATE may set",
                    self.table.columns[column].name
                ))
                .hint("let it take values by default instead of always, or leave it out with --exclude"));
            }
            after[column] = self.new_cell(column, index, source);
            causes.push((column, cause));
        }
        let before = self.old_row(target, Column::is_guard);
        Ok(Change {
            before,
            after,
            details: Details { causes, copies: 1, seen: 1, ..Details::default() },
            ..Change::default()
        })
    }

    fn insert(&mut self, source: &Cells, cause: usize) -> Result<Change> {
        let mut after = vec![Cell::Unused; self.table.columns.len()];
        for index in 0..self.plan.columns.len() {
            let column = self.writable_column(index)?;
            after[column] = self.new_cell(column, index, source);
        }
        let lacks_value = |column: &&Column| {
            column.compared.is_none() && column.is_required && !column.has_default && column.role != Role::Generated
        };
        if let Some(column) = self.table.columns.iter().find(lacks_value) {
            return Err(Error::new(format!(
                "rows must be inserted, but `{}` is not compared, takes no NULL and has no default",
                column.name
            ))
            .hint("compare it, give it a default, or choose other causes with --cause"));
        }
        Ok(Change {
            after,
            details: Details { causes: vec![(0, cause)], copies: 1, ..Details::default() },
            ..Change::default()
        })
    }

    fn delete(&mut self, target: &Cells, cause: usize) -> Result<Change> {
        let is_stored = |column: &Column| column.role != Role::Generated;
        if let Some(column) = self.table.columns.iter().find(|column| is_stored(column) && !column.forms.is_writable) {
            return Err(Error::new(format!(
                "a deleted row could not be restored, since a repair cannot write `{}`, which is {}",
                column.name, column.declared
            ))
            .hint("leave --delete out"));
        }
        let details = Details { causes: vec![(0, cause)], copies: 1, seen: 1, ..Details::default() };
        Ok(Change { before: self.old_row(target, is_stored), details, ..Change::default() })
    }

    /// The table's column for one of the plan's. Fails if a repair cannot tell what it should hold, or cannot write it.
    fn writable_column(&self, index: usize) -> Result<usize> {
        let (pair, source) = (&self.plan.columns[index], &self.plan.inputs.source);
        let is_expression = source.schema.columns[self.plan.position(Side::Source, index)].is_expression;
        let (Some(column), false) = (self.table.compared[index], is_expression) else {
            return Err(Error::new(format!("`{}` is compared through an expression, which cannot be reversed to the value that the target should hold", pair.name()))
                .hint("state that value as a rule in --accept, or make the source a query that gives it"));
        };
        let own = &self.table.columns[column];
        if !own.forms.is_writable && own.role != Role::Generated {
            return Err(Error::new(format!("a repair cannot write `{}`, which is {}", own.name, own.declared))
                .hint("leave it out with --exclude"));
        }
        Ok(column)
    }

    /// The cell that the target should have: the value of the first rule that applies, or else the source's.
    fn new_cell(&mut self, column: usize, index: usize, source: &Cells) -> Cell {
        let (plan, table) = (self.plan, self.table);
        let (pair, text, storage_class) = match plan.rules_of(index).find(|rule| rule.applies(source)) {
            Some(rule) => (&rule.pair, source.get(rule.value_index), None),
            None => (&plan.columns[index], source.get(index), table.storage_class(plan, Side::Source, source, index)),
        };
        let is_same_engine = plan.inputs.source.dialect.engine() == table.dialect.engine()
            && pair.sides.source.reading.spelling.is_none();
        let value = text.map(|text| SourceValue { pair, text, is_same_engine, storage_class });
        if table.columns[column].role == Role::Generated {
            // The cell is never written. It only says what the engine should have computed afterwards.
            return value.map_or(Cell::Null, |value| Cell::Sent(value.canonical()));
        }
        self.misfits.cell(column, value.as_ref())
    }

    fn old_row(&mut self, target: &Cells, is_wanted: impl Fn(&Column) -> bool) -> Image {
        let image = self.table.image(self.plan, target, is_wanted);
        used(&image).for_each(|column| self.misfits.check_old(column, &image[column]));
        image
    }

    fn keep(&mut self, key: u128, change: Change) -> Result<()> {
        let counts = &mut self.summary;
        *match change.kind() {
            Kind::Update => &mut counts.updated,
            Kind::Insert => &mut counts.inserted,
            Kind::Delete => &mut counts.deleted,
        } += 1;
        for cause in change.details.causes.iter().map(|(_, cause)| *cause).collect::<BTreeSet<_>>() {
            counts.causes[cause].rows += 1;
        }
        if key != self.under_key.0 {
            self.end_key()?;
            self.under_key.0 = key;
        }
        // Identical rows arrive one after another.
        match self.under_key.1.last_mut() {
            Some(last)
                if change.kind() != Kind::Update && (&last.before, &last.after) == (&change.before, &change.after) =>
            {
                last.details.copies += 1
            }
            _ => self.under_key.1.push(change),
        }
        Ok(())
    }

    fn end_key(&mut self) -> Result<()> {
        let changes = std::mem::take(&mut self.under_key.1);
        let count = |kind: Kind| changes.iter().filter(|change| change.kind() == kind).count();
        if count(Kind::Update) > 1 || (count(Kind::Update) == 1 && count(Kind::Insert) > 0) {
            return Err(Error::new(
                "several rows with one key must be changed, so it is not certain which row is which",
            )
            .hint("name a unique key with --key, or compare whole rows with --no-key"));
        }
        for change in changes {
            if change.details.copies > MAX_COPIES {
                return Err(Error::new(format!(
                    "one side has over {} more copies of a row than the other",
                    grouped(MAX_COPIES)
                ))
                .hint("leave it out with --where, and repair it by hand"));
            }
            if change.kind() == Kind::Delete { &mut self.deletes } else { &mut self.writes }.push(change.record(0))?;
        }
        Ok(())
    }
}

fn warnings(table: &Table, plan: &Plan, summary: &RepairedTable) -> Vec<String> {
    let mut warnings = Vec::new();
    let names = |is_wanted: fn(&Column) -> bool| -> Vec<&String> {
        table.columns.iter().filter(|column| is_wanted(column)).map(|column| &column.name).collect()
    };
    let defaulted = names(|column| column.compared.is_none() && column.role != Role::Generated);
    if summary.inserted > 0 && !defaulted.is_empty() {
        warnings
            .push(format!("inserted rows get the default of each column that is not compared: {}", listed(defaulted)));
    }
    if summary.deleted > 0 && !plan.inputs.source.filters.is_empty() {
        warnings.push("a deleted row may be in the source all the same, outside its filter".to_string());
    }
    if summary.changes() > 0 && !table.triggers.is_empty() {
        warnings.push(format!(
            "the table's triggers may fire, and no undo reverses what they do: {}",
            listed(&table.triggers)
        ));
    }
    warnings
}
