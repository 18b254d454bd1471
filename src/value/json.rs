//! JSON as a structure: key order, spacing, escapes and the spelling of numbers are not data.

use std::collections::BTreeMap;

use serde_json::value::RawValue;

use super::number;

/// Deeper parts of a document are compared as they are written.
pub const MAX_DEPTH: usize = 200;

enum Node<'a> {
    Object(Vec<(String, &'a RawValue)>),
    Array(Vec<&'a RawValue>),
    String(String),
    /// A number, boolean or null. Numbers stay text, since a parser would round them.
    Bare(&'a str),
}

impl<'a> Node<'a> {
    fn parse(value: &'a RawValue, depth: usize) -> Option<Self> {
        let text = value.get();
        Some(match text.as_bytes().first()? {
            b'{' | b'[' if depth >= MAX_DEPTH => Node::Bare(text),
            b'{' => {
                let members: BTreeMap<String, &RawValue> = serde_json::from_str(text).ok()?;
                let mut members: Vec<_> = members.into_iter().collect();
                members.sort_by_key(|(key, _)| key.len());
                Node::Object(members)
            }
            b'[' => Node::Array(serde_json::from_str(text).ok()?),
            b'"' => Node::String(serde_json::from_str(text).ok()?),
            _ => Node::Bare(text),
        })
    }
}

/// Rewrites a leaf whose type is known, such as the elements of an array of timestamps.
pub type LeafReader<'a> = &'a dyn Fn(&str) -> Option<String>;

/// The document as PostgreSQL's `jsonb` and MySQL print it, so that their text often matches as it is.
pub fn canonical(text: &str, read_leaf: LeafReader) -> Option<String> {
    let mut out = String::with_capacity(text.len());
    write(serde_json::from_str(text).ok()?, 0, read_leaf, &mut out)?;
    Some(out)
}

fn write(value: &RawValue, depth: usize, read_leaf: LeafReader, out: &mut String) -> Option<()> {
    match Node::parse(value, depth)? {
        Node::Object(members) => {
            out.push('{');
            for (index, (key, member)) in members.into_iter().enumerate() {
                out.extend([if index > 0 { ", " } else { "" }, &quoted(&key), ": "]);
                write(member, depth + 1, read_leaf, out)?;
            }
            out.push('}');
        }
        Node::Array(elements) => {
            out.push('[');
            for (index, element) in elements.into_iter().enumerate() {
                out.push_str(if index > 0 { ", " } else { "" });
                write(element, depth + 1, read_leaf, out)?;
            }
            out.push(']');
        }
        Node::String(text) => out.push_str(&quoted(&read_leaf(&text).unwrap_or(text))),
        Node::Bare(text) => match number::canonical(text) {
            Some(number) => out.push_str(read_leaf(&number).as_deref().unwrap_or(&number)),
            None => out.push_str(text),
        },
    }
    Some(())
}

fn quoted(text: &str) -> String {
    serde_json::Value::from(text).to_string()
}

/// Every leaf of a canonical document by its path, such as `$.lines[0].price`. JSON null is `None`.
pub fn leaves(canonical: &str) -> Option<BTreeMap<String, Option<String>>> {
    let mut found = BTreeMap::new();
    let mut pending = vec![("$".to_string(), serde_json::from_str::<&RawValue>(canonical).ok()?, 0)];
    while let Some((path, value, depth)) = pending.pop() {
        let leaf = match Node::parse(value, depth)? {
            Node::Object(members) if !members.is_empty() => {
                let is_word = |key: &str| !key.is_empty() && key.chars().all(|c| c.is_alphanumeric() || c == '_');
                let step = |key: String| if is_word(&key) { key } else { quoted(&key) };
                pending.extend(members.into_iter().map(|(key, v)| (format!("{path}.{}", step(key)), v, depth + 1)));
                continue;
            }
            Node::Array(elements) if !elements.is_empty() => {
                pending.extend(elements.into_iter().enumerate().map(|(at, v)| (format!("{path}[{at}]"), v, depth + 1)));
                continue;
            }
            Node::Bare("null") => None,
            _ => Some(value.get().to_string()),
        };
        found.insert(path, leaf);
    }
    Some(found)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn plain(text: &str) -> Option<String> {
        canonical(text, &|_| None)
    }

    #[test]
    fn spelling_is_not_data() {
        assert_eq!(plain(r#" {"zz":1e2,"y":[2.50,"\u00e9"]}"#).unwrap(), r#"{"y": [2.5, "é"], "zz": 100}"#);
    }

    #[test]
    fn long_numbers_stay_exact() {
        assert_ne!(plain("[9007199254740993]"), plain("[9007199254740992]"));
    }

    #[test]
    fn depth_cannot_overflow_the_stack() {
        let deep = format!("{}{}", "[".repeat(20_000), "]".repeat(20_000));
        assert_eq!(plain(&deep), Some(deep));
    }
}
