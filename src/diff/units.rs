//! Comparing a table unit by unit, saving each as it ends. Rows that moved between units meet at the end.

use serde::{Deserialize, Serialize};

use super::Job;
use super::census::{self, Census};
use super::coverage::require_all;
use super::cuts::{self, Unit};
use super::record::Record;
use super::search::{self, Found};
use super::sessions::Sessions;
use super::slices::Slices;
use super::sorter::Sorter;
use crate::checkpoint::{Finding, Shelf};
use crate::error::{Context, Result};
use crate::phrase::{counted, grouped, printable};
use crate::side::{Both, Side};
use crate::spec::Algorithm;
use crate::sql::Statements;

/// The first line of a saved unit. Each later one is a `SavedRow`.
#[derive(Default, Serialize, Deserialize)]
struct Totals {
    rows: Both<u64>,
    differing: u64,
    accepted: u64,
    repeated_keys: Both<u64>,
    notes: Vec<String>,
    /// A checksum of each side's keys. A checkpoint of the first release has none.
    #[serde(default)]
    keys: Option<Both<String>>,
    /// How far `--incremental` had got in the snapshot in which the unit was compared.
    #[serde(default)]
    watermark: Option<String>,
}

/// Which rows a unit has now.
struct Members {
    rows: Both<u64>,
    /// `None` if the engines cannot hash the key.
    keys: Option<Both<String>>,
}

impl Members {
    /// Rows that have moved into a finished unit were never compared, so it holds only while it has the same keys.
    fn are_those_of(&self, saved: &Totals) -> bool {
        self.keys.is_some() && self.rows == saved.rows && (saved.keys.is_none() || saved.keys == self.keys)
    }
}

/// Whether it is the target's, whether it repeats another, and its cells.
type SavedRow = (bool, bool, Vec<Option<String>>);

pub struct Units<'a, 'b> {
    pub job: &'b Job<'a>,
    pub sql: Statements<'a>,
    pub algorithm: Algorithm,
    pub shelf: &'b Shelf<'b>,
    pub has_hash: bool,
    /// How far `--incremental` has got in this snapshot.
    pub watermark: Option<&'b str>,
}

impl<'a> Units<'a, '_> {
    /// As `search::find`, in units if there are partitions or the table is very large.
    pub fn find(
        &self,
        sessions: &mut Sessions,
        census: Option<Both<Census>>,
        partitions: Option<&Slices>,
    ) -> Result<Found<'a>> {
        let Self { job, sql, algorithm, .. } = *self;
        // Files have no index, and are quicker read once.
        let is_whole = job.spec.recheck.is_some()
            || job.plan.columns.is_empty()
            || job.spec.sides.all(|side| side.origin.connection().is_none());
        if is_whole || (partitions.is_none() && job.plan.inputs.any(|input| input.schema.keys.is_empty())) {
            return search::find(job, sessions, sql, algorithm, census);
        }
        let census = census.map_or_else(|| census::take(sessions, sql), Ok)?;
        let units = self.cut(sessions, census.map(|census| census.rows), partitions)?;
        let found = if units.is_empty() { None } else { self.compare_all(sessions, &units, census)? };
        found.map_or_else(|| search::find(job, sessions, sql, algorithm, Some(census)), Ok)
    }

    /// The cuts are saved, so that a run that goes on has the same units even if rows have come since.
    fn cut(&self, sessions: &mut Sessions, rows: Both<u64>, partitions: Option<&Slices>) -> Result<Vec<Unit>> {
        let (job, piece) = (self.job, format!("cuts of {}", self.identity(self.sql)?));
        if partitions.is_none() && rows.source.max(rows.target) <= job.spec.unit_rows {
            return Ok(Vec::new());
        }
        if let Some(units) = self.shelf.value(&piece)? {
            return Ok(units);
        }
        let units = partitions
            .map_or_else(|| cuts::by_key(job, sessions, rows), |slices| Ok(cuts::by_partition(job.plan, slices)))?;
        if !job.spec.no_values && !units.is_empty() {
            self.shelf.save_value(&piece, Finding::Same, &units)?;
        }
        Ok(units)
    }

    /// What a saved piece depends on, besides the spec: the mapping, the key and the filters.
    fn identity(&self, sql: Statements) -> Result<String> {
        Ok(format!("{} {} {}", sql.plan.keys().len(), sql.read_all(Side::Source)?, sql.read_all(Side::Target)?))
    }

    /// `None` if a unit has so many differences that only a sample came back, which cannot be reconciled.
    fn compare_all(&self, sessions: &mut Sessions, units: &[Unit], census: Both<Census>) -> Result<Option<Found<'a>>> {
        let (job, mut sorters, mut all, mut watermarks) = (self.job, self.job.sorters(), Totals::default(), Vec::new());
        for (index, unit) in units.iter().enumerate() {
            let mut plan = job.plan.clone();
            Side::BOTH.into_iter().for_each(|side| plan.inputs[side].filters.push(unit.filters[side].clone()));
            let sql = Statements { plan: &plan, ..self.sql };
            let members = self.members(sessions, sql)?;
            let saved = self.load(sql, &members, &mut sorters)?;
            watermarks.extend(saved.as_ref().map(|saved| saved.watermark.clone()));
            let is_saved = saved.is_some();
            let totals = if is_saved { saved } else { self.compare(sessions, sql, members, census, &mut sorters)? };
            let Some(totals) = totals else { return Ok(None) };
            self.announce(index, units, &totals, is_saved);
            all.add(totals);
        }
        require_all(all.rows, census.map(|census| census.rows))?;
        let census = Both::from_fn(|side| Census {
            rows: all.rows[side],
            repeated_keys: census[side].repeated_keys.max(all.repeated_keys[side]),
            ..census[side]
        });
        Ok(Some(Found {
            notes: all.notes,
            earlier_watermarks: watermarks,
            ..Found::with_census(job, self.algorithm, job.residue(sorters)?, census)?.and_accepted(all.accepted)
        }))
    }

    fn members(&self, sessions: &mut Sessions, sql: Statements) -> Result<Members> {
        let has_forms =
            sql.plan.identity_indexes().all(|index| sql.plan.columns[index].sides.all(|side| side.form.is_some()));
        if !self.shelf.is_kept() || !(sql.plan.has_integer_keys() || (self.has_hash && has_forms)) {
            return Ok(Members { rows: census::count(sessions, sql)?, keys: None });
        }
        let sides = sessions.each(|side, session| {
            let mut members = (0, String::new());
            session.query(&sql.count_with_key_checksum(side)?, |row| {
                members = (row.number(0)?, row.text(1)?.unwrap_or_default().to_string());
                Ok(())
            })?;
            Ok(members)
        })?;
        Ok(Members { rows: sides.as_ref().map(|side| side.0), keys: Some(sides.map(|side| side.1)) })
    }

    fn compare(
        &self,
        sessions: &mut Sessions,
        sql: Statements,
        Members { rows, keys }: Members,
        whole: Both<Census>,
        sorters: &mut Both<Sorter>,
    ) -> Result<Option<Totals>> {
        let job = Job { plan: sql.plan, ..*self.job };
        // A key that is unique in the unit may not be in the table, and then its rows must all meet.
        let found = search::find(
            &job,
            sessions,
            sql,
            self.algorithm,
            Some(Both::from_fn(|side| Census { rows: rows[side], ..whole[side] })),
        )?;
        if found.rates.is_some() {
            return Ok(None);
        }
        let (counts, before) = (&found.counts, sorters.source.count + sorters.target.count);
        let differing = counts.changed + counts.unmatched.source + counts.unmatched.target;
        let totals = Totals {
            rows: found.totals,
            keys,
            watermark: self.watermark.map(String::from),
            differing,
            accepted: found.accepted_in_place,
            repeated_keys: found.repeated_keys,
            notes: found.notes.clone(),
        };
        let records = || {
            Side::BOTH
                .into_iter()
                .map(|side| Ok(found.residue.records(side)?.map(move |record| Ok((side, record?)))))
                .collect::<Result<Vec<_>>>()
        };
        found.residue.add_to(sorters)?;
        if !job.spec.no_values || sorters.source.count + sorters.target.count == before {
            let saved_row = |(side, record): (Side, Record)| -> SavedRow {
                (
                    side == Side::Target,
                    record.is_copy,
                    (0..sql.plan.width(side)).map(|index| record.cells.get(index).map(String::from)).collect(),
                )
            };
            let finding = if differing == 0 { Finding::Same } else { Finding::Differs };
            self.shelf.save(
                &self.identity(sql)?,
                finding,
                &totals,
                records()?.into_iter().flatten().map(|record| record.map(saved_row)),
            )?;
        }
        Ok(Some(totals))
    }

    fn load(&self, sql: Statements, members: &Members, sorters: &mut Both<Sorter>) -> Result<Option<Totals>> {
        self.shelf.load(
            &self.identity(sql)?,
            |saved| members.are_those_of(saved),
            |line| {
                let (is_target, is_copy, cells): SavedRow = serde_json::from_str(line).context("a row is malformed")?;
                let side = if is_target { Side::Target } else { Side::Source };
                sorters[side].push(Record {
                    is_copy,
                    ..Record::new(sql.plan, side, cells.iter().map(Option::as_deref).collect())
                })
            },
        )
    }

    /// A row that moved is still two here: one removed from its old unit, and one added to its new.
    fn announce(&self, index: usize, units: &[Unit], totals: &Totals, is_saved: bool) {
        let spec = self.job.spec;
        let place = if spec.no_values { String::new() } else { format!(" ({})", units[index].name) };
        let found =
            if totals.differing == 0 { "same".to_string() } else { format!("{} unequal", grouped(totals.differing)) };
        let (rows, saved) = (
            counted(totals.rows.source.max(totals.rows.target), "row"),
            if is_saved { ", from the checkpoint" } else { "" },
        );
        let line = format!(
            "{}, unit {} of {}{place}: {rows}, {found}{saved}",
            spec.sides.source.origin.name(),
            index + 1,
            units.len()
        );
        self.job.progress.announce(&printable(&line));
    }
}

impl Totals {
    fn add(&mut self, other: Totals) {
        self.rows = Both::from_fn(|side| self.rows[side] + other.rows[side]);
        self.repeated_keys = Both::from_fn(|side| self.repeated_keys[side].max(other.repeated_keys[side]));
        self.accepted += other.accepted;
        let notes: Vec<String> = other
            .notes
            .iter()
            .map(|note| format!("in at least one unit, {note}"))
            .filter(|note| !self.notes.contains(note))
            .collect();
        self.notes.extend(notes);
    }
}
