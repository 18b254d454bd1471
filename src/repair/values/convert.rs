//! Spelling a value of the source as the target would send it.
//!
//! Several spellings are tried. One is used only if the comparison would find it equal to the source's value, so a
//! repair can never write a value that would still differ.

use jiff::tz::TimeZone;

use super::literal::is_digits;
use super::{Column, nested};
use crate::dialect::{Affinity, Notation};
use crate::plan::ColumnPlan;
use crate::repair::change::Cell;
use crate::value::{BYTES_MARK, Domain, Family, Reading, Shape, number, time};

/// A cell of the source, or the value of a rule.
pub struct SourceValue<'a> {
    /// How the value is compared with the target's column.
    pub pair: &'a ColumnPlan,
    pub text: &'a str,
    /// The source is the same kind of engine as the target.
    pub is_same_engine: bool,
    /// The first letter of its storage class, in an engine that has those.
    pub storage_class: Option<u8>,
}

impl SourceValue<'_> {
    pub fn canonical(&self) -> String {
        self.reading().canonical(self.text).into_owned()
    }

    fn reading(&self) -> &Reading {
        &self.pair.sides.source.reading
    }

    /// The value as its own side shows it, without any padding.
    fn written(&self) -> String {
        let shown = self.reading().display(self.text);
        if self.reading().is_padded() { shown.trim_end_matches(' ').to_string() } else { shown.into_owned() }
    }

    fn is_number(&self) -> bool {
        match self.storage_class {
            Some(class) => matches!(class, b'i' | b'r'),
            None => self.pair.sides.source.family().domain() == Domain::Number,
        }
    }
}

impl Column {
    /// The cell that makes the column equal to `value`, or `None` if the column cannot hold one.
    pub fn converted(&self, value: &SourceValue) -> Option<Cell> {
        let (wanted, reading) = (value.canonical(), &value.pair.sides.target.reading);
        let is_right =
            |cell: &Cell| cell.text().is_some_and(|text| reading.canonical(text) == wanted && self.holds(text));
        self.spellings(value, &wanted).into_iter().flatten().flat_map(|text| self.as_stored(text, value)).find(is_right)
    }

    /// The spellings to try, with the one that keeps most of the source's own first.
    fn spellings(&self, value: &SourceValue, wanted: &str) -> Vec<Option<String>> {
        let (source, canonical) = (&value.pair.sides.source, Some(wanted.to_string()));
        let is_same_type = value.is_same_engine && (source.class == self.class || self.forms.affinity.is_some());
        let bytes = || if source.reading.domain == Domain::Binary { wanted.strip_prefix("\\x") } else { None };
        let mut spellings = vec![is_same_type.then(|| value.text.to_string())];
        match self.family {
            _ if self.forms.holds_bytes && source.reading.family == Family::Binary => {
                spellings.push(bytes().map(|hex| format!("{BYTES_MARK}{hex}")))
            }
            Family::Text | Family::PaddedText if self.shape == Shape::Set => {
                spellings.extend([nested::as_set(wanted, &self.members), Some(value.written())])
            }
            Family::Text | Family::PaddedText => {
                let decoded = || String::from_utf8(hex::decode(bytes()?).ok()?).ok();
                spellings.extend([decoded(), Some(value.written())])
            }
            Family::Binary if self.forms.holds_bytes => spellings.push(bytes().map(|hex| format!("{BYTES_MARK}{hex}"))),
            Family::Json if self.forms.notation == Some(Notation::Json) => {
                spellings.push(nested::with_escaped_bytes(wanted, &self.shape))
            }
            Family::Json if self.forms.notation.is_some() => {
                spellings.extend([canonical.clone(), Some(value.written())])
            }
            Family::Json | Family::Xml => spellings.push(Some(value.written())),
            Family::Decimal => spellings.push(Some(value.written()).filter(|text| is_digits(text))),
            Family::Float32 | Family::Float64 if wanted == "0" && value.text.starts_with('-') => {
                spellings.push(Some("-0".into()))
            }
            Family::Bits => {
                spellings.push(if source.reading.domain == Domain::Number { self.as_bits(wanted) } else { None })
            }
            Family::Date => spellings.push(time::canonical_date(wanted).map(String::from)),
            Family::Instant => spellings.extend(instants(value, wanted)),
            // An interval's canonical text ends in its time.
            Family::Time => spellings.push(wanted.rsplit(' ').next().map(String::from)),
            Family::Uuid => {
                spellings.push(bytes().and_then(|hex| Reading::of(Family::Uuid).value(hex).map(String::from)))
            }
            _ => {}
        }
        spellings.push(canonical);
        spellings
    }

    fn as_bits(&self, number: &str) -> Option<String> {
        let width = self.capacity.as_ref().and_then(|capacity| capacity.stated[0]).unwrap_or(0) as usize;
        number.parse::<u128>().ok().map(|number| format!("{number:0width$b}"))
    }

    /// What the column would make of a text. Where it can hold the value either as a number or as text, both are given.
    fn as_stored(&self, text: String, value: &SourceValue) -> Vec<Cell> {
        let Some(affinity) = self.forms.affinity.filter(|affinity| *affinity != Affinity::Text) else {
            return vec![Cell::Sent(text)];
        };
        let float = text.trim().parse::<f64>().ok().filter(|float| !float.is_nan());
        // A column with an affinity turns digits into a number, even if they are written as text.
        let is_converted = affinity != Affinity::None && float.is_some() && text.contains(|c: char| c.is_ascii_digit());
        let float = match float {
            Some(float) if is_converted || value.is_number() => float,
            _ => return vec![Cell::Sent(text)],
        };
        let stays_real =
            affinity == Affinity::Real || (affinity == Affinity::None && value.storage_class == Some(b'r'));
        let number = match number::canonical(text.trim()).and_then(|digits| digits.parse::<i64>().ok()) {
            Some(integer) if !stays_real => Cell::Integer(integer.to_string()),
            _ => Cell::Real(number::shortest(float)),
        };
        if is_converted { vec![number] } else { vec![number, Cell::Sent(text)] }
    }
}

/// An instant in UTC, with its offset. Under `--assume-timezone` the canonical text is a local time, which may be
/// ambiguous, so the source's own offset is tried first.
fn instants(value: &SourceValue, wanted: &str) -> [Option<String>; 2] {
    let zone = value.reading().zone.as_ref().and_then(|name| TimeZone::get(name).ok()).unwrap_or(TimeZone::UTC);
    let has_offset = time::has_offset(value.text) == Some(true);
    let by_offset = if has_offset { time::canonical_timestamp(value.text, &TimeZone::UTC) } else { None };
    let by_zone = time::civil(wanted).and_then(|local| zone.to_timestamp(local).ok());
    let by_zone = by_zone.map(|instant| time::print_timestamp(TimeZone::UTC.to_datetime(instant)));
    [by_offset.map(String::from), by_zone].map(|utc| utc.map(|utc| utc + "+00:00"))
}
