//! A column of the target, and how a value gets into it unchanged.
//!
//! `convert.rs` spells the source's value as the target would send it. `capacity.rs` and `misfits.rs` refuse a value
//! that the column cannot hold. `literal.rs` and `nested.rs` write it as SQL.

mod capacity;
mod convert;
mod literal;
mod misfits;
mod nested;

use std::borrow::Cow;

use super::change::Cell;
use crate::dialect::{Dialect, TypeRule, ValueForms, apply, fill};
use crate::plan::Plan;
use crate::schema::{self, Capacity};
use crate::util::error::Result;
use crate::value::{Domain, Family, Reading, Shape, Shapes};

pub use convert::SourceValue;
pub use literal::joined_texts;
pub use misfits::Misfits;

#[derive(Clone, Copy, PartialEq)]
pub enum Role {
    Plain,
    /// The engine computes the column, so no statement may set it.
    Generated,
    /// Only an INSERT can set the column.
    Identity,
    /// An UPDATE changes the column unless it sets it.
    Automatic,
}

pub struct Column {
    dialect: &'static Dialect,
    pub name: String,
    pub sql: String,
    pub declared: String,
    pub class: String,
    pub family: Family,
    pub forms: ValueForms,
    pub role: Role,
    pub is_required: bool,
    pub has_default: bool,
    /// The column's place in the plan, if it is compared as it is.
    pub compared: Option<usize>,
    /// Where the old cell is among the plan's carried values, if it is not the compared cell.
    pub carried: Option<usize>,
    rule: &'static TypeRule,
    capacity: Option<Capacity>,
    shape: Shape,
    /// The `{type}` and the `{collation}` of the dialect's snippets.
    type_name: String,
    collation: String,
    /// The texts that an enum or a set holds.
    members: Vec<String>,
    /// How the comparison reads the column, and how it is read as its own type.
    reading: Reading,
    own_reading: Reading,
}

impl Column {
    /// `details` is the column's row from the dialect's `[repair]` query of columns.
    pub fn new(dialect: &'static Dialect, column: &schema::Column, details: Option<&Vec<String>>) -> Result<Self> {
        let detail = |index: usize| details.map(|row| row[index].as_str()).filter(|text| !text.is_empty());
        let (rule, shape) = (dialect.rule_for(&column.class)?, column.shape_in(dialect));
        let forms = dialect.value_forms(&column.class, rule.family)?;
        let has_members = matches!(shape, Shape::List(_) | Shape::Record(_) | Shape::Map(..) | Shape::Range(_));
        let own = has_members.then(|| shape.clone());
        let own_reading = Reading { shapes: Shapes { other: own.clone(), own }, ..Reading::of(rule.family) };
        Ok(Self {
            dialect,
            name: column.name.clone(),
            sql: dialect.identifier(&column.name),
            declared: column.declared.clone(),
            class: column.class.clone(),
            family: rule.family,
            role: match detail(1) {
                Some("generated") => Role::Generated,
                Some("identity") => Role::Identity,
                Some("automatic") => Role::Automatic,
                _ => Role::Plain,
            },
            is_required: column.is_required,
            has_default: column.default.is_some(),
            compared: None,
            carried: None,
            rule,
            capacity: Capacity::of(dialect, column),
            shape,
            type_name: detail(2).unwrap_or(&column.class).to_string(),
            collation: detail(3).unwrap_or_default().to_string(),
            members: if forms.lists_members { capacity::members(dialect, &column.class) } else { Vec::new() },
            forms,
            reading: own_reading.clone(),
            own_reading,
        })
    }

    /// Takes the column's place and reading from the plan, if the plan compares it.
    pub fn compare_as(&mut self, plan: &Plan) {
        self.compared = plan.columns.iter().position(|pair| pair.sides.target.name == self.name);
        if let Some(index) = self.compared {
            self.reading = plan.columns[index].sides.target.reading.clone();
        }
    }

    /// Whether an UPDATE makes sure that the column still has its old value. A generated column follows the others.
    pub fn is_guard(&self) -> bool {
        self.compared.is_some() && self.role != Role::Generated && self.forms.is_writable
    }

    /// A cell's canonical text, as the comparison reads it.
    pub fn canonical<'a>(&self, cell: &'a Cell) -> Option<Cow<'a, str>> {
        cell.text().map(|text| self.reading.canonical(text))
    }

    pub fn own_canonical<'a>(&self, text: &'a str) -> Cow<'a, str> {
        self.own_reading.canonical(text)
    }

    /// A cell as a report shows it.
    pub fn shown(&self, cell: &Cell) -> Option<String> {
        cell.text().map(|text| self.reading.display(text).into_owned())
    }

    /// SQL that gives the text which the target sends for `value`, an expression of the column's type.
    pub fn sent(&self, value: &str) -> String {
        let selected = apply(self.rule.select.as_deref().unwrap_or("{v}"), value);
        let in_hex = if self.rule.reads_bytes { self.rule.forms.get(&Domain::Binary) } else { None };
        apply(in_hex.unwrap_or(&self.rule.read), &selected)
    }

    /// SQL that reads the column so that it can be written back.
    pub fn old_value(&self) -> String {
        self.forms.stored.as_ref().map_or_else(|| self.sent(&self.sql), |stored| apply(stored, &self.sql))
    }

    /// Converts an expression to the column's type.
    pub fn cast(&self, value: &str) -> String {
        fill(&self.forms.cast, &[("v", value), ("type", &self.type_name), ("collation", &self.collation)])
    }

    /// The condition that the column has exactly this cell.
    pub fn has(&self, cell: &Cell) -> String {
        if *cell == Cell::Null { self.is_null() } else { self.equals(&self.literal(cell)) }
    }

    pub fn is_null(&self) -> String {
        fill(&self.forms.is_null, &[("column", &self.sql)])
    }

    /// The condition that the column has exactly the value of an expression, which is not NULL.
    pub fn equals(&self, value: &str) -> String {
        let snippet = match &self.forms.collated_equals {
            Some(collated) if !self.collation.is_empty() => collated,
            _ => &self.forms.equals,
        };
        if !snippet.contains("_bytes}") {
            return fill(snippet, &[("column", &self.sql), ("v", value)]);
        }
        let [column, value] = [&self.sql, value].map(|sql| apply(&self.dialect.expressions.as_bytes, sql));
        fill(snippet, &[("column_bytes", &column), ("v_bytes", &value)])
    }

    /// Like `equals`, but so that an index can find the rows.
    pub fn finds(&self, value: &str) -> String {
        let (plain, exact) = (format!("{} = {value}", self.sql), self.equals(value));
        if !self.forms.has_lookup || plain == exact { exact } else { format!("{plain} and {exact}") }
    }
}
