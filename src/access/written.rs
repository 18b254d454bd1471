//! A caller's request as a section of `whydiff.toml`, and as a command that is run beside that file.

use serde::Serialize;
use serde_json::{Value, json};

use super::AccessPolicy;
use super::schemas::{Place, Request, is_of_schemas};
use crate::spec::{Declaration, FileOptions, Flag, Settings, SideSettings, section};
use crate::util::error::{Error, Result};
use crate::util::phrase::shell_word;

#[derive(Serialize)]
pub struct Written {
    pub toml: String,
    /// The command, which needs `toml` only if flags cannot say it all.
    pub command: String,
    /// Whether the command says it all by itself.
    pub stands_alone: bool,
    /// What someone who runs the command must know to get the server's result.
    pub notes: Vec<&'static str>,
}

const RULES_NOTE: &str = "rules.toml is the saved comparison's rules file, with the causes that are accepted now.";
const TABLES_NOTE: &str =
    "The command also applies the [tables] sections of whydiff.toml, which the server does not. Its result may differ.";

/// The request must have been admitted.
pub fn written_out(access: &AccessPolicy, name: &str, request: &Value, has_rules: bool) -> Result<Written> {
    let schemas = is_of_schemas(request).then(|| Request::read(request)).transpose()?;
    let notes = [(has_rules, RULES_NOTE), (schemas.is_some() && access.has_table_sections, TABLES_NOTE)];
    let notes = notes.into_iter().filter_map(|(applies, note)| applies.then_some(note)).collect();
    let mut settings: Settings =
        serde_json::from_value(schemas.as_ref().map_or(request, |own| &own.settings).clone()).map_err(Error::new)?;
    settings.accept = has_rules.then(|| "rules.toml".into());
    let flags = flags(&json!(settings), &json!(access.defaults));
    let stands_alone = flags.is_some();
    let Some(Request { source, target, tables, skip, .. }) = schemas else {
        let sides = [&settings.source, &settings.target].into_iter().flatten().flat_map(side_arguments).collect();
        let command =
            flags.map_or_else(|| command("run", vec![name.into()], Vec::new()), |flags| command("diff", sides, flags));
        return Ok(Written { toml: section(&["diffs", name], &settings)?, command, stands_alone, notes });
    };
    let sides = [source, target].into_iter().flat_map(|place| match place {
        Place::Schema { connection, schema } => vec![connection, schema],
        Place::Folder { folder } => vec![format!("{}/", folder.trim_end_matches('/'))],
    });
    let chosen = tables.iter().map(|name| flag("tables", name)).chain(skip.iter().map(|name| flag("skip", name)));
    let command = command("schemas", sides.collect(), chosen.chain(flags.unwrap_or_default()).collect());
    Ok(Written { toml: section(&["tables", "*"], &settings)?, command, stands_alone, notes })
}

fn side_arguments(side: &SideSettings) -> Vec<String> {
    // The command tells a file from a table by its spelling.
    let file = side.file.as_ref().map(|path| if path.contains('/') { path.clone() } else { format!("./{path}") });
    [&side.connection, &side.table, &side.query, &file].into_iter().flatten().cloned().collect()
}

fn command(name: &str, arguments: Vec<String>, flags: Vec<String>) -> String {
    // A query that starts with a comment would be taken for a flag.
    let looks_like_flag = arguments.iter().any(|argument| argument.starts_with('-'));
    let arguments = arguments.iter().map(|argument| shell_word(argument)).collect();
    let words =
        if looks_like_flag { [flags, vec!["--".into()], arguments].concat() } else { [arguments, flags].concat() };
    format!("whydiff {name} {}", words.join(" "))
}

fn flag(name: &str, value: &str) -> String {
    format!("--{name}{}{}", if value.starts_with('-') { '=' } else { ' ' }, shell_word(value))
}

fn text(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), str::to_string)
}

/// The flags that give these settings, or `None` if there are settings that no flag can give.
fn flags(settings: &Value, defaults: &Value) -> Option<Vec<String>> {
    let mut flags = Vec::new();
    for declared in Settings::DECLARATIONS.iter().filter(|declared| !settings[declared.name].is_null()) {
        match (&settings[declared.name], declared.name.strip_suffix("_file")) {
            (options, Some(side)) => flags.extend(file_flags(side, options)?),
            _ if matches!(declared.flag, Flag::Absent) => {}
            // No flag turns a default off.
            (value, _) if *value == false || *value == json!([]) => defaults[declared.name].is_null().then_some(())?,
            (Value::Bool(true), _) => flags.push(format!("--{}", declared.flag_name())),
            (value, _) => flags.extend(values(declared, value)?.iter().map(|value| flag(&declared.flag_name(), value))),
        }
    }
    Some(flags)
}

fn file_flags(side: &str, options: &Value) -> Option<Vec<String>> {
    let given = FileOptions::DECLARATIONS.iter().filter(|declared| !options[declared.name].is_null());
    let of_option = |declared: &Declaration| {
        let value = format!("{side}={}", text(&options[declared.name]));
        (!matches!(declared.flag, Flag::Absent)).then(|| flag(&declared.flag_name(), &value))
    };
    given.map(of_option).collect()
}

/// A value for each use of a flag. It is `None` if a name has a character at which the flag would cut it.
fn values(declared: &Declaration, value: &Value) -> Option<Vec<String>> {
    let pair = |(name, value): (&String, &Value)| {
        (!name.contains('=') && name.trim() == name).then(|| format!("{name}={}", text(value)))
    };
    let values: Vec<String> = match value {
        Value::Array(items) => items.iter().map(text).collect(),
        Value::Object(pairs) => pairs.iter().map(pair).collect::<Option<_>>()?,
        one => vec![text(one)],
    };
    let is_cut =
        matches!(declared.flag, Flag::List(_) | Flag::Pairs(_)) && values.iter().any(|value| value.contains(','));
    (!is_cut).then_some(values)
}
