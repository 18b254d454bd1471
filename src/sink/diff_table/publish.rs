//! Puts finished drafts in the place of the tables, either all of them or none.

use crate::db::{Session, columns_of, query_catalog};
use crate::dialect::{TableName, fill};
use crate::plan::layout::RUN;
use crate::sql::{MARK, MARK_PREFIX, Statement};
use crate::util::error::{Error, Kind, Result};
use crate::util::names::find_name;

/// Each column's name and declared type.
type Columns = Vec<(String, String)>;

/// The catalog's spelling of a table's name, or `None` if there is no such table.
pub fn catalog_name(session: &mut Session, table: &TableName) -> Result<Option<TableName>> {
    let found = query_catalog(session, &session.dialect.catalog.tables, Some(&table.schema), Some(&table.name))?;
    let names: Vec<String> = found.iter().map(|row| format!("{}.{}", row[0], row[1])).collect();
    let wanted = format!("{}.{}", table.schema, table.name);
    let index = if session.dialect.quoting.ignores_case {
        find_name(&wanted, &names)?
    } else {
        names.iter().position(|name| *name == wanted)
    };
    Ok(index.map(|index| TableName::new(found[index][0].clone(), found[index][1].clone())))
}

/// The columns of a table that whydiff wrote, or `None` if there is no table. Any other table is an error.
pub fn existing(session: &mut Session, table: &TableName) -> Result<Option<Columns>> {
    if catalog_name(session, table)?.is_none() {
        return Ok(None);
    }
    let marks = query_catalog(session, &session.dialect.writing.read_mark, Some(&table.schema), Some(&table.name))?;
    let mark = marks.first().map(|row| row.concat()).unwrap_or_default();
    let is_current = mark.split_once(MARK).is_some_and(|(_, rest)| !rest.starts_with(|c: char| c.is_ascii_digit()));
    if is_current {
        columns(session, table).map(Some)
    } else if mark.contains(MARK_PREFIX) {
        Err(Error::new(format!("`{}` is in the format of a later release", table.name)).hint("upgrade whydiff"))
    } else {
        Err(Error::new(format!("`{}` exists, and whydiff did not write it", table.name))
            .hint("choose another name, or drop it yourself"))
    }
}

fn columns(session: &mut Session, table: &TableName) -> Result<Columns> {
    Ok(columns_of(session, table)?.into_iter().map(|column| (column.name, column.declared)).collect())
}

pub fn lock(session: &mut Session, draft: &TableName) -> Result<()> {
    let Some(lock) = &session.dialect.writing.lock else { return Ok(()) };
    let statement = Statement::control(fill(lock, &[("name", &session.dialect.literal(&draft.name))]));
    match session.value(&statement)?.as_deref() {
        Some("1") => Ok(()),
        _ => Err(Error::new("another run is still writing these tables")),
    }
}

/// The name that a table is moved to when its draft takes its place.
pub fn retired(draft: &TableName) -> TableName {
    draft.beside(draft.name.clone() + if draft.name.starts_with(char::is_uppercase) { "_OLD" } else { "_old" })
}

pub fn publish(session: &mut Session, drafts: &[TableName], tables: &[TableName], is_history: bool) -> Result<()> {
    let dialect = session.dialect;
    let old = tables.iter().map(|table| existing(session, table)).collect::<Result<Vec<_>>>()?;
    let new = drafts.iter().map(|draft| columns(session, draft)).collect::<Result<Vec<_>>>()?;
    let has_same_columns = old.iter().zip(&new).all(|(old, new)| old.as_ref() == Some(new));
    refuse_to_lose_history(tables, &old, &new, is_history)?;
    let pairs = || drafts.iter().zip(tables);
    let has_transactions = dialect.writing.commit.is_some();
    if has_same_columns && (has_transactions || is_history) {
        // The rows are copied into the existing tables, so that those keep their grants and the views that read them.
        if !dialect.writing.has_transactional_ddl {
            session.begin_writing()?;
        }
        // The summary, which lists a history's runs, goes last.
        for (draft, table) in [0, 2, 1].map(|index| (&drafts[index], &tables[index])) {
            if !is_history {
                session.execute(&dialect.delete_rows(table))?;
            }
            session.execute(&dialect.copy_rows(draft, table))?;
        }
        if dialect.writing.has_transactional_ddl {
            session.execute_all(&drafts.iter().map(|draft| dialect.drop_table(draft)).collect::<Vec<_>>())?;
        }
    } else if dialect.writing.has_transactional_ddl {
        session.execute_all(&tables.iter().map(|table| dialect.drop_table(table)).collect::<Vec<_>>())?;
        session.execute_all(&dialect.rename_tables(&pairs().collect::<Vec<_>>()))?;
    } else {
        let aside: Vec<TableName> = drafts.iter().map(retired).collect();
        let leaving = tables.iter().zip(&aside).zip(&old).filter(|(_, old)| old.is_some()).map(|(rename, _)| rename);
        rename_or_undo(session, &leaving.chain(pairs()).collect::<Vec<_>>())?;
    }
    session.commit()
}

/// Renames the tables. If the engine needs a statement for each and one fails, the earlier renames are undone.
fn rename_or_undo(session: &mut Session, renames: &[(&TableName, &TableName)]) -> Result<()> {
    let dialect = session.dialect;
    for (done, statement) in dialect.rename_tables(renames).iter().enumerate() {
        if let Err(error) = session.execute(statement) {
            let back: Vec<_> = renames[..done].iter().rev().map(|(old, new)| (*new, *old)).collect();
            let undone = if back.is_empty() { Ok(()) } else { session.execute_all(&dialect.rename_tables(&back)) };
            return Err(if undone.is_ok() { error } else { error.of_kind(Kind::HalfWritten) });
        }
    }
    Ok(())
}

/// Refuses to replace a history with a single run, and to append to a table that holds a single run.
pub fn refuse_mixing(table: &TableName, old: &Columns, is_history: bool) -> Result<()> {
    match (old.iter().any(|(name, _)| name.eq_ignore_ascii_case(RUN)), is_history) {
        (true, false) => Err(Error::new(format!("`{}` holds a history of runs", table.name))
            .hint("add to it with --append, or drop it yourself")),
        (false, true) => Err(Error::new(format!("`{}` holds a single run, and not a history", table.name))
            .hint("choose another name for the history, or drop it yourself")),
        _ => Ok(()),
    }
}

fn refuse_to_lose_history(
    tables: &[TableName],
    old: &[Option<Columns>],
    new: &[Columns],
    is_history: bool,
) -> Result<()> {
    for ((table, current), new) in tables.iter().zip(old).zip(new) {
        if let Some(current) = current {
            refuse_mixing(table, current, is_history)?;
        }
        if !is_history || old.iter().all(Option::is_none) {
            continue;
        }
        let change = match current {
            None => "it is missing".to_string(),
            Some(current) => {
                match (0..current.len().max(new.len())).find(|&index| current.get(index) != new.get(index)) {
                    Some(index) => {
                        let show = |columns: &Columns| {
                            columns
                                .get(index)
                                .map_or("nothing".into(), |(name, type_name)| format!("`{name}` {type_name}"))
                        };
                        format!("it has {} where this run has {}", show(current), show(new))
                    }
                    None => continue,
                }
            }
        };
        return Err(Error::new(format!("this run does not fit the history in `{}`: {change}", table.name))
            .hint("start a new history under another name"));
    }
    Ok(())
}
