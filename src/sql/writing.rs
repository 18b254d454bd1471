//! The statements that make, fill and replace tables.

use super::statement::Statement;
use super::table::DiffQuery;
use crate::dialect::{Dialect, TableName, apply, fill};
use crate::value::Family;

/// The start of the mark on every table that whydiff writes. The version of the table's layout follows it.
pub const MARK_PREFIX: &str = "written by whydiff, format ";
pub const MARK: &str = "written by whydiff, format 1";

impl Dialect {
    pub fn table(&self, table: &TableName) -> String {
        let parts = table.catalog.iter().chain([&table.schema, &table.name]);
        parts.map(|part| self.identifier(part)).collect::<Vec<_>>().join(".")
    }

    /// `columns` are names with their types.
    pub fn create_table(&self, table: &TableName, columns: &[(String, String)]) -> Vec<Statement> {
        let columns: Vec<String> = columns
            .iter()
            .map(|(name, type_name)| format!("{} {type_name}", self.identifier(&self.own_name(name))))
            .collect();
        self.create_and_mark(&self.writing.create, table, &[("columns", &columns.join(", "))])
    }

    /// Creates a table from a query. `columns` are used only if the engine cannot take them from the query.
    pub fn create_table_as(
        &self,
        table: &TableName,
        columns: &[(String, String)],
        query: &DiffQuery,
    ) -> Vec<Statement> {
        let whole = query.whole();
        match &self.writing.create_as {
            Some(snippet) => self.create_and_mark(
                snippet,
                table,
                &[("query", &whole), ("steps", &query.steps), ("result", &query.result)],
            ),
            None => [
                self.create_table(table, columns),
                vec![Statement::write(format!("insert into {}\n{whole}", self.table(table)))],
            ]
            .concat(),
        }
    }

    fn create_and_mark(&self, create: &str, table: &TableName, contents: &[(&str, &str)]) -> Vec<Statement> {
        let mark = self.literal(MARK);
        let values = [contents, &[("mark", &mark)]].concat();
        [create]
            .into_iter()
            .chain(self.writing.mark.as_deref())
            .map(|snippet| Statement::write(self.fill_table(snippet, table, &values)))
            .collect()
    }

    /// Fills in a snippet about a table. `{table}` is its quoted name. `{schema_text}`, `{name_text}` and
    /// `{table_text}` are literals of its schema, its bare name and its quoted name.
    fn fill_table(&self, snippet: &str, table: &TableName, more: &[(&str, &str)]) -> String {
        let (quoted, [schema, name]) = (self.table(table), [&table.schema, &table.name].map(|part| self.literal(part)));
        let own = [
            ("table", &*quoted),
            ("table_text", &self.literal(&quoted)),
            ("schema_text", &schema),
            ("name_text", &name),
        ];
        fill(snippet, &[&own, more].concat())
    }

    pub fn drop_table(&self, table: &TableName) -> Statement {
        Statement::write(self.fill_table(&self.writing.drop, table, &[]))
    }

    /// Statements that give each table its new name. Either all of the renames take effect, or none does.
    pub fn rename_tables(&self, renames: &[(&TableName, &TableName)]) -> Vec<Statement> {
        let rename = |(old, new): &(&TableName, &TableName)| {
            let (name, text) = (self.identifier(&new.name), self.literal(&new.name));
            self.fill_table(
                &self.writing.rename,
                old,
                &[("name", &name), ("new_text", &text), ("new_table", &self.table(new))],
            )
        };
        let renames: Vec<String> = renames.iter().map(rename).collect();
        match &self.writing.rename_all {
            Some(snippet) => vec![Statement::write(apply(snippet, &renames.join(", ")))],
            None => renames.into_iter().map(Statement::write).collect(),
        }
    }

    /// `rows` are lists of literals.
    pub fn insert(&self, table: &TableName, rows: &[String]) -> Statement {
        let around = &self.writing.rows;
        Statement::write(format!(
            "insert into {} {}{}{}",
            self.table(table),
            around.open,
            rows.join(&around.separator),
            around.close
        ))
    }

    /// Canonical text as a value for a column of this family and type.
    pub fn typed_literal(&self, family: Family, type_name: &str, text: &str) -> String {
        let snippet = self.families.get(&family).and_then(|own| own.literal.as_deref()).unwrap_or("{v}");
        let bare = if crate::value::number::is_plain(text) { text.to_string() } else { self.literal(text) };
        fill(snippet, &[("v", &self.literal(text)), ("bare", &bare), ("type", type_name)])
    }

    pub fn copy_rows(&self, from: &TableName, to: &TableName) -> Statement {
        Statement::write(format!("insert into {} select * from {}", self.table(to), self.table(from)))
    }

    pub fn delete_rows(&self, table: &TableName) -> Statement {
        Statement::write(format!("delete from {}", self.table(table)))
    }

    /// Returns the numbers of removed, added and changed rows in a diff table, and then the number of rows in which
    /// each of `flags` is set.
    pub fn count_differences(&self, table: &TableName, flags: &[String]) -> Statement {
        let statuses = ["removed", "added", "changed"].map(|status| format!("diff_status = '{status}'"));
        let conditions = statuses
            .into_iter()
            .chain(flags.iter().map(|flag| apply(&self.syntax.is_yes, &self.identifier(&self.own_name(flag)))));
        let sums: Vec<String> =
            conditions.map(|condition| self.count(&format!("case when {condition} then 1 end"))).collect();
        Statement::read(format!("select {} from {}", sums.join(", "), self.table(table)))
    }
}
