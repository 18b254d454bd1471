//! What a file's column holds, judged from every one of its cells.

use std::ops::AddAssign;

use super::{DateOrder, DecimalMark, Family, number, time};

/// Cells that can be read only one of two ways, and cells that give a different value each way.
#[derive(Clone, Copy, Debug, Default)]
pub struct Votes {
    first: u64,
    second: u64,
    pub either: u64,
}

impl Votes {
    /// Counts a cell, and says whether it could be read at all.
    fn cast<T: PartialEq>(&mut self, first: Option<T>, second: Option<T>) -> bool {
        match (first, second) {
            (None, None) => return false,
            (Some(_), None) => self.first += 1,
            (None, Some(_)) => self.second += 1,
            (first, second) => self.either += u64::from(first != second),
        }
        true
    }

    pub fn is_empty(&self) -> bool {
        self.first + self.second == 0
    }

    /// The choice that every telling cell agrees on.
    pub fn winner<T>(&self, first: T, second: T) -> Option<T> {
        match (self.first > 0, self.second > 0) {
            (true, false) => Some(first),
            (false, true) => Some(second),
            _ => None,
        }
    }
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Tally {
    numbers: u64,
    dates: u64,
    timestamps: u64,
    times: u64,
    booleans: u64,
    documents: u64,
    /// Text with no digit, such as `n/a`, which may stand in for a missing value of any kind.
    words: u64,
    /// Text with digits, such as `007` or `2.0.1`, which suggests that the other cells are codes too.
    codes: u64,
    /// Integers other than 0 and 1.
    non_flags: u64,
    pub with_offset: u64,
    pub with_comma: u64,
    pub most_whole_digits: usize,
    pub most_decimals: usize,
    /// For a decimal point against a comma.
    pub marks: Votes,
    /// For day first against month first.
    pub orders: Votes,
}

impl Tally {
    pub fn add(&mut self, cell: &str) {
        if !cell.bytes().any(|byte| byte.is_ascii_digit()) {
            let is_boolean = number::from_boolean_word(cell).is_some();
            *if is_boolean { &mut self.booleans } else { &mut self.words } += 1;
        } else if !self.add_number(cell) && !self.add_moment(cell) {
            self.codes += 1;
        }
    }

    /// Counts a nested value of a JSON file.
    pub fn add_document(&mut self) {
        self.documents += 1;
    }

    fn add_number(&mut self, cell: &str) -> bool {
        if !cell.starts_with(|c: char| c.is_ascii_digit() || matches!(c, '-' | '+' | '.'))
            || time::has_offset(cell).is_some()
        {
            return false;
        }
        let with_point = DecimalMark::Point.read(cell);
        // Only a point before exactly three digits could also separate thousands.
        let is_settled =
            with_point.is_some() && !cell.contains(',') && cell.as_bytes().iter().rev().nth(3) != Some(&b'.');
        let with_comma =
            if is_settled { with_point.clone().filter(|_| !cell.contains('.')) } else { DecimalMark::Comma.read(cell) };
        for number in with_point.iter().chain(&with_comma) {
            let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
            self.most_whole_digits = self.most_whole_digits.max(whole.len());
            self.most_decimals = self.most_decimals.max(fraction.len());
        }
        let is_number = self.marks.cast(with_point, with_comma);
        self.numbers += u64::from(is_number);
        self.with_comma += u64::from(is_number && cell.contains(','));
        self.non_flags += u64::from(is_number && cell != "0" && cell != "1");
        is_number
    }

    fn add_moment(&mut self, cell: &str) -> bool {
        if cell.len() > 64 {
            return false;
        }
        if let Some(has_offset) = time::has_offset(cell) {
            self.with_offset += u64::from(has_offset);
        } else if time::canonical_time(cell).is_some() {
            self.times += 1;
            return true;
        } else if !could_be_date(cell) || !self.orders.cast(DateOrder::Dmy.read(cell), DateOrder::Mdy.read(cell)) {
            return false;
        }
        *if cell.contains(':') { &mut self.timestamps } else { &mut self.dates } += 1;
        true
    }

    /// The family that most cells read as, if at most 1% of the others look like codes.
    pub fn family(&self) -> Family {
        let numbers = self.numbers;
        let moments = self.dates + self.timestamps;
        let with_digits = numbers + moments + self.times + self.codes;
        let holds =
            |cells: u64| cells > 0 && cells >= self.words + self.booleans && (with_digits - cells) * 100 <= cells;
        match () {
            () if self.documents > 0 => Family::Json,
            () if self.booleans > self.words && with_digits == numbers && self.non_flags == 0 => Family::Boolean,
            () if holds(numbers) && self.most_decimals == 0 => Family::Integer,
            () if holds(numbers) => Family::Decimal,
            () if holds(moments) && self.timestamps == 0 => Family::Date,
            () if holds(moments) => Family::Timestamp,
            () if holds(self.times) => Family::Time,
            () => Family::Text,
        }
    }
}

/// A quick test that spares most text the date pattern: a date ends in a digit, a zone or AM/PM.
fn could_be_date(cell: &str) -> bool {
    let breaks = cell.bytes().filter(|byte| matches!(byte, b'-' | b'/' | b'.' | b' ')).count();
    breaks >= 2 && (cell.contains(':') || cell.ends_with(|c: char| c.is_ascii_digit()))
}

impl AddAssign for Votes {
    fn add_assign(&mut self, other: Self) {
        self.first += other.first;
        self.second += other.second;
        self.either += other.either;
    }
}

impl AddAssign for Tally {
    fn add_assign(&mut self, other: Self) {
        self.numbers += other.numbers;
        self.dates += other.dates;
        self.timestamps += other.timestamps;
        self.times += other.times;
        self.booleans += other.booleans;
        self.documents += other.documents;
        self.words += other.words;
        self.codes += other.codes;
        self.non_flags += other.non_flags;
        self.with_comma += other.with_comma;
        self.with_offset += other.with_offset;
        self.most_whole_digits = self.most_whole_digits.max(other.most_whole_digits);
        self.most_decimals = self.most_decimals.max(other.most_decimals);
        self.marks += other.marks;
        self.orders += other.orders;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn family(cells: &[&str]) -> Family {
        let mut tally = Tally::default();
        cells.iter().for_each(|cell| tally.add(cell));
        tally.family()
    }

    #[test]
    fn a_placeholder_does_not_change_a_column_but_a_code_does() {
        assert_eq!(family(&["1.10", "2.5", "n/a"]), Family::Decimal);
        assert_eq!(family(&["1.10", "2.5", "2.0.1"]), Family::Text);
        assert_eq!(family(&["10001", "00501"]), Family::Text);
    }

    #[test]
    fn kinds() {
        assert_eq!(family(&["TRUE", "false", "1"]), Family::Boolean);
        assert_eq!(family(&["13/04/2031", "2031-04-14"]), Family::Date);
        assert_eq!(family(&["2031-04-14T10:00:00Z"]), Family::Timestamp);
        assert_eq!(family(&["9:30", "10:00:01"]), Family::Time);
    }
}
