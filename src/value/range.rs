//! Ranges such as `[1,2.5)`, and sets of them in braces. They are equal when their bounds are.

use super::{Family, literal};

/// `steps_by` is the family of the bounds, if a range of integers or dates should be written as `[first,next)`.
pub fn canonical(text: &str, steps_by: Option<Family>, read: impl Fn(&str) -> String) -> Option<String> {
    let Some(inside) = text.strip_prefix('{').and_then(|rest| rest.strip_suffix('}')) else {
        return one(text, steps_by, &read);
    };
    let ranges = inside.split_inclusive([')', ']']).enumerate().map(|(index, range)| {
        one(if index == 0 { range } else { range.strip_prefix(',')?.trim_start() }, steps_by, &read)
    });
    Some(format!("{{{}}}", ranges.collect::<Option<Vec<_>>>()?.join(",")))
}

fn one(text: &str, steps_by: Option<Family>, read: &impl Fn(&str) -> String) -> Option<String> {
    if text.eq_ignore_ascii_case("empty") {
        return Some("empty".into());
    }
    let inside = text.strip_prefix(['[', '('])?.strip_suffix([']', ')'])?;
    let [lower, upper] = <[Option<String>; 2]>::try_from(literal::between_commas(inside)?).ok()?;
    // Returns the bound, and whether it is included.
    let bound = |written: Option<String>, is_included: bool, should_be_included: bool| {
        let Some(written) = written else { return (String::new(), false) };
        match steps_by.and_then(|family| next(written.trim(), family)) {
            Some(next) if is_included != should_be_included => (quoted(read(&next)), should_be_included),
            _ => (quoted(read(written.trim())), is_included),
        }
    };
    let (lower, has_lower) = bound(lower, text.starts_with('['), true);
    let (upper, has_upper) = bound(upper, text.ends_with(']'), false);
    Some(format!("{}{lower},{upper}{}", if has_lower { '[' } else { '(' }, if has_upper { ']' } else { ')' }))
}

fn next(bound: &str, family: Family) -> Option<String> {
    match family {
        Family::Integer => Some(bound.parse::<i64>().ok()?.checked_add(1)?.to_string()),
        Family::Date if bound.len() == 10 => {
            Some(bound.parse::<jiff::civil::Date>().ok()?.tomorrow().ok()?.to_string())
        }
        _ => None,
    }
}

fn quoted(bound: String) -> String {
    if bound.is_empty() || bound.contains([' ', ',', '"', '\\', '(', ')', '[', ']']) {
        format!("\"{}\"", bound.replace('\\', "\\\\").replace('"', "\"\""))
    } else {
        bound
    }
}
