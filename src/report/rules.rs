//! `--save-rules`: the causes that were found, as a file for a person to review and pass to `--accept`.

use super::notes::{check_words, not_converted};
use super::{Cluster, Report, Status};
use crate::explain::{Basis, Label};
use crate::schema::Change;
use crate::spec::{Accepted, ChangeKind, RULES_VERSION, Waived};
use crate::util::error::{Error, Result};
use crate::util::phrase::{counted, listed, printable};
use crate::util::side::Side;

const PREAMBLE: &str = "\
# Differences that are expected. Review each entry, delete those that you do not accept, and pass this file to --accept.
# `rule` and `where` are SQL over the source's columns. With must_hold, every row under `where` must have the value of
# `rule` in the target. Without it, a row that kept the source's value passes too.
";

pub struct RulesFile(String);

impl RulesFile {
    /// The file starts with the entries that are in force, so that saving over the file of `--accept` loses nothing.
    pub fn new<'a>(in_force: impl IntoIterator<Item = &'a Accepted>) -> Self {
        let entries: String = in_force.into_iter().map(|entry| format!("\n{}", entry_text(entry))).collect();
        Self(format!("{PREAMBLE}version = {RULES_VERSION}\n{entries}"))
    }

    pub fn add_report(&mut self, table: Option<&str>, report: &Report) {
        let scope = Accepted { table: table.map(glob::Pattern::escape), ..Accepted::default() };
        let causes = report.clusters.iter().filter(|cluster| !cluster.is_unexplained());
        self.0.extend(causes.map(|cluster| cluster_text(cluster, &scope)));
        let lone_columns = report.schema.iter().filter(|change| change.is_difference(false));
        self.0.extend(lone_columns.map(|change| change_text(change, &scope)));
    }

    pub fn add_lone_table(&mut self, table: &str, side: Side) {
        self.0 += &needing_reason(&format!("The table {table} is only in the {side}"), lone_table_entry(table, side));
    }

    pub fn add_remark(&mut self, remark: &str) {
        self.0 += &format!("\n# {}\n", printable(remark));
    }

    pub fn text(&self) -> &str {
        &self.0
    }
}

fn cluster_text(cluster: &Cluster, scope: &Accepted) -> String {
    let place = scope.table.as_ref().map(|table| format!("{}: ", printable(table))).unwrap_or_default();
    let heading = format!("\n# {place}{:?}, {}", cluster.labels[0], counted(cluster.rows, "row"));
    match cluster.entry().map(|entry| Accepted { table: scope.table.clone(), ..entry }) {
        Some(entry) if entry.rule.is_some() => {
            let check = cluster.check.map(check_words).unwrap_or_default();
            format!("{heading}. The rule {check}.\n{}", rule_text(cluster, &entry))
        }
        // Lost rows are not waived unless a person chooses to.
        Some(entry) => format!("{heading}. To waive them, uncomment this:\n{}", commented(&entry)),
        None if cluster.spans_columns() => String::new(),
        None => format!("{heading}, has no rule that can be accepted: {}\n", printable(&cluster.summary)),
    }
}

/// Only a conversion is saved as an active entry. Any other rule could let a real fault pass, so it is commented out
/// until a person chooses it.
fn rule_text(cluster: &Cluster, entry: &Accepted) -> String {
    let Some(conversion) = &cluster.conversion else {
        let objection = match cluster.check {
            _ if cluster.loses_data => "it destroys values, and would accept any later loss of the same kind",
            Some(check) if check.basis != Basis::DifferingRows => "it has many counterexamples",
            _ => "nothing is known of its counterexamples",
        };
        return format!("# It is commented out because {objection}.\n{}", commented(entry));
    };
    let mut remarks = String::new();
    if conversion.missed > 0 {
        remarks += &format!("# {}, which this rule reports as a difference.\n", not_converted(conversion.missed));
        if let Some(own) = cluster.condition.as_ref().filter(|own| Some(*own) != conversion.condition.as_ref()) {
            remarks +=
                &format!("# If that was meant, narrow the rule to where the change was seen: {}\n", printable(own));
        }
    }
    if cluster.loses_data {
        remarks +=
            "# This rule keeps only a part of each value. Check that the rest is stored elsewhere, or not needed.\n";
    }
    if conversion.has_upper_bound {
        remarks += "# The change stops at a bound. If the rows past it were missed, remove `where` to report them.\n";
    }
    remarks + &entry_text(entry)
}

fn change_text(change: &Change, scope: &Accepted) -> String {
    needing_reason(&change.summary, Accepted { table: scope.table.clone(), ..change_entry(change) })
}

pub(super) fn change_entry(change: &Change) -> Accepted {
    let column = change.source.as_ref().or(change.target.as_ref()).map(|name| glob::Pattern::escape(name));
    Accepted { column, change: Some(change.change), ..Accepted::default() }
}

pub(super) fn lone_table_entry(table: &str, side: Side) -> Accepted {
    let change = Some(if side == Side::Source { ChangeKind::Dropped } else { ChangeKind::Added });
    Accepted { table: Some(glob::Pattern::escape(table)), change, ..Accepted::default() }
}

/// Writes an entry that is commented out, with a request to uncomment it and give a reason.
fn needing_reason(summary: &str, entry: Accepted) -> String {
    let entry = commented(&Accepted { reason: Some(String::new()), ..entry });
    format!("\n# {}. To accept that, uncomment this and give the reason:\n{entry}", printable(summary))
}

fn commented(entry: &Accepted) -> String {
    entry_text(entry).lines().map(|line| format!("# {line}\n")).collect()
}

pub(super) fn entry_text(entry: &Accepted) -> String {
    format!("[[accept]]\n{}", toml::to_string(entry).unwrap_or_default())
}

impl Report {
    /// The positions of the clusters that have these ids or labels, and of the parts of those clusters.
    pub fn clusters_named(&self, names: &[String]) -> Result<Vec<usize>> {
        let causes = self.causes();
        if let Some(name) = names.iter().find(|name| !causes.iter().any(|cause| cause.is_named(name))) {
            let known = listed(causes.iter().map(|cause| format!("{} {:?}", cause.id, cause.labels[0])));
            let hint = if causes.is_empty() { "no row differs".into() } else { format!("the causes are {known}") };
            return Err(Error::new(format!("no cause has the id or label `{name}`")).hint(hint));
        }
        let is_named =
            |id: &String| causes.iter().any(|own| own.id == *id && names.iter().any(|name| own.is_named(name)));
        let is_chosen = |own: &Cluster| is_named(&own.id) || own.part_of.as_ref().is_some_and(is_named);
        Ok((0..self.clusters.len()).filter(|&position| is_chosen(&self.clusters[position])).collect())
    }

    /// The entries of a rules file that accept the causes with these ids or labels.
    pub fn entries_accepting(&self, names: &[String]) -> Result<Vec<Accepted>> {
        self.entries_for(&self.clusters_named(names)?)
    }

    /// The entries that accept the clusters at these positions.
    pub(super) fn entries_for(&self, positions: &[usize]) -> Result<Vec<Accepted>> {
        let chosen = positions.iter().map(|&position| &self.clusters[position]);
        let entry = |cluster: &Cluster| {
            // The waiver for repeated rows would also let through rows that the other side never had.
            let is_exact = !cluster.is_unexplained() && !cluster.labels.contains(&Label::Duplication);
            let entry = if is_exact { cluster.entry() } else { None };
            entry.ok_or_else(|| Error::new(format!("this cause has no rule that can be accepted: {}", cluster.summary)))
        };
        chosen.filter(|cluster| !cluster.spans_columns()).map(entry).collect()
    }
}

impl Cluster {
    /// The entry that accepts this cause, if one can.
    fn entry(&self) -> Option<Accepted> {
        let entry =
            Accepted { condition: self.condition.clone(), reason: Some(self.summary.clone()), ..Accepted::default() };
        match (self.status, &self.rule, &self.columns[..]) {
            (Status::Changed, Some(rule), [column]) => {
                let entry = Accepted { column: Some(column.clone()), rule: Some(rule.clone()), ..entry };
                let Some(conversion) = &self.conversion else { return Some(entry) };
                let reason = Some(self.summary_without_condition().to_string());
                Some(Accepted { must_hold: true, condition: conversion.condition.clone(), reason, ..entry })
            }
            (Status::Removed, ..) if self.condition.is_some() => {
                Some(Accepted { rows: Some(Waived::Removed), ..entry })
            }
            (Status::Added, ..) if self.condition.is_some() => Some(Accepted { rows: Some(Waived::Added), ..entry }),
            _ => None,
        }
    }

    /// Such a cause needs no entry, because each of its columns has one.
    fn spans_columns(&self) -> bool {
        self.status == Status::Changed && self.rule.is_none() && self.columns.len() > 1
    }

    /// `NotConverted` counts as unexplained, because it names a difference but gives no cause for it.
    pub(super) fn is_unexplained(&self) -> bool {
        matches!(self.labels[..], [Label::Other | Label::NotConverted])
    }

    pub(super) fn summary_without_condition(&self) -> &str {
        let Some(sql) = &self.condition else { return &self.summary };
        let words = self.summary.strip_suffix(&format!(" where {sql}")).unwrap_or(&self.summary);
        words.trim_end_matches(" roughly").trim_end_matches(',')
    }
}
