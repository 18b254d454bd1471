//! The one error type: what failed, and what to try.

use std::fmt::{self, Display};

use super::side::Side;

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// What a caller can do about an error other than show it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// Trying again would not help.
    Final,
    /// A working connection was lost, so a new one may succeed.
    Transient,
    /// No connection could be made.
    Unreachable,
    /// The server will not let this user in, so no statement can succeed.
    Denied,
    /// A statement would scan more than `--max-bytes` has left.
    OverBudget,
    /// The work was told to stop: Ctrl-C, the time limit, or a failure on the other side.
    Stopped,
    /// The engine cannot hash these rows, though it may be able to send them.
    Unhashable,
    /// The server had too little shared memory for the parallel plan that it chose.
    OutOfSharedMemory,
    /// A statement read a database that does not allow snapshots.
    NoSnapshot,
    /// New tables were replacing old ones, and the exchange could be neither finished nor undone.
    HalfWritten,
    /// An entry of the rules file does not fit the sides.
    UnfitRule,
    /// A side's table does not exist.
    NoTable(Side),
}

#[derive(Clone, Debug)]
pub struct Error {
    pub kind: Kind,
    message: String,
    hint: Option<String>,
}

impl Error {
    pub fn new(message: impl Display) -> Self {
        Self { kind: Kind::Final, message: message.to_string(), hint: None }
    }

    /// What a panic is reported as.
    pub fn bug() -> Self {
        Self::new("internal error").hint("this is a bug in whydiff; please report it")
    }

    /// Adds advice unless the error already has some, since the advice given nearest to the cause is the most specific.
    pub fn hint(mut self, hint: impl Display) -> Self {
        self.hint.get_or_insert_with(|| hint.to_string());
        self
    }

    /// Replaces the advice, for a caller that knows better.
    pub fn with_hint(self, hint: impl Display) -> Self {
        Self { hint: Some(hint.to_string()), ..self }
    }

    /// The message without the hint.
    pub fn message(&self) -> &str {
        &self.message
    }

    pub fn of_kind(self, kind: Kind) -> Self {
        Self { kind, ..self }
    }

    /// Prefixes the message with where the failure happened. An error of kind `Stopped` is left alone, since the place
    /// did not cause it.
    pub fn within(self, place: impl Display) -> Self {
        match self.kind {
            Kind::Stopped => self,
            _ => Self { message: format!("{place}: {}", self.message), ..self },
        }
    }

    /// Applies `change` to both the message and the hint.
    pub fn rewrite(self, change: impl Fn(&str) -> String) -> Self {
        Self { kind: self.kind, message: change(&self.message), hint: self.hint.as_deref().map(change) }
    }
}

impl Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.message)?;
        if let Some(hint) = &self.hint {
            write!(f, "\n  hint: {hint}")?;
        }
        Ok(())
    }
}

impl std::error::Error for Error {}

/// Turns another library's error into an [`Error`] whose message starts with what was being done.
pub trait Context<T> {
    fn context(self, doing: impl Display) -> Result<T>;
}

impl<T, E: Display> Context<T> for Result<T, E> {
    fn context(self, doing: impl Display) -> Result<T> {
        self.map_err(|cause| Error::new(format!("{doing}: {cause}")))
    }
}
