//! Reading a regular delimited file in blocks of whole records, on many threads.
//!
//! Quotes are assumed to come in pairs. That holds only if every record is regular, which `Splitter` checks.

use std::io::Read;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};

use memchr::{memchr, memrchr_iter};
use rayon::prelude::*;

use super::SAMPLE_BYTES;
use super::layout::plain_marks;
use crate::files::LoadRequest;
use crate::files::source::Source;
use crate::util::error::Result;
use crate::util::stop::Stop;

/// A smaller file is read in a moment anyway.
const MIN_FILE_BYTES: u64 = 1 << 20;
/// How many blocks `stream` works on at once.
const BLOCKS_AT_ONCE: usize = 16;

/// A block is small enough to stay in a core's cache from when it is read until its last use.
const BLOCK_BYTES: u64 = 1 << 19;
const MAX_BLOCK_BYTES: usize = 16 << 20;

#[derive(Clone, Copy, PartialEq)]
pub struct Marks {
    pub delimiter: u8,
    pub quote: u8,
}

/// The part of a file after its header.
pub struct Body {
    source: Source,
    header_bytes: u64,
    pub marks: Marks,
    /// The names in the header, as they are written.
    pub names: Vec<String>,
}

struct Blocks {
    input: Box<dyn Read + Send>,
    quote: u8,
    /// The start of the record that did not fit in the previous block.
    carried: Vec<u8>,
    count: usize,
}

impl Blocks {
    /// Fills `block` with the next whole records, and returns its number. The block is left empty at the end of the
    /// file. Returns `None` if the file cannot be read this way.
    fn fill(&mut self, block: &mut Vec<u8>) -> Option<usize> {
        block.clear();
        block.append(&mut self.carried);
        block.reserve(BLOCK_BYTES as usize);
        while self.input.by_ref().take(BLOCK_BYTES).read_to_end(block).ok()? > 0 {
            let (mut is_open, mut end) = (has_odd_count(self.quote, block), block.len());
            let is_outside_quotes = |at: &usize| {
                is_open ^= has_odd_count(self.quote, &block[*at..std::mem::replace(&mut end, *at)]);
                !is_open
            };
            if let Some(last) = memrchr_iter(b'\n', block).find(is_outside_quotes) {
                self.carried.extend(block.drain(last + 1..));
                break;
            }
            if block.len() >= MAX_BLOCK_BYTES {
                return None;
            }
        }
        self.count += 1;
        Some(self.count - 1)
    }
}

impl Body {
    /// Returns `None` unless the file is large, and starts with a header that names each of several columns.
    pub fn open(request: &LoadRequest) -> Option<Self> {
        let (path, options) = (request.file()?, request.options);
        let file = std::fs::metadata(path).ok()?;
        if !file.is_file() || file.len() < MIN_FILE_BYTES || options.encoding.is_some() || options.sheet.is_some() {
            return None;
        }
        let source = Source::delimited(path, options.format)?;
        let mut start = Vec::new();
        source.open().ok()?.take(SAMPLE_BYTES).read_to_end(&mut start).ok()?;
        let text = start.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&start);
        let (delimiter, quote) = plain_marks(text, &source, options)?;
        // A control character below the tab suggests that the file is binary, or in an encoding such as UTF-16.
        if text.iter().take(1024).any(|byte| *byte < 9) {
            return None;
        }
        let (marks, line) = (Marks { delimiter, quote }, &text[..=memchr(b'\n', text)?]);
        let mut names = Vec::new();
        let width = memchr::memchr_iter(delimiter, line).count() + 1;
        Splitter::new(marks, width).split(records(line, quote).next()?, |_, name, _| names.push(name.to_string()))?;
        let header_bytes = (start.len() - text.len() + line.len()) as u64;
        let has_names = names.len() > 1 && names.iter().all(|name| !name.trim().is_empty());
        has_names.then_some(Self { source, header_bytes, marks, names })
    }

    pub fn splitter(&self) -> Splitter {
        Splitter::new(self.marks, self.names.len())
    }

    /// Runs `work` on each block and its number, on all threads, and hands the results to `consume` in order. Only a
    /// few are in memory at once. Returns false as soon as `work` returns `None`, or the file cannot be read.
    pub fn stream<T: Send>(
        &self,
        stop: &Stop,
        work: impl Fn(usize, &[u8]) -> Option<T> + Sync,
        mut consume: impl FnMut(Vec<T>) -> Result<()>,
    ) -> Result<bool> {
        let Some(blocks) = self.blocks().map(Mutex::new) else { return Ok(false) };
        let mut done = Vec::new();
        loop {
            stop.check()?;
            let mut next = None;
            rayon::in_place_scope(|scope| {
                scope.spawn(|_| next = map_blocks(&blocks, BLOCKS_AT_ONCE, stop, &work));
                consume(done)
            })?;
            match next {
                Some(results) if !results.is_empty() => done = results,
                _ => return stop.check().map(|()| next.is_some()),
            }
        }
    }

    fn blocks(&self) -> Option<Blocks> {
        let mut input = self.source.open().ok()?;
        std::io::copy(&mut input.by_ref().take(self.header_bytes), &mut std::io::sink()).ok()?;
        Some(Blocks { input, quote: self.marks.quote, carried: Vec::new(), count: 0 })
    }

    /// Runs `work` on each block and its number, and returns the results in order. Stops with `None` as soon as `work`
    /// returns `None`, or the file cannot be read.
    pub fn map<T: Send>(&self, stop: &Stop, work: impl Fn(usize, &[u8]) -> Option<T> + Sync) -> Option<Vec<T>> {
        map_blocks(&Mutex::new(self.blocks()?), usize::MAX, stop, &work)
    }
}

/// Runs `work` on the next blocks, of which it takes at most `limit`.
fn map_blocks<T: Send>(
    blocks: &Mutex<Blocks>,
    limit: usize,
    stop: &Stop,
    work: &(impl Fn(usize, &[u8]) -> Option<T> + Sync),
) -> Option<Vec<T>> {
    let (done, taken, has_failed) = (Mutex::new(Vec::new()), AtomicUsize::new(0), AtomicBool::new(false));
    let drain = || {
        let mut block = Vec::new();
        while !has_failed.load(Ordering::Relaxed) && taken.fetch_add(1, Ordering::Relaxed) < limit {
            stop.check().ok()?;
            let number = blocks.lock().ok()?.fill(&mut block)?;
            if block.is_empty() {
                break;
            }
            let result = work(number, &block)?;
            done.lock().ok()?.push((number, result));
        }
        Some(())
    };
    (0..rayon::current_num_threads()).into_par_iter().for_each(|_| {
        has_failed.fetch_or(drain().is_none(), Ordering::Relaxed);
    });
    if has_failed.into_inner() {
        return None;
    }
    let mut done = done.into_inner().ok()?;
    done.sort_by_key(|(number, _)| *number);
    Some(done.into_iter().map(|(_, result)| result).collect())
}

fn has_odd_count(wanted: u8, text: &[u8]) -> bool {
    text.iter().fold(0_u8, |count, byte| count.wrapping_add(u8::from(*byte == wanted))) % 2 == 1
}

/// The position of the first `wanted` byte, or the length of `text` if it has none. Fields are too short to repay a
/// call to `memchr`, so this looks at eight bytes at a time by itself.
fn first_of<const COUNT: usize>(wanted: [u8; COUNT], text: &[u8]) -> usize {
    const ONES: u64 = u64::MAX / 255;
    let (words, tail) = text.as_chunks::<8>();
    for (index, word) in words.iter().enumerate() {
        let unlike = wanted.map(|byte| u64::from_le_bytes(*word) ^ (ONES * u64::from(byte)));
        let found = unlike.iter().fold(0, |found, unlike| found | (unlike.wrapping_sub(ONES) & !unlike)) & (ONES << 7);
        if found != 0 {
            return index * 8 + found.trailing_zeros() as usize / 8;
        }
    }
    words.len() * 8 + tail.iter().position(|byte| wanted.contains(byte)).unwrap_or(tail.len())
}

/// Each record of a block, without its line end. Empty lines are skipped.
pub fn records(mut block: &[u8], quote: u8) -> impl Iterator<Item = &[u8]> {
    let records = std::iter::from_fn(move || {
        let (mut end, mut is_open) = (0, false);
        while end < block.len() && (end == 0 || is_open) {
            let line = &block[end..memchr(b'\n', &block[end..]).map_or(block.len(), |at| end + at + 1)];
            (end, is_open) = (end + line.len(), is_open ^ has_odd_count(quote, line));
        }
        if end == 0 {
            return None;
        }
        let record = block.split_off(..end)?;
        let record = record.strip_suffix(b"\n").unwrap_or(record);
        Some(record.strip_suffix(b"\r").unwrap_or(record))
    });
    records.filter(|record| !record.is_empty())
}

/// Splits the records that `Records` would split in the same way, and refuses all others.
pub struct Splitter {
    marks: Marks,
    width: usize,
    unescaped: String,
}

impl Splitter {
    fn new(marks: Marks, width: usize) -> Self {
        Self { marks, width, unescaped: String::new() }
    }

    /// Gives `each` every field's position and text, and whether it was quoted. Returns `None` if the record is
    /// refused.
    pub fn split(&mut self, record: &[u8], mut each: impl FnMut(usize, &str, bool)) -> Option<()> {
        let Marks { delimiter, quote } = self.marks;
        // A blank row and a final Ctrl-Z are refused, because the usual reader skips them.
        if record.iter().all(|byte| *byte == delimiter || *byte == 0x1a || byte.is_ascii_whitespace()) {
            return None;
        }
        let mut rest = std::str::from_utf8(record).ok()?;
        for position in 0..self.width {
            let end = match rest.as_bytes().first() {
                Some(first) if *first == quote => self.quoted(rest, |text| each(position, text, true))?,
                _ => {
                    let end = first_of([delimiter, quote, b'\r'], rest.as_bytes());
                    each(position, &rest[..end], false);
                    end
                }
            };
            match rest.as_bytes().get(end) {
                Some(byte) if *byte == delimiter => rest = &rest[end + 1..],
                None if position + 1 == self.width => return Some(()),
                _ => return None,
            }
        }
        None
    }

    /// Gives `each` the text of a quoted field, and returns the position after its closing quote.
    fn quoted(&mut self, field: &str, each: impl FnOnce(&str)) -> Option<usize> {
        let (quote, bytes) = (self.marks.quote, field.as_bytes());
        self.unescaped.clear();
        let mut start = 1;
        loop {
            let end = start + first_of([quote], &bytes[start..]);
            if end >= bytes.len() {
                return None;
            }
            let is_doubled = bytes.get(end + 1) == Some(&quote);
            self.unescaped.push_str(&field[start..end + usize::from(is_doubled)]);
            if !is_doubled {
                each(&self.unescaped);
                return Some(end + 1);
            }
            start = end + 2;
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::files::delimited::records::{Record, Records, Syntax};

    proptest! {
        #![proptest_config(ProptestConfig::with_cases(3000))]
        #[test]
        fn what_is_not_refused_is_read_as_usual(text in "(([aé -]{0,9}|\"([a,\r\n]|\"\"){0,3}\"|[\"\r,])(,|\n|\r\n)){0,6}a?") {
            let (mut splitter, mut quick) = (Splitter::new(Marks { delimiter: b',', quote: b'"' }, 2), Vec::new());
            let is_regular = records(text.as_bytes(), b'"').all(|record| splitter.split(record, |_, text, is_quoted| quick.push((text.to_string(), is_quoted))).is_some());
            let syntax = Syntax { delimiter: b',', quote: Some(b'"'), backslash_escapes: false, is_spaced: false };
            let (mut reader, mut record, mut usual) = (Records::new(text.as_bytes(), syntax), Record::default(), Vec::new());
            while is_regular && reader.read(&mut record).unwrap() {
                if !record.is_blank() {
                    usual.extend(record.fields().map(|(text, is_quoted)| (text.to_string(), is_quoted)));
                }
            }
            prop_assert!(!is_regular || quick == usual, "{quick:?} {usual:?}");
        }
    }
}
