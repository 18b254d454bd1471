//! Turning the text that one side gives for a cell into canonical text.

use std::borrow::Cow;
use std::collections::BTreeSet;

use jiff::tz::TimeZone;
use serde::{Deserialize, Serialize};

use super::format::NumberFormat;
use super::shape::{Shape, Shapes};
use super::spelling::{DateOrder, DecimalMark, Spelling, from_twelve_hours};
use super::{Domain, Family, address, geometry, interval, nested, number, time, xml};

/// The prefix of hex-encoded bytes in a column that may also hold text, so that bytes never equal text.
pub const BYTES_MARK: &str = "\0\\x";

/// How one side of a pair of columns is read. It is serialized into SQL for the engines that call this code as a SQL
/// function.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Reading {
    pub domain: Domain,
    pub family: Family,
    /// For text, the other side's family, if that changes how the text is read.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub against: Option<Family>,
    /// For a cell of a file, how the file spells numbers and dates.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub spelling: Option<Spelling>,
    /// For a cell of a file, how the other side shows its numbers.
    #[serde(skip_serializing_if = "NumberFormat::is_plain")]
    pub format: NumberFormat,
    /// Whether text such as `12E3` is taken for a code, because nothing says that the cell is a number.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub may_be_code: bool,
    /// Cells that a file states to be text, though they would read as values.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub texts: BTreeSet<String>,
    /// The other families that a file stores in the column.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub also: Vec<Family>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub strings: Option<Strings>,
    #[serde(skip_serializing_if = "Shapes::is_empty")]
    pub shapes: Shapes,
    /// The time zone to assume for the side whose timestamps have none, if it is not UTC.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub zone: Option<String>,
}

/// Which of a file's cells are JSON strings, though they are loaded without their quotes.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Strings {
    /// Every cell that is not an object or an array.
    EveryScalar,
    /// The listed texts, and every cell that does not parse as JSON.
    Among(BTreeSet<String>),
}

impl Reading {
    pub fn of(family: Family) -> Self {
        Self { domain: family.domain(), family, ..Self::default() }
    }

    /// The canonical text of a cell. Text that does not read as a value is its own canonical text.
    pub fn canonical<'a>(&self, text: &'a str) -> Cow<'a, str> {
        let text = if self.is_padded() { text.trim_end_matches(' ') } else { text };
        self.value(text).or_else(|| self.value_of_another_family(text)).unwrap_or(Cow::Borrowed(text))
    }

    /// The canonical text, if `text` reads as a value of the domain.
    pub fn value<'a>(&self, text: &'a str) -> Option<Cow<'a, str>> {
        self.value_in(self.domain, text)
    }

    fn value_of_another_family<'a>(&self, text: &'a str) -> Option<Cow<'a, str>> {
        self.also.iter().find_map(|family| match family {
            Family::Boolean if text.len() == 1 || self.texts.contains(text) => None,
            Family::Boolean => number::from_boolean_word(text).map(Cow::Borrowed),
            _ => self.value_in(family.domain(), text),
        })
    }

    fn value_in<'a>(&self, domain: Domain, text: &'a str) -> Option<Cow<'a, str>> {
        if self.texts.contains(text) {
            return None;
        }
        match domain {
            Domain::Text => Some(text.into()),
            Domain::Number => self.number(text),
            Domain::Date => time::canonical_date(text),
            Domain::Timestamp => self.timestamp(text),
            Domain::Time => self.time(text).map(Cow::Owned),
            Domain::Interval => interval::canonical(text, self.shapes.has(&Shape::Duration)).map(Cow::Owned),
            Domain::Uuid => uuid_digits(text).map(|digits| hyphenated(&digits).into()),
            Domain::Binary => Some(self.binary(text).into()),
            Domain::Json => nested::canonical_document(self, text).map(Cow::Owned),
            Domain::Xml => xml::canonical(text).map(Cow::Owned),
            Domain::Geometry => geometry::canonical(text.trim_start_matches('\0')).map(Cow::Owned),
            Domain::Range => nested::canonical_range(self, text).map(Cow::Owned),
            Domain::Address => address::canonical(text).map(Cow::Owned),
        }
    }

    /// The cell as a report shows it: as the engine or file has it, apart from artefacts of how it was fetched.
    pub fn display<'a>(&self, text: &'a str) -> Cow<'a, str> {
        match self.family {
            Family::Float32 | Family::Float64 => Self::of(self.family).canonical(text),
            Family::Decimal if text.trim_start_matches('-').starts_with('.') => text.replacen('.', "0.", 1).into(),
            Family::Geometry if self.domain == Domain::Geometry && !text.starts_with('(') => self.canonical(text),
            Family::Uuid
                if text.starts_with(BYTES_MARK) && self.domain == Domain::Uuid && uuid_digits(text).is_some() =>
            {
                self.canonical(text)
            }
            Family::Binary => text.trim_start_matches('\0').into(),
            _ if text.starts_with(BYTES_MARK) => text[1..].into(),
            _ => text.into(),
        }
    }

    /// Whether the same text is the same value under both readings, so that equal texts need not be read.
    pub fn agrees_with(&self, other: &Reading) -> bool {
        let is_literal = |reading: &Reading| reading.is_faithful_unread() && !reading.is_padded();
        self == other || (is_literal(self) && is_literal(other))
    }

    /// Whether trailing spaces are padding. A file that is compared with CHAR(n) may have been exported with them.
    pub fn is_padded(&self) -> bool {
        self.family == Family::PaddedText || (self.spelling.is_some() && self.against == Some(Family::PaddedText))
    }

    /// Whether the unread text can stand in for the canonical one in SQL: it may then fail to match an
    /// equal value, but cannot match a different one.
    pub fn is_faithful_unread(&self) -> bool {
        let is_reinterpreted =
            matches!((self.family, self.domain), (Family::Bits, Domain::Number) | (Family::Float32, _));
        let is_respelled = self.spelling.is_some() && self.domain != Domain::Text;
        let has_own_notation = |shape: &Shape| matches!(shape, Shape::Set | Shape::EscapedBytes);
        let is_rewritten = self.shapes.own.as_ref().is_some_and(|shape| shape.any(&has_own_notation));
        !is_reinterpreted && !is_respelled && !is_rewritten && self.zone.is_none()
    }

    /// The two values that `text` could have, if it is ambiguous because the file's decimal mark or date order is
    /// unknown.
    pub fn possible_values(&self, text: &str) -> Option<[String; 2]> {
        let spelling = self.spelling?;
        let candidates = match self.domain {
            Domain::Number if spelling.decimal_mark.is_none() => {
                [DecimalMark::Point, DecimalMark::Comma].map(|mark| Spelling { decimal_mark: Some(mark), ..spelling })
            }
            Domain::Timestamp if spelling.date_order.is_none() => {
                [DateOrder::Dmy, DateOrder::Mdy].map(|order| Spelling { date_order: Some(order), ..spelling })
            }
            _ => return None,
        };
        if self.value(text).is_some() {
            return None;
        }
        let [first, second] = candidates
            .map(|candidate| Some(Self { spelling: Some(candidate), ..self.clone() }.value(text)?.into_owned()));
        Some([first?, second?])
    }

    fn number<'a>(&self, text: &'a str) -> Option<Cow<'a, str>> {
        match self.family {
            // An engine may send a 32-bit float widened, which is the only way that MySQL prints all of it.
            Family::Float32 => return text.parse::<f32>().ok().map(|float| number::shortest(float).into()),
            Family::Float64 if text.len() > 15 || text.contains('e') => {
                return number::canonical(text)
                    .and(text.parse::<f64>().ok())
                    .map(|float| number::shortest(float).into());
            }
            Family::Bits => return number::from_bits(text).map(Cow::Owned),
            _ => {}
        }
        let family = self.against.unwrap_or(self.family);
        if family == Family::Boolean
            && let Some(flag) = number::from_boolean_word(text)
        {
            return Some(flag.into());
        }
        let exact = match self.spelling {
            _ if self.may_be_code && number::is_code_with_e(text) => return None,
            Some(spelling) if self.format.is_plain() => spelling.number(text)?,
            Some(spelling) => self.format.number(text, |digits| Some(spelling.number(digits)?.into()))?.into(),
            None => number::canonical(text)?,
        };
        let shorter = match (self.against, number::significant_digits(&exact)) {
            (Some(Family::Float64), 16..) => number::shortest_if_printed::<f64>(&exact),
            (Some(Family::Float32), 7..) => number::shortest_if_printed::<f32>(&exact),
            _ => None,
        };
        Some(shorter.map_or(exact, Cow::Owned))
    }

    fn timestamp<'a>(&self, text: &'a str) -> Option<Cow<'a, str>> {
        let zone = self.zone.as_ref().and_then(|name| TimeZone::get(name).ok()).unwrap_or(TimeZone::UTC);
        // Some engines send an instant in UTC without saying so, and that is no local time.
        if self.zone.is_some() && self.family == Family::Instant && time::has_offset(text) == Some(false) {
            let utc = time::canonical_timestamp(text, &TimeZone::UTC)?;
            let local = time::canonical_timestamp(&format!("{utc}Z"), &zone).map(Cow::into_owned);
            return Some(local.map_or(utc, Cow::Owned));
        }
        time::canonical_timestamp(text, &zone).or_else(|| {
            let spelling = self.spelling?;
            let is_compact = self.also.is_empty() && text.len() == 8 && text.bytes().all(|byte| byte.is_ascii_digit());
            let iso =
                if is_compact { text.parse::<jiff::civil::Date>().ok()?.to_string() } else { spelling.date(text)? };
            time::canonical_timestamp(&iso, &zone).map(|moment| moment.into_owned().into())
        })
    }

    fn time(&self, text: &str) -> Option<String> {
        if self.format.minutes_first && text.matches(':').count() == 1 {
            return interval::clock_nanos(&format!("0:{text}")).map(interval::print_clock);
        }
        time::canonical_time(text).or_else(|| self.spelling.and(time::canonical_time(&from_twelve_hours(text)?)))
    }

    /// Writes bytes as `\x` and lower-case hex. Text that is not already in hex stands for its UTF-8 bytes.
    fn binary(&self, text: &str) -> String {
        let digits = text
            .strip_prefix(BYTES_MARK)
            .or(text.strip_prefix("\\x"))
            .filter(|digits| digits.len() % 2 == 0 && is_hex(digits));
        let digits = digits.map(str::to_ascii_lowercase);
        let digits = if self.family == Family::Uuid { uuid_digits(text) } else { digits };
        format!("\\x{}", digits.unwrap_or_else(|| hex::encode(text)))
    }
}

fn is_hex(text: &str) -> bool {
    text.bytes().all(|byte| byte.is_ascii_hexdigit())
}

/// The 32 hex digits of a UUID, from its text or from the 16 bytes that SQLite stores.
fn uuid_digits(text: &str) -> Option<String> {
    let text = text.strip_prefix(BYTES_MARK).unwrap_or(text);
    let bare = text.strip_prefix('{').and_then(|rest| rest.strip_suffix('}')).unwrap_or(text).to_ascii_lowercase();
    let digits = bare.replace('-', "");
    (digits.len() == 32 && is_hex(&digits) && (bare == digits || bare == hyphenated(&digits))).then_some(digits)
}

fn hyphenated(digits: &str) -> String {
    [&digits[..8], &digits[8..12], &digits[12..16], &digits[16..20], &digits[20..]].join("-")
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    const FAMILIES: [Family; 15] = [
        Family::Geometry,
        Family::Range,
        Family::Address,
        Family::Text,
        Family::Boolean,
        Family::Decimal,
        Family::Float32,
        Family::Float64,
        Family::Timestamp,
        Family::Time,
        Family::Interval,
        Family::Uuid,
        Family::Binary,
        Family::Json,
        Family::Xml,
    ];

    #[test]
    fn an_instant_without_an_offset_is_in_utc() {
        let in_tokyo = |family| Reading { zone: Some("Asia/Tokyo".into()), ..Reading::of(family) };
        assert_eq!(in_tokyo(Family::Instant).canonical("2031-01-01 00:00:00"), "2031-01-01 09:00:00");
        assert_eq!(in_tokyo(Family::Timestamp).canonical("2031-01-01 00:00:00"), "2031-01-01 00:00:00");
    }

    proptest! {
        /// SQL relies on this when it compares unread text with canonical text.
        #[test]
        fn canonical_text_reads_as_itself(text in r#"[-+0-9:. eTZ]{0,12}|20[0-9]{2}-[01][0-9]-[0-3][0-9][ T][-+0-9:.,Zé]{0,16}|[\[\]{}"<>/a1,:&; \\x]{0,12}|[\[({][0-9,". ()]{0,9}[\])}]|[0-9af:./]{2,14}|\PC{0,12}"#) {
            for family in FAMILIES {
                let reading = Reading { domain: family.domain(), against: Some(family), ..Reading::default() };
                let once = reading.canonical(&text);
                prop_assert_eq!(reading.canonical(&once), once.clone(), "{:?}", family);
            }
        }

        #[test]
        fn a_float_survives_any_faithful_print(float: f64) {
            let reading = Reading::of(Family::Float64);
            let (short, long) = (format!("{float:e}"), format!("{float:.17e}"));
            prop_assert_eq!(reading.canonical(&short), reading.canonical(&long));
        }
    }
}
