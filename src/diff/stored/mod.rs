//! `whydiff explain`: the causes of the differences in a diff table, whoever wrote it.

mod originals;
mod rows;
mod table;

use std::time::Instant;

use super::files::Files;
use super::prepare::Setting;
use super::{Job, conclude, consult};
use crate::error::Result;
use crate::explain::{Inquiry, explain};
use crate::model::Adviser;
use crate::progress::Progress;
use crate::report::{Outcome, Report, RowCounts, RowsFile};
use crate::side::{Both, Side};
use crate::spec::{Algorithm, Spec};
use crate::stop::Stop;
use originals::Originals;
use rows::Rows;
use table::Table;

/// The spec's two sides are both the diff table.
pub struct Stored {
    /// Which run of a history; the latest if none.
    pub run: Option<String>,
    /// The tables that were compared, if they are in the same database.
    pub originals: Both<Option<String>>,
}

pub fn explain_stored(spec: &Spec, stored: &Stored, stop: &Stop, progress: &Progress) -> Result<Report> {
    let started = (jiff::Timestamp::now(), Instant::now());
    let stop = &stop.with_timeout(spec.resources.timeout);
    let rows_file = spec.rows.as_deref().map(RowsFile::create).transpose()?;
    let adviser = spec.model.as_ref().map(Adviser::new).transpose()?;
    let mut sessions = Setting { spec, files: &Files::default(), stop, progress }.connect()?;
    let hash = sessions.common_hash()?;
    let session = sessions.of(Side::Source);
    session.begin()?;
    let place = format!("`{}`", spec.sides.source.origin.name());
    let table = Table::read(session, spec, stored).map_err(|error| error.within(&place))?;
    let job = Job { spec, plan: &table.plan, stop, progress, needs_every_row: true };
    let rows = Rows::read(&job, session, &table).map_err(|error| error.within(&place))?;
    let (totals, notes) = rows.totals(&table);
    let inquiry = Inquiry { plan: job.plan, differences: &rows, weight: &|_| 1, totals, waived: Both::default() };
    progress.phase("Explaining");
    let mut originals = Originals::new(spec, &mut sessions, &table.plan, stored, hash)?;
    let explanation = explain(job.plan, &inquiry, Some(&mut originals as _))?;
    let unchanged = totals.source - rows.changed - rows.unmatched.source;
    let (removed, added, changed) = (rows.unmatched.source, rows.unmatched.target, rows.changed);
    let mut report = Report::new(&Outcome {
        spec,
        plan: job.plan,
        algorithm: Algorithm::Localdiff,
        rows: RowCounts {
            source: totals.source,
            target: totals.target,
            unchanged,
            changed,
            removed,
            added,
            ..RowCounts::default()
        },
        changed_by_column: &rows.by_column,
        repeated_keys: Both::default(),
        settling: None,
        notes: &notes,
        explanation: Some(&explanation),
        consistency: sessions.consistency(),
    });
    drop(sessions);
    if let Some(adviser) = &adviser {
        consult::consult(&job, adviser, (&rows, &explanation), Vec::new(), &mut report)?;
    }
    conclude::write_rows(&job, rows_file, &rows, &explanation, &report)?;
    report.finish(started.0, started.1.elapsed(), &progress.meter);
    Ok(report)
}
