//! The flags of a comparison. They are made from the declarations in `spec/settings.rs`, and read as a spec file is.

use std::collections::BTreeMap;

use clap::builder::PossibleValuesParser;
use clap::{Arg, ArgAction, ArgMatches, Args, Command, FromArgMatches, value_parser};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use crate::spec::{Declaration, FileOptions, Flag, Settings, TableNames, Tag, all_of};
use crate::util::error::{Context, Error, Result};
use crate::util::side::{Both, Side};

/// The values of each flag that was given, by the flag's name.
#[derive(Clone, Default)]
pub struct Flags(BTreeMap<String, Vec<String>>);

/// The subset of the flags that `whydiff explain` takes.
pub struct ExplainFlags(pub Flags);

/// The declarations that have a flag.
fn declarations() -> impl Iterator<Item = &'static Declaration> {
    let all = Settings::DECLARATIONS.iter().chain(FileOptions::DECLARATIONS);
    all.filter(|declared| !matches!(declared.flag, Flag::Absent))
}

fn is_file_option(declared: &Declaration) -> bool {
    FileOptions::DECLARATIONS.iter().any(|option| option.name == declared.name)
}

fn argument(declared: &Declaration) -> Arg {
    let name = declared.flag_name();
    let argument = Arg::new(name.clone()).long(name).short(declared.short);
    let argument = argument.help(declared.about.trim()).help_heading(declared.heading);
    let one = |value: &'static str| argument.clone().value_name(value).allow_negative_numbers(true);
    let many = |value: &'static str| one(value).action(ArgAction::Append);
    match declared.flag {
        Flag::Absent | Flag::Switch => argument.clone().action(ArgAction::SetTrue),
        // A file's option may be given for each side, as `source=VALUE` and `target=VALUE`.
        Flag::Text(value) | Flag::Number(value) if is_file_option(declared) => many(value),
        Flag::Text(value) => one(value),
        Flag::File(value) => one(value).value_hint(clap::ValueHint::AnyPath),
        Flag::Number(value) => one(value).value_parser(value_parser!(u64)),
        Flag::Choice(value, words) => one(value).value_parser(PossibleValuesParser::new(words())),
        Flag::Choices(value, words) => {
            many(value).value_delimiter(',').value_parser(PossibleValuesParser::new(words()))
        }
        Flag::List(value) | Flag::Pairs(value) => many(value).value_delimiter(','),
        Flag::Repeated(value) => many(value),
        Flag::Filters => many("SQL"),
        Flag::Expressions => many("COL=SQL"),
    }
}

/// Reads a flag's values into settings that have nothing else set.
fn read<T: DeserializeOwned>(declared: &Declaration, values: &[String]) -> Result<T> {
    let (flag, first) = (format!("--{}", declared.flag_name()), values.first().map_or("", String::as_str));
    let value = match declared.flag {
        Flag::Absent | Flag::Switch => Value::Bool(true),
        Flag::Text(_) | Flag::File(_) | Flag::Choice(..) => json!(first),
        Flag::Number(_) => json!(first.parse::<u64>().context(format!("{flag} takes a number"))?),
        Flag::List(_) | Flag::Repeated(_) | Flag::Choices(..) => json!(values),
        Flag::Filters => json!(all_of(values.to_vec())),
        Flag::Pairs(form) => json!(assignments(values, &flag, form)?),
        Flag::Expressions => json!(assignments(values, &flag, "COL=SQL")?),
    };
    serde_json::from_value(json!({ declared.name: value }))
        .map_err(|cause| Error::new(format!("{flag}: {}", cause.to_string().replace("variant", "value"))))
}

impl Flags {
    /// Keeps only the filters that apply to every table, or to the table that `tables` names.
    pub fn for_table(mut self, tables: TableNames) -> Self {
        for declared in declarations().filter(|declared| matches!(declared.flag, Flag::Filters)) {
            if let Some(filters) = self.0.get_mut(&declared.flag_name()) {
                *filters = filters.iter().filter_map(|filter| tables.pick(filter, ':')).map(String::from).collect();
            }
        }
        self
    }

    pub fn settings(&self) -> Result<Settings> {
        let (mut settings, mut files) = (Settings::default(), Both::<FileOptions>::default());
        for declared in declarations() {
            let Some(values) = self.0.get(&declared.flag_name()) else { continue };
            if !is_file_option(declared) {
                settings = settings.over(read(declared, values)?);
                continue;
            }
            for side in Side::BOTH {
                if let Some(value) = for_side(values, side) {
                    files[side] = files[side].clone().over(read(declared, &[value])?);
                }
            }
        }
        Ok(Settings { source_file: Some(files.source), target_file: Some(files.target), ..settings })
    }

    fn given(matches: &ArgMatches, declarations: impl Iterator<Item = &'static Declaration>) -> Self {
        let is_given = |name: &String| matches.value_source(name) == Some(clap::parser::ValueSource::CommandLine);
        let with_values = |name: String| {
            let values = matches.get_raw(&name).into_iter().flatten();
            let values = values.map(|value| value.to_string_lossy().into_owned()).collect();
            (name, values)
        };
        Self(declarations.map(Declaration::flag_name).filter(is_given).map(with_values).collect())
    }
}

/// Lets clap flatten a set of declared flags into a command.
macro_rules! impl_args {
    ($type:ty, $wrap:expr, $declarations:expr) => {
        impl Args for $type {
            fn augment_args(command: Command) -> Command {
                command.args($declarations.map(argument))
            }

            fn augment_args_for_update(command: Command) -> Command {
                Self::augment_args(command)
            }
        }

        impl FromArgMatches for $type {
            fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
                Ok($wrap(Flags::given(matches, $declarations)))
            }

            fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
                Self::from_arg_matches(matches).map(|flags| *self = flags)
            }
        }
    };
}

impl_args!(Flags, std::convert::identity, declarations());
impl_args!(ExplainFlags, ExplainFlags, declarations().filter(|declared| declared.has(Tag::Explain)));

/// Picks a file option's value for one side. A value written as `SIDE=VALUE` wins over one that is for both sides.
fn for_side(values: &[String], side: Side) -> Option<String> {
    let own = |side: Side, value: &'_ String| value.strip_prefix(&format!("{side}=")).map(str::to_string);
    values
        .iter()
        .rev()
        .find_map(|value| own(side, value))
        .or_else(|| values.iter().rfind(|value| own(side.other(), value).is_none()).cloned())
}

/// Parses values of the form `NAME=VALUE`. `flag` and `form` are used only in error messages.
pub fn assignments(values: &[String], flag: &str, form: &str) -> Result<BTreeMap<String, String>> {
    let mut pairs = BTreeMap::new();
    for value in values {
        let (name, assigned) =
            value.split_once('=').ok_or_else(|| Error::new(format!("{flag} takes {form}, not `{value}`")))?;
        if pairs.insert(name.trim().to_string(), assigned.to_string()).is_some() {
            return Err(Error::new(format!("{flag} names `{name}` twice")));
        }
    }
    Ok(pairs)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Without this test, a flag whose kind does not suit its setting's type would fail only when someone used it.
    #[test]
    fn every_flag_sets_its_setting() {
        for declared in declarations() {
            let value = match (declared.flag, declared.name) {
                (Flag::Choice(_, words) | Flag::Choices(_, words), _) => words().remove(0),
                (Flag::Pairs(_) | Flag::Expressions, _) => "a=b".to_string(),
                (_, "format") => "csv".to_string(),
                (_, "decimal_mark") => "comma".to_string(),
                (_, "date_order") => "dmy".to_string(),
                _ => "1".to_string(),
            };
            let value = if matches!(declared.flag, Flag::Switch) { None } else { Some(value) };
            let words = ["whydiff".to_string(), format!("--{}", declared.flag_name())].into_iter().chain(value);
            let matches = Flags::augment_args(Command::new("whydiff")).get_matches_from(words);
            let settings = json!(Flags::from_arg_matches(&matches).unwrap().settings().unwrap());
            let place = if is_file_option(declared) { &settings["target_file"] } else { &settings };
            assert!(!place[declared.name].is_null(), "{}: {settings}", declared.name);
        }
    }
}
