//! Lines of CSV, in which NULL is an empty field and empty text is `""`.

use std::borrow::Cow;

use crate::value::number;

/// Without this at a file's start, Excel reads UTF-8 as Windows-1252.
pub const BYTE_ORDER_MARK: &str = "\u{feff}";

pub fn line_for_spreadsheet(cells: &[Option<String>]) -> String {
    line(cells, |text| match without_formula(text) {
        text if !text.is_empty() && !text.contains([',', ';', '\t', '"', '\r', '\n']) => text.into_owned(),
        text => quoted(&text),
    })
}

/// A line for a program, with every value as it is.
pub fn exact_line(cells: &[Option<String>]) -> String {
    line(cells, quoted)
}

fn line(cells: &[Option<String>], field: impl Fn(&str) -> String) -> String {
    cells.iter().map(|cell| cell.as_deref().map(&field).unwrap_or_default()).collect::<Vec<_>>().join(",") + "\n"
}

fn quoted(text: &str) -> String {
    format!("\"{}\"", text.replace('"', "\"\""))
}

/// Adds an apostrophe before text that a spreadsheet would run as a formula. A negative number is left as it is.
fn without_formula(text: &str) -> Cow<'_, str> {
    let is_risky = text.starts_with(['\t', '\r']) || text.trim_start().starts_with(['=', '+', '-', '@']);
    let is_number =
        text.starts_with('-') && number::canonical(text).is_some() && text.ends_with(|c: char| c.is_ascii_digit());
    if is_risky && !is_number { format!("'{text}").into() } else { text.into() }
}
