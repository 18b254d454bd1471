//! Options that do not go together, and what follows from those that were given.

use super::{Algorithm, FailOn, Origin, SideSpec, Spec};
use crate::error::{Error, Result};

impl Spec {
    pub(super) fn check(&self) -> Result<()> {
        let is_stdin = |side: &SideSpec| matches!(&side.origin, Origin::File { path, .. } if path == "-");
        let is_bisected = self.bisection_factor.or(self.bisection_threshold).is_some();
        let problem = match () {
            () if self.sides.all(is_stdin) => "only one side can be read from stdin",
            () if self.bisection_factor.is_some_and(|factor| factor < 2) => "--bisection-factor must be at least 2",
            () if self.bisection_threshold == Some(0) => "--bisection-threshold must be at least 1",
            () if is_bisected
                && !matches!(self.algorithm, Algorithm::Auto | Algorithm::Hashdiff | Algorithm::Cascade) =>
            {
                "the bisection options belong to --algorithm hashdiff"
            }
            () if self.no_values && self.rows.is_some() => "--rows writes keys and values, which --no-values forbids",
            () if self.no_values && self.save_rules.is_some() => {
                "--save-rules writes values, which --no-values forbids"
            }
            () if self.no_values && self.materialize.is_some() => {
                "--materialize writes keys and values, which --no-values forbids"
            }
            () if self.materialize.is_some() && matches!(self.sides.target.origin, Origin::File { .. }) => {
                "--materialize writes to the target's database, and the target is a file; --rows writes a file"
            }
            () if self.no_values && self.show_values => "--show-values and --no-values contradict each other",
            () if self.recheck.is_some()
                && (self.is_sliced() || self.incremental.is_some() || self.wants_profile()) =>
            {
                "--recheck compares only its own keys, so it takes no partitions, watermark or profile"
            }
            () if self.settle.is_some() && self.sides.all(|side| side.at.is_some()) => {
                "--settle waits for changes, and the past has none"
            }
            () if self.unit_rows == 0 => "--unit-rows must be at least 1",
            () if self.sampling.is_some() && (self.recheck.is_some() || self.incremental.is_some()) => {
                "--sample cannot be combined with --recheck or --incremental, which choose the rows themselves"
            }
            () if self.no_values && self.incremental.as_ref().is_some_and(|mode| mode.since.is_none()) => {
                "--incremental saves a value as its watermark, which --no-values forbids; give one with --since"
            }
            () => "",
        };
        if !problem.is_empty() {
            return Err(Error::new(problem));
        }
        if let Some(option) = self.option_about_rows().filter(|_| self.algorithm == Algorithm::Profile) {
            return Err(
                Error::new(format!("{option} needs rows, and a profile compares none")).hint("use --algorithm cascade")
            );
        }
        match &self.assume_timezone {
            Some(zone) if jiff::tz::TimeZone::get(zone).is_err() => {
                Err(Error::new(format!("--assume-timezone: there is no zone named `{zone}`"))
                    .hint("use an IANA name such as Europe/Berlin"))
            }
            _ => Ok(()),
        }
    }

    fn option_about_rows(&self) -> Option<&'static str> {
        let options = [
            (self.rows.is_some(), "--rows"),
            (self.materialize.is_some(), "--materialize"),
            (self.accepted.iter().any(|entry| entry.change.is_none()), "--accept"),
            (self.save_rules.is_some(), "--save-rules"),
            (self.settle.is_some(), "--settle"),
            (self.recheck.is_some(), "--recheck"),
            (self.partition.is_some(), "--partition"),
            (self.time_dimension.is_some(), "--time-dimension"),
            (self.sampling.is_some(), "--sample"),
            (self.fail_above.is_some(), "--fail-above"),
            (self.incremental.is_some(), "--incremental"),
        ];
        options.into_iter().find(|(is_given, _)| *is_given).map(|(_, option)| option)
    }

    /// Whether a sample of the differing rows will not do, however many there are.
    pub fn needs_every_row(&self) -> bool {
        // A sample could miss the one row that should fail the run.
        let is_gated = self.fail_on.iter().any(|cause| matches!(cause, FailOn::Unexplained | FailOn::LostData));
        let is_read_again = self.settle.is_some() || self.incremental.is_some();
        self.rows.is_some() || self.save_rules.is_some() || is_gated || is_read_again || self.is_sliced()
    }

    pub fn is_sliced(&self) -> bool {
        self.partition.is_some() || self.time_dimension.is_some()
    }

    pub fn wants_profile(&self) -> bool {
        self.distributions || matches!(self.algorithm, Algorithm::Profile | Algorithm::Cascade)
    }

    /// Whether no output may hold a value.
    pub fn hides_values(&self) -> bool {
        self.no_values || (self.algorithm == Algorithm::Profile && !self.show_values)
    }

    /// Whether a row's values must stay in the database until a diff of rows needs them.
    pub fn keeps_values_in_place(&self) -> bool {
        self.no_values || (matches!(self.algorithm, Algorithm::Profile | Algorithm::Cascade) && !self.show_values)
    }

    /// Whether one connection can read both sides. Files count as tables of the embedded database.
    pub fn is_one_database(&self) -> bool {
        self.sides.source.origin.connection() == self.sides.target.origin.connection() && !self.are_apart_in_time
    }
}
