//! Telling work in progress to stop.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::mpsc::{RecvTimeoutError, channel};
use std::thread;
use std::time::{Duration, Instant};

use super::error::{Error, Kind, Result};
use super::phrase::size;
use super::side::{Both, Side};

/// How often waiting code looks at its [`Stop`].
pub const POLL_INTERVAL: Duration = Duration::from_millis(50);

/// The signal that work checks to learn whether it must end early. It also holds the run's budget of bytes to scan.
#[derive(Clone, Debug, Default)]
pub struct Stop {
    interrupted: Arc<AtomicBool>,
    /// Whether one side has failed, so that the work on the other side should end.
    abandoned: Arc<AtomicBool>,
    /// When the timeout started, and how long it is.
    limit: Option<(Instant, Duration)>,
    /// The bytes that all the comparisons of a run have scanned together.
    scanned_bytes: Arc<AtomicU64>,
    max_bytes: Option<u64>,
}

impl Stop {
    /// Ends the whole run, as Ctrl-C does.
    pub fn interrupt(&self) {
        self.interrupted.store(true, Ordering::Relaxed);
    }

    pub fn is_interrupted(&self) -> bool {
        self.interrupted.load(Ordering::Relaxed)
    }

    pub fn with_timeout(&self, timeout: Option<Duration>) -> Self {
        Self { limit: timeout.map(|timeout| (Instant::now(), timeout)), ..self.attempt() }
    }

    pub fn with_max_bytes(self, max_bytes: Option<u64>) -> Self {
        Self { max_bytes, ..self }
    }

    pub fn has_max_bytes(&self) -> bool {
        self.max_bytes.is_some()
    }

    /// Charges a statement's bytes to the budget of `--max-bytes`, and returns what was left before the charge.
    pub fn spend(&self, bytes: u64) -> Result<u64> {
        let budget = self.max_bytes.unwrap_or(u64::MAX);
        let add = |scanned: u64| scanned.checked_add(bytes).filter(|sum| *sum <= budget);
        match self.scanned_bytes.fetch_update(Ordering::Relaxed, Ordering::Relaxed, add) {
            Ok(before) => Ok(budget - before),
            Err(scanned) => Err(Error::new(format!(
                "the next statement would scan {}, and {} of --max-bytes {} is spent",
                size(bytes),
                size(scanned),
                size(budget)
            ))
            .hint("raise it, or narrow the comparison with --columns or --where; --estimate says what is needed")
            .of_kind(Kind::OverBudget)),
        }
    }

    /// Replaces a charge to the budget by what the statement was really billed.
    pub fn correct_charge(&self, charged: u64, billed: u64) {
        let correct = |scanned: u64| Some(scanned.saturating_sub(charged).saturating_add(billed));
        let _ = self.scanned_bytes.fetch_update(Ordering::Relaxed, Ordering::Relaxed, correct);
    }

    /// A signal for one attempt, which can be abandoned without ending later ones.
    pub fn attempt(&self) -> Self {
        Self { abandoned: Arc::default(), ..self.clone() }
    }

    /// Fails with [`Kind::Stopped`] if the work must end.
    pub fn check(&self) -> Result<()> {
        let error = if self.is_interrupted() {
            Error::new("interrupted; running statements were cancelled")
        } else if let Some((started, timeout)) = self.limit
            && started.elapsed() > timeout
        {
            Error::new(format!("timed out after {timeout:?}; running statements were cancelled"))
                .hint("raise --timeout, or compare fewer rows with --where")
        } else if self.abandoned.load(Ordering::Relaxed) {
            Error::new("the other side failed")
        } else {
            return Ok(());
        };
        Err(error.of_kind(Kind::Stopped))
    }

    pub fn sleep(&self, duration: Duration) -> Result<()> {
        let started = Instant::now();
        while let Some(left) = duration.checked_sub(started.elapsed()) {
            self.check()?;
            thread::sleep(left.min(POLL_INTERVAL));
        }
        Ok(())
    }

    /// Runs blocking `work`, and calls `cancel` from another thread if it must stop early.
    pub fn watch<T>(&self, cancel: impl Fn() + Send, work: impl FnOnce() -> Result<T>) -> Result<T> {
        self.check()?;
        let (working, finished) = channel::<()>();
        thread::scope(|scope| {
            scope.spawn(move || {
                while finished.recv_timeout(POLL_INTERVAL) == Err(RecvTimeoutError::Timeout) {
                    if self.check().is_err() {
                        cancel();
                    }
                }
            });
            let result = work();
            drop(working);
            result.map_err(|error| self.check().err().unwrap_or(error))
        })
    }

    /// Works on both sides at once. The first to fail stops the other, and its error is the one returned.
    pub fn on_both<I: Send, T: Send>(
        &self,
        inputs: Both<I>,
        work: impl Fn(Side, I) -> Result<T> + Sync,
    ) -> Result<Both<T>> {
        let run = |side, input| work(side, input).inspect_err(|_| self.abandoned.store(true, Ordering::Relaxed));
        let results = thread::scope(|scope| {
            let target = scope.spawn(|| run(Side::Target, inputs.target));
            let source = run(Side::Source, inputs.source);
            (source, target.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
        });
        self.abandoned.store(false, Ordering::Relaxed);
        match results {
            (Ok(source), Ok(target)) => Ok(Both::new(source, target)),
            (Err(source), Err(target)) if source.kind == Kind::Stopped => Err(target),
            (Err(error), _) | (_, Err(error)) => Err(error),
        }
    }
}
