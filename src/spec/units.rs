//! Amounts with units: durations, sizes and thresholds.

use std::fmt::{self, Display};
use std::time::Duration;

use jiff::SpanRelativeTo;

use bigdecimal::BigDecimal;

use crate::util::error::{Error, Result};
use crate::value::number;

/// Parses a duration such as `30s`, `1.5h` or `2m 30s`. A bare number means seconds.
pub fn duration(text: &str) -> Result<Duration> {
    let seconds = text.parse().ok().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    seconds
        .or_else(|| text.parse::<jiff::SignedDuration>().ok()?.try_into().ok())
        .or_else(|| {
            text.parse::<jiff::Span>().ok()?.to_duration(SpanRelativeTo::days_are_24_hours()).ok()?.try_into().ok()
        })
        .ok_or_else(|| Error::new(format!("`{text}` is not a duration")).hint("write it like 500ms, 30s, 5m, 2h or 7d"))
}

pub fn bytes(text: &str) -> Result<u64> {
    let (amount, unit) = text.split_at(text.find(char::is_alphabetic).unwrap_or(text.len()));
    let scale = match unit.to_ascii_lowercase().as_str() {
        "" | "b" => Some(1e0),
        "k" | "kb" => Some(1e3),
        "m" | "mb" => Some(1e6),
        "g" | "gb" => Some(1e9),
        "t" | "tb" => Some(1e12),
        "kib" => Some(1024.0),
        "mib" => Some(1024_f64.powi(2)),
        "gib" => Some(1024_f64.powi(3)),
        _ => None,
    };
    let size = amount.trim().parse::<f64>().ok().zip(scale).map(|(amount, scale)| amount * scale);
    size.filter(|size| (0.0..1e18).contains(size))
        .map(|size| size as u64)
        .ok_or_else(|| Error::new(format!("`{text}` is not a size")).hint("write it like 256MB or 4GB"))
}

#[derive(Clone, Debug, PartialEq)]
pub enum Threshold {
    Rows(u64),
    Percent(BigDecimal),
}

impl Threshold {
    pub fn parse(text: &str) -> Result<Self> {
        let parsed = match text.strip_suffix('%').filter(|percent| !percent.starts_with('-')) {
            Some(percent) => {
                number::canonical(percent).and_then(|percent| number::decimal(&percent)).map(Threshold::Percent)
            }
            None => text.parse().ok().map(Threshold::Rows),
        };
        parsed.ok_or_else(|| {
            Error::new(format!("`{text}` is not a threshold"))
                .hint("write a number of rows (100) or a percentage (0.5%)")
        })
    }

    pub fn allows(&self, differing: u64, total: u64) -> bool {
        match self {
            Threshold::Rows(rows) => differing <= *rows,
            Threshold::Percent(percent) => BigDecimal::from(differing) * 100 <= percent * BigDecimal::from(total),
        }
    }
}

impl Display for Threshold {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Threshold::Rows(rows) => write!(f, "{rows}"),
            Threshold::Percent(percent) => write!(f, "{}%", number::print(percent)),
        }
    }
}
