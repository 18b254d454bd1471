//! whydiff compares files, tables and queries inside their own databases, and says why they differ.
//!
//! Its stable interfaces are the command line, the JSON report and the servers, so this library exposes
//! only the program's entry point. `docs/architecture.md` has the code map.

#![forbid(unsafe_code)]

mod checkpoint;
mod cli;
mod dbt;
mod diff;
mod engine;
mod error;
mod explain;
mod http;
mod mcp;
mod model;
mod parts;
mod phrase;
mod plan;
mod profile;
mod progress;
mod report;
mod schema;
mod scratch;
mod server;
mod service;
mod side;
mod spec;
mod sql;
mod stop;
#[cfg(feature = "testing")]
#[doc(hidden)]
pub mod testing;
mod transcript;
mod value;

pub use cli::run;
