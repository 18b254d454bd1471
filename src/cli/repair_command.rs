//! The commands that would repair what a comparison found, or run it again, made from the arguments of that comparison.

use clap::CommandFactory;

use super::args::Arguments;
use crate::spec::{Connection, Settings, Tag};
use crate::util::phrase::shell_word;
use crate::util::secrets::without_secrets;

/// Options that say what to report or to save, and so have no place in a repair, besides those that `Settings` declares.
const LEFT_OUT: [&str; 9] = [
    "format",
    "output",
    "resume",
    "checkpoint",
    "no-checkpoint",
    "save-mapping",
    "save-spec",
    "tables",
    "distributions",
];

/// The arguments of this process that a repair of the same sides needs.
pub struct RepairCommand {
    subcommand: String,
    sides: Vec<String>,
    options: Vec<String>,
}

impl RepairCommand {
    pub fn of_this_process() -> Option<Self> {
        let arguments = super::ARGUMENTS.get()?.iter().skip(1);
        Self::of(arguments.map(|argument| argument.to_str().map(String::from)).collect::<Option<_>>()?)
    }

    fn of(arguments: Vec<String>) -> Option<Self> {
        let (subcommand, arguments) = arguments.split_first()?;
        let definition = Arguments::command().find_subcommand(subcommand)?.clone();
        let (mut command, mut rest) =
            (Self { subcommand: subcommand.clone(), sides: Vec::new(), options: Vec::new() }, arguments.iter());
        while let Some(argument) = rest.next() {
            let (long, short) = (
                argument.strip_prefix("--").and_then(|name| name.split('=').next()),
                argument.strip_prefix('-').and_then(|name| name.chars().next()),
            );
            let is_named = |option: &&clap::Arg| {
                if long.is_some() { option.get_long() == long } else { short.is_some() && option.get_short() == short }
            };
            let Some(option) = definition.get_arguments().find(is_named) else {
                command.sides.push(quoted(argument));
                continue;
            };
            let has_value = if long.is_some() { argument.contains('=') } else { argument.len() > 2 };
            let takes_next = option.get_action().takes_values() && !option.is_require_equals_set() && !has_value;
            let words = std::iter::once(argument).chain(if takes_next { rest.next() } else { None });
            if is_needed(option.get_long()?) {
                command.options.extend(words.map(|word| quoted(word)));
            }
        }
        Some(command)
    }

    /// The command for the comparison of this name. It is `None` if no repair can be asked for in the same way.
    pub fn for_entry(&self, name: &str) -> Option<String> {
        let start = match self.subcommand.as_str() {
            "diff" => [&["repair".to_string()], &self.sides[..]].concat(),
            "run" => vec!["repair".into(), quoted(name)],
            "schemas" => [
                &["schemas".into()],
                &self.sides[..],
                &["--repair".into(), "--tables".into(), quoted(&glob::Pattern::escape(name))],
            ]
            .concat(),
            _ => return None,
        };
        Some(self.starting_with(start))
    }

    /// The command that runs only the comparison of this name again, and writes nothing.
    pub fn again_for(&self, name: &str) -> Option<String> {
        let rest = match self.subcommand.as_str() {
            "diff" | "explain" => self.sides.clone(),
            "run" => vec![quoted(name)],
            "schemas" => [&self.sides[..], &["--tables".into(), quoted(&glob::Pattern::escape(name))]].concat(),
            _ => return None,
        };
        Some(self.starting_with([vec![self.subcommand.clone()], rest].concat()))
    }

    fn starting_with(&self, start: Vec<String>) -> String {
        format!("whydiff {}", [start, self.options.clone()].concat().join(" "))
    }
}

fn is_needed(flag: &str) -> bool {
    let declared = Settings::DECLARATIONS.iter().find(|declared| declared.name.replace('_', "-") == flag);
    let is_for_report = declared.is_some_and(|declared| declared.has(Tag::Writes) || declared.has(Tag::Explain));
    !is_for_report && !LEFT_OUT.contains(&flag) && flag != "fail-above"
}

/// An argument as a shell takes it. A URL that a variable holds is given by that variable, and any other loses its secrets.
fn quoted(argument: &str) -> String {
    if Connection::is_url(argument) || argument.starts_with("http") {
        let is_word = |name: &str| name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
        let holders =
            std::env::vars_os().filter(|(_, value)| value == argument).filter_map(|(name, _)| name.into_string().ok());
        if let Some(name) = holders.filter(|name| is_word(name)).min() {
            return format!("\"${name}\"");
        }
    }
    shell_word(&without_secrets(argument))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn command(arguments: &str) -> Option<String> {
        RepairCommand::of(arguments.split('|').map(String::from).collect())?.for_entry("a b")
    }

    #[test]
    fn it_keeps_what_is_compared_and_drops_what_is_reported() {
        assert_eq!(
            command("diff|-k|id|old.csv|--format=html|postgres://me:secret@db/shop|-oa.html|t|--resume|-w|a = 'b'|--rows|r.csv|--all-text").unwrap(),
            r"whydiff repair old.csv 'postgres://me:***@db/shop' t -k id -w 'a = '\''b'\''' --all-text"
        );
        assert_eq!(command("run|x|y|--config|c.toml").unwrap(), "whydiff repair 'a b' --config c.toml");
        assert_eq!(command("schemas|db|a|b|--tables|x*").unwrap(), "whydiff schemas db a b --repair --tables 'a b'");
        assert_eq!(command("explain|db|t"), None);
    }
}
