//! Keeping a session's statements within `--max-bytes`.

use super::session::Session;
use crate::sql::StatementKind;
use crate::util::error::{Error, Kind, Result};

impl Session {
    /// The bytes that a statement would be billed for, if the engine can tell.
    pub fn estimate(&mut self, sql: &str) -> Result<Option<u64>> {
        self.engine.estimate(sql, &self.stop)
    }

    /// Charges the statement's estimate to the budget, and has the engine enforce what was left. Returns the charge.
    pub(super) fn charge_estimate(&mut self, sql: &str) -> Result<Option<u64>> {
        let estimate = if self.stop.has_max_bytes() { self.estimate(sql)? } else { None };
        if let Some(bytes) = estimate {
            self.engine.cap_bytes(self.stop.spend(bytes)?);
        }
        Ok(estimate)
    }

    /// Puts the bill in the estimate's place. A dry run gives 0 for an external table, and under row-level security.
    pub(super) fn charge_bill(&mut self, estimate: u64, kind: StatementKind) -> Result<()> {
        let billed = match self.engine.billed(&self.stop)? {
            None if estimate == 0 && kind == StatementKind::Read => {
                return Err(Error::new("--max-bytes cannot be kept, because the server hides what a statement costs")
                    .hint("it does so under row-level security; limit each job with maximum_bytes_billed in the URL")
                    .of_kind(Kind::OverBudget));
            }
            billed => billed.unwrap_or(estimate),
        };
        self.stop.correct_charge(estimate, billed);
        self.meter.bytes_scanned.add(billed);
        Ok(())
    }
}
