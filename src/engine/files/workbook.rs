//! Excel workbooks: stored values and formulas' saved results, whatever the cells display.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::BufReader;

use calamine::{DataRef, ExcelDateTime, Reader, Xlsx, open_workbook};

use super::header::{self, SAMPLE_ROWS};
use super::loader::{Cell, Loader};
use super::source::Source;
use crate::error::{Context, Error, Result};
use crate::phrase::{counted, listed, suggestion};
use crate::schema::find_name;
use crate::spec::FileOptions;
use crate::value::number;

type Workbook = Xlsx<BufReader<File>>;

const UNREADABLE: &str = "cannot read the workbook";

/// The cells of a row that are not empty, by column.
struct SheetRow {
    line: u64,
    cells: BTreeMap<usize, String>,
    formats: BTreeMap<usize, String>,
}

pub fn load(source: &Source, options: &FileOptions, loader: &mut Loader) -> Result<()> {
    let mut workbook: Workbook = open_workbook(&source.path).context(UNREADABLE)?;
    let Some(sheet) = choose_sheet(&mut workbook, options.sheet.as_deref())? else { return Ok(()) };
    let mut sample = Vec::new();
    each_row(&mut workbook, &sheet, |row| {
        sample.extend((row.line >= options.header_line.unwrap_or(0)).then_some(row));
        Ok(sample.len() < SAMPLE_ROWS)
    })?;
    let margin = sample.iter().filter_map(|row| row.cells.keys().next().copied()).min().unwrap_or(0);
    let end = sample.iter().filter_map(|row| row.cells.keys().last()).max().map_or(0, |last| last + 1);
    let grid: Vec<Vec<String>> = sample
        .iter()
        .map(|row| (margin..end).map(|at| row.cells.get(&at).cloned().unwrap_or_default()).collect())
        .collect();
    let position = if options.header_line.is_some() { 0 } else { header::position(&grid) };
    let Some(first) = sample.get(position) else { return Ok(()) };
    if position > 0 {
        let skipped = counted(position as u64, "row");
        loader.note(format!(
            "{}: the header was found in row {}, and {skipped} above it left out; --header-line overrides that",
            source.name, first.line
        ));
    }
    let (names, header_line) = if options.header_line == Some(0) {
        (vec![String::new(); end - margin], 0)
    } else {
        (grid[position].clone(), first.line)
    };
    let columns = loader.columns_for(&names)?;
    each_row(&mut workbook, &sheet, |row| {
        if row.line > header_line {
            push_row(row, |at| columns.get(at.checked_sub(margin)?).copied(), options, loader)?;
        }
        Ok(true)
    })?;
    note_unsaved_formulas(&mut workbook, &sheet, source, loader)
}

fn push_row(
    row: SheetRow,
    column_at: impl Fn(usize) -> Option<usize>,
    options: &FileOptions,
    loader: &mut Loader,
) -> Result<()> {
    for (at, text) in &row.cells {
        let column = column_at(*at).ok_or_else(|| {
            Error::new(format!("row {} has a value in column {}, outside the table", row.line, at + 1))
        })?;
        loader.push(column, if options.null.as_ref() == Some(text) { Cell::Null } else { Cell::Text(text) });
        if let Some(format) = row.formats.get(at) {
            loader.set_display_format(column, format);
        }
    }
    loader.end_row()
}

/// `None` if the workbook holds no data at all.
fn choose_sheet(workbook: &mut Workbook, wanted: Option<&str>) -> Result<Option<String>> {
    let is_worksheet = |sheet: &&calamine::Sheet| sheet.typ == calamine::SheetType::WorkSheet;
    let names: Vec<String> =
        workbook.sheets_metadata().iter().filter(is_worksheet).map(|sheet| sheet.name.clone()).collect();
    if let Some(wanted) = wanted {
        let missing =
            || Error::new(format!("there is no sheet named `{wanted}`")).hint(suggestion(wanted, &names, "sheets"));
        return Ok(Some(names[find_name(wanted, &names)?.ok_or_else(missing)?].clone()));
    }
    let mut with_data = Vec::new();
    for name in &names {
        each_row(workbook, name, |_| {
            with_data.push(name.clone());
            Ok(false)
        })?;
    }
    if with_data.len() > 1 {
        return Err(Error::new(format!("several sheets hold data: {}", listed(&with_data)))
            .hint("name one with --source-sheet or --target-sheet"));
    }
    Ok(with_data.pop())
}

/// Streams rows for as long as `each` returns true. A sheet's dense grid could be far larger than its cells.
fn each_row(workbook: &mut Workbook, sheet: &str, mut each: impl FnMut(SheetRow) -> Result<bool>) -> Result<()> {
    let mut reader = workbook.worksheet_cells_reader(sheet).context(UNREADABLE)?;
    let formats: Vec<Option<String>> = reader
        .styles()
        .iter()
        .map(|style| Some(style.number_format.as_ref()?.format_code.clone()).filter(|code| code.contains('0')))
        .collect();
    let mut current: Option<SheetRow> = None;
    while let Some((cell, style)) = reader.next_cell_with_style_id().context(UNREADABLE)? {
        let Some(text) = stored_text(cell.get_value()) else { continue };
        let (line, at) = (u64::from(cell.get_position().0) + 1, cell.get_position().1 as usize);
        if let Some(finished) = current.take_if(|row| row.line != line)
            && !each(finished)?
        {
            return Ok(());
        }
        let row = current.get_or_insert_with(|| SheetRow { line, cells: BTreeMap::new(), formats: BTreeMap::new() });
        let format = formats
            .get(style)
            .cloned()
            .flatten()
            .filter(|_| matches!(cell.get_value(), DataRef::Float(_) | DataRef::Int(_)));
        row.formats.extend(format.map(|format| (at, format)));
        row.cells.insert(at, text);
    }
    current.map_or(Ok(true), each).map(drop)
}

fn stored_text(value: &DataRef) -> Option<String> {
    let text = match value {
        DataRef::Empty => return None,
        DataRef::Int(integer) => integer.to_string(),
        DataRef::Float(float) => number::shortest(*float),
        DataRef::Bool(flag) => flag.to_string(),
        DataRef::SharedString(text) => text.to_string(),
        DataRef::String(text) | DataRef::DateTimeIso(text) | DataRef::DurationIso(text) => text.clone(),
        DataRef::DateTime(moment) => moment_text(moment),
        DataRef::Error(error) => error.to_string(),
    };
    (!text.is_empty()).then_some(text)
}

/// Excel keeps a moment as a float of days, which is good to the millisecond.
fn moment_text(moment: &ExcelDateTime) -> String {
    let days = moment.as_f64();
    if !(0.0..2_958_466.0).contains(&days) {
        return number::shortest(days);
    }
    let clock = |hour: u64, minute: u64, second: u64, milli: u64| {
        let fraction = if milli == 0 { String::new() } else { format!(".{milli:03}") };
        format!("{hour:02}:{minute:02}:{second:02}{fraction}")
    };
    if moment.is_duration() || days < 1.0 {
        let millis = (days * 86_400_000.0).round() as u64;
        return clock(millis / 3_600_000, millis / 60_000 % 60, millis / 1000 % 60, millis % 1000);
    }
    match moment.to_ymd_hms_milli() {
        (year, month, day, 0, 0, 0, 0) => format!("{year:04}-{month:02}-{day:02}"),
        (year, month, day, hour, minute, second, milli) => {
            format!("{year:04}-{month:02}-{day:02} {}", clock(hour.into(), minute.into(), second.into(), milli.into()))
        }
    }
}

/// Programs other than spreadsheets write formulas without computing them.
fn note_unsaved_formulas(workbook: &mut Workbook, sheet: &str, source: &Source, loader: &mut Loader) -> Result<()> {
    let mut reader = workbook.worksheet_cells_reader(sheet).context(UNREADABLE)?;
    let mut unsaved = 0;
    while let Some(cell) = reader.next_cell_with_formula_metadata().context(UNREADABLE)? {
        unsaved += u64::from(cell.formula.is_some() && cell.value == DataRef::Empty);
    }
    if unsaved > 0 {
        loader.note(format!(
            "{}: {} with no saved result read as NULL; open and save the workbook to compute them",
            source.name,
            counted(unsaved, "formula")
        ));
    }
    Ok(())
}
