//! A cause's sample rows, as the page shows them.

use serde_json::{Value, json};

use super::edits::{Piece, highlighted};
use crate::explain::{CellChange, Edit, MAX_LISTED_CHANGES, PathChange};
use crate::report::{Cell, Sample, Status};
use crate::util::phrase::{grouped, shortened};

/// The most cells that are shown of one sample row.
const MAX_CELLS: usize = 8;
/// A longer value is folded, and only the parts around its edits stay in sight.
const MAX_UNFOLDED_CHARACTERS: usize = 200;
/// Edits that are at most this far apart are shown in one excerpt.
const MAX_GAP: usize = 40;

pub fn sample(sample: &Sample) -> Value {
    let is_lone = matches!(sample.status, Status::Removed | Status::Added);
    json!({
        "status": sample.status,
        "is_lone": is_lone,
        "key": sample.key.iter().collect::<Vec<_>>(),
        "cells": sample.cells.iter().take(MAX_CELLS).map(if is_lone { lone_cell } else { changed_cell }).collect::<Vec<_>>(),
        "more": sample.cells.len().saturating_sub(MAX_CELLS),
    })
}

fn is_long(text: &str) -> bool {
    text.chars().nth(MAX_UNFOLDED_CHARACTERS).is_some()
}

fn lone_cell(cell: &Cell) -> Value {
    let value = cell.source.as_ref().or(cell.target.as_ref());
    let start = value.filter(|text| is_long(text)).map(|text| shortened(text, MAX_UNFOLDED_CHARACTERS / 2));
    json!({ "column": cell.column, "value": value, "start": start })
}

/// A cell has one line, or a line for each of its changed paths or excerpts and its whole values under a fold.
fn changed_cell(cell: &Cell) -> Value {
    let (source, target) = (cell.source.as_deref(), cell.target.as_deref());
    let has_long = [source, target].into_iter().flatten().any(is_long);
    let (lines, changes) = match &cell.change {
        Some(CellChange::Document { paths }) if !paths.is_empty() => (paths.iter().map(of_path).collect(), paths.len()),
        Some(CellChange::Text { edits, .. }) if has_long && !edits.is_empty() => {
            (excerpts(edits, source.unwrap_or_default()), edits.len())
        }
        _ => (vec![line(None, highlighted(source, target))], 0),
    };
    json!({
        "column": cell.column,
        "lines": lines,
        "may_have_more": changes == MAX_LISTED_CHANGES,
        "whole": (has_long || changes > 0).then_some([source, target]),
        "shortened": cell.shortened,
        "expected": Vec::from_iter(&cell.expected),
    })
}

fn line(place: Option<String>, sides: [Option<Vec<Piece>>; 2]) -> Value {
    let cut = |(text, is_changed): Piece| (shortened(&text, MAX_UNFOLDED_CHARACTERS), is_changed);
    json!({ "place": place, "sides": sides.map(|pieces| Some(pieces?.into_iter().map(cut).collect::<Vec<_>>())) })
}

fn of_path(change: &PathChange) -> Value {
    let mut line = line(Some(change.path.clone()), highlighted(change.source.as_deref(), change.target.as_deref()));
    line["is_path"] = true.into();
    line
}

fn excerpts(edits: &[Edit], source: &str) -> Vec<Value> {
    let gap = |first: &Edit, next: &Edit| next.at.saturating_sub(first.at + first.removed.chars().count());
    let context = |edit: &Edit| edit.context.clone().unwrap_or_else(|| edit.context_in(source));
    let excerpt = |near: &[Edit]| {
        let pieces = |changed: fn(&Edit) -> &String| {
            let mut pieces =
                vec![(format!("{}{}", if near[0].at > MAX_GAP { "…" } else { "" }, context(&near[0])[0]), false)];
            for (index, edit) in near.iter().enumerate() {
                let [_, after] = context(edit);
                let after = match near.get(index + 1) {
                    Some(next) => after.chars().take(gap(edit, next)).collect(),
                    None if after.chars().count() == MAX_GAP => after + "…",
                    None => after,
                };
                pieces.extend([(changed(edit).clone(), true), (after, false)]);
            }
            Some(pieces.into_iter().filter(|(text, _)| !text.is_empty()).collect())
        };
        let place = format!("at character {}", grouped(near[0].at as u64 + 1));
        line(Some(place), [pieces(|edit| &edit.removed), pieces(|edit| &edit.inserted)])
    };
    edits.chunk_by(|first, next| gap(first, next) <= MAX_GAP).map(excerpt).collect()
}
