//! SQL text: dialects, quoting, checks on users' SQL, and the statements of a plan. Nothing here connects.

mod check;
mod conditions;
#[cfg(test)]
mod dbt_package;
mod dialect;
mod expressions;
mod hashing;
mod history;
mod join;
mod keys;
mod known;
mod profile;
mod quote;
mod redact;
mod rules;
mod sampling;
mod script;
mod sections;
mod shapes;
mod slices;
#[cfg(feature = "testing")]
mod specimens;
mod statements;
mod storage;
mod syntax;
mod table;
#[cfg(test)]
mod tests;
mod totals;
mod writing;

pub use conditions::Extreme;
pub use dialect::{Dialect, Native, TypeRule};
pub use hashing::{Buckets, Hash, Listing, Locator};
pub use history::Travel;
pub use join::{JoinPart, SampleRates};
pub use known::Known;
pub use profile::{Frequent, Moments, REGISTERS};
pub use quote::{apply, fill, split_name, table_name};
pub use rules::{Literals, RuleWriter};
pub use sections::{Composites, FileSnippets};
pub use statements::Statements;
pub use storage::{Storage, Survey};
pub use table::DiffQuery;
pub use totals::Aggregates;
pub use writing::{MARK, MARK_PREFIX, TableName};
