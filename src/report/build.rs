//! Builds a report from the outcome of a comparison.

use std::collections::HashSet;

use xxhash_rust::xxh3::xxh3_64;

use super::derivations;
use super::notes::not_converted;
use super::{
    Cell, Cluster, ColumnCount, Compared, ComparedSide, Conversion, Cost, Extent, Relations, Report, Run, Sample,
    Status, VERSION, Verdict,
};
use crate::compare::{RowCounts, Settling};
use crate::explain;
use crate::explain::{Check, Explanation, Slot, cell_change, rounded_outward};
use crate::plan::Plan;
use crate::rows::RowDiff;
use crate::schema::{Change, changes};
use crate::spec::{Accepted, Algorithm, FailOn, FileOptions, Origin, Relation, Spec};
use crate::sql::{ExprWriter, Literals, MIN_ANONYMOUS_ROWS};
use crate::util::phrase::{counted, listed, shortened};
use crate::util::side::{Both, Side};
use crate::value::Tolerance;

/// A sample's cells are cut to this many characters. `--rows` has them whole.
const MAX_SAMPLE_CHARACTERS: usize = 2_000;

pub struct Outcome<'a> {
    pub spec: &'a Spec,
    pub plan: &'a Plan,
    pub algorithm: Algorithm,
    pub rows: RowCounts,
    pub changed_by_column: &'a [u64],
    pub repeated_keys: Both<u64>,
    pub settling: Option<Settling>,
    pub notes: &'a [String],
    /// `None` for a profile, which compares no rows.
    pub explanation: Option<&'a Explanation<'a>>,
    pub consistency: String,
}

impl Outcome<'_> {
    fn literals(&self) -> Literals {
        if self.spec.privacy.no_values { Literals::Redacted } else { Literals::Shown }
    }

    fn clusters(&self) -> &[explain::Cluster] {
        self.explanation.map_or(&[], |explanation| &explanation.clusters)
    }
}

impl Report {
    pub fn new(outcome: &Outcome) -> Self {
        let Outcome { plan, rows, .. } = *outcome;
        let names = |index: usize| plan.columns[index].sides.as_ref().map(|side| side.name.clone());
        let count = |index: usize| ColumnCount {
            source: names(index).source,
            target: names(index).target,
            changed: outcome.changed_by_column[index],
        };
        let mut report = Self {
            version: VERSION,
            verdict: Verdict::Inconclusive,
            qualifier: None,
            lost_rows: outcome.explanation.map(|explanation| explanation.lost_rows.min(rows.removed + rows.changed)),
            rekeyed_and_changed: outcome
                .explanation
                .map(|explanation| explanation.rekeyed_and_changed)
                .filter(|rows| *rows > 0),
            totals: Vec::new(),
            algorithm: outcome.algorithm,
            key: plan.key_indexes().map(names).collect(),
            key_origin: plan.key_origin,
            rows,
            settling: outcome.settling,
            columns: plan.value_indexes().map(count).collect(),
            schema: Vec::new(),
            sample: None,
            partitions: None,
            over_time: None,
            distributions: Vec::new(),
            clusters: clusters(outcome),
            warnings: warnings(outcome),
            values_withheld: outcome.spec.privacy.hides_values,
            materialized: None,
            compared: compared(outcome.spec, plan),
            run: Run {
                tool: env!("CARGO_PKG_VERSION").to_string(),
                consistency: outcome.consistency.clone(),
                ..Run::default()
            },
            cost: Cost::default(),
            relations: Relations::default(),
        };
        let mut changes = schema_changes(outcome.spec, plan);
        if let Some(explanation) = outcome.explanation {
            derivations::describe(&mut changes, plan, explanation, outcome.literals());
        }
        report.add_changes(changes, &outcome.spec.equality.accepted);
        report
    }
}

fn schema_changes(spec: &Spec, plan: &Plan) -> Vec<Change> {
    let inputs = plan.inputs.as_ref();
    changes(
        inputs.map(|input| input.dialect),
        inputs.map(|input| &input.schema),
        &plan.mapping,
        !spec.privacy.keeps_values_in_place,
    )
}

fn warnings(outcome: &Outcome) -> Vec<String> {
    let mut warnings = [&outcome.plan.assumptions, outcome.notes].concat();
    for side in Side::BOTH {
        if outcome.repeated_keys[side] == 0 || outcome.plan.keys().is_empty() {
            continue;
        }
        let rows = counted(outcome.repeated_keys[side], "row");
        warnings.push(format!(
            "the {side} has duplicate keys ({rows} beyond the first of each); under one key, equal rows pair off first"
        ));
    }
    if outcome.rows.source + outcome.rows.target == 0 && outcome.settling.is_none_or(|settling| settling.changing == 0)
    {
        let why =
            if outcome.plan.only.is_empty() { "both sides are empty" } else { "no row was chosen on either side" };
        warnings.push(format!("{why}, so nothing was compared; --min-rows 1 makes that an error"));
    }
    if outcome.algorithm == Algorithm::Profile && outcome.rows.differing() == 0 {
        let columns = outcome.plan.with_exact_forms().map(|plan| plan.columns).unwrap_or_default();
        let inexact: Vec<&str> = columns
            .iter()
            .filter(|column| !column.has_exact_forms() || column.tolerance.is_some())
            .map(|column| column.name())
            .collect();
        let but = if inexact.is_empty() {
            String::new()
        } else {
            format!(
                ", except that {} could only be held to counts, and numbers to their mean and range",
                listed(inexact)
            )
        };
        warnings.push(format!("each column holds the same values on both sides{but}; a profile cannot see values that moved between rows, and --algorithm cascade can"));
    }
    let plan = outcome.plan;
    let has_left_out = !plan.excluded.is_empty();
    if plan.value_indexes().is_empty() && (has_left_out || plan.unpaired.any(|names| !names.is_empty())) {
        warnings.push("no column was compared but the key, so a changed row cannot be seen".to_string());
    }
    let only_source_has_constraints =
        plan.inputs.source.schema.has_constraints && !plan.inputs.target.schema.has_constraints;
    if only_source_has_constraints && outcome.spec.exit_policy.fail_on.contains(&FailOn::LostConstraints) {
        warnings.push("the target does not state its constraints, so none could be checked".to_string());
    }
    if let Some(settling) = outcome.settling.filter(|settling| settling.changing > 0) {
        let keys = counted(settling.changing, "key");
        warnings.push(format!("{keys} still differed, though in another way than before; compare again later"));
    }
    if outcome.spec.scope.recheck.is_some() {
        warnings.push("only the keys in the --recheck file were compared".to_string());
    }
    warnings
}

fn clusters(outcome: &Outcome) -> Vec<Cluster> {
    let mut ids = HashSet::new();
    let mut clusters: Vec<Cluster> = outcome.clusters().iter().map(|found| cluster(outcome, found, &mut ids)).collect();
    for (index, found) in outcome.clusters().iter().enumerate() {
        let id_of = |slot: Option<Slot>| {
            Some(clusters[outcome.clusters().iter().position(|other| Some(other.slot) == slot)?].id.clone())
        };
        (clusters[index].part_of, clusters[index].caused_by) = (id_of(found.part_of), id_of(found.slot.root()));
    }
    clusters
}

fn cluster(outcome: &Outcome, found: &explain::Cluster, ids: &mut HashSet<String>) -> Cluster {
    let (plan, is_redacted) = (outcome.plan, outcome.spec.privacy.no_values);
    let rows = rows_of(outcome, found);
    let literals = outcome.literals();
    let side = found.slot.lone_side().unwrap_or(Side::Source);
    let writer = ExprWriter { plan, side, literals };
    let condition = if !is_redacted {
        writer.condition(&found.condition)
    } else if rows < MIN_ANONYMOUS_ROWS {
        // With so few rows, even a widened range could give away the value of one of them.
        None
    } else {
        writer.condition(&rounded_outward(&found.condition))
    };
    let words = if is_redacted { &found.words.redacted } else { &found.words.full };
    // A range that was widened takes in rows that were not counted.
    let is_rough = is_redacted && condition != writer.condition(&found.condition);
    let joint = if is_rough { "roughly where" } else { "where" };
    let rule = found.rule.as_ref().and_then(|rule| writer.rule(rule));
    let columns: Vec<String> = found.columns.iter().map(|&column| plan.columns[column].name().to_string()).collect();

    let summary = condition.as_ref().map_or(words.clone(), |condition| format!("{words} {joint} {condition}"));
    let is_unconverted = matches!(found.slot, Slot::NotConverted { .. });
    // The id is a hash of the cluster's columns and words, so that the same cause has the same id in every run.
    let id = (0..)
        .map(|copy| format!("{:08x}", xxh3_64(format!("{columns:?} {words} {copy}").as_bytes()) >> 32))
        .find(|id| ids.insert(id.clone()));
    let check = match found.check {
        Some(check) if rule.is_some() => Some(Check { reproduced: check.reproduced.min(rows), ..check }),
        _ => None,
    };
    let extent = if is_rough { None } else { found.extent.map(|(affected, of)| Extent { affected, of }) };
    let samples =
        if is_redacted { Vec::new() } else { found.examples.iter().map(|row| example(plan, found, row)).collect() };
    Cluster {
        id: id.unwrap_or_default(),
        status: if found.slot == Slot::Rekeyed { Status::Rekeyed } else { Status::of(found.slot.lone_side()) },
        columns,
        labels: found.labels.clone(),
        rows,
        estimated: found.is_estimate,
        summary: if is_unconverted { format!("{}: {summary}", not_converted(rows)) } else { summary },
        conversion: if rule.is_some() || found.link.is_some() { conversion(writer, found) } else { None },
        loses_data: found.loses_data,
        check,
        rule,
        condition,
        extent,
        confidence: found.confidence,
        part_of: None,
        caused_by: None,
        formula: found.formula.as_ref().and_then(|formula| writer.sql(formula)),
        has_estimated_effects: found.is_sampled,
        effects: found
            .effects
            .iter()
            .map(|(column, effect)| (plan.columns[*column].name().to_string(), effect.clone()))
            .collect(),
        context: Vec::new(),
        suggestion: None,
        samples,
    }
}

fn conversion(writer: ExprWriter, found: &explain::Cluster) -> Option<Conversion> {
    let conversion = found.conversion.as_ref()?;
    let plan = writer.plan;
    let missed = conversion.missed.unwrap_or(0);
    if writer.literals == Literals::Redacted {
        return Some(Conversion { condition: None, has_upper_bound: false, missed, samples: Vec::new() });
    }
    let sample = |row: &RowDiff| {
        // The row was fetched for another plan, which has the same columns but other rules.
        let mut sample = example(&plan.without_rules(), found, row);
        let cell = |index: usize| row.canonical(plan, Side::Source, index);
        let expected = match (&found.rule, &found.link) {
            (Some(rule), _) => rule.value.evaluate(&cell).map(|value| value.map(String::from)),
            (_, link) => link
                .as_ref()
                .zip(cell(found.columns[0]))
                .map(|(link, old)| link.renumbering.new_ids.get(&*old).cloned()),
        };
        sample.cells.iter_mut().for_each(|cell| cell.expected.clone_from(&expected));
        sample
    };
    let samples = conversion.examples.iter().map(sample).collect();
    Some(Conversion {
        condition: found.rule.as_ref().and_then(|rule| writer.readable_filter(&conversion.rows_under(rule))),
        has_upper_bound: conversion.condition.has_upper_bound(),
        missed,
        samples,
    })
}

/// The number of rows to report for a cluster. The estimates within one column are scaled to add up to that column's
/// exact count. Any other cluster is capped at the number of removed, added or source rows, whichever it is drawn from.
fn rows_of(outcome: &Outcome, cluster: &explain::Cluster) -> u64 {
    if cluster.is_estimate
        && let Some(column) = cluster.slot.column()
        && outcome.explanation.is_some_and(|explanation| explanation.rekeyed_and_changed == 0)
    {
        let in_column = outcome.clusters().iter().filter(|other| other.slot.column() == Some(column));
        let estimated: u64 = in_column.map(|other| other.rows).sum();
        return (cluster.rows as f64 * outcome.changed_by_column[column] as f64 / estimated as f64).round() as u64;
    }
    let unmatched = Both::new(outcome.rows.removed, outcome.rows.added);
    let limit = cluster.slot.lone_side().map_or(outcome.rows.source, |side| unmatched[side]);
    cluster.rows.min(limit)
}

fn example(plan: &Plan, cluster: &explain::Cluster, row: &RowDiff) -> Sample {
    let is_wanted = |column: usize| row.lone_side().is_some() || cluster.columns.contains(&column);
    let mut sample = Sample::with_cells(plan, row, is_wanted, |column| example_cell(plan, row, column));
    if cluster.slot == Slot::Rekeyed {
        sample.status = Status::Rekeyed;
    }
    sample
}

/// A cell with a description of its change. A long text is shortened without being copied first.
fn example_cell(plan: &Plan, row: &RowDiff, column: usize) -> Cell {
    let pair = &plan.columns[column];
    let texts = Both::from_fn(|side| row.cell(side, column).map(|text| pair.sides[side].reading.display(text)));
    let canonical = Both::from_fn(|side| texts[side].as_deref().map(|text| pair.sides[side].reading.canonical(text)));
    let shown = texts.as_ref().map(|text| text.as_deref().map(|text| shortened(text, MAX_SAMPLE_CHARACTERS)));
    let shortened = Side::BOTH.into_iter().any(|side| texts[side].as_deref() != shown[side].as_deref());
    let change = canonical.source.zip(canonical.target).map(|(old, new)| {
        let mut change = cell_change(pair.domain(), &old, &new);
        if shortened && let explain::CellChange::Text { edits, .. } = &mut change {
            edits.iter_mut().for_each(|edit| edit.context = Some(edit.context_in(&old)));
        }
        change
    });
    Cell { change, shortened, ..Cell::new(plan, row, column, shown) }
}

impl Cell {
    fn new(plan: &Plan, row: &RowDiff, column: usize, Both { source, target }: Both<Option<String>>) -> Self {
        Self {
            column: plan.columns[column].name().to_string(),
            source,
            target,
            expected: row.rows.source.as_ref().zip(row.rows.target.as_ref()).and_then(|(source, target)| {
                plan.broken_rule(column, source, target).map(|rule| rule.value(source).map(String::from))
            }),
            labels: Vec::new(),
            cluster: None,
            change: None,
            shortened: false,
        }
    }
}

impl Status {
    pub(super) fn of(lone_side: Option<Side>) -> Self {
        match lone_side {
            None => Status::Changed,
            Some(Side::Source) => Status::Removed,
            Some(Side::Target) => Status::Added,
        }
    }
}

pub(super) fn display_text(plan: &Plan, row: &RowDiff, side: Side, column: usize) -> Option<String> {
    row.cell(side, column).map(|text| plan.columns[column].sides[side].reading.display(text).into_owned())
}

impl Sample {
    /// Lists the differing cells of a changed row, or all the cells of a removed or added row.
    pub(super) fn of(plan: &Plan, row: &RowDiff) -> Self {
        let texts = |column: usize| Both::from_fn(|side| display_text(plan, row, side, column));
        Self::with_cells(plan, row, |_| true, |column| Cell::new(plan, row, column, texts(column)))
    }

    fn with_cells(plan: &Plan, row: &RowDiff, is_wanted: impl Fn(usize) -> bool, cell: impl Fn(usize) -> Cell) -> Self {
        let key_side = row.lone_side().unwrap_or(Side::Source);
        let key = plan
            .key_indexes()
            .map(|column| (plan.columns[column].name().to_string(), display_text(plan, row, key_side, column).into()))
            .collect();

        Self {
            status: Status::of(row.lone_side()),
            key,
            cells: listed_columns(plan, row).into_iter().filter(|&column| is_wanted(column)).map(cell).collect(),
            cluster: None,
        }
    }
}

pub(super) fn listed_columns(plan: &Plan, row: &RowDiff) -> Vec<usize> {
    if row.lone_side().is_some() { plan.value_indexes().collect() } else { row.changed.to_vec() }
}

fn compared(spec: &Spec, plan: &Plan) -> Compared {
    let sql_for_report = |side: Side| {
        move |sql: &String| {
            if spec.privacy.hides_values { plan.inputs[side].dialect.redacted(sql) } else { sql.clone() }
        }
    };
    let Both { source, target } = Both::from_fn(|side| {
        let side_spec = &spec.sides[side];
        let sql = sql_for_report(side);
        let schema = &plan.inputs[side].schema;
        let mut compared = ComparedSide {
            row_security: schema.has_row_security,
            masked: schema.masked.clone(),
            engine: side_spec.origin.connection().map(|_| plan.inputs[side].dialect.engine().to_string()),
            connection: side_spec.origin.connection().map(ToString::to_string),
            at: side_spec.at.map(|moment| moment.to_string()),
            filters: side_spec.filters.iter().map(sql).collect(),
            expressions: side_spec
                .expressions
                .iter()
                .filter(|(column, _)| schema.names().iter().any(|name| name.to_lowercase() == column.to_lowercase()))
                .map(|(column, expression)| (column.clone(), sql(expression).into()))
                .collect(),
            ..ComparedSide::default()
        };
        match side_spec.origin.relation() {
            Some(Relation::Table(table)) => compared.table = Some(table.clone()),
            Some(Relation::Query(query)) => compared.query = Some(sql(query)),
            None => {}
        }
        if let Origin::Frame(frame) = &side_spec.origin {
            compared.frame = Some(frame.name.clone());
        }
        if let Origin::File { path, options, .. } = &side_spec.origin {
            compared.file = Some(path.clone());
            compared.file_options = Some(options.clone()).filter(|options| *options != FileOptions::default());
        }
        compared
    });
    let written = |tolerance: &Tolerance| {
        spec.equality.tolerances.iter().find(|entry| entry.tolerance == *tolerance).map(|entry| entry.written.clone())
    };
    let names = |pair: &Both<usize>| Both::from_fn(|side| plan.inputs[side].schema.columns[pair[side]].name.clone());
    let rule = |entry: &Accepted| Accepted {
        rule: entry.rule.as_ref().map(sql_for_report(Side::Source)),
        condition: entry.condition.as_ref().map(sql_for_report(Side::Source)),
        // A saved reason repeats the cluster's summary, which may hold values.
        reason: if spec.privacy.no_values { None } else { entry.reason.clone() },
        ..entry.clone()
    };
    let mut only = plan.only.clone();
    if spec.scope.recheck.is_some() {
        only.push("in the rechecked keys".into());
    }
    Compared {
        source,
        target,
        map: plan.mapping.pairs.iter().map(names).filter(|names| names.source != names.target).collect(),
        excluded: plan.excluded.clone(),
        audit: plan.mapping.audit.clone(),
        strict_schema: spec.equality.strict_schema,
        tolerances: plan
            .columns
            .iter()
            .filter_map(|column| Some((column.name().to_string(), written(column.tolerance.as_ref()?)?.into())))
            .collect(),
        all_text: spec.equality.all_text,
        assume_timezone: spec.equality.assume_timezone.clone(),
        rules: plan.entries_in_force().into_iter().filter(|entry| entry.change.is_none()).map(rule).collect(),
        only,
    }
}
