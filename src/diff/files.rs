//! Loading the sides that are files, whole or without the records that both have.

use std::sync::Mutex;

use super::Job;
use super::sessions::Sessions;
use crate::engine::Engine;
use crate::engine::files::shared::{self, Shared};
use crate::engine::files::{Loaded, Request, Store, is_workbook};
use crate::error::{Error, Result};
use crate::parts::files_named;
use crate::phrase::counted;
use crate::plan::Plan;
use crate::progress::Progress;
use crate::report::{Report, Verdict};
use crate::schema::{Column, Schema, find_name, key_rank};
use crate::side::{Both, Side};
use crate::spec::{Algorithm, KeyChoice, Origin, Spec};
use crate::stop::Stop;
use crate::value::Domain;

#[derive(Default)]
pub struct Files {
    store: Option<Mutex<Store>>,
    pub loaded: Both<Option<Loaded>>,
    pub shared: Option<Shared>,
}

fn request<'a>(spec: &'a Spec, side: Side, stop: &'a Stop, progress: &'a Progress) -> Option<Request<'a>> {
    let Origin::File { path, options } = &spec.sides[side].origin else { return None };
    let (other_path, other_options) = match &spec.sides[side.other()].origin {
        Origin::File { path, options } => (files_named(path).pop(), Some(options)),
        _ => (None, None),
    };
    Some(Request {
        table: Both::new("source_file", "target_file")[side],
        path,
        options,
        other_sheet: other_options.and_then(|options| options.sheet.as_deref()),
        // What comes through a pipe may be one too.
        is_against_workbook: other_path.is_some_and(|path| !path.is_file() || is_workbook(&path.to_string_lossy())),
        all_text: spec.all_text,
        stop,
        meter: &progress.meter,
    })
}

impl Files {
    pub fn load(spec: &Spec, stop: &Stop, progress: &Progress) -> Result<Self> {
        if !spec.sides.any(|side| matches!(side.origin, Origin::File { .. })) {
            return Ok(Self::default());
        }
        Self::load_into(Store::new(&spec.resources)?, spec, stop, progress)
    }

    fn load_into(store: Store, spec: &Spec, stop: &Stop, progress: &Progress) -> Result<Self> {
        progress.phase("Reading files");
        let loaded = stop.on_both(Both::try_from_fn(|_| store.try_clone())?, |side, store| {
            request(spec, side, stop, progress).map(|request| store.load(&request)).transpose()
        })?;
        Self::of(store, loaded, None, spec)
    }

    fn of(store: Store, loaded: Both<Option<Loaded>>, shared: Option<Shared>, spec: &Spec) -> Result<Self> {
        if spec.resources.is_confined {
            store.confine([&loaded.source, &loaded.target].into_iter().flatten())?;
        }
        Ok(Self { store: Some(store.into()), loaded, shared })
    }

    /// Leaves out the records that both sides have, where the files and the spec allow.
    pub fn load_unshared(spec: &Spec, stop: &Stop, progress: &Progress) -> Result<Self> {
        let requests =
            Both::from_fn(|side| request(spec, side, stop, progress).filter(|_| is_about_differing_rows_alone(spec)));
        let (Some(source), Some(target)) = (&requests.source, &requests.target) else {
            return Self::load(spec, stop, progress);
        };
        progress.phase("Reading files");
        let requests = Both::new(source, target);
        // The engine starts while the files are read.
        let (store, comparison) = std::thread::scope(|scope| {
            let comparing = scope.spawn(|| shared::compare(requests, &spec.resources, |names| likely_key(spec, names)));
            (Store::new(&spec.resources), comparing.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
        });
        let store = store?;
        stop.check()?;
        let Some(comparison) = comparison else { return Self::load_into(store, spec, stop, progress) };
        let (loaded, shared) = shared::load(&store, requests, comparison)?;
        Self::of(store, loaded.map(Some), Some(shared), spec)
    }

    pub fn connect(&self) -> Option<Result<Box<dyn Engine>>> {
        Some(
            self.store
                .as_ref()?
                .lock()
                .map_err(|_| Error::new("the embedded database failed"))
                .and_then(|store| store.connect()),
        )
    }

    /// The plan over all of both files' rows. Those that were left out have only these of the plan's columns.
    pub fn with_shared_rows(
        &self,
        job: &Job,
        sessions: &mut Sessions,
        mut plan: Plan,
        columns: &[usize],
    ) -> Result<Plan> {
        if let Some((shared, request)) =
            self.shared.as_ref().zip(request(job.spec, Side::Source, job.stop, job.progress))
        {
            let pairs = [&plan.mapping.keys[..], &plan.mapping.values].concat();
            shared.load(&columns.iter().map(|&column| pairs[column].source).collect::<Vec<_>>(), &request)?;
            Side::BOTH.into_iter().for_each(|side| plan.inputs[side].relation = shared.whole[side].clone());
            // The table that was just loaded is newer than the snapshot.
            sessions.of(Side::Source).begin()?;
        }
        Ok(plan)
    }

    /// Refuses to say "same" if what was not read of the files could hide a difference.
    pub fn require_sure(&self, spec: &Spec, plan: &Plan, report: &Report) -> Result<()> {
        if report.verdict == Verdict::Different {
            return Ok(());
        }
        Side::BOTH.into_iter().try_for_each(|side| self.require_results(spec, plan, side))?;
        match (&self.loaded.source, &self.loaded.target) {
            (Some(source), Some(target)) if source.titles.may_hide_a_difference(&target.titles) => {
                Err(Error::new("the files differ only in rows that were taken for titles, but that could be data")
                    .hint("say which line names the columns, with --header-line"))
            }
            _ => Ok(()),
        }
    }

    /// A formula with no saved result matters in a column that is compared, or that a filter or an expression names.
    fn require_results(&self, spec: &Spec, plan: &Plan, side: Side) -> Result<()> {
        let own = &spec.sides[side];
        let is_used = |column: &Column| {
            let mut sql = own.filters.iter().chain(own.expressions.iter().map(|(_, sql)| sql));
            plan.columns.iter().any(|compared| compared.sides[side].name == column.name)
                || sql.any(|sql| column.is_named_in(&sql.to_lowercase()))
        };
        let columns = self.loaded[side].iter().flat_map(|file| &file.schema).flat_map(|schema| &schema.columns);
        let mut counts = columns.filter_map(|column| Some((column, column.file.as_ref()?.unsaved_formulas)));
        let Some((Column { name, .. }, count)) = counts.find(|(column, count)| *count > 0 && is_used(column)) else {
            return Ok(());
        };
        let formulas = counted(count, "formula");
        Err(Error::new(format!("the {side}'s `{name}` has {formulas} with no saved result, and the rest is the same"))
            .hint("open and save the workbook to compute them, or leave the column out with --exclude"))
    }

    /// Whether, under this plan, the rows that were left out are equal and their keys unique.
    pub fn suits(&self, plan: &Plan) -> bool {
        let Some(shared) = &self.shared else { return true };
        let Both { source, target } = plan.inputs.as_ref().map(|input| &input.schema.columns);
        let is_spelled_once = |(pair, column): (&Both<usize>, &crate::plan::ColumnPlan)| {
            let mut tally = source[pair.source].file.as_ref().map(|file| file.tally).unwrap_or_default();
            tally += target[pair.target].file.as_ref().map(|file| file.tally).unwrap_or_default();
            column.domain() == Domain::Text || tally.has_one_spelling()
        };
        plan.mapping.keys.iter().map(|pair| pair.source).eq(shared.key.iter().copied())
            && plan.mapping.keys.iter().zip(plan.keys()).all(is_spelled_once)
            && plan.mapping.pairs.iter().all(|pair| pair.source == pair.target)
            && plan.columns.iter().all(|column| column.same_text_is_equal)
    }
}

/// Whether nothing is asked of equal rows but their number.
fn is_about_differing_rows_alone(spec: &Spec) -> bool {
    let chooses_rows =
        spec.window.is_some() || spec.sampling.is_some() || spec.incremental.is_some() || spec.recheck.is_some();
    let is_plain = spec.sides.all(|side| side.filters.is_empty() && side.expressions.is_empty());

    spec.algorithm == Algorithm::Auto
        && is_plain
        && !chooses_rows
        && !spec.is_sliced()
        && !spec.distributions
        && spec.accepted.iter().all(|entry| entry.rule.is_none())
        && spec.settle.is_none()
}

/// The given key, or the one that would be tried first.
fn likely_key(spec: &Spec, names: &[String]) -> Option<Vec<usize>> {
    let schema = Schema {
        columns: names.iter().map(|name| Column { name: name.clone(), ..Column::default() }).collect(),
        ..Schema::default()
    };
    match &spec.key {
        KeyChoice::Given(columns) => columns.iter().map(|(name, _)| find_name(name, names).ok()?).collect(),
        KeyChoice::Find => (0..names.len())
            .filter_map(|column| Some((key_rank(&schema, column)?, column)))
            .min()
            .map(|(_, column)| vec![column]),
        KeyChoice::None => Some(Vec::new()),
    }
}
