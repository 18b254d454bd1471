//! Each test gives the search a small table, and tries the program that it finds on rows that it has not seen.

use std::sync::Arc;

use super::{Abilities, Branches, Example, Examples, Input, Program, find};
use crate::value::{Domain, Family, number};

/// A row's cells, followed by its goal.
type Row = Vec<String>;

/// A number below `limit` that has nothing to do with that of another row or stream.
fn random(row: u64, stream: u64, limit: u64) -> u64 {
    xxhash_rust::xxh3::xxh3_64_with_seed(&row.to_le_bytes(), stream) % limit
}

fn hundredths(amount: u64) -> String {
    number::shortest(amount as f64 / 100.0)
}

fn example(mut row: Row) -> Example {
    let goal = row.pop();
    Example { cells: Arc::new(row.into_iter().map(Some).collect()), goal }
}

/// `domains` has those of the cells, followed by that of the goal.
fn search(domains: &[Domain], rows: u64, row: &dyn Fn(u64) -> Row) -> Option<Program> {
    let (goal, cells) = domains.split_last().unwrap();
    let input = |(index, domain): (usize, &Domain)| {
        let family = if *domain == Domain::Number { Family::Decimal } else { Family::Text };
        Input { index, domain: *domain, family }
    };
    let inputs = cells.iter().enumerate().map(input).collect();
    let abilities = Abilities { has_patterns: true, parses_times: true };
    find(&Examples::new(inputs, None, abilities, *goal, (0..rows).map(row).map(example).collect()), Branches::Any)
}

fn assert_holds_on_new_rows(domains: &[Domain], rows: u64, row: impl Fn(u64) -> Row) {
    let program = search(domains, rows, &row).expect("no program was found");
    for unseen in (1000..1200).map(row) {
        assert!(example(unseen.clone()).is_given_by(&program.expr), "{:?} misses {unseen:?}", program.expr);
    }
}

#[test]
fn a_dozen_rows_are_enough_for_a_text_program() {
    let names = ["Ada", "Grace", "Edsger", "Barbara", "Tony", "Niklaus", "Frances"];
    assert_holds_on_new_rows(&[Domain::Text; 2], 12, |row| {
        let (first, last) = (names[random(row, 1, 7) as usize], names[random(row, 2, 7) as usize]);
        vec![format!("{first} {last}"), format!("{}, {}.", last.to_uppercase(), &first[..1])]
    });
}

#[test]
fn a_date_in_text_is_given_another_format() {
    assert_holds_on_new_rows(&[Domain::Text; 2], 12, |row| {
        let (year, month, day) = (2001 + random(row, 1, 20), 1 + random(row, 2, 12), 1 + random(row, 3, 28));
        vec![format!("{month}/{day}/{year}"), format!("{year}-{month:02}-{day:02}")]
    });
}

#[test]
fn a_formula_is_found_among_columns_that_have_no_part_in_it() {
    assert_holds_on_new_rows(&[Domain::Number; 12], 200, |row| {
        let (opening, used, pence) = (random(row, 1, 70_000), 40 + random(row, 2, 1100), 1800 + random(row, 3, 1700));
        let mut cells: Row = (10..18).map(|stream| random(row, stream, 5000).to_string()).collect();
        cells.extend([opening.to_string(), (opening + used).to_string(), hundredths(pence)]);
        cells.push(hundredths((used * pence + 50) / 100));
        cells
    });
}

#[test]
fn a_spreadsheets_day_count_gives_its_time_without_the_other_columns() {
    let domains = [Domain::Number, Domain::Number, Domain::Timestamp];
    let row = |row| {
        let (day, hour, minute) = (1 + random(row, 1, 28), random(row, 2, 24), random(row, 3, 60));
        let days = (47_907 + day) as f64 + (hour * 60 + minute) as f64 / 1440.0;
        let days = number::shortest((days * 1e10).round() / 1e10);
        vec![(10_401 + row).to_string(), days, format!("2031-03-{day:02} {hour:02}:{minute:02}:00")]
    };
    assert_holds_on_new_rows(&domains, 100, row);
    assert_eq!(Vec::from_iter(search(&domains, 100, &row).unwrap().expr.columns()), [1]);
}

#[test]
fn bands_of_a_number_become_a_case() {
    assert_holds_on_new_rows(&[Domain::Number, Domain::Text], 400, |row| {
        let score = random(row, 1, 100);
        let band = ["low", "middle", "high"][usize::from(score >= 30) + usize::from(score >= 70)];
        vec![score.to_string(), band.to_string()]
    });
}

#[test]
fn noise_has_no_program() {
    for (seed, rows) in (0..20).zip([8, 12, 50, 300].into_iter().cycle()) {
        let noise = |row| (0..7).map(|stream| random(row, seed * 10 + stream, 1000).to_string()).collect();
        for domain in [Domain::Number, Domain::Text] {
            assert!(search(&[domain; 7], rows, &noise).is_none(), "seed {seed}");
        }
    }
}
