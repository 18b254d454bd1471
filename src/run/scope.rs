//! The stage `scope`: adding to the plan what counts as equal, and which rows are compared.

use super::attempt::Attempt;
use super::connect::Connected;
use crate::compare::accepted_rules;
use crate::compare::key_counts::KeyCounts;
use crate::db::policies;
use crate::keys::Resolution;
use crate::plan::Plan;
use crate::scope::incremental::Increment;
use crate::scope::sample::DrawnSample;
use crate::scope::{incremental, sample, window};
use crate::spec::{Algorithm, Watermarks};
use crate::util::error::{Error, Result};
use crate::util::side::Both;

pub struct Scoped {
    pub plan: Plan,
    pub warnings: Vec<String>,
    /// The key counts that were taken while finding the key, unless a filter has been added since.
    pub key_counts: Option<Both<KeyCounts>>,
    /// A sample has shown that the key matches the right rows.
    pub is_key_checked: bool,
    pub increment: Option<Increment>,
    pub sample: Option<DrawnSample>,
}

impl Attempt<'_> {
    /// Runs the first three stages, for the commands that stop short of comparing.
    pub fn connect_and_scope(&self) -> Result<(Connected, Scoped)> {
        let (mut connected, resolution) = self.connect_and_resolve()?;
        let scoped = self.scope(&mut connected, resolution)?;
        Ok((connected, scoped))
    }

    /// Adds the columns that only explanations read. None is fetched for a profile, which explains nothing, or within
    /// the budget of `--max-bytes`.
    pub fn add_context(&self, plan: &mut Plan, may_fetch: bool) -> Result<()> {
        let may_fetch =
            may_fetch && self.spec.limits.max_bytes.is_none() && self.spec.strategy.algorithm != Algorithm::Profile;
        plan.add_context(may_fetch, &self.spec.selection.excluded_by_connection)
    }

    pub fn scope(&self, connected: &mut Connected, resolution: Resolution) -> Result<Scoped> {
        let (scope, privacy, sessions) = (&self.spec.scope, self.spec.privacy, &mut connected.sessions);
        let Resolution { plan, mut warnings, mut key_counts, is_key_tried } = resolution;
        policies::require_unmasked(&plan)?;
        let mut plan = plan.with_tolerances(&mut warnings)?;
        plan.has_native_digest = connected.has_native_digest;
        if plan.keys().is_empty() && (scope.settle.is_some() || scope.recheck.is_some()) {
            return Err(Error::new("--settle and --recheck need a key, to find rows again").hint("name one with --key"));
        }
        accepted_rules::add_rules(sessions, &mut plan, &mut warnings)?;
        if let Some(window) = &scope.window {
            window::apply(sessions, window, privacy, &mut plan, &mut warnings)
                .map_err(|error| error.within("--window"))?;
        }
        let increment = Watermarks::of(self.spec)
            .map(|watermarks| incremental::apply(sessions, watermarks, privacy, &mut plan, &mut warnings))
            .transpose()
            .map_err(|error| error.within("--incremental"))?;
        let sample = match scope.sampling {
            Some(sampling) => sample::apply(sessions, sampling, connected.hash, &mut plan, &mut warnings)?,
            None => None,
        };
        if plan.inputs.source.filters != connected.inputs.source.filters {
            key_counts = None;
        }
        Ok(Scoped { plan, warnings, key_counts, is_key_checked: is_key_tried, increment, sample })
    }
}
