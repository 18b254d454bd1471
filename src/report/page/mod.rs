//! The report as one HTML file. The templates in `web/report/` lay it out, and escape all that they are given.

mod edits;
mod plots;
mod samples;

use std::collections::{HashMap, HashSet};

use base64::prelude::{BASE64_STANDARD, Engine};
use minijinja::syntax::SyntaxConfig;
use minijinja::{AutoEscape, Environment, context};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::batch::{Batch, Entry};
use super::notes::{check_words, counts, key, missed, missed_words, notes, root_causes, sides};
use super::{Cluster, Commands, Report, basis, effects};
use crate::spec::Algorithm;
use crate::util::error::{Context, Result};
use crate::util::phrase::{counted, grouped, printable};
use crate::util::transcript::SentStatement;
use samples::sample;

macro_rules! file {
    ($name:literal) => {
        include_str!(concat!("../../../web/report/", $name))
    };
}

/// The macros come before the layout that calls them.
const LAYOUT: &str = concat!(file!("parts.html"), file!("evidence.html"), file!("plots.html"), file!("page.html"));
pub const STYLE: &str = file!("style.css");
const SCRIPT: &str = concat!(file!("filter.js"), file!("navigation.js"), file!("copy.js"));

/// The sources of a Content Security Policy that let the page's own script and style run, and no other.
pub fn inline_sources() -> [String; 2] {
    [SCRIPT, STYLE].map(|text| format!("'sha256-{}'", BASE64_STANDARD.encode(Sha256::digest(text))))
}

pub fn html(batch: &Batch, is_single: bool) -> Result<String> {
    let mut entries = batch.by_root_cause();
    entries.sort_by_key(|entry| entry.urgency());
    let mut page = json!({
        "verdict": batch.verdict.word(),
        "qualifier": batch.qualifier,
        "tally": batch.tally(),
        "is_single": is_single,
        "entries": entries.into_iter().map(entry).collect::<Vec<_>>(),
    });
    make_printable(&mut page);
    let mut environment = Environment::new();
    environment.set_auto_escape_callback(|_| AutoEscape::Html);
    environment.set_syntax(SyntaxConfig::builder().trim_blocks(true).build().context("cannot write the page")?);
    environment.add_filter("grouped", grouped);
    environment.add_filter("amount", basis::amount);
    let page = minijinja::Value::from(minijinja::value::Serde(page));
    let values = context! { page, style => STYLE, script => SCRIPT, sources => inline_sources().to_vec() };
    Ok(environment.render_str(LAYOUT, values).context("cannot write the page")?.trim_start().to_string())
}

/// Spells out, in every string, each character that is invisible or that reorders its neighbours.
fn make_printable(value: &mut Value) {
    match value {
        Value::String(text) => *text = printable(text),
        Value::Array(items) => items.iter_mut().for_each(make_printable),
        Value::Object(members) => members.values_mut().for_each(make_printable),
        _ => {}
    }
}

fn entry(entry: &Entry) -> Value {
    json!({ "name": entry.name, "word": entry.status_word(), "summary": entry.short_summary(), "report": entry.report().map(|own| report(own, &entry.commands)) })
}

fn report(report: &Report, commands: &Commands) -> Value {
    let roots = root_causes(report);
    let causes: Vec<&Cluster> = roots.iter().flat_map(|(root, beneath)| [&[*root], &beneath[..]].concat()).collect();
    let unexplained = causes.iter().filter(|cluster| cluster.is_unexplained()).count();
    let largest = causes.iter().map(|cluster| cluster.rows).max().unwrap_or(0);
    let mut notes = notes(report);
    notes.retain(|(heading, _)| !matches!(*heading, "Schema" | "Renamed" | "Total"));
    let changed: HashMap<&str, u64> = report.columns.iter().map(|column| (&*column.source, column.changed)).collect();
    let mut spec = json!({ "key": report.key, "algorithm": report.algorithm, "compared": report.compared });
    drop_unset(&mut spec);
    let statement = |ran: &SentStatement| json!({ "engine": ran.engine, "times": ran.times, "lines": lines(&ran.sql) });
    json!({
        "sides": sides(report),
        "key": key(report),
        "counts": counts(report),
        "rows": report.rows,
        "headline": headline(roots.len() - unexplained, unexplained),
        "causes": causes.iter().map(|cluster| cause(cluster, largest, commands)).collect::<Vec<_>>(),
        "basis": basis::notes(report),
        "missed": missed(report).map(|(cluster, conversion)| json!({
            "words": missed_words(cluster, conversion),
            "samples": conversion.samples.iter().map(sample).collect::<Vec<_>>(),
        })).collect::<Vec<_>>(),
        "totals": report.totals.iter().map(|total| json!({ "sums": total, "parts": effects::lines(report, total) })).collect::<Vec<_>>(),
        "notes": notes,
        "columns": columns(report),
        "is_profile": report.algorithm == Algorithm::Profile,
        "values_withheld": report.values_withheld || (!causes.is_empty() && causes.iter().all(|cause| cause.samples.is_empty())),
        "schema": report.schema,
        "distributions": plots::distributions(&report.distributions, |name| changed.get(name).copied().unwrap_or(0)),
        "timeline": report.over_time.as_ref().map(plots::timeline),
        "over_time": report.over_time.as_ref().map(plots::breakdown),
        "partitions": report.partitions.as_ref().map(plots::breakdown),
        "spec": lines(&format!("{spec:#}")),
        "statements": report.run.statements.iter().map(statement).collect::<Vec<_>>(),
        "statements_left_out": report.run.statements_left_out,
        "algorithm": report.algorithm,
        "run": { "tool": report.run.tool, "started": report.run.started, "consistency": report.run.consistency },
        "cost": report.cost,
    })
}

/// The compared columns, with the most changed first. A profile may show a difference that it cannot count.
fn columns(report: &Report) -> Vec<Value> {
    let has_moved = report
        .distributions
        .iter()
        .filter(|own| report.algorithm == Algorithm::Profile && plots::shows_a_difference(own));
    let moved: HashSet<&String> = has_moved.map(|own| &own.column.source).collect();
    let mut columns: Vec<_> = report.columns.iter().collect();
    columns.sort_by_key(|column| std::cmp::Reverse(column.changed));
    columns
        .into_iter()
        .map(|own| json!({ "names": own, "differs": own.changed > 0 || moved.contains(&own.source) }))
        .collect()
}

/// SQL or a command. `exact` is what is copied, and is encoded so that nothing in it is spelled out or normalized.
fn copyable(text: &str) -> Value {
    json!({ "lines": text.split('\n').collect::<Vec<_>>(), "exact": BASE64_STANDARD.encode(text) })
}

fn drop_unset(value: &mut Value) {
    if let Value::Object(members) = value {
        members.values_mut().for_each(drop_unset);
        members.retain(|_, member| ![json!(null), json!([]), json!({})].contains(member));
    }
}

fn lines(text: &str) -> Vec<&str> {
    text.lines().collect()
}

fn headline(explained: usize, unexplained: usize) -> String {
    let (causes, groups) = (counted(explained as u64, "cause"), counted(unexplained as u64, "group"));
    match (explained, unexplained) {
        (0, 0) => String::new(),
        (_, 0) => format!("{causes} found, and no row is left unexplained."),
        (0, _) => format!("No known cause was found for {groups} of differences."),
        _ => format!("{causes} found, and {groups} of differences with no known cause."),
    }
}

fn cause(cluster: &Cluster, largest: u64, commands: &Commands) -> Value {
    json!({
        "id": cluster.id,
        "labels": cluster.labels,
        "urgency": cluster.labels.first().map(|label| label.urgency()),
        "words": cluster.summary_without_condition(),
        "label": cluster.label_word(),
        "where": cluster.condition.as_deref().map(copyable),
        "rows": cluster.rows,
        "share": plots::percent(cluster.rows, largest),
        "estimated": cluster.estimated,
        "rule": cluster.rule.as_deref().map(copyable),
        "is_consequence": cluster.caused_by.is_some(),
        "formula": cluster.formula.as_deref().map(copyable),
        "check": cluster.check.map(check_words),
        "extent": cluster.extent,
        "confidence": (cluster.confidence * 100.0).round() as u64,
        "context": cluster.context,
        "repair": commands.repair.as_ref().map(|command| copyable(&format!("{command} {}", cluster.repair_options()))),
        "all_rows": copyable(format!("{} {}", commands.compare.as_deref().unwrap_or_default(), cluster.rows_options()).trim_start()),
        "has_command": commands.compare.is_some(),
        "suggestion": cluster.suggestion,
        "samples": cluster.samples.iter().map(sample).collect::<Vec<_>>(),
    })
}
