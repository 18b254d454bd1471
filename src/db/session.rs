//! A connection with its dialect, inside one read-only snapshot.

use std::borrow::Cow;
use std::sync::Arc;

use crate::dialect::{Dialect, fill};
use crate::engine::{Access, Described, Each, Engine, Row, SqlitePool};
use crate::spec::{Connection, Limits, Privacy};
use crate::sql::{Statement, StatementKind};
use crate::util::error::{Error, Kind, Result};
use crate::util::progress::Meter;
use crate::util::stop::Stop;
use crate::value::Hash;

pub struct Session {
    pub(super) engine: Box<dyn Engine>,
    pub dialect: &'static Dialect,
    pub(super) stop: Stop,
    pub(super) meter: Arc<Meter>,
    is_in_snapshot: bool,
    /// A statement met a database that does not allow snapshots, so the session does without them.
    pub(super) was_refused_snapshot: bool,
    /// The schema of a table that is named without one, once it has been asked for.
    pub(super) default_schema: Option<String>,
    /// How many times a failed statement has ended the snapshot, so that a new one had to be opened.
    pub snapshots_lost: u32,
    /// A time-travel clause that is appended to every statement that reads rows, so that it reads all its tables as
    /// they were at that time.
    pub time_travel_clause: Option<String>,
    access: Access,
    privacy: Privacy,
    /// How this session was opened, or `None` for one on the loaded files.
    origin: Option<(Connection, Limits)>,
    /// How many connections a scan may be shared among, this one included.
    pub max_connections: u32,
    /// The most connections that a scan was shared among.
    pub(super) connections_used: u64,
}

impl Session {
    pub fn open(
        connection: &Connection,
        access: Access,
        limits: &Limits,
        stop: &Stop,
        meter: &Arc<Meter>,
    ) -> Result<Self> {
        Self::open_from(&SqlitePool::default(), connection, access, limits, stop, meter)
    }

    /// Like `open`, but takes a connection from `pool` if it has one.
    pub fn open_from(
        pool: &SqlitePool,
        connection: &Connection,
        access: Access,
        limits: &Limits,
        stop: &Stop,
        meter: &Arc<Meter>,
    ) -> Result<Self> {
        let chosen = connection.chosen_dialect().map(|name| Dialect::chosen(&name)).transpose()?;
        let engine = crate::engine::connect(connection, access, limits, stop, pool)?;
        // An HTTP driver first contacts its server with the first statement, so a failure here is one of connecting.
        let mut session = Self::start(engine, chosen, access, stop, meter)
            .map_err(|error| error.within(format!("cannot connect to {connection}")))?;
        session.origin = Some((connection.clone(), *limits));
        Ok(session)
    }

    /// Opens another session like this one.
    pub(super) fn reopen(&self) -> Result<Self> {
        let (connection, limits) = self.origin.as_ref().ok_or_else(|| Error::new("files have only one connection"))?;
        Ok(Self::open(connection, self.access, limits, &self.stop, &self.meter)?.with_privacy(self.privacy))
    }

    pub fn new(engine: Box<dyn Engine>, stop: &Stop, meter: &Arc<Meter>) -> Result<Self> {
        Self::start(engine, None, Access::Read, stop, meter)
    }

    fn start(
        mut engine: Box<dyn Engine>,
        chosen: Option<&'static Dialect>,
        access: Access,
        stop: &Stop,
        meter: &Arc<Meter>,
    ) -> Result<Self> {
        let dialect = match chosen {
            Some(dialect) => dialect,
            None => Dialect::named(engine.dialect())?,
        };
        engine.send_with_each(&dialect.session.settings);
        let mut session = Self {
            engine,
            dialect,
            stop: stop.clone(),
            meter: Arc::clone(meter),
            is_in_snapshot: false,
            was_refused_snapshot: false,
            default_schema: None,
            snapshots_lost: 0,
            time_travel_clause: None,
            access,
            privacy: Privacy::default(),
            origin: None,
            max_connections: 1,
            connections_used: 1,
        };
        if let (Some(sql), None) = (&dialect.session.variant, chosen)
            && let Some(name) = session.value(&Statement::metadata(sql))?
        {
            session.dialect = Dialect::named(&name)?;
        }
        session.control_all(&session.dialect.session.open)?;
        for sql in &session.dialect.session.optional {
            none_if_refused(session.control(sql))?;
        }
        Ok(session)
    }

    /// Makes the session record statements, and show the engine's messages, only as far as `privacy` allows.
    pub fn with_privacy(mut self, privacy: Privacy) -> Self {
        self.privacy = privacy;
        self
    }

    /// Whether the engine gives the known digest with `hash`. Call it outside a snapshot, which a failure could end.
    pub fn can_hash(&mut self, hash: Hash) -> Result<bool> {
        let (sql, expected) = self.dialect.known_digest(hash);
        Ok(none_if_refused(self.value(&sql))?.flatten().is_some_and(|digest| digest.parse().ok() == expected))
    }

    /// Whether the engine's digests at least tell texts apart, where they are of another encoding than UTF-8.
    pub fn can_hash_own_encoding(&mut self, hash: Hash) -> Result<bool> {
        if !self.dialect.session.hashes_own_encoding {
            return Ok(false);
        }
        let digests = none_if_refused(self.numbers(&self.dialect.digests_of_two_texts(hash)))?;
        Ok(matches!(digests.as_deref(), Some([first, second]) if first != second))
    }

    /// Opens a snapshot, after ending any that is open.
    pub fn begin(&mut self) -> Result<()> {
        let statements = &self.dialect.session;
        self.begin_with(if self.was_refused_snapshot { &statements.begin_without_snapshot } else { &statements.begin })
    }

    /// Opens a transaction that may write. It is rolled back unless it is committed.
    pub fn begin_writing(&mut self) -> Result<()> {
        self.begin_with(&self.dialect.writing.begin)
    }

    pub fn commit(&mut self) -> Result<()> {
        self.control_all(self.dialect.writing.commit.as_slice())?;
        self.is_in_snapshot = false;
        Ok(())
    }

    /// Opens a transaction with these statements, after rolling back any that is open.
    pub fn begin_with(&mut self, begin: &[String]) -> Result<()> {
        self.end()?;
        let statements = &self.dialect.session;
        self.control_all(begin)?;
        self.is_in_snapshot = true;
        // The session's id is read in every transaction, because a pooler may give each one another connection.
        if let (Some(id), Some(cancel)) = (&statements.id, &statements.cancel)
            && let Some(id) = none_if_refused(self.numbers(&Statement::metadata(id)))?
        {
            let id: Vec<String> = id.iter().map(u64::to_string).collect();
            self.engine.cancel_with(fill(cancel, &[("id", &id.join(", "))]));
        }
        Ok(())
    }

    /// Runs statements that are allowed to fail, and returns `None` if the engine refuses one. Where a failure ends the
    /// transaction and the engine has no savepoints, a new snapshot is opened, and counted in `snapshots_lost`.
    pub fn attempt<T>(&mut self, work: impl FnOnce(&mut Self) -> Result<T>) -> Result<Option<T>> {
        let (statements, capabilities) = (&self.dialect.session, &self.dialect.capabilities);
        if let Some([set, return_to]) = &statements.savepoint {
            self.control(set)?;
            let answer = none_if_refused(work(self))?;
            return self.control(return_to).map(|()| answer);
        }
        let answer = none_if_refused(work(self))?;
        if answer.is_none() && !statements.survives_failure && !statements.begin.is_empty() {
            // An in-process engine loses nothing, since no one can write to a file that it has open for reading.
            self.snapshots_lost += u32::from(!capabilities.in_process);
            self.begin()?;
        }
        Ok(answer)
    }

    /// Runs `read` with the engine set to scan in stored order, so that a relation's first rows are always the same.
    pub fn in_stored_order<T>(&mut self, read: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        let Some([on, off]) = &self.dialect.session.stored_order else { return read(self) };
        self.control(on)?;
        let rows = read(self)?;
        self.control(off).map(|()| rows)
    }

    pub fn end(&mut self) -> Result<()> {
        if std::mem::take(&mut self.is_in_snapshot) {
            self.control_all(self.dialect.session.end.as_slice())?;
        }
        Ok(())
    }

    pub fn query(&mut self, statement: &Statement, mut each: impl FnMut(Row) -> Result<()>) -> Result<()> {
        let mut has_rows = false;
        let result = self.query_once(statement, &mut |row| {
            has_rows = true;
            each(row)
        });
        match result {
            Err(error) if error.kind == Kind::NoSnapshot && !has_rows && !self.was_refused_snapshot => {
                self.was_refused_snapshot = true;
                self.begin()?;
                self.query_once(statement, &mut each)
            }
            result => result,
        }
    }

    fn query_once(&mut self, statement: &Statement, each: Each) -> Result<()> {
        let sql = &match (statement.kind, &self.time_travel_clause) {
            (StatementKind::Write, _) if self.access == Access::Read => {
                return Err(Error::new("a connection that was opened for reading was asked to write"));
            }
            (StatementKind::Read, Some(ending)) => Cow::Owned(format!("{statement}\n{ending}")),
            _ => Cow::Borrowed(&statement.text),
        };
        let estimate = self.charge_estimate(sql)?;
        self.count_statement(sql);
        let (mut rows, mut bytes, mut callback_failed) = (0, 0, false);
        let (meter, stop) = (&self.meter, &self.stop);
        let result = self.engine.query(sql, stop, &mut |row| {
            rows += 1;
            bytes += row.0.iter().flatten().map(|cell| cell.len() as u64).sum::<u64>();
            if rows == 1024 {
                meter.rows_fetched.add(std::mem::take(&mut rows));
                stop.check()?;
            }
            each(row).inspect_err(|_| callback_failed = true)
        });
        meter.rows_fetched.add(rows);
        meter.bytes_fetched.add(bytes);
        result.map_err(|error| if callback_failed { error } else { self.without_values(error) })?;
        estimate.map_or(Ok(()), |estimate| self.charge_bill(estimate, statement.kind))
    }

    fn count_statement(&self, sql: &str) {
        self.meter.queries.add(1);
        if self.privacy.lists_statements {
            let sql =
                if self.privacy.keeps_values_in_place { Cow::Owned(self.dialect.redacted(sql)) } else { sql.into() };
            if let Ok(mut transcript) = self.meter.transcript.lock() {
                transcript.add(self.dialect.engine(), &sql);
            }
        }
    }

    /// Cuts an engine's message down to its first words if values must be hidden. Those words name the kind of fault,
    /// and the rest may hold the value that the engine could not handle, in quotes or not.
    fn without_values(&self, error: Error) -> Error {
        if !self.privacy.hides_values || error.kind != Kind::Final {
            return error;
        }
        let kind = error.message().split([':', '\'', '"', '`', '(']).next().unwrap_or_default();
        let kind: Vec<&str> =
            kind.split_whitespace().take_while(|word| !word.contains(|c: char| c.is_ascii_digit())).collect();
        Error::new(format!("the engine refused a statement ({} …)", kind.join(" ")))
            .hint("the rest of its message could hold a value, and is left out")
    }

    pub fn execute(&mut self, sql: &Statement) -> Result<()> {
        self.query(sql, |_| Ok(()))
    }

    pub fn execute_all(&mut self, statements: &[Statement]) -> Result<()> {
        statements.iter().try_for_each(|sql| self.execute(sql))
    }

    /// Runs one of the dialect's statements about the session or its transaction.
    pub fn control(&mut self, sql: &str) -> Result<()> {
        self.execute(&Statement::control(sql))
    }

    fn control_all(&mut self, statements: &[String]) -> Result<()> {
        statements.iter().try_for_each(|sql| self.control(sql))
    }

    /// Collects all the rows of a result, which should be small.
    pub fn table(&mut self, sql: &Statement) -> Result<Vec<Vec<Option<String>>>> {
        let mut rows = Vec::new();
        self.query(sql, |row| {
            rows.push((0..row.0.len()).map(|index| Ok(row.text(index)?.map(str::to_string))).collect::<Result<_>>()?);
            Ok(())
        })?;
        Ok(rows)
    }

    /// The first cell of the first row, or `None` if it is NULL or there is no row.
    pub fn value(&mut self, sql: &Statement) -> Result<Option<String>> {
        Ok(self.table(sql)?.into_iter().flatten().next().flatten())
    }

    /// The one row of an aggregate query.
    pub fn numbers(&mut self, sql: &Statement) -> Result<Vec<u64>> {
        let mut numbers = None;
        self.query(sql, |row| {
            let cells: Vec<u64> = (0..row.0.len()).map(|index| row.number(index)).collect::<Result<_>>()?;
            numbers = Some(cells);
            Ok(())
        })?;
        numbers.ok_or_else(|| Error::new("the engine sent no row for an aggregate"))
    }

    pub fn count(&mut self, sql: &Statement) -> Result<u64> {
        Ok(self.numbers(sql)?.iter().sum())
    }

    pub fn describe(&mut self, sql: &str) -> Result<Vec<Described>> {
        let Some([name, type_name]) = self.dialect.catalog.described_in else {
            self.count_statement(sql);
            return self.engine.describe(sql, &self.stop).map_err(|error| self.without_values(error));
        };
        let cell = |row: &[Option<String>], index: usize| row.get(index).cloned().flatten().unwrap_or_default();
        Ok(self
            .table(&Statement::metadata(sql))?
            .iter()
            .map(|row| Described { name: cell(row, name), type_name: cell(row, type_name) })
            .collect())
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        // Closing the connection would end the snapshot too, but ending it first lets a pooler reuse its connection.
        let _ = self.end();
    }
}

/// Turns the engine's refusal of a statement into `None`. A lost connection or a stop is still an error.
pub fn none_if_refused<T>(result: Result<T>) -> Result<Option<T>> {
    match result {
        Err(error) if matches!(error.kind, Kind::Final | Kind::OutOfSharedMemory | Kind::NoTable(_)) => Ok(None),
        result => result.map(Some),
    }
}
