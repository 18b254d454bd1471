//! CSV and its kin, as people really save them.

use std::io::Read;

use super::cell::Cell;
use super::decode::Text;
use super::header::{self, SAMPLE_ROWS, Titles};
use super::loader::Loader;
use super::portable::Reader;
use super::records::{Fault, MAX_RECORD_BYTES, Record, Records, Syntax};
use super::source::Source;
use crate::error::{Error, Result};
use crate::phrase::counted;
use crate::spec::FileOptions;

const DELIMITERS: [u8; 4] = [b',', b'\t', b';', b'|'];
pub const SAMPLE_BYTES: u64 = 1 << 20;

pub fn load(source: &Source, options: &FileOptions, loader: &mut Loader) -> Result<()> {
    let text = Text::new(source, options.encoding.as_deref(), loader.stop())?;
    if text.is_guessed {
        loader.note(format!("{} is not UTF-8, and was read as Windows-1252; --encoding names another", source.name));
    }
    let mut sample = Vec::new();
    // A fault in the sample is met again by the real read, which knows its line.
    let _ = text.open()?.take(SAMPLE_BYTES).read_to_end(&mut sample);
    let mut layout = Layout::find(&sample, source, options)?;
    if options.quote.is_none() {
        layout.syntax = workable_quoting(&text, &layout, loader)?;
    }
    loader.leave_out(layout.titles.clone(), &source.name, &format!("on line {}", layout.first_line));
    read_rows(&source.name, &text, &layout, options, loader)
}

/// The delimiter and the quote of a file that starts with its header, and is not spaced.
pub fn plain_marks(sample: &[u8], source: &Source, options: &FileOptions) -> Option<(u8, u8)> {
    let Layout { syntax, first_line, .. } = Layout::find(sample, source, options).ok()?;
    Some((syntax.delimiter, syntax.quote?))
        .filter(|_| first_line == 1 && options.header_line != Some(0) && !syntax.is_spaced)
}

struct Layout {
    syntax: Syntax,
    /// The header's line, or that of the first row if there is no header.
    first_line: u64,
    titles: Titles,
}

impl Layout {
    fn find(sample: &[u8], source: &Source, options: &FileOptions) -> Result<Self> {
        // Excel writes the delimiter on a line of its own.
        let declared = match sample {
            [b's', b'e', b'p', b'=', delimiter, b'\r' | b'\n', ..]
            | [b'"', b's', b'e', b'p', b'=', delimiter, b'"', b'\r' | b'\n', ..] => Some(*delimiter),
            _ => None,
        };
        let start = options.header_line.filter(|&line| line > 0).unwrap_or(1 + u64::from(declared.is_some()));
        let stated = options.delimiter.as_deref().map(|text| one_byte(text, "--delimiter")).transpose()?.or(declared);
        let mut delimiters = stated.map_or(DELIMITERS.to_vec(), |delimiter| vec![delimiter]);
        delimiters.sort_by_key(|&delimiter| delimiter != b'\t' || !source.name.to_lowercase().contains(".tsv"));
        let quote = match options.quote.as_deref() {
            Some("none" | "backslash") => None,
            Some(text) => Some(one_byte(text, "--quote")?),
            None => Some(b'"'),
        };
        let backslash_escapes = options.quote.as_deref() == Some("backslash");
        let trials = delimiters.into_iter().map(|delimiter| {
            let trial =
                Trial::new(sample, start, Syntax { delimiter, quote, backslash_escapes, is_spaced: false }, options);
            Trial::new(sample, start, trial.refined_syntax(options), options)
        });
        let best = trials.rev().max_by_key(Trial::score).ok_or_else(|| Error::new("no delimiter fits"))?;
        Ok(Self {
            syntax: best.syntax,
            first_line: best.lines.get(best.titles.rows).copied().unwrap_or(start),
            titles: best.titles,
        })
    }
}

fn one_byte(text: &str, option: &str) -> Result<u8> {
    match text.as_bytes() {
        b"tab" | b"\\t" => Ok(b'\t'),
        [byte] if !matches!(byte, b'\n' | b'\r') => Ok(*byte),
        _ => Err(Error::new(format!("{option} takes one ASCII character, not `{text}`"))),
    }
}

/// The first rows of a file, split one way.
struct Trial {
    syntax: Syntax,
    rows: Vec<Vec<String>>,
    lines: Vec<u64>,
    titles: Titles,
}

impl Trial {
    fn new(sample: &[u8], start: u64, syntax: Syntax, options: &FileOptions) -> Self {
        let mut records = Records::new(sample, syntax);
        let (mut record, mut rows, mut lines) = (Record::default(), Vec::new(), Vec::new());
        let mut is_readable = records.skip_to_line(start).is_ok();
        while is_readable && rows.len() < SAMPLE_ROWS {
            match records.read(&mut record) {
                Ok(true) if record.is_blank() => continue,
                Ok(true) => rows.push(record.fields().map(|(text, _)| text.to_string()).collect()),
                // A line that does not split this way counts against the trial.
                Err(Fault::AfterQuote) if records.skip_to_line(records.line + 1).is_ok() => rows.push(Vec::new()),
                _ => is_readable = false,
            }
            lines.push(record.line);
        }
        let titles = if options.header_line.is_some() { Titles::default() } else { header::titles(&rows, &lines) };
        Self { syntax, rows, lines, titles }
    }

    /// A delimiter must split the header. The best leaves the most rows as wide as it, and then the most columns.
    fn score(&self) -> (bool, usize, usize) {
        let width = self.rows.get(self.titles.rows).map_or(0, Vec::len);
        let fitting = self.rows.iter().skip(self.titles.rows).filter(|row| row.len() == width).count();
        (width > 1, fitting * 1000 / self.rows.len().max(1), width)
    }

    /// Notices a space after every delimiter, and single quotes around every name.
    fn refined_syntax(&self, options: &FileOptions) -> Syntax {
        let table = self.rows.get(self.titles.rows..).unwrap_or_default();
        // Some writers leave the space out before a cell that is empty or has to be quoted.
        let may_lack_space =
            |cell: &String| cell.is_empty() || cell.contains([char::from(self.syntax.delimiter), '"', '\n']);
        let is_spaced =
            |row: &Vec<String>| row.iter().skip(1).all(|cell| cell.starts_with(' ') || may_lack_space(cell));
        let has_spaced_names =
            table.first().is_some_and(|names| names.get(1).is_some_and(|name| name.starts_with(' ')));
        let is_single_quoted =
            |name: &String| name.trim().len() > 1 && name.trim().starts_with('\'') && name.ends_with('\'');
        let has_single_quotes = options.quote.is_none()
            && table.first().is_some_and(|names| !names.is_empty() && names.iter().all(is_single_quoted));
        Syntax {
            is_spaced: has_spaced_names && table.iter().all(is_spaced),
            quote: if has_single_quotes { Some(b'\'') } else { self.syntax.quote },
            ..self.syntax
        }
    }
}

/// Doubled quotes, unless the whole file parses only with backslashes or, being TSV, with no quoting.
fn workable_quoting(text: &Text, layout: &Layout, loader: &Loader) -> Result<Syntax> {
    let usual = layout.syntax;
    let mut others = vec![Syntax { backslash_escapes: true, ..usual }];
    others.extend((usual.delimiter == b'\t').then_some(Syntax { quote: None, ..usual }));
    if usual.delimiter != b'\t' && !has_escaped_quote(text)? {
        return Ok(usual);
    }
    for syntax in [vec![usual], others].concat() {
        let (mut records, mut record) = (Records::new(text.open()?, syntax), Record::default());
        let mut result = records.skip_to_line(layout.first_line).map(|()| true);
        while matches!(result, Ok(true)) {
            loader.stop().check()?;
            result = records.read(&mut record);
        }
        if result.is_ok() {
            return Ok(syntax);
        }
    }
    Ok(usual)
}

fn has_escaped_quote(text: &Text) -> Result<bool> {
    use std::io::BufRead;
    let mut input = text.open()?;
    // A read error is left for the real read to report.
    while let Ok(chunk @ [.., last]) = input.fill_buf() {
        if *last == b'\\' || memchr::memchr_iter(b'\\', chunk).any(|at| matches!(chunk.get(at + 1), Some(b'"' | b'\'')))
        {
            return Ok(true);
        }
        let length = chunk.len();
        input.consume(length);
    }
    Ok(false)
}

fn read_rows(name: &str, text: &Text, layout: &Layout, options: &FileOptions, loader: &mut Loader) -> Result<()> {
    let (mut records, mut record) = (Records::new(text.open()?, layout.syntax), Record::default());
    records.skip_to_line(layout.first_line).map_err(|fault| describe(fault, records.line, records.line))?;
    let mut columns: Option<Vec<usize>> = None;
    let (mut required, mut blank_rows) = (0, 0);
    loader.set_delimiter(layout.syntax.delimiter);
    while records.read(&mut record).map_err(|fault| describe(fault, record.line, records.line))? {
        // In a file of one column, that is how NULL is written.
        let is_a_row = record.len() == 1 && columns.as_ref().is_some_and(|columns| columns.len() == 1);
        if record.is_blank() && !is_a_row {
            continue;
        }
        blank_rows += u64::from(record.is_blank());
        let Some(columns) = &columns else {
            let has_header = options.header_line != Some(0);
            let names: Vec<String> =
                record.fields().map(|(name, _)| if has_header { name.to_string() } else { String::new() }).collect();
            // A delimiter after the last name need not be matched by the rows.
            required = names.iter().rposition(|name| !name.is_empty()).map_or(names.len(), |last| last + 1);
            let found = columns.insert(loader.columns_for(&names)?);
            if !has_header {
                push_row(&record, found, required, options, loader)?;
            }
            continue;
        };
        push_row(&record, columns, required, options, loader)?;
    }
    if blank_rows > 0 {
        loader.note(format!("{name} has one column, so {} counted among its rows", counted(blank_rows, "blank line")));
    }
    let reader =
        columns.map(|columns| Reader::Delimited { syntax: layout.syntax, first_line: layout.first_line, columns });
    let has_bare_escapes = layout.syntax.backslash_escapes && layout.syntax.quote.is_none();
    loader.add_reader(if text.is_utf8() && !layout.syntax.is_spaced && !has_bare_escapes { reader } else { None });
    Ok(())
}

fn push_row(
    record: &Record,
    columns: &[usize],
    required: usize,
    options: &FileOptions,
    loader: &mut Loader,
) -> Result<()> {
    let has_extra =
        record.len() > columns.len() && record.fields().skip(columns.len()).any(|(text, _)| !text.is_empty());
    if has_extra || record.len() < required {
        let problem = format!(
            "line {} has {}, but the header has {required}",
            record.line,
            counted(record.len() as u64, "field")
        );
        return Err(Error::new(problem).hint(
            "mend or remove that line; if the layout was misread, state it with --delimiter, --quote or --header-line",
        ));
    }
    let null = options.null.as_deref();
    for (&column, (text, is_quoted)) in columns.iter().zip(record.fields()) {
        loader.push(column, Cell::delimited(text, is_quoted, null));
    }
    loader.end_row()
}

fn describe(fault: Fault, record_line: u64, line: u64) -> Error {
    const QUOTE_HINT: &str =
        "a quote inside a quoted field must be doubled; if quotes are ordinary characters here, pass --quote none";
    match fault {
        Fault::Unclosed => Error::new(format!("line {record_line} opens a quote that never closes")).hint(QUOTE_HINT),
        Fault::AfterQuote => Error::new(format!("line {record_line} has text after a closing quote")).hint(QUOTE_HINT),
        Fault::TooLong => {
            Error::new(format!("the row on line {record_line} is longer than {} MiB", MAX_RECORD_BYTES >> 20))
                .hint(QUOTE_HINT)
        }
        Fault::Io(cause) if cause.to_string().starts_with("the text") => {
            Error::new(format!("line {line}: {cause}")).hint("name the file's encoding with --encoding")
        }
        Fault::Io(cause) => Error::new(format!("cannot read line {line}: {cause}")),
    }
}
