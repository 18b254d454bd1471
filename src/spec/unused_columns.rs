//! The columns that a comparison has no use for, and so need not be downloaded.

use super::Spec;
use super::groups::KeyChoice;
use crate::util::names::is_match;

pub struct ColumnUse {
    columns: Vec<String>,
    exclude: Vec<String>,
    /// In lower case, every text of the settings that may name a column for another purpose than comparing it.
    other_uses: String,
}

impl Spec {
    /// Returns `None` if any column may be needed, as when the key has yet to be found.
    pub fn column_use(&self) -> Option<ColumnUse> {
        let (selection, settings) = (&self.selection, &self.settings);
        let sql = [&self.sides.source, &self.sides.target]
            .into_iter()
            .flat_map(|side| side.filters.iter().chain(side.expressions.iter().flat_map(|(name, sql)| [name, sql])));
        let rules = self.equality.accepted.iter().flat_map(|entry| [&entry.column, &entry.rule, &entry.condition]);
        let options = [&settings.window, &settings.incremental, &settings.partition, &settings.time_dimension];
        let pairs = selection.map.iter().flat_map(|pair| [&pair.source, &pair.target]);
        let texts = sql.chain(rules.chain(options).flatten()).chain(pairs).chain(settings.key.iter().flatten());
        let other_uses = texts.map(|text| text.to_lowercase()).collect::<Vec<_>>().join(" ");
        // DuckDB's `columns(…)` and `#1` read columns without naming them.
        let may_use_any =
            selection.key == KeyChoice::Find || other_uses.contains("columns") || other_uses.contains('#');
        let leaves_out = !(selection.columns.is_empty() && selection.exclude.is_empty());
        (leaves_out && !may_use_any).then(|| ColumnUse {
            columns: selection.columns.clone(),
            exclude: selection.exclude.clone(),
            other_uses,
        })
    }
}

impl ColumnUse {
    /// Those of a side's columns that are left out, and that nothing else names.
    pub fn unused(&self, names: &[String]) -> Vec<String> {
        let is_in = |patterns: &[String], name: &str| patterns.iter().any(|pattern| is_match(pattern, name));
        // A chosen column that this side lacks may be here under another name.
        let has_chosen =
            !self.columns.is_empty() && self.columns.iter().all(|own| names.iter().any(|name| is_match(own, name)));
        let is_left_out = |name: &str| is_in(&self.exclude, name) || (has_chosen && !is_in(&self.columns, name));
        let is_named = |name: &str| name.contains('"') || self.other_uses.contains(&name.to_lowercase());
        names.iter().filter(|name| is_left_out(name) && !is_named(name)).cloned().collect()
    }
}
