//! Values whose text and digest are known, for checking that an engine behaves as its dialect says.

use super::expressions::cell;
use super::statement::Statement;
use super::statements::numbered;
use crate::dialect::{Dialect, KnownValue, TypeRule, apply};
use crate::util::error::Result;
use crate::value::{Family, Hash, Reading};

#[derive(Clone, Copy)]
pub struct Known {
    value: &'static KnownValue,
    pub rule: &'static TypeRule,
}

impl Known {
    pub fn type_name(&self) -> &str {
        &self.value.0
    }

    pub fn text(&self) -> &str {
        &self.value.2
    }

    /// Whether what the engine sent has the canonical text that this value must have.
    pub fn is_read_as(&self, sent: &[u8]) -> bool {
        let sent = if self.rule.reads_bytes {
            format!("\\x{}", hex::encode(sent))
        } else {
            String::from_utf8_lossy(sent).into_owned()
        };
        Reading::of(self.rule.family).canonical(&sent) == self.text()
    }

    /// The digest that the engine must give, if the type's form promises canonical text.
    pub fn digest(&self, hash: Hash) -> Option<u64> {
        let domain = self.rule.family.domain();
        let has_form = self.rule.forms.contains_key(&domain) || self.rule.family.is_text();
        if !has_form || self.rule.loose {
            return None;
        }
        Hash::bits60(&hash.hex(self.text().as_bytes()))
    }
}

impl Dialect {
    /// A statement that uses every step of computing a digest, and the digest that it must return.
    pub fn known_digest(&self, hash: Hash) -> (Statement, Option<u64>) {
        let (text, expressions) = (&self.session.known_text, &self.expressions);
        let literal = self.literal(text);
        let fields = [
            apply(&expressions.with_length, &literal),
            apply(&expressions.measured_field, &literal),
            apply(&expressions.field, &self.syntax.no_text),
        ];
        let digest = apply(&expressions.bits60, &self.hash(hash, &self.row_text(&fields)));
        let expected = Hash::bits60(&hash.hex(format!("{0}:{text}|{0}:{text}|", text.len()).as_bytes()));
        (Statement::metadata(format!("select {digest}{}", self.syntax.no_table)), expected)
    }

    /// A statement that returns the digests of two texts that differ only in case.
    pub fn digests_of_two_texts(&self, hash: Hash) -> Statement {
        let digest = |text: &str| {
            let field = apply(&self.expressions.measured_field, &self.literal(text));
            apply(&self.expressions.bits60, &self.hash(hash, &self.row_text(&[field])))
        };
        Statement::metadata(format!("select {}, {}{}", digest("a"), digest("A"), self.syntax.no_table))
    }

    /// A statement that returns the native digests of two texts that differ only in case, if the engine has such a digest.
    pub fn known_native_digests(&self) -> Option<Statement> {
        let (native, text) = (self.expressions.native_digest.as_ref()?, &self.session.known_text);
        let [first, second] = ["a", "A"].map(|end| apply(native, &self.literal(&format!("{text}{end}"))));
        Some(Statement::metadata(format!("select {first}, {second}{}", self.syntax.no_table)))
    }

    pub fn known_values(&'static self, is_wanted: impl Fn(Family) -> bool) -> Result<Vec<Known>> {
        let all = self.session.known.iter().map(|value| Ok(Known { value, rule: self.rule_for(&value.0)? }));
        Ok(all.collect::<Result<Vec<_>>>()?.into_iter().filter(|known| is_wanted(known.rule.family)).collect())
    }

    /// Returns each value as it is read. If a hash is given, these are followed by each value's digest, and then by 1
    /// if the engine tells apart texts that differ only in letter case or trailing spaces.
    pub fn read_known(&self, values: &[Known], hash: Option<Hash>) -> Statement {
        let cells = || values.iter().enumerate().map(|(index, known)| (known.rule, cell("r", index)));
        let mut columns: Vec<String> = cells().map(|(rule, cell)| apply(&rule.read, &cell)).collect();
        if let Some(hash) = hash {
            columns.extend(cells().map(|(rule, cell)| {
                let text = apply(rule.forms.get(&rule.family.domain()).unwrap_or(&rule.read), &cell);
                apply(&self.expressions.bits60, &self.hash(hash, &self.row_text(&[text])))
            }));
            let [plain, padded, upper] =
                ["a", "a ", "A"].map(|text| apply(&self.expressions.as_bytes, &self.literal(text)));
            columns.push(format!("case when {plain} = {padded} or {plain} = {upper} then 0 else 1 end"));
        }
        let value = |(index, known): (usize, &Known)| {
            format!("{} as c{index}", apply(known.rule.select.as_deref().unwrap_or("{v}"), &known.value.1))
        };
        let row: Vec<String> = values.iter().enumerate().map(value).collect();
        let (columns, row) = (numbered(&columns).join("\n  , "), row.join(", "));
        Statement::metadata(format!("select {columns}\nfrom (select {row}{}) r", self.syntax.no_table))
    }
}
