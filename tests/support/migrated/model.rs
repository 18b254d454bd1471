//! A plain model of a comparison under rules, written from the manual and sharing no code with whydiff.

use std::collections::BTreeMap;

#[derive(Clone, Debug, PartialEq)]
pub struct Row {
    pub id: i64,
    /// What the conditions of rules and waivers are about.
    pub kind: i64,
    pub part: &'static str,
    pub amount: Option<i64>,
    pub note: Option<String>,
    pub ver: i64,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Conversion {
    Times(i64),
    Plus(i64),
    Upper,
    NullIfX,
}

#[derive(Clone, Debug)]
pub struct Rule {
    pub conversion: Conversion,
    /// The kinds of row that it applies to.
    pub kinds: Vec<i64>,
    pub must_hold: bool,
}

#[derive(Debug, Default)]
pub struct Options {
    pub rules: Vec<Rule>,
    /// On `amount`.
    pub tolerance: i64,
    /// For each side, the kind of row that the other may lack.
    pub waivers: [Option<i64>; 2],
}

#[derive(Debug, Default)]
pub struct Truth {
    /// Unchanged, changed, removed and added.
    pub counts: [u64; 4],
    pub accepted: u64,
    pub waived: u64,
    /// Each side's rows, without the waived ones.
    pub compared: [Vec<Row>; 2],
}

impl Truth {
    pub fn differs(&self) -> bool {
        self.counts[1..] != [0; 3]
    }
}

impl Rule {
    pub fn is_on_amount(&self) -> bool {
        matches!(self.conversion, Conversion::Times(_) | Conversion::Plus(_))
    }

    pub fn apply(&self, row: &Row) -> Row {
        let mut row = row.clone();
        match self.conversion {
            Conversion::Times(factor) => row.amount = row.amount.map(|amount| amount * factor),
            Conversion::Plus(term) => row.amount = row.amount.map(|amount| amount + term),
            Conversion::Upper => row.note = row.note.map(|note| note.to_uppercase()),
            Conversion::NullIfX => row.note = row.note.filter(|note| note != "x"),
        }
        row
    }

    fn entry(&self) -> String {
        let (column, sql) = match self.conversion {
            Conversion::Times(factor) => ("amount", format!("amount * {factor}")),
            Conversion::Plus(term) => ("amount", format!("amount + {term}")),
            Conversion::Upper => ("note", "upper(note)".into()),
            Conversion::NullIfX => ("note", "nullif(note, 'x')".into()),
        };
        let kinds: Vec<String> = self.kinds.iter().map(i64::to_string).collect();
        let condition =
            if kinds.len() == 3 { String::new() } else { format!("where = 'kind in ({})'\n", kinds.join(",")) };
        format!("[[accept]]\ncolumn = '{column}'\nrule = \"{sql}\"\nmust_hold = {}\n{condition}", self.must_hold)
    }
}

impl Options {
    pub fn rules_file(&self) -> String {
        let waiver = |(kind, rows): (&Option<i64>, &str)| {
            Some(format!("[[accept]]\nrows = '{rows}'\nwhere = 'kind = {}'\n", (*kind)?))
        };
        let waivers = self.waivers.iter().zip(["removed", "added"]).filter_map(waiver);
        ["version = 2\n".to_string()].into_iter().chain(self.rules.iter().map(Rule::entry)).chain(waivers).collect()
    }

    fn applying(&self, row: &Row, on_amount: bool, must_hold: bool) -> Vec<&Rule> {
        let applies = |rule: &&Rule| rule.kinds.contains(&row.kind) && rule.is_on_amount() == on_amount;
        self.rules.iter().filter(applies).filter(|rule| rule.must_hold == must_hold).collect()
    }

    /// A row of the source after each column's first rule that must hold, or with `may`, its first of any kind.
    pub fn converted(&self, row: &Row, may: bool) -> Row {
        [true, false].into_iter().fold(row.clone(), |row, on_amount| {
            let rules = [
                self.applying(&row, on_amount, true),
                if may { self.applying(&row, on_amount, false) } else { Vec::new() },
            ];
            rules.concat().first().map_or(row.clone(), |rule| rule.apply(&row))
        })
    }

    /// `None` if the rows differ, and otherwise whether they pass only by a rule.
    fn judge(&self, source: &Row, target: &Row) -> Option<bool> {
        let mut needs_rule = false;
        for on_amount in [true, false] {
            let is_close = |row: &Row| match (on_amount, row.amount, target.amount) {
                (true, Some(own), Some(other)) => (own - other).abs() <= self.tolerance,
                (true, own, other) => own == other,
                (false, ..) => row.note == target.note,
            };
            let gives = |rule: &&Rule| is_close(&rule.apply(source));
            let passes = match &self.applying(source, on_amount, true)[..] {
                [] => is_close(source) || self.applying(source, on_amount, false).iter().any(gives),
                required => required.iter().all(gives),
            };
            passes.then_some(())?;
            needs_rule |= !is_close(source);
        }
        ((source.kind, source.part, source.ver) == (target.kind, target.part, target.ver)).then_some(needs_rule)
    }

    pub fn truth(&self, sides: &[Vec<Row>; 2]) -> Truth {
        let (mut truth, mut by_key) = (Truth::default(), BTreeMap::<i64, [Vec<&Row>; 2]>::new());
        for (side, row) in (0..2).flat_map(|side| sides[side].iter().map(move |row| (side, row))) {
            by_key.entry(row.id).or_default()[side].push(row);
        }
        for [mut sources, mut targets] in by_key.into_values() {
            sources.sort_by_key(|row| (texts(&self.converted(row, false)), texts(row)));
            targets.sort_by_key(|row| texts(row));
            let mut pairs = Vec::new();
            // Rows that are equal, or just as the rules require, pair off first. The rest pair off in order.
            sources.retain(|source| {
                let is_twin =
                    |target: &&Row| **target == self.converted(source, false) && self.judge(source, target).is_some();
                targets.iter().position(is_twin).map(|at| pairs.push((*source, targets.remove(at)))).is_none()
            });
            let paired = sources.len().min(targets.len());
            pairs.extend(sources.drain(..paired).zip(targets.drain(..paired)));
            for (source, target) in pairs {
                let judgement = self.judge(source, target);
                truth.counts[usize::from(judgement.is_none())] += 1;
                truth.accepted += u64::from(judgement == Some(true));
                truth.compared[0].push(source.clone());
                truth.compared[1].push(target.clone());
            }
            for (side, row) in sources.into_iter().map(|row| (0, row)).chain(targets.into_iter().map(|row| (1, row))) {
                if self.waivers[side] == Some(row.kind) {
                    truth.waived += 1;
                } else {
                    truth.counts[2 + side] += 1;
                    truth.compared[side].push(row.clone());
                }
            }
        }
        truth
    }
}

/// A row's cells in the order of the columns. Rows under one key are sorted by these.
pub fn texts(row: &Row) -> [Option<String>; 6] {
    let number = |number: i64| Some(number.to_string());
    [
        number(row.id),
        number(row.kind),
        Some(row.part.into()),
        row.amount.and_then(number),
        row.note.clone(),
        number(row.ver),
    ]
}
