//! Sequences of the target that are behind their table's keys, so that the first insert after a cutover would fail.

use super::catalog::catalog;
use super::session::Session;
use crate::error::Result;
use crate::plan::Plan;
use crate::report::Report;
use crate::schema::Change;
use crate::spec::{FailOn, Spec};
use crate::value::number;

pub fn check(session: &mut Session, spec: &Spec, plan: &Plan, report: &mut Report) -> Result<()> {
    let (input, query) = (&plan.inputs.target, &session.dialect.catalog.sequences);
    let Some(table) = input.schema.table.as_ref().filter(|_| input.schema.has_constraints && !query.is_empty()) else {
        return Ok(());
    };
    let is_key = |column: &String| {
        input
            .schema
            .keys
            .iter()
            .flatten()
            .chain(plan.keys().iter().map(|key| &key.sides.target.name))
            .any(|key| key == column)
    };
    let rows = session.attempt(|session| catalog(session, query, Some(&table.schema), Some(&table.name)))?;
    for row in rows.into_iter().flatten().filter(|row| is_key(&row[0])) {
        let (column, sequence) = (&row[0], &row[1]);
        let next = match (row[2].as_str(), row[3].as_str()) {
            ("", "") => None,
            ("", statement) => session.attempt(|session| session.value(statement))?.flatten(),
            (next, _) => Some(next.to_string()),
        };
        let Some(next) = next else {
            // Few users who only read may read sequences, so this is said only to one who asked for the check.
            if spec.fail_on.contains(&FailOn::LostConstraints) {
                report
                    .warnings
                    .push(format!("the sequence {sequence} was not checked, since this user cannot read it"));
            }
            continue;
        };
        let statement = format!("select max({}) from {}", input.dialect.identifier(column), input.relation);
        let Some(greatest) = session.attempt(|session| session.value(&statement))?.flatten() else { continue };
        if number::decimal(&next).zip(number::decimal(&greatest)).is_some_and(|(next, greatest)| next <= greatest) {
            let figures = (!spec.hides_values()).then_some((next.as_str(), greatest.as_str()));
            report.add_change(Change::of_sequence(column, sequence, figures), spec);
        }
    }
    Ok(())
}
