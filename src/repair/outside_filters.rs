//! Rows that the comparison's filters left out may have the keys of rows that are repaired, and must not be touched.

use super::change::{Change, Changes, Kind};
use super::sql::{MAX_ROWS, among};
use super::stage::batches;
use super::table::Table;
use crate::db::Session;
use crate::plan::Plan;
use crate::sql::Statement;
use crate::util::error::{Error, Result};

/// Most statements repeat the filters. An insert and its undo cannot, and nor can the undo of an update that may take
/// its row out of them. So this fails if a row outside the filters has the key of such a change.
pub fn require_keys_inside(session: &mut Session, table: &Table, plan: &Plan, writes: &Changes) -> Result<()> {
    let filters: Vec<String> = plan.inputs.target.filters.iter().map(|filter| format!("({filter})")).collect();
    if filters.is_empty() {
        return Ok(());
    }
    let is_unfiltered = |change: &&Change| change.kind() == Kind::Insert || table.may_leave_filters(&change.after);
    let (count, inside) = (table.dialect.count("*"), filters.join(" and "));
    for batch in batches(writes)? {
        let batch = batch?;
        for images in batch.iter().filter(is_unfiltered).map(Change::row).collect::<Vec<_>>().chunks(MAX_ROWS) {
            let condition = format!("({}) and case when {inside} then 1 else 0 end = 0", among(table, images));
            if session.count(&Statement::read(format!("select {count} from {} where {condition}", table.sql)))? > 0 {
                return Err(Error::new(
                    "the target has rows outside the filter with the keys of rows that would be written",
                )
                .hint(
                    "widen the filter so that they are compared too, or name a key that is unique in the whole table",
                ));
            }
        }
    }
    Ok(())
}
