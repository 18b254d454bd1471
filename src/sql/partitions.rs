//! The statements that cut a side into partitions, periods and units.

use minijinja::context;

use super::expr::{ExprWriter, Literals};
use super::statement::Statement;
use super::statements::Statements;
use super::templates::render;
use crate::dialect::{apply, fill};
use crate::spec::Grain;
use crate::util::error::Result;
use crate::util::side::Side;

impl Statements<'_> {
    /// SQL for the partition that a row is in: the start of its date, the number of its bucket, or its value. The plan
    /// must have only the column to partition by.
    pub fn partition_label(&self, side: Side, grain: &Grain, date_length: usize) -> String {
        let (text, column) = (self.own_canonical(side, 0), &self.plan.columns[0]);
        let slice = match grain {
            // The margin keeps 0.3 / 0.1 from falling just short of 3.
            Grain::Size(size) => {
                format!("floor({} / {size} + 1e-9)", apply(&self.dialect(side).expressions.text_to_float, &text))
            }
            _ if column.domain().is_calendar() => self.dialect(side).start(&text, date_length),
            _ => text,
        };
        format!("case when ({}) is not null then {slice} end", column.sides[side].expression)
    }

    /// Returns each value of what the plan carries at `index`, and its number of rows.
    pub fn count_partitions(&self, side: Side, index: usize, limit: usize) -> Result<Statement> {
        let (input, slice) = (&self.plan.inputs[side], &self.plan.carried[index][side]);
        let columns = [format!("{slice} as slice")];
        let slices = render(
            "direct",
            context! { columns, relation => input.relation.clone(), filters => input.filters.clone() },
        )?;
        // Grouping by bytes keeps apart the values that a collation would merge.
        let dialect = self.dialect(side);
        let exact = apply(&dialect.expressions.as_bytes, &dialect.joined(&[apply(&dialect.syntax.to_text, "slice")]));
        let counts = format!(
            "select min(slice) as f0, {} as f1\nfrom (\n{slices}\n) r\ngroup by case when slice is null then 0 else 1 end, {exact}",
            dialect.count("*")
        );
        Ok(Statement::read(dialect.limited(&counts, limit as u64)))
    }

    /// A filter for the rows whose first carried value is among `values`. If `is_inside` is false, it selects all the
    /// other rows instead, including those where the value is NULL.
    pub fn among_partitions(&self, side: Side, values: &[String], is_inside: bool) -> String {
        let dialect = self.dialect(side);
        let exact = |text: &str| apply(&dialect.expressions.as_bytes, text);
        let literals: Vec<String> = values.iter().map(|value| exact(&dialect.literal(value))).collect();
        let among = |list: &[String]| format!("{} in ({})", exact(&self.plan.carried[0][side]), list.join(", "));
        let lists: Vec<String> = literals.chunks(dialect.capabilities.max_list_items).map(among).collect();
        format!("case when {} then 1 else 0 end = {}", lists.join(" or "), u8::from(is_inside))
    }

    /// Returns the value at `offset` among the sorted values of the rows that pass `filter`. The plan must have only
    /// one column. It is `None` if SQL cannot refer to that column.
    pub fn value_at(&self, side: Side, filter: &str, offset: u64) -> Option<Result<Statement>> {
        let (own, input) = (&self.plan.columns[0].sides[side], &self.plan.inputs[side]);
        let name = &own.reference.as_ref()?.sql;
        let filters = [&input.filters[..], &[filter.to_string()]].concat();
        let values = render(
            "direct",
            context! { columns => [format!("{name} as v")], relation => input.relation.clone(), filters },
        );
        Some(values.map(|values| {
            let row_at = fill(&input.dialect.syntax.row_at, &[("n", &offset.to_string())]);
            Statement::read(format!("select {} from (\n{values}\n{row_at}\n) r", apply(&own.rule.read, "v")))
        }))
    }

    pub fn writer(&self, side: Side) -> ExprWriter<'_> {
        ExprWriter { plan: self.plan, side, literals: Literals::Shown }
    }
}
