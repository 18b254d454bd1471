//! The two sides of a comparison, and a pair of anything indexed by them.

use std::fmt::{self, Display};
use std::ops::{Index, IndexMut};

use serde::{Deserialize, Serialize};

use super::error::Result;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Side {
    Source,
    Target,
}

impl Side {
    pub const BOTH: [Side; 2] = [Side::Source, Side::Target];

    pub fn other(self) -> Side {
        match self {
            Side::Source => Side::Target,
            Side::Target => Side::Source,
        }
    }
}

impl Display for Side {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Side::Source => "source",
            Side::Target => "target",
        })
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Both<T> {
    pub source: T,
    pub target: T,
}

impl<T> Both<T> {
    pub fn new(source: T, target: T) -> Self {
        Self { source, target }
    }

    pub fn from_fn(mut make: impl FnMut(Side) -> T) -> Self {
        Self::new(make(Side::Source), make(Side::Target))
    }

    pub fn try_from_fn(mut make: impl FnMut(Side) -> Result<T>) -> Result<Self> {
        Ok(Self::new(make(Side::Source)?, make(Side::Target)?))
    }

    pub fn as_ref(&self) -> Both<&T> {
        Both::new(&self.source, &self.target)
    }

    pub fn map<U>(self, mut change: impl FnMut(T) -> U) -> Both<U> {
        Both::new(change(self.source), change(self.target))
    }

    /// Changes both values at once, on the threads that rayon has been given.
    pub fn par_try_map<U: Send>(self, change: impl Fn(Side, T) -> Result<U> + Sync) -> Result<Both<U>>
    where
        T: Send,
    {
        let (source, target) = rayon::join(|| change(Side::Source, self.source), || change(Side::Target, self.target));
        Ok(Both::new(source?, target?))
    }

    pub fn all(&self, test: impl Fn(&T) -> bool) -> bool {
        test(&self.source) && test(&self.target)
    }

    pub fn any(&self, test: impl Fn(&T) -> bool) -> bool {
        test(&self.source) || test(&self.target)
    }
}

impl<T> Index<Side> for Both<T> {
    type Output = T;

    fn index(&self, side: Side) -> &T {
        match side {
            Side::Source => &self.source,
            Side::Target => &self.target,
        }
    }
}

impl<T> IndexMut<Side> for Both<T> {
    fn index_mut(&mut self, side: Side) -> &mut T {
        match side {
            Side::Source => &mut self.source,
            Side::Target => &mut self.target,
        }
    }
}
