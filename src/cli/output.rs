//! Where reports go, and in which format.

use std::io::{ErrorKind, IsTerminal, Write};

use super::Status;
use super::args::Reporting;
use super::repair_command::RepairCommand;
use crate::report::{Batch, Commands, Format, Scans, Terminal};
use crate::util::atomic_file::AtomicFile;
use crate::util::error::{Context, Result};

pub struct Publisher {
    format: Format,
    output: Option<AtomicFile>,
}

impl Publisher {
    /// Call this before comparing, so that an output path that cannot be written fails at once.
    pub fn new(reporting: &Reporting) -> Result<Self> {
        Ok(Self { format: reporting.format, output: reporting.output.as_deref().map(AtomicFile::create).transpose()? })
    }

    /// Writes the report, and returns the exit status that goes with it.
    pub fn publish(self, mut batch: Batch, is_single: bool) -> Result<Status> {
        if let Some(command) = RepairCommand::of_this_process() {
            batch.offer_commands(|name| Commands { compare: command.again_for(name), repair: command.for_entry(name) });
        }
        let text = self.format.render(&batch, is_single, terminal(self.output.is_none()))?;
        self.write(&text)?;
        Ok(if batch.has_failed_comparison() {
            Status::Trouble
        } else if batch.entries().iter().any(|entry| entry.is_failure) {
            Status::Different
        } else {
            Status::Same
        })
    }

    pub fn publish_scans(self, scans: &Scans) -> Result<Status> {
        let text = self.format.render_scans(scans)?;
        self.write(&text).map(|()| Status::Same)
    }

    pub fn write(self, text: &str) -> Result<()> {
        match self.output {
            Some(output) => output.write_whole(text.as_bytes()),
            None => print(text),
        }
    }
}

/// How to lay out text, which either goes to stdout or does not.
pub fn terminal(is_for_stdout: bool) -> Terminal {
    let is_terminal = is_for_stdout && std::io::stdout().is_terminal();
    let size = if is_terminal { console::Term::stdout().size_checked() } else { None };
    let width = size.map_or(100, |(_, columns)| usize::from(columns).clamp(60, 120));
    Terminal { width, has_colour: is_terminal && console::colors_enabled() }
}

/// Writes to stdout.
/// It is no error if a reader such as `head` closes the pipe: the exit status still gives the verdict.
pub fn print(text: &str) -> Result<()> {
    let mut stdout = std::io::stdout().lock();
    match stdout.write_all(text.as_bytes()).and_then(|()| stdout.flush()) {
        Err(cause) if cause.kind() == ErrorKind::BrokenPipe => Ok(()),
        result => result.context("cannot write to stdout"),
    }
}
