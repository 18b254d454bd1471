//! What moved between two distributions, in words.

use super::distribution::{Bar, Distribution, Frequency, Statistics, rounded};
use crate::util::phrase::{counted, grouped, shortened};
use crate::util::side::{Both, Side};
use crate::value::period;

/// A share of the rows must move by this much to be reported.
const NOTABLE_SHARE: f64 = 0.02;
const MAX_OF_A_KIND: usize = 3;

impl Distribution {
    /// Fills in the findings. `categories` has every value of both sides if they are few, and is otherwise empty.
    pub fn describe(&mut self, categories: &[Frequency]) {
        let mut findings = [self.periods_lost(), self.categories(categories), self.nulls(), self.numbers()].concat();
        if categories.is_empty() && findings.is_empty() {
            findings.extend(self.distinct());
        }
        if findings.is_empty() {
            findings.extend(self.shares(&self.histogram).or_else(|| self.shares(&self.periods)));
        }
        if findings.is_empty() && self.differs && self.source.rows == self.target.rows {
            findings.push("some values changed, too little to move any statistic".to_string());
        }
        self.findings = findings;
    }

    fn share(&self, side: Side, rows: u64) -> f64 {
        rows as f64 / self.statistics()[side].rows.max(1) as f64
    }

    fn share_words(&self, rows: Both<u64>) -> String {
        let percent = |side: Side| rounded(100.0 * self.share(side, rows[side]), 2);
        format!("from {}% of rows to {}%", percent(Side::Source), percent(Side::Target))
    }

    fn share_moved(&self, rows: Both<u64>) -> f64 {
        (self.share(Side::Source, rows.source) - self.share(Side::Target, rows.target)).abs()
    }

    fn nulls(&self) -> Vec<String> {
        let nulls = self.statistics().map(|side| side.nulls);
        let is_notable = self.source.rows == self.target.rows
            || nulls.any(|nulls| *nulls == 0)
            || self.share_moved(nulls) >= NOTABLE_SHARE;
        if nulls.source != nulls.target && is_notable {
            vec![format!("NULLs went from {} to {}", grouped(nulls.source), grouped(nulls.target))]
        } else {
            Vec::new()
        }
    }

    pub fn distinct(&self) -> Option<String> {
        let Both { source, target } = self.statistics();
        let is_estimate = source.distinct_estimated || target.distinct_estimated;
        // A side with fewer rows can be expected to have fewer distinct values, so that much change is not reported.
        let allowed =
            source.rows.abs_diff(target.rows) + if is_estimate { source.distinct.max(target.distinct) / 10 } else { 0 };
        let words = |side: &Statistics| {
            if is_estimate { format!("about {}", rounded(side.distinct as f64, 2)) } else { grouped(side.distinct) }
        };
        (source.distinct.abs_diff(target.distinct) > allowed)
            .then(|| format!("distinct values went from {} to {}", words(source), words(target)))
    }

    fn numbers(&self) -> Vec<String> {
        if !self.periods.is_empty() {
            return Vec::new();
        }
        let pair = |of: fn(&Statistics) -> &Option<String>| -> Option<Both<f64>> {
            Some(Both::new(of(&self.source).as_ref()?.parse().ok()?, of(&self.target).as_ref()?.parse().ok()?))
        };
        let spread = pair(|side| &side.deviation).map_or(0.0, |deviation| deviation.source.min(deviation.target));
        let moved = |values: Option<Both<f64>>, subject: &str, [up, down]: [&str; 2], least: f64| {
            let Both { source, target } = values.filter(|values| (values.source - values.target).abs() > least)?;
            let digits = (3..=12).find(|&digits| rounded(source, digits) != rounded(target, digits))?;
            Some(format!(
                "the {subject} {} from {} to {}",
                if target > source { up } else { down },
                rounded(source, digits),
                rounded(target, digits)
            ))
        };
        let findings = [
            moved(pair(|side| &side.max), "maximum", ["rose", "fell"], 0.05 * spread),
            moved(pair(|side| &side.min), "minimum", ["rose", "fell"], 0.05 * spread),
            moved(pair(|side| &side.mean), "mean", ["rose", "fell"], 0.05 * spread),
            moved(pair(|side| &side.deviation), "spread", ["widened", "narrowed"], 0.1 * spread),
            moved(pair(|side| &side.skew), "skew", ["rose", "fell"], 0.5),
        ];
        findings.into_iter().flatten().take(MAX_OF_A_KIND).collect()
    }

    fn categories(&self, categories: &[Frequency]) -> Vec<String> {
        let rows = |category: &Frequency| category.rows.map(|rows| rows.unwrap_or(0));
        let words = |category: &Frequency| {
            let name = category.value.as_ref().map_or(format!("the category of rank {}", category.rank), |value| {
                format!("the category '{}'", shortened(value, 40))
            });
            match rows(category) {
                Both { source: 0, target } => Some((0, format!("{name} appeared, in {}", counted(target, "row")))),
                Both { source, target: 0 } => Some((0, format!("{name} vanished, with {}", counted(source, "row")))),
                rows => (self.share_moved(rows) >= NOTABLE_SHARE)
                    .then(|| (1, format!("{name} went {}", self.share_words(rows)))),
            }
        };
        let mut findings: Vec<(u8, String)> = categories.iter().filter_map(words).collect();
        findings.sort_by_key(|(urgency, _)| *urgency);
        findings.into_iter().take(MAX_OF_A_KIND).map(|(_, words)| words).collect()
    }

    /// Describes each run of months in which only one side has rows.
    fn periods_lost(&self) -> Vec<String> {
        let lacking = |bar: &Bar| Side::BOTH.into_iter().find(|&side| bar.rows[side] == 0);
        let words = |run: &[Bar]| {
            let (side, span) = (lacking(&run[0])?, period::span(&run[0].label, &run[run.len() - 1].label));
            let rows = counted(run.iter().map(|bar| bar.rows[side.other()]).sum(), "row");
            Some(if side == Side::Target {
                format!("{span} is missing, with {rows}")
            } else {
                format!("{span} is new, with {rows}")
            })
        };
        self.periods.chunk_by(|a, b| lacking(a) == lacking(b)).filter_map(words).take(MAX_OF_A_KIND).collect()
    }

    /// Describes the bar whose share of the rows moved most, if it moved enough to be reported.
    fn shares(&self, bars: &[Bar]) -> Option<String> {
        let most = bars.iter().max_by(|a, b| self.share_moved(a.rows).total_cmp(&self.share_moved(b.rows)))?;
        (self.share_moved(most.rows) >= NOTABLE_SHARE)
            .then(|| format!("{} went {}", most.label, self.share_words(most.rows)))
    }
}
