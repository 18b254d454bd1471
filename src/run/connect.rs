//! The stage `connect`: opening a snapshot of each side, reading its columns, and checking its engine.

use super::attempt::Attempt;
use super::explain::Explained;
use super::plan::Planned;
use crate::compare::{Comparison, Job};
use crate::db::{Session, Sessions, inspect, self_check};
use crate::engine::Access;
use crate::llm::column_comments;
use crate::plan::Input;
use crate::sink::Results;
use crate::spec::Origin;
use crate::util::error::{Error, Result};
use crate::util::side::{Both, Side};
use crate::value::Hash;

pub struct Connected {
    pub sessions: Sessions,
    /// A hash that both engines compute correctly, if there is one.
    pub hash: Option<Hash>,
    pub has_native_digest: bool,
    pub inputs: Both<Input>,
}

impl Attempt<'_> {
    pub fn connect(&self) -> Result<Connected> {
        let mut sessions = self.open_sessions()?;
        if self.spec.limits.max_bytes.is_some() {
            sessions.require_estimates("--max-bytes")?;
        }
        let hash = sessions.common_hash()?;
        let has_native_digest = sessions.share_native_digest()?;
        let mut inputs = self.inspect(&mut sessions)?;
        let hash = self_check::verify(&mut sessions, &mut inputs, hash)?;
        Ok(Connected { sessions, hash, has_native_digest, inputs })
    }

    pub fn open_sessions(&self) -> Result<Sessions> {
        self.progress.phase("Connecting");
        let labels = Both::from_fn(|side| format!("{side} `{}`", self.spec.sides[side].origin.name()));
        if self.spec.strategy.is_one_database {
            return Ok(Sessions::shared(self.open_session(Side::Source)?, labels));
        }
        Ok(Sessions::separate(self.stop.on_both(Both::new((), ()), |side, ()| self.open_session(side))?, labels))
    }

    pub fn open_session(&self, side: Side) -> Result<Session> {
        let meter = &self.progress.meter;
        let mut session = match &self.spec.sides[side].origin {
            Origin::Database { connection, .. } => {
                Session::open_from(self.pool, connection, Access::Read, &self.spec.limits, self.stop, meter)?
            }
            Origin::File { .. } | Origin::Frame(_) if let Some(engine) = self.files.connect() => {
                Session::new(engine?, self.stop, meter)?
            }
            _ => {
                return Err(Error::new(format!("the {side} has no connection"))
                    .hint("give it one; without, `compile` works if both sides declare their columns"));
            }
        };
        let bounds = [self.spec.limits.threads, self.spec.sides[side].threads];
        session.max_connections = bounds.into_iter().flatten().fold(self.spec.limits.connections_per_side, u32::min);
        Ok(session.with_privacy(self.spec.privacy))
    }

    /// Opens the snapshots, and reads each side's columns and keys.
    pub fn inspect(&self, sessions: &mut Sessions) -> Result<Both<Input>> {
        sessions.each_connection(Session::begin)?;
        self.progress.phase("Reading columns and keys");
        let mut inputs = sessions.each(|side, session| {
            inspect::inspect(session, &self.spec.sides[side], side, self.files.loaded[side].as_ref())
        })?;
        // The clause holds for a whole statement, so on one connection both sides would be read at the same time.
        if sessions.is_shared() && sessions.of(Side::Source).time_travel_clause.is_some() {
            return Err(Error::new("this server reads a whole statement at one time, which its URL did not show")
                .hint("for Fabric, begin the URL with fabric://"));
        }
        inspect::fill_blank_files(&mut inputs);
        Ok(inputs)
    }

    /// Closes the connections, after reading the column comments that a sink may need. They must be closed before the
    /// sinks run, because an embedded database cannot be opened for writing while it is open for reading.
    pub fn disconnect<'r>(
        &self,
        job: &'r Job,
        mut connected: Connected,
        planned: &Planned,
        found: &'r Comparison,
        explained: &'r Explained,
    ) -> Result<Results<'r>> {
        let mut comments = Vec::new();
        if self.spec.outputs.llm.is_some() {
            comments = column_comments(&self.spec.sides, &mut connected.sessions)?;
        }
        Ok(Results {
            job,
            rows: &found.unequal,
            is_sample: found.is_sample(),
            counts: &found.counts,
            has_unique_keys: found.is_unique,
            has_repeated_keys: found.repeated_keys.any(|rows| *rows > 0),
            explanation: &explained.explanation,
            column_comments: comments,
            next_watermark: planned.increment.as_ref().and_then(|increment| increment.next_after(found)),
        })
    }
}
