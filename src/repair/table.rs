//! The table that is repaired: its columns, its keys, and what else its catalog says that a write must respect.

use super::change::{Cell, Image};
use super::values::{Column, Role, joined_texts};
use crate::db::inspect::describe;
use crate::db::{Session, columns_of, find_table, query_catalog};
use crate::dialect::{Dialect, RepairSnippets, TableName, apply};
use crate::plan::Plan;
use crate::rows::hash_cells;
use crate::util::error::{Error, Result};
use crate::util::phrase::listed;
use crate::util::side::{Both, Side};
use crate::value::Cells;

pub struct Table {
    pub dialect: &'static Dialect,
    pub snippets: &'static RepairSnippets,
    /// The name as the user wrote it, and as SQL.
    pub label: String,
    pub sql: String,
    /// The name in the catalog, if the catalog lists the table.
    pub name: Option<TableName>,
    pub columns: Vec<Column>,
    /// For each of the plan's columns, the table's. It is `None` for an expression that is no column of the table.
    pub compared: Vec<Option<usize>>,
    /// The columns that say which row is which. Without a key, these are all that are compared.
    pub key: Vec<usize>,
    /// A unique index finds a row by `key`.
    pub is_indexed: bool,
    /// Identical rows may exist, so statements count them.
    pub has_copies: bool,
    /// The filters that a statement must repeat, because a row outside them may have the same key.
    pub filters: Vec<String>,
    pub unique_keys: Vec<Vec<usize>>,
    pub referring_keys: Vec<ReferringKey>,
    pub triggers: Vec<String>,
    /// Where the storage classes of each side's cells are among the plan's carried values.
    storage_classes: Option<usize>,
}

/// A foreign key that refers to the table.
pub struct ReferringKey {
    pub name: String,
    pub table: TableName,
    /// Each of the key's columns, with the column of the repaired table that it refers to.
    pub columns: Vec<(String, usize)>,
    /// What a DELETE does to the rows that refer, such as `cascade`. It is empty if they prevent the DELETE.
    pub on_delete: String,
}

impl Table {
    /// Reads the catalog, and makes the plan fetch what a repair needs beyond the compared cells. A delete needs the
    /// whole row for its undo. Returns `None` for a view.
    pub fn read(session: &mut Session, written: &str, plan: &mut Plan, may_delete: bool) -> Result<Option<Self>> {
        let dialect = session.dialect;
        let (sql, name) = match dialect.unlisted_table(written) {
            Some(sql) => (sql, None),
            None => match find_table(session, written, Side::Target)? {
                (_, true) => return Ok(None),
                (name, false) => (dialect.table(&name), Some(name)),
            },
        };
        let mut table = Self {
            dialect,
            snippets: dialect.repair()?,
            label: written.to_string(),
            sql,
            name,
            columns: Vec::new(),
            compared: Vec::new(),
            key: Vec::new(),
            is_indexed: false,
            has_copies: false,
            filters: if plan.is_unique.target { Vec::new() } else { plan.inputs.target.filters.clone() },
            unique_keys: Vec::new(),
            referring_keys: Vec::new(),
            triggers: Vec::new(),
            storage_classes: None,
        };
        table.read_columns(session, plan)?;
        table.read_constraints(session, plan)?;
        table.carry(plan, may_delete);
        Ok(Some(table))
    }

    /// Runs one of the catalog's queries about this table.
    pub fn catalog(&self, session: &mut Session, query: &str) -> Result<Vec<Vec<String>>> {
        let Some(name) = &self.name else { return Ok(Vec::new()) };
        query_catalog(session, query, Some(&name.schema), Some(&name.name))
    }

    fn read_columns(&mut self, session: &mut Session, plan: &Plan) -> Result<()> {
        let listed = match &self.name {
            Some(name) => columns_of(session, name)?,
            None => describe(session, &self.sql)?,
        };
        let details = self.catalog(session, &self.snippets.columns)?;
        for own in &listed {
            // The comparison has looked inside user-defined types, but it may have put an expression in a column's place.
            let seen = plan.inputs.target.schema.columns.iter();
            let seen = seen.into_iter().find(|seen| seen.name == own.name && seen.expression == own.expression);
            let mut column =
                Column::new(self.dialect, seen.unwrap_or(own), details.iter().find(|row| row[0] == own.name))?;
            if seen.is_some() {
                column.compare_as(plan);
            }
            self.columns.push(column);
        }
        self.compared = vec![None; plan.columns.len()];
        for (position, column) in self.columns.iter().enumerate() {
            if let Some(index) = column.compared {
                self.compared[index] = Some(position);
            }
        }
        Ok(())
    }

    fn read_constraints(&mut self, session: &mut Session, plan: &Plan) -> Result<()> {
        self.key = plan.identity_indexes().filter_map(|index| self.compared[index]).collect();
        if plan.keys().is_empty() {
            self.key.retain(|&column| self.columns[column].is_guard());
        }
        if self.dialect.capabilities.enforces_keys {
            let positions = |names: &Vec<String>| names.iter().map(|name| self.position(name)).collect();
            self.unique_keys = plan.inputs.target.schema.keys.iter().filter_map(positions).collect();
        }
        let finds = |column: &usize| self.key.contains(column) && self.columns[*column].forms.has_lookup;
        self.is_indexed = self.unique_keys.iter().any(|unique| unique.iter().all(finds));
        for rows in self.catalog(session, &self.snippets.referring_keys)?.chunk_by(|a, b| a[..3] == b[..3]) {
            let column = |row: &Vec<String>| Some((row[3].clone(), self.position(&row[4])?));
            let columns = rows.iter().map(column).collect::<Option<_>>();
            let columns = columns.ok_or_else(|| Error::new(format!("cannot read the foreign key {}", rows[0][0])))?;
            let table = TableName::new(rows[0][1].clone(), rows[0][2].clone());
            self.referring_keys.push(ReferringKey {
                name: rows[0][0].clone(),
                table,
                columns,
                on_delete: rows[0][5].clone(),
            });
        }
        self.triggers = self.catalog(session, &self.snippets.triggers)?.into_iter().map(|row| row[0].clone()).collect();
        Ok(())
    }

    /// Whether a row may no longer pass `filters` once these cells are written.
    pub fn may_leave_filters(&self, cells: &Image) -> bool {
        let is_named = |column: &Column| {
            let named = crate::schema::Column { name: column.name.clone(), ..Default::default() };
            self.filters.iter().any(|filter| named.is_named_in(&filter.to_lowercase()))
        };
        self.columns
            .iter()
            .zip(cells)
            .any(|(column, cell)| (cell.is_used() || column.role == Role::Generated) && is_named(column))
    }

    pub fn position(&self, name: &str) -> Option<usize> {
        let find = |is_same: fn(&str, &str) -> bool| self.columns.iter().position(|column| is_same(&column.name, name));
        find(|own, name| own == name).or_else(|| find(str::eq_ignore_ascii_case))
    }

    fn carry(&mut self, plan: &mut Plan, may_delete: bool) {
        let nothing = plan.inputs.as_ref().map(|input| input.dialect.syntax.no_text.clone());
        for column in self.columns.iter_mut().filter(|column| column.role != Role::Generated) {
            let is_needed = if column.compared.is_some() { column.forms.stored.is_some() } else { may_delete };
            if is_needed {
                column.carried = Some(plan.carried.len());
                plan.carried.push(Both::new(nothing.source.clone(), column.old_value()));
            }
        }
        let Some(snippet) = &self.snippets.storage_class else { return };
        let classes = |cells: Vec<&str>| {
            joined_texts(self.dialect, &cells.iter().map(|cell| apply(snippet, cell)).collect::<Vec<_>>())
        };
        let source = if plan.inputs.source.dialect.engine() == self.dialect.engine() {
            classes(plan.columns.iter().map(|column| column.sides.source.expression.as_str()).collect())
        } else {
            nothing.source
        };
        let target = classes(self.columns.iter().map(|column| column.sql.as_str()).collect());
        self.storage_classes = Some(plan.carried.len());
        plan.carried.push(Both::new(source, target));
    }

    /// The first letter of a cell's storage class. `column` is the plan's for the source, and the table's for the target.
    pub fn storage_class(&self, plan: &Plan, side: Side, cells: &Cells, column: usize) -> Option<u8> {
        plan.carried_cell(side, cells, self.storage_classes?)?.as_bytes().get(column).copied()
    }

    /// A fetched row of the target, in the columns that `is_wanted` accepts.
    pub fn image(&self, plan: &Plan, cells: &Cells, is_wanted: impl Fn(&Column) -> bool) -> Image {
        let cell = |(position, column): (usize, &Column)| {
            let text = match (column.carried, column.compared) {
                _ if !is_wanted(column) => return Cell::Unused,
                (Some(index), _) => plan.carried_cell(Side::Target, cells, index),
                (_, Some(index)) => cells.get(index),
                _ => return Cell::Unused,
            };
            match (text.map(str::to_string), self.storage_class(plan, Side::Target, cells, position)) {
                (None, _) => Cell::Null,
                (Some(text), Some(b'i')) => Cell::Integer(text),
                (Some(text), Some(b'r')) => Cell::Real(text),
                (Some(text), _) if column.forms.stored.is_some() => Cell::Stored(text),
                (Some(text), _) => Cell::Sent(text),
            }
        };
        self.columns.iter().enumerate().map(cell).collect()
    }

    /// A hash that is the same for an old and a new row with the same key.
    pub fn key_hash(&self, image: &Image) -> u128 {
        let hashed = self.key.iter().filter(|&&column| self.columns[column].forms.stored.is_none());
        hash_cells(hashed.map(|&column| self.columns[column].canonical(&image[column])))
    }

    /// Fails if statements could not find a row by its key, or if the comparison did not see the true values.
    pub fn require_safe(&self, plan: &Plan, deletes: bool) -> Result<()> {
        for index in plan.key_indexes() {
            let name = &plan.columns[index].sides.target.name;
            match self.compared[index] {
                None => {
                    return Err(Error::new(format!(
                        "the target's key `{name}` is an expression, so no statement could find its rows"
                    )));
                }
                Some(column) if !self.columns[column].forms.is_writable => {
                    return Err(Error::new(format!("a repair cannot write values of the type of the key `{name}`")));
                }
                Some(_) => {}
            }
        }
        for side in Side::BOTH {
            let is_compared = |name: &&String| plan.columns.iter().any(|column| column.sides[side].name == **name);
            let masked: Vec<&String> = plan.inputs[side].schema.masked.iter().filter(is_compared).collect();
            if !masked.is_empty() {
                return Err(Error::new(format!(
                    "a policy may mask {} in the {side}, so its true values are unknown",
                    listed(masked)
                ))
                .hint("leave it out with --exclude, or use a user who sees through the mask"));
            }
        }
        if deletes && plan.inputs.source.schema.has_row_security {
            return Err(Error::new(
                "a policy may hide rows of the source, and --delete would take those from the target",
            )
            .hint("leave --delete out, or use a user who sees every row"));
        }
        if deletes && plan.inputs.source.schema.is_blank {
            return Err(Error::new(
                "the source is an empty file, as a failed export leaves, so --delete would empty the target",
            )
            .hint("if it really has no rows, use a CSV file with only a header"));
        }
        Ok(())
    }

    /// Prepares for a table that has no key, or a key that repeats. Fails unless the engine can tell such rows apart.
    pub fn allow_copies(&mut self, plan: &Plan) -> Result<()> {
        let fault = if plan.keys().is_empty() { "there is no key" } else { "the key has duplicates" };
        let identity = self.snippets.row_identity.as_ref().filter(|identity| self.position(identity).is_none());
        if identity.is_none() || self.key.is_empty() {
            return Err(Error::new(format!(
                "{fault}, and {} has no other way to tell rows apart",
                self.dialect.engine()
            ))
            .hint("name a unique key with --key"));
        }
        if plan.is_unique.target {
            return Err(Error::new("the source has duplicate keys, which the target's unique key cannot hold")
                .hint("leave the duplicates out with --source-where"));
        }
        self.has_copies = true;
        Ok(())
    }

    /// The foreign keys by which the table refers to itself, each as its own columns and those that they refer to.
    pub fn own_keys(&self) -> Vec<(Vec<usize>, Vec<usize>)> {
        let own = self.referring_keys.iter().filter(|key| Some(&key.table) == self.name.as_ref());
        own.filter_map(|key| {
            key.columns.iter().map(|(name, referred)| Some((self.position(name)?, *referred))).collect()
        })
        .collect()
    }

    /// A hash of a row's values in the columns of a unique or foreign key. Values that a collation may take for equal
    /// get the same hash. It is `None` if one is NULL, since such a row neither clashes with nor refers to any other.
    pub fn constraint_hash(&self, image: &Image, columns: &[usize]) -> Option<u128> {
        let known: Vec<usize> =
            columns.iter().copied().filter(|&column| image.get(column).is_some_and(Cell::is_used)).collect();
        let text =
            |&column: &usize| Some(self.columns[column].own_canonical(image[column].text()?).trim_end().to_lowercase());
        let texts: Vec<String> = known.iter().map(text).collect::<Option<_>>()?;
        (!texts.is_empty()).then(|| hash_cells(texts.iter().map(Some)))
    }
}
