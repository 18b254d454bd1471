//! Limits on the requests that wait for a database. Each connection, and each pair of them, has a limit of its own, so
//! that one which hangs holds up nobody who uses another.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, PoisonError};

use tokio::sync::{OwnedSemaphorePermit, Semaphore};

/// Each lookup takes a thread, and requests need some of those too.
const MAX_IN_ALL: usize = 256;

pub struct Lookups {
    by_connections: Mutex<BTreeMap<Vec<String>, Arc<Semaphore>>>,
    in_all: Arc<Semaphore>,
    limit: usize,
}

impl Lookups {
    pub fn new(limit: usize) -> Self {
        Self { by_connections: Mutex::default(), in_all: Arc::new(Semaphore::new(MAX_IN_ALL)), limit }
    }

    /// Returns what must be held while the lookup runs, or `None` if too many do.
    pub fn admit(&self, connections: Vec<String>) -> Option<[OwnedSemaphorePermit; 2]> {
        let mut all = self.by_connections.lock().unwrap_or_else(PoisonError::into_inner);
        let own = all.entry(connections).or_insert_with(|| Arc::new(Semaphore::new(self.limit)));
        Some([Arc::clone(own).try_acquire_owned().ok()?, Arc::clone(&self.in_all).try_acquire_owned().ok()?])
    }
}
