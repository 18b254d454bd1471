//! A cell's two values, cut into the pieces that they share and those that changed.

use similar::{Algorithm, DiffTag};

use crate::value::number::is_plain;

/// Longer text is marked as one edit, because finding the fewest edits takes quadratic time.
const MAX_DIFFED_CHARACTERS: usize = 400;
/// More edits than this are marked as one, which is easier to read than many scattered ones.
const MAX_EDITS: usize = 3;
/// The number of characters that are kept at each end of a long shared piece.
const CONTEXT: usize = 40;

/// A piece of text, and whether it changed.
pub type Piece = (String, bool);

/// Returns the pieces of the source's value and of the target's. A side that is NULL gives `None`.
pub fn highlighted(source: Option<&str>, target: Option<&str>) -> [Option<Vec<Piece>>; 2] {
    let Some((old, new)) = source.zip(target) else {
        return [source, target].map(|text| Some(vec![(text?.to_string(), true)]));
    };
    // Numbers share no suffix, because every digit after the first changed one has another meaning.
    let are_numbers = is_plain(old) && is_plain(new);
    let (old, new): (Vec<char>, Vec<char>) = (old.chars().collect(), new.chars().collect());
    let start = old.iter().zip(&new).take_while(|(a, b)| a == b).count();
    let end =
        old[start..].iter().rev().zip(new[start..].iter().rev()).take_while(|(a, b)| a == b && !are_numbers).count();
    let middles = [&old[start..old.len() - end], &new[start..new.len() - end]];
    let ends = [&old[..start], &old[old.len() - end..]].map(|shared| (abridged(shared), false));
    let edits = if are_numbers { None } else { small_edits(middles) };
    let edited = edits.unwrap_or_else(|| middles.map(|middle| vec![(String::from_iter(middle), true)]));
    edited.map(|middle| {
        Some([&ends[..1], &middle, &ends[1..]].concat().into_iter().filter(|(text, _)| !text.is_empty()).collect())
    })
}

/// Cuts both texts at their edits. Returns `None` unless a few edits leave most of the text in place.
fn small_edits([old, new]: [&[char]; 2]) -> Option<[Vec<Piece>; 2]> {
    let longest = old.len().max(new.len());
    if longest > MAX_DIFFED_CHARACTERS {
        return None;
    }
    let steps: Vec<_> =
        similar::capture_diff_slices(Algorithm::Myers, old, new).iter().map(|step| step.as_tag_tuple()).collect();
    let kept = || steps.iter().filter(|(tag, ..)| *tag == DiffTag::Equal).map(|(_, range, _)| range.len());
    let edit_count = steps.len() - kept().count();
    if edit_count > MAX_EDITS || kept().sum::<usize>() * 2 <= longest {
        return None;
    }
    let piece = |text: &[char], tag: &DiffTag| (String::from_iter(text), *tag != DiffTag::Equal);
    let (old, new) =
        steps.iter().map(|(tag, from, to)| (piece(&old[from.clone()], tag), piece(&new[to.clone()], tag))).unzip();
    Some([old, new])
}

fn abridged(text: &[char]) -> String {
    if text.len() > 3 * CONTEXT {
        format!("{} … {}", String::from_iter(&text[..CONTEXT]), String::from_iter(&text[text.len() - CONTEXT..]))
    } else {
        String::from_iter(text)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_changed_is_marked() {
        let marked = |source, target| {
            let piece = |(text, is_changed): Piece| if is_changed { format!("[{text}]") } else { text };
            highlighted(Some(source), Some(target))
                .map(|pieces| pieces.unwrap().into_iter().map(piece).collect::<String>())
        };
        assert_eq!(marked("43.078", "43.08"), ["43.0[78]", "43.0[8]"]);
        assert_eq!(marked("ann@example.com", "anne@example.nl"), ["ann@example.[com]", "ann[e]@example.[nl]"]);
        assert_eq!(marked("shipped", "pending"), ["[shipped]", "[pending]"]);
        assert_eq!(marked("é", "é "), ["é", "é[ ]"]);
    }
}
