//! A plan as a commented script, for a person to review.

use super::bisection::{Buckets, Listing, Locator, Part};
use super::statement::Statement;
use super::statements::Statements;
use crate::dialect::Dialect;
use crate::plan::layout::Layout;
use crate::util::error::Result;
use crate::util::phrase::{listed, printable};
use crate::util::side::{Both, Side};
use crate::value::Family;

const WIDTH: usize = 110;

/// Wraps text as a SQL comment. It is made printable first, so that a line break in a name cannot end the comment.
pub fn comment(text: &str) -> String {
    let mut lines: Vec<String> = Vec::new();
    for word in printable(text).split(' ') {
        match lines.last_mut() {
            Some(line) if line.len() + word.len() < WIDTH => line.extend([" ", word]),
            _ => lines.push(format!("-- {word}")),
        }
    }
    lines.join("\n") + "\n"
}

impl Statements<'_> {
    pub fn heading(&self, algorithm: &str, names: Both<&str>, warnings: &[String]) -> String {
        let plan = self.plan;
        let side = |side: Side| format!("{side} {} ({})", names[side], self.dialect(side).engine());
        let mut text = comment(&format!("whydiff {algorithm}: {}, {}", side(Side::Source), side(Side::Target)));
        text += &comment(&match plan.keys() {
            [] => "No key: rows are compared whole, as multisets.".to_string(),
            keys => format!("Key: {}", listed(keys.iter().map(|column| column.name()))),
        });
        let unpaired = Side::BOTH.map(|side| (&plan.unpaired[side], format!("Not compared, being only in the {side}")));
        for (columns, words) in unpaired.into_iter().chain([(&plan.excluded, "Left out".to_string())]) {
            if !columns.is_empty() {
                text += &comment(&format!("{words}: {}", listed(columns)));
            }
        }
        for warning in plan.assumptions.iter().chain(warnings) {
            text += &comment(&format!("Warning: {warning}"));
        }
        text
    }

    /// The script of joindiff. It is one statement, which runs without whydiff.
    pub fn join_script(&self) -> Result<String> {
        let (plan, dialect) = (self.plan, self.dialect(Side::Source));
        let is_inexact = |index: &usize| {
            let has_inexact_rule =
                plan.expectations.iter().any(|rule| rule.column == *index && !rule.pair.has_exact_equality());
            !plan.is_exact_in_pure_sql(*index) || has_inexact_rule
        };
        let inexact: Vec<&str> =
            (0..plan.columns.len()).filter(is_inexact).map(|index| plan.columns[index].name()).collect();
        let mut text = String::new();
        if !inexact.is_empty() {
            text += &comment(&format!(
                "Warning: SQL alone may flag equal values that are spelled differently in {}. It misses no difference.",
                listed(inexact)
            ));
        }
        if self.needs_utc(dialect) {
            text += &comment("Warning: run this with the session's time zone set to UTC, as whydiff does.");
        }
        let layout = Layout::new(plan, dialect.capabilities.max_name_bytes);
        text += &comment("The result has a row for each row that differs, as `--materialize` writes it.");
        let query = self.diff_table(&layout, plan.is_unique.all(|is_unique| *is_unique), &[])?;
        Ok(format!("{text}\n{}{};\n", query.whole(), dialect.syntax.settings))
    }

    fn needs_utc(&self, dialect: &Dialect) -> bool {
        let is_zoned =
            self.plan.columns.iter().any(|column| column.sides.any(|side| side.rule.family == Family::Instant));
        let has_filters = self.plan.inputs.any(|input| !input.filters.is_empty());
        is_zoned && (has_filters || dialect.name == dialect.engine())
    }

    /// The script of hashdiff, with each step for each side. Numbers that depend on earlier results are examples.
    pub fn bisection_script(&self) -> Result<String> {
        let some = Buckets { modulus: 4096, members: &[7, 1999] };
        let mut text =
            comment("Each step runs on both sides at once, and each side in one read-only snapshot if it has them.");
        text += &comment("Bucket numbers and keys depend on earlier results, so those here are examples.");
        text += &self.step("1. Count the rows, and any keys that repeat or are NULL.", |side| {
            if self.plan.is_unique[side] || self.plan.keys().is_empty() {
                self.count(side)
            } else {
                self.key_counts(side)
            }
        })?;
        text += &self.step("2. List the digests of a sample of keys, to estimate how many rows differ.", |side| {
            self.list(side, Buckets { modulus: 500, members: &[0] }, Listing::EachRow)
        })?;
        text += &self.step("3. Sum the rows' digests in buckets of key hashes.", |side| {
            self.first_buckets(side, some.modulus, Part::WHOLE)
        })?;
        text += &self.step("4. List the digests in the buckets whose sums differ.", |side| {
            self.list(side, some, Listing::EachRow)
        })?;
        Ok(text + &self.step("5. Fetch the rows whose digests do not pair off.", |side| self.example_fetch(side))?)
    }

    pub fn reading_script(&self) -> Result<String> {
        self.step("Read every row, to be sorted and compared by whydiff.", |side| self.read_all(side))
    }

    pub(super) fn step(&self, title: &str, statement: impl Fn(Side) -> Result<Statement>) -> Result<String> {
        let mut text = format!("\n{}", comment(title));
        for side in Side::BOTH {
            let dialect = self.dialect(side);
            text += &format!(
                "\n-- On the {side} ({}):\n{}{};\n",
                dialect.engine(),
                statement(side)?,
                dialect.syntax.settings
            );
        }
        Ok(text)
    }

    fn example_fetch(&self, side: Side) -> Result<Statement> {
        let example = |family: Family| match family {
            Family::Date | Family::Timestamp | Family::Instant => "2031-01-01 00:00:00",
            Family::Uuid => "00000000-0000-0000-0000-000000000042",
            _ => "42",
        };
        let key: Vec<Option<String>> = match self.locator(side) {
            Locator::Key => {
                self.plan.keys().iter().map(|key| Some(example(key.sides[side].rule.family).into())).collect()
            }
            Locator::KeyHash => vec![Some("42".to_string())],
        };
        self.fetch(side, &[&key], &[42])
    }
}
