//! A cell as a literal that means the same under any setting of the client.

use std::borrow::Cow;

use super::{Column, nested};
use crate::dialect::{Dialect, Notation, apply, fill};
use crate::repair::change::Cell;
use crate::util::phrase::is_unprintable;
use crate::value::json::Node;
use crate::value::{BYTES_MARK, Family, Shape, time};

/// The largest power of two that is an integer in every engine.
const MAX_SHIFT: i32 = 62;

impl Column {
    pub fn literal(&self, cell: &Cell) -> String {
        match cell {
            Cell::Unused | Cell::Null => {
                let created = self.dialect.type_to_create(self.family).unwrap_or(&self.type_name);
                fill(&self.forms.null, &[("type", &self.type_name), ("created", created)])
            }
            Cell::Integer(digits) => digits.clone(),
            Cell::Real(text) => exact_real(text.parse().unwrap_or(f64::NAN)),
            Cell::Stored(text) => self.typed(text),
            Cell::Sent(text) if let Some(sql) = self.constructed(text) => self.cast(&sql),
            Cell::Sent(text) => match self.hex_of(text) {
                Some(hex) => apply(self.forms.bytes.as_ref().unwrap_or(&self.dialect.writing.bytes), hex),
                None => self.typed(&self.spelled(text)),
            },
        }
    }

    /// Versions of DuckDB disagree on how JSON is cast to bytes, so a value with bytes inside is built from its parts.
    fn constructed(&self, json: &str) -> Option<String> {
        if self.forms.notation != Some(Notation::Json) || !self.shape.any(&|shape| *shape == Shape::EscapedBytes) {
            return None;
        }
        nested::constructed(&Node::parse(json)?, &self.shape, &|text| exact_text(self.dialect, text))
    }

    /// The hex of a cell that holds bytes.
    pub(super) fn hex_of<'a>(&self, text: &'a str) -> Option<&'a str> {
        let mark = match self.family {
            _ if self.forms.holds_bytes => BYTES_MARK,
            Family::Binary | Family::Geometry => "\\x",
            _ => return None,
        };
        text.strip_prefix(mark).filter(|hex| hex.len() % 2 == 0 && hex.bytes().all(|byte| byte.is_ascii_hexdigit()))
    }

    /// Respells the text that the target sends as the text that its literal takes.
    fn spelled<'a>(&self, text: &'a str) -> Cow<'a, str> {
        if self.forms.affinity.is_some() {
            return text.into();
        }
        let respelled = match (self.family, self.forms.notation) {
            (_, Some(Notation::Postgres)) => self.in_postgres_notation(text),
            (_, Some(Notation::Point)) => nested::as_point(&self.own_canonical(text)),
            (Family::Float32, _) => text.parse::<f32>().ok().map(|float| float_text(format!("{float:?}"))),
            (Family::Float64, _) => text.parse::<f64>().ok().map(|float| float_text(format!("{float:?}"))),
            (Family::Decimal, _) => return self.own_reading.display(text),
            (Family::Date | Family::Timestamp | Family::Instant, _) => Some(self.with_era(&self.own_canonical(text))),
            (Family::Boolean | Family::Uuid | Family::PaddedText, _) => return self.own_canonical(text),
            _ => None,
        };
        respelled.map_or(text.into(), Cow::Owned)
    }

    pub(super) fn in_postgres_notation(&self, json: &str) -> Option<String> {
        nested::in_postgres_notation(json, &self.shape, !self.rule.has_members)
    }

    fn with_era(&self, moment: &str) -> String {
        let (Some(era), Some(plain)) = (&self.forms.era, moment.strip_suffix(" BC")) else { return moment.into() };
        let (date, clock) = plain.split_at(plain.find(' ').unwrap_or(plain.len()));
        [date, era, clock].concat()
    }

    fn typed(&self, text: &str) -> String {
        let of_family = self.dialect.families.get(&self.family).and_then(|family| family.literal.as_deref());
        let snippet = self.forms.literal.as_deref().or(of_family).unwrap_or(match self.family {
            Family::Boolean => "{flag}",
            Family::Integer | Family::Decimal => "{bare}",
            Family::Instant => "{zoned}",
            _ => "{v}",
        });
        let names = ["v", "type", "bare", "double", "flag", "zoned", "places"].into_iter();
        let values: Vec<(&str, String)> =
            names.filter(|name| snippet.contains(name)).map(|name| (name, self.placeholder(name, text))).collect();
        fill(snippet, &values.iter().map(|(name, value)| (*name, value.as_str())).collect::<Vec<_>>())
    }

    fn placeholder(&self, name: &str, text: &str) -> String {
        let quoted = || exact_text(self.dialect, text);
        let cast = || format!("cast({} as {})", quoted(), self.type_name);
        match name {
            "type" => self.type_name.clone(),
            "bare" if is_digits(text) => text.to_string(),
            "bare" => cast(),
            "double" => {
                let float =
                    if self.family == Family::Float32 { text.parse::<f32>().map(f64::from) } else { text.parse() };
                float.ok().filter(|float| float.is_finite()).map_or_else(cast, |float| format!("{float:e}"))
            }
            "flag" => self.dialect.flag(text == "1").to_string(),
            "zoned" if time::civil(text).is_some() => exact_text(self.dialect, &format!("{text}+00:00")),
            "places" => text.split_once('.').map_or(0, |(_, fraction)| fraction.len()).to_string(),
            _ => quoted(),
        }
    }
}

/// Whether `text` is a decimal number without an exponent, and so a safe literal.
pub fn is_digits(text: &str) -> bool {
    let unsigned = text.strip_prefix('-').unwrap_or(text);
    let (whole, fraction) = unsigned.split_once('.').unwrap_or((unsigned, "0"));
    [whole, fraction].iter().all(|part| !part.is_empty() && part.bytes().all(|byte| byte.is_ascii_digit()))
}

fn float_text(printed: String) -> String {
    printed.replace("inf", "Infinity")
}

/// Text as a literal. A character that a terminal, an editor or the engine's client might act on is written by its
/// number, so that the script can be shown safely and each row stays on its line.
fn exact_text(dialect: &Dialect, text: &str) -> String {
    let Ok(snippets) = dialect.repair() else { return dialect.literal(text) };
    let is_special = |character: char| is_unprintable(character) || snippets.escaped_characters.contains(character);
    if !text.contains(is_special) {
        return dialect.literal(text);
    }
    let mut pieces = Vec::new();
    for piece in text.split_inclusive(is_special) {
        let plain = piece.trim_end_matches(is_special);
        if !plain.is_empty() {
            pieces.push(dialect.literal(plain));
        }
        if let Some(special) = piece[plain.len()..].chars().next() {
            let (number, hex) = (u32::from(special).to_string(), hex::encode(&piece[plain.len()..]));
            pieces.push(fill(&snippets.character, &[("n", &number), ("hex", &hex)]));
        }
    }
    joined_texts(dialect, &pieces)
}

/// Joins texts in SQL. The halves are joined first, since engines limit the depth of an expression.
pub fn joined_texts(dialect: &Dialect, texts: &[String]) -> String {
    if texts.len() < 2 {
        return texts.first().cloned().unwrap_or_else(|| dialect.literal(""));
    }
    let snippet = dialect.repair().ok().and_then(|snippets| snippets.concat.as_deref()).unwrap_or("{v} || {other}");
    let (first, second) = texts.split_at(texts.len() / 2);
    let [first, second] = [first, second].map(|half| joined_texts(dialect, half));
    format!("({})", fill(snippet, &[("v", &first), ("other", &second)]))
}

/// A float for SQLite, some versions of which misread the last bit of a long decimal. Such a float is written as a
/// whole number times a power of two, which every version computes exactly.
fn exact_real(float: f64) -> String {
    if !float.is_finite() {
        return if float < 0.0 { "-9e999" } else { "9e999" }.to_string();
    }
    let printed = format!("{float:?}");
    let is_short = printed.len() <= 15 && printed.split_once('.').is_some_and(|(_, places)| places.len() <= 3);
    if is_short && is_digits(&printed) {
        return printed;
    }
    let (biased, fraction) = ((float.to_bits() >> 52 & 0x7ff) as i32, float.to_bits() & ((1 << 52) - 1));
    let (mantissa, exponent) = if biased == 0 { (fraction, -1074) } else { (fraction | 1 << 52, biased - 1075) };
    let (mantissa, exponent) = (mantissa >> mantissa.trailing_zeros(), exponent + mantissa.trailing_zeros() as i32);
    let (operator, mut left) = (if exponent < 0 { '/' } else { '*' }, exponent.abs());
    let mut sql = format!("({}{mantissa} * 1.0", if float < 0.0 { "-" } else { "" });
    while left > 0 {
        sql += &format!(" {operator} {}", 1_u64 << left.min(MAX_SHIFT));
        left -= MAX_SHIFT;
    }
    format!("{sql} /* {printed} */)")
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #[test]
        fn sqlite_computes_every_float_exactly(float in prop::num::f64::ANY.prop_filter("a number", |float| !float.is_nan())) {
            let connection = rusqlite::Connection::open_in_memory().unwrap();
            let computed: f64 = connection.query_row(&format!("select {}", exact_real(float)), [], |row| row.get(0)).unwrap();
            prop_assert_eq!(computed, float);
        }

        #[test]
        fn text_stays_text_and_on_one_line(text in r"['\\a\x00\r\n\x1b\u{202e}é😀;]{0,1500}") {
            let literal = exact_text(Dialect::named("sqlite").unwrap(), &text);
            let connection = rusqlite::Connection::open_in_memory().unwrap();
            let computed: String = connection.query_row(&format!("select {literal}"), [], |row| row.get(0)).unwrap();
            prop_assert_eq!(computed, text);
            prop_assert!(!literal.contains(is_unprintable));
        }
    }
}
