//! The last step of every algorithm: deciding, in this process, which of the rows that came back differ.
//!
//! Equal rows pair off first, and SQL only ever removes pairs of equal rows. So whatever an algorithm
//! sends here, be it a few rows or both tables, the result is the same.

use std::cmp::Ordering;

use super::record::Record;
use super::sorter::Sorter;
use super::tape::{Records, Tape, TapeWriter};
use crate::error::Result;
use crate::explain::{Differences, RowDiff};
use crate::plan::Plan;
use crate::side::{Both, Side};
use crate::stop::Stop;

/// The rows that have no equal on the other side, in order of key hash.
pub struct Residue<'a> {
    plan: &'a Plan,
    tapes: Both<Tape>,
    stop: Stop,
    /// Among the rows that came back, those whose key an earlier one has.
    pub repeated_keys: Both<u64>,
}

/// What the rows under one key came to.
pub enum Pairing {
    Differs(RowDiff),
    /// Within tolerance.
    Close,
    /// Equal only by an accepted rule.
    Accepted,
    /// On one side alone, as an accepted rule allows.
    Waived(Side),
}

impl<'a> Residue<'a> {
    pub fn new(plan: &'a Plan, mut sorters: Both<Sorter>, budget: usize, stop: &Stop) -> Result<Self> {
        stop.on_both(Both::new(&mut sorters.source, &mut sorters.target), |_, sorter| {
            sorter.seal();
            Ok(())
        })?;
        let mut writers = Both::from_fn(|_| TapeWriter::new(budget));
        let mut previous: Both<Option<Record>> = Both::default();
        let mut repeated_keys = Both::default();
        let streams = Both::try_from_fn(|side| sorters[side].merged())?;
        let order =
            |source: &Record, target: &Record| Record::order(plan, (Side::Source, source), (Side::Target, target));
        zip(streams, stop, order, |mut records| {
            let is_pair = records.all(Option::is_some);
            for side in Side::BOTH {
                let Some(mut record) = records[side].take() else { continue };
                if let Some(earlier) = previous[side].as_ref().filter(|earlier| earlier.key == record.key) {
                    repeated_keys[side] += 1;
                    record.is_copy |= Record::order(plan, (side, earlier), (side, &record)).is_eq();
                }
                if !is_pair {
                    writers[side].push(record.clone())?;
                }
                previous[side] = Some(record);
            }
            Ok(())
        })?;
        Ok(Self {
            plan,
            tapes: Both::new(writers.source.finish()?, writers.target.finish()?),
            stop: stop.clone(),
            repeated_keys,
        })
    }

    /// Rows that share a key pair off in order, and the rest are removed or added.
    pub fn each_pairing(&self, mut each: impl FnMut(Pairing) -> Result<()>) -> Result<()> {
        let streams = Both::try_from_fn(|side| self.tapes[side].play())?;
        zip(streams, &self.stop, |source, target| source.key.cmp(&target.key), |records| each(self.judge(records)))
    }

    fn judge(&self, records: Both<Option<Record>>) -> Pairing {
        let (key, is_copy) = records
            .source
            .as_ref()
            .or(records.target.as_ref())
            .map_or((0, false), |record| (record.key, record.is_copy));
        let rows = records.map(|record| record.map(|record| record.cells));
        let (Some(source), Some(target)) = (&rows.source, &rows.target) else {
            let waived = Side::BOTH
                .into_iter()
                .find(|&side| rows[side].as_ref().is_some_and(|cells| self.plan.waives(side, cells)));
            return waived.map_or_else(
                || Pairing::Differs(RowDiff { key, rows, changed: Vec::new(), is_copy }),
                Pairing::Waived,
            );
        };
        let differs =
            |index: &usize| !self.plan.columns[*index].accepts(Both::new(source.get(*index), target.get(*index)));
        let mut changed: Vec<usize> = self.plan.value_indexes().filter(differs).collect();
        let before_rules = changed.len();
        changed.retain(|&index| !self.plan.expects(index, source, target));
        match (changed.is_empty(), before_rules) {
            (true, 0) => Pairing::Close,
            (true, _) => Pairing::Accepted,
            (false, _) => Pairing::Differs(RowDiff { key, rows, changed, is_copy: false }),
        }
    }

    pub fn records(&self, side: Side) -> Result<Records<'_>> {
        self.tapes[side].play()
    }

    /// Keeps the rows whose key passes.
    pub fn retain(&mut self, budget: usize, keep: impl Fn(u128) -> bool) -> Result<()> {
        for side in Side::BOTH {
            let mut kept = TapeWriter::new(budget);
            for record in self.tapes[side].play()? {
                Some(record?).filter(|record| keep(record.key)).map_or(Ok(()), |record| kept.push(record))?;
            }
            self.tapes[side] = kept.finish()?;
        }
        Ok(())
    }
}

impl Differences for Residue<'_> {
    fn each(&self, each: &mut dyn FnMut(RowDiff) -> Result<()>) -> Result<()> {
        self.each_pairing(|pairing| if let Pairing::Differs(row) = pairing { each(row) } else { Ok(()) })
    }
}

/// Walks two sorted streams together, pairing the records that `order` finds equal.
fn zip(
    mut streams: Both<Records>,
    stop: &Stop,
    order: impl Fn(&Record, &Record) -> Ordering,
    mut each: impl FnMut(Both<Option<Record>>) -> Result<()>,
) -> Result<()> {
    let mut heads = Both::try_from_fn(|side| streams[side].next().transpose())?;
    for step in 0_u64.. {
        if step % 1024 == 0 {
            stop.check()?;
        }
        let takes = match (&heads.source, &heads.target) {
            (None, None) => break,
            (Some(source), Some(target)) => {
                let order = order(source, target);
                Both::new(order.is_le(), order.is_ge())
            }
            (source, target) => Both::new(source.is_some(), target.is_some()),
        };
        each(Both::try_from_fn(|side| {
            Ok(if takes[side] { std::mem::replace(&mut heads[side], streams[side].next().transpose()?) } else { None })
        })?)?;
    }
    Ok(())
}
