//! Sharing one scan among several connections to a server, which `--connections-per-side` allows.

use std::thread;

use super::session::Session;
use crate::dialect::fill;
use crate::sql::{Part, Statement};
use crate::util::error::{Kind, Result};

impl Session {
    /// Runs `work` for each part of a scan at once, on this connection and on further ones that are then closed. If
    /// only one connection is allowed, there is one part.
    pub fn in_parts<T: Send>(&mut self, work: impl Fn(&mut Session, Part) -> Result<T> + Sync) -> Result<Vec<T>> {
        let mut further = self.open_further()?;
        let count = 1 + further.len() as u64;
        self.connections_used = self.connections_used.max(count);
        let work = &work;
        let mut results = thread::scope(|scope| {
            let threads = (1..).zip(&mut further);
            let threads: Vec<_> =
                threads.map(|(number, session)| scope.spawn(move || work(session, Part { number, count }))).collect();
            let first = work(self, Part { number: 0, count });
            let rest =
                threads.into_iter().map(|own| own.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)));
            std::iter::once(first).chain(rest).collect::<Vec<_>>()
        });
        // The other parts run on after one fails. A timeout that then stops them must not hide that failure.
        results.sort_by_key(|result| matches!(result, Err(error) if error.kind == Kind::Stopped));
        results.into_iter().collect()
    }

    /// Opens the further connections, in this one's snapshot if the engine can share it.
    fn open_further(&mut self) -> Result<Vec<Session>> {
        let statements = &self.dialect.session;
        if self.max_connections < 2 || !self.dialect.capabilities.scans_in_parts {
            return Ok(Vec::new());
        }
        let import = match &statements.share_snapshot {
            Some([export, import]) => {
                let snapshot = self.value(&Statement::metadata(export))?.unwrap_or_default();
                Some(fill(import, &[("snapshot", &self.dialect.literal(&snapshot))]))
            }
            None => None,
        };
        let begin: Vec<String> = import.into_iter().chain(statements.begin.iter().cloned()).collect();
        let open = |_| {
            let mut session = self.reopen()?;
            session.begin_with(&begin).map(|()| session)
        };
        (1..self.max_connections).map(open).collect()
    }

    /// Whether a scan was shared among connections that each had a snapshot of their own.
    pub fn used_several_snapshots(&self) -> bool {
        self.connections_used > 1 && self.dialect.session.share_snapshot.is_none()
    }

    /// What the report says of the snapshots in which the rows were read.
    pub fn consistency(&self) -> String {
        let (each, count) = (&self.dialect.session.consistency, self.connections_used);
        match count {
            _ if self.was_refused_snapshot => "no snapshot, since a database that was read does not allow them".into(),
            1 => each.clone(),
            _ if self.used_several_snapshots() => format!("{each} for each of {count} connections"),
            _ => format!("{each}, shared by {count} connections"),
        }
    }
}
