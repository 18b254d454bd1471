//! Sign-ins that all the connections of a process share, so that a person is asked only once.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, PoisonError, TryLockError};

use crate::util::error::Result;
use crate::util::stop::{POLL_INTERVAL, Stop};

pub struct PerProcess<T>(Mutex<BTreeMap<String, Arc<Mutex<Option<T>>>>>);

impl<T> PerProcess<T> {
    pub const fn new() -> Self {
        Self(Mutex::new(BTreeMap::new()))
    }

    /// Lets `work` read or replace the sign-in of `identity`. Others with that identity wait until it is done.
    pub fn update<R>(&self, identity: &str, stop: &Stop, work: impl FnOnce(&mut Option<T>) -> Result<R>) -> Result<R> {
        let entry =
            Arc::clone(self.0.lock().unwrap_or_else(PoisonError::into_inner).entry(identity.to_string()).or_default());
        loop {
            match entry.try_lock() {
                Ok(mut held) => return work(&mut held),
                Err(TryLockError::Poisoned(held)) => return work(&mut held.into_inner()),
                Err(TryLockError::WouldBlock) => stop.sleep(POLL_INTERVAL)?,
            }
        }
    }
}
