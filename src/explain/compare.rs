//! Describing exactly what changed in one cell.

use std::collections::HashMap;

use serde::{Deserialize, Serialize};
use similar::{Algorithm, DiffTag};

use super::wording::span;
use crate::util::phrase::shortened;
use crate::value::{Domain, json, number, time, xml};

/// Edits between longer texts are given as one replacement, since finding the fewest edits takes quadratic time.
const MAX_DIFFED_CHARACTERS: usize = 1_000;
/// The most edits or paths that are listed for one cell.
pub const MAX_LISTED_CHANGES: usize = 20;
/// In long texts, this many equal characters end an edit.
const ANCHOR_CHARACTERS: usize = 24;
const CONTEXT_CHARACTERS: usize = 40;
/// A longer cell is compared, but no cause is fitted to it and it is not taken apart as a document.
pub const MAX_EXPLAINED_BYTES: usize = 1 << 20;
/// A deeper document is explained as text, since each level reads all that is below it again.
const MAX_NESTING: isize = 32;

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum CellChange {
    Text { distance: usize, edits: Vec<Edit> },
    Number { delta: String, ratio: Option<String>, edits: Vec<Edit> },
    Time { delta: String, components: Vec<String> },
    Document { paths: Vec<PathChange> },
}

/// One edit of a text. `at` counts the source's characters from 0.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Edit {
    pub at: usize,
    pub removed: String,
    pub inserted: String,
    /// The source's text before and after the edit. It is given if the cell itself is too long to be given whole.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub context: Option<[String; 2]>,
}

impl Edit {
    fn new(at: usize, removed: &[char], inserted: &[char]) -> Self {
        let [removed, inserted] = [removed, inserted].map(|text| {
            shortened(&String::from_iter(text.iter().take(MAX_DIFFED_CHARACTERS + 1)), MAX_DIFFED_CHARACTERS)
        });
        Self { at, removed, inserted, context: None }
    }

    /// What `source` has before and after the edit. Nothing is known to follow an edit that was cut.
    pub fn context_in(&self, source: &str) -> [String; 2] {
        let (start, removed) = (self.at.saturating_sub(CONTEXT_CHARACTERS), self.removed.chars().count());
        let mut characters = source.chars().skip(start);
        let before = characters.by_ref().take(self.at - start).collect();
        let after = characters.skip(removed).take(if removed < MAX_DIFFED_CHARACTERS { CONTEXT_CHARACTERS } else { 0 });
        [before, after.collect()]
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct PathChange {
    pub path: String,
    /// The value at the path, or `None` where the document lacks the path.
    pub source: Option<String>,
    pub target: Option<String>,
}

/// Each side is `None` where the document lacks the path, and `Some(None)` where it holds null.
pub struct LeafChange {
    pub path: String,
    pub source: Option<Option<String>>,
    pub target: Option<Option<String>>,
}

/// Describes a change. `source` and `target` must be canonical texts that differ.
pub fn cell_change(domain: Domain, source: &str, target: &str) -> CellChange {
    let typed = match domain {
        Domain::Number => numbers(source, target),
        Domain::Date | Domain::Timestamp | Domain::Time => {
            time::nanos(source).zip(time::nanos(target)).map(|(from, to)| CellChange::Time {
                delta: format!("{}{}", if to < from { "-" } else { "+" }, span((to - from).abs())),
                components: changed_components(source, target).into_iter().map(String::from).collect(),
            })
        }
        _ => changed_leaves(domain, source, target).filter(|leaves| !leaves.is_empty()).map(|leaves| {
            let shown = |leaf: Option<Option<String>>| leaf.map(|text| text.unwrap_or_else(|| "null".to_string()));
            let change = |leaf: LeafChange| PathChange {
                path: leaf.path,
                source: shown(leaf.source),
                target: shown(leaf.target),
            };
            CellChange::Document { paths: leaves.into_iter().take(MAX_LISTED_CHANGES).map(change).collect() }
        }),
    };
    typed.unwrap_or_else(|| {
        let (edits, distance) = edits(source, target);
        CellChange::Text { distance, edits }
    })
}

fn numbers(source: &str, target: &str) -> Option<CellChange> {
    let (from, to) = (number::decimal(source)?, number::decimal(target)?);
    let ratio = (source != "0").then(|| number::print(&(&to / &from).with_prec(8)));
    Some(CellChange::Number { delta: number::print(&(to - from)), ratio, edits: edits(source, target).0 })
}

/// The edits and the edit distance, which for very long texts is an upper bound.
fn edits(source: &str, target: &str) -> (Vec<Edit>, usize) {
    let (start, old, new) = differing_middles(source, target);
    let (start, length) = (source[..start].chars().count(), old.chars().count().max(new.chars().count()));
    let [old, new] = &[old, new].map(|text| text.chars().take(MAX_EXPLAINED_BYTES).collect::<Vec<char>>());
    if length > MAX_DIFFED_CHARACTERS {
        return (distant_edits(start, old, new), length);
    }
    let operations =
        similar::capture_diff_slices(Algorithm::Myers, old, new).into_iter().map(|operation| operation.as_tag_tuple());
    let changes = operations.filter(|(tag, _, _)| *tag != DiffTag::Equal).take(MAX_LISTED_CHANGES);
    let edits = changes.map(|(_, removed, inserted)| Edit::new(start + removed.start, &old[removed], &new[inserted]));
    (edits.collect(), strsim::generic_levenshtein(old, new))
}

/// The edits of texts that are too long for finding the fewest. An edit ends where the texts agree again, and one that
/// goes on for long is taken to reach the end.
fn distant_edits(mut at: usize, mut old: &[char], mut new: &[char]) -> Vec<Edit> {
    let mut edits = Vec::new();
    while edits.len() < MAX_LISTED_CHANGES && !(old.is_empty() && new.is_empty()) {
        let (removed, inserted) = next_agreement(old, new).unwrap_or((old.len(), new.len()));
        edits.push(Edit::new(at, &old[..removed], &new[..inserted]));
        let shared = old[removed..].iter().zip(&new[inserted..]).take_while(|(a, b)| a == b).count();
        (at, old, new) = (at + removed + shared, &old[removed + shared..], &new[inserted + shared..]);
    }
    edits
}

/// The nearest places from which two texts agree for a while.
fn next_agreement(old: &[char], new: &[char]) -> Option<(usize, usize)> {
    let mut in_new = HashMap::new();
    for (place, anchor) in new.windows(ANCHOR_CHARACTERS).take(MAX_DIFFED_CHARACTERS).enumerate() {
        in_new.entry(anchor).or_insert(place);
    }
    let anchors = old.windows(ANCHOR_CHARACTERS).take(MAX_DIFFED_CHARACTERS).enumerate();
    let agreements = anchors.filter_map(|(place, anchor)| Some((place, *in_new.get(anchor)?)));
    agreements.min_by_key(|(removed, inserted)| (*removed.max(inserted), removed.abs_diff(*inserted)))
}

/// The length in bytes of the common start of two texts, and what is left of each without their common start and end.
pub fn differing_middles<'t>(source: &'t str, target: &'t str) -> (usize, &'t str, &'t str) {
    let shared = |pairs: &mut dyn Iterator<Item = (char, char)>| {
        pairs.take_while(|(a, b)| a == b).map(|(a, _)| a.len_utf8()).sum::<usize>()
    };
    let start = shared(&mut source.chars().zip(target.chars()));
    let (source, target) = (&source[start..], &target[start..]);
    let end = shared(&mut source.chars().rev().zip(target.chars().rev()));
    (start, &source[..source.len() - end], &target[..target.len() - end])
}

pub fn changed_components(source: &str, target: &str) -> Vec<&'static str> {
    const NAMES: [&str; 7] = ["year", "month", "day", "hour", "minute", "second", "fraction"];
    let names = if time::civil(source).is_some() { &NAMES[..] } else { &NAMES[3..] };
    let part = |text: &'_ str, index: usize| text.split(['-', ' ', ':', '.']).nth(index).map(str::to_string);
    (0..names.len()).filter(|&index| part(source, index) != part(target, index)).map(|index| names[index]).collect()
}

/// The leaves that differ between two documents. Text counts as JSON if both sides are objects or arrays.
pub fn changed_leaves(domain: Domain, source: &str, target: &str) -> Option<Vec<LeafChange>> {
    let leaves = |text: &str| match domain {
        _ if text.len() > MAX_EXPLAINED_BYTES => None,
        _ if domain != Domain::Xml && nesting(text) > MAX_NESTING => None,
        Domain::Json => json::leaves(text),
        Domain::Xml => xml::leaves(text),
        Domain::Text if text.starts_with(['{', '[']) => json::leaves(&json::canonical(text)?),
        _ => None,
    };
    let (old, mut new) = (leaves(source)?, leaves(target)?);
    let mut changed: Vec<LeafChange> = old
        .into_iter()
        .map(|(path, leaf)| LeafChange { target: new.remove(&path), path, source: Some(leaf) })
        .collect();
    changed.retain(|leaf| leaf.source != leaf.target);
    changed.extend(new.into_iter().map(|(path, leaf)| LeafChange { path, source: None, target: Some(leaf) }));
    // Sibling elements in another order leave every path as it was.
    (domain == Domain::Text || !changed.is_empty()).then_some(changed)
}

/// How deeply the brackets of a text are nested. Brackets inside strings count too, which is close enough.
fn nesting(text: &str) -> isize {
    let step = |depth: &mut isize, byte: u8| {
        *depth += isize::from(b"[{".contains(&byte)) - isize::from(b"]}".contains(&byte));
        Some(*depth)
    };
    text.bytes().scan(0, step).max().unwrap_or(0)
}
