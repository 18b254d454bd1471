//! `whydiff explain`: the causes of the differences in a diff table, whoever wrote it.

mod originals;
mod rows;
mod table;

use std::time::Instant;

use super::attempt::{Attempt, file_job};
use crate::compare::RowCounts;
use crate::explain::{ExplainInput, explain};
use crate::report::{Outcome, Report};
use crate::sink::{Results, open_sinks, write_all};
use crate::spec::{Algorithm, Spec};
use crate::util::error::Result;
use crate::util::progress::Progress;
use crate::util::side::{Both, Side};
use crate::util::stop::Stop;
use originals::Originals;
use rows::Rows;
use table::Table;

/// The options of `whydiff explain` that are not in the spec, whose two sides are both the diff table.
pub struct Stored {
    /// The run to explain, if the table holds a history of runs. `None` means the latest.
    pub run: Option<String>,
    /// The tables that were compared, if they are in the same database.
    pub originals: Both<Option<String>>,
}

pub fn explain_stored(spec: &Spec, stored: &Stored, stop: &Stop, progress: &Progress) -> Result<Report> {
    let started = (jiff::Timestamp::now(), Instant::now());
    let stop = &stop.with_timeout(spec.limits.timeout);
    let mut sinks = open_sinks(spec, None, None, stop, progress)?;
    let files = &file_job(spec, stop, progress).load_whole()?;
    let attempt = Attempt { spec, files, pool: &Default::default(), stop, progress };
    let mut sessions = attempt.open_sessions()?;
    let hash = sessions.common_hash()?;
    let session = sessions.of(Side::Source);
    session.begin()?;
    let place = format!("`{}`", spec.sides.source.origin.name());
    let table = Table::read(session, spec, stored).map_err(|error| error.within(&place))?;
    let job = attempt.job(&table.plan, hash, true);
    let rows = Rows::read(&job, session, &table).map_err(|error| error.within(&place))?;
    let (totals, notes) = rows.totals(&table);
    let input = ExplainInput {
        plan: job.plan,
        differences: &rows,
        weight: &|_| 1,
        totals,
        has_unread_rows: false,
        waived: Both::default(),
        budget: job.budget(),
        links: &[],
        keeps_new_ids: false,
        counted: &[],
        stop: job.stop,
    };
    progress.phase("Explaining");
    let mut originals = Originals::new(spec, &mut sessions, &table.plan, stored, hash)?;
    let explanation = explain(job.plan, &input, Some(&mut originals as _))?;
    let unchanged = totals.source - rows.counts.changed - rows.counts.unmatched.source;
    let (removed, added, changed) = (rows.counts.unmatched.source, rows.counts.unmatched.target, rows.counts.changed);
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
        changed_by_column: &rows.counts.by_column,
        repeated_keys: Both::default(),
        settling: None,
        notes: &notes,
        explanation: Some(&explanation),
        consistency: sessions.consistency(),
    });
    drop(sessions);
    let results = Results {
        job: &job,
        rows: &rows,
        is_sample: false,
        counts: &rows.counts,
        has_unique_keys: false,
        has_repeated_keys: false,
        explanation: &explanation,
        column_comments: Vec::new(),
        next_watermark: None,
    };
    // Every row is at hand, so no sink can ask for more.
    let _ = write_all(&mut sinks, &results, &mut report)?;
    report.finish(started.0, started.1.elapsed(), &progress.meter);
    Ok(report)
}
