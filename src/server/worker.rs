//! Running a job, and recording what it found.

use std::path::PathBuf;

use super::Server;
use super::history::{Change, Changes, TrackedCause, track};
use super::saved::Comparison;
use super::store::{Record, Status};
use super::webhook::Event;
use crate::access::{is_of_schemas, public_message};
use crate::api;
use crate::report::{Batch, Entry, EntryResult, RulesFile};
use crate::spec::{Algorithm, Spec};
use crate::util::error::{Error, Kind, Result};
use crate::util::progress::Progress;
use crate::util::stop::Stop;

/// What a job that is done adds to its record.
struct Outcome {
    batch: Batch,
    /// It is given for a run of a saved comparison.
    tracked: Option<Vec<TrackedCause>>,
}

impl Server {
    /// Runs jobs until the queue is closed.
    pub(super) fn work(&self) {
        while let Some((record, stop, progress)) = self.jobs.next() {
            let comparison = record.comparison.as_deref().and_then(|id| self.saved.find(id));
            let result = api::catching_panics(|| self.run(&record, comparison.as_ref(), &stop, &progress));
            let undelivered = match comparison {
                Some(own) if !stop.is_interrupted() => self.announce(&own, &record, &result).err(),
                _ => None,
            };
            self.jobs.finish(&record.id, result.as_ref().err(), &stop, |record| {
                record.webhook_error = undelivered.as_ref().map(public_message);
                let Ok(Outcome { batch, tracked }) = &result else { return };
                let summary = if record.is_single() { batch.entries()[0].short_summary() } else { batch.tally() };
                (record.verdict, record.summary) = (Some(batch.verdict), Some(summary));
                record.changes = tracked.as_deref().map(Changes::of);
            });
        }
    }

    fn run(
        &self,
        record: &Record,
        comparison: Option<&Comparison>,
        stop: &Stop,
        progress: &Progress,
    ) -> Result<Outcome> {
        // The comparison may have been given other sides while the job waited.
        let rules = comparison.filter(|own| own.has_rules_for(&record.spec));
        let rules_path = self.jobs.store.save_rules(&record.id, rules.map(|own| self.rules_text(own)).transpose()?)?;
        let has_acceptances = rules_path.is_some();
        let batch = self.compare(record, rules_path, stop, progress).map_err(|error| {
            if has_acceptances && error.kind == Kind::UnfitRule {
                return error.with_hint("an accepted cause no longer fits; withdraw it on the saved comparison's page");
            }
            error
        })?;
        self.jobs.store.save_report(record, &batch)?;
        let Some(comparison) = comparison else { return Ok(Outcome { batch, tracked: None }) };
        let has_causes = |own: &Record| own.status == Status::Done && own.spec["algorithm"] != "profile";
        let earlier = self.jobs.latest(&comparison.id, |own| has_causes(own) && own.id < record.id);
        // The earlier run may have been deleted just now.
        let before = earlier.and_then(|own| Some(self.jobs.store.batch(&own).ok()?.listed_causes(own.is_single())));
        let accepted: Vec<_> = rules.into_iter().flat_map(Comparison::in_force).map(|own| own.cause.clone()).collect();
        let mut tracked = track(before.unwrap_or_default(), &batch.listed_causes(record.is_single()), &accepted);
        tracked.retain(|own| own.change != Change::Gone || batch.lists_all_causes());
        self.jobs.store.save_history(&record.id, &tracked)?;
        Ok(Outcome { batch, tracked: Some(tracked) })
    }

    /// The text of a rules file with the server's own rules, and the comparison's acceptances that are in force.
    pub(super) fn rules_text(&self, comparison: &Comparison) -> Result<String> {
        Ok(RulesFile::new(self.access.default_rules()?.iter().chain(&comparison.rules())).text().to_string())
    }

    /// The spec is checked again, since the files or the configuration may have changed while the job waited.
    fn compare(&self, record: &Record, rules: Option<PathBuf>, stop: &Stop, progress: &Progress) -> Result<Batch> {
        let keep_rows = |spec: &mut Spec, table: Option<usize>| {
            let has_rows = !spec.privacy.no_values && spec.strategy.algorithm != Algorithm::Profile;
            spec.outputs.rows = has_rows.then(|| self.jobs.store.rows_path(&record.id, table));
            spec.privacy.lists_statements = true;
        };
        if record.is_single() {
            let mut spec = self.access.admit_with_rules(&record.spec, rules.as_deref())?;
            keep_rows(&mut spec, None);
            let result = EntryResult::Done(api::compare(&spec, stop, progress)?.into());
            return Ok(Batch::new(vec![Entry::new(record.name.clone(), result, false)]));
        }
        progress.phase("Listing the tables");
        let schemas = self.access.admit_schemas(&record.spec, rules.as_deref())?;
        let mut tasks = self.access.tasks(&schemas, stop)?;
        for (position, task) in tasks.iter_mut().enumerate() {
            task.spec_mut().into_iter().for_each(|spec| keep_rows(spec, Some(position)));
        }
        api::compare_many(tasks, schemas.settings, &self.access.file, stop, progress)
    }

    /// The spec of a job that is done, or of one of its tables, under the rules that the job had.
    pub(super) fn spec_of(&self, record: &Record, table: Option<&str>, stop: &Stop) -> Result<Spec> {
        let rules = self.jobs.store.rules_path(&record.id);
        if !is_of_schemas(&record.spec) {
            return self.access.admit_with_rules(&record.spec, rules.as_deref());
        }
        let tasks = self.access.tasks(&self.access.admit_schemas(&record.spec, rules.as_deref())?, stop)?;
        let found = tasks.iter().filter_map(api::Task::named_spec).find(|(name, _)| Some(*name) == table);
        found.map(|(_, spec)| spec.clone()).ok_or_else(|| Error::new("`table` must name a table that both sides have"))
    }

    /// Calls the webhook, if there is one and the run has news for it.
    fn announce(&self, comparison: &Comparison, record: &Record, result: &Result<Outcome>) -> Result<()> {
        let Some(webhook) = &self.webhook else { return Ok(()) };
        let is_earlier = |own: &Record| matches!(own.status, Status::Done | Status::Failed) && own.id < record.id;
        let was_failing = self.jobs.latest(&comparison.id, is_earlier).is_some_and(|own| own.status == Status::Failed);
        let tracked = result.iter().flat_map(|outcome| outcome.tracked.iter().flatten());
        let new: Vec<_> = tracked.filter(|own| own.change == Change::New).map(|own| &own.cause).collect();
        match result {
            Ok(_) if !new.is_empty() => webhook.call(comparison, &record.id, &Event::NewCauses(new), &self.stop),
            Err(_) if !was_failing => webhook.call(comparison, &record.id, &Event::Failed, &self.stop),
            _ => Ok(()),
        }
    }
}
