//! Conditions that say which rows a cause struck. They run here on cells, and `sql/` prints them.

use std::cmp::Ordering;

use crate::plan::Plan;
use crate::side::Side;
use crate::value::{Cells, Domain, number};

/// All of its terms hold. With none, it is true of every row.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Condition(pub Vec<(usize, Term)>);

/// About one column, in canonical text. As in SQL, only `IsNull` is true of NULL.
#[derive(Clone, Debug, PartialEq)]
pub enum Term {
    IsNull,
    IsNotNull,
    Among(Vec<String>),
    NotAmong(Vec<String>),
    Range { low: Option<Bound>, high: Option<Bound> },
}

#[derive(Clone, Debug, PartialEq)]
pub struct Bound {
    pub value: String,
    pub is_inclusive: bool,
}

impl Condition {
    pub fn holds(&self, plan: &Plan, side: Side, cells: &Cells) -> bool {
        self.0.iter().all(|(index, term)| {
            let column = &plan.columns[*index];
            term.holds(column.domain(), column.canonical(side, cells.get(*index)).as_deref())
        })
    }
}

impl Term {
    pub fn holds(&self, domain: Domain, cell: Option<&str>) -> bool {
        let Some(cell) = cell else { return *self == Term::IsNull };
        let is_beyond = |bound: &Option<Bound>, inward: Ordering| {
            bound.as_ref().is_none_or(|bound| {
                order(domain, cell, &bound.value)
                    .is_some_and(|order| order == inward || (order.is_eq() && bound.is_inclusive))
            })
        };
        match self {
            Term::IsNull => false,
            Term::IsNotNull => true,
            Term::Among(values) => values.iter().any(|value| value == cell),
            Term::NotAmong(values) => values.iter().all(|value| value != cell),
            Term::Range { low, high } => is_beyond(low, Ordering::Greater) && is_beyond(high, Ordering::Less),
        }
    }
}

/// The order of two canonical texts, if both are numbers or neither needs to be. Dates sort as text.
pub fn order(domain: Domain, first: &str, second: &str) -> Option<Ordering> {
    if domain != Domain::Number {
        return Some(first.cmp(second));
    }
    match first.parse::<f64>().ok()?.partial_cmp(&second.parse().ok()?)? {
        Ordering::Equal if first != second => Some(number::decimal(first)?.cmp(&number::decimal(second)?)),
        order => Some(order),
    }
}
