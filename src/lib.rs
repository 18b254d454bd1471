//! whydiff compares files, tables and queries inside their own databases, and says why they differ.
//!
//! Its stable interfaces are the command line, the JSON report and the servers, so this library exposes
//! only the program's entry point. `docs/architecture.md` has the code map.

#![forbid(unsafe_code)]

mod access;
mod api;
#[doc(hidden)]
pub mod bindings;
mod cli;
mod compare;
mod db;
mod dbt;
mod dialect;
mod engine;
mod evidence;
mod explain;
mod files;
mod keys;
mod llm;
mod mcp;
mod plan;
mod profile;
mod repair;
mod report;
mod rows;
mod run;
mod schema;
mod scope;
mod server;
mod sink;
mod spec;
mod sql;
#[cfg(feature = "testing")]
#[doc(hidden)]
pub mod testing;
mod util;

pub use cli::run;
use whydiff_core::{expr, search, value};
