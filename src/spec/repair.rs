//! What `whydiff repair` is asked to do, beyond the comparison that it starts with.

use super::{Algorithm, Origin, Relation, Spec};
use crate::dialect::Dialect;
use crate::util::error::{Error, Result};

#[derive(Clone, Debug, Default, serde::Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct RepairRequest {
    /// The ids and labels of the causes to repair. If there are none, every cause is repaired.
    pub causes: Vec<String>,
    /// Rows that only the target has may be deleted.
    #[serde(rename = "delete")]
    pub deletes: bool,
    /// Every row gets a statement of its own, even where one statement could repair thousands.
    #[serde(rename = "row_by_row")]
    pub is_row_by_row: bool,
}

impl Spec {
    /// The target's table, or the reason why this comparison cannot lead to a repair.
    pub fn table_to_repair(&self) -> Result<&str> {
        let refuse = |fault: &str, hint: &str| Err(Error::new(fault).hint(hint));
        match &self.sides.target.origin {
            _ if self.privacy.no_values => {
                refuse("a repair's scripts hold values, which --no-values forbids", "leave it out")
            }
            _ if self.scope.sampling.is_some() => {
                refuse("a sample would leave most differing rows unrepaired", "leave --sample out")
            }
            _ if self.strategy.algorithm == Algorithm::Profile => {
                refuse("a repair needs rows, and a profile compares none", "use --algorithm cascade")
            }
            _ if self.sides.target.at.is_some() => {
                refuse("the target's past cannot be repaired", "leave --target-at out")
            }
            Origin::Database { relation: Relation::Table(table), .. } => Ok(table),
            origin if origin.is_embedded() => refuse(
                &format!("the target is a {}, and only a table can be repaired", origin.noun()),
                "the second side is the one that is changed",
            ),
            _ => refuse(
                "the target is a query, and only a table can be repaired",
                "name the table, and choose its rows with --target-where",
            ),
        }
    }

    /// Fails unless whydiff may itself write to the target.
    pub fn require_applicable(&self) -> Result<()> {
        let Some(connection) = self.sides.target.origin.connection() else { return Ok(()) };
        let dialect = Dialect::chosen(&connection.dialect())?;
        if dialect.repair()?.can_apply {
            return Ok(());
        }
        Err(Error::new(format!(
            "--apply cannot write to {}, since it could not check each batch before committing it",
            dialect.engine()
        ))
        .hint("write the script with -o, and run it in that engine's own client"))
    }
}
