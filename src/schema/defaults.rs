//! Columns' defaults, in terms that every engine shares.

use std::sync::LazyLock;

use regex::Regex;

use super::Column;
use crate::value::number;

#[derive(Clone, Debug, PartialEq)]
pub enum Filling {
    Nothing,
    Unknown,
    Clock,
    Counter,
    Constant(String),
    Expression(String),
}

impl Filling {
    pub fn of(column: &Column) -> Self {
        static CAST: LazyLock<Regex> = LazyLock::new(|| {
            Regex::new(r#"(?si-u)^(?:\((?u:(.*))\)|cast\((?u:(.*)) as [a-z0-9_ (),]+\)|(?u:(.*))::[a-z0-9_ ".\[\]]+(?:\([0-9, ]+\))?)$"#).expect("valid pattern")
        });
        static CLOCK: LazyLock<Regex> = LazyLock::new(|| {
            Regex::new(r"(?i-u)\b(now\(\)|now\([0-9]\)|current_(timestamp|date|time)\b|localtime|(utc|clock|statement|transaction|unix)_timestamp|sysdate|getdate|curdate)|[(,] ?'now'").expect("valid pattern")
        });
        let Some(mut text) = column.default.as_deref().map(str::trim) else { return Filling::Nothing };
        while let Some(inner) = CAST.captures(text).and_then(|found| found.iter().skip(1).flatten().next()) {
            text = inner.as_str();
        }
        let quoted = text
            .strip_prefix('\'')
            .and_then(|rest| rest.strip_suffix('\''))
            .filter(|inner| !inner.replace("''", "").contains('\''));
        match quoted {
            None if text.eq_ignore_ascii_case("null") => Filling::Nothing,
            None if text == "?" => Filling::Unknown,
            None if text.starts_with("nextval(") => Filling::Counter,
            None if CLOCK.is_match(text) => Filling::Clock,
            None if text.contains('(') => Filling::Expression(text.to_lowercase()),
            // MySQL leaves the quotes off.
            _ => {
                let constant = quoted.map_or(text.to_string(), |inner| inner.replace("''", "'"));
                let flag =
                    number::from_boolean_word(&constant).filter(|_| column.class.to_lowercase().starts_with("bool"));
                Filling::Constant(
                    flag.map(str::to_string).or(number::canonical(&constant).map(String::from)).unwrap_or(constant),
                )
            }
        }
    }

    pub fn words(self, shows_values: bool) -> String {
        match self {
            Filling::Nothing | Filling::Unknown => "nothing".to_string(),
            Filling::Clock => "the time".to_string(),
            Filling::Counter => "a counter".to_string(),
            Filling::Constant(text) if shows_values => format!("'{text}'"),
            Filling::Expression(text) if shows_values => text,
            _ => "?".to_string(),
        }
    }
}
