//! Collects the values that the target cannot take, so that one error can name every column and what would make room.

use std::collections::{BTreeMap, HashSet};

use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::{Column, SourceValue};
use crate::db::Session;
use crate::dialect::{Notation, fill};
use crate::repair::change::Cell;
use crate::repair::table::Table;
use crate::sql::{Statement, TypeChooser};
use crate::util::error::{Error, Result};
use crate::util::phrase::{counted, shortened};
use crate::value::Family;

/// How many values the engine is asked about in one statement, and how many bytes they may have.
const PROBED_VALUES: usize = 100;
const PROBED_BYTES: usize = 100_000;
/// How many values are remembered, so that one which repeats is asked about once.
const REMEMBERED_VALUES: usize = 100_000;

pub struct Misfits<'a> {
    table: &'a Table,
    too_narrow: BTreeMap<usize, Misfit>,
    /// The number of NULLs for each column that takes none.
    nulls: BTreeMap<usize, u64>,
    /// The values that wait for the engine's answer.
    pending: Vec<Probe>,
    probed: HashSet<u64>,
}

struct Misfit {
    count: u64,
    example: String,
    longest: usize,
    chooser: TypeChooser,
    /// The example can be read in two ways, so it is the file that needs settling.
    is_ambiguous: bool,
}

struct Probe {
    column: usize,
    /// SQL that casts the value and reads it back, and the text that it must give.
    sql: String,
    text: String,
}

impl<'a> Misfits<'a> {
    pub fn new(table: &'a Table) -> Self {
        Self { table, too_narrow: BTreeMap::new(), nulls: BTreeMap::new(), pending: Vec::new(), probed: HashSet::new() }
    }

    /// The cell to write for a value of the source. If the column cannot hold it, that is noted for `finish`.
    pub fn cell(&mut self, column: usize, value: Option<&SourceValue>) -> Cell {
        let own = &self.table.columns[column];
        let Some(value) = value else {
            if own.is_required {
                *self.nulls.entry(column).or_default() += 1;
            }
            return Cell::Null;
        };
        let Some(cell) = own.converted(value) else {
            let source = &value.pair.sides.source;
            let is_ambiguous = source.reading.possible_values(value.text).is_some();
            self.add(column, &value.canonical(), source.family()).is_ambiguous |= is_ambiguous;
            return Cell::Null;
        };
        if own.forms.is_probed {
            self.probe_later(column, &cell);
        }
        cell
    }

    /// Has the engine check an old value, if a guard or an undo can write it only by converting it.
    pub fn check_old(&mut self, column: usize, cell: &Cell) {
        if self.table.columns[column].forms.notation == Some(Notation::Json) {
            self.probe_later(column, cell);
        }
    }

    fn probe_later(&mut self, column: usize, cell: &Cell) {
        let (own, Some(text)) = (&self.table.columns[column], cell.text()) else { return };
        if self.probed.len() == REMEMBERED_VALUES {
            self.probed.clear();
        }
        if self.probed.insert(xxh3_64_with_seed(text.as_bytes(), column as u64)) {
            let sql = own.sent(&format!("({})", own.cast(&own.literal(cell))));
            self.pending.push(Probe { column, sql, text: text.to_string() });
        }
    }

    fn add(&mut self, column: usize, canonical: &str, source: Family) -> &mut Misfit {
        let own = &self.table.columns[column];
        let misfit = self.too_narrow.entry(column).or_insert_with(|| Misfit {
            count: 0,
            example: shortened(canonical, 60),
            longest: 0,
            chooser: TypeChooser::new(own.dialect, &own.wider_families(source), &own.declared),
            is_ambiguous: false,
        });
        misfit.count += 1;
        misfit.longest = misfit.longest.max(canonical.chars().count());
        misfit.chooser.add(canonical);
        misfit
    }

    /// Asks the engine about the waiting values, once there are enough for a statement.
    pub fn probe_if_due(&mut self, session: &mut Session) -> Result<()> {
        let bytes = || self.pending.iter().map(|probe| probe.sql.len()).sum::<usize>();
        if self.pending.len() >= PROBED_VALUES || bytes() >= PROBED_BYTES { self.probe_all(session) } else { Ok(()) }
    }

    fn probe_all(&mut self, session: &mut Session) -> Result<()> {
        std::mem::take(&mut self.pending).chunks(PROBED_VALUES).try_for_each(|probes| self.probe(session, probes))
    }

    fn probe(&mut self, session: &mut Session, probes: &[Probe]) -> Result<()> {
        let columns: Vec<String> =
            probes.iter().enumerate().map(|(index, probe)| format!("{} as f{index}", probe.sql)).collect();
        let statement =
            Statement::metadata(format!("select {}{}", columns.join(", "), session.dialect.syntax.no_table));
        let answers = session.attempt(|session| session.table(&statement))?.and_then(|mut rows| rows.pop());
        if answers.is_none() && probes.len() > 1 {
            // The engine refused one of the values, and halving finds which. One example for a column is enough.
            for half in probes.chunks(probes.len().div_ceil(2)) {
                if !half.iter().all(|probe| self.too_narrow.contains_key(&probe.column)) {
                    self.probe(session, half)?;
                }
            }
            return Ok(());
        }
        for (index, probe) in probes.iter().enumerate() {
            let own = &self.table.columns[probe.column];
            let answer = answers.as_ref().and_then(|answers| answers.get(index)?.as_deref());
            if !answer.is_some_and(|answer| own.is_same_value(answer, &probe.text)) {
                self.add(probe.column, &probe.text, Family::Text);
            }
        }
        Ok(())
    }

    /// Fails if any value does not fit.
    pub fn finish(mut self, session: &mut Session) -> Result<()> {
        self.probe_all(session)?;
        let (mut faults, mut remedies) = (Vec::new(), Vec::new());
        let (table, is_ambiguous) = (self.table, self.too_narrow.values().any(|misfit| misfit.is_ambiguous));
        let alter = |snippet: &Option<String>, column: &Column, type_name: &str| {
            let not_null = if column.is_required { " not null" } else { "" };
            let values = [("table", &*table.sql), ("column", &column.sql), ("type", type_name), ("not_null", not_null)];
            snippet.as_ref().map(|snippet| format!("\n    {};", fill(snippet, &values)))
        };
        for (column, misfit) in self.too_narrow {
            let column = &table.columns[column];
            let how_many =
                if column.forms.is_probed { "some values".to_string() } else { counted(misfit.count, "value") };
            faults.push(format!(
                "`{}` is {}, which cannot hold {how_many}, such as '{}'",
                column.name, column.declared, misfit.example
            ));
            // No type holds all that a double does and more.
            if column.family != Family::Float64 {
                remedies.extend(alter(&table.snippets.alter_type, column, &column.wider_type(misfit)));
            }
        }
        for (column, count) in self.nulls {
            let column = &table.columns[column];
            faults.push(format!("`{}` is NOT NULL, and the source has {} for it", column.name, counted(count, "NULL")));
            remedies.extend(alter(&table.snippets.allow_null, column, &column.class_without_collation()));
        }
        if faults.is_empty() {
            return Ok(());
        }
        let others = "choose other causes with --cause, or leave the column out with --exclude";
        let hint = match remedies.concat() {
            _ if is_ambiguous => {
                "a cell of the file can be read in two ways; settle that with --decimal-mark or --date-order"
                    .to_string()
            }
            statements if statements.is_empty() => format!("change the column's definition, {others}"),
            statements => format!("{others}, or make room first:{statements}"),
        };
        Err(Error::new(faults.join(";\n  ")).hint(hint))
    }
}

impl Column {
    /// The families that might hold the values which this column cannot, in order of preference.
    fn wider_families(&self, source: Family) -> Vec<Family> {
        match self.family {
            _ if matches!(source, Family::Float32 | Family::Float64) && !self.family.is_text() => vec![Family::Float64],
            Family::Boolean | Family::Integer => vec![Family::Integer],
            Family::Decimal => vec![Family::Decimal],
            Family::Float32 | Family::Float64 => vec![Family::Float64],
            Family::Date => vec![Family::Date, Family::Timestamp],
            Family::Timestamp | Family::Instant | Family::Time | Family::Binary => vec![self.family],
            _ => Vec::new(),
        }
    }

    fn wider_type(&self, misfit: Misfit) -> String {
        let length = misfit.longest.max(self.size().unwrap_or(0) as usize).to_string();
        match &self.forms.wider {
            Some(snippet) => fill(snippet, &[("length", &length)]),
            None => misfit.chooser.finish().type_name,
        }
    }

    fn class_without_collation(&self) -> String {
        self.class.strip_suffix(&self.collation).unwrap_or(&self.class).trim_end().to_string()
    }

    fn is_same_value(&self, first: &str, second: &str) -> bool {
        self.reading.canonical(first) == self.reading.canonical(second)
    }
}
