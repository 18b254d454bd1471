//! The report for a terminal: the verdict, then why, then examples.

use console::{Alignment, Style, measure_text_width, pad_str};

use super::batch::{Batch, Entry};
use super::examples::example;
use super::notes::{
    check_words, consequence_words, counts, key, missed, missed_words, notes, qualifier, root_causes, sides,
};
use super::{Cluster, Report, basis, charts};
use crate::explain::Label;
use crate::profile::Distribution;
use crate::scope::Breakdown;
use crate::util::phrase::{counted, grouped, listed, printable, shortened_at_word};

const MAX_CLUSTERS: usize = 12;
const MAX_UNEXPLAINED_EXAMPLES: usize = 3;
/// A longer rule is left out if its cause's words say all that it does.
const MAX_PLAIN_RULE: usize = 120;
const LABEL_WIDTH: usize = 20;
const COUNT_WIDTH: usize = 12;
const WORD_WIDTH: usize = 14;

#[derive(Clone, Copy)]
pub struct Terminal {
    pub width: usize,
    pub has_colour: bool,
}

impl Terminal {
    /// Writes the reports that have details, and then a line for each comparison, so that the overview is what stays on
    /// the screen.
    pub fn batch(&self, batch: &Batch) -> String {
        let mut text = String::new();
        let entries = batch.by_root_cause();
        for entry in entries.iter().filter(|entry| entry.has_details()) {
            let lineage = entry.lineage_words().map(|words| printable(&format!(" ({words})"))).unwrap_or_default();
            text += &format!("{}{lineage}\n", self.paint(Style::new().bold().underlined(), &printable(&entry.name)));
            if let Some(report) = entry.report() {
                text += &(self.report(entry, report) + "\n");
            }
        }
        let indent = |entry: &Entry| if entry.inherits_from.is_empty() { "" } else { "  " };
        let names: Vec<String> =
            entries.iter().map(|entry| format!("{}{}", indent(entry), printable(&entry.name))).collect();
        let name_width = names.iter().map(|name| measure_text_width(name)).max().unwrap_or(0).min(self.width / 3);
        for (entry, name) in entries.iter().zip(&names) {
            let indent = name_width + WORD_WIDTH + 4;
            let summary: Vec<String> = entry
                .short_summary()
                .lines()
                .flat_map(|line| wrap(&printable(line.trim()), self.width - indent))
                .collect();
            let gap = " ".repeat(WORD_WIDTH - entry.status_word().len());
            let name = pad_str(name, name_width, Alignment::Left, None);
            text += &format!(
                "  {name}  {}{gap}{}\n",
                self.paint_verdict(entry.status_word()),
                summary.join(&format!("\n{:indent$}", ""))
            );
        }
        let gap = if text.is_empty() { "" } else { "\n" };
        text + &format!("{gap}{}\n", self.with_verdict(&batch.tally(), batch.verdict.word(), batch.qualifier.clone()))
    }

    pub fn report(&self, entry: &Entry, report: &Report) -> String {
        let counts = counts(report).iter().map(|line| format!("  {line}")).collect();
        let sections = [
            vec![self.heading(report)],
            counts,
            self.notes(&basis::notes(report)),
            self.missed(report),
            self.causes(report),
            self.distributions(report),
            self.breakdowns(report),
            self.notes(&notes(report)),
            self.repair_commands(entry, report),
        ];
        joined(&sections)
    }

    /// The command is not wrapped, so that it can be copied.
    fn repair_commands(&self, entry: &Entry, report: &Report) -> Vec<String> {
        let causes =
            root_causes(report).into_iter().flat_map(|(root, consequences)| [vec![root], consequences].concat());
        let lines = entry.repair_notes(&causes.take(MAX_CLUSTERS).collect::<Vec<_>>());
        let label = |place: usize| {
            self.paint(Style::new().bold(), &format!("{:LABEL_WIDTH$}", if place == 0 { "Repair" } else { "" }))
        };
        lines.iter().enumerate().map(|(place, line)| format!("  {}{}", label(place), printable(line))).collect()
    }

    pub(super) fn paint(&self, style: Style, text: &str) -> String {
        style.force_styling(self.has_colour).apply_to(text).to_string()
    }

    /// Colours a verdict or a status.
    fn paint_verdict(&self, word: &str) -> String {
        let style = match word {
            "same" => Style::new().green(),
            "inconclusive" | "skipped" => Style::new().yellow(),
            _ => Style::new().red(),
        };
        self.paint(style.bold(), word)
    }

    fn heading(&self, report: &Report) -> String {
        let subject = printable(&format!("{}    {}", sides(report), key(report)));
        self.with_verdict(&subject, report.verdict.word(), qualifier(report))
    }

    /// Keeps a verdict and its qualifier on one line. If the two do not fit after the subject, they go below it.
    fn with_verdict(&self, subject: &str, verdict: &str, qualifier: Option<String>) -> String {
        let Some(qualifier) = qualifier else { return format!("{subject}    {}", self.paint_verdict(verdict)) };
        let fits = measure_text_width(&format!("{subject}    {verdict} {qualifier}")) <= self.width;
        format!("{subject}{}{} {qualifier}", if fits { "    " } else { "\n" }, self.paint_verdict(verdict))
    }

    fn missed(&self, report: &Report) -> Vec<String> {
        let mut lines = Vec::new();
        for (cluster, conversion) in missed(report) {
            lines.extend(self.entry("Look first", Style::new().red().bold(), &missed_words(cluster, conversion), ""));
            lines.extend(self.details(conversion.samples.iter().take(MAX_UNEXPLAINED_EXAMPLES).map(example)));
        }
        lines
    }

    fn details(&self, details: impl IntoIterator<Item = String>) -> Vec<String> {
        let wrapped = details.into_iter().flat_map(|detail| wrap(&printable(&detail), self.width - LABEL_WIDTH - 2));
        wrapped.map(|line| format!("{:1$}{2}", "", LABEL_WIDTH + 2, self.paint(Style::new().dim(), &line))).collect()
    }

    fn causes(&self, report: &Report) -> Vec<String> {
        let (clusters, consequences): (Vec<&Cluster>, Vec<Vec<&Cluster>>) = root_causes(report).into_iter().unzip();
        if clusters.is_empty() {
            return Vec::new();
        }
        let mut lines = vec![self.paint(Style::new().bold(), &format!("  Why{:>1$}", "rows", self.width - 5))];
        // Unexplained clusters come first, and many of them must not hide every known cause.
        let unexplained = clusters.iter().filter(|cluster| cluster.is_unexplained()).count();
        let room = MAX_CLUSTERS.saturating_sub(unexplained).max(MAX_CLUSTERS / 3);
        let (shown, hidden): (Vec<_>, Vec<_>) = clusters.iter().enumerate().partition(|(index, _)| {
            if *index < unexplained { *index < MAX_CLUSTERS } else { index - unexplained < room }
        });
        let has_room_for_details = shown.len() <= MAX_CLUSTERS * 2 / 3;
        for (index, cluster) in &shown {
            lines.extend(self.cluster(cluster, has_room_for_details));
            for consequence in &consequences[*index] {
                let words = consequence_words(consequence);
                lines.extend(self.entry("  Consequence", Style::new().cyan(), &words, &count(consequence)));
            }
        }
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

    fn cluster(&self, cluster: &Cluster, has_room_for_details: bool) -> Vec<String> {
        let is_unexplained = cluster.is_unexplained();
        let style = if is_unexplained { Style::new().red().bold() } else { Style::new().cyan() };
        let count = count(cluster);
        let label = format!("{:?}", cluster.labels[0]);
        let mut lines = self.entry(&label, style.clone(), &cluster.summary, &count);
        // A condition reads better on a line of its own than broken in the middle.
        if lines.len() > 1
            && let Some(sql) = &cluster.condition
        {
            let condition = format!("where {sql}");
            let words = cluster.summary.strip_suffix(&condition).unwrap_or_default().trim_end();
            lines = self.entry(&label, style, words, &count);
            let is_long = self.entry("", Style::new(), &condition, "").len() > 1;
            let terms = printable(&condition).replace(" and ", if is_long { "\n  and " } else { " and " });
            lines.extend(terms.lines().flat_map(|term| self.entry("", Style::new(), term, "")));
        }
        let examples = if is_unexplained && has_room_for_details { MAX_UNEXPLAINED_EXAMPLES } else { 1 };
        let mut details: Vec<String> = cluster.samples.iter().take(examples).map(example).collect();
        // The words for a program say little without its rule, and those for the other causes say what theirs does.
        let needs_rule = cluster.labels.iter().any(|label| [Label::Derived, Label::Reformat].contains(label));
        if (has_room_for_details || needs_rule)
            && let (Some(rule), Some(check)) = (&cluster.rule, cluster.check)
        {
            let is_shown = rule != "null" && (needs_rule || rule.len() <= MAX_PLAIN_RULE);
            details.push(format!("{} {}", if is_shown { rule } else { "this" }, check_words(check)));
        } else if has_room_for_details
            && let Some(extent) = &cluster.extent
            && extent.affected < extent.of
        {
            details.push(format!("{} of the {} there", grouped(extent.affected), counted(extent.of, "row")));
        }
        details.extend(super::notes::suggested(cluster));
        lines.extend(self.details(details));
        lines
    }

    /// Lays out a label, text that wraps in a column beside it, and a count at the right.
    pub(super) fn entry(&self, label: &str, style: Style, text: &str, count: &str) -> Vec<String> {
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
                " ".repeat(LABEL_WIDTH.saturating_sub(measure_text_width(label)).max(1)),
                " ".repeat(gap)
            )
        };
        wrap(&printable(text), room).into_iter().enumerate().map(line).collect()
    }

    fn distributions(&self, report: &Report) -> Vec<String> {
        let moved: Vec<&Distribution> =
            report.distributions.iter().filter(|column| !column.findings.is_empty()).collect();
        if moved.is_empty() {
            return Vec::new();
        }
        let mut lines = vec![self.paint(Style::new().bold(), "  What moved")];
        for column in moved.iter().take(MAX_CLUSTERS) {
            let name = printable(&shortened_at_word(&column.column.source, LABEL_WIDTH - 2));
            lines.extend(self.entry(&name, Style::new().cyan(), &column.findings.join("; "), ""));
            lines.extend(charts::histograms(column).iter().map(|line| self.indented(line)));
        }
        if moved.len() > MAX_CLUSTERS {
            let rest = listed(moved[MAX_CLUSTERS..].iter().map(|column| &column.column.source));
            lines.extend(self.entry("", Style::new(), &format!("and {rest}; --format json has them all"), ""));
        }
        lines
    }

    fn breakdowns(&self, report: &Report) -> Vec<String> {
        let section = |heading: &str, breakdown: &Option<Breakdown>, chart: fn(&Breakdown) -> Vec<String>| {
            let Some(breakdown) = breakdown else { return Vec::new() };
            let title = self.entry(heading, Style::new().bold(), &charts::title(breakdown), "");
            title.into_iter().chain(chart(breakdown).iter().map(|line| self.indented(line))).collect()
        };
        [
            section("Partitions", &report.partitions, charts::partitions),
            section("Over time", &report.over_time, charts::over_time),
        ]
        .concat()
    }

    fn indented(&self, line: &str) -> String {
        format!("{}{}", " ".repeat(LABEL_WIDTH + 2), printable(line))
    }

    pub(super) fn notes(&self, notes: &[(&str, String)]) -> Vec<String> {
        let style = |label: &str| if label == "Warning" { Style::new().yellow() } else { Style::new().bold() };
        let groups = notes.chunk_by(|a, b| a.0 == b.0 && a.0 != "Warning");
        let headed = groups.flat_map(|group| {
            group.iter().enumerate().map(|(index, (label, text))| (if index == 0 { *label } else { "" }, text))
        });
        headed.flat_map(|(label, text)| self.entry(label, style(label), text, "")).collect()
    }
}

/// Joins the sections that have lines, with a blank line between them.
pub(super) fn joined(sections: &[Vec<String>]) -> String {
    sections
        .iter()
        .filter(|lines| !lines.is_empty())
        .map(|lines| lines.join("\n") + "\n")
        .collect::<Vec<_>>()
        .join("\n")
}

fn count(cluster: &Cluster) -> String {
    format!("{}{}", if cluster.estimated { "~" } else { "" }, grouped(cluster.rows))
}

/// Breaks at spaces outside quotes where it can, so that a value's own spaces stay visible.
fn wrap(text: &str, width: usize) -> Vec<String> {
    let (mut open_quote, mut previous) = (None, ' ');
    let words = text.split(|character| {
        match (open_quote, character) {
            (Some(quote), _) if quote == character => open_quote = None,
            (None, '"' | '\'') if !previous.is_alphanumeric() => open_quote = Some(character),
            _ => {}
        }
        previous = character;
        character == ' ' && open_quote.is_none()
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
