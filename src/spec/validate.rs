//! From settings to a spec. Everything that can be refused without a connection is refused here.

use std::collections::BTreeMap;

use super::{
    Corrections, FailOn, FileOptions, KeyChoice, Materialize, Moment, Origin, Relation, Resources, Rules, Scalar,
    Settings, SideSettings, SideSpec, Slicing, Spec, SpecFile, Threshold, ToleranceSpec, Tolerances, Window, units,
};
use crate::error::{Context, Error, Result};
use crate::side::{Both, Side};

pub const MIN_MEMORY_BYTES: u64 = 64_000_000;
const UNIT_ROWS: u64 = 5_000_000;

impl Settings {
    pub fn into_spec(self, file: &SpecFile) -> Result<Spec> {
        let sides = Both::try_from_fn(|side| self.side(side, file).map_err(|error| error.within(side)))?;
        let is_for_page = self.is_for_page == Some(true);
        let rules = Rules::read(self.accept.as_deref())?;
        let accepted = rules.for_table(&self.table_names(&sides));
        let spec = Spec {
            settings: self.clone(),
            is_one_of_many: false,
            exclude_audit: self.exclude_audit.unwrap_or(false),
            auto_map: self.no_auto_map != Some(true),
            corrections: Corrections::read(&self.mappings_path(file))?,
            strict_schema: self.strict_schema.unwrap_or(false),
            incremental: self.incremental(file)?,
            sampling: self.sampling()?,
            distributions: self.distributions.unwrap_or(is_for_page && self.recheck.is_none()),
            keeps_sql: is_for_page,
            model: self.model()?,
            show_values: self.show_values.unwrap_or(false),
            partition: self.partition.as_deref().map(|text| Slicing::parse(text, "--partition")).transpose()?,
            time_dimension: self
                .time_dimension
                .as_deref()
                .map(|text| Slicing::parse(text, "--time-dimension"))
                .transpose()?,
            unit_rows: self.unit_rows.unwrap_or(UNIT_ROWS),
            are_apart_in_time: are_apart_in_time(&sides)?,
            sides,
            max_bytes: parsed("--max-bytes", &self.max_bytes, units::bytes)?,
            key: self.key_choice()?,
            tolerances: self.tolerance.as_ref().map_or(Ok(Vec::new()), tolerances)?,
            resources: self.resources()?,
            settle: parsed("--settle", &self.settle, units::duration)?,
            fail_above: parsed("--fail-above", &self.fail_above, Threshold::parse)?,
            window: self.window.as_deref().map(window).transpose()?,
            materialize: self.materialize()?,
            columns: self.columns.unwrap_or_default(),
            exclude: self.exclude.unwrap_or_default(),
            map: self.map.into_iter().flatten().map(|(source, target)| Both::new(source, target)).collect(),
            all_text: self.all_text.unwrap_or(false),
            assume_timezone: self.assume_timezone,
            algorithm: self.algorithm.unwrap_or_default(),
            bisection_factor: self.bisection_factor,
            bisection_threshold: self.bisection_threshold,
            recheck: self.recheck,
            rows: self.rows,
            rules,
            accepted,
            save_rules: self.save_rules,
            no_values: self.no_values.unwrap_or(false),
            fail_on: self.fail_on.unwrap_or(vec![FailOn::Rows, FailOn::Schema]),
            min_rows: self.min_rows.unwrap_or(0),
        };
        spec.check()?;
        Ok(spec)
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
            SideSettings { file: Some(path), connection: None, table: None, query: None, .. } => {
                let options = FileOptions { sheet: sheet.clone(), ..FileOptions::default() }
                    .over(options.clone().unwrap_or_default());
                Origin::File { path, options }
            }
            SideSettings { file: None, connection, table, query, .. }
                if table.is_some() != query.is_some() && (connection.is_some() || columns.is_some()) =>
            {
                let relation =
                    table.map_or_else(|| read_query(query.unwrap_or_default()), |table| Ok(Relation::Table(table)))?;
                match connection.map(|name| file.connection(&name)).transpose()? {
                    Some((connection, own)) => {
                        filters.extend(own.filter);
                        (exclude, threads) = (own.exclude, own.threads);
                        Origin::Database { connection, relation }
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
        let at = parsed(&format!("--{side}-at"), Both::new(&self.source_at, &self.target_at)[side], Moment::parse)?;
        if at.is_some() && matches!(origin, Origin::File { .. }) {
            return Err(Error::new(format!("--{side}-at: a file has no time travel")));
        }
        Ok(SideSpec { origin, at, filters, expressions, exclude, columns, threads })
    }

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

    fn resources(&self) -> Result<Resources> {
        let memory_bytes =
            parsed("--memory-limit", &self.memory_limit, units::bytes)?.unwrap_or(Resources::default().memory_bytes);
        if memory_bytes < MIN_MEMORY_BYTES {
            return Err(Error::new("--memory-limit must be at least 64MB"));
        }
        if self.threads == Some(0) {
            return Err(Error::new("--threads must be at least 1"));
        }
        Ok(Resources {
            threads: self.threads,
            memory_bytes,
            is_confined: false,
            timeout: parsed("--timeout", &self.timeout, units::duration)?,
        })
    }
}

fn are_apart_in_time(sides: &Both<SideSpec>) -> Result<bool> {
    match sides.source.origin.connection().filter(|_| sides.any(|side| side.at.is_some())) {
        Some(connection) => Ok(crate::sql::Dialect::chosen(&connection.dialect())?.history.has_one_time_a_statement),
        None => Ok(false),
    }
}

fn parsed<T>(option: &str, amount: &Option<Scalar>, parse: fn(&str) -> Result<T>) -> Result<Option<T>> {
    amount.as_ref().map(|amount| parse(&amount.to_string()).map_err(|error| error.within(option))).transpose()
}

fn window(text: &str) -> Result<Window> {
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

fn tolerances(written: &Tolerances) -> Result<Vec<ToleranceSpec>> {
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
        .map(|(column, written)| Ok(ToleranceSpec { column, tolerance: written.parse()?, written }))
        .collect()
}
