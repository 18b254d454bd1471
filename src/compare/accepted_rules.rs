//! Putting the rules of `--accept` into a plan, and deciding which of them go into the digest.

use std::collections::HashMap;
use std::sync::Arc;

use super::bisection::PROBE_ROWS;
use super::key_counts;
use super::key_counts::KeyCounts;
use crate::db::Sessions;
use crate::db::inspect::expression_column;
use crate::plan::{Input, Plan};
use crate::rows::Record;
use crate::schema::Column;
use crate::spec::Accepted;
use crate::sql::Statements;
use crate::util::error::{Error, Kind, Result};
use crate::util::names::find_name;
use crate::util::phrase::suggestion;
use crate::util::side::{Both, Side};
use crate::value::{Cells, Hash};

/// Adds the rules and waivers of `--accept` to the plan, asking each side's engine for the type of their SQL.
pub fn add_rules(sessions: &mut Sessions, plan: &mut Plan, warnings: &mut Vec<String>) -> Result<()> {
    add_rules_with(plan, warnings, |plan, side, _, sql| {
        expression_column(sessions.of(side), &plan.inputs[side], "a rule", sql)
    })
}

/// Does the work of [`add_rules`] without a connection. `describe` returns the column that some SQL yields on a side.
/// It is also given the index of the plan's column that the rule is for, if there is one.
pub fn add_rules_with(
    plan: &mut Plan,
    warnings: &mut Vec<String>,
    mut describe: impl FnMut(&Plan, Side, Option<usize>, &str) -> Result<Column>,
) -> Result<()> {
    let mut waivers: Both<Vec<String>> = Both::default();
    let mut add = |plan: &mut Plan, entry: &Accepted| {
        let side = entry.rows.map_or(Side::Source, |rows| rows.side());
        let dialect = plan.inputs[side].dialect;
        let condition = entry.condition.as_deref().map(|sql| dialect.checked_expression(sql)).transpose()?;
        let rule = dialect.checked_expression(entry.rule.as_deref().unwrap_or("1"))?;
        let column = entry.column.as_ref().map(|name| ruled_column(plan, name)).transpose()?;
        let condition =
            if column.is_some() { on_readable_cells(&plan.inputs.source, &rule, condition) } else { condition };
        let value = describe(plan, side, column, &guarded(&rule, condition.as_deref()))?;
        match column {
            Some(column) if entry.must_hold => plan.require(column, &value, condition.as_deref()),
            Some(column) => plan.expect(column, &value, condition.as_deref()),
            None => {
                waivers[side].extend(condition);
                Ok(())
            }
        }
    };
    let entries: Vec<Accepted> = plan.entries_in_force().into_iter().cloned().collect();
    for entry in entries.iter().filter(|entry| entry.change.is_none()) {
        add(plan, entry).map_err(|error| {
            let kind = if error.kind == Kind::Final { Kind::UnfitRule } else { error.kind };
            error.within(format!("--accept, entry {}", entry.number)).of_kind(kind)
        })?;
    }
    for side in Side::BOTH {
        plan.waive(side, &waivers[side]);
    }
    let equality = &plan.options.equality;
    if equality.accepted.is_empty() && !equality.rules.entries.is_empty() && !equality.is_one_of_many {
        warnings.push("no entry of the --accept file is about this table".to_string());
    }
    Ok(())
}

/// Narrows a rule's condition to the rows in which the cells that it reads are of their column's type. SQL sees any
/// other cell of a file as NULL, so the rule would accept the loss of its value.
fn on_readable_cells(input: &Input, rule: &str, condition: Option<String>) -> Option<String> {
    let guard = |column: &Column| format!("({} is null or {} is not null)", column.expression, column.reference);
    let guards: Vec<String> = input.schema.unreadable_in(rule).map(guard).collect();
    if guards.is_empty() {
        return condition;
    }
    Some(guards.into_iter().chain(condition.map(|sql| format!("({sql})"))).collect::<Vec<_>>().join(" and "))
}

/// SQL that evaluates `rule` only where `condition` holds, since on other rows the rule could fail.
pub fn guarded(rule: &str, condition: Option<&str>) -> String {
    condition.map_or(rule.to_string(), |condition| format!("case when ({condition}) then ({rule}) end"))
}

fn ruled_column(plan: &Plan, name: &str) -> Result<usize> {
    let names: Vec<&str> = plan.columns.iter().map(|column| column.name()).collect();
    let position = find_name(name, &names)?;
    if plan.keys().is_empty() {
        return Err(
            Error::new("a rule needs a key, to know which rows to hold against each other").hint("name one with --key")
        );
    }
    match position {
        Some(index) if plan.value_indexes().contains(&index) => Ok(index),
        Some(_) => Err(Error::new(format!("`{name}` is part of the key"))
            .hint(format!("to match rows on a changed key, pass the rule as --source-expr {name}=SQL"))),
        None => {
            Err(Error::new(format!("`{name}` is not among the compared columns"))
                .hint(suggestion(name, &names, "columns")))
        }
    }
}

/// Puts a rule into the source's digest if, in a sample of both sides, the target follows the rule at least as often as
/// it keeps the source's value. The choice affects only speed: the rows for which it is wrong come back, and are judged
/// in this process.
pub fn push_down(
    sessions: &mut Sessions,
    plan: &mut Plan,
    hash: Option<Hash>,
    known: &mut Option<Both<KeyCounts>>,
) -> Result<()> {
    if plan.expectations.is_empty() {
        return Ok(());
    }
    let sql = Statements::new(plan, hash);
    let key_counts = key_counts::take_once(sessions, sql, known)?;
    // Among duplicates, equal rows must pair off before any rule is tried.
    if key_counts.any(|counts| counts.repeated_keys > 0) {
        return Ok(());
    }
    let rate = key_counts.source.rows.div_ceil(PROBE_ROWS / 4).max(1);
    let rows: Both<HashMap<u128, Arc<Cells>>> = sessions.each(|side, session| {
        let mut rows = HashMap::new();
        session.query(&sql.aligned_sample(side, rate)?, |row| {
            let record = Record::read(sql.plan, side, row, 0)?;
            rows.insert(record.key, record.cells);
            Ok(())
        })?;
        Ok(rows)
    })?;
    let pairs: Vec<(&Cells, &Cells)> =
        rows.source.iter().filter_map(|(key, source)| Some((&**source, &**rows.target.get(key)?))).collect();
    for index in 0..plan.expectations.len() {
        let rule = &plan.expectations[index];
        if rule.must_hold {
            continue;
        }
        let vote = |(source, target): &(&Cells, &Cells)| {
            let is_unchanged =
                plan.columns[rule.column].accepts(Both::new(source.get(rule.column), target.get(rule.column)));
            i64::from(rule.gives(source, target)) - i64::from(rule.applies(source) && is_unchanged)
        };
        if pairs.iter().map(vote).sum::<i64>() >= 0 {
            plan.push_down(index);
        }
    }
    Ok(())
}
