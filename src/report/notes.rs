//! The wording that is shared by all the formats that people read.

use super::basis::amount;
use super::{Cluster, ComparedSide, Conversion, Report, Status, basis, effects};
use crate::compare::{ControlTotal, RowCounts};
use crate::explain::{Basis, Check, Label};
use crate::schema::{Change, Impact, KeyOrigin};
use crate::spec::{Algorithm, ChangeKind};
use crate::util::phrase::{counted, grouped};

/// The most schema changes under one heading that get a line each.
const MAX_CHANGES: usize = 8;
/// A rename that is at least this certain is listed without its evidence, if there are several such.
const OBVIOUS: f64 = 0.95;
/// About how many characters the changes that share a line may take.
const SHARED_LINE: usize = 300;

pub fn sides(report: &Report) -> String {
    let side = |side: &ComparedSide| {
        side.engine
            .as_ref()
            .or(side.version.as_ref())
            .map_or(side.name().to_string(), |engine| format!("{} ({engine})", side.name()))
    };
    format!("{} -> {}", side(&report.compared.source), side(&report.compared.target))
}

pub fn key(report: &Report) -> String {
    let names = report.key.iter().map(|names| names.source.as_str()).collect::<Vec<_>>().join(", ");
    match report.key_origin {
        _ if report.algorithm == Algorithm::Profile => "profile".to_string(),
        KeyOrigin::Given => format!("key: {names}"),
        KeyOrigin::Declared => format!("key: {names} (declared)"),
        KeyOrigin::Inferred => format!("key: {names} (inferred)"),
        KeyOrigin::None => "no key".to_string(),
    }
}

/// The counts in a few words, for a list of many comparisons.
pub fn short_summary(report: &Report) -> String {
    let RowCounts { source, target, changed, removed, added, .. } = report.rows;
    let counts =
        [(changed, "changed"), (removed, "removed"), (added, "added")].into_iter().filter(|(count, _)| *count > 0);
    let mut parts: Vec<String> = counts.map(|(count, word)| format!("{} {word}", grouped(count))).collect();
    if !report.schema.is_empty() {
        parts.push(counted(report.schema.len() as u64, "schema change"));
    }
    let rows = if source == target {
        counted(source, "row")
    } else {
        format!("{} -> {}", grouped(source), counted(target, "row"))
    };
    let rows = if report.sample.is_some() { format!("a sample of {rows}") } else { rows };
    let rows = if report.algorithm == Algorithm::Profile && report.rows.differing() > 0 {
        format!("{rows}, at least")
    } else {
        rows
    };
    let mut summary = if parts.is_empty() { rows } else { format!("{rows}: {}", parts.join(", ")) };
    let lost = report.schema.iter().filter(|change| change.loses_constraint()).count() as u64;
    if lost > 0 {
        summary += &format!(" ({})", counted(lost, "lost constraint"));
    }
    let missed: u64 = missed(report).map(|(_, conversion)| conversion.missed).sum();
    if missed > 0 {
        summary += &format!("; {} not converted", counted(missed, "cell"));
    }
    if let Some(words) = qualifier(report) {
        summary += &format!("; {words}");
    }
    summary
}

/// Computes the verdict's qualifier rather than reading it, because a report that an earlier release saved lacks it.
pub fn qualifier(report: &Report) -> Option<String> {
    basis::Basis::of(report).qualifier()
}

pub fn not_converted(rows: u64) -> String {
    format!("{} {} not converted", counted(rows, "row"), if rows == 1 { "was" } else { "were" })
}

/// The conversions that left some rows as they were.
pub fn missed(report: &Report) -> impl Iterator<Item = (&Cluster, &Conversion)> {
    report
        .clusters
        .iter()
        .filter_map(|cluster| Some((cluster, cluster.conversion.as_ref().filter(|own| own.missed > 0)?)))
}

pub fn missed_words(cluster: &Cluster, conversion: &Conversion) -> String {
    let place = conversion.condition.as_ref().map(|sql| format!(" where {sql}")).unwrap_or_default();
    format!("{}{place}, though elsewhere {}", not_converted(conversion.missed), cluster.summary_without_condition())
}

fn total_words(total: &ControlTotal) -> String {
    let [source, expected, target] = [&total.source, &total.expected, &total.target].map(|sum| amount(sum));
    let expected = if expected == source { String::new() } else { format!(", {expected} by the rules") };
    let gap = match total.difference.strip_prefix('-') {
        Some(shortfall) => format!("{} too little", amount(shortfall)),
        None if total.difference == "0" => "as expected".to_string(),
        None => format!("{} too much", amount(&total.difference)),
    };
    let sums = if total.rounded { "sums to about" } else { "sums to" };
    format!("{} {sums} {source} in the source{expected}, and {target} in the target: {gap}", total.column)
}

pub fn counts(report: &Report) -> Vec<String> {
    let rows = &report.rows;
    let mut line = format!("{} -> {}:  ", grouped(rows.source), counted(rows.target, "row"));
    line += &match (report.algorithm, rows.differing()) {
        (Algorithm::Profile, 0) => "no difference proven".to_string(),
        (Algorithm::Profile, least) => format!("at least {} different", grouped(least)),
        _ => format!(
            "{} changed, {} removed, {} added",
            grouped(rows.changed),
            grouped(rows.removed),
            grouped(rows.added)
        ),
    };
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
    let rekeyed =
        report.clusters.iter().find(|cluster| cluster.status == Status::Rekeyed).zip(report.rekeyed_and_changed);
    let rekeyed = rekeyed.map(|(cluster, changed)| {
        format!(
            "Of the removed rows, {} have a new key in the target:  {} of those changed",
            grouped(cluster.rows),
            grouped(changed)
        )
    });
    [line]
        .into_iter()
        .chain(rekeyed)
        .chain(report.sample.as_ref().map(|sample| sample.words()))
        .chain(settling)
        .collect()
}

/// Returns each note with its heading. The notes on what the verdict rests on come from `basis::notes` instead.
pub fn notes(report: &Report) -> Vec<(&'static str, String)> {
    let is_notable =
        |total: &&ControlTotal| total.difference != "0" || total.expected != total.source || !total.parts.is_empty();
    let lines = |total: &ControlTotal| [vec![total_words(total)], effects::lines(report, total)].concat();
    // Numbers that became text or times, or the reverse, have a sum on one side only.
    let is_reformatted = |total: &ControlTotal| {
        let has_other_type = |cluster: &Cluster| {
            cluster.columns == [total.column.clone()]
                && matches!(cluster.labels[..], [Label::Reformat] | [Label::CategoricalRemap, ..])
        };
        (total.source == "0" || total.target == "0") && report.clusters.iter().any(has_other_type)
    };
    let mut notes: Vec<_> = report
        .totals
        .iter()
        .filter(is_notable)
        .filter(|total| !is_reformatted(total))
        .flat_map(lines)
        .map(|line| ("Total", line))
        .collect();
    notes.extend(schema_notes(report));
    if let Some(tables) = &report.materialized {
        let run = tables.run.as_ref().map(|id| format!(", as run {id}")).unwrap_or_default();
        notes.push(("Written", format!("{}, {} and {}{run}", tables.table, tables.summary, tables.clusters)));
    }
    if report.run.resumed {
        notes.push(("Resumed", "some results are from a checkpoint, and so from earlier snapshots".to_string()));
    }
    notes.extend(report.warnings.iter().map(|warning| ("Warning", warning.clone())));
    notes
}

/// Each serious change and each rename gets a line, up to a limit. The minor changes share one line.
fn schema_notes(report: &Report) -> Vec<(&'static str, String)> {
    let is_rename = |change: &&Change| matches!(change.change, ChangeKind::Renamed | ChangeKind::TableRenamed);
    let (mut renames, others): (Vec<&Change>, Vec<&Change>) =
        report.schema.iter().filter(|change| !change.accepted).partition(is_rename);
    // The least certain renames come first, because those are the ones to review.
    renames.sort_by(|a, b| a.confidence.unwrap_or(1.0).total_cmp(&b.confidence.unwrap_or(1.0)));
    let (minor, serious): (Vec<&Change>, Vec<&Change>) =
        others.into_iter().partition(|change| change.impact == Impact::Low);
    let lines = |heading: &'static str, changes: &[&Change], shown: usize| {
        let (first, rest) = changes.split_at(changes.len().min(shown));
        let rest = (!rest.is_empty()).then(|| in_one_line(rest));
        first.iter().map(|change| change.words()).chain(rest).map(|line| (heading, line)).collect::<Vec<_>>()
    };
    // A column with a rule always gets its line, since the rule is what explains it.
    let (derived, serious): (Vec<&Change>, Vec<&Change>) =
        serious.into_iter().partition(|change| change.derived.is_some());
    let doubtful =
        renames.iter().take_while(|change| change.confidence.is_some_and(|confidence| confidence < OBVIOUS)).count();
    let (doubtful, obvious) = renames.split_at(if renames.len() > doubtful + 2 { doubtful } else { renames.len() });
    let of_obvious =
        (!obvious.is_empty()).then(|| ("Renamed", format!("{} beyond doubt: {}", obvious.len(), in_one_line(obvious))));
    [
        lines("Schema", &serious, MAX_CHANGES),
        lines("Schema", &derived, 3 * MAX_CHANGES),
        lines("Schema", &minor, 0),
        lines("Renamed", doubtful, MAX_CHANGES),
        Vec::from_iter(of_obvious),
    ]
    .concat()
}

/// As many whole summaries as fit, and the number of the others.
fn in_one_line(changes: &[&Change]) -> String {
    let mut length = 0;
    let fits = |summary: &&str| {
        length += summary.len() + 2;
        length - summary.len() < SHARED_LINE
    };
    let shown: Vec<&str> = changes.iter().map(|change| change.summary.as_str()).take_while(fits).collect();
    match changes.len() - shown.len() {
        0 => shown.join("; "),
        more => format!("{}; and {more} more", shown.join("; ")),
    }
}

/// The clusters that get a line of their own, each with the consequences that are listed beneath it.
pub fn root_causes(report: &Report) -> Vec<(&Cluster, Vec<&Cluster>)> {
    let by_id = |id: &Option<String>| report.clusters.iter().find(|cluster| Some(&cluster.id) == id.as_ref());
    let root_of = |cluster: &Cluster| by_id(&cluster.caused_by).map(|root| by_id(&root.part_of).unwrap_or(root));
    let roots = report.clusters.iter().filter(|cluster| cluster.part_of.is_none() && cluster.caused_by.is_none());
    let consequences: Vec<(&Cluster, &Cluster)> =
        report.clusters.iter().filter_map(|cluster| Some((root_of(cluster)?, cluster))).collect();
    let beneath = |root: &Cluster| {
        consequences.iter().filter(|(own, _)| own.id == root.id).map(|(_, cluster)| *cluster).collect()
    };
    roots.map(|root| (root, beneath(root))).collect()
}

/// A consequence in words, to be read beneath its root cause.
pub fn consequence_words(cluster: &Cluster) -> String {
    let formula = cluster.formula.as_ref().map(|sql| format!(", and is still {sql}")).unwrap_or_default();
    format!("{}{formula}", cluster.summary_without_condition())
}

pub fn suggested(cluster: &Cluster) -> Option<String> {
    let suggestion = cluster.suggestion.as_ref()?;
    Some(format!(
        "a model suggests {:?} ({:.0}%): {}",
        suggestion.labels.first()?,
        suggestion.confidence * 100.0,
        suggestion.rationale
    ))
}

pub fn check_words(check: Check) -> String {
    let reproduces = format!("reproduces {}", counted(check.reproduced, "row"));
    match (check.basis, check.counterexamples) {
        (Basis::DifferingRows, _) => format!("{reproduces}, and was not tried on unchanged rows"),
        (Basis::AllRows, 0) => format!("{reproduces}, with no counterexample"),
        (Basis::AllRows, count) => format!("{reproduces}, with {}", counted(count, "counterexample")),
        (Basis::DifferingFiles, 0) => format!("{reproduces}, with no counterexample in the files that differ"),
        (Basis::DifferingFiles, count) => {
            format!(
                "{reproduces}, with about {} in the files that differ",
                counted(to_two_digits(count), "counterexample")
            )
        }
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
