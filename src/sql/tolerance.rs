//! Tolerances as SQL.
//!
//! [`Tolerance::covers`] defines what is within a tolerance. A join leaves out only the pairs that are within it beyond
//! doubt, and returns the rest for that function to judge. SQL that runs outside whydiff has to judge by itself, and
//! does so in decimals.

use minijinja::{Value, context};

use super::expressions::cell;
use super::statements::Statements;
use crate::dialect::apply;
use crate::util::side::Side;
use crate::value::{Domain, Family, Tolerance, number};

impl Statements<'_> {
    /// CASE branches that give 0 for numbers that are within tolerance by more than any rounding error of floats.
    /// Numbers close to the bound are fetched, and whydiff judges them in decimal.
    pub(super) fn tolerance_branches(&self, index: usize) -> Option<String> {
        let column = &self.plan.columns[index];
        let to_float = self.dialect(Side::Source).expressions.to_float.as_ref()?;
        let is_wide_number = |family| matches!(family, Family::Integer | Family::Decimal | Family::Float64);
        let are_native_numbers =
            column.sides.all(|side| is_wide_number(side.reading.family) && side.rule.native.is_some());
        if !self.plan.has_exact_keys() || !are_native_numbers {
            return None;
        }
        let cells = [cell("s", index), cell("t", index)];
        let [source, target] = cells.each_ref().map(|cell| apply(to_float, cell));
        let bound = match column.tolerance.as_ref()? {
            Tolerance::Absolute(amount) => number::print(amount),
            Tolerance::Relative(share) => format!("abs({source}) * {}", number::print(share)),
            Tolerance::Nanoseconds(_) => return None,
        };
        // Values that could overflow or underflow a float are flagged by the first branch, before any arithmetic.
        // Where decimals have at most 38 digits, a float holds any of them, but a decimal cannot hold these bounds.
        let has_narrow_decimals = self.dialect(Side::Source).capabilities.has_narrow_decimals;
        let extreme = cells.each_ref().map(|cell| {
            let cell = if has_narrow_decimals { apply(to_float, cell) } else { cell.clone() };
            format!("{cell} not between -1e30 and 1e30 or ({cell} <> 0 and {cell} between -1e-30 and 1e-30)")
        });
        let margin = format!("(abs({source}) + abs({target})) * 1e-14");
        Some(format!("when {} then 1 when abs({source} - {target}) + {margin} < {bound} then 0 ", extreme.join(" or ")))
    }
}

/// A tolerance in the form that the macros in `templates/diff.sql` take.
pub(super) fn table_tolerance(tolerance: &Tolerance, domain: Domain) -> Value {
    let (kind, amount) = match tolerance {
        Tolerance::Absolute(amount) => ("absolute", number::print(amount)),
        Tolerance::Relative(share) => ("relative", number::print(share)),
        Tolerance::Nanoseconds(span) => ("microseconds", (span / 1000).to_string()),
    };
    context! { kind, amount, is_time_of_day => domain == Domain::Time }
}
