//! A plan's columns as SQL: read, compared, and made into one text.

use super::quote::apply;
use super::{Dialect, Statements, TypeRule};
use crate::plan::{ColumnPlan, Expectation};
use crate::schema::FileColumn;
use crate::side::Side;
use crate::value::{DateOrder, DecimalMark, Domain, Spelling};

/// Keeps calls within every engine's limit on arguments, and conditions within its limit on depth.
const GROUP_SIZE: usize = 48;
/// A field and its separator may be four arguments.
const FIELDS_IN_A_GROUP: usize = GROUP_SIZE / 2;

impl Statements<'_> {
    pub(super) fn dialect(&self, side: Side) -> &'static Dialect {
        self.plan.inputs[side].dialect
    }

    pub(super) fn reads(&self, side: Side, rows: &str) -> Vec<String> {
        self.plan.fetched(side).enumerate().map(|(index, column)| apply(column.read, &cell(rows, index))).collect()
    }

    pub(super) fn canonical(&self, side: Side, rows: &str, index: usize) -> String {
        canonical(&self.plan.columns[index], side, &cell(rows, index))
    }

    /// The same, over the relation's own columns.
    pub(super) fn own_canonical(&self, side: Side, index: usize) -> String {
        let column = &self.plan.columns[index];
        canonical(column, side, &format!("({})", column.sides[side].expression))
    }

    /// An expression on which `=` and GROUP BY are safe.
    pub(super) fn comparable(&self, column: &ColumnPlan, side: Side, cell: &str) -> String {
        if column.is_native {
            cell.to_string()
        } else {
            apply(&self.dialect(side).expressions.as_bytes, &canonical(column, side, cell))
        }
    }

    /// The hash of some columns, in hex. Wide rows are hashed in groups.
    pub(super) fn fingerprint(&self, side: Side, rows: &str, indexes: impl IntoIterator<Item = usize>) -> String {
        let dialect = self.dialect(side);
        let open = indexes.into_iter().filter(|&index| !self.plan.columns[index].is_settled);
        let mut fields: Vec<String> = open.map(|index| self.field(side, rows, index)).collect();
        loop {
            fields = fields
                .chunks(FIELDS_IN_A_GROUP)
                .map(|group| dialect.hash(self.hash, &dialect.row_text(group)))
                .collect();
            if fields.len() <= 1 {
                return fields.concat();
            }
        }
    }

    /// A cell's arguments to `row_text`. Where an accepted rule is pushed down, the source's field holds what the
    /// target is expected to have.
    pub(super) fn field(&self, side: Side, rows: &str, index: usize) -> String {
        let (column, own) = (&self.plan.columns[index], cell(rows, index));
        let branches = if side == Side::Source { self.rule_branches(rows, index) } else { String::new() };
        let expressions = &self.dialect(side).expressions;
        match column.sides[side].quick.as_ref().filter(|_| !self.hashes_alone(index)) {
            _ if !branches.is_empty() => {
                format!("case {branches}else {} end", self.plain_field(side, index, column, &own))
            }
            Some(quick) if !column.needs_length => apply(&expressions.field, &apply(quick, &own)),
            Some(quick) if column.domain() == Domain::Text => apply(&expressions.measured_field, &apply(quick, &own)),
            _ => self.plain_field(side, index, column, &own),
        }
    }

    /// CASE branches for the field that a column's rules give.
    fn rule_branches(&self, rows: &str, index: usize) -> String {
        let undecided = self.is_undecided(index, |rule| cell(rows, rule.flag_index()));
        let branch = |rule: &Expectation| {
            let field = self.plain_field(Side::Source, index, &rule.pair, &cell(rows, rule.value_index));
            format!("when {} = 1 then {field} ", cell(rows, rule.flag_index()))
        };
        let pushed = self.plan.rules_of(index).filter(|rule| rule.is_pushed).map(branch);
        // No field of the target is `!`, so such a row comes back to be judged.
        undecided.map(|condition| format!("when {condition} then '!' ")).into_iter().chain(pushed).collect()
    }

    /// The condition under which no one text of the target's cell satisfies a column's rules that must hold: several
    /// of them apply, or one whose value is not written as the target's is.
    pub(super) fn is_undecided(&self, index: usize, flag: impl Fn(&Expectation) -> String) -> Option<String> {
        let rules: Vec<&Expectation> = self.plan.required_of(index).collect();
        let mut conditions: Vec<String> =
            rules.iter().filter(|rule| !rule.is_pushed).map(|rule| format!("{} = 1", flag(rule))).collect();
        if rules.len() > 1 {
            conditions.push(format!("{} > 1", rules.iter().map(|rule| flag(rule)).collect::<Vec<_>>().join(" + ")));
        }
        (!conditions.is_empty()).then(|| any_of(&conditions))
    }

    /// Whether a column's field is the hash of its text. Both sides must agree on that.
    fn hashes_alone(&self, index: usize) -> bool {
        self.plan.columns[index].needs_length && self.plan.inputs.any(|input| input.dialect.capabilities.has_short_text)
    }

    /// A cell within a row's text. NULL is empty, or a bare colon where fields have a length; no value is either,
    /// and none can run into the next field.
    pub(super) fn plain_field(&self, side: Side, index: usize, column: &ColumnPlan, cell: &str) -> String {
        let (text, null) = match (self.plan.columns[index].needs_length, canonical(column, side, cell)) {
            (true, text) if self.hashes_alone(index) => {
                (self.dialect(side).hash(self.hash, &self.dialect(side).row_text(&[text])), "''")
            }
            (true, text) => (apply(&self.dialect(side).expressions.with_length, &text), "':'"),
            (false, text) => (text, "''"),
        };
        if column.sides[side].is_required {
            text
        } else {
            format!("case when {cell} is null then {null} else {text} end")
        }
    }
}

/// Text that is the same on both sides only if the values are equal. Where the engine has no such form,
/// it is never the same, which over-reports.
pub(super) fn canonical(column: &ColumnPlan, side: Side, cell: &str) -> String {
    column.sides[side].form.as_ref().map_or_else(|| format!("'{side}'"), |form| apply(&form.sql, cell))
}

impl Dialect {
    /// A file's cell with its number or date rewritten as engines do, in pure SQL.
    pub fn respelled(&self, cell: &str, file: &FileColumn, spelling: Spelling, domain: Domain) -> String {
        let has_ordered_dates = !file.tally.orders.is_empty() || file.tally.orders.either > 0;
        let name = match (domain, spelling.decimal_mark, spelling.date_order) {
            (Domain::Number, Some(DecimalMark::Comma), _) => "comma",
            (Domain::Number, Some(DecimalMark::Point), _) if file.tally.with_comma > 0 => "point",
            (_, _, Some(DateOrder::Dmy)) if domain.is_calendar() && has_ordered_dates => "dmy",
            (_, _, Some(DateOrder::Mdy)) if domain.is_calendar() && has_ordered_dates => "mdy",
            _ => return cell.to_string(),
        };
        apply(self.files.as_ref().and_then(|files| files.respell.get(name)).map_or("{v}", String::as_str), cell)
    }

    /// NULL in place of empty text or bytes.
    pub fn unless_empty(&self, rule: &TypeRule, value: &str) -> String {
        let domain = rule.family.domain();
        let text = apply(rule.forms.get(&domain).unwrap_or(&rule.read), value);
        let empty = self.literal(if domain == Domain::Binary { "\\x" } else { "" });
        let [text, empty] = [text, empty].map(|text| apply(&self.expressions.as_bytes, &text));
        format!("case when {text} = {empty} then null else {value} end")
    }

    pub(super) fn row_text(&self, fields: &[String]) -> String {
        apply(&self.expressions.concat, &fields.join(&format!("{0}'|'{0}", self.expressions.concat_separator)))
    }

    pub(super) fn joined(&self, fields: &[String]) -> String {
        let joiner = &self.expressions.join_fields;
        format!("{}{}{}", joiner.open, fields.join(&joiner.separator), joiner.close)
    }
}

pub(super) fn cell(rows: &str, index: usize) -> String {
    format!("{rows}.c{index}")
}

pub(super) fn any_of(conditions: &[String]) -> String {
    let groups: Vec<String> =
        conditions.chunks(GROUP_SIZE).map(|group| format!("({})", group.join("\n    or "))).collect();
    if groups.is_empty() { "1 = 0".to_string() } else { groups.join(" or ") }
}
