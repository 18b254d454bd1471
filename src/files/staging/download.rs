//! Downloading objects, and of a Parquet file only some columns. The others stay as holes in the copy.

use std::fs::File;
use std::io::{Read, Seek, SeekFrom};
use std::ops::Range;
use std::path::{Path, PathBuf};

use parquet::basic::Type as Physical;
use parquet::file::metadata::{FooterTail, ParquetMetaData, ParquetMetaDataReader};

use crate::util::error::{Context, Result};
use crate::util::storage::{Bucket, Object};

/// Most footers fit in this much of a file's end.
const TAIL_BYTES: u64 = 64 << 10;
/// Skipping fewer bytes than this is not worth another request.
const MIN_HOLE_BYTES: u64 = 16 << 10;

pub struct Download<'a> {
    object: &'a Object,
    path: PathBuf,
    /// The ranges that have not been fetched, in order.
    missing: Vec<Range<u64>>,
    footer: Option<ParquetMetaData>,
}

impl<'a> Download<'a> {
    /// Makes the file, at its full size and with nothing in it yet.
    pub fn start(object: &'a Object, path: &Path) -> Result<Self> {
        File::create(path).and_then(|file| file.set_len(object.meta.size)).context("cannot make a temporary file")?;
        Ok(Self {
            object,
            path: path.to_path_buf(),
            missing: std::iter::once(0..object.meta.size).collect(),
            footer: None,
        })
    }

    /// The length of a Parquet file's footer, once the file's end has been fetched.
    fn footer_bytes(&self) -> Option<u64> {
        let (mut file, mut tail) = (File::open(&self.path).ok()?, [0; 8]);
        file.seek(SeekFrom::End(-8)).and_then(|_| file.read_exact(&mut tail)).ok()?;
        Some(FooterTail::try_new(&tail).ok()?.metadata_length() as u64 + 8)
    }

    /// The ranges that hold only these columns. INT96 times are never among them, since they decide how a file is read.
    fn ranges_of(&self, columns: &[String]) -> Vec<Range<u64>> {
        let chunks = self.footer.iter().flat_map(|footer| footer.row_groups()).flat_map(|group| group.columns());
        let chosen = chunks.filter(|chunk| {
            chunk.column_type() != Physical::INT96 && columns.contains(&chunk.column_path().parts()[0])
        });
        let range = |chunk: &parquet::file::metadata::ColumnChunkMetaData| {
            let start = chunk.dictionary_page_offset().filter(|start| *start > 0).unwrap_or(chunk.data_page_offset());
            Some(u64::try_from(start).ok()?..u64::try_from(start.checked_add(chunk.compressed_size())?).ok()?)
        };
        let mut ranges: Vec<Range<u64>> = chosen.filter_map(range).collect();
        ranges.sort_by_key(|range| range.start);
        ranges.dedup_by(|next, last| {
            let is_adjacent = next.start <= last.end;
            last.end = if is_adjacent { last.end.max(next.end) } else { last.end };
            is_adjacent
        });
        ranges.retain(|range| range.end.saturating_sub(range.start) >= MIN_HOLE_BYTES && range.start >= 4);
        ranges
    }
}

/// The parts of `ranges` that are in none of the `holes`. Both must be in order.
fn without(ranges: &[Range<u64>], holes: &[Range<u64>]) -> Vec<Range<u64>> {
    let mut left = Vec::new();
    for range in ranges {
        let mut start = range.start;
        for hole in holes[holes.partition_point(|hole| hole.end <= range.start)..]
            .iter()
            .take_while(|hole| hole.start < range.end)
        {
            left.push(start..hole.start);
            start = start.max(hole.end);
        }
        left.push(start..range.end);
    }
    left.retain(|range| !range.is_empty());
    left
}

/// Fetches all that each file still lacks, apart from its `holes`.
fn fetch(bucket: &Bucket, downloads: &mut [Download], holes: impl Fn(&Download) -> Vec<Range<u64>>) -> Result<()> {
    let wanted: Vec<_> = downloads.iter().map(|own| without(&own.missing, &holes(own))).collect();
    let ranges = downloads
        .iter()
        .zip(&wanted)
        .flat_map(|(own, ranges)| ranges.iter().map(|range| (own.object, range.clone(), own.path.as_path())));
    bucket.download(&ranges.collect::<Vec<_>>())?;
    downloads.iter_mut().zip(wanted).for_each(|(own, fetched)| own.missing = without(&own.missing, &fetched));
    Ok(())
}

/// Fetches the footers. Returns the names of the columns, if all of the files are Parquet.
pub fn footers(bucket: &Bucket, downloads: &mut [Download]) -> Result<Option<Vec<String>>> {
    if downloads.iter().any(|own| !own.object.has_ranges) {
        return Ok(None);
    }
    let before_last =
        |own: &Download, bytes: u64| std::iter::once(0..own.object.meta.size.saturating_sub(bytes)).collect();
    fetch(bucket, downloads, |own| before_last(own, TAIL_BYTES))?;
    fetch(bucket, downloads, |own| before_last(own, own.footer_bytes().unwrap_or(0)))?;
    let mut names = Vec::new();
    for download in downloads {
        // A file that is not Parquet, or is damaged, is fetched whole and left for its reader to judge.
        let file = File::open(&download.path).context("cannot read a temporary file")?;
        let Ok(footer) = ParquetMetaDataReader::new().parse_and_finish(&file) else { return Ok(None) };
        names.extend(footer.file_metadata().schema().get_fields().iter().map(|field| field.name().to_string()));
        download.footer = Some(footer);
    }
    names.sort();
    names.dedup();
    Ok(Some(names))
}

/// Fetches all but these columns.
pub fn rest(bucket: &Bucket, downloads: &mut [Download], unused: &[String]) -> Result<()> {
    fetch(bucket, downloads, |own| own.ranges_of(unused))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn holes_are_cut_out_of_ranges() {
        assert_eq!(without(&[0..10, 20..30], &[0..2, 4..5, 8..22, 30..40]), [2..4, 5..8, 22..30]);
    }
}
