//! Deciding whether one column's type holds less or more than another's, whatever each engine calls the types.

use super::Column;
use crate::dialect::Dialect;
use crate::util::side::Both;
use crate::value::Family;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Retyping {
    /// Some of the source's values would not fit.
    Narrowed,
    Converted,
    Widened,
    /// The target has another type of the same engine, which holds the same values.
    Respelled,
}

const NO_LIMIT: u32 = u32::MAX;

/// The values that a type can hold.
pub struct Capacity {
    family: Family,
    /// The size in the family's own unit: bits of an integer, whole digits of a decimal, length of text or bytes, or
    /// fractional digits of a time. It is `None` if the engine does not say.
    pub size: Option<u32>,
    scale: Option<u32>,
    pub is_unsigned: bool,
    /// The numbers in the type's name, as in `decimal(9,2)`.
    pub stated: [Option<u32>; 2],
}

impl Capacity {
    pub fn of(dialect: &Dialect, column: &Column) -> Option<Self> {
        let (family, class) = (dialect.rule_for(&column.class).ok()?.family, column.class.to_lowercase());
        let inside = class.split_once('(').and_then(|(_, rest)| rest.split_once(')')).map_or("", |(inside, _)| inside);
        let mut stated = inside.split(',').map(|number| number.trim().parse::<u32>().ok());
        let (first, second) = (stated.next().flatten(), stated.next().flatten());
        let is_time = matches!(family, Family::Timestamp | Family::Instant | Family::Time);
        let usual = || dialect.usual_size(&class).map(|size| if size == 0 && !is_time { NO_LIMIT } else { size });
        let (size, scale) = match family {
            _ if !dialect.capabilities.strict_types => (None, None),
            Family::Integer => (usual(), Some(0)),
            Family::Decimal if first.is_some() => {
                (first.map(|digits| digits.saturating_sub(second.unwrap_or(0))), second.or(Some(0)))
            }
            Family::Decimal => (usual(), usual()),
            _ if is_time || family.is_text() || family == Family::Binary => (first.or_else(usual), None),
            _ => (None, None),
        };
        Some(Self {
            family,
            size,
            scale,
            stated: [first, second],
            is_unsigned: class.contains("unsigned") || (family == Family::Integer && class.starts_with('u')),
        })
    }

    /// How many whole digits the type always has room for, and how many its largest value needs.
    fn digits(&self) -> Option<(u32, u32)> {
        let full_digits =
            |bits: u32| (f64::from(bits - u32::from(!self.is_unsigned)) * std::f64::consts::LOG10_2) as u32;
        self.size.map(|size| {
            if self.family == Family::Integer { (full_digits(size), full_digits(size) + 1) } else { (size, size) }
        })
    }
}

/// How the type changed from the source to the target. Returns `None` if the types are equivalent, or either is
/// unknown.
pub fn retyping(dialects: Both<&Dialect>, columns: Both<&Column>) -> Option<Retyping> {
    if columns.any(|column| column.declared.is_empty()) {
        return None;
    }
    let capacities =
        Both::new(Capacity::of(dialects.source, columns.source)?, Capacity::of(dialects.target, columns.target)?);
    if dialects.source.engine() == dialects.target.engine() {
        if columns.source.declared == columns.target.declared {
            return None;
        }
        return Some(compare(&capacities).unwrap_or(Retyping::Respelled));
    }
    // An engine that lacks a type has to keep such values in the nearest type that it has, which is not a change.
    let is_substitute = |own: &Capacity, other: &Capacity, dialect: &Dialect| match (own.family, other.family) {
        (Family::Uuid | Family::Xml | Family::Interval, kept) => {
            !dialect.has_family(own.family) && kept.is_text() && other.size.is_none_or(|size| size >= 36)
        }
        (Family::PaddedText | Family::Range | Family::Address, Family::Text) | (Family::Geometry, Family::Binary) => {
            !dialect.has_family(own.family)
        }
        (Family::Float32, Family::Float64) | (Family::Boolean, Family::Integer) | (Family::Json, Family::Text) => {
            !dialect.capabilities.strict_types
        }
        _ => false,
    };
    let is_equivalent = is_substitute(&capacities.source, &capacities.target, dialects.target)
        || is_substitute(&capacities.target, &capacities.source, dialects.source);
    if is_equivalent { None } else { compare(&capacities) }
}

fn compare(Both { source, target }: &Both<Capacity>) -> Option<Retyping> {
    use Family::*;
    let shrinks = |from: Option<u32>, to: Option<u32>| from.zip(to).is_some_and(|(from, to)| to < from);
    let loses_sign = target.is_unsigned && !source.is_unsigned;
    let (is_narrower, is_wider) = match (source.family, target.family) {
        (Integer, Integer) => {
            let bits = |capacity: &Capacity| capacity.size.map(|bits| bits + u32::from(capacity.is_unsigned));
            (
                shrinks(bits(source), bits(target)) || loses_sign,
                shrinks(bits(target), bits(source)) || (source.is_unsigned && !target.is_unsigned),
            )
        }
        (Integer | Decimal, Integer | Decimal) => {
            let is_short = shrinks(source.digits().map(|(_, needed)| needed), target.digits().map(|(room, _)| room));
            let loses_places =
                shrinks(source.scale, target.scale) || (target.family == Integer && source.scale.is_none());
            (
                is_short || loses_places || loses_sign,
                source.family != target.family
                    || shrinks(target.size, source.size)
                    || shrinks(target.scale, source.scale),
            )
        }
        (Float64, Float32) | (Timestamp | Instant, Date) | (Integer | Decimal | Float32 | Float64, Boolean) => {
            (true, false)
        }
        (Float32 | Float64, Integer | Decimal) | (Decimal, Float32 | Float64) | (Integer, Float32) => (true, false),
        (Float32, Float64) | (Date, Timestamp) | (Boolean, Integer | Decimal) => (false, true),
        (own, other) if own == other => (shrinks(source.size, target.size), shrinks(target.size, source.size)),
        (own, other) if own.domain() == other.domain() && shrinks(source.size, target.size) => (true, false),
        _ => return Some(Retyping::Converted),
    };
    if is_narrower { Some(Retyping::Narrowed) } else { is_wider.then_some(Retyping::Widened) }
}

#[cfg(test)]
mod tests {
    use super::Retyping::*;
    use super::*;

    #[test]
    fn across_engines() {
        for (source, target, expected) in [
            ("postgres integer", "mariadb int(11)", None),
            ("postgres boolean", "mariadb tinyint(1)", None),
            ("postgres text", "mariadb longtext", None),
            ("postgres numeric(10,2)", "mysql decimal(10,2)", None),
            ("postgres timestamp without time zone", "mysql datetime(6)", None),
            ("postgres jsonb", "mysql json", None),
            ("postgres uuid", "mysql char(36)", None),
            ("postgres character varying(20)", "duckdb varchar", None),
            ("postgres real", "sqlite real", None),
            ("postgres bigint", "sqlite integer", None),
            ("postgres bigint", "mysql int", Some(Narrowed)),
            ("postgres integer", "mysql int unsigned", Some(Narrowed)),
            ("mysql int unsigned", "postgres bigint", Some(Widened)),
            ("postgres integer", "mysql decimal(9,0)", Some(Narrowed)),
            ("postgres numeric(12,4)", "mysql decimal(14,2)", Some(Narrowed)),
            ("postgres numeric", "mysql decimal(65,30)", Some(Narrowed)),
            ("postgres text", "mysql varchar(20)", Some(Narrowed)),
            ("postgres timestamp without time zone", "mysql datetime", Some(Narrowed)),
            ("postgres double precision", "mysql float", Some(Narrowed)),
            ("postgres timestamp with time zone", "mysql datetime(6)", Some(Converted)),
            ("postgres date", "mysql varchar(10)", Some(Converted)),
            ("postgres json", "postgres jsonb", Some(Respelled)),
        ] {
            let sides = Both::new(source, target).map(|text| text.split_once(' ').unwrap()).map(|(name, class)| {
                let dialect = Dialect::named(name).unwrap();
                (dialect, Column::named(dialect, "c", class, class))
            });
            assert_eq!(
                retyping(sides.as_ref().map(|side| side.0), sides.as_ref().map(|side| &side.1)),
                expected,
                "{source} to {target}"
            );
        }
    }
}
