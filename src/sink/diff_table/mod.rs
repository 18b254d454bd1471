//! `--materialize`: the differing rows, their counts and their causes as tables in the target's database.
//!
//! The three tables are built as drafts, and then put in place together or not at all.

mod publish;
mod rows;

use std::sync::Arc;

use xxhash_rust::xxh3::xxh3_64;

use super::{Results, Sink, Written};
use crate::db::{Session, Sessions};
use crate::dialect::{Dialect, TableName};
use crate::engine::Access;
use crate::plan::layout::Layout;
use crate::plan::{Plan, layout};
use crate::report::{Materialized, Report};
use crate::spec::{Connection, Limits, Privacy, Spec};
use crate::sql::{Statement, Statements};
use crate::util::error::{Error, Kind, Result};
use crate::util::names::split_name;
use crate::util::phrase::counted;
use crate::util::progress::Progress;
use crate::util::side::Side;
use crate::util::stop::Stop;
use crate::value::Family;
use rows::RunStamp;

/// The suffixes that give the names of the summary table and the clusters table.
pub const SUMMARY: &str = "_summary";
const CLUSTERS: &str = "_clusters";

pub struct DiffTable {
    connection: Connection,
    dialect: &'static Dialect,
    /// The tables of the rows, the summary and the clusters, in that order.
    tables: [TableName; 3],
    /// Each run is added to the tables, and does not replace them.
    is_history: bool,
    /// Both sides are in the same database as the tables, and the comparison read them only once.
    shares_database_with_sides: bool,
    privacy: Privacy,
}

impl Sink for DiffTable {
    fn prepare(&mut self, _: &mut Sessions, plan: &mut Plan) -> Result<()> {
        let columns = self.layout(plan).names().len() + if self.is_history { 2 } else { 0 };
        let limit = self.dialect.capabilities.max_table_columns;
        let is_compared =
            |table: &TableName| plan.inputs.any(|input| input.relation.contains(&self.dialect.table(table)));
        if columns > limit {
            return Err(Error::new(format!(
                "--materialize: the table would have {}, and {} allows {limit}",
                counted(columns as u64, "column"),
                self.dialect.engine()
            ))
            .hint("each compared column takes three; choose fewer with --columns"));
        }
        if self.tables.iter().any(is_compared) {
            return Err(
                Error::new("--materialize would replace a table that is being compared").hint("choose another name")
            );
        }
        Ok(())
    }

    fn needs_every_row(&self, plan: &Plan) -> bool {
        !self.can_build_in_place(plan)
    }

    fn write(&mut self, results: &Results, report: &mut Report) -> Result<Written> {
        results.job.progress.phase("Writing the tables");
        let result = self.write_tables(results, report);
        if let Err(error) = &result
            && error.kind == Kind::HalfWritten
        {
            let aside = publish::retired(&self.drafts()[0]).name;
            return Err(error.clone().with_hint(format!(
                "the tables were being replaced; run it again, or find the old rows in `{aside}`"
            )));
        }
        if !matches!(result, Ok(Written::Done)) && !self.dialect.writing.has_transactional_ddl {
            // The drafts are dropped on a new connection, since the first connection may be what failed. If this fails
            // too, the next run drops them.
            let session =
                Session::open(&self.connection, Access::Write, &Limits::default(), &Stop::default(), &Arc::default());
            let _ = session.and_then(|mut session| self.start(&mut session));
        }
        // A commit may have got through before a connection was lost, so a write is never tried again.
        result.map_err(|error| {
            let kind = if matches!(error.kind, Kind::Transient | Kind::Unreachable) { Kind::Final } else { error.kind };
            error.of_kind(kind).within(format!("--materialize {}", self.tables[0].name))
        })
    }
}

impl DiffTable {
    /// Finds the tables that `--materialize` names, if it was given. This fails before the comparison if writing would
    /// fail after it, because a table is someone else's or there is no right to write.
    pub fn find(spec: &Spec, stop: &Stop, progress: &Progress) -> Result<Option<Self>> {
        let (Some(wanted), Some(connection)) = (&spec.outputs.materialize, spec.sides.target.origin.connection())
        else {
            return Ok(None);
        };
        let find = || {
            let mut session = Session::open(connection, Access::Write, &spec.limits, stop, &progress.meter)?;
            if session.dialect.writing.read_mark.is_empty() {
                return Err(Error::new(format!("the {} dialect cannot write tables", session.dialect.name))
                    .hint("write a file with --rows"));
            }
            session.begin_writing()?;
            let tables = names(&mut session, &wanted.table)?;
            let diff_table = Self {
                connection: connection.clone(),
                dialect: session.dialect,
                tables,
                is_history: wanted.is_history,
                shares_database_with_sides: spec.strategy.is_one_database && !spec.scope.reads_rows_again(),
                privacy: spec.privacy,
            };
            for table in &diff_table.tables {
                if let Some(old) = publish::existing(&mut session, table)? {
                    publish::refuse_mixing(table, &old, wanted.is_history)?;
                }
            }
            diff_table.start(&mut session)?;
            let trial = [(
                "trial".to_string(),
                session.dialect.type_to_create(Family::Integer).unwrap_or_default().to_string(),
            )];
            session.execute_all(&session.dialect.create_table(&diff_table.drafts()[0], &trial))?;
            diff_table.drop_drafts(&mut session)?;
            Ok(Some(diff_table))
        };
        find().map_err(|error: Error| error.within(format!("--materialize {}", wanted.table)))
    }

    /// Whether to try building the table with one statement, inside the database. Building it there and writing it from
    /// here may give different types. A history needs the same types in every run, so it is built there only if SQL is
    /// exact for every column.
    fn can_build_in_place(&self, plan: &Plan) -> bool {
        let is_exact = (0..plan.columns.len()).all(|column| plan.is_exact(column) && plan.is_exact_in_pure_sql(column));
        self.shares_database_with_sides && plan.unprovable_column().is_none() && (is_exact || !self.is_history)
    }

    fn layout(&self, plan: &Plan) -> Layout {
        Layout::new(plan, self.dialect.capabilities.max_name_bytes)
    }

    /// The drafts have the same names in every run, so that the next run drops any that a killed run left behind.
    fn drafts(&self) -> [TableName; 3] {
        let id = xxh3_64(self.tables[0].name.as_bytes());
        [1, 2, 3]
            .map(|number| self.tables[0].beside(self.dialect.own_name(&format!("whydiff_draft_{id:016x}_{number}"))))
    }

    /// Begins writing, takes the lock against other runs, and drops any drafts that are left over.
    fn start(&self, session: &mut Session) -> Result<()> {
        session.begin_writing()?;
        publish::lock(session, &self.drafts()[0])?;
        self.drop_drafts(session)
    }

    fn drop_drafts(&self, session: &mut Session) -> Result<()> {
        self.drafts()
            .iter()
            .flat_map(|draft| [publish::retired(draft), draft.clone()])
            .try_for_each(|draft| session.execute(&self.dialect.drop_table(&draft)))
    }

    fn write_tables(&self, results: &Results, report: &mut Report) -> Result<Written> {
        let job = results.job;
        let session = &mut Session::open(&self.connection, Access::Write, job.limits, job.stop, &job.progress.meter)?
            .with_privacy(self.privacy);
        let (drafts, stamp) = (self.drafts(), self.is_history.then(RunStamp::now));
        self.start(session)?;
        // If there is an obstacle, the table is written from the rows that came back. An empty one needs no warning.
        let obstacle = if self.can_build_in_place(job.plan) {
            self.build_in_place(session, results, stamp.as_ref())?
        } else {
            Some(String::new())
        };
        if let Some(obstacle) = &obstacle {
            if results.is_sample {
                return Ok(Written::NeedsEveryRow);
            }
            self.start(session)?;
            let notes = rows::write_differences(
                session,
                &drafts[0],
                job.plan,
                &self.layout(job.plan),
                results.rows,
                stamp.as_ref(),
            )?;
            if !obstacle.is_empty() {
                report.warnings.push(format!("the table was written from the rows that came back, because {obstacle}"));
            }
            report.warnings.extend(notes);
        }
        rows::write_grid(session, &drafts[1], &report.summary_grid(self.is_history), stamp.as_ref())?;
        rows::write_grid(session, &drafts[2], &report.clusters_grid(), stamp.as_ref())?;
        publish::publish(session, &drafts, &self.tables, self.is_history)?;
        // A failure here is ignored, because the tables are in place and the next run drops any draft that is left.
        if !self.dialect.writing.has_transactional_ddl {
            let _ = self.drop_drafts(session);
        }
        let [table, summary, clusters] = self.tables.clone().map(|table| format!("{}.{}", table.schema, table.name));
        report.materialized = Some(Materialized { table, summary, clusters, run: stamp.map(|stamp| stamp.id) });
        Ok(Written::Done)
    }

    /// Builds the draft of the rows with one statement, and checks its counts against the comparison's. Returns the
    /// reason why the draft cannot be used, or `None` if it can.
    fn build_in_place(
        &self,
        session: &mut Session,
        results: &Results,
        stamp: Option<&RunStamp>,
    ) -> Result<Option<String>> {
        let plan = &results.job.plan.with_exact_forms()?;
        let layout = self.layout(results.job.plan);
        let draft = &self.drafts()[0];
        let stamps = stamp.map(|stamp| stamp.expressions(self.dialect)).unwrap_or_default();
        let query = Statements::new(plan, None).diff_table(&layout, results.has_unique_keys, &stamps)?;
        let columns = rows::declared_columns(self.dialect, plan, &layout, stamp);
        match session.execute_all(&self.dialect.create_table_as(draft, &columns, &query)) {
            Err(error) if error.kind == Kind::Final => {
                return Ok(Some(format!("the engine said: {}", error.message())));
            }
            result => result?,
        }
        let flags: Vec<String> =
            plan.value_indexes().map(|index| layout.stems[index].clone() + layout::SUFFIXES[2]).collect();
        let counts = results.counts;
        let expected = [
            &[counts.unmatched[Side::Source], counts.unmatched[Side::Target], counts.changed],
            &counts.by_column[plan.value_indexes()],
        ]
        .concat();
        let is_right = session.numbers(&self.dialect.count_differences(draft, &flags))? == expected;
        Ok((!is_right).then(|| "SQL alone could not judge some cells, or the tables changed meanwhile".to_string()))
    }
}

/// The names of the three tables, from the name that the user wrote. A table that exists keeps the catalog's spelling.
fn names(session: &mut Session, written: &str) -> Result<[TableName; 3]> {
    let (dialect, parts) = (session.dialect, split_name(written));
    let (schema, name) = match parts.as_slice() {
        _ if parts.iter().any(|part| part.is_empty() || part.contains('\0')) => {
            return Err(Error::new("that is not a table's name"));
        }
        [name] => (session.value(&Statement::metadata(&dialect.writing.default_schema))?, name),
        [schema, name] => {
            (Some(if written.starts_with('"') { schema.clone() } else { dialect.own_name(schema) }), name)
        }
        _ => return Err(Error::new("write TABLE or SCHEMA.TABLE")),
    };
    let schema = schema.ok_or_else(|| Error::new("the connection has no default schema").hint("write SCHEMA.TABLE"))?;
    let limit = dialect.capabilities.max_name_bytes;
    let mut table = |name: String| {
        let wanted = TableName::new(schema.clone(), dialect.own_name(&name));
        Ok::<_, Error>(publish::catalog_name(session, &wanted)?.unwrap_or(wanted))
    };
    let main = layout::fitted(name, limit);
    Ok([
        table(main.clone())?,
        table(layout::companion(&main, SUMMARY, limit))?,
        table(layout::companion(&main, CLUSTERS, limit))?,
    ])
}
