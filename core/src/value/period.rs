//! Days, weeks, months, quarters and years.

use jiff::ToSpan;
use jiff::civil::{Date, ISOWeekDate, Weekday};

/// Parses `YYYY-MM-DD`, or `YYYY-MM` as the first day of that month.
pub fn day(text: &str) -> Option<Date> {
    let day: Date = if text.len() == 7 { format!("{text}-01").parse() } else { text.parse() }.ok()?;
    (day.year() > 0).then_some(day)
}

/// The first day of the period that contains `day`. Weeks start on Monday.
pub fn start(day: Date, period: Period) -> Date {
    let months_back = |months: i8| day.first_of_month().saturating_sub(i64::from(months).months());
    match period {
        Period::Day => day,
        Period::Week => day.saturating_sub(i64::from(day.weekday().to_monday_zero_offset()).days()),
        Period::Month => months_back(0),
        Period::Quarter => months_back((day.month() - 1) % 3),
        Period::Year => day.first_of_year(),
    }
}

pub fn label(day: Date, period: Period) -> String {
    match period {
        Period::Day => day.to_string(),
        Period::Week => day.strftime("%G-W%V").to_string(),
        Period::Month => day.strftime("%Y-%m").to_string(),
        Period::Quarter => format!("{:04}-Q{}", day.year(), (day.month() + 2) / 3),
        Period::Year => format!("{:04}", day.year()),
    }
}

/// The number of the period that has this label. Neighbouring periods of one length have neighbouring numbers.
pub fn ordinal(label: &str) -> Option<i64> {
    let (year, rest) = label.split_at_checked(4)?;
    let year: i16 = year.parse().ok()?;
    let days = |day: Date| day.duration_since(Date::MIN).as_hours() / 24;
    match rest.split_at_checked(2) {
        None => rest.is_empty().then_some(year.into()),
        Some(("-Q", quarter)) => Some(i64::from(year) * 4 + i64::from(quarter.parse::<u8>().ok()?)),
        Some(("-W", week)) => Some(days(ISOWeekDate::new(year, week.parse().ok()?, Weekday::Monday).ok()?.date()) / 7),
        _ if label.len() == 7 => Some(i64::from(year) * 12 + i64::from(day(label)?.month())),
        _ if label.len() == 10 => day(label).map(days),
        _ => None,
    }
}

/// The shortest period that divides `days` into at most `most` groups, or a year if none does.
pub fn period_for<'a>(days: impl Iterator<Item = &'a str>, most: usize) -> Period {
    let days: Vec<Date> = days.filter_map(day).collect();
    let fits = |period: &Period| {
        days.iter().map(|day| start(*day, *period)).collect::<std::collections::HashSet<_>>().len() <= most
    };
    Period::ALL.into_iter().find(fits).unwrap_or(Period::Year)
}

/// A label for the months from `first` to `last`. A whole year, quarter or month goes by its own label.
pub fn span(first: &str, last: &str) -> String {
    let is_whole = |period: &Period| {
        let after = |day: Date| day.saturating_add(1.month());
        day(first)
            .zip(day(last))
            .is_some_and(|(first, last)| start(last, *period) == first && start(after(last), *period) == after(last))
    };
    match [Period::Year, Period::Quarter, Period::Month].into_iter().find(is_whole).zip(day(first)) {
        Some((period, first)) => label(first, period),
        None => format!("{first} to {last}"),
    }
}

#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
pub enum Period {
    Day,
    Week,
    Month,
    Quarter,
    Year,
}

impl Period {
    pub const ALL: [Period; 5] = [Period::Day, Period::Week, Period::Month, Period::Quarter, Period::Year];

    pub fn name(self) -> String {
        format!("{self:?}").to_lowercase()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn periods_and_spans() {
        let labels = Period::ALL.map(|period| label(start(day("2033-01-02").unwrap(), period), period));
        assert_eq!(labels, ["2033-01-02", "2032-W53", "2033-01", "2033-Q1", "2033"]);
        let neighbours =
            [("2032-12-31", "2033-01-01"), ("2032-W53", "2033-W01"), ("2032-12", "2033-01"), ("2032-Q4", "2033-Q1")];
        assert!(neighbours.iter().all(|(first, next)| ordinal(next).unwrap() - ordinal(first).unwrap() == 1));
        assert_eq!([ordinal("2033"), ordinal("infinity"), ordinal("#1")], [Some(2033), None, None]);
        let spans = [("2031-04", "2031-06"), ("2031-01", "2031-12"), ("2031-05", "2031-05"), ("2031-05", "2031-07")];
        assert_eq!(spans.map(|(first, last)| span(first, last)), ["2031-Q2", "2031", "2031-05", "2031-05 to 2031-07"]);
    }
}
