//! Detecting row-level security and column masks. Either keeps a comparison from seeing what a table really holds.

use super::catalog::query_table;
use super::session::Session;
use crate::dialect::{TableName, fill};
use crate::plan::{Input, Plan};
use crate::sql::Statement;
use crate::util::error::{Error, Result};
use crate::util::phrase::listed;
use crate::util::side::Side;

/// Marks the input with what the engine hides from this user, as far as the engine can tell.
pub fn inspect(session: &mut Session, side: Side, table: Option<&TableName>, input: &mut Input) -> Result<()> {
    let (dialect, schema) = (session.dialect, &mut input.schema);
    if let Some(probe) = &dialect.catalog.row_security_probe {
        let probe = Statement::read(fill(probe, &[("relation", &input.relation)]));
        schema.has_row_security = session.attempt(|session| session.execute(&probe))?.is_none();
    }
    if let Some(table) = table {
        for query in &dialect.catalog.policies {
            // Many users may not read the catalog of policies.
            let rows = session.attempt(|session| query_table(session, query, table))?;
            for row in rows.into_iter().flatten() {
                if row[0] == "mask" { schema.masked.push(row[1].clone()) } else { schema.has_row_security = true }
            }
        }
    }
    if !dialect.catalog.masked_columns.is_empty() {
        let query = dialect.literal(&format!("select * from {}", input.relation));
        let query = Statement::metadata(fill(&dialect.catalog.masked_columns, &[("query", &query)]));
        let rows = session.attempt(|session| session.table(&query))?;
        schema.surely_masked = rows.into_iter().flatten().flatten().flatten().collect();
        schema.masked.retain(|name| !schema.surely_masked.contains(name));
    }
    if schema.has_row_security {
        input.notes.push(format!(
            "row-level security applies to the {side}, and rows that its policy hides from this user were not compared"
        ));
    }
    if !schema.masked.is_empty() {
        input.notes.push(format!(
            "the {side} has a mask on {}, and differences that it hides from this user cannot be seen",
            listed(&schema.masked)
        ));
    }
    Ok(())
}

/// Refuses to compare a column of which the engine is certain to show only a mask, since all its values look alike.
pub fn require_unmasked(plan: &Plan) -> Result<()> {
    for side in Side::BOTH {
        let compared = plan.columns.iter().map(|column| &column.sides[side].name);
        let masked: Vec<&String> =
            compared.filter(|name| plan.inputs[side].schema.surely_masked.contains(name)).collect();
        if !masked.is_empty() {
            return Err(Error::new(format!(
                "the {side} masks {} for this user, so different values would look equal",
                listed(masked)
            ))
            .hint("grant UNMASK, or leave it out with --exclude"));
        }
    }
    Ok(())
}
