//! Reading back the lines of a rows file, to search them and to write them as a table.

use super::{Cell, Sample};
use crate::util::error::{Context, Result};

/// One differing row.
pub struct RowLine(Sample);

#[derive(Default)]
pub struct RowSearch {
    /// The ids of a cause and of its parts. With none, a row of any cause is found.
    pub clusters: Vec<String>,
    /// Each of these must be in the row's key or in one of its values. They are in lower case.
    pub words: Vec<String>,
}

impl RowSearch {
    /// Parses a line, if its row is one that is looked for.
    pub fn find(&self, line: &str) -> Result<Option<RowLine>> {
        if !self.clusters.is_empty() && !self.clusters.iter().any(|id| line.contains(id)) {
            return Ok(None);
        }
        let row: Sample = serde_json::from_str(line).context("cannot read the rows")?;
        let has_cause = self.has(&row.cluster) || row.cells.iter().any(|cell| self.has(&cell.cluster));
        let has_words = self.words.iter().all(|word| texts(&row).any(|text| text.to_lowercase().contains(word)));
        Ok((has_cause && has_words).then_some(RowLine(row)))
    }

    fn has(&self, cluster: &Option<String>) -> bool {
        self.clusters.is_empty() || cluster.as_ref().is_some_and(|id| self.clusters.contains(id))
    }
}

fn texts(row: &Sample) -> impl Iterator<Item = &str> {
    let values = row.cells.iter().flat_map(|cell| [&cell.source, &cell.target]).flatten().map(String::as_str);
    row.key.values().filter_map(|value| value.as_str()).chain(values)
}

impl RowLine {
    /// The names of the columns of `records`.
    pub fn header(&self) -> Vec<Option<String>> {
        let names =
            self.0.key.keys().map(String::as_str).chain(["diff_column", "diff_source", "diff_target", "diff_cause"]);
        std::iter::once("diff_status").chain(names).map(|name| Some(name.to_string())).collect()
    }

    /// A record for each of the row's cells.
    pub fn records(&self) -> Vec<Vec<Option<String>>> {
        let key = self.0.key.values().map(|value| value.as_str().map(str::to_string));
        let start: Vec<_> = std::iter::once(Some(format!("{:?}", self.0.status).to_lowercase())).chain(key).collect();
        let of_cell =
            |cell: &Cell| [Some(cell.column.clone()), cell.source.clone(), cell.target.clone(), cell.cluster.clone()];
        let without_cells = self.0.cells.is_empty().then(|| [None, None, None, self.0.cluster.clone()]);
        self.0.cells.iter().map(of_cell).chain(without_cells).map(|end| [&start[..], &end].concat()).collect()
    }
}
