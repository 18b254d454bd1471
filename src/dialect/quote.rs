//! Quoting, and filling in snippets. All names and values get into SQL through this file.

use super::Dialect;
use crate::util::names::split_name;

impl Dialect {
    pub fn identifier(&self, name: &str) -> String {
        let quote = self.quoting.identifier;
        match self.quoting.name_escapes.as_slice() {
            [] => format!("{quote}{}{quote}", name.replace(quote, &format!("{quote}{quote}"))),
            escapes => format!("{quote}{}{quote}", escaped(name, escapes)),
        }
    }

    /// A name for SQL that people read, quoted only if it has to be.
    pub fn readable_identifier(&self, name: &str) -> String {
        let (quoting, lower) = (&self.quoting, name.to_ascii_lowercase());
        let folded = if quoting.folds_to_upper { name.to_ascii_uppercase() } else { lower.clone() };
        let mut reserved = quoting.reserved.split_whitespace().chain(quoting.also_reserved.split_whitespace());
        let is_plain = is_word(name) && name == folded && reserved.all(|word| word != lower);
        if is_plain { name.to_string() } else { self.identifier(name) }
    }

    /// A name for a table or column that whydiff creates, in the letter case that lets people use it without quotes.
    pub fn own_name(&self, name: &str) -> String {
        if self.quoting.folds_to_upper && is_word(name) { name.to_ascii_uppercase() } else { name.to_string() }
    }

    /// The quoted name of a table that cannot be looked up, because the dialect has no catalog or the table is in
    /// another catalog. It is `None` if the table can be looked up.
    pub fn unlisted_table(&self, written: &str) -> Option<String> {
        let (parts, has_quotes) = (split_name(written), written.contains(['"', '`']));
        let quoted = |part: &String| self.identifier(&if has_quotes { part.clone() } else { self.own_name(part) });
        let is_unlisted = self.catalog.tables.is_empty() || (parts.len() == 3 && self.capabilities.has_catalogs);
        is_unlisted.then(|| parts.iter().map(quoted).collect::<Vec<_>>().join("."))
    }

    /// Gives the relation another alias if it has the same name as one of its columns, and the engine would then take
    /// that name for the whole row.
    pub fn without_hiding(&self, relation: String, columns: &[impl AsRef<str>]) -> String {
        let name_or_alias = relation.rsplit_once(") ").map_or(&*relation, |(_, alias)| alias);
        let table = split_name(name_or_alias).pop().unwrap_or_default();
        let hides_a_column = self.capabilities.table_hides_column
            && columns.iter().any(|name| name.as_ref().eq_ignore_ascii_case(&table));
        if hides_a_column { format!("(select * from {relation}) whydiff_rows") } else { relation }
    }

    pub fn literal(&self, text: &str) -> String {
        format!("{}'{}'", self.quoting.text_prefix, escaped(text, &self.quoting.text_escapes))
    }

    pub fn literal_or_null(&self, text: Option<&str>) -> String {
        text.map_or("null".to_string(), |text| self.literal(text))
    }
}

fn is_word(name: &str) -> bool {
    name.starts_with(|c: char| c.is_ascii_alphabetic()) && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
}

fn escaped(text: &str, escapes: &[(String, String)]) -> String {
    escapes.iter().fold(text.to_string(), |text, (from, to)| text.replace(from, to))
}

/// Replaces each `{name}` in a dialect's snippet. It makes one pass, so braces in the values stay as they are.
pub fn fill(snippet: &str, values: &[(&str, &str)]) -> String {
    let mut parts = snippet.split('{');
    let mut filled = parts.next().unwrap_or_default().to_string();
    for part in parts {
        let known = part
            .split_once('}')
            .and_then(|(name, rest)| values.iter().find(|(key, _)| *key == name).map(|(_, value)| [*value, rest]));
        filled.extend(known.unwrap_or(["{", part]));
    }
    filled
}

/// A snippet with `{v}` filled in.
pub fn apply(snippet: &str, value: &str) -> String {
    fill(snippet, &[("v", value)])
}

#[derive(Clone, Debug, PartialEq)]
pub struct TableName {
    /// It is `None` for the connection's own catalog.
    pub catalog: Option<String>,
    pub schema: String,
    pub name: String,
}

impl TableName {
    pub fn new(schema: String, name: String) -> Self {
        Self { catalog: None, schema, name }
    }

    /// Another table in the same schema.
    pub fn beside(&self, name: String) -> Self {
        Self { name, ..self.clone() }
    }
}

/// The prefix of the internal columns that hold a file's cells as text.
pub const INNER_PREFIX: &str = "whydiff_text_";

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use sqlparser::tokenizer::Token;

    use super::*;

    proptest! {
        /// An independent tokenizer must see one token that holds the original text.
        #[test]
        fn text_stays_text(text in r#"['"`\\{}v;\-*/ \n.é%_?$]{1,12}"#) {
            for dialect in Dialect::all() {
                // SQL Server drops a backslash before a new line, which the tokenizer does not know.
                let kept = text.replace("\\\n", if dialect.parser == "mssql" { "\\\\\n\n" } else { "\\\n" });
                let literal = dialect.tokens(&dialect.literal(&text)).unwrap();
                let is_text = matches!(&literal[..], [Token::SingleQuotedString(read) | Token::NationalStringLiteral(read)] if *read == kept);
                prop_assert!(is_text, "{}: {:?}", dialect.name, literal);
                // The tokenizer does not know escapes in names either, so the scenarios test those on the engines.
                if dialect.quoting.name_escapes.is_empty() {
                    let name = dialect.tokens(&dialect.identifier(&text)).unwrap();
                    prop_assert_eq!(name, [Token::make_word(&text, Some(dialect.quoting.identifier))]);
                    prop_assert_eq!(split_name(&format!("s.{}", dialect.identifier(&text))), ["s", &text]);
                }
            }
        }
    }

    #[test]
    fn a_value_is_not_filled_again() {
        assert_eq!(fill("{a} {{b}} {c}", &[("a", "{b}"), ("b", "x")]), "{b} {x} {c}");
    }
}
