//! The one way that names and values get into SQL.

use super::Dialect;

impl Dialect {
    pub fn identifier(&self, name: &str) -> String {
        let quote = self.quoting.identifier;
        format!("{quote}{}{quote}", name.replace(quote, &format!("{quote}{quote}")))
    }

    /// A name for SQL that people read, quoted only if it has to be.
    pub fn readable_identifier(&self, name: &str) -> String {
        let is_word = name.starts_with(|c: char| c.is_ascii_lowercase())
            && name.chars().all(|c| matches!(c, 'a'..='z' | '0'..='9' | '_'));
        let is_plain = is_word && self.quoting.reserved.split_whitespace().all(|word| word != name);
        if is_plain { name.to_string() } else { self.identifier(name) }
    }

    pub fn literal(&self, text: &str) -> String {
        let text = if self.quoting.backslash_escapes { text.replace('\\', r"\\") } else { text.to_string() };
        format!("'{}'", text.replace('\'', "''"))
    }

    pub fn literal_or_null(&self, text: Option<&str>) -> String {
        text.map_or("null".to_string(), |text| self.literal(text))
    }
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

/// The parts of a dotted name, in which each may be in double quotes or backticks.
pub fn split_name(name: &str) -> Vec<String> {
    let mut parts = Vec::new();
    let (mut part, mut open) = (String::new(), None);
    let mut characters = name.chars().peekable();
    while let Some(character) = characters.next() {
        match (open, character) {
            (None, '.') => parts.push(std::mem::take(&mut part)),
            (None, '"' | '`') if part.is_empty() => open = Some(character),
            (Some(quote), _) if quote == character && characters.next_if_eq(&quote).is_none() => open = None,
            _ => part.push(character),
        }
    }
    parts.push(part);
    parts
}

/// What `split_name` would read as these parts.
pub fn table_name(schema: Option<&str>, table: &str) -> String {
    let is_plain = |part: &str| part.chars().all(|c| c.is_alphanumeric() || c == '_');
    let quoted =
        |part: &str| if is_plain(part) { part.to_string() } else { format!("\"{}\"", part.replace('"', "\"\"")) };
    schema.into_iter().chain([table]).map(quoted).collect::<Vec<_>>().join(".")
}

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
                let literal = dialect.tokens(&dialect.literal(&text)).unwrap();
                prop_assert_eq!(literal, [Token::SingleQuotedString(text.clone())]);
                let name = dialect.tokens(&dialect.identifier(&text)).unwrap();
                prop_assert_eq!(name, [Token::make_word(&text, Some(dialect.quoting.identifier))]);
                prop_assert_eq!(split_name(&format!("s.{}", dialect.identifier(&text))), ["s", &text]);
            }
        }
    }

    #[test]
    fn a_value_is_not_filled_again() {
        assert_eq!(fill("{a} {{b}} {c}", &[("a", "{b}"), ("b", "x")]), "{b} {x} {c}");
    }
}
