//! Small helpers for writing messages.

/// Groups digits in threes, so `1234567` gives `1,234,567`.
pub fn grouped(number: u64) -> String {
    let digits = number.to_string();
    let mut text = String::new();
    for (index, digit) in digits.chars().enumerate() {
        if index > 0 && (digits.len() - index).is_multiple_of(3) {
            text.push(',');
        }
        text.push(digit);
    }
    text
}

/// A number with its noun, such as `1 row` or `1,200 rows`.
pub fn counted(number: u64, noun: &str) -> String {
    format!("{} {noun}{}", grouped(number), if number == 1 { "" } else { "s" })
}

/// The first few names in backticks, and how many more there are.
pub fn listed<S: AsRef<str>>(names: impl IntoIterator<Item = S>) -> String {
    const SHOWN: usize = 12;
    let names: Vec<String> = names.into_iter().map(|name| format!("`{}`", name.as_ref())).collect();
    match names.len() {
        0 => "none".to_string(),
        1..=SHOWN => names.join(", "),
        all => format!("{} and {} more", names[..SHOWN].join(", "), all - SHOWN),
    }
}

/// The first few names as they would be said, such as `a, b and c`.
pub fn joined<'a>(names: impl IntoIterator<Item = &'a str>) -> String {
    const SHOWN: usize = 6;
    match &names.into_iter().collect::<Vec<_>>()[..] {
        [] => String::new(),
        [only] => only.to_string(),
        [first @ .., last] if first.len() < SHOWN => format!("{} and {last}", first.join(", ")),
        all => format!("{} and {} more", all[..SHOWN - 1].join(", "), all.len() + 1 - SHOWN),
    }
}

/// Advice for a name that was not found. It offers the most similar of `names`, or lists them if none is close.
pub fn suggestion<S: AsRef<str>>(wanted: &str, names: &[S], plural_noun: &str) -> String {
    let similarity = |name: &S| strsim::jaro_winkler(&wanted.to_lowercase(), &name.as_ref().to_lowercase());
    match names.iter().max_by(|a, b| similarity(a).total_cmp(&similarity(b))) {
        Some(nearest) if similarity(nearest) > 0.8 => format!("did you mean `{}`?", nearest.as_ref()),
        Some(_) => format!("the {plural_noun} are {}", listed(names)),
        None => format!("there are no {plural_noun}"),
    }
}

/// Like `shortened`, but cuts between words, unless that would lose over half of the room.
pub fn shortened_at_word(text: &str, length: usize) -> String {
    let mut starts = text.char_indices().map(|(at, _)| at).skip(length.saturating_sub(1));
    let (Some(end), Some(_)) = (starts.next(), starts.next()) else { return text.to_string() };
    let is_in_word = text[end..].starts_with(char::is_alphanumeric);
    let kept = if is_in_word { text[..end].trim_end_matches(char::is_alphanumeric) } else { &text[..end] };
    format!("{}…", if kept.len() * 2 < end { &text[..end] } else { kept })
}

/// Cuts `text` to at most `length` characters, marking the cut.
pub fn shortened(text: &str, length: usize) -> String {
    match text.chars().nth(length) {
        Some(_) => text.chars().take(length.saturating_sub(1)).chain(['…']).collect(),
        None => text.to_string(),
    }
}

/// Whether a character could move a terminal's cursor, reorder the line or be invisible.
pub fn is_unprintable(c: char) -> bool {
    c.is_control()
        || matches!(c, '\u{a0}' | '\u{ad}' | '\u{61c}' | '\u{200b}' | '\u{200e}' | '\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2060}'..='\u{2069}' | '\u{feff}')
}

/// Escapes the characters that are not printable.
pub fn printable(text: &str) -> String {
    text.chars().map(|c| if is_unprintable(c) { c.escape_default().to_string() } else { c.to_string() }).collect()
}

/// Text as one argument of a POSIX shell.
pub fn shell_word(text: &str) -> String {
    let is_plain = !text.is_empty() && text.chars().all(|c| c.is_ascii_alphanumeric() || "-_./:=,@%+".contains(c));
    if is_plain { text.to_string() } else { format!("'{}'", text.replace('\'', r"'\''")) }
}

/// A number of bytes in decimal units, such as `1.5 GB`.
pub fn size(bytes: u64) -> String {
    let units = [(1e12, "TB"), (1e9, "GB"), (1e6, "MB"), (1e3, "kB")];
    let unit = units.into_iter().find(|(scale, _)| bytes as f64 >= *scale);
    unit.map_or(format!("{bytes} B"), |(scale, name)| format!("{:.1} {name}", bytes as f64 / scale))
}
