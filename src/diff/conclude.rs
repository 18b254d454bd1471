//! From the differing rows to their explanation and the report.

use std::time::Instant;

use super::files::Files;
use super::search::Found;
use super::sessions::Sessions;
use super::{Job, evidence, missed};
use crate::error::{Error, Result};
use crate::explain::{Differences, Explanation, Inquiry, explain};
use crate::phrase::counted;
use crate::report::{Outcome, Report, RowCounts, RowsFile};
use crate::side::Both;
use crate::spec::{Algorithm, Spec};
use crate::sql::Hash;

pub fn conclude<'a>(
    job: &Job<'a>,
    sessions: &mut Sessions,
    hash: Option<Hash>,
    found: &Found,
    files: &Files,
) -> Result<(Report, Explanation<'a>)> {
    let Job { spec, plan, progress, .. } = *job;
    let rows = found.row_counts()?;
    require_rows(spec, &rows)?;
    progress.phase("Explaining");
    let started = Instant::now();
    let min_rate = found
        .rates
        .iter()
        .flat_map(|rates| rates.columns.iter().chain([&rates.unmatched.source, &rates.unmatched.target]))
        .max();
    let mut witness = evidence::Witness::new(spec, sessions, plan, hash, min_rate.copied().unwrap_or(1));
    witness.shared = files.shared.is_some().then_some((files, *job));
    let (totals, waived) = (Both::new(rows.source, rows.target), found.counts.waived);
    let inquiry = Inquiry { plan, differences: &found.residue, weight: &|row| found.weight(row), totals, waived };
    // Of a recheck's rows, nothing is known but those that differed before.
    let mut explanation = explain(plan, &inquiry, Some(&mut witness as _).filter(|_| spec.recheck.is_none()))?;
    let mut notes = found.notes.clone();
    notes.extend(witness.notes());
    missed::find(job, sessions, files, hash, &mut explanation.clusters)?;
    let report = Report::new(&Outcome {
        spec,
        plan,
        algorithm: if spec.algorithm == Algorithm::Cascade { spec.algorithm } else { found.algorithm },
        rows,
        changed_by_column: &found.counts.by_column,
        repeated_keys: found.repeated_keys,
        settling: found.settling,
        notes: &notes,
        explanation: Some(&explanation),
        consistency: sessions.consistency(),
    });
    progress.meter.milliseconds_explaining.add(started.elapsed().as_millis() as u64);
    Ok((report, explanation))
}

pub fn require_rows(spec: &Spec, rows: &RowCounts) -> Result<()> {
    let compared = rows.source.max(rows.target);
    if compared < spec.min_rows {
        return Err(Error::new(format!(
            "only {} compared, and --min-rows asks for {}",
            counted(compared, "row"),
            spec.min_rows
        ))
        .hint("check the filters, and that both sides are loaded"));
    }
    Ok(())
}

pub fn write_rows(
    job: &Job,
    file: Option<RowsFile>,
    rows: &dyn Differences,
    explanation: &Explanation,
    report: &Report,
) -> Result<()> {
    let Some(file) = file else { return Ok(()) };
    job.progress.phase("Writing the differing rows");
    let mut writer = file.writer(job.plan, explanation, report)?;
    rows.each(&mut |row| writer.write(&row))?;
    writer.finish(&job.spec.resources)
}
