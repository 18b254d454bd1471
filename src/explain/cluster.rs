//! Finished clusters: their words, their confidence, their examples, and their order.

use std::collections::BTreeMap;

use super::classify::{Classifier, Slot};
use super::conversion::{Conversion, CountedRule, is_nearly_all};
use super::gather::{Gathered, Group};
use super::label::Label;
use super::locate::{Finding, rule_of};
use super::patterns::Pattern;
use super::programs::ColumnFit;
use super::renumbering::Link;
use super::wording::Words;
use super::{ExplainInput, shared};
use crate::expr::{Condition, Expr, Rule, Step, TimeUnit, Transform};
use crate::plan::{ColumnPlan, Plan};
use crate::rows::RowDiff;
use crate::util::phrase::joined;
use crate::util::side::Side;
use crate::value::Family;
use crate::value::time::{NANOS_PER_DAY, NANOS_PER_SECOND};
use bigdecimal::BigDecimal;
use serde::{Deserialize, Serialize};

pub const EXAMPLES: usize = 5;

#[derive(Clone)]
pub struct Cluster {
    pub slot: Slot,
    /// If this cluster is one column's share of a pattern or of a shared cause, the cluster of the whole.
    pub part_of: Option<Slot>,
    pub columns: Vec<usize>,
    pub labels: Vec<Label>,
    pub rows: u64,
    pub is_estimate: bool,
    /// Whether only a sample of the cluster's rows came back, so that its effects are estimates.
    pub is_sampled: bool,
    /// The cause in words, without its condition.
    pub words: Words,
    pub rule: Option<Rule>,
    /// For a consequence, the formula that holds on both sides.
    pub formula: Option<Expr>,
    pub link: Option<Link>,
    /// How much the cluster adds to the sum of each column of numbers.
    pub effects: Vec<(usize, BigDecimal)>,
    pub condition: Condition,
    /// How many of the cluster's rows meet the condition, and how many rows that could have been affected meet it.
    pub extent: Option<(u64, u64)>,
    pub check: Option<Check>,
    pub conversion: Option<Conversion>,
    pub loses_data: bool,
    pub confidence: f64,
    pub examples: Vec<RowDiff>,
}

/// How well a rule holds on the rows that meet its condition and whose value it would change.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Check {
    pub reproduced: u64,
    pub counterexamples: u64,
    pub basis: Basis,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Basis {
    AllRows,
    /// The counts are estimates.
    Sample,
    /// No other row was looked at, so nothing is known of counterexamples.
    DifferingRows,
    /// Two versions of a table were compared, and the data files that they share were not read.
    DifferingFiles,
}

impl Cluster {
    /// Takes back what the cluster says of the whole table, when the files that two versions share were not read.
    pub fn limit_to_files_read(&mut self) {
        (self.conversion, self.extent) = (None, None);
        if let Some(check) = self.check.as_mut().filter(|check| check.basis != Basis::DifferingRows) {
            check.basis = Basis::DifferingFiles;
        }
    }
}

pub fn assemble(
    input: &ExplainInput,
    classifier: &Classifier,
    gathered: Gathered,
    findings: BTreeMap<Slot, Finding>,
) -> Vec<Cluster> {
    let finding_of = |slot: Slot| {
        let whole = if let Slot::PatternCells { pattern, .. } = slot { Slot::Pattern(pattern) } else { slot };
        findings.get(&whole).cloned().unwrap_or_default()
    };
    let mut clusters: Vec<Cluster> = gathered
        .groups
        .iter()
        .map(|(slot, group)| {
            let counted = counted_rule(input, classifier, &gathered, *slot);
            Cluster::new(input, classifier, (*slot, group), finding_of(*slot), counted)
        })
        .collect();
    let wholes = shared::combine(classifier, &gathered, &mut clusters);
    clusters.extend(wholes);
    let urgency = |cluster: &Cluster| cluster.labels.iter().map(|label| label.urgency()).min();
    clusters.sort_by_key(|cluster| {
        (cluster.part_of.is_some(), urgency(cluster), std::cmp::Reverse(cluster.rows), cluster.slot)
    });
    clusters
}

/// The rule under which the engine counted a cluster's rows, if all the rows that it counted are in this cluster.
fn counted_rule<'a>(
    input: &ExplainInput<'a>,
    classifier: &Classifier,
    gathered: &Gathered,
    slot: Slot,
) -> Option<&'a CountedRule> {
    let rule = rule_of(classifier, slot)?;
    let mut others = gathered.groups.iter().filter(|(other, _)| **other != slot && other.column() == slot.column());
    let has_all = slot.column().is_some() && others.all(|(_, group)| group.rows == group.seen);
    input.counted.iter().find(|counted| has_all && counted.rule == rule)
}

impl Cluster {
    fn new(
        input: &ExplainInput,
        classifier: &Classifier,
        (slot, group): (Slot, &Group),
        mut finding: Finding,
        counted: Option<&CountedRule>,
    ) -> Self {
        let unsampled = counted.map_or(0, |counted| counted.unsampled);
        finding.add_rows_that_follow(unsampled);
        let (rows, counted) = (group.rows + unsampled, counted.map(|counted| &counted.conversion));
        let (plan, is_sampled) = (input.plan, group.rows != group.seen);
        let is_estimate = is_sampled && counted.is_none();
        if let Some((own, counted)) = finding.conversion.as_mut().zip(counted)
            && (&own.condition, own.shares_column) == (&counted.condition, counted.shares_column)
        {
            *own = counted.clone();
        }
        // Weights that add up exactly under one condition give only estimates under another.
        let has_exact_check = !is_sampled || counted.is_some_and(|counted| counted.condition == finding.condition);
        let has_no_rule = matches!(slot, Slot::Pattern(_)) || finding.is_rule_unsound;
        let rule = if has_no_rule { None } else { rule_of(classifier, slot) };
        let check = rule.as_ref().map(|rule| match finding.check {
            Some(check) if !has_exact_check => Check { basis: Basis::Sample, ..check },
            Some(check) => check,
            None => check_on_own_rows(plan, group, rule),
        });
        // A rule that was not tried on the table is still a conversion if it reproduces nearly every row of it.
        let covers_table = check.is_some_and(|check| is_nearly_all(check.reproduced, input.totals.source));
        let conversion = match &rule {
            Some(rule) if !rule.destroys_values() => finding.conversion.or(covers_table.then(Conversion::default)),
            _ => None,
        };
        let extent = match finding.population {
            Some(population) if !finding.condition.0.is_empty() => Some((finding.inside, population)),
            _ => None,
        };
        let mut labels = classifier.labels(slot);
        let mut words = words(input, classifier, slot, rows);
        match slot {
            Slot::Range(..) if finding.is_by_categories => {
                labels.push(Label::Filter);
                words = words.then(", ", &Words::plain("as if by a filter,"));
            }
            // Columns that were emptied in exactly the rows with some flag were emptied on purpose.
            Slot::Pattern(_) | Slot::PatternCells { .. } if finding.is_by_flag => {
                labels.retain(|label| *label != Label::SourceOutage)
            }
            _ => {}
        }
        let mut cluster = Self {
            slot,
            part_of: if let Slot::PatternCells { pattern, .. } = slot { Some(Slot::Pattern(pattern)) } else { None },
            columns: if let Slot::Pattern(pattern) = slot {
                classifier.patterns[pattern].columns()
            } else {
                slot.column().into_iter().collect()
            },
            confidence: if labels == [Label::Other] { 0.0 } else { confidence(group.seen, check) },
            labels,
            rows,
            is_estimate,
            is_sampled,
            words,
            rule,
            formula: slot.root().and(slot.column()).and_then(|column| classifier.formulas.of(column)).cloned(),
            link: if let Slot::Cause { column, cause } = slot {
                classifier.causes[column][cause].link.clone()
            } else {
                None
            },
            effects: group.effects(),
            extent,
            condition: finding.condition,
            conversion,
            loses_data: group.loses_data,
            check,
            examples: varied_examples(&group.sample, slot.column()),
        };
        if slot == Slot::Rekeyed {
            cluster.explain_keys(plan, &group.sample);
        }
        cluster
    }

    /// Explains rekeyed rows by what happened to their key, if one cause in one column covers nearly every pair.
    fn explain_keys(&mut self, plan: &Plan, pairs: &[RowDiff]) {
        self.columns =
            plan.key_indexes().filter(|column| pairs.iter().any(|row| row.changed.contains(column))).collect();
        let [column] = self.columns[..] else { return };
        let causes =
            ColumnFit { plan, column, known: &[], seen: pairs.len(), unchanged: &[] }.causes(pairs.iter().collect());
        let Some(cause) = causes.into_iter().next().filter(|cause| cause.labels != [Label::Other]) else { return };
        let covered = pairs.iter().filter(|row| cause.covers_row(plan, row, column)).count() as u64;
        if covered * 100 >= pairs.len() as u64 * 97 {
            self.words = self.words.then(&format!(": {} ", plan.columns[column].name()), &cause.words);
            self.rule = cause.rule(column);
            self.labels.extend(cause.labels);
            let reproduced = self.rows * covered / pairs.len() as u64;
            self.check =
                Some(Check { reproduced, counterexamples: self.rows - reproduced, basis: Basis::DifferingRows });
        }
    }
}

/// Checks a rule on the cluster's own sample, for when no other rows were looked at.
fn check_on_own_rows(plan: &Plan, group: &Group, rule: &Rule) -> Check {
    let fitting = group.sample.iter().filter(|row| row.follows(plan, rule)).count() as u64;
    let reproduced = group.rows * fitting / group.sample.len().max(1) as u64;
    Check { reproduced, counterexamples: group.rows - reproduced, basis: Basis::DifferingRows }
}

/// Each row in the cluster halves the doubt. Counterexamples take away at most half of the confidence, because the
/// cause is still true of the cluster's own rows, even if the rule does not predict which rows are affected.
fn confidence(rows: u64, check: Option<Check>) -> f64 {
    let support = 1.0 - 0.5_f64.powi(rows.min(64) as i32);
    let precision = match check {
        Some(check) if check.basis != Basis::DifferingRows => {
            check.reproduced as f64 / (check.reproduced + check.counterexamples).max(1) as f64
        }
        _ => 0.5,
    };
    (support * (1.0 + precision) * 50.0).round() / 100.0
}

/// Picks examples. It prefers rows whose cells differ in length or first character, and then fills up with any others.
fn varied_examples(sample: &[RowDiff], column: Option<usize>) -> Vec<RowDiff> {
    let shape = |row: &RowDiff| {
        column.map(|column| Side::BOTH.map(|side| row.cell(side, column).map(|text| (text.len(), text.chars().next()))))
    };
    let mut chosen: Vec<&RowDiff> = Vec::new();
    for needs_new_shape in [true, false] {
        for row in sample {
            let is_new = !chosen
                .iter()
                .any(|other| std::ptr::eq(*other, row) || (needs_new_shape && shape(other) == shape(row)));
            if is_new && chosen.len() < EXAMPLES {
                chosen.push(row);
            }
        }
    }
    chosen.into_iter().cloned().collect()
}

fn words(input: &ExplainInput, classifier: &Classifier, slot: Slot, rows: u64) -> Words {
    let name = |column: usize| input.plan.columns[column].name();
    let by_side = |side: Side, removed: &str, added: &str| {
        if side == Side::Source { removed.to_string() } else { added.to_string() }
    };
    Words::plain(match slot {
        Slot::Cause { column, cause } => {
            let cause = &classifier.causes[column][cause];
            let remark = cause
                .transform
                .as_ref()
                .and_then(|transform| remark(&input.plan.columns[column], transform))
                .map(|remark| format!(" ({remark})"));
            return Words::plain(name(column))
                .then(" ", &cause.words)
                .then("", &Words::plain(remark.unwrap_or_default()));
        }
        Slot::Consequence { column, root, .. } => format!("{} changed only because {} did", name(column), name(root)),
        Slot::Shared(_) => String::new(),
        Slot::NotConverted { column } => format!("{} kept its value, against a rule that must hold", name(column)),
        Slot::OtherCells { column } => format!("{} changed, for no known reason", name(column)),
        Slot::Pattern(pattern) | Slot::PatternCells { pattern, .. } => match &classifier.patterns[pattern] {
            Pattern::Swap(first, second) => format!("{} and {} were exchanged", name(*first), name(*second)),
            Pattern::Outage(columns) => {
                format!("{} became NULL together", joined(columns.iter().map(|column| name(*column))))
            }
        },
        Slot::Rekeyed => "removed and added rows are the same rows under other keys".to_string(),
        Slot::Copies(side) => format!("rows are repeated in the {side}"),
        Slot::Range(side, _) => by_side(side, "rows are missing from the target", "rows are only in the target"),
        Slot::OtherRows(side) if rows == input.totals[side] && !input.has_unread_rows => {
            by_side(side, "every row of the source is missing from the target", "every row of the target is new")
        }
        Slot::OtherRows(side) => {
            by_side(side, "rows were removed, in no known pattern", "rows were added, in no known pattern")
        }
    })
}

/// A remark on how the columns' types or display formats account for a transform, if they do.
fn remark(column: &ColumnPlan, transform: &Transform) -> Option<String> {
    let (source, target) = (&column.sides.source, &column.sides.target);
    let step = transform.steps.last()?;
    if matches!(step, Step::Round(..) | Step::PadLeft(..))
        && let Some(format) = &source.display_format
    {
        return Some(format!("the source's workbook stores the full value, and only displays it as {format}"));
    }
    let size = target
        .declared
        .split_once('(')
        .and_then(|(_, rest)| rest.split(')').next()?.rsplit(',').next()?.trim().parse::<i64>().ok());
    let family = target.reading.family;
    let type_explains_it = match step {
        Step::Round(digits, _) => {
            (family == Family::Decimal && size == Some(*digits)) || (family == Family::Integer && *digits == 0)
        }
        Step::Left(kept) => size == Some(*kept as i64),
        Step::CutTime(TimeUnit::Nanos(NANOS_PER_DAY)) => family == Family::Date,
        Step::CutTime(TimeUnit::Nanos(unit)) | Step::RoundTime(unit) => size
            .map_or(*unit == NANOS_PER_SECOND && target.declared == "datetime", |digits| {
                digits <= 9 && *unit == 10_i128.pow(9 - digits.max(0) as u32)
            }),
        Step::Float32 { .. } => column.sides.any(|side| side.reading.family == Family::Float32),
        Step::Wrap(_) | Step::AtMost(_) | Step::AtLeast(_) => {
            matches!(family, Family::Integer | Family::Decimal) && transform.steps.iter().all(super::cause::is_cast)
        }
        Step::Shift(_) | Step::Zone(_) => {
            column.sides.any(|side| side.reading.family == Family::Instant) && source.reading.family != family
        }
        _ => false,
    };
    let was = if source.declared.is_empty() { String::new() } else { format!("was {}, ", source.declared) };
    (type_explains_it && !target.declared.is_empty() && source.declared != target.declared)
        .then(|| format!("{was}now {}", target.declared))
}
