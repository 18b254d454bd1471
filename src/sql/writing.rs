//! The statements that make, fill and replace tables.

use super::Dialect;
use super::quote::{apply, fill};

/// How every table that whydiff writes is marked, followed by the version of its layout.
pub const MARK_PREFIX: &str = "written by whydiff, format ";
pub const MARK: &str = "written by whydiff, format 1";

#[derive(Clone, Debug, PartialEq)]
pub struct TableName {
    pub schema: String,
    pub name: String,
}

impl TableName {
    pub fn beside(&self, name: String) -> Self {
        Self { schema: self.schema.clone(), name }
    }
}

impl Dialect {
    pub fn table(&self, table: &TableName) -> String {
        format!("{}.{}", self.identifier(&table.schema), self.identifier(&table.name))
    }

    /// `columns` are names with their types.
    pub fn create_table(&self, table: &TableName, columns: &[(String, String)]) -> Vec<String> {
        let columns: Vec<String> =
            columns.iter().map(|(name, type_name)| format!("{} {type_name}", self.identifier(name))).collect();
        self.marked(&self.writing.create, table, ("columns", &columns.join(", ")))
    }

    /// `columns` serve only an engine that cannot take them from the query.
    pub fn create_table_as(&self, table: &TableName, columns: &[(String, String)], query: &str) -> Vec<String> {
        match &self.writing.create_as {
            Some(snippet) => self.marked(snippet, table, ("query", query)),
            None => [self.create_table(table, columns), vec![format!("insert into {}\n{query}", self.table(table))]]
                .concat(),
        }
    }

    fn marked(&self, create: &str, table: &TableName, contents: (&str, &str)) -> Vec<String> {
        let (table, mark) = (self.table(table), self.literal(MARK));
        let values = [("table", table.as_str()), ("mark", &mark), contents];
        [create].into_iter().chain(self.writing.mark.as_deref()).map(|snippet| fill(snippet, &values)).collect()
    }

    pub fn drop_table(&self, table: &TableName) -> String {
        fill(&self.writing.drop, &[("table", &self.table(table))])
    }

    /// Statements that rename each first table to the second, all or none.
    pub fn rename_tables(&self, renames: &[(&TableName, &TableName)]) -> Vec<String> {
        let rename = |(old, new): &(&TableName, &TableName)| {
            let (table, name, new_table) = (self.table(old), self.identifier(&new.name), self.table(new));
            fill(&self.writing.rename, &[("table", &table), ("name", &name), ("new_table", &new_table)])
        };
        let renames: Vec<String> = renames.iter().map(rename).collect();
        self.writing.rename_all.as_ref().map_or(renames.clone(), |snippet| vec![apply(snippet, &renames.join(", "))])
    }

    /// `rows` are lists of literals.
    pub fn insert(&self, table: &TableName, rows: &[String]) -> String {
        format!("insert into {} values\n({})", self.table(table), rows.join("),\n("))
    }

    pub fn copy_rows(&self, from: &TableName, to: &TableName) -> String {
        format!("insert into {} select * from {}", self.table(to), self.table(from))
    }

    pub fn delete_rows(&self, table: &TableName) -> String {
        format!("delete from {}", self.table(table))
    }

    /// A query with more columns after its own, each a name and SQL.
    pub fn extended(&self, query: &str, columns: &[(&str, String)]) -> String {
        let extra: String = columns.iter().map(|(name, sql)| format!(", {sql} as {}", self.identifier(name))).collect();
        if columns.is_empty() { query.to_string() } else { format!("select d.*{extra}\nfrom (\n{query}\n) d") }
    }

    /// Returns a diff table's rows that are removed, added and changed, and then those that have each flag.
    pub fn count_differences(&self, table: &TableName, flags: &[String]) -> String {
        let statuses = ["removed", "added", "changed"].map(|status| format!("diff_status = '{status}'"));
        let conditions = statuses.into_iter().chain(flags.iter().map(|flag| self.identifier(flag)));
        let sums: Vec<String> =
            conditions.map(|condition| format!("count(case when {condition} then 1 end)")).collect();
        format!("select {} from {}", sums.join(", "), self.table(table))
    }
}
