//! What a report says in words, for every writer that people read.

use super::{ComparedSide, Report, RowCounts, SchemaChangeKind};
use crate::explain::{Basis, Check};
use crate::phrase::{counted, grouped, listed, shortened};
use crate::schema::KeyOrigin;

pub fn sides(report: &Report) -> String {
    let side =
        |side: &ComparedSide| side.engine.map_or(side.name.clone(), |engine| format!("{} ({engine})", side.name));
    format!("{} -> {}", side(&report.compared.source), side(&report.compared.target))
}

pub fn key(report: &Report) -> String {
    let names = report.key.iter().map(|names| names.source.as_str()).collect::<Vec<_>>().join(", ");
    match report.key_origin {
        KeyOrigin::Given => format!("key: {names}"),
        KeyOrigin::Declared => format!("key: {names} (declared)"),
        KeyOrigin::Inferred => format!("key: {names} (inferred)"),
        KeyOrigin::None => "no key".to_string(),
    }
}

/// The counts in a few words, for a list of many comparisons.
pub fn gist(report: &Report) -> String {
    let RowCounts { source, target, changed, removed, added, .. } = report.rows;
    let counts =
        [(changed, "changed"), (removed, "removed"), (added, "added")].into_iter().filter(|(count, _)| *count > 0);
    let mut parts: Vec<String> = counts.map(|(count, word)| format!("{} {word}", grouped(count))).collect();
    parts.extend((!report.schema.is_empty()).then(|| counted(report.schema.len() as u64, "schema change")));
    let rows = if source == target {
        counted(source, "row")
    } else {
        format!("{} -> {}", grouped(source), counted(target, "row"))
    };
    if parts.is_empty() { rows } else { format!("{rows}: {}", parts.join(", ")) }
}

pub fn counts(report: &Report) -> Vec<String> {
    let rows = &report.rows;
    let mut line = format!("{} -> {}:  ", grouped(rows.source), counted(rows.target, "row"));
    line +=
        &format!("{} changed, {} removed, {} added", grouped(rows.changed), grouped(rows.removed), grouped(rows.added));
    for (count, word) in
        [(rows.accepted, "accepted"), (rows.waived, "waived")].into_iter().filter(|(count, _)| *count > 0)
    {
        line += &format!(", {} {word}", grouped(count));
    }
    let settling = report.settling.map(|keys| {
        format!(
            "Of the keys that differed before:  {} settled, {} still changing, {} persisting",
            grouped(keys.settled),
            grouped(keys.changing),
            grouped(keys.persisting)
        )
    });
    [line].into_iter().chain(settling).collect()
}

/// Each note with its heading.
pub fn notes(report: &Report) -> Vec<(&'static str, String)> {
    let names = |kind: SchemaChangeKind| report.schema.iter().filter(move |change| change.change == kind);
    let mut notes: Vec<(&str, String)> = Vec::new();
    for (kind, words) in
        [(SchemaChangeKind::Removed, "only in the source"), (SchemaChangeKind::Added, "only in the target")]
    {
        let columns: Vec<&String> = names(kind).flat_map(|change| change.source.iter().chain(&change.target)).collect();
        notes.extend((!columns.is_empty()).then(|| ("Schema", format!("{words}: {}", listed(columns)))));
    }
    let renames: Vec<String> = names(SchemaChangeKind::Renamed)
        .filter_map(|change| Some(format!("{} -> {}", change.source.as_ref()?, change.target.as_ref()?)))
        .collect();
    notes
        .extend((!renames.is_empty()).then(|| ("Schema", format!("renamed: {}", shortened(&renames.join(", "), 300)))));
    notes.extend((!report.compared.excluded.is_empty()).then(|| ("Left out", listed(&report.compared.excluded))));
    for entry in &report.compared.rules {
        let subject = entry
            .column
            .as_ref()
            .zip(entry.rule.as_ref())
            .map(|(column, rule)| format!("{column} = {}", shortened(rule, 80)));
        let subject = subject
            .unwrap_or_else(|| entry.rows.map(|rows| format!("{rows:?} rows").to_lowercase()).unwrap_or_default());
        notes.push((
            "Accepted",
            entry.condition.as_ref().map_or(subject.clone(), |condition| format!("{subject} where {condition}")),
        ));
    }
    notes.extend(report.materialized.iter().map(|tables| {
        let run = tables.run.as_ref().map(|id| format!(", as run {id}")).unwrap_or_default();
        ("Written", format!("{}, {} and {}{run}", tables.table, tables.summary, tables.clusters))
    }));
    notes.extend(report.warnings.iter().map(|warning| ("Warning", warning.clone())));
    notes
}

pub fn check_words(check: Check) -> String {
    let reproduces = format!("reproduces {}", counted(check.reproduced, "row"));
    match (check.basis, check.counterexamples) {
        (Basis::DifferingRows, _) => format!("{reproduces}, and was not tried on unchanged rows"),
        (Basis::AllRows, 0) => format!("{reproduces}, with no counterexample"),
        (Basis::AllRows, count) => format!("{reproduces}, with {}", counted(count, "counterexample")),
        (Basis::Sample, 0) => format!("{reproduces}, with no counterexample in a sample"),
        (Basis::Sample, count) => {
            format!("{reproduces}, with about {}", counted(to_two_digits(count), "counterexample"))
        }
    }
}

fn to_two_digits(number: u64) -> u64 {
    let unit = 10_u64.pow(number.max(1).ilog10().saturating_sub(1));
    (number + unit / 2) / unit * unit
}
