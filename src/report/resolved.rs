//! What a report has settled, for `--save-spec`.

use super::Report;
use super::notes::key;
use crate::schema::Change;
use crate::spec::{Resolved, Scalar, Settings, Tolerances};

impl Report {
    pub fn resolved<'a>(&self, name: &'a str, settings: &Settings) -> Resolved<'a> {
        // Tolerances written for many tables may name columns that this one lacks.
        let amounts = self
            .compared
            .tolerances
            .iter()
            .map(|(column, amount)| (column.clone(), Scalar::Text(amount.as_str().unwrap_or_default().into())));
        let tolerance = (!self.compared.tolerances.is_empty()).then(|| Tolerances::ByColumn(amounts.collect()));
        let found = self.schema.iter().filter(|change| change.confidence.is_some());
        Resolved {
            name,
            settings: Settings { tolerance, ..settings.clone() },
            key: self.key.iter().map(|names| names.source.clone()).collect(),
            renames: self.compared.map.clone(),
            remarks: [key(self)].into_iter().chain(found.map(Change::words)).collect(),
        }
    }
}
