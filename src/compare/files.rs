//! Loading the sides that are files or data frames, whole or without the records that both have.

use std::path::Path;
use std::sync::{Arc, LazyLock, Mutex};

use super::shared_records;
use super::shared_records::{SharedInFiles, SharedRecords, Unmatched, frames};
use crate::db::Sessions;
use crate::engine::Engine;
use crate::expr::RowFilter;
use crate::files::{FileStore, LoadRequest, LoadedSide, ScannedFrame, SkippedFiles, StagedSides, Staging, is_workbook};
use crate::plan::{ColumnPlan, Plan};
use crate::schema::Column;
use crate::spec::{ColumnUse, FileOptions, Frame, Limits, Origin, Selection, SideSpec};
use crate::util::error::{Error, Result};
use crate::util::paths::files_named;
use crate::util::phrase::counted;
use crate::util::progress::Progress;
use crate::util::side::{Both, Side};
use crate::util::stop::Stop;

/// The settings and limits that are needed to load the files of a comparison.
#[derive(Clone)]
pub struct FileJob<'a> {
    pub sides: &'a Both<SideSpec>,
    pub all_text: bool,
    pub limits: &'a Limits,
    pub stop: &'a Stop,
    pub progress: &'a Progress,
    /// The sides that were copied to a temporary folder.
    pub staged: Arc<StagedSides>,
}

pub struct LoadedFiles<'a> {
    job: FileJob<'a>,
    /// The embedded database that holds the files, or `None` if neither side is a file.
    store: Option<Mutex<FileStore>>,
    pub loaded: Both<Option<LoadedSide>>,
    /// The records that both files have, if they were left out.
    pub shared: Option<SharedRecords>,
    /// Whether a first look at two files showed that most of their records differ.
    pub mostly_differ: bool,
}

impl<'a> FileJob<'a> {
    pub fn load_whole(&self) -> Result<LoadedFiles<'a>> {
        self.stage(None, false)?.load_staged()
    }

    /// Loads no more than the comparison is likely to need. [`LoadedFiles::suits`] says whether that was enough.
    /// With `selection`, the records that both sides have may be left out.
    pub fn load_least(
        &self,
        selection: Option<&Selection>,
        column_use: Option<&ColumnUse>,
        skips_shared_files: bool,
    ) -> Result<LoadedFiles<'a>> {
        let job = self.stage(column_use, skips_shared_files)?;
        selection.map_or_else(|| job.load_staged(), |selection| job.load_unshared(selection))
    }

    fn stage(&self, column_use: Option<&ColumnUse>, skips_shared_files: bool) -> Result<Self> {
        let Self { stop, progress, limits, .. } = *self;
        let staging = Staging { column_use, skips_shared_files, is_confined: limits.is_confined, stop, progress };
        Ok(Self { staged: Arc::new(staging.stage(self.sides)?), ..*self })
    }

    fn load_staged(&self) -> Result<LoadedFiles<'a>> {
        if !self.sides.any(|side| side.origin.is_embedded()) {
            return Ok(LoadedFiles {
                job: self.clone(),
                store: None,
                loaded: Both::default(),
                shared: None,
                mostly_differ: false,
            });
        }
        self.load_into(FileStore::new(self.limits)?)
    }

    /// Leaves out the records that both sides have, if both are delimited files or both are frames, and they allow it.
    fn load_unshared(&self, selection: &Selection) -> Result<LoadedFiles<'a>> {
        let (Some(source), Some(target)) = (self.request(Side::Source), self.request(Side::Target)) else {
            return self.load_staged();
        };
        let requests = Both::new(&source, &target);
        match (source.frame, target.frame) {
            (Some(source), Some(target)) => return self.load_frames(requests, Both::new(source, target), selection),
            (None, None) => self.progress.phase("Reading files"),
            _ => return self.load_staged(),
        }
        // The embedded engine starts while the files are read.
        let (store, matched) =
            rayon::join(|| FileStore::new(self.limits), || shared_records::compare(requests, self.limits, selection));
        let store = store?;
        self.stop.check()?;
        let mostly_differ = matches!(matched, Err(Unmatched::MostRecordsDiffer));
        let Ok(matched) = matched else { return Ok(LoadedFiles { mostly_differ, ..self.load_into(store)? }) };
        let (loaded, shared) = shared_records::load(&store, requests, matched)?;
        self.finish(store, loaded.map(Some), Some(shared))
    }

    fn load_frames(
        &self,
        requests: Both<&LoadRequest>,
        frames: Both<&Frame>,
        selection: &Selection,
    ) -> Result<LoadedFiles<'a>> {
        self.progress.phase("Reading frames");
        let store = FileStore::new(self.limits)?;
        let frames = Both::try_from_fn(|side| ScannedFrame::new(&store, requests[side], frames[side]))?;
        let whole = Both::try_from_fn(|side| frames[side].whole(&store, requests[side]))?;
        let schemas = whole.as_ref().map(|side| side.schema.clone().unwrap_or_default());
        let matched = frames::compare(frames.as_ref(), schemas.as_ref(), selection, self.stop);
        self.stop.check()?;
        let mostly_differ = matches!(matched, Err(Unmatched::MostRecordsDiffer));
        let Ok(matched) = matched else {
            return Ok(LoadedFiles { mostly_differ, ..self.finish(store, whole.map(Some), None)? });
        };
        let (loaded, shared) = matched.load(&store, requests, frames.as_ref(), whole)?;
        self.finish(store, loaded.map(Some), Some(shared))
    }

    fn load_into(&self, store: FileStore) -> Result<LoadedFiles<'a>> {
        self.progress.phase("Reading files");
        let stores = Both::try_from_fn(|_| store.try_clone())?;
        let load = |side, store: FileStore| self.request(side).map(|request| store.load(&request)).transpose();
        // A thread of its own would escape `--threads`. Pipes get one all the same, since one may wait for the other.
        let is_plain = |side| {
            self.request(side)
                .is_none_or(|own| own.frame.is_some() || own.staged.is_some() || Path::new(own.path).is_file())
        };
        let is_bounded = self.limits.threads.is_some() && Side::BOTH.into_iter().all(is_plain);
        let loaded = if is_bounded { stores.par_try_map(load) } else { self.stop.on_both(stores, load) }?;
        self.finish(store, loaded, None)
    }

    fn finish(
        &self,
        store: FileStore,
        loaded: Both<Option<LoadedSide>>,
        shared: Option<SharedRecords>,
    ) -> Result<LoadedFiles<'a>> {
        if self.limits.is_confined {
            store.confine([&loaded.source, &loaded.target].into_iter().flatten())?;
        }
        Ok(LoadedFiles { job: self.clone(), store: Some(store.into()), loaded, shared, mostly_differ: false })
    }

    /// The request to load a side's file or frame, or `None` if the side is neither.
    fn request(&self, side: Side) -> Option<LoadRequest<'_>> {
        static NO_OPTIONS: LazyLock<FileOptions> = LazyLock::new(FileOptions::default);
        let (path, frame, options) = match &self.sides[side].origin {
            Origin::File { path, options, .. } => (path, None, options),
            Origin::Frame(frame) => (&frame.name, Some(frame), &*NO_OPTIONS),
            _ => return None,
        };
        let (other_path, other_options) = match &self.sides[side.other()].origin {
            Origin::File { options, .. } if let Some(staged) = &self.staged.sides[side.other()] => {
                (staged.parts.last().map(|(_, part)| part.path.clone()), Some(options))
            }
            Origin::File { path, options, .. } => (files_named(path).pop(), Some(options)),
            _ => (None, None),
        };
        Some(LoadRequest {
            table: Both::new("source_file", "target_file")[side],
            path,
            staged: self.staged.sides[side].as_ref(),
            frame,
            options,
            other_sheet: other_options.and_then(|options| options.sheet.as_deref()),
            // What comes through a pipe may be a workbook too.
            is_against_workbook: other_path.is_some_and(|path| !path.is_file() || is_workbook(&path.to_string_lossy())),
            all_text: self.all_text,
            stop: self.stop,
            meter: &self.progress.meter,
        })
    }
}

impl LoadedFiles<'_> {
    /// Opens a connection to the embedded database, or returns `None` if neither side is a file.
    pub fn connect(&self) -> Option<Result<Box<dyn Engine>>> {
        let store = self.store.as_ref()?.lock().map_err(|_| Error::new("the embedded database failed"));
        Some(store.and_then(|store| store.connect()))
    }

    /// Returns the plan over all rows of both files. The shared records that were left out are loaded for this, but
    /// only with some of a side's `operands`. With `filters`, only those that one of them selects are loaded.
    pub fn with_shared_rows(
        &self,
        sessions: &mut Sessions,
        mut plan: Plan,
        operands: (Side, &[usize]),
        filters: Option<&[RowFilter]>,
    ) -> Result<Plan> {
        if let Some((shared, request)) = self.shared.as_ref().zip(self.job.request(Side::Source)) {
            if let Some(files) = &shared.files {
                files.load(&plan, operands, filters, &request)?;
            }
            plan = with_relations(plan, &shared.whole);
            // The table that was just loaded is newer than the snapshot.
            sessions.of(Side::Source).begin()?;
        }
        Ok(plan)
    }

    /// The plan over all rows, if the shared ones that were left out can be scanned without being loaded.
    pub fn over_whole_frames(&self, plan: &Plan) -> Plan {
        match self.shared.as_ref().filter(|shared| shared.files.is_none()) {
            Some(shared) => with_relations(plan.clone(), &shared.whole),
            None => plan.clone(),
        }
    }

    fn shared_in_files(&self) -> Option<&SharedInFiles> {
        self.shared.as_ref()?.files.as_ref()
    }

    /// If shared records were left out, returns the plan over the sample that was kept of both files.
    pub fn sampled(&self, plan: &Plan) -> Option<Plan> {
        Some(with_relations(plan.clone(), &self.shared.as_ref()?.sampled))
    }

    /// If records of files were left out, returns a plan in which a side has one in `rate` of the rows under a filter.
    pub fn selected(
        &self,
        sessions: &mut Sessions,
        plan: &Plan,
        (side, filter): (Side, &RowFilter),
        rate: u64,
    ) -> Result<Option<Plan>> {
        let Some((shared, request)) = self.shared_in_files().zip(self.job.request(side)) else { return Ok(None) };
        shared.select(plan, side, filter, rate, &request)?;
        sessions.of(side).begin()?;
        Ok(Some(with_relations(plan.clone(), &shared.selected)))
    }

    /// If records of files were left out, counts the rows of a side's file that each filter selects.
    pub fn count(&self, plan: &Plan, side: Side, filters: &[RowFilter]) -> Option<Result<Vec<u64>>> {
        Some(self.shared_in_files()?.count(plan, side, filters, self.job.stop))
    }

    /// Fails if a part of the files that was not read could hide a difference. This must be checked before any verdict
    /// other than "different".
    pub fn require_nothing_hidden(&self, plan: &Plan) -> Result<()> {
        for side in Side::BOTH {
            self.require_formula_results(plan, side)?;
        }
        match (&self.loaded.source, &self.loaded.target) {
            (Some(source), Some(target)) if source.titles.may_hide_a_difference(&target.titles) => {
                Err(Error::new("the files differ only in rows that were taken for titles, but that could be data")
                    .hint("say which line names the columns, with --header-line"))
            }
            _ => Ok(()),
        }
    }

    /// Fails if a formula has no saved result, in a column that is compared or that a filter or an expression names.
    fn require_formula_results(&self, plan: &Plan, side: Side) -> Result<()> {
        let own = &self.job.sides[side];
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

    /// Whether the plan can do without the rows and the columns that were left out.
    pub fn suits(&self, plan: &Plan) -> bool {
        let is_fetched = |column: &ColumnPlan, side: Side| {
            let mut unfetched = self.job.staged.sides[side].iter().flat_map(|staged| &staged.unfetched);
            !unfetched.any(|name| name.to_lowercase() == column.sides[side].name.to_lowercase())
        };
        let is_with_itself =
            |column: &ColumnPlan| column.same_text_is_equal && column.sides.source.name == column.sides.target.name;
        self.shared.as_ref().is_none_or(|shared| shared.suit(plan))
            && plan.columns.iter().all(|column| Side::BOTH.into_iter().all(|side| is_fetched(column, side)))
            && (self.skipped().is_none() || plan.columns.iter().all(is_with_itself))
    }

    /// The data files that were not read, because two versions of a table share them.
    pub fn skipped(&self) -> Option<SkippedFiles> {
        self.job.staged.skipped
    }

    /// The number of rows that both sides have, and that were left out of their relations.
    pub fn rows_left_out(&self) -> Option<u64> {
        self.shared.as_ref().map(|shared| shared.rows).or(self.skipped().map(|skipped| skipped.rows))
    }

    /// For each side that is a Delta or Iceberg table, the version that was read.
    pub fn versions(&self) -> Both<Option<String>> {
        self.job.staged.sides.as_ref().map(|staged| staged.as_ref()?.version.clone())
    }
}

fn with_relations(mut plan: Plan, relations: &Both<String>) -> Plan {
    Side::BOTH.into_iter().for_each(|side| plan.inputs[side].relation.clone_from(&relations[side]));
    plan
}
