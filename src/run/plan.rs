//! The stage `plan`: choosing the algorithm, and completing the plan for it. No later stage changes the plan.

use super::attempt::Attempt;
use super::connect::Connected;
use super::scope::Scoped;
use crate::compare::key_counts::KeyCounts;
use crate::compare::{accepted_rules, cascade, choose};
use crate::db::Sessions;
use crate::plan::Plan;
use crate::scope::Partitions;
use crate::scope::incremental::Increment;
use crate::scope::sample::DrawnSample;
use crate::sink::Sink;
use crate::spec::{Algorithm, Partitioning};
use crate::util::error::{Error, Result};
use crate::util::side::Both;
use crate::value::Hash;

pub struct Planned {
    pub plan: Plan,
    pub warnings: Vec<String>,
    pub algorithm: Algorithm,
    /// The checksums of a cascade have shown that no row differs.
    pub is_proven_equal: bool,
    pub key_counts: Option<Both<KeyCounts>>,
    pub is_key_checked: bool,
    pub increment: Option<Increment>,
    pub sample: Option<DrawnSample>,
    /// How to group rows for `--partition`.
    pub partitions: Option<Partitions>,
    /// How to group rows for `--time-dimension`.
    pub periods: Option<Partitions>,
}

impl Attempt<'_> {
    pub fn plan(&self, connected: &mut Connected, scoped: Scoped, sinks: &mut [Box<dyn Sink + '_>]) -> Result<Planned> {
        let (spec, hash, sessions) = (self.spec, connected.hash, &mut connected.sessions);
        let Scoped { mut plan, mut warnings, mut key_counts, is_key_checked, increment, sample } = scoped;
        // The pass that left out the shared records has checked the keys.
        if self.files.shared.is_some() {
            plan.is_unique = Both::new(true, true);
        }
        let (algorithm, note) = choose(&spec.strategy, &plan, hash)?;
        warnings.extend(note);
        if spec.outputs.distributions && !self.takes_profile(hash) {
            warnings.push("there are no distributions, since they need a hash that both engines compute".to_string());
        }
        let is_proven_equal = spec.strategy.algorithm == Algorithm::Cascade
            && cascade::mark_equal_columns(self.progress, sessions, &mut plan, hash, &mut key_counts)?;
        if algorithm == Algorithm::Hashdiff && spec.scope.recheck.is_none() && !is_proven_equal {
            accepted_rules::push_down(sessions, &mut plan, hash, &mut key_counts)?;
        }
        let (partitions, periods) = self.partitions(sessions, &mut plan, &mut warnings)?;
        sinks.iter_mut().try_for_each(|sink| sink.prepare(sessions, &mut plan))?;
        Ok(Planned {
            plan,
            warnings,
            algorithm,
            is_proven_equal,
            key_counts,
            is_key_checked,
            increment,
            sample,
            partitions,
            periods,
        })
    }

    /// Whether to take the columns' distributions. They need a hash, so without one they are left out. A cascade cannot
    /// do without them, so it still tries, and fails.
    pub fn takes_profile(&self, hash: Option<Hash>) -> bool {
        self.spec.wants_profile() && (hash.is_some() || self.spec.strategy.algorithm == Algorithm::Cascade)
    }

    fn partitions(
        &self,
        sessions: &mut Sessions,
        plan: &mut Plan,
        warnings: &mut Vec<String>,
    ) -> Result<(Option<Partitions>, Option<Partitions>)> {
        let mut count = |partitioning: &Option<Partitioning>, option: &str| {
            let Some(partitioning) = partitioning else { return Ok(None) };
            let partitions = Partitions::new(sessions, partitioning, self.spec.privacy, plan, warnings);
            partitions.map(Some).map_err(|error| error.within(option))
        };
        let partitions = count(&self.spec.scope.partition, "--partition")?;
        let periods = count(&self.spec.scope.time_dimension, "--time-dimension")?;
        if let Some(column) = periods.as_ref().map(|periods| &periods.column.columns[0])
            && !column.domain().is_calendar()
        {
            return Err(Error::new(format!("--time-dimension: `{}` is not a date or a timestamp", column.name())));
        }
        Ok((partitions, periods))
    }
}
