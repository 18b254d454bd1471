//! Saved comparisons, with their schedules and the causes that people accepted. Each is a file in the state folder.

use std::collections::BTreeMap;
use std::fs;
use std::path::PathBuf;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::store::{new_id, now, read_versioned, write_json};
use crate::report::ListedCause;
use crate::spec::{Accepted, duration};
use crate::util::error::{Context, Error, Result};

const VERSION: u32 = 1;
const MAX_INTERVAL: Duration = Duration::from_secs(366 * 86_400);

#[derive(Clone, Serialize, Deserialize)]
pub struct Comparison {
    version: u32,
    pub id: String,
    pub name: String,
    /// Who saved it last, and when.
    pub by: String,
    pub saved: Time,
    /// It grows with each edit, so that one person's edit cannot undo another's unseen.
    pub revision: u64,
    pub spec: Value,
    pub schedule: Option<Schedule>,
    pub next_run: Option<Time>,
    /// Those that expired or were withdrawn stay, as a record.
    pub acceptances: Vec<Acceptance>,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Schedule {
    /// A duration, such as `6h`.
    every: String,
    /// The time of the first run, from which the others are counted.
    from: Option<Time>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Acceptance {
    pub id: String,
    pub cause: ListedCause,
    /// The run in which the cause was found.
    pub diff: String,
    pub reason: String,
    pub by: String,
    pub at: Time,
    pub expires: Option<Time>,
    pub withdrawn: Option<Withdrawal>,
    pub entries: Vec<Accepted>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Withdrawal {
    pub by: String,
    pub at: Time,
    /// It was withdrawn because the comparison was given other sides.
    pub with_sides: bool,
}

/// A time, written as in RFC 3339.
#[derive(Clone, Copy, PartialEq, PartialOrd, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Time(pub Timestamp);

impl TryFrom<String> for Time {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse().map(Self).map_err(|_| format!("`{text}` is not a time such as 2031-01-31T06:00:00Z"))
    }
}

impl From<Time> for String {
    fn from(time: Time) -> Self {
        format!("{:.0}", time.0)
    }
}

impl Schedule {
    /// The first time of a run that is later than `after`.
    pub fn next(&self, after: Time) -> Result<Time> {
        let every = duration(&self.every).map_err(|error| error.within("schedule"))?;
        if !(Duration::from_secs(1)..=MAX_INTERVAL).contains(&every) {
            return Err(Error::new("schedule: `every` must be from 1s to 366d"));
        }
        let (every, from) = (every.as_secs() as i64, self.from.unwrap_or(after).0.as_second());
        let passed = ((after.0.as_second() - from).div_euclid(every) + 1).max(0);
        Timestamp::from_second(from + passed * every).map(Time).context("schedule")
    }
}

impl Acceptance {
    pub fn is_in_force(&self) -> bool {
        self.withdrawn.is_none() && self.expires.is_none_or(|end| now() < end)
    }

    /// The entries for a rules file. Their reason says who accepted them, so that every report does too.
    fn signed_entries(&self) -> impl Iterator<Item = Accepted> {
        let until = self.expires.map(|end| format!(", until {}", String::from(end))).unwrap_or_default();
        let reason = format!("{} (accepted by {} at {}{until})", self.reason, self.by, String::from(self.at));
        self.entries.iter().map(move |entry| Accepted { reason: Some(reason.clone()), ..entry.clone() })
    }
}

impl Comparison {
    pub fn new(name: String, by: String, spec: Value) -> Self {
        let (schedule, next_run, acceptances) = (None, None, Vec::new());
        Self {
            version: VERSION,
            id: new_id(),
            name,
            by,
            saved: now(),
            revision: 1,
            spec,
            schedule,
            next_run,
            acceptances,
        }
    }

    pub fn set_schedule(&mut self, schedule: Option<Schedule>) -> Result<()> {
        if schedule != self.schedule {
            self.schedule = schedule.map(|own| Schedule { from: own.from.or(Some(now())), ..own });
            self.next_run = self.schedule.as_ref().map(|own| own.next(now())).transpose()?;
        }
        Ok(())
    }

    pub fn in_force(&self) -> impl Iterator<Item = &Acceptance> {
        self.acceptances.iter().filter(|acceptance| acceptance.is_in_force())
    }

    pub fn rules(&self) -> Vec<Accepted> {
        self.in_force().flat_map(Acceptance::signed_entries).collect()
    }

    /// Whether a run of this spec gets any acceptance. What was accepted of other sides does not apply to it.
    pub fn has_rules_for(&self, spec: &Value) -> bool {
        self.has_sides_of(spec) && self.in_force().next().is_some()
    }

    pub fn has_sides_of(&self, spec: &Value) -> bool {
        ["source", "target"].iter().all(|side| self.spec[side] == spec[side])
    }
}

pub struct Saved {
    folder: PathBuf,
    all: Mutex<BTreeMap<String, Comparison>>,
}

/// All the saved comparisons, held so that nobody else changes one meanwhile.
pub struct Held<'a> {
    folder: &'a PathBuf,
    all: MutexGuard<'a, BTreeMap<String, Comparison>>,
}

impl Saved {
    pub fn open(folder: PathBuf) -> Result<Self> {
        fs::create_dir_all(&folder).context("cannot keep the saved comparisons")?;
        let paths =
            fs::read_dir(&folder).context("cannot list the saved comparisons")?.flatten().map(|entry| entry.path());
        let read = |path: PathBuf| read_versioned(&path, VERSION).map(|own: Comparison| (own.id.clone(), own));
        let all =
            paths.filter(|path| path.extension().is_some_and(|own| own == "json")).map(read).collect::<Result<_>>()?;
        Ok(Self { folder, all: Mutex::new(all) })
    }

    pub fn hold(&self) -> Held<'_> {
        Held { folder: &self.folder, all: self.all.lock().unwrap_or_else(PoisonError::into_inner) }
    }

    pub fn find(&self, id: &str) -> Option<Comparison> {
        self.hold().get(id).cloned()
    }
}

impl Held<'_> {
    pub fn get(&self, id: &str) -> Option<&Comparison> {
        self.all.get(id)
    }

    pub fn all(&self) -> impl Iterator<Item = &Comparison> {
        self.all.values()
    }

    pub fn put(&mut self, comparison: &Comparison) -> Result<()> {
        write_json(&self.folder.join(format!("{}.json", comparison.id)), comparison)?;
        self.all.insert(comparison.id.clone(), comparison.clone());
        Ok(())
    }

    pub fn remove(&mut self, comparison: &Comparison) -> Result<()> {
        fs::remove_file(self.folder.join(format!("{}.json", comparison.id))).context("cannot remove the comparison")?;
        self.all.remove(&comparison.id);
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn runs_are_counted_from_the_first() {
        let time = |text: &str| Time::try_from(format!("2031-01-{text}:00:00Z")).unwrap();
        let next = |after: &str| {
            String::from(Schedule { every: "1d".into(), from: Some(time("10T06")) }.next(time(after)).unwrap())
        };
        assert_eq!(
            ["01T00", "10T06", "20T05", "20T07"].map(next),
            ["10T06", "11T06", "20T06", "21T06"].map(|own| String::from(time(own)))
        );
    }
}
