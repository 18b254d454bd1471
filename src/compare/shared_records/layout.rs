//! How the columns of two delimited files pair up, and hashing a record's compared cells.

use xxhash_rust::xxh3::{xxh3_64_with_seed, xxh3_128};

use crate::files::delimited::{Body, Splitter};
use crate::files::{Cell, Contents, LoadRequest, names};
use crate::schema::{Column, Mapping, Pairing, Schema, key_rank};
use crate::spec::{KeyChoice, Selection};
use crate::util::side::{Both, Side};
use crate::value::Cells;

pub struct Layout {
    pub bodies: Both<Body>,
    /// The text that stands for NULL in each file, if the user gave one.
    pub nulls: Both<Option<String>>,
    /// The key's columns, and then the other compared ones, by their positions in each file.
    pub pairs: Vec<Both<usize>>,
    pub key_count: usize,
    /// For each column of the target, the column of the source that it is compared with.
    pub partners: Vec<Option<usize>>,
    /// Whether the files have the same columns in the same order and syntax, so that records can be compared as bytes.
    pub is_same: bool,
}

#[derive(Clone, Copy)]
pub struct Hashes {
    pub record: u128,
    pub key: Option<u64>,
}

impl Layout {
    /// Pairs the columns as the plan is likely to. Returns `None` unless both sides are large delimited files whose
    /// columns can be paired without a look at the data.
    pub fn new(requests: Both<&LoadRequest>, selection: &Selection) -> Option<Self> {
        let Both { source, target } = requests.map(Body::open);
        let bodies = Both::new(source?, target?);
        let schemas = bodies.as_ref().map(|body| {
            let columns = names::of_header(&body.names).into_iter().map(|name| Column { name, ..Column::default() });
            Schema { columns: columns.collect(), ..Schema::default() }
        });
        let mapping = likely_mapping(selection, schemas.as_ref())?;
        let pairs = [&mapping.keys[..], &mapping.values].concat();
        let mut partners = vec![None; bodies.target.names.len()];
        pairs.iter().for_each(|pair| partners[pair.target] = Some(pair.source));
        let is_same = bodies.source.marks == bodies.target.marks
            && requests.source.options == requests.target.options
            && bodies.all(|body| body.names.len() == pairs.len())
            && pairs.iter().all(|pair| pair.source == pair.target);
        let nulls = requests.map(|request| request.options.null.clone());
        Some(Self { bodies, nulls, pairs, key_count: mapping.keys.len(), partners, is_same })
    }

    pub fn hasher(&self, side: Side) -> Hasher<'_> {
        let mut is_key = vec![false; self.bodies[side].names.len()];
        self.pairs[..self.key_count].iter().for_each(|pair| is_key[pair[side]] = true);
        let splitter = self.bodies[side].splitter();
        Hasher { layout: self, side, splitter, is_key, cells: Cells::default(), quoted: Vec::new(), bytes: Vec::new() }
    }

    /// What the target's columns hold, given the source's shared cells and what was seen in hashing the target.
    pub fn contents_of_target(&self, shared: &[Contents], seen: Vec<Contents>) -> Vec<Contents> {
        let of_column = |(partner, seen): (&Option<usize>, Contents)| match *partner {
            Some(partner) if self.is_same => shared[partner],
            Some(partner) => Contents { tally: shared[partner].tally, ..seen },
            None => seen,
        };
        self.partners.iter().zip(seen).map(of_column).collect()
    }
}

/// The mapping with the key that was given, or else with the key that would be tried first.
pub fn likely_mapping(selection: &Selection, schemas: Both<&Schema>) -> Option<Mapping> {
    let pairing = Pairing::new(selection, schemas).ok()?;
    // Pairing the remaining columns would take samples of whole files.
    if selection.auto_map && pairing.free().all(|columns| !columns.is_empty()) {
        return None;
    }
    let stated = Mapping::new(selection, schemas, &pairing).ok()?;
    if selection.key != KeyChoice::Find {
        return Some(stated);
    }
    let rank = |pair: &Both<usize>| Some((key_rank(schemas.source, pair.source)?, pair.source, pair.target));
    let (_, source, target) = pairing.usable().iter().filter_map(rank).min()?;
    Mapping::with_key(schemas, &pairing, vec![Both::new(source, target)], stated.key_origin).ok()
}

/// Hashes the records of one file. Two records get the same hash if their compared cells have the same texts.
pub struct Hasher<'a> {
    layout: &'a Layout,
    side: Side,
    splitter: Splitter,
    is_key: Vec<bool>,
    /// The last record's cells, and whether each was quoted. They are kept only if the layouts differ.
    cells: Cells,
    quoted: Vec<bool>,
    bytes: Vec<u8>,
}

impl Hasher<'_> {
    /// Hashes a record, and passes its cells to `each`. Returns `None` if the record is irregular, or a part of its key
    /// is NULL or empty.
    pub fn hash(&mut self, record: &[u8], mut each: impl FnMut(usize, &Cell)) -> Option<Hashes> {
        if self.layout.is_same {
            return Some(Hashes { record: xxh3_128(record), key: self.split_for_key(record, each)? });
        }
        let null = self.layout.nulls[self.side].as_deref();
        self.cells.clear();
        self.quoted.clear();
        self.splitter.split(record, |column, text, is_quoted| {
            let cell = Cell::delimited(text, is_quoted, null);
            self.cells.push(cell.text());
            self.quoted.push(is_quoted);
            each(column, &cell);
        })?;
        self.hash_cells()
    }

    /// Hashes a record and looks it up with `find`. Its cells are passed to `each` only if it is found.
    pub fn hash_if_shared<T>(
        &mut self,
        record: &[u8],
        find: impl FnOnce(u128) -> Option<T>,
        mut each: impl FnMut(usize, &Cell),
    ) -> Option<(Hashes, Option<T>)> {
        if self.layout.is_same {
            let hash = xxh3_128(record);
            let found = find(hash);
            let key = match found {
                Some(_) => self.split_for_key(record, each)?,
                None => self.split_for_key(record, |_, _| {})?,
            };
            return Some((Hashes { record: hash, key }, found));
        }
        let hashes = self.hash(record, |_, _| {})?;
        let Some(found) = find(hashes.record) else { return Some((hashes, None)) };
        for (column, is_quoted) in self.quoted.iter().enumerate() {
            let cell = self.cells.get(column).map_or(Cell::Null, if *is_quoted { Cell::Quoted } else { Cell::Text });
            each(column, &cell);
        }
        Some((hashes, Some(found)))
    }

    fn hash_cells(&mut self) -> Option<Hashes> {
        let mut key = None;
        self.bytes.clear();
        for (place, pair) in self.layout.pairs.iter().enumerate() {
            let cell = self.cells.get(pair[self.side]);
            if place < self.layout.key_count {
                key = Some(with_key_part(key, cell.filter(|text| !text.is_empty())?));
            }
            // 0xfe stands for NULL and 0xff ends a cell. Neither byte occurs in UTF-8.
            self.bytes.extend_from_slice(cell.map_or(&[0xfe], str::as_bytes));
            self.bytes.push(0xff);
        }
        Some(Hashes { record: xxh3_128(&self.bytes), key })
    }

    /// Passes a record's cells to `each`, and returns the hash of its key, or `Some(None)` if there is no key.
    fn split_for_key(&mut self, record: &[u8], mut each: impl FnMut(usize, &Cell)) -> Option<Option<u64>> {
        let (mut key, mut has_null, null) = (None, false, self.layout.nulls[self.side].as_deref());
        self.splitter.split(record, |column, text, is_quoted| {
            let cell = Cell::delimited(text, is_quoted, null);
            if self.is_key[column] {
                has_null |= text.is_empty() || matches!(cell, Cell::Null);
                key = Some(with_key_part(key, text));
            }
            each(column, &cell);
        })?;
        (!has_null).then_some(key)
    }
}

fn with_key_part(key: Option<u64>, part: &str) -> u64 {
    xxh3_64_with_seed(part.as_bytes(), key.unwrap_or(0))
}
