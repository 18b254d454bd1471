//! One statement in place of thousands: the inverse of a cause, or a join with a source in the same database.
//!
//! A candidate is only a guess. The engine first lists the rows that it would change, with their old and new values,
//! and it is used only if those are exactly the changes that it stands for. The statement is guarded by a checksum of
//! that list, so it does nothing if one of the rows has changed, and nothing the second time.

mod inverses;
mod joins;

use std::borrow::Cow;
use std::collections::HashMap;

use super::Found;
use super::causes::Causes;
use super::change::{Cell, Change, Changes, Details, Kind, used};
use super::table::Table;
use super::values::Role;
use crate::db::Session;
use crate::dialect::apply;
use crate::rows::hash_cells;
use crate::sql::Statement;
use crate::util::error::Result;
use crate::value::Hash;

/// Fewer rows than this get a statement each, so that a row which has changed holds up no other.
const MIN_ROWS: u64 = 1_000;

/// The changes that one statement stands for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
enum Scope {
    Cause { column: usize, cause: usize },
    Column(usize),
    Inserts,
    Deletes,
}

/// A number of rows, and a sum of their hashes that does not depend on their order.
#[derive(Clone, Copy, Default, PartialEq)]
struct Tally(u64, u128);

struct Candidate<'a> {
    scope: Scope,
    /// What follows FROM, and the condition for the rows.
    relation: String,
    condition: String,
    /// The table's columns that are hashed, each with SQL for its value. They are in the order of `Scope::cells`.
    values: Vec<(usize, String)>,
    /// The columns of the table that the condition and the values read, beyond the key and the column that is written.
    reads: Vec<usize>,
    /// The statement, with `condition` as its condition.
    statement: Box<dyn Fn(&str) -> String + 'a>,
}

#[derive(Default)]
pub struct SetStatements(Vec<(Scope, String)>);

impl Scope {
    fn column(self) -> Option<usize> {
        match self {
            Scope::Cause { column, .. } | Scope::Column(column) => Some(column),
            Scope::Inserts | Scope::Deletes => None,
        }
    }

    /// The scopes that a change is in, wholly or with one of its cells.
    fn of(table: &Table, change: &Change) -> Vec<Scope> {
        let of_cell = |&(column, cause): &(usize, usize)| [Scope::Cause { column, cause }, Scope::Column(column)];
        match change.kind() {
            Kind::Update if change.changes_key(table) => Vec::new(),
            Kind::Update => change.details.causes.iter().flat_map(of_cell).collect(),
            Kind::Insert => vec![Scope::Inserts],
            Kind::Delete => vec![Scope::Deletes],
        }
    }

    /// A change's cells as the scope's statement sees them: the key with the old and the new value, or the whole row.
    fn cells<'a>(self, table: &Table, change: &'a Change) -> Vec<(usize, &'a Cell)> {
        let Some(column) = self.column() else {
            let stored = used(change.row()).filter(|column| table.columns[*column].role != Role::Generated);
            return stored.map(|column| (column, &change.row()[column])).collect();
        };
        let old = table.key.iter().chain([&column]).map(|column| (*column, &change.before[*column]));
        old.chain([(column, &change.after[column])]).collect()
    }
}

impl Tally {
    fn add<'a>(&mut self, cells: impl Iterator<Item = Option<Cow<'a, str>>>) {
        *self = Self(self.0 + 1, self.1.wrapping_add(hash_cells(cells)));
    }
}

impl SetStatements {
    pub fn find(session: &mut Session, table: &Table, found: Found, causes: &Causes, drafts: &Changes) -> Result<Self> {
        // A trigger could store other values than those that were checked.
        let is_possible = table.snippets.has_set_statements && !table.has_copies && table.triggers.is_empty();
        let (true, Some(hash)) = (is_possible && drafts.len() >= MIN_ROWS, found.job.hash) else {
            return Ok(Self::default());
        };
        let tallies = tallies(table, drafts)?;
        let candidate = |scope: &Scope| match scope {
            Scope::Cause { column, cause } => inverses::candidate(table, found, causes, *column, *cause),
            _ => joins::candidate(table, found.job.plan, *scope),
        };
        let mut candidates: Vec<Candidate> = tallies.keys().filter_map(candidate).collect();
        candidates.sort_by_key(|candidate| (std::cmp::Reverse(tallies[&candidate.scope].0), candidate.scope));
        let mut chosen: Vec<(Candidate, String)> = Vec::new();
        for candidate in candidates {
            if chosen.iter().all(|(earlier, _)| candidate.is_independent_of(earlier))
                && let Some(guard) = candidate.check(session, table, hash, tallies[&candidate.scope])?
            {
                let sql = (candidate.statement)(&format!("{}\n  and {guard}", candidate.condition));
                chosen.push((candidate, sql));
            }
        }
        // Inserts go last, since an inserted row might meet the condition of an update.
        chosen.sort_by_key(|(candidate, _)| candidate.scope);
        Ok(Self(chosen.into_iter().map(|(candidate, sql)| (candidate.scope, sql)).collect()))
    }

    pub fn len(&self) -> usize {
        self.0.len()
    }

    pub fn into_sql(self) -> impl Iterator<Item = String> {
        self.0.into_iter().map(|(_, sql)| sql)
    }

    /// Splits a change into the part that each statement makes, with that statement's position, and what is left. No
    /// part is guarded by another's column, so each can be made and undone whatever became of the others.
    pub fn split(&self, table: &Table, mut change: Change) -> Vec<(Option<usize>, Change)> {
        let (scopes, mut parts) = (Scope::of(table, &change), Vec::new());
        for (position, (scope, _)) in self.0.iter().enumerate().filter(|(_, (scope, _))| scopes.contains(scope)) {
            let Some(column) = scope.column() else { return vec![(Some(position), change)] };
            let (mut before, mut after) =
                (vec![Cell::Unused; table.columns.len()], vec![Cell::Unused; table.columns.len()]);
            table.key.iter().for_each(|key| before[*key] = change.before[*key].clone());
            std::mem::swap(&mut before[column], &mut change.before[column]);
            std::mem::swap(&mut after[column], &mut change.after[column]);
            let causes = change.details.causes.extract_if(.., |(own, _)| *own == column).collect();
            parts.push((
                Some(position),
                Change { before, after, details: Details { causes, ..change.details.clone() }, parked: Vec::new() },
            ));
        }
        if !change.details.causes.is_empty() {
            parts.push((None, change));
        }
        parts
    }
}

/// The tally of each scope that has enough rows.
fn tallies(table: &Table, drafts: &Changes) -> Result<HashMap<Scope, Tally>> {
    let mut tallies: HashMap<Scope, Tally> = HashMap::new();
    for change in drafts.read()? {
        let change = change?;
        for scope in Scope::of(table, &change) {
            let cells = scope.cells(table, &change).into_iter();
            tallies.entry(scope).or_default().add(cells.map(|(column, cell)| table.columns[column].canonical(cell)));
        }
    }
    let is_written = |column: usize| table.columns[column].role != Role::Generated;
    tallies.retain(|scope, tally| tally.0 >= MIN_ROWS && scope.column().is_none_or(is_written));
    Ok(tallies)
}

impl Candidate<'_> {
    /// Whether neither statement changes what the other was checked on.
    fn is_independent_of(&self, other: &Self) -> bool {
        let disturbs = |first: &Self, second: &Self| match (first.scope, second.scope) {
            (Scope::Column(column), scope) if scope.column() == Some(column) => true,
            (scope, _) => scope.column().is_some_and(|column| second.reads.contains(&column)),
        };
        !disturbs(self, other) && !disturbs(other, self)
    }

    /// Has the engine list the rows. If they are the `expected` ones, returns the condition that they still are.
    fn check(&self, session: &mut Session, table: &Table, hash: Hash, expected: Tally) -> Result<Option<String>> {
        let (dialect, expressions) = (table.dialect, &table.dialect.expressions);
        let texts: Vec<String> = self.values.iter().map(|(column, value)| table.columns[*column].sent(value)).collect();
        let field = |text: &String| format!("coalesce({}, '')", apply(&expressions.with_length, text));
        let digest = apply(
            &expressions.bits60,
            &dialect.hash(hash, &dialect.row_text(&texts.iter().map(field).collect::<Vec<_>>())),
        );
        let rows = format!("from {} where {}", self.relation, self.condition);
        let (mut tally, mut checksum) = (Tally::default(), 0_u128);
        let listed = session.attempt(|session| {
            session.query(&Statement::read(format!("select {digest}, {} {rows}", texts.join(", "))), |row| {
                checksum += u128::from(row.number::<u64>(0)?);
                let cell =
                    |index: usize| Ok(row.text(index + 1)?.map_or(Cell::Null, |text| Cell::Sent(text.to_string())));
                let cells: Vec<Cell> = (0..texts.len()).map(cell).collect::<Result<_>>()?;
                tally.add(
                    self.values.iter().zip(&cells).map(|((column, _), cell)| table.columns[*column].canonical(cell)),
                );
                Ok(())
            })
        })?;
        // An insert's rows are the source's, which a repair has no business locking.
        let lock = if self.scope == Scope::Inserts { "" } else { &table.snippets.lock_rows };
        let sum = format!(
            "select {} as total from (\n    select {digest} as digest\n    {rows}{lock}\n  ) checked",
            apply(&expressions.sum_digests, "digest")
        );
        Ok((listed.is_some() && tally == expected)
            .then(|| format!("{checksum} = (select total from ({sum}) checksum)")))
    }
}

/// The values that are hashed for an update of one column.
fn update_values(table: &Table, column: usize, new: &str) -> Vec<(usize, String)> {
    let old = table.key.iter().chain([&column]).map(|column| (*column, table.columns[*column].sql.clone()));
    old.chain([(column, format!("({new})"))]).collect()
}

/// A condition, within the filters of the comparison.
fn filtered(filters: &[String], condition: &str) -> String {
    filters.iter().map(|filter| format!("({filter}) and ")).collect::<String>() + condition
}
