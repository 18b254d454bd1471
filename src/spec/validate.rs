//! Validating settings into a spec. Everything that can be refused without a connection is refused here.

use std::collections::BTreeMap;

use super::accept::Rules;
use super::connection::Driver;
use super::file::SpecFile;
use super::groups::{
    Equality, ExitPolicy, KeyChoice, Limits, Materialize, Outputs, Privacy, Scope, Selection, Strategy, ToleranceSpec,
    Window,
};
use super::mappings::Corrections;
use super::scale::Partitioning;
use super::settings::{FileOptions, Settings};
use super::sides::{Origin, Relation, Remote, SideSpec};
use super::units::Threshold;
use super::values::{Algorithm, FailOn, Scalar, SideSettings, Tolerances};
use super::{Spec, units};
use crate::dialect::Dialect;
use crate::util::error::{Context, Error, Result};
use crate::util::side::{Both, Side};
use crate::value::{Moment, Tolerance};

pub const MIN_MEMORY_BYTES: u64 = 64_000_000;
const MAX_CONNECTIONS_PER_SIDE: u32 = 64;
const UNIT_ROWS: u64 = 5_000_000;

impl Settings {
    pub fn into_spec(self, file: &SpecFile) -> Result<Spec> {
        let sides = Both::try_from_fn(|side| self.side(side, file).map_err(|error| error.within(side)))?;
        let spec = Spec {
            equality: self.equality(&sides)?,
            selection: self.selection(&sides, file)?,
            scope: self.scope(file)?,
            strategy: self.strategy(&sides)?,
            outputs: self.outputs()?,
            privacy: self.privacy(),
            exit_policy: self.exit_policy()?,
            limits: self.limits()?,
            sides,
            settings: self,
        };
        spec.check()?;
        Ok(spec)
    }

    fn selection(&self, sides: &Both<SideSpec>, file: &SpecFile) -> Result<Selection> {
        Ok(Selection {
            key: self.key_choice()?,
            columns: self.columns.clone().unwrap_or_default(),
            exclude: self.exclude.clone().unwrap_or_default(),
            excluded_by_connection: sides.as_ref().map(|side| side.exclude.clone()),
            exclude_audit: self.exclude_audit.unwrap_or(false),
            map: self.map.clone().into_iter().flatten().map(|(source, target)| Both::new(source, target)).collect(),
            auto_map: self.no_auto_map != Some(true),
            corrections: Corrections::read(&self.mappings_path(file))?,
            table: sides.source.origin.short_name(),
            is_one_of_many: self.is_one_of_many.unwrap_or(false),
        })
    }

    fn scope(&self, file: &SpecFile) -> Result<Scope> {
        let partitioning = |text: &Option<String>, option: &str| {
            text.as_deref().map(|text| Partitioning::parse(text, option)).transpose()
        };
        Ok(Scope {
            window: self.window.as_deref().map(parse_window).transpose()?,
            incremental: self.incremental(file)?,
            sampling: self.sampling()?,
            recheck: self.recheck.clone(),
            settle: parsed("--settle", &self.settle, units::duration)?,
            partition: partitioning(&self.partition, "--partition")?,
            time_dimension: partitioning(&self.time_dimension, "--time-dimension")?,
        })
    }

    fn equality(&self, sides: &Both<SideSpec>) -> Result<Equality> {
        let rules = Rules::read(self.accept.as_deref())?;
        let tolerances = match &self.tolerance {
            Some(written) => parse_tolerances(written)?,
            None => Vec::new(),
        };
        Ok(Equality {
            tolerances,
            all_text: self.all_text.unwrap_or(false),
            assume_timezone: self.assume_timezone.clone(),
            strict_schema: self.strict_schema.unwrap_or(false),
            accepted: rules.for_table(&self.table_names(sides)),
            rules,
            is_one_of_many: self.is_one_of_many.unwrap_or(false),
        })
    }

    fn strategy(&self, sides: &Both<SideSpec>) -> Result<Strategy> {
        let has_one_connection = sides.source.origin.connection() == sides.target.origin.connection();
        Ok(Strategy {
            algorithm: self.algorithm.unwrap_or_default(),
            bisection_factor: self.bisection_factor,
            bisection_threshold: self.bisection_threshold,
            unit_rows: self.unit_rows.unwrap_or(UNIT_ROWS),
            is_one_database: !need_separate_statements(sides)? && has_one_connection,
        })
    }

    fn outputs(&self) -> Result<Outputs> {
        if self.rows_of.is_some() && self.rows.is_none() {
            return Err(Error::new("--rows-of needs --rows, to name the file"));
        }
        Ok(Outputs {
            rows: self.rows.clone(),
            rows_of: self.rows_of.clone().unwrap_or_default(),
            materialize: self.materialize()?,
            save_rules: self.save_rules.clone(),
            distributions: self.distributions.unwrap_or(false),
            sampled_distributions: self.recheck.is_none()
                && self.sampled_distributions.unwrap_or(self.is_for_page == Some(true) && self.distributions.is_none()),
            llm: self.llm_spec()?,
        })
    }

    fn privacy(&self) -> Privacy {
        let (no_values, show_values) = (self.no_values.unwrap_or(false), self.show_values.unwrap_or(false));
        let algorithm = self.algorithm.unwrap_or_default();
        let hides_values = no_values || (algorithm == Algorithm::Profile && !show_values);
        Privacy {
            no_values,
            show_values,
            hides_values,
            keeps_values_in_place: hides_values || (algorithm == Algorithm::Cascade && !show_values),
            lists_statements: self.is_for_page == Some(true),
        }
    }

    fn exit_policy(&self) -> Result<ExitPolicy> {
        Ok(ExitPolicy {
            fail_on: self.fail_on.clone().unwrap_or(vec![FailOn::Rows, FailOn::Schema]),
            fail_above: parsed("--fail-above", &self.fail_above, Threshold::parse)?,
            min_rows: self.min_rows.unwrap_or(0),
        })
    }

    fn side(&self, side: Side, file: &SpecFile) -> Result<SideSpec> {
        let (settings, own_filter, expressions, options, sheet) = match side {
            Side::Source => {
                (&self.source, &self.source_where, &self.source_expr, &self.source_file, &self.source_sheet)
            }
            Side::Target => {
                (&self.target, &self.target_where, &self.target_expr, &self.target_file, &self.target_sheet)
            }
        };
        let mut filters: Vec<String> = self.filter.iter().chain(own_filter).cloned().collect();
        let (mut exclude, mut threads) = (Vec::new(), None);
        let columns = settings.as_ref().and_then(|side| side.columns.as_ref()).map(declared_columns).transpose()?;
        let origin = match settings.clone().unwrap_or_default() {
            SideSettings { frame: Some(frame), .. } => Origin::Frame(frame),
            SideSettings { file: Some(path), connection: None, table: None, query: None, .. } => {
                let options = FileOptions { sheet: sheet.clone(), ..FileOptions::default() }
                    .over(options.clone().unwrap_or_default());
                Origin::of_path(path, options)
            }
            SideSettings { file: None, connection, table, query, .. }
                if table.is_some() != query.is_some() && (connection.is_some() || columns.is_some()) =>
            {
                let relation = match table {
                    Some(table) => Relation::Table(table),
                    None => read_query(query.unwrap_or_default())?,
                };
                match connection.map(|name| file.connection(&name)).transpose()? {
                    Some((connection, connection_settings)) => {
                        filters.extend(connection_settings.filter);
                        (exclude, threads) = (connection_settings.exclude, connection_settings.threads);
                        match (connection.driver, relation) {
                            (Driver::Iceberg, Relation::Table(path)) => Origin::File {
                                path,
                                options: FileOptions::default(),
                                remote: Some(Remote::Catalog(connection)),
                            },
                            (_, relation) => Origin::Database { connection, relation },
                        }
                    }
                    None => Origin::Unconnected { relation },
                }
            }
            _ => {
                return Err(Error::new("it must be a file, or a connection with either a table or a query").hint(
                    format!(r#"write {side} = {{ file = "..." }} or {side} = {{ connection = "...", table = "..." }}"#),
                ));
            }
        };
        let expressions = expressions.clone().into_iter().flatten().collect();
        let at = parsed(&format!("--{side}-at"), Both::new(&self.source_at, &self.target_at)[side], parse_moment)?;
        if at.is_some() && matches!(origin, Origin::Frame(_)) {
            return Err(Error::new(format!("--{side}-at: a data frame has no time travel")));
        }
        let is_one_of_many = self.is_one_of_many.unwrap_or(false);
        Ok(SideSpec { origin, at, filters, expressions, exclude, is_one_of_many, columns, threads })
    }

    /// The names by which an entry of the rules file can refer to this comparison.
    fn table_names(&self, sides: &Both<SideSpec>) -> Vec<String> {
        let origins = [&sides.source.origin, &sides.target.origin];
        let own = origins.into_iter().flat_map(|origin| [origin.short_name(), origin.name().to_string()]);
        self.table_names.clone().unwrap_or_else(|| own.chain(self.name.clone()).collect())
    }

    pub fn mappings_path(&self, file: &SpecFile) -> std::path::PathBuf {
        self.mappings.clone().unwrap_or_else(|| file.beside(Corrections::DEFAULT_PATH))
    }

    fn materialize(&self) -> Result<Option<Materialize>> {
        let is_history = self.append.unwrap_or(false);
        if is_history && self.materialize.is_none() {
            return Err(Error::new("--append needs --materialize, to name the table"));
        }
        Ok(self.materialize.clone().map(|table| Materialize { table, is_history }))
    }

    fn key_choice(&self) -> Result<KeyChoice> {
        let split = |column: &String| match column.split_once('=') {
            Some((source, target)) => (source.to_string(), Some(target.to_string())),
            None => (column.clone(), None),
        };
        match (self.key.as_deref().unwrap_or_default(), self.no_key.unwrap_or(false)) {
            ([], true) => Ok(KeyChoice::None),
            ([], false) => Ok(KeyChoice::Find),
            (_, true) => Err(Error::new("--key and --no-key contradict each other").hint("drop one of them")),
            (columns, false) => Ok(KeyChoice::Given(columns.iter().map(split).collect())),
        }
    }

    fn limits(&self) -> Result<Limits> {
        let memory_bytes =
            parsed("--memory-limit", &self.memory_limit, units::bytes)?.unwrap_or(Limits::default().memory_bytes);
        if memory_bytes < MIN_MEMORY_BYTES {
            return Err(Error::new("--memory-limit must be at least 64MB"));
        }
        if self.threads == Some(0) {
            return Err(Error::new("--threads must be at least 1"));
        }
        let connections_per_side = self.connections_per_side.unwrap_or(1);
        if !(1..=MAX_CONNECTIONS_PER_SIDE).contains(&connections_per_side) {
            return Err(Error::new(format!("--connections-per-side must be from 1 to {MAX_CONNECTIONS_PER_SIDE}")));
        }
        Ok(Limits {
            threads: self.threads,
            connections_per_side,
            memory_bytes,
            is_confined: false,
            max_bytes: parsed("--max-bytes", &self.max_bytes, units::bytes)?,
            timeout: parsed("--timeout", &self.timeout, units::duration)?,
        })
    }
}

/// Whether a side is read at a past time, on an engine where one statement cannot read at two different times.
pub(super) fn need_separate_statements(sides: &Both<SideSpec>) -> Result<bool> {
    match sides.source.origin.connection() {
        Some(connection) if sides.any(|side| side.at.is_some()) => {
            Ok(Dialect::chosen(&connection.dialect())?.history.has_one_time_a_statement)
        }
        _ => Ok(false),
    }
}

fn parsed<T>(option: &str, amount: &Option<Scalar>, parse: fn(&str) -> Result<T>) -> Result<Option<T>> {
    amount.as_ref().map(|amount| parse(&amount.to_string()).map_err(|error| error.within(option))).transpose()
}

fn parse_moment(text: &str) -> Result<Moment> {
    Moment::parse(text).ok_or_else(|| {
        Error::new(format!("`{text}` is not a time or a version"))
            .hint("write it like '2031-03-30 14:00', with an offset unless it is UTC, or like 42")
    })
}

fn parse_tolerance(text: &str) -> Result<Tolerance> {
    Tolerance::parse(text).ok_or_else(|| {
        Error::new(format!("`{text}` is not a tolerance"))
            .hint("write an amount (0.01), a percentage (0.1%) or a time (2s, 500ms)")
    })
}

fn parse_window(text: &str) -> Result<Window> {
    let Some((column, length)) = text.rsplit_once(':') else { return Ok(Window { column: text.into(), length: None }) };
    match length.trim().parse::<jiff::Span>() {
        Ok(length) if length.is_positive() => Ok(Window { column: column.trim().into(), length: Some(length) }),
        _ => Err(Error::new(format!("--window: `{length}` is not a length of time")).hint("write it like placed:3d")),
    }
}

fn declared_columns(columns: &serde_json::Map<String, serde_json::Value>) -> Result<Vec<(String, String)>> {
    let declared = |(name, type_name): (&String, &serde_json::Value)| match type_name.as_str() {
        Some(type_name) => Ok((name.clone(), type_name.to_string())),
        None => Err(Error::new(format!("the type of `{name}` must be a string, such as \"bigint\""))),
    };
    columns.iter().map(declared).collect()
}

fn read_query(query: String) -> Result<Relation> {
    let Some(path) = query.strip_prefix('@') else { return Ok(Relation::Query(query)) };
    let text = std::fs::read_to_string(path).context(format!("cannot read the query in {path}"))?;
    Ok(Relation::Query(text.trim_start_matches('\u{feff}').to_string()))
}

fn parse_tolerances(written: &Tolerances) -> Result<Vec<ToleranceSpec>> {
    let split = |text: &String| match text.rsplit_once('=') {
        Some((column, amount)) => (Some(column.to_string()), amount.to_string()),
        None => (None, text.clone()),
    };
    let by_column = |amounts: &BTreeMap<String, Scalar>| {
        amounts.iter().map(|(column, amount)| (Some(column.clone()), amount.to_string())).collect()
    };
    let pairs: Vec<(Option<String>, String)> = match written {
        Tolerances::All(amount) => vec![split(&amount.to_string())],
        Tolerances::Several(entries) => entries.iter().map(split).collect(),
        Tolerances::ByColumn(amounts) => by_column(amounts),
    };
    pairs
        .into_iter()
        .map(|(column, written)| Ok(ToleranceSpec { column, tolerance: parse_tolerance(&written)?, written }))
        .collect()
}
