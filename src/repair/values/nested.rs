//! Arrays, structs and sets are read as JSON. These functions turn that JSON back into what a column takes.

use crate::value::json::Node;
use crate::value::{Family, Shape};

/// An array or a composite as PostgreSQL writes it: `{1,2}` or `(1,"a b")`.
///
/// With `lists_nulls`, an array of documents says which of its elements are NULL, and any other `null` is a document.
pub fn in_postgres_notation(json: &str, shape: &Shape, lists_nulls: bool) -> Option<String> {
    let node = Node::parse(json)?;
    // Where JSON would lose part of a value, the dialect sends the printed text beside it.
    if let (Some(Node::String(text)), Some(_), None) =
        (member(&node, "text"), member(&node, "values"), shape.member("text"))
    {
        return Some(text.clone());
    }
    printed(&node, shape, lists_nulls)
}

fn member<'a>(node: &'a Node, name: &str) -> Option<&'a Node> {
    let Node::Object(members) = node else { return None };
    members.iter().find(|(own, _)| own == name).map(|(_, value)| value)
}

fn printed(node: &Node, shape: &Shape, lists_nulls: bool) -> Option<String> {
    match (shape, node) {
        (Shape::List(element), Node::Array(_)) => Array { element, lists_nulls, nulls: None, count: 0 }.print(node, 1),
        (Shape::List(element), Node::Object(_)) => {
            let Node::String(bounds) = member(node, "bounds")? else { return None };
            let mut array = Array { element, lists_nulls, nulls: member(node, "sql_nulls"), count: 0 };
            Some(format!("{bounds}={}", array.print(member(node, "values")?, bounds.matches('[').count())?))
        }
        (Shape::Record(fields), Node::Object(_)) => {
            let field = |(name, shape): &(String, Shape)| match member(node, name) {
                None | Some(Node::Null) => Some(String::new()),
                Some(value) => printed(value, shape, false).map(|text| quoted(&text)),
            };
            Some(format!("({})", fields.iter().map(field).collect::<Option<Vec<_>>>()?.join(",")))
        }
        (Shape::Scalar(Family::Json), _) => Some(node.print()),
        (_, Node::String(text) | Node::Bare(text)) => Some(text.clone()),
        _ => None,
    }
}

struct Array<'a> {
    element: &'a Shape,
    lists_nulls: bool,
    /// In an array of documents, the places of the elements that are NULL rather than JSON's null.
    nulls: Option<&'a Node>,
    count: usize,
}

impl Array<'_> {
    /// `dimensions` matters only for an array of documents, whose elements may be arrays themselves.
    fn print(&mut self, node: &Node, dimensions: usize) -> Option<String> {
        let Node::Array(elements) = node else { return None };
        let holds_json = *self.element == Shape::Scalar(Family::Json);
        let mut parts = Vec::new();
        for element in elements {
            let is_dimension = matches!(element, Node::Array(_)) && (!holds_json || dimensions > 1);
            if is_dimension {
                parts.push(self.print(element, dimensions.saturating_sub(1))?);
                continue;
            }
            self.count += 1;
            let is_listed =
                matches!(self.nulls, Some(Node::Array(places)) if places.contains(&Node::Bare(self.count.to_string())));
            let is_null = *element == Node::Null && (!holds_json || !self.lists_nulls || is_listed);
            parts.push(if is_null { "NULL".to_string() } else { quoted(&printed(element, self.element, false)?) });
        }
        Some(format!("{{{}}}", parts.join(",")))
    }
}

fn quoted(text: &str) -> String {
    format!("\"{}\"", text.replace('\\', "\\\\").replace('"', "\\\""))
}

/// Rewrites the bytes inside a canonical document as DuckDB spells them, with `\x` before each byte.
pub fn with_escaped_bytes(json: &str, shape: &Shape) -> Option<String> {
    Node::parse(json).map(|node| escaped(node, Some(shape)).print())
}

fn escaped(node: Node, shape: Option<&Shape>) -> Node {
    match (node, shape) {
        (Node::Array(elements), _) => {
            Node::Array(elements.into_iter().map(|element| escaped(element, shape.map(Shape::element))).collect())
        }
        (Node::Object(members), _) => {
            let member = |(name, value): (String, Node)| {
                let value = escaped(value, shape.and_then(|shape| shape.member(&name)));
                (name, value)
            };
            Node::Object(members.into_iter().map(member).collect())
        }
        (Node::String(text), Some(Shape::EscapedBytes)) => match text.strip_prefix("\\x").map(hex::decode) {
            Some(Ok(bytes)) => Node::String(bytes.iter().map(|byte| format!("\\x{byte:02X}")).collect()),
            _ => Node::String(text),
        },
        (other, _) => other,
    }
}

/// A document as DuckDB's expressions for lists, structs and maps, with each value inside as text.
pub fn constructed(node: &Node, shape: &Shape, quoted: &dyn Fn(&str) -> String) -> Option<String> {
    Some(match (node, shape) {
        (Node::Null, _) => "null".to_string(),
        (_, Shape::Scalar(Family::Json)) => quoted(&node.print()),
        (Node::String(text) | Node::Bare(text), _) => quoted(text),
        (Node::Array(elements), _) => {
            let elements = elements.iter().map(|element| constructed(element, shape.element(), quoted));
            format!("[{}]", elements.collect::<Option<Vec<_>>>()?.join(", "))
        }
        (Node::Object(members), _) => {
            let member = |(name, value): &(String, Node)| {
                Some(format!("{}: {}", quoted(name), constructed(value, shape.member(name)?, quoted)?))
            };
            let kind = if shape.key().is_some() { "map " } else { "" };
            format!("{kind}{{{}}}", members.iter().map(member).collect::<Option<Vec<_>>>()?.join(", "))
        }
    })
}

/// An array of texts as a SET, with its members in the order of `members`.
pub fn as_set(json: &str, members: &[String]) -> Option<String> {
    let Node::Array(elements) = Node::parse(json)? else { return None };
    let name = |element| if let Node::String(name) = element { Some(name) } else { None };
    let mut names: Vec<String> = elements.into_iter().map(name).collect::<Option<_>>()?;
    names.sort_by_key(|name| members.iter().position(|member| member == name));
    Some(names.join(","))
}

/// `POINT(1 2)` as `(1,2)`.
pub fn as_point(canonical: &str) -> Option<String> {
    canonical.strip_prefix("POINT").map(|coordinates| coordinates.replace(' ', ","))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn documents_become_printed_values() {
        let list = |family| Shape::List(Box::new(Shape::Scalar(family)));
        let pair = Shape::Record(vec![("a".into(), list(Family::Text)), ("b".into(), Shape::Scalar(Family::Integer))]);
        for (json, shape, expected) in [
            (r#"[["a\"", null], ["NULL", ""]]"#, list(Family::Text), r#"{{"a\"",NULL},{"NULL",""}}"#),
            (r#"{"bounds": "[0:0]", "values": [1]}"#, list(Family::Integer), r#"[0:0]={"1"}"#),
            ("[[1], null]", list(Family::Json), r#"{"[1]","null"}"#),
            (
                r#"{"bounds": "[1:2]", "values": [null, null], "sql_nulls": [2]}"#,
                list(Family::Json),
                r#"[1:2]={"null",NULL}"#,
            ),
            (r#"{"b": null, "a": ["x"]}"#, pair, r#"("{\"x\"}",)"#),
        ] {
            assert_eq!(in_postgres_notation(json, &shape, true).as_deref(), Some(expected));
        }
    }
}
