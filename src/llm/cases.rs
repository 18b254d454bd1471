//! Gathers what a language model is asked about, and adds its suggestions to the report.

use super::evidence::{Case, Example, Pair};
use super::notes::Note;
use super::{Adviser, MAX_CASES, MAX_EXAMPLES};
use crate::compare::Job;
use crate::db::{Sessions, find_table, none_if_refused, query_table};
use crate::explain::{Cluster, Explanation, Label};
use crate::plan::Plan;
use crate::report::Report;
use crate::rows::{Differences, RowDiff};
use crate::spec::{Relation, SideSpec};
use crate::util::error::Result;
use crate::util::side::{Both, Side};

/// The comments on both sides' columns, where the engines keep any.
pub fn column_comments(sides: &Both<SideSpec>, sessions: &mut Sessions) -> Result<Vec<Note>> {
    let mut notes = Vec::new();
    for side in Side::BOTH {
        let session = sessions.of(side);
        let query = &session.dialect.catalog.comments;
        let Some(Relation::Table(name)) = sides[side].origin.relation() else { continue };
        if query.is_empty() {
            continue;
        }
        let rows = find_table(session, name, side).and_then(|(table, _)| query_table(session, query, &table));
        let rows = none_if_refused(rows)?.unwrap_or_default().into_iter().filter(|row| !row[1].is_empty());
        notes.extend(rows.map(|row| Note(format!("{} in the {side}: {}", row[0], row[1]))));
    }
    Ok(notes)
}

/// Asks the model about the clusters that have no known cause, and adds its answers to the report.
pub fn add_suggestions(
    job: &Job,
    adviser: &Adviser,
    (rows, explanation): (&dyn Differences, &Explanation),
    comments: Vec<Note>,
    report: &mut Report,
) -> Result<()> {
    job.progress.phase("Asking the model");
    let asks_of_all = adviser.spec.asks_of_all;
    let is_asked = |cluster: &Cluster| {
        !cluster.slot.has_unmatched_rows()
            && cluster.part_of.is_none()
            && (asks_of_all || cluster.labels == [Label::Other])
    };
    let asked: Vec<(usize, &Cluster)> =
        explanation.clusters.iter().enumerate().filter(|(_, cluster)| is_asked(cluster)).collect();
    let left_out = asked.len().saturating_sub(MAX_CASES);
    let asked = &asked[..asked.len() - left_out];
    let mut cases: Vec<Case> =
        asked.iter().map(|(_, cluster)| case(adviser, job.plan, cluster, report.source_rows())).collect();
    // Rows come in the order of their keys' hashes, so the first are a fair sample.
    rows.each(&mut |row| {
        let has_room = |case: &Case| case.examples.len() < MAX_EXAMPLES;
        let slots = if cases.iter().any(has_room) { explanation.classifier.slots(&row) } else { Vec::new() };
        for (case, (_, cluster)) in cases.iter_mut().zip(asked) {
            if has_room(case) && slots.contains(&cluster.slot) {
                case.examples.push(example(job.plan, cluster, &row));
            }
        }
        Ok(())
    })?;
    for (case, (_, cluster)) in cases.iter_mut().zip(asked).filter(|(case, _)| case.examples.is_empty()) {
        case.examples = cluster.examples.iter().map(|row| example(job.plan, cluster, row)).collect();
    }
    let advice = adviser.advise(&cases, comments, job.stop)?;
    for ((index, _), suggestion) in asked.iter().zip(advice.suggestions) {
        report.add_suggestion(*index, suggestion);
    }
    report.warnings.extend(advice.warnings);
    if left_out > 0 {
        report
            .warnings
            .push(format!("the model was asked about the first {MAX_CASES} clusters, and not the other {left_out}"));
    }
    Ok(())
}

/// Describes a cluster for the model. A known cause is withheld, so that the model forms its own opinion.
fn case(adviser: &Adviser, plan: &Plan, cluster: &Cluster, table_rows: u64) -> Case {
    let column = |index: &usize| {
        let column = &plan.columns[*index];
        // Only the family and the size are sent, because a declared type may list the values of an enum.
        (
            column.name().to_string(),
            column.sides.as_ref().map(|side| format!("{:?}", side.family()).to_lowercase() + size(&side.declared)),
        )
    };
    Case {
        table: adviser.table.clone(),
        columns: cluster.columns.iter().map(column).collect(),
        key: plan.keys().iter().map(|key| key.name().to_string()).collect(),
        rows: cluster.rows,
        table_rows,
        label: cluster.labels[0],
        noticed: (cluster.labels == [Label::Other]).then(|| cluster.words.redacted.clone()),
        examples: Vec::new(),
        hides_values: adviser.privacy.no_values,
    }
}

/// The size in a declared type, such as `(10,2)` in `decimal(10,2)`. It is empty if the type has no size.
fn size(declared: &str) -> &str {
    let inside = declared.find('(').zip(declared.find(')')).and_then(|(start, end)| declared.get(start..=end));
    inside.filter(|text| text.chars().all(|c| c.is_ascii_digit() || "(), ".contains(c))).unwrap_or_default()
}

fn example(plan: &Plan, cluster: &Cluster, row: &RowDiff) -> Example {
    let pair = |index: &usize| {
        let column = &plan.columns[*index];
        let values = Both::from_fn(|side| column.canonical(side, row.cell(side, *index)).map(String::from));
        Pair { column: column.name().to_string(), domain: column.domain(), values }
    };
    let key =
        plan.key_indexes().map(|index| (plan.columns[index].name().to_string(), row.cell(Side::Source, index).into()));
    Example { key: serde_json::Value::Object(key.collect()), cells: cluster.columns.iter().map(pair).collect() }
}
