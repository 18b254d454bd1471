//! The statements that take samples: of keys for `--sample`, and of a side's rows for mapping.

use super::statement::Statement;
use super::statements::Statements;
use crate::util::error::Result;
use crate::util::side::Side;
use crate::value::Domain;

/// How many characters of a text are sampled. This many are enough to tell it from another.
const SAMPLED_CHARACTERS: usize = 200;

impl Statements<'_> {
    /// A filter for the rows whose key's digest is below `bound`. This depends on the digest's high bits, whereas
    /// buckets depend on the low bits.
    pub fn sample_filter(&self, side: Side, bound: u64) -> String {
        // A row that the engine cannot hash is kept, so that it is not silently lost.
        format!("coalesce({}, 0) < {bound}", self.key_digest(side))
    }

    /// The cheapest filter that leaves one row in `rate`, under the same keys on both sides.
    pub fn one_in(&self, side: Side, rate: u64) -> String {
        if !self.plan.has_integer_keys() {
            return self.sample_filter(side, (1 << 60) / rate);
        }
        let hash =
            self.integer_key_hash(side, |index| format!("({})", self.plan.columns[index].sides[side].expression));
        format!("{} = 0", self.dialect(side).modulo(&hash, rate))
    }

    /// Returns every column's cell, or its digest if a `salt` is given, and then a flag for each group that says
    /// whether it chose the row. The plan must come from `Plan::against_itself`.
    ///
    /// A group of columns chooses one row in `rate` by its values, so that a side with the same values chooses the same
    /// rows.
    pub fn key_sample(&self, groups: &[Vec<usize>], rate: u64, salt: Option<&str>, limit: u64) -> Result<Statement> {
        let (side, dialect) = (Side::Source, self.dialect(Side::Source));
        let reads = self.reads(side, "r");
        let cell = |(index, read): (usize, String)| match salt {
            Some(salt) => format!(
                "case when r.c{index} is not null then {} end",
                self.salted(side, &self.canonical(side, "r", index), salt)
            ),
            None if self.plan.columns[index].domain() == Domain::Text => dialect.start(&read, SAMPLED_CHARACTERS),
            // The sample is read as text, so bytes must come as their hex.
            None if self.plan.columns[index].domain() == Domain::Binary
                || self.plan.columns[index].sides[side].rule.reads_bytes =>
            {
                dialect.start(&self.canonical(side, "r", index), SAMPLED_CHARACTERS)
            }
            None => read,
        };
        let chooses = |group: &Vec<usize>| {
            let parts: Vec<String> = group.iter().map(|&index| self.canonical(side, "r", index)).collect();
            let is_present: String = group.iter().map(|index| format!("r.c{index} is not null and ")).collect();
            format!("{is_present}{} = 0", dialect.modulo(&self.digest_of(side, &dialect.joined(&parts)), rate))
        };
        let choices: Vec<String> = groups.iter().map(chooses).collect();
        let flags = choices.iter().map(|choice| format!("case when {choice} then 1 else 0 end"));
        let columns = reads.into_iter().enumerate().map(cell).chain(flags).collect();
        let condition = (!groups.is_empty()).then(|| choices.join(" or "));
        Ok(Statement::read(dialect.limited(&self.select(side, columns, condition)?.text, limit)))
    }
}
