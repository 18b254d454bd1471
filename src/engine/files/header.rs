//! Finding the header among the first rows of a sheet or a delimited file.

use std::collections::HashSet;

use crate::value::{Family, Tally};

/// How many rows are looked at to find the layout.
pub const SAMPLE_ROWS: usize = 200;
const MAX_TITLE_ROWS: usize = 20;

/// The commonest length among `rows`, and how many rows have it. A tie goes to the earliest above one.
pub fn usual_width(rows: &[Vec<String>]) -> (usize, usize) {
    let count = |width: usize| rows.iter().filter(|row| row.len() == width).count();
    rows.iter()
        .rev()
        .map(|row| (row.len(), count(row.len())))
        .max_by_key(|&(width, count)| (count, width > 1))
        .unwrap_or((0, 0))
}

/// The position of the header among rows that are not blank. Rows above it are a title or notes.
///
/// A row is only passed over for a later one that looks like a header, so data is not mistaken for it.
pub fn position(rows: &[Vec<String>]) -> usize {
    let (width, _) = usual_width(rows);
    let filled = |row: &Vec<String>| row.iter().filter(|cell| !cell.trim().is_empty()).count();
    let extent = |row: &Vec<String>| row.iter().rposition(|cell| !cell.trim().is_empty()).map_or(0, |last| last + 1);
    let table: Vec<&Vec<String>> = rows.iter().filter(|row| row.len() == width).collect();
    let (table_extent, most_filled) =
        table.iter().fold((0, 0), |(wide, full), row| (extent(row).max(wide), filled(row).max(full)));
    let is_title = |row: &Vec<String>| {
        let fits = row.len() == width || (extent(row) == table_extent && row.len().abs_diff(width) == 1);
        !fits || (extent(row) < table_extent && filled(row) * 2 <= most_filled)
    };
    let candidate = rows.iter().take(MAX_TITLE_ROWS + 1).position(|row| !is_title(row));
    candidate.filter(|&index| looks_like_names(&rows[index])).unwrap_or(0)
}

/// Names begin with text. Later ones may be years or dates, as in a pivot table.
fn looks_like_names(row: &[String]) -> bool {
    let is_value = |cell: &&String| {
        let mut tally = Tally::default();
        tally.add(cell.trim());
        !matches!(tally.family(), Family::Text | Family::Boolean)
    };
    let values = row.iter().filter(is_value).count();
    values == 0
        || (values >= 3 && row.iter().take(1).filter(is_value).count() == 0 && is_series(&row[row.len() - values..]))
}

fn is_series(cells: &[String]) -> bool {
    cells.windows(2).all(|pair| pair[0].len() == pair[1].len() && pair[0] < pair[1])
}

/// Trims names, and makes each unique: the second `price` is `price_2`, and a blank one is named by its place.
pub fn names(header: &[String]) -> Vec<String> {
    let trimmed: Vec<&str> =
        header.iter().map(|name| name.trim_matches(|c: char| c.is_whitespace() || c == '\u{feff}')).collect();
    let mut taken: HashSet<String> = HashSet::new();
    let name_of = |(index, name): (usize, &&str)| {
        let base = if name.is_empty() { unnamed(index) } else { name.replace('\0', "\u{fffd}") };
        let numbered = (2..).map(|number| format!("{base}_{number}")).filter(|name| !trimmed.contains(&name.as_str()));
        std::iter::once(base.clone()).chain(numbered).find(|name| taken.insert(name.clone())).unwrap_or_default()
    };
    trimmed.iter().enumerate().map(name_of).collect()
}

pub fn unnamed(index: usize) -> String {
    format!("column_{}", index + 1)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn header_of(lines: &[&str]) -> usize {
        position(&lines.iter().map(|line| line.split(',').map(str::to_string).collect()).collect::<Vec<_>>())
    }

    #[test]
    fn titles_are_passed_over() {
        assert_eq!(header_of(&["Sales", "id,v,w", "1,p,a"]), 1);
        assert_eq!(header_of(&["Sales,,,", "Printed:,2031-01-01,,", "id,v,w,x", "1,p,a,b"]), 2);
        assert_eq!(header_of(&["Sales, March", "id,v,w", "1,p,a", "2,q,b"]), 1);
    }

    #[test]
    fn data_is_not_taken_for_a_header() {
        assert_eq!(header_of(&["id,v", "1,p,extra", "2,q,extra"]), 0);
        assert_eq!(header_of(&[",a", "p,q"]), 0);
        assert_eq!(header_of(&["a,b", "p,q,", "r,s,"]), 0);
    }

    #[test]
    fn repeated_and_blank_names() {
        assert_eq!(names(&[" a ", "a", "a_2", ""].map(String::from)), ["a", "a_3", "a_2", "column_4"]);
    }
}
