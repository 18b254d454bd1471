//! The report as JUnit XML, with a test case for each comparison. A case fails if it makes the exit status 1.

use quick_xml::escape::escape;

use super::batch::{Batch, Entry, EntryResult};
use super::text::Terminal;
use crate::util::phrase::printable;

/// Escapes text for XML, which has no way to write most control characters, U+FFFE or U+FFFF.
fn text(raw: &str) -> String {
    let lines: Vec<String> =
        raw.lines().map(|line| printable(line).replace(['\u{fffe}', '\u{ffff}'], "\u{fffd}")).collect();
    escape(lines.join("\n")).into_owned()
}

/// The name of the element that gives a case's outcome. A case that passed has no such element.
fn outcome(entry: &Entry) -> Option<&'static str> {
    match entry.result {
        EntryResult::Failed { .. } => Some("error"),
        _ if entry.is_failure => Some("failure"),
        EntryResult::Done(_) => None,
        _ => Some("skipped"),
    }
}

fn seconds(entry: &Entry) -> f64 {
    entry.report().map_or(0.0, |report| report.cost.seconds)
}

fn case(entry: &Entry) -> String {
    let terminal = Terminal { width: 100, has_colour: false };
    let details = text(&entry.report().map_or_else(|| entry.short_summary(), |report| terminal.report(entry, report)));
    let body = match outcome(entry) {
        Some(element) => {
            let message = text(entry.short_summary().lines().next().unwrap_or_default());
            format!("<{element} message=\"{}: {message}\">{details}</{element}>", entry.status_word())
        }
        None => format!("<system-out>{details}</system-out>"),
    };
    format!(
        "    <testcase classname=\"whydiff\" name=\"{}\" time=\"{:.3}\">\n      {body}\n    </testcase>\n",
        text(&entry.name),
        seconds(entry)
    )
}

pub fn junit(batch: &Batch) -> String {
    let entries = &batch.comparisons;
    let [failures, errors, skipped] =
        ["failure", "error", "skipped"].map(|kind| entries.iter().filter(|entry| outcome(entry) == Some(kind)).count());
    let time = entries.iter().map(seconds).fold(0.0, |sum, seconds| sum + seconds);
    let totals =
        format!(r#"name="whydiff" tests="{}" failures="{failures}" errors="{errors}" time="{time:.3}""#, entries.len());
    format!(
        "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites {totals}>\n  <testsuite {totals} skipped=\"{skipped}\">\n{}  </testsuite>\n</testsuites>\n",
        entries.iter().map(case).collect::<String>()
    )
}
