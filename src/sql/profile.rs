//! The statements of a profile. Each is one scan, however many columns there are.

use minijinja::context;

use super::expressions::cell;
use super::statement::Statement;
use super::statements::Statements;
use super::table::value;
use super::templates::{query, render};
use crate::dialect::apply;
use crate::util::error::Result;
use crate::util::side::Side;
use crate::value::{Domain, Family};

/// The number of registers in the sketch that estimates distinct values. This many make it accurate to about 3%.
pub const REGISTERS: u64 = 1024;
/// A statistic of fewer values than this says too much about each of them, so it is withheld when values are.
pub const MIN_ANONYMOUS_ROWS: u64 = 5;
/// The most values that are fetched for a column. A column with no more than this has all its categories counted.
pub const MAX_VALUES: usize = 60;
/// SQL for `x`, but 0 if it is tiny and NULL if it is huge. No power of it then underflows or overflows, which is an
/// error in some engines.
const BOUNDED: &str = "case when abs(x) < 1e-30 then 0 when abs(x) < 1e30 then x end";

/// What the second scan asks about a column of numbers.
pub struct Moments {
    pub column: usize,
    /// The boundaries between bins. Each is the start of a bin, and the first bin holds everything below them.
    pub edges: Vec<f64>,
    /// The centre that deviations are measured from, and the scale that they are divided by. It is `None` if their sums
    /// may not be fetched.
    pub frame: Option<(f64, f64)>,
}

/// What the third scan asks about a column.
pub struct Frequent {
    pub column: usize,
    /// Only the values in these registers of the sketch are counted. If the list is empty, all values are.
    pub registers: Vec<u64>,
}

/// A CASE that finds the branch for column number `n` by binary search, so that a cell costs little in a wide table.
fn case_by_column(branches: &[(usize, String)], n: &str) -> Option<String> {
    // Some engines nest CASE only ten deep, and the branches need a few levels of their own.
    (!branches.is_empty()).then(|| binary_search_case(branches, n, branches.len().div_ceil(32).max(4)))
}

fn binary_search_case(branches: &[(usize, String)], n: &str, leaf_size: usize) -> String {
    if branches.len() <= leaf_size {
        let whens = branches.iter().map(|(column, sql)| format!("\n    when {column} then {sql} "));
        return format!("case {n} {}end", whens.collect::<String>());
    }
    let (low, high) = branches.split_at(branches.len() / 2);
    format!(
        "case when {n} < {} then {} else {} end",
        high[0].0,
        binary_search_case(low, n, leaf_size),
        binary_search_case(high, n, leaf_size)
    )
}

impl Statements<'_> {
    /// A query with a row for each cell of `columns`. It has the column's number as `n`, and then the named `values`.
    fn cells(&self, side: Side, columns: &[usize], values: Vec<(&str, String)>) -> Result<String> {
        let expressions = &self.dialect(side).expressions;
        let values: Vec<[String; 2]> = values.into_iter().map(|(name, sql)| [name.to_string(), sql]).collect();
        render(
            "cells",
            context! {
                rows => self.rows(side)?,
                numbers => columns.to_vec(),
                values,
                spread => expressions.spread.clone(),
                fence => expressions.fence.clone(),
                syntax => self.syntax(side),
            },
        )
    }

    fn syntax(&self, side: Side) -> minijinja::Value {
        value(&self.dialect(side).syntax)
    }

    fn per_column_or_null(&self, columns: &[usize], sql: impl Fn(usize) -> Option<String>) -> String {
        self.per_column(columns, sql).unwrap_or("null".to_string())
    }

    /// SQL that evaluates, for each cell, what `sql` gives for its column. It is `None` if `sql` gives nothing at all.
    fn per_column(&self, columns: &[usize], sql: impl Fn(usize) -> Option<String>) -> Option<String> {
        let branch = |&column: &usize| {
            Some((column, format!("case when {} is not null then {} end", cell("r", column), sql(column)?)))
        };
        case_by_column(&columns.iter().filter_map(branch).collect::<Vec<_>>(), "p.n")
    }

    fn digests(&self, side: Side, columns: &[usize]) -> String {
        self.per_column_or_null(columns, |column| {
            Some(self.cheapest_digest_of(side, &self.canonical(side, "r", column)))
        })
    }

    /// SQL for each cell as a float. It gives NULL, typed as a float, in a column that does not hold numbers.
    fn numbers(&self, side: Side, columns: &[usize]) -> String {
        let expressions = &self.dialect(side).expressions;
        let number = |column: usize| {
            let (pair, own) = (&self.plan.columns[column], &self.plan.columns[column].sides[side]);
            // A decimal with no declared size may not fit a float.
            let is_plain = (matches!(own.rule.family, Family::Integer | Family::Float64)
                || (own.rule.family == Family::Decimal && own.class.contains('(')))
                && own.rule.native.is_some()
                && own.rule.refer.is_none();
            let can_be_read = is_plain || own.form.is_some();
            (pair.domain() == Domain::Number && !pair.is_boolean() && can_be_read).then(|| {
                match &expressions.to_float {
                    Some(to_float) if is_plain => apply(to_float, &cell("r", column)),
                    _ => apply(&expressions.text_to_float, &self.canonical(side, "r", column)),
                }
            })
        };
        let no_number = || apply(&expressions.text_to_float, &self.dialect(side).syntax.no_text);
        self.per_column(columns, number).unwrap_or_else(no_number)
    }

    /// The first scan, for each column's counts and statistics. `templates/profile_totals.sql` says what it returns.
    pub fn profile_totals(&self, side: Side, shows_values: bool) -> Result<Statement> {
        let columns: Vec<usize> = (0..self.plan.columns.len()).collect();
        let cells =
            self.cells(side, &columns, vec![("d", self.digests(side, &columns)), ("x", self.numbers(side, &columns))])?;
        let sum = |sql: &str| apply(&self.dialect(side).expressions.sum_digests, sql);
        query(
            "profile_totals",
            context! {
                cells, shows_values,
                x => BOUNDED,
                // Snowflake takes even a literal with an exponent for a decimal, and keeps only six places of a quotient.
                least_digest => apply(self.dialect(side).expressions.to_float.as_deref().unwrap_or("{v}"), "least_digest"),
                fence => self.dialect(side).expressions.fence.clone(),
                registers => REGISTERS,
                syntax => self.syntax(side),
                register => self.dialect(side).modulo("d", REGISTERS),
                min_numbers => if shows_values { 1 } else { MIN_ANONYMOUS_ROWS },
                partial_checksum => sum("coalesce(d, 0)"),
                checksum => sum("checksum"),
            },
        )
    }

    /// The second scan. Each row of its result has a column's number, a bin or else a month, the number of rows in
    /// that, and the sums of the first three powers of the column's deviations.
    pub fn profile_bins(&self, side: Side, moments: &[Moments], dates: &[usize]) -> Result<Statement> {
        let mut columns: Vec<usize> =
            moments.iter().map(|request| request.column).chain(dates.iter().copied()).collect();
        columns.sort_unstable();
        let dialect = self.dialect(side);
        let day = |column: usize| Some(dialect.start(&self.canonical(side, "r", column), 10));
        let days = self.per_column(dates, day).unwrap_or_else(|| dialect.syntax.no_text.clone());
        // Text in a column of dates that is not a date is a row's own data, and must not leave the database.
        let period = format!("case when v like '____-__-__' then {} end", dialect.start("v", 7));
        let cells = self.cells(side, &columns, vec![("x", self.numbers(side, &columns)), ("v", days)])?;
        let bin = |request: &Moments| {
            let below: String =
                request.edges.iter().enumerate().map(|(bin, edge)| format!("when x < {edge:e} then {bin} ")).collect();
            (
                request.column,
                format!("case when x is null or abs(x) >= 1e30 then null {below}else {} end", request.edges.len()),
            )
        };
        let deviation = |request: &Moments| {
            request.frame.map(|(centre, scale)| (request.column, format!("({BOUNDED} - ({centre:e})) / {scale:e}")))
        };
        let typed = |sql: Option<String>| sql.unwrap_or("case when 1 = 0 then x end".to_string());
        let bin = case_by_column(&moments.iter().map(bin).collect::<Vec<_>>(), "n");
        let deviation = case_by_column(&moments.iter().filter_map(deviation).collect::<Vec<_>>(), "n");
        query(
            "profile_bins",
            context! {
                cells, period,
                bin => typed(bin),
                deviation => typed(deviation),
                fence => dialect.expressions.fence.clone(),
                syntax => self.syntax(side),
            },
        )
    }

    /// The third scan. Each row of its result has a column's number, a frequent value, the number of rows that have it,
    /// and the number of distinct values counted. If a `salt` is given, a salted digest stands in for the value.
    pub fn profile_values(
        &self,
        side: Side,
        requests: &[Frequent],
        most: usize,
        salt: Option<&str>,
    ) -> Result<Statement> {
        let columns: Vec<usize> = requests.iter().map(|request| request.column).collect();
        let mut values = vec![("d", self.digests(side, &columns))];
        if salt.is_none() {
            let start = |column: usize| Some(self.dialect(side).start(&self.canonical(side, "r", column), 80));
            values.push(("v", self.per_column_or_null(&columns, start)));
        }
        let counted = |request: &Frequent| {
            let registers: Vec<String> = request.registers.iter().map(u64::to_string).collect();
            let is_counted = if registers.is_empty() {
                "1".to_string()
            } else {
                format!(
                    "case when {} in ({}) then 1 end",
                    self.dialect(side).modulo("d", REGISTERS),
                    registers.join(", ")
                )
            };
            (request.column, is_counted)
        };
        // PostgreSQL would expect few cells to pass a test for 1, and so sort them where a hash table is quicker.
        let condition = format!(
            "{} is not null",
            case_by_column(&requests.iter().map(counted).collect::<Vec<_>>(), "n").unwrap_or("null".to_string())
        );
        let label = salt.map_or("d, v".to_string(), |salt| {
            format!("{}, null", self.salted(side, &apply(&self.dialect(side).syntax.to_text, "d"), salt))
        });
        query(
            "profile_values",
            context! {
                cells => self.cells(side, &columns, values)?,
                condition, label, most,
                shows_values => salt.is_none(),
                syntax => self.syntax(side),
            },
        )
    }

    /// Returns the sum of the rows' digests. Then, for each of `columns`, it returns the sum of the digests of that
    /// column together with the key.
    pub fn keyed_checksums(&self, side: Side, columns: &[usize]) -> Result<Statement> {
        let expressions = &self.dialect(side).expressions;
        let sum = |indexes: Vec<usize>| {
            apply(&expressions.sum_digests, &apply(&expressions.bits60, &self.fingerprint(side, "r", indexes)))
        };
        let of_column = |&column: &usize| sum(self.plan.key_indexes().chain([column]).collect());
        let sums = [sum((0..self.plan.columns.len()).collect())].into_iter().chain(columns.iter().map(of_column));
        self.select(side, sums.collect(), None)
    }

    /// The statements of a profile, as a script. Bins and registers depend on the first scan, so those here are
    /// examples.
    pub fn profile_script(&self, shows_values: bool) -> Result<String> {
        let columns = || 0..self.plan.columns.len();
        let is_number = |column: &usize| {
            self.plan.columns[*column].domain() == Domain::Number && !self.plan.columns[*column].is_boolean()
        };
        let moments: Vec<Moments> = columns()
            .filter(is_number)
            .map(|column| Moments { column, edges: vec![0.0, 50.0, 100.0], frame: Some((50.0, 30.0)) })
            .collect();
        let dates: Vec<usize> = columns().filter(|&column| self.plan.columns[column].domain().is_calendar()).collect();
        let frequent: Vec<Frequent> = columns().map(|column| Frequent { column, registers: Vec::new() }).collect();
        let numbered: Vec<String> =
            columns().map(|column| format!("{column} is {}", self.plan.columns[column].name())).collect();
        let mut text = super::script::comment(&format!(
            "Each cell becomes a row, in which n is its column: {}.",
            numbered.join(", ")
        ));
        text += &self.step("Profile: counts, checksums, distinct values, range and mean.", |side| {
            self.profile_totals(side, shows_values)
        })?;
        if !moments.is_empty() || !dates.is_empty() {
            text += &self.step("Profile: histograms, months, spread and skew. The bins are examples.", |side| {
                self.profile_bins(side, &moments, &dates)
            })?;
        }
        let salt = (!shows_values).then_some("a new salt in each run");
        text += &self.step("Profile: the most frequent values.", |side| {
            self.profile_values(side, &frequent, MAX_VALUES, salt)
        })?;
        Ok(text)
    }

    pub fn checksum_script(&self) -> Result<String> {
        let columns: Vec<usize> = self.plan.value_indexes().collect();
        let title = "Cascade: a checksum of whole rows, and one of each column with its key. Rows are then compared in the columns that diverge.";
        self.step(title, |side| self.keyed_checksums(side, &columns))
    }
}
