//! Small summaries of a column's cells, which can be added up over its parts.

use std::ops::AddAssign;

/// Cells that can be read only one of two ways, and cells that give a different value each way.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Votes {
    pub(super) first: u64,
    pub(super) second: u64,
    pub either: u64,
}

impl Votes {
    /// Counts a cell, and says whether it could be read at all.
    pub(super) fn cast<T: PartialEq>(&mut self, first: Option<T>, second: Option<T>) -> bool {
        match (first, second) {
            (None, None) => return false,
            (Some(_), None) => self.first += 1,
            (None, Some(_)) => self.second += 1,
            (first, second) => self.either += u64::from(first != second),
        }
        true
    }

    pub fn is_empty(&self) -> bool {
        self.first + self.second == 0
    }

    /// The choice that every telling cell agrees on.
    pub fn winner<T>(&self, first: T, second: T) -> Option<T> {
        match (self.first > 0, self.second > 0) {
            (true, false) => Some(first),
            (false, true) => Some(second),
            _ => None,
        }
    }
}

/// Whether some texts are all the same one.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Variety {
    #[default]
    None,
    /// With its hash.
    One(u64),
    Many,
}

impl Variety {
    pub fn of(text: &str) -> Self {
        Self::One(xxhash_rust::xxh3::xxh3_64(text.as_bytes()))
    }

    pub fn is_varied(self) -> bool {
        self == Self::Many
    }
}

impl AddAssign for Variety {
    fn add_assign(&mut self, other: Self) {
        *self = match (*self, other) {
            (Self::None, only) | (only, Self::None) => only,
            (first, second) if first == second => first,
            _ => Self::Many,
        };
    }
}

impl AddAssign for Votes {
    fn add_assign(&mut self, other: Self) {
        self.first += other.first;
        self.second += other.second;
        self.either += other.either;
    }
}
