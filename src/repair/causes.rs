//! Which cause each differing cell and row has, and whether `--cause` chose it.

use std::collections::HashMap;

use super::Found;
use crate::explain::{Classifier, Label, Slot};
use crate::report::RepairedCause;
use crate::rows::RowDiff;
use crate::spec::RepairRequest;
use crate::util::error::{Error, Result};
use crate::util::phrase::{listed, suggestion};

pub struct Causes<'a> {
    pub classifier: &'a Classifier<'a>,
    /// The report's clusters, and then an entry for whatever is in none of them.
    pub all: Vec<RepairedCause>,
    /// For each slot, the cause under which it is listed, if it was chosen.
    chosen: HashMap<Slot, Option<usize>>,
    has_choice: bool,
}

impl<'a> Causes<'a> {
    pub fn new(found: Found<'a>, request: &RepairRequest) -> Self {
        let (clusters, mut all) = (&found.explanation.clusters, found.report.causes());
        let is_named =
            |index: usize| request.causes.is_empty() || request.causes.iter().any(|name| all[index].is_named(name));
        let choose = |(index, cluster): (usize, &crate::explain::Cluster)| {
            let whole = clusters.iter().position(|other| Some(other.slot) == cluster.part_of).unwrap_or(index);
            (cluster.slot, (is_named(index) || is_named(whole)).then_some(whole))
        };
        let chosen = clusters.iter().enumerate().map(choose).collect();
        all.push(RepairedCause::unlisted());
        Self { classifier: &found.explanation.classifier, all, chosen, has_choice: !request.causes.is_empty() }
    }

    /// The cause of a slot, if it was chosen.
    pub fn of(&self, slot: Slot) -> Option<usize> {
        self.chosen.get(&slot).copied().unwrap_or((!self.has_choice).then(|| self.all.len() - 1))
    }

    /// The chosen cause of a row that only one side has.
    pub fn of_lone_row(&self, row: &RowDiff) -> Option<usize> {
        self.of(*self.classifier.slots(row).first()?)
    }

    /// The plan's columns in which a changed row has a chosen cause, each with that cause.
    pub fn of_cells(&self, row: &RowDiff) -> Vec<(usize, usize)> {
        self.classifier.slots(row).into_iter().filter_map(|slot| Some((slot.column()?, self.of(slot)?))).collect()
    }
}

fn labels() -> Vec<String> {
    <Label as clap::ValueEnum>::value_variants().iter().map(|label| format!("{label:?}")).collect()
}

fn is_label(name: &str) -> bool {
    labels().iter().any(|label| label.eq_ignore_ascii_case(name))
}

/// Fails if a name of `--cause` can be neither a label nor an id.
pub fn check_cause_names(request: &RepairRequest) -> Result<()> {
    let is_id = |name: &str| name.len() == 8 && name.bytes().all(|byte| byte.is_ascii_hexdigit());
    match request.causes.iter().find(|name| !is_label(name) && !is_id(name)) {
        Some(name) => Err(Error::new(format!("--cause: `{name}` is neither a label nor the id of a cause"))
            .hint(suggestion(name, &labels(), "labels"))),
        None => Ok(()),
    }
}

/// Fails if rows differ, and an id of `--cause` is not among their `causes`. The cause may have been repaired, but it
/// may also have another id by now, and then its rows would be left without a word.
pub fn require_known_causes(request: &RepairRequest, causes: &[RepairedCause]) -> Result<()> {
    let is_unknown = |name: &&String| !is_label(name) && !causes.iter().any(|cause| cause.is_named(name));
    match request.causes.iter().find(is_unknown) {
        Some(id) if !causes.is_empty() => {
            let known = listed(causes.iter().map(|cause| format!("{} {:?}", cause.id, cause.labels[0])));
            Err(Error::new(format!("--cause: no cause has the id {id} now, though it may have been repaired already"))
                .hint(format!("the causes are {known}")))
        }
        _ => Ok(()),
    }
}
