//! Refusing options that are out of range, or that do not go together.

use super::Spec;
use super::declaration::Tag;
use super::settings::Settings;
use super::sides::{Origin, SideSpec};
use super::values::Algorithm;
use crate::util::error::{Error, Result};

impl Spec {
    pub(super) fn check(&self) -> Result<()> {
        if let Some(option) = self.option_with(Tag::ShowsValues)
            && self.privacy.no_values
        {
            return Err(Error::new(format!("{option} writes keys and values, which --no-values forbids")));
        }
        if let Some(problem) = self.first_problem() {
            return Err(Error::new(problem));
        }
        if let Some(option) = self.option_that_needs_rows()
            && self.strategy.algorithm == Algorithm::Profile
        {
            return Err(
                Error::new(format!("{option} needs rows, and a profile compares none")).hint("use --algorithm cascade")
            );
        }
        match &self.equality.assume_timezone {
            Some(zone) if jiff::tz::TimeZone::get(zone).is_err() => {
                Err(Error::new(format!("--assume-timezone: there is no zone named `{zone}`"))
                    .hint("use an IANA name such as Europe/Berlin"))
            }
            _ => Ok(()),
        }
    }

    fn first_problem(&self) -> Option<&'static str> {
        let is_stdin = |side: &SideSpec| matches!(&side.origin, Origin::File { path, .. } if path == "-");
        let has_bisection_options = self.strategy.has_bisection_options();
        if self.sides.all(is_stdin) {
            Some("only one side can be read from stdin")
        } else if self.strategy.bisection_factor.is_some_and(|factor| factor < 2) {
            Some("--bisection-factor must be at least 2")
        } else if self.strategy.bisection_threshold == Some(0) {
            Some("--bisection-threshold must be at least 1")
        } else if has_bisection_options
            && !matches!(self.strategy.algorithm, Algorithm::Auto | Algorithm::Hashdiff | Algorithm::Cascade)
        {
            Some("the bisection options belong to --algorithm hashdiff")
        } else if self.outputs.materialize.is_some() && matches!(self.sides.target.origin, Origin::File { .. }) {
            Some("--materialize writes to the target's database, and the target is a file; --rows writes a file")
        } else if self.outputs.materialize.is_some() && matches!(self.sides.target.origin, Origin::Frame(_)) {
            Some("--materialize writes to the target's database, and the target is a data frame")
        } else if self.scope.incremental.is_some() && self.sides.any(|side| matches!(side.origin, Origin::Frame(_))) {
            Some(
                "--incremental saves a watermark under the sides' names, and a data frame has none; filter with --where",
            )
        } else if self.privacy.no_values && self.privacy.show_values {
            Some("--show-values and --no-values contradict each other")
        } else if self.scope.recheck.is_some()
            && (self.scope.is_partitioned() || self.scope.incremental.is_some() || self.wants_profile())
        {
            Some("--recheck compares only its own keys, so it takes no partitions, watermark or profile")
        } else if self.scope.settle.is_some() && self.sides.all(|side| side.at.is_some()) {
            Some("--settle waits for changes, and the past has none")
        } else if self.strategy.unit_rows == 0 {
            Some("--unit-rows must be at least 1")
        } else if self.scope.sampling.is_some() && (self.scope.recheck.is_some() || self.scope.incremental.is_some()) {
            Some("--sample cannot be combined with --recheck or --incremental, which choose the rows themselves")
        } else if self.privacy.no_values && self.scope.incremental.as_ref().is_some_and(|mode| mode.since.is_none()) {
            Some("--incremental saves a value as its watermark, which --no-values forbids; give one with --since")
        } else {
            None
        }
    }

    fn option_that_needs_rows(&self) -> Option<String> {
        // A rules file that only accepts changes of the schema needs no rows.
        let has_row_rules = self.equality.accepted.iter().any(|entry| entry.change.is_none());
        self.option_with(Tag::NeedsRows).or(has_row_rules.then(|| "--accept".to_string()))
    }

    /// The flag of the first setting that is given and has this tag.
    fn option_with(&self, tag: Tag) -> Option<String> {
        let settings = serde_json::json!(self.settings);
        let is_given = |name: &str| !settings[name].is_null() && settings[name] != false;
        let found = Settings::DECLARATIONS.iter().find(|declared| declared.has(tag) && is_given(declared.name))?;
        Some(format!("--{}", found.name.replace('_', "-")))
    }
}
