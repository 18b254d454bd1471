//! `whydiff repair` and `whydiff schemas --repair`: comparing, and then putting the tables' changes together.

use super::batch::{CheckpointPlace, RunOptions, checkpoint_store, run_many, run_one};
use super::task::Task;
use super::{Siblings, run};
use crate::db::Session;
use crate::engine::Access;
use crate::repair::{Repair, check_cause_names, require_known_causes};
use crate::report::{Batch, Entry, EntryResult};
use crate::sink::Repairs;
use crate::spec::{RepairRequest, Spec};
use crate::util::error::{Error, Result};
use crate::util::progress::Progress;
use crate::util::stop::Stop;

/// Works out the repair of one table. With `options`, the comparison also saves what they ask for.
pub fn repair_one(
    spec: &Spec,
    options: Option<RunOptions>,
    request: &RepairRequest,
    stop: &Stop,
    progress: &Progress,
) -> Result<Repair> {
    let repairs = start(request, options.as_ref())?;
    let batch = match options {
        Some(options) => run_one(None, spec, &for_repair(options, &repairs), stop, &progress.continued())?,
        None => {
            let siblings = Siblings { repairs: Some(&repairs), ..Siblings::default() };
            let report = run(spec, &siblings, stop, progress, &checkpoint_store(None, "", spec))?;
            Batch::new(vec![Entry::new(String::new(), EntryResult::Done(report.into()), false)])
        }
    };
    finish(spec, &batch, repairs, request, stop, progress)
}

/// Works out the repair of every pair of tables. It is refused as a whole if that of any table is.
pub fn repair_many(
    tasks: Vec<Task>,
    options: RunOptions,
    request: &RepairRequest,
    stop: &Stop,
    progress: &Progress,
) -> Result<Repair> {
    let repairs = start(request, Some(&options))?;
    let first = tasks.iter().find_map(Task::named_spec).map(|(_, spec)| spec.clone());
    let first = first.ok_or_else(|| Error::new("the two sides have no table in common"))?;
    first.table_to_repair()?;
    let batch = run_many("repair", tasks, &for_repair(options, &repairs), stop, &progress.continued())?;
    let mut unmatched = Vec::new();
    for entry in batch.entries() {
        match &entry.result {
            EntryResult::Failed { .. } => {
                return Err(Error::new(format!("nothing was repaired, since `{}` could not be", entry.name))
                    .hint("deal with the error above, or leave the table out with --skip"));
            }
            EntryResult::Unmatched { reason, .. } => {
                unmatched.push(format!("`{}` is {reason}, and a repair changes only rows", entry.name))
            }
            EntryResult::Done(_) | EntryResult::Skipped { .. } => {}
        }
    }
    let mut repair = finish(&first, &batch, repairs, request, stop, progress)?;
    repair.report.warnings = unmatched;
    Ok(repair)
}

fn start(request: &RepairRequest, options: Option<&RunOptions>) -> Result<Repairs> {
    check_cause_names(request)?;
    if options
        .is_some_and(|options| options.resume.is_some() || matches!(options.checkpoint, CheckpointPlace::Folder(_)))
    {
        return Err(Error::new("a repair keeps no checkpoint, since it must see the rows as they are now")
            .hint("run it again without --resume and --checkpoint; it skips what is repaired already"));
    }
    Ok(Repairs::new(request.clone()))
}

fn for_repair<'a>(options: RunOptions<'a>, repairs: &'a Repairs) -> RunOptions<'a> {
    RunOptions { checkpoint: CheckpointPlace::Nowhere, repairs: Some(repairs), ..options }
}

fn finish(
    spec: &Spec,
    batch: &Batch,
    repairs: Repairs,
    request: &RepairRequest,
    stop: &Stop,
    progress: &Progress,
) -> Result<Repair> {
    let causes: Vec<_> = batch.entries().iter().filter_map(Entry::report).flat_map(|report| report.causes()).collect();
    require_known_causes(request, &causes)?;
    let connection = spec.sides.target.origin.connection().ok_or_else(|| Error::new("the target has no connection"))?;
    let open = || {
        progress.phase("Checking the foreign keys");
        let mut session = Session::open(connection, Access::Read, &spec.limits, stop, &progress.meter)?;
        session.begin().map(|()| session)
    };
    let (changed, untouched) = repairs.finish();
    Repair::new(open, (connection.clone(), spec.limits), changed, untouched)
}
