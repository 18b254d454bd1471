//! The types that a JSON file or a workbook gives the cells of one column. What a file states is never guessed again.

use std::collections::{BTreeMap, BTreeSet};

use super::tally::Variety;
use super::{Family, number, time};

/// With more of them than this, a column that also has stored values is compared as text.
const MAX_LOOKALIKES: usize = 1000;

#[derive(Clone, Debug, Default)]
pub struct Stated {
    /// How many cells are stored as each family other than text.
    stored: BTreeMap<Family, u64>,
    texts: u64,
    /// Some text would read as a number, a boolean or a document.
    has_readable_text: bool,
    /// The texts that reading would change, such as `1.10`.
    lookalikes: BTreeSet<String>,
    /// How the texts that look like numbers or dates are laid out.
    layouts: Variety,
}

impl Stated {
    pub fn add_stored(&mut self, family: Family) {
        *self.stored.entry(family).or_default() += 1;
    }

    pub fn add_text(&mut self, text: &str) {
        self.texts += 1;
        let is_lookalike = is_lookalike(text);
        self.has_readable_text = self.has_readable_text || is_lookalike || number::is_plain(text);
        if is_lookalike && self.lookalikes.len() <= MAX_LOOKALIKES && !self.lookalikes.contains(text) {
            self.lookalikes.insert(text.to_string());
        }
        if !self.layouts.is_varied() && (is_lookalike || text.contains(|c: char| c.is_ascii_digit())) {
            self.layouts += layout(text).map_or(Variety::Many, |layout| Variety::of(&layout));
        }
    }

    pub fn is_empty(&self) -> bool {
        self.stored.is_empty() && self.texts == 0
    }

    pub fn has_readable_text(&self) -> bool {
        self.has_readable_text
    }

    /// The families that cells are stored as, the commonest first. Documents come before all others.
    pub fn families(&self) -> Vec<Family> {
        let mut families: Vec<Family> = self.stored.keys().copied().collect();
        families.sort_by_key(|family| (*family != Family::Json, std::cmp::Reverse(self.stored[family])));
        families
    }

    /// `None` if there are too many to list.
    pub fn lookalikes(&self) -> Option<&BTreeSet<String>> {
        Some(&self.lookalikes).filter(|texts| texts.len() <= MAX_LOOKALIKES)
    }

    /// Whether different texts are different values even when they are read, since all are laid out in one way.
    pub fn has_one_layout(&self) -> bool {
        !self.layouts.is_varied()
    }

    pub fn merge(&mut self, other: &Self) {
        other.stored.iter().for_each(|(family, cells)| *self.stored.entry(*family).or_default() += cells);
        self.texts += other.texts;
        self.has_readable_text |= other.has_readable_text;
        self.lookalikes.extend(other.lookalikes.iter().cloned());
        self.layouts += other.layouts;
    }
}

/// Dates are left out: JSON has no other way to write one, and none is a code.
fn is_lookalike(text: &str) -> bool {
    let is_flag = number::from_boolean_word(text).is_some() && !matches!(text, "true" | "false");
    let is_decorated = || {
        let is_moment = text.contains(':') || text.matches(['-', '/']).count() == 2 || is_dotted_date(text);
        text.contains(|c: char| c.is_ascii_digit()) && !text.contains(char::is_alphabetic) && !is_moment
    };
    is_flag
        || text.starts_with(['[', '{', '"'])
        || number::canonical(text).map_or_else(is_decorated, |read| read != text)
}

fn is_dotted_date(text: &str) -> bool {
    super::DateOrder::Dmy.read(text).is_some()
}

/// For a plain number, how many decimals it has. For an ISO date, all but its digits, and its offset.
fn layout(text: &str) -> Option<String> {
    if time::has_offset(text).is_some() {
        let (moment, offset) = text.split_at(text.rfind(['+', '-']).filter(|at| *at > 10).unwrap_or(text.len()));
        return Some(moment.replace(|c: char| c.is_ascii_digit(), "0") + offset);
    }
    let (number, decimals) = (number::canonical(text)?, text.find('.').map_or(0, |point| text.len() - point));
    (text.starts_with(&*number) && !text.contains(char::is_alphabetic)).then(|| decimals.to_string())
}
