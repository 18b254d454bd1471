//! Writes the SQL of a plan or an expression, in each side's dialect. Nothing here connects to a database.

mod bisection;
#[cfg(test)]
mod dbt_package;
mod digest;
#[cfg(feature = "testing")]
mod example_statements;
mod expr;
mod expressions;
mod join;
mod keys;
mod known_values;
mod partitions;
mod profile;
mod sampling;
mod script;
mod statement;
mod statements;
mod storage;
mod table;
mod templates;
#[cfg(test)]
mod tests;
mod tolerance;
mod totals;
mod writing;

pub use bisection::{Buckets, Listing, Locator, Part};
pub use expr::{ExprWriter, Extreme, Literals};
pub use join::{JoinPart, SampleRates};
pub use known_values::Known;
pub use profile::{Frequent, MAX_VALUES, MIN_ANONYMOUS_ROWS, Moments, REGISTERS};
pub use script::comment;
pub use statement::{Statement, StatementKind};
pub use statements::Statements;
pub use storage::{Storage, TypeChooser};
pub use table::DiffQuery;
pub use totals::Aggregates;
pub use writing::{MARK, MARK_PREFIX};
