//! The commands that a report offers for repairing its causes, and for listing their rows.

use super::batch::{Batch, Entry};
use super::{Cluster, Status};

/// The starts of commands for one comparison. A cause's own options are added to them.
#[derive(Default)]
pub struct Commands {
    /// Runs the comparison again.
    pub compare: Option<String>,
    pub repair: Option<String>,
}

impl Batch {
    /// Gives each comparison its commands, by the comparison's name.
    pub fn offer_commands(&mut self, commands: impl Fn(&str) -> Commands) {
        for entry in &mut self.comparisons {
            let Commands { compare, repair } = commands(&entry.name);
            entry.commands = Commands { compare, repair: if entry.can_be_repaired { repair } else { None } };
        }
    }
}

impl Cluster {
    /// The options that write all the rows of this cause to a file.
    pub(super) fn rows_options(&self) -> String {
        format!("--rows rows-{0}.csv --rows-of {0}", self.id)
    }

    /// The options that make a repair take in this cause, and no other.
    pub(super) fn repair_options(&self) -> String {
        let needs_delete = matches!(self.status, Status::Added | Status::Rekeyed);
        format!("--cause {}{}", self.id, if needs_delete { " --delete" } else { "" })
    }
}

impl Entry {
    /// The command, and then the options for each of `causes`.
    pub(super) fn repair_notes(&self, causes: &[&Cluster]) -> Vec<String> {
        let (Some(command), [_, ..]) = (&self.commands.repair, causes) else { return Vec::new() };
        let cause = |cluster: &&Cluster| {
            let subject = if cluster.columns.is_empty() {
                format!("{:?} rows", cluster.status).to_lowercase()
            } else {
                cluster.columns.join(", ")
            };
            format!("  {:<27}{:?}: {subject}", cluster.repair_options(), cluster.labels[0])
        };
        std::iter::once(command.clone()).chain(causes.iter().map(cause)).collect()
    }
}
