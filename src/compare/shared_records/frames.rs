//! Finding the rows that two data frames share. Rows are paired by a hash of their key, and then every compared cell
//! is compared byte for byte, so no row is left out on the strength of a hash.

use duckdb::arrow::array::{
    Array, AsArray, BinaryViewArray, BooleanArray, GenericBinaryArray, RecordBatch, UInt32Array,
};
use duckdb::arrow::buffer::{Buffer, NullBuffer};
use duckdb::arrow::compute::take_record_batch;
use duckdb::arrow::datatypes::DataType;
use hashbrown::hash_table::{Entry, HashTable};
use rayon::prelude::*;
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::layout::likely_mapping;
use super::{SharedRecords, Unmatched};
use crate::files::{FileStore, LoadRequest, LoadedSide, ScannedFrame};
use crate::rows::SMALL_TABLE_ROWS;
use crate::schema::Schema;
use crate::spec::Selection;
use crate::util::error::{Context, Result};
use crate::util::side::{Both, Side};
use crate::util::stop::Stop;

/// The rows that one thread works on at a time.
const BLOCK_ROWS: usize = 16_384;
/// Smaller frames are joined as quickly as they are matched.
const MIN_ROWS: usize = 3 * SMALL_TABLE_ROWS as usize;

/// A row's block, and its position in that block.
type Place = (u32, u32);

/// What two frames share, before anything is taken from them.
pub struct MatchedFrames {
    pairs: Vec<Both<usize>>,
    key_count: usize,
    blocks: Both<Vec<Block>>,
}

struct Block {
    batch: RecordBatch,
    /// The compared columns, with the key's first.
    columns: Vec<Column>,
    key_hashes: Vec<u64>,
    is_shared: Vec<bool>,
}

/// The bytes of each of a column's cells.
struct Column {
    nulls: Option<NullBuffer>,
    values: Values,
}

enum Values {
    Fixed(Buffer, usize),
    Bits(BooleanArray),
    Short(GenericBinaryArray<i32>),
    Long(GenericBinaryArray<i64>),
    Views(BinaryViewArray),
}

impl Column {
    fn new(array: &dyn Array) -> Option<Self> {
        let values = match array.data_type() {
            DataType::Boolean => Values::Bits(array.as_boolean().clone()),
            DataType::Utf8 => Values::Short(array.as_string::<i32>().clone().into()),
            DataType::LargeUtf8 => Values::Long(array.as_string::<i64>().clone().into()),
            DataType::Utf8View => Values::Views(array.as_string_view().clone().to_binary_view()),
            DataType::Binary => Values::Short(array.as_binary().clone()),
            DataType::LargeBinary => Values::Long(array.as_binary().clone()),
            DataType::BinaryView => Values::Views(array.as_binary_view().clone()),
            other => {
                let (data, width) = (array.to_data(), other.primitive_width()?);
                Values::Fixed(data.buffers().first()?.slice(data.offset() * width), width)
            }
        };
        Some(Self { nulls: array.nulls().filter(|nulls| nulls.null_count() > 0).cloned(), values })
    }

    #[inline]
    fn get(&self, row: usize) -> Option<&[u8]> {
        if self.nulls.as_ref().is_some_and(|nulls| nulls.is_null(row)) {
            return None;
        }
        Some(match &self.values {
            Values::Fixed(bytes, width) => &bytes[row * width..][..*width],
            Values::Bits(bits) if bits.value(row) => &[1],
            Values::Bits(_) => &[0],
            Values::Short(array) => array.value(row),
            Values::Long(array) => array.value(row),
            Values::Views(array) => array.value(row),
        })
    }
}

/// The same as `==`. Cells of the commonest widths are compared without a call to `memcmp`, which takes longer.
#[inline]
fn are_equal(first: Option<&[u8]>, second: Option<&[u8]>) -> bool {
    fn of_width<const WIDTH: usize>(first: &[u8], second: &[u8]) -> Option<bool> {
        Some(first.as_array::<WIDTH>()? == second.as_array::<WIDTH>()?)
    }
    let (Some(first), Some(second)) = (first, second) else { return first == second };
    of_width::<8>(first, second).or_else(|| of_width::<4>(first, second)).unwrap_or_else(|| first == second)
}

impl Block {
    /// Returns `None` if a part of a key is NULL.
    fn new(batch: RecordBatch, positions: &[usize], key_count: usize) -> Option<Self> {
        let columns: Vec<Column> = positions.iter().map(|&at| Column::new(batch.column(at))).collect::<Option<_>>()?;
        let hash = |row: usize| {
            columns[..key_count].iter().try_fold(0, |seed, column| Some(xxh3_64_with_seed(column.get(row)?, seed)))
        };
        let key_hashes = (0..batch.num_rows()).map(hash).collect::<Option<_>>()?;
        Some(Self { is_shared: vec![false; batch.num_rows()], batch, columns, key_hashes })
    }

    /// Returns the target's row that equals each of this block's, if there is one.
    fn equal_rows(&self, target: &[Block], index: &HashTable<Place>) -> Vec<Option<Place>> {
        let mut likely = (0, 0);
        let partner = |&hash: &u64| {
            let has_hash = |&(block, row): &Place| target[block as usize].key_hashes.get(row as usize) == Some(&hash);
            // Frames mostly have their rows in the same order, so the row after the last one found is tried first.
            let found = if has_hash(&likely) { likely } else { *index.find(hash, has_hash)? };
            likely = (found.0, found.1 + 1);
            Some(found)
        };
        let mut partners: Vec<Option<Place>> = self.key_hashes.iter().map(partner).collect();
        for (position, own) in self.columns.iter().enumerate() {
            for (row, partner) in partners.iter_mut().enumerate() {
                partner.take_if(|(block, at)| {
                    !are_equal(own.get(row), target[*block as usize].columns[position].get(*at as usize))
                });
            }
        }
        partners
    }

    fn take(&self, is_wanted: impl Fn(usize) -> bool) -> Result<RecordBatch> {
        let rows =
            UInt32Array::from_iter_values((0..self.is_shared.len() as u32).filter(|&row| is_wanted(row as usize)));
        take_record_batch(&self.batch, &rows).context("cannot read a frame")
    }
}

/// Indexes the rows by the hashes of their keys. Returns `None` if a hash repeats, since a key then may.
fn index(blocks: &[Block]) -> Option<HashTable<Place>> {
    let hash_of = |&(block, row): &Place| blocks[block as usize].key_hashes[row as usize];
    let mut places = HashTable::with_capacity(row_count(blocks));
    for (number, block) in (0..).zip(blocks) {
        for (row, &hash) in (0..).zip(&block.key_hashes) {
            let Entry::Vacant(entry) = places.entry(hash, |other| hash_of(other) == hash, hash_of) else { return None };
            entry.insert((number, row));
        }
    }
    Some(places)
}

fn row_count(blocks: &[Block]) -> usize {
    blocks.iter().map(|block| block.key_hashes.len()).sum()
}

/// The key's pairs and then the others, if the same bytes mean the same value in each, and in a key only those do.
fn comparable_pairs(
    frames: Both<&ScannedFrame>,
    schemas: Both<&Schema>,
    selection: &Selection,
) -> Option<(Vec<Both<usize>>, usize)> {
    let mapping = likely_mapping(selection, schemas).filter(|mapping| !mapping.keys.is_empty())?;
    let has_one_type = |pair: &Both<usize>| {
        let Both { source, target } = Both::from_fn(|side| &schemas[side].columns[pair[side]]);
        (&source.class, &source.declared, &source.shape) == (&target.class, &target.declared, &target.shape)
    };
    let has_one_spelling = |pair: &Both<usize>| {
        let is_float = frames.source.batches[0].column(pair.source).data_type().is_floating();
        !is_float && !frames.source.is_text(pair.source)
    };
    let pairs = [&mapping.keys[..], &mapping.values].concat();
    (pairs.iter().all(has_one_type) && mapping.keys.iter().all(has_one_spelling)).then_some((pairs, mapping.keys.len()))
}

fn blocks_of(frame: &ScannedFrame, positions: &[usize], key_count: usize, stop: &Stop) -> Option<Vec<Block>> {
    let starts =
        frame.batches.iter().flat_map(|batch| (0..batch.num_rows()).step_by(BLOCK_ROWS).map(move |at| (batch, at)));
    let block = |(batch, start): (&RecordBatch, usize)| {
        stop.check().ok()?;
        Block::new(batch.slice(start, BLOCK_ROWS.min(batch.num_rows() - start)), positions, key_count)
    };
    let blocks: Vec<Block> = starts.collect::<Vec<_>>().into_par_iter().map(block).collect::<Option<_>>()?;
    (row_count(&blocks) >= MIN_ROWS).then_some(blocks)
}

/// Finds the rows that two frames share.
pub fn compare(
    frames: Both<&ScannedFrame>,
    schemas: Both<&Schema>,
    selection: &Selection,
    stop: &Stop,
) -> Result<MatchedFrames, Unmatched> {
    let (pairs, key_count) = comparable_pairs(frames, schemas, selection).ok_or(Unmatched::Unsuitable)?;
    let of_side = |side: Side| {
        let blocks =
            blocks_of(frames[side], &pairs.iter().map(|pair| pair[side]).collect::<Vec<_>>(), key_count, stop)?;
        index(&blocks).map(|index| (blocks, index))
    };
    let (source, target) = rayon::join(|| Some(of_side(Side::Source)?.0), || of_side(Side::Target));
    let (mut source, (mut target, index)) = source.zip(target).ok_or(Unmatched::Unsuitable)?;
    let equal_rows = |block: &Block| stop.check().ok().map(|()| block.equal_rows(&target, &index));
    let partners: Vec<_> = source.par_iter().map(equal_rows).collect::<Option<_>>().ok_or(Unmatched::Unsuitable)?;
    for (own, partners) in source.iter_mut().zip(&partners) {
        own.is_shared = partners.iter().map(Option::is_some).collect();
        partners.iter().flatten().for_each(|&(block, row)| target[block as usize].is_shared[row as usize] = true);
    }
    let matched = MatchedFrames { pairs, key_count, blocks: Both::new(source, target) };
    if 2 * matched.shared_rows() < row_count(&matched.blocks.source) {
        Err(Unmatched::MostRecordsDiffer)
    } else {
        Ok(matched)
    }
}

impl MatchedFrames {
    fn shared_rows(&self) -> usize {
        self.blocks.source.iter().flat_map(|block| &block.is_shared).filter(|is_shared| **is_shared).count()
    }

    /// Returns the sides that have only the rows which are not shared. `whole` are the sides that have all rows.
    pub fn load(
        self,
        store: &FileStore,
        requests: Both<&LoadRequest>,
        frames: Both<&ScannedFrame>,
        whole: Both<LoadedSide>,
    ) -> Result<(Both<LoadedSide>, SharedRecords)> {
        let parts = |is_wanted: &(dyn Fn(&Block, usize) -> bool + Sync)| {
            Both::try_from_fn(|side| {
                let batches = self.blocks[side].par_iter().map(|block| block.take(|row| is_wanted(block, row)));
                frames[side].part(store, requests[side], batches.collect::<Result<_>>()?)
            })
        };
        let rate = (row_count(&self.blocks.target) as u64).div_ceil(SMALL_TABLE_ROWS);
        let sampled = parts(&|block, row| block.key_hashes[row].is_multiple_of(rate))?;
        let rest = parts(&|block, row| !block.is_shared[row])?;
        let relations = |sides: &Both<LoadedSide>| sides.as_ref().map(|side| side.relation.clone());
        let shared = SharedRecords {
            rows: self.shared_rows() as u64,
            sampled: relations(&sampled),
            is_sample_whole: false,
            whole: relations(&whole),
            pairs: self.pairs,
            key_count: self.key_count,
            files: None,
            _scanned: vec![sampled, whole],
        };
        Ok((rest, shared))
    }
}
