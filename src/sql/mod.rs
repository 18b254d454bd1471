//! SQL text: dialects, quoting, checks on users' SQL, and the statements of a plan. Nothing here connects.

mod check;
mod conditions;
mod dialect;
mod expressions;
mod hashing;
mod join;
mod quote;
mod rules;
mod statements;
#[cfg(test)]
mod tests;

pub use dialect::{Dialect, FileSnippets, Native, TypeRule};
pub use hashing::{Buckets, Hash, Listing, Locator};
pub use join::SampleRates;
pub use quote::{fill, split_name};
pub use rules::{Literals, RuleWriter};
pub use statements::Statements;
