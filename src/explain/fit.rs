//! Choosing the causes of a column's changes. The cause that covers the most cells is taken, and then the best for the
//! cells that are left, for as long as one beats chance.

use std::collections::HashSet;

use super::cause::{Cause, Change, Plausibility};
use super::detectors;
use super::detectors::Sample;
use crate::expr::{Ends, Step, TimeUnit, Transform, print_time};
use crate::value::time::NANOS_PER_SECOND;
use crate::value::{Domain, number, time};

const MAX_CAUSES: usize = 12;
/// The fewest cells that must agree on a fitted parameter.
const MIN_SUPPORT: usize = 3;
/// This scales the score of a composed transform, so that it must cover a little more than a simple one to win.
const COMPOSED_WEIGHT: f64 = 0.97;

/// Finds further causes for `changes`, which `known` do not cover. `seen` is how many changed cells the column has.
pub fn fit(domain: Domain, mut changes: Vec<Change>, known: &[Cause], seen: usize) -> Vec<Cause> {
    let mut found: Vec<Cause> = Vec::new();
    while !changes.is_empty() && known.len() + found.len() < MAX_CAUSES {
        let sample = Sample { domain, changes: &changes };
        let mut best = best_of(detectors::propose(&sample), &sample, 1.0, seen, None);
        let is_good_enough =
            |best: &Candidate| best.hits + MIN_SUPPORT > changes.len() && best.cause.transform.is_some();
        if !best.as_ref().is_some_and(is_good_enough) {
            for first in first_transforms(domain, known.iter().chain(&found)) {
                best = best_of(composed(&first, &sample), &sample, COMPOSED_WEIGHT, seen, best);
            }
        }
        let Some(Candidate { cause, .. }) = best else { break };
        changes.retain(|change| !cause.covers(change));
        found.push(cause);
    }
    found
}

struct Candidate {
    cause: Cause,
    hits: usize,
    score: f64,
}

/// The best of `causes` and `best`. On a tie the earlier proposal wins, since the most specific detectors come first.
fn best_of(
    mut causes: Vec<Cause>,
    sample: &Sample,
    discount: f64,
    seen: usize,
    mut best: Option<Candidate>,
) -> Option<Candidate> {
    causes.sort_by(|a, b| b.plausibility.weight().total_cmp(&a.plausibility.weight()));
    for cause in causes {
        let to_beat = best.as_ref().map_or(0.0, |best| best.score);
        let weight = cause.plausibility.weight() * discount;
        if weight * sample.changes.len() as f64 <= to_beat {
            continue;
        }
        let covered: Vec<&Change> = sample.changes.iter().filter(|change| cause.covers(change)).collect();
        // A cause that applied to only one or two distinct values is better described as a remapping of those values.
        let sources: HashSet<_> = covered.iter().map(|change| &change.source).collect();
        let is_narrow = sources.len() < MIN_SUPPORT
            && covered.len() > sources.len()
            && !matches!(cause.plausibility, Plausibility::Evident | Plausibility::Table);
        let score = covered.len() as f64 * weight * if is_narrow { 0.5 } else { 1.0 };
        if score > to_beat && is_believable(&cause, covered.len(), sample, seen) {
            best = Some(Candidate { hits: covered.len(), cause, score });
        }
    }
    best
}

fn is_believable(cause: &Cause, hits: usize, sample: &Sample, seen: usize) -> bool {
    let is_majority = hits * 2 > seen;
    let beats = |decoy: fn(&Change, &Change, Domain) -> Option<Change>| {
        let expected = by_chance(cause, sample, decoy);
        hits as f64 > 2.0 * expected + 3.0 * expected.sqrt()
    };
    // Among many unexplained cells, a few will fit something.
    let is_enough = hits >= MIN_SUPPORT + sample.changes.len() / 100;
    match cause.plausibility {
        Plausibility::Evident | Plausibility::EvidentShape => true,
        Plausibility::CommonPeak => is_enough || is_majority,
        Plausibility::FittedPeak | Plausibility::Table => is_enough,
        Plausibility::Common => (is_enough || is_majority) && beats(with_other_target) && beats(with_other_delta),
        Plausibility::Fitted => is_enough && beats(with_other_target),
        Plausibility::Unusual | Plausibility::Shape => is_enough && beats(with_other_target) && beats(with_other_delta),
        Plausibility::Regularity => hits >= 5 && hits * 5 >= sample.changes.len(),
    }
}

/// How many cells the cause would cover by chance. `decoy` makes up a change from one cell's source and another cell's
/// change.
fn by_chance(cause: &Cause, sample: &Sample, decoy: fn(&Change, &Change, Domain) -> Option<Change>) -> f64 {
    let changes = sample.changes;
    // A small sample gets more rounds, so that the estimate is as steady as for a large one.
    let rounds = (600 / changes.len()).clamp(2, 12).min(changes.len() - 1);
    let pairs = (1..=rounds).flat_map(|round| changes.iter().zip(changes.iter().cycle().skip(round)));
    let decoys = pairs.filter_map(|(own, other)| {
        decoy(own, other, sample.domain).filter(|decoy| decoy.target != own.target && decoy.target != decoy.source)
    });
    decoys.filter(|decoy| cause.covers(decoy)).count() as f64 / rounds.max(1) as f64
}

/// A decoy that imitates replacing values at random.
fn with_other_target(own: &Change, other: &Change, _: Domain) -> Option<Change> {
    Some(Change { source: own.source.clone(), target: other.target.clone() })
}

/// A decoy that imitates moving values by random amounts.
fn with_other_delta(own: &Change, other: &Change, domain: Domain) -> Option<Change> {
    let (source, (from, to)) = (own.source.as_deref()?, other.texts()?);
    let target = match domain {
        Domain::Number => number::print(&(number::decimal(source)? + number::decimal(to)? - number::decimal(from)?)),
        Domain::Text => return None,
        _ => print_time(time::nanos(source)? + time::nanos(to)? - time::nanos(from)?, domain)?,
    };
    Some(Change { source: own.source.clone(), target: Some(target) })
}

/// Transforms that often come before another one: the usual tidying, and those already found in this column.
fn first_transforms<'a>(domain: Domain, known: impl Iterator<Item = &'a Cause>) -> Vec<Transform> {
    let usual = match domain {
        Domain::Text => vec![Step::Trim(Ends::Both), Step::Upper, Step::Lower],
        Domain::Timestamp => [1_000_000, NANOS_PER_SECOND, 60 * NANOS_PER_SECOND]
            .map(|unit| Step::CutTime(TimeUnit::Nanos(unit)))
            .into_iter()
            .chain([Step::RoundTime(NANOS_PER_SECOND)])
            .collect(),
        _ => Vec::new(),
    };
    let mut transforms: Vec<Transform> = usual.into_iter().map(|step| Transform::new(domain, [step])).collect();
    for transform in known.filter_map(|cause| cause.transform.as_ref()).filter(|transform| transform.steps.len() <= 2) {
        let keeps_information = !matches!(transform.steps[0], Step::Null | Step::Fill(_) | Step::Constant(_));
        if keeps_information && !transforms.contains(transform) {
            transforms.push(transform.clone());
        }
    }
    transforms
}

/// Proposes causes that apply `first` and then another transform.
fn composed(first: &Transform, sample: &Sample) -> Vec<Cause> {
    let apply_first = |change: &Change| {
        Some(Change { source: first.apply(change.source.as_deref())?, target: change.target.clone() })
    };
    let moved = sample
        .changes
        .iter()
        .filter(|change| apply_first(change).is_some_and(|after| after.source != change.source))
        .count();
    if moved < MIN_SUPPORT {
        return Vec::new();
    }
    let changes: Vec<Change> =
        sample.changes.iter().filter_map(apply_first).filter(|change| change.source != change.target).collect();
    // A second step that ignores its input would make the first one pointless.
    let uses_input = |cause: &Cause| {
        cause.transform.as_ref().is_some_and(|transform| {
            !matches!(transform.steps[0], Step::Null | Step::Fill(_) | Step::Constant(_) | Step::Remap(_))
        })
    };
    let second_causes = detectors::propose_transforms(&Sample { domain: sample.domain, changes: &changes });
    let demand_support = |cause: Cause| Cause {
        plausibility: if cause.plausibility == Plausibility::Evident {
            Plausibility::Fitted
        } else {
            cause.plausibility
        },
        ..cause
    };
    second_causes
        .iter()
        .filter(|cause| uses_input(cause))
        .filter_map(|cause| cause.after(first))
        .map(demand_support)
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::explain::Label;

    fn labels(domain: Domain, pairs: impl Iterator<Item = (String, String)>) -> Vec<Label> {
        let changes: Vec<Change> =
            pairs.map(|(source, target)| Change { source: Some(source), target: Some(target) }).collect();
        let seen = changes.len();
        fit(domain, changes, &[], seen).into_iter().flat_map(|cause| cause.labels).collect()
    }

    #[test]
    fn two_causes_in_one_column_are_both_found() {
        let cents = (1..60).map(|n| (format!("{}.37", n * 7), format!("{}37", n * 7)));
        let rounded = (1..30).map(|n| (format!("{}.1249", n * 11), format!("{}.12", n * 11)));
        assert_eq!(labels(Domain::Number, cents.chain(rounded)), [Label::UnitChange, Label::Rounding]);
    }

    #[test]
    fn one_cell_shows_a_rounded_conversion_only_if_it_has_many_digits() {
        let of_cell = |source: &str, target: &str| labels(Domain::Number, [(source.into(), target.into())].into_iter());
        assert_eq!(of_cell("107.69", "1"), []);
        assert_eq!(of_cell("107.69", "42"), []);
        assert!(of_cell("107.69", "173.31").contains(&Label::UnitChange));
    }

    #[test]
    fn random_numbers_get_no_cause() {
        let mut random = fastrand::Rng::with_seed(1);
        let noise = (0..300).map(|_| (random.u32(1..1_000_000).to_string(), random.u32(1..1_000_000).to_string()));
        assert_eq!(labels(Domain::Number, noise), []);
    }
}
