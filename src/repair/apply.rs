//! `--apply`: makes a repair in batches. Each batch is read back inside its transaction, and is committed only if every
//! row in it is as it should be.

use std::collections::HashSet;
use std::path::Path;

use super::change::{Change, Kind as ChangeKind};
use super::read_back::{Rows, State};
use super::sql::{Direction, statements};
use super::stage::batches;
use super::undo::Unfinished;
use super::{Repair, Step, TableRepair};
use crate::db::Session;
use crate::engine::Access;
use crate::report::{Batches, RepairedTable, SkipReason};
use crate::sql::Statement;
use crate::util::error::{Error, Kind, Result};
use crate::util::phrase::{grouped, printable};
use crate::util::progress::Progress;
use crate::util::stop::Stop;

/// A repair of this many batches says now and then how far it has come.
const MANY_BATCHES: u64 = 8;

impl Repair {
    /// Writes the undo script, and then makes the changes. Whether or not this fails, the report says what was done.
    pub fn apply(&mut self, undo: &Path, stop: &Stop, progress: &Progress) -> Result<()> {
        progress.phase("Writing the undo script");
        let mut batches = Batches { total: self.write_undo(undo, stop)?, committed: 0, is_next_in_doubt: false };
        let mut summaries = std::mem::take(&mut self.report.tables);
        let result =
            if self.is_empty() { Ok(()) } else { self.apply_all(undo, &mut summaries, &mut batches, stop, progress) };
        self.report.tables = summaries;
        self.report.applied(batches, result.as_ref().err());
        result
    }

    fn apply_all(
        &self,
        undo: &Path,
        summaries: &mut [RepairedTable],
        batches: &mut Batches,
        stop: &Stop,
        progress: &Progress,
    ) -> Result<()> {
        let marker = Unfinished::mark(undo)?;
        let mut session = Session::open(&self.connection, Access::Write, &self.limits, stop, &progress.meter)?;
        self.tables[0].table.snippets.settings.iter().try_for_each(|sql| session.control(sql))?;
        for step in &self.steps {
            let (repair, summary) = (&self.tables[step.table], &mut summaries[step.table]);
            let mut writer = Writer { session: &mut session, repair, summary, batches, skipped: HashSet::new() };
            self.apply_step(*step, &mut writer, stop, progress).map_err(|error| error.within(&repair.table.label))?;
        }
        marker.finish()
    }

    fn apply_step(&self, step: Step, writer: &mut Writer, stop: &Stop, progress: &Progress) -> Result<()> {
        let ((repair, stage), mut current) = (self.stage(step), None);
        // The sequences move first, because a run that is killed after the last insert would never come back to them.
        if !step.is_deletes && !repair.sequences.is_empty() {
            writer.commit_all(&repair.sequences)?;
        }
        for batch in batches(&stage.changes)? {
            stop.check()?;
            let (batch, number) = (batch?, writer.batches.committed + 1);
            progress.phase(format!(
                "Repairing {}, batch {} of {}",
                printable(&repair.table.label),
                grouped(number),
                grouped(writer.batches.total)
            ));
            let set_statement = &stage.sections[&batch[0].details.section].set_statement;
            if current.replace(batch[0].details.section) != Some(batch[0].details.section) && set_statement.is_some() {
                writer.commit_all(set_statement.as_slice())?;
            }
            // After a statement for the whole section, a row needs one of its own only if that statement did nothing.
            let changes = batch.iter().collect();
            let pending =
                if set_statement.is_some() { writer.still_pending(changes, &HashSet::new())? } else { changes };
            writer.write(pending)?;
            writer.batches.committed = number;
            // A log keeps these lines even if the process is killed. Their number grows only slowly with the repair.
            if number.is_power_of_two() && writer.batches.total >= MANY_BATCHES {
                progress.announce(&format!("Committed batch {} of {}", grouped(number), grouped(writer.batches.total)));
            }
        }
        Ok(())
    }
}

struct Writer<'a> {
    session: &'a mut Session,
    repair: &'a TableRepair,
    summary: &'a mut RepairedTable,
    batches: &'a mut Batches,
    /// The keys that have been reported. A row may have several changes, and is reported once.
    skipped: HashSet<u128>,
}

impl Writer<'_> {
    /// Opens a transaction, and runs the statements in it.
    fn execute(&mut self, statements: &[String]) -> Result<()> {
        self.session.begin_with(self.repair.table.begin())?;
        if self.session.dialect.capabilities.in_process {
            return statements.iter().try_for_each(|sql| self.session.execute(&Statement::write(sql)));
        }
        // A server gets many statements at once, since a round trip would cost more than a statement.
        statements.chunks(1_000).try_for_each(|part| self.session.execute(&Statement::write(part.join(";\n"))))
    }

    fn commit(&mut self) -> Result<()> {
        // If the engine refuses a commit, it has rolled back. After any other failure the commit may have got through.
        self.session.commit().inspect_err(|error| self.batches.is_next_in_doubt = error.kind != Kind::Final)
    }

    fn commit_all(&mut self, statements: &[String]) -> Result<()> {
        self.execute(statements).and_then(|()| self.commit())
    }

    fn states(&mut self, changes: &[&Change]) -> Result<Vec<State>> {
        let rows = Rows::read(self.session, &self.repair.table, &self.repair.plan, changes)?;
        Ok(changes.iter().map(|change| rows.state(change)).collect())
    }

    /// Makes the changes in one transaction. If any is not as it should be afterwards, the transaction is rolled back,
    /// and made again without that one.
    fn write(&mut self, mut changes: Vec<&Change>) -> Result<()> {
        while !changes.is_empty() {
            let written = self.execute(&statements(&self.repair.table, &changes, Direction::Repair));
            let (states, refusal) = match written.and_then(|()| self.states(&changes)) {
                Ok(states) => (states, None),
                // The refusal may come from a row that was changed meanwhile, and still holds a unique value.
                Err(error) if error.kind == Kind::Final => (Vec::new(), Some(error)),
                Err(error) => return Err(error),
            };
            let failed: HashSet<usize> =
                (0..states.len()).filter(|&place| matches!(states[place], State::Pending | State::Changed)).collect();
            if refusal.is_none() && failed.is_empty() {
                self.commit()?;
                changes.iter().zip(states).for_each(|(change, state)| self.record(change, state));
                return Ok(());
            }
            let count = changes.len();
            changes = self.still_pending(changes, &failed)?;
            if changes.len() == count {
                let error = refusal.unwrap_or_else(|| Error::new("a batch did not have its effect"));
                return Err(error.with_hint("that batch was rolled back; once the cause is gone, run the repair again"));
            }
        }
        Ok(())
    }

    /// Rolls back, reads the rows as they are, and returns the changes that can still be made. `failed` are the places
    /// of those that were just tried without their effect.
    fn still_pending<'c>(&mut self, changes: Vec<&'c Change>, failed: &HashSet<usize>) -> Result<Vec<&'c Change>> {
        self.session.begin_with(self.repair.table.begin())?;
        let states = self.states(&changes)?;
        self.session.end()?;
        let (mut pending, mut broken_groups) = (Vec::new(), HashSet::new());
        for (place, (change, state)) in changes.into_iter().zip(states).enumerate() {
            match state {
                State::Pending if !failed.contains(&place) => pending.push(change),
                State::Pending | State::Changed => {
                    broken_groups.insert(change.details.group);
                    self.record(change, state);
                }
                State::Done | State::GeneratedDiffers => self.record(change, state),
            }
        }
        for change in
            pending.extract_if(.., |change| change.details.group != 0 && broken_groups.contains(&change.details.group))
        {
            self.skip(change, SkipReason::TiedToSkippedRow);
        }
        Ok(pending)
    }

    fn record(&mut self, change: &Change, state: State) {
        match state {
            State::Done => {}
            State::GeneratedDiffers => self.skip(change, SkipReason::GeneratedColumn),
            State::Changed => self.skip(change, SkipReason::Changed),
            State::Pending if change.kind() == ChangeKind::Delete => self.skip(change, SkipReason::NotDeleted),
            State::Pending => self.skip(change, SkipReason::NotStored),
        }
    }

    fn skip(&mut self, change: &Change, reason: SkipReason) {
        let table = &self.repair.table;
        if self.skipped.insert(table.key_hash(change.row())) || table.has_copies {
            let part = |&column: &usize| {
                (table.columns[column].name.clone(), table.columns[column].shown(&change.row()[column]).into())
            };
            self.summary.skip(table.key.iter().map(part).collect(), change.details.copies, reason);
        }
    }
}
