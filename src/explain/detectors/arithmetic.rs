//! Numbers that were scaled, offset or had their sign changed, perhaps with rounding afterwards.

use super::{Detector, Sample, VOTERS, decimals, peaks, tally};
use crate::explain::cause::{Cause, Plausibility};
use crate::explain::label::Label;
use crate::explain::wording::Words;
use crate::expr::{Arithmetic, Rounding, Step, Transform};
use crate::value::{Domain, number};

pub struct Arithmetics;

/// The factors for miles, pounds, inches, feet, ounces, gallons, knots, calories, times and bytes, both exact and as
/// they are usually shortened.
const CONVERSIONS: [&str; 27] = [
    "1.609344",
    "1.60934",
    "1.609",
    "0.621371",
    "0.45359237",
    "0.453592",
    "0.4536",
    "2.20462",
    "2.2046",
    "2.54",
    "25.4",
    "0.3048",
    "3.28084",
    "28.349523125",
    "28.3495",
    "3.785411784",
    "3.78541",
    "1.852",
    "4.184",
    "24",
    "60",
    "1440",
    "3600",
    "86400",
    "1024",
    "1048576",
    "1073741824",
];

/// The most digits that a factor may have if it is fitted to the data.
const MAX_FACTOR_DIGITS: usize = 6;
/// The fewest digits that a rounded conversion must get right, over all its cells. Chance often gives fewer.
const MIN_ROUNDED_DIGITS: usize = 4;

pub fn is_unit_factor(factor: &str) -> bool {
    CONVERSIONS.contains(&factor) || (factor != "1" && factor.trim_matches(['0', '.']) == "1")
}

impl Detector for Arithmetics {
    fn propose(&self, sample: &Sample) -> Vec<Cause> {
        if sample.domain != Domain::Number {
            return Vec::new();
        }
        // This is the number of places that most targets were rounded to. A few cells with another cause may have more.
        let mut places: Vec<i64> = sample.texts().map(|(_, target)| decimals(target)).collect();
        places.sort_unstable();
        let places = places.get(places.len() * 7 / 10).copied().unwrap_or(0);
        let scalings = peaks(sample.votes(|source, target| scaling(source, target, places)), 7);
        let mut causes = vec![sample.cause([Step::Abs], Plausibility::Common)];
        causes.extend(scalings.into_iter().map(|steps| scaling_cause(sample, steps)));
        causes.extend(
            peaks(sample.votes(offset), 3)
                .into_iter()
                .flat_map(|steps| in_both_arithmetics(&steps))
                .map(|steps| sample.cause(steps, Plausibility::FittedPeak)),
        );
        causes.extend(temperatures(sample, places));
        causes.extend(lines(sample).into_iter().map(|steps| sample.cause(steps, Plausibility::Fitted)));
        causes
    }
}

fn scaling_cause(sample: &Sample, steps: Vec<Step>) -> Cause {
    let is_usual = match &steps[0] {
        Step::Multiply(factor, _) | Step::Divide(factor, _) => factor == "-1" || is_unit_factor(factor),
        _ => false,
    };
    let plausibility = if is_usual { plausibility_of_conversion(sample, &steps) } else { Plausibility::Fitted };
    sample.cause(steps, plausibility)
}

fn plausibility_of_conversion(sample: &Sample, steps: &[Step]) -> Plausibility {
    let given = sample.texts().filter(|(source, target)| reproduces(steps, source, target));
    let digits = given.take(MIN_ROUNDED_DIGITS).map(|(_, target)| number::significant_digits(target));
    if matches!(steps, [.., Step::Round(..)]) && digits.sum::<usize>() < MIN_ROUNDED_DIGITS {
        return Plausibility::Fitted;
    }
    Plausibility::Common
}

fn reproduces(steps: &[Step], source: &str, target: &str) -> bool {
    Transform::new(Domain::Number, steps).gives(Some(source), Some(target))
}

/// An addition in floats agrees with the same one in decimals on most cells, so both are tried wherever either is.
fn in_both_arithmetics(steps: &[Step]) -> Vec<Vec<Step>> {
    match steps {
        [Step::Add(amount, _)] => [Arithmetic::Decimal, Arithmetic::Float]
            .map(|arithmetic| vec![Step::Add(amount.clone(), arithmetic)])
            .to_vec(),
        _ => vec![steps.to_vec()],
    }
}

/// The simplest scaling that gives this target: a known factor, or else the one with the fewest digits.
fn scaling(source: &str, target: &str, places: i64) -> Option<Vec<Step>> {
    let (from, to) = (source.parse::<f64>().ok()?, target.parse::<f64>().ok()?);
    let ratio = to / from;
    if !ratio.is_normal() {
        return None;
    }
    let tolerance = (10_f64.powi(-(places.max(decimals(target)) as i32)) / to.abs()).max(1e-14);
    let is_near = |factor: &str, goal: f64| {
        factor != "1" && factor.parse().is_ok_and(|factor: f64| (factor / goal - 1.0).abs() <= tolerance)
    };
    let to_digits =
        |value: f64, digits: usize| number::canonical(&format!("{value:.0$e}", digits - 1)).map(String::from);
    let known = CONVERSIONS.iter().map(|factor| (factor.to_string(), factor.to_string()));
    // A factor with as many digits as the target would fit anything.
    let most_digits = number::significant_digits(target).saturating_sub(1).clamp(1, MAX_FACTOR_DIGITS);
    let fitted = (1..=most_digits).filter_map(|digits| to_digits(ratio, digits).zip(to_digits(ratio.recip(), digits)));
    let operations = known.chain(fitted).flat_map(|(factor, divisor)| {
        let multiply = is_near(&factor, ratio).then_some((Step::Multiply as fn(String, Arithmetic) -> Step, factor));
        multiply.into_iter().chain(is_near(&divisor, ratio.recip()).then_some((Step::Divide as _, divisor)))
    });
    let variants = operations.flat_map(|(operation, operand)| {
        let exact = operation(operand.clone(), Arithmetic::Decimal);
        let rounded = |rounding| vec![exact.clone(), Step::Round(places, rounding)];
        [
            vec![exact.clone()],
            vec![operation(operand, Arithmetic::Float)],
            rounded(Rounding::HalfAway),
            rounded(Rounding::TowardZero),
        ]
    });
    let mut fitting = variants.filter(|steps| reproduces(steps, source, target));
    let first = fitting.next()?;
    // An exact division by 100 says more than a multiplication by 0.01 that needs rounding.
    Some(if first.len() > 1 && decimals(target) > 8 {
        fitting.find(|steps| steps.len() == 1).unwrap_or(first)
    } else {
        first
    })
}

fn offset(source: &str, target: &str) -> Option<Vec<Step>> {
    let delta = number::decimal(target)? - number::decimal(source)?;
    let in_float = vec![Step::Add(number::print(&delta.with_prec(9)), Arithmetic::Float)];
    let is_long = number::significant_digits(source).max(number::significant_digits(target)) >= 15;
    Some(if is_long && reproduces(&in_float, source, target) {
        in_float
    } else {
        vec![Step::Add(number::print(&delta), Arithmetic::Decimal)]
    })
}

fn temperatures(sample: &Sample, places: i64) -> Vec<Cause> {
    let operand = |text: &str| text.to_string();
    let conversions = [
        (
            "from Celsius to Fahrenheit",
            [Step::Multiply(operand("1.8"), Arithmetic::Decimal), Step::Add(operand("32"), Arithmetic::Decimal)],
        ),
        (
            "from Fahrenheit to Celsius",
            [Step::Add(operand("-32"), Arithmetic::Decimal), Step::Divide(operand("1.8"), Arithmetic::Decimal)],
        ),
    ];
    let variants = conversions.into_iter().flat_map(|(words, steps)| {
        [(words, steps.to_vec()), (words, [&steps[..], &[Step::Round(places, Rounding::HalfAway)]].concat())]
    });
    let is_seen = |(_, steps): &(&str, Vec<Step>)| {
        sample.texts().take(20).any(|(source, target)| reproduces(steps, source, target))
    };
    let cause = |(words, steps): (&str, Vec<Step>)| {
        let plausibility = plausibility_of_conversion(sample, &steps);
        let words = Words::plain(format!("was converted {words}"));
        Cause { labels: vec![Label::UnitChange], words, plausibility, ..sample.cause(steps, plausibility) }
    };
    variants.filter(is_seen).map(cause).collect()
}

/// Fits `a * x + b` to pairs of neighbouring cells. A line counts if `a` has few digits and several pairs agree on it.
fn lines(sample: &Sample) -> Vec<Vec<Step>> {
    let points: Vec<(f64, f64)> = sample
        .texts()
        .take(VOTERS)
        .filter_map(|(source, target)| source.parse().ok().zip(target.parse().ok()))
        .collect();
    let short = |value: f64, digits: usize| {
        number::canonical(&format!("{value:.0$e}", digits - 1)).map(String::from).filter(|text| number::is_plain(text))
    };
    let through = |pair: &[(f64, f64)]| {
        let exact = (pair[1].1 - pair[0].1) / (pair[1].0 - pair[0].0);
        let slope = short(exact, 4).filter(|slope| slope != "1" && slope != "0")?;
        let rounded: f64 = slope.parse().ok()?;
        let intercept =
            short(((pair[0].1 - rounded * pair[0].0) * 1e6).round() / 1e6, 9).filter(|intercept| intercept != "0")?;
        ((rounded / exact - 1.0).abs() < 1e-9)
            .then(|| vec![Step::Multiply(slope, Arithmetic::Decimal), Step::Add(intercept, Arithmetic::Decimal)])
    };
    // Any two points lie on a line, so a line needs more support than other fitted parameters do.
    let agreed = tally(points.windows(2).filter_map(through));
    agreed
        .into_iter()
        .take(1)
        .filter(|(_, pairs)| *pairs >= 4 && pairs * 10 >= points.len())
        .map(|(steps, _)| steps)
        .collect()
}
