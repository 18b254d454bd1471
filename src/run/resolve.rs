//! The stage `resolve`: settling on a key, and on which column is compared with which.

use super::attempt::{Attempt, plan_options};
use super::connect::Connected;
use super::plan::Planned;
use crate::db::Sessions;
use crate::keys::{KeyFinder, Resolution};
use crate::report::Report;
use crate::spec::KeyChoice;
use crate::util::error::Result;

impl Attempt<'_> {
    pub fn connect_and_resolve(&self) -> Result<(Connected, Resolution)> {
        let mut connected = self.connect()?;
        self.resolve(&mut connected).map(|resolution| (connected, resolution))
    }

    pub fn resolve(&self, connected: &mut Connected) -> Result<Resolution> {
        self.with_key_finder(connected, |finder, sessions| finder.resolve(sessions))
    }

    /// Looks for another key, if the report suggests that a key which was found but never checked has paired the wrong
    /// rows.
    pub fn better_key(
        &self,
        connected: &mut Connected,
        planned: &Planned,
        report: &Report,
    ) -> Result<Option<Resolution>> {
        let selection = &self.spec.selection;
        let may_choose = selection.key == KeyChoice::Find && selection.auto_map;
        if planned.is_key_checked || !may_choose || !report.casts_doubt_on_key() {
            return Ok(None);
        }
        self.with_key_finder(connected, |finder, sessions| finder.reconsider(sessions, &planned.plan.mapping.keys))
    }

    fn with_key_finder<T>(&self, connected: &mut Connected, work: impl FnOnce(KeyFinder, &mut Sessions) -> T) -> T {
        let (spec, Connected { sessions, hash, inputs, .. }) = (self.spec, connected);
        let options = &plan_options(spec);
        work(KeyFinder { selection: &spec.selection, options, privacy: spec.privacy, inputs, hash: *hash }, sessions)
    }
}
