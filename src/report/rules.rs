//! `--save-rules`: the causes that were found, as a file for a person to review and pass to `--accept`.

use super::notes::check_words;
use super::{Cluster, Report, Status};
use crate::explain::Label;
use crate::phrase::{counted, printable};
use crate::spec::{Accepted, RULES_VERSION, Waived};

const PREAMBLE: &str = "\
# Differences that are expected. Delete the entries that you do not accept, then pass this file to --accept.
# A cell is equal if it is unchanged, or if `where` holds and the target has the value of `rule`.
# Both are SQL over the source's columns.
";

/// The rules already in force come first, so that saving over an accepted file loses nothing.
pub fn rules_file(report: &Report) -> String {
    let mut file = format!("{PREAMBLE}version = {RULES_VERSION}\n");
    for entry in &report.compared.rules {
        file += &format!("\n{}", entry_text(entry));
    }
    for cluster in report.clusters.iter().filter(|cluster| cluster.labels != [Label::Other]) {
        file += &cluster_text(cluster);
    }
    file
}

fn cluster_text(cluster: &Cluster) -> String {
    let heading = format!("\n# {:?}, {}", cluster.labels[0], counted(cluster.rows, "row"));
    let entry =
        Accepted { condition: cluster.condition.clone(), reason: Some(cluster.summary.clone()), ..Accepted::default() };
    match (cluster.status, &cluster.rule, &cluster.columns[..]) {
        (Status::Changed, Some(rule), [column]) => {
            let entry = Accepted { column: Some(column.clone()), rule: Some(rule.clone()), ..entry };
            format!(
                "{heading}. The rule {}.\n{}",
                cluster.check.map(check_words).unwrap_or_default(),
                entry_text(&entry)
            )
        }
        // Each column of a row-level cause has an entry of its own.
        (Status::Changed, None, [_, _, ..]) => String::new(),
        // Lost rows are not waived unless a person chooses to.
        (Status::Removed | Status::Added, ..) if cluster.condition.is_some() => {
            let rows = Some(if cluster.status == Status::Removed { Waived::Removed } else { Waived::Added });
            let lines: String =
                entry_text(&Accepted { rows, ..entry }).lines().map(|line| format!("# {line}\n")).collect();
            format!("{heading}. To waive them, uncomment this:\n{lines}")
        }
        _ => format!("{heading}, has no rule that can be accepted: {}\n", printable(&cluster.summary)),
    }
}

fn entry_text(entry: &Accepted) -> String {
    format!("[[accept]]\n{}", toml::to_string(entry).unwrap_or_default())
}
