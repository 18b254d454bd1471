//! What a run has cost so far, and a line on the terminal that shows it.

use std::io::{IsTerminal, Write};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use indicatif::{ProgressBar, ProgressFinish, ProgressState, ProgressStyle};

use super::phrase::{counted, size};
use super::transcript::Transcript;

#[derive(Debug, Default)]
pub struct Counter(AtomicU64);

impl Counter {
    pub fn add(&self, amount: u64) {
        self.0.fetch_add(amount, Ordering::Relaxed);
    }

    pub fn get(&self) -> u64 {
        self.0.load(Ordering::Relaxed)
    }
}

#[derive(Debug, Default)]
pub struct Meter {
    pub queries: Counter,
    pub rows_fetched: Counter,
    pub bytes_fetched: Counter,
    /// The sum of the engines' estimates. They are asked for only under `--max-bytes`.
    pub bytes_scanned: Counter,
    /// Rows whose digest hashdiff asked an engine for.
    pub rows_hashed: Counter,
    pub rows_loaded: Counter,
    /// From object storage and the web.
    pub bytes_downloaded: Counter,
    pub milliseconds_explaining: Counter,
    pub transcript: Mutex<Transcript>,
}

#[derive(Clone)]
pub struct Progress {
    pub meter: Arc<Meter>,
    line: ProgressBar,
    is_silent: bool,
    /// More work follows, so `finish` leaves the line on the terminal.
    is_continued: bool,
}

impl Progress {
    /// Draws no progress line, but still prints announcements.
    pub fn hidden() -> Self {
        Self { meter: Arc::default(), line: ProgressBar::hidden(), is_silent: false, is_continued: false }
    }

    /// Prints nothing, not even announcements. A server uses it, because its log must not hold its callers' results.
    pub fn silent() -> Self {
        Self { is_silent: true, ..Self::hidden() }
    }

    /// Draws on stderr, if that is a terminal.
    pub fn visible() -> Self {
        if !std::io::stderr().is_terminal() {
            return Self::hidden();
        }
        let meter = Arc::<Meter>::default();
        let shown = Arc::clone(&meter);
        let rows = move |_: &ProgressState, out: &mut dyn std::fmt::Write| {
            let rows_read = shown.rows_fetched.get() + shown.rows_loaded.get();
            if rows_read > 0 {
                // A progress line that cannot be drawn is no reason to stop.
                let _ = write!(out, "{} read", counted(rows_read, "row"));
            } else if shown.bytes_downloaded.get() > 0 {
                let _ = write!(out, "{} downloaded", size(shown.bytes_downloaded.get()));
            }
        };
        let style = ProgressStyle::with_template("{spinner} {msg}  {rows:.dim}  {elapsed:.dim}")
            .unwrap_or_else(|_| ProgressStyle::default_spinner());
        let line =
            ProgressBar::new_spinner().with_style(style.with_key("rows", rows)).with_finish(ProgressFinish::AndClear);
        line.enable_steady_tick(Duration::from_millis(120));
        Self { meter, line, is_silent: false, is_continued: false }
    }

    /// The same progress, for work that is only the first part of what it shows.
    pub fn continued(&self) -> Self {
        Self { is_continued: true, ..self.clone() }
    }

    pub fn phase(&self, phase: impl Into<String>) {
        self.line.set_message(phase.into());
    }

    /// The text that was last given to `phase`.
    pub fn current_phase(&self) -> String {
        self.line.message()
    }

    /// Prints a permanent line on stderr, above the progress line.
    pub fn announce(&self, text: &str) {
        if !self.is_silent {
            // If stderr cannot be written, there is nowhere to report that.
            let _ = self.line.suspend(|| writeln!(std::io::stderr(), "{text}"));
        }
    }

    pub fn finish(&self) {
        if !self.is_continued {
            self.line.finish_and_clear();
        }
    }
}
