//! `whydiff repair`: turning the differing rows into guarded statements that make the target match the source.
//!
//! ```text
//! table.rs       what the catalog says of the target, read before the comparison
//! collect.rs     each differing row of the chosen causes becomes a `Change`, whose values `values/` has checked
//! order.rs       the changes that a unique or a foreign key forces into an order
//! set_based.rs   the changes that one statement can make
//! stage.rs       the changes, sorted into the sections and the batches of a script
//! references.rs  the order of the tables, and the deletes that would reach other rows
//! script.rs, undo.rs, apply.rs
//! ```
//!
//! Everything that can be refused is refused before the first statement is written.

mod apply;
mod causes;
mod change;
mod collect;
mod order;
mod outside_filters;
mod parking;
mod read_back;
mod references;
mod script;
mod sequences;
mod set_based;
mod sql;
mod stage;
mod table;
mod undo;
mod values;

use crate::compare::Job;
use crate::db::Session;
use crate::explain::Explanation;
use crate::plan::Plan;
use crate::report::{RepairReport, RepairedTable, Report};
use crate::rows::Differences;
use crate::spec::{Connection, Limits, RepairRequest};
use crate::util::error::Result;
use causes::Causes;
use collect::Collector;
use stage::Stage;

pub use causes::{check_cause_names, require_known_causes};
pub use table::Table;

/// What a comparison found, as far as a repair needs it.
#[derive(Clone, Copy)]
pub struct Found<'a> {
    pub job: &'a Job<'a>,
    pub rows: &'a dyn Differences,
    pub explanation: &'a Explanation<'a>,
    pub report: &'a Report,
    /// There is no key, or a key repeats.
    pub has_copies: bool,
}

/// The repair of one table.
pub struct TableRepair {
    table: Table,
    /// The comparison's plan, by which rows are read back.
    plan: Plan,
    /// The updates and the inserts.
    writes: Stage,
    deletes: Stage,
    /// Statements that move the table's sequences past the keys that are inserted.
    sequences: Vec<String>,
    pub summary: RepairedTable,
}

impl TableRepair {
    /// Works out the changes. `session` is on the target, and only reads.
    pub fn new(session: &mut Session, mut table: Table, found: Found, request: &RepairRequest) -> Result<Self> {
        if found.has_copies {
            table.allow_copies(found.job.plan)?;
        }
        let causes = Causes::new(found, request);
        let (drafts, mut summary) = Collector::new(&table, found, &causes, request).collect(session)?;
        let mut stage = |changes| Stage::new(session, &table, found, &causes, changes, request);
        let (writes, deletes) = (stage(&drafts.writes)?, stage(&drafts.deletes)?);
        let sequences = sequences::moves(session, &table, &drafts.writes, &mut summary.warnings)?;
        for cause in writes.causes_in_set_statements().chain(deletes.causes_in_set_statements()) {
            summary.causes[cause].set_based = true;
        }
        Ok(Self { plan: found.job.plan.clone(), table, writes, deletes, sequences, summary })
    }
}

/// The repair of one or more tables of one database, in the order in which it is made.
pub struct Repair {
    tables: Vec<TableRepair>,
    steps: Vec<Step>,
    connection: Connection,
    limits: Limits,
    /// What the repair does. `apply` adds what became of it.
    pub report: RepairReport,
}

/// One table's deletes, or its updates and inserts.
#[derive(Clone, Copy)]
struct Step {
    table: usize,
    is_deletes: bool,
}

impl Repair {
    /// Puts the tables in order, and refuses a change that would reach rows outside the repair. `untouched` are the
    /// tables that were compared and need no change.
    pub fn new(
        open: impl FnOnce() -> Result<Session>,
        (connection, limits): (Connection, Limits),
        tables: Vec<TableRepair>,
        untouched: Vec<RepairedTable>,
    ) -> Result<Self> {
        let steps = if tables.is_empty() { Vec::new() } else { references::steps(&mut open()?, &tables)? };
        let summaries = tables.iter().map(|repair| repair.summary.clone()).chain(untouched).collect();
        Ok(Self { tables, steps, connection, limits, report: RepairReport::new(summaries) })
    }

    pub fn is_empty(&self) -> bool {
        self.steps.is_empty()
    }

    fn stage(&self, step: Step) -> (&TableRepair, &Stage) {
        let repair = &self.tables[step.table];
        (repair, if step.is_deletes { &repair.deletes } else { &repair.writes })
    }
}
