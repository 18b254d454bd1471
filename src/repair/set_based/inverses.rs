//! A statement that applies the inverse of a cause's rule, to the rows under the cause's condition.

use super::{Candidate, Scope, filtered, update_values};
use crate::expr::{Expr, RowFilter, Rule, Step, Test, TextStep, ZoneConversion};
use crate::repair::Found;
use crate::repair::causes::Causes;
use crate::repair::sql::update_statement;
use crate::repair::table::Table;
use crate::sql::{ExprWriter, Literals};
use crate::util::side::Side;
use crate::value::number;

pub(super) fn candidate<'a>(
    table: &'a Table,
    found: Found,
    causes: &Causes,
    column: usize,
    cause: usize,
) -> Option<Candidate<'a>> {
    let (plan, index) = (found.job.plan, table.columns[column].compared?);
    let is_own = |cluster: &&crate::explain::Cluster| {
        cluster.slot.column() == Some(index) && causes.of(cluster.slot) == Some(cause)
    };
    let cluster = found.explanation.clusters.iter().find(is_own)?;
    let (steps, start) = cluster.rule.as_ref()?.value.steps();
    if *start != plan.expr(index) {
        return None;
    }
    let inverses: Vec<Vec<Step>> = steps.into_iter().rev().map(inverse).collect::<Option<_>>()?;
    let rule = Rule { column: index, value: inverses.concat().into_iter().fold(start.clone(), Expr::then) };

    // The condition is about the source's row, whose cell in this column is what the inverse gives.
    let reads: Vec<usize> =
        cluster.condition.columns().map(|operand| *table.compared.get(operand)?).collect::<Option<_>>()?;
    let on_target = |test: &Test| Test {
        operand: test.operand.rewritten(&|part| (part == start).then(|| rule.value.clone())),
        term: test.term.clone(),
    };
    let filter = RowFilter { condition: cluster.condition.with_tests(on_target), changed_by: Some(rule.clone()) };

    let writer = ExprWriter { plan, side: Side::Target, literals: Literals::Shown };
    let value = table.columns[column].cast(&writer.rule(&rule)?);
    Some(Candidate {
        scope: Scope::Cause { column, cause },
        relation: table.sql.clone(),
        condition: filtered(&plan.inputs.target.filters, &writer.readable_filter(&filter)?),
        values: update_values(table, column, &value),
        reads,
        statement: Box::new(move |condition| update_statement(table, vec![(column, value.clone())], condition)),
    })
}

/// The steps that may undo a step. Whether they do so for the rows in question is checked afterwards.
fn inverse(step: &Step) -> Option<Vec<Step>> {
    Some(vec![match step.clone() {
        Step::Shift(nanos) => Step::Shift(-nanos),
        Step::AddMonths(months) => Step::AddMonths(-months),
        Step::Zone(zone) => Step::Zone(ZoneConversion { is_to_local: !zone.is_to_local, ..zone }),
        Step::SwapDayMonth => Step::SwapDayMonth,
        Step::Add(amount, arithmetic) => Step::Add(number::print(&-number::decimal(&amount)?), arithmetic),
        Step::Multiply(factor, arithmetic) => Step::Divide(factor, arithmetic),
        Step::Divide(factor, arithmetic) => Step::Multiply(factor, arithmetic),
        Step::Fill(value) => Step::NullIf(value),
        Step::NullIf(value) => Step::Fill(value),
        Step::Remap(pairs) => Step::Remap(pairs.into_iter().map(|(from, to)| (to, from)).collect()),
        Step::Upper => Step::Lower,
        Step::Lower => Step::Upper,
        Step::Prefix(text) => Step::DropPrefix(text),
        Step::Suffix(text) => Step::DropSuffix(text),
        Step::DropPrefix(text) => Step::Prefix(text),
        Step::DropSuffix(text) => Step::Suffix(text),
        Step::PadLeft(_, '0') => Step::Text(TextStep::TrimLeadingZeros),
        Step::Replace(from, to) if !to.is_empty() => Step::Replace(to, from),
        // A rounding that follows a change of unit often changes nothing.
        Step::Round(..) => return Some(Vec::new()),
        _ => return None,
    }])
}
