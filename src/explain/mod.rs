//! Sorting the differing rows into clusters, each with one cause.
//!
//! The rows arrive in order of key hash and can be replayed, so "the first N" is a fair sample that does
//! not depend on how the engines sent them. Causes are fitted on such samples, and then every row is classified.

mod cause;
mod classify;
mod cluster;
mod compare;
mod consequences;
mod contrast;
mod conversion;
mod derivations;
mod detectors;
mod edges;
mod fit;
mod fitting;
mod gather;
mod key_rule;
mod label;
mod locate;
mod loss;
mod patterns;
mod probe;
mod program_words;
mod programs;
mod rekeyed;
mod renumbering;
mod shared;
mod wording;

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use crate::expr::{Expr, RowFilter, Rule};
use crate::plan::Plan;
use crate::rows::{Differences, RowDiff};
use crate::util::error::Result;
use crate::util::side::{Both, Side};
use crate::util::stop::Stop;
use crate::value::Cells;
use patterns::PatternSurvey;
use rekeyed::{Rejoined, Rekeyed};

pub use classify::{Classifier, Slot};
pub use cluster::{Basis, Check, Cluster, EXAMPLES};
pub use compare::{CellChange, Edit, MAX_LISTED_CHANGES, PathChange, cell_change};
pub use conversion::{Conversion, CountedRule};
pub use derivations::Derivation;
pub use edges::rounded_outward;
pub use label::Label;
pub use probe::likely_conversions;
pub use renumbering::{Link, MAX_RENUMBERED, Renumbering};

/// A row that was sampled from one side, whether it differs or not.
pub struct SampledRow {
    pub key: u128,
    pub cells: Arc<Cells>,
    /// For each rule that was asked for, the canonical text that the engine computed, which is `None` for NULL. The
    /// outer `None` means that the engine could not run the rule.
    pub results: Vec<Option<Option<String>>>,
}

/// The queries that `explain` may ask of the databases. `None` means that the engine could not answer.
pub trait Evidence {
    /// A bounded sample, by key hash, of the rows that `row_filter` selects. `population` is how many such rows there
    /// are, and if they are few, all of them are returned.
    fn sample(
        &mut self,
        side: Side,
        row_filter: &RowFilter,
        population: u64,
        rules: &[Rule],
    ) -> Result<Option<Vec<SampledRow>>>;

    /// The number of rows that each filter selects.
    fn count(&mut self, side: Side, row_filters: &[RowFilter]) -> Result<Option<Vec<u64>>>;

    /// A bounded sample of the rows that both sides have, whether they differ or not. `population` is the number of
    /// rows on the larger side.
    fn paired_sample(&mut self, population: u64) -> Result<Option<Vec<Both<Arc<Cells>>>>>;

    /// For each expression, a bounded sample of a side's rows, each with the canonical text that the engine computes.
    fn compute(&mut self, side: Side, population: u64, values: &[Expr]) -> Result<Vec<Option<Computed>>>;
}

pub type Computed = Vec<(Arc<Cells>, Option<String>)>;

#[derive(Clone, Copy)]
pub struct ExplainInput<'a> {
    pub plan: &'a Plan,
    pub differences: &'a dyn Differences,
    /// How many differing rows a given row stands for. This is 1 unless the differing rows are a sample.
    pub weight: &'a dyn Fn(&RowDiff) -> u64,
    /// The number of rows on each side, not counting the waived rows.
    pub totals: Both<u64>,
    /// Both sides have further, equal rows that were not read, and that `totals` leaves out.
    pub has_unread_rows: bool,
    pub waived: Both<u64>,
    /// The bytes of rows that a sort may hold in memory.
    pub budget: usize,
    /// The columns that may refer to a table whose ids were given out anew.
    pub links: &'a [Link],
    /// Whether other tables may refer to this one, so that the new ids of its rekeyed rows are worth keeping.
    pub keeps_new_ids: bool,
    pub counted: &'a [CountedRule],
    pub stop: &'a Stop,
}

pub struct Explanation<'a> {
    /// The clusters, with the most urgent first.
    pub clusters: Vec<Cluster>,
    pub classifier: Classifier<'a>,
    /// The number of rows that are missing from the target, or that lost a value.
    pub lost_rows: u64,
    /// The number of rekeyed rows that changed outside their key too.
    pub rekeyed_and_changed: u64,
    pub derivations: Vec<Derivation>,
    /// The new key of each rekeyed row, if it was asked for and no rule gives it.
    pub new_ids: HashMap<String, String>,
    /// A rule pairs the removed and added rows, but only a sample of them came back, and it holds few partners.
    pub needs_every_row: bool,
}

/// `plan` must be `input.plan`. It is passed separately so that the result borrows only the plan, and not all of
/// `input`.
pub fn explain<'a>(
    plan: &'a Plan,
    input: &ExplainInput,
    evidence: Option<&mut dyn Evidence>,
) -> Result<Explanation<'a>> {
    let (mut patterns, mut rekeyed) = (PatternSurvey::default(), Rekeyed::default());
    let (mut unmatched, mut is_sample) = (Both::<u64>::default(), false);
    input.differences.each(&mut |row| {
        let weight = (input.weight)(&row);
        match row.lone_side() {
            Some(side) => {
                rekeyed.add(plan, side, &row);
                (unmatched[side], is_sample) = (unmatched[side] + weight, is_sample || weight > 1);
            }
            None => patterns.add(plan, &row.only_altered(plan), weight),
        }
        Ok(())
    })?;
    rekeyed.conclude(input, unmatched)?;
    if rekeyed.is_empty() {
        return explain_rows(
            input,
            Classifier::new(plan, patterns.conclude(input.totals.source), Arc::default()),
            evidence,
        );
    }
    let needs_every_row = is_sample && rekeyed.has_rule() && unmatched.all(|rows| *rows < rekeyed::MAX_ROWS);
    Ok(Explanation { needs_every_row, ..explain_rejoined(plan, input, (patterns, rekeyed), evidence)? })
}

/// Explains the rows with each removed row joined to its added partner.
fn explain_rejoined<'a>(
    plan: &'a Plan,
    input: &ExplainInput,
    (mut patterns, mut rekeyed): (PatternSurvey, Rekeyed),
    evidence: Option<&mut dyn Evidence>,
) -> Result<Explanation<'a>> {
    let partners = rekeyed.sort(input)?;
    let rekeyed = Arc::new(rekeyed);
    let rejoined = Rejoined { plan, rows: input.differences, rekeyed: &rekeyed, partners: &partners };
    let weight = |row: &RowDiff| {
        let as_removed = || RowDiff { rows: Both::new(row.rows.source.clone(), None), ..row.clone() };
        if row.is_rekeyed(plan) { (input.weight)(&as_removed()) } else { (input.weight)(row) }
    };
    let (mut changed, mut new_ids) = (0, HashMap::new());
    let keeps_new_ids = input.keeps_new_ids && plan.keys().len() == 1 && !rekeyed.has_rule();
    rejoined.each_pair(&mut |row| {
        patterns.add(plan, &row.only_altered(plan), weight(&row));
        changed += if row.changed.is_empty() { 0 } else { weight(&row) };
        if keeps_new_ids && let [Some(old), Some(new)] = Side::BOTH.map(|side| row.canonical(plan, side, 0)) {
            new_ids.insert(old.into_owned(), new.into_owned());
        }
        Ok(())
    })?;
    let classifier = Classifier::new(plan, patterns.conclude(input.totals.source), Arc::clone(&rekeyed));
    let explanation =
        explain_rows(&ExplainInput { differences: &rejoined, weight: &weight, ..*input }, classifier, evidence)?;
    Ok(Explanation { rekeyed_and_changed: changed, new_ids, ..explanation })
}

fn explain_rows<'a>(
    input: &ExplainInput,
    mut classifier: Classifier<'a>,
    mut evidence: Option<&mut dyn Evidence>,
) -> Result<Explanation<'a>> {
    let mut gathered = fitting::fit_and_gather(input, &mut classifier, &mut evidence)?;
    let (mut findings, mut derivations) = (BTreeMap::new(), Vec::new());
    if let Some(evidence) = evidence {
        findings = locate::locate(input, evidence, &mut classifier, &mut gathered)?;
        let rekeyed = gathered.groups.get(&Slot::Rekeyed).map_or(&[][..], |group| &group.sample);
        derivations = derivations::find(input, evidence, rekeyed)?;
    }
    Ok(Explanation {
        lost_rows: gathered.lost_rows,
        clusters: cluster::assemble(input, &classifier, gathered, findings),
        classifier,
        derivations,
        rekeyed_and_changed: 0,
        new_ids: HashMap::new(),
        needs_every_row: false,
    })
}
