//! A sequence of records that moves to disk when it outgrows its budget, and can be read many times.

use std::fs::File;
use std::io::{self, BufReader, BufWriter, Read, Write};
use std::sync::Arc;

use tempfile::{NamedTempFile, TempPath};

use super::record::Record;
use crate::error::{Error, Result};
use crate::value::Cells;

const BUFFER_BYTES: usize = 1 << 16;

pub struct TapeWriter {
    budget: usize,
    records: Vec<Record>,
    file: Option<(BufWriter<File>, TempPath)>,
    spilled: u64,
}

#[derive(Default)]
pub struct Tape {
    records: Vec<Record>,
    file: Option<TempPath>,
    spilled: u64,
}

pub type Records<'a> = Box<dyn Iterator<Item = Result<Record>> + 'a>;

fn spill_error(cause: io::Error) -> Error {
    Error::new(format!("cannot keep rows in {}: {cause}", std::env::temp_dir().display()))
        .hint("set TMPDIR to a folder with room, or raise --memory-limit")
}

impl TapeWriter {
    pub fn new(budget: usize) -> Self {
        Self { budget, records: Vec::new(), file: None, spilled: 0 }
    }

    pub fn push(&mut self, record: Record) -> Result<()> {
        if let Some(left) = self.budget.checked_sub(record.cells.size()).filter(|_| self.file.is_none()) {
            self.budget = left;
            self.records.push(record);
            return Ok(());
        }
        self.spill(&record).map_err(spill_error)
    }

    fn spill(&mut self, record: &Record) -> io::Result<()> {
        let (out, _) = match &mut self.file {
            Some(file) => file,
            None => {
                let (file, path) = NamedTempFile::with_prefix("whydiff-")?.into_parts();
                self.file.insert((BufWriter::with_capacity(BUFFER_BYTES, file), path))
            }
        };
        self.spilled += 1;
        out.write_all(&record.key.to_le_bytes())?;
        out.write_all(&[u8::from(record.is_copy)])?;
        record.cells.write_to(out)
    }

    pub fn finish(self) -> Result<Tape> {
        let file = self.file.map(|(mut out, path)| out.flush().map(|()| path)).transpose().map_err(spill_error)?;
        Ok(Tape { records: self.records, file, spilled: self.spilled })
    }
}

impl Tape {
    pub fn in_memory(records: Vec<Record>) -> Self {
        Self { records, ..Self::default() }
    }

    pub fn play(&self) -> Result<Records<'_>> {
        let held = self.records.iter().cloned().map(Ok);
        let Some(path) = &self.file else { return Ok(Box::new(held)) };
        let mut input = BufReader::with_capacity(BUFFER_BYTES, File::open(path).map_err(spill_error)?);
        Ok(Box::new(held.chain((0..self.spilled).map(move |_| read_record(&mut input).map_err(spill_error)))))
    }
}

fn read_record(input: &mut impl Read) -> io::Result<Record> {
    let (mut key, mut flag) = ([0; 16], [0]);
    input.read_exact(&mut key)?;
    input.read_exact(&mut flag)?;
    Ok(Record { key: u128::from_le_bytes(key), is_copy: flag == [1], cells: Arc::new(Cells::read_from(input)?) })
}
