//! A repair as a commented script, which the target's own client can run.

use std::io::{self, Write};

use super::change::Change;
use super::sql::{Direction, statements};
use super::stage::{Section, batches};
use super::table::Table;
use super::{Repair, Step, TableRepair};
use crate::dialect::fill;
use crate::sql::comment;
use crate::util::error::{Context, Result};
use crate::util::phrase::counted;
use crate::util::stop::Stop;

const WRITE_ERROR: &str = "cannot write the script";

impl Table {
    /// The statements that open a batch's transaction.
    pub fn begin(&self) -> &'static [String] {
        self.snippets.begin.as_ref().unwrap_or(&self.dialect.writing.begin)
    }

    /// Statements as one transaction of a script. It is empty if there are none.
    pub(super) fn transaction(&self, statements: &[String]) -> String {
        if statements.is_empty() {
            return String::new();
        }
        let all = self.begin().iter().chain(statements).chain(&self.dialect.writing.commit);
        all.map(|statement| format!("{statement};\n")).collect::<String>() + "\n"
    }

    /// How to run a script, and the settings that it starts with.
    pub(super) fn preamble(&self, file: &str) -> String {
        let client = self
            .snippets
            .client
            .as_ref()
            .map(|client| comment(&format!("To run it: {}", fill(client, &[("file", file)]))));
        let settings = self.snippets.client_settings.iter().chain(&self.snippets.settings);
        format!(
            "{}\n{}\n",
            client.unwrap_or_default(),
            settings.map(|statement| format!("{statement};\n")).collect::<String>()
        )
    }
}

impl Repair {
    /// `file` is the name under which the script will be found.
    pub fn write_script(&self, out: &mut dyn Write, file: &str, stop: &Stop) -> Result<()> {
        let mut write = |text: &str| match out.write_all(text.as_bytes()) {
            // A reader such as `head` may have seen enough.
            Err(cause) if cause.kind() == io::ErrorKind::BrokenPipe => Ok(()),
            result => result.context(WRITE_ERROR),
        };
        write(&self.heading("repair"))?;
        let (Some(first), false) = (self.tables.first(), self.is_empty()) else {
            return write(&comment("There is nothing to repair."));
        };
        write(&comment(
            "Each statement acts only on rows that are still as they were compared, so a second run changes nothing.",
        ))?;
        write(&first.table.preamble(file))?;
        for step in &self.steps {
            self.write_step(*step, &mut write, stop)?;
        }
        Ok(())
    }

    /// The script and its undo, in memory.
    pub fn scripts(&self, stop: &Stop) -> Result<[String; 2]> {
        let (mut script, mut undo) = (Vec::new(), Vec::new());
        self.write_script(&mut script, "fix.sql", stop)?;
        self.write_undo_to(&mut undo, "undo.sql", stop)?;
        Ok([String::from_utf8(script).context(WRITE_ERROR)?, String::from_utf8(undo).context(WRITE_ERROR)?])
    }

    /// The first lines of a script: what it is, and what it does to each table.
    pub(super) fn heading(&self, kind: &str) -> String {
        let lines = self.report.tables.iter().flat_map(|table| table.script_lines());
        std::iter::once(format!("whydiff {kind}")).chain(lines).map(|line| comment(&line)).collect::<String>() + "--\n"
    }

    fn write_step(&self, step: Step, write: &mut dyn FnMut(&str) -> Result<()>, stop: &Stop) -> Result<()> {
        let ((repair, stage), mut current) = (self.stage(step), None);
        let table = &repair.table;
        if !step.is_deletes && !repair.sequences.is_empty() {
            write(&comment(&format!("{}: each sequence that is behind the new keys is moved forward.", table.label)))?;
            write(&table.transaction(&repair.sequences))?;
        }
        for batch in batches(&stage.changes)? {
            stop.check()?;
            let batch = batch?;
            let section = &stage.sections[&batch[0].details.section];
            if current.replace(batch[0].details.section) != Some(batch[0].details.section) {
                write(&section_heading(repair, section))?;
                write(&table.transaction(section.set_statement.as_slice()))?;
            }
            if section.set_statement.is_none() {
                write(&table.transaction(&statements(
                    table,
                    &batch.iter().collect::<Vec<&Change>>(),
                    Direction::Repair,
                )))?;
            }
        }
        Ok(())
    }
}

fn section_heading(repair: &TableRepair, section: &Section) -> String {
    let mut text = String::new();
    for (place, (cause, rows)) in section.causes.iter().enumerate() {
        let (cause, joint) = (&repair.summary.causes[*cause], if place == 0 { "" } else { "And also " });
        text += &comment(&format!(
            "{joint}{:?} in {} (cause {}), {}: {}",
            cause.labels[0],
            repair.table.label,
            cause.id,
            counted(*rows, "row"),
            cause.summary
        ));
    }
    if section.is_ordered {
        text += &comment("These rows come last, since each takes a unique value from another row, or refers to one.");
    }
    if section.set_statement.is_some() {
        text += &comment(
            "One statement repairs them all. Its checksum holds only while none of these cells has changed. If one has, it changes no row, and a new repair is needed.",
        );
    }
    text
}
