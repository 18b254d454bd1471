//! The context that every stage of the pipeline shares. The stages are methods of [`Attempt`], each in its own file.

use std::sync::Arc;

use crate::compare::{FileJob, Job, LoadedFiles};
use crate::engine::SqlitePool;
use crate::plan::{Plan, PlanOptions};
use crate::profile::Profiler;
use crate::spec::Spec;
use crate::util::error::Result;
use crate::util::progress::Progress;
use crate::util::stop::Stop;
use crate::value::Hash;

#[derive(Clone, Copy)]
pub struct Attempt<'a> {
    pub spec: &'a Spec,
    pub files: &'a LoadedFiles<'a>,
    pub pool: &'a SqlitePool,
    pub stop: &'a Stop,
    pub progress: &'a Progress,
}

pub fn file_job<'a>(spec: &'a Spec, stop: &'a Stop, progress: &'a Progress) -> FileJob<'a> {
    FileJob {
        sides: &spec.sides,
        all_text: spec.equality.all_text,
        limits: &spec.limits,
        stop,
        progress,
        staged: Arc::default(),
    }
}

pub fn plan_options(spec: &Spec) -> Arc<PlanOptions> {
    PlanOptions::new(&spec.equality, &spec.strategy)
}

impl<'a> Attempt<'a> {
    /// Loads the files whole, and calls `work` with an attempt on them.
    /// It serves the commands that run only the first stages.
    pub fn with_whole_files<T>(
        spec: &Spec,
        stop: &Stop,
        progress: &Progress,
        work: impl FnOnce(Attempt) -> Result<T>,
    ) -> Result<T> {
        let files = &file_job(spec, stop, progress).load_whole()?;
        work(Attempt { spec, files, pool: &SqlitePool::default(), stop, progress })
    }

    pub fn job(&self, plan: &'a Plan, hash: Option<Hash>, needs_every_row: bool) -> Job<'a> {
        let Self { spec, stop, progress, .. } = *self;
        let (strategy, limits) = (&spec.strategy, &spec.limits);
        Job {
            plan,
            hash,
            strategy,
            limits,
            stop,
            progress,
            needs_every_row,
            counts_accepted: true,
            finds_rules: self.files.skipped().is_none(),
            expects_many: self.files.mostly_differ,
            wants_control_totals: spec.wants_control_totals() && self.files.skipped().is_none(),
        }
    }

    pub fn profiler(&self, hash: Option<Hash>) -> Profiler<'a> {
        Profiler { hash, privacy: self.spec.privacy, progress: self.progress }
    }
}
