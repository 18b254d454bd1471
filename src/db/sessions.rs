//! The two sides' sessions together.

use super::session::{Session, none_if_refused};
use crate::util::error::{Error, Result};
use crate::util::side::{Both, Side};
use crate::value::Hash;

/// A session for each side, or one for both when they are in one database, so that they share a snapshot.
pub struct Sessions {
    source: Session,
    target: Option<Session>,
    /// The name of each side in error messages.
    labels: Both<String>,
}

impl Sessions {
    pub fn shared(session: Session, labels: Both<String>) -> Self {
        Self { source: session, target: None, labels }
    }

    pub fn separate(sessions: Both<Session>, labels: Both<String>) -> Self {
        Self { source: sessions.source, target: Some(sessions.target), labels }
    }

    pub fn is_shared(&self) -> bool {
        self.target.is_none()
    }

    /// Refuses `option` if neither engine can estimate the bytes that a statement would scan.
    pub fn require_estimates(&self, option: &str) -> Result<()> {
        let mut dialects = [&self.source].into_iter().chain(&self.target).map(|session| session.dialect);
        if dialects.any(|dialect| dialect.capabilities.estimates_bytes) {
            return Ok(());
        }
        Err(Error::new(format!("{option}: neither side's engine can tell what a statement would scan"))
            .hint("bound the work with --timeout, --where or --sample"))
    }

    pub fn of(&mut self, side: Side) -> &mut Session {
        match (side, &mut self.target) {
            (Side::Target, Some(target)) => target,
            _ => &mut self.source,
        }
    }

    /// Runs `work` for both sides, in parallel if each has its own connection.
    pub fn each_with<I: Send, T: Send>(
        &mut self,
        inputs: Both<I>,
        work: impl Fn(Side, &mut Session, I) -> Result<T> + Sync,
    ) -> Result<Both<T>> {
        let work = |side: Side, session: &mut Session, input| {
            work(side, session, input).map_err(|error| error.within(&self.labels[side]))
        };
        let Some(target) = &mut self.target else {
            return Ok(Both::new(
                work(Side::Source, &mut self.source, inputs.source)?,
                work(Side::Target, &mut self.source, inputs.target)?,
            ));
        };
        let stop = self.source.stop.clone();
        stop.on_both(Both::new((&mut self.source, inputs.source), (target, inputs.target)), |side, (session, input)| {
            work(side, session, input)
        })
    }

    pub fn each<T: Send>(&mut self, work: impl Fn(Side, &mut Session) -> Result<T> + Sync) -> Result<Both<T>> {
        self.each_with(Both::new((), ()), |side, session, ()| work(side, session))
    }

    /// Runs `work` once for each connection. If the sides share one, the target's result is `T::default()`.
    pub fn each_connection<T: Send + Default>(
        &mut self,
        work: impl Fn(&mut Session) -> Result<T> + Sync,
    ) -> Result<Both<T>> {
        let is_shared = self.is_shared();
        self.each(|side, session| if is_shared && side == Side::Target { Ok(T::default()) } else { work(session) })
    }

    /// The cheapest hash that both sides compute correctly. Within one database, it need not be of UTF-8.
    pub fn common_hash(&mut self) -> Result<Option<Hash>> {
        for hash in Hash::ALL {
            if self.is_shared() && self.source.can_hash_own_encoding(hash)? {
                return Ok(Some(hash));
            }
            let lacks_hash = self.each_connection(|session| Ok(!session.can_hash(hash)?))?;
            if !lacks_hash.any(|lacks| *lacks) {
                return Ok(Some(hash));
            }
        }
        Ok(None)
    }

    /// Whether both sides compute the same native digests. Call it outside a snapshot, which a failure could end.
    pub fn share_native_digest(&mut self) -> Result<bool> {
        if Side::BOTH.into_iter().any(|side| self.of(side).dialect.expressions.native_digest.is_none()) {
            return Ok(false);
        }
        let digests = self.each_connection(|session| match session.dialect.known_native_digests() {
            Some(statement) => none_if_refused(session.numbers(&statement)),
            None => Ok(None),
        })?;
        let tells_apart = matches!(digests.source.as_deref(), Some([first, second]) if first != second);
        Ok(tells_apart && (self.is_shared() || digests.source == digests.target))
    }

    /// Describes, for the report, how consistent the snapshots of the two sides are.
    pub fn consistency(&self) -> String {
        let of = Session::consistency;
        match &self.target {
            Some(target) => format!("source: {}; target: {}; taken separately", of(&self.source), of(target)),
            None => format!("both sides: {}", of(&self.source)),
        }
    }
}

/// A profile is made of digests, so it cannot do without a hash.
pub fn hash_for_profile(hash: Option<Hash>) -> Result<Hash> {
    hash.ok_or_else(|| {
        Error::new("a profile needs a hash that both engines compute correctly").hint("`whydiff doctor` checks each")
    })
}
