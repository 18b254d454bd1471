//! Settling on a key and a mapping, with a look at the data where names and constraints leave them open.

mod candidates;
mod glimpse;
mod trial;

pub use glimpse::{PAIRING_SALT, Sample, new_salt};

use super::census::{self, Census};
use super::sessions::Sessions;
use crate::error::Result;
use crate::phrase::listed;
use crate::plan::{Input, Plan};
use crate::schema::{KeyOrigin, Mapping, Pairing, Schema, key_rank};
use crate::side::Both;
use crate::spec::{Algorithm, KeyChoice, Spec};
use crate::sql::{Hash, Statements};
use glimpse::Key;
use trial::{Trial, Trials};

/// Proving a key unique takes a scan, so only so many are tried in each step.
const MAX_CENSUSES: usize = 3;
/// Fewer sampled rows cannot overturn a key.
const MIN_ROWS_TO_OVERTURN: usize = 20;

pub struct Discovery {
    pub plan: Plan,
    /// If finding the key took one.
    pub census: Option<Both<Census>>,
    /// Samples have been looked at, so a key that matches the wrong rows would have shown.
    pub is_tried: bool,
}

#[derive(Clone)]
struct Settled {
    key: Key,
    origin: KeyOrigin,
    census: Option<Both<Census>>,
}

pub struct Explorer<'a> {
    pub spec: &'a Spec,
    pub inputs: &'a Both<Input>,
    pub hash: Option<Hash>,
}

impl Explorer<'_> {
    /// Where names pair every column and there is an evident key, no sample is taken.
    pub fn plan(&self, sessions: &mut Sessions) -> Result<Discovery> {
        let (spec, pairing) = (self.spec, Pairing::new(self.spec, self.schemas())?);
        let evident = self.evident_key(sessions, &pairing)?;
        let has_free = spec.auto_map && pairing.free().all(|columns| !columns.is_empty());
        let is_open = has_free || (evident.is_none() && self.infers_key() && !pairing.usable().is_empty());
        let Some(hash) = self.hash.filter(|_| is_open) else { return self.finish(&pairing, evident, false) };
        let trials = Trials::new(sessions, spec, self.inputs, &pairing, hash)?;
        if let Some(evident) = evident {
            let own = trials.of(sessions, &evident.key)?;
            let rival = self.rival(sessions, &trials, &pairing, &own)?;
            return rival.map_or_else(|| self.finish(&pairing.with(own.matches), Some(evident), true), Ok);
        }
        let found = trials.search(sessions)?;
        let pairing =
            pairing.with(found.first().map_or_else(|| trials.unaligned(sessions), |best| Ok(best.matches.clone()))?);
        let mut key = self.unique_key(sessions, &pairing, &found)?;
        if key.is_none() {
            key = self.evident_key_among(sessions, &pairing, |pair| {
                pairing.matches.iter().any(|found| found.pair == *pair)
            })?;
        }
        self.finish(&pairing, key, true)
    }

    /// A plan on another key, if `key` turns out to bring together rows that do not belong together.
    pub fn reconsider(&self, sessions: &mut Sessions, key: &[Both<usize>]) -> Result<Option<Discovery>> {
        let Some(hash) = self.hash else { return Ok(None) };
        let pairing = Pairing::new(self.spec, self.schemas())?;
        let trials = Trials::new(sessions, self.spec, self.inputs, &pairing, hash)?;
        let own = trials.of(sessions, &key.to_vec())?;
        self.rival(sessions, &trials, &pairing, &own)
    }

    fn schemas(&self) -> Both<&Schema> {
        self.inputs.as_ref().map(|input| &input.schema)
    }

    fn infers_key(&self) -> bool {
        self.spec.key == KeyChoice::Find && self.spec.algorithm != Algorithm::Profile
    }

    fn evident_key(&self, sessions: &mut Sessions, pairing: &Pairing) -> Result<Option<Settled>> {
        self.evident_key_among(sessions, pairing, |_| true)
    }

    /// The given or declared key, or else one of the `open` pairs that is named like a key and proves unique.
    fn evident_key_among(
        &self,
        sessions: &mut Sessions,
        pairing: &Pairing,
        open: impl Fn(&Both<usize>) -> bool,
    ) -> Result<Option<Settled>> {
        // A given key may yet find its partner, and if it does not, `finish` says so.
        let Ok(stated) = Mapping::new(self.spec, self.schemas(), pairing) else { return Ok(None) };
        if !stated.keys.is_empty() {
            return Ok(Some(Settled { key: stated.keys, origin: stated.key_origin, census: None }));
        }
        let rank =
            |pair: Both<usize>| Some((key_rank(&self.inputs.source.schema, pair.source)?, pair.source, pair.target));
        let mut guesses: Vec<_> =
            pairing.usable().into_iter().filter(open).filter_map(rank).filter(|_| self.infers_key()).collect();
        guesses.sort_unstable();
        self.first_unique(
            sessions,
            pairing,
            guesses.into_iter().map(|(_, source, target)| vec![Both::new(source, target)]),
        )
    }

    fn unique_key(&self, sessions: &mut Sessions, pairing: &Pairing, trials: &[Trial]) -> Result<Option<Settled>> {
        let is_fit = |trial: &&Trial| {
            trial.key.iter().all(|pair| pairing.pairs.contains(pair))
                && (trial.is_unique || candidates::is_declared(self.schemas(), &trial.key))
        };
        self.first_unique(
            sessions,
            pairing,
            trials.iter().filter(|_| self.infers_key()).filter(is_fit).map(|trial| trial.key.clone()),
        )
    }

    fn first_unique(
        &self,
        sessions: &mut Sessions,
        pairing: &Pairing,
        keys: impl Iterator<Item = Key>,
    ) -> Result<Option<Settled>> {
        for key in keys.take(MAX_CENSUSES) {
            if candidates::is_declared(self.schemas(), &key) {
                return Ok(Some(Settled { key, origin: KeyOrigin::Declared, census: None }));
            }
            let plan = Plan::new(
                self.spec,
                self.inputs,
                &Mapping::with_key(self.schemas(), pairing, key.clone(), KeyOrigin::Inferred)?,
            )?;
            let census = plan
                .has_exact_keys()
                .then(|| census::take(sessions, Statements { plan: &plan, hash: Hash::Md5 }))
                .transpose()?;
            if census.is_some_and(|census| census.all(Census::is_unique)) {
                return Ok(Some(Settled { key, origin: KeyOrigin::Inferred, census }));
            }
        }
        Ok(None)
    }

    /// Where ids were given out anew, the sides still share a business key.
    fn rival(
        &self,
        sessions: &mut Sessions,
        trials: &Trials,
        pairing: &Pairing,
        own: &Trial,
    ) -> Result<Option<Discovery>> {
        if own.score >= 0.3 || !self.infers_key() {
            return Ok(None);
        }
        let mut better = trials.search(sessions)?;
        better.retain(|trial| trial.rows >= MIN_ROWS_TO_OVERTURN && trial.score >= 0.25 + own.score);
        let Some(pairing) = better.first().map(|best| pairing.with(best.matches.clone())) else { return Ok(None) };
        let Some(key) = self.unique_key(sessions, &pairing, &better)? else { return Ok(None) };
        let names = |key: &Key| {
            key.iter().map(|pair| self.inputs.source.schema.columns[pair.source].name.as_str()).collect::<Vec<_>>()
        };
        let warning = format!(
            "{} does not match the same rows, as when ids are given out anew, so rows were matched on {}; if that is expected, pass --exclude {}",
            listed(names(&own.key)),
            listed(names(&key.key)),
            names(&own.key).join(",")
        );
        let mut discovery = self.finish(&pairing, Some(key), true)?;
        discovery.plan.warnings.push(warning);
        Ok(Some(discovery))
    }

    fn finish(&self, pairing: &Pairing, key: Option<Settled>, is_tried: bool) -> Result<Discovery> {
        let mapping = match &key {
            Some(Settled { key, origin, .. }) => Mapping::with_key(self.schemas(), pairing, key.clone(), *origin)?,
            None => Mapping::new(self.spec, self.schemas(), pairing)?,
        };
        let mut plan = Plan::new(self.spec, self.inputs, &mapping)?;
        if mapping.keys.is_empty() && self.infers_key() {
            plan.warnings.push("no key was declared or found, so a changed row counts as one removed and one added; name a key with --key".to_string());
        }
        Ok(Discovery { plan, census: key.and_then(|key| key.census), is_tried })
    }
}
