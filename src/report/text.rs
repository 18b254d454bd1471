//! The report for a terminal: the verdict, then why, then examples.

use console::{Style, measure_text_width};

use super::examples::example;
use super::{Batch, Cluster, ComparedSide, EntryResult, Report, SchemaChangeKind, Verdict};
use crate::explain::{Basis, Check, Label};
use crate::phrase::{counted, grouped, listed, shortened};
use crate::schema::KeyOrigin;

const MAX_CLUSTERS: usize = 12;
const MAX_UNEXPLAINED_EXAMPLES: usize = 3;
const LABEL_WIDTH: usize = 20;
const COUNT_WIDTH: usize = 12;

#[derive(Clone, Copy)]
pub struct Terminal {
    pub width: usize,
    pub has_colour: bool,
}

/// Text in which nothing can move the cursor, reorder the line or hide.
pub fn printable(text: &str) -> String {
    let is_unsafe = |c: char| {
        c.is_control()
            || matches!(c, '\u{a0}' | '\u{ad}' | '\u{61c}' | '\u{200b}' | '\u{200e}' | '\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2060}'..='\u{2069}' | '\u{feff}')
    };
    text.chars().map(|c| if is_unsafe(c) { c.escape_default().to_string() } else { c.to_string() }).collect()
}

pub(super) fn check_words(check: Check) -> String {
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

impl Terminal {
    pub fn batch(&self, batch: &Batch) -> String {
        let mut text = String::new();
        for entry in &batch.comparisons {
            text += &format!("{}\n", self.paint(Style::new().bold().underlined(), &printable(&entry.name)));
            text += &match &entry.result {
                EntryResult::Done(report) => self.report(report),
                EntryResult::Failed { reason } => format!(
                    "{} {}\n",
                    self.paint(Style::new().red().bold(), "failed:"),
                    reason.lines().map(printable).collect::<Vec<_>>().join("\n")
                ),
            };
            text.push('\n');
        }
        let count = |wanted: Option<Verdict>| {
            let verdicts = batch
                .comparisons
                .iter()
                .map(|entry| if let EntryResult::Done(report) = &entry.result { Some(report.verdict) } else { None });
            verdicts.filter(|verdict| *verdict == wanted).count()
        };
        let kinds = [
            (Some(Verdict::Same), "same"),
            (Some(Verdict::Different), "different"),
            (Some(Verdict::Inconclusive), "inconclusive"),
            (None, "failed"),
        ];
        let parts: Vec<String> = kinds
            .iter()
            .filter(|(kind, _)| count(*kind) > 0)
            .map(|(kind, word)| format!("{} {word}", count(*kind)))
            .collect();
        text + &format!(
            "{}: {}      {}\n",
            counted(batch.comparisons.len() as u64, "comparison"),
            parts.join(", "),
            self.verdict(batch.verdict)
        )
    }

    pub fn report(&self, report: &Report) -> String {
        let sections = [vec![self.heading(report)], counts(report), self.causes(report), self.notes(report)];
        sections
            .iter()
            .filter(|lines| !lines.is_empty())
            .map(|lines| lines.join("\n") + "\n")
            .collect::<Vec<_>>()
            .join("\n")
    }

    fn paint(&self, style: Style, text: &str) -> String {
        style.force_styling(self.has_colour).apply_to(text).to_string()
    }

    fn verdict(&self, verdict: Verdict) -> String {
        match verdict {
            Verdict::Same => self.paint(Style::new().green().bold(), "same"),
            Verdict::Inconclusive => self.paint(Style::new().yellow().bold(), "inconclusive"),
            Verdict::Different => self.paint(Style::new().red().bold(), "different"),
        }
    }

    fn heading(&self, report: &Report) -> String {
        let side =
            |side: &ComparedSide| side.engine.map_or(side.name.clone(), |engine| format!("{} ({engine})", side.name));
        let names = report.key.iter().map(|names| names.source.as_str()).collect::<Vec<_>>().join(", ");
        let key = match report.key_origin {
            KeyOrigin::Given => format!("key: {names}"),
            KeyOrigin::Declared => format!("key: {names} (declared)"),
            KeyOrigin::Inferred => format!("key: {names} (inferred)"),
            KeyOrigin::None => "no key".to_string(),
        };
        format!(
            "{}    {}",
            printable(&format!("{} -> {}    {key}", side(&report.compared.source), side(&report.compared.target))),
            self.verdict(report.verdict)
        )
    }

    fn causes(&self, report: &Report) -> Vec<String> {
        let clusters: Vec<&Cluster> = report.clusters.iter().filter(|cluster| cluster.part_of.is_none()).collect();
        if clusters.is_empty() {
            return Vec::new();
        }
        let mut lines = vec![self.paint(Style::new().bold(), &format!("  Why{:>1$}", "rows", self.width - 5))];
        // Unexplained clusters come first, and many of them must not hide every known cause.
        let unexplained = clusters.iter().filter(|cluster| cluster.labels == [Label::Other]).count();
        let room = MAX_CLUSTERS.saturating_sub(unexplained).max(MAX_CLUSTERS / 3);
        let (shown, hidden): (Vec<_>, Vec<_>) = clusters.iter().enumerate().partition(|(index, _)| {
            if *index < unexplained { *index < MAX_CLUSTERS } else { index - unexplained < room }
        });
        let is_roomy = shown.len() <= MAX_CLUSTERS * 2 / 3;
        lines.extend(shown.iter().flat_map(|(_, cluster)| self.cluster(cluster, is_roomy)));
        if !hidden.is_empty() {
            let mut columns: Vec<&String> = hidden.iter().flat_map(|(_, cluster)| &cluster.columns).collect();
            columns.dedup();
            lines.extend(self.entry(
                "",
                Style::new(),
                &format!("and {} more, in {}; --format json has them all", hidden.len(), listed(columns)),
                "",
            ));
        }
        if clusters.iter().any(|cluster| cluster.estimated) {
            lines.extend(self.entry(
                "",
                Style::new(),
                "~ marks an estimate from a sample of the differing rows; the totals above are exact",
                "",
            ));
        }
        lines
    }

    fn cluster(&self, cluster: &Cluster, is_roomy: bool) -> Vec<String> {
        let is_unexplained = cluster.labels == [Label::Other];
        let style = if is_unexplained { Style::new().red().bold() } else { Style::new().cyan() };
        let count = format!("{}{}", if cluster.estimated { "~" } else { "" }, grouped(cluster.rows));
        let label = format!("{:?}", cluster.labels[0]);
        let mut lines = self.entry(&label, style.clone(), &cluster.summary, &count);
        // A condition reads better on a line of its own than broken in the middle.
        if let Some(condition) =
            cluster.condition.as_ref().filter(|_| lines.len() > 1).map(|sql| format!("where {sql}"))
        {
            let words = cluster.summary.strip_suffix(&condition).unwrap_or_default().trim_end();
            lines = self.entry(&label, style, words, &count);
            let is_long = self.entry("", Style::new(), &condition, "").len() > 1;
            let terms = printable(&condition).replace(" and ", if is_long { "\n  and " } else { " and " });
            lines.extend(terms.lines().flat_map(|term| self.entry("", Style::new(), term, "")));
        }
        let examples = if is_unexplained && is_roomy { MAX_UNEXPLAINED_EXAMPLES } else { 1 };
        let mut details: Vec<String> = cluster.samples.iter().take(examples).map(example).collect();
        if let (Some(rule), Some(check), true) = (&cluster.rule, cluster.check, is_roomy) {
            details.push(format!(
                "{} {}",
                if rule == "null" { "the rule".to_string() } else { shortened(rule, 48) },
                check_words(check)
            ));
        } else if let Some(extent) = cluster.extent.as_ref().filter(|extent| is_roomy && extent.struck < extent.of) {
            details.push(format!("{} of the {} there", grouped(extent.struck), counted(extent.of, "row")));
        }
        let wrapped = details.iter().flat_map(|detail| wrap(&printable(detail), self.width - LABEL_WIDTH - 2));
        lines.extend(
            wrapped.map(|line| format!("{:1$}{2}", "", LABEL_WIDTH + 2, self.paint(Style::new().dim(), &line))),
        );
        lines
    }

    /// A label, text that wraps in a column beside it, and a count at the right.
    fn entry(&self, label: &str, style: Style, text: &str, count: &str) -> Vec<String> {
        let room = self.width - LABEL_WIDTH - 2 - if count.is_empty() { 0 } else { COUNT_WIDTH };
        let line = |(index, line): (usize, String)| {
            let (label, count) = if index == 0 { (label, count) } else { ("", "") };
            let gap = if count.is_empty() {
                0
            } else {
                (room + COUNT_WIDTH).saturating_sub(measure_text_width(&line) + count.len()).max(1)
            };
            format!(
                "  {}{}{line}{}{count}",
                self.paint(style.clone(), label),
                " ".repeat(LABEL_WIDTH - label.len()),
                " ".repeat(gap)
            )
        };
        wrap(&printable(text), room).into_iter().enumerate().map(line).collect()
    }

    fn notes(&self, report: &Report) -> Vec<String> {
        let names = |kind: SchemaChangeKind| report.schema.iter().filter(move |change| change.change == kind);
        let mut notes: Vec<(&str, String)> = Vec::new();
        for (kind, words) in
            [(SchemaChangeKind::Removed, "only in the source"), (SchemaChangeKind::Added, "only in the target")]
        {
            let columns: Vec<&String> =
                names(kind).flat_map(|change| change.source.iter().chain(&change.target)).collect();
            notes.extend((!columns.is_empty()).then(|| ("Schema", format!("{words}: {}", listed(columns)))));
        }
        let renames: Vec<String> = names(SchemaChangeKind::Renamed)
            .filter_map(|change| Some(format!("{} -> {}", change.source.as_ref()?, change.target.as_ref()?)))
            .collect();
        notes.extend(
            (!renames.is_empty()).then(|| ("Schema", format!("renamed: {}", shortened(&renames.join(", "), 300)))),
        );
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
        notes.extend(report.warnings.iter().map(|warning| ("Warning", warning.clone())));
        let style = |label: &str| if label == "Warning" { Style::new().yellow() } else { Style::new().bold() };
        notes.iter().flat_map(|(label, text)| self.entry(label, style(label), text, "")).collect()
    }
}

fn counts(report: &Report) -> Vec<String> {
    let rows = &report.rows;
    let mut line = format!("  {} -> {}:  ", grouped(rows.source), counted(rows.target, "row"));
    line +=
        &format!("{} changed, {} removed, {} added", grouped(rows.changed), grouped(rows.removed), grouped(rows.added));
    for (count, word) in
        [(rows.accepted, "accepted"), (rows.waived, "waived")].into_iter().filter(|(count, _)| *count > 0)
    {
        line += &format!(", {} {word}", grouped(count));
    }
    let settling = report.settling.map(|keys| {
        format!(
            "  Of the keys that differed before:  {} settled, {} still changing, {} persisting",
            grouped(keys.settled),
            grouped(keys.changing),
            grouped(keys.persisting)
        )
    });
    [line].into_iter().chain(settling).collect()
}

/// Breaks at spaces outside quotes where it can, so that a value's own spaces stay visible.
fn wrap(text: &str, width: usize) -> Vec<String> {
    let (mut open, mut previous) = (None, ' ');
    let words = text.split(|character| {
        match (open, character) {
            (Some(quote), _) if quote == character => open = None,
            (None, '"' | '\'') if !previous.is_alphanumeric() => open = Some(character),
            _ => {}
        }
        previous = character;
        character == ' ' && open.is_none()
    });
    let mut lines: Vec<String> = Vec::new();
    for word in words {
        match lines.last_mut() {
            Some(line) if measure_text_width(line) + 1 + measure_text_width(word) <= width => line.extend([" ", word]),
            _ => lines.push(word.to_string()),
        }
    }
    lines
}
