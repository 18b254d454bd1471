//! Whether a column holds a value without cutting or rounding it, as far as its type tells.

use bigdecimal::BigDecimal;
use bigdecimal::num_bigint::BigInt;
use sqlparser::tokenizer::Token;

use super::Column;
use crate::dialect::{Dialect, Notation};
use crate::value::time::{NANOS_PER_DAY, NANOS_PER_SECOND};
use crate::value::{BYTES_MARK, Family, Shape, interval, number, time};

/// The places of a second that are assumed for a type which states none.
const USUAL_PLACES: u32 = 6;
/// The longest time that a column for times of day can hold, where it is not limited to one day.
const LONGEST_TIME: i128 = 839 * 3600 * NANOS_PER_SECOND - NANOS_PER_SECOND;

/// The texts that a type such as `enum('a','b')` lists.
pub fn members(dialect: &Dialect, class: &str) -> Vec<String> {
    let text = |token| if let Token::SingleQuotedString(text) = token { Some(text) } else { None };
    dialect.tokens(class).into_iter().flatten().filter_map(text).collect()
}

fn places(canonical: &str) -> u32 {
    let fraction = canonical.split_once('.').map_or("", |(_, fraction)| fraction);
    fraction.bytes().take_while(u8::is_ascii_digit).count() as u32
}

impl Column {
    /// `text` is the value as the target would send it.
    pub fn holds(&self, text: &str) -> bool {
        if self.forms.affinity.is_some() {
            return true;
        }
        if let Some(hex) = self.hex_of(text) {
            return self.holds_length(hex.len() / 2, hex.len() / 2);
        }
        if self.family.is_text() {
            return self.holds_text(text);
        }
        let Some(value) = self.own_reading.value(text) else { return false };
        match self.family {
            Family::Boolean | Family::Integer => self.holds_integer(&value),
            Family::Decimal | Family::Float32 | Family::Float64 => self.holds_fraction(&value),
            Family::Date => !value.contains(':') && self.holds_moment(&value),
            Family::Timestamp | Family::Instant => self.holds_moment(&value) && self.holds_places(&value),
            Family::Time => self.holds_time(&value) && self.holds_places(&value),
            Family::Binary => false,
            Family::Json if self.forms.notation == Some(Notation::Postgres) => {
                self.in_postgres_notation(text).is_some()
            }
            _ => true,
        }
    }

    /// The number of whole digits, bits, characters or places of a second that the type has room for.
    pub(super) fn size(&self) -> Option<u32> {
        self.capacity.as_ref()?.size
    }

    fn stated(&self) -> [Option<u32>; 2] {
        self.capacity.as_ref().map_or([None; 2], |capacity| capacity.stated)
    }

    fn is_unsigned(&self) -> bool {
        self.capacity.as_ref().is_some_and(|capacity| capacity.is_unsigned)
    }

    fn holds_length(&self, characters: usize, bytes: usize) -> bool {
        let length = if self.forms.counts_bytes { bytes } else { characters };
        let fits =
            |size: u32| if self.forms.has_fixed_length { length == size as usize } else { length <= size as usize };
        self.forms.max_bytes.is_none_or(|max_bytes| bytes <= max_bytes)
            && (!self.forms.has_length || self.size().is_none_or(fits))
    }

    fn holds_text(&self, text: &str) -> bool {
        if self.forms.lists_members {
            let names: Vec<&str> =
                if self.shape == Shape::Set { text.split_terminator(',').collect() } else { vec![text] };
            // A set is sent with its members in the type's order, so any other order would not read back the same.
            let places: Option<Vec<usize>> =
                names.iter().map(|name| self.members.iter().position(|own| own == name)).collect();
            return places.is_some_and(|places| places.is_sorted_by(|a, b| a < b));
        }
        let is_lost = text.starts_with(BYTES_MARK)
            || (text.contains('\0') && !self.forms.holds_nul)
            || (text.is_empty() && self.dialect.capabilities.empty_text_is_null);
        !is_lost && self.holds_length(text.chars().count(), text.len())
    }

    fn holds_integer(&self, canonical: &str) -> bool {
        let Some(value) = number::decimal(canonical).filter(BigDecimal::is_integer) else { return false };
        let power = |bits: u32| BigDecimal::from(BigInt::from(1) << bits);
        let (least, past) = match (&self.forms.range, self.size()) {
            (Some([least, greatest]), _) => {
                (number::decimal(least).unwrap_or_default(), number::decimal(greatest).unwrap_or_default() + 1)
            }
            _ if self.family == Family::Boolean => (0.into(), 2.into()),
            _ if self.forms.counts_bits => (0.into(), power(self.stated()[0].unwrap_or(1))),
            (_, Some(bits)) if self.is_unsigned() => (0.into(), power(bits)),
            (_, Some(bits)) => (-power(bits - 1), power(bits - 1)),
            (_, None) => return self.holds_fraction(canonical),
        };
        least <= value && value < past
    }

    fn holds_fraction(&self, canonical: &str) -> bool {
        let is_float = matches!(self.family, Family::Float32 | Family::Float64);
        if !number::is_plain(canonical) {
            let is_special = matches!(canonical, "NaN" | "Infinity" | "-Infinity");
            return is_special
                && if is_float { self.dialect.writing.has_special_floats } else { self.forms.holds_special };
        }
        let room = match self.stated() {
            [Some(digits), Some(scale)] => Some([digits.saturating_sub(scale), scale]),
            [Some(digits), None] if !is_float => Some([digits, 0]),
            _ => self.forms.size,
        };
        let whole = canonical.split('.').next().unwrap_or_default().trim_start_matches(['-', '0']).len() as u32;
        let keeps_sign = !(self.is_unsigned() && canonical.starts_with('-'));
        keeps_sign && room.is_none_or(|[digits, scale]| whole <= digits && places(canonical) <= scale)
    }

    fn holds_moment(&self, canonical: &str) -> bool {
        let Some(moment) = time::civil(canonical) else {
            let is_far = canonical.ends_with("infinity") || canonical.ends_with("BC") || canonical.find('-') > Some(4);
            return if is_far { self.forms.holds_special } else { self.forms.holds_invalid_dates };
        };
        let [first, last] = self.dialect.writing.years;
        let is_in_range = match &self.forms.range {
            Some([least, greatest]) => (least.as_str()..=greatest.as_str()).contains(&canonical),
            None => (first..=last).contains(&moment.year()),
        };
        is_in_range && !canonical.contains(":60")
    }

    fn holds_time(&self, canonical: &str) -> bool {
        let range = if self.forms.holds_durations { -LONGEST_TIME..=LONGEST_TIME } else { 0..=NANOS_PER_DAY };
        interval::clock_nanos(canonical).is_some_and(|nanos| range.contains(&nanos)) && !canonical.contains(":60")
    }

    fn holds_places(&self, canonical: &str) -> bool {
        places(canonical) <= self.size().unwrap_or(USUAL_PLACES)
    }
}
