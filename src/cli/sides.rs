//! Telling files, connections and relations apart among the arguments of `diff`.

use std::path::Path;

use crate::spec::{Connection, SideSettings, SpecFile};
use crate::util::error::{Error, Result};
use crate::util::paths::has_data_extension;
use crate::util::side::Both;

const FORMS: &str =
    "write FILE FILE, CONN RELATION RELATION, CONN RELATION CONN RELATION, FILE CONN RELATION or CONN RELATION FILE";

pub fn parse(arguments: &[String], spec_file: &SpecFile) -> Result<Both<SideSettings>> {
    let is_connection = |argument: &str| spec_file.is_connection(argument);
    let file = SideSettings::file;
    match arguments {
        [first, second]
            if [first, second].iter().any(|argument| is_connection(argument) && !Path::new(argument).is_file()) =>
        {
            Err(Error::new("a connection must be followed by a table or a query").hint(FORMS))
        }
        [source, target] => Ok(Both::new(file(source), file(target))),
        [source, connection, target] if !is_connection(source) && (is_connection(connection) || is_file(source)) => {
            Ok(Both::new(file(source), relation(connection, target)))
        }
        [_, _, last] if Connection::is_url(last) => {
            Err(Error::new("the second connection must be followed by a table or a query").hint(FORMS))
        }
        [connection, source, target] if is_file(target) => Ok(Both::new(relation(connection, source), file(target))),
        [connection, source, target] => Ok(Both::new(relation(connection, source), relation(connection, target))),
        [first, source, second, target] => Ok(Both::new(relation(first, source), relation(second, target))),
        _ => Err(Error::new(format!("the sides take two to four arguments, not {}", arguments.len()))
            .hint(format!("{FORMS}; quote a glob or a query"))),
    }
}

pub fn relation(connection: &str, text: &str) -> SideSettings {
    let table = SideSettings::table(connection, text);
    if is_query(text) { SideSettings { table: None, query: Some(text.to_string()), ..table } } else { table }
}

/// Whether an argument is SQL rather than a table's name. A statement that writes counts as SQL too, so that it is
/// refused as a write and not reported as a missing table.
fn is_query(text: &str) -> bool {
    const OPENINGS: [&str; 12] = [
        "select", "with", "values", "table", "from", "insert", "update", "delete", "drop", "create", "alter",
        "truncate",
    ];
    let text = text.trim_start();
    let first_word =
        text.split_once(|c: char| c.is_whitespace() || matches!(c, '(' | '*')).map_or("", |(word, _)| word);
    text.starts_with(['@', '('])
        || text.starts_with("--")
        || text.starts_with("/*")
        || OPENINGS.iter().any(|word| first_word.eq_ignore_ascii_case(word))
}

/// Whether an argument names a file.
/// Only its spelling is used, so that a stray file cannot take the place of a table with the same name.
fn is_file(text: &str) -> bool {
    !is_query(text)
        && !text.starts_with(['"', '`'])
        && (text == "-" || has_data_extension(Path::new(text)) || text.contains(std::path::is_separator))
}
