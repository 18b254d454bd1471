//! What both test binaries share: real databases, and running the real program.

pub mod database;
pub mod doctor;
pub mod explained;
pub mod found_rules;
pub mod generated;
#[allow(dead_code, reason = "the tests of drivers use more of it")]
pub mod http;
pub mod large;
mod migrated;
pub mod program;
pub mod programs;
pub mod repairs;
pub mod required;
pub mod served;
pub mod spellings;
pub mod tables;
pub mod writers;

use std::sync::Mutex;

pub use database::{Database, Engine};
pub use program::{Folder, Run};

/// Runs every check on two threads, and fails with all the faults rather than the first.
pub fn check_all<T: Send>(items: Vec<T>, check: impl Fn(T) -> Vec<String> + Sync) {
    assert!(!items.is_empty(), "there was nothing to check");
    let (pending, faults) = (Mutex::new(items.into_iter()), Mutex::new(Vec::new()));
    let next = || pending.lock().unwrap().next();
    std::thread::scope(|scope| {
        for _ in 0..2 {
            scope.spawn(|| {
                while let Some(item) = next() {
                    let found = check(item);
                    faults.lock().unwrap().extend(found);
                }
            });
        }
    });
    let faults = faults.into_inner().unwrap();
    assert!(faults.is_empty(), "{} faults:\n{}", faults.len(), faults.join("\n"));
}

/// The options for each algorithm that can compare two sides. The bisection is forced to split even three rows.
pub fn algorithms(is_one_database: bool) -> Vec<&'static [&'static str]> {
    let mut all: Vec<&[&str]> =
        vec![&["-a", "hashdiff", "--bisection-factor", "2", "--bisection-threshold", "1"], &["-a", "localdiff"]];
    all.extend(is_one_database.then_some(&["-a", "joindiff"][..]));
    all
}
