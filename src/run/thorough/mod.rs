//! `whydiff doctor --thorough`: storing the hard values of every type in an engine, and comparing each with each.

mod tables;
mod types;

use std::sync::Arc;

use serde_json::json;

use super::{Siblings, checkpoint_store, run};
use crate::db::Session;
use crate::dialect::Dialect;
use crate::engine::{Access, Duckdb};
use crate::spec::{Algorithm, Connection, Limits, Settings, SideSettings, SpecFile};
use crate::util::error::{Error, Kind, Result};
use crate::util::phrase::{counted, shortened};
use crate::util::progress::Progress;
use crate::util::scratch::Scratch;
use crate::util::side::Side;
use crate::util::stop::Stop;
use tables::{KEY, Tables, column};
use types::{Case, TypeList, Values};

const ALGORITHMS: [Algorithm; 4] = [Algorithm::Localdiff, Algorithm::Hashdiff, Algorithm::Cascade, Algorithm::Joindiff];
/// The name of the step that creates the tables.
const STORING: &str = "storing";

/// The result of one step for all types.
pub struct Finding {
    pub step: String,
    pub passed: u64,
    /// Of the types that passed, how many were read whole in place of the algorithm.
    pub read_whole: u64,
    pub faults: Vec<String>,
}

struct Check<'a> {
    own: Tables,
    embedded: Tables,
    findings: Vec<Finding>,
    stop: &'a Stop,
}

/// Returns a finding for storing the values, and then one for each algorithm.
pub fn check_types(connection: &Connection, schema: &str, stop: &Stop) -> Result<Vec<Finding>> {
    let dialect = Session::open(connection, Access::Read, &Limits::default(), stop, &Arc::default())?.dialect;
    let (types, scratch) = (TypeList::read()?, Scratch::new()?);
    let cases = types.cases(dialect);
    if cases.is_empty() {
        return Err(Error::new(format!("whydiff has no list of values for the dialect `{}`", dialect.name)));
    }
    let path = scratch.path().join("values.duckdb").display().to_string();
    drop(Duckdb::open(&path, Access::Write, &Limits::default())?);
    let embedded =
        Tables::new(&Connection::parse(&format!("duckdb://{path}"))?, Dialect::named("duckdb")?, "main", &types);
    let steps =
        [STORING.to_string()].into_iter().chain(ALGORITHMS.map(|algorithm| format!("{algorithm:?}").to_lowercase()));
    let findings = steps.map(|step| Finding { step, passed: 0, read_whole: 0, faults: Vec::new() }).collect();
    let mut check = Check { own: Tables::new(connection, dialect, schema, &types), embedded, findings, stop };
    check.require_rights(&cases[0].own, schema)?;
    check.group(&Vec::from_iter(&cases))?;
    Ok(check.findings)
}

/// What one algorithm found.
struct Counted {
    /// For each case, the number of its cells that differ.
    cells: Vec<u64>,
    was_read_whole: bool,
    /// The case that SQL cannot compare, if one had the tables read whole.
    obstacle: Option<usize>,
}

impl Check<'_> {
    /// Tries the plainest type alone, so that a missing schema or right is not reported as a fault of every type.
    fn require_rights(&self, plainest: &Values, schema: &str) -> Result<()> {
        let (created, dropped) = (self.own.create(&[plainest], self.stop), self.own.drop_all());
        created.map_err(|error| error.within(format!("cannot create a table in `{schema}`")))?;
        dropped
    }

    /// Checks the cases in one table. If the engine refuses a statement, each half is tried, to find the type at fault.
    /// A type that keeps the others from being hashed gets a table of its own.
    fn group(&mut self, cases: &[&Case]) -> Result<()> {
        let results = self.try_all(cases);
        self.own.drop_all().and(self.embedded.drop_all())?;
        let refusal = results.iter().find_map(|result| result.as_ref().err());
        match (refusal, results.iter().flatten().flatten().find_map(|counted| counted.obstacle)) {
            (Some(error), _) if error.kind != Kind::Final => Err(error.clone()),
            (Some(_), _) if cases.len() > 1 => {
                cases.chunks(cases.len().div_ceil(2)).try_for_each(|half| self.group(half))
            }
            (_, Some(at)) if cases.len() > 1 => {
                self.group(&[&cases[..at], &cases[at + 1..]].concat())?;
                self.group(&cases[at..=at])
            }
            _ => {
                self.findings.iter_mut().zip(&results).for_each(|(finding, result)| finding.add(cases, result));
                Ok(())
            }
        }
    }

    /// The result of each step. Storing counts nothing, and without it no other step is taken.
    fn try_all(&self, cases: &[&Case]) -> Vec<Result<Option<Counted>>> {
        let (own, embedded): (Vec<&Values>, Vec<&Values>) =
            cases.iter().map(|case| (&case.own, &case.embedded)).unzip();
        let stored = self.own.create(&own, self.stop).and_then(|()| self.embedded.create(&embedded, self.stop));
        let algorithms = if stored.is_ok() { &ALGORITHMS[..] } else { &[] };
        let compared = algorithms.iter().map(|algorithm| self.compare(*algorithm, cases.len()).map(Some));
        [stored.map(|()| None)].into_iter().chain(compared).collect()
    }

    fn compare(&self, algorithm: Algorithm, cases: usize) -> Result<Counted> {
        let side =
            |tables: &Tables, side| Some(SideSettings::table(tables.connection.secret_url(), &tables.name(side)));
        let settings = Settings {
            source: side(&self.own, Side::Source),
            target: side(if algorithm == Algorithm::Joindiff { &self.own } else { &self.embedded }, Side::Target),
            key: Some(KEY.map(str::to_string).into()),
            no_auto_map: Some(true),
            algorithm: Some(algorithm),
            // Otherwise so few rows would be listed without comparing their digests.
            bisection_threshold: (algorithm == Algorithm::Hashdiff).then_some(2),
            bisection_factor: (algorithm == Algorithm::Hashdiff).then_some(1024),
            ..Settings::default()
        };
        let spec = settings.into_spec(&SpecFile::default())?;
        let store = checkpoint_store(None, "", &spec);
        let report = json!(run(&spec, &Siblings::default(), self.stop, &Progress::silent(), &store)?);
        let columns = report["columns"].as_array().map_or(&[][..], Vec::as_slice);
        let changed = |case: usize| {
            let own = columns
                .iter()
                .find(|own| own["source"].as_str().is_some_and(|name| name.eq_ignore_ascii_case(&column(case))));
            own.and_then(|own| own["changed"].as_u64()).unwrap_or(0)
        };
        let was_read_whole = algorithm != Algorithm::Localdiff && report["algorithm"] == "localdiff";
        let warnings = report["warnings"].to_string().to_lowercase();
        let obstacle = (0..cases).find(|case| warnings.contains(&format!("because `{}`", column(*case))));
        Ok(Counted { cells: (0..cases).map(changed).collect(), was_read_whole, obstacle })
    }
}

impl Finding {
    fn add(&mut self, cases: &[&Case], result: &Result<Option<Counted>>) {
        for (index, case) in cases.iter().enumerate() {
            let (values, name) = (case.own.literals.len() as u64, format!("{} ({})", case.own.type_name, case.kind));
            let wanted = values * (values - 1);
            match result {
                Err(error) => self.faults.push(format!("{name}: {}", shortened(error.message(), 300))),
                Ok(Some(found)) if found.cells[index] != wanted => {
                    self.faults.push(format!(
                        "{name}: found {}, in place of {wanted}",
                        counted(found.cells[index], "difference")
                    ));
                }
                Ok(found) => {
                    self.passed += 1;
                    self.read_whole += u64::from(found.as_ref().is_some_and(|found| found.was_read_whole));
                }
            }
        }
    }
}
