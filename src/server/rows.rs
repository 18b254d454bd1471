//! Reading a job's differing rows: a page of them, or all as a file.

use std::fs::File;
use std::io::{BufRead, BufReader, Read, Seek, SeekFrom};

use serde_json::Value;

use crate::report::{RowSearch, csv};
use crate::util::error::{Context, Error, Result};

/// A page ends early once it has this many bytes, or once this many more have been searched for it.
const MAX_PAGE_BYTES: usize = 4 << 20;
const MAX_SEARCHED_BYTES: u64 = 64 << 20;
const CHUNK_BYTES: usize = 64 << 10;
const CANNOT_READ: &str = "cannot read the rows";

pub struct Rows {
    pub file: File,
    pub search: RowSearch,
}

impl Rows {
    /// Returns a page of rows, and the cursor of the next page if there may be one. A cursor is the offset of a line.
    pub fn page(self, cursor: u64, limit: usize) -> Result<(Vec<Value>, Option<u64>)> {
        let length = self.file.metadata().context(CANNOT_READ)?.len();
        let (mut reader, mut before) = (BufReader::new(self.file), [b'\n']);
        if cursor > 0
            && (reader.seek(SeekFrom::Start(cursor - 1)).and_then(|_| reader.read_exact(&mut before)).is_err()
                || before != *b"\n")
        {
            return Err(Error::new("that is not a cursor of these rows").hint("give the `next` of the page before"));
        }
        let (mut rows, mut next, mut bytes) = (Vec::new(), cursor, 0);
        for line in reader.lines() {
            let line = line.context(CANNOT_READ)?;
            if self.search.find(&line)?.is_some() {
                if rows.len() == limit {
                    break;
                }
                rows.push(serde_json::from_str(&line).context(CANNOT_READ)?);
                bytes += line.len();
            }
            next += line.len() as u64 + 1;
            if bytes > MAX_PAGE_BYTES || next - cursor > MAX_SEARCHED_BYTES {
                break;
            }
        }
        Ok((rows, (next < length).then_some(next)))
    }

    /// Passes the text of a file to `send` in chunks, as CSV or as JSON Lines.
    pub fn write(self, is_csv: bool, mut send: impl FnMut(String) -> Result<()>) -> Result<()> {
        let (mut chunk, mut needs_header) = (String::new(), is_csv);
        for line in BufReader::new(self.file).lines() {
            let line = line.context(CANNOT_READ)?;
            let Some(row) = self.search.find(&line)? else { continue };
            if std::mem::take(&mut needs_header) {
                chunk.extend([csv::BYTE_ORDER_MARK, &csv::line_for_spreadsheet(&row.header())]);
            }
            if is_csv {
                chunk.extend(row.records().iter().map(|record| csv::line_for_spreadsheet(record)));
            } else {
                chunk.extend([&line, "\n"]);
            }
            if chunk.len() > CHUNK_BYTES {
                send(std::mem::take(&mut chunk))?;
            }
        }
        send(chunk)
    }
}
