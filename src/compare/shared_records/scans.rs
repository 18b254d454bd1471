//! Reading a file again, to answer a question about all of its rows without loading them.

use std::borrow::Cow;
use std::sync::Mutex;

use xxhash_rust::xxh3::xxh3_64;

use super::layout::Layout;
use super::{SELECTED_TABLE, SHARED_TABLE, file_changed_error};
use crate::expr::RowFilter;
use crate::files::delimited::{Splitter, records};
use crate::files::{Cell, FileStore, LoadRequest};
use crate::plan::Plan;
use crate::util::error::{Error, Result};
use crate::util::side::{Both, Side};
use crate::util::stop::Stop;
use crate::value::{Cells, Reading};

/// Where in two delimited files their shared records are.
pub struct SharedInFiles {
    /// For each side, a relation of the rows that `select` loaded from it.
    pub selected: Both<String>,
    pub(super) rows: u64,
    pub(super) layout: Layout,
    /// For each block of the source, the positions of the records that are not shared.
    pub(super) skipped: Vec<Vec<u32>>,
    pub(super) store: Mutex<FileStore>,
}

/// Evaluates filters on the records of one file.
struct Evaluator<'a> {
    splitter: Splitter,
    null: Option<&'a str>,
    /// For each column of the file, whether a filter reads it. Only those are kept in `cells`.
    is_read: Vec<bool>,
    /// For each operand that a filter reads: its place in `cells`, its reading, and whether empty text is NULL.
    operands: Vec<Option<(usize, &'a Reading, bool)>>,
    cells: Cells,
}

impl Evaluator<'_> {
    /// Makes `record` the one that `selects` is asked about. Returns `None` if it is irregular.
    fn read(&mut self, record: &[u8]) -> Option<()> {
        self.cells.clear();
        self.splitter.split(record, |column, text, is_quoted| {
            if self.is_read[column] {
                self.cells.push(Cell::delimited(text, is_quoted, self.null).text());
            }
        })
    }

    fn selects(&self, filter: &RowFilter) -> bool {
        filter.selects(&|operand| -> Option<Cow<str>> {
            let (place, reading, reads_empty_as_null) = self.operands[operand]?;
            let text = self.cells.get(place).filter(|text| !(reads_empty_as_null && text.is_empty()))?;
            Some(reading.canonical(text))
        })
    }
}

impl SharedInFiles {
    fn evaluator<'a>(&'a self, plan: &'a Plan, side: Side, filters: &[RowFilter]) -> Evaluator<'a> {
        let body = &self.layout.bodies[side];
        let (mut is_read, mut operands) = (vec![false; body.names.len()], vec![None; plan.operand_count(side)]);
        filters.iter().flat_map(RowFilter::columns).for_each(|operand| is_read[plan.position(side, operand)] = true);
        for operand in filters.iter().flat_map(RowFilter::columns) {
            let place = is_read[..plan.position(side, operand)].iter().filter(|is_read| **is_read).count();
            let column = plan.operand(side, operand);
            operands[operand] = Some((place, &column.reading, column.reads_empty_as_null));
        }
        let null = self.layout.nulls[side].as_deref();
        Evaluator { splitter: body.splitter(), null, is_read, operands, cells: Cells::default() }
    }

    /// Counts the rows of a file that each filter selects.
    pub fn count(&self, plan: &Plan, side: Side, filters: &[RowFilter], stop: &Stop) -> Result<Vec<u64>> {
        let body = &self.layout.bodies[side];
        let blocks = body.map(stop, |_, block| {
            let (mut evaluator, mut counts) = (self.evaluator(plan, side, filters), vec![0; filters.len()]);
            for record in records(block, body.marks.quote) {
                evaluator.read(record)?;
                counts.iter_mut().zip(filters).for_each(|(count, own)| *count += u64::from(evaluator.selects(own)));
            }
            Some(counts)
        });
        stop.check()?;
        let blocks = blocks.ok_or_else(file_changed_error)?;
        Ok((0..filters.len()).map(|filter| blocks.iter().map(|counts| counts[filter]).sum()).collect())
    }

    /// Loads one in `rate` of the rows of a file that a filter selects, as the relation `selected`.
    pub fn select(&self, plan: &Plan, side: Side, filter: &RowFilter, rate: u64, request: &LoadRequest) -> Result<()> {
        let wanted = vec![true; self.layout.bodies[side].names.len()];
        let request = &LoadRequest { table: SELECTED_TABLE, ..*request };
        let is_candidate = |_, _, record: &[u8]| xxh3_64(record).is_multiple_of(rate);
        self.load_where(plan, (side, request), &wanted, is_candidate, Some(std::slice::from_ref(filter))).map(drop)
    }

    /// Loads some operands of the shared rows, for the relations `whole`. With `filters`, it loads only the rows that
    /// one of them selects. `request` must be the one for the source.
    pub fn load(
        &self,
        plan: &Plan,
        (side, operands): (Side, &[usize]),
        filters: Option<&[RowFilter]>,
        request: &LoadRequest,
    ) -> Result<()> {
        let mut wanted = vec![false; self.layout.bodies.source.names.len()];
        for position in operands.iter().map(|&operand| plan.position(side, operand)) {
            let in_source = if side == Side::Source { Some(position) } else { self.layout.partners[position] };
            in_source.into_iter().for_each(|column| wanted[column] = true);
        }
        let is_shared = |block: usize, position: u32, _: &[u8]| {
            self.skipped.get(block).is_some_and(|skipped| skipped.binary_search(&position).is_err())
        };
        let request = &LoadRequest { table: SHARED_TABLE, ..*request };
        let rows = self.load_where(plan, (Side::Source, request), &wanted, is_shared, filters)?;
        if filters.is_some() || rows == self.rows { Ok(()) } else { Err(file_changed_error()) }
    }

    /// Loads the records for which `is_candidate` holds, given their block and their position in it, and which one of
    /// the `filters` selects. Returns their number.
    fn load_where(
        &self,
        plan: &Plan,
        (side, request): (Side, &LoadRequest),
        wanted: &[bool],
        is_candidate: impl Fn(usize, u32, &[u8]) -> bool + Sync,
        filters: Option<&[RowFilter]>,
    ) -> Result<u64> {
        let store = self.store.lock().map_err(|_| Error::new("the embedded database failed"))?;
        let (body, request) = (&self.layout.bodies[side], &LoadRequest { all_text: true, ..*request });
        let (batch, mut loader, mut rows) = (body.batcher(request, wanted), body.loader(&store, request)?, 0);
        let split = |number: usize, block: &[u8]| {
            let (mut evaluator, mut chosen) = (self.evaluator(plan, side, filters.unwrap_or_default()), Vec::new());
            for (position, record) in (0..).zip(records(block, body.marks.quote)) {
                let is_chosen = match filters {
                    _ if !is_candidate(number, position, record) => false,
                    Some(filters) => {
                        evaluator.read(record).map(|()| filters.iter().any(|own| evaluator.selects(own)))?
                    }
                    None => true,
                };
                chosen.extend(is_chosen.then_some(record));
            }
            batch(&mut chosen.into_iter())
        };
        let is_read = body.stream(request.stop, split, |batches| {
            rows += batches.iter().map(|batch| batch.rows as u64).sum::<u64>();
            loader.append(batches)
        })?;
        loader.finish()?;
        if is_read { Ok(rows) } else { Err(file_changed_error()) }
    }
}
