//! The sink of `whydiff repair`. It works out each table's changes while the differing rows are at hand.

use std::collections::BTreeMap;
use std::sync::{Mutex, PoisonError};

use super::{Results, Sink, Written};
use crate::db::{Session, Sessions};
use crate::engine::Access;
use crate::plan::Plan;
use crate::repair::{Found, Table, TableRepair};
use crate::report::{LeftAlone, RepairedTable, Report};
use crate::spec::{RepairRequest, Spec};
use crate::util::error::{Error, Kind, Result};
use crate::util::side::Side;

/// Collects the repairs of all the tables of a run.
pub struct Repairs {
    request: RepairRequest,
    /// By the name of the target's table. A table that is compared again replaces its entry.
    tables: Mutex<BTreeMap<String, Outcome>>,
}

enum Outcome {
    Changes(Box<TableRepair>),
    Untouched(RepairedTable),
}

impl Repairs {
    pub fn new(request: RepairRequest) -> Self {
        Self { request, tables: Mutex::default() }
    }

    pub fn sink<'a>(&'a self, spec: &'a Spec) -> Result<Box<dyn Sink + 'a>> {
        Ok(Box::new(RepairSink { repairs: self, spec, name: spec.table_to_repair()?, table: None }))
    }

    /// The tables that need changes, and the others.
    pub fn finish(self) -> (Vec<TableRepair>, Vec<RepairedTable>) {
        let (mut changed, mut untouched) = (Vec::new(), Vec::new());
        for outcome in self.tables.into_inner().unwrap_or_else(PoisonError::into_inner).into_values() {
            match outcome {
                Outcome::Changes(repair) if repair.summary.changes() > 0 => changed.push(*repair),
                Outcome::Changes(repair) => untouched.push(repair.summary),
                Outcome::Untouched(summary) => untouched.push(summary),
            }
        }
        (changed, untouched)
    }
}

struct RepairSink<'a> {
    repairs: &'a Repairs,
    spec: &'a Spec,
    name: &'a str,
    /// `None` if the target is a view.
    table: Option<Table>,
}

impl Sink for RepairSink<'_> {
    fn prepare(&mut self, sessions: &mut Sessions, plan: &mut Plan) -> Result<()> {
        self.table = Table::read(sessions.of(Side::Target), self.name, plan, self.repairs.request.deletes)?;
        if self.table.is_none() && !self.spec.selection.is_one_of_many {
            return Err(Error::new("the target is a view, and only a table can be repaired")
                .hint("repair the tables that it reads"));
        }
        Ok(())
    }

    fn needs_every_row(&self, _: &Plan) -> bool {
        true
    }

    fn write(&mut self, results: &Results, report: &mut Report) -> Result<Written> {
        let (counts, mut summary) = (results.counts, RepairedTable::new(self.name, report, Vec::new()));
        let outcome = match (self.table.take(), counts.changed + counts.unmatched.source + counts.unmatched.target) {
            (_, 0) => Outcome::Untouched(summary),
            (None, rows) => {
                summary.left_alone.push(LeftAlone { rows, reason: "in a view, which follows its tables".into() });
                Outcome::Untouched(summary)
            }
            // Another sink may have written already, so the comparison must not start again.
            (Some(table), _) => self.changes(table, results, report).map_err(|error| error.of_kind(Kind::Final))?,
        };
        self.repairs.tables.lock().unwrap_or_else(PoisonError::into_inner).insert(self.name.to_string(), outcome);
        Ok(Written::Done)
    }
}

impl RepairSink<'_> {
    fn changes(&self, table: Table, results: &Results, report: &Report) -> Result<Outcome> {
        let Results { job, rows, explanation, .. } = *results;
        job.progress.phase("Working out the changes");
        let connection =
            self.spec.sides.target.origin.connection().ok_or_else(|| Error::new("the target has no connection"))?;
        let mut session = Session::open(connection, Access::Read, job.limits, job.stop, &job.progress.meter)?;
        session.begin()?;
        let found = Found {
            job,
            rows,
            explanation,
            report,
            has_copies: job.plan.keys().is_empty() || results.has_repeated_keys,
        };
        TableRepair::new(&mut session, table, found, &self.repairs.request)
            .map(|repair| Outcome::Changes(Box::new(repair)))
    }
}
