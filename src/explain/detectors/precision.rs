//! Rounding and truncation of numbers, times and text.

use super::{Detector, Sample, decimals, tally};
use crate::explain::cause::{Cause, Plausibility};
use crate::explain::label::Label;
use crate::expr::{Rounding, Step, TimeUnit, Transform};
use crate::value::time::{NANOS_PER_DAY, NANOS_PER_SECOND};
use crate::value::{Domain, number};

pub struct Precision;

const ROUNDINGS: [Rounding; 5] =
    [Rounding::HalfAway, Rounding::HalfEven, Rounding::TowardZero, Rounding::Down, Rounding::Up];

impl Detector for Precision {
    fn propose(&self, sample: &Sample) -> Vec<Cause> {
        match sample.domain {
            Domain::Number => of_numbers(sample),
            Domain::Text => of_text(sample),
            _ if sample.is_time() => of_times(sample),
            _ => Vec::new(),
        }
    }
}

fn of_numbers(sample: &Sample) -> Vec<Cause> {
    // A target that ends in zero shows fewer places than it was rounded to.
    let places = |target: &str| {
        if target.contains('.') || target == "0" {
            decimals(target)
        } else {
            -((target.len() - target.trim_end_matches('0').len()) as i64)
        }
    };
    let mut votes = sample.votes(|source, target| {
        let digits = (places(target)..places(target) + 3)
            .filter(|digits| *digits < decimals(source) && (target != "0" || *digits >= 0));
        digits.flat_map(|digits| ROUNDINGS.map(|rounding| vec![Step::Round(digits, rounding)])).collect::<Vec<_>>()
    });
    // Where rounding to 1 place and to 2 give the same targets, the finer one contradicts fewer of the unchanged rows.
    let places_of = |steps: &[Step]| if let [Step::Round(places, _)] = steps { *places } else { 0 };
    votes.sort_by_key(|(steps, count)| std::cmp::Reverse((*count, places_of(steps))));
    votes.truncate(4);
    // Cash rounding and the like are tried only on targets whose last nonzero digit is 5, since rounding to a power of
    // ten could explain the others.
    let multiples = ["0.05", "0.25", "0.5", "5", "25", "50"].map(|step| vec![Step::RoundToMultiple(step.to_string())]);
    let votes_for_multiples = sample
        .votes(|_, target| if target.trim_end_matches('0').ends_with('5') { multiples.to_vec() } else { Vec::new() });
    votes.extend(votes_for_multiples.into_iter().take(2));
    let plausibility =
        |steps: &[Step]| if matches!(steps, [Step::Round(..)]) { Plausibility::Common } else { Plausibility::Unusual };
    let mut causes: Vec<Cause> =
        votes.into_iter().map(|(steps, _)| sample.cause(steps.clone(), plausibility(&steps))).collect();
    let digit_counts = tally(sample.texts().map(|(_, target)| number::significant_digits(target)));
    if let Some(&(digits, _)) = digit_counts.first()
        && digits > 0
    {
        let words = format!("was rounded to {}", crate::util::phrase::counted(digits as u64, "significant digit"));
        let cause = Cause::from_texts(Label::Rounding, &words, Plausibility::Fitted, move |source, target| {
            let Some(value) = number::decimal(source) else { return false };
            let whole_digits = value.digits() as i64 - value.fractional_digit_count();
            Transform::new(Domain::Number, [Step::Round(digits as i64 - whole_digits, Rounding::HalfAway)])
                .fits(Some(source), Some(target))
        });
        causes.push(Cause { plausibility: Plausibility::Shape, ..cause });
    }
    causes
}

fn of_times(sample: &Sample) -> Vec<Cause> {
    let fractions = (3..9).map(|power| 10_i128.pow(power));
    let units: Vec<i128> =
        fractions.chain([1, 60, 3600].map(|seconds| seconds * NANOS_PER_SECOND)).chain([NANOS_PER_DAY]).collect();
    let cuts =
        units.iter().map(|unit| TimeUnit::Nanos(*unit)).chain([TimeUnit::Month, TimeUnit::Year]).map(Step::CutTime);
    let steps: Vec<Step> = cuts.chain(units.iter().map(|unit| Step::RoundTime(*unit))).collect();
    sample.popular(Plausibility::Common, |source, target| {
        // A time that lost precision is shorter, or ends in zeros, or is the first of a month.
        let is_rounder = target.len() < source.len() || target.ends_with("00") || target.ends_with("-01");
        if !is_rounder {
            return Vec::new();
        }
        steps.iter().map(|step| vec![step.clone()]).collect::<Vec<_>>()
    })
}

fn of_text(sample: &Sample) -> Vec<Cause> {
    let mut causes = sample.popular(Plausibility::Common, |_, target| {
        let kept = target.chars().count();
        if kept > 0 { vec![vec![Step::Left(kept)], vec![Step::Right(kept)]] } else { Vec::new() }
    });
    // Codes of one length that all lose the same text have lost an affix, not their last characters.
    causes.retain(|cause| {
        let covered = sample.changes.iter().filter(|change| cause.covers(change)).filter_map(|change| change.texts());
        let lost: Vec<&str> = covered
            .filter_map(|(source, target)| source.strip_prefix(target).or(source.strip_suffix(target)))
            .collect();
        lost.len() < 5 || lost.iter().any(|text| *text != lost[0])
    });
    let is_cut = |source: &str, target: &str| {
        !target.is_empty() && source.starts_with(target) && source[target.len()..].chars().nth(1).is_some()
    };
    causes.push(Cause::from_texts(Label::Truncation, "was cut short, at no fixed length", Plausibility::Shape, is_cut));
    causes
}
